"""Subsets of priced terms: what one costs, and what every move from it promises."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, padded, row_dots
from ..families.newton import Entries, Fit, fit_model, solve
from ..families.outcome import Outcome

# A term must keep this share of its variance after the others to count as new.
NOVELTY = 1e-9
PROHIBITIVE = 1e9  # nats
# Past this many terms a table evidently has many real effects, and no short law.
MANY_TERMS = 7
FEW_TERMS = 4  # more, in an equation that leaves much unexplained, are modest effects that no form would unite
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
    cost: float = np.inf  # nats, once it has been priced: leave-one-out misfit plus price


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
    def _overlaps(self) -> dict[int, Array]:
        return {}

    @cached_property
    def _sizes(self) -> Array:
        weight = self.outcome.weight
        return row_dots(self.values * weight if np.ptp(weight) else self.values, self.values)

    def entries(self, current: Subset) -> Entries:
        """Least squares keeps its weights, so each term's products with the candidates are taken only once."""
        if not self.outcome.quadratic:
            return current.fit.entries(self.values)
        keys, known = [*range(-len(self.base), 0), *current.members], self._overlaps
        if new := [place for place, key in enumerate(keys) if key not in known]:
            products = (current.fit.design[new] * self.outcome.weight) @ self.values.T
            known.update(zip([keys[place] for place in new], products))
        return current.fit.entries(self.values, (np.array([known[key] for key in keys]), self._sizes))

    def with_floor(self, tolerance: float, near: Subset, null_deviance: float) -> "CandidateSet":
        """The set in which a term of two columns costs at least what a gain of `tolerance` in R² is worth at `near`.

        A short equation keeps its prices, or it would pay to pack several terms into one ornate one.
        """
        if len(near.members) <= MANY_TERMS:
            return self
        floor = least_gain(self.outcome, near.fit.at.deviance, null_deviance, tolerance) - self.outcome.outputs
        floors = floor * np.sqrt(np.maximum(self.reads.sum(axis=1), 1) / 2)
        return replace(self, prices=np.maximum(self.prices, floors + self.prices / 4))

    def _fit(self, members: list[int], near: Subset | None) -> Fit:
        design = np.concatenate([self.base, self.values.take(members, axis=0)])
        if near is None or self.outcome.quadratic:
            return fit_model(self.outcome, design)
        is_nested = members[: len(near.members)] == near.members
        return fit_model(self.outcome, design, start=_start(design, near.fit, is_nested, self.outcome))

    def subset(self, members: Sequence[int], near: Subset | None = None) -> Subset:
        return self.with_cost(list(members), self._fit(list(members), near))

    def with_cost(self, members: list[int], fit: Fit) -> Subset:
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
        return float(self.prices.take(members).sum() + self.reads.take(members, axis=0).any(axis=0) @ self.fees)

    def extended(self, current: Subset, among: Sequence[int]) -> Subset | None:
        """`current` with whichever of `among` improves the fit most, unpriced. None if none adds anything new."""
        if not (among := [row for row in among if row not in current.members]):
            return None
        if self.outcome.quadratic:
            _, spread, size, score = (part[..., among] for part in self.entries(current))
        else:
            _, spread, size, score = current.fit.entries(self.values[among])
        falls = _falls(score, spread, size, current.fit.ridge, None if self.signs is None else self.signs[among])
        best = int(falls.argmax())
        members = [*current.members, among[best]]
        return Subset(members, self._fit(members, current)) if np.isfinite(falls[best]) else None

    def restricted(self, rows: Sequence[int]) -> "CandidateSet":
        rows = list(rows)
        signs = None if self.signs is None else self.signs[rows]
        return replace(self, values=self.values[rows], prices=self.prices[rows], reads=self.reads[rows], signs=signs)

    def moves(self, current: Subset, merging: bool = False, entries: Entries | None = None) -> Moves:
        """Every way to drop at most one member, or if `merging` two that share a feature, and add at most one."""
        fit, first = current.fit, len(self.base)
        loading, spread, size, score = entries or self.entries(current)

        # Row 0 stands for no member. Each drop is a rank-one update of the spreads and the scores.
        inverse, count = fit.inverse[first:, first:], len(current.members)
        loading = np.concatenate([np.zeros((1, len(spread))), loading[first:]])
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

        falls = np.zeros((len(lost), len(spread) + 1))
        falls[:, :-1] = _falls(scores, spreads, size, fit.ridge, self.signs)
        falls[:, current.members] = -np.inf
        return Moves(dropped, falls - lost[:, None])

    def profits(self, current: Subset, moves: Moves) -> Array:
        """The predicted fall in cost from each move."""
        deviance, nats = current.fit.deviance, self.outcome.nats
        held, kept = self.reads.take(current.members, axis=0), ~moves.dropped
        unpaid = (kept @ held == 0) * self.fees
        refunds = moves.dropped @ self._entry_prices.take(current.members) + unpaid @ held.any(axis=0)
        profits = (nats(deviance) + refunds)[:, None] - nats(deviance - moves.falls)
        profits[:, :-1] -= self._entry_prices + unpaid @ self.reads.T
        profits[kept.all(axis=1), -1] = -np.inf
        return profits

    @cached_property
    def _entry_prices(self) -> Array:
        """Leaving one out costs about a nat for each coefficient."""
        return self.prices + self.outcome.outputs


def _start(design: Array, near: Fit, is_nested: bool, outcome: Outcome) -> Array | Fit:
    """A neighbouring fit of the first terms, or else the coefficients that best reproduce its linear predictor."""
    if is_nested:
        return near if near.outcome is outcome else padded(near.coef, len(design) - len(near.design))
    weighted = design * near.at.weight
    return solve(weighted @ design.T + (near.ridge + 1e-9) * np.eye(len(design)), weighted @ near.eta.T).T


def _falls(scores: Array, spreads: Array, size: Array, ridge: float, signs: Array | None) -> Array:
    """In deviance, as each term enters. One that is not new, or would have the wrong sign, gets minus infinity."""
    is_allowed = spreads > NOVELTY * size
    if signs is not None:
        is_allowed &= scores[0] * signs >= 0
    return np.where(is_allowed, np.einsum("o...,o...->...", scores, scores) / (spreads + ridge), -np.inf)
