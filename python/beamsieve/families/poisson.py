"""Counts and rates, with a log link."""

from functools import cached_property

import numpy as np
from scipy.special import gammaln, xlogy

from ..base.arrays import Array
from .family import LogLinkedFamily
from .outcome import Expansion, LogLinked, Overdispersed


class Counts(LogLinked):
    """Its deviance is measured from the Poisson model that fits every count exactly."""

    trial_ridge = 1e-3

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        return deviance + self._constant, n_coefficients, self.n

    @cached_property
    def _constant(self) -> float:
        """Infinite unless the counts are whole."""
        is_whole = (np.abs(self.y - self.y.round()) <= 1e-7).all()
        return 2 * (float(self.weight @ gammaln(self.y + 1)) - self._saturated) if is_whole else np.inf

    @cached_property
    def _saturated(self) -> float:
        return float(self.weight @ (xlogy(self.y, self.y) - self.y))


class Poisson(Counts, Overdispersed):
    def expand(self, eta: Array) -> Expansion:
        linear = eta[0] + self.offset
        expected = self.weight * np.exp(linear)
        observed = self.weight * self.y
        deviance = 2 * (self._saturated - observed @ linear + expected.sum())
        return Expansion(float(deviance), (observed - expected)[None], expected)


class PoissonFamily(LogLinkedFamily):
    name, likelihood, r_family = "poisson", Poisson, ("poisson", "log")

    def variance(self, mean: Array) -> Array:
        return mean

    def row_deviances(self, y: Array, mean: Array) -> Array:
        return 2 * (xlogy(y, y / mean) - (y - mean))


FAMILY = PoissonFamily()
