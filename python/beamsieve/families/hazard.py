"""What a Cox model keeps of its baseline hazard, for survival curves and mean times."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array

MERGED_HAZARDS = 0.002  # the width, in logarithms, at which a mean time errs by under a millionth of the follow-up
BLOCK_CELLS = 1 << 16


class BaselineHazard(NamedTuple):
    """The cumulative hazard at each event time, of a row whose linear predictor is `centre`."""

    times: list[float]
    cumulative_hazard: list[float]
    centre: float
    strata: Sequence[str] = ()  # if there are any, the lists hold one after another
    sizes: Sequence[int] = ()  # the number of times in each stratum

    def risks(self, linear: Array) -> Array:
        """What the hazard is multiplied by in each row."""
        return np.exp(np.minimum(linear - self.centre, 300))

    def by_stratum(self, strata: Array) -> Iterator[tuple[Array, BaselineHazard]]:
        """The rows in each of the known strata that have any, and that stratum's own hazard."""
        order, bounds = np.argsort(strata, kind="stable"), np.cumsum([0, *self.sizes])
        edges = np.searchsorted(strata[order], np.arange(len(bounds)))
        for place in np.flatnonzero(np.diff(edges)):
            span = slice(*bounds[place : place + 2])
            own = BaselineHazard(self.times[span], self.cumulative_hazard[span], self.centre)
            yield order[edges[place] : edges[place + 1]], own

    def at(self, times: Array, strata: Array | None = None) -> Array:
        """The cumulative hazard. With `strata`, each row of `times` has the stratum at that place."""
        if strata is None:
            return np.append(0.0, self.cumulative_hazard)[np.searchsorted(self.times, times, side="right")]
        found = np.full(times.shape, np.nan)
        for rows, own in self.by_stratum(strata):
            found[rows] = own.at(times[rows])
        return found

    def mean_times(self, risks: Array, end: float) -> Array:
        """For each relative hazard, the area under its survival curve from time 0 to `end`. There are no strata."""
        hazards, spans = np.append(0.0, self.cumulative_hazard), np.diff(np.minimum([0.0, *self.times, end], end))
        # Steps of almost the same hazard are merged, or the work would be rows times events.
        steps = np.unique(np.floor(np.log(hazards + 1e-300) / MERGED_HAZARDS), return_inverse=True)[1]
        areas, spans = np.bincount(steps, hazards * spans), np.bincount(steps, spans)
        hazards, spans = areas[spans > 0] / spans[spans > 0], spans[spans > 0]
        blocks = np.array_split(risks, len(risks) * len(spans) // BLOCK_CELLS + 1)
        return np.concatenate([(np.exp(-block[:, None] * hazards) * spans).sum(axis=1) for block in blocks])
