"""Validates a whole procedure by repeating it, search included, in each fold of a repeated cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base import checks
from ..base.arrays import Array
from ..base.limits import MAX_REFITS, MIN_ROWS
from ..base.runtime import arithmetic
from ..errors import DataWarning, InputError, quietly, warn
from ..families.cox import STRATUM
from ..fit.assemble import fit_on_sample
from ..fit.gaps import fitted_rows
from ..fit.options import Options
from ..model import Model
from ..output.calibration import calibration_labels, calibration_table, read_horizons
from ..output.effect_data import effect_label
from ..output.effects import Axis, rug_of
from ..rows.copies import merge_copies
from ..rows.sample import Sample, open_sample
from ..rows.split import dealt
from ..table.training import Training
from ..terms.evaluate import evaluate_all
from .baseline import linear_model
from .effects import Effect, adjusted_effects, axes_of, effect_tables
from .resampling import Resample, refits
from .scores import Predictions, Scorer, finite_mean, predictions
from .validation_result import Labels, ValidationReport

MATCHED_ROWS = 10  # strata of no more rows than this, on average, are matched sets


class _Fold(NamedTuple):
    """What one refit gives."""

    rows: Array  # that it left out
    predicted: list[Predictions]  # by its equation, and then by any linear model
    overall: list[dict[str, float]]  # their scores on all the rows
    effects: list[Effect]
    sources: list[int]


@dataclass(frozen=True)
class _Folds:
    units: Array | None
    count: int
    seed: int

    def kept(self, repeat: int, fold: int, training: Training) -> Array:
        rng, outcome = np.random.default_rng([self.seed, repeat]), training.outcome
        return np.flatnonzero(dealt(outcome.n, self.units, rng, training.family.kinds(outcome.y)) % self.count != fold)


def _predicted(horizons: Array, training: Training, fitted: Array, model: Model, sample: Sample) -> list[Predictions]:
    """For every row, by the equation and then by any linear model."""
    sources, outcome = set(sample.table.sources), training.outcome
    table, y = model.encoding.with_fills(sample.table.values, sources).replay(training.frame, sources), outcome.given_y
    predicted = [
        predictions(each, evaluate_all(each.terms, table, outcome.n), y, outcome.offset, horizons)
        for each in filter(None, (model, linear_model(training, model, sample)))
    ]
    if model.strata:
        is_new = ~np.isin(y[:, STRATUM], y[fitted, STRATUM])
        for each in predicted:
            each.response[:, is_new] = each.link[:, is_new] = np.nan
    return predicted


def _measure(
    axes: Sequence[Axis],
    horizons: Array,
    scorer: Scorer,
    training: Training,
    fitted: Array,
    model: Model,
    sample: Sample,
) -> _Fold:
    rows = np.setdiff1d(everything := np.arange(training.outcome.n), fitted)
    predicted = _predicted(horizons, training, fitted, model, sample)
    overall, effects = [scorer.measure(each, everything) for each in predicted], adjusted_effects(model, sample, axes)
    return _Fold(rows, [each.take(rows) for each in predicted], overall, effects, model.sources)


def _joined(folds: Sequence[_Fold | None], which: int, n_rows: int) -> Predictions | None:
    """One repeat's predictions for every row. The rows of a refit that failed are in fold -1."""
    made = [(number, fold) for number, fold in enumerate(folds) if fold is not None and which < len(fold.predicted)]
    if not made:
        return None
    parts = (np.full((len(part), n_rows), np.nan) for part in made[0][1].predicted[which][:3])
    whole = Predictions(next(parts), next(parts), next(parts), np.full((1, n_rows), -1))
    for number, fold in made:
        for part, own in zip(whole, fold.predicted[which]._replace(folds=np.array(number))):
            part[:, fold.rows] = own
    return whole


def _scores(
    scorer: Scorer,
    repeats: Sequence[list[Predictions]],
    folds: Sequence[_Fold],
    whole: Sequence[dict[str, float]],
    level: float,
    seed: int,
) -> pd.DataFrame:
    """`repeats` and `whole`, the scores of the fit to all the rows, are the equation's and then the linear model's."""
    tables = []
    for which, (predicted, apparent) in enumerate(zip(filter(None, repeats), whole)):
        # What the rows that a refit lacks add to each score (Burman, 1989).
        refitted = pd.DataFrame([fold.overall[which] for fold in folds if which < len(fold.overall)]).mean()
        tables.append(scorer.table(predicted, level, seed, pd.Series(apparent) - refitted))
    scores, *linear = tables
    if np.isnan(scores["estimate"][0]):
        warn(f"No fold has two rows to compare, so there is no {scores['metric'][0]}. Lower `n_folds`.", DataWarning)
    names = {"linear": "estimate", "linear_low": "low", "linear_high": "high"}
    return scores.assign(**{name: linear[0][column] if linear else np.nan for name, column in names.items()})


def _units(training: Training) -> tuple[Array | None, str]:
    """What must stay together, so that no fold is tested on rows that it has all but seen."""
    if training.groups is not None:
        return training.groups, "groups"
    if training.outcome.n <= MATCHED_ROWS * len(training.strata):
        return training.outcome.y[:, STRATUM].astype(int), "strata"
    units, stand_ins = merge_copies(open_sample(training, ()))
    return (stand_ins, "sets of copies") if units.outcome.n < training.outcome.n else (None, "")


def cross_validate(
    training: Training,
    options: Options,
    target: str,
    n_folds: Any,
    n_repeats: Any,
    horizon: Any,
    level: Any,
    n_jobs: Any,
    progress: Any,
) -> ValidationReport:
    level, n_folds = checks.proportion("level", level), checks.whole("n_folds", n_folds, 2, MAX_REFITS)
    n_repeats = checks.whole("n_repeats", n_repeats, 1, MAX_REFITS // n_folds)
    # Labels can repeat, so rows are known here by their numbers.
    training = replace(training, frame=replace(training.frame, index=pd.RangeIndex(training.outcome.n)))
    with quietly():
        model, sample = fit_on_sample(training, replace(options, verbose=0), target)
        n_given, training = training.outcome.n, training.take(fitted_rows(model, training))
        units, unit_name = _units(training)
    outcome, y = training.outcome, training.outcome.given_y
    n_units = outcome.n if units is None else len(np.unique(units))
    if options.template is None and outcome.n <= MIN_ROWS:
        raise InputError(f"Too few rows: each refit needs {MIN_ROWS}, so validation needs {MIN_ROWS + 1}.", "X")
    n_folds = min(max(n_folds, -(-outcome.n // max(outcome.n - MIN_ROWS, 1)) * (options.template is None)), n_units)
    n_repeats = 1 if n_folds == n_units else n_repeats  # there is one way to leave out one at a time
    horizons, axes = read_horizons(model, horizon, y), axes_of(model, sample)
    if not axes:
        raise InputError(
            lambda say: f"{say.name('X')} has no column that varies, so there is nothing to validate.", "X"
        )

    folds = _Folds(units, n_folds, options.random_state)
    resamples = [
        Resample(options.random_state + repeat * n_folds + fold, partial(folds.kept, repeat, fold))
        for repeat in range(n_repeats)
        for fold in range(n_folds)
    ]
    scorer, everything = Scorer(model, y, outcome.weight, outcome.offset, units), np.arange(outcome.n)
    measure = partial(_measure, axes, horizons, replace(scorer, calibrates=False))
    found = refits(training, options, resamples, measure, n_jobs, progress)
    repeats = [found[first : first + n_folds] for first in range(0, len(found), n_folds)]
    own, plain = ([*filter(None, (_joined(each, which, outcome.n) for each in repeats))] for which in (0, 1))

    with arithmetic():
        with quietly():
            whole = [
                scorer.measure(each, everything) for each in _predicted(horizons, training, everything, model, sample)
            ]
        scores = _scores(scorer, [own, plain], [*filter(None, found)], whole, level, options.random_state)
        made = [(fold.effects, fold.sources) for fold in filter(None, found)]
        freedom = min(n_repeats * (n_folds - 1), n_units - 1)
        effects, curves = effect_tables(model, sample, axes, made, n_folds, freedom, level)
        predicted = finite_mean(np.array([each.response for each in own]))
        calibration = calibration_table(model, predicted, y, outcome.weight, units, horizons, level)
    headline = f"The whole fit, repeated in {n_repeats} × {n_folds} folds of {outcome.n} rows"
    headline += f" in {n_units} {unit_name}" * (units is not None)
    headline += f", without {n_given - outcome.n} that the fit left out" * (n_given > outcome.n)
    sources = [(model.encoding.sources[axis.source], axis) for axis in axes if not axis.levels]
    rugs = {source.name: rug_of(source, sample.table.coded([axis.source])[0]) for source, axis in sources}
    labels = Labels(level, effect_label(model), bool(model.family.ratio), calibration_labels(model, horizons), rugs)
    return ValidationReport(headline, scores, effects, curves, calibration, labels)
