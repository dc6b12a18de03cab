"""Whether the table accounts for outlying rows, which are then real and not slips."""

import numpy as np

from ..base.arrays import Array
from .isolation import isolated
from .sample import Sample

COINCIDENCE = 0.05


def stand_out_in_target(sample: Sample, rows: Array) -> bool:
    """Whether rows that stand apart in a column stand apart in the target too, or share a rare class.

    A slip changes one cell, so such rows are real.
    """
    y = sample.outcome.y
    if sample.outcome.measured:
        others, margin = y[~rows], y[~rows].std() / 2
        return bool(((y[rows] > others.max() + margin) | (y[rows] < others.min() - margin)).all())
    if not sample.outcome.is_sum_over_rows:
        time, is_event = y[:, 0], y[:, 1] > 0
        as_early = np.mean(is_event & (time <= time[rows].max())) if is_event[rows].all() else 1.0
        return bool(min(as_early, np.mean(time >= time[rows].min())) ** rows.sum() <= 1 / len(y))
    is_alike = (sample.target == sample.target[rows][0]).all(axis=1)
    return bool(is_alike[rows].all() and is_alike.mean() ** rows.sum() < COINCIDENCE)


def is_singled_out(sample: Sample, departs: Array, row: int) -> bool:
    """Whether some column marks `row` as different, given the rows whose errors also depart far."""
    for source in set(sample.table.sources):
        column = sample.table.coded([source])[0]
        peers = np.isnan(column) if np.isnan(column[row]) else column == column[row]
        if (peers & departs).sum() >= max(2, peers.sum() / 2):
            return True
        # A value of its own says something only where few rows have one.
        alone = 1 if np.isnan(column[row]) else (np.unique(column, return_counts=True)[1] == 1).sum()
        if peers.sum() == 1 and alone <= max(COINCIDENCE * len(column), 1):
            return True
        if sample.table.encoding.sources[source].kind == "factor":
            continue
        for side in (column, -column):
            edge = np.fmax.reduce(side[~departs], initial=-np.inf)
            if side[row] > edge and ((side > edge).sum() > 1 or _stands_clear(column, row)):
                return True
    return False


def lie_together(sample: Sample, gross: Array) -> bool:
    """Whether the `gross` rows are closer than slips would be, in one column or in several columns' levels."""
    if (count := gross.sum()) <= 2:
        return False
    sources = sorted(set(sample.table.sources))
    cell, least = np.ones(len(gross), dtype=bool), 1.0
    for source in sources:
        column = sample.table.coded([source])[0]
        near = (column >= column[gross].min()) & (column <= column[gross].max())
        if near.any() and (np.ptp(column[gross]) == 0 or sample.table.encoding.sources[source].kind != "factor"):
            least = min(least, near.mean())
            cell &= near | (np.ptp(column[gross]) > 0)
    # The chance that slips would fall so close in any column, or in any pair.
    chance = count * len(sources) * min(least ** (count - 1), len(sources) / 2 * cell.mean() ** (count - 1))
    return bool(chance < COINCIDENCE / 5)


def _stands_clear(column: Array, row: int) -> bool:
    """Whether the value is isolated, as it is or as a logarithm."""
    return bool(isolated(np.array([column, np.log(column)]), 0.0)[:, row].any())
