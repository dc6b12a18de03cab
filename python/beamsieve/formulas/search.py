"""The whole loop of sampling, scoring and weighting formulas, inside outer cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..base.arrays import Array
from ..base.checks import settle_seed
from ..base.help import documented
from ..base.limits import MAX_FORMULAS
from ..base.parallel import run_tasks
from ..errors import DataWarning, InputError, listing, quietly, warn
from ..families.cox import EVENT, START, TIME
from ..families.family import CRITERIA, SURVIVAL
from ..fit.assemble import fit_on_sample
from ..fit.options import Options, checked
from ..output.r_code import r_formula_terms
from ..rlang.stream import Stream, seeded_state
from ..rlang.syntax import parse, variables
from ..table.training import read_training
from .design import is_strata
from .evaluation.evaluator import Evaluator
from .pool import Pool
from .problem import Problem, fold_labels, read_problem
from .scoring import Judge, as_scorer, score
from .weights import membership, ranked, shares


@documented()
@dataclass(frozen=True, repr=False)
class FormulaSearch:
    """What `search_formulas` returns.

    Attributes
    ----------
    best : DataFrame
        The best formulas of a search on all rows. Their scores chose them, so they are optimistic.
    outer : DataFrame
        Each outer fold's winner and its honest `score`, beside the `baseline` of the required terms alone.
    weights, fold_weights : DataFrame
        Each feature's `weight` beside its `shuffled` weight, and its `evidence`, the SDs by which it exceeds that: over
        the folds, ranked by evidence, and fold by fold.
    folds : ndarray
        Each row's outer fold, or 0 if it was dropped.
    headline : str
        The mean outer score, and why any fold has none.

    Examples
    --------
    $table
    >>> found = bs.search_formulas(["age", "bmi", "dose"], "y", data, metric="bic", n=7)
    >>> found.weights["feature"][0]
    'dose'
    """

    best: pd.DataFrame
    outer: pd.DataFrame
    weights: pd.DataFrame
    fold_weights: pd.DataFrame
    folds: Array

    @property
    def headline(self) -> str:
        """The mean outer score over the folds that have one, and why any has none."""
        scored, metric = self.outer.dropna(subset="score"), self.outer["metric"].iloc[0]
        scores, gap = scored["score"], _unscored(self.outer)
        line = (
            f"Outer-fold {metric}: {scores.mean():.4g} (SD {scores.std():.2g} over {len(scores)} folds); "
            f"baseline {scored['baseline'].mean():.4g}"
        )
        return "\n".join(filter(None, [line * bool(len(scores)), gap]))

    def __repr__(self) -> str:
        tables = (self.best[["formula", "score"]].head(5), self.weights.head(15))
        return "\n\n".join([self.headline, *(t.to_string(index=False, float_format="{:.4g}".format) for t in tables)])


@dataclass(frozen=True)
class _Loop:
    problem: Problem
    labels: Array  # outer folds, from 1
    pool: Pool
    judge: Judge
    outer_judge: Judge
    discover: Options | None
    rounds: int
    n: int
    floor: float
    folds: int
    level: str
    seed: int

    def run(self, fold: int) -> tuple[pd.DataFrame, pd.DataFrame, dict]:
        """Search outside `fold`, then score the winner on it. Fold 0 holds no rows."""
        train, test = np.flatnonzero(self.labels != fold), np.flatnonzero(self.labels == fold)
        with quietly():
            scored = self.search(self.problem.take(train), np.random.default_rng([self.seed, fold + 1]))
        record: dict = {}
        if fold:
            winner = scored.iloc[0]
            formulas = [winner["formula"], self.pool.describe([[]])["formula"].iloc[0]]
            scores, reasons = np.full(2, np.nan), ["only a `scorer` of (formula, train, test) can score this response"]
            if self.outer_judge.scorer or self.problem.y is not None:
                scores, reasons = score(self.problem, self.outer_judge, formulas, [(train, test)])  # type: ignore[assignment]
            record = {"fold": fold, "formula": formulas[0], "inner_score": winner["score"], "score": scores[0]}
            record |= {"baseline": scores[1], "metric": self.outer_judge.metric, "reason": reasons[0] or reasons[-1]}
        return scored, self.weigh(scored, self.level).assign(fold=fold), record

    def search(self, training: Problem, rng: np.random.Generator) -> pd.DataFrame:
        """Every formula scored on these rows, best first."""
        pool = self.pool if self.discover is None else self.pool.extended(self.discovered(training, self.discover))
        splits = self.judge.splits(training, self.folds, rng)
        stream = Stream(seeded_state(int(rng.integers(2**31 - 1))))
        weights, seen = np.ones(len(pool.terms)), set[frozenset[int]]()
        tables: list[pd.DataFrame] = []
        for number in range(1, self.rounds + 1):
            if not (drawn := pool.draw(self.n, weights, stream, seen)):
                break
            table = pool.describe(drawn)
            scores, reasons = score(training, self.judge, table["formula"].tolist(), splits)
            tables.append(table.assign(round=number, score=scores, reason=reasons))
            everything = pd.concat(tables, ignore_index=True)
            if everything["score"].notna().any():
                weights = self.next_weights(pool, everything.dropna(subset="score"))
        if not tables:
            raise InputError("No formula keeps to the sizes, `exclude` and `hierarchy`.", "predictors")
        if everything["score"].isna().all():
            raise InputError(f"Every candidate failed. The first: {everything['reason'].iloc[0]}.", "predictors")
        scored = everything.dropna(subset="score").drop(columns="reason")
        scored = scored.sort_values(
            "score", ascending=not self.judge.higher_is_better, kind="stable", ignore_index=True
        )
        judged = {"metric": self.judge.metric, "higher_is_better": self.judge.higher_is_better}
        return scored.assign(id=np.arange(1, len(scored) + 1), **judged)

    def weigh(self, scored: pd.DataFrame, level: str) -> pd.DataFrame:
        """Weights, with their exact mean and SD if the scores were dealt to the formulas at random."""
        features, members = membership(scored["terms"].tolist(), level)
        parts = shares(scored["score"].to_numpy() * (1 if self.judge.higher_is_better else -1))
        n, counts = len(parts), members.sum(axis=1)
        variance = counts * (n - counts) / max(n - 1, 1) * parts.var()
        columns = {"weight": members @ parts, "shuffled": counts / n, "shuffled_sd": np.sqrt(variance)}
        # A feature that is drawn often has a high weight whatever the scores are.
        evidence = (columns["weight"] - columns["shuffled"]) / np.where(variance > 1e-24, np.sqrt(variance), np.inf)
        return pd.DataFrame({"feature": features, **columns, "evidence": evidence})

    def next_weights(self, pool: Pool, scored: pd.DataFrame) -> Array:
        """Favours terms by how far they beat their shuffled weight, so that being drawn often earns nothing."""
        table = self.weigh(scored, "term").set_index("feature").reindex(pool.terms)
        evidence = table["evidence"].clip(lower=0).to_numpy()
        # An untried term counts as the best; a square root keeps one strong term from starving the rest.
        strength = np.sqrt(np.nan_to_num(evidence / max(np.nanmax(evidence, initial=0), 1e-6), nan=1.0))
        return self.floor + (1 - self.floor) * strength

    def discovered(self, training: Problem, options: Options) -> list[str]:
        """The terms of an equation fitted to these rows, on the columns that the pool reads."""
        offsets = [text for text in self.pool.required if text.startswith("offset(")]
        strata = list(filter(is_strata, self.pool.required))
        terms = {*self.pool.terms, *self.pool.required} - {*offsets, *strata}
        read = {name for text in terms for name in variables(parse(text))}
        frame = training.frame
        X = pd.DataFrame({name: frame.column(place).array for place, name in enumerate(frame.names) if name in read})
        evaluate = Evaluator(training.columns, training.n)
        offset = sum(evaluate(parse(text)).values for text in offsets) if offsets else None
        y, family = training.y, training.family
        if y is not None and family.target == SURVIVAL and y.shape[1] > 2:
            y = y[:, [START, TIME, EVENT]]
        cells = np.column_stack([evaluate(parse(text)).values for text in strata]) if strata else None
        rows = read_training(X, y, family, groups=training.groups, offset=offset, strata=cells)
        return r_formula_terms(fit_on_sample(rows, options)[0], {})


@documented()
def search_formulas(
    predictors: Any,
    response: str,
    data: Any,
    *,
    family: str | None = None,
    metric: str | None = None,
    rounds: int = 3,
    n: int = 100,
    floor: float = 0.1,
    outer_folds: Any = 5,
    folds: int = 5,
    groups: Any = None,
    required: Any = (),
    min_size: int = 1,
    max_size: int | None = None,
    exclude: Any = None,
    hierarchy: bool = True,
    discover: Any = None,
    level: str = "variable",
    n_best: int = 10,
    scorer: Callable[..., float] | None = None,
    higher_is_better: bool | None = None,
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> FormulaSearch:
    """Sample, score and reweight formulas in rounds, inside each fold of an outer cross-validation.

    Parameters
    ----------
    $predictors
    response : str
        The left side, such as "y" or "Surv(time, status)".
    $formula_data
    $family
    $metric
    rounds, n : int, default=3 and 100
        Number of rounds, and of new formulas in each.
    floor : float, default=0.1
        Least sampling weight of a term, relative to the best.
    outer_folds : int or vector, default=5
        A count, or a label for each row.
    folds : int, default=5
        Number of inner folds, for a cross-validated metric.
    $fold_groups
    $required
    $sizes
    $exclude
    $hierarchy
    discover : True or beamsieve estimator, optional
        Fit an equation inside each training fold, and add its terms to the pool there.
    $level
    n_best : int, default=10
        Number of formulas in `best`.
    $scorer
    $higher_is_better
    $seed
    $n_jobs
    $progress

    Returns
    -------
    FormulaSearch
        The best formulas, their honest outer scores, and the features' weights.

    Examples
    --------
    $table
    >>> found = bs.search_formulas(["age", "bmi", "dose"], "y", data, metric="bic", n=7)
    >>> found.best["formula"][0]
    'y ~ dose'
    """
    if response is None:
        raise checks.refuse("response", response, 'text, such as "y" or "Surv(time, status)"')
    pool = Pool(predictors, response, required, min_size, max_size, exclude, hierarchy)
    own, seed = as_scorer(scorer, data), settle_seed("seed", seed)
    problem = read_problem(
        data, [*pool.terms, *pool.required], pool.response, family, groups, outer_folds, own is not None
    )
    _refuse_leaks(pool, problem, own is not None)
    judge = outer_judge = Judge.of(metric, problem.family, own, higher_is_better)
    if not own.is_held_out if own else judge.metric in CRITERIA:
        outer_judge = Judge.of(problem.family.outer_metric, problem.family, None, None)
    # Outer folds never read the target, or it could change what is chosen for its own fold.
    labels = 1 + fold_labels("outer_folds", outer_folds, problem, np.random.default_rng([seed, 0]), balance=False)
    n_best = checks.whole("n_best", n_best, 1)
    loop = _Loop(
        problem,
        labels,
        pool,
        judge,
        outer_judge,
        discover=_discovery(discover, seed),
        rounds=checks.whole("rounds", rounds, 1, 1000),
        n=checks.whole("n", n, 1, MAX_FORMULAS),
        floor=checks.proportion("floor", floor),
        folds=checks.whole("folds", folds, 2),
        level=checks.choice("level", level, ("variable", "term")),
        seed=seed,
    )
    (best, _, _), *folded = run_tasks(_Loop.run, loop, range(labels.max() + 1), n_jobs, progress, "searches")
    fold_weights = pd.concat([weights for _, weights, _ in folded], ignore_index=True)
    every_row = np.zeros(problem.n_given, dtype=int)
    every_row[problem.positions] = labels
    outer = pd.DataFrame([record for _, _, record in folded])
    if gap := _unscored(outer):
        warn(gap, DataWarning)
    return FormulaSearch(best.head(n_best), outer, _over_folds(fold_weights, loop.level), fold_weights, every_row)


def _unscored(outer: pd.DataFrame) -> str:
    """Why some outer folds have no score or no baseline, or "" if all have both."""
    failed = outer.dropna(subset="reason")
    if failed.empty:
        return ""
    what = "score" if failed["score"].isna().any() else "baseline"
    first = failed[failed[what].isna()].iloc[0]
    count = f"{failed[what].isna().sum()} of {len(outer)} outer folds have no {what}"
    return f"{count}; see `reason` in `outer`. Fold {first['fold']}: {first['reason']}."


def _refuse_leaks(pool: Pool, problem: Problem, has_scorer: bool) -> None:
    read = {name for text in (*pool.terms, *pool.required) for name in variables(parse(text))}
    if pool.response in read or pool.response in pool.terms:
        raise InputError(f"`predictors` reads the response `{pool.response}`.", "predictors")
    if strata := list(filter(is_strata, pool.terms)):
        raise InputError(
            f"`predictors` holds {listing(strata)}, but scores with different strata cannot be compared. Move it to "
            "`required`.",
            "predictors",
        )
    if not has_scorer and (absent := sorted(read - set(problem.columns) - {"pi", "T", "F"})):
        raise InputError(f"`predictors` reads {listing(absent)}, which `data` does not have.", "predictors", absent[0])


def _discovery(discover: Any, seed: int) -> Options | None:
    if discover is None or discover is False:
        return None
    if discover is not True and not isinstance(discover, Options):
        raise checks.refuse(
            "discover", discover, lambda say: say.either("True or a beamsieve estimator", "TRUE, options or a fit")
        )
    return replace(checked(Options(random_state=seed) if discover is True else discover), n_jobs=1, verbose=0)


def _over_folds(fold_weights: pd.DataFrame, level: str) -> pd.DataFrame:
    """A feature that a fold never drew has weight 0 there."""
    wide = fold_weights.pivot(index="feature", columns="fold").fillna(0.0)
    weight = wide["weight"]
    table = pd.DataFrame(
        {
            "weight": weight.mean(axis=1),
            "weight_sd": weight.std(axis=1),
            "shuffled": wide["shuffled"].mean(axis=1),
            "shuffled_sd": wide["shuffled_sd"].mean(axis=1),
            "evidence": wide["evidence"].mean(axis=1),
        }
    )
    table = ranked(table.reset_index(), "evidence")
    table.attrs["level"] = level
    return table
