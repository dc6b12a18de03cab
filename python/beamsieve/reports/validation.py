"""Validates a whole procedure by repeating it, or a fitted model on external rows."""

from typing import Any

import numpy as np

from ..base import checks
from ..base.help import documented
from ..base.runtime import arithmetic
from ..errors import DataWarning, ExtrapolationWarning, InputError, warn
from ..families.family import NUMBER, TRIALS
from ..fit.options import checked
from ..model import Model
from ..output.calibration import calibration_labels, calibration_table, read_horizons
from ..output.text import target_label
from ..table.containers import refuse_misaligned
from ..table.targets import is_known
from ..table.training import ROW_ARGUMENTS, read_groups, read_offset, read_weights
from ..terms.evaluate import evaluate_all
from .cross_validation import cross_validate
from .resampling import refuse_other_estimators, training_of
from .scores import Scorer, predictions
from .validation_result import Labels, ValidationReport


@documented()
def validation_report(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    refit: bool = True,
    n_folds: int = 5,
    n_repeats: int = 10,
    horizon: Any = None,
    level: float = 0.95,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **fit_arguments: Any,
) -> ValidationReport:
    """Scores and effects, with intervals, from repeating the whole fit in each fold of a cross-validation.

    Parameters
    ----------
    estimator : beamsieve estimator
        Gives the options, and is not changed. The folds follow from its `random_state`.
    $X
    y : vector
        The target, as in the estimator's `fit`.
    refit : bool, default=True
        False scores the fitted estimator as it is, on rows that it has not seen. That report has no effects.
    n_folds, n_repeats : int, default=5 and 10
        The number of folds, and of times that the rows or groups are dealt into them.
    horizon : float or vector, optional
        The times at which to calibrate a survival model; by default the median time of the events.
    level : float, default=0.95
        The level of the intervals.
    $n_jobs
    $progress
    $fit_arguments

    Returns
    -------
    ValidationReport
        With `scores`, `effects`, `curves`, `calibration` and `plot`.

    Examples
    --------
    $data
    >>> report = bs.validation_report(bs.BeamFeatRegressor(), X, y, n_repeats=1)
    >>> report.effects[["column", "frequency"]].values.tolist()
    [['x0', 1.0], ['x1', 1.0], ['x2', 0.0]]
    """
    if not checks.flag("refit", refit):
        arguments = checks.keywords("validation_report", fit_arguments, ROW_ARGUMENTS)
        return validate_externally(refuse_other_estimators(estimator)._model, X, y, horizon, level, **arguments)
    training = training_of("validation_report", estimator, X, y, fit_arguments)
    target = target_label(getattr(y, "name", None))
    return cross_validate(training, checked(estimator), target, n_folds, n_repeats, horizon, level, n_jobs, progress)


def validate_externally(
    model: Model,
    X: Any,
    y: Any,
    horizon: Any,
    level: Any,
    sample_weight: Any = None,
    groups: Any = None,
    offset: Any = None,
    exposure: Any = None,
    strata: Any = None,
) -> ValidationReport:
    level = checks.proportion("level", level)
    refuse_misaligned(
        X=X, y=y, sample_weight=sample_weight, groups=groups, offset=offset, exposure=exposure, strata=strata
    )
    table = model.replayed(X)
    n, family = len(table.values), model.family
    target, (shift, _) = model.read_target(y, n, strata), read_offset(n, offset, exposure, family)
    if model.offset_name and shift is None:
        raise InputError(
            f"The model was fitted with `{model.offset_name}`, so these rows need it too.", model.offset_name
        )
    if not (usable := is_known(target)).all():
        warn(f"Dropped {n - usable.sum()} row(s) with a missing target or stratum.", DataWarning)
    weight = np.ones(n) if sample_weight is None else read_weights(sample_weight, usable)
    rows, units = np.flatnonzero(usable & (weight > 0)), read_groups(groups, n)
    target, weight, shift = target[rows], weight[rows], np.zeros(len(rows)) if shift is None else shift[rows]
    units, kinds = None if units is None else units[rows], family.kinds(target)
    if len(rows) < 3 or not (
        np.ptp(target, axis=0).any() if kinds is None or model.classes is not None else kinds.any()
    ):
        raise InputError(lambda say: f"{say.name('y')} has too few rows, events or distinct values to score on.", "y")
    if family.target in (NUMBER, TRIALS) and (unfit := family.unfit_values(target)):
        raise InputError(lambda say: f'{say.name("y")} has {unfit}, which `family` "{family.name}" cannot have.', "y")

    with arithmetic():
        values, horizons = evaluate_all(model.terms, table, n)[:, rows], read_horizons(model, horizon, target)
        if count := (~np.isfinite(values)).any(axis=0).sum():
            warn(f"In {count} row(s) a term is outside its domain, and takes its training mean.", ExtrapolationWarning)
        found = predictions(model, values, target, shift, horizons)
        scores = Scorer(model, target, weight, shift, units).table([found], level, model.options["random_state"])
        calibration = calibration_table(model, found.response, target, weight, units, horizons, level)
    labels = Labels(level, "", False, calibration_labels(model, horizons), {})
    return ValidationReport(f"The fitted model, on {len(rows)} external rows", scores, None, None, calibration, labels)
