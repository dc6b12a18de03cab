"""What the search, the screen and the refit need from a likelihood."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..base.arrays import Array, sum_by_group
from .hazard import BaselineHazard


class Coupling(Protocol):
    """How the curvature ties several outputs together."""

    def whitener(self) -> Array:
        """Makes them uncorrelated."""

    def newton_step(self, design: Array, gradient: Array, ridges: Array) -> Array:
        """Without the whole information, whose size is the square of their number."""


class Expansion(NamedTuple):
    """The deviance at a linear predictor, with the derivatives of the log-likelihood."""

    deviance: float
    score: Array  # (outputs, rows)
    weight: Array  # curvature of each row
    information: Callable[[Array], Array] | None = None  # where the curvature is not just `weight`
    coupling: Coupling | None = None


class Outcome:
    """A target with its weights and offset. Subclasses supply the likelihood."""

    outputs = 1
    quadratic = False  # one Newton step is exact
    measured = False  # the target is a magnitude, which can be mistyped
    can_explode = False  # the mean is exponential in the terms, so one far row can cost more than all the rest
    has_known_variance = False  # given the mean, as labels have
    has_free_scale = False  # its dispersion is always estimated, so quantiles are Student's
    has_intercept = True  # or a baseline hazard or cutpoints take its part, and the likelihood ignores it
    is_canonical = True  # or `weight` is the expected curvature, and `information` the observed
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

    def dispersion(self, at: Expansion, spare: int) -> float:
        """What the inverse information is multiplied by to give a covariance, with `spare` degrees of freedom."""
        return 1.0

    @property
    def n_effective(self) -> int:
        """What limits the number of coefficients: the rows, the events, or the rows outside the commonest class."""
        return self.n

    def nuisance(self, eta: Array) -> tuple[float, ...]:
        """The parameters that `expand` profiles out and that predictions or residuals need."""
        return ()

    def explained(self, deviance: Any, null_deviance: float) -> Any:
        """R², or its analogue."""
        return 1 - deviance / null_deviance if null_deviance > 0 else 0 * deviance

    def reported(self) -> Array:
        """Maps the fit's outputs to those of the printed equation."""
        return np.eye(1)

    @property
    def given_y(self) -> Array:
        """The target as it was given, whatever codes the likelihood uses."""
        return self.y

    def influence(self, design: Array, eta: Array, at: Expansion) -> Array:
        """Each row's part in the score of each coefficient."""
        return (at.score[:, None, :] * design).reshape(-1, self.n)

    def precision(self, eta: Array) -> float:
        """The change in the equation's value that moves a prediction by 0.1% of the target's SD."""
        return 2e-4

    def baseline(self, eta: Array, centre: float, strata: Sequence[str] = ()) -> BaselineHazard | None:
        return None

    def informative(self) -> Array:
        """Marks the rows that the likelihood depends on."""
        return np.ones(self.n, dtype=bool)

    @property
    def strata(self) -> Array | None:
        """Each row's code from 0, if there are several."""
        return None

    def within_strata(self, values: Array, weight: Array) -> Array:
        """Less each stratum's mean, which its own baseline takes up."""
        if (strata := self.strata) is None:
            return values
        return values - (sum_by_group(values * weight, strata) / (sum_by_group(weight, strata) + 1e-300))[..., strata]

    def absorbs(self, values: Array) -> Array:
        """Marks the rows of `values` that the likelihood cannot see, since they are constant in each stratum."""
        return np.zeros(len(values), dtype=bool)

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        """Minus twice the log-likelihood, the parameters and the observations, as R's AIC and BIC count them."""
        return deviance, n_coefficients, self.n

    def agreement(self, linear: Array) -> float:
        """The share of pairs of rows that `linear` puts in the right order, or NaN if none can be compared."""
        raise NotImplementedError


class Overdispersed(Outcome):
    """Counts whose dispersion is profiled where it exceeds 1, so that overdispersion buys no extra terms."""

    def nats(self, deviance: Any) -> Any:
        ratio = deviance / self.n
        return self.n / 2 * np.where(ratio > 1, np.log(np.maximum(ratio, 1)), ratio - 1)

    def nats_slope(self, deviance: float) -> float:
        return 0.5 / max(deviance / self.n, 1)

    def excess_dispersion(self, at: Expansion) -> float:
        # With many zeros and a long tail, the deviance is far below Pearson's statistic.
        return max(pearson(at) / max(at.deviance, self.n), 1.0)

    def dispersion(self, at: Expansion, spare: int) -> float:
        return max(pearson(at) / spare, 1.0)


class LogLinked(Outcome):
    """A magnitude whose mean is the exponential of the equation."""

    measured = can_explode = True

    def start(self) -> float:
        return float(np.log(max(self.weight @ self.y, 1e-8) / (self.weight @ np.exp(self.offset))))

    def precision(self, eta: Array) -> float:
        return 1e-3 * float(self.y.std() / np.exp((eta[0] + self.offset).max()))


def against_first(slopes: Array) -> Array:
    """Several classes' scores as log odds against the first class."""
    return slopes if len(slopes) == 1 else slopes[1:] - slopes[0]


def pearson(at: Expansion) -> float:
    return float((at.score**2 / (at.weight + 1e-9)).sum())


def cox_snell(outcome: Outcome, deviance: Any, null_deviance: float) -> Any:
    """R² for a likelihood that has no saturated model."""
    return 1 - np.exp((deviance - null_deviance) / outcome.n)
