"""Curves laid out so that hundreds are evaluated together."""

from collections.abc import Sequence

import numpy as np

from ...base.arrays import Array
from ...forms.descent import Separable
from .curve import Curve
from .library import Library
from .shapes import SLOTS


class Curves:
    """Arrays here have a row for each factor of each term of each curve, in that order."""

    def __init__(self, curves: Sequence[Curve], library: Library) -> None:
        self.curves, self.library, self.base = curves, library, library.base
        rows = [
            (member, place, len(term), within, factor, *constants)
            for member, curve in enumerate(curves)
            for place, term in enumerate(curve.terms)
            for within, (factor, constants) in enumerate(term)
        ]
        table = np.array(rows)
        self.member, self.place, self.size, self.within, self.factor = table[:, :5].T.astype(int)
        self.n_terms = int(self.place.max()) + 1
        self.has_intercept = np.array([curve.has_intercept for curve in curves])
        self.is_relative = np.array([curve.is_relative for curve in curves])

        is_used = library.is_used[self.factor]
        self.n_inner = np.bincount(self.member, is_used.sum(axis=1)).astype(int)
        first = (np.cumsum(self.n_inner) - self.n_inner)[self.member, None]
        # Unused slots share one spare column.
        self.slots = np.where(is_used, np.cumsum(is_used).reshape(-1, SLOTS) - 1 - first, self.n_inner.max())
        start = np.zeros((len(curves), self.n_inner.max() + 1))
        start[self.member[:, None], self.slots] = table[:, 5:]
        self.start = start[:, :-1]

    def _constants(self, members: Array, inner: Array) -> tuple[Array, Array, Array]:
        """The rows that belong to `members`, the place of each one's curve among them, and its constants."""
        places = np.full(len(self.curves), -1)
        places[members] = np.arange(len(members))
        rows = np.flatnonzero(places[self.member] >= 0)
        owner = places[self.member[rows]]
        return rows, owner, np.column_stack([inner, np.zeros(len(inner))])[owner[:, None], self.slots[rows]]

    def factors(self, members: Array, inner: Array) -> tuple[Array, Array, Array, Array, Array]:
        """Those rows and places, and each factor's values, its slopes, and the product of the rest of its term."""
        rows, owner, constants = self._constants(members, inner)
        values, slopes = self.library.evaluate(self.factor[rows], constants)
        size, within, others = self.size[rows], self.within[rows], np.ones(values.shape)
        for step in range(1, size.max()):
            own = np.flatnonzero(size > step)
            others[own] *= values[own - within[own] + (within[own] + step) % size[own]]
        return rows, owner, values, slopes, others

    def __call__(self, members: Array, inner: Array) -> Separable:
        rows, owner, values, slopes, others = self.factors(members, inner)
        n, place = values.shape[1], self.place[rows]
        basis = np.zeros((len(members), self.n_terms + len(self.base), n))
        basis[owner, place] = values * others
        basis[:, self.n_terms :] = self.base
        basis[~self.has_intercept[members], self.n_terms] = 0.0

        def inner_slopes(coef: Array) -> Array:
            found = np.zeros((len(members), inner.shape[1] + 1, n))
            found[owner[:, None], self.slots[rows]] = slopes * (others * coef[owner, place, None])[:, None]
            return found[:, :-1]

        return Separable(0.0, basis, inner_slopes)

    def is_in_range(self, inner: Array) -> Array:
        """Marks the curves with no constant far beyond its starting values, where a shape only imitates another."""
        constants = self._constants(np.arange(len(inner)), inner)[2]
        low, high = self.library.ranges[self.factor].swapaxes(0, 1)
        return np.bincount(self.member, ((constants < low) | (constants > high)).any(axis=1)) == 0

    def at(self, members: Array, inner: Array) -> list[Curve]:
        """Those members, which are in order, with the given constants."""
        constants = map(tuple, self._constants(members, inner)[2].tolist())
        return [
            curve._replace(terms=tuple(tuple((factor, next(constants)) for factor, _ in term) for term in curve.terms))
            for curve in (self.curves[member] for member in members.tolist())
        ]
