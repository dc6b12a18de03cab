"""Checks a fitted form between the rows and just beyond them."""

import numpy as np

from ..base.arrays import Array, has_middle, row_dots
from .fitting import Fitted

PROBES = 240
NEAR = 0.02  # of a column's range
FAR = 1.0  # beyond this many ranges from the data, a prediction comes with a warning


def _probes(x: Array, reach: float, rng: np.random.Generator) -> Array:
    """Values among the column's own, and half of them beyond its ends. Those keep its sign."""
    low, high, count = x.min(), x.max(), PROBES // 4
    if not has_middle(x[None]):
        return rng.choice([low, high], PROBES)
    steps = np.linspace(0, 1, count) if reach == FAR else np.ones(count)
    margins, shrinking = reach * steps * (high - low), 1 + 9 * reach * steps
    lower = np.maximum(low - margins, low / shrinking if low >= 0 else -np.inf)
    higher = np.minimum(high + margins, high / shrinking if high <= 0 else np.inf)
    return rng.permutation(np.concatenate([np.linspace(low, high, count), rng.choice(x, count), lower, higher]))


def _probed(fitted: Fitted, reach: float) -> tuple[Array, Array]:
    rng, table = np.random.default_rng(0), fitted.sample.table
    return fitted.form.slopes({j: _probes(table[j], reach, rng) for j in fitted.form.features}, PROBES)


def stays_positive(fitted: Fitted) -> bool:
    """Whether the form does so wherever a prediction would come without a warning. A value may vanish to 0."""
    return not (_probed(fitted, FAR)[0] + fitted.sample.outcome.offset.min() < 0).any()


def is_determined(fitted: Fitted) -> bool:
    """Whether the rows pin it down to a half of its value or of the target's SD. A term for one outlier fails."""
    values, slopes = _probed(fitted, NEAR)
    slopes = slopes[fitted.form.free].T
    variance = row_dots(slopes @ fitted.inverse, slopes) * fitted.variance
    return bool(
        np.isfinite(values).all() and (4 * variance <= np.maximum(fitted.sample.outcome.y.var(), values**2)).all()
    )
