"""Terms with their values in single precision, as the kernel takes them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array
from ...terms.complexity import factor_price
from ...terms.tree import Term, reads
from ..kernel import unit_rows
from ..space import Space


class Built(NamedTuple):
    terms: list[Term]
    values: Array
    prices: Array
    reads: list[tuple[int, ...]]

    @classmethod
    def of(cls, space: Space, terms: Sequence[Term]) -> "Built":
        kept, values = space.build(dict.fromkeys(terms))
        return cls(kept, unit_rows(values), np.array([*map(factor_price, kept)]), [*map(reads, kept)])

    def take(self, rows: Array) -> "Built":
        terms, read = ([each[row] for row in rows.tolist()] for each in (self.terms, self.reads))
        return Built(terms, self.values[rows], self.prices[rows], read)

    def join(self, other: "Built") -> "Built":
        values, prices = np.concatenate([self.values, other.values]), np.concatenate([self.prices, other.prices])
        return Built(self.terms + other.terms, values, prices, self.reads + other.reads)
