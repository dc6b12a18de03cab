"""Standard errors of coefficients that hold under unequal variance and within groups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, row_dots, standardise, sum_by_group
from ..families.newton import Fit, fit_model, solve, with_intercept
from ..rows.sample import Sample
from ..terms.tree import Term
from .refit import unpenalised

UNDETERMINED = 1e5  # the variance of a standardised coefficient


class Estimates(NamedTuple):
    """For each output and then each term."""

    estimate: Array
    is_bounded: Array  # by the rows
    changes: Array  # what leaving out each row or group would do
    modelled: Array  # the model's covariance
    freedom: int

    @property
    def std_error(self) -> Array:
        """The jackknife's, and at least the model's."""
        variance = np.maximum(row_dots(self.changes, self.changes), self.modelled.diagonal())
        return np.where(self.is_bounded, np.sqrt(variance), np.inf)


def robust_estimates(sample: Sample, terms: Sequence[Term], count: int, contrasts: Array) -> Estimates:
    """Maximum likelihood for fixed terms, reported for the first `count` and for `contrasts` of the outputs."""
    values, _, spreads = standardise(sample.values(terms))
    fit, outcome = unpenalised(sample, design := with_intercept(values)), sample.outcome
    if (is_open := fit.unbounded()).any():
        # The difference of two infinite coefficients need not move, but nothing determines it.
        is_open |= (np.abs(fit.covariance().diagonal()) > UNDETERMINED).reshape(fit.coef.shape).any(axis=0)[1:]
    if (is_open := is_open | (spreads == 0)).any() or not fit.converged:
        fit = fit_model(outcome, design, tolerance=1e-12)
    scores = jackknife_scores(fit, outcome.influence(design, fit.eta, fit.at), sample.groups)
    own = np.eye(len(design))[1 : count + 1] / np.where(spreads > 0, spreads, np.inf)[:count, None]
    mapping, spare = np.kron(contrasts, own), outcome.n - len(design)
    bread, freedom = solve(fit.information(), mapping.T).T, min(scores.shape[1] - 1, spare)
    return Estimates(
        mapping @ fit.coef.ravel(),
        np.tile(~is_open[:count] & (freedom > 0), len(contrasts)),
        bread @ scores,
        bread @ mapping.T * outcome.dispersion(fit.at, max(spare, 1)),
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
