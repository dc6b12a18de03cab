"""What every part of the search shares: the rows and the rules."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from ..base.arrays import Array, has_middle, is_far_from_zero
from ..base.runtime import Mapper
from ..families.outcome import Outcome
from ..terms.complexity import feature_fee
from ..terms.domain import Domain
from ..terms.evaluate import evaluate_all
from ..terms.tree import Column, Sum, Term, bare, children, reads
from .grammar import Grammar

# Shares of the variance that an equation explains.
LAWFUL = 0.9  # it may be a law
PRECISE = 0.975  # its form can be told from its approximations
EXACTING = 0.995  # and so can a form in many columns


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
    surcharges: Array | float = 0.0  # nats added to each feature's fee
    _admitted: dict[Term, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.n = self.outcome.n
        self.rows = self.columns[:, : self.n]
        self.is_continuous = has_middle(self.rows)
        self.is_far_from_zero = is_far_from_zero(self.rows)
        self.domain = Domain(self.columns)
        self._known: dict[Term, Array] = {}
        self.fees = np.full(len(self.columns), feature_fee(len(self.columns))) + self.surcharges

    def fee(self, features: Iterable[int]) -> float:
        return sum(self.fees[j] for j in features)

    def thinned(self, n_rows: int) -> "Space":
        """The same space with only `n_rows` evenly spread search rows; the rest still guard domains."""
        kept = np.linspace(0, self.n - 1, n_rows).astype(int)
        order = np.append(kept, np.delete(np.arange(self.columns.shape[1]), kept))
        return replace(self, columns=self.columns[:, order], outcome=self.outcome.take(kept), base=self.base[:, kept])

    def admits(self, term: Term) -> bool:
        if (is_admitted := self._admitted.get(term)) is None:
            is_admitted = self.grammar.allows(term) and self.domain.admits(term) and not self._is_uncentred(term)
            self._admitted[term] = is_admitted
        return is_admitted

    def _is_uncentred(self, term: Term) -> bool:
        """Whether the term bends one column about a distant zero, as 1 / year does."""
        features = reads(term)
        return (
            features[0] == features[-1]
            and self.is_far_from_zero[features[0]]
            and (not isinstance(term, Sum) and any(isinstance(child, Column) for child in children(term)))
        )

    def preferred(self, terms: Iterable[Term]) -> list[Term]:
        """The distinct terms in the form that an equation prints."""
        return list(dict.fromkeys([self.aliases.get(term, term) for term in map(bare, terms)]))

    def build(self, terms: Iterable[Term]) -> tuple[list[Term], Array]:
        """The admissible terms that are finite everywhere and vary, with their search-row values."""
        if not (admitted := list(filter(self.admits, terms))):
            return [], np.empty((0, self.n))
        values = evaluate_all(admitted, self.columns, self.columns.shape[1], self._known)
        searched = values[:, : self.n]
        low, high = searched.min(axis=1), searched.max(axis=1)
        usable = np.isfinite(values[:, self.n :].sum(axis=1) + low + high)
        usable &= high - low > np.maximum(1e-12 * np.abs(high), 1e-280)
        return (admitted, searched) if usable.all() else (list(compress(admitted, usable)), searched[usable])
