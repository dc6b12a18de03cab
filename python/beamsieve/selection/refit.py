"""The final coefficients, and intervals for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..base.arrays import Array, standardise, sum_by_group
from ..families.newton import Fit, fit_model, solve, with_intercept
from ..rows.sample import Sample
from ..terms.tree import Term
from .ridge import ridge_fit

# Shrinkage must improve the leave-one-out likelihood by this many nats to replace maximum likelihood.
WORTH_SHRINKING = 2.0
MAX_SHRUNK_ROWS = 5_000


class Coefficients(NamedTuple):
    slopes: Array  # (outputs, terms), in the terms' own units
    intercept: Array
    fit: Fit
    is_shrunk: bool
    is_unbounded: Array  # for each term, whether it separates the outcomes


def _unpenalised(sample: Sample, design: Array) -> Fit:
    return fit_model(sample.outcome, design, ridge=0.0, tolerance=1e-16, max_steps=25)


def refit(sample: Sample, terms: Sequence[Term], shrink: bool, blended: Array | None = None) -> Coefficients:
    """Maximum likelihood on all the sample's rows, unless it does not exist or shrinkage predicts better.

    `terms` start with the required ones. `blended` holds the coefficients of a blend, intercept first.
    """
    outcome, first = sample.outcome, 1 + len(sample.required)
    design = np.ones((1 + len(terms), outcome.n))
    means, spreads = np.zeros(len(terms)), np.zeros(len(terms))
    for row, term in enumerate(terms):
        design[row + 1], (means[row],), (spreads[row],) = standardise(sample.values([term]))
    best = _unpenalised(sample, design)
    is_unbounded = best.unbounded()
    if blended is not None:
        coef = np.column_stack([blended[:, 0] + blended[:, 1:] @ means, blended[:, 1:] * spreads])
        if (blend := Fit.of(outcome, design, coef)).deviance <= sample.null_deviance:
            return Coefficients(*unstandardise(coef, means, spreads), blend, True, is_unbounded)
    if needs_ridge := bool(is_unbounded.any() or not best.converged):
        best = fit_model(outcome, design, tolerance=1e-12)
    if shrink and (ridged := _ridged(best, first)) is not None and ridged.deviance <= sample.null_deviance:
        return Coefficients(*unstandardise(ridged.coef, means, spreads), ridged, True, is_unbounded)
    return Coefficients(*_in_own_units(sample, best, means, spreads), best, needs_ridge, is_unbounded)


def _ridged(fit: Fit, n_free: int) -> Fit | None:
    """The ridge fit of the same terms, where it clearly predicts better. The first `n_free` are not shrunk."""
    outcome, design = fit.outcome, fit.design
    if len(design) <= n_free + 1 or outcome.n > MAX_SHRUNK_ROWS:
        return None
    ridged = ridge_fit(fit_model(outcome, design[:n_free]), design[n_free:]).fit
    if outcome.nats(ridged.held_out_deviance) < outcome.nats(fit.held_out_deviance) - WORTH_SHRINKING:
        return Fit.of(outcome, design, project(ridged.eta, design, ridged.at.weight))
    return None


def _in_own_units(sample: Sample, fit: Fit, means: Array, spreads: Array) -> tuple[Array, Array]:
    """Slopes and intercept. In an exact fit, one that is no more than the rounding error left is 0."""
    slopes, intercept = unstandardise(fit.coef, means, spreads)
    if sample.outcome.measured and fit.at.deviance <= 1e-13 * sample.null_deviance < np.inf:
        error = 100 * np.sqrt(max(fit.at.deviance, 0) / fit.at.weight.sum()) + 1e-12 * np.abs(slopes * means).sum()
        slopes = np.where(np.abs(slopes) * (np.abs(means) + spreads) > error, slopes, 0.0)
        intercept = np.where(np.abs(intercept) > error, intercept, 0.0)
    return slopes, intercept


def unstandardise(coef: Array, means: Array, spreads: Array) -> tuple[Array, Array]:
    """Slopes and intercepts in the terms' own units, from coefficients on the standardised terms."""
    slopes = coef[:, 1:] / np.where(spreads > 0, spreads, np.inf)
    return slopes, coef[:, 0] - slopes @ means


def project(eta: Array, design: Array, weight: Array) -> Array:
    """The coefficients on `design` that come closest to the linear predictor `eta`."""
    root = np.sqrt(weight)
    return np.linalg.lstsq((design * root).T, (eta * root).T, rcond=1e-9)[0].T


class Intervals(NamedTuple):
    estimate: Array  # (outputs, terms)
    low: Array
    high: Array
    std_error: Array
    freedom: Array


def intervals(sample: Sample, terms: Sequence[Term], level: float) -> Intervals:
    """Robust intervals for the coefficients of fixed terms, on rows that did not choose them.

    The variance is the jackknife's over rows or groups, and for classes and survival at least the model's.
    """
    values, _, spreads = standardise(sample.values(terms))
    fit = _unpenalised(sample, with_intercept(values))
    outcome, design, contrasts = sample.outcome, fit.design, sample.outcome.reported()
    influence = jackknife_scores(fit, outcome.influence(design, fit.eta, fit.at), sample.groups)
    mapping = np.kron(contrasts, np.eye(len(design)))
    bread = solve(fit.information(), mapping.T).T
    freedom = min(influence.shape[1] - 1, outcome.n - len(design))
    variance = ((bread @ influence) ** 2).sum(axis=1)
    if not outcome.measured:
        variance = np.maximum(variance, (bread * mapping).sum(axis=1))
    error = np.sqrt(variance).reshape(len(contrasts), -1)[:, 1:]
    if not fit.converged or freedom < 1 or fit.unbounded().any():
        error = np.full(error.shape, np.inf)
    freedom = max(freedom, 1)
    half = stdtrit(freedom, (1 + level) / 2) * error
    estimate = (contrasts @ fit.coef)[:, 1:]
    scale = np.where(spreads > 0, spreads, np.nan)
    return Intervals(
        estimate / scale,
        (estimate - half) / scale,
        (estimate + half) / scale,
        error / scale,
        np.full(error.shape, freedom),
    )


def jackknife_scores(fit: Fit, influence: Array, groups: Array | None) -> Array:
    """Each unit's score as it would be under a fit without that unit, which makes the sandwich a jackknife."""
    design, weight = fit.design, fit.at.weight
    if groups is None:
        return influence / (1 - np.minimum(np.einsum("ij,ij->j", fit.inverse @ design, design) * weight, 0.99))
    own = np.stack([sum_by_group(row * weight * design, groups) for row in design]).T
    scores = sum_by_group(influence, groups).reshape(-1, len(design), len(own)).T
    remaining = np.eye(len(design)) - 0.999 * own @ fit.inverse
    return np.linalg.solve(remaining, scores).T.reshape(-1, len(own))
