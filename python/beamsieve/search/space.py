"""What every part of the search shares: the rows, the rules, and the pool of terms built so far."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array, standardise
from ..equation.stepwise import Menu
from ..families.base import Outcome
from ..terms.domain import Domain
from ..terms.evaluate import evaluate_all
from ..terms.tree import Term, bare, reads
from .grammar import Grammar, feature_fee, price
from .kernel import Mapper


@dataclass
class Space:
    """`columns` holds the search rows first, then other rows that serve only to check domains."""

    columns: Array
    outcome: Outcome
    base: Array  # the intercept and the required terms, on the search rows
    grammar: Grammar
    beam_width: int
    mapper: Mapper = map
    report: Callable[[str], None] = lambda message: None
    paid: frozenset[int] = frozenset()  # features that the required terms read
    aliases: dict[Term, Term] = field(default_factory=dict)  # the preferred one of two equivalent terms
    _admitted: dict[Term, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.n = self.outcome.n
        self.rows = self.columns[:, : self.n]
        self.domain = Domain(self.columns)
        self.fee = feature_fee(len(self.columns))

    def admits(self, term: Term) -> bool:
        if term not in self._admitted:
            self._admitted[term] = self.grammar.allows(term) and self.domain.admits(term)
        return self._admitted[term]

    def preferred(self, terms: Iterable[Term]) -> list[Term]:
        """The distinct terms in the form that an equation prints."""
        return list(dict.fromkeys(self.aliases.get(term, term) for term in map(bare, terms)))

    def build(self, terms: Iterable[Term]) -> tuple[list[Term], Array]:
        """The admissible terms that are finite everywhere and vary, with their search-row values."""
        admitted = [term for term in terms if self.admits(term)]
        values = evaluate_all(admitted, self.columns, self.columns.shape[1])
        searched = values[:, : self.n]
        low, high = searched.min(axis=1), searched.max(axis=1)
        usable = np.isfinite(values[:, self.n :].sum(axis=1) + low + high) & (
            high - low > 1e-12 * np.abs(high)
        )
        usable &= high - low > 1e-280
        return [term for term, keep in zip(admitted, usable) if keep], searched[usable]


def incidence(terms: Sequence[Term], paid: frozenset[int]) -> Array:
    """1 where a term reads a feature that is not yet paid for, over the features that any term reads."""
    slots: dict[int, int] = {}
    cells = [
        (row, slots.setdefault(position, len(slots)))
        for row, term in enumerate(terms)
        for position in reads(term)
        if position not in paid
    ]
    matrix = np.zeros((len(terms), len(slots)))
    if cells:
        matrix[tuple(zip(*cells))] = 1.0
    return matrix


class Pool:
    """Terms worth the cost of building, in float64."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.terms: list[Term] = []
        self.values = np.empty((0, space.n))
        self.position: dict[Term, int] = {}

    def add(self, terms: Iterable[Term]) -> int:
        """Add the new and admissible terms, and count them."""
        fresh, values = self.space.build(t for t in self.space.preferred(terms) if t not in self.position)
        self.position.update({term: len(self.terms) + offset for offset, term in enumerate(fresh)})
        self.terms += fresh
        self.values = np.concatenate([self.values, standardise(values)[0]])
        return len(fresh)

    def menu(self, outcome: Outcome, rate: float) -> Menu:
        prices = np.array([price(term) for term in self.terms])
        fees = incidence(self.terms, self.space.paid) * self.space.fee
        return Menu(outcome, self.space.base, self.values, rate * prices, rate * fees)
