"""Two classes, by logistic regression."""

from functools import cached_property

import numpy as np
from scipy.special import expit, rel_entr

from ..base.arrays import Array
from .family import CLASSES, CRITERIA, Family
from .outcome import Expansion, Outcome
from .ranks import auc


class Binomial(Outcome):
    has_known_variance = True
    trial_ridge = 0.02

    def expand(self, eta: Array) -> Expansion:
        margin = (eta[0] + self.offset) * self._sign
        miss = expit(-margin)
        loss = np.maximum(-margin, 0) - np.log(np.maximum(miss, 1 - miss))
        weighted = self.weight * miss
        return Expansion(2 * float(self.weight @ loss), (weighted * self._sign)[None], weighted * (1 - miss))

    def start(self) -> float:
        events = float(self.weight @ self.y)
        return float(np.log((events + 0.5) / (self.n - events + 0.5)) - self.offset.mean())

    @property
    def n_effective(self) -> int:
        return int(min(self.y.sum(), self.n - self.y.sum()))

    def agreement(self, linear: Array) -> float:
        return auc(self.y, linear)

    @cached_property
    def _sign(self) -> Array:
        return 2.0 * self.y - 1


class LogitFamily(Family):
    effect_scale, ratio = "log odds", "odds ratio"
    python_mean, r_mean = "np.exp(-np.logaddexp(0, -linear))", "1 / (1 + exp(-linear))"

    def mean(self, linear: Array) -> Array:
        return expit(linear[0])

    def variance(self, mean: Array) -> Array:
        return np.maximum(mean * (1 - mean), np.finfo(float).eps)

    def row_deviances(self, y: Array, mean: Array) -> Array:
        return 2 * (rel_entr(y, mean) + rel_entr(1 - y, 1 - mean))


class BinomialFamily(LogitFamily):
    name, likelihood, r_family, target, is_default = "binomial", Binomial, ("binomial", "logit"), CLASSES, True
    metrics, outer_metric = (*CRITERIA, "deviance", "rmse", "auc", "brier"), "auc"
    left_side, latex_left_side = "logit P({target} = {label})", r"\mathrm{{logit}}\, P({target} = {label})"
    returns = "the probability of the second class"

    def takes_classes(self, n_classes: int) -> bool:
        return n_classes == 2

    def output_labels(self, classes: Array | None) -> list[str]:
        assert classes is not None
        return [str(classes[1])]

    def outcome(self, y: Array, weight: Array | None, offset: Array | None) -> Outcome:
        return Binomial(y.astype(float), weight, offset)

    def response(self, linear: Array) -> Array:
        return np.column_stack([expit(-linear[0]), expit(linear[0])])


FAMILY = BinomialFamily()
