"""Standard errors of coefficients that hold under unequal variance and within groups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, standardise, sum_by_group
from ..families.newton import Fit, fit_model, solve, with_intercept
from ..families.outcome import against_first
from ..rows.sample import Sample
from ..terms.tree import Term
from .refit import unpenalised


class Estimates(NamedTuple):
    """Each array starts with the axes (outputs, terms)."""

    estimate: Array
    std_error: Array  # infinite where the rows do not bound the coefficient
    changes: Array  # what leaving out each row or group would do
    freedom: int


def robust_estimates(sample: Sample, terms: Sequence[Term], is_prespecified: bool = False) -> Estimates:
    """Maximum likelihood for fixed terms. The variance is the jackknife's, and at least the model's.

    A prespecified effect compares several classes with the first. Its model of the mean is trusted, so where that
    sets the variance, as it does for classes, the variance is the model's alone.
    """
    values, _, spreads = standardise(sample.values(terms))
    fit, outcome = unpenalised(sample, design := with_intercept(values)), sample.outcome
    is_open = fit.unbounded() | (spreads == 0)
    if is_open.any() or not fit.converged:
        fit = fit_model(outcome, design, tolerance=1e-12)
    scores = jackknife_scores(fit, outcome.influence(design, fit.eta, fit.at), sample.groups)
    contrasts = against_first(outcome.reported()) if is_prespecified else outcome.reported()
    mapping = np.kron(contrasts, np.eye(len(design)))
    bread, spare = solve(fit.information(), mapping.T).T, outcome.n - len(design)
    changes = bread @ scores
    modelled = (bread * mapping).sum(axis=1) * outcome.dispersion(fit.at, max(spare, 1))
    if is_prespecified and outcome.has_known_variance and sample.groups is None and not np.ptp(outcome.weight):
        variance = modelled
    else:
        variance = np.maximum((changes**2).sum(axis=1), modelled)
    error = np.sqrt(variance).reshape(len(contrasts), -1)[:, 1:]
    freedom, scale = min(scores.shape[1] - 1, spare), np.where(spreads > 0, spreads, np.inf)
    return Estimates(
        (contrasts @ fit.coef)[:, 1:] / scale,
        np.where(is_open | (freedom < 1), np.inf, error / scale),
        changes.reshape(len(contrasts), len(design), -1)[:, 1:],
        max(freedom, 1),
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
