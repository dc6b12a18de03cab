"""Tables as plain values, because reticulate's own conversions lose missing values, levels and names."""

from typing import Any

import numpy as np
import pandas as pd

from ..table.r_columns import R_ATTRIBUTES, RAttributes, from_seconds


def column_from_r(column: Any) -> Any:
    """R sends every column as doubles, with its kind and any levels. A missing value is NaN."""
    if not isinstance(column, dict) or "kind" not in column:
        return column
    kind, values = column["kind"], np.ravel(column["values"])
    # R's NA is a signalling NaN, on which arithmetic warns.
    values = np.where(np.isnan(values), np.nan, values)
    if kind in ("factor", "ordered", "text"):
        codes = np.nan_to_num(values, nan=0).astype(int) - 1
        factor = pd.Series(
            pd.Categorical.from_codes(codes, pd.Index(column["levels"], dtype=object), kind == "ordered")
        )
        return factor.astype(object) if kind == "text" else factor
    if kind in ("date", "duration"):
        return from_seconds(values, kind)
    return pd.Series(values).astype("boolean" if kind == "boolean" else float)


def row_labels(table: dict[str, Any]) -> pd.Index:
    """R's row names, which by default count from 1."""
    names = table.get("row_names")
    return pd.RangeIndex(1, int(table["n_rows"]) + 1) if names is None else pd.Index(np.ravel(names))


def table_from_r(table: dict[str, Any] | None) -> pd.DataFrame | None:
    """Numbers come as one matrix, and `others` by position."""
    if table is None:
        return None
    n_rows = int(table["n_rows"])
    numbers = (
        np.ravel(table["numbers"]).reshape(-1, n_rows).T
        if n_rows
        else np.empty((0, len(table["names"]) - len(table["others"])))
    )
    others = {int(column["position"]) - 1: column_from_r(column) for column in table["others"]}
    places = [place for place in range(len(table["names"])) if place not in others]
    frame = pd.DataFrame(numbers, columns=places, copy=False)
    if others:
        frame = pd.concat([frame, pd.DataFrame(others)], axis=1).sort_index(axis=1) if places else pd.DataFrame(others)
    frame.columns, frame.index = pd.Index(table["names"], dtype=object), row_labels(table)
    frame.attrs[R_ATTRIBUTES] = {
        table["names"][int(column["position"]) - 1]: RAttributes(**column["attributes"])
        for column in table["others"]
        if column.get("attributes")
    }
    return frame


def lists_from_r(lists: dict[str, Any]) -> list[list[str]]:
    """Lists of strings, sent as codes into their distinct values."""
    texts = np.array(lists["texts"], dtype=object)[np.ravel(lists["codes"]).astype(int) - 1].tolist()
    ends = np.cumsum(np.ravel(lists["lengths"]).astype(int)).tolist()
    return [texts[start:end] for start, end in zip([0, *ends], ends)]


def _column_to_r(column: pd.Series) -> dict[str, Any]:
    if column.dtype.kind in "biuf":
        kind = {"b": "logical", "f": "double"}.get(column.dtype.kind, "integer")
        return {"kind": kind, "values": column.to_numpy(float)}
    items = column.tolist()
    lengths = None
    if column.name == "terms":
        items, lengths = [text for own in items for text in own], np.array([len(own) for own in items], dtype=float)
    codes, texts = pd.factorize(np.array(items, dtype=object))
    values = np.where(codes < 0, np.nan, codes + 1.0)
    return {"kind": "character", "values": values, "texts": [str(text) for text in texts], "lengths": lengths}


def table_to_r(table: Any) -> dict[str, Any] | None:
    if table is None:
        return None
    return {str(name): _column_to_r(column) for name, column in pd.DataFrame(table).items()}
