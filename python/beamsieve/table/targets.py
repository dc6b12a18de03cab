"""Reads each kind of target: numbers, classes, survival times and counts of trials."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base.arrays import Array
from ..base.limits import MAX_CLASSES
from ..errors import DataWarning, InputError, LimitError, Place, listing, warn
from ..families.cox import STRATUM, staggered, survival_columns
from ..families.family import CLASSES, NUMBER, SURVIVAL, TRIALS, Family
from ..families.registry import default_family
from .containers import as_series, read_frame
from .read import as_floats, check_spellings, factor_codes, is_declared_factor, kind_of, level_text, refuse_disguised

_R_ADVICE = "Change `family`, make it a factor, or for proportions write cbind(events, failures)"
_EVENT_NAMES = ("event", "status", "died", "dead", "death", "observed")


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


def _parts(y: Any) -> tuple[list[Any], list[str]]:
    """The columns of a target that has several, from a tuple of vectors, a table or a structured array."""
    if isinstance(y, tuple) and len(y) in (2, 3) and all(np.ndim(part) for part in y):
        return list(y), [""] * len(y)
    is_vector = isinstance(y, list | tuple | np.ndarray | pd.Series) and np.ndim(y) < 2
    if is_vector and not np.asarray(y).dtype.names:
        return [], []
    frame = read_frame(y, "y")
    return list(map(frame.column, range(len(frame.names)))), frame.names


def _stacked(parts: Sequence[Any], names: Sequence[str]) -> Array:
    columns = list(map(numeric_target, parts, names))
    if len({*map(len, columns)}) > 1:
        sizes = ", ".join(f"{len(column)} for `{name}`" for column, name in zip(columns, names))
        raise InputError(lambda say: f"The parts of {say.name('y')} have different numbers of values: {sizes}.", "y")
    return np.column_stack(columns)


def survival_target(y: Any) -> Array:
    """As `Cox` takes it, from a time and an event indicator, with or without a start before them."""
    parts, names = _parts(y)
    if len(parts) not in (2, 3):
        raise InputError(
            lambda say: (
                f"{say.name('y')} must have two columns, the time and 1 for an event or 0 for censoring, "
                "or three: start, stop and event."
            ),
            "y",
        )
    if names[0] and (parts[0].dtype.kind == "b" or names[0].lower() in _EVENT_NAMES):
        parts = [*parts[1:], parts[0]]
    values = _stacked(parts, ("start", "stop", "event") if len(parts) == 3 else ("time", "event"))
    event = values[:, -1]
    if not np.isin(event[~np.isnan(event)], (0, 1)).all():
        raise InputError(
            lambda say: f"The last column of {say.name('y')} must be 1 for an event and 0 for censoring.", "y"
        )
    if (values < 0).any():
        raise InputError(lambda say: f"{say.name('y')} has negative times.", "y")
    times = with_ties_mended(values[:, :-1])
    if (empty := np.diff(times) <= 0).any():
        raise InputError(
            lambda say: f"{say.name('y')} has {empty.sum()} row(s) that do not stop after they start.", "y"
        )
    return survival_columns(times, event)


def trials_target(y: Any) -> Array:
    """(events, failures) columns."""
    if len(parts := _parts(y)[0]) != 2:
        raise InputError(
            lambda say: (
                f"{say.name('y')} must have two columns, the numbers of events and of failures. For one outcome a "
                f"row, {say.either('use `BeamFeatClassifier`', 'give a factor or a logical')}."
            ),
            "y",
        )
    values = _stacked(parts, ("events", "failures"))
    if unfit := default_family(TRIALS).unfit_values(np.nan_to_num(values)):
        raise InputError(lambda say: f"{say.name('y')} has {unfit}. It must count the events and the failures.", "y")
    # A row without trials has no outcome.
    return np.where(values.any(axis=1, keepdims=True), values.round(), np.nan)


def plain_target(family: Family, y: Any) -> Array:
    """A target other than classes, NaN where it is missing."""
    return {NUMBER: numeric_target, SURVIVAL: survival_target, TRIALS: trials_target}[family.target](y)


def is_known(target: Array) -> Array:
    return ~np.isnan(target if target.ndim == 1 else target.sum(axis=1))


class Strata(NamedTuple):
    codes: Array  # NaN where missing
    labels: list[str]
    columns: list[str]  # their names, if there are several


def _strata_columns(strata: Any, wanted: Sequence[str]) -> tuple[list[Any], list[str]]:
    """In the order of the `wanted` names or, if the table has none of those, in its own."""
    if not (np.ndim(strata) == 2 or hasattr(strata, "columns")):
        return [strata], []
    frame = read_frame(strata, "strata")
    names = frame.names if frame.is_named else []
    if set(names).isdisjoint(wanted):
        return list(map(frame.column, range(len(frame.names)))), names * (len(names) > 1)
    if absent := [name for name in wanted if name not in names]:
        raise InputError(f"`strata` lacks {listing(absent)}, which it had in the fit.", "strata", absent[0])
    return [frame.column(names.index(name)) for name in wanted], list(wanted)


def read_strata(strata: Any, n_rows: int, known: Sequence[str] | None = None, names: Sequence[str] = ()) -> Strata:
    """Several columns give a stratum for each combination.

    `known` and `names` are the labels and the columns of a fit. Other labels come after those.
    """
    columns, names = _strata_columns(strata, names)
    coded = [factor_codes(as_series("strata", column)) for column in columns]
    if not coded or len(coded[0][0]) != n_rows:
        raise InputError(f"`strata` needs a label for each of the {n_rows} rows.", "strata")
    cells, codes = np.unique([own for own, _ in coded], axis=1, return_inverse=True)
    texts = [", ".join(own[code] for code, (_, own) in zip(cell, coded)) if cell.min() >= 0 else "" for cell in cells.T]
    labels = list(filter(None, texts) if known is None else known)
    if unseen := sorted(set(filter(None, texts)) - set(labels)):
        warn(f"`strata` has {listing(unseen)}, which the fit did not, so those rows have no baseline.", DataWarning)
    places = {label: place for place, label in enumerate([*labels, *unseen])}
    return Strata(np.array([places.get(text, np.nan) for text in texts])[codes.ravel()], labels, names)


def with_strata(family: Family, target: Array, codes: Array) -> Array:
    if family.target != SURVIVAL:
        raise InputError(f'`strata` goes with survival times, not with `family` "{family.name}".', "strata")
    target = staggered(target)
    target[:, STRATUM] = codes
    return target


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
                f"{say.either('Use a regressor, or give class labels', _R_ADVICE)}."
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


def refuse_unordered(levels: Sequence[str], has_own_order: bool, is_ordered: bool, place: Place) -> None:
    """Text and a factor that was never given its levels are in alphabetical order, which is seldom the one meant."""
    is_alphabetical = list(levels) in (sorted(levels), sorted(levels, key=str.casefold))
    if len(levels) > 2 and not (is_ordered or (has_own_order and not is_alphabetical) or _are_rising(levels)):
        raise InputError(
            lambda say: (
                f"The classes of {say.name(*place)} have only their alphabetical order: {listing(levels)}. Make it "
                f"{say.either('an ordered categorical', 'an ordered factor')}, with the lowest level first."
            ),
            *place,
        )


def _are_rising(levels: Sequence[str]) -> bool:
    return all(level.isdecimal() for level in levels) and list(levels) == sorted(levels, key=int)


def ordered_target(y: Any) -> tuple[Array, Array]:
    """As `class_target`, with the lowest class first."""
    series = as_series("y", y)
    codes, classes = class_target(series, keep_order=True)
    if classes.dtype.kind == "O" and all(isinstance(label, str) for label in classes):
        refuse_unordered(
            classes.tolist(), is_declared_factor(series), getattr(series.dtype, "ordered", False), Place("y")
        )
    return codes, classes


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
