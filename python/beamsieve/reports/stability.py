"""How much an equation depends on the luck of its rows."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..base.arrays import Array, finite, standardise
from ..base.help import documented
from ..base.limits import MAX_REFITS
from ..errors import quietly
from ..fit.options import Options, checked, held_out_share, stream
from ..forms.digits import outline
from ..formulas.weights import calculate_feature_weights
from ..model import Model
from ..rlang.deparse import backtick
from ..rows.sample import Sample
from ..rows.split import split
from ..table.training import Training
from ..terms.evaluate import evaluate_all
from ..terms.render import Notation
from ..terms.tree import reads
from .resampling import Resample, refits, training_of

# Terms correlated at least this closely are the same term, up to scale and rounded constants.
SAME = 1 - 1e-6
COMPARED_ROWS = 2_000
LEFT_OUT = 0.2


@documented()
@dataclass(frozen=True, repr=False)
class StabilityReport:
    """What `stability_report` returns.

    Attributes
    ----------
    terms : DataFrame
        Each `term` with its `count` and `frequency` over the splits. Terms with equal values count as one.
    variables : DataFrame
        The share of splits that read each column, as its `weight`.
    equations : list of lists of str
        Each split's terms.

    Examples
    --------
    $data
    >>> report = bs.stability_report(bs.BeamFeatRegressor(), X, y, n_splits=3)
    >>> report.equations[0]
    ['(x0 * x1)']
    """

    terms: pd.DataFrame
    variables: pd.DataFrame
    equations: list[list[str]]

    def __repr__(self) -> str:
        tables = (
            table.head(20).to_string(index=False, float_format="{:.2f}".format)
            for table in (self.terms, self.variables)
        )
        return f"Stability over {len(self.equations)} splits\n\n" + "\n\n".join(tables)


@documented()
def stability_report(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    n_splits: int = 20,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **fit_arguments: Any,
) -> StabilityReport:
    """Refit on different splits of the rows, and count what each equation holds.

    A fit that uses all the rows, as by default, is repeated on random four fifths of the rows or groups.

    Parameters
    ----------
    estimator : beamsieve estimator
        Gives the options. The splits follow from its `random_state`.
    $X
    y : vector
        The target, as in the estimator's `fit`.
    n_splits : int, default=20
        Number of refits.
    $n_jobs
    $progress
    $fit_arguments

    Returns
    -------
    StabilityReport
        With `terms`, `variables` and `equations`.

    Examples
    --------
    $data
    >>> report = bs.stability_report(bs.BeamFeatRegressor(), X, y, n_splits=3)
    >>> report.terms.values.tolist()
    [['(x0 * x1)', 3, 1.0]]
    """
    training = training_of("stability_report", estimator, X, y, fit_arguments)
    return study(training, checked(estimator), n_splits, n_jobs, progress)


def _rows(options: Options, training: Training) -> Array:
    if held_out_share(options) is not None:
        return np.arange(training.outcome.n)
    # A fit on all the rows hardly depends on its seed, so the rows must vary.
    return split(training.outcome.n, training.groups, LEFT_OUT, stream(options, "holdout"))[0]


def _model(training: Training, rows: Array, model: Model, sample: Sample) -> Model:
    return model


def study(training: Training, options: Options, n_splits: Any, n_jobs: Any, progress: Any) -> StabilityReport:
    seeds = range(options.random_state, options.random_state + checks.whole("n_splits", n_splits, 1, MAX_REFITS))
    resamples = [Resample(seed, partial(_rows, replace(options, random_state=seed))) for seed in seeds]
    models = list(filter(None, refits(training, options, resamples, _model, n_jobs, progress)))
    frame = training.frame.take(np.arange(0, training.outcome.n, training.outcome.n // COMPARED_ROWS + 1))
    found = [model.formulas[model.n_required :] for model in models]
    evaluated: dict[str, Array] = {}
    outlines: dict[str, str] = {}
    for model in models:
        with quietly():
            table = model.encoding.replay(frame, model.sources)
        evaluated.update(zip(model.formulas, evaluate_all(model.terms, table, len(frame.index))))
        outlines.update(zip(model.formulas, map(Notation(model.encoding).render, map(outline, model.terms))))
    frequency = Counter(formula for formulas in found for formula in formulas)
    distinct = sorted(frequency, key=lambda formula: (-frequency[formula], len(formula), formula))

    values = np.reshape([evaluated[formula] for formula in distinct], (len(distinct), len(frame.index)))
    values = standardise(finite(values))[0]
    forms = np.array([outlines[formula] for formula in distinct], dtype=str)
    same = (np.abs(values @ values.T) >= SAME * len(frame.index)) | (forms == forms[:, None])
    names = {formula: distinct[row.argmax()] for formula, row in zip(distinct, same)}

    equations = [list(dict.fromkeys(names[formula] for formula in formulas)) for formulas in found]
    counts = Counter(name for equation in equations for name in equation)
    terms = pd.DataFrame(sorted(counts.items(), key=lambda item: (-item[1], item[0])), columns=["term", "count"])
    terms = terms.astype({"term": str, "count": int}).assign(frequency=lambda table: table["count"] / len(models))
    columns = [
        [
            backtick(model.encoding.sources[model.encoding.owners[j]].name)
            for term in model.terms[model.n_required :]
            for j in reads(term)
        ]
        for model in models
    ]
    return StabilityReport(terms, calculate_feature_weights(columns, method="inclusion"), equations)
