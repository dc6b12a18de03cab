"""Evaluates R terms on a table, for a fixed set of R's functions. No other code can run."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from ...base.arrays import Array
from ...rlang.deparse import deparse
from ...rlang.syntax import Apply, Chain, Keyword, Name, Node, Number, Paren, Text, Unary
from .binary import BINARY, unary
from .functions import FUNCTIONS, LEARNING
from .vectors import NO, YES, TermError, Vector, logical, number, text

_CONSTANTS = {"TRUE": YES, "FALSE": NO, "T": YES, "F": NO, "NA": logical(np.nan), "NA_character_": text([None])}
_CONSTANTS |= {"Inf": number(np.inf), "pi": number(np.pi)}
_CONSTANTS |= dict.fromkeys(["NaN", "NA_real_", "NA_integer_"], number(np.nan))
_PACKAGES = {"ns": "splines", "bs": "splines", "Surv": "survival", "strata": "survival"}
_signature = cache(inspect.signature)


class Evaluator:
    """Values on all rows. Whatever a term learns, such as a spline's knots, it learns on `train` alone."""

    def __init__(self, columns: Mapping[str, Vector], n_rows: int, train: Array | None = None) -> None:
        self.columns, self.is_training = columns, np.zeros(n_rows, dtype=bool)
        self.is_training[slice(None) if train is None else train] = True

    def __call__(self, node: Node) -> Vector:
        try:
            with np.errstate(all="ignore"):
                return self.variable(node)
        except (TermError, ValueError, TypeError, LookupError, ArithmeticError) as error:
            raise TermError(f"{deparse(node)[:80]}: {error}") from None

    def variable(self, node: Node) -> Vector:
        has_bar = isinstance(node, Chain) and node.operators[0] in ("|", "||")
        if has_bar and any(self.value(side).kind != "logical" for side in node.operands):  # type: ignore[union-attr]
            raise TermError("the built-in fits have no random effects; pass a `scorer`")
        return self.value(node)

    def value(self, node: Node) -> Vector:
        match node:
            case Number(value):
                return number(value)
            case Text(value):
                return text([value])
            case Name(name) if name in self.columns:
                return self.columns[name]
            case Name(name) | Keyword(name) if name in _CONSTANTS:
                return _CONSTANTS[name]
            case Name(name):
                raise TermError(f"`data` has no plain column `{name}`")
            case Paren(inner):
                return self.value(inner)
            case Unary(symbol, inner) if symbol != "~":
                return unary(symbol, self.value(inner))
            case Chain(operands, symbols) if set(symbols) <= set(BINARY):
                result = self.value(operands[0])
                for symbol, operand in zip(symbols, operands[1:]):
                    result = BINARY[symbol](result, self.value(operand))
                return result
            case Apply() if _is_known(node):
                return self.call(node)
        what = f"{deparse(node.function)}()" if isinstance(node, Apply) and node.name else "this expression"
        raise TermError(f"the built-in fits do not know {what}; pass a `scorer`")

    def call(self, node: Apply) -> Vector:
        function = FUNCTIONS.get(node.name) or LEARNING[node.name]
        given: list[Any] = [self.is_training] if node.name in LEARNING else []
        named: dict[str, Vector | None] = {}
        for name, argument in node.arguments:
            key = name and name.replace(".", "_")
            if argument is None or key in named:
                raise TermError("an argument is empty or repeated")
            value = None if argument == Keyword("NULL") else self.value(argument)
            if key:
                named[key] = value
            else:
                given.append(value)
        given, named = _matched(function, given, named, node.name)
        return function(*given, **named)


def _is_known(node: Apply) -> bool:
    package = node.function.operands[0] if isinstance(node.function, Chain) else None
    homes = [_PACKAGES[node.name]] if node.name in _PACKAGES else ["base", "stats"]
    # A formula takes stats::offset() for an offset in some versions of R and not in others.
    is_home = package is None or (package in [Name(home) for home in homes] and node.name != "offset")
    return is_home and (node.name in FUNCTIONS or node.name in LEARNING)


def _matched(function: Callable, given: list, named: dict[str, Any], name: str) -> tuple[list, dict[str, Any]]:
    """As in R, named arguments take their places first and the others fill those that are left."""
    parameters = _signature(function).parameters.values()
    if unknown := [key for key in named if key == "train" or key not in (p.name for p in parameters)]:
        raise TermError(f"the built-in {name}() has no argument `{unknown[0].replace('_', '.')}`")
    if not any(p.kind is p.VAR_POSITIONAL for p in parameters):
        places = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD and p.name not in named]
        if len(given) > len(places):
            raise TermError(f"the built-in {name}() does not take that many unnamed arguments")
        given, named = [], dict(zip(places, given)) | named
    defaults = {p.name: p.default for p in parameters}
    if any(value is None for value in given) or any(v is None and defaults[k] is not None for k, v in named.items()):
        raise TermError(f"an argument of {name}() is NULL")
    _signature(function).bind(*given, **named)
    return given, named
