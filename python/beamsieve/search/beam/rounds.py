"""The beam search: rounds of scoring every product by the kernel and choosing among the best."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

from ...base.arrays import Array, largest
from ...families.newton import Fit, fit_model
from ...families.outcome import Outcome
from ...selection.stepwise import improve, plainer
from ...selection.subsets import FEW_TERMS, MANY_TERMS, CandidateSet, Subset
from ...terms.complexity import SIMPLE, is_plain
from ...terms.tree import Column, Term, power, reads, times, total
from ..kernel import Projection, product_gains, single_gains, sketched_gains
from ..space import LAWFUL, PRECISE, Space
from .atoms import basic_atoms, transforms
from .built import Built
from .dictionary import TermDictionary
from .ratios import ratios_of_differences
from .shortlist import Shortlist, best_sums, by_spread
from .simpler import simplifications, skeletons

MAX_ROUNDS = 8
MAX_TERMS = 30
LEAST_GAIN = 0.0004  # in R²
HOPELESS = 1.0  # nats short of its price, from which a product is not worth building
SKETCHED_CELLS = 6_000  # terms times rows
WORTH_A_ROUND = 5.0  # nats that one must save for another to follow
DEEPER = 5.0  # nats that a factor must gain for the search to try another at once


class Beam:
    """One search for `outcome`. With `atoms` it uses those alone; otherwise it makes its own."""

    def __init__(self, space: Space, outcome: Outcome, atoms: Built | None = None, rate: float = 1.0) -> None:
        self.space, self.outcome, self.rate = space, outcome, rate
        self.dictionary = TermDictionary(space)
        self.fixed_atoms = atoms
        self.shortlist = Shortlist(space) if atoms is None else None
        self._atoms = Built.of(space, [])
        self._basic: set[int] = set()
        self._rich: set[int] = set()
        self.leaders: list[Term] = []
        self._tried_plainer: list[Term] = []
        self.rounds, self.is_done = 0, False
        self.null = fit_model(outcome, space.base)
        self.best = Subset([], self.null)
        self.candidates: CandidateSet = self.dictionary.priced(outcome, self.rate)

    @property
    def chosen(self) -> list[Term]:
        return [self.dictionary.terms[member] for member in self.best.members]

    @property
    def explained(self) -> float:
        return float(self.outcome.explained(self.best.fit.deviance, self.null.deviance))

    def run(self, rounds: int = MAX_ROUNDS, most: int = MAX_TERMS, seeds: Sequence[Term] = ()) -> "Beam":
        """Search until nothing is gained or `rounds` rounds have been run in all."""
        if self.is_done or self.rounds >= rounds:
            return self
        if self.dictionary.add(seeds):
            self.choose(most)
        while not self.is_done and self.rounds < rounds:
            saving = self.choose(most) if self.dictionary.add(self._propose()) else 0.0
            is_full = len(self.best.members) >= most and rounds < MAX_ROUNDS
            self.is_done = saving < WORTH_A_ROUND and self.rounds > 0 and not is_full
            self.rounds += 1
            self.space.report(f"search round {self.rounds}: {len(self.best.members)} terms")
        self.try_plainer(most)
        return self

    def try_plainer(self, most: int) -> None:
        """Choose afresh among the plainest terms, then among all, to escape an ornate local optimum."""
        chosen = self.chosen
        is_lawlike = len(chosen) <= (MANY_TERMS if self.explained > LAWFUL else FEW_TERMS)
        if not is_lawlike or all(map(is_plain, chosen)) or chosen == self._tried_plainer:
            return
        if self.dictionary.add(skeleton for term in chosen for skeleton in skeletons(term)):
            self.candidates = self._priced_candidates()
        self.best = plainer(self.candidates, self.best, [is_plain(term) for term in self.dictionary.terms], most)
        self._tried_plainer = self.chosen

    def _priced_candidates(self) -> CandidateSet:
        return self.dictionary.priced(self.outcome, self.rate).with_floor(LEAST_GAIN, self.best, self.null.deviance)

    def choose(self, most: int, also_from: Sequence[Sequence[Term]] = ()) -> float:
        """Update the best subset of terms, from the current one and any others given; return the nats saved."""
        self.candidates = self._priced_candidates()
        starts = [self.candidates.with_cost(self.best.members, self.best.fit)]
        for terms in also_from:
            members = [self.dictionary.position[term] for term in terms if term in self.dictionary.position]
            if set(members) != set(self.best.members):
                starts.append(self.candidates.subset(members[:most]))
        found = (improve(self.candidates, start, most, self.explained > PRECISE) for start in starts)
        self.best = min(found, key=lambda subset: subset.cost)
        return starts[0].cost - self.best.cost

    def bends(self, count: int) -> list[Term]:
        """The one-column transforms with the clearest signal on their own."""
        atoms = self._atoms
        if not atoms.terms:
            return []
        gains = single_gains(atoms.values, Projection.of(self.null))
        worth = self._nats_saved(self.null, gains) - self.outcome.outputs / 2 - atoms.prices
        bent = np.array([not isinstance(term, Column) for term in atoms.terms])
        ranked = largest(np.where(bent & (worth > -1), worth, -np.inf), len(worth))
        return [atoms.terms[row] for row in _varied(atoms.reads, ranked, count, 3)]

    def _propose(self) -> list[Term]:
        space, fit, width = self.space, self.best.fit, self.space.beam_width
        projection = Projection.of(fit)
        chosen = self.chosen
        used = frozenset(j for term in chosen for j in reads(term)) | space.paid
        atoms, extras = self._current_atoms(fit, projection, used)
        if self.rounds == 0 and self.shortlist is not None and not self.shortlist.is_spectral:
            # Plain terms get the first turn: ornate ones chosen early tend to stay.
            atoms = atoms.take(np.flatnonzero(atoms.prices < SIMPLE))
            extras = list(filter(is_plain, extras))
        if not atoms.terms:
            return []

        fee = cache(lambda read: space.fee(set(read) - used))

        def prices(built: Built) -> Array:
            return built.prices + list(map(fee, built.reads))

        atom_prices = prices(atoms)
        alone = self._nats_saved(fit, single_gains(atoms.values, projection)) - atom_prices
        plain = np.array([isinstance(term, Column) for term in atoms.terms])
        best_atoms = _varied(atoms.reads, largest(alone, 4 * width), width // 2, 3)
        best_plain = largest(np.where(plain, alone, -np.inf), max(width // 2, 1))
        simpler = [part for term in chosen for part in simplifications(term)]
        parents = Built.of(space, [*chosen, *self.leaders, *simpler[: width // 2], *extras])
        parents = parents.join(atoms.take(np.union1d(best_plain, best_atoms[: width // 4]).astype(int)))
        found = [*(atoms.terms[row] for row in (*best_plain, *best_atoms)), *simpler, *extras]
        simple = np.flatnonzero(atoms.prices < SIMPLE).tolist()
        found += [atoms.terms[row] for row in simple if used.issuperset(atoms.reads[row])]

        # A long product is followed for as long as each factor pays, before its pieces can crowd it out.
        best, count = alone.max(), width
        while parents.terms:
            costs = prices(parents)[:, None] + atom_prices
            if count == width:
                # A parent in the equation can be replaced by its child, which then pays only the difference.
                costs[: len(chosen)] -= parents.prices[: len(chosen), None] / 2
            scores = self._scores(parents.values, atoms.values, projection, costs, count)
            top = scores.max()
            if top < -HOPELESS and chosen:
                break
            products = [times(parents.terms[i], atoms.terms[j]) for i, j in _best_cells(scores, count)]
            found += products
            self.leaders = [term for term in dict.fromkeys(products) if term not in chosen][: width // 4]
            if not top > max(best, 0) + DEEPER:
                break
            best, count = top, max(width // 3, 1)
            parents = Built.of(space, products[:: 1 + len(chosen) // 4])
        return found

    def _scores(self, parents: Array, atoms: Array, projection: Projection, costs: Array, count: int) -> Array:
        """The nats that each product saves beyond its cost. In a large fit, only of a few times `count` likely ones."""
        fit, mapper = self.best.fit, self.space.mapper
        # Beside a precise fit, what is new in a product is too small a share to estimate.
        if projection.basis.size < SKETCHED_CELLS or self.explained > PRECISE or self.shortlist is None:
            return self._nats_saved(fit, product_gains(parents, atoms, projection, mapper)) - costs
        rough = self._nats_saved(fit, sketched_gains(parents, atoms, projection, mapper)) - costs
        cells = tuple(np.array(_best_cells(rough, 4 * count), dtype=int).reshape(-1, 2).T)
        scores = np.full(costs.shape, -np.inf)
        gains = single_gains(parents[cells[0]] * atoms[cells[1]], projection)
        scores[cells] = self._nats_saved(fit, gains) - costs[cells]
        return scores

    def _nats_saved(self, fit: Fit, gains: Array) -> Array:
        nats = self.outcome.nats
        return nats(fit.deviance) - nats(fit.deviance - np.minimum(gains, 0.99999 * fit.deviance))

    def _current_atoms(self, fit: Fit, projection: Projection, used: frozenset[int]) -> tuple[Built, list[Term]]:
        """This round's atoms, and further parents that no ranking of single atoms would find."""
        if self.shortlist is None:
            assert self.fixed_atoms is not None
            return self.fixed_atoms, []
        space = self.space
        features, live = self.shortlist.features(fit, projection, with_pairs=len(self.best.members) < 4)
        features = sorted({*features, *used})
        basic, rich = sorted(set(features) - self._basic), sorted({*live, *used} - self._rich)
        if basic or rich:
            self._basic.update(basic)
            self._rich.update(rich)
            self._atoms = self._atoms.join(Built.of(space, [*basic_atoms(space, basic), *transforms(space, rich)]))
        atoms = self._atoms
        if len(features) < len(self._basic):
            atoms = atoms.take(np.flatnonzero(np.isin([read[0] for read in atoms.reads], features)))

        sums = [
            total([(Column(i), 1.0), (Column(j), sign)])
            for i, j, sign in best_sums(space, np.array(features), projection, 6)
        ]
        varying = [Column(features[row]) for row in by_spread(self.shortlist.scaled[features], fit, 4)]
        pairs = [times(*pair) for pair in combinations(varying, 2)]
        if self.shortlist.is_spectral:
            pairs += ratios_of_differences(space, projection, space.beam_width // 4 + 1)
        return atoms.join(Built.of(space, [*sums, *(power(term, -1) for term in sums)])), sums + pairs


def _varied(read: Sequence[tuple[int, ...]], ranked: Array, count: int, per_feature: int) -> list[int]:
    """The first `count` of `ranked`, with at most `per_feature` on the same features."""
    seen: dict[tuple[int, ...], int] = {}
    kept = []
    for row in ranked.tolist():
        seen[read[row]] = times_seen = seen.get(read[row], 0) + 1
        if times_seen <= per_feature:
            kept.append(row)
    return kept[: max(count, 1)]


def _best_cells(scores: Array, count: int) -> list[tuple[int, int]]:
    """The best cells overall, then the best of each leading row, so that one parent cannot fill the beam."""
    width = scores.shape[1]
    favourites = np.arange(len(scores)) * width + scores.argmax(axis=1)
    cells = [
        *largest(scores, (count + 1) // 2).tolist(),
        *favourites[largest(scores.ravel()[favourites], count * 3 // 4)].tolist(),
    ]
    return [divmod(cell, width) for cell in dict.fromkeys(cells)]
