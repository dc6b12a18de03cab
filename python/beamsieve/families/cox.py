"""Cox's partial likelihood for right-censored times, with Efron's treatment of ties."""

from typing import Any

import numpy as np

from ..arrays import Array
from .base import Expansion, Outcome


class Cox(Outcome):
    """`y` has two columns: time, and 1 for an event or 0 for censoring."""

    name = "cox"
    steadying = 1e-3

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

    def score_residuals(self, design: Array, eta: Array) -> Array:
        """Each row's influence on the score, after Lin and Wei (1989)."""
        _, risk, denominator = self._risks(eta)
        means = self._at_risk(design * risk) / denominator
        residuals = design * self.expand(eta).score + risk * self._accumulated(means * self._share / denominator)
        tie_means = self._by_tie(means) / np.bincount(self._tie)
        residuals[:, self._deaths] -= self.weight[self._deaths] * tie_means[:, self._tie]
        return residuals

    def cumulative_hazard(self, eta: Array) -> Array:
        """The cumulative hazard at `event_times` of a row whose linear predictor is zero."""
        _, _, denominator = self._risks(eta)
        return self._hazard(self._share / denominator)[1:] * np.exp(-(eta[0] + self.offset).max())

    def explained(self, deviance: Any, null_deviance: float) -> Any:
        return 1 - np.exp((deviance - null_deviance) / self.n)


def concordance(time: Array, event: Array, risk: Array) -> float:
    """Harrell's C: the share of comparable pairs in which the higher risk fails first; ties count half."""
    # A censored time outlasts a death at the same time, and tied deaths are not comparable.
    moment = 2 * np.unique(time, return_inverse=True)[1] + (event == 0)
    span = moment.max() + 1
    rank = np.unique(risk, return_inverse=True)[1]
    dead = event > 0

    def later(key: Array, wanted: Array, among: Array) -> int:
        """Pairs of a death in `among` and a later row whose `key` is the death's `wanted`."""
        ordered = np.sort(key * span + moment)
        start = wanted[among] * span
        found = np.searchsorted(ordered, start + span) - np.searchsorted(ordered, start + moment[among], "right")
        return int(found.sum())

    pairs = later(0 * rank, 0 * rank, dead)
    # A lower rank shares the death's leading bits, then has a 0 where the death has a 1.
    lower = sum(
        later(rank >> bit, (rank >> bit) - 1, dead & ((rank >> bit) % 2 == 1))
        for bit in range(int(rank.max()).bit_length())
    )
    return (lower + later(rank, rank, dead) / 2) / pairs if pairs else float("nan")


def with_ties_mended(time: Array, as_in_r: bool = False) -> Array:
    """Times that differ only by rounding error, as `0.3 - 0.1` and `0.2` do, made equal.

    The error is judged against the time itself. `coxph` judges it against the mean time, and against 1.
    """
    distinct = np.unique(time[np.isfinite(time)])
    if len(distinct) < 2:
        return time
    scale = max(np.abs(distinct).mean(), 1.0) if as_in_r else np.abs(distinct[1:])
    is_new = np.append(True, np.diff(distinct) > np.sqrt(np.finfo(float).eps) * scale)
    firsts = distinct[is_new]
    return time if is_new.all() else np.where(np.isnan(time), time, firsts[np.searchsorted(firsts, time, "right") - 1])
