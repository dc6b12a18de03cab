"""Finds the subset of terms with the best likelihood for its price, by adding, dropping and swapping."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..families.newton import Fit, fit_model
from ..families.outcome import Outcome

# A term must keep this share of its variance after the others to count as new.
NOVELTY = 1e-9
TRIALS_PER_STEP = 5
PROHIBITIVE = 1e9  # nats
HOPELESS = 20.0  # nats behind, from which a fresh start is not followed up
# Past this many terms a table evidently has many real effects, and no short law.
MANY_TERMS = 7
# A term below a tolerance on R² still counts if it removes this many times that share of what is left
# unexplained. A weak term beside a strong one is such a term.
WEAK_TERM_FACTOR = 40


def least_gain(
    outcome: Outcome, deviance: float, null_deviance: float, tolerance: float, weak: float = WEAK_TERM_FACTOR
) -> float:
    """The nats that a gain of `tolerance` in R² is worth at this deviance."""
    unexplained = 1 - outcome.explained(deviance, null_deviance)
    slope = outcome.explained(deviance - 1e-6 * null_deviance, null_deviance) - (1 - unexplained)
    fall = tolerance * min(1.0, weak * max(unexplained, 1e-300)) * 1e-6 * null_deviance / max(slope, 1e-300)
    return float(outcome.nats(deviance + abs(fall)) - outcome.nats(deviance))


@dataclass
class Subset:
    members: list[int]
    fit: Fit
    cost: float  # nats: leave-one-out misfit plus price


class Moves(NamedTuple):
    dropped: Array  # (ways, members)
    falls: Array  # in deviance, exact for least squares; column j adds term j, and the last adds nothing


@dataclass
class CandidateSet:
    """Terms to choose from. A subset pays each term's price, and one fee for each feature it reads."""

    outcome: Outcome
    base: Array  # the intercept and the required terms
    values: Array  # standardised
    prices: Array
    reads: Array  # (terms, features): 1 where the term reads the feature
    fees: Array  # for each feature
    signs: Array | None = None  # that each term's coefficient must have; 0 for either

    @cached_property
    def squares(self) -> Array:
        return self.values**2

    @cached_property
    def _sizes(self) -> Array:
        return np.einsum("ij,ij,j->i", self.values, self.values, self.outcome.weight)

    def with_floor(self, tolerance: float, near: Subset, null_deviance: float) -> "CandidateSet":
        """The set in which a term of two columns costs at least what a gain of `tolerance` in R² is worth at `near`.

        A short equation keeps its prices, or it would pay to pack several terms into one ornate one.
        """
        if len(near.members) <= MANY_TERMS:
            return self
        floor = least_gain(self.outcome, near.fit.at.deviance, null_deviance, tolerance) - self.outcome.outputs
        floors = floor * np.sqrt(np.maximum(self.reads.sum(axis=1), 1) / 2)
        return replace(self, prices=np.maximum(self.prices, floors + self.prices / 4))

    def subset(self, members: Sequence[int], near: Subset | None = None) -> Subset:
        members = list(members)
        start = None
        if near is not None and not self.outcome.quadratic:
            start = self._start(members, near)
        fit = fit_model(self.outcome, np.concatenate([self.base, self.values[members]]), start=start)
        cost = float(self.outcome.nats(fit.held_out_deviance)) + self.price(members)
        return Subset(members, fit, cost + PROHIBITIVE * (self._wrong_way(members, fit) is not None))

    def _wrong_way(self, members: list[int], fit: Fit) -> int | None:
        """The member whose coefficient goes furthest against its sign, if any does."""
        if self.signs is None or not members:
            return None
        agreement = fit.coef[0, len(self.base) :] * self.signs[members]
        return members[int(agreement.argmin())] if agreement.min() < 0 else None

    def obedient(self, members: Sequence[int], near: Subset | None = None) -> Subset:
        """The subset of `members` that is left once those with the wrong sign are dropped, one at a time."""
        found = self.subset(members, near)
        while (worst := self._wrong_way(found.members, found.fit)) is not None:
            found = self.subset([member for member in found.members if member != worst], found)
        return found

    def price(self, members: list[int]) -> float:
        return float(self.prices[members].sum() + self.reads[members].any(axis=0) @ self.fees)

    def extended(self, current: Subset, among: Sequence[int]) -> Subset | None:
        """`current` with whichever of `among` improves the fit most, or None if none adds anything new."""
        falls = self.moves(current).falls[0, list(among)]
        if not np.isfinite(falls).any():
            return None
        return self.subset([*current.members, among[int(falls.argmax())]], current)

    def restricted(self, rows: Sequence[int]) -> "CandidateSet":
        rows = list(rows)
        signs = None if self.signs is None else self.signs[rows]
        return replace(self, values=self.values[rows], prices=self.prices[rows], reads=self.reads[rows], signs=signs)

    def _start(self, members: list[int], near: Subset) -> Array:
        """Coefficients that best reproduce the neighbouring fit's linear predictor."""
        if members[: len(near.members)] == near.members:
            return np.pad(near.fit.coef, ((0, 0), (0, len(members) - len(near.members))))
        design = np.concatenate([self.base, self.values[members]])
        weighted = design * near.fit.at.weight
        gram = weighted @ design.T + (near.fit.ridge + 1e-9) * np.eye(len(design))
        return np.linalg.solve(gram, weighted @ near.fit.eta.T).T

    def moves(self, current: Subset, merging: bool = False) -> Moves:
        """Every way to drop at most one member, or if `merging` two that share a feature, and add at most one."""
        fit, first = current.fit, len(self.base)
        overlap = (fit.design * fit.at.weight) @ self.values.T
        loading = fit.inverse @ overlap
        size = self._sizes if self.outcome.quadratic else self.squares @ fit.at.weight
        spread = size - np.einsum("ij,ij->j", overlap, loading)
        score = fit.residual @ self.values.T
        if fit.ridge:
            score -= (fit.residual @ fit.design.T) @ loading

        # Row 0 stands for no member. Each drop is a rank-one update of the spreads and the scores.
        inverse, count = fit.inverse[first:, first:], len(current.members)
        loading = np.concatenate([np.zeros((1, len(size))), loading[first:]])
        coef = np.concatenate([np.zeros((len(score), 1)), fit.working_coef[:, first:]], axis=1)
        variance = np.concatenate([[1.0], inverse.diagonal()])
        released = loading / variance[:, None]
        spreads = spread + loading * released
        scores = score[:, None] + coef[:, :, None] * released
        lost = (coef**2).sum(axis=0) / variance
        dropped = np.eye(count + 1, count, -1, dtype=bool)
        if merging:
            features = self.reads[current.members]
            i, j = np.nonzero(np.triu(features @ features.T, 1))
            ratio = inverse[i, j] / variance[i + 1]
            left = np.maximum(variance[j + 1] - ratio * inverse[i, j], 1e-300)
            loading = loading[j + 1] - ratio[:, None] * loading[i + 1]
            coef = coef[:, j + 1] - ratio * coef[:, i + 1]
            spreads = spreads[i + 1] + loading**2 / left[:, None]
            scores = scores[:, i + 1] + (coef / left)[:, :, None] * loading
            lost = lost[i + 1] + (coef**2).sum(axis=0) / left
            dropped = dropped[i + 1] | dropped[j + 1]

        falls = np.zeros((len(lost), len(size) + 1))
        falls[:, :-1] = np.where(spreads > NOVELTY * size, (scores**2).sum(axis=0) / (spreads + fit.ridge), -np.inf)
        falls[:, current.members] = -np.inf
        if self.signs is not None:
            falls[:, :-1][scores[0] * self.signs < 0] = -np.inf
        return Moves(dropped, falls - lost[:, None])

    def profits(self, current: Subset, moves: Moves) -> Array:
        """The predicted fall in cost from each move."""
        deviance, nats = current.fit.deviance, self.outcome.nats
        held = self.reads[current.members]
        unpaid = (~moves.dropped @ held == 0) * self.fees
        # Leaving one out costs about a nat for each coefficient.
        prices = self.prices + self.outcome.outputs
        refunds = moves.dropped @ prices[current.members] + unpaid @ held.any(axis=0)
        profits = (nats(deviance) + refunds)[:, None] - nats(deviance - moves.falls)
        profits[:, :-1] -= prices + unpaid @ self.reads.T
        profits[~moves.dropped.any(axis=1), -1] = -np.inf
        return profits


def _better(candidates: CandidateSet, current: Subset, most: int, merging: bool, failures: Array) -> Subset | None:
    """The first of the most promising moves that an exact fit confirms."""
    moves = candidates.moves(current, merging)
    profits = candidates.profits(current, moves)
    profits[:, :-1][:, failures[:-1] >= 2] = -np.inf
    if len(current.members) >= most and not merging:
        profits[0] = -np.inf
    # Leaving one out can expose a high-leverage member that the prediction thinks worth keeping.
    profits[:, -1] += 1.0
    for _ in range(TRIALS_PER_STEP if profits.size else 0):
        row, added = divmod(int(profits.argmax()), profits.shape[1])
        if not profits[row, added] > 1e-6:
            break
        profits[row, added] = -np.inf
        members = [member for member, goes in zip(current.members, moves.dropped[row]) if not goes]
        trial = candidates.subset(members + [added] * (added < len(candidates.values)), current)
        if trial.cost < current.cost - 1e-6:
            return trial
        failures[added] += 1
    return None


def improve(candidates: CandidateSet, current: Subset, most: int) -> Subset:
    """Take profitable moves until none is left, keeping to `most` terms."""
    failures = np.zeros(len(candidates.values) + 1)
    for _ in range(6 * most + 6):
        better = _better(candidates, current, most, False, failures)
        if better is None and (candidates.reads[current.members].sum(axis=0) > 1).any():
            better = _better(candidates, current, most, True, failures)
        if better is None:
            break
        current = better
    return current


def plainer(candidates: CandidateSet, current: Subset, is_plain: Sequence[bool], most: int) -> Subset:
    """`current`, or a better subset reached by starting again from the plain terms alone.

    No single move leads from an ornate term to the plain ones that it imitates.
    """
    if all(is_plain[member] for member in current.members) and current.members:
        return current
    rows = [row for row, plain in enumerate(is_plain) if plain]
    part = candidates.restricted(rows)
    start = improve(part, part.subset([]), min(most, len(current.members) + 2))
    if start.cost > current.cost + HOPELESS:
        return current
    found = improve(candidates, Subset([rows[member] for member in start.members], start.fit, start.cost), most)
    return found if found.cost < current.cost else current
