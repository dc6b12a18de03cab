"""Keeps poles, and the edges of roots and logarithms, away from the data."""

import numpy as np

from ..base.arrays import Array
from .evaluate import Columns, evaluate
from .operators import OPERATORS
from .tree import Column, Product, Sum, Term, children

# The nearest value must keep this share of the typical distance from a pole...
CLEARANCE = 0.05
# ...unless values crowd at that nearest distance, as they do when they span orders of magnitude.
CROWDING = 2.0
# Where several columns can cancel, new combinations of them come much closer than any seen.
CANCELLING_CLEARANCE = 0.25
TAIL_ROWS = 4  # the next extreme value may lie as far out again as this many did
SMALL_COUNT = 5  # whole numbers that come this low may be 0 in the next row


def clear_of_zero(values: Array, clearance: float) -> bool:
    """Whether the values keep to one side of zero, and new ones from the same source will too."""
    low, high = values.min(), values.max()
    if high < 0:
        values, low, high = -values, -high, -low
    if not low > 0:
        return False
    if low >= clearance * high:
        return True
    near, middle = min(10, len(values) // 4), len(values) // 2
    ordered = np.partition(values, [near, middle])
    return bool(
        low >= clearance * ordered[middle] or (near >= 5 and ordered[near] <= CROWDING * low and clearance == CLEARANCE)
    )


def stretched(columns: Array) -> Array:
    """Each column's least and greatest value, moved out by the spacing of the next few."""
    depth = min(TAIL_ROWS, columns.shape[1] // 4)
    low, next_low, next_high, high = np.sort(columns, axis=1)[:, [0, depth, -1 - depth, -1]].T
    # A measurement that is positive stays so, but a small count can be zero.
    is_count = (low <= SMALL_COUNT) & (columns == np.floor(columns)).all(axis=1)
    shrunk = np.where(is_count, 0.0, low * (low / np.where(low > 0, next_low, 1.0)))
    return np.array([np.where(low >= 0, shrunk, 2 * low - next_low), 2 * high - next_high])


class Domain:
    """Decides which terms are safely defined on the given rows."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._clear: dict[Term, bool] = {}
        self._lowest: dict[Term, float] = {}
        self._powers: dict[tuple[Term, float], bool] = {}

    def admits(self, term: Term) -> bool:
        if isinstance(term, Column):
            return True
        if isinstance(term, Product):
            return all(map(self._can_raise, term.factors))
        if isinstance(term, Sum):
            return all(map(self.admits, children(term)))
        if (domain := OPERATORS[term.name].domain) == "positive":
            return self._can_raise((term.argument, 0.5)) and self.lowest(term.argument) > 0
        is_admitted = self.admits(term.argument)
        return is_admitted and (domain == "real" or bool(np.abs(evaluate(term.argument, self.columns)).max() <= 1))

    def _can_raise(self, factor: tuple[Term, float]) -> bool:
        if (can := self._powers.get(factor)) is None:
            base, exponent = factor
            can = self.admits(base) and (not exponent % 1 or self._stays_non_negative(base))
            can = self._powers[factor] = can and (exponent > 0 or self.clear(base))
        return can

    def _stays_non_negative(self, term: Term) -> bool:
        if not self.lowest(term) >= 0:
            return False
        if isinstance(term, Sum) and term.shift >= 0 and all(c > 0 for _, c in term.parts):
            return all(self._stays_non_negative(part) for part, _ in term.parts) or self.clear(term)
        # A difference that merely happens to be positive here would turn negative on new rows.
        return not isinstance(term, Sum) or self.clear(term)

    def lowest(self, term: Term) -> float:
        if term not in self._lowest:
            self._lowest[term] = float(evaluate(term, self.columns).min())
        return self._lowest[term]

    def clear(self, term: Term) -> bool:
        if term not in self._clear:
            can_cancel = (
                isinstance(term, Sum)
                and len(term.parts) > 1
                and any(weight < 0 or self.lowest(part) < 0 for part, weight in term.parts)
            )
            clearance = CANCELLING_CLEARANCE if can_cancel else CLEARANCE
            self._clear[term] = clear_of_zero(evaluate(term, self.columns), clearance)
        return self._clear[term]
