"""Draws pictures with matplotlib (the `plot` extra)."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..base.help import documented
from . import plot_data
from .picture import Picture
from .plot_data import COLOURS


@documented()
def plot_weights(weights: Any, *, ax: Any = None) -> Any:
    """Draw feature weights as bars, with matplotlib (the `plot` extra).

    Parameters
    ----------
    weights : DataFrame or FormulaSearch
        From `calculate_feature_weights` or `search_formulas`.
    $ax

    Returns
    -------
    $axes

    Examples
    --------
    >>> import beamsieve as bs
    >>> bs.plot_weights(bs.calculate_feature_weights(["y ~ a + b", "y ~ a"], [1, 2])).get_title()
    'Feature weights'
    """
    return draw(
        plot_data.of_weights(weights if isinstance(weights, pd.DataFrame) else getattr(weights, "weights", None)), ax
    )


@documented()
def plot_stability(report: Any, *, ax: Any = None) -> Any:
    """Draw how often each term was printed, with matplotlib (the `plot` extra).

    Parameters
    ----------
    report : StabilityReport
        From `stability_report`.
    $ax

    Returns
    -------
    $axes

    Examples
    --------
    $data
    >>> report = bs.stability_report(bs.BeamFeatRegressor(), X, y, n_splits=3)
    >>> bs.plot_stability(report).get_title()
    'Stability of terms'
    """
    return draw(plot_data.of_stability(report.terms), ax)


def draw(picture: Picture, ax: Any = None) -> Any:
    try:
        from matplotlib import pyplot, rc_context
    except ImportError as error:
        raise ImportError("Plots need matplotlib: install beamsieve with the `plot` extra.") from error
    table = picture.table if "series" in picture.table else picture.table.assign(series="")
    if ax is None:
        ax = pyplot.subplots(figsize=_size(picture), layout="constrained")[1]
    # A dollar sign in a column name is not the start of mathematics.
    with rc_context({"text.parse_math": False}):
        if picture.geometry == "panels":
            return _panels(ax, picture)
        ax.set(xscale=picture.x_scale, yscale=picture.y_scale)
        _GEOMETRIES[picture.geometry](ax, table)
        if table["series"].nunique() > 1:
            ax.legend(frameon=False)
    return _labelled(ax, picture.title, picture.x_label, picture.y_label)


def _grid(picture: Picture) -> tuple[int, int]:
    count = picture.table["panel"].nunique()
    across = int(np.ceil(np.sqrt(count))) if count > 3 else count
    return -(-count // across), across


def _size(picture: Picture) -> tuple[float, float]:
    if picture.geometry == "panels":
        down, across = _grid(picture)
        return max(1 + 2.4 * across, 6.0), 1.2 + 2 * down
    if picture.geometry in ("bars", "forest"):
        return 8.0, 1.3 + 0.3 * max(len(picture.table) ** 0.9, 3)
    return (7.0, 4.2 + 0.2 * len(picture.table)) if "label" in picture.table else (5.5, 4.2)


def _labelled(ax: Any, title: str, x_label: str, y_label: str) -> Any:
    from matplotlib.ticker import LogLocator, MaxNLocator

    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log":
            # Ratios often span less than a decade.
            decades = np.ptp(np.log10(axis.get_view_interval()))
            axis.set_major_locator(
                MaxNLocator(5) if decades < 0.8 else LogLocator(subs=(1, 2, 5)[: 3 if decades < 2.5 else 1])
            )
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
    for write, text in ((ax.set_title, title), (ax.set_xlabel, x_label), (ax.set_ylabel, y_label)):
        write(text, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _panels(ax: Any, picture: Picture) -> Any:
    """Divides `ax`, which keeps only the title."""
    (down, across), table, panels = _grid(picture), picture.table, list[Any]()
    grid = ax.get_subplotspec().subgridspec(1 + down, across, height_ratios=[0.001] + [1] * down)
    ax.set_subplotspec(grid[0, :])
    for place, (name, part) in enumerate(table.groupby("panel", sort=False)):
        panels.append(own := ax.figure.add_subplot(grid[across + place], sharey=panels[0] if panels else None))
        own.set_yscale(picture.y_scale)
        _panel(own, part, float(picture.y_scale == "log"))
        own.tick_params(labelleft=not place % across, labelsize=8)
        own.set_xlabel(name)
    for place, own in enumerate(panels):
        _labelled(own, "", own.get_xlabel(), textwrap.fill(picture.y_label, 24) * (not place % across))
    if table["series"].nunique() > 1:
        panels[0].legend(frameon=False, fontsize=8)
    ax.set_axis_off()
    ax.set_title(picture.title, parse_math=False)
    return ax


def _panel(ax: Any, table: pd.DataFrame, no_effect: float) -> None:
    rug, series = table.loc[table["is_point"], "x"], list(table[~table["is_point"]].groupby("series", sort=False))
    ax.axhline(no_effect, color="grey", linewidth=0.8)
    ax.plot(rug, np.zeros(len(rug)), "|", color="black", alpha=0.4, transform=ax.get_xaxis_transform(), markersize=10)
    for index, (name, part) in enumerate(series):
        colour, x = COLOURS[index % len(COLOURS)], part["x"]
        if has_levels := part["label"].any():
            ax.vlines(x := x + 0.1 * (index - (len(series) - 1) / 2), part["low"], part["high"], color=colour)
            ax.set_xticks(part["x"], [text[:24] for text in part["label"]])
            ax.tick_params(axis="x", labelrotation=90 * (part["label"].str.len().sum() > 24))
            ax.set_xlim(-0.5, len(part) - 0.5)
        else:
            ax.fill_between(x, part["low"], part["high"], color=colour, alpha=0.2, linewidth=0)
        ax.plot(x, part["y"], "o" if has_levels else "-", color=colour, label=name)
        if "reference" in part:
            ax.plot(x, part["reference"], "x" if has_levels else "--", color=colour if name else COLOURS[1])


def _forest(ax: Any, table: pd.DataFrame) -> None:
    labels, series = list(table["label"].unique()), list(table.groupby("series", sort=False))
    for index, (name, part) in enumerate(series):
        places = part["label"].map(labels.index) + (index - (len(series) - 1) / 2) * 0.6 / len(series)
        ax.hlines(places, part["low"], part["high"], color=COLOURS[index % len(COLOURS)])
        ax.plot(part["x"], places, "s", color=COLOURS[index % len(COLOURS)], label=name)
    _rows_labelled(ax, labels, float(ax.get_xscale() == "log"))


def _rows_labelled(ax: Any, labels: Sequence[str], line: float) -> None:
    ax.set_yticks(range(len(labels)), [textwrap.fill(label, 48) for label in labels], fontsize=9, parse_math=False)
    ax.axvline(line, color="black", linewidth=0.8)
    ax.invert_yaxis()


def _bars(ax: Any, table: pd.DataFrame) -> None:
    series = list(table.groupby("series", sort=False))
    height = 0.75 / len(series)
    ax.use_sticky_edges = not (table["low"] < 0).any()
    for index, (name, part) in enumerate(series):
        places = np.arange(len(part)) + (index - (len(series) - 1) / 2) * height
        ax.barh(
            places, part["high"] - part["low"], height, part["low"], color=COLOURS[index % len(COLOURS)], label=name
        )
    if "reference" in part:
        ax.errorbar(part["high"], places, xerr=part["spread"], fmt="none", ecolor="black")
        ax.plot(part["reference"], places, "D", color=COLOURS[1])
    _rows_labelled(ax, list(part["label"]), 0.0)


def _line(ax: Any, table: pd.DataFrame) -> None:
    ax.plot(table["x"], table["y"], "o-", color=COLOURS[0])
    marked = table[table["marked"]]
    ax.plot(marked["x"], marked["y"], "o", markersize=14, markerfacecolor="none", color=COLOURS[1], markeredgewidth=2)
    ax.xaxis.get_major_locator().set_params(integer=True)
    if "label" in table:
        for x, y, label in zip(table["x"], table["y"], table["label"]):
            ax.plot([], [], " ", label=label)
            ax.annotate(label[0], (x, y), (0, 10), textcoords="offset points", ha="center")
        ax.legend(frameon=False, fontsize=9, handlelength=0, loc="upper left", bbox_to_anchor=(0, -0.16))
        ax.margins(0.08, 0.1)


def _curve(ax: Any, table: pd.DataFrame) -> None:
    size, opacity = (12, 0.4) if table["is_point"].sum() > 100 else (30, 1.0)
    for index, (name, part) in enumerate(table.groupby("series", sort=False)):
        colour, line, points = COLOURS[index % len(COLOURS)], part[~part["is_point"]], part[part["is_point"]]
        ax.fill_between(line["x"], line["low"], line["high"], color=colour, alpha=0.2, linewidth=0)
        ax.plot(line["x"], line["y"], color=colour, label=name)
        ax.scatter(points["x"], points["y"], size, colour, alpha=opacity, linewidths=0, zorder=3)


def _residuals(ax: Any, table: pd.DataFrame) -> None:
    _scatter(ax, table)
    ax.axhline(0, color="grey", linewidth=1, zorder=0)


def _points(ax: Any, table: pd.DataFrame) -> None:
    _scatter(ax, table)
    ax.axline((table["x"].mean(),) * 2, slope=1, color="grey", linewidth=1, zorder=0)


def _scatter(ax: Any, table: pd.DataFrame) -> None:
    size, opacity = (14, 0.5) if len(table) > 100 else (36, 1.0)
    for index, (name, part) in enumerate(table.groupby("series", sort=False)):
        ax.scatter(part["x"], part["y"], size, COLOURS[index % len(COLOURS)], alpha=opacity, linewidths=0, label=name)
        if "low" in part:
            ax.vlines(part["x"], part["low"], part["high"], color=COLOURS[index % len(COLOURS)], linewidth=1)


_GEOMETRIES = {
    "bars": _bars, "line": _line, "points": _points, "curve": _curve, "residuals": _residuals, "forest": _forest,
}  # fmt: skip
