"""The screen and the re-tests: which fixed terms are associated with the target on these rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, standardise, winsorise
from ..families.newton import Fit, fit_model
from ..rows.sample import Sample
from ..terms.tree import Term
from .association import OVERWHELMING, Association, has_spread, p_values
from .corrections import Correction

Given = Mapping[Term, tuple[Term, ...]]


@dataclass(frozen=True)
class Certificate:
    """The outcome of testing `terms` at one FDR level."""

    terms: list[Term]
    statistics: Array
    p_values: Array
    q_values: Array
    level: float

    @property
    def passed(self) -> list[Term]:
        return [term for term, q in zip(self.terms, self.q_values) if q <= self.level]


def _beyond(fit: Fit, values: Array, groups: Array | None, null_deviance: float) -> Association:
    # What an exact fit leaves is rounding error, which follows the terms and is no evidence.
    exact = fit.outcome.quadratic and fit.at.deviance <= 1e-20 * null_deviance
    is_labels = fit.outcome.has_known_variance and np.ptp(fit.at.weight) < 1e-12
    partial = has_spread(fit.partial(values), values)
    return Association(partial, fit.residual * (not exact), groups, len(fit.design), pooled=is_labels)


def _tests(sample: Sample, terms: Sequence[Term], given: Given, marginal: bool) -> tuple[list[Association], Array]:
    """Blocks of tests, and the term that each test concerns."""
    null = fit_model(sample.outcome, sample.base, tolerance=1e-8)
    blocks: list[Association] = []
    owners: list[int] = []
    step = max(1, (1 << 22) // sample.outcome.n)

    def add(fit: Fit, rows: Sequence[int], clip: bool) -> None:
        for first in range(0, len(rows), step):
            values = sample.values([terms[row] for row in rows[first : first + step]])
            blocks.append(
                _beyond(fit, standardise(winsorise(values) if clip else values)[0], sample.groups, null.deviance)
            )
        owners.extend(rows)

    is_open = np.ones(len(terms), dtype=bool)
    if marginal:
        add(null, range(len(terms)), clip=True)
        is_open = np.concatenate([block.tail for block in blocks]) > OVERWHELMING
    sharing: dict[tuple[Term, ...], list[int]] = {}
    for row, term in enumerate(terms):
        if is_open[row] and (given.get(term) or not marginal):
            sharing.setdefault(given.get(term, ()), []).append(row)
    adjusters = list(dict.fromkeys(term for others in sharing for term in others))
    values = sample.standardised(adjusters)
    for others, rows in sharing.items():
        design = np.concatenate([sample.base, values[[adjusters.index(term) for term in others]]])
        add(fit_model(sample.outcome, design, tolerance=1e-4), rows, clip=False)
    return blocks, np.array(owners)


def each_given_the_rest(terms: Sequence[Term]) -> Given:
    return {term: tuple(other for other in terms if other != term) for term in terms}


def screen(
    sample: Sample,
    terms: Sequence[Term],
    correction: Correction,
    rng: np.random.Generator,
    *,
    given: Given | None = None,
    marginal: bool = True,
) -> Certificate:
    """Test each term on its own (if `marginal`), and given the terms that `given` lists for it.

    A term tested both ways has the null that neither association exists, and twice the smaller p-value.
    Every test is given the sample's required terms. `terms` and `given` must have been chosen without
    this sample's target.
    """
    if not terms:
        return Certificate([], np.empty(0), np.empty(0), np.empty(0), correction.level)
    given = given or {}
    blocks, owners = _tests(sample, terms, given, marginal)
    ways = np.array([1 + (marginal and bool(given.get(term))) for term in terms])

    def combined(p: Array) -> Array:
        smaller = np.ones(len(terms))
        np.minimum.at(smaller, owners, p)
        return np.minimum(ways * smaller, 1.0)

    smallest = correction.lone_threshold(len(terms)) / ways.max()
    p = combined(p_values(blocks, smallest, lambda p: correction.rejects(combined(p))[owners], rng))
    statistics = np.zeros(len(terms))
    np.maximum.at(statistics, owners, np.concatenate([block.statistic for block in blocks]))
    return Certificate(list(terms), np.sqrt(statistics), p, correction.q_values(p), correction.level)
