"""Levenberg-Marquardt for many starts or forms at once, with the linear constants solved exactly at each step.

This is variable projection (Golub and Pereyra, 1973) with Kaufman's Jacobian. Under relative errors the weights
follow the fitted values, which is Fisher scoring for the gamma likelihood.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, finite, row_dots
from ..families.outcome import Outcome

JITTER = 1e-13


class Separable(NamedTuple):
    """Members of a batch at given inner constants: each is `fixed + coef @ basis`."""

    fixed: Array | float
    basis: Array  # (members, linear constants, rows)
    slopes: Callable[[Array], Array]  # (members, inner constants, rows), given the linear constants


Batch = Callable[[Array, Array], Separable]  # of some members' positions and their inner constants


class Descent(NamedTuple):
    inner: Array
    coef: Array
    mean: Array
    deviance: Array  # infinite where a member is undefined


def deviances(outcome: Outcome, mean: Array, is_relative: Array) -> Array:
    """Each member's weighted sum of squares or, under relative errors, its gamma deviance."""
    parts = outcome.y - mean
    if is_relative.any():
        ratio = parts[is_relative] / mean[is_relative]
        parts *= parts
        parts[is_relative] = 2 * (ratio - np.log1p(ratio))
    else:
        parts *= parts
    total = parts @ outcome.weight
    return np.where(np.isnan(total), np.inf, total)


def roots(outcome: Outcome, mean: Array, is_relative: Array) -> Array:
    """What makes each member's errors alike in size."""
    return np.sqrt(outcome.weight) / np.where(is_relative[:, None], mean, 1.0)


class Normal(NamedTuple):
    """Normal equations, rescaled to a unit diagonal."""

    gram: Array
    right: Array
    scale: Array

    @classmethod
    def of(cls, design: Array, target: Array) -> "Normal":
        gram, right = design @ design.swapaxes(1, 2), (design @ target[:, :, None])[:, :, 0]
        size = gram.diagonal(axis1=1, axis2=2)
        scale = np.where(size > 1e-280, size, np.inf) ** -0.5
        gram *= scale[:, :, None] * scale[:, None, :]
        return cls(finite(gram), right * scale, scale)

    def solve(self, damping: Array | float = 0.0) -> Array:
        gram = self.gram.copy()
        gram.reshape(len(gram), -1)[:, :: gram.shape[1] + 1] += damping + JITTER
        return np.linalg.solve(gram, self.right[:, :, None])[:, :, 0] * self.scale


def solve_linear(
    at: Separable, outcome: Outcome, near: Array, is_relative: Array, in_logs: bool = True
) -> tuple[Array, Array, Array, Array]:
    """Each member's linear constants, fitted values, deviance and weighted errors. Weights follow `near`."""
    known, root = at.fixed + outcome.offset, roots(outcome, near, is_relative)
    coef = Normal.of(at.basis * root[:, None], (outcome.y - known) * root).solve()
    mean = known + (part := (coef[:, None] @ at.basis)[:, 0])
    if not (in_logs and is_relative.any()):
        errors = (outcome.y - mean) * roots(outcome, mean, is_relative)
        return coef, mean, deviances(outcome, mean, is_relative), errors
    share = part / mean
    # One Newton step on the common scale of the linear constants, which the weights at `near` leave too small.
    step = share * np.log(outcome.y / mean) @ outcome.weight / (share**2 @ outcome.weight + 1e-300)
    growth = np.exp(np.where(is_relative, step, 0.0))
    coef, mean = coef * growth[:, None], known + part * growth[:, None]
    errors = np.where(is_relative[:, None], np.log(outcome.y / mean), outcome.y - mean) * np.sqrt(outcome.weight)
    return coef, mean, np.nan_to_num(row_dots(errors, errors), nan=np.inf, posinf=np.inf), errors


def reweigh(at: Separable, outcome: Outcome, is_relative: bool, steps: int, tolerance: float) -> Array:
    """The constants of one member that has only linear ones."""
    kind = np.array([is_relative])
    coef, mean, deviance, _ = solve_linear(at, outcome, outcome.y[None], kind, False)
    for _ in range(steps if is_relative and deviance[0] < np.inf else 0):
        trial, mean, after, _ = solve_linear(at, outcome, mean, kind, False)
        if not (gain := outcome.n / 2 * (1 - after[0] / deviance[0])) > 0:
            break
        coef, deviance = trial, after
        if gain < tolerance:
            break
    return coef[0]


def descend(
    batch: Batch,
    start: Array,
    outcome: Outcome,
    is_relative: Array,
    steps: int,
    tolerance: float,
    in_logs: bool = True,
    is_hopeless: Callable[[int, Array], Array] | None = None,
) -> Descent:
    """Stops each member once a step promises less than `tolerance` nats, or `is_hopeless(step, deviances)` marks it.

    With `in_logs`, relative errors are taken as logarithms. That converges from much further off, but to the median.
    """

    def visit(members: Array, inner: Array, near: Array) -> tuple[Descent, Normal]:
        at, relative = batch(members, inner), is_relative[members]
        coef, mean, deviance, errors = solve_linear(at, outcome, near, relative, in_logs)
        slopes = at.slopes(coef)
        design = np.concatenate([at.basis, finite(slopes)], axis=1)
        return Descent(inner, coef, mean, deviance), Normal.of(design * roots(outcome, mean, relative)[:, None], errors)

    best, normal = visit(active := np.arange(len(start)), start.copy(), np.tile(outcome.y, (len(start), 1)))
    n_linear, damping = best.coef.shape[1], np.full(len(start), 1e-3)
    is_inner = np.arange(n_linear + start.shape[1]) >= n_linear
    active = active[np.isfinite(best.deviance) & (is_relative | normal.scale[:, n_linear:].any(axis=1))]
    for step in range(steps):
        if is_hopeless is not None:
            active = active[~is_hopeless(step, best.deviance)[active]]
        if not len(active):
            break
        own = Normal(*(part[active] for part in normal))
        change = own.solve(damping[active, None] * is_inner)
        before = best.deviance[active]
        promise = (change * own.right / np.where(own.scale > 0, own.scale, np.inf)).sum(axis=1) / before
        trial, trial_normal = visit(active, best.inner[active] + change[:, n_linear:], best.mean[active])
        is_better = trial.deviance < before
        for kept, new in zip((*best, *normal), (*trial, *trial_normal)):
            kept[active[is_better]] = new[is_better]
        # A heavily damped step promises little wherever it is, so a success counts only near Gauss-Newton.
        is_settled = ~(outcome.n / 2 * promise > tolerance) & (~is_better | (damping[active] < 1e-6))
        damping[active] *= np.where(is_better, 0.04, 30.0)
        active = active[~is_settled]
    return best
