"""The final coefficients."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, standardise
from ..families.newton import Fit, fit_model, solve
from ..rows.sample import Sample
from ..terms.tree import Term
from .ridge import ridge_fit

# Shrinkage must improve the leave-one-out likelihood by this many nats to replace maximum likelihood.
WORTH_SHRINKING = 2.0
FIRM = 20.0  # nats for a coefficient that shrinkage would hardly move, unless a few rows hold it up
MAX_SHRUNK_ROWS = 5_000


class Coefficients(NamedTuple):
    slopes: Array  # (outputs, terms), in the terms' own units
    intercept: Array
    fit: Fit
    is_shrunk: bool
    is_unbounded: Array  # for each term, whether it separates the outcomes


def unpenalised(sample: Sample, design: Array) -> Fit:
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
    best = unpenalised(sample, design)
    is_unbounded = best.unbounded()

    def finished(fit: Fit, is_shrunk: bool) -> Coefficients:
        if sample.monotone is not None:
            constraints = sample.monotone.constraints(sample.required, terms[first - 1 :])
            fit = _constrained(fit, constraints / np.where(spreads > 0, spreads, np.inf))
        return Coefficients(*_in_own_units(sample, fit, means, spreads), fit, is_shrunk, is_unbounded)

    if blended is not None:
        coef = np.column_stack([blended[:, 0] + blended[:, 1:] @ means, blended[:, 1:] * spreads])
        if (blend := Fit.of(outcome, design, coef)).deviance <= sample.null_deviance:
            return finished(blend, True)
    if needs_ridge := bool(is_unbounded.any() or not best.converged):
        best = fit_model(outcome, design, tolerance=1e-12)
    if shrink and (ridged := _ridged(best, first)) is not None and ridged.deviance <= sample.null_deviance:
        return finished(ridged, True)
    return finished(best, needs_ridge)


def _constrained(fit: Fit, constraints: Array) -> Fit:
    """The fit nearest in deviance whose slopes have no negative product with a row of `constraints`."""
    from scipy.optimize import lsq_linear

    if (constraints @ fit.coef[0, 1:] >= 0).all():
        return fit
    rows = np.pad(constraints / np.linalg.norm(constraints, axis=1, keepdims=True), ((0, 0), (1, 0)))
    wanted, near = fit.at.score[0] @ fit.design.T, fit
    for _ in range(1 if fit.outcome.quadratic else 8):
        information = near.information()
        root = np.linalg.cholesky(information + 1e-10 * information.trace() * np.eye(len(information)))
        aim = near.coef[0] + solve(information, near.at.score[0] @ fit.design.T - wanted)
        # The dual of the quadratic programme is non-negative least squares. `nnls` can loop for ever in SciPy 1.12.
        pushes = np.linalg.solve(root, rows.T)
        target, sizes = -root.T @ aim, np.linalg.norm(pushes, axis=0)
        size = np.linalg.norm(target)
        forces = lsq_linear(pushes / sizes, target / size, (0, np.inf), method="bvls", tol=1e-14).x
        coef = aim + np.linalg.solve(root.T, pushes @ (forces * size / sizes))
        near = Fit.of(fit.outcome, fit.design, np.where(np.abs(coef) > 1e-9 * np.abs(aim), coef, 0.0)[None])
    return near


def _ridged(fit: Fit, n_free: int) -> Fit | None:
    """The ridge fit of the same terms, where it clearly predicts better. The first `n_free` are not shrunk."""
    outcome, design = fit.outcome, fit.design
    if len(design) <= n_free + 1 or outcome.n > MAX_SHRUNK_ROWS:
        return None
    slope = outcome.nats_slope(fit.at.deviance)
    evidence = slope * fit.losses() / outcome.outputs
    if evidence[n_free:].min() > FIRM and slope * (fit.held_out_deviance - fit.at.deviance) < 2 * fit.coef.size:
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
