"""R's vectors, and its rules for turning one kind into another."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...base.arrays import Array
from ...errors import Place
from ...rlang.deparse import number_text
from ...table.containers import Frame
from ...table.r_columns import RAttributes
from ...table.read import as_floats, as_timedeltas, kind_of

SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}
FACTORS, TIMES = ("factor", "ordered"), ("date", "time", "duration")
NA_LEVEL = "\0"  # no R string holds this
_DESCRIPTIONS = {"text": "text", "ordered": "a factor", "logical": "a logical", "survival": "Surv()"}
_DESCRIPTIONS["strata"] = "strata()"


class TermError(Exception):
    """A term cannot be computed as R would. The candidates that hold it fail, with this reason."""


@dataclass(frozen=True)
class Vector:
    """Every kind is held as floats with NaN for NA: text and factors as places among `levels`.

    A basis has a row of `values` for each of its columns.
    """

    kind: str  # "number", "logical", "text", "survival", "strata", or one of FACTORS or TIMES
    values: Array
    levels: tuple[str, ...] = ()
    unit: str = ""  # of a duration
    n_placed: float = np.inf  # how many leading levels are where they are in every locale
    n_contrasts: int = -1  # unless R's default contrasts apply

    def __len__(self) -> int:
        return self.values.shape[-1]

    @property
    def is_labels(self) -> bool:
        return self.kind in ("text", *FACTORS)

    @property
    def described(self) -> str:
        return _DESCRIPTIONS.get(self.kind, f"a {self.kind}")

    def having(self, values: Array) -> "Vector":
        return replace(self, values=values)

    def recoded(self, places: Sequence[float] | Array) -> Array:
        """For each value, the entry of `places` that goes with its level."""
        return np.append(places, np.nan)[np.nan_to_num(self.values, nan=-1).astype(int)]

    def relevelled(self, levels: Sequence[str]) -> "Vector":
        """The same labels among other levels; NA where they lack one."""
        places = {level: place for place, level in enumerate(levels)}
        values = self.recoded([places.get(level, np.nan) for level in self.levels])
        return replace(self, values=values, levels=tuple(levels))

    def without_unused_levels(self) -> "Vector":
        used = np.unique(self.values[~np.isnan(self.values)]).astype(int)
        kept = self.relevelled([self.levels[place] for place in used])
        if self.kind == "text":
            return _sorted_text(kept)
        return replace(kept, n_placed=int((used < self.n_placed).sum()))

    def check_order(self, n_levels: float = np.inf) -> None:
        """Refuses to rely on the order of the first `n_levels` levels unless every R would have it."""
        if self.n_placed < min(n_levels, len(self.levels) - 1):
            first, second = self.levels[int(self.n_placed) :][:2]
            raise TermError(
                f"R sorts text such as {first!r} and {second!r} by the locale, and the order matters here; "
                "make it a factor with stated levels"
            )


def number(values: Array | float) -> Vector:
    return Vector("number", np.atleast_1d(np.asarray(values, dtype=float)))


def logical(values: Array | float, missing: Array | bool = False) -> Vector:
    return Vector("logical", np.atleast_1d(np.where(missing, np.nan, values).astype(float)))


NO, YES = logical(False), logical(True)


def text(labels: Sequence[str | None], codes: Array | None = None) -> Vector:
    """The `labels`, or those that `codes` pick from them."""
    places = np.arange(len(labels)) if codes is None else codes
    raw = Vector("text", np.where(places < 0, np.nan, places), tuple(NA_LEVEL if s is None else s for s in labels))
    return _sorted_text(raw)


def _sorted_text(raw: Vector) -> Vector:
    levels = sorted(set(raw.levels) - {NA_LEVEL})
    return replace(raw.relevelled(levels), n_placed=_placed(levels))


def _placed(levels: list[str]) -> int:
    """Locales differ on case, accents and punctuation. Counts the leading levels that none of these moves."""
    folded = [re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", level).casefold()) for level in levels]
    count = len(levels)
    for punctuation in ("", " "):
        keys = [re.sub(r"[\W_]", punctuation, level) for level in folded]
        ordered = sorted(keys)
        is_placed = [
            key == ordered[place] and key not in ordered[place + 1 : place + 2] for place, key in enumerate(keys)
        ]
        count = min(count, [*is_placed, False].index(False))
    return count


def numbers(x: Vector) -> Array:
    if x.kind not in ("number", "logical"):
        raise TermError(f"{x.described} is used as a number")
    return x.values


def truths(x: Vector) -> Array:
    return np.where(np.isnan(numbers(x)), np.nan, x.values != 0)


def scalar(x: Vector, what: str) -> float:
    if numbers(x).size != 1 or np.isnan(x.values).any():
        raise TermError(f"`{what}` must be one value")
    return float(x.values.item())


def string(x: Vector, what: str) -> str:
    if x.kind != "text" or len(x) != 1 or np.isnan(x.values[0]):
        raise TermError(f"`{what}` must be one string")
    return x.levels[int(x.values[0])]


def labels_of(x: Vector) -> list[str]:
    """The values as strings, with `NA_LEVEL` for NA."""
    x = as_text(x)
    return [NA_LEVEL if np.isnan(place) else x.levels[int(place)] for place in x.values.tolist()]


def spelled(values: Iterable[float], kind: str) -> list[str]:
    if kind == "number":
        return ["-" * (value < 0) + number_text(abs(value)) for value in values]
    if kind == "logical":
        return ["TRUE" if value else "FALSE" for value in values]
    if kind == "date":
        return [str(np.datetime64(int(value // 1), "D")) for value in values]
    raise TermError(f"a {kind} is used as text")


def as_text(x: Vector) -> Vector:
    if x.kind == "text":
        return x
    if x.values.ndim > 1:
        raise TermError("a matrix is used as text")
    if x.is_labels:
        return _sorted_text(Vector("text", x.values, x.levels))
    codes, distinct = pd.factorize(x.values)
    return text(spelled(distinct.tolist(), x.kind), codes)


def on_shared_levels(parts: Sequence[Vector]) -> list[Vector]:
    """The parts as text whose values can be compared."""
    texts = [as_text(part) for part in parts]
    levels = sorted({level for part in texts for level in part.levels})
    # R writes 100000 as 1e+05 unless it is an integer, and the table does not say which it is.
    if len(parts) > 1 and (unsure := [level for level in levels if re.fullmatch(r"-?\d(\.\d+)?e\+\d\d", level)]):
        raise TermError(f"R's text for {unsure[0]} depends on how the number is stored; compare numbers instead")
    n_placed = _placed(levels)
    return [replace(part.relevelled(levels), n_placed=n_placed) for part in texts]


def as_factor(x: Vector) -> Vector:
    if x.is_labels:
        return replace(x, kind="factor") if x.kind == "text" else x
    distinct = np.unique(x.values[~np.isnan(x.values)]).tolist()
    return replace(
        as_text(x).relevelled(list(dict.fromkeys(spelled(distinct, x.kind)))), kind="factor", n_placed=np.inf
    )


def as_date(x: Vector) -> Vector:
    if x.kind == "date":
        return x
    parts = [re.fullmatch(r"(\d{4})([-/])(\d\d?)\2(\d\d?)", level) for level in x.levels]
    if not x.is_labels or not all(parts):
        raise TermError('a date must be a date, or text such as "2020-01-31"')
    days = [np.datetime64(f"{part[1]}-{part[3]:0>2}-{part[4]:0>2}").astype(float) for part in parts if part]
    return Vector("date", x.recoded(days))


def read_column(frame: Frame, position: int) -> Vector:
    """The column as R holds it: nothing is trimmed, and a factor keeps its unused levels."""
    series, name = frame.column(position), frame.names[position]
    kind, known = kind_of(series, Place("data", name)), frame.r_attributes.get(name, RAttributes())
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, levels = series.cat.codes.to_numpy(), [_label(level) for level in series.cat.categories]
        if known.na_level >= 0:
            codes = np.where(codes < 0, known.na_level, codes + (codes >= known.na_level))
            levels.insert(known.na_level, NA_LEVEL)
        kind = "ordered" if series.cat.ordered else "factor"
        return Vector(kind, np.where(codes < 0, np.nan, codes), tuple(levels), n_contrasts=known.n_contrasts)
    if kind == "factor":
        codes, distinct = pd.factorize(series)
        return replace(text([_label(value) for value in distinct], codes), n_contrasts=known.n_contrasts)
    if kind not in ("date", "duration"):
        return Vector("logical" if kind == "boolean" else "number", as_floats(series), n_contrasts=known.n_contrasts)
    spans = as_timedeltas(series, kind)
    has_hours = kind == "date" and (spans / np.timedelta64(1, "D") % 1 > 0).any()
    unit = known.unit or ("secs" if has_hours else "days")
    values = spans / np.timedelta64(SECONDS[unit], "s")
    return (
        Vector("duration", values, unit=unit)
        if kind == "duration"
        else Vector("date" if unit == "days" else "time", values)
    )


def _label(value: object) -> str:
    if isinstance(value, bool | np.bool_ | float):
        return spelled([float(value)], "number" if isinstance(value, float) else "logical")[0]
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
