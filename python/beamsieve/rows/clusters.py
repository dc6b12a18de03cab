"""Finds subjects that the table shows, in any row order: rows that share a column's value and are alike.

A test of independent rows is misled when both a column and the target's noise are alike within clusters.
Its variance is then too small by the design effect 1 + (m - 1) ρ(column) ρ(noise), for m rows a cluster
(Moulton, 1986).
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ..base.arrays import Array, row_dots, winsorise
from ..table.encoding import Source
from .copies import copied_rows
from .order import detrended, ranked

# Fewer levels are the arms or sites of a study, which its conclusions take as given.
MIN_CLUSTERS = 8
# Unless the column says that they are subjects.
MIN_SUBJECTS = 4
_SUBJECT = re.compile(
    r"(?i:(?<![a-z])(subj|patient|participant|individual|donor|cluster|(id|person|animal|mouse|rat)(?![a-z])))|[a-z]I[Dd]$"
)
MAX_KEYS, MAX_EXAMINED = 60, 4
SIGNIFICANCE = 0.01
# The least intraclass correlations, of the noise and of a column, and the least design effect that matter.
MIN_NOISE_CORRELATION, MIN_COLUMN_CORRELATION, MIN_DESIGN_EFFECT = 0.04, 0.2, 1.25


class Explanation(NamedTuple):
    """A fit to the rows, with its misfit plus the price of its terms in nats."""

    residual: Array
    terms: Array  # standardised
    cost: float


class Clusters:
    """The rows that share each value of `key`. `source` is its column, or None for several together."""

    def __init__(self, key: Array, source: int | None, is_measured: bool = False, are_subjects: bool = False) -> None:
        self.source, self.is_measured, self.are_subjects = source, is_measured, are_subjects
        self._order = np.argsort(key, kind="stable")
        # NaN differs from itself, so rows without a value stand alone.
        self._starts = np.flatnonzero(np.diff(key[self._order], prepend=np.nan) != 0)
        self.sizes = np.diff(self._starts, append=len(key))
        self.key = np.nan_to_num(key, nan=np.inf)
        self.count = int((self.sizes > 1).sum())
        self.companions = float(self.sizes @ (self.sizes - 1)) / len(key)

    def _sums(self, series: Array) -> Array:
        return np.add.reduceat(series[:, self._order], self._starts, axis=1)

    def rough(self, series: Array) -> Array:
        """Without any smooth effect of a measured key: that rows of one age are alike is no clustering."""
        return detrended(series, self.key, min(self.count // 4, 10)) if self.is_measured else series

    def correlations(self, series: Array) -> tuple[Array, Array]:
        """For each row, the covariance of two values in a cluster, and its p-value under random signs."""
        squares = self._sums(series**2) * (self.sizes > 1)
        pairs = ((self._sums(series) ** 2) * (self.sizes > 1) - squares).sum(axis=1)
        variance = 2 * ((squares**2 - self._sums(series**4)) * (self.sizes > 1)).sum(axis=1) + 1e-300
        total = squares.sum(axis=1) + 1e-300
        freedom = 2 * total**2 / variance
        return pairs / (self.companions * series.shape[1]), chdtrc(freedom, freedom * (1 + pairs / total))

    def noise_correlation(self, residual: Array, level: float = SIGNIFICANCE) -> float:
        """The largest intraclass correlation among the outputs, or 0 if chance explains it."""
        covariance, p = self.correlations(residual)
        found = covariance / (residual.var(axis=1) + 1e-300) * (p * len(p) < level)
        return float(np.where(found >= MIN_NOISE_CORRELATION, found, 0.0).max())

    def _between(self, series: Array) -> Array:
        """The share of each row's variance that lies between clusters."""
        series = series - series.mean(axis=1, keepdims=True)
        return (self._sums(series) ** 2 / self.sizes).sum(axis=1) / (row_dots(series, series) + 1e-300)

    def cost(self, model: Explanation) -> float:
        """The model's cost once each cluster has a random intercept."""
        n, count = model.residual.shape[1], len(self.sizes)
        between = np.clip(self._between(model.residual), count / n, 1 - 1e-6)
        change = count * np.log(between * n / count) + (n - count) * np.log((1 - between) * n / (n - count))
        # Terms that vary between clusters have only `count` means to fit, and many can fit any.
        used = 1 + self._between(model.terms).sum()
        if used > 1 + count / 3:
            return np.inf
        return model.cost + float(change.sum() / 2 + used * (used + 1) / (count - used - 1))


def _keys(columns: Array, sources: Mapping[int, Source]) -> Iterator[Clusters]:
    ordered = np.sort(columns, axis=1)
    ties = ordered[:, 1:] == ordered[:, :-1]
    counts = (ties[:, 1:] > ties[:, :-1]).sum(axis=1) + ties[:, 0]
    places = list(sources)
    names_subjects = np.array([bool(_SUBJECT.search(source.name)) for source in sources.values()])
    is_tied = (counts >= np.where(names_subjects, MIN_SUBJECTS, MIN_CLUSTERS)) & (
        ties.mean(axis=1) > (MIN_DESIGN_EFFECT - 1) / 4
    )
    for row in np.flatnonzero(is_tied)[:MAX_KEYS]:
        is_measured = sources[places[row]].kind != "factor" and not names_subjects[row]
        yield Clusters(columns[row], places[row], is_measured, bool(names_subjects[row]))
    if len(repeating := columns[ties.mean(axis=1) > 0.4]) > 2:
        labels = copied_rows(list(repeating), np.empty((columns.shape[1], 0)), MIN_DESIGN_EFFECT)
        if labels is not None and (clusters := Clusters(labels.astype(float), None)).count >= MIN_SUBJECTS:
            yield clusters


def _beyond_trend(residual: Array, clusters: Clusters) -> Array:
    if not clusters.is_measured:
        return residual
    trend = np.searchsorted(np.sort(clusters.key), clusters.key).astype(float)
    trend -= trend.mean()
    return residual - np.outer(residual @ trend / (trend @ trend), trend)


def hidden_clusters(
    columns: Array,
    sources: Mapping[int, Source],
    residuals: Callable[[], Array],
    features: Callable[[], tuple[Array, Array]],
    models: Callable[[], Sequence[Explanation]],
) -> Clusters | None:
    """Clusters that would mislead a test, if the table's `columns` show any.

    `residuals()` are those of a few fits, since a trend can hide clusters and an equation can absorb them.
    `features()` gives the features with the column of each, and `models()` fits of growing size. Each is
    called only when it is needed.
    """
    if not (keys := list(_keys(columns, sources))):
        return None
    residual = _centred(residuals())
    strengths = [(clusters.noise_correlation(_beyond_trend(residual, clusters)), clusters) for clusters in keys]
    examined = [clusters for strength, clusters in sorted(strengths, key=lambda pair: -pair[0]) if strength]
    if not examined:
        return None
    (values, owners), fits = features(), models()
    values = ranked(values)
    for clusters in examined[:MAX_EXAMINED]:
        # A search can fit the means of a few clusters by luck, so its terms must beat a random intercept.
        best = min(fits, key=clusters.cost)
        left = clusters.rough(_centred(best.residual))
        if not (noise := clusters.noise_correlation(left)):
            continue
        if clusters.are_subjects:
            return clusters
        covariance, p = clusters.correlations(clusters.rough(values[owners != clusters.source]))
        alike = (covariance * (p * len(p) < SIGNIFICANCE)).max(initial=0.0)
        if (
            clusters.is_measured
            and not len(best.terms)
            and clusters.noise_correlation(left, SIGNIFICANCE / len(sources))
        ):
            alike = 1.0  # the key's own terms are misled too, and no law accounts for them
        if alike >= MIN_COLUMN_CORRELATION and 1 + clusters.companions * alike * noise >= MIN_DESIGN_EFFECT:
            return clusters
    return None


def _centred(residual: Array) -> Array:
    clipped = winsorise(residual / np.maximum(np.abs(residual).max(axis=1, keepdims=True), 1e-300))
    return clipped - clipped.mean(axis=1, keepdims=True)
