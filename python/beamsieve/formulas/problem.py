"""The rows, response and folds that all candidates share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..arrays import Array
from ..certify.split import unit_positions
from ..errors import DataWarning, InputError, warn
from ..table.read import Frame, read_frame, refuse_disguised
from ..table.targets import read_groups
from .syntax import parse, variables
from .values import Evaluator, Factor, TermError, as_factor, is_missing, numeric, read_column

FAMILIES = ("gaussian", "binomial", "poisson", "cox")


@dataclass(frozen=True)
class Problem:
    frame: Frame
    columns: dict[str, Any]  # those that some candidate reads
    positions: Array  # of these rows in the caller's table
    groups: Array | None
    family: str
    y: Array | None  # None where only the caller's scorer can read the response

    @property
    def n(self) -> int:
        return len(self.positions)

    def take(self, rows: Array) -> "Problem":
        columns = {
            name: Factor(value.codes[rows], value.levels) if isinstance(value, Factor) else value[rows]
            for name, value in self.columns.items()
        }
        groups, y = (None if values is None else values[rows] for values in (self.groups, self.y))
        return Problem(self.frame.take(rows), columns, self.positions[rows], groups, self.family, y)


def read_problem(
    data: Any, labels: Iterable[str], response: str | None, family: Any, groups: Any, has_scorer: bool
) -> Problem:
    """Keeps the rows that are complete in every column that `labels` and the response read."""
    checks.choice("family", family, (None, *FAMILIES))
    frame = read_frame(data, "data")
    places = {name: place for place, name in enumerate(frame.names)}
    if isinstance(groups, str):
        if groups not in places:
            raise InputError(f"`groups` names `{groups}`, which `data` does not have.")
        groups = frame.column(places[groups])
    names = dict.fromkeys(name for label in (*labels, response) if label for name in variables(parse(label)))
    columns = {name: read_column(frame, places[name]) for name in names if name in places}
    n = len(frame.index)
    complete = np.ones(n, dtype=bool)
    for name, value in columns.items():
        complete &= ~is_missing(value)
        if isinstance(value, Factor) and not has_scorer:
            refuse_disguised(value.levels, name, isinstance(frame.column(places[name]).dtype, pd.CategoricalDtype))
    if complete.sum() < 3:
        raise InputError(f"`data` has {complete.sum()} complete row(s) in the columns that the formulas read.")
    problem = Problem(frame, columns, np.arange(n), read_groups(groups, n), family or "gaussian", None)
    if not complete.all():
        warn(
            f"Dropped {n - complete.sum()} row(s) with missing values, so that all candidates share rows.", DataWarning
        )
        problem = problem.take(np.flatnonzero(complete))
        problem.columns.update({name: read_column(problem.frame, places[name]) for name in columns})
    try:
        family, y = _response(problem, response, family)
    except InputError:
        if has_scorer:
            return problem
        raise
    return replace(problem, family=family, y=y)


def _response(problem: Problem, response: str | None, family: str | None) -> tuple[str, Array]:
    if response is None:
        raise InputError("`candidates` have no response. Sample them with `response`.")
    try:
        value = Evaluator(problem.columns, np.arange(problem.n))(parse(response))
    except TermError as error:
        raise InputError(f"Cannot compute the response {error}.") from None
    is_survival = not isinstance(value, Factor) and np.ndim(value) == 2 and "Surv" in response
    is_labels = isinstance(value, Factor) or np.asarray(value).dtype.kind in "bOU"
    family = family or ("cox" if is_survival else "binomial" if is_labels else "gaussian")

    def refuse(wanted: str) -> InputError:
        return InputError(f'With `family` "{family}", the response {response} must be {wanted}.')

    if is_survival != (family == "cox"):
        raise refuse("Surv(time, status)" if family == "cox" else "one column")
    if is_labels and family == "binomial":
        present, value = np.unique(as_factor(value).codes, return_inverse=True)
        if len(present) != 2:
            raise refuse("of exactly two classes")
    try:
        y = numeric(value).T if is_survival else numeric(value).ravel()
    except TermError:
        raise refuse("numeric") from None
    events = y[:, 1] if is_survival else y
    if len(y) != problem.n or not np.isfinite(y).all():
        raise refuse("one finite value a row")
    if family in ("binomial", "cox") and not (np.isin(events, (0, 1)).all() and events.any()):
        raise refuse("coded 0 and 1, with some events")
    if family == "poisson" and y.min() < 0:
        raise refuse("non-negative")
    if not is_survival and y.min() == y.max():
        raise refuse("more than a constant")
    return family, y


def fold_labels(name: str, folds: Any, problem: Problem, rng: np.random.Generator, balance: bool) -> Array:
    """A fold for each row, from a count or from the caller's labels. Groups stay whole."""
    if np.ndim(folds):
        labels = pd.Series(np.asarray(folds))
        if len(labels) <= problem.positions[-1] or labels.isna().any():
            raise InputError(f"`{name}` must be a count, or a label for every row of `data`.")
        codes = pd.factorize(labels.iloc[problem.positions], sort=True)[0]
        if codes.max() < 1:
            raise InputError(f"`{name}` must have at least two different labels.")
        if problem.groups is not None and pd.Series(codes).groupby(problem.groups).nunique().max() > 1:
            raise InputError(f"`{name}` splits some of the `groups`, which would leak.")
        return codes
    count = checks.whole(name, folds, 2)
    order = unit_positions(problem.n, problem.groups, rng)
    if balance and problem.groups is None and problem.y is not None and problem.family in ("binomial", "cox"):
        order = order + problem.y.reshape(problem.n, -1)[:, -1]
    units = np.unique(order, return_inverse=True)[1]
    if count > units.max() + 1:
        raise InputError(f"`{name}` is {count}, but there are only {units.max() + 1} rows or groups to share out.")
    return units % count
