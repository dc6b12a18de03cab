"""Evaluates R terms on a table, for a fixed set of R's functions. No other code can run."""

import inspect
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array
from ..table.read import Frame, as_days, as_floats, factor_codes, kind_of, level_text
from . import bases
from .deparse import deparse
from .syntax import Apply, Chain, Keyword, Name, Node, Number, Paren, Text, Unary


class TermError(Exception):
    """A term cannot be computed. The candidates that hold it fail, with this reason."""


class Factor(NamedTuple):
    codes: Array
    levels: list[str]


def read_column(frame: Frame, position: int) -> Any:
    series, name = frame.column(position), frame.names[position]
    kind = kind_of(series, name)
    if kind == "factor":
        return Factor(*factor_codes(series))
    values = as_days(series, kind) if kind in ("date", "duration") else as_floats(series)
    return values == 1 if kind == "boolean" and not np.isnan(values).any() else values


def is_missing(value: Any) -> Array:
    return value.codes < 0 if isinstance(value, Factor) else pd.isna(value)


def _labels(value: Any) -> Array:
    if isinstance(value, Factor):
        return np.array([*value.levels, ""], dtype=object)[value.codes]
    return np.array([level_text(item) for item in np.ravel(value).tolist()], dtype=object)


def _is_text(value: Any) -> bool:
    return isinstance(value, Factor | str) or np.asarray(value).dtype.kind in "OU"


def numeric(value: Any) -> Array:
    if _is_text(value):
        raise TermError("a factor or text is used as a number")
    return np.asarray(value, dtype=float)


def as_factor(x: Any, levels: Any = None, ordered: Any = None) -> Factor:
    if levels is not None:
        names = _labels(levels).tolist()
        return Factor(pd.Index(names).get_indexer(_labels(x)), names)
    if isinstance(x, Factor):
        return x
    distinct, codes = np.unique(x, return_inverse=True)
    return Factor(np.where(pd.isna(x), -1, codes), _labels(distinct).tolist())


def _equal(left: Any, right: Any) -> Array:
    return _labels(left) == _labels(right) if _is_text(left) or _is_text(right) else numeric(left) == numeric(right)


def _among(x: Any, table: Any) -> Array:
    if _is_text(x) or _is_text(table):
        return pd.Index(_labels(x)).isin(_labels(table))
    return np.isin(numeric(x), numeric(table))


def _on_numbers(function: Callable) -> Callable:
    return lambda *values: function(*map(numeric, values))


def _cut(x: Any, breaks: Any, right: Any = True) -> Factor:
    edges = np.sort(np.ravel(numeric(breaks)))
    if len(edges) < 2:
        raise TermError("`cut` needs explicit breaks")
    codes = np.searchsorted(edges, numeric(x), side="left" if right else "right") - 1
    return Factor(np.where(codes < len(edges) - 1, codes, -1), [str(code) for code in range(len(edges) - 1)])


def _surv(time: Any, event: Any) -> Array:
    event = numeric(event)
    return np.array([numeric(time), event - 1 if event.max() == 2 else event])


_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power, "%%": np.mod}
_ARITHMETIC |= {"%/%": np.floor_divide, "<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal}
_OPERATORS: dict[str, Callable] = {
    **{symbol: _on_numbers(function) for symbol, function in _ARITHMETIC.items()},
    "&": _on_numbers(np.logical_and),
    "|": _on_numbers(np.logical_or),
    "==": _equal,
    "!=": lambda left, right: ~_equal(left, right),
    "%in%": _among,
}
_ELEMENTWISE = ["exp", "log1p", "log2", "log10", "expm1", "sqrt", "abs", "sin", "cos", "tan", "tanh", "floor", "sign"]
_FUNCTIONS: dict[str, Callable] = {
    **{name: (lambda x, name=name: getattr(np, name)(numeric(x))) for name in _ELEMENTWISE},
    "asin": lambda x: np.arcsin(numeric(x)),
    "atan": lambda x: np.arctan(numeric(x)),
    "ceiling": lambda x: np.ceil(numeric(x)),
    "round": lambda x, digits=0: np.round(numeric(x), int(digits)),
    "log": lambda x, base=np.e: np.log(numeric(x)) / np.log(numeric(base)),
    "pmax": lambda *values: reduce(np.maximum, map(numeric, values)),
    "pmin": lambda *values: reduce(np.minimum, map(numeric, values)),
    "ifelse": lambda test, yes, no: np.where(
        numeric(test) != 0, *(_labels(v) if _is_text(v) else v for v in (yes, no))
    ),
    "c": lambda *values: np.concatenate([_labels(v) if any(map(_is_text, values)) else np.ravel(v) for v in values]),
    "I": lambda x: x,
    "trimws": lambda x: x,
    "offset": lambda object: numeric(object),
    "is.na": lambda x: is_missing(x),
    "as.numeric": lambda x, units=None: x.codes + 1.0 if isinstance(x, Factor) else numeric(x),
    "as.integer": lambda x: x.codes + 1.0 if isinstance(x, Factor) else np.trunc(numeric(x)),
    "as.POSIXct": lambda x, tz=None: float(np.datetime64(x, "D").astype(int)) if isinstance(x, str) else x,
    "difftime": lambda time1, time2: numeric(time1) - numeric(time2),
    "factor": as_factor,
    "as.factor": as_factor,
    "ordered": as_factor,
    "relevel": lambda x, ref: as_factor(x, np.array(list(dict.fromkeys([level_text(ref), *as_factor(x).levels])))),
    "cut": _cut,
    "Surv": _surv,
}
# These learn something from the data, and so get the training rows first.
_LEARNING: dict[str, Callable] = {
    "poly": bases.poly,
    "ns": bases.ns,
    "bs": bases.bs,
    "scale": bases.scale,
    **{name: (lambda train, x, name=name: getattr(np, name)(x[train])) for name in ("mean", "median", "min", "max")},
    "sd": lambda train, x: np.std(x[train], ddof=1),
}
_KEYWORDS = {"TRUE": True, "FALSE": False, "T": True, "F": False, "NULL": None, "Inf": np.inf, "pi": np.pi}


class Evaluator:
    """Values on all rows. Whatever a term learns, such as a spline's knots, it learns on `train` alone."""

    def __init__(self, columns: dict[str, Any], train: Array) -> None:
        self.columns, self.train = columns, train

    def __call__(self, node: Node) -> Any:
        try:
            with np.errstate(all="ignore"):
                return self.value(node)
        except (TermError, ValueError, TypeError, IndexError, OverflowError) as error:
            raise TermError(f"{deparse(node)[:80]}: {error}") from None

    def value(self, node: Node) -> Any:
        match node:
            case Number(value) | Text(value):
                return value
            case Name(text) if text in self.columns:
                return self.columns[text]
            case Name(text) | Keyword(text) if text in _KEYWORDS:
                return _KEYWORDS[text]
            case Name(text):
                raise TermError(f"`data` has no column `{text}`")
            case Keyword():
                return np.nan
            case Paren(inner) | Unary("+", inner):
                return self.value(inner)
            case Unary("-", inner):
                return -numeric(self.value(inner))
            case Unary("!", inner):
                return numeric(self.value(inner)) == 0
            case Chain(operands, operators) if set(operators) <= set(_OPERATORS):
                result = self.value(operands[0])
                for operator, operand in zip(operators, operands[1:]):
                    result = _OPERATORS[operator](result, self.value(operand))
                return result
            case Apply(_, arguments) if node.name in _FUNCTIONS or node.name in _LEARNING:
                given = [self.value(value) for name, value in arguments if value is not None and name is None]
                named = {name.replace(".", "_"): self.value(value) for name, value in arguments if name and value}
                function = _FUNCTIONS.get(node.name) or _LEARNING[node.name]
                if node.name in _LEARNING:
                    given = [self.train, numeric(given[0]), *given[1:]]
                inspect.signature(function).bind(*given, **named)
                return function(*given, **named)
        what = f"{node.name}()" if isinstance(node, Apply) and node.name else "this expression"
        raise TermError(f"the built-in fits do not know {what}; pass a `scorer`")
