"""What the search, the screen and the refit need from a likelihood."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array


class Expansion(NamedTuple):
    """The deviance at a linear predictor, with the derivatives of the log-likelihood."""

    deviance: float
    score: Array  # (outputs, rows)
    weight: Array  # curvature of each row
    information: Callable[[Array], Array] | None = None  # where the curvature is not just `weight`
    whiten: Array | None = None  # makes several outputs uncorrelated


class BaselineHazard(NamedTuple):
    """The cumulative hazard at each event time, of a row whose linear predictor is `centre`."""

    times: list[float]
    cumulative_hazard: list[float]
    centre: float


class Outcome:
    """A target with its weights and offset. Subclasses supply the likelihood."""

    outputs = 1
    quadratic = False  # one Newton step is exact
    measured = False  # the target is a magnitude, which can be mistyped
    can_explode = False  # the mean is exponential in the terms, so one far row can cost more than all the rest
    has_known_variance = False  # given the mean, as labels have
    is_sum_over_rows = True  # each row adds its own part to the deviance
    trial_ridge = 0.0  # ridge that keeps trial fits finite

    def __init__(self, y: Array, weight: Array | None = None, offset: Array | None = None) -> None:
        self.y = y
        self.n = len(y)
        self.weight = np.ones(self.n) if weight is None else weight / weight.mean()
        self.offset = np.zeros(self.n) if offset is None else offset

    def take(self, rows: Array, weight: Array | None = None) -> Outcome:
        return self._like(self.y[rows], (self.weight if weight is None else weight)[rows], self.offset[rows])

    def _like(self, y: Array, weight: Array, offset: Array) -> Outcome:
        return type(self)(y, weight, offset)

    def expand(self, eta: Array) -> Expansion:
        """The expansion at `eta` (outputs, rows), which excludes the offset."""
        raise NotImplementedError

    def start(self) -> float:
        """An intercept from which Newton's method converges."""
        return 0.0

    def nats(self, deviance: Any) -> Any:
        """The negative log-likelihood, up to a constant, with any dispersion profiled out."""
        return deviance / 2

    def nats_slope(self, deviance: float) -> float:
        """The nats that one more unit of deviance costs: half the inverse of the dispersion."""
        return 0.5

    def excess_dispersion(self, at: Expansion) -> float:
        """How many times more the scores vary than `nats` takes them to."""
        return 1.0

    def explained(self, deviance: Any, null_deviance: float) -> Any:
        """R², or its analogue."""
        return 1 - deviance / null_deviance if null_deviance > 0 else 0 * deviance

    def reported(self) -> Array:
        """Maps the fit's outputs to those of the printed equation."""
        return np.eye(1)

    def influence(self, design: Array, eta: Array, at: Expansion) -> Array:
        """Each row's part in the score of each coefficient."""
        return (at.score[:, None, :] * design).reshape(-1, self.n)

    def precision(self, eta: Array) -> float:
        """The change in the equation's value that moves a prediction by 0.1% of the target's SD."""
        return 2e-4

    def baseline(self, eta: Array, centre: float) -> BaselineHazard | None:
        return None

    def informative(self) -> Array:
        """Marks the rows that the likelihood depends on."""
        return np.ones(self.n, dtype=bool)

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        """Minus twice the log-likelihood, the parameters and the observations, as R's AIC and BIC count them."""
        return deviance, n_coefficients, self.n

    def agreement(self, linear: Array) -> float:
        """The share of pairs of rows that `linear` puts in the right order, or NaN if none can be compared."""
        raise NotImplementedError
