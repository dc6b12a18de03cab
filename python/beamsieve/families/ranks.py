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
    if not event.any():
        return float("nan")
    weight = np.ones(len(time)) if weight is None else weight
    # A censored time outlasts a death at the same time, and tied deaths are not comparable.
    is_late = event == 0
    dead = ~is_late
    if start is not None:
        # A row that has not yet started is cancelled by a copy of opposite weight.
        time, risk, weight = np.append(time, start), np.tile(risk, 2), np.append(weight, -weight)
        is_late, dead = np.append(is_late, np.ones(len(start), bool)), np.append(dead, np.zeros(len(start), bool))
    moment = 2 * np.unique(time, return_inverse=True)[1] + is_late
    order, rank = np.argsort(-moment), np.unique(risk, return_inverse=True)[1]
    ranks, masses, own_rank, own_weight = rank[order], weight[order], rank[dead], weight[dead]
    # Each death's span of `ranks`: the later rows, narrowed bit by bit to those that share its rank's leading bits.
    spans = np.outer([0, 1], len(moment) - np.bincount(moment).cumsum()[moment[dead]])

    def within(values: Array) -> Array:
        totals = np.append(0.0, values.cumsum())
        return totals[spans[1]] - totals[spans[0]]

    pairs, lower = float(own_weight @ within(masses)), 0.0
    for bit in reversed(range(int(rank.max()).bit_length())):
        is_low, is_above = ranks & (1 << bit) == 0, own_rank & (1 << bit) > 0
        lower += (own_weight * is_above) @ within(masses * is_low)
        lows = np.append(0, is_low.cumsum())
        spans = np.where(is_above, lows[-1] + spans - lows[spans], lows[spans])
        ranks, masses = ranks[order := np.argsort(~is_low, kind="stable")], masses[order]
    tied = own_weight @ within(masses)
    return float(lower + tied / 2) / pairs if pairs > 1e-9 * np.abs(weight).mean() ** 2 else float("nan")
