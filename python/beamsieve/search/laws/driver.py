"""Runs the stages of the closed-form search, stopping as soon as more work cannot pay."""

import numpy as np

from ...base.arrays import standardise
from ...families.newton import fit_model
from ...selection.subsets import FEW_TERMS
from ...terms.complexity import TERM_RATE, digits_price
from ...terms.evaluate import evaluate_all
from ...terms.tree import Column, Term, reads
from ..beam.rounds import Beam
from ..beam.shortlist import by_spread
from ..space import EXACTING, LAWFUL, PRECISE, Space
from .archive import Archive, Law
from .constants import Target, unsnapped
from .curves import single_curves
from .factors import SCAN_ROWS, FactorLibrary, LogFit, monomial
from .growth import Additions, extensions
from .parametric import ParametricEquation
from .sums import law_atoms, linked_sums, plain_sums

MAX_FEATURES = 9
PATIENT_FEATURES = 6  # with more, and noise, a stage that finds nothing ends the search
MAX_CURVED_TERMS = 12
MAX_ROWS = 1_000
NEIGHBOUR_ROWS, NEIGHBOUR_FEATURES = 400, 5  # in more features no row has a near neighbour


def power_law(beam: Beam) -> list[Term]:
    """The monomial with whole and half exponents that a regression of log|y| suggests, if it fits closely."""
    space = beam.space
    features = np.flatnonzero(space.is_continuous & (space.rows != 0).all(axis=1))
    if not (space.outcome.quadratic and space.outcome.y.any()) or not 0 < len(features) <= SCAN_ROWS // 4:
        return []
    fit = LogFit(
        Target(space.rows, space.base, beam.null),
        features.tolist(),
        0.0,
        noise=0.1 * space.outcome.y.std() / np.abs(space.outcome.y).max(),
    )
    exponents, explained = fit.exponents()
    return [monomial(fit.features, np.round(2 * exponents) / 2)] if explained > 0.9 else []


def closed_forms(beam: Beam) -> list[tuple[Term, ...]]:
    """The best few equations that the closed-form search finds, starting from the beam's."""
    space = beam.space
    if not beam.null.deviance > 0:
        return []
    if space.n <= MAX_ROWS:
        return [law.terms for law in LawSearch(beam, space).run()[:3]]
    # A form shows in a thousand rows; its constants then deserve all of them.
    if not (found := [law.terms for law in LawSearch(beam, space.thinned(MAX_ROWS)).run()[:3]]):
        return []
    whole = LawSearch(beam, space)
    whole.polish(found[0])
    return [whole.ranked[0].terms, *found]


class LawSearch(Archive):
    def __init__(self, beam: Beam, space: Space) -> None:
        self.beam = beam
        fit = beam.best.fit
        if space is not beam.space:
            fit = fit_model(
                space.outcome,
                np.concatenate([space.base, standardise(evaluate_all(beam.chosen, space.rows, space.n))[0]]),
            )
        super().__init__(space, Target(space.rows, space.base, fit), beam.chosen)
        self._grown: set[tuple[Term, ...]] = set()
        self.features = self._features()
        self.positive = [Column(j) for j in self.features if space.domain.lowest(Column(j)) > 0]

    def run(self) -> list[Law]:
        """Equations found, the best first."""
        is_lawlike = len(self.rival.terms) <= FEW_TERMS or self._unexplained < 1 - LAWFUL
        if not (is_lawlike or self._neighbours_agree(self.rival)):
            return []
        self.polish(self.rival.terms)
        if len(self.rival.terms) <= MAX_CURVED_TERMS:
            for terms in single_curves(self.space, self.target, self.rival.terms):
                self.polish(terms)
        # Off the Gaussian scale the target is only a local approximation, too rough to tell forms apart.
        if not self.features or not self.space.outcome.quadratic:
            return self.ranked
        additions = Additions(self.space, self.target.columns, self.features, 60, self.ranked[0].fit.residual)
        if not self._is_settled(additions):
            self.refine([[LogFit(self.target, self.features, 0.0, self.noise).seed()]])
            if not self._is_settled(additions):
                self._grow(additions, rounds=1, leaders=1, count=3 if self._is_promising(tried=True) else 1)
                if not self._is_settled(additions) and self._is_promising():
                    self._search_widely()
        return self.ranked

    def _search_widely(self) -> None:
        additions = Additions(self.space, self.target.columns, self.features, 900, self.ranked[0].fit.residual)
        atoms = law_atoms(self.space, self.features)
        stages = {
            "factor scan": lambda: self._scan_factors(0.0, additions),
            "plain sums": lambda: self.refine(plain_sums(self.space, self.target, atoms)),
            "linked sums": lambda: self.refine(linked_sums(self.space, self.target, atoms, self.noise)),
            "growth": lambda: self._grow(additions, rounds=2, leaders=2),
            "scan beyond an offset": lambda: self._scan_beyond_offset(additions),
            "last growth": lambda: self._grow(additions, rounds=2, leaders=1),
        }
        leader = self.ranked[0]
        for number, (name, stage) in enumerate(stages.items(), 1):
            stage()
            self.space.report(f"closed forms, {name}: {len(self.ranked[0].terms)} terms")
            if self._is_settled(additions, confirmed=True) or not self._is_promising(number > 1):
                return
            if len(self.features) > PATIENT_FEATURES and self.ranked[0] is leader and self._unexplained > 1 - EXACTING:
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
            size = standardise(np.abs(beam.best.fit.residual))[0][0]
            order += list(varying[standardise(np.abs(scaled[varying]))[0] @ size > 4 * np.sqrt(len(size))])
        smooth = [int(j) for j in dict.fromkeys(order) if space.is_continuous[j]]
        return sorted(smooth[:MAX_FEATURES])

    def _scan_factors(self, offset: float, additions: Additions) -> None:
        fit = LogFit(self.target, self.features, offset, self.noise)
        for seed in FactorLibrary(self.space, fit).seeds(4):
            leader = self.ranked[0]
            self.refine([[seed]])
            if self.ranked[0] is not leader and self._is_settled(additions, confirmed=True):
                return

    def _scan_beyond_offset(self, additions: Additions) -> None:
        """Scan again with the best single term's intercept taken off the target."""
        single = next((law for law in self.ranked if len(law.terms) == 1), None)
        if single is not None:
            values = evaluate_all(single.terms, self.target.columns, self.target.n)[0]
            offset = np.polyfit(values / np.abs(values).max(), self.target.y, 1)[1]
            if abs(offset) > 2 * self.noise:
                self._scan_factors(float(offset), additions)

    def _grow(self, additions: Additions, rounds: int, leaders: int, count: int = 3) -> None:
        for _ in range(rounds):
            short = [law for law in self.ranked if len(law.terms) <= FEW_TERMS][:leaders]
            for law in short:
                if law.terms not in self._grown or leaders > 1:
                    self._grown.add(law.terms)
                    self.refine(extensions(law.terms, self.target, additions, count))

    def _is_settled(self, additions: Additions, confirmed: bool = False) -> bool:
        """Whether the best equation leaves nothing to explain and could hardly be shorter."""
        best = self.ranked[0]
        # A faint term is chance, which the forward step will drop, and no sign of a missed form.
        firm = self.without_weakest(best, TERM_RATE, 1 + digits_price(self._unexplained)) or best.terms
        if unsnapped(ParametricEquation(firm, self.target.columns)).any():
            return False
        occurrences = [j for term in firm for j in reads(term)]
        repeats = len(occurrences) - len(set(occurrences))
        if repeats > (2 if confirmed else 0):
            return False
        if confirmed and repeats and len(best.terms) > 1:
            return False
        can_grow = best.terms not in self._grown and extensions(best.terms, self.target, additions, 1)
        return not can_grow and not self._neighbours_agree(best)

    def _is_promising(self, tried: bool = False) -> bool:
        best = self.ranked[0]
        if len({j for term in best.terms for j in reads(term)} - set(self.features)) > 1:
            return False
        if self._unexplained < 1 - PRECISE:
            return True
        is_closed_form = best is not self.rival and len(best.terms) == 1
        return (
            not tried and len(self.features) <= NEIGHBOUR_FEATURES and (is_closed_form or self._neighbours_agree(best))
        )

    @property
    def _unexplained(self) -> float:
        return self.noise**2 * self.target.n / (self.target.total + 1e-300)

    def _neighbours_agree(self, law: Law) -> bool:
        """Whether nearby rows have like residuals, as they do when a smooth pattern remains."""
        if not 0 < len(self.features) <= NEIGHBOUR_FEATURES:
            return False
        residual = law.fit.residual
        points = standardise(self.space.rows[self.features, :NEIGHBOUR_ROWS])[0].astype(np.float32)
        halved = (points**2).sum(axis=0, keepdims=True) / 2
        closeness = np.concatenate([points, -np.ones_like(halved)]).T @ np.concatenate([points, halved])
        np.fill_diagonal(closeness, -np.inf)
        agreement = residual[:NEIGHBOUR_ROWS] * residual[closeness.argmax(axis=1)]
        return bool(agreement.sum() > 4.5 * np.sqrt(agreement @ agreement))
