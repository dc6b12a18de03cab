"""Finds the subset of terms with the best likelihood for its price, by adding, dropping and swapping."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..base.arrays import largest
from .subsets import CandidateSet, Moves, Subset

TRIALS_PER_STEP = 3
# Of more values than this, steps are taken among the most promising terms until none of those pays.
ACTIVE_CELLS, ACTIVE_TERMS = 100_000, 64
HOPELESS = 20.0  # nats behind, from which a fresh start is not followed up


def _better(
    candidates: CandidateSet, current: Subset, moves: Moves, most: int, failures: Counter[int]
) -> Subset | None:
    """The first of the most promising moves that an exact fit confirms."""
    profits = candidates.profits(current, moves)
    if failed := [added for added, count in failures.items() if count >= 2 and added < len(candidates.values)]:
        profits[:, failed] = -np.inf
    if len(current.members) >= most:
        profits[~moves.dropped.any(axis=1)] = -np.inf
    # Leaving one out can expose a high-leverage member that the prediction thinks worth keeping.
    profits[:, -1] += 1.0
    for _ in range(TRIALS_PER_STEP if profits.size else 0):
        row, added = divmod(int(profits.argmax()), profits.shape[1])
        if not profits[row, added] > 1e-6:
            break
        profits[row, added] = -np.inf
        members = [member for member, goes in zip(current.members, moves.dropped[row].tolist()) if not goes]
        trial = candidates.subset(members + [added] * (added < len(candidates.values)), current)
        if trial.cost < current.cost - 1e-6:
            return trial
        failures[added] += 1
    return None


def _descend(candidates: CandidateSet, current: Subset, most: int) -> Subset:
    failures: Counter[int] = Counter()
    for _ in range(6 * most + 6):
        entries = candidates.entries(current)
        better = _better(candidates, current, candidates.moves(current, False, entries), most, failures)
        if better is None and (candidates.reads[current.members].sum(axis=0) > 1).any():
            better = _better(candidates, current, candidates.moves(current, True, entries), most, failures)
        if better is None:
            break
        current = better
    return current


def _among(rows: Sequence[int], subset: Subset) -> Subset:
    """A subset of the candidates restricted to `rows`, as one of all the candidates."""
    return replace(subset, members=[rows[member] for member in subset.members])


def _descend_among(candidates: CandidateSet, rows: Sequence[int], current: Subset, most: int) -> Subset:
    """Using only the members and `rows`."""
    rows = list(dict.fromkeys([*current.members, *rows]))
    found = _descend(candidates.restricted(rows), replace(current, members=[*range(len(current.members))]), most)
    return _among(rows, found)


def improve(candidates: CandidateSet, current: Subset, most: int, is_thorough: bool = True) -> Subset:
    """Take profitable moves until none is left, keeping to `most` terms.

    Unless `is_thorough`, a large set is narrowed only once, which is enough for a round that another will follow.
    """
    if candidates.values.size <= ACTIVE_CELLS or len(candidates.values) <= 2 * ACTIVE_TERMS:
        return _descend(candidates, current, most)
    promise = candidates.profits(current, candidates.moves(current))[:, :-1].max(axis=0)
    found = _descend_among(candidates, largest(promise, ACTIVE_TERMS).tolist(), current, most)
    return improve(candidates, found, most) if is_thorough and found.cost < current.cost - 1 else found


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
    found = improve(candidates, _among(rows, start), most)
    return found if found.cost < current.cost else current
