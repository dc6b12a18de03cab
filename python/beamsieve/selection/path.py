"""The forward step: orders the certified terms and decides how many to print."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..base.arrays import Array, row_dots, standardise, sum_by_group
from ..families.newton import with_intercept
from ..rows.sample import Sample
from ..terms.complexity import feature_fee, incidence, is_plain, price
from ..terms.tree import Term, reads
from .blend import Blend, blend
from .refit import project, unstandardise
from .stepwise import MANY_TERMS, WEAK_TERM_FACTOR, CandidateSet, Subset, improve, plainer

MAX_ROWS = 30_000
LINES_BEYOND = 3
# The search inflates gains, so terms pay more than their plain price. Where it found many real effects,
# one more is likelier to be real too.
SPARSE_RATE, DENSE_RATE = 1.3, 0.8


class Parsimony(NamedTuple):
    """The rule that keeps an equation short."""

    penalty: float  # multiplies every price
    tolerance: float  # the least gain in R²
    shrinks: bool  # the equation may imitate a shrunken longer one


@dataclass(frozen=True)
class Path:
    """Terms in the order they enter, the R² before the first and after each, and how many make the equation."""

    terms: list[Term]
    explained: list[float]
    size: int
    coefficients: Array | None = None  # intercept first, if the equation imitates a blend


def _design_effects(sample: Sample, values: Array, hint: Sequence[Term]) -> Array:
    """How many times more each term's score varies than for independent rows of equal variance."""
    if sample.groups is None and not sample.outcome.measured:
        return np.ones(len(values))
    fit = sample.fit(hint[:MANY_TERMS])
    residual, weight = fit.residual[0], fit.at.weight
    centred = values - (values @ weight / weight.sum())[:, None]
    sums = sum_by_group(centred * residual, sample.groups)
    expected = centred**2 @ weight * (residual @ residual / weight.sum())
    ratios = np.maximum(row_dots(sums, sums) / (expected + 1e-300), 1.0)
    # Leaving one row out already pays for part of unequal variance, but for none of a group's.
    return np.sqrt(ratios) if sample.groups is None else ratios


def _candidate_set(
    sample: Sample, terms: Sequence[Term], hint: Sequence[Term], penalty: float
) -> tuple[CandidateSet, list[int]]:
    values = sample.standardised(terms)
    rates = penalty * _design_effects(sample, values, hint)
    term_rate = SPARSE_RATE if len(hint) <= MANY_TERMS else DENSE_RATE
    read, features = incidence(terms, frozenset(j for term in sample.required for j in reads(term)))
    fees = read * feature_fee(len(sample.table.sources)) * rates[:, None]
    prices = rates * [term_rate * price(term) for term in terms]
    return CandidateSet(sample.outcome, sample.base, values, prices, read, fees), features


class _Walk:
    """Adds terms one at a time, and keeps the R² along the way."""

    def __init__(self, candidates: CandidateSet, sample: Sample) -> None:
        self.candidates, self.sample = candidates, sample
        self.explained: list[float] = []
        self._arrive(candidates.subset([]))

    def _arrive(self, subset: Subset) -> None:
        self.current = subset
        self.explained.append(self.sample.explained(subset.fit))

    def advance(self, among: Sequence[int]) -> bool:
        if (following := self.candidates.extended(self.current, among)) is not None:
            self._arrive(following)
        return following is not None


def forward_path(
    sample: Sample, terms: Sequence[Term], hint: Sequence[Term], rule: Parsimony, scores: Mapping[int, float]
) -> Path:
    """With a penalty the terms that pay their price come first; without, the order is purely by gain.

    `hint` is the search's own equation, and `scores` each feature's own statistic in the screen.
    """
    penalty, tolerance = rule.penalty, rule.tolerance
    candidates, features = _candidate_set(sample, terms, hint, penalty)
    most = max(min(len(terms), sample.outcome.n // 3), 1)
    walk = _Walk(candidates, sample)
    everything = list(range(len(terms)))
    eligible, blended = everything, None
    if penalty:
        start = candidates.subset([terms.index(term) for term in hint if term in terms][:most])
        priced = candidates.with_floor(tolerance, start, sample.null_deviance)
        best = improve(priced, start if priced is candidates else priced.subset(start.members, start), most)
        if len(best.members) <= MANY_TERMS:
            best = plainer(priced, best, [is_plain(term) for term in terms], most)
        eligible = best.members or [
            int(candidates.profits(walk.current, candidates.moves(walk.current))[0, :-1].argmax())
        ]
        if rule.shrinks:
            prices = np.array([price(term) for term in terms])
            expected_false = len(sample.table.sources) * ndtr([-scores.get(j, 0.0) for j in features])
            blended = blend(candidates, eligible, prices, expected_false, tolerance)

    size, coefficients = 0, None
    if blended is not None:
        while walk.advance(blended.members):
            size += 1
        coefficients = _in_own_units(sample, [terms[member] for member in walk.current.members], blended)
    while blended is None and len(walk.current.members) < most and walk.advance(eligible):
        before, after = walk.explained[-2:]
        is_weak_term = penalty and after - before >= WEAK_TERM_FACTOR * tolerance * (1 - before)
        if after - before >= tolerance or is_weak_term or not size:
            size = len(walk.current.members)
        elif not penalty:
            break
    while len(walk.current.members) < size + LINES_BEYOND and walk.advance(everything):
        pass
    return Path([terms[member] for member in walk.current.members], walk.explained, size, coefficients)


def _in_own_units(sample: Sample, terms: Sequence[Term], blended: Blend) -> Array:
    values, means, spreads = standardise(sample.values([*sample.required, *terms]))
    coef = project(blended.eta, with_intercept(values), blended.weight)
    slopes, intercept = unstandardise(coef, means, spreads)
    return np.column_stack([intercept, slopes])
