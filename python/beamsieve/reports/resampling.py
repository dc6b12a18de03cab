"""Repeats a whole fit, search included, on parts of its rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from ..base import checks
from ..base.arrays import Array
from ..base.parallel import run_tasks
from ..base.runtime import arithmetic
from ..certify.scope import DEPENDENT
from ..errors import DataWarning, DependenceWarning, InputError, listing, quietly, warn
from ..fit.assemble import fit_on_sample
from ..fit.options import Options
from ..model import Model
from ..rows.sample import Sample
from ..table.training import ROW_ARGUMENTS, Training

Found = TypeVar("Found")


class Resample(NamedTuple):
    seed: int
    rows: Callable[[Training], Array]  # those to fit, drawn only when they are needed


def training_of(function: str, estimator: Any, X: Any, y: Any, fit_arguments: dict[str, Any]) -> Training:
    """No model keeps its rows' arguments, and refits without them would be of another procedure."""
    arguments = checks.keywords(function, fit_arguments, ROW_ARGUMENTS)
    if (model := getattr(refuse_other_estimators(estimator), "model_", None)) is not None:
        used = {"sample_weight": model.evidence.is_weighted, "groups": model.evidence.rows.groups}
        used |= {"strata": model.strata, model.offset_name: model.offset_name}
        if lacking := [name for name in ROW_ARGUMENTS if used.get(name) and name not in arguments]:
            raise InputError(
                f"The estimator was fitted with {listing(lacking)}, so pass `{function}` the same, or None.", lacking[0]
            )
    return estimator._training(X, y, **arguments)


def refuse_other_estimators(estimator: Any) -> Any:
    if not isinstance(estimator, Options) or not hasattr(estimator, "_training"):
        raise checks.refuse("estimator", estimator, "a beamsieve estimator")
    return estimator


def _refit(shared: tuple[Training, Options, Callable], resample: Resample) -> Any:
    training, options, measure = shared
    options = replace(options, random_state=resample.seed, n_jobs=1, verbose=0)
    with quietly():
        try:
            model, sample = fit_on_sample(training.take(rows := resample.rows(training)), options)
        except InputError as error:
            return error
        with arithmetic():
            return model.evidence.caveat == DEPENDENT, measure(training, rows, model, sample)


def refits(
    training: Training,
    options: Options,
    resamples: Sequence[Resample],
    measure: Callable[[Training, Array, Model, Sample], Found],
    n_jobs: Any,
    progress: Any,
) -> list[Found | None]:
    """What `measure` finds of each refit, given all the rows and those fitted. None where the rows allow no fit."""
    results = run_tasks(_refit, (training, options, measure), resamples, n_jobs, progress, "refits")
    failures = [result for result in results if isinstance(result, InputError)]
    if 2 * len(failures) > len(results):
        raise failures[0]
    if failures:
        count, first = f"{len(failures)} of {len(results)} refits failed and are left out. The first:", failures[0]
        warn(lambda say: f"{count} {say.either(str(first), first.in_r)}", DataWarning)
    if sum(result[0] for result in results if not isinstance(result, InputError)) > len(results) / 4:
        warn("Rows look dependent, so the refits are too alike to be trusted. Pass `groups`.", DependenceWarning)
    return [None if isinstance(result, InputError) else result[1] for result in results]
