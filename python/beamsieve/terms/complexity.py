"""What a term costs to describe, in nats, and how deep it is."""

import heapq
import math
from collections.abc import Sequence
from itertools import chain

import numpy as np

from ..base.arrays import Array, row_dots
from .operators import OPERATORS
from .tree import Call, Column, Product, Sum, Term, children, factors_of, reads, remember

SIMPLE_NUMBERS = (2.0, 0.5, 3.0, 1 / 3, 4.0, 0.25, math.pi, 2 * math.pi, math.pi / 2, 0.5 / math.pi)
SIMPLE_POWERS = (1, 2, 0.5, 3, 4, 5, 6, 1.5, 2.5, 1 / 3, 2 / 3, 0.25, 0.75)

TERM_PRICE = 0.3
READ_PRICE = 0.7
FREE_PRICE = 4.0
BARE_SUM_PRICE = 3.0
VERTEX_PRICE = 0.3
ORIGIN_PRICE = 3.0
WILD_PRICE = 4.0  # for each unit of log kurtosis: a term that rests on a few extreme rows fails on the next one
TERM_RATE = 1.7  # a search inflates gains, so what it found pays this many times its price
SIMPLE = 2.3  # above the price of a column's log, root or square
_EXPONENT_PRICES = {1.0: 0.0, -1.0: 0.5, 2.0: 1.0, 0.5: 1.2, -2.0: 1.5, -0.5: 1.7}


def exponent_price(exponent: float) -> float:
    if exponent in _EXPONENT_PRICES:
        return _EXPONENT_PRICES[exponent]
    if exponent % 1 == 0:
        return 1.0 + abs(exponent) / 3
    return 3.0 if any(abs(exponent * d - round(exponent * d)) < 1e-12 for d in (2, 3, 4)) else FREE_PRICE + 1


def constant_price(constant: float) -> float:
    return 0.0 if abs(constant) in (0, 1) else 2.0 if abs(constant) in SIMPLE_NUMBERS else FREE_PRICE


def digits_price(unexplained: float) -> float:
    """The more precise the data, the more digits each coefficient takes to state."""
    return -math.log(min(max(unexplained, 1e-6), 1.0)) / 2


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
        inner, operator = term.argument, OPERATORS[term.name]
        # A knot or a unit of measurement is one of a few choices, not a finely tuned constant.
        if isinstance(inner, Sum) and len(inner.parts) == 1:
            is_unit = operator.absorbs_scale and inner.shift == 0 and math.log10(abs(inner.parts[0][1])) % 1 == 0
            if operator.is_threshold or is_unit:
                inner = inner.parts[0][0]
        return operator.price + _inner_price(inner)
    if len(term.parts) == 1 and isinstance(term.parts[0][0], Column) and abs(term.parts[0][1]) == 1:
        # Moving a column's origin costs about what one more plain term would.
        return READ_PRICE + min(1 + constant_price(term.shift), ORIGIN_PRICE) * (term.shift != 0)
    joins = 1.5 * (len(term.parts) - 1) + (term.shift != 0)
    parts = sum(_inner_price(part) + constant_price(coefficient) for part, coefficient in term.parts)
    return parts + constant_price(term.shift) + joins


def factor_price(term: Term) -> float:
    """What the term adds to the price of a product."""
    return TERM_PRICE + _inner_price(term)


@remember
def price(term: Term) -> float:
    """Nats to describe the term once its features are known: about the log of how many are as simple."""
    # A bare sum must not undercut its parts, whose coefficients it ties together for no reason.
    return factor_price(term) + BARE_SUM_PRICE * isinstance(term, Sum)


@remember
def is_plain(term: Term) -> bool:
    """A product and quotient of columns, or a simple function of one."""
    return all(isinstance(base, Column) and abs(e) == 1 for base, e in factors_of(term)) or price(term) < SIMPLE


def is_monomial(term: Term) -> bool:
    """A product of simple powers of columns, which has no constant to tune."""
    return all(isinstance(base, Column) and exponent in _EXPONENT_PRICES for base, exponent in factors_of(term))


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


def incidence(terms: Sequence[Term], paid: frozenset[int]) -> tuple[Array, list[int]]:
    """1 where a term reads a feature that is not yet paid for, and the feature of each column."""
    read = [*map(reads, terms)]
    every = [*chain.from_iterable(read)]
    features = sorted(set(every) - paid)
    slots = dict.fromkeys(paid, len(features)) | {j: slot for slot, j in enumerate(features)}
    matrix = np.zeros((len(terms), len(features) + 1))
    matrix[np.arange(len(terms)).repeat([*map(len, read)]), [*map(slots.__getitem__, every)]] = 1.0
    return matrix[:, :-1].copy(), features
