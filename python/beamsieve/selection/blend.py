"""For tables with many modest, correlated effects: a short equation that imitates a shrunken long one.

Choosing a few of many correlated terms is a gamble, and ridge on all of them predicts better. So the two
fits are averaged, and terms are then picked to reproduce that average, which has little noise left to
chase. This is projection predictive selection (Piironen, Paasiniemi and Vehtari, 2020).
"""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, row_dots, standardise
from ..families.newton import Fit
from ..terms.complexity import excess_tails
from .refit import best_ridge
from .stepwise import CandidateSet

MAX_ROWS = 3_000
FEW_ROWS = 300
MAX_TERMS = 12
VOUCHED = 0.02
LONG_SHARE = 0.8
# The long fit must win by this many nats where nothing else suggests that effects are being missed.
CLEARLY_BETTER = 8.0
# A term must account for this share of the noise variance in the average.
LEAST_GAIN = 0.004
LABEL_NOISE = 0.2


class Blend(NamedTuple):
    members: list[int]
    eta: Array  # the average fit's linear predictor
    weight: Array


def blend(
    candidates: CandidateSet, short: list[int], prices: Array, expected_false: Array, tolerance: float
) -> Blend | None:
    """None where the short equation should stand.

    `expected_false` is, for each feature in `candidates.reads`, how many of the table's unrelated columns
    would look as strong. Only features where that is small, and the short equation's own, can enter.
    """
    outcome = candidates.outcome
    if not outcome.shrinkable or outcome.n > MAX_ROWS or len(short) > MAX_TERMS:
        return None
    read = candidates.reads[short].any(axis=0)
    vouched = expected_false < VOUCHED
    allowed = np.flatnonzero(~candidates.reads[:, ~(read | vouched)].any(axis=1))
    # On few rows, terms that share a column tend to cancel in the data and diverge beyond it.
    is_fragile = outcome.n < FEW_ROWS and (candidates.reads[short].sum(axis=0) > 1).any()
    is_doubtful = is_fragile or (vouched & ~read).sum() > 1 or (expected_false[~read] < VOUCHED / 30).any()
    if len(allowed) <= len(short) or not (is_doubtful or len(short) > MAX_TERMS // 2):
        return None
    values, tails = candidates.values[allowed], excess_tails(candidates.values[allowed])
    # Complex and heavy-tailed terms are expected to matter less, so they are shrunk more.
    scales = 1 / np.sqrt(prices[allowed] * tails)
    long = best_ridge(outcome, candidates.base, values * scales[:, None])
    brief = best_ridge(outcome, candidates.base, candidates.values[short])
    advantage = outcome.nats(brief.held_out_deviance) - outcome.nats(long.held_out_deviance)
    null = candidates.subset([]).fit
    if advantage < CLEARLY_BETTER and (_is_law(brief, null) or not is_doubtful):
        return None

    eta = LONG_SHARE * long.eta + (1 - LONG_SHARE) * brief.eta
    noise = long.at.deviance if outcome.quadratic else outcome.n * LABEL_NOISE
    least = max(LEAST_GAIN * noise, tolerance * null.at.deviance)
    picked = _imitate(long, eta, candidates.base, values, prices[allowed] + 2 * np.log(tails), least)
    return Blend(allowed[picked].tolist(), eta, long.at.weight)


def _is_law(brief: Fit, null: Fit) -> bool:
    """Whether a few terms explain nearly everything and leave well-behaved noise."""
    is_close = brief.outcome.quadratic and len(brief.design) <= 4 and brief.at.deviance < 0.1 * null.at.deviance
    return is_close and excess_tails(standardise(brief.residual)[0])[0] < 1.4


def _imitate(fit: Fit, eta: Array, base: Array, values: Array, prices: Array, least: float) -> list[int]:
    """Forward selection on `eta`, by gain for the price."""
    root = np.sqrt(fit.at.weight)
    known = np.linalg.qr((base * root).T)[0]
    left, spare = (rows * root - (rows * root) @ known @ known.T for rows in (eta, values))
    picked: list[int] = []
    while len(picked) < MAX_TERMS:
        gains = ((left @ spare.T) ** 2).sum(axis=0) / (row_dots(spare, spare) + 1e-7 * fit.at.weight.sum())
        if picked and gains.max() < least:
            break
        picked.append(int((gains / prices * (gains >= min(least, gains.max()))).argmax()))
        direction = spare[picked[-1]] / (np.linalg.norm(spare[picked[-1]]) + 1e-300)
        left, spare = (rows - np.outer(rows @ direction, direction) for rows in (left, spare))
    return picked
