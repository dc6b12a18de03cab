"""Tests whether each column says anything about the target. The target chooses no test, so none needs held-out rows.

A column has several tests, each with a fixed share of its level, and its p-value is the least of p / share.
docs/guarantees.md gives the null and the argument.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln, ndtr

from ..base.arrays import Array, has_middle, midranks, ranked, standardise, winsorise
from ..families.gaussian import Gaussian
from ..families.newton import fit_model
from ..rows.sample import Sample
from .corrections import Correction
from .ftest import Null

# The shares are rescaled over the tests that apply to a column.
SHARES = {
    "trend": 6,
    "given": 6,
    "order": 2,
    "order given": 2,
    "order shape": 2,
    "shape": 3,
    "logs given": 1,
    "products": 1,
    "neighbours": 1,
    "missing": 1,
}
HELD_OUT_SHARE = 1
BALANCED = 1e-6
FEW_ROWS = 16
MAX_ORDERED_ROWS = 400  # up to here the target's ranks are tested too
MAX_ADJUSTED = 100  # features that a column is tested beside
MAX_RANKED_ROWS = 30_000
MAX_CELLS = 1 << 23  # features times rows in one test
BATCH_CELLS = 1 << 17

Blocks = Sequence[list[int]]  # the features of each column


@dataclass(frozen=True)
class ColumnCertificate:
    sources: list[int]
    tests: dict[str, Array]  # a p-value for each column, or NaN where the test does not apply
    held_out: Array  # 1 unless a held-out search has been tested
    least: float  # no test can give a smaller p-value
    correction: Correction

    @cached_property
    def p_values(self) -> Array:
        p = np.maximum([*(self.tests[name] for name in SHARES), self.held_out], self.least)
        shares = np.array([*SHARES.values(), HELD_OUT_SHARE])
        # The tests are approximate, and the correction leaves a lone column no slack for that.
        reserve = 2 if len(self.sources) == 1 else 1
        return np.minimum(reserve * np.fmin.reduce(p.T / shares, axis=1) * (shares @ ~np.isnan(p)), 1.0)

    @cached_property
    def q_values(self) -> Array:
        return self.correction.q_values(self.p_values)

    @cached_property
    def passed(self) -> list[int]:
        """The clearest first."""
        order = np.argsort(self.p_values, kind="stable")
        return [self.sources[place] for place in order[self.q_values[order] <= self.correction.level]]

    def with_held_out(self, found: Mapping[int, float]) -> "ColumnCertificate":
        return replace(self, held_out=np.array([found.get(source, 1.0) for source in self.sources]))


def examine_columns(sample: Sample, correction: Correction) -> ColumnCertificate:
    """Every test is given the required terms. A test that applies but is not run counts as a p-value of 1."""
    features, n = sample.table.encoding.features, sample.outcome.n
    owned = sample.table.encoding.owned
    blocks, rows = list(owned.values()), _Rows(sample)
    tests = {name: np.full(len(blocks), np.nan) for name in SHARES}

    is_number = np.array([features[own[0]].role == "value" for own in blocks], dtype=bool)
    numbers, thinned = np.flatnonzero(is_number), rows.at_most(MAX_RANKED_ROWS)
    has_products = sample.groups is None and len(blocks) > 1 and len(features) <= min(n // 2, MAX_ADJUSTED)
    all_ranks = midranks(thinned.values(range(len(features)))) if has_products else None
    step = BATCH_CELLS // (thinned.sample.outcome.n * sample.outcome.outputs) + 1
    for places in (numbers[first : first + step] for first in range(0, len(numbers), step)):
        batch = [blocks[place][0] for place in places]
        found = _numbers(thinned, midranks(thinned.values(batch)) if all_ranks is None else all_ranks[batch])
        for name, p in found.items():
            tests[name][places] = p
    for place, own in enumerate(blocks):
        if not is_number[place]:
            tests["trend"][place], tests["shape"][place] = _levels(rows, own)
        elif len(own) > 1:
            tests["missing"][place] = _levels(rows, own[1:])[0]
    clearest = np.argsort(np.fmin(tests["trend"], tests["shape"]), kind="stable")
    tests["given"][clearest] = _given_each_other(rows, [blocks[place] for place in clearest])
    if all_ranks is not None:
        tests["products"] = _products(thinned, blocks, all_ranks)

    if n <= MAX_ORDERED_ROWS and sample.outcome.measured and sample.groups is None and len(numbers):
        ranks = _Ranks(rows)
        ordered = ranks.values([blocks[place][0] for place in numbers])
        tests["order"][numbers] = ranks.null.alone(ordered[:, None])
        if n <= 2 * FEW_ROWS:
            bent = ranks.null.alone(_powers(standardise(ordered)[0]))
            tests["order shape"][numbers] = np.where(has_middle(ordered), bent, np.nan)
        tests["order given"][clearest] = _given_each_other(ranks, [blocks[place] for place in clearest])
        tests["order given"][~is_number] = np.nan
    if _Logs.apply_to(sample):
        logs = _Logs(rows.at_most(MAX_ORDERED_ROWS))
        tests["logs given"][clearest] = _given_each_other(logs, [blocks[place] for place in clearest])
        tests["logs given"][~(is_number & (rows.values([own[0] for own in blocks]).min(axis=1) > 0))] = np.nan
    return ColumnCertificate(list(owned), tests, np.ones(len(blocks)), _one_arrangement(sample), correction)


def joint_p_value(sample: Sample, sources: Collection[int]) -> float:
    """For the null that none of these columns says anything, against many small effects."""
    features = [j for j, source in enumerate(sample.table.sources) if source in sources]
    rows = _Rows(sample).with_room_for(len(features) * sample.outcome.outputs)
    ranks = ranked(rows.values(features))
    # Half whitened, so that one bundle of correlated columns does not drown the rest.
    sizes, axes = np.linalg.eigh(ranks @ ranks.T / ranks.shape[1])
    return rows.null.jointly((axes / np.sqrt(1 + sizes)).T @ ranks)


class _Rows:
    """A sample with its null model."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    @cached_property
    def null(self) -> Null:
        return Null(fit_model(self.sample.outcome, self.sample.base, tolerance=1e-8), self.sample.groups)

    def values(self, features: Sequence[int]) -> Array:
        return np.array([self.sample.table[j] for j in features])

    def tamed(self, values: Array) -> Array:
        return winsorise(values)

    def at_most(self, count: int) -> "_Rows":
        """Evenly spread, so that no seed changes a test."""
        n = self.sample.outcome.n
        return self if n <= count else _Rows(self.sample.take(np.linspace(0, n - 1, count).astype(int)))

    def with_room_for(self, n_features: int) -> "_Rows":
        return self.at_most(max(MAX_CELLS // n_features, FEW_ROWS))


class _Ranks(_Rows):
    """The ranks of the target and of the columns, for laws that few rows or a few large values would hide.

    Skewed noise of unequal variance moves the target's ranks a little without moving its mean. So these tests
    never have more evidence than `FEW_ROWS` rows would give, and only a close agreement passes.
    """

    def __init__(self, rows: _Rows) -> None:
        super().__init__(rows.sample)
        ranks = Gaussian(midranks(rows.null.residual)[0])
        self.null = Null(fit_model(ranks, self.sample.base), None, most_freedom=FEW_ROWS - 2)

    def values(self, features: Sequence[int]) -> Array:
        ranks = midranks(super().values(features))
        return ranks - ranks.min(axis=1, keepdims=True)  # an indicator stays one


class _Logs(_Rows):
    """The logarithms of the target and of positive columns, in which a power law is straight over any range.

    Noise can move a logarithm as it can a rank, so these tests too count no more than `FEW_ROWS` rows.
    """

    @staticmethod
    def apply_to(sample: Sample) -> bool:
        outcome = sample.outcome
        is_plain = sample.groups is None and not sample.required and not outcome.offset.any()
        return is_plain and outcome.quadratic and outcome.y.min() > 0 and len(sample.table.sources) <= MAX_ADJUSTED

    def __init__(self, rows: _Rows) -> None:
        super().__init__(rows.sample)
        logs = Gaussian(np.log(self.sample.outcome.y))
        self.null = Null(fit_model(logs, self.sample.base), None, most_freedom=FEW_ROWS - 2)

    def values(self, features: Sequence[int]) -> Array:
        values = super().values(features)
        return np.log(values, out=values, where=values.min(axis=1, keepdims=True) > 0)

    def tamed(self, values: Array) -> Array:
        return values


def _powers(trend: Array) -> Array:
    return np.stack([trend, square := trend * trend, square * trend], axis=1)


def _numbers(rows: _Rows, ranks: Array) -> dict[str, Array]:
    """The tests of numeric columns on their own. They read ranks, so no far value can carry one."""
    trend, can_bend = standardise(ranks)[0], has_middle(ranks)
    found = {
        "trend": rows.null.alone(trend[:, None]),
        "shape": np.where(can_bend, rows.null.alone(_powers(trend)), np.nan),
    }
    if rows.sample.groups is None:
        found["neighbours"] = np.where(can_bend, _neighbours_agree(ranks, rows.null), np.nan)
    return found


def _neighbours_agree(ranks: Array, null: Null) -> Array:
    """Whether the residuals at each value of a column are like those at the next, as in any smooth pattern.

    Tied rows are summed, so that their order in the table plays no part.
    """
    count, n = ranks.shape
    places = (np.rint((ranks + 1) * n).astype(np.intp) // 2 + n * np.arange(count)[:, None]).ravel()
    held = np.flatnonzero(np.bincount(places))
    owners = held // n
    products = np.zeros(len(held) - 1)
    for residual in null.residual * null.root:
        sums = np.bincount(places, np.tile(residual, count))[held]
        # Strata or required terms can balance the rows at a value, and leave only rounding error.
        sums *= np.abs(sums) > BALANCED * residual.std()
        products += sums[1:] * sums[:-1] * (owners[1:] == owners[:-1])
    total, variance = (np.bincount(owners[1:], weights, count) for weights in (products, products**2))
    return np.maximum(ndtr(-total / np.sqrt(variance + 1e-300)), 1e-300)


def _products(rows: _Rows, blocks: Blocks, ranks: Array) -> Array:
    """Whether each column acts through its product with any other, as two can with no effect of their own."""
    owners = np.array(rows.sample.table.sources)
    is_pair = owners[:, None] != owners
    p = np.where(is_pair, rows.null.in_pairs(standardise(ranks)[0]), 1.0)
    return np.array([min(p[own].min() * is_pair[own].sum(), 1.0) for own in blocks])


def _levels(rows: _Rows, features: list[int]) -> tuple[float, float]:
    """One test in which levels count by their size and, for several, one in which a rare level counts in full."""
    rows = rows.with_room_for(len(features))
    values = rows.values(features)
    has_several = len(features) - (values.sum(axis=0) == 1).all() > 1
    by_size = rows.null.alone(values[None], evenly=False)[0]
    return by_size, rows.null.alone(values[None])[0] if has_several else np.nan


def _given_each_other(rows: _Rows, blocks: Blocks) -> Array:
    """Each column's straight effect beside the others', for as many of the first as half the rows allow."""
    room = min((rows.sample.outcome.n - len(rows.sample.base)) // 2, MAX_ADJUSTED)
    p, kept = np.ones(len(blocks)), []
    for place, own in enumerate(blocks):
        if len(own) <= room:
            kept.append(place)
            room -= len(own)
    if not kept:
        return p
    rows = rows.with_room_for(sum(len(blocks[place]) for place in kept))
    features = [j for place in kept for j in blocks[place]]
    values, roles = rows.values(features), [rows.sample.table.encoding.features[j].role for j in features]
    is_number = np.array(roles) == "value"
    values[is_number] = standardise(rows.tamed(values[is_number]))[0]
    tested, gaps, first = [], [], 0
    for size in (len(blocks[place]) for place in kept):
        block = values[first : first + size]
        if is_number[first]:
            tested.append(block[:1])
            gaps += list(block[1:, None])
        else:
            is_complete = size > 1 and block.any(axis=0).all()
            tested.append(np.delete(block, block.sum(axis=1).argmax(), axis=0) if is_complete else block)
        first += size
    p[kept] = rows.null.given_each_other([*tested, *gaps])[: len(kept)]
    return p


def _one_arrangement(sample: Sample) -> float:
    """The chance that the targets fall in any one order, which matters on few rows with ties."""
    if sample.outcome.n > MAX_ORDERED_ROWS:
        return 0.0
    ties = np.array([*Counter(zip(*sample.target.T.tolist())).values()])
    return float(np.exp(gammaln(ties + 1).sum() - gammaln(sample.outcome.n + 1)))
