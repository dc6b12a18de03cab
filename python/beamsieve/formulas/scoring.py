"""Scores candidate formulas, all on the same rows."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..base.arrays import Array
from ..base.checks import settle_seed
from ..base.help import documented
from ..base.parallel import run_tasks
from ..base.runtime import arithmetic
from ..errors import DataWarning, InputError, ParseError, listing, warn
from ..families.family import CRITERIA, Family
from ..families.registry import FAMILIES
from ..table.containers import read_frame
from .candidates import formula_texts, from_r
from .design import Plan, plan
from .fitting import Fold
from .problem import Problem, fold_labels, read_problem

METRICS = list(dict.fromkeys(metric for family in FAMILIES.values() for metric in family.metrics))
Split = tuple[Array, Array | None]


@dataclass(frozen=True)
class Scorer:
    """The caller's own function of a formula, training rows and, if `is_held_out`, test rows.

    Rows arrive as positions in the caller's table. Text in place of a number is a reason for failure.
    """

    function: Callable[..., Any]
    is_held_out: bool

    def measure(self, formula: str, problem: Problem, split: Split) -> tuple[float, float] | str:
        try:
            score = self.function(formula, *(problem.positions[rows] for rows in split if rows is not None))
        except Exception as error:  # whatever the caller's function raises is a failed fit
            return f"{type(error).__name__}: {error}"
        if isinstance(score, Real):
            return float(score), 1.0
        return score if isinstance(score, str) else "`scorer` did not return one number"


@dataclass(frozen=True)
class _OnTables:
    function: Callable[..., Any]
    data: pd.DataFrame

    def __call__(self, formula: str, *parts: Array) -> Any:
        return self.function(formula, *(self.data.iloc[rows] for rows in parts))


def as_scorer(scorer: Any, data: Any) -> Scorer | None:
    if scorer is None or isinstance(scorer, Scorer):
        return scorer
    if not callable(scorer):
        raise checks.refuse("scorer", scorer, "a function of (formula, data) or of (formula, train, test)")
    parameters = inspect.signature(scorer).parameters.values()
    needed = sum(p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters)
    if not isinstance(data, pd.DataFrame):
        frame = read_frame(data, "data")
        data = pd.DataFrame(frame.data).set_axis(frame.names, axis=1)
    return Scorer(_OnTables(scorer, data), is_held_out=needed >= 3)


@dataclass(frozen=True)
class Judge:
    """How candidates are scored."""

    metric: str
    higher_is_better: bool
    scorer: Scorer | None = None

    @classmethod
    def of(cls, metric: Any, family: Family, scorer: Scorer | None, higher_is_better: Any) -> "Judge":
        checks.choice("metric", metric, (None, *METRICS))
        higher = metric in ("auc", "concordance") or (metric is None and scorer is not None)
        given = higher if higher_is_better is None else checks.flag("higher_is_better", higher_is_better)
        if scorer is not None:
            return cls(metric or "scorer", given, scorer)
        metric = metric or "aic"
        if metric not in family.metrics:
            raise InputError(
                f'`metric` "{metric}" does not suit `family` "{family.name}"; use {listing(family.metrics)}.', "metric"
            )
        if given != higher:
            raise InputError(
                f'`higher_is_better` contradicts `metric` "{metric}"; it is meant for a `scorer`.', "higher_is_better"
            )
        return cls(metric, higher)

    def splits(self, problem: Problem, folds: Any, rng: np.random.Generator) -> list[Split]:
        if not (self.scorer.is_held_out if self.scorer else self.metric not in CRITERIA):
            return [(np.arange(problem.n), None)]
        labels = fold_labels("folds", folds, problem, rng, balance=True)
        return [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(labels.max() + 1)]


@dataclass
class _Work:
    problem: Problem
    judge: Judge
    formulas: Sequence[str]
    plans: Sequence[Plan]
    splits: Sequence[Split]
    latest: tuple[int, Fold] | None = field(default=None, repr=False)

    def __getstate__(self) -> dict:
        return vars(self) | {"latest": None}

    def run(self, task: tuple[int, range]) -> list[tuple[float, float] | str]:
        number, indices = task
        if self.judge.scorer is not None:
            measure, split = self.judge.scorer.measure, self.splits[number]
            return [self.plans[i].failure or measure(self.formulas[i], self.problem, split) for i in indices]
        with arithmetic():
            latest = self.latest
            if latest is None or latest[0] != number:
                self.latest = latest = number, Fold(self.problem, self.plans, *self.splits[number])
            return [latest[1].measure(index, self.judge.metric) for index in indices]


def score(
    problem: Problem,
    judge: Judge,
    formulas: Sequence[str],
    splits: Sequence[Split],
    n_jobs: Any = 1,
    progress: Any = False,
) -> tuple[Array, list[str | None]]:
    """Each formula's score, NaN if it failed, and the reason if it did."""
    plans = [plan(text) for text in formulas]
    step = 5 if judge.scorer else 2000 if problem.family.likelihood.quadratic else 100
    batches = [range(first, min(first + step, len(formulas))) for first in range(0, len(formulas), step)]
    tasks = [(number, batch) for number in range(len(splits)) for batch in batches]
    results = run_tasks(_Work.run, _Work(problem, judge, formulas, plans, splits), tasks, n_jobs, progress, "batches")
    totals, counts = [0.0] * len(formulas), [0.0] * len(formulas)
    reasons: list[str | None] = [None] * len(formulas)
    for (_, batch), measured in zip(tasks, results):
        for index, result in zip(batch, measured):
            if isinstance(result, str):
                reasons[index] = reasons[index] or result
            else:
                totals[index] += result[0]
                counts[index] += result[1]
    with np.errstate(all="ignore"):
        scores = np.divide(totals, counts) ** (0.5 if judge.metric == "rmse" and not judge.scorer else 1)
    for index in np.flatnonzero(~np.isfinite(scores)).tolist():
        reasons[index] = reasons[index] or "its score is not a finite number"
    return np.where([reason is None for reason in reasons], scores, np.nan), reasons


@documented()
def score_candidate_formulas(
    candidates: Any,
    data: Any,
    family: str | None = None,
    metric: str | None = None,
    folds: Any = 5,
    groups: Any = None,
    seed: int | None = 0,
    n_jobs: int | None = None,
    *,
    scorer: Callable[..., float] | None = None,
    higher_is_better: bool | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Fit and score formulas as R would, all on the same complete rows.

    Parameters
    ----------
    candidates : DataFrame or list of str
        A table from `sample_candidate_formulas`, or formulas with one response.
    $formula_data
    $family
    $metric
    folds : int or vector, default=5
        For a cross-validated metric: a count, or a label for each row.
    $fold_groups
    $seed
    $n_jobs
    $scorer
    $higher_is_better
    $progress

    Returns
    -------
    DataFrame
        The candidates with `score`, `metric`, `higher_is_better` and, where a fit failed, a `reason`.

    Examples
    --------
    $table
    >>> scored = bs.score_candidate_formulas(["y ~ age", "y ~ dose"], data)
    >>> scored.sort_values("score")["formula"].tolist()
    ['y ~ dose', 'y ~ age']
    """
    candidates = from_r(candidates)
    formulas = formula_texts(candidates)
    own = as_scorer(scorer, data)
    plans = [plan(text) for text in formulas]
    responses = list(dict.fromkeys(each.response for each in plans if not each.failure))
    if not responses:
        raise ParseError(f"{plans[0].failure}.", "candidates")
    if len(responses) > 1:
        raise InputError(
            f"`candidates` have different responses ({listing(responses)}), so scores cannot be compared.", "candidates"
        )
    if any("strata" in text for text in formulas) and len({each.strata for each in plans if not each.failure}) > 1:
        warn(
            "`candidates` have different strata, so their scores cannot be compared. Make `strata()` required.",
            DataWarning,
        )
    labels = {label for each in plans for term in (*each.terms, each.offsets) for label in term}
    problem = read_problem(data, sorted(labels), responses[0], family, groups, folds, own is not None)
    judge = Judge.of(metric, problem.family, own, higher_is_better)
    splits = judge.splits(problem, folds, np.random.default_rng(settle_seed("seed", seed)))
    scores, reasons = score(problem, judge, formulas, splits, n_jobs, progress)
    if failed := [reason for reason in reasons if reason]:
        warn(f"{len(failed)} candidate(s) failed; see the `reason` column. The first: {failed[0]}.", DataWarning)
    table = candidates
    if not isinstance(candidates, pd.DataFrame):
        table = pd.DataFrame({"id": np.arange(1, len(formulas) + 1), "formula": formulas})
    reason = pd.Series(reasons, index=table.index, dtype=object)
    return table.assign(score=scores, metric=judge.metric, higher_is_better=judge.higher_is_better, reason=reason)
