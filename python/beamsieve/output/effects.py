"""The effect of a column: how the equation changes, on average over the rows, when that column alone is moved."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..table.encoding import Encoding, Source
from ..terms.evaluate import Columns, evaluate
from ..terms.tree import Term, reads

OTHER = " other"  # stands for the levels that a saved model does not name; no level starts with a space
FEW_VALUES = 6
RUG_MARKS = 100
DAYS_A_YEAR = 365.2425


class Axis(NamedTuple):
    """The settings to move one column to. The first is the reference.

    Numbers have the median, the two ends of their contrast, and then a grid. Dates count days from 1970.
    """

    source: int
    values: Array
    levels: Sequence[str] = ()

    @property
    def drawn(self) -> slice:
        return slice(None) if self.levels else slice(3, None)

    @property
    def contrasts(self) -> list[tuple[int, int]]:
        """The places of each comparison's start and end."""
        return [(0, place) for place in range(1, len(self.levels))] if self.levels else [(1, 2)]


def epoch(source: Source) -> float:
    return float(np.datetime64(source.origin, "D").astype(int)) if source.origin else 0.0


def axis_of(encoding: Encoding, position: int, seen: Array, n_steps: int) -> Axis:
    """`seen` holds the column's coded values, with NaN for gaps."""
    source = encoding.sources[position]
    if source.kind in ("factor", "boolean"):
        codes = sorted(level for owner, role, level in encoding.features if owner == position and role == "level")
        texts = ["False", "True"] if source.kind == "boolean" else [source.levels[code] for code in codes]
        levels = list(dict.fromkeys(OTHER if text.startswith(" ") else text for text in texts))
        return Axis(position, np.arange(len(levels), dtype=float), levels)
    seen = seen[~np.isnan(seen)] + epoch(source)
    if len(grid := np.unique(seen)) > FEW_VALUES:
        steps = np.linspace(0.01, 0.99, n_steps)
        quantiles = np.quantile(seen, steps)
        grid = np.union1d(quantiles, np.linspace(quantiles[0], quantiles[-1], n_steps))
    # A column that is mostly one value has no interquartile range.
    spans = grid[[[0, -1]]] if len(grid) == 2 else np.quantile(seen, [[0.25, 0.75], [0.1, 0.9], [0, 1]])
    low, high = spans[(spans[:, 0] < spans[:, 1]).argmax()]
    return Axis(position, np.concatenate([[low if len(grid) == 2 else np.median(seen), low, high], grid]))


def settings(encoding: Encoding, axis: Axis) -> tuple[dict[int, Array], Array]:
    """The column's features at each setting, and which settings the encoding can express."""
    source, found = encoding.sources[axis.source], {}
    for j in encoding.owned.get(axis.source, ()):
        _, role, level = encoding.features[j]
        if role == "level":
            found[j] = 1.0 * np.equal(axis.levels, "True" if source.kind == "boolean" else source.levels[level])
        else:
            found[j] = (axis.values - epoch(source)) * (role == "value")
    if source.kind != "factor":
        return found, np.ones(len(axis.values), dtype=bool)
    return found, np.any([np.equal(axis.levels, OTHER), *found.values()], axis=0)


def average_values(terms: Sequence[Term], rows: Columns, moved: dict[int, Array], n_settings: int) -> Array:
    """(terms, settings): each term's mean over the rows where it is always defined, or 0 if nothing moves it."""
    means = np.zeros((len(terms), n_settings))
    for place, term in enumerate(terms):
        if not moved.keys().isdisjoint(reads(term)):
            values = evaluate(term, {j: moved[j][:, None] if j in moved else rows[j] for j in reads(term)})
            is_defined = np.isfinite(values).all(axis=0)
            means[place] = values[:, is_defined].mean(axis=1) if is_defined.any() else np.nan
    return means


def shown(source: Source, values: Array) -> Array:
    """Dates as years, for a plot."""
    return 1970 + values / DAYS_A_YEAR if source.kind == "date" else values


def rug_of(source: Source, seen: Array) -> Array:
    marks = np.quantile(seen[~np.isnan(seen)], np.linspace(0.01, 0.99, RUG_MARKS), method="nearest")
    return shown(source, np.unique(marks) + epoch(source))
