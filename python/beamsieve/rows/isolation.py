"""Finds values so isolated that they were probably mistyped. A long tail is not isolation."""

import numpy as np

from ..base.arrays import Array

TAIL = 24
# An isolated value is this many times further out than the next...
GAP = 3.0
# ...and the gap is this many times what the spacings in the tail lead one to expect.
SURPRISE = 12.0
# A lower bar, for setting a row aside until an equation can judge it.
SUSPICION = 4.0


def isolated(values: Array, surprise: float = SURPRISE) -> Array:
    """Marks the isolated entries in each row of `values`: at most three, and never a missing one.

    In a Pareto-like tail, k times the log ratio of the k-th largest distance to the next is roughly
    exponential with a common mean (Hill, 1975), so heavy tails set their own, wider, expectation.
    """
    n = values.shape[1]
    tail, most = min(TAIL, n // 2), 3 if n >= 100 else 1
    if tail < 6:
        return np.zeros(values.shape, dtype=bool)
    sample = np.sort(values[:, :: n // 2000 + 1], axis=1)
    middle = sample[np.arange(len(sample)), (~np.isnan(sample)).sum(axis=1) // 2]
    distance = np.fmax(np.abs(values - middle[:, None]), 0.0)
    top = np.sort(np.partition(distance, -tail, axis=1)[:, -tail:], axis=1)[:, ::-1]
    if not (is_break := top[:, :most] > GAP * top[:, 1 : most + 1]).any():
        return np.zeros(values.shape, dtype=bool)
    with np.errstate(all="ignore"):
        gaps = np.log(top[:, :-1] / top[:, 1:])
        spacings = gaps * np.arange(1, tail)
        expected = spacings[:, most:].mean(axis=1, keepdims=True)
        is_break &= spacings[:, :most] > surprise * expected
    # Without a tail of distinct values, as in an indicator or a mostly-zero column, nothing is known.
    is_break &= (top[:, -1:] > 0) & ((top[:, most : most + 1] > top[:, -1:]) | (gaps[:, :most] > np.log(10)))
    return distance >= np.where(is_break, top[:, :most], np.inf).min(axis=1, keepdims=True)


def isolated_cells(values: Array, columns: list[int], surprise: float) -> tuple[Array, Array]:
    """Rows and columns of the isolated cells among `columns` of a (rows, columns) table."""
    found = [np.empty((2, 0), dtype=int)]
    step = max(1, (1 << 22) // len(values))
    for first in range(0, len(columns), step):
        block = np.array(columns[first : first + step])
        places, rows = np.nonzero(isolated(np.ascontiguousarray(values.T[block]), surprise))
        found.append(np.array([rows, block[places]]))
    rows, owners = np.concatenate(found, axis=1)
    return rows, owners
