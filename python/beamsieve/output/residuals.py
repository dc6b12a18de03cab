"""Residuals of any rows, as R gives them."""

from typing import Any

import numpy as np

from ..base import checks
from ..base.arrays import Array
from ..families.cox import Cox
from ..families.newton import with_intercept
from ..model import Model
from ..table.targets import is_known


def residuals(model: Model, kind: Any, values: Array, linear: Array, y: Array, weight: Array, argument: str) -> Array:
    """`values` are the terms'. A row without a target or a prediction gets NaN, and joins no risk set."""
    family = model.family
    kind = checks.choice(argument, family.residual_kinds[0] if kind is None else kind, family.residual_kinds)
    with np.errstate(all="ignore"):
        if family.likelihood.is_sum_over_rows:
            return family.residuals(kind, linear, y, weight)
        known = is_known(y) & ~np.isnan(linear[0]) & (weight > 0)
        outcome, linear, values = Cox(y[known], weight[known]), linear[:, known], values[:, known]
        if kind == "schoenfeld":
            return outcome.schoenfeld(values, linear).T
        if kind == "score":
            own = (outcome.influence(with_intercept(values), linear, outcome.expand(linear))[1:] / outcome.weight).T
        else:
            own = family.residuals(kind, linear, y[known], weight[known])
    found = np.full((len(y), *own.shape[1:]), np.nan)
    found[known] = own
    return found
