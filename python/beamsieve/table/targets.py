"""Checks the target, weights, offset and groups, and drops the rows that cannot be used."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..base.arrays import Array
from ..base.limits import MAX_CLASSES, MIN_ROWS
from ..errors import DataWarning, InputError, LimitError, Place, listing, warn
from ..families.family import CLASSES, NUMBER, SURVIVAL, Family
from ..families.outcome import Outcome
from ..families.registry import FAMILIES, default_family
from .containers import Frame, as_series, read_frame, refuse_misaligned
from .read import (
    as_floats,
    as_numbers,
    check_spellings,
    factor_codes,
    is_declared_factor,
    kind_of,
    level_text,
    refuse_disguised,
)

ROW_ARGUMENTS = ("sample_weight", "groups", "offset", "exposure")
_EVENT_NAMES = ("event", "status", "died", "dead", "death", "observed")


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


def numeric_target(y: Any, column: str | None = None) -> Array:
    series, place = as_series("y", y), Place("y", column)
    kind = kind_of(series, place)
    if kind == "factor":
        refuse_disguised(factor_codes(series)[1], place, is_declared=False)
    if kind not in ("number", "boolean", "empty"):
        raise InputError(
            lambda say: (
                f"{say.name(*place)} must hold numbers; for categories "
                f"{say.either('use a classifier', 'choose a `family` for classes')}."
            ),
            *place,
        )
    values = as_floats(series)
    if np.isinf(values).any():
        row = series.index[np.isinf(values).argmax()]
        raise InputError(lambda say: f"{say.name(*place)} contains infinity, first in row {row}.", *place)
    return values


def with_ties_mended(time: Array, as_in_r: bool = False) -> Array:
    """Times that differ only by rounding error, as `0.3 - 0.1` and `0.2` do, made equal.

    The error is judged against the time itself. `coxph` judges it against the mean time, and against 1.
    """
    distinct = np.unique(time[np.isfinite(time)])
    if len(distinct) < 2:
        return time
    scale = max(np.abs(distinct).mean(), 1.0) if as_in_r else np.abs(distinct[1:])
    is_new = np.append(True, np.diff(distinct) > np.sqrt(np.finfo(float).eps) * scale)
    firsts = distinct[is_new]
    return time if is_new.all() else np.where(np.isnan(time), time, firsts[np.searchsorted(firsts, time, "right") - 1])


def survival_target(y: Any) -> Array:
    """(time, event) columns from a pair of vectors, a two-column table or a structured array."""
    if isinstance(y, tuple) and len(y) == 2:
        time, event = y
    else:
        is_vector = isinstance(y, list | np.ndarray | pd.Series) and np.ndim(y) < 2
        frame = None if is_vector and not np.asarray(y).dtype.names else read_frame(y, "y")
        if frame is None or len(frame.names) != 2:
            raise InputError(
                lambda say: f"{say.name('y')} must have two columns: the time, and 1 for an event or 0 for censoring.",
                "y",
            )
        time, event = frame.column(0), frame.column(1)
        if time.dtype.kind == "b" or frame.names[0].lower() in _EVENT_NAMES:
            time, event = event, time
    time, event = numeric_target(time, "time"), numeric_target(event, "event")
    if len(time) != len(event):
        raise InputError(lambda say: f"{say.name('y')} has {len(time)} times but {len(event)} event indicators.", "y")
    if not np.isin(event[~np.isnan(event)], (0, 1)).all():
        raise InputError(
            lambda say: f"The second column of {say.name('y')} must be 1 for an event and 0 for censoring.", "y"
        )
    if (time < 0).any():
        raise InputError(lambda say: f"{say.name('y')} has negative times.", "y")
    return np.column_stack([with_ties_mended(time), event])


def class_target(y: Any, keep_order: bool = False) -> tuple[Array, Array]:
    """Codes, NaN where missing or blank, and the classes exactly as `y` has them.

    They are sorted, as scikit-learn's metrics assume, unless a categorical is to `keep_order`, as in R.
    """
    series = as_series("y", y)
    kind = kind_of(series, Place("y"))
    if kind == "number" and (numeric_target(series) % 1 > 0).any():
        raise InputError(
            lambda say: (
                f"{say.either('Unknown label type: ', '')}{say.name('y')} is continuous. "
                f"{say.either('Use a regressor, or give class labels', 'Change `family`, or make it a factor')}."
            ),
            "y",
        )
    codes, values = pd.factorize(series, sort=isinstance(series.dtype, pd.CategoricalDtype))
    if len(values) > MAX_CLASSES:
        raise LimitError(
            lambda say: (
                f"{say.name('y')} has {len(values):,} classes, past the limit of {MAX_CLASSES}. Is it a measurement?"
            ),
            "y",
        )
    labels = [label for label in values if level_text(label)]
    is_text = [isinstance(label, str) for label in labels]
    if any(is_text) and not all(is_text):
        raise InputError(
            lambda say: f"{say.name('y')} mixes text with other labels. Make them all text or all numbers.", "y"
        )
    if not (keep_order and is_declared_factor(series)):
        labels.sort()
    if all(is_text):
        check_spellings(labels, Place("y"), is_declared_factor(series))
    places = [labels.index(label) if level_text(label) else np.nan for label in values]
    return np.array([*places, np.nan])[codes], np.array(labels, dtype=object if all(is_text) else None)


def class_codes(classes: Array, y: Any) -> Array:
    """The place of each label among a model's `classes`: -1 for another label, and NaN for none."""
    codes, values = pd.factorize(as_series("y", y))
    places: dict[Any, float] = {level_text(label): place for place, label in enumerate(classes)}
    places |= {label: place for place, label in enumerate(classes.tolist())} | {"": np.nan}
    return np.array([*(places.get(value, places.get(level_text(value), -1)) for value in values), np.nan])[codes]


def guess_family(y: Any, most_classes: int = 10) -> Family:
    """Labels, two values or a few integers are classes; anything else is a measurement."""
    series = as_series("y", y)
    if kind_of(series, Place("y")) != "number":
        return default_family(CLASSES)
    is_few = series.nunique() <= (most_classes if series.dtype.kind in "iu" else 2)
    return default_family(CLASSES if is_few and not (numeric_target(series) % 1 > 0).any() else NUMBER)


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


def read_training(
    X: Any,
    y: Any,
    family: Family,
    sample_weight: Any = None,
    groups: Any = None,
    offset: Any = None,
    exposure: Any = None,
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
        target, classes = class_target(y, keep_class_order)
    else:
        target = survival_target(y) if family.target == SURVIVAL else numeric_target(y)
    if len(target) != n:
        raise InputError(
            lambda say: (
                f"{say.name('X')} has {n} rows but {say.name('y')} has {len(target)}: inconsistent numbers of samples."
            ),
            "X",
        )
    refuse_misaligned(X=X, y=y, sample_weight=weight, groups=groups, offset=offset, exposure=exposure)
    offset, offset_name = read_offset(n, offset, exposure, family)
    groups = read_groups(groups, n)

    usable = ~np.isnan(target if target.ndim == 1 else target.sum(axis=1))
    if n and not usable.any():
        raise InputError(lambda say: f"{say.name('y')} is missing ({say.either('NaN', 'NA')}) in every row.", "y")
    if not usable.all():
        warn(f"Dropped {n - usable.sum()} row(s) with a missing target.", DataWarning)
    if weight is not None:
        weight = as_numbers("sample_weight", weight, n)
        if not (np.isfinite(weight) & (weight >= 0))[usable].all() or not weight[usable].any():
            raise InputError(
                lambda say: (
                    f"{say.name('sample_weight')} must be finite and non-negative, with some weight above zero."
                ),
                "sample_weight",
            )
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
    mean_weight = float(weight.mean()) if weight is not None and np.ptp(weight) else 0.0
    return Training(
        frame, family, family.outcome(target, weight, offset), groups, rows, classes, offset_name, mean_weight
    )
