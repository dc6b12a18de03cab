"""The screen and the re-tests: which fixed terms are associated with the target on these rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, standardise
from ..families.newton import Fit, fit_model
from ..sample import Sample
from ..terms.tree import Term
from .association import OVERWHELMING, Association, has_spread, p_values, winsorise
from .corrections import Correction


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
    return Association(
        has_spread(fit.partial(values), values), fit.residual * (not exact), groups, len(fit.design)
    )


def _tests(
    sample: Sample, terms: Sequence[Term], given: Sequence[Term], marginal: bool
) -> tuple[list[Association], Array]:
    """Blocks of tests, and the term that each test concerns."""
    outcome, groups = sample.outcome, sample.groups
    null = fit_model(outcome, sample.base, tolerance=1e-8)
    design = np.concatenate([sample.base, sample.standardised(given)])
    full = fit_model(outcome, design, tolerance=1e-6) if given else null
    blocks, owners = [], []
    step = max(1, (1 << 22) // outcome.n)
    for first in range(0, len(terms), step):
        chunk = terms[first : first + step]
        values = sample.values(chunk)
        open_rows = np.arange(len(chunk))
        if marginal:
            blocks.append(_beyond(null, standardise(winsorise(values))[0], groups, null.deviance))
            owners += list(first + open_rows)
            open_rows = open_rows[blocks[-1].tail > OVERWHELMING] if given else open_rows[:0]
        values = standardise(values[open_rows])[0]
        outside = np.array([chunk[row] not in given for row in open_rows], dtype=bool)
        if outside.any():
            blocks.append(_beyond(full, values[outside], groups, null.deviance))
            owners += list(first + open_rows[outside])
        for row, own in zip(open_rows[~outside], values[~outside]):
            if len(given) > 1 or not marginal:
                rest = np.arange(len(design)) != len(sample.base) + given.index(chunk[row])
                without = fit_model(outcome, design[rest], start=full.coef[:, rest], tolerance=1e-6)
                blocks.append(_beyond(without, own[None], groups, null.deviance))
                owners.append(first + row)
    return blocks, np.array(owners)


def screen(
    sample: Sample,
    terms: Sequence[Term],
    correction: Correction,
    rng: np.random.Generator,
    *,
    given: Sequence[Term] = (),
    marginal: bool = True,
) -> Certificate:
    """Test each term on its own (if `marginal`) and given the other terms in `given` (if there are any).

    A term tested both ways has the null that neither association exists, and twice the smaller p-value.
    Every test is given the sample's required terms. `terms` and `given` must have been chosen without
    this sample's target.
    """
    if not terms:
        return Certificate([], np.empty(0), np.empty(0), np.empty(0), correction.level)
    blocks, owners = _tests(sample, terms, given, marginal)
    ways = np.array([1 + (marginal and any(other != term for other in given)) for term in terms])

    def combined(p: Array) -> Array:
        smaller = np.ones(len(terms))
        np.minimum.at(smaller, owners, p)
        return np.minimum(ways * smaller, 1.0)

    smallest = correction.lone_threshold(len(terms)) / ways.max()
    p = combined(p_values(blocks, smallest, lambda p: correction.rejects(combined(p))[owners], rng))
    statistics = np.zeros(len(terms))
    np.maximum.at(statistics, owners, np.concatenate([block.statistic for block in blocks]))
    return Certificate(list(terms), np.sqrt(statistics), p, correction.q_values(p), correction.level)
