"""Observed against predicted, in groups of like predictions, with intervals."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from ..base.arrays import Array, sum_by_group
from ..errors import InputError
from ..families.cox import EVENT, START, TIME, staggered
from ..families.family import NUMBER, SURVIVAL, TRIALS
from ..model import Model
from ..table.read import as_numbers
from .picture import Picture

BINS = 10


class Question(NamedTuple):
    """A yes or no that a model gives a probability for, asked of each row."""

    label: str
    yes: Array  # the row's number of each answer
    no: Array


def questions(model: Model, y: Array) -> list[Question]:
    """An event, each of several classes, or being above each ordered class."""
    if model.classes is None:
        return [Question("", y[:, 0], y[:, 1])]
    if model.family.is_ordered:
        return [Question(f"> {label}", 1.0 * (y > k), 1.0 * (y <= k)) for k, label in enumerate(model.classes[:-1])]
    asked = list(enumerate(model.classes))[len(model.classes) == 2 :]
    return [Question(str(label), 1.0 * (y == k), 1.0 * (y != k)) for k, label in asked]


def answers(model: Model, linear: Array) -> Array:
    """(parts, rows): the probability of a yes to each of the `questions`, or else the mean."""
    response = model.response(linear)
    if model.classes is None:
        return response[None]
    if model.family.is_ordered:
        return response.T[:0:-1].cumsum(axis=0)[::-1]
    return response.T[len(model.classes) == 2 :]


def read_horizons(model: Model, horizon: Any, y: Array) -> Array:
    """By default the median time of the events in `y`, to two digits."""
    if model.family.target != SURVIVAL:
        if horizon is not None:
            raise InputError("`horizon` goes with survival times.", "horizon")
        return np.empty(0)
    last = min(y[:, TIME].max(), max(model.event_times) if horizon is None else np.inf)
    if horizon is None:
        return np.array([min(float(f"{np.median(y[y[:, EVENT] > 0, TIME]):.2g}"), last)])
    times = as_numbers("horizon", np.atleast_1d(horizon), np.size(horizon))
    if not (len(times) and ((times > 0) & (times <= last)).all()):
        raise InputError(f"`horizon` must be above 0 and within the follow-up, which ends at {last:g}.", "horizon")
    return times


def wilson(share: float, variance: float, fallback: float, quantile: float) -> tuple[float, float]:
    """Wilson's interval on as many rows as the variance implies, or on `fallback` where it implies none."""
    count = share * (1 - share) / variance if variance > 1e-15 and 0 < share < 1 else fallback
    pull = quantile**2 / max(count, 1e-9)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return max((share + pull / 2 - half) / (1 + pull), 0.0), min((share + pull / 2 + half) / (1 + pull), 1.0)


def _bins(values: Array) -> Iterator[Array]:
    cuts = np.quantile(values, np.linspace(0, 1, min(BINS, len(values) // 20 + 2) + 1)[1:-1])
    codes = np.searchsorted(cuts, values)
    return (np.flatnonzero(codes == code) for code in np.unique(codes))


def _mean(values: Array, weight: Array, groups: Array | None) -> tuple[float, float, int]:
    """A weighted mean, its robust variance, and the number of independent units."""
    mean = float(np.average(values, weights=weight))
    parts = sum_by_group((values - mean) * weight / weight.sum(), groups)
    return mean, float(parts @ parts) * len(parts) / max(len(parts) - 1, 1), len(parts)


def _kaplan_meier(y: Array, weight: Array, horizon: float) -> tuple[float, float, int]:
    """Survival at the horizon, Greenwood's variance, and the rows still at risk. NaN if none is followed that far."""
    y, weight = staggered(y), weight / weight.mean()
    is_death = (y[:, EVENT] > 0) & (y[:, TIME] <= horizon)
    times, codes = np.unique(y[is_death, TIME], return_inverse=True)

    def before(column: int) -> Array:
        order = np.argsort(y[:, column])
        return np.append(0.0, weight[order].cumsum())[np.searchsorted(y[order, column], times)]

    deaths, at_risk = np.bincount(codes, weight[is_death]), before(START) - before(TIME)
    survival, n_left = float(np.prod(np.maximum(1 - deaths / at_risk, 0))), int((y[:, TIME] >= horizon).sum())
    if survival < 1e-12:
        return 0.0, 0.0, len(codes)
    return survival if n_left else np.nan, survival**2 * float((deaths / at_risk / (at_risk - deaths)).sum()), n_left


def calibration_table(
    model: Model, predicted: Array, y: Array, weight: Array, groups: Array | None, horizons: Array, level: float
) -> pd.DataFrame:
    """`predicted` is as from `answers`, or for survival has a row for each horizon."""
    target, normal, records = model.family.target, float(ndtri((1 + level) / 2)), []
    asked: Sequence[Question] = () if target in (NUMBER, SURVIVAL) else questions(model, y)
    labels = [question.label for question in asked] or [f"{time:g}" for time in horizons] or [""]
    for part, (label, own) in enumerate(zip(labels, predicted)):
        known = np.flatnonzero(np.isfinite(own))
        for rows in (known[each] for each in _bins(own[known])) if len(known) else ():
            mass, units = weight[rows], None if groups is None else groups[rows]
            if target == SURVIVAL:
                observed, variance, count = _kaplan_meier(y[rows], mass, horizons[part])
                limits = wilson(observed, variance, count, normal) if count else (np.nan, np.nan)
            elif target == NUMBER:
                observed, variance, count = _mean(y[rows], mass, units)
                half = stdtrit(count - 1, (1 + level) / 2) * np.sqrt(variance)
                limits = observed - half, observed + half
            else:
                trials = (asked[part].yes + asked[part].no)[rows]
                observed, variance, count = _mean(asked[part].yes[rows] / trials, mass := mass * trials, units)
                # A few rows of many trials can agree by chance, but not more closely than the trials allow.
                least = observed * (1 - observed) / trials.sum() * (target == TRIALS)
                limits = wilson(observed, max(variance, least), trials.sum() if units is None else count, normal)
            records.append((label, len(rows), np.average(own[rows], weights=mass), observed, *limits))
    kinds = {"series": str, "n": int} | dict.fromkeys(["predicted", "observed", "low", "high"], float)
    return pd.DataFrame(records, columns=[*kinds]).astype(kinds)


def calibration_labels(model: Model, horizons: Array) -> tuple[str, str]:
    if model.family.target == SURVIVAL:
        when = f" at {horizons[0]:g}" if len(horizons) == 1 else " at each horizon"
        return f"Predicted survival{when}, by risk group", "Observed survival (Kaplan–Meier)"
    if model.family.target == NUMBER:
        return f"Predicted {model.target}, by group", f"Observed {model.target}"
    return "Predicted probability, by risk group", "Observed share"


def calibration_picture(table: pd.DataFrame, title: str, labels: tuple[str, str]) -> Picture:
    rows = table.dropna(subset="observed").rename(columns={"predicted": "x", "observed": "y"})
    return Picture("points", rows.drop(columns="n"), title, *labels)
