"""Maximum likelihood for every family, by Newton's method."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from ..base.arrays import Array, padded, weighted_gram
from .outcome import Expansion, Outcome

DIRECT_COEFFICIENTS = 120  # of several outputs; for more, an iterative step is quicker


def solve(matrix: Array, right: Array) -> Array:
    """Solve a positive semi-definite system, sharing the effect among aliased directions."""
    jittered = matrix.copy()
    jittered.reshape(-1)[:: len(matrix) + 1] *= 1 + 1e-13
    _, solution, failed = dposv(jittered, right)
    return np.linalg.lstsq(np.nan_to_num(matrix), np.nan_to_num(right), rcond=1e-12)[0] if failed else solution


class Entries(NamedTuple):
    """How some further terms stand to a fit."""

    loading: Array  # (the fit's terms, further terms): their regression on its own
    spread: Array  # the sum of squares that this leaves
    size: Array  # the whole sum of squares
    score: Array  # (outputs, further terms)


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
        return self.at.score if self.whiten is None else self.whiten @ self.at.score

    @cached_property
    def whiten(self) -> Array | None:
        return None if self.at.coupling is None else self.at.coupling.whitener()

    @cached_property
    def working_coef(self) -> Array:
        return self.coef if self.whiten is None else np.linalg.solve(self.whiten, self.coef)

    @cached_property
    def gram(self) -> Array:
        return _with_ridge(weighted_gram(self.design, self.at.weight), len(self.design), self.ridge)

    @cached_property
    def inverse(self) -> Array:
        return solve(self.gram, np.eye(len(self.design)))

    @cached_property
    def held_out_deviance(self) -> float:
        """The leave-one-out deviance: exact for least squares, one Newton step otherwise."""
        reach = np.einsum("ij,ij->j", self.inverse @ self.design, self.design)
        spare = np.maximum(1 - reach * self.at.weight, 0.001 if self.outcome.quadratic else 0.3)
        errors = self.residual / spare
        return self.at.deviance + float(np.vdot(errors * reach * (1 + spare), errors))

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

    @cached_property
    def _probes(self) -> Array:
        """The weighted design and then the residual, which further terms are multiplied with."""
        return np.concatenate([self.design * self.at.weight, self.residual])

    def partial(self, values: Array) -> Array:
        """The part of each row of `values` that the design does not reproduce."""
        return values - (values @ self._probes[: len(self.design)].T) @ self.inverse @ self.design

    def entries(self, values: Array, moments: tuple[Array, Array] | None = None) -> Entries:
        """`moments` may give the weighted products of the fit's terms with `values`, and of those with themselves."""
        if moments is None:
            products = self._probes @ values.T
            overlap, score = products[: len(self.design)], products[len(self.design) :]
            size = np.square(values) @ self.at.weight
        else:
            (overlap, size), score = moments, self.residual @ values.T
        loading = self.inverse @ overlap
        if self.ridge:
            score -= (self.residual @ self.design.T) @ loading
        return Entries(loading, size - (overlap * loading).sum(axis=0), size, score)

    def losses(self) -> Array:
        """The rise in deviance from dropping each term, by the Wald test."""
        return (self.working_coef**2).sum(axis=0) / self.inverse.diagonal()

    def gains(self, entries: Entries) -> Array:
        """The fall in deviance from adding each, by the score test."""
        _, spread, _, score = entries
        return (score**2).sum(axis=0) / (np.maximum(spread, 0) + 1e-10 * self.at.weight.sum())


def with_intercept(values: Array) -> Array:
    return np.concatenate([np.ones((1, values.shape[1])), values])


def _penalty(coef: Array, ridge: float) -> float:
    return ridge * float((coef[:, 1:] ** 2).sum()) if ridge else 0.0


def _ridges(n_terms: int, ridge: float) -> Array:
    ridges = np.full(n_terms, ridge)
    ridges[0] *= 1e-6
    return ridges


def _with_ridge(matrix: Array, n_terms: int, ridge: float) -> Array:
    if ridge:
        np.einsum("ii->i", matrix).reshape(-1, n_terms)[:] += _ridges(n_terms, ridge)
    return matrix


def _information(at: Expansion, design: Array, ridge: float) -> Array:
    matrix = at.information(design) if at.information else weighted_gram(design, at.weight)
    return _with_ridge(matrix, len(design), ridge)


def fit_model(
    outcome: Outcome,
    design: Array,
    *,
    start: Array | Fit | None = None,
    ridge: float | None = None,
    tolerance: float = 1e-2,
    max_steps: int = 40,
) -> Fit:
    """Fit until a further step would lower the deviance by less than `tolerance`.

    `design` holds the intercept and then standardised terms. `start` is their coefficients, or a fit of the first
    few. `ridge` defaults to the family's `trial_ridge`, which suits trial fits.
    """
    ridge = outcome.trial_ridge if ridge is None else ridge
    if isinstance(start, Fit):
        coef, eta, at = padded(start.coef, len(design) - len(start.design)), start.eta, start.at
    else:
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
        if at.coupling is not None and coef.size > DIRECT_COEFFICIENTS:
            step = at.coupling.newton_step(design, gradient, _ridges(len(design), ridge))
        else:
            step = solve(information := _information(at, design, ridge), gradient.ravel()).reshape(coef.shape)
        # Convergence is quadratic, so the next fall is about the square of this one.
        is_last = outcome.quadratic or np.vdot(step, gradient) < tolerance**0.5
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
        if converged := bool(is_last):
            break
    fit = Fit(outcome, design, coef, eta, at, ridge, converged)
    if outcome.quadratic:
        fit.gram = information
    return fit
