"""Ratios of differences, which cancel a shared baseline and a shared gain, as spectra need."""

import numpy as np

from ...base.arrays import Array, largest
from ...terms.tree import Column, Term, power, times, total
from ..kernel import Projection, product_gains, sum_gains, unit_rows
from ..space import Space

COLLINEAR = 0.95
MAX_FEATURES = 120
BUDGET_CELLS = 600_000


def is_spectral(scaled: Array) -> bool:
    """Whether most neighbouring columns are nearly the same, as a spectrum's channels are."""
    if len(scaled) < 4:
        return False
    return bool(np.median(np.einsum("ij,ij->i", scaled[1:], scaled[:-1])) > COLLINEAR * scaled.shape[1])


def ratios_of_differences(space: Space, fit: Projection, count: int) -> list[Term]:
    """The best differences, and their best quotients, found by improving each side in turn."""
    features = np.flatnonzero(space.is_continuous)
    features = features[:: len(features) // MAX_FEATURES + 1]
    values = space.rows[features]
    lead = np.unravel_index(largest(np.tril(sum_gains(values, fit), -1), 40 * count)[::10], (len(features),) * 2)
    first, second = np.triu_indices(len(features), 1)
    stride = len(first) * space.columns.shape[1] // BUDGET_CELLS + 1
    first, second = np.append(lead[1], first[::stride]), np.append(lead[0], second[::stride])
    everywhere = space.columns[features[first]] - space.columns[features[second]]
    divisors = np.flatnonzero(
        (everywhere * np.sign(everywhere[:, :1])).min(axis=1) > 0.1 * np.abs(everywhere).mean(axis=1)
    )

    def difference(pair: int) -> Term:
        return total([(Column(int(features[first[pair]])), 1.0), (Column(int(features[second[pair]])), -1.0)])

    tops = np.arange(len(lead[0]))
    found = [difference(pair) for pair in tops[:count]]
    if not len(divisors) or not len(tops):
        return found
    above, below = unit_rows(everywhere[:, : space.n]), unit_rows(1 / everywhere[divisors, : space.n])
    for _ in range(2):
        bottoms = np.unique(product_gains(above[tops], below, fit, space.mapper).argmax(axis=1))
        gains = product_gains(below[bottoms], above, fit, space.mapper)
        tops = gains.argmax(axis=1)
    best = largest(gains.max(axis=1), count)
    return found + [times(difference(tops[row]), power(difference(divisors[bottoms[row]]), -1)) for row in best]
