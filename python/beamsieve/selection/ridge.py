"""Ridge fits, with the penalty chosen by marginal likelihood (MacKay, 1992)."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, padded
from ..families.newton import Fit, fit_model, solve

RIDGES = np.logspace(-7, 1.5, 35)  # for each unit of weight
MAX_ROUNDS = 4
SETTLED = 0.25  # nats short of the best penalty


class Ridge(NamedTuple):
    fit: Fit  # on a rescaled design
    coef: Array  # on the given one
    saving: float  # in nats of marginal likelihood, over the free terms alone


def ridge_fit(free: Fit, values: Array) -> Ridge:
    """Adds the rows of `values`, with coefficients from one normal prior, to a fit whose own terms stay free."""
    found = ridge_fit_if(-np.inf, free, values, free.coef)
    assert found is not None
    return found


def ridge_fit_if(least: float, free: Fit, values: Array, start: Array) -> Ridge | None:
    """The same, from the first coefficients in `start`, unless the quadratic there promises a saving below `least`."""
    outcome, count = free.outcome, len(free.design)
    design = np.concatenate([free.design, values])
    is_shrunk = np.tile(np.arange(len(design)) >= count, outcome.outputs)
    ridges = np.maximum(free.at.weight.sum() * RIDGES, outcome.trial_ridge)
    # The free terms keep a trial fit's weak ridge, so the others are scaled down to meet a stronger one.
    weak = max(outcome.trial_ridge, 1e-9)
    near, best = Fit.of(outcome, design, padded(start, len(design) - start.shape[1])), -1
    for _ in range(1 if outcome.quadratic else MAX_ROUNDS):
        deviances, complexities = _profile(near, is_shrunk, ridges)
        # Restricted likelihood: the free terms leave fewer rows to estimate the variance.
        complexities *= outcome.excess_dispersion(near.at) * outcome.n / max(outcome.n - count * outcome.measured, 1)
        savings = outcome.nats(free.deviance) - outcome.nats(deviances) - complexities
        if savings.max() < least:
            return None
        if best >= 0 and savings.max() < savings[best] + SETTLED:
            break
        best = int(savings.argmax())
        scales = np.where(is_shrunk[: len(design)], np.sqrt(weak / ridges[best]), 1.0)
        fit = fit_model(outcome, design * scales[:, None], start=near.coef / scales, ridge=weak)
        near = Fit(outcome, design, fit.coef * scales, fit.eta, fit.at, 0.0, fit.converged)
    saving = outcome.nats(free.deviance) - outcome.nats(fit.deviance) - complexities[best]
    saving -= max(_fragility(fit) - _fragility(free), 0.0) if outcome.can_explode else 0.0
    return Ridge(fit, near.coef, float(saving))


def _fragility(fit: Fit) -> float:
    """The nats that leaving one row out costs beyond one for each effective coefficient."""
    nats, coefficients = fit.outcome.nats, np.einsum("ij,ij,j", fit.inverse @ fit.design, fit.design, fit.at.weight)
    return float(nats(fit.held_out_deviance) - nats(fit.at.deviance) - coefficients)


def _profile(fit: Fit, is_shrunk: Array, ridges: Array) -> tuple[Array, Array]:
    """For each ridge, the penalised deviance by the quadratic near `fit`, and the nats that its coefficients cost."""
    information, gradient = fit.information(), (fit.at.score @ fit.design.T).ravel()
    free, shrunk = information[~is_shrunk], information[is_shrunk]
    loadings = solve(free[:, ~is_shrunk], free[:, is_shrunk])
    sizes, axes = np.linalg.eigh(shrunk[:, is_shrunk] - shrunk[:, ~is_shrunk] @ loadings)
    sizes, coef = np.maximum(sizes, 0), fit.coef.ravel()[is_shrunk] @ axes
    scores = (gradient[is_shrunk] - gradient[~is_shrunk] @ loadings) @ axes + coef * sizes
    at_zero = fit.at.deviance + coef @ (2 * scores - coef * sizes)
    falls = (scores**2 / (sizes + ridges[:, None])).sum(axis=1)
    return at_zero - falls, np.log1p(sizes / ridges[:, None]).sum(axis=1) / 2
