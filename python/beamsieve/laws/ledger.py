"""Turns seeds into simple, admissible equations, and keeps them with their cost."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..search.grammar import price
from ..search.space import Space
from ..terms.tree import Column, Term, reads
from .algebra import loosen, tidy_terms
from .constants import Target, descend, rounded, snap, solve_outer, unsnapped
from .sketch import Sketch


class Law(NamedTuple):
    terms: tuple[Term, ...]
    cost: float
    rss: float


class Ledger:
    """`rival` is the equation to beat, and `positive` the columns whose exponents may be fitted."""

    def __init__(self, space: Space, target: Target, rival: Sequence[Term]) -> None:
        self.space, self.target = space, target
        self.positive: list[Column] = []
        self.found: dict[tuple[Term, ...], Law] = {}
        self.rival = self._keep(rival) or Law((), float(target.nats(target.total)), target.total)
        self.found[self.rival.terms] = self.rival

    @property
    def ranked(self) -> list[Law]:
        return sorted(self.found.values(), key=lambda law: law.cost)

    @property
    def noise(self) -> float:
        return float(np.sqrt(min(law.rss for law in self.found.values()) / self.target.n))

    def _keep(self, terms: Sequence[Term]) -> Law | None:
        """Record the equation if the options and the domains allow it."""
        if not terms or not all(map(self.space.admits, terms)):
            return None
        sketch = Sketch(terms, self.target.columns)
        if (at := solve_outer(sketch, self.target, sketch.start)) is None:
            return None
        features = {j for term in terms for j in reads(term)} - self.space.paid
        cost = sum(price(term) + 1 for term in terms) + self.space.fee * len(features)
        law = Law(tuple(terms), float(self.target.nats(at.rss)) + cost, at.rss)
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
        if not terms:
            return
        sketch = Sketch(terms, self.target.columns)
        free = sketch.adjustable & (unsnapped(sketch) | np.isin(sketch.kinds, ("shift", "knot")))
        if not free.any():
            self._keep(rounded(terms, self.target))
        elif (at := descend(sketch, self.target, sketch.start, free, steps=8)) is not None:
            self._keep(rounded(self._tidy(snap(sketch, self.target, at, free)), self.target))

    def refine(self, seeds: Iterable[Sequence[Term]]) -> None:
        """Fit every constant and exponent of each seed, and record its simplest form."""
        for seed in seeds:
            loose = self.positive if len(seed) <= 3 else []
            sketch = Sketch([loosen(term, loose) for term in seed], self.target.columns)
            free = sketch.adjustable
            if free.sum() > self.target.n / 3:
                continue
            # Exponents move last: freed at once, they would bend to cover for a poor starting scale.
            start = descend(sketch, self.target, sketch.start, unsnapped(sketch), steps=5)
            at = start and descend(sketch, self.target, start.constants, free)
            if at is None or self.target.nats(at.rss) > self._worth_snapping():
                continue
            terms = self._tidy(snap(sketch, self.target, at, free))
            self._keep_simplest(terms)

    def _worth_snapping(self) -> float:
        """The misfit above which a seed can neither win nor be the best start for growth."""
        others = [law.cost for law in self.found.values() if law is not self.rival]
        return min(others, default=np.inf) + 5

    def _keep_simplest(self, terms: list[Term]) -> None:
        """Snap again now that tidying has fixed the scales, and drop terms that no longer pay."""
        if not terms:
            return
        sketch = Sketch(terms, self.target.columns)
        free = unsnapped(sketch)
        if free.any() and (at := descend(sketch, self.target, sketch.start, free, steps=4)) is not None:
            terms = self._tidy(snap(sketch, self.target, at, free))
        law = self._keep(rounded(terms, self.target)) if terms else None
        if law is None or len(terms) == 1:
            return
        sketch = Sketch(law.terms, self.target.columns)
        if (at := solve_outer(sketch, self.target, sketch.start)) is not None:
            inverse = np.linalg.pinv(at.span @ at.span.T, hermitian=True)
            losses = (inverse @ at.span @ self.target.response) ** 2 / np.diag(inverse)
            profits = [price(term) + 1 for term in law.terms] - (
                self.target.nats(at.rss + losses) - self.target.nats(at.rss)
            )
            if profits.max() > 0:
                self._keep_simplest([term for i, term in enumerate(law.terms) if i != profits.argmax()])
