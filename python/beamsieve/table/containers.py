"""Brings the tables and vectors of NumPy, pandas, polars, Arrow and R to one form."""

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..base.arrays import Array
from ..base.limits import MAX_COLUMNS
from ..errors import InputError, InputTypeError, LimitError, listing
from .r_columns import R_ATTRIBUTES, R_MISSING_INTEGER, RAttributes


@dataclass(frozen=True)
class Frame:
    names: list[str]
    is_named: bool
    data: Array | pd.DataFrame  # a float array if every column is a plain number
    index: pd.Index
    has_labels: bool = False  # its columns have labels, if only 0, 1, 2
    r_attributes: Mapping[str, RAttributes] = field(default_factory=dict)

    def column(self, position: int) -> pd.Series:
        if isinstance(self.data, pd.DataFrame):
            return self.data.iloc[:, position]
        return pd.Series(self.data[:, position], copy=False)

    def take(self, rows: Array) -> "Frame":
        data = self.data.iloc[rows] if isinstance(self.data, pd.DataFrame) else self.data[rows]
        return replace(self, data=data, index=self.index[rows])


def library_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _from_polars(series: Any) -> pd.Series:
    kind = str(series.dtype)
    if kind.startswith("Enum"):
        return pd.Series(pd.Categorical(series.to_list(), series.dtype.categories.to_list()), name=series.name)
    if kind.startswith("Categorical"):
        return pd.Series(pd.Categorical(series.to_list()), name=series.name)
    return pd.Series(series.to_numpy(), name=series.name)


def as_table(table: Any, argument: str) -> Array | pd.DataFrame:
    """A data frame, or a float array if the table has only numbers and no names."""
    if isinstance(table, pd.DataFrame):
        return _without_r_objects(table) if "rpy2" in sys.modules else table
    if hasattr(table, "toarray"):
        raise InputTypeError(
            lambda say: f"{say.name(argument)} is sparse, and sparse input is not supported. Use `.toarray()`.",
            argument,
        )
    if library_of(table) == "rpy2":
        from .from_rpy2 import from_r_frame

        return from_r_frame(table)
    if library_of(table) == "polars" and hasattr(table, "collect"):
        raise InputTypeError(lambda say: f"{say.name(argument)} is a lazy frame. Use `.collect()`.", argument)
    if library_of(table) == "polars" and hasattr(table, "get_columns"):
        return pd.DataFrame({series.name: _from_polars(series) for series in table.get_columns()})
    if library_of(table) != "polars" and hasattr(table, "to_pandas"):
        return as_table(table.to_pandas(), argument)
    if isinstance(table, Mapping):
        return pd.DataFrame({name: _labelled(f"{argument}[{name!r}]", column) for name, column in table.items()})
    is_records = isinstance(table, list | tuple) and table and isinstance(table[0], Mapping | pd.Series)
    if is_records or (isinstance(table, list | tuple) and table and hasattr(table[0], "_fields")):
        return pd.DataFrame(list(table))
    values = _as_array(table, argument)
    return pd.DataFrame(values).set_axis(list(table.columns), axis=1) if hasattr(table, "columns") else values


def _without_r_objects(table: pd.DataFrame) -> pd.DataFrame:
    """rpy2's own conversion leaves an object of its own for each missing string."""
    for position, dtype in enumerate(table.dtypes):
        if isinstance(dtype, np.dtype) and dtype.kind == "O":
            column = table.iloc[:, position]
            if any(held.__name__ == "NACharacterType" for held in set(map(type, column))):
                table = table.copy()
                table.isetitem(position, [None if library_of(value) == "rpy2" else value for value in column])
    return table


def _labelled(name: str, column: Any) -> Any:
    """A dictionary's entry, in a form to which pandas adds no row labels."""
    return column if isinstance(column, pd.Series) or np.isscalar(column) else as_series(name, column).array


def _as_array(table: Any, argument: str) -> Array | pd.DataFrame:
    try:
        array = np.asarray(table)
    except ValueError:
        raise InputError(lambda say: f"{say.name(argument)} has rows of different lengths.", argument) from None
    if array.dtype.names:
        return pd.DataFrame(table if np.ma.isMaskedArray(table) else array)
    if array.ndim != 2:
        raise InputError(
            lambda say: (
                f"{say.name(argument)} must be a table of rows and columns, but it has {array.ndim} dimension(s). "
                "Reshape your data with `.reshape(-1, 1)` for one column or `.reshape(1, -1)` for one row."
            ),
            argument,
        )
    if array.dtype.kind in "US" and isinstance(table, list | tuple):
        return pd.DataFrame(list(table))
    if array.dtype.kind not in "iuf":
        return pd.DataFrame(table if np.ma.isMaskedArray(table) else array)
    values = np.ma.filled(table.astype(float), np.nan) if np.ma.isMaskedArray(table) else np.asarray(array, float)
    return np.where(array == R_MISSING_INTEGER, np.nan, values) if array.dtype.kind == "i" else values


def read_frame(table: Any, argument: str = "X") -> Frame:
    table = as_table(table, argument)
    n_rows, n_columns = table.shape
    if n_columns > MAX_COLUMNS:
        raise LimitError(
            lambda say: f"{say.name(argument)} has {n_columns:,} columns, past the limit of {MAX_COLUMNS:,}.", argument
        )

    names = [f"x{position}" for position in range(n_columns)]
    if not isinstance(table, pd.DataFrame):
        return Frame(names, False, table, pd.RangeIndex(n_rows))
    is_named = list(table.columns) != list(range(n_columns))
    if is_named:
        names = [str(name) for name in table.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(
                lambda say: (
                    f"{say.name(argument)} has duplicate column names: {listing(repeated)}. Rename or drop them."
                ),
                argument,
                repeated[0],
            )
        if "" in names:
            raise InputError(
                lambda say: f"Column {names.index('') + 1} of {say.name(argument)} has an empty name. Name or drop it.",
                argument,
            )
    data, dtypes = table, set(table.dtypes)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
        values = table.to_numpy(float)
        if not (any(dtype.kind == "i" for dtype in dtypes) and (values == R_MISSING_INTEGER).any()):
            data = values
    return Frame(names, is_named, data, table.index, True, table.attrs.get(R_ATTRIBUTES, {}))


def as_series(name: str, value: Any) -> pd.Series:
    """One value a row, with whatever marked a value as missing still doing so."""
    if isinstance(value, str):
        raise InputError(lambda say: f"{say.name(name)} takes a value for each row, not a column's name.", name)
    series = _as_series(name, value)
    if series.dtype.kind == "i" and (is_missing := series.isin([R_MISSING_INTEGER])).any():
        return series.astype("Int64").mask(is_missing)
    return series


def _as_series(name: str, value: Any) -> pd.Series:
    if library_of(value) == "rpy2":
        from .from_rpy2 import from_r_vector

        value = from_r_vector(value)
    elif library_of(value) == "polars":
        value = as_table(value, name) if hasattr(value, "columns") else _from_polars(value)
    elif hasattr(value, "to_pandas"):
        value = value.to_pandas()
    if isinstance(value, pd.DataFrame) and value.shape[1] == 1:
        value = value.iloc[:, 0]
    if isinstance(value, pd.Series | pd.Categorical | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(value)
    try:
        array = value if np.ma.isMaskedArray(value) else np.asarray(value)
    except ValueError:
        raise InputError(
            lambda say: f"{say.name(name)} must have one value a row, but its entries have different lengths.", name
        ) from None
    if array.dtype.kind == "U" and isinstance(value, list | tuple):
        array = np.asarray(value, dtype=object)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(
            lambda say: f"{say.name(name)} should be a 1d array with one value a row, but its shape is {array.shape}.",
            name,
        )
    return pd.Series(array)


def _is_reordered(labels: pd.Index, other: pd.Index) -> bool:
    is_shared = labels.isin(other)
    if is_shared.all():
        return True
    # Labels that only count the rows say nothing about a table that lacks some of them.
    if is_shared.mean() < 0.5 or any(index.equals(pd.RangeIndex(len(index))) for index in (labels, other)):
        return False
    return not labels[is_shared].unique().equals(other[other.isin(labels)].unique())


def refuse_misaligned(**arguments: Any) -> None:
    """Rows are paired by position, so arguments that label the same rows must list them in the same order."""
    labelled = [
        (name, part.index)
        for name, value in arguments.items()
        for part in (value if isinstance(value, tuple) and len(value) in (2, 3) else [value])
        if isinstance(part, pd.Series | pd.DataFrame)
    ]
    for (other, index), (name, labels) in combinations(labelled, 2):
        if len(labels) == len(index) and not labels.equals(index) and _is_reordered(labels, index):
            whose = "its other part" if name == other else f"`{other}`"
            raise InputError(
                f"`{name}` has the row labels of {whose} in another order. Put both in the same order or, "
                "if they are so already and only the labels differ, pass values without labels.",
                name,
            )
