"""What the search, the screen and the refit need from a likelihood."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array


class Expansion(NamedTuple):
    """The deviance at a linear predictor, with the derivatives of the log-likelihood."""

    deviance: float
    score: Array  # (outputs, rows)
    weight: Array  # curvature of each row
    information: Callable[[Array], Array] | None = None  # where the curvature is not just `weight`
    whiten: Array | None = None  # makes several outputs uncorrelated


class Outcome:
    """A target with its weights and offset. Subclasses supply the likelihood."""

    name = ""
    outputs = 1
    quadratic = False  # one Newton step is exact
    measured = False  # the target is a magnitude, which can be mistyped
    shrinkable = False
    steadying = 0.0  # ridge that keeps trial fits finite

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

    def explained(self, deviance: Any, null_deviance: float) -> Any:
        """R², or its analogue."""
        return 1 - deviance / null_deviance if null_deviance > 0 else 0 * deviance
