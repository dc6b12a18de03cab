"""How well a score orders the rows."""

import numpy as np

from ..base.arrays import Array


def auc(y: Array, risk: Array, weight: Array | None = None, strata: Array | None = None) -> float:
    """The share of pairs of a case and a control, within `strata`, in which the case's risk is higher or half tied."""
    weight, is_case = np.ones(len(y)) if weight is None else weight, y == 1
    first = np.zeros(len(y), dtype=int) if strata is None else strata * len(y)
    keys = first + np.unique(risk, return_inverse=True)[1]
    order = np.argsort(controls := keys[~is_case])
    passed = np.append(0.0, weight[~is_case][order].cumsum())
    start, below, tied, end = (
        weight[is_case] @ passed[np.searchsorted(controls[order], edge[is_case])]
        for edge in (first, keys, keys + 1, first + len(y))
    )
    return float(((below + tied) / 2 - start) / (end - start)) if end > start else np.nan


def concordance(
    time: Array, event: Array, risk: Array, start: Array | None = None, weight: Array | None = None
) -> float:
    """Harrell's C: the share of comparable pairs in which the higher risk fails first; ties count half.

    With `start`, a row is compared only with the deaths after that time. A pair's weight is the product of its rows'.
    """
    weight = np.ones(len(time)) if weight is None else weight
    # A censored time outlasts a death at the same time, and tied deaths are not comparable.
    is_late = event == 0
    dead = ~is_late
    if start is not None:
        # A row that has not yet started is cancelled by a copy of opposite weight.
        time, risk, weight = np.append(time, start), np.tile(risk, 2), np.append(weight, -weight)
        is_late, dead = np.append(is_late, np.ones(len(start), bool)), np.append(dead, np.zeros(len(start), bool))
    moment = 2 * np.unique(time, return_inverse=True)[1] + is_late
    span = moment.max() + 1
    rank = np.unique(risk, return_inverse=True)[1]

    def later(key: Array, wanted: Array, among: Array) -> float:
        """Pairs of a death in `among` and a later row whose `key` is the death's `wanted`."""
        order = np.argsort(places := key * span + moment)
        ordered, passed = places[order], np.append(0.0, weight[order].cumsum())
        first = wanted[among] * span
        ends = np.searchsorted(ordered, first + span), np.searchsorted(ordered, first + moment[among], "right")
        return float(weight[among] @ (passed[ends[0]] - passed[ends[1]]))

    pairs = later(0 * rank, 0 * rank, dead)
    # A lower rank shares the death's leading bits, then has a 0 where the death has a 1.
    lower = sum(
        later(rank >> bit, (rank >> bit) - 1, dead & ((rank >> bit) % 2 == 1))
        for bit in range(int(rank.max()).bit_length())
    )
    return (lower + later(rank, rank, dead) / 2) / pairs if pairs > 1e-9 * np.abs(weight).mean() ** 2 else float("nan")
