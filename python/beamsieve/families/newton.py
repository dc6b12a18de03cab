"""Maximum likelihood for every family, by Newton's method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dposv

from ..base.arrays import Array, row_dots
from .outcome import Expansion, Outcome


def solve(matrix: Array, right: Array) -> Array:
    """Solve a positive semi-definite system, sharing the effect among aliased directions."""
    jittered = matrix.copy()
    jittered.flat[:: len(matrix) + 1] *= 1 + 1e-13
    _, solution, failed = dposv(jittered, right)
    return np.linalg.lstsq(np.nan_to_num(matrix), np.nan_to_num(right), rcond=1e-12)[0] if failed else solution


@dataclass
class Fit:
    """A fitted model, and the weighted least-squares problem that approximates it nearby."""

    outcome: Outcome
    design: Array  # (terms, rows), the intercept first
    coef: Array  # (outputs, terms)
    eta: Array
    at: Expansion
    ridge: float
    converged: bool

    @classmethod
    def of(cls, outcome: Outcome, design: Array, coef: Array) -> "Fit":
        """The model with the given coefficients."""
        eta = coef @ design
        return cls(outcome, design, coef, eta, outcome.expand(eta), 0.0, True)

    @cached_property
    def deviance(self) -> float:
        """The deviance plus the ridge penalty."""
        return self.at.deviance + _penalty(self.coef, self.ridge)

    @cached_property
    def residual(self) -> Array:
        """Score residuals, one row for each uncorrelated output."""
        return self.at.score if self.at.whiten is None else self.at.whiten @ self.at.score

    @cached_property
    def working_coef(self) -> Array:
        return self.coef if self.at.whiten is None else np.linalg.solve(self.at.whiten, self.coef)

    @cached_property
    def inverse(self) -> Array:
        """The inverse of the weighted Gram matrix."""
        gram = _with_ridge((self.design * self.at.weight) @ self.design.T, len(self.design), self.ridge)
        return solve(gram, np.eye(len(gram)))

    @cached_property
    def held_out_deviance(self) -> float:
        """The leave-one-out deviance: exact for least squares, one Newton step otherwise."""
        reach = np.einsum("ij,ij->j", self.inverse @ self.design, self.design)
        leverage = np.minimum(reach * self.at.weight, 0.999 if self.outcome.quadratic else 0.7)
        optimism = reach * (2 - leverage) / (1 - leverage) ** 2
        return self.at.deviance + float((self.residual**2).sum(axis=0) @ optimism)

    def information(self) -> Array:
        return _information(self.at, self.design, self.ridge)

    def covariance(self) -> Array:
        """Of the coefficients, at a dispersion of 1."""
        return solve(information := self.information(), np.eye(len(information)))

    def unbounded(self) -> Array:
        """Marks the terms with no finite maximum: Newton's method still moves them once the deviance has settled."""
        if self.outcome.quadratic:
            return np.zeros(len(self.design) - 1, dtype=bool)
        step = solve(self.information(), (self.at.score @ self.design.T).ravel()).reshape(self.coef.shape)
        is_moving = np.ptp(step @ self.design, axis=1).max() > 0.1
        return is_moving & ((np.abs(step).max(axis=0) * np.ptp(self.design, axis=1))[1:] > 0.1)

    def partial(self, values: Array) -> Array:
        """The part of each row of `values` that the design does not reproduce."""
        return values - (values @ (self.design * self.at.weight).T) @ self.inverse @ self.design

    def gains(self, values: Array) -> Array:
        """The fall in deviance from adding each row of `values`, by the score test."""
        partial = self.partial(values)
        spread = row_dots(partial * self.at.weight, partial) + 1e-10 * self.at.weight.sum()
        return ((partial @ self.residual.T) ** 2).sum(axis=1) / spread


def with_intercept(values: Array) -> Array:
    return np.concatenate([np.ones((1, values.shape[1])), values])


def _penalty(coef: Array, ridge: float) -> float:
    return ridge * float((coef[:, 1:] ** 2).sum()) if ridge else 0.0


def _with_ridge(matrix: Array, n_terms: int, ridge: float) -> Array:
    if ridge:
        matrix.flat[:: len(matrix) + 1] += np.where(np.arange(len(matrix)) % n_terms, ridge, 1e-6 * ridge)
    return matrix


def _information(at: Expansion, design: Array, ridge: float) -> Array:
    matrix = at.information(design) if at.information else (design * at.weight) @ design.T
    return _with_ridge(matrix, len(design), ridge)


def fit_model(
    outcome: Outcome,
    design: Array,
    *,
    start: Array | None = None,
    ridge: float | None = None,
    tolerance: float = 1e-2,
    max_steps: int = 40,
) -> Fit:
    """Fit until a further step would lower the deviance by less than `tolerance`.

    `design` holds the intercept and then standardised terms. `ridge` defaults to the family's
    `trial_ridge`, which suits trial fits.
    """
    ridge = outcome.trial_ridge if ridge is None else ridge
    if start is None or outcome.quadratic:
        start = np.zeros((outcome.outputs, len(design)))
        start[:, 0] = outcome.start()
    coef, eta = start, start @ design
    at = outcome.expand(eta)
    loss = at.deviance + _penalty(coef, ridge)
    converged = False
    for _ in range(max_steps):
        gradient = at.score @ design.T
        if ridge:
            gradient[:, 1:] -= ridge * coef[:, 1:]
        step = solve(_information(at, design, ridge), gradient.ravel()).reshape(coef.shape)
        expected_fall = float(step.ravel() @ gradient.ravel())
        for _ in range(25):
            trial = coef + step
            trial_eta = trial @ design
            trial_at = outcome.expand(trial_eta)
            trial_loss = trial_at.deviance + _penalty(trial, ridge)
            if trial_loss <= loss + 1e-10 * abs(loss):
                coef, eta, at, loss = trial, trial_eta, trial_at, trial_loss
                break
            step = step / 2
        else:
            break
        # Convergence is quadratic, so the next fall is about the square of this one.
        if outcome.quadratic or expected_fall < np.sqrt(tolerance):
            converged = True
            break
    return Fit(outcome, design, coef, eta, at, ridge, converged)
