"""What each plot shows. Python draws it with matplotlib and R with ggplot2."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..base.arrays import Array
from ..errors import InputError
from ..families.outcome import Outcome
from ..model import Model
from ..table.containers import as_series, refuse_misaligned
from ..table.encoding import Table
from ..table.targets import class_codes, numeric_target, survival_target
from . import curve_data
from .picture import Picture, thinned

COLOURS = ("#2166ac", "#e08214", "#1b7837", "#b2182b", "#762a83", "#4d4d4d")
MOST_BARS = 25
KINDS = ("auto", "curve", "residuals", "front", "effects", "path", "fit")
BINS = 10


def of_model(model: Model, kind: str, X: Any = None, y: Any = None, **predict_arguments: Any) -> Picture:
    if checks.choice("kind", kind, KINDS) == "auto":
        kind = "effects" if curve_data.obstacle(model) else "curve"
    if kind in ("fit", "residuals") or (kind == "curve" and (X is not None or y is not None)):
        if X is None or y is None:
            raise InputError(
                lambda say: (
                    f'`kind="{kind}"` needs {say.name("X")} and {say.name("y")}, because a model keeps no rows.'
                ),
                "kind",
            )
        refuse_misaligned(X=X, y=y, **checks.keywords("plot", predict_arguments, ("offset", "exposure")))
        table = X if isinstance(X, Table) else model.replayed(X)
        linear = model.linear(model.values_on(table), **predict_arguments)
        if len(survival_target(y) if model.baseline else as_series("y", y)) != linear.shape[1]:
            raise InputError(lambda say: f"{say.name('X')} and {say.name('y')} have different numbers of rows.", "X")
        if kind == "curve":
            return curve_data.curve(model, table, y)
        return fit(model, linear, y) if kind == "fit" else curve_data.residuals(model, linear, y)
    checks.keywords("plot", predict_arguments, ())
    if kind in ("curve", "front"):
        return curve_data.curve(model) if kind == "curve" else curve_data.front(model)
    if not (model.evidence.path if kind == "path" else model.terms):
        raise InputError(
            f"There is nothing to plot: the model has no {'forward path' if model.terms else 'terms'}.", "kind"
        )
    return _path(model) if kind == "path" else _effects(model)


def _path(model: Model) -> Picture:
    steps = model.evidence.path
    sizes, r2 = np.arange(len(steps) + 1), [steps[0].r2 - steps[0].gain, *(step.r2 for step in steps)]
    table = pd.DataFrame({"x": sizes, "y": r2, "marked": sizes == model.evidence.path_size})
    measure = f"{model.family.fit_measure} (in-sample)"
    return Picture("line", table, "Fit by equation size (ring: chosen)", "Terms", measure)


def _effects(model: Model) -> Picture:
    low, mean, high = model.term_summary
    names = [""] if model.classes is None or len(model.slopes) == 1 else [str(label) for label in model.classes]
    labels = [formula + " (supporting)" * (formula in model.supporting_terms) for formula in model.formulas]
    tables = []
    for name, slopes in zip(names, model.slopes):
        ends = np.sort([slopes * (low - mean), slopes * (high - mean)], axis=0)
        table = pd.DataFrame({"label": labels, "low": ends[0], "high": ends[1], "series": name})
        tables.append(
            table.assign(label=table["label"] + np.where(slopes > 0, " [+]", " [-]") if not name else table["label"])
        )
    scale = model.family.effect_scale.format(target=model.target)
    table = pd.concat([table.head(MOST_BARS) for table in tables], ignore_index=True)
    return Picture("bars", table, "Range of each term's effect", f"Change in {scale}")


def fit(model: Model, linear: Array, y: Any) -> Picture:
    """Observed against predicted: by row for magnitudes, and by tenth of risk for events."""
    title = "Observed against predicted"
    if model.baseline:
        outcome = survival_target(y)
        known = ~np.isnan(outcome.sum(axis=1) + linear[0])
        outcome, horizon = outcome[known], float(np.median(model.event_times))
        predicted = model.survival(linear[:, known], np.array([horizon]))[:, 0]
        bins = _bins(predicted)
        observed = [_survival_at(model.family.likelihood(outcome[rows]), horizon) for rows in bins]
        table = pd.DataFrame({"x": [predicted[rows].mean() for rows in bins], "y": observed})
        return Picture(
            "points", table, title, f"Predicted survival at {horizon:.3g}, by risk group", "Observed survival"
        )
    predicted = model.response(linear)
    if model.classes is None:
        table = pd.DataFrame({"x": predicted, "y": numeric_target(y)}).dropna()
        return Picture("points", thinned(table), title, f"Predicted {model.target}", f"Observed {model.target}")
    codes = class_codes(model.classes, y)
    predicted, codes = predicted[~np.isnan(codes)], codes[~np.isnan(codes)]
    records = [
        {"x": predicted[rows, k].mean(), "y": (codes[rows] == k).mean(), "series": str(label)}
        for k, label in list(enumerate(model.classes))[len(model.classes) == 2 :]
        for rows in _bins(predicted[:, k])
    ]
    return Picture("points", pd.DataFrame(records), title, "Predicted probability, by risk group", "Observed share")


def _bins(values: Array) -> list[Array]:
    codes = np.searchsorted(np.quantile(values, np.linspace(0, 1, min(BINS, len(values) // 20 + 2) + 1)[1:-1]), values)
    return [np.flatnonzero(codes == code) for code in np.unique(codes)]


def _survival_at(group: Outcome, horizon: float) -> float:
    baseline = group.baseline(np.zeros((1, group.n)), centre=0.0)
    assert baseline is not None
    return float(np.exp(-max(compress(baseline.cumulative_hazard, np.less_equal(baseline.times, horizon)), default=0)))


def of_weights(weights: Any) -> Picture:
    if not isinstance(weights, pd.DataFrame) or not {"feature", "weight"} <= set(weights):
        raise InputError("`weights` must be a table with the columns `feature` and `weight`.", "weights")
    top = weights.head(MOST_BARS)
    table = pd.DataFrame({"label": top["feature"], "low": 0.0, "high": top["weight"]})
    if "shuffled" not in top:
        return Picture("bars", table, "Feature weights", "Weight")
    table = table.assign(reference=top["shuffled"], spread=top.get("weight_sd", 0.0))
    return Picture("bars", table, "Feature weights", "Weight ± SD over folds (diamond: scores shuffled)")


def of_stability(terms: pd.DataFrame) -> Picture:
    if terms.empty:
        raise InputError("There is nothing to plot: no split found a term.", "report")
    top = terms.head(MOST_BARS)
    table = pd.DataFrame({"label": top["term"], "low": 0.0, "high": top["frequency"]})
    return Picture("bars", table, "Stability of terms", "Share of splits that print the term")
