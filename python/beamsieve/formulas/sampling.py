"""Draws candidate model formulas from a pool of terms."""

from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..base.help import documented
from ..rlang.stream import Stream, seeded_state
from .pool import Pool


@documented()
def sample_candidate_formulas(
    predictors: Any,
    response: str | None = None,
    required: Any = (),
    n: int = 100,
    min_size: int = 1,
    max_size: int | None = None,
    weights: Any = None,
    exclude: Any = None,
    hierarchy: bool = True,
    unique: bool = True,
    seed: int | None = None,
    data: Any = None,
) -> pd.DataFrame:
    """Draw R model formulas from a pool of terms.

    Parameters
    ----------
    $predictors
    response : str, optional
        The left side, such as "y" or "Surv(time, status)".
    $required
    n : int, default=100
        Number of formulas. After `50 * n` attempts, those found are returned with a warning.
    $sizes
    weights : vector, mapping or DataFrame, optional
        How strongly to favour each term: by position, by name, or from `calculate_feature_weights`.
    $exclude
    $hierarchy
    unique : bool, default=True
        Whether each set of terms may appear only once.
    seed : int, optional
        Gives the draws that base R gives after `set.seed(seed)`.
    data : table, optional
        Its constant columns are never drawn, and are listed in the result's `attrs["degenerate"]`.

    Returns
    -------
    DataFrame
        With `id`, `formula`, `terms` and `n_terms`.

    Examples
    --------
    >>> import beamsieve as bs
    >>> bs.sample_candidate_formulas(["age", "sex", "bmi"], "y", n=2, seed=1)["formula"].tolist()
    ['y ~ bmi', 'y ~ sex']
    """
    pool = Pool(predictors, response, required, min_size, max_size, exclude, hierarchy, unique)
    return pool.table(n, weights, Stream(seeded_state(r_seed(seed))), data)


def r_seed(seed: Any) -> int:
    if seed is None:
        return int(np.random.randint(2**31 - 1))  # noqa: NPY002 - like R, follow the global state
    return checks.whole("seed", seed, -(2**31 - 1), 2**31 - 1)
