"""Counts with variance μ + μ² / θ, and a log link. θ is profiled out at every linear predictor."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln, xlogy, zeta

from ..base.arrays import Array
from .family import LogLinkedFamily
from .outcome import Expansion, Outcome, cox_snell
from .poisson import Counts

LEAST_THETA, MOST_THETA = 1e-6, 1e6  # the second stands for a Poisson model


class NegativeBinomial(Counts):
    is_canonical = False

    def __init__(
        self, y: Array, weight: Array | None = None, offset: Array | None = None, theta: float | None = None
    ) -> None:
        super().__init__(y, weight, offset)
        self.theta = theta

    @cached_property
    def _tally(self) -> tuple[Array, Array]:
        """The distinct counts and their weights, so that the gamma functions are taken once for each."""
        counts, codes = np.unique(self.y, return_inverse=True)
        return counts, np.bincount(codes, self.weight)

    def _likeliest_theta(self, mean: Array) -> float:
        """By Newton's method on its logarithm, from the estimate by moments."""
        (counts, mass), error = self._tally, self.y - mean
        if not (excess := self.weight @ (error**2 - self.y)) > 0:
            return MOST_THETA
        theta = min(max(self.weight @ mean**2 / excess, LEAST_THETA), MOST_THETA)
        for _ in range(40):
            total = theta + mean
            slope = mass @ digamma(counts + theta) - self.n * digamma(theta)
            slope -= self.weight @ (np.log1p(mean / theta) + error / total)
            bend = mass @ zeta(2, counts + theta) - self.n * zeta(2, theta)
            bend += self.weight @ ((mean / theta + error / total) / total)
            curvature = -slope - theta * bend
            step = slope / max(curvature, abs(slope) / 2, 1e-300)
            before, theta = theta, min(max(theta * np.exp(step), LEAST_THETA), MOST_THETA)
            if not abs(theta - before) > 1e-4 * theta:
                break
        return float(theta)

    def nuisance(self, eta: Array) -> tuple[float, ...]:
        return (self.theta or self._likeliest_theta(np.exp(eta[0] + self.offset)),)

    def expand(self, eta: Array) -> Expansion:
        (counts, mass), linear = self._tally, eta[0] + self.offset
        mean = np.exp(linear)
        theta = self.theta or self._likeliest_theta(mean)
        gain = mass @ (gammaln(counts + theta) - gammaln(theta) - counts * np.log(theta))
        gain += self.weight @ (self.y * linear - (self.y + theta) * np.log1p(mean / theta))
        trust = self.weight * theta / (theta + mean)
        observed = trust * mean * (self.y + theta) / (theta + mean)
        return Expansion(
            2 * (self._saturated - float(gain)),
            (trust * (self.y - mean))[None],
            trust * mean,
            lambda design: (design * observed) @ design.T,
        )

    def explained(self, deviance: Any, null_deviance: float) -> Any:
        return cox_snell(self, deviance, null_deviance)

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        return super().criterion_parts(deviance, n_coefficients + 1)


class NegativeBinomialFamily(LogLinkedFamily):
    name, likelihood, nuisance_name = "negative_binomial", NegativeBinomial, "theta"

    def likelihood_of(self, y: Array, weight: Array | None = None, offset: Array | None = None) -> Outcome:
        return NegativeBinomial(y, weight, offset, *self.nuisance)

    def variance(self, mean: Array) -> Array:
        return mean + mean**2 / self.nuisance[0]

    def row_deviances(self, y: Array, mean: Array) -> Array:
        (theta,) = self.nuisance
        return 2 * (xlogy(y, y / mean) - (y + theta) * np.log1p((y - mean) / (mean + theta)))


FAMILY = NegativeBinomialFamily()
