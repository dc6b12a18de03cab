"""What the pictures of a law show: its curve over the data, its residuals, and its rivals."""

import textwrap
from string import ascii_letters
from typing import Any

import numpy as np
import pandas as pd

from ..base.arrays import Array, round_to_spread
from ..errors import InputError
from ..families.family import NUMBER
from ..forms.fitting import RELATIVE
from ..model import INTERVAL_LEVEL, Model
from ..table.encoding import Table
from ..table.targets import numeric_target
from ..terms.evaluate import evaluate_all
from ..terms.render import Notation
from ..terms.tree import Column
from .front import front_records
from .intervals import estimate_for, interval
from .picture import Picture, thinned

GRID = 300
MOST_CURVES = 6
WIDE = 30.0  # the ratio of highest to lowest from which an axis may be logarithmic

Setting = dict[int, float]  # of the features other than the one along the axis


def _numbers(model: Model) -> list[int]:
    return [j for j in model.feature_ranges if model.encoding.features[j].role == "value"]


def obstacle(model: Model) -> str:
    """Why the model has no curve to draw, or "" if it has one."""
    if model.family.target != NUMBER or model.offset_name:
        return "it is for a measurement or a count without an offset"
    if len(model.sources) > 2 or not _numbers(model):
        return "the equation must read one numeric column and at most one other"
    return "" if model.estimate else "this model was saved before its band was kept, so refit it"


def _scale(values: Array) -> str:
    """Logarithmic where values span decades and crowd at the low end."""
    values = values[np.isfinite(values)]
    low, high = values.min(initial=np.inf), values.max(initial=0.0)
    return "log" if low > 0 and high > WIDE * low and np.median(values) < high / 5 else "linear"


def _settings(model: Model, along: int, table: Table | None) -> dict[str, Setting]:
    """The values of the other column at which to draw a curve, by label."""
    notation, others = Notation(model.encoding), [j for j in model.feature_ranges if j != along]
    rest = dict.fromkeys(others, 0.0)
    if numbers := [j for j in _numbers(model) if j != along]:
        (j,), (low, high) = numbers, model.feature_ranges[numbers[0]]
        seen = np.linspace(low, high, 99) if table is None else table[j]
        if len(values := np.unique(seen)) > MOST_CURVES:
            values = np.unique(
                [
                    round_to_spread(v, min(high - low, abs(v) or np.inf), 2)
                    for v in np.quantile(seen, [1 / 6, 0.5, 5 / 6])
                ]
            )
        name = model.encoding.sources[model.encoding.owners[j]].name
        return {f"{name} = {value:.4g}": rest | {j: value} for value in values.tolist()}
    levels = [j for j in others if model.encoding.features[j].role == "level"]
    found = {notation.render(Column(j))[1:-1]: rest | {j: 1.0} for j in levels[: MOST_CURVES - 1]}
    is_complete = levels and len(levels) == len(model.encoding.sources[model.encoding.owners[levels[0]]].levels)
    return found if is_complete else found | {_otherwise(list(found)): rest}


def _otherwise(labels: list[str]) -> str:
    return labels[0].replace(" == ", " != ", 1) if len(labels) == 1 else "otherwise" * bool(labels)


def _right_side(model: Model, columns: dict[int, Array], n_rows: int) -> Array:
    return model.linear(evaluate_all(model.terms, columns, n_rows))


def _along(model: Model, table: Table | None) -> int:
    """The numeric feature with most distinct values or, of equals, the one that moves the equation most."""
    ranges = {j: np.linspace(*limits, 9)[1:-1] for j, limits in model.feature_ranges.items()}

    def rank(j: int) -> tuple[bool, float]:
        moved = _right_side(model, {k: x if k == j else np.full(len(x), x[3]) for k, x in ranges.items()}, 7)
        return table is None or len(np.unique(table[j])) > MOST_CURVES, float(np.nan_to_num(np.ptp(moved)))

    return max(_numbers(model), key=rank)


def _points(model: Model, table: Table, y: Array, along: int, settings: dict[str, Setting]) -> pd.DataFrame:
    """Each row beside its nearest curve, moved by what the equation says of the difference."""
    columns, n = {j: table[j] for j in model.feature_ranges}, len(y)
    gaps = [sum((np.abs(columns[j] - value) for j, value in each.items()), np.zeros(n)) for each in settings.values()]
    nearest = np.argmin(gaps, axis=0)
    moved = columns | {j: np.array([each[j] for each in settings.values()])[nearest] for j in columns if j != along}
    own, there = (model.response(_right_side(model, each, n)) for each in (columns, moved))
    is_ratio = model.errors in (RELATIVE, None)
    points = {
        "x": columns[along],
        "y": y * there / own if is_ratio else y + there - own,
        "series": np.take([*settings], nearest),
    }
    is_measured = ~np.isnan(table.values).any(axis=1)
    return thinned(pd.DataFrame(points)[is_measured].dropna()).assign(
        is_point=True, is_moved=bool(np.min(gaps, axis=0).any())
    )


def curve(model: Model, table: Table | None = None, y: Any = None) -> Picture:
    if reason := obstacle(model):
        raise InputError(f"There is no curve to plot: {reason}.", "kind")
    with np.errstate(all="ignore"):
        along = _along(model, table)
        settings = _settings(model, along, table)
        points = None if table is None else _points(model, table, numeric_target(y), along, settings)
        x_scale, parts = _scale(seen := _seen(model, along, points)), []
        grid = (
            np.geomspace(seen.min(), seen.max(), GRID)
            if x_scale == "log"
            else np.linspace(seen.min(), seen.max(), GRID)
        )
        for label, setting in settings.items():
            columns = {along: grid} | {j: np.full(GRID, value) for j, value in setting.items()}
            linear = _right_side(model, columns, GRID)
            low, high = (
                model.response(side[None]) for side in interval(model, columns, linear, "confidence", INTERVAL_LEVEL)
            )
            part = pd.DataFrame({"x": grid, "y": model.response(linear), "low": low, "high": high, "series": label})
            parts.append(part[np.isfinite(part["y"])].replace([np.inf, -np.inf], np.nan).assign(is_point=False))
    title, name = (
        f"The equation, with its {INTERVAL_LEVEL:.0%} confidence band",
        Notation(model.encoding).render(Column(along)),
    )
    if points is not None and points.pop("is_moved").any():
        title += "\n(each point is adjusted to its nearest curve)"
    rows = pd.concat([*parts, *[points] * (points is not None)], ignore_index=True)
    heights = rows["y"].to_numpy()
    is_positive = (rows["low"].dropna() > 0).all() and model.errors == RELATIVE
    y_scale = "log" if is_positive and heights.min() > 0 and heights.max() > WIDE * heights.min() else "linear"
    return Picture("curve", rows, title, name.strip("`"), model.target.strip("`"), x_scale, y_scale)


def _seen(model: Model, along: int, points: pd.DataFrame | None) -> Array:
    if points is not None and len(points):
        return points["x"].to_numpy()
    low, high = model.feature_ranges[along]
    return np.array([low, np.sqrt(max(low, 0) * max(high, 0)) if low > 0 else low, high])


def residuals(model: Model, linear: Array, y: Any) -> Picture:
    """Against the predictions, on the scale on which the model takes them to be alike."""
    if model.family.target != NUMBER:
        raise InputError('Residuals are plotted for measurements and counts. Try `kind="fit"`.', "kind")
    observed, mean = numeric_target(y), model.response(linear)
    errors = model.family.residuals("pearson", linear, observed, np.ones(len(mean)))
    label = "Observed less predicted" if model.family.likelihood.quadratic else "Pearson residual"
    if model.errors == RELATIVE:
        errors, label = 100 * errors / mean, f"{label}, as % of predicted"
    table = thinned(pd.DataFrame({"x": mean, "y": errors}).dropna())
    return Picture("residuals", table, "Residuals", f"Predicted {model.target}", label, _scale(table["x"].to_numpy()))


def front(model: Model) -> Picture:
    estimate_for(model, "rival equations", "kind")
    records = pd.DataFrame(front_records(model))
    sides = (textwrap.shorten(text.partition(" = ")[2], 72, placeholder=" ...") for text in records["equation"])
    labels = [
        f"{letter}: {side}  ({weight:.0%})" for letter, side, weight in zip(ascii_letters, sides, records["weight"])
    ]
    table = pd.DataFrame(
        {"x": records["complexity"], "y": records["misfit"], "marked": records["fitted"], "label": labels}
    )
    title = "Rivals and their weights (ring: fitted)"
    return Picture("line", table, title, "Complexity", "Log-likelihood short of the closest fit")
