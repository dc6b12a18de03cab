"""Dimensional analysis of terms, with units read by pint."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..errors import InputError, listing
from ..table.encoding import Encoding
from ..terms.operators import OPERATORS
from ..terms.tree import Call, Column, Product, Term, as_sum

# Pint evaluates arithmetic in unit text, so allow only small exponents, one at a time.
_UNIT_TEXT = re.compile(
    r"(?:[^\d*^]|\*(?!\*)|1(?!\d)|(?<=[^\W\d])\d|(?:\*\*|\^) ?\(?-?\d(?:[./]\d+)?\)?(?! ?(?:\*\*|\^|\d)))*"
)


@cache
def _registry() -> Any:
    try:
        import pint
    except ImportError as error:
        raise ImportError("`units` needs pint: install beamsieve with the `units` extra.") from error
    return pint.UnitRegistry()


def _read_unit(column: str, text: str) -> dict[str, float]:
    """Powers of the base dimensions, and under "" the log of the unit's size."""
    registry = _registry()
    try:
        if len(text) > 200 or not _UNIT_TEXT.fullmatch(text):
            raise ValueError(text)
        unit = registry.Unit(text)
        powers = {**unit.dimensionality, "": math.log(registry.get_root_units(unit, check_nonmult=False)[0])}
        zero = registry.Quantity(0.0, unit).to_root_units()
    except Exception as error:  # pint's parser raises many unrelated types
        raise InputError(
            f"`units` gives column `{column}` the unit {text[:50]!r}, which pint does not know.", "units", column
        ) from error
    if zero.magnitude:
        raise InputError(
            f"`units` gives column `{column}` the unit {text!r}, whose 0 is {zero:~.6g}, so its products and "
            "ratios have no physical meaning. Convert the column to a unit with a true zero, such as K, or "
            "name a unit such as delta_degC if it holds differences.",
            "units",
            column,
        )
    return powers


def unit_rule(units: Mapping[str, str] | Sequence[str | None], encoding: Encoding) -> Callable[[Term], bool]:
    """A test of whether a term is dimensionally valid. Columns with no unit are dimensionless."""
    names = [source.name for source in encoding.sources]
    if not isinstance(units, Mapping):
        if len(units) != len(names):
            raise InputError(f"`units` has {len(units)} entries for {len(names)} columns.", "units")
        units = {name: unit for name, unit in zip(names, units) if unit is not None}
    if unknown := set(units) - set(names):
        raise InputError(
            lambda say: f"`units` names {listing(sorted(unknown))}, which {say.name('X')} does not have.",
            "units",
            min(unknown),
        )
    read = {name: _read_unit(name, text) for name, text in units.items()}
    axes = sorted({"", *(axis for powers in read.values() for axis in powers)})
    dimensions = np.zeros((len(encoding.features), len(axes)))
    for position, feature in enumerate(encoding.features):
        if feature.role == "value":
            dimensions[position] = [read.get(names[feature.source], {}).get(axis, 0.0) for axis in axes]
    return lambda term: not np.isnan(_dimension(term, dimensions)).any()


def _dimension(term: Term, dimensions: Array) -> Array:
    """The term's dimension vector, NaN if invalid. A fitted shift or rate carries its own units."""
    none, invalid = np.zeros(dimensions.shape[1]), np.full(dimensions.shape[1], np.nan)
    if isinstance(term, Column):
        return dimensions[term.position]
    if isinstance(term, Product):
        return sum((exponent * _dimension(base, dimensions) for base, exponent in term.factors), none)
    if isinstance(term, Call):
        inner, rule = _dimension(term.argument, dimensions), OPERATORS[term.name].units
        if rule == "kept":
            return inner
        has_rate = rule == "rate" and all(abs(weight) != 1 for _, weight in as_sum(term.argument).parts)
        return inner * 0 if rule == "any" or has_rate or np.allclose(inner[1:], 0) else invalid
    first, *others = (_dimension(part, dimensions) for part, _ in term.parts)
    # Metres and centimetres can be added only with a fitted coefficient between them.
    compared = slice(0 if all(abs(weight) == 1 for _, weight in term.parts) else 1, None)
    if not all(np.allclose(first[compared], other[compared]) for other in others):
        return invalid
    is_shifted_column = not others and isinstance(term.parts[0][0], Column)
    return first if not term.shift or is_shifted_column or np.allclose(first[1:], 0) else invalid
