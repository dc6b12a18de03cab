"""The R functions that a term may call. Each has R's parameters in R's order, with `_` for a dot."""

import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ...base.arrays import Array
from ...terms.operators import OPERATORS
from . import bases, categories
from .binary import elapsed, in_unit
from .vectors import (
    FACTORS,
    NO,
    SECONDS,
    TIMES,
    YES,
    TermError,
    Vector,
    as_date,
    as_factor,
    as_text,
    logical,
    number,
    numbers,
    on_shared_levels,
    scalar,
    string,
    text,
    truths,
)

_SPACES = {"[ \t\r\n]": "[ \t\r\n]", r"[\h\v]": r"\s"}
_DECIMAL = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)


def _elementwise(function: Callable[[Array], Array], keeps_unit: bool = False) -> Callable[[Vector], Vector]:
    def apply(x: Vector) -> Vector:
        return x.having(function(x.values)) if keeps_unit and x.kind == "duration" else number(function(numbers(x)))

    return apply


def _log(x: Vector, base: Vector | None = None) -> Vector:
    values = numbers(x)
    if base is None:
        return number(np.log(values))
    by_base = np.log(values) / np.log(numbers(base))
    # Only these two are exact at whole powers, as they are in R.
    return number(np.where(base.values == 10, np.log10(values), np.where(base.values == 2, np.log2(values), by_base)))


def _round(x: Vector, digits: Vector = NO) -> Vector:
    """To whichever neighbouring decimal is nearer as a float, and to the even one if neither is."""
    scale = 10.0 ** np.floor(scalar(digits, "digits") + 0.5)

    def nearest(values: Array) -> Array:
        size = np.abs(values)
        whole = np.floor(size * scale)
        low, high = whole / scale, np.ceil(size * scale) / scale
        is_low = (size - low < high - size) | ((size - low == high - size) & (whole % 2 == 0))
        return np.where(size * scale < 1e15, np.copysign(np.where(is_low, low, high), values), values)

    return _elementwise(nearest, keeps_unit=True)(x)


def _parallel(skipping: Callable, propagating: Callable) -> Callable[..., Vector]:
    def apply(*parts: Vector, na_rm: Vector = NO) -> Vector:
        return number(reduce(skipping if scalar(na_rm, "na.rm") else propagating, map(numbers, parts)))

    return apply


def _as_numeric(x: Vector, *, units: Vector | None = None) -> Vector:
    if x.kind in FACTORS:
        x.check_order()
        return number(x.values + 1)
    if x.kind == "text":
        return number(x.recoded([float(level) if _DECIMAL.fullmatch(level) else np.nan for level in x.levels]))
    if x.values.ndim > 1:
        raise TermError("a matrix is used as a vector")
    return number(in_unit(x, string(units, "units")).values if x.kind == "duration" and units is not None else x.values)


def _unified(parts: list[Vector]) -> list[Vector]:
    """The parts as the one kind that can hold them all."""
    if any(part.kind == "text" for part in parts):
        return on_shared_levels(parts)
    kind = "logical" if all(part.kind == "logical" for part in parts) else "number"
    return [Vector(kind, numbers(part)) for part in parts]


def _ifelse(test: Vector, yes: Vector, no: Vector) -> Vector:
    chosen = truths(test)
    # R drops the class of each side, and only a side that some row takes decides the kind.
    sides = [
        logical(np.nan)
        if not (chosen == taken).any()
        else _as_numeric(side)
        if side.kind in (*FACTORS, *TIMES)
        else side
        for side, taken in ((yes, 1), (no, 0))
    ]
    yes, no = _unified(sides)
    return yes.having(np.where(np.isnan(chosen), np.nan, np.where(chosen, yes.values, no.values))[..., : len(test)])


def _combine(*parts: Vector) -> Vector:
    if not parts or any(part.kind in FACTORS for part in parts):
        raise TermError("c() takes numbers, text or dates")
    alike = list(parts) if all(part.kind == "date" for part in parts) else _unified(list(parts))
    return alike[0].having(np.concatenate([part.values for part in alike]))


def _trimws(x: Vector, *, whitespace: Vector | None = None) -> Vector:
    space = _SPACES.get("[ \t\r\n]" if whitespace is None else string(whitespace, "whitespace"))
    if space is None:
        raise TermError("this `whitespace` is not known")
    x = as_text(x)
    return text([re.sub(f"^{space}+|{space}+\\Z", "", level) for level in x.levels], np.nan_to_num(x.values, nan=-1))


def _as_time(x: Vector, tz: Vector | None = None) -> Vector:
    if x.kind in ("time", "date"):
        return Vector("time", x.values * (SECONDS["days"] if x.kind == "date" else 1))
    if x.kind != "text" or tz is None or string(tz, "tz") not in ("UTC", "GMT"):
        raise TermError('text gives a time only with tz = "UTC"')
    if not all(re.fullmatch(r"\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?", level) for level in x.levels):
        raise TermError('a time must be written as "2020-01-31" or "2020-01-31 13:30:00"')
    if len(set(map(len, x.levels))) > 1:
        raise TermError("the times are written in different ways")
    return Vector("time", x.recoded(np.array(x.levels, "M8[s]").astype(float)))


def _difftime(time1: Vector, time2: Vector, tz: Vector | None = None, units: Vector | None = None) -> Vector:
    seconds = _as_time(time1, tz).values - _as_time(time2, tz).values
    return elapsed(seconds, "auto" if units is None else string(units, "units"))


def _surv(time: Vector, time2: Vector | None = None, event: Vector | None = None, type: Vector | None = None) -> Vector:
    """Its rows are the time or the start and the stop, and then the event."""
    *times, status = (part for part in (time, time2, event) if part is not None)
    if not times or (type and string(type, "type") != ("right", "counting")[len(times) - 1]):
        raise TermError("only Surv(time, status) and Surv(start, stop, status) are known")
    events = numbers(status) - (np.fmax.reduce(status.values) == 2)
    parts = np.broadcast_arrays(*(part.values if part.kind == "duration" else numbers(part) for part in times), events)
    return Vector("survival", np.array(parts))


def _strata(*parts: Vector) -> Vector:
    cells = np.array([part.values for part in parts])
    codes = np.unique(cells, axis=1, return_inverse=True)[1].ravel()
    return Vector("strata", np.where(np.isnan(cells).any(axis=0), np.nan, codes))


_NUMPY = ("log1p", "log2", "log10", "expm1", "sqrt", "tan")
FUNCTIONS: dict[str, Callable[..., Vector]] = {
    **{name: _elementwise(getattr(np, name)) for name in _NUMPY},
    "atan": _elementwise(np.arctan),
    # Whatever a found term can call, so that it can join a pool.
    **{name: _elementwise(each.value) for name, each in OPERATORS.items() if each.spelling.r == f"{name}({{}})"},
    "abs": _elementwise(np.abs, keeps_unit=True),
    "sign": _elementwise(np.sign, keeps_unit=True),
    "floor": _elementwise(np.floor, keeps_unit=True),
    "ceiling": _elementwise(np.ceil, keeps_unit=True),
    "trunc": _elementwise(np.trunc, keeps_unit=True),
    "round": _round,
    "log": _log,
    "pmax": _parallel(np.fmax, np.maximum),
    "pmin": _parallel(np.fmin, np.minimum),
    "ifelse": _ifelse,
    "c": _combine,
    "I": lambda x: x,
    "trimws": _trimws,
    "offset": lambda object: number(numbers(object)),
    "is.na": lambda x: logical(np.isnan(x.values)),
    "as.numeric": _as_numeric,
    "as.integer": lambda x: number(np.where(abs(v := _as_numeric(x).values) < 2**31, np.trunc(v), np.nan)),
    "as.logical": lambda x: Vector("logical", truths(x)),
    "as.character": lambda x: as_text(x),
    "as.Date": lambda x: as_date(x),
    "as.POSIXct": _as_time,
    "difftime": _difftime,
    "as.factor": lambda x: as_factor(x),
    "factor": categories.factor,
    "ordered": lambda x, levels=None, labels=None: categories.factor(x, levels, labels, ordered=YES),
    "relevel": categories.relevel,
    "droplevels": lambda x: categories.factor(x),
    "addNA": categories.add_na,
    "cut": categories.cut,
    "Surv": _surv,
    "strata": _strata,
    "cbind": lambda *parts: number(np.vstack(np.broadcast_arrays(*map(numbers, parts)))),
}


def _seen(train: Array, x: Vector, na_rm: Vector) -> Array:
    """The values that a summary reads: of a column, only its training rows."""
    values = x.values if x.kind in TIMES else numbers(x)
    if values.ndim > 1:
        raise TermError("a matrix cannot be summarised")
    values = values[train] if len(values) == len(train) else values
    return values[~np.isnan(values)] if scalar(na_rm, "na.rm") else values


def _of_kind(x: Vector, values: Any) -> Vector:
    return x.having(number(values).values) if x.kind in TIMES else number(values)


def _mean(train: Array, x: Vector, *, na_rm: Vector = NO) -> Vector:
    # In extended precision, so that a value equal to the mean compares as it does in R.
    values = _seen(train, x, na_rm).astype(np.longdouble)
    mean = values.sum() / len(values)
    return _of_kind(x, mean + (values - mean).sum() / len(values))


def _median(train: Array, x: Vector, na_rm: Vector = NO) -> Vector:
    values = np.sort(_seen(train, x, na_rm))
    middle = values[[(len(values) - 1) // 2, len(values) // 2]]
    return _of_kind(x, np.nan if np.isnan(values[-1]) else middle.astype(np.longdouble).sum() / 2)


def _extreme(function: Callable[[Array], Any]) -> Callable[..., Vector]:
    def apply(train: Array, *parts: Vector, na_rm: Vector = NO) -> Vector:
        if len({(part.kind.replace("logical", "number"), part.unit) for part in parts}) != 1:
            raise TermError("its arguments must be of one kind")
        return _of_kind(parts[0], function(np.concatenate([_seen(train, part, na_rm) for part in parts])))

    return apply


def _quantile(train: Array, x: Vector, probs: Vector | None = None, na_rm: Vector = NO) -> Vector:
    values = np.sort(_seen(train, number(numbers(x)), na_rm))
    shares = np.linspace(0, 1, 5) if probs is None else numbers(probs)
    if np.isnan(values).any() or not ((shares >= 0) & (shares <= 1)).all():
        raise TermError("quantile() needs values that are not missing, and `probs` from 0 to 1")
    place = 1 + (len(values) - 1) * shares
    low, high, part = values[np.floor(place).astype(int) - 1], values[np.ceil(place).astype(int) - 1], place % 1
    return number(np.where(low == high, low, (1 - part) * low + part * high))


def _basis(function: Callable[..., Array], takes_times: bool) -> Callable[..., Vector]:
    def plain(value: Vector | None) -> Any:
        if value is None or len(value) != 1:
            return None if value is None else numbers(value)
        return bool(scalar(value, "a flag")) if value.kind == "logical" else scalar(value, "a setting")

    def apply(train: Array, x: Vector, **named: Vector | None) -> Vector:
        values = x.values if takes_times and x.kind in TIMES else numbers(x)
        if values.shape != train.shape:
            raise TermError("it needs one value a row")
        rows, settings = np.flatnonzero(train), {name: plain(value) for name, value in named.items()}
        return number(function(rows, values, **settings))

    apply.__wrapped__ = function  # type: ignore[attr-defined]
    return apply


# These learn something from the data, and so first get a mask of the training rows.
LEARNING: dict[str, Callable[..., Vector]] = {
    "poly": _basis(bases.poly, takes_times=False),
    **{name: _basis(getattr(bases, name), takes_times=True) for name in ("ns", "bs", "scale")},
    "mean": _mean,
    "median": _median,
    "min": _extreme(np.min),
    "max": _extreme(np.max),
    "sd": lambda train, x, na_rm=NO: number(np.std(_seen(train, x, na_rm).astype(np.longdouble), ddof=1)),
    "quantile": _quantile,
}
