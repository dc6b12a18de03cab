"""R's operators on vectors, with its rules for NA, factors, dates and durations."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...base.arrays import Array
from .vectors import (
    FACTORS,
    NA_LEVEL,
    SECONDS,
    TIMES,
    TermError,
    Vector,
    as_date,
    as_text,
    logical,
    number,
    numbers,
    on_shared_levels,
    scalar,
    truths,
)

MAX_RANGE = 1_000_000


def _quotient(left: Array, right: Array) -> Array:
    """R corrects a floored ratio by its remainder in extended precision."""
    whole = np.floor(left / right)
    return np.where(np.isfinite(whole), whole + np.floor((left - whole * right.astype(np.longdouble)) / right), whole)


def _remainder(left: Array, right: Array) -> Array:
    rest = left - np.floor(left / right) * right.astype(np.longdouble)
    return rest - np.floor((rest / right).astype(float)) * right.astype(np.longdouble)


_ARITHMETIC: dict[str, Callable] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": _remainder, "%/%": _quotient}
_COMPARISONS = {"==": np.equal, "!=": np.not_equal, "<": np.less, ">": np.greater}
_COMPARISONS |= {"<=": np.less_equal, ">=": np.greater_equal}


def _seconds_in(unit: str) -> int:
    if unit not in SECONDS:
        raise TermError(f"`units` must be one of {', '.join(SECONDS)}")
    return SECONDS[unit]


def in_unit(duration: Vector, unit: str) -> Vector:
    return Vector("duration", duration.values * (SECONDS[duration.unit] / _seconds_in(unit)), unit=unit)


def elapsed(seconds: Array, unit: str = "auto") -> Vector:
    """A difftime. By default its unit is the largest, up to days, in which every value is at least 1."""
    if unit == "auto":
        least = np.fmin.reduce(np.abs(seconds))
        unit = next((name for name in ("days", "hours", "mins") if least >= SECONDS[name]), "secs")
    return Vector("duration", seconds / _seconds_in(unit), unit=unit)


def _in_one_unit(left: Vector, right: Vector) -> tuple[Vector, Vector]:
    differ = left.kind == right.kind == "duration" and left.unit != right.unit
    return (in_unit(left, "secs"), in_unit(right, "secs")) if differ else (left, right)


def _arithmetic(symbol: str, left: Vector, right: Vector) -> Vector:
    if left.kind not in TIMES and right.kind not in TIMES:
        return number(_ARITHMETIC[symbol](numbers(left), numbers(right)))
    left, right = _in_one_unit(left, right)
    values = _ARITHMETIC[symbol](left.values, right.values)
    match left.kind.replace("logical", "number"), symbol, right.kind.replace("logical", "number"):
        case (_, "+" | "-", "number") | ("duration", "*" | "/", "number") | ("duration", "+" | "-", "duration"):
            return left.having(values)
        case ("number", "+", _) | ("number", "-" | "*", "duration"):
            return right.having(values)
        case "date", "-", "date":
            return Vector("duration", values, unit="days")
        case "time", "-", "time":
            return elapsed(values)
    raise TermError(f"`{symbol}` does not apply to {left.described} and {right.described}")


def _compare(symbol: str, left: Vector, right: Vector) -> Vector:
    kinds, is_equality = {left.kind, right.kind}, symbol in ("==", "!=")
    if kinds == {"date", "text"}:
        left, right = as_date(left), as_date(right)
    elif kinds & {*TIMES}:
        if len(kinds - {"number", "logical"}) > 1:
            hint = '; write as.POSIXct(text, tz = "UTC")' if kinds == {"time", "text"} else ""
            raise TermError(f"{left.described} cannot be compared with {right.described}{hint}")
        left, right = _in_one_unit(left, right)
    elif left.is_labels or right.is_labels:
        left, right = _as_comparable_labels(left, right, is_equality)
    return logical(_COMPARISONS[symbol](left.values, right.values), np.isnan(left.values) | np.isnan(right.values))


def _as_comparable_labels(left: Vector, right: Vector, is_equality: bool) -> tuple[Vector, Vector]:
    factors = [side for side in (left, right) if side.kind in FACTORS]
    same = set if is_equality else list
    if len(factors) == 2 and same(left.levels) != same(right.levels):
        raise TermError("the two factors have different levels")
    if is_equality or not factors:
        # An NA that is a level of a factor is a label like any other.
        renamed = [replace(s, levels=tuple(v.replace(NA_LEVEL, NA_LEVEL * 2) for v in s.levels)) for s in (left, right)]
        left, right = on_shared_levels(renamed)
        left.check_order(0 if is_equality else np.inf)
        return left, right
    if any(side.kind == "factor" for side in factors):
        raise TermError("only an ordered factor has larger and smaller levels")
    factors[0].check_order()
    left, right = (
        side if side.kind in FACTORS else as_text(side).relevelled(factors[0].levels) for side in (left, right)
    )
    return left, right


def _among(x: Vector, table: Vector) -> Vector:
    if (x.kind in TIMES or table.kind in TIMES) and (x.kind, x.unit) != (table.kind, table.unit):
        raise TermError(f"`%in%` cannot look for {x.described} in {table.described}")
    if x.is_labels or table.is_labels:
        x, table = on_shared_levels([x, table])
    return logical(np.isin(x.values, table.values) | (np.isnan(x.values) & np.isnan(table.values).any()))


def _connect(decisive: float, left: Vector, right: Vector) -> Vector:
    """`|` or `&`: one `decisive` side settles the result even if the other is NA."""
    a, b = truths(left), truths(right)
    is_settled = (a == decisive) | (b == decisive)
    return logical(np.where(is_settled, decisive, 1 - decisive), ~is_settled & np.isnan(a + b))


def _sequence(first: Vector, last: Vector) -> Vector:
    start, end = scalar(first, "from"), scalar(last, "to")
    if not abs(end - start) < MAX_RANGE:
        raise TermError(f"a range may have up to {MAX_RANGE:,} values")
    return number(start + np.arange(int(abs(end - start) + 1e-7) + 1) * (1 if end >= start else -1))


BINARY: dict[str, Callable[[Vector, Vector], Vector]] = {
    **{symbol: partial(_arithmetic, symbol) for symbol in _ARITHMETIC},
    **{symbol: partial(_compare, symbol) for symbol in _COMPARISONS},
    "&": partial(_connect, 0.0),
    "|": partial(_connect, 1.0),
    "%in%": _among,
    ":": _sequence,
}


def unary(symbol: str, x: Vector) -> Vector:
    if symbol == "!":
        return Vector("logical", 1 - truths(x))
    sign = -1 if symbol == "-" else 1
    return x.having(sign * x.values) if x.kind == "duration" else number(sign * numbers(x))
