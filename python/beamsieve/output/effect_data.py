"""What the pictures of effects show: a curve for each column, and a forest of contrasts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..base.arrays import Array
from ..errors import InputError
from ..families.outcome import against_first
from ..model import INTERVAL_LEVEL, Model
from ..table.encoding import Table
from ..terms.tree import reads
from .effects import Axis, average_values, axis_of, epoch, rug_of, settings, shown
from .picture import Picture

MOST_PANELS, MOST_CONTRASTS = 16, 40
AVERAGED_ROWS, STEPS = 200, 60


def effect_label(model: Model) -> str:
    ratio = model.family.ratio
    against = f" against {model.classes[0]}" if model.classes is not None and len(model.slopes) > 1 else ""
    return ratio.capitalize() + against if ratio else f"Difference in {model.target.strip('`')}"


def effect_classes(model: Model) -> list[str]:
    return [""] if len(model.slopes) == 1 else model.family.output_labels(model.classes)[1:]


def curve_table(model: Model, axis: Axis, **values: Array) -> pd.DataFrame:
    """A row for each class and drawn setting, from (classes, settings) arrays on the equation's scale."""
    source, classes = model.encoding.sources[axis.source], effect_classes(model)
    x = shown(source, axis.values[axis.drawn])
    labels = [level.strip() for level in axis.levels] or [f"{value:g}" * (len(x) == 2) for value in x]
    with np.errstate(over="ignore"):
        numbers = {name: np.exp(each) if model.family.ratio else each for name, each in values.items()}
    return pd.DataFrame(
        {
            "column": source.name,
            "class": np.repeat(classes, len(x)),
            "value": np.tile(x, len(classes)),
            "level": np.tile(labels, len(classes)),
            **{name: each.ravel() for name, each in numbers.items()},
        }
    )


def _half_widths(model: Model, rows: Mapping[int, Array], n_rows: int, moved: dict[int, Array], count: int) -> Array:
    """By the delta method, for a band that assumes the form."""
    if (estimate := model.estimate) is None or not np.isfinite(estimate.covariance).all():
        return np.full(count, np.nan)
    columns = {j: np.repeat(moved[j], n_rows) if j in moved else np.tile(x, count) for j, x in rows.items()}
    slopes = estimate.form.slopes(columns, count * n_rows)[1][estimate.form.free].reshape(-1, count, n_rows).mean(2)
    slopes -= slopes[:, :1]
    variance = np.einsum("is,ij,js->s", slopes, estimate.covariance, slopes)
    return estimate.quantile(INTERVAL_LEVEL) * np.sqrt(np.maximum(variance, 0))


def _typical(model: Model, feature: int) -> Array:
    """The stand-in for rows: a number's median, and no indicator set."""
    owner, role, _ = model.encoding.features[feature]
    return np.array([(model.encoding.sources[owner].fill or 0.0) * (role == "value")])


def of_model(model: Model, table: Table | None) -> Picture:
    """The equation's own effects, averaged over the rows of `table` or else at a typical row."""
    encoding, parts, rugs = model.encoding, [], {}
    step = 1 if table is None else len(table.values) // AVERAGED_ROWS + 1
    rows = {j: _typical(model, j) if table is None else table[j][::step] for j in model.feature_ranges}
    read = dict.fromkeys(encoding.owners[j] for term in model.terms for j in reads(term))
    for position in list(read)[:MOST_PANELS]:
        source, first = encoding.sources[position], encoding.owners.index(position)
        name = source.name + " (supporting)" * (source.name in model.supporting)
        is_number = encoding.features[first].role == "value"
        seen = np.linspace(*model.feature_ranges.get(first, (0, 1)), 999)
        if table is not None and is_number and not np.isnan(coded := table.coded([position])[0]).all():
            seen, rugs[name] = coded, rug_of(source, coded)
        axis = axis_of(encoding, position, seen, STEPS)
        if table is None and is_number:
            axis.values[0] = _typical(model, first)[0] + epoch(source)
        moved, count = settings(encoding, axis)[0], len(axis.values)
        with np.errstate(all="ignore"):
            means = against_first(model.slopes) @ average_values(model.terms, rows, moved, count)
            half = _half_widths(model, rows, len(next(iter(rows.values()))), moved, count)[axis.drawn]
        change = (means - means[:, :1])[:, axis.drawn]
        part = curve_table(model, axis, estimate=change, low=change - half, high=change + half)
        parts.append(part.assign(column=name))
    title = "Each column's effect in the equation" + " (bands assume its form)" * (model.estimate is not None)
    return curves(pd.concat(parts, ignore_index=True), rugs, title, effect_label(model), bool(model.family.ratio))


def _within_reach(table: pd.DataFrame, estimate: str, is_ratio: bool) -> pd.DataFrame:
    """Cuts short the intervals that would dwarf everything else, as a level without events gives."""
    with np.errstate(divide="ignore"):
        sizes = table[[estimate, "low", "high"]].apply(np.log if is_ratio else np.positive).abs()
    ends = sizes[["low", "high"]].max(axis=1)
    reach = max(4 * ends[np.isfinite(ends)].quantile(0.8), 1.1 * sizes[estimate].max())
    limits = np.exp([-reach, reach]) if is_ratio else (-reach, reach)
    return table.assign(low=table["low"].clip(*limits), high=table["high"].clip(*limits))


def curves(table: pd.DataFrame, rugs: Mapping[str, Array], title: str, label: str, is_ratio: bool) -> Picture:
    """From a `curve_table`. Where it has `in_equation`, the equation's own curve is drawn too."""
    table = table[table["column"].isin(table["column"].unique()[:MOST_PANELS])]
    names = {"column": "panel", "class": "series", "value": "x", "level": "label", "estimate": "y"}
    lines = _within_reach(table.rename(columns=names | {"in_equation": "reference"}), "y", is_ratio)
    is_level = lines["label"] != ""
    lines["x"] = lines["x"].mask(is_level, lines.groupby(["panel", "series"]).cumcount())
    numbers = (name for name in lines.loc[~is_level, "panel"].unique() if name in rugs)
    marks = [pd.DataFrame({"panel": name, "x": rugs[name]}) for name in numbers]
    marked = (part.assign(series=lines["series"].iloc[0], label="", is_point=True) for part in marks if len(part))
    rows = pd.concat([lines.assign(is_point=False), *marked], ignore_index=True)
    return Picture("panels", rows, title, "", label, y_scale="log" if is_ratio else "linear")


def forest(effects: pd.DataFrame, title: str, label: str, is_ratio: bool) -> Picture:
    effects = effects.dropna(subset="estimate").head(MOST_CONTRASTS)
    if effects.empty:
        raise InputError("There is nothing to plot: no column has an effect that the rows determine.", "kind")
    labels = [f"{row.column}: {row.contrast} ({row.frequency:.0%})" for row in effects.itertuples()]
    table = effects.assign(label=labels, x=effects["estimate"], series=effects.get("class", ""))
    table = _within_reach(table[["label", "x", "low", "high", "series"]], "x", is_ratio)
    return Picture("forest", table, title, label, x_scale="log" if is_ratio else "linear")
