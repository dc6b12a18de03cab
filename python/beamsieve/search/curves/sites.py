"""The places in a curve where a factor can go, and how much each factor promises at each."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, finite, whitener
from ...families.outcome import Outcome
from ...forms.descent import roots
from ...terms.tree import Column
from .batch import Curves
from .curve import Curve, Placed, Terms
from .library import Library
from .shapes import SLOTS

MOST_FACTORS = 4  # in a term
BLOCK = 48  # sites whose arrays fit in the cache

Lever = tuple[tuple[Placed, ...], Array]  # factors, and their product


class Site(NamedTuple):
    """A place for a factor: beside `rest`, in a term that joins those of `curve`."""

    curve: Curve
    rest: tuple[Placed, ...]
    lever: Array  # the values of `rest`
    design: Array  # what the other terms can fit, by moving their constants
    mean: Array  # the parent's, which sets the weights


def first_sites(library: Library, kinds: Sequence[tuple[bool, bool]], y: Array) -> list[Site]:
    return [Site(Curve((), *kind), (), np.ones(len(y)), library.base[1 - kind[0] :], y) for kind in kinds]


def _levers(library: Library) -> list[Lever]:
    """What a new term may bring beside its curve, which alone could look useless: a column, or both of two."""
    plain = [
        ((factor, (0.0,) * SLOTS), library.atoms[atom])
        for factor, atom in zip(library.owners[library.firsts].tolist(), library.firsts)
        if all(isinstance(t, Column) for t in (library.factors[factor].shape.tree, *library.factors[factor].arguments))
    ]
    return [
        (tuple(placed for placed, _ in picked), np.prod([library.base[0], *(atom for _, atom in picked)], axis=0))
        for count in range(3 if len(plain) == 2 else 2)
        for picked in combinations(plain, count)
    ]


def _piles(terms: Terms, library: Library) -> list[tuple[int, ...]]:
    """Terms for a new one to replace: a product, or several on the same columns, the sign of a missed form."""
    read = [{j for factor, _ in term for j in library.features_of[factor]} for term in terms]
    piles = {tuple(place for place, own in enumerate(read) if own >= shared) for shared in read}
    piles |= {tuple(place for place, own in enumerate(read) if j in own) for j in set().union(*read)}
    return sorted(pile for pile in piles if len(pile) > 1 or len(terms[pile[0]]) > 1)


def sites_in(curves: Sequence[Curve], means: Sequence[Array], library: Library, most_terms: int) -> Iterator[Site]:
    batch, levers = Curves(curves, library), _levers(library)
    _, _, values, slopes, others = batch.factors(np.arange(len(curves)), batch.start)
    for member, (curve, mean) in enumerate(zip(curves, means)):
        terms, base = curve.terms, library.base[1 - curve.has_intercept :]
        rows = [np.flatnonzero((batch.member == member) & (batch.place == place)) for place in range(len(terms))]
        wholes = [values[own[:1]] * others[own[:1]] for own in rows]
        tangents = [(slopes[own] * others[own, None])[library.is_used[batch.factor[own]]] for own in rows]

        for gone in [()] * (len(terms) < most_terms) + _piles(terms, library):
            kept, design = _without(curve, gone, base, wholes, tangents)
            yield from (Site(kept, rest, lever, design, mean) for rest, lever in levers)
        for place, term in enumerate(terms):
            kept, design = _without(curve, (place,), base, wholes, tangents)
            if len(term) < MOST_FACTORS:
                yield Site(kept, term, wholes[place][0], design, mean)
            for within in range(len(term) * (len(term) > 1 or len(terms) > 1)):
                yield Site(kept, term[:within] + term[within + 1 :], others[rows[place][within]], design, mean)


def _without(
    curve: Curve, gone: Sequence[int], base: Array, wholes: Sequence[Array], tangents: Sequence[Array]
) -> tuple[Curve, Array]:
    places = [place for place in range(len(curve.terms)) if place not in gone]
    design = np.concatenate([base, *(each[place] for place in places for each in (wholes, tangents))])
    return curve._replace(terms=tuple(curve.terms[place] for place in places)), design


def leftovers(sites: Sequence[Site], library: Library, outcome: Outcome) -> tuple[Array, Array]:
    """The share of each site's sum of squares that each atom leaves, infinite if it adds nothing, and those sums."""
    is_relative = np.array([site.curve.is_relative for site in sites])
    root = roots(outcome, np.array([site.mean for site in sites]), is_relative)
    design = np.zeros((len(sites), max(1, *(len(site.design) for site in sites)), outcome.n))
    for padded, site in zip(design, sites):
        padded[: len(site.design)] = site.design
    design = finite(design * root[:, None])
    design /= np.abs(design).max(axis=2, keepdims=True, initial=1e-300)
    basis = whitener(design) @ design
    target = (outcome.y - outcome.offset) * root
    residual = target - ((basis @ target[..., None]) * basis).sum(axis=1)
    levers = np.array([site.lever for site in sites]) * root
    levers /= np.abs(levers).max(axis=1, keepdims=True)

    total = (residual**2).sum(axis=1, keepdims=True)
    residual /= np.sqrt(total) + 1e-300

    # Single precision is ample for a grid. Small values are cleared, since the processor is slow on subnormal ones.
    def single(values: Array) -> Array:
        return np.where(np.abs(values) > 1e-9, values, 0).astype(np.float32)

    atoms, shares = single(library.atoms.T), np.empty((len(sites), len(library.atoms)), np.float32)
    squares = atoms**2
    for own in (slice(first, first + BLOCK) for first in range(0, len(sites), BLOCK)):
        spread = single(levers[own]) ** 2 @ squares
        least = np.float32(1e-5) * spread
        for direction in basis[own].swapaxes(0, 1):
            if direction.any():
                overlap = single(direction * levers[own]) @ atoms
                spread -= np.square(overlap, out=overlap)
        gains = (single(residual[own] * levers[own]) @ atoms) ** 2 / spread
        shares[own] = np.where(spread > least, np.maximum(1 - gains, 1e-5), np.inf)
    return shares, total
