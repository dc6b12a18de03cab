"""The rival equations of a model, as records."""

from typing import Any

from scipy.special import softmax

from ..base import checks
from ..model import INTERVAL_LEVEL, Model
from .intervals import estimate_for
from .text import equation_lines


def front_records(model: Model) -> list[dict[str, Any]] | None:
    """One for each rival, the simplest first."""
    if not model.front:
        return None
    weights, least = softmax([-each.cost for each in model.front]), min(each.misfit for each in model.front)
    rivals = map(model.rival, range(len(model.front)))
    return [
        {
            "complexity": estimate.complexity,
            "equation": equation_lines(rival),
            "constants": {row.name: row.estimate for row in estimate.quoted(rival.formulas, INTERVAL_LEVEL)},
            "errors": estimate.errors or None,
            "r2": estimate.r2,
            "misfit": estimate.misfit - least,
            "weight": float(weight),
            "fitted": rival is model,
        }
        for estimate, rival, weight in zip(model.front, rivals, weights)
    ]


def selected(model: Model, place: Any, first: int = 0) -> Model:
    """The rival at that place, counted from `first`."""
    estimate_for(model, "rival equations", "i")
    if (index := checks.whole("i", place, first) - first) >= len(model.front):
        raise checks.refuse("i", place, f"a place on the front, from {first} to {len(model.front) - 1 + first}")
    return model.rival(index)
