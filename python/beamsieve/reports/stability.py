"""How much an equation depends on the luck of its split."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..base.arrays import standardise
from ..base.help import documented
from ..base.parallel import run_tasks
from ..errors import DependenceWarning, quietly, warn
from ..fit.assemble import fit_equation
from ..fit.options import Options, checked
from ..formulas.weights import calculate_feature_weights
from ..model import Model
from ..rlang.deparse import backtick
from ..table.targets import ROW_ARGUMENTS, Training
from ..terms.evaluate import evaluate_all
from ..terms.tree import reads

# Terms correlated at least this closely are the same term, up to scale and rounded constants.
SAME = 1 - 1e-6
COMPARED_ROWS = 2_000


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
    if not isinstance(estimator, Options) or not hasattr(estimator, "_training"):
        raise checks.refuse("estimator", estimator, "a beamsieve estimator")
    training = estimator._training(X, y, **checks.keywords("stability_report", fit_arguments, ROW_ARGUMENTS))
    return study(training, checked(estimator), n_splits, n_jobs, progress)


def _refit(shared: tuple[Training, Options], seed: int) -> Model:
    training, options = shared
    with quietly():
        return fit_equation(training, replace(options, random_state=seed, n_jobs=1, verbose=0), "y")


def study(training: Training, options: Options, n_splits: Any, n_jobs: Any, progress: Any) -> StabilityReport:
    seeds = range(options.random_state, options.random_state + checks.whole("n_splits", n_splits, 1, 100_000))
    models = run_tasks(_refit, (training, options), list(seeds), n_jobs, progress, "splits")
    if any(model.evidence.scope is None for model in models):
        warn("Rows look dependent, so terms may recur without being real. Pass `groups`.", DependenceWarning)
    found = [list(zip(model.terms, model.formulas))[model.n_required :] for model in models]
    frequency = Counter(pair for pairs in found for pair in pairs)
    distinct = sorted(frequency, key=lambda pair: (-frequency[pair], len(pair[1]), pair[1]))

    encoding = models[0].encoding
    frame = training.frame.take(np.arange(0, training.outcome.n, training.outcome.n // COMPARED_ROWS + 1))
    table = encoding.replay(frame, {encoding.owners[j] for term, _ in distinct for j in reads(term)})
    values = evaluate_all([term for term, _ in distinct], table, len(frame.index))
    values = standardise(np.nan_to_num(values, posinf=0, neginf=0))[0]
    same = (np.abs(values @ values.T) >= SAME * len(frame.index)) | np.eye(len(values), dtype=bool)
    names = {formula: distinct[row.argmax()][1] for (_, formula), row in zip(distinct, same)}

    equations = [list(dict.fromkeys(names[formula] for _, formula in pairs)) for pairs in found]
    counts = Counter(name for equation in equations for name in equation)
    terms = pd.DataFrame(sorted(counts.items(), key=lambda item: (-item[1], item[0])), columns=["term", "count"])
    terms = terms.astype({"term": str, "count": int}).assign(frequency=lambda table: table["count"] / len(models))
    columns = [
        [backtick(encoding.sources[encoding.owners[j]].name) for t, _ in pairs for j in reads(t)] for pairs in found
    ]
    return StabilityReport(terms, calculate_feature_weights(columns, method="inclusion"), equations)
