"""A plot as plain data."""

from typing import NamedTuple

import pandas as pd

MOST_POINTS = 5_000


class Picture(NamedTuple):
    """`table` has `label`, `low` and `high` for "bars", and `x` and `y` for a "line", "points" or "residuals".

    A "curve" has all four numbers, and its rows without `low` and `high` but with `is_point` are the data.
    "panels" are curves by `panel`, with a `label` for each level of a factor, and their points are a rug.
    A "forest" has `label`, `x`, `low` and `high`. There may also be `series`, `marked` (points to ring), `label` on a
    line, `low` and `high` on points, `spread` on bars, and a `reference` to draw beside bars or panels.
    """

    geometry: str
    table: pd.DataFrame
    title: str
    x_label: str
    y_label: str = ""
    x_scale: str = "linear"  # or "log"
    y_scale: str = "linear"


def thinned(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:: len(table) // MOST_POINTS + 1]
