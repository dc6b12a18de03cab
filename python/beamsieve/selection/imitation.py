"""Picks few terms that reproduce a given fit: projection predictive selection (Piironen and others, 2020).

A fitted average has little noise left to chase, so terms that imitate it are a safer choice than terms that
imitate the target.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import Array, row_dots
from ..families.outcome import Expansion, Outcome
from .stepwise import improve
from .subsets import CandidateSet, Subset

# Stepwise selection allows a nat for the noise in each coefficient. There is none here, so nats are made small.
MAGNIFIED = 1e4


class Imitation(Outcome):
    """The outcome with each target replaced by its mean under `eta`. Its deviance is the divergence from that fit."""

    def __init__(self, outcome: Outcome, eta: Array) -> None:
        super().__init__(outcome.y, outcome.weight)
        self.outputs, self.quadratic, self.trial_ridge = outcome.outputs, outcome.quadratic, outcome.trial_ridge
        self._outcome, self._eta, self.ideal = outcome, eta, outcome.expand(eta)
        self._slope = outcome.nats_slope(self.ideal.deviance)

    def expand(self, eta: Array) -> Expansion:
        at, ideal = self._outcome.expand(eta), self.ideal
        divergence = at.deviance - ideal.deviance + 2 * float(row_dots(ideal.score, eta - self._eta).sum())
        return at._replace(deviance=divergence, score=at.score - ideal.score)

    def start(self) -> float:
        return self._outcome.start()

    def nats(self, deviance: Any) -> Any:
        return MAGNIFIED * self._slope * deviance

    def loss(self, eta: Array) -> float:
        """The nats that `eta` loses against the fit."""
        return self._slope * self.expand(eta).deviance

    def imitate(self, pool: CandidateSet, again: float, n_start: int, is_forced: bool) -> Subset:
        """The best terms of `pool` for their prices, starting from the first `n_start`.

        Each term after the first to read a feature costs `again` more.
        """
        prices, refunds = pool.prices + again * pool.reads.sum(axis=1), np.full(pool.reads.shape[1], -again)
        candidates = replace(pool, outcome=self, prices=MAGNIFIED * prices, fees=MAGNIFIED * refunds)
        found = improve(candidates, candidates.obedient(range(n_start)), len(prices))
        return found if found.members or not is_forced else candidates.extended(found, range(len(prices))) or found
