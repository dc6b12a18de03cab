"""Finds runs and drift in the order of the rows that sorting independent rows would not give.

Order inflates the variance of a column's test by the design effect 1 + 2 Σ ρ_column(k) ρ_noise(k), over lags k.
A sort by columns leaves no autocorrelation in the target, given the columns, and a sort by the target leaves none
in the columns, given the target. So each is measured given the other, and a sort has a design effect of 1.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from ..base.arrays import Array, largest, midranks, ranked, row_dots, standardise
from ..terms.complexity import TERM_RATE, price
from ..terms.tree import Term
from .sample import Sample

MAX_ROWS, MAX_COLUMNS = 20_000, 200  # bound the cost on long and wide tables
LAGS = 5  # dependence that matters shows within a few rows, and further lags add mostly noise
SIGNIFICANCE = 0.01  # about how often chance may cost independent rows the guarantee
MIN_EFFECT = 1.25  # the design effect at which a test at 5% rejects 8% of the time
MIN_CORRELATION = 0.2  # an imperfect fit to a sort leaves less than this
LENIENT = SIGNIFICANCE**0.5  # for each of two tests that must both reject
FAINT = MIN_CORRELATION**2  # a correlation too small to matter even beside a perfect one
MAX_DISORDER = 0.1  # in a sort key, for rows that were added or corrected later
EXACT = 0.9999  # an equation that explains this share leaves only its own smooth error
STIFFNESS = 4  # a key's curve has √rows / this many pieces, too few to follow a random walk
LEVEL_ROWS = 3  # values with fewer rows each are not levels: removing their means would remove the noise


def curves(key: Array, pieces: int) -> Array:
    """A basis for the piecewise-linear functions of `key`."""
    position = (key - key.min()) / (np.ptp(key) or 1) * pieces
    return np.maximum(1 - np.abs(position - np.arange(pieces + 1)[:, None]), 0)


def beyond(series: Array, basis: Array) -> Array:
    """What least squares on `basis` leaves of each row. The ridge ignores a basis that is only rounding error."""
    return series - np.linalg.solve(basis @ basis.T + 1e-8 * np.eye(len(basis)), basis @ series.T).T @ basis


def _autocorrelations(series: Array) -> Array:
    """(rows, lags), of rows that had unit variance. One that a fit reproduced has none."""
    lagged = [row_dots(series[:, lag:], series[:, :-lag]) for lag in range(1, LAGS + 1)]
    return np.transpose(lagged) / (row_dots(series, series)[:, None] + 1e-6)


def _design_effects(columns: Array, noise: Array) -> Array:
    """For each pair of rows. Later lags count less, since removing a trend makes them negative."""
    taper = 1 - np.arange(LAGS) / LAGS
    return np.maximum(1 + 2 * (_autocorrelations(columns) * taper) @ _autocorrelations(noise).T, 1)


def _chance(products: Array) -> Array:
    """For each row, the p-value of a mean above 0."""
    return ndtr(-products.sum(axis=1) / np.sqrt(products.var(axis=1) * products.shape[1] + 1e-12))


def _follows_order(series: Array, level: float, least: float) -> Array:
    """Marks the centred rows that agree with the next value or the next few: clearly, and by `least` at some lag."""
    padded = np.concatenate([np.zeros((len(series), LAGS)), series], axis=1)
    earlier = [padded[:, LAGS - lag : -lag] for lag in range(1, LAGS + 1)]
    p = np.minimum(_chance(series * earlier[0]), _chance(series * sum(earlier)))
    return (p * len(series) < level) & (_autocorrelations(series).max(axis=1) > least)


def places(values: Array, blocks: Array) -> Array:
    """Centred ranks within each block."""
    ranks = midranks(2 * blocks + midranks(values[None]))[0] * len(values) / 2
    return np.round(ranks - np.bincount(blocks, ranks)[blocks] / np.bincount(blocks)[blocks], 1)


def _sort_keys(series: Array, n_targets: int) -> tuple[list[int], Array]:
    """The rows of `series` that the table is sorted by, the outermost first, and the blocks that their levels form."""
    n, codes = series.shape[1], [pd.factorize(row)[0] for row in series]
    # A random walk is often roughly in order too, but only in a rough sort does one step tend to undo the last.
    steps = np.diff(standardise(series)[0])
    is_jittered = _chance(-steps[:, 1:] * steps[:, :-1]) * len(series) < SIGNIFICANCE
    is_jittered[:n_targets] = False  # a target's noise has the same effect
    keys: list[int] = []
    blocks = ties = np.zeros(n, dtype=int)
    while True:
        place, found = places(np.arange(n), ties), []
        for key, row in enumerate(series):
            cells = pd.factorize(ties * n + codes[key])[0]
            sizes = np.bincount(cells)
            has_levels = len(sizes) * LEVEL_ROWS <= n
            # Levels can come in any order, so each stands for its mean place.
            rank = places((np.bincount(cells, place) / sizes)[cells] if has_levels else row, ties)
            slope = rank @ place / (rank @ rank or 1)  # ±1 if sorted, whatever the ties
            limit = MAX_DISORDER if has_levels or is_jittered[key] else MAX_DISORDER**2
            if 1 - abs(slope) <= limit and _chance(slope * rank[None] * place)[0] < SIGNIFICANCE:
                # Columns that rise with a rising target have no ranks left to examine, so they take its place.
                disorder = max(round(1 - abs(slope), 9), MAX_DISORDER**3 * (key < n_targets and not has_levels))
                found.append((disorder, len(sizes), key, has_levels, cells))
        if not found:
            return keys, blocks
        *_, key, has_levels, ties = min(found)
        keys.append(key)
        blocks = ties if has_levels else blocks


def _unsorted(series: Array, keys: Array, blocks: Array) -> Array:
    """Each row less smooth functions of `keys` and of position in each block."""
    left, scales = np.empty_like(series), [*standardise(keys)[0], *ranked(keys), np.arange(len(blocks))]
    for rows in np.split(np.argsort(blocks, kind="stable"), np.bincount(blocks).cumsum()[:-1]):
        pieces = max(int(np.sqrt(len(rows)) / STIFFNESS), 1)
        left[:, rows] = beyond(series[:, rows], np.vstack([curves(scale[rows], pieces) for scale in scales]))
    return left


def _unexplained(row: Array, causes: Array) -> Array:
    """`row` less its clear causes. Random walks seem to cause each other, until their design effect is counted."""
    while _autocorrelations(row[None]).max() > FAINT:
        agreement = causes @ row / np.sqrt(row_dots(causes, causes) * (row @ row) + 1e-6)
        freedom = np.maximum(len(row) / _design_effects(causes, row[None])[:, 0] - 2, 1)
        p = 2 * stdtr(freedom, -np.abs(agreement) * np.sqrt(freedom / (1 - agreement**2 + 1e-9)))
        # A cause also moves with the row from one step to the next, which a shared drift does not.
        p[_chance(np.diff(causes) * np.diff(row) * np.sign(agreement)[:, None]) > SIGNIFICANCE] = 1
        if p.min() * len(p) >= SIGNIFICANCE:
            break
        best = causes[[p.argmin()]]
        row, causes = beyond(row[None], best)[0], beyond(causes, best)
    return row


def _beats_drift(left: Array, noise: Array, equation: Sequence[Term]) -> bool:
    """Whether an equation that leaves `left` is worth its price, against predicting each row's noise from the last."""
    steps = np.concatenate([beyond(row[None, 1:], row[None, :-1]) for row in noise])
    saving = left.size / 2 * np.log(((steps**2).mean() + 1e-300) / ((left**2).mean() + 1e-300))
    return bool(saving > sum(TERM_RATE * price(term) + len(left) for term in equation))


def ordered_dependence(sample: Sample, equation: Sequence[Term]) -> bool:
    """Whether the order of the rows gives some feature a clear and material design effect."""
    table, target, score = sample.table, sample.target.T, sample.fit(()).at.score
    noise = whole = standardise(score)[0]
    # The early exit has a low bar, since the effects of other columns dilute the noise's autocorrelation.
    if not _follows_order(noise, LENIENT * len(noise), FAINT).any():
        return False
    # A long equation can follow a drift closely, so it must come nearer still to count as exact.
    if 1 - sample.explained(fit := sample.fit(equation)) < (1 - EXACT) / max(len(equation), 1) ** 2:
        return False
    kept = largest(_autocorrelations(standardise(features := table.matrix())[0])[:, 0], MAX_COLUMNS)
    series = np.vstack([target, np.nan_to_num(table.coded(sorted({table.sources[j] for j in kept})))])
    features, ranks = sample.outcome.within_strata(ranked(features[kept]), sample.outcome.weight), ranked(target)
    keys, blocks = _sort_keys(series, len(target))
    if by_target := any(key < len(target) for key in keys):
        features, ranks = (_unsorted(part, series[keys[-2:]], blocks) for part in (features, ranks))
    else:
        # A search can fit any drift, so its equation counts only as the law of a grid, or if it beats a drift.
        causes = np.vstack([features, standardise(score - fit.at.score)[0]]) if len(keys) > 1 else features
        if keys:
            noise, causes = (_unsorted(part, series[keys[-2:]], blocks) for part in (noise, causes))
        noise = np.array([_unexplained(row, causes) for row in noise])
        left = fit.at.score / (score.std(axis=1, keepdims=True) + 1e-300)
        if keys and _beats_drift(left, noise, equation):
            noise = left
    if by_target or not keys:
        features = beyond(features, ranks)
    # Both sides must follow the order. Where a key or a cause accounts for one, the other carries the whole burden.
    level, least = (LENIENT, FAINT) if np.array_equal(noise, whole) and not keys else (SIGNIFICANCE, MIN_CORRELATION)
    is_clear = np.outer(_follows_order(features, level, MIN_CORRELATION), _follows_order(noise, level, least))
    return bool((is_clear & (_design_effects(features, noise) >= MIN_EFFECT)).any())
