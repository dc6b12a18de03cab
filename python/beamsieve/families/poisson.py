"""Counts and rates, with a log link."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from ..base.arrays import Array
from .family import Family
from .outcome import Expansion, Outcome


class Poisson(Outcome):
    measured = can_explode = True
    trial_ridge = 1e-3

    def expand(self, eta: Array) -> Expansion:
        linear = eta[0] + self.offset
        expected = self.weight * np.exp(linear)
        observed = self.weight * self.y
        deviance = 2 * (self._saturated - observed @ linear + expected.sum())
        return Expansion(float(deviance), (observed - expected)[None], expected)

    def start(self) -> float:
        return float(np.log(max(self.weight @ self.y, 1e-8) / (self.weight @ np.exp(self.offset))))

    def nats(self, deviance: Any) -> Any:
        # The dispersion is profiled where it exceeds 1, so overdispersed counts buy no extra terms.
        ratio = deviance / self.n
        return self.n / 2 * np.where(ratio > 1, np.log(np.maximum(ratio, 1)), ratio - 1)

    def nats_slope(self, deviance: float) -> float:
        return 0.5 / max(deviance / self.n, 1)

    def excess_dispersion(self, at: Expansion) -> float:
        # With many zeros and a long tail, the deviance is far below Pearson's statistic.
        pearson = float((at.score**2 / (at.weight + 1e-9)).sum())
        return max(pearson / max(at.deviance, self.n), 1.0)

    def precision(self, eta: Array) -> float:
        return 1e-3 * float(self.y.std() / np.exp((eta[0] + self.offset).max()))

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        return deviance + self._constant, n_coefficients, self.n

    @cached_property
    def _constant(self) -> float:
        """Infinite unless the counts are whole."""
        y = self.y
        return np.inf if (np.abs(y - y.round()) > 1e-7).any() else -2 * float((xlogy(y, y) - y - gammaln(y + 1)).sum())

    @cached_property
    def _saturated(self) -> float:
        return float(self.weight @ (xlogy(self.y, self.y) - self.y))


class PoissonFamily(Family):
    name, likelihood, r_family = "poisson", Poisson, ("poisson", "log")
    is_non_negative = takes_exposure = True
    metrics, outer_metric = ("aic", "bic", "deviance", "rmse"), "deviance"
    left_side, latex_left_side, effect_scale = "log E[{target}]", r"\log \mathrm{{E}}[{target}]", "log rate"
    python_mean, r_mean = "np.exp(linear)", "exp(linear)"

    def mean(self, linear: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(linear[0])

    def variance(self, mean: Array) -> Array:
        return mean

    def row_deviances(self, y: Array, mean: Array) -> Array:
        return 2 * (xlogy(y, y / mean) - (y - mean))


FAMILY = PoissonFamily()
