"""The final coefficients, and intervals for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..arrays import Array, standardise, sum_by_group
from ..families.cox import Cox
from ..families.newton import Fit, fit_model, solve, with_intercept
from ..sample import Sample
from ..terms.tree import Term

# Shrinkage must improve the leave-one-out likelihood by this many nats to replace maximum likelihood.
WORTH_SHRINKING = 2.0
RIDGES = (0.03, 0.3, 1.0, 3.0, 10.0, 30.0)


class Coefficients(NamedTuple):
    slopes: Array  # (outputs, terms), in the terms' own units
    intercept: Array
    fit: Fit


def _unpenalised(sample: Sample, design: Array) -> Fit:
    return fit_model(sample.outcome, design, ridge=0.0, tolerance=1e-16, max_steps=25)


def refit(sample: Sample, terms: Sequence[Term], shrink: bool) -> Coefficients:
    """Maximum likelihood on all the sample's rows, unless it does not exist or ridge clearly predicts better."""
    outcome = sample.outcome
    design = with_intercept(sample.values(terms))
    means, spreads = np.zeros(len(terms)), np.zeros(len(terms))
    for row in range(len(terms)):
        design[row + 1], (means[row],), (spreads[row],) = standardise(design[row + 1][None])
    best = _unpenalised(sample, design)
    if not best.converged:
        best = fit_model(outcome, design, tolerance=1e-12)
    if shrink and outcome.shrinkable and terms and outcome.n <= 5000:
        fits = [best]
        for ridge in RIDGES:
            fits.append(fit_model(outcome, design, start=fits[-1].coef, ridge=ridge, tolerance=1e-4))
        misfits = [float(outcome.nats(fit.held_out_deviance)) for fit in fits]
        if min(misfits) < misfits[0] - WORTH_SHRINKING:
            best = fits[int(np.argmin(misfits))]
    slopes = best.coef[:, 1:] / np.where(spreads > 0, spreads, np.inf)
    return Coefficients(slopes, best.coef[:, 0] - slopes @ means, best)


class Intervals(NamedTuple):
    estimate: Array  # (outputs, terms)
    low: Array
    high: Array


def intervals(sample: Sample, terms: Sequence[Term], level: float, contrasts: Array) -> Intervals:
    """Robust intervals for the coefficients of fixed terms, on rows that did not choose them.

    The variance is the larger of the model's and the leverage-corrected sandwich's, summed within groups.
    `contrasts` maps the fit's outputs to the reported ones.
    """
    values, _, spreads = standardise(sample.values(terms))
    fit = _unpenalised(sample, with_intercept(values))
    outcome, design = sample.outcome, fit.design
    if isinstance(outcome, Cox):
        influence = outcome.score_residuals(design, fit.eta)
    else:
        influence = (fit.at.score[:, None, :] * design).reshape(-1, outcome.n)
    leverage = np.einsum("ij,ij->j", fit.inverse @ design, design) * fit.at.weight
    if sample.groups is not None:
        _, codes = np.unique(sample.groups, return_inverse=True)
        leverage = (np.bincount(codes, leverage) / len(design))[codes].clip(leverage)
    influence = sum_by_group(influence / (1 - np.minimum(leverage, 0.99)), sample.groups)
    mapping = np.kron(contrasts, np.eye(len(design)))
    bread = solve(fit.information(), mapping.T).T
    freedom = min(influence.shape[1] - 1, outcome.n - len(design))
    variance = ((bread @ influence) ** 2).sum(axis=1)
    if not outcome.measured:
        variance = np.maximum(variance, (bread * mapping).sum(axis=1))
    half = stdtrit(max(freedom, 1), (1 + level) / 2) * np.sqrt(variance).reshape(len(contrasts), -1)[:, 1:]
    if not fit.converged or freedom < 1:
        half = np.full(half.shape, np.inf)
    estimate = (contrasts @ fit.coef)[:, 1:]
    scale = np.where(spreads > 0, spreads, np.nan)
    return Intervals(estimate / scale, (estimate - half) / scale, (estimate + half) / scale)
