"""Turns columns into numeric features by rules that are learned once and replayed."""

import re
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..base.arrays import Array, round_to_spread
from ..base.limits import MAX_LEVELS
from ..errors import DataWarning, InputError, LimitError, Place, listing, warn
from .containers import Frame
from .read import as_days, as_floats, check_spellings, factor_codes, is_declared_factor, kind_of, refuse_disguised

MIN_LEVEL_ROWS = 2
CACHED_CELLS = 8_000_000
_R_SPELLINGS = {"TRUE": "True", "FALSE": "False"}
_SCIENTIFIC = re.compile(r"\d(\.\d+)?e\+\d\d")


class Source(NamedTuple):
    """How one column of the table is read."""

    name: str
    kind: str = "number"  # or "boolean", "factor", "date", "duration"
    levels: tuple[str, ...] = ()
    origin: str = ""  # day 0 of a date
    fill: float | None = None  # stands in for a missing value
    had_missing: bool = False


class Feature(NamedTuple):
    """A column's value, the indicator of one of its levels, or the indicator that it is missing."""

    source: int
    role: str = "value"  # or "level", "missing"
    level: int = 0


@dataclass(frozen=True)
class Encoding:
    sources: tuple[Source, ...]
    features: tuple[Feature, ...]
    is_named: bool
    left_out: dict[str, str] = field(default_factory=dict)

    @cached_property
    def owners(self) -> list[int]:
        return [feature.source for feature in self.features]

    @cached_property
    def owned(self) -> dict[int, list[int]]:
        """The features of each column that has any."""
        found: dict[int, list[int]] = {}
        for position, owner in enumerate(self.owners):
            found.setdefault(owner, []).append(position)
        return found

    @cached_property
    def contrasts(self) -> dict[int, list[int]]:
        """The same, less a level that the others imply."""
        found = {}
        for owner, own in self.owned.items():
            levels = [j for j in own if self.features[j].role == "level"]
            implied = levels[-1] if len(levels) == len(self.sources[owner].levels) > 0 else None
            found[owner] = [j for j in own if j != implied]
        return found

    def complements(self) -> dict[int, int]:
        """For each factor with just two levels, the first level's feature and the second's."""
        return {
            position: position - 1
            for position, (owner, role, level) in enumerate(self.features)
            if role == "level" and level == 0 and len(self.sources[owner].levels) == 2
            and not self.sources[owner].had_missing and position and self.owners[position - 1] == owner
        }  # fmt: skip

    def with_fills(self, values: Array, wanted: Collection[int]) -> "Encoding":
        """Also learns stand-ins for the `wanted` columns, should new rows have gaps where these had none."""
        sources = list(self.sources)
        for position in wanted:
            if sources[position].fill is None and sources[position].kind not in ("factor", "boolean"):
                sources[position] = sources[position]._replace(fill=_typical(values[:, position]))
        return replace(self, sources=tuple(sources))

    def replay(self, frame: Frame, wanted: Collection[int], owner: str = "the model") -> "Table":
        """Encodes the `wanted` columns of new rows; the others need not be there."""
        wanted = sorted(wanted)
        places = self._locate(frame, wanted, owner)
        values = np.empty((len(frame.index), len(wanted)), order="F")
        for slot, (position, place) in enumerate(zip(wanted, places)):
            source = self.sources[position]
            is_ready = isinstance(frame.data, np.ndarray) and source.kind == "number"
            values[:, slot] = frame.data[:, place] if is_ready else _replayed(source, frame.column(place))
            _refuse_infinite(values[:, slot, None], [source.name], frame.index)
            if not source.had_missing and (gaps := int(np.isnan(values[:, slot]).sum())):
                treatment = "match no level" if source.fill is None else "take its typical training value"
                warn(
                    f"Column `{source.name}` is missing in {gaps} row(s) but never was in training; they {treatment}.",
                    DataWarning,
                )
        return Table(self, values, slots={position: slot for slot, position in enumerate(wanted)})

    def _locate(self, frame: Frame, wanted: Sequence[int], owner: str) -> list[int]:
        places = {name: place for place, name in enumerate(frame.names)}
        if frame.has_labels:
            # A column labelled 2 is named "x2" in a table labelled 0, 1, 2, and "2" in any other.
            numbered = [f"x{name}" if frame.is_named else name[1:] for name in frame.names]
            if frame.is_named != self.is_named and {self.sources[j].name for j in wanted} <= set(numbered):
                return [numbered.index(self.sources[position].name) for position in wanted]
        absent = [self.sources[position].name for position in wanted if self.sources[position].name not in places]
        if frame.is_named and not absent:
            return [places[self.sources[position].name] for position in wanted]
        if frame.is_named and self.is_named:
            raise InputError(f"The new rows lack {listing(absent)}, which the equation reads.", "X", absent[0])
        if len(frame.names) != len(self.sources):
            raise InputError(
                f"X has {len(frame.names)} features, but {owner} is expecting {len(self.sources)} features as input.",
                "X",
            )
        return list(wanted)


class Table:
    """Features by position, computed from the coded columns when first asked for."""

    def __init__(
        self,
        encoding: Encoding,
        values: Array,
        rows: Array | None = None,
        slots: dict[int, int] | None = None,
    ) -> None:
        self.encoding, self.sources = encoding, encoding.owners
        self.values = values  # (rows, columns): numbers, days or level codes, NaN where missing
        self._rows, self._slots = rows, slots
        self._cache: dict[int, Array] = {}

    def take(self, rows: Array) -> "Table":
        return Table(self.encoding, self.values, rows if self._rows is None else self._rows[rows], self._slots)

    def __getitem__(self, position: int) -> Array:
        if position not in self._cache:
            if self._cache and len(self._cache) * len(next(iter(self._cache.values()))) > CACHED_CELLS:
                del self._cache[next(reversed(self._cache))]
            owner = self.sources[position]
            coded = self.values[:, owner if self._slots is None else self._slots[owner]]
            self._cache[position] = self._derive(position, coded.copy() if self._rows is None else coded[self._rows])
        return self._cache[position]

    def _derive(self, position: int, coded: Array) -> Array:
        owner, role, level = self.encoding.features[position]
        if role == "value":
            return np.where(np.isnan(coded), self.encoding.sources[owner].fill or 0.0, coded)
        return (coded == level if role == "level" else np.isnan(coded)).astype(float)

    def coded(self, sources: Sequence[int]) -> Array:
        """The given columns, one a row: numbers, days or level codes, NaN where missing."""
        sources = sources if self._slots is None else [self._slots[source] for source in sources]
        return self.values.T[sources] if self._rows is None else self.values.T[np.ix_(sources, self._rows)]

    def matrix(self) -> Array:
        """Every feature, one a row."""
        matrix = (self.values if self._rows is None else self.values[self._rows]).T[self.sources]
        matrix = np.ascontiguousarray(matrix)
        for position, (owner, role, _) in enumerate(self.encoding.features):
            if role != "value" or self.encoding.sources[owner].had_missing:
                matrix[position] = self._derive(position, matrix[position])
        return matrix


def learn(frame: Frame, kept: Collection[str] = ()) -> Table:
    """Learns the encoding from the training rows' columns, never from their target. `kept` ones may be constant."""
    left_out: dict[str, str] = {}
    if isinstance(frame.data, np.ndarray):
        values, sources = frame.data, [Source(name) for name in frame.names]
    else:
        values, sources = np.empty(frame.data.shape, order="F"), []
        for position, (name, (_, series)) in enumerate(zip(frame.names, frame.data.items())):
            source, values[:, position] = _learned(name, series, left_out)
            sources.append(source)
    if (gaps := np.isnan(values).any(axis=0)).any():
        # R's NA is a signalling NaN, which `fmin` and `fmax` do not skip.
        values = np.where(np.isnan(values), np.nan, values)
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    if np.isinf(low).any() or np.isinf(high).any():
        _refuse_infinite(values, frame.names, frame.index)

    features: list[Feature] = []
    for position, (source, varies, has_gaps) in enumerate(zip(sources, (low < high).tolist(), gaps.tolist())):
        if source.name in left_out:
            continue
        is_empty = has_gaps and np.isnan(low[position])
        varies = varies or source.name in kept
        if is_empty or not (varies or has_gaps):
            left_out[source.name] = "empty" if is_empty else "constant"
            continue
        if source.kind == "factor":
            counts = np.bincount(np.nan_to_num(values[:, position], nan=-1).astype(int) + 1)[1:]
            # The first level is the customary reference, so it comes last and loses ties.
            order = [*range(1, len(counts)), 0]
            features += [Feature(position, "level", level) for level in order if counts[level] >= MIN_LEVEL_ROWS]
        elif varies:
            features.append(Feature(position, "level", 1) if source.kind == "boolean" else Feature(position))
        if has_gaps:
            fill = None if source.kind in ("factor", "boolean") else _typical(values[:, position])
            sources[position] = source._replace(fill=fill, had_missing=True)
            features.append(Feature(position, "missing"))
    if left_out:
        warn(
            "Left out: " + listing((f"`{name}` ({why})" for name, why in left_out.items()), mark="") + ".",
            DataWarning,
        )
    return Table(Encoding(tuple(sources), tuple(features), frame.is_named, left_out), values)


def _typical(values: Array) -> float:
    """The median, rounded to three digits of the spread unless that would move it off the data's range."""
    present = values[~np.isnan(values)]
    low, middle, high = np.quantile(present, [0.1, 0.5, 0.9], method="nearest").tolist()
    short = round_to_spread(middle, min(high - low, abs(middle)), 3)
    return short if low <= short <= high else middle


def _refuse_infinite(values: Array, names: Sequence[str], index: pd.Index) -> None:
    rows, columns = np.nonzero(np.isinf(values))
    if len(rows):
        raise InputError(
            f"Infinite values in column {listing(names[column] for column in np.unique(columns))}, first in row "
            f"{index[rows[0]]}. Replace them with numbers or with missing values.",
            "X",
            names[int(columns.min())],
        )


def _learned(name: str, series: pd.Series, left_out: dict[str, str]) -> tuple[Source, Array]:
    kind = kind_of(series, place := Place("X", name))
    if kind == "factor":
        codes, levels = factor_codes(series)
        refuse_disguised(levels, place, is_declared_factor(series))
        if len(levels) > max(0.9 * (codes >= 0).sum(), 2):
            left_out[name] = "an identifier"
            return Source(name, kind), codes
        if len(levels) > MAX_LEVELS:
            raise LimitError(
                f"Column `{name}` has {len(levels):,} levels, past the limit of {MAX_LEVELS:,}. "
                "Merge rare levels, or pass it as `groups` if it names subjects.",
                *place,
            )
        check_spellings(levels, place, is_declared_factor(series))
        return Source(name, kind, tuple(levels)), np.where(codes < 0, np.nan, codes)
    if kind in ("date", "duration"):
        days = as_days(series, kind)
        if kind == "duration" or np.isnan(days).all():
            return Source(name, kind), days
        origin = np.datetime64(int(np.nanmin(days) // 1), "D").astype("M8[Y]").astype("M8[D]")
        return Source(name, kind, origin=str(origin)), days - origin.astype(int)
    return Source(name, "number" if kind == "empty" else kind), as_floats(series)


def fingerprint(level: str) -> str:
    """Stands for a level in a saved model: enough to tell it from a new one, too short to identify anyone."""
    # No level starts with a space, so only a fingerprint does.
    return level if level.startswith(" ") else f" {zlib.crc32(level.encode(errors='backslashreplace')) % 2**16:04x}"


def _replayed(source: Source, series: pd.Series) -> Array:
    if series.isna().all():
        return np.full(len(series), np.nan)
    if source.kind == "factor":
        codes, levels = factor_codes(series)
        known = {level: code for code, level in enumerate(source.levels)}
        if series.dtype.kind in "biuf":
            # R's factor() spells these its own way.
            known |= {_R_SPELLINGS.get(level, level): code for level, code in known.items()}
            known |= {f"{float(level):.0f}": code for level, code in known.items() if _SCIENTIFIC.fullmatch(level)}
        if unseen := [level for level in levels if level not in known and fingerprint(level) not in known]:
            warn(
                f"Column `{source.name}` has levels not seen in training ({listing(unseen)}); "
                "all its indicators are 0 in those rows.",
                DataWarning,
            )
        return np.array([known.get(level, -1) for level in levels] + [np.nan])[codes]
    kind = kind_of(series, Place("X", source.name))
    if kind != source.kind and {kind, source.kind} != {"number", "boolean"}:
        held = "text or categories" if kind == "factor" else f"{kind}s"
        raise InputError(
            f"Column `{source.name}` held {source.kind}s in training, but now holds {held}.", "X", source.name
        )
    if kind in ("date", "duration"):
        return as_days(series, kind) - (np.datetime64(source.origin, "D").astype(int) if source.origin else 0)
    return as_floats(series)
