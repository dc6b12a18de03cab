"""Checks the target, weights, offset and groups together, and drops the rows that cannot be used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..base.arrays import Array
from ..base.limits import MIN_ROWS
from ..errors import DataWarning, InputError, listing, warn
from ..families.cox import has_sets_of_several_cases
from ..families.family import CLASSES, TRIALS, Family
from ..families.outcome import Outcome
from ..families.registry import FAMILIES, default_family
from .containers import Frame, as_series, read_frame, refuse_misaligned
from .read import as_numbers
from .targets import class_target, is_known, ordered_target, plain_target, read_strata, with_strata

ROW_ARGUMENTS = ("sample_weight", "groups", "offset", "exposure", "strata")


@dataclass(frozen=True)
class Training:
    """The usable rows of one call to `fit`."""

    frame: Frame
    family: Family
    outcome: Outcome
    groups: Array | None
    positions: Array  # of these rows among those given
    classes: Array | None = None
    offset_name: str = ""  # "offset" or "exposure", if one was given
    mean_weight: float = 0.0  # of the weights as they were given, if they differ
    n_incomplete: int = 0  # rows dropped for lack of a number
    strata: Sequence[str] = ()  # the label of each code
    strata_columns: Sequence[str] = ()

    def refuse_few_rows(self) -> None:
        _refuse_few_rows(self.outcome.n, MIN_ROWS)

    def take(self, rows: Array) -> "Training":
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self,
            frame=self.frame.take(rows),
            outcome=self.outcome.take(rows),
            groups=groups,
            positions=self.positions[rows],
            mean_weight=self.mean_weight * float(self.outcome.weight[rows].mean()),
        )


def _refuse_few_rows(count: int, least: int) -> None:
    if count < least:
        raise InputError(
            lambda say: (
                f"Too few rows: {say.name('X')} has {count} {say.either('sample', 'row')}(s) to learn from, "
                f"and a search or a test needs {MIN_ROWS}. "
                "A `template` needs one more than it has constants, and at least 3."
            ),
            "X",
        )


def read_offset(n_rows: int, offset: Any, exposure: Any, family: Family) -> tuple[Array | None, str]:
    """The offset on the scale of the equation, and the name of the argument that gave it."""
    if exposure is not None:
        if not family.takes_exposure or offset is not None:
            rates = listing((name for name, each in FAMILIES.items() if each.takes_exposure), mark='"')
            raise InputError(f"`exposure` goes with `family` {rates}, and not together with `offset`.", "exposure")
        values = as_numbers("exposure", exposure, n_rows)
        if not (np.isfinite(values) & (values > 0)).all():
            raise InputError("`exposure` must be positive and finite in every row.", "exposure")
        return np.log(values), "exposure"
    if offset is None:
        return None, ""
    values = as_numbers("offset", offset, n_rows)
    if not np.isfinite(values).all():
        raise InputError("`offset` must be finite in every row.", "offset")
    return values, "offset"


def read_groups(groups: Any, n_rows: int) -> Array | None:
    """Group codes in order of appearance, so that labels do not affect any split."""
    if groups is None:
        return None
    codes = pd.factorize(as_series("groups", groups))[0]
    if len(codes) != n_rows or (codes < 0).any():
        raise InputError(f"`groups` needs a label for each of the {n_rows} rows, with none missing.", "groups")
    return codes


def read_weights(sample_weight: Any, usable: Array) -> Array:
    weight = as_numbers("sample_weight", sample_weight, len(usable))
    if not (np.isfinite(weight) & (weight >= 0))[usable].all() or not weight[usable].any():
        raise InputError(
            lambda say: f"{say.name('sample_weight')} must be finite and non-negative, with some weight above zero.",
            "sample_weight",
        )
    return weight


def read_training(
    X: Any,
    y: Any,
    family: Family,
    sample_weight: Any = None,
    groups: Any = None,
    offset: Any = None,
    exposure: Any = None,
    strata: Any = None,
    keep_class_order: bool = False,
) -> Training:
    """If `family` does not take as many classes as `y` has, the default one that does is used."""
    frame, weight = read_frame(X), sample_weight
    n = len(frame.index)
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.", "y")
    if not frame.names:
        raise InputError(
            lambda say: f"{say.name('X')} has 0 feature(s) (shape=({n}, 0)) while a minimum of 1 is required.", "X"
        )
    classes = None
    if family.target == CLASSES:
        target, classes = ordered_target(y) if family.is_ordered else class_target(y, keep_class_order)
    else:
        target = plain_target(family, y)
    if len(target) != n:
        raise InputError(
            lambda say: (
                f"{say.name('X')} has {n} rows but {say.name('y')} has {len(target)}: inconsistent numbers of samples."
            ),
            "X",
        )
    refuse_misaligned(X=X, y=y, sample_weight=weight, groups=groups, offset=offset, exposure=exposure, strata=strata)
    offset, offset_name = read_offset(n, offset, exposure, family)
    groups = read_groups(groups, n)

    labels: list[str] = []
    names: list[str] = []
    if strata is not None:
        codes, labels, names = read_strata(strata, n)
        target = with_strata(family, target, codes)
    usable = is_known(target)
    if n and not usable.any():
        raise InputError(lambda say: f"{say.name('y')} is missing ({say.either('NaN', 'NA')}) in every row.", "y")
    if not usable.all():
        other = " or stratum" if labels else " or no trials" * (family.target == TRIALS)
        warn(f"Dropped {n - usable.sum()} row(s) with a missing target{other}.", DataWarning)
    if weight is not None:
        weight = read_weights(weight, usable)
        usable &= weight > 0
    rows = np.flatnonzero(usable)
    if classes is not None and len(rows) > 1 and np.ptp(target[rows]) == 0:
        raise InputError(
            lambda say: f"{say.name('y')} is constant: it has only one class, so there is nothing to tell apart.", "y"
        )
    _refuse_few_rows(len(rows), 3)  # a template can be fitted to fewer rows than a search needs
    if len(rows) < n:
        frame, target = frame.take(rows), target[rows]
        weight, offset, groups = (None if v is None else v[rows] for v in (weight, offset, groups))
    if groups is not None:
        groups = pd.factorize(groups)[0]
        if groups.max() < 3:
            raise InputError(
                f"`groups` has {groups.max() + 1} group(s), too few for any test; a fit needs 4.", "groups"
            )

    if classes is not None:
        present, target = np.unique(target.astype(int), return_inverse=True)
        classes = classes[present]
        family = family if family.takes_classes(len(classes)) else default_family(CLASSES, len(classes))
    if labels and has_sets_of_several_cases(target):
        warn(
            "Some matched sets have several cases. They count as tied times, by Efron's method, which pulls odds "
            "ratios towards 1. For the exact likelihood, refit the terms with R's `survival::clogit`.",
            DataWarning,
        )
    mean_weight = float(weight.mean()) if weight is not None and np.ptp(weight) else 0.0
    outcome = family.outcome(target, weight, offset)
    return Training(
        frame, family, outcome, groups, rows, classes, offset_name, mean_weight, strata=labels, strata_columns=names
    )
