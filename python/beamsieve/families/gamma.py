"""Positive amounts whose spread grows with their mean, such as costs, with a log link."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from ..base.arrays import Array
from .family import LogLinkedFamily
from .outcome import Expansion, LogLinked, pearson


class Gamma(LogLinked):
    has_free_scale, is_canonical = True, False

    def expand(self, eta: Array) -> Expansion:
        excess = self._logs - eta[0]
        ratio = np.exp(excess)
        deviance = 2 * float(self.weight @ (np.expm1(excess) - excess))
        score = (self.weight * (ratio - 1))[None]
        return Expansion(deviance, score, self.weight, lambda design: (design * (self.weight * ratio)) @ design.T)

    def start(self) -> float:
        return float(np.log(self.weight @ np.exp(self._logs) / self.n))

    def nats(self, deviance: Any) -> Any:
        return self.n / 2 * np.log(np.maximum(deviance, 0) + 1e-13 * self.n)

    def nats_slope(self, deviance: float) -> float:
        return self.n / 2 / (max(deviance, 0) + 1e-13 * self.n)

    def excess_dispersion(self, at: Expansion) -> float:
        return max(pearson(at) / (at.deviance + 1e-13 * self.n), 1.0)

    def dispersion(self, at: Expansion, spare: int) -> float:
        return max(pearson(at) / spare, 1e-300)

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        shape = self.n / np.float64(deviance)  # as R estimates it
        each = shape * (np.log(shape) - 1) - gammaln(shape) - 0.5
        return float(2 * (self.weight @ np.log(self.y) - self.n * each)), n_coefficients + 1, self.n

    @cached_property
    def _logs(self) -> Array:
        return np.log(self.y) - self.offset


class GammaFamily(LogLinkedFamily):
    name, likelihood, r_family = "gamma", Gamma, ("Gamma", "log")
    is_positive = True
    effect_scale, ratio = "log mean", "mean ratio"

    def variance(self, mean: Array) -> Array:
        return mean**2

    def row_deviances(self, y: Array, mean: Array) -> Array:
        return 2 * (y / mean - 1 - np.log(y / mean))


FAMILY = GammaFamily()
