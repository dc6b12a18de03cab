"""The rows, response and folds that all candidates share."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..base.arrays import Array
from ..base.limits import MAX_CLASSES
from ..errors import DataWarning, InputError, Place, warn
from ..families.cox import survival_columns
from ..families.family import CLASSES, NUMBER, SURVIVAL, TRIALS, Family
from ..families.registry import FAMILIES, default_family
from ..rlang.syntax import Node, parse, variables
from ..rows.split import dealt
from ..table.containers import Frame, as_series, read_frame, refuse_misaligned
from ..table.read import check_spellings, refuse_disguised
from ..table.targets import refuse_unordered, with_ties_mended
from ..table.training import read_groups
from .evaluation.evaluator import Evaluator
from .evaluation.vectors import TermError, Vector, as_factor, read_column

SCORED = [name for name, family in FAMILIES.items() if family.metrics and family.target != TRIALS]


@dataclass(frozen=True)
class Problem:
    frame: Frame
    columns: dict[str, Vector]  # those that some candidate reads
    positions: Array  # of these rows in the caller's table
    n_given: int  # rows in that table
    groups: Array | None
    family: Family
    y: Array | None  # None where only the caller's scorer can read the response

    @property
    def n(self) -> int:
        return len(self.positions)

    def take(self, rows: Array) -> "Problem":
        columns = {name: column.having(column.values[rows]) for name, column in self.columns.items()}
        groups, y = (None if values is None else values[rows] for values in (self.groups, self.y))
        return Problem(self.frame.take(rows), columns, self.positions[rows], self.n_given, groups, self.family, y)


def read_problem(
    data: Any, labels: Iterable[str], response: str | None, family: Any, groups: Any, folds: Any, has_scorer: bool
) -> Problem:
    """Keeps the rows in which no missing value leaves one of `labels`, or the response, missing."""
    family = checks.choice("family", family, (None, *SCORED)) and FAMILIES[family]
    frame = read_frame(data, "data")
    refuse_misaligned(data=data, groups=groups, folds=folds)
    places = {name: place for place, name in enumerate(frame.names)}
    if isinstance(groups, str):
        if groups not in places:
            raise InputError(f"`groups` names `{groups}`, which `data` does not have.", "groups", groups)
        groups = frame.column(places[groups])
    nodes = [parse(label) for label in (*labels, response) if label]
    names = dict.fromkeys(name for node in nodes for name in variables(node))
    columns = {name: read_column(frame, places[name]) for name in names if name in places}
    n = len(frame.index)
    complete = np.ones(n, dtype=bool)
    for node in nodes:
        complete &= ~_gaps(node, columns, n, has_scorer)
    for name, column in columns.items():
        if column.is_labels and not has_scorer:
            levels, place = column.without_unused_levels().levels, Place("data", name)
            refuse_disguised([level.strip() for level in levels if level.strip()], place, column.kind != "text")
            check_spellings(levels, place, is_declared=True)
    if complete.sum() < 3:
        raise InputError(f"`data` has {complete.sum()} complete row(s) in the columns that the formulas read.", "data")
    problem = Problem(frame, columns, np.arange(n), n, read_groups(groups, n), family or default_family(NUMBER), None)
    if not complete.all():
        warn(
            f"Dropped {n - complete.sum()} row(s) with missing values, so that all candidates share rows.", DataWarning
        )
        problem = problem.take(np.flatnonzero(complete))
    try:
        family, y = _response(problem, response, family)
    except InputError:
        if has_scorer:
            return problem
        raise
    return replace(problem, family=family, y=y)


def _gaps(node: Node, columns: dict[str, Vector], n_rows: int, has_scorer: bool) -> Array:
    """The rows that a variable loses to missing values. One such as `is.na(x)` loses none."""
    gaps = np.zeros(n_rows, dtype=bool)
    for name in variables(node):
        gaps |= np.isnan(columns[name].values) if name in columns else False
    if gaps.any() and not has_scorer:
        with suppress(TermError):
            value = Evaluator(columns, n_rows, np.flatnonzero(~gaps))(node)
            if len(value) == n_rows:
                gaps &= np.isnan(np.atleast_2d(value.values)).any(axis=0)
    return gaps


def _response(problem: Problem, response: str | None, family: Family | None) -> tuple[Family, Array]:
    if response is None:
        raise InputError("`candidates` have no response. Sample them with `response`.", "candidates")
    try:
        value = Evaluator(problem.columns, problem.n)(parse(response))
    except TermError as error:
        raise InputError(f"Cannot compute the response {error}.", "data") from None
    is_survival, is_labels = value.kind == "survival", value.is_labels or value.kind == "logical"
    is_trials = not is_survival and value.values.shape == (2, problem.n)
    if is_trials and family in (None, default_family(CLASSES)):
        family = default_family(TRIALS)
    family = family or default_family(SURVIVAL if is_survival else CLASSES if is_labels else NUMBER)

    def refuse(wanted: str) -> InputError:
        return InputError(f'With `family` "{family.name}", the response {response} must be {wanted}.', "data")

    if is_survival != (family.target == SURVIVAL):
        raise refuse("one column" if is_survival else "Surv(time, status)")
    if family.is_ordered and value.is_labels:
        levels = as_factor(value).without_unused_levels().levels
        refuse_unordered(levels, value.kind == "factor", value.kind == "ordered", Place("data", response))
    elif is_labels and family.target == CLASSES:
        if len(as_factor(value).without_unused_levels().levels) != 2:
            raise refuse("of exactly two classes")
    elif value.is_labels:
        raise refuse("numeric")
    if is_labels and family.target == CLASSES:
        value = as_factor(value).without_unused_levels()
    y = value.values.T if is_survival or family.target == TRIALS else value.values.ravel()
    if len(y) != problem.n or not np.isfinite(y).all():
        raise refuse("one finite value a row")
    if family.is_ordered:
        if (y % 1).any() or len(np.unique(y)) > MAX_CLASSES:
            raise refuse(f"an ordered factor, or whole numbers with at most {MAX_CLASSES} values")
        y = np.unique(y, return_inverse=True)[1]
    elif family.target in (CLASSES, SURVIVAL):
        events = y[:, -1] if is_survival else y
        if not (np.isin(events, (0, 1)).all() and events.any()):
            raise refuse("coded 0 and 1, with some events")
    if unfit := family.unfit_values(y):
        raise refuse(f"without {unfit}")
    if family.target == TRIALS and not (y.any(axis=1).all() and y.any(axis=0).all()):
        raise refuse("of some events and some failures, with a trial in every row")
    if is_survival:
        times = with_ties_mended(y[:, :-1], as_in_r=True)
        if (np.diff(times) <= 0).any():
            raise refuse("of rows that stop after they start")
        return family, survival_columns(times, y[:, -1])
    if y.min() == y.max():
        raise refuse("more than a constant")
    return family, y


def fold_labels(name: str, folds: Any, problem: Problem, rng: np.random.Generator, balance: bool) -> Array:
    """A fold for each row, from a count or from the caller's labels. Groups stay whole."""
    if np.ndim(folds):
        labels = as_series(name, folds)
        if len(labels) != problem.n_given or labels.isna().any():
            raise InputError(f"`{name}` must be a count, or a label for every row of `data`.", name)
        codes = pd.factorize(labels.iloc[problem.positions], sort=True)[0]
        if codes.max() < 1:
            raise InputError(f"`{name}` must have at least two different labels.", name)
        if problem.groups is not None and pd.Series(codes).groupby(problem.groups).nunique().max() > 1:
            raise InputError(f"`{name}` splits some of the `groups`, which would leak.", name)
        return codes
    count = checks.whole(name, folds, 2)
    kinds = problem.family.kinds(problem.y) if balance and problem.y is not None else None
    units = dealt(problem.n, problem.groups, rng, kinds)
    if count > units.max() + 1:
        raise InputError(
            f"`{name}` is {count}, but there are only {units.max() + 1} rows or groups to share out.", name
        )
    return units % count
