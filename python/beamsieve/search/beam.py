"""The beam search: rounds of scoring every product by the kernel and choosing among the best."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..arrays import Array, largest
from ..equation.stepwise import Menu, Subset, improve
from ..families.base import Outcome
from ..families.newton import Fit, fit_model
from ..terms.tree import Call, Column, Term, factors_of, power, product, reads, times, total
from .atoms import column_atoms
from .grammar import price
from .kernel import Projection, product_gains, single_gains, unit_rows
from .shortlist import Shortlist, best_sums, by_spread
from .space import Pool, Space, incidence

# The search pays this share of each price: it sees half the rows, and the equation is priced again.
SEARCH_RATE = 0.7
MAX_ROUNDS = 7
MAX_TERMS = 30


class Built(NamedTuple):
    """Terms ready for the kernel."""

    terms: list[Term]
    values: Array
    prices: Array

    @classmethod
    def of(cls, space: Space, terms: Sequence[Term]) -> "Built":
        kept, values = space.build(dict.fromkeys(terms))
        return cls(kept, unit_rows(values), np.array([price(term) for term in kept]))

    def take(self, rows: Array) -> "Built":
        return Built([self.terms[row] for row in rows], self.values[rows], self.prices[rows])

    def join(self, other: "Built") -> "Built":
        values = np.concatenate([self.values, other.values])
        return Built(self.terms + other.terms, values, np.concatenate([self.prices, other.prices]))


class Beam:
    """One search for `outcome`. With `atoms` it uses those alone; otherwise it makes its own."""

    def __init__(self, space: Space, outcome: Outcome, atoms: Built | None = None, rate: float = SEARCH_RATE):
        self.space, self.outcome, self.rate = space, outcome, rate
        self.pool = Pool(space)
        self.fixed_atoms = atoms
        self.shortlist = Shortlist(space) if atoms is None else None
        self._atoms = Built.of(space, [])
        self._owners = np.empty(0, dtype=int)
        self.leaders: list[Term] = []
        self.best = Subset([], fit_model(outcome, space.base), np.inf)
        self.menu: Menu = self.pool.menu(outcome, rate)

    @property
    def chosen(self) -> list[Term]:
        return [self.pool.terms[member] for member in self.best.members]

    def run(self, rounds: int = MAX_ROUNDS, most: int = MAX_TERMS) -> "Beam":
        for number in range(rounds):
            before = self.best.cost
            if not self.pool.add(self._propose(first=number == 0)):
                break
            self.choose(most)
            self.space.report(f"search round {number + 1}: {len(self.best.members)} terms")
            if self.best.cost > before - (1.0 if number else 0.0):
                break
        return self

    def choose(self, most: int = MAX_TERMS, also_from: Sequence[Sequence[Term]] = ()) -> None:
        """Update the best subset of the pool, starting from the current one and from any others given."""
        self.menu = self.pool.menu(self.outcome, self.rate)
        most = min(most, max(1, self.space.n // 4))
        starts = [self.menu.subset(self.best.members, self.best)]
        for terms in also_from:
            starts.append(self.menu.subset([self.pool.position[t] for t in terms if t in self.pool.position]))
        self.best = min((improve(self.menu, start, most) for start in starts), key=lambda found: found.cost)

    def _propose(self, first: bool) -> list[Term]:
        space, fit, width = self.space, self.best.fit, self.space.beam_width
        projection = Projection.of(fit)
        chosen = self.chosen
        used = frozenset(j for term in chosen for j in reads(term)) | space.paid
        atoms, extras = self._current_atoms(fit, projection, used, first)
        if not atoms.terms:
            return []

        def fees(built: Built) -> Array:
            return built.prices + space.fee * incidence(built.terms, used).sum(axis=1)

        def worth(gains: Array, prices: Array) -> Array:
            nats = self.outcome.nats
            return (
                nats(fit.deviance) - nats(fit.deviance - np.minimum(gains, 0.99999 * fit.deviance)) - prices
            )

        atom_fees = fees(atoms)
        alone = worth(single_gains(atoms.values, projection), atom_fees)
        plain = np.array([isinstance(term, Column) for term in atoms.terms])
        best_atoms = _varied(atoms.terms, largest(alone, 4 * width), width // 2, 3)
        best_plain = largest(np.where(plain, alone, -np.inf), width // 2)
        simpler = [part for term in chosen for part in _simplifications(term)]
        grown = Built.of(space, [*chosen, *self.leaders[: width // 4], *simpler[: width // 2], *extras])
        parents = grown.join(atoms.take(np.union1d(best_plain, best_atoms[: width // 4]).astype(int)))

        gains = product_gains(parents.values, atoms.values, projection, space.mapper)
        scores = worth(gains, fees(parents)[:, None] + atom_fees)
        # A parent in the equation can be replaced by its child, which then pays only the difference.
        scores[: len(chosen)] += parents.prices[: len(chosen), None] / 2
        products = [times(parents.terms[i], atoms.terms[j]) for i, j in _best_cells(scores, width)]
        self.leaders = [term for term in dict.fromkeys(products) if term not in chosen]
        singles = [atoms.terms[row] for row in (*best_plain, *best_atoms)]
        return [*singles, *products, *simpler, *extras]

    def _current_atoms(
        self, fit: Fit, projection: Projection, used: frozenset[int], first: bool
    ) -> tuple[Built, list[Term]]:
        """This round's atoms, and further parents that no ranking of single atoms would find."""
        if self.shortlist is None:
            assert self.fixed_atoms is not None
            return self.fixed_atoms, []
        space = self.space
        features = sorted({*self.shortlist.features(fit, len(self.best.members) < 4), *used})
        if unseen := sorted(set(features) - set(self._owners.tolist())):
            self._atoms = self._atoms.join(Built.of(space, column_atoms(space, unseen)))
            self._owners = np.array([reads(term)[0] for term in self._atoms.terms], dtype=int)
        atoms = self._atoms.take(np.flatnonzero(np.isin(self._owners, features)))

        sums = [
            total([(Column(i), 1.0), (Column(j), sign)])
            for i, j, sign in best_sums(space, np.array(features), projection, 6)
        ]
        varying = [Column(features[row]) for row in by_spread(self.shortlist.scaled[features], fit, 4)]
        pairs = [times(*pair) for pair in combinations(varying, 2)]
        return atoms.join(Built.of(space, [*sums, *(power(term, -1) for term in sums)])), sums + pairs


def _varied(terms: Sequence[Term], ranked: Array, count: int, per_feature: int) -> list[int]:
    """The first `count` of `ranked`, with at most `per_feature` on the same features."""
    seen: dict[tuple[int, ...], int] = {}
    kept = []
    for row in ranked:
        key = reads(terms[row])
        seen[key] = seen.get(key, 0) + 1
        if seen[key] <= per_feature:
            kept.append(int(row))
    return kept[: max(count, 1)]


def _best_cells(scores: Array, count: int) -> list[tuple[int, int]]:
    """The best cells overall, then the best of each leading row, so that one parent cannot fill the beam."""
    width = scores.shape[1]
    favourites = np.arange(len(scores)) * width + scores.argmax(axis=1)
    cells = [
        *largest(scores, (count + 1) // 2),
        *favourites[largest(scores.ravel()[favourites], count * 3 // 4)],
    ]
    return [divmod(int(cell), width) for cell in dict.fromkeys(cells)]


def _simplifications(term: Term) -> Iterator[Term]:
    """The term with one factor removed, or made a plain column or its reciprocal."""
    factors = factors_of(term)
    for index, (base, exponent) in enumerate(factors):
        rest = factors[:index] + factors[index + 1 :]
        if rest:
            yield product(rest)
        if len(reads(base)) == 1 and (not isinstance(base, Column) or abs(exponent) != 1):
            column = Column(reads(base)[0])
            yield product([*rest, (column, 1.0 if exponent > 0 else -1.0)])
            if isinstance(base, Call):
                yield product([*rest, (column, -1.0)])
