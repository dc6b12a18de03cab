"""Scores predictions of rows that a model did not see, with intervals from a bootstrap of those rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit, stdtrit

from ..base.arrays import Array
from ..families.cox import EVENT, START, STRATUM, TIME, Cox, staggered, survival_concordance
from ..families.family import NUMBER, SURVIVAL
from ..families.newton import fit_model, with_intercept
from ..families.outcome import Outcome
from ..families.proportion import Proportion
from ..families.ranks import auc
from ..families.registry import FAMILIES
from ..model import Model
from ..output.calibration import answers, questions, wilson

DRAWS = 200
MOST_DRAWN = 4_000  # more units are bootstrapped through this many, and the variance scaled down
SLOPE, INTERCEPT = "calibration_slope", "calibration_intercept"
RANGES = {"r2": (-np.inf, 1), "rmse": (0, np.inf), "auc": (0, 1), "brier": (0, 1), "concordance": (0, 1)}


class Predictions(NamedTuple):
    """Arrays of shape (parts, rows)."""

    response: Array  # as from `answers`, or survival at each horizon
    link: Array  # on the equation's scale, with any offset; for survival, the log of the events expected
    spread: Array  # the link without the offset, and less its mean in the training rows
    folds: Array  # ranks are compared only within a fold, since each has its own model

    def take(self, rows: Array) -> "Predictions":
        return Predictions(*(part[:, rows] for part in self))


def predictions(model: Model, values: Array, y: Array, offset: Array, horizons: Array) -> Predictions:
    """From the terms' values. One outside its domain takes its training mean."""

    def linked(linear: Array) -> Array:
        return linear if model.classes is None else logit(answers(model, linear).clip(1e-12, 1 - 1e-12))

    typical = model.term_summary[1][:, None]
    plain = model.linear(np.where(np.isfinite(values), values, typical), np.zeros(len(y)))
    linear, spread = plain + offset, linked(plain) - linked(model.linear(typical, [0.0]))
    folds = np.zeros((1, len(y)), dtype=int)
    if model.family.target != SURVIVAL:
        return Predictions(answers(model, linear), linked(linear), spread, folds)
    times = np.column_stack([staggered(y)[:, [START, TIME]], np.tile(horizons, (len(y), 1))])
    hazard = model.cumulative_hazard(linear, times, y[:, STRATUM] if model.strata else None).T
    return Predictions(np.exp(-hazard[2:]), np.log(hazard[1:2] - hazard[:1]), spread, folds)


@dataclass(frozen=True)
class Scorer:
    """The rows to score on."""

    model: Model
    y: Array
    weight: Array
    offset: Array
    units: Array | None  # rows that share a code are drawn together
    calibrates: bool = True  # or the slope and the intercept, which each take a fit, are NaN

    def _slope(self, outcome: Outcome, spread: Array) -> float:
        if not (self.calibrates and np.ptp(spread) > 1e-9 * np.abs(spread).max()):
            return np.nan
        size = spread.std()
        return float(fit_model(outcome, with_intercept(spread[None] / size), tolerance=1e-6).coef[0, 1] / size)

    def _intercept(self, outcome: Outcome) -> float:
        ones = np.ones((1, outcome.n))
        return float(fit_model(outcome, ones, tolerance=1e-6).coef[0, 0]) if self.calibrates else np.nan

    def _of_numbers(self, found: Predictions, y: Array, weight: Array, offset: Array) -> dict[str, float]:
        likelihood = FAMILIES[self.model.family.name].likelihood
        error, variance = (
            np.average((y - mean) ** 2, weights=weight) for mean in (found.response[0], y @ weight / weight.sum())
        )
        return {
            "r2": 1 - error / variance,
            "rmse": np.sqrt(error),
            SLOPE: self._slope(likelihood(y, weight, offset), found.spread[0]),
            INTERCEPT: self._intercept(likelihood(y, weight, found.link[0])),
        }

    def _of_survival(self, found: Predictions, y: Array, weight: Array, offset: Array) -> dict[str, float]:
        within = staggered(y, found.folds[0]) if np.ptp(found.folds) else y
        mass = weight * ~np.isnan(found.link[0])  # a new stratum has no baseline
        concordance = survival_concordance(within, found.spread[0] + offset, weight)
        return {
            "concordance": concordance,
            SLOPE: np.nan if np.isnan(concordance) else self._slope(Cox(within, weight, offset), found.spread[0]),
            INTERCEPT: np.log(mass @ y[:, EVENT] / (mass @ np.nan_to_num(np.exp(found.link[0])))),
        }

    def _of_events(self, found: Predictions, y: Array, weight: Array, offset: Array) -> dict[str, float]:
        """Means over the questions that the model answers."""
        scores, is_yes, folds = [], np.repeat([1, 0], len(y)), np.tile(found.folds[0], 2)
        for (_, yes, no), risk, link, spread in zip(questions(self.model, y), *found[:3]):
            counts, mass = np.column_stack([yes, no]), np.append(yes * weight, no * weight)
            if counts.any(axis=0).all():
                scores.append(
                    [
                        auc(is_yes, np.tile(link, 2), mass, folds),
                        np.average((is_yes - np.tile(risk, 2)) ** 2, weights=mass),
                        self._slope(Proportion(counts, weight, offset), spread),
                        self._intercept(Proportion(counts, weight, link)),
                    ]
                )
        return dict(zip(("auc", "brier", SLOPE, INTERCEPT), finite_mean(np.reshape(scores, (-1, 4)))))

    def measure(self, found: Predictions, rows: Array) -> dict[str, float]:
        """On those of `rows` that were predicted."""
        rows = rows[found.folds[0, rows] >= 0]
        kinds = {NUMBER: self._of_numbers, SURVIVAL: self._of_survival}
        measure = kinds.get(self.model.family.target, self._of_events)
        return measure(found.take(rows), self.y[rows], self.weight[rows], self.offset[rows])

    def table(
        self, repeats: Sequence[Predictions], level: float, seed: int, gains: pd.Series | None = None
    ) -> pd.DataFrame:
        """Each draw takes another repeat's predictions, so that the intervals hold the luck of the folds too.

        An interval also stretches by its score's gain from fitting all the rows.
        """
        everything, rng = np.arange(len(self.y)), np.random.default_rng(seed)
        units = everything if self.units is None else np.unique(self.units, return_inverse=True)[1]
        n_units = int(units.max()) + 1
        own, size = pd.DataFrame([self.measure(found, everything) for found in repeats]), min(n_units, MOST_DRAWN)
        drawn = (
            np.repeat(everything, np.bincount(rng.integers(0, n_units, size), minlength=n_units)[units])
            for _ in range(DRAWS)
        )
        draws = pd.DataFrame([self.measure(repeats[k % len(repeats)], rows) for k, rows in enumerate(drawn)])
        quantile = stdtrit(max(n_units - 1, 1), (1 + level) / 2) * np.sqrt(size / max(n_units - 1, 1))
        kinds = self.model.family.kinds(self.y)
        fewest = n_units if kinds is None else min(n_units, int((kinds != np.median(kinds)).sum()) + 1)
        # Refits share most of their rows, so how they differ counts folds - 1 times, as in a jackknife: once in draws.
        more = max(int(repeats[0].folds.max()) - 1, 0) * len(own) / max(len(own) - 1, 1) * (n_units - 1) / size
        records = []
        for metric, estimate in zip(own, finite_mean(own.to_numpy())):
            low, high = _limits(
                metric, estimate, draws[metric].to_numpy(), own[metric].to_numpy(), more, quantile, fewest
            )
            if gains is not None and metric in RANGES and np.isfinite(gain := gains[metric]):
                low, high = np.clip([low + min(gain, 0), high + max(gain, 0)], *RANGES[metric])
            records.append((metric, estimate, low, high))
        return pd.DataFrame(records, columns=["metric", "estimate", "low", "high"])


def finite_mean(values: Array) -> Array:
    """Over the first axis. NaN where no value is finite."""
    is_finite = np.isfinite(values)
    return np.where(is_finite, values, 0).sum(axis=0) / np.where(is_finite.any(axis=0), is_finite.sum(axis=0), np.nan)


def _variance(draws: Array) -> float:
    return float(finite_mean((draws - finite_mean(draws)) ** 2))


def _limits(
    metric: str, estimate: float, draws: Array, repeats: Array, more: float, quantile: float, fewest: int
) -> tuple[float, float]:
    """Normal limits, on a scale on which the metric has no bound. The variance among `repeats` counts `more` times."""
    if np.isnan(estimate):
        return np.nan, np.nan
    if is_loss := metric not in ("auc", "concordance", SLOPE, INTERCEPT):
        draws, repeats = (np.log(np.maximum(1 - each if metric == "r2" else each, 1e-30)) for each in (draws, repeats))
    variance = _variance(draws) + more * _variance(repeats)
    if metric in ("auc", "concordance"):
        return wilson(estimate, variance, fewest, quantile)
    half = quantile * np.sqrt(variance)
    if not is_loss:
        return estimate - half, estimate + half
    low, high = (1 - estimate if metric == "r2" else estimate) * np.exp([-half, half])
    return (1 - high, 1 - low) if metric == "r2" else (low, high)
