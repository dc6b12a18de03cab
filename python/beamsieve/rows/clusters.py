"""Finds subjects that the table shows, in any row order: rows that share a column's value and are alike.

For m rows a cluster, the design effect on a column's test is 1 + (m - 1) ρ(column) ρ(noise) (Moulton, 1986).
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.special import chdtrc

from ..base.arrays import Array, midranks, ranked, row_dots, standardise, winsorise
from ..families.newton import Fit
from ..terms.complexity import TERM_RATE, feature_fee, price
from ..terms.tree import Term, reads
from .copies import copied_rows
from .order import EXACT, FAINT, MAX_COLUMNS, MIN_CORRELATION, MIN_EFFECT, SIGNIFICANCE, beyond, curves, places
from .sample import Sample

MIN_CLUSTERS = 8  # fewer levels are the arms or sites of a study, which its conclusions take as given
MIN_SUBJECTS = 4  # unless the column names or numbers subjects
CLUSTERS_PER_TERM, MAX_PIECES = 3, 10  # more terms, or pieces of a curve, could fit any clusters' means
MIN_TIED = 0.4  # the share of repeated values in a column that could be a trait of subjects
MAX_KEYS, MAX_EXAMINED = 60, 4  # bound the cost on wide tables
_SUBJECT = re.compile(r"(?i)(subj(ect)?|patient|participant|individual|donor|person|animal|mouse|rat|id)(.?(id|no))?")


class Clusters:
    """The rows that share each value of `key`. `source` is its column, or None for several together."""

    def __init__(self, key: Array, source: int | None, is_measured: bool = False, are_subjects: bool = False) -> None:
        self.source, self.is_measured, self.are_subjects = source, is_measured, are_subjects
        ordered = key[order := key.argsort()]
        edges = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]).nonzero()[0]  # each NaN stands alone
        self._order, self._starts, self.sizes = order, edges[:-1], edges[1:] - edges[:-1]
        self.key = np.where(np.isnan(key), 0.0, key)
        self.count, self.companions = int((self.sizes > 1).sum()), float(self.sizes @ (self.sizes - 1)) / len(key)

    def _sums(self, series: Array) -> Array:
        return np.add.reduceat(series.take(self._order, axis=1), self._starts, axis=1)

    def rough(self, series: Array) -> Array:
        """Without any smooth effect of a measured key: that rows of one age are alike is no clustering."""
        return beyond(series, self._curves) if self.is_measured else series

    @cached_property
    def _curves(self) -> Array:
        return curves(midranks(self.key[None])[0], min(max(self.count // CLUSTERS_PER_TERM - 1, 2), MAX_PIECES))

    @cached_property
    def _shared(self) -> tuple[Array, Array]:
        """The rows that are not alone, cluster by cluster, and where each cluster starts."""
        sizes = self.sizes[self.sizes > 1]
        return self._order[(self.sizes > 1).repeat(self.sizes)], sizes.cumsum() - sizes

    def covariances(self, series: Array, level: float = SIGNIFICANCE) -> Array:
        """For each row, the covariance of two values in a cluster, or 0 if random signs explain it."""
        rows, starts = self._shared
        own = (values := series.take(rows, axis=1)) ** 2
        sums, squares = (np.add.reduceat(each, starts, axis=1) for each in (values, own))
        total = squares.sum(axis=1) + 1e-300
        pairs = row_dots(sums, sums) - total
        variance = 2 * np.maximum(row_dots(squares, squares) - row_dots(own, own), 0) + 1e-300
        freedom = 2 * total**2 / variance
        is_clear = chdtrc(freedom, freedom * (1 + pairs / total)) * len(series) < level
        return is_clear * pairs / (self.companions * series.shape[1])

    def noise_correlation(self, residual: Array, level: float = SIGNIFICANCE) -> float:
        """The largest intraclass correlation among the rows, or 0 if it is faint or chance explains it."""
        found = float((self.covariances(residual, level) / (residual.var(axis=1) + 1e-12)).max())
        return found if found >= FAINT else 0.0

    def _between(self, series: Array) -> Array:
        """The share of each row's variance that lies between clusters."""
        series = series - series.mean(axis=1, keepdims=True)
        return (self._sums(series) ** 2 / self.sizes).sum(axis=1) / (row_dots(series, series) + 1e-300)

    def are_numbered(self, target: Array) -> bool:
        """Whether the key is a label in whole numbers: a smooth curve leaves much of the clusters' differences."""
        whole, left = ((self._sums(part) ** 2 / self.sizes).sum() for part in (target, self.rough(target)))
        return bool(self.is_measured and left > MIN_CORRELATION * whole and not (self.key % 1).any())

    def design(self, columns: Array) -> Array:
        """Marks the factors of a design with replicates: the clusters are every combination of their levels."""
        levels = np.array([len(np.unique(row)) for row in columns])
        is_factor = (self._between(standardise(columns)[0]) > EXACT) & (levels < len(self.sizes))
        return is_factor & (levels[is_factor].prod(dtype=float) == len(self.sizes))

    def cost(self, sample: Sample, terms: Sequence[Term], fit: Fit) -> float:
        """The misfit plus the price of the terms, in nats, once each cluster has a random intercept."""
        n, count = sample.outcome.n, len(self.sizes)
        between = np.clip(self._between(fit.residual), count / n, 1 - 1e-6)
        change = count * np.log(between * n / count) + (n - count) * np.log((1 - between) * n / (n - count))
        if (used := 1 + self._between(fit.design[len(sample.base) :]).sum()) > 1 + count / CLUSTERS_PER_TERM:
            return np.inf
        fees = feature_fee(len(sample.table.sources)) * len({j for term in terms for j in reads(term)})
        fees += sum(TERM_RATE * price(term) + sample.outcome.outputs for term in terms)
        fees += used * (used + 1) / (count - used - 1)
        return float(sample.outcome.nats(fit.at.deviance) + change.sum() / 2 + fees)


def _keys(sample: Sample, sources: list[int], columns: Array) -> Iterator[Clusters]:
    given = sample.sources(sample.required)
    ties = (ordered := np.sort(columns, axis=1))[:, 1:] == ordered[:, :-1]
    counts = (ties[:, 1:] > ties[:, :-1]).sum(axis=1) + ties[:, 0]
    for row in np.flatnonzero((counts >= MIN_SUBJECTS) & (ties.mean(axis=1) > FAINT))[:MAX_KEYS]:
        source = sample.table.encoding.sources[sources[row]]
        are_subjects = bool(_SUBJECT.fullmatch(source.name)) and sources[row] not in given
        is_measured = source.kind != "factor"
        numbers_blocks = is_measured and np.isin(np.diff(columns[row]), (0, 1)).all()
        if counts[row] >= MIN_CLUSTERS or are_subjects or numbers_blocks:
            yield Clusters(columns[row], sources[row], is_measured, are_subjects)
    if len(repeating := columns[ties.mean(axis=1) > MIN_TIED]) > 2:
        labels = copied_rows(list(repeating), np.empty((columns.shape[1], 0)), MIN_EFFECT)
        if labels is not None and (clusters := Clusters(labels.astype(float), None)).count >= MIN_SUBJECTS:
            yield clusters


def _noise(fit: Fit, strata: Array | None = None) -> Array:
    """Clipped residuals, and their ranks within `strata`: times or doses whose effect could hide the subjects."""
    clipped = winsorise(fit.residual / np.maximum(np.abs(fit.residual).max(axis=1, keepdims=True), 1e-300))
    ranks = [] if strata is None else [places(row, strata) for row in clipped]
    return np.vstack([clipped - clipped.mean(axis=1, keepdims=True), *ranks])


def hidden_clusters(sample: Sample, equation: Sequence[Term], path: Sequence[Term]) -> Clusters | None:
    """Clusters that would mislead a test, if the table's columns show any."""
    table, known = sample.table, sample.table.encoding.sources
    sources = sorted(set(table.sources), key=lambda place: (known[place].kind != "factor", place))[:MAX_COLUMNS]
    columns = table.coded(sources)
    keys = list(_keys(sample, sources, columns))
    # Named subjects need no test, which would have little power with a few of them.
    if (named := next((key for key in keys if key.are_subjects), None)) or not keys:
        return named
    target = _noise(null := sample.fit(()))
    made = {key.source: key for key in keys}
    each = (made.get(source) or Clusters(row, source) for source, row in zip(sources[:MAX_KEYS], columns))
    tied = [key for key in each if key.companions >= 1] or keys
    strata = np.unique(max(tied, key=lambda key: key.covariances(target).max()).key, return_inverse=True)[1]
    # A trend can hide clusters and an equation can absorb them, so both kinds of residual may raise suspicion.
    both = np.vstack([_noise(null, strata), _noise(sample.fit(path[:2]))])
    strengths = {key: key.noise_correlation(key.rough(both)) for key in keys if key.noise_correlation(both)}
    if not (suspects := sorted(filter(strengths.get, strengths), key=lambda key: -strengths[key])):
        return None
    read = [j for term in (*path, *equation) for j in reads(term)]
    kept = list(dict.fromkeys([*read, *range(len(table.sources))]))[:MAX_COLUMNS]
    owners = np.take(table.sources, kept)
    fits = {terms: sample.fit(terms) for terms in [*(tuple(path[:k]) for k in (0, 1, 2, 4, 8, None)), tuple(equation)]}
    for clusters in suspects[:MAX_EXAMINED]:
        # A search can fit a few means by luck, so its terms must beat a random intercept and must not read a label.
        label = clusters.source if clusters.are_numbered(target) else None
        fair = [terms for terms in fits if label not in sample.sources(terms)]
        best = fits[min(fair, key=lambda terms: clusters.cost(sample, terms, fits[terms]))]
        left = clusters.rough(_noise(best, strata)) * (sample.explained(best) <= EXACT)
        if not (correlation := clusters.noise_correlation(left)):
            continue
        others = (owners != clusters.source) & ~np.isin(owners, np.compress(clusters.design(columns), sources))
        values = ranked(np.reshape([table[j] for j in compress(kept, others)], (-1, sample.outcome.n)))
        values = sample.outcome.within_strata(values, sample.outcome.weight)
        alike = clusters.covariances(clusters.rough(values)).max(initial=0.0)
        if label is not None and clusters.noise_correlation(left, SIGNIFICANCE / len(keys)):
            alike = 1.0  # a label that is read as a number misleads its own test
        effect = 1 + clusters.companions * alike * correlation
        if alike >= MIN_CORRELATION and effect >= MIN_EFFECT:
            return clusters
    return None
