"""R's functions that make factors."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...base.arrays import Array
from .vectors import (
    FACTORS,
    NA_LEVEL,
    NO,
    YES,
    TermError,
    Vector,
    as_factor,
    as_text,
    labels_of,
    numbers,
    on_shared_levels,
    scalar,
    string,
)


def factor(
    x: Vector, levels: Vector | None = None, labels: Vector | None = None, *, ordered: Vector | None = None
) -> Vector:
    if levels is None:
        found = as_factor(x)
        found = found.relevelled([level for level in found.levels if level != NA_LEVEL]).without_unused_levels()
    else:
        names = [name for name in labels_of(levels) if name != NA_LEVEL]
        if len(set(names)) < len(names):
            raise TermError("a level is repeated")
        spelt = as_text(x) if x.kind == levels.kind else on_shared_levels([x, levels])[0]
        found = replace(spelt.relevelled(names), n_placed=np.inf)
    is_ordered = x.kind == "ordered" if ordered is None else scalar(ordered, "ordered")
    found = replace(found, kind="ordered" if is_ordered else "factor", n_contrasts=-1)
    return found if labels is None else _renamed(found, labels)


def _renamed(x: Vector, labels: Vector) -> Vector:
    names = labels_of(labels)
    if len(names) != len(x.levels):
        raise TermError(f"there are {len(x.levels)} levels but {len(names)} `labels`")
    x.check_order()
    return replace(x, levels=tuple(names)).relevelled(list(dict.fromkeys(names)))


def relevel(x: Vector, ref: Vector) -> Vector:
    if x.kind not in ("factor", "text"):
        raise TermError("only an unordered factor can be relevelled")
    x = as_factor(x.without_unused_levels()) if x.kind == "text" else x
    if ref.kind == "text":
        first = string(ref, "ref")
    else:
        x.check_order()
        first = dict(enumerate(x.levels, 1)).get(scalar(ref, "ref"), NA_LEVEL * 2)  # type: ignore[call-overload]
    if first not in x.levels:
        raise TermError("`ref` is not one of the levels")
    moved = x.relevelled(list(dict.fromkeys([first, *x.levels])))
    return replace(moved, n_placed=max(x.n_placed, 1), n_contrasts=-1)


def add_na(x: Vector, ifany: Vector = NO) -> Vector:
    x = x if x.kind in FACTORS else factor(x)
    if scalar(ifany, "ifany") and not np.isnan(x.values).any():
        return x
    levels = tuple(dict.fromkeys([*x.levels, NA_LEVEL]))
    placed = np.inf if x.n_placed >= len(x.levels) - 1 else x.n_placed
    return Vector(x.kind, np.nan_to_num(x.values, nan=levels.index(NA_LEVEL)), levels, n_placed=placed)


def cut(
    x: Vector,
    breaks: Vector,
    labels: Vector | None = None,
    include_lowest: Vector = NO,
    right: Vector = YES,
    dig_lab: Vector | None = None,
    ordered_result: Vector = NO,
) -> Vector:
    edges = np.sort(numbers(breaks)[~np.isnan(breaks.values)])
    if x.kind != "number" or len(edges) < 2 or len(np.unique(edges)) < len(edges):
        raise TermError("`cut` needs numbers, and two or more distinct breaks")
    is_right, is_closed = bool(scalar(right, "right")), bool(scalar(include_lowest, "include.lowest"))
    codes = np.searchsorted(edges, x.values, side="left" if is_right else "right") - 1.0
    if is_closed:
        codes[x.values == edges[0 if is_right else -1]] = 0 if is_right else len(edges) - 2
    codes[(codes < 0) | (codes > len(edges) - 2)] = np.nan
    if labels is not None and labels.kind == "logical" and labels.values.tolist() == [0]:
        return Vector("number", codes + 1)
    names = _intervals(edges, 3 if dig_lab is None else int(scalar(dig_lab, "dig.lab")), is_right, is_closed)
    found = Vector("ordered" if scalar(ordered_result, "ordered_result") else "factor", codes, names)
    return found if labels is None else _renamed(found, labels)


def _intervals(edges: Array, least_digits: int, is_right: bool, is_closed: bool) -> tuple[str, ...]:
    """R's names for the intervals, with as many digits as tell the breaks apart."""
    infinite = {-np.inf: "-Inf", np.inf: " Inf" if edges[0] == -np.inf else "Inf"}
    for digits in range(min(least_digits, 17), max(min(least_digits, 17), 12) + 1):
        ends = [infinite.get(edge, f"{edge + 0.0:.{digits}g}") for edge in edges.tolist()]
        if len(set(ends)) == len(ends):
            break
    else:
        return tuple(f"Range_{place}" for place in range(1, len(edges)))
    names = [f"({low},{high}]" if is_right else f"[{low},{high})" for low, high in pairwise(ends)]
    if is_closed:
        place = 0 if is_right else -1
        names[place] = f"[{names[place][1:-1]}]"
    return tuple(names)
