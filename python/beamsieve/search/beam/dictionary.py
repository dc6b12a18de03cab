"""The terms that the beam has built so far."""

from collections.abc import Iterable

import numpy as np

from ...base.arrays import standardise
from ...families.outcome import Outcome
from ...selection.subsets import CandidateSet
from ...terms.complexity import WILD_PRICE, excess_tails, incidence, price
from ...terms.tree import Term
from ..space import Space


class TermDictionary:
    """Terms worth the cost of building, in float64."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.terms: list[Term] = []
        self.values = self._room = np.empty((0, space.n))
        self.prices = np.empty(0)
        self._reads, self._fees = np.empty((0, 0)), np.empty(0)
        self.position: dict[Term, int] = {}

    def add(self, terms: Iterable[Term]) -> int:
        """Add the new and admissible terms, and count them."""
        fresh, values = self.space.build(t for t in self.space.preferred(terms) if t not in self.position)
        if not fresh:
            return 0
        self.position.update({term: len(self.terms) + offset for offset, term in enumerate(fresh)})
        self.terms += fresh
        values = standardise(values)[0]
        if len(self._room) < len(self.terms):
            self._room = np.empty((3 * len(self.terms), self.space.n))
            self._room[: len(self.values)] = self.values
        self._room[len(self.values) : len(self.terms)] = values
        self.values = self._room[: len(self.terms)]
        prices = [price(term) for term in fresh] + WILD_PRICE * np.log(excess_tails(values))
        self.prices = np.append(self.prices, prices)
        return len(fresh)

    def priced(self, outcome: Outcome, rate: float) -> CandidateSet:
        if len(self._reads) < len(self.terms):
            self._reads, features = incidence(self.terms, self.space.paid)
            self._fees = self.space.fees[features]
        return CandidateSet(outcome, self.space.base, self.values, rate * self.prices, self._reads, rate * self._fees)
