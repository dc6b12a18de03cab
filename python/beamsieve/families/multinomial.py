"""Three or more classes, with a score for each."""

from typing import NamedTuple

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
        self._observed = y * self.n + np.arange(self.n)  # cells of a (classes, rows) array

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
        deviance = 2 * float(self.weight @ (np.log(mass) - scores.take(self._observed)))
        weighted = p * self.weight
        errors = -weighted
        errors.reshape(-1)[self._observed] += self.weight
        weight = (self.weight - np.einsum("kr,kr->r", weighted, p)) / self.outputs + 1e-12
        curvature = _Curvature(self.contrasts, p, weighted, weight)
        return Expansion(deviance, self.contrasts @ errors, weight, curvature.information, curvature)


class _Curvature(NamedTuple):
    """Of the log-likelihood, where the classes have the chances `p`."""

    contrasts: Array
    p: Array
    weighted: Array  # `p` times the rows' weights
    weight: Array

    def information(self, design: Array) -> Array:
        outputs, count = len(self.contrasts), len(design)
        own = (self.contrasts[:, None] * self.contrasts) @ _grams(design, self.weighted).reshape(len(self.p), -1)
        mean = self.contrasts @ np.sqrt(self.p * self.weighted)
        shared = (mean[:, None] * design).reshape(outputs * count, -1)
        return own.reshape(outputs, outputs, count, count).swapaxes(1, 2).reshape(len(shared), -1) - shared @ shared.T

    def whitener(self) -> Array:
        average = self.contrasts @ (np.diag(self.weighted.sum(axis=1)) - self.weighted @ self.p.T) @ self.contrasts.T
        sizes, axes = np.linalg.eigh(average / self.weight.sum())
        return (axes / np.sqrt(np.maximum(sizes, 0.02))) @ axes.T

    def newton_step(self, design: Array, gradient: Array, ridges: Array) -> Array:
        """By conjugate gradients, with each class's own information as a first guess."""
        from scipy.sparse.linalg import LinearOperator, cg

        own = _grams(design, self.weighted * (1 - self.p))
        inverses = np.linalg.inv(own + np.diag(ridges + 1e-10 * self.weighted.sum()))

        def times_information(flat: Array) -> Array:
            step = flat.reshape(gradient.shape)
            change = self.contrasts.T @ step @ design
            change -= np.einsum("kr,kr->r", self.p, change)
            change *= self.weighted
            return self.contrasts @ (change @ design.T) + ridges * step

        def guess(flat: Array) -> Array:
            return self.contrasts @ (inverses @ (self.contrasts.T @ flat.reshape(gradient.shape))[..., None])[..., 0]

        matrix, first = (LinearOperator((gradient.size,) * 2, each, dtype=float) for each in (times_information, guess))
        return cg(matrix, gradient.ravel(), rtol=0.01, maxiter=50, M=first)[0].reshape(gradient.shape)


def _grams(design: Array, weights: Array) -> Array:
    """The design's Gram matrix under each row of `weights`."""
    if len(weights) < len(design):
        return (weights[:, None] * design) @ design.T
    return (weights @ (design[:, None] * design).reshape(-1, design.shape[1]).T).reshape(-1, len(design), len(design))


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
