"""Picks the features worth transforming and combining when the table is wide."""

import numpy as np

from ...base.arrays import Array, largest, standardise
from ...families.newton import Fit
from ..kernel import Projection, product_gains, single_gains, sum_gains
from ..space import Space
from .ratios import is_spectral

SHORTLIST = 32
# All pairs are scored among as many features as this many multiplications allow.
PAIR_BUDGET = 3e8
SUM_FEATURES = 200
# The squared z-score from which a feature earns its full set of transforms.
LIVE = 5.0


def by_spread(scaled: Array, fit: Fit, count: int) -> Array:
    """Features whose magnitude follows the residual's, as the centred factors of a product do."""
    size = np.sqrt((fit.residual**2).sum(axis=0))
    magnitudes = np.abs(scaled)
    spread = np.sqrt(np.maximum(1 - magnitudes.mean(axis=1) ** 2, 1e-3))
    return largest(magnitudes @ (size - size.mean()) / spread, count)


def best_sums(space: Space, features: Array, fit: Projection, count: int) -> list[tuple[int, int, float]]:
    """(feature, later feature, sign) for the sums and differences that gain most over either part."""
    features = features[space.is_continuous[features]]
    if len(features) < 2:
        return []
    values = space.rows[features]
    gains = sum_gains(values, fit)
    gains -= np.maximum.outer(alone := gains.diagonal(), alone)
    # Columns on very different scales are not in the same units, and their sum means nothing.
    scales = np.log(np.ptp(values, axis=1))
    gains[np.abs(scales - scales[:, None]) > np.log(4)] = -np.inf
    np.fill_diagonal(gains, -np.inf)
    cells = zip(*np.unravel_index(largest(gains, count), gains.shape))
    return [(*sorted((int(features[i]), int(features[j]))), 1.0 if i < j else -1.0) for i, j in cells]  # type: ignore[misc]


class Shortlist:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.scaled = standardise(space.rows)[0].astype(np.float32)
        self.is_spectral = is_spectral(self.scaled) and space.is_continuous.sum() > 3

    def features(self, fit: Fit, projection: Projection, with_pairs: bool) -> tuple[list[int], list[int]]:
        """Features that could explain the residual, and those of them with a signal of their own.

        A feature can explain it alone, by a bend, or in a product or a difference.
        """
        alone = np.maximum(single_gains(self.scaled, projection), single_gains(np.abs(self.scaled), projection))
        noise = (fit.residual**2).sum() / fit.at.weight.sum()
        strongest = largest(alone, SHORTLIST * 2 // 3)
        live = [j for rank, j in enumerate(strongest.tolist()) if rank < 3 or alone[j] > LIVE * noise]
        if len(self.scaled) <= SHORTLIST:
            return list(range(len(self.scaled))), live
        varying = by_spread(self.scaled, fit, SHORTLIST // 6)
        found = [*strongest, *varying]
        ranked = largest(alone, int(np.sqrt(PAIR_BUDGET / self.space.n / (2 + len(projection.basis)))))
        if with_pairs:
            paired = np.union1d(ranked, varying)
            gains = np.triu(product_gains(self.scaled[paired], self.scaled[paired], projection, self.space.mapper))
            found += list(paired[np.concatenate(np.unravel_index(largest(gains, 2), gains.shape))])
        for first, second, _ in best_sums(self.space, ranked[:SUM_FEATURES], projection, 3):
            found += [first, second]
        return sorted({int(position) for position in found}), live
