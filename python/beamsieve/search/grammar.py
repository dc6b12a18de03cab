"""Which terms the options allow, and what each costs."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, row_dots
from ..terms.tree import Call, Column, Product, Sum, Term, as_sum, children, factors_of, reads, remember

BINARY_OPS = ("mul", "div", "add", "sub")
UNARY_OPS = ("log", "sqrt", "reciprocal", "square", "abs", "exp", "sin", "cos", "tanh", "asin")
# Each fitted operator, and the plain one whose presence turns it on when `fitted_ops` is "auto".
FITTED_OPS = {
    "exp_scaled": "exp",
    "pow": "sqrt",
    "inv_shift": "reciprocal",
    "log_shift": "log",
    "square_shift": "square",
    "threshold": "abs",
    "scale": "sin",
}
SIMPLE_NUMBERS = (2.0, 0.5, 3.0, 1 / 3, 4.0, 0.25, math.pi, 2 * math.pi, math.pi / 2, 0.5 / math.pi)

TERM_PRICE = 0.3
READ_PRICE = 0.7
FREE_PRICE = 4.0
BARE_SUM_PRICE = 3.0
VERTEX_PRICE = 0.3
ORIGIN_PRICE = 3.0
SIMPLE = 2.3  # above the price of a column's log, root or square
_CALL_PRICES = {"log": 1.0, "abs": 1.0, "exp": 1.5, "hinge": 1.5, "step": 2.0, "asin": 3.0}
_EXPONENT_PRICES = {1.0: 0.0, -1.0: 0.5, 2.0: 1.0, 0.5: 1.2, -2.0: 1.5, -0.5: 1.7}


def exponent_price(exponent: float) -> float:
    if exponent in _EXPONENT_PRICES:
        return _EXPONENT_PRICES[exponent]
    if exponent % 1 == 0:
        return 1.0 + abs(exponent) / 3
    return 3.0 if any(abs(exponent * d - round(exponent * d)) < 1e-12 for d in (2, 3, 4)) else FREE_PRICE + 1


def constant_price(constant: float) -> float:
    return 0.0 if abs(constant) in (0, 1) else 2.0 if abs(constant) in SIMPLE_NUMBERS else FREE_PRICE


def _factor_price(base: Term, exponent: float) -> float:
    # Fitting a parabola's vertex is no more than adding the linear term.
    if exponent == 2 and isinstance(base, Sum) and len(base.parts) == 1 and isinstance(base.parts[0][0], Column):
        return READ_PRICE + exponent_price(2) + VERTEX_PRICE
    return _inner_price(base) + exponent_price(exponent)


@remember
def _inner_price(term: Term) -> float:
    if isinstance(term, Column):
        return READ_PRICE
    if isinstance(term, Product):
        return sum(_factor_price(base, exponent) for base, exponent in term.factors)
    if isinstance(term, Call):
        inner = term.argument
        # A knot or a unit of measurement is one of a few choices, not a finely tuned constant.
        if isinstance(inner, Sum) and len(inner.parts) == 1:
            is_unit = term.name == "log" and inner.shift == 0 and math.log10(abs(inner.parts[0][1])) % 1 == 0
            if term.name in ("hinge", "step") or is_unit:
                inner = inner.parts[0][0]
        return _CALL_PRICES.get(term.name, 2.0) + _inner_price(inner)
    if len(term.parts) == 1 and isinstance(term.parts[0][0], Column) and abs(term.parts[0][1]) == 1:
        # Moving a column's origin costs about what one more plain term would.
        return READ_PRICE + min(1 + constant_price(term.shift), ORIGIN_PRICE) * (term.shift != 0)
    joins = 1.5 * (len(term.parts) - 1) + (term.shift != 0)
    parts = sum(_inner_price(part) + constant_price(coefficient) for part, coefficient in term.parts)
    return parts + constant_price(term.shift) + joins


def factor_price(term: Term) -> float:
    """What the term adds to the price of a product."""
    return TERM_PRICE + _inner_price(term)


def price(term: Term) -> float:
    """Nats to describe the term once its features are known: about the log of how many are as simple."""
    # A bare sum must not undercut its parts, whose coefficients it ties together for no reason.
    return factor_price(term) + BARE_SUM_PRICE * isinstance(term, Sum)


def is_plain(term: Term) -> bool:
    """A product and quotient of columns, or a simple function of one."""
    return all(isinstance(base, Column) and abs(e) == 1 for base, e in factors_of(term)) or price(term) < SIMPLE


def excess_tails(values: Array) -> Array:
    """The kurtosis of each standardised term over a normal variable's, and at least 1."""
    squares = values * values
    return np.maximum(row_dots(squares, squares) / values.shape[1] / 3, 1.0)


def feature_fee(n_features: int) -> float:
    """Nats to name a feature that the equation does not yet read."""
    return math.log(n_features + 1)


@remember
def depth(term: Term) -> int:
    """Levels of operators, with long products and sums taken in pairs. Constants add none."""
    if isinstance(term, Column):
        return 0
    if isinstance(term, Call):
        return 1 + depth(term.argument)
    if isinstance(term, Sum):
        levels = [depth(part) for part in children(term)]
    else:
        alone = all(exponent < 0 for _, exponent in term.factors)
        levels = [depth(base) + (abs(e) != 1 or (alone and len(term.factors) == 1)) for base, e in term.factors]
    heapq.heapify(levels)
    while len(levels) > 1:
        heapq.heappop(levels)
        heapq.heappush(levels, heapq.heappop(levels) + 1)
    return levels[0] if levels else 0


def _needs(term: Term, within: str = "") -> Iterator[tuple[str, ...]]:
    """The operators that the term uses, each as a tuple of alternatives."""
    if isinstance(term, Call):
        inner = as_sum(term.argument)
        fitted = inner.shift != 0 or any(abs(coefficient) != 1 for _, coefficient in inner.parts)
        if term.name in ("hinge", "step"):
            yield ("threshold",)
        elif not (fitted and (term.name == "exp" or (term.name == "log" and inner.shift))):
            yield (term.name,)
        yield from _needs(term.argument, term.name)
    elif isinstance(term, Product):
        yield from _product_needs(term)
    elif isinstance(term, Sum):
        signs = [coefficient > 0 for _, coefficient in term.parts]
        if signs.count(True) > 1 or (len(signs) > 1 and not any(signs)):
            yield ("add",)
        if len(set(signs)) > 1:
            yield ("sub",)
        scaled = any(abs(coefficient) != 1 for _, coefficient in term.parts)
        if within not in ("hinge", "step") and (term.shift or scaled):
            special = {"exp": "exp_scaled", "log": "log_shift", "pole": "inv_shift", "square": "square_shift"}
            yield (special.get(within, "scale"),)
        for part in children(term):
            yield from _needs(part)


def _product_needs(term: Product) -> Iterator[tuple[str, ...]]:
    above = sum(exponent > 0 for _, exponent in term.factors)
    below = len(term.factors) - above
    if above > 1 or (below > 1 and not above):
        yield ("mul",)
    if below and above:
        yield ("div", "mul")
        yield ("div", "reciprocal")
    for base, exponent in term.factors:
        if exponent < 0 and not above:
            yield ("reciprocal", "inv_shift") if as_sum(base).shift else ("reciprocal",)
        if abs(exponent) == 2:
            yield ("square", "square_shift") if as_sum(base).shift else ("square",)
        elif abs(exponent) != 1:
            yield ("sqrt",) if abs(exponent) == 0.5 else ("pow",)
        yield from _needs(base, "pole" if exponent < 0 else "square" if exponent == 2 else "")


@dataclass(frozen=True)
class Grammar:
    operators: frozenset[str]
    max_depth: int
    max_inputs: int | None
    sources: Sequence[int]  # the table's column behind each feature
    valid_units: Callable[[Term], bool] | None = None

    def allows(self, term: Term) -> bool:
        if not reads(term) or depth(term) > self.max_depth:
            return False
        if self.max_inputs and len({self.sources[j] for j in reads(term)}) > self.max_inputs:
            return False
        return self.operators_allow(term) and (self.valid_units is None or self.valid_units(term))

    def operators_allow(self, term: Term) -> bool:
        everything = len(self.operators) == len(BINARY_OPS) + len(UNARY_OPS) + len(FITTED_OPS)
        return everything or not any(self.operators.isdisjoint(options) for options in _needs(term))
