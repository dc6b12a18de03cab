"""Finds runs and drift in the order of the rows."""

import numpy as np
import pandas as pd

from ..base.arrays import Array, largest, row_dots, standardise, sum_by_group

ORDER_ROWS = 20_000
ORDER_COLUMNS = 200
LAGS = 5


def _follows_itself(series: Array, threshold: float) -> Array:
    """For each centred row, whether the next value or the next few agree clearly, by a margin that matters."""
    energy = row_dots(series, series)
    totals, variances, found = np.zeros(len(series)), np.zeros(len(series)), np.zeros(len(series), dtype=bool)
    for lag in range(1, LAGS + 1):
        products = series[:, lag:] * series[:, :-lag]
        totals += products.sum(axis=1)
        variances += row_dots(products, products)
        if lag in (1, LAGS):
            found |= (totals > threshold * np.sqrt(variances)) & (totals > 0.04 * lag * energy)
    return found & (energy > 1e-3 * series.shape[1])


def detrended(series: Array, key: Array, pieces: int) -> Array:
    """What is left of each row beyond a piecewise-linear function of the sorted `key`."""
    levels, codes = np.unique(key, return_inverse=True)
    if len(levels) <= pieces:
        basis = codes == np.arange(len(levels))[:, None]
    else:
        position = pd.Series(key).rank().to_numpy() / len(key) * pieces
        basis = np.maximum(1 - np.abs(position - np.arange(pieces + 1)[:, None]), 0)
    return series - np.linalg.lstsq(basis.T.astype(float), series.T, rcond=None)[0].T @ basis


def ranked(series: Array) -> Array:
    return standardise(pd.DataFrame(series.T).rank().to_numpy().T)[0]


def _is_sorted(series: Array) -> Array:
    steps = np.diff(series, axis=1)
    return ((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)) & steps.any(axis=1)


def target_follows_order(target: Array) -> bool:
    """The cheap first check: if neighbouring targets are unrelated, row order cannot mislead a test."""
    return bool(_follows_itself(standardise(target[:, :ORDER_ROWS])[0], 1.5).any())


def most_ordered(features: Array, kept: list[int]) -> Array:
    """On a wide table, the features in `kept` and those whose neighbouring values are most alike."""
    if len(features) <= ORDER_COLUMNS:
        return features
    scaled = standardise(features)[0]
    alike = largest(row_dots(scaled[:, 1:], scaled[:, :-1]), ORDER_COLUMNS)
    return features[np.union1d(alike, kept).astype(int)]


def ordered_dependence(features: Array, target: Array, residual: Array) -> bool:
    """Whether row order shows dependence that sorting independent rows would not produce.

    A test is misled only when the target and a feature both follow the order. Sorting makes everything
    related to the sort key do so, and so the key's smooth effect is removed first.
    """
    n = features.shape[1]
    pieces = int(np.clip(n // 15, 2, 25))
    threshold = 3.2 if n >= 100 else 2.5
    among_columns = threshold + 0.25 * np.log(len(features))
    sorted_target, sorted_features = _is_sorted(target), _is_sorted(features)
    features_ranked, target_ranked = ranked(features), ranked(target)
    if sorted_features.any():
        keys = features[sorted_features]
        key = keys[np.count_nonzero(np.diff(keys, axis=1), axis=1).argmax()]
        n_levels = len(np.unique(key))
        left = detrended(ranked(residual), key, n_levels if n_levels <= min(n / 8, 50) else pieces)
        if _follows_itself(left, threshold + 0.5).any():
            return True
        if n_levels > n / 2:
            return False
        # A sorted identifier: its levels are subjects if other columns and the target keep to them.
        features_ranked, target_ranked = (detrended(s, key, 5) for s in (features_ranked, target_ranked))
        codes = np.unique(key, return_inverse=True)[1]
        between = (sum_by_group(features_ranked, codes) ** 2 / np.bincount(codes)).sum(axis=1)
        features_ranked = features_ranked[between > 0.3 * row_dots(features_ranked, features_ranked)]
    elif sorted_target.any():
        key = target[sorted_target][0]
        return bool(_follows_itself(detrended(features_ranked, key, pieces), among_columns + 0.5).any())
    return bool(_follows_itself(target_ranked, 1.5).any() and _follows_itself(features_ranked, among_columns).any())
