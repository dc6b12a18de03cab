"""Array conventions. A matrix of terms holds one term a row and one observation a column."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray
FAR_FROM_ZERO = 0.2  # the ratio of range to size
LEAST_NORMAL = float(np.finfo(float).tiny)
RANK = 1e-10  # a direction with less than this share of a block's variance is rounding error


def standardise(values: Array) -> tuple[Array, Array, Array]:
    """Each row at mean 0 and SD 1, with its mean and SD. A constant row becomes zeros, with SD 0."""
    # Dividing by the magnitude first keeps the squares finite at any unit of measurement.
    magnitude = np.abs(values).max(axis=1, initial=LEAST_NORMAL)
    scaled = values / magnitude[:, None]
    mean = scaled.sum(axis=1) / values.shape[1]
    scaled -= mean[:, None]
    spread = np.sqrt(row_dots(scaled, scaled) / values.shape[1])
    is_constant = spread < 1e-14
    spread[is_constant] = np.inf
    scaled *= 1 / spread[:, None]
    spread[is_constant] = 0.0
    return scaled, mean * magnitude, spread * magnitude


def finite(values: Array) -> Array:
    """With 0 for each value that is not."""
    return np.where(np.isfinite(values), values, 0.0)


def to_power(values: Any, exponent: float) -> Any:
    """`values ** exponent`, several times quicker for the small whole and half exponents that terms mostly have."""
    if exponent in (-0.5, -1.5, -2, -3, -4):
        return 1 / to_power(values, -exponent)
    if exponent in (1.5, 3, 4):
        return values * to_power(values, exponent - 1)
    return values**exponent


def row_dots(left: Array, right: Array) -> Array:
    return (left[:, None] @ right[..., None])[:, 0, 0]


def weighted_gram(values: Array, weight: Array) -> Array:
    """Written as a matrix times its own transpose, which halves the work."""
    rooted = values * np.sqrt(np.abs(weight))
    return rooted @ rooted.T


def padded(values: Array, count: int) -> Array:
    """With `count` more columns of zeros."""
    return np.concatenate([values, np.zeros((len(values), count))], axis=1)


def whitener(features: Array, size: float = 0.0) -> Array:
    """Makes each (features, rows) block orthonormal, with zeros for directions that are negligible beside `size`."""
    sizes, axes = np.linalg.eigh(features @ features.swapaxes(-1, -2))
    is_real = sizes > RANK * np.maximum(sizes[..., -1:], size)
    return (axes / np.sqrt(np.where(is_real, sizes, np.inf))[..., None, :]).swapaxes(-1, -2)


def is_novel(values: Array) -> Array:
    """Marks the rows that the earlier ones do not reproduce."""
    basis, marks, count = np.empty(values.shape), np.zeros(len(values), dtype=bool), 0
    for place, row in enumerate(values / (np.abs(values).max(axis=1, keepdims=True) + 1e-300)):
        rest = row - (basis[:count] @ row) @ basis[:count]
        rest -= (basis[:count] @ rest) @ basis[:count]
        if rest @ rest > 1e-9 * (row @ row):
            basis[count], marks[place], count = rest / np.sqrt(rest @ rest), True, count + 1
    return marks


def has_middle(values: Array) -> Array:
    """Marks the rows with more than two values."""
    return ((values > values.min(axis=1, keepdims=True)) & (values < values.max(axis=1, keepdims=True))).any(axis=1)


def is_far_from_zero(values: Array) -> Array:
    """Whether zero is an arbitrary origin for each row's values, as it is for years and timestamps."""
    low, high = values.min(axis=-1), values.max(axis=-1)
    return high - low < FAR_FROM_ZERO * np.minimum(np.abs(low), np.abs(high))


def largest(scores: Array, count: int) -> Array:
    """Flat positions of the `count` largest finite scores, best first, the earlier of equals first."""
    flat = scores.ravel()
    if flat.size > 8 * count > 0:
        positions = (flat >= np.partition(flat, -count)[-count]).nonzero()[0]
        best = positions[(-flat[positions]).argsort(kind="stable")[:count]]
    else:
        best = (-flat).argsort(kind="stable")[:count]
    return best[np.isfinite(flat[best])]


def sum_by_group(values: Array, groups: Array | None) -> Array:
    """Sums over the last axis within groups; without groups each observation is its own."""
    if groups is None:
        return values
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return np.add.reduceat(values[..., order], starts, axis=-1)


def round_to_spread(value: float, spread: float, digits: int) -> float:
    """`value` rounded at the decimal place of the `digits`-th significant digit of `spread`."""
    if not 0 < spread < np.inf:
        return float(value)
    # The nudge makes exact halves round the same way in any unit.
    return round(float(value) * (1 + 4e-16), digits - 1 - math.floor(math.log10(spread) + 1e-9)) + 0.0


def winsorise(values: Array, like: Array | None = None) -> Array:
    """Clips each row's tails, which costs a light-tailed term nothing and gives a heavy-tailed one power."""
    sample = np.sort((values if like is None else like)[:, :2000], axis=1)
    cut = sample.shape[1] // 40
    low, high = sample[:, [cut]], sample[:, [-cut - 1]]
    return np.clip(values, np.where(low < high, low, -np.inf), np.where(low < high, high, np.inf))


def midranks(values: Array) -> Array:
    """Each row's ranks, from -1 to 1. Ties share their mean rank."""
    count, n = values.shape
    order = (values.argsort(axis=1) + n * np.arange(count)[:, None]).ravel()
    ordered, is_first = values.take(order), np.ones(values.size + 1, dtype=bool)
    is_first[1:-1], is_first[::n] = ordered[1:] != ordered[:-1], True
    edges = is_first.nonzero()[0]
    ties, ranks = edges[1:] - edges[:-1], np.empty(values.size)
    ranks[order] = ((2 * (edges[:-1] % n) + ties) / n - 1).repeat(ties)
    return ranks.reshape(count, n)


def ranked(values: Array) -> Array:
    """Each row's ranks, standardised."""
    return standardise(midranks(values))[0]
