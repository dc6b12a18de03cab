"""Residuals of a fitted model, of the kinds that R's `glm` and `coxph` give."""

import numpy as np
from scipy.special import xlogy

from . import checks
from .arrays import Array
from .families.base import Outcome
from .model import Model


def of_glm(model: Model, linear: Array, y: Array, weight: Array, kind: str | None) -> Array:
    """`y` holds numbers, or places among the model's classes. Three or more classes give a column for each."""
    kinds = ("response", "deviance", "pearson", *(["working"] if model.family != "multinomial" else []))
    kind = checks.choice("type", kind or "response", kinds)
    mean = model.response(linear)
    if model.classes is None:
        is_count = model.family == "poisson"
        error, variance = y - mean, mean if is_count else 1.0
        deviance = 2 * (xlogy(y, y / mean) - error) if is_count else error**2
    else:
        observed = np.where(np.isnan(y)[:, None], np.nan, y[:, None] == np.arange(len(model.classes)))
        error, variance, deviance = observed - mean, mean * (1 - mean), -2 * np.log((observed * mean).sum(axis=1))
        if model.family == "binomial":
            error, variance = error[:, 1], mean.prod(axis=1)
    if kind == "deviance":
        return (np.sign(error) if error.ndim == 1 else 1) * np.sqrt(np.maximum(deviance, 0) * weight)
    if kind == "pearson":
        return ((error / np.sqrt(variance)).T * np.sqrt(weight)).T
    return error / variance if kind == "working" else error


def of_cox(outcome: Outcome, linear: Array, kind: str | None) -> Array:
    kind = checks.choice("type", kind or "martingale", ("martingale", "deviance"))
    martingale, event = outcome.expand(linear - outcome.offset).score[0] / outcome.weight, outcome.y[:, 1]
    if kind == "martingale":
        return martingale
    return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + xlogy(event, event - martingale)), 0))
