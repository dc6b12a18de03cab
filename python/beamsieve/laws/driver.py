"""Runs the stages of the closed-form search, stopping as soon as more work cannot pay."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..search.atoms import is_two_valued
from ..search.beam import Beam
from ..search.grammar import price
from ..search.shortlist import by_spread
from ..terms.evaluate import evaluate_all
from ..terms.tree import Column, Term, reads
from .algebra import loosen, tidy_terms
from .constants import Target, descend, rounded, snap, solve_outer, unsnapped
from .factors import Library, LogFit
from .growth import Additions, extensions
from .sketch import Sketch
from .sums import law_atoms, linked_sums, plain_sums

MAX_FEATURES = 9
# Above this R² the form of an equation can be told from its approximations.
PRECISE = 0.975


class Law(NamedTuple):
    terms: tuple[Term, ...]
    cost: float
    rss: float


class LawSearch:
    def __init__(self, beam: Beam) -> None:
        self.space = space = beam.space
        self.beam = beam
        self.target = Target(space.rows, space.base, beam.best.fit)
        self.found: dict[tuple[Term, ...], Law] = {}
        self.rival = self._keep(beam.chosen) or Law(
            (), float(self.target.nats(self.target.total)), self.target.total
        )
        self.found[self.rival.terms] = self.rival
        self._grown: set[tuple[Term, ...]] = set()
        self.features = self._features()
        self.positive = [Column(j) for j in self.features if space.domain.lowest(Column(j)) > 0]

    @property
    def ranked(self) -> list[Law]:
        return sorted(self.found.values(), key=lambda law: law.cost)

    @property
    def noise(self) -> float:
        return float(np.sqrt(min(law.rss for law in self.found.values()) / self.target.n))

    def run(self) -> list[Law]:
        """Equations found, the best first."""
        if self.rival.terms:
            self._polish(self.rival.terms)
        if not self.features:
            return self.ranked
        additions = Additions(self.space, self.features, 60)
        if not self._is_settled(additions):
            self._refine([LogFit(self.target, self.features, 0.0, self.noise).seed()])
            if not self._is_settled(additions):
                self._grow(additions, rounds=1, leaders=1)
                if self._is_promising():
                    self._search_widely()
        return self.ranked

    def _search_widely(self) -> None:
        additions = Additions(self.space, self.features, 900)
        atoms = law_atoms(self.space, self.features)
        stages = (
            lambda: self._scan_factors(0.0),
            lambda: self._refine_all(plain_sums(self.space, self.target, atoms)),
            lambda: self._refine_all(linked_sums(self.space, self.target, atoms, self.noise)),
            lambda: self._grow(additions, rounds=2, leaders=2),
            self._scan_beyond_offset,
            lambda: self._grow(additions, rounds=2, leaders=1),
        )
        for number, stage in enumerate(stages, 1):
            stage()
            self.space.report(f"closed forms, stage {number}: {len(self.ranked[0].terms)} terms")
            if self._is_settled(additions, confirmed=True) or not self._is_promising(number > 1):
                return

    def _features(self) -> list[int]:
        """The continuous features that a closed form may read, the clearest first."""
        space, beam = self.space, self.beam
        strength = np.abs(beam.best.fit.coef[0, len(space.base) :])
        order = [j for index in np.argsort(-strength, kind="stable") for j in reads(beam.chosen[index])]
        if len(space.rows) <= MAX_FEATURES:
            order += range(len(space.rows))
        elif beam.shortlist is not None:
            scaled = beam.shortlist.scaled
            varying = by_spread(scaled, beam.best.fit, 3)
            size = np.abs(beam.best.fit.residual[0])
            order += [j for j in varying if np.corrcoef(np.abs(scaled[j]), size)[0, 1] > 4 / np.sqrt(space.n)]
        smooth = [int(j) for j in dict.fromkeys(order) if not is_two_valued(space.rows[j])]
        return sorted(smooth[:MAX_FEATURES])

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

    def _polish(self, terms: Sequence[Term]) -> None:
        """Adjust the constants that the beam search took from a grid."""
        sketch = Sketch(terms, self.target.columns)
        free = sketch.adjustable & (unsnapped(sketch) | (sketch.kinds == "shift"))
        if free.any() and (at := descend(sketch, self.target, sketch.start, free, steps=6)) is not None:
            self._keep(rounded(self._tidy(snap(sketch, self.target, at, free)), self.target))

    def _refine(self, terms: Sequence[Term]) -> None:
        self._refine_all([terms])

    def _refine_all(self, seeds: Iterable[Sequence[Term]]) -> None:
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

    def _scan_factors(self, offset: float) -> None:
        fit = LogFit(self.target, self.features, offset, self.noise)
        self._refine_all([seed] for seed in Library(self.space, fit).seeds(4))

    def _scan_beyond_offset(self) -> None:
        """Scan again with the best single term's intercept taken off the target."""
        single = next((law for law in self.ranked if len(law.terms) == 1), None)
        if single is not None:
            values = evaluate_all(single.terms, self.target.columns, self.target.n)[0]
            offset = np.polyfit(values / np.abs(values).max(), self.target.y, 1)[1]
            if abs(offset) > 2 * self.noise:
                self._scan_factors(float(offset))

    def _grow(self, additions: Additions, rounds: int, leaders: int) -> None:
        for _ in range(rounds):
            short = [law for law in self.ranked if len(law.terms) <= 4][:leaders]
            for law in short:
                if law.terms not in self._grown or leaders > 1:
                    self._grown.add(law.terms)
                    self._refine_all(extensions(law.terms, self.target, additions, 3))

    def _is_settled(self, additions: Additions, confirmed: bool = False) -> bool:
        """Whether the best equation leaves nothing to explain and could hardly be shorter."""
        best = self.ranked[0]
        occurrences = [j for term in best.terms for j in reads(term)]
        repeats = len(occurrences) - len(set(occurrences))
        if unsnapped(Sketch(best.terms, self.target.columns)).any() or repeats > (2 if confirmed else 0):
            return False
        if confirmed and repeats and len(best.terms) > 1:
            return False
        return not extensions(best.terms, self.target, additions, 1) and not self._neighbours_agree(best)

    def _is_promising(self, tried: bool = False) -> bool:
        best = self.ranked[0]
        if self.noise**2 * self.target.n < (1 - PRECISE) * self.target.total:
            return True
        is_closed_form = best is not self.rival and len(best.terms) == 1
        return not tried and len(self.features) <= 5 and (is_closed_form or self._neighbours_agree(best))

    def _neighbours_agree(self, law: Law) -> bool:
        """Whether nearby rows have like residuals, as they do when a smooth pattern remains."""
        if len(self.features) > 4 or self.beam.shortlist is None:
            return False
        residual = self.target.response
        if law.terms:
            sketch = Sketch(law.terms, self.target.columns)
            at = solve_outer(sketch, self.target, sketch.start)
            residual = residual if at is None else at.residual
        points = self.beam.shortlist.scaled[self.features, :400]
        closeness = 2 * points.T @ points - (points**2).sum(axis=0)
        np.fill_diagonal(closeness, -np.inf)
        agreement = residual[:400] * residual[closeness.argmax(axis=1)]
        return bool(agreement.sum() > 5 * np.sqrt(agreement @ agreement))
