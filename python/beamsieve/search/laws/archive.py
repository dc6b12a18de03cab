"""Turns seeds into simple, admissible equations, and keeps them with their cost."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...families.newton import solve
from ...terms.complexity import is_plain, price
from ...terms.tree import Column, Term, reads
from ..space import Space
from .algebra import loosen, tidy_terms
from .constants import Solved, Target, descend, rounded, snap, solve_outer, unsnapped
from .parametric import ParametricEquation


class Law(NamedTuple):
    terms: tuple[Term, ...]
    cost: float
    fit: Solved


def _no_law(target: Target) -> Law:
    nothing = Solved(np.empty(0), np.empty(0), np.empty((0, target.n)), target.response, target.total)
    return Law((), float(target.nats(target.total)), nothing)


class Archive:
    """`rival` is the equation to beat, and `positive` the columns whose exponents may be fitted."""

    def __init__(self, space: Space, target: Target, rival: Sequence[Term]) -> None:
        self.space, self.target = space, target
        self.positive: list[Column] = []
        self.found: dict[tuple[Term, ...], Law] = {}
        self.rival = self._keep(rival) or _no_law(target)
        self.found[self.rival.terms] = self.rival

    @property
    def ranked(self) -> list[Law]:
        return sorted(self.found.values(), key=lambda law: law.cost)

    @property
    def noise(self) -> float:
        return float(np.sqrt(min(law.fit.rss for law in self.found.values()) / self.target.n))

    def _keep(self, terms: Sequence[Term]) -> Law | None:
        """Record the equation if the options and the domains allow it."""
        if not terms or not all(map(self.space.admits, terms)):
            return None
        equation = ParametricEquation(terms, self.target.columns)
        if (at := solve_outer(equation, self.target, equation.start)) is None:
            return None
        features = {j for term in terms for j in reads(term)} - self.space.paid
        cost = sum(price(term) + 1 for term in terms) + self.space.fee(features)
        law = Law(tuple(terms), float(self.target.nats(at.rss)) + cost, at)
        self.found[law.terms] = law
        return law

    def _is_positive(self, term: Term) -> bool:
        return bool(reads(term)) and self.space.domain.lowest(term) > 0

    def _tidy(self, terms: Sequence[Term]) -> list[Term]:
        try:
            return tidy_terms(terms, self._is_positive)
        except (OverflowError, ZeroDivisionError):
            return []

    def polish(self, terms: Sequence[Term]) -> None:
        """Adjust constants that were taken from a grid."""
        if not terms or (terms is self.rival.terms and all(map(is_plain, terms))):
            return
        equation = ParametricEquation(terms, self.target.columns)
        free = equation.adjustable & (unsnapped(equation) | np.isin(equation.kinds, ("shift", "knot")))
        if not free.any():
            self._keep(rounded(terms, self.target))
        elif (at := descend(equation, self.target, equation.start, free, steps=8)) is not None:
            self._keep(rounded(self._tidy(snap(equation, self.target, at, free)), self.target))

    def refine(self, seeds: Iterable[Sequence[Term]]) -> None:
        """Fit every constant and exponent of each seed, and record its simplest form."""
        for seed in seeds:
            loose = self.positive if len(seed) <= 3 else []
            equation = ParametricEquation([loosen(term, loose) for term in seed], self.target.columns)
            free = equation.adjustable
            if free.sum() > self.target.n / 3:
                continue
            # Exponents move last: freed at once, they would bend to cover for a poor starting scale.
            start = descend(equation, self.target, equation.start, unsnapped(equation), steps=5)
            at = start and descend(equation, self.target, start.constants, free)
            if at is None or self.target.nats(at.rss) > self._worth_snapping():
                continue
            terms = self._tidy(snap(equation, self.target, at, free))
            self._keep_simplest(terms)

    def _worth_snapping(self) -> float:
        """The misfit above which a seed can neither win nor be the best start for growth."""
        others = [law.cost for law in self.found.values() if law is not self.rival]
        return min(others, default=np.inf) + 5

    def _keep_simplest(self, terms: list[Term]) -> None:
        """Snap again now that tidying has fixed the scales, and drop terms that no longer pay."""
        if not terms:
            return
        equation = ParametricEquation(terms, self.target.columns)
        free = unsnapped(equation)
        if free.any() and (at := descend(equation, self.target, equation.start, free, steps=4)) is not None:
            terms = self._tidy(snap(equation, self.target, at, free))
        law = self._keep(rounded(terms, self.target)) if terms else None
        if law is not None and (rest := self.without_weakest(law)) is not None:
            self._keep_simplest(rest)

    def without_weakest(self, law: Law, rate: float = 1.0, surcharge: float = 1.0) -> list[Term] | None:
        """The other terms, if one gains less than `rate` times its price and `surcharge` nats."""
        if len(law.terms) < 2:
            return None
        at = law.fit
        inverse = solve(at.span @ at.span.T, np.eye(len(at.span)))
        losses = (inverse @ at.span @ self.target.response) ** 2 / np.diag(inverse)
        gains = self.target.nats(at.rss + losses) - self.target.nats(at.rss)
        profits = rate * np.array([*map(price, law.terms)]) + surcharge - gains
        return [term for i, term in enumerate(law.terms) if i != profits.argmax()] if profits.max() > 0 else None
