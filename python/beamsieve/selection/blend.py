"""Averages the sparse equation with ridge fits, each by its marginal likelihood.

Choosing a few of many modest effects is a gamble, and ridge on all of them predicts better. A law leaves ridge
no weight.
"""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ..base.arrays import Array, standardise
from ..rows.sample import Sample
from ..terms.complexity import excess_tails
from ..terms.tree import Column, Term, as_sum, children, reads
from .prices import Priced
from .ridge import ridge_fit, ridge_fit_if
from .subsets import Subset

# Nats for ridge on every column: most columns of a real table were measured because they might matter.
HEAD_START = 2.0
HEAVY = 3.0  # excess tails from which a term is shrunk more
RAMP_SCALE = 0.7  # the prior SD of a bend, for each unit of a straight effect's
FEW_GAPS = 5
MAX_COEFFICIENTS = 600
WEIGHTLESS = 8.0  # nats behind the best fit


class Basis(NamedTuple):
    """What ridge may use. The lists hold positions among the candidates."""

    certified: list[int]  # columns as they are, and curves
    supporting: list[int]
    hinges: list[int]
    ramps: Array  # each column between neighbouring knots of its hinges, standardised

    @classmethod
    def of(
        cls, sample: Sample, terms: Sequence[Term], n_eligible: int, curves: Collection[Term], bends: Collection[Term]
    ) -> "Basis":
        certified, hinges = [], []
        knots: dict[int, list[float]] = {}
        for row, term in enumerate(terms[:n_eligible]):
            if term in bends:
                hinges.append(row)
                knots.setdefault(reads(term)[0], []).append(as_sum(children(term)[0]).shift)
            elif term in curves or (isinstance(term, Column) and not _is_rare_gap(sample, term)):
                certified.append(row)
        spans = [(j, span) for j, own in knots.items() for span in pairwise([-np.inf, *sorted(own), np.inf])]
        ramps = np.reshape([sample.table[j].clip(*span) for j, span in spans], (len(spans), sample.outcome.n))
        supporting = [row for row in range(n_eligible, len(terms)) if not _is_rare_gap(sample, terms[row])]
        return cls(certified, supporting, hinges, standardise(ramps)[0])


class Blend(NamedTuple):
    eta: Array
    kept: list[int]  # the sparse equation, if it has most of the weight
    others: list[int]  # the terms that can imitate the ridge fits that have weight


def blend(sample: Sample, priced: Priced, sparse: Subset, basis: Basis) -> Blend:
    candidates, outcome = priced.candidates, sample.outcome
    null, room = candidates.subset([]), MAX_COEFFICIENTS // outcome.outputs

    def scaled(rows: list[int]) -> Array:
        trust = 1.0 if sample.groups is None else priced.design_effects[rows, None] ** -0.5
        return _tamed(candidates.values[rows], priced.tails[rows]) * trust

    def add(name: str, free: Subset, values: Array, start: Array, head_start: float = 0.0) -> None:
        least = free.cost - head_start - min(cost for _, cost in fits.values()) - WEIGHTLESS
        if (found := ridge_fit_if(least, free.fit, values, start)) is not None:
            fits[name] = found.fit.eta, free.cost - found.saving - head_start

    line = [*basis.certified, *basis.supporting][:room]
    fits = {"sparse": (sparse.fit.eta, sparse.cost)}
    if line:
        first = ridge_fit(null.fit, straight := scaled(line))
        fits["line"] = first.fit.eta, null.cost - first.saving - HEAD_START
        if sparse.members:
            add("both", sparse, straight, sparse.fit.coef)
        if basis.certified and basis.supporting:
            count = len(basis.certified)
            add("certified", null, straight[:count], first.coef[:, : len(candidates.base) + count])
        # With more coefficients than half the rows, marginal likelihood can prefer to interpolate.
        if basis.hinges and len(line) + len(basis.ramps) <= min(outcome.n // 2, room):
            ramps = RAMP_SCALE * _tamed(basis.ramps, excess_tails(basis.ramps))
            add("bent", null, np.concatenate([straight, ramps]), first.coef, HEAD_START / 2)
    weights = dict(zip(fits, softmax([-cost for _, cost in fits.values()])))
    return Blend(
        eta=np.sum([weights[name] * eta for name, (eta, _) in fits.items()], axis=0),
        kept=sparse.members if weights["sparse"] + weights.get("both", 0) > 0.5 else [],
        others=line + basis.hinges if weights.get("bent", 0) > 0.5 else line,
    )


def _is_rare_gap(sample: Sample, term: Term) -> bool:
    """Whether a plain term marks so few missing values that it would only fit those rows."""
    feature = reads(term)[0]
    return sample.table.encoding.features[feature].role == "missing" and sample.table[feature].sum() < FEW_GAPS


def _tamed(values: Array, tails: Array) -> Array:
    return values * np.sqrt(np.minimum(HEAVY / tails, 1.0))[:, None]
