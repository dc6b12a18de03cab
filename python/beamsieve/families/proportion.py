"""Events out of a number of trials, by logistic regression."""

from functools import cached_property

import numpy as np
from scipy.special import expit, gammaln, log_expit, xlogy

from ..base.arrays import Array
from ..errors import InputError
from .binomial import LogitFamily
from .family import CRITERIA, TRIALS
from .outcome import Expansion, Outcome, Overdispersed
from .ranks import auc


class Proportion(Overdispersed):
    """`y` has two columns: events and failures."""

    trial_ridge = 0.02

    def expand(self, eta: Array) -> Expansion:
        linear, (events, failures) = eta[0] + self.offset, self._weighted
        hit, miss = expit(linear), expit(-linear)
        gain = events @ log_expit(linear) + failures @ log_expit(-linear)
        score = (events * miss - failures * hit)[None]
        return Expansion(2 * (self._saturated - float(gain)), score, (events + failures) * hit * miss)

    def start(self) -> float:
        events, failures = self._weighted.sum(axis=1) + 0.5
        return float(np.log(events / failures) - self.offset.mean())

    @property
    def n_effective(self) -> int:
        return int(min(self.n, *self.y.sum(axis=0)))

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        ways = gammaln(self.y.sum(axis=1) + 1) - gammaln(self.y + 1).sum(axis=1)
        return deviance - 2 * (self._saturated + float(self.weight @ ways)), n_coefficients, self.n

    def agreement(self, linear: Array) -> float:
        return auc(np.repeat([1, 0], self.n), np.tile(linear, 2), self.y.T.ravel())

    @cached_property
    def _weighted(self) -> Array:
        return self.y.T * self.weight

    @cached_property
    def _saturated(self) -> float:
        return float(xlogy(self._weighted, self.y.T / self.y.sum(axis=1)).sum())


class ProportionFamily(LogitFamily):
    name, likelihood, target, is_default = "proportion", Proportion, TRIALS, True
    metrics, outer_metric = (*CRITERIA, "deviance", "rmse", "auc"), "deviance"
    left_side, latex_left_side = "logit P({target})", r"\mathrm{{logit}}\, P({target})"
    returns = "the probability of an event in one trial"

    def outcome(self, y: Array, weight: Array | None, offset: Array | None) -> Outcome:
        if not y.any(axis=0).all():
            lacking = "failures" if y[:, 0].any() else "events"
            raise InputError(lambda say: f"{say.name('y')} has no {lacking}, so there is nothing to explain.", "y")
        return Proportion(y, weight, offset)

    def unfit_values(self, y: Array) -> str:
        is_count = (y >= 0) & (np.abs(y - y.round()) <= 1e-7)
        return "" if is_count.all() else "negative or fractional counts"

    def observed(self, y: Array) -> Array:
        return y[:, 0] / y.sum(axis=1)

    def residuals(self, kind: str, linear: Array, y: Array, weight: Array) -> Array:
        return super().residuals(kind, linear, self.observed(y), weight * y.sum(axis=1))


FAMILY = ProportionFamily()
