"""Measurements, by least squares."""

from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import Array
from .family import CRITERIA, Family
from .outcome import Expansion, Outcome


class Gaussian(Outcome):
    quadratic = measured = has_free_scale = True

    def expand(self, eta: Array) -> Expansion:
        error = self._target - eta
        score = self.weight * error
        return Expansion(float(score[0] @ error[0]), score, self.weight)

    def start(self) -> float:
        return self._mean

    def nats(self, deviance: Any) -> Any:
        return self.n / 2 * np.log(np.maximum(deviance, 0) + self._rounding)

    def nats_slope(self, deviance: float) -> float:
        return self.n / 2 / (max(deviance, 0) + self._rounding)

    def dispersion(self, at: Expansion, spare: int) -> float:
        return max(at.deviance / spare, 1e-300)

    def precision(self, eta: Array) -> float:
        return 1e-3 * float(self.y.std())

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        misfit = self.n * (np.log(2 * np.pi * deviance / self.n) + 1) - self._log_weight
        return misfit, n_coefficients + 1, self.n

    @cached_property
    def _log_weight(self) -> float:
        return float(np.log(self.weight).sum())

    @cached_property
    def _target(self) -> Array:
        return self.y - self.offset

    @cached_property
    def _mean(self) -> float:
        return float(self.weight @ self._target) / self.n

    @cached_property
    def _rounding(self) -> float:
        """Error below this is rounding, which no term should be paid for fitting."""
        return 1e-13 * float(self.weight @ (self._target - self._mean) ** 2) + 1e-300


class GaussianFamily(Family):
    name, likelihood, r_family, is_default = "gaussian", Gaussian, ("gaussian", "identity"), True
    metrics, outer_metric = (*CRITERIA, "deviance", "rmse"), "rmse"
    left_side = latex_left_side = effect_scale = "{target}"
    fit_measure = "R²"

    def variance(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def row_deviances(self, y: Array, mean: Array) -> Array:
        return (y - mean) ** 2


FAMILY = GaussianFamily()
