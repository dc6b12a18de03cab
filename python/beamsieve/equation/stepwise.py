"""Finds the subset of terms with the best likelihood for its price, by adding, dropping and swapping."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array, largest
from ..families.base import Outcome
from ..families.newton import Fit, fit_model

# A term must keep this share of its variance after the others to count as new.
NOVELTY = 1e-9
TRIALS_PER_STEP = 5


@dataclass
class Subset:
    members: list[int]
    fit: Fit
    cost: float  # nats: leave-one-out misfit plus price


@dataclass
class Menu:
    """Terms to choose from. A subset pays each term's price, and one fee for each feature it reads."""

    outcome: Outcome
    base: Array  # the intercept and the required terms
    values: Array  # standardised
    prices: Array
    fees: Array  # (terms, features): the fee where the term reads the feature, else 0

    @cached_property
    def squares(self) -> Array:
        return self.values**2

    def subset(self, members: Sequence[int], near: Subset | None = None) -> Subset:
        members = list(members)
        start = None
        if near is not None and not self.outcome.quadratic:
            start = self._start(members, near)
        fit = fit_model(self.outcome, np.concatenate([self.base, self.values[members]]), start=start)
        price = self.prices[members].sum() + self.fees[members].max(axis=0, initial=0.0).sum()
        return Subset(members, fit, float(self.outcome.nats(fit.held_out_deviance) + price))

    def _start(self, members: list[int], near: Subset) -> Array:
        """Coefficients that best reproduce the neighbouring fit's linear predictor."""
        if members[: len(near.members)] == near.members:
            return np.pad(near.fit.coef, ((0, 0), (0, len(members) - len(near.members))))
        design = np.concatenate([self.base, self.values[members]])
        weighted = design * near.fit.at.weight
        gram = weighted @ design.T + (near.fit.ridge + 1e-9) * np.eye(len(design))
        return np.linalg.solve(gram, weighted @ near.fit.eta.T).T

    def falls(self, current: Subset) -> Array:
        """The fall in deviance from each move, exact for least squares.

        Row 0 drops nothing and row i + 1 drops member i. Column j adds term j, and the last adds nothing.
        """
        fit, first = current.fit, len(self.base)
        overlap = (fit.design * fit.at.weight) @ self.values.T
        loading = fit.inverse @ overlap
        size = self.squares @ fit.at.weight
        spread = size - np.einsum("ij,ij->j", overlap, loading)
        coef = fit.working_coef
        score = fit.residual @ self.values.T
        if fit.ridge:
            score -= (fit.residual @ fit.design.T) @ loading

        variance = np.diag(fit.inverse)[first:, None]
        released = loading[first:] / variance
        spreads = np.vstack([spread, spread + loading[first:] * released])
        scores = np.concatenate([score[:, None], score[:, None] + coef[:, first:, None] * released], axis=1)
        added = np.where(spreads > NOVELTY * size, (scores**2).sum(axis=0) / (spreads + fit.ridge), -np.inf)
        added[:, current.members] = -np.inf
        lost = np.append(0.0, (coef[:, first:] ** 2).sum(axis=0) / variance[:, 0])
        return np.column_stack([added, np.zeros(len(lost))]) - lost[:, None]

    def profits(self, current: Subset) -> Array:
        """The predicted fall in cost from each move, laid out as in `falls`."""
        deviance, nats = current.fit.deviance, self.outcome.nats
        falls = self.falls(current)
        held = self.fees[current.members]
        readers = (held > 0).sum(axis=0)
        refunded = np.vstack([np.zeros(held.shape[1]), held * (readers == 1)])
        unpaid = (readers == 0) | (refunded > 0)
        # Leaving one out costs about a nat for each coefficient.
        prices = self.prices + self.outcome.outputs
        paid = np.column_stack([prices + unpaid @ self.fees.T, np.zeros(len(refunded))])
        refund = np.append(0.0, prices[current.members]) + refunded.sum(axis=1)
        profits = nats(deviance) - nats(deviance - falls) - paid + refund[:, None]
        profits[0, -1] = -np.inf
        return profits


def improve(menu: Menu, current: Subset, most: int) -> Subset:
    """Take profitable moves until none is left, keeping to `most` terms."""
    failures = np.zeros(len(menu.values) + 1)
    for _ in range(6 * most + 6):
        profits = menu.profits(current)
        profits[:, :-1][:, failures[:-1] >= 2] = -np.inf
        if len(current.members) >= most:
            profits[0] = -np.inf
        # Leaving one out can expose a high-leverage member that the prediction thinks worth keeping.
        profits[1:, -1] += 1.0
        for move in largest(profits, TRIALS_PER_STEP + len(current.members) // 2):
            dropped, added = divmod(int(move), profits.shape[1])
            if profits[dropped, added] <= 1e-6:
                return current
            members = [member for row, member in enumerate(current.members, 1) if row != dropped]
            trial = menu.subset(members + [added] * (added < len(menu.values)), current)
            if trial.cost < current.cost - 1e-6:
                current = trial
                break
            failures[added] += 1
        else:
            break
    return current


def best_subset(menu: Menu, starts: Sequence[Sequence[int]], most: int) -> Subset:
    """The best local optimum reached from the given subsets."""
    distinct = dict.fromkeys(tuple(start)[:most] for start in starts)
    return min((improve(menu, menu.subset(start), most) for start in distinct), key=lambda found: found.cost)
