"""Three or more classes, with a score for each."""

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from scipy.special import softmax

from ..base.arrays import Array
from ..errors import InputError
from .family import CLASSES, Family
from .outcome import Expansion, Outcome


class Multinomial(Outcome):
    """Class scores are orthonormal contrasts, so that no class is a reference. `order` has each class's code."""

    has_known_variance = True
    trial_ridge = 0.1

    def __init__(self, y: Array, weight: Array | None, offset: Array | None, order: Array) -> None:
        super().__init__(y, weight, offset)
        self.order, self.outputs = order, len(order) - 1
        self.contrasts = helmert(len(order))

    def _like(self, y: Array, weight: Array, offset: Array) -> Outcome:
        return Multinomial(y, weight, offset, self.order)

    @property
    def n_effective(self) -> int:
        return int(self.n - np.bincount(self.y).max())

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        return deviance, n_coefficients * self.outputs, self.n

    @property
    def given_y(self) -> Array:
        return np.argsort(self.order)[self.y]

    def reported(self) -> Array:
        return self.contrasts.T[self.order]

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


class MultinomialFamily(Family):
    name, target, is_default = "multinomial", CLASSES, True
    likelihood: type[Outcome] = Multinomial
    left_side, latex_left_side = "score({label})", r"\mathrm{{score}}({label})"
    effect_scale, returns = "score", "a probability for each class"
    ratio = "odds ratio"
    python_mean = "np.exp(linear - np.logaddexp.reduce(linear, axis=1, keepdims=True))"
    r_mean = "odds <- exp(linear - apply(linear, 1, max))\n  odds / rowSums(odds)"
    residual_kinds = ("response", "deviance", "pearson")

    def takes_classes(self, n_classes: int) -> bool:
        return n_classes > 2

    def output_labels(self, classes: Array | None) -> list[str]:
        assert classes is not None
        return [str(label) for label in classes]

    def outcome(self, y: Array, weight: Array | None, offset: Array | None) -> Outcome:
        if offset is not None:
            raise InputError("`offset` cannot be used with more than two classes.", "offset")
        # Coded by first appearance, so that renaming the classes changes nothing.
        by_appearance, originals = pd.factorize(y)
        return Multinomial(by_appearance, weight, None, np.argsort(originals))

    def mean(self, linear: Array) -> Array:
        return softmax(np.ascontiguousarray(linear.T), axis=1)

    def residuals(self, kind: str, linear: Array, y: Array, weight: Array) -> Array:
        """A column for each class, except for the deviance."""
        mean = self.mean(linear)
        observed = np.where(np.isnan(y)[:, None], np.nan, y[:, None] == np.arange(mean.shape[1]))
        if kind == "deviance":
            return np.sqrt(-2 * np.log((observed * mean).sum(axis=1)) * weight)
        return (observed - mean) * (np.sqrt(weight[:, None] / (mean * (1 - mean))) if kind == "pearson" else 1)


FAMILY = MultinomialFamily()
