"""Draws pictures with matplotlib (the `plot` extra)."""

import textwrap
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
        size = (
            (8.0, 1.3 + 0.3 * max(len(table) ** 0.9, 3))
            if picture.geometry == "bars"
            else (7.0, 4.2 + 0.2 * len(table))
            if "label" in table
            else (5.5, 4.2)
        )
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    # A dollar sign in a column name is not the start of mathematics.
    with rc_context({"text.parse_math": False}):
        ax.set(xscale=picture.x_scale, yscale=picture.y_scale)
        {"bars": _bars, "line": _line, "points": _points, "curve": _curve, "residuals": _residuals}[picture.geometry](
            ax, table
        )
        if table["series"].nunique() > 1:
            ax.legend(frameon=False)
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log":
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
    for write, text in (
        (ax.set_title, picture.title),
        (ax.set_xlabel, picture.x_label),
        (ax.set_ylabel, picture.y_label),
    ):
        write(text, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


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
    ax.set_yticks(range(len(part)), [textwrap.fill(label, 48) for label in part["label"]], fontsize=9, parse_math=False)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.invert_yaxis()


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
