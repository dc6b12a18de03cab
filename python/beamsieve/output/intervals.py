"""Confidence and prediction intervals for new rows. Both assume the model's form."""

from typing import Any

import numpy as np

from ..base import checks
from ..base.arrays import Array
from ..errors import InputError
from ..forms.estimate import Estimate
from ..forms.fitting import RELATIVE
from ..model import Model
from ..table.read import as_numbers
from ..terms.evaluate import Columns

KINDS = ("prediction", "confidence")


def estimate_for(model: Model, purpose: str, argument: str | None = None) -> Estimate:
    if model.estimate is None:
        has_one_output = len(model.slopes) == 1
        reason = "was saved before they were kept, so refit it" if has_one_output else "has several equations"
        raise InputError(f"There are no {purpose}: this model {reason}.", argument)
    return model.estimate


def _weights(model: Model, weight: Any, n_rows: int) -> Array:
    if weight is None and model.evidence.is_weighted:
        raise InputError(
            lambda say: (
                f"The model was fitted with {say.name('sample_weight')}, so a prediction interval needs it for the "
                "new rows too, on the same scale."
            ),
            "sample_weight",
        )
    weight = np.ones(n_rows) if weight is None else as_numbers("sample_weight", weight, n_rows)
    if not (weight > 0).all():
        raise InputError(lambda say: f"{say.name('sample_weight')} must be positive in every row.", "sample_weight")
    return weight


def interval(
    model: Model, columns: Columns, linear: Array, kind: str, level: float, weight: Any = None, argument: str = "kind"
) -> Array:
    """The lower and upper limits of `linear`, a (1, rows) right side, on its own scale."""
    checks.choice(argument, kind, KINDS)
    estimate, centre = estimate_for(model, "intervals", argument), linear[0]
    if kind == "prediction" and not estimate.errors:
        raise InputError(
            f'Prediction intervals are for measurements. For the mean, set `{argument}="confidence"`.', argument
        )
    sides = estimate.quantile(checks.proportion("level", level)) * np.array([[-1], [1]])
    noise = estimate.spread**2 / _weights(model, weight, len(centre)) if kind == "prediction" else 0.0
    with np.errstate(all="ignore"):
        variance = estimate.variance_at(columns, len(centre))
        if estimate.errors != RELATIVE:
            return centre + sides * np.sqrt(variance + noise)
        # On the scale of logarithms, whose mean lies below that of the values.
        return np.where(centre > 0, centre, np.nan) * np.exp(sides * np.sqrt(variance / centre**2 + noise) - noise / 2)
