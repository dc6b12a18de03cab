"""Brings arrays and pandas or polars frames to one form, and tells what each column holds."""

import datetime
import decimal
import numbers
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import InputError, InputTypeError, LimitError, listing
from ..limits import MAX_COLUMNS

_NUMBER_TEXT = re.compile(r"[<>≤≥~]?\s?[-+−(]?[$€£¥]?\s?[.,]?\d[\d.,' \u00a0\u202f]*(?:[eE][-+]?\d+)?\s?[%$€£)]?")
_DATE_TEXT = re.compile(r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})(?:[ T]\d\d?:\d\d.*)?")
# Whole numbers held as text are taken for category codes up to this many.
MAX_CODES = 10


@dataclass(frozen=True)
class Frame:
    names: list[str]
    is_named: bool
    data: Array | pd.DataFrame  # a float array if every column is a plain number
    index: pd.Index

    def column(self, position: int) -> pd.Series:
        if isinstance(self.data, pd.DataFrame):
            return self.data.iloc[:, position]
        return pd.Series(self.data[:, position], copy=False)

    def take(self, rows: Array) -> "Frame":
        data = self.data.iloc[rows] if isinstance(self.data, pd.DataFrame) else self.data[rows]
        return Frame(self.names, self.is_named, data, self.index[rows])


def is_polars(value: Any) -> bool:
    return type(value).__module__.startswith("polars")


def from_polars(series: Any) -> pd.Series:
    kind = str(series.dtype)
    if kind.startswith("Enum"):
        return pd.Series(pd.Categorical(series.to_list(), series.dtype.categories.to_list()), name=series.name)
    if kind.startswith("Categorical"):
        return pd.Series(pd.Categorical(series.to_list()), name=series.name)
    return pd.Series(series.to_numpy(), name=series.name)


def read_frame(table: Any, argument: str = "X") -> Frame:
    if type(table).__module__.startswith("rpy2"):
        from ..r import from_r_frame

        table = from_r_frame(table)
    elif is_polars(table) and hasattr(table, "get_columns"):
        table = pd.DataFrame({series.name: from_polars(series) for series in table.get_columns()})
    elif isinstance(table, Mapping) and not hasattr(table, "toarray"):
        table = pd.DataFrame(table)
    elif not isinstance(table, pd.DataFrame):
        table = _as_array(table, argument)
    n_rows, n_columns = table.shape
    if n_columns > MAX_COLUMNS:
        raise LimitError(f"`{argument}` has {n_columns:,} columns, past the limit of {MAX_COLUMNS:,}.")

    names = [f"x{position}" for position in range(n_columns)]
    if not isinstance(table, pd.DataFrame):
        return Frame(names, False, table, pd.RangeIndex(n_rows))
    is_named = list(table.columns) != list(range(n_columns))
    if is_named:
        names = [str(name) for name in table.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"`{argument}` has duplicate column names: {listing(repeated)}. Rename or drop them.")
        if "" in names:
            raise InputError(f"Column {names.index('') + 1} of `{argument}` has an empty name. Name or drop it.")
    is_numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(table.dtypes))
    return Frame(names, is_named, table.to_numpy(float) if is_numeric else table, table.index)


def _as_array(table: Any, argument: str) -> Array | pd.DataFrame:
    if hasattr(table, "toarray"):
        raise InputTypeError(f"`{argument}` is sparse, and sparse input is not supported. Use `.toarray()`.")
    try:
        array = np.asarray(table)
    except ValueError:
        raise InputError(f"`{argument}` has rows of different lengths.") from None
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim != 2:
        raise InputError(
            f"`{argument}` must be a table of rows and columns, but it has {array.ndim} dimension(s). "
            "Reshape your data with `.reshape(-1, 1)` for one column or `.reshape(1, -1)` for one row."
        )
    if array.dtype.kind in "US" and isinstance(table, list | tuple):
        return pd.DataFrame(list(table))
    if array.dtype.kind not in "iuf":
        return pd.DataFrame(array)
    return np.ma.filled(table.astype(float), np.nan) if np.ma.isMaskedArray(table) else array.astype(float, copy=False)


def level_text(value: Any) -> str:
    """One spelling for a level, so that 4, 4.0 and " 4" match. Blank text is missing."""
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, numbers.Real) and float(value).is_integer():
        return str(int(value))  # type: ignore[call-overload]
    return (value.decode() if isinstance(value, bytes) else str(value)).strip()


def kind_of(series: pd.Series, name: str) -> str:
    """One of "number", "boolean", "factor", "date", "duration", or "empty" if that cannot be told."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "factor"
    if isinstance(dtype, pd.PeriodDtype):
        return "date"
    if dtype.kind == "c":
        raise InputError(f"Complex data not supported, but column `{name}` holds complex numbers.")
    by_dtype = {"b": "boolean", "i": "number", "u": "number", "f": "number", "M": "date", "m": "duration"}
    if dtype.kind in by_dtype:
        return by_dtype[dtype.kind]
    if isinstance(dtype, pd.StringDtype):
        return "factor"
    kinds = {_kind_of_type(held, name) for held in set(map(type, series.dropna()))}
    return kinds.pop() if len(kinds) == 1 else "factor" if kinds else "empty"


def _kind_of_type(held: type, name: str) -> str:
    families: tuple[tuple[str, Any], ...] = (
        ("boolean", bool | np.bool_),
        ("duration", datetime.timedelta | np.timedelta64),
        ("number", numbers.Real | decimal.Decimal),
        ("date", datetime.date | np.datetime64),
        ("factor", str | bytes),
    )
    for kind, types in families:
        if issubclass(held, types):
            return kind
    raise InputTypeError(
        f"Column `{name}` holds a {held.__name__}, but each value of this argument must be a string, "
        "a number, a boolean or a date."
    )


def factor_codes(series: pd.Series) -> tuple[Array, list[str]]:
    """Codes, -1 where missing, and the levels present: in a categorical's own order, else sorted."""
    is_ordered = isinstance(series.dtype, pd.CategoricalDtype)
    codes, values = pd.factorize(series, sort=is_ordered)
    texts = [level_text(value) for value in values]
    levels = [text for text in (dict.fromkeys(texts) if is_ordered else sorted(set(texts))) if text]
    places = {text: place for place, text in enumerate(levels)}
    return np.array([places.get(text, -1) for text in texts] + [-1])[codes], levels


def refuse_disguised(levels: list[str], name: str, is_declared: bool) -> None:
    """Stops at numbers or dates held as text, which would otherwise become one level per value."""
    sample = levels[:: len(levels) // 500 + 1]
    many = len(levels) > MAX_CODES
    dates = [text for text in sample if _DATE_TEXT.fullmatch(text)]
    if many and len(dates) > 0.7 * len(sample):
        raise InputError(f"Column `{name}` holds dates as text, such as {dates[0]!r}. Convert it to dates.")
    numeric = [text for text in sample if _NUMBER_TEXT.fullmatch(text)]
    formatted = [text for text in numeric if not text.isdigit()]
    is_measured = (many and bool(formatted)) if is_declared else (many or bool(formatted))
    if is_measured and len(numeric) > 0.7 * len(sample):
        others = [text for text in sample if not _NUMBER_TEXT.fullmatch(text)]
        raise InputError(
            f"Column `{name}` holds numbers as text, such as {(formatted or numeric)[0]!r}"
            + (f", beside {others[0]!r}" if others else "")
            + ". Convert it to numbers, minding decimal commas and markers for missing values; "
            "or, if these are codes, make it categorical or drop it."
        )


def as_floats(series: pd.Series) -> Array:
    return series.to_numpy(dtype=float, na_value=np.nan)


def as_days(series: pd.Series, kind: str) -> Array:
    """Dates as days since 1970-01-01 UTC, and durations as days."""
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if kind == "date":
        series = pd.to_datetime(series, utc=True).dt.tz_localize(None) - np.datetime64(0, "s")
    return pd.to_timedelta(series).to_numpy() / np.timedelta64(1, "D")
