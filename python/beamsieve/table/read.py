"""Tells what a column holds, and reads it as numbers, days or levels."""

import datetime
import decimal
import numbers
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..base.arrays import Array
from ..errors import DataWarning, InputError, InputTypeError, Place, PythonWords, listing, warn
from .containers import as_series
from .r_columns import R_MISSING_INTEGER

_NUMBER_TEXT = re.compile(r"[<>≤≥~]?\s?[-+−(]?[$€£¥]?\s?[.,]?\d[\d.,' \u00a0\u202f]*(?:[eE][-+]?\d+)?\s?[%$€£)]?")
_DATE_TEXT = re.compile(r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})(?:[ T]\d\d?:\d\d.*)?")
# Whole numbers held as text are taken for category codes up to this many.
MAX_CODES = 10
# Text with more levels than this holds names or notes, where two spellings seldom matter.
MAX_CATEGORIES = 50


def level_text(value: Any) -> str:
    """One spelling for a level, so that 4, 4.0 and " 4" match. Blank text is missing."""
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, numbers.Real | decimal.Decimal) and float(value).is_integer():
        return str(int(value))  # type: ignore[arg-type]
    return (value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)).strip()


def is_declared_factor(series: pd.Series) -> bool:
    return isinstance(series.dtype, pd.CategoricalDtype) or str(series.dtype).startswith("dictionary")


def kind_of(series: pd.Series, place: Place) -> str:
    """One of "number", "boolean", "factor", "date", "duration", or "empty" if that cannot be told."""
    dtype = series.dtype
    if is_declared_factor(series):
        return "factor"
    if isinstance(dtype, pd.PeriodDtype):
        return "date"
    if dtype.kind == "c":
        raise InputError(
            lambda say: f"Complex data not supported, but {say.name(*place)} holds complex numbers.", *place
        )
    by_dtype = {"b": "boolean", "i": "number", "u": "number", "f": "number", "M": "date", "m": "duration"}
    if dtype.kind in by_dtype:
        return by_dtype[dtype.kind]
    if isinstance(dtype, pd.StringDtype):
        return "factor"
    kinds = {_kind_of_type(held, place) for held in set(map(type, series.dropna()))}
    return kinds.pop() if len(kinds) == 1 else "factor" if kinds else "empty"


def _kind_of_type(held: type, place: Place) -> str:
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
        lambda say: (
            f"{say.name(*place)} holds a {held.__name__}, but each value of this argument must be a string, "
            "a number, a boolean or a date."
        ),
        *place,
    )


def factor_codes(series: pd.Series) -> tuple[Array, list[str]]:
    """Codes, -1 where missing, and the levels present: in a categorical's own order, else sorted."""
    is_ordered = isinstance(series.dtype, pd.CategoricalDtype)
    codes, values = pd.factorize(series, sort=is_ordered)
    texts = [level_text(value) for value in values]
    levels = [text for text in (dict.fromkeys(texts) if is_ordered else sorted(set(texts))) if text]
    places = {text: place for place, text in enumerate(levels)}
    return np.array([places.get(text, -1) for text in texts] + [-1])[codes], levels


def _categorical(say: PythonWords) -> str:
    return say.either("categorical", "a factor")


def refuse_disguised(levels: list[str], place: Place, is_declared: bool) -> None:
    """Stops at numbers or dates held as text, which would otherwise become one level per value."""
    sample = levels[:: len(levels) // 500 + 1]
    many = len(levels) > MAX_CODES
    dates = [text for text in sample if _DATE_TEXT.fullmatch(text)]
    if many and len(dates) > 0.7 * len(sample):
        raise InputError(
            lambda say: f"{say.name(*place)} holds dates as text, such as {dates[0]!r}. Convert it to dates.", *place
        )
    numeric = [text for text in sample if _NUMBER_TEXT.fullmatch(text)]
    formatted = [text for text in numeric if not text.isdigit()]
    is_measured = (many and bool(formatted)) if is_declared else (many or bool(formatted))
    if is_measured and len(numeric) > 0.7 * len(sample):
        others = [text for text in sample if not _NUMBER_TEXT.fullmatch(text)]
        raise InputError(
            lambda say: (
                f"{say.name(*place)} holds numbers as text, such as {(formatted or numeric)[0]!r}"
                + (f", beside {others[0]!r}" if others else "")
                + ". Convert it to numbers, minding decimal commas and markers for missing values; "
                f"or, if these are codes, make it {_categorical(say)} or drop it."
            ),
            *place,
        )


def check_spellings(levels: Sequence[str], place: Place, is_declared: bool) -> None:
    """Levels that differ only in case or spacing may be one, like male and Male, or several, like AA and Aa."""
    spellings: dict[str, list[str]] = {}
    for level in levels:
        spellings.setdefault(" ".join(unicodedata.normalize("NFKC", level).casefold().split()), []).append(level)
    if variants := next((found for found in spellings.values() if len(found) > 1), None):
        problem = f"has levels that differ only in case or spacing: {listing(map(repr, variants), mark='')}."
        if not is_declared and len(levels) <= MAX_CATEGORIES:
            advice = "Spell them alike or, if they are different levels, make it"
            raise InputError(lambda say: f"{say.name(*place)} {problem} {advice} {_categorical(say)}.", *place)
        advice = "They are kept apart; spell them alike if they are one level."
        warn(lambda say: f"{say.name(*place)} {problem} {advice}", DataWarning)


def as_floats(series: pd.Series) -> Array:
    values = series.to_numpy(dtype=float, na_value=np.nan)
    return np.where(values == R_MISSING_INTEGER, np.nan, values) if series.dtype.kind in "iO" else values


def as_numbers(name: str, value: Any, length: int) -> Array:
    """An argument as a float vector of the given length, with NaN for missing values."""
    series = as_series(name, value)
    if kind_of(series, Place(name)) not in ("number", "boolean", "empty"):
        raise InputError(lambda say: f"{say.name(name)} must be a vector of numbers.", name)
    if len(series) != length:
        raise InputError(lambda say: f"{say.name(name)} has {len(series)} value(s), but it needs {length}.", name)
    # R's NA is a signalling NaN, on which arithmetic warns.
    return np.where(series.isna(), np.nan, as_floats(series))


def as_timedeltas(series: pd.Series, kind: str) -> Array:
    """Durations, and dates as the time since 1970-01-01 UTC. Nanoseconds would not reach the year 9999."""
    if isinstance(series.dtype, pd.PeriodDtype):
        return series.dt.asfreq("us", how="start").array.asi8.view("m8[us]")
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "Mm":
        return series.to_numpy() - np.datetime64(0, "s") if kind == "date" else series.to_numpy()
    codes, values = pd.factorize(series.astype(object))
    if kind == "date":
        values = [pd.Timestamp(value).to_datetime64() - np.datetime64(0, "s") for value in values]
    return np.array([*values, None], dtype="m8[us]")[codes]


def as_days(series: pd.Series, kind: str) -> Array:
    return as_timedeltas(series, kind) / np.timedelta64(1, "D")
