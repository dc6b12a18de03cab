"""Cox's partial likelihood for right-censored times, with Efron's treatment of ties."""

from typing import Any

import numpy as np
from scipy.special import xlogy

from ..base.arrays import Array
from ..errors import InputError
from .family import SURVIVAL, Family
from .outcome import BaselineHazard, Expansion, Outcome
from .ranks import concordance


class Cox(Outcome):
    """`y` has two columns: time, and 1 for an event or 0 for censoring."""

    is_sum_over_rows = False
    trial_ridge = 1e-3

    def __init__(self, y: Array, weight: Array | None = None, offset: Array | None = None) -> None:
        super().__init__(y, weight, offset)
        time, self.event = y[:, 0], y[:, 1]
        # Latest first, so that each risk set is a prefix.
        self._order = np.argsort(-time, kind="stable")
        self._deaths = self._order[self.event[self._order] > 0]
        self._first = np.flatnonzero(np.diff(time[self._deaths], prepend=np.inf))
        tied = np.diff(self._first, append=len(self._deaths))
        self._tie = np.repeat(np.arange(len(tied)), tied)
        self._fraction = (np.arange(len(self._deaths)) - self._first[self._tie]) / tied[self._tie]
        self._share = (self._by_tie(self.weight[self._deaths]) / tied)[self._tie]
        self.event_times = time[self._deaths][self._first][::-1]
        self._last_at_risk = np.searchsorted(-time[self._order], -time[self._deaths], side="right") - 1
        self._events_passed = np.searchsorted(self.event_times, time, side="right")

    def _by_tie(self, values: Array) -> Array:
        return np.add.reduceat(values, self._first, axis=-1) if len(self._first) else values

    def _at_risk(self, values: Array) -> Array:
        """For each death, the sum over its risk set, less Efron's share of the tied deaths."""
        sums = np.cumsum(values.take(self._order, axis=-1), axis=-1).take(self._last_at_risk, axis=-1)
        if len(self._first) < len(self._deaths):
            sums -= self._fraction * self._by_tie(values.take(self._deaths, axis=-1)).take(self._tie, axis=-1)
        return sums

    def _hazard(self, jumps: Array) -> Array:
        """Running totals of per-death `jumps` over the event times, starting from zero."""
        running = np.cumsum(self._by_tie(jumps)[..., ::-1], axis=-1)
        return np.concatenate([np.zeros((*jumps.shape[:-1], 1)), running], axis=-1)

    def _accumulated(self, jumps: Array) -> Array:
        """For each row, the total of per-death `jumps` while it was at risk."""
        sums = self._hazard(jumps)[..., self._events_passed]
        sums[..., self._deaths] -= self._by_tie(self._fraction * jumps)[..., self._tie]
        return sums

    def _risks(self, eta: Array) -> tuple[Array, Array, Array]:
        linear = eta[0] + self.offset
        linear = np.maximum(linear - linear.max(), -600)
        risk = self.weight * np.exp(linear)
        return linear, risk, self._at_risk(risk)

    def expand(self, eta: Array) -> Expansion:
        linear, risk, denominator = self._risks(eta)
        observed = self.weight * self.event
        expected = risk * self._accumulated(self._share / denominator)
        deviance = 2 * float(self._share @ np.log(denominator) - observed @ linear)

        def information(design: Array) -> Array:
            means = self._at_risk(design * risk) * (np.sqrt(self._share) / denominator)
            matrix = (design * expected) @ design.T - means @ means.T
            # The likelihood ignores the intercept, so pin it.
            matrix[0, 0] += self.n
            return matrix

        return Expansion(deviance, (observed - expected)[None], expected, information)

    def influence(self, design: Array, eta: Array, at: Expansion) -> Array:
        """Score residuals, after Lin and Wei (1989)."""
        _, risk, denominator = self._risks(eta)
        means = self._at_risk(design * risk) / denominator
        residuals = design * at.score + risk * self._accumulated(means * self._share / denominator)
        tie_means = self._by_tie(means) / np.bincount(self._tie)
        residuals[:, self._deaths] -= self.weight[self._deaths] * tie_means[:, self._tie]
        return residuals

    def baseline(self, eta: Array, centre: float) -> BaselineHazard:
        _, _, denominator = self._risks(eta)
        hazard = self._hazard(self._share / denominator)[1:] * np.exp(-(eta[0] + self.offset).max())
        return BaselineHazard(self.event_times.tolist(), hazard.tolist(), centre)

    def informative(self) -> Array:
        return self.y[:, 0] >= self.event_times[0]

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        return deviance, n_coefficients - 1, int(self.event.sum())

    def agreement(self, linear: Array) -> float:
        return concordance(self.y[:, 0], self.event, linear)

    def explained(self, deviance: Any, null_deviance: float) -> Any:
        return 1 - np.exp((deviance - null_deviance) / self.n)


class CoxFamily(Family):
    name, likelihood, target, is_default, has_intercept = "cox", Cox, SURVIVAL, True, False
    metrics, outer_metric = ("aic", "bic", "deviance", "concordance"), "concordance"
    settled_range = 18.0  # coxph stops after 20 steps
    left_side, latex_left_side = "log relative hazard", r"\log(h / h_0)"
    effect_scale, returns = "log hazard", "the log relative hazard"
    residual_kinds = ("martingale", "deviance")

    def outcome(self, y: Array, weight: Array | None, offset: Array | None) -> Outcome:
        if not y[:, 1].any():
            raise InputError(lambda say: f"{say.name('y')} has no events: every time is censored.", "y")
        return Cox(y, weight, offset)

    def residuals(self, kind: str, linear: Array, y: Array, weight: Array) -> Array:
        outcome = Cox(y, weight)
        martingale, event = outcome.expand(linear).score[0] / outcome.weight, outcome.event
        if kind == "martingale":
            return martingale
        return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + xlogy(event, event - martingale)), 0))


FAMILY = CoxFamily()
