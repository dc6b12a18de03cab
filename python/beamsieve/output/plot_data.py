"""What each plot shows. Python draws it with matplotlib and R with ggplot2."""

from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..base.arrays import Array
from ..errors import InputError
from ..families.cox import STRATUM
from ..families.family import NUMBER, SURVIVAL
from ..model import INTERVAL_LEVEL, Model
from ..table.containers import refuse_misaligned
from ..table.encoding import Table
from ..table.targets import is_known
from . import curve_data, effect_data
from .calibration import answers, calibration_labels, calibration_picture, calibration_table, read_horizons
from .picture import Picture, thinned

COLOURS = ("#2166ac", "#e08214", "#1b7837", "#b2182b", "#762a83", "#4d4d4d")
MOST_BARS = 25
KINDS = ("auto", "curve", "residuals", "front", "effects", "path", "fit")


def of_model(
    model: Model, kind: str, X: Any = None, y: Any = None, horizon: Any = None, **row_arguments: Any
) -> Picture:
    if checks.choice("kind", kind, KINDS) == "auto":
        kind = "effects" if curve_data.obstacle(model) else "curve"
    if horizon is not None and kind != "fit":
        raise InputError('`horizon` goes with the plot "fit".', "horizon")
    shows_rows = kind in ("fit", "residuals") or (kind == "curve" and (X is not None or y is not None))
    if shows_rows and (X is None or y is None):
        raise InputError(
            lambda say: f'`kind="{kind}"` needs {say.name("X")} and {say.name("y")}, because a model keeps no rows.',
            "kind",
        )
    takes = ("offset", "exposure", "strata") if shows_rows or kind == "effects" else ()
    refuse_misaligned(X=X, y=y, **checks.keywords("plot", row_arguments, takes))
    table = X if isinstance(X, Table | None) else model.replayed(X)
    if shows_rows and table is not None:
        strata = row_arguments.pop("strata", None)
        linear = model.linear(model.values_on(table), **row_arguments)
        target = model.read_target(y, linear.shape[1], strata)
        if kind == "curve":
            return curve_data.curve(model, table, target)
        return _fit(model, linear, target, horizon) if kind == "fit" else curve_data.residuals(model, linear, target)
    if kind in ("curve", "front"):
        return curve_data.curve(model) if kind == "curve" else curve_data.front(model)
    if not (model.evidence.path if kind == "path" else model.terms):
        raise InputError(
            f"There is nothing to plot: the model has no {'forward path' if model.terms else 'terms'}.", "kind"
        )
    return _path(model) if kind == "path" else effect_data.of_model(model, table)


def _path(model: Model) -> Picture:
    steps = model.evidence.path
    sizes, r2 = np.arange(len(steps) + 1), [steps[0].r2 - steps[0].gain, *(step.r2 for step in steps)]
    table = pd.DataFrame({"x": sizes, "y": r2, "marked": sizes == model.evidence.path_size})
    measure = f"{model.family.fit_measure} (in-sample)"
    return Picture("line", table, "Fit by equation size (ring: chosen)", "Terms", measure)


def _fit(model: Model, linear: Array, y: Array, horizon: Any) -> Picture:
    """Observed against predicted: by row for magnitudes, and by tenth of risk for events."""
    title, known = "Observed against predicted", is_known(y) & ~np.isnan(linear[0])
    y, linear = y[known], linear[:, known]
    horizons = read_horizons(model, horizon, y)
    if model.family.target == NUMBER:
        table = pd.DataFrame({"x": model.response(linear), "y": y})
        return Picture("points", thinned(table), title, f"Predicted {model.target}", f"Observed {model.target}")
    predicted = answers(model, linear)
    if model.family.target == SURVIVAL:
        predicted = np.exp(-model.cumulative_hazard(linear, horizons[None], y[:, STRATUM] if model.strata else None)).T
    table = calibration_table(model, predicted, y, np.ones(len(y)), None, horizons, INTERVAL_LEVEL)
    return calibration_picture(table, title, calibration_labels(model, horizons))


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
