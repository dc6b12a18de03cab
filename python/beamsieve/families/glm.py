"""Gaussian, Poisson, binomial and multinomial likelihoods."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit, xlogy

from ..arrays import Array
from .base import Expansion, Outcome


class Gaussian(Outcome):
    name = "gaussian"
    quadratic = measured = shrinkable = True

    def expand(self, eta: Array) -> Expansion:
        error = self._target - eta
        score = self.weight * error
        return Expansion(float(score[0] @ error[0]), score, self.weight)

    def start(self) -> float:
        return self._mean

    def nats(self, deviance: Any) -> Any:
        return self.n / 2 * np.log(np.maximum(deviance, 0) + self._rounding)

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


class Poisson(Outcome):
    name = "poisson"
    measured = True
    steadying = 1e-3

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

    @cached_property
    def _saturated(self) -> float:
        return float(self.weight @ (xlogy(self.y, self.y) - self.y))


class Binomial(Outcome):
    name = "binomial"
    shrinkable = True
    steadying = 0.02

    def expand(self, eta: Array) -> Expansion:
        margin = (eta[0] + self.offset) * self._sign
        miss = expit(-margin)
        loss = np.maximum(-margin, 0) - np.log(np.maximum(miss, 1 - miss))
        weighted = self.weight * miss
        return Expansion(2 * float(self.weight @ loss), (weighted * self._sign)[None], weighted * (1 - miss))

    def start(self) -> float:
        events = float(self.weight @ self.y)
        return float(np.log((events + 0.5) / (self.n - events + 0.5)) - self.offset.mean())

    @cached_property
    def _sign(self) -> Array:
        return 2.0 * self.y - 1


class Multinomial(Outcome):
    """Class scores are orthonormal contrasts, so that no class is a reference."""

    name = "multinomial"
    shrinkable = True
    steadying = 0.1

    def __init__(self, y: Array, weight: Array | None, offset: Array | None, n_classes: int) -> None:
        super().__init__(y, weight, offset)
        self.outputs = n_classes - 1
        self.contrasts = helmert(n_classes)

    def _like(self, y: Array, weight: Array, offset: Array) -> Outcome:
        return Multinomial(y, weight, offset, self.outputs + 1)

    def expand(self, eta: Array) -> Expansion:
        scores = self.contrasts.T @ eta
        scores -= scores.max(axis=0)
        p = np.exp(scores)
        mass = p.sum(axis=0)
        p /= mass
        deviance = 2 * float(self.weight @ (np.log(mass) - scores[self.y, np.arange(self.n)]))
        mean = self.contrasts @ p
        weighted = p * self.weight
        weight = self.weight * (1 - (p * p).sum(axis=0)) / self.outputs + 1e-12

        def information(design: Array) -> Array:
            size = self.outputs * len(design)
            blocks = (weighted[:, None, :] * design).reshape(-1, self.n) @ design.T
            pairs = np.einsum("ak,bk->abk", self.contrasts, self.contrasts)
            own = (pairs @ blocks.reshape(len(p), -1)).reshape(self.outputs, self.outputs, *[len(design)] * 2)
            shared = ((mean * np.sqrt(self.weight))[:, None, :] * design).reshape(size, self.n)
            return own.transpose(0, 2, 1, 3).reshape(size, size) - shared @ shared.T

        average = (self.contrasts * weighted.sum(axis=1)) @ self.contrasts.T - (mean * self.weight) @ mean.T
        sizes, axes = np.linalg.eigh(average / weight.sum())
        whiten = (axes / np.sqrt(np.maximum(sizes, 0.02))) @ axes.T
        score = (self.contrasts[:, self.y] - mean) * self.weight
        return Expansion(deviance, score, weight, information, whiten)
