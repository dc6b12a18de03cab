"""How well a score orders the rows."""

import numpy as np

from ..base.arrays import Array


def auc(y: Array, risk: Array) -> float:
    controls, cases = np.sort(risk[y == 0]), risk[y == 1]
    below = np.searchsorted(controls, cases, "left") + np.searchsorted(controls, cases, "right")
    return float(below.sum() / (2 * len(controls) * len(cases))) if len(controls) and len(cases) else np.nan


def concordance(time: Array, event: Array, risk: Array) -> float:
    """Harrell's C: the share of comparable pairs in which the higher risk fails first; ties count half."""
    # A censored time outlasts a death at the same time, and tied deaths are not comparable.
    moment = 2 * np.unique(time, return_inverse=True)[1] + (event == 0)
    span = moment.max() + 1
    rank = np.unique(risk, return_inverse=True)[1]
    dead = event > 0

    def later(key: Array, wanted: Array, among: Array) -> int:
        """Pairs of a death in `among` and a later row whose `key` is the death's `wanted`."""
        ordered = np.sort(key * span + moment)
        start = wanted[among] * span
        found = np.searchsorted(ordered, start + span) - np.searchsorted(ordered, start + moment[among], "right")
        return int(found.sum())

    pairs = later(0 * rank, 0 * rank, dead)
    # A lower rank shares the death's leading bits, then has a 0 where the death has a 1.
    lower = sum(
        later(rank >> bit, (rank >> bit) - 1, dead & ((rank >> bit) % 2 == 1))
        for bit in range(int(rank.max()).bit_length())
    )
    return (lower + later(rank, rank, dead) / 2) / pairs if pairs else float("nan")
