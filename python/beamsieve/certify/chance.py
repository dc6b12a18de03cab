"""The chance check: whether the next term of a forward path gains more than the best of the rest would by luck."""

from collections.abc import Sequence

import numpy as np

from ..base.arrays import Array, sum_by_group
from ..families.newton import Fit
from ..rows.sample import Sample
from ..terms.tree import Term
from .association import MANY_UNITS, has_spread, signs

BOOTSTRAP_DRAWS = 999


def beyond_chance(
    sample: Sample, terms: Sequence[Term], path: Sequence[Term], alpha: float, rng: np.random.Generator
) -> int:
    """How many of the path's terms enter before one whose gain chance could reach.

    Each gain is compared with a wild bootstrap of the best gain among all the terms still out, on rows
    that the search did not use. The first term has passed the screen and always stays.
    """
    values = sample.standardised(terms)
    n_draws = int(np.clip(5 / alpha, BOOTSTRAP_DRAWS, 50_000))
    for size in range(1, len(path)):
        fit, entering = sample.fit(path[:size]), terms.index(path[size])
        if _chance_of_gain(fit, values, entering, sample.groups, n_draws, rng) > alpha:
            return size
    return len(path)


def _chance_of_gain(
    fit: Fit, values: Array, entering: int, groups: Array | None, n_draws: int, rng: np.random.Generator
) -> float:
    scores = sum_by_group(fit.residual[:, None, :] * has_spread(fit.partial(values), values), groups)
    scores /= np.sqrt((scores**2).sum(axis=-1, keepdims=True)) + 1e-300
    observed = (scores[:, entering].sum(axis=-1) ** 2).sum()
    flat = scores.reshape(-1, scores.shape[-1])
    # Hoeffding's bound on the best gain often settles the matter without a draw.
    if (bound := 2 * len(flat) * np.exp(-observed / (2 * len(scores)))) < 1 / n_draws:
        return float(bound)
    if flat.shape[1] < MANY_UNITS:
        draws = flat @ signs(rng, n_draws, flat.shape[1]).T
    else:
        # Over many units the signed sums are normal, and those can be drawn from their covariance.
        sizes, axes = np.linalg.eigh(flat @ flat.T)
        draws = (axes * np.sqrt(np.maximum(sizes, 0))) @ (axes.T @ rng.standard_normal((len(flat), n_draws)))
    best = (draws**2).reshape(*scores.shape[:2], -1).sum(axis=0).max(axis=0)
    return float((best >= observed).sum() + 1) / (n_draws + 1)
