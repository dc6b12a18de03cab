"""Cox's partial likelihood, with strata, delayed entry and Efron's treatment of ties."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import xlogy

from ..base.arrays import Array, weighted_gram
from ..errors import InputError
from .family import CRITERIA, SURVIVAL, Family
from .hazard import BaselineHazard
from .outcome import Expansion, Outcome, cox_snell
from .ranks import concordance

TIME, EVENT, START, STRATUM = range(4)  # the columns of a target, which may lack the last two


def survival_columns(times: Array, event: Array) -> Array:
    """From a column of times, or one of starts and one of stops."""
    *start, stop = times.T
    return np.column_stack([stop, event, *start, *[np.zeros(len(stop))] * len(start)])


def staggered(y: Array, strata: Array | None = None) -> Array:
    """The target with all four columns, and with `strata` dividing any that it has."""
    whole = y.copy()
    if y.shape[1] == 2:
        whole = np.column_stack([y, np.full(len(y), np.fmin.reduce(y[:, TIME], initial=0.0) - 1), np.zeros(len(y))])
    if strata is not None:
        whole[:, STRATUM] = whole[:, STRATUM] * (strata.max() + 1) + strata
    return whole


def on_one_axis(y: Array) -> tuple[Array, Array | None]:
    """Each row's end and start, with the strata laid one after another so that no risk set spans two."""
    if y.shape[1] == 2:
        return y[:, TIME], None
    times, places = np.unique(y[:, [TIME, START]].T.ravel(), return_inverse=True)
    ends, starts = places.reshape(2, -1) + y[:, STRATUM] * len(times)
    return ends, starts


def has_sets_of_several_cases(y: Array) -> bool:
    """Whether every row has one time, as in a matched study, and some stratum has more than one event."""
    return not np.ptp(y[:, TIME]) and bool(np.bincount(y[:, STRATUM].astype(int), y[:, EVENT]).max() > 1)


def survival_concordance(y: Array, risk: Array, weight: Array | None = None) -> float:
    time, start = on_one_axis(y)
    return concordance(time, y[:, EVENT], risk, start, weight)


class Cox(Outcome):
    """`y` has each row's time, 1 for an event or 0 for censoring, and perhaps its start and its stratum's code."""

    has_intercept = is_sum_over_rows = False
    trial_ridge = 1e-3

    def __init__(self, y: Array, weight: Array | None = None, offset: Array | None = None) -> None:
        super().__init__(y, weight, offset)
        (time, start), self.event = on_one_axis(y), y[:, EVENT]
        # Latest first, so that each risk set is a prefix, less a prefix of the rows yet to start.
        self._order = np.argsort(-time, kind="stable")
        self._deaths = self._order[self.event[self._order] > 0]
        self._first = np.flatnonzero(np.diff(time[self._deaths], prepend=np.inf))
        tied = np.diff(self._first, append=len(self._deaths))
        self._tie = np.repeat(np.arange(len(tied)), tied)
        self._fraction = (np.arange(len(self._deaths)) - self._first[self._tie]) / tied[self._tie]
        self._share = (self._by_tie(self.weight[self._deaths]) / tied)[self._tie]
        event_times = time[self._deaths][self._first][::-1]
        self._n_at_risk = np.searchsorted(-time[self._order], -time[self._deaths], side="right")
        self._events_passed = np.searchsorted(event_times, time, side="right")
        self._is_staggered = start is not None
        if start is not None:
            self._entries = np.argsort(-start, kind="stable")
            self._n_waiting = np.searchsorted(-start[self._entries], -time[self._deaths], side="right")
            self._events_missed = np.searchsorted(event_times, start, side="right")
            self._stratum_starts = np.flatnonzero(np.diff(y[self._order, STRATUM], prepend=np.inf))
            self._stratum = np.unique(-y[:, STRATUM], return_inverse=True)[1]

    def _by_tie(self, values: Array) -> Array:
        return np.add.reduceat(values, self._first, axis=-1) if len(self._first) else values

    def _running(self, values: Array) -> Array:
        """Totals from zero. Where two are to be subtracted, they have extended precision."""
        totals = np.zeros((*values.shape[:-1], values.shape[-1] + 1), np.longdouble if self._is_staggered else float)
        np.cumsum(values, axis=-1, dtype=totals.dtype, out=totals[..., 1:])
        return totals

    def _at_risk(self, values: Array) -> Array:
        """For each death, the sum over its risk set, less Efron's share of the tied deaths."""
        sums = self._running(values.take(self._order, axis=-1)).take(self._n_at_risk, axis=-1)
        if self._is_staggered:
            waiting = self._running(values.take(self._entries, axis=-1)).take(self._n_waiting, axis=-1)
            sums = (sums - waiting).astype(float)
        if len(self._first) < len(self._deaths):
            sums -= self._fraction * self._by_tie(values.take(self._deaths, axis=-1)).take(self._tie, axis=-1)
        return sums

    def _accumulated(self, jumps: Array) -> Array:
        """For each row, the total of per-death `jumps` while it was at risk."""
        hazard = self._running(self._by_tie(jumps)[..., ::-1])
        sums = hazard[..., self._events_passed]
        if self._is_staggered:
            sums = (sums - hazard[..., self._events_missed]).astype(float)
        sums[..., self._deaths] -= self._by_tie(self._fraction * jumps)[..., self._tie]
        return sums

    def _risks(self, eta: Array) -> tuple[Array, Array, Array]:
        """The linear predictor less its stratum's highest, the weighted risks, and their sum at each death."""
        linear = eta[0] + self.offset
        if not self._is_staggered:
            linear = linear - linear.max()
            return linear, (risk := self.weight * np.exp(np.maximum(linear, -600))), self._at_risk(risk)
        linear = linear - np.maximum.reduceat(linear[self._order], self._stratum_starts)[self._stratum]
        risk = self.weight * np.exp(np.maximum(linear, -600))
        # A sum that is lost in rounding must err upwards, or a wild fit would seem a good one.
        return linear, risk, np.maximum(self._at_risk(risk), float(np.finfo(np.longdouble).eps) * 100 * risk.sum())

    def expand(self, eta: Array) -> Expansion:
        linear, risk, denominator = self._risks(eta)
        observed = self.weight * self.event
        expected = risk * self._accumulated(self._share / denominator)
        deviance = 2 * float(self._share @ np.log(denominator) - observed @ linear)

        def information(design: Array) -> Array:
            means = self._at_risk(design * risk) * (np.sqrt(self._share) / denominator)
            matrix = weighted_gram(design, expected) - means @ means.T
            # The likelihood ignores the intercept, so pin it.
            matrix[0, 0] += self.n
            return matrix

        return Expansion(deviance, (observed - expected)[None], expected, information)

    def influence(self, design: Array, eta: Array, at: Expansion) -> Array:
        """Score residuals, after Lin and Wei (1989)."""
        _, risk, denominator = self._risks(eta)
        means = self._at_risk(design * risk) / denominator
        residuals = design * at.score + risk * self._accumulated(means * self._share / denominator)
        residuals[:, self._deaths] -= self.weight[self._deaths] * self._tie_means(means)
        return residuals

    def _tie_means(self, values: Array) -> Array:
        return (self._by_tie(values) / np.bincount(self._tie))[:, self._tie]

    def schoenfeld(self, design: Array, eta: Array) -> Array:
        """(terms, deaths): each death's values less their mean over its risk set, by stratum and then by time."""
        _, risk, denominator = self._risks(eta)
        residuals = design[:, self._deaths] - self._tie_means(self._at_risk(design * risk) / denominator)
        return residuals[:, np.argsort(-self._tie, kind="stable")]

    def baseline(self, eta: Array, centre: float, strata: Sequence[str] = ()) -> BaselineHazard:
        """`strata` has the label of each code."""
        relative, _, denominator = self._risks(eta)
        rows = self._deaths[self._first][::-1]
        # The typical offset joins the centre, or a large one would put the hazard out of range.
        centre += (level := float(self.offset.mean()))
        jumps = self._by_tie(self._share / denominator)[::-1] * np.exp(relative - eta[0] - self.offset + level)[rows]
        if not strata:
            return BaselineHazard(self.y[rows, TIME].tolist(), jumps.cumsum().tolist(), centre)
        sizes = np.bincount(self.y[rows, STRATUM].astype(int), minlength=len(strata))
        hazard = np.concatenate([part.cumsum() for part in np.split(jumps, sizes.cumsum()[:-1])])
        return BaselineHazard(self.y[rows, TIME].tolist(), hazard.tolist(), centre, list(strata), sizes.tolist())

    def informative(self) -> Array:
        return self._events_passed > (self._events_missed if self._is_staggered else 0)

    @property
    def strata(self) -> Array | None:
        return self._stratum if self._is_staggered and len(self._stratum_starts) > 1 else None

    def absorbs(self, values: Array) -> Array:
        if self.strata is None:
            return super().absorbs(values)
        ordered = values[:, self._order]
        low, high = (bound.reduceat(ordered, self._stratum_starts, axis=1) for bound in (np.minimum, np.maximum))
        return (low == high).all(axis=1)

    @property
    def n_effective(self) -> int:
        return len(self._deaths)

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        return deviance, n_coefficients - 1, len(self._deaths)

    def agreement(self, linear: Array) -> float:
        return survival_concordance(self.y, linear)

    def explained(self, deviance: Any, null_deviance: float) -> Any:
        return cox_snell(self, deviance, null_deviance)


class CoxFamily(Family):
    name, likelihood, target, is_default = "cox", Cox, SURVIVAL, True
    metrics, outer_metric = (*CRITERIA, "deviance", "concordance"), "concordance"
    settled_range = 18.0  # coxph stops after 20 steps
    left_side, latex_left_side = "log relative hazard", r"\log(h / h_0)"
    effect_scale, ratio, returns = "log hazard", "hazard ratio", "the log relative hazard"
    residual_kinds = ("martingale", "deviance", "score", "schoenfeld")

    def outcome(self, y: Array, weight: Array | None, offset: Array | None) -> Outcome:
        if not y[:, EVENT].any():
            raise InputError(lambda say: f"{say.name('y')} has no events: every time is censored.", "y")
        return Cox(y, weight, offset)

    def residuals(self, kind: str, linear: Array, y: Array, weight: Array) -> Array:
        outcome = Cox(y, weight)
        martingale, event = outcome.expand(linear).score[0] / outcome.weight, outcome.event
        if kind == "martingale":
            return martingale
        return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + xlogy(event, event - martingale)), 0))


FAMILY = CoxFamily()
