"""A sum of products of a library's factors, and the form that it stands for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...forms.form import FIRST, PHASE, Form
from ...forms.lifting import Lifter
from ...rows.sample import Sample
from ...terms.complexity import TERM_PRICE
from ...terms.tree import Product, Term, factors_of, reads, substituted, times
from .library import Library

Placed = tuple[int, tuple[float, ...]]  # a factor's position in the library, and its constants
Terms = tuple[tuple[Placed, ...], ...]


class Curve(NamedTuple):
    terms: Terms
    has_intercept: bool
    is_relative: bool

    @property
    def key(self) -> tuple:
        """What it is, whatever its constants and the order of its parts."""
        return tuple(sorted(tuple(sorted(factor for factor, _ in term)) for term in self.terms)), *self[1:]

    def simpler(self) -> Iterator["Curve"]:
        """The curve without one term or one factor."""
        for place, term in enumerate(self.terms):
            others = self.terms[:place] + self.terms[place + 1 :]
            if others:
                yield self._replace(terms=others)
            for within in range(len(term) * (len(term) > 1)):
                yield self._replace(terms=(*others, term[:within] + term[within + 1 :]))


def size_of(terms: Sequence[Sequence[Placed]], has_intercept: bool, library: Library) -> tuple[float, int]:
    """The price of the structure, and the number of constants."""
    factors = [library.factors[factor] for term in terms for factor, _ in term]
    price = TERM_PRICE * len(terms) + sum(factor.price for factor in factors)
    return price, len(terms) + has_intercept + len(library.base) - 1 + sum(len(f.shape.roles) for f in factors)


def form_of(curve: Curve, library: Library, sample: Sample) -> Form:
    lifter = Lifter(sample)

    def built(position: int, fitted: tuple[float, ...]) -> Term:
        shape, arguments, _ = library.factors[position]
        values, leaves = library.natural(np.array([position]), np.array([fitted]))[0], dict(enumerate(arguments))
        for slot, role in shape.roles.items():
            value = (values[slot] + np.pi) % (2 * np.pi) - np.pi if role.kind == PHASE else values[slot]
            columns = times(*(arguments[column] for column in role.columns))
            leaves[FIRST + slot] = lifter.constant(role.name, columns, value, role.kind)
        return substituted(shape.tree, leaves)

    def by_column(placed: Placed) -> tuple:
        return reads(library.factors[placed[0]].arguments[0]), placed

    ordered = sorted((sorted(term, key=by_column) for term in curve.terms), key=lambda term: [*map(by_column, term)])
    terms = []
    for term in ordered:
        plain = times(*(built(*placed) for placed in term if not library.is_used[placed[0]].any()))
        curved = [(built(*placed), 1.0) for placed in term if library.is_used[placed[0]].any()]
        terms.append(Product((*factors_of(lifter.loosened(lifter.lifted(plain))), *curved)))
    return Form.of_terms([*sample.required, *terms], lifter.constants, curve.has_intercept)
