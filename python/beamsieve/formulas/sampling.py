"""Draws candidate model formulas from a pool of terms."""

from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..rlang.stream import Stream, seeded_state
from .pool import Pool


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
    """Draw `n` formulas from the R terms in `predictors`. A seed gives the draws that base R gives.

    Every formula starts with the `required` terms and has from `min_size` to `max_size` terms in all.
    `weights` favour terms: a vector by position, a mapping by name, or a table from
    `calculate_feature_weights`. No formula holds a whole set listed in `exclude`. With `hierarchy`,
    `a:b` appears only beside `a` and `b`; with `unique`, no set of terms appears twice. Columns that are
    constant in `data` are never drawn, and are listed in the result's `attrs["degenerate"]`.

    Returns a table of `id`, `formula`, `terms` and `n_terms`.

    >>> sample_candidate_formulas(["age", "sex", "bmi"], "y", n=2, seed=1)["formula"].tolist()
    ['y ~ bmi', 'y ~ sex']
    """
    pool = Pool(predictors, response, required, min_size, max_size, exclude, hierarchy, unique)
    return pool.table(n, weights, Stream(seeded_state(r_seed(seed))), data)


def r_seed(seed: Any) -> int:
    if seed is None:
        return int(np.random.randint(2**31 - 1))  # noqa: NPY002 - like R, follow the global state
    return checks.whole("seed", seed, -(2**31 - 1), 2**31 - 1)
