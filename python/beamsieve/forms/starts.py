"""Fits a form that has no starting values.

A constant in a law is usually a place along a column, a power of its scale or the target's, or a frequency in the
data. Starts are drawn from those. The best fits then have one or two constants drawn again, which moves a misplaced
peak or wave and keeps the rest, until that stops helping.
"""

from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np

from ..base.arrays import Array, largest
from ..rows.sample import Sample
from ..terms.evaluate import evaluate
from ..terms.operators import WAVES
from ..terms.tree import Call, nodes, reads
from .descent import Batch, descend, solve_linear
from .fitting import Fitted, batch_of
from .form import FIRST, Form
from .spectrum import strongest_frequencies

SCREEN_ROWS = 150
DRAWS = 400  # in each round, for each inner constant
MOST_DRAWS, REFINED, KEPT, MOST_ROUNDS = 2_400, 40, 8, 14
TIE = 1e-7  # relative difference in deviance

Bounds = Mapping[str, tuple[float, float]]


def _pool(sample: Sample, form: Form, rng: np.random.Generator) -> Array:
    """Plausible values for any constant, each about as often as it is plausible."""

    def around(scale: float, decades: float, count: int) -> Array:
        return scale * 10 ** rng.normal(0, decades, count) * rng.choice([1, 1, -1], count)

    y, features = sample.outcome.y, form.features
    has_waves = any(isinstance(node, Call) and node.name in WAVES for node in nodes(form.tree))
    size, share = float(np.abs(y).mean()) or 1.0, 1000 // len(features) + 1
    parts = [around(1.0, 0.5, 2000), around(size, 1.0, 400), around(1 / size, 1.0, 400), around(1.0, 4.0, 400)]
    parts.append(np.log(size) + rng.normal(0, 3, 200))
    for x in (sample.table[j] for j in features):
        if not (width := float(np.ptp(x))):
            continue
        typical = float(np.median(np.abs(x))) or width
        parts += [np.quantile(x, rng.random(share)), np.repeat(x[[y.argmax(), y.argmin()]], share // 10)]
        parts += [around(width / 10, 0.6, share), around(3 / width, 0.6, share)]
        parts += [around(typical**power, 0.8, share // abs(2 * power) ** 2 * 3) for power in (1, -1, 2, -2, -3)]
        if has_waves:
            peaks = strongest_frequencies(x, y, 6)
            parts.append(np.repeat([peaks, peaks / (2 * np.pi), 2 * np.pi / peaks, 1 / peaks], share // 5))
    return np.concatenate(parts)


def _is_resolved(form: Form, sample: Sample, inner: list[int]) -> Callable[[Array], Array]:
    """A test that no wave turns faster than the rows can show, since a faster one only mimics a slower."""
    angles = [node.argument for node in nodes(form.tree) if isinstance(node, Call) and node.name in WAVES]
    known = form.leaves(sample.table)
    limits = [np.prod([np.pi * len(np.unique(known[j])) for j in set(reads(angle)) if j < FIRST]) for angle in angles]

    def test(values: Array) -> Array:
        given = known | {FIRST + index: row[:, None] for index, row in zip(inner, values.T)}
        is_slow = np.ones(len(values), dtype=bool)
        for angle, limit in zip(angles, limits):
            is_slow &= np.ptp(np.atleast_2d(evaluate(angle, given)), axis=1) <= limit
        return is_slow

    return test


class _Search:
    """The best few distinct fits so far, on a spread of the rows."""

    def __init__(self, form: Form, sample: Sample, is_relative: bool, limits: Array) -> None:
        self.rows, self.is_relative, self.limits = sample.spread(SCREEN_ROWS), is_relative, limits
        free, self.linear, self.inner = batch_of(form, self.rows.table, self.rows.outcome.n)
        low, high = limits[:, self.inner]
        self.batch: Batch = lambda members, values: free(members, np.clip(values, low, high))
        self.is_resolved = _is_resolved(form, sample.spread(10 * SCREEN_ROWS), self.inner)
        self.values, self.deviance = np.empty((0, len(form.constants))), np.empty(0)

    def screened(self, starts: Array) -> Array:
        outcome, is_relative = self.rows.outcome, np.full(len(starts), self.is_relative)
        at = self.batch(np.arange(len(starts)), starts)
        deviance = solve_linear(at, outcome, outcome.y[None], is_relative)[2]
        return np.where(self.is_resolved(starts), deviance, np.inf)

    def refined(self, starts: Array) -> tuple[Array, Array]:
        """All the constants, and the deviance before the linear ones are moved inside their bounds."""
        found = descend(self.batch, starts, self.rows.outcome, np.full(len(starts), self.is_relative), 40, 1e-4)
        values = np.empty((len(starts), self.values.shape[1]))
        values[:, self.inner], values[:, self.linear] = found.inner, found.coef
        inside = np.clip(values, *self.limits)
        return inside, np.where(self.is_resolved(inside[:, self.inner]), found.deviance, np.inf)

    def negatives(self, values: Array) -> Array:
        """Of fits that are equally good, as when a width changes sign or two rates trade places, fewest is best."""
        return (values < 0).sum(axis=1) + len(self.linear) * (values[:, self.inner] < 0).sum(axis=1)

    def add(self, starts: Array) -> bool:
        """Refines the starts, and returns whether one beat the best so far."""
        before, (values, deviance) = self.deviance.min(initial=np.inf), self.refined(starts)
        values, deviance = np.concatenate([self.values, values]), np.append(self.deviance, deviance)
        order = largest(-deviance, len(deviance))
        optima = np.cumsum(np.diff(np.log(deviance[order] + 1e-300), prepend=-np.inf) > 1e-3)
        order = order[np.lexsort((self.negatives(values[order]), optima))]
        order = order[np.diff(optima, prepend=0) > 0][:KEPT]
        self.values, self.deviance = values[order], deviance[order]
        return bool(len(order) and self.deviance[0] < 0.999 * before)


def _searched(search: _Search, given: Array, pool: Array, rng: np.random.Generator) -> None:
    n_inner = len(search.inner)
    count, (low, high) = min(DRAWS * n_inner, MOST_DRAWS), search.limits[:, search.inner]
    pools = [
        np.append(pool[(pool >= a) & (pool <= b)], rng.uniform(a, b, 500) if np.isfinite(b - a) else np.clip(1.0, a, b))
        for a, b in zip(low, high)
    ]
    idle = 0
    for number in range(MOST_ROUNDS):
        starts = np.column_stack([rng.choice(own, count) for own in pools])
        if number == 0:
            starts[::2] = np.where(np.isnan(given), starts[::2], given)
        elif len(search.values):
            kept = search.values[(len(search.values) * rng.random(count) ** 2).astype(int)][:, search.inner]
            is_redrawn = rng.random((count, n_inner)).argsort(axis=1) < rng.choice([1, 2, 2, n_inner], (count, 1))
            starts = np.where(is_redrawn, starts, kept)
        # The best starts often lie in a basin already found, so some are taken from further down.
        ranked = largest(-search.screened(starts), count // 4)
        picked = np.append(ranked[: REFINED // 2], rng.permutation(ranked[REFINED // 2 :])[: REFINED // 2])
        idle = 0 if len(picked) and search.add(starts[picked]) else idle + 1
        if idle >= min(n_inner, 5) and len(search.values):
            return


def _polished(form: Form, sample: Sample, is_relative: bool, limits: Array) -> Fitted:
    """To full precision on all the rows. SciPy factorises the Jacobian itself, and keeps to bounds."""
    from scipy.optimize import least_squares  # slow to import, and only a template needs it

    fitted = Fitted.of(form, sample, is_relative, steps=200)
    if (np.clip(fitted.form.values, *limits) != fitted.form.values).any():
        fitted = Fitted(form, sample, is_relative)
    for _ in range(1 + 4 * is_relative):
        root, y = fitted.root, sample.outcome.y
        if not np.isfinite(fitted.deviance):
            break
        found = least_squares(
            lambda values, root=root, y=y: (Fitted(form.at(values), sample, False).mean - y) * root,
            fitted.form.values,
            lambda values, root=root: (Fitted(form.at(values), sample, False).slopes * root).T,
            limits,
            x_scale="jac",
            xtol=1e-14,
            ftol=1e-14,
            gtol=None,
            max_nfev=100,
        )
        if (trial := Fitted(form.at(found.x), sample, is_relative)).deviance >= fitted.deviance:
            break
        fitted = trial
    return fitted


def _plainest(search: _Search, best: Array) -> Array:
    """Tries the fit's mirror images: inner constants with other signs, or two of them exchanged."""
    inner, places = best[search.inner], np.arange(len(search.inner))
    images = [inner, np.abs(inner), *(np.where(places == i, -inner, inner) for i in places)]
    images += [inner[np.where(places == i, j, np.where(places == j, i, places))] for i, j in combinations(places, 2)]
    values, deviance = search.refined(np.array(images))
    tied = values[deviance <= deviance[0] * (1 + 1e-5)]
    counts = search.negatives(tied)
    return (
        _plainest(search, tied[counts.argmin()])
        if len(tied) and counts.min() < search.negatives(best[None])[0]
        else best
    )


def fit_from_nothing(
    form: Form, sample: Sample, is_relative: bool, start: Mapping[str, float], bounds: Bounds, rng: np.random.Generator
) -> Fitted | None:
    """The best fit found, or None if no constants give a value in every row. The fit from `start` wins a tie."""
    names = [constant.name for constant in form.constants]
    limits = np.transpose([bounds.get(name, (-np.inf, np.inf)) for name in names])
    search = _Search(form, sample, is_relative, limits)
    given = np.array([start.get(names[index], np.nan) for index in search.inner])
    starts = [] if np.isnan(given).any() else list(search.refined(given[None])[0])
    if search.inner:
        _searched(search, given, _pool(search.rows, form, rng), rng)
        # On part of the rows, or before bounds are kept, the best fit is only among the best.
        count = KEPT if bounds else 1 if search.rows is sample else 3
        starts += [_plainest(search, values) for values in search.values[:count]]
    fits = [_polished(form.at(values), sample, is_relative, limits) for values in starts]
    least = min((fit.deviance for fit in fits), default=np.inf)
    return next(fit for fit in fits if fit.deviance <= least * (1 + TIE)) if np.isfinite(least) else None
