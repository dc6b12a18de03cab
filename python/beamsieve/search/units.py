"""Dimensional analysis of terms, with units read by pint."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..errors import InputError, listing
from ..table.encoding import Encoding
from ..terms.operators import OPERATORS
from ..terms.tree import Call, Column, Product, Term, as_sum, product, reads

# Pint evaluates arithmetic in unit text, so allow only small exponents, one at a time.
_UNIT_TEXT = re.compile(
    r"(?:[^\d*^]|\*(?!\*)|1(?!\d)|(?<=[^\W\d])\d|(?:\*\*|\^) ?\(?-?\d(?:[./]\d+)?\)?(?! ?(?:\*\*|\^|\d)))*"
)
MOST_DIMENSIONED = 5
_POWERS = np.array([0, 1, -1, 2, -2, 0.5, -0.5, 3, -3, 1.5, 4])


@cache
def _registry() -> Any:
    try:
        import pint
    except ImportError as error:
        raise ImportError("`units` needs pint: install beamsieve with the `units` extra.") from error
    return pint.UnitRegistry()


def _read_unit(column: str | None, text: str) -> dict[str, float]:
    """Powers of the base dimensions, and under "" the log of the unit's size. No column is the target."""
    registry = _registry()
    argument, owner = ("target_units", "the target") if column is None else ("units", f"column `{column}`")
    try:
        if len(text) > 200 or not _UNIT_TEXT.fullmatch(text):
            raise ValueError(text)
        unit = registry.Unit(text)
        powers = {**unit.dimensionality, "": math.log(registry.get_root_units(unit, check_nonmult=False)[0])}
        zero = registry.Quantity(0.0, unit).to_root_units()
    except Exception as error:  # pint's parser raises many unrelated types
        raise InputError(
            f"`{argument}` gives {owner} the unit {text[:50]!r}, which pint does not know.", argument, column
        ) from error
    if zero.magnitude:
        raise InputError(
            f"`{argument}` gives {owner} the unit {text!r}, whose 0 is {zero:~.6g}, so its products and "
            "ratios have no physical meaning. Convert the column to a unit with a true zero, such as K, or "
            "name a unit such as delta_degC if it holds differences.",
            argument,
            column,
        )
    return powers


class Dimensions:
    """The dimensions of the features. Columns with no unit are dimensionless."""

    def __init__(self, units: Mapping[str, str] | Sequence[str | None], target: str | None, encoding: Encoding) -> None:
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
        wanted = {} if target is None else _read_unit(None, target)
        axes = sorted({"", *wanted, *(axis for powers in read.values() for axis in powers)})
        self.features = np.zeros((len(encoding.features), len(axes)))
        for position, feature in enumerate(encoding.features):
            if feature.role == "value":
                self.features[position] = [read.get(names[feature.source], {}).get(axis, 0.0) for axis in axes]
        self.target = None if target is None else np.array([wanted.get(axis, 0.0) for axis in axes[1:]])

    def is_valid(self, term: Term) -> bool:
        return not np.isnan(_dimension(term, self.features)).any()

    def binds(self, features: Sequence[int]) -> bool:
        """Whether powers of these features can give the target's dimension."""
        if self.target is None:
            return False
        own = self.features[list(features), 1:].T
        return bool(np.allclose(own @ np.linalg.lstsq(own, self.target, rcond=None)[0], self.target))

    def matches_target(self, term: Term) -> bool:
        return self.target is None or bool(np.allclose(_dimension(term, self.features)[1:], self.target))

    def monomials(self, features: Sequence[int]) -> list[Term]:
        """The simplest products of powers of the first few features that have the target's dimension."""
        kept = [j for j in features if self.features[j, 1:].any()][:MOST_DIMENSIONED]
        if self.target is None or not kept:
            return []
        powers = _POWERS[np.indices([len(_POWERS)] * len(kept)).reshape(len(kept), -1).T]
        powers = powers[np.isclose(powers @ self.features[kept, 1:], self.target).all(axis=1) & powers.any(axis=1)]
        simplest = np.argsort((np.abs(powers) + (powers != 0) + 2 * (powers % 1)).sum(axis=1), kind="stable")[:40]
        return [product(zip(map(Column, kept), row)) for row in powers[simplest].tolist()]


def _dimension(term: Term, dimensions: Array) -> Array:
    """The term's dimension vector, NaN if invalid. A fitted shift or rate carries its own units."""
    none, invalid = np.zeros(dimensions.shape[1]), np.full(dimensions.shape[1], np.nan)
    if isinstance(term, Column):
        return dimensions[term.position]
    if isinstance(term, Product):
        if not all(reads(base) for base, _ in term.factors):
            return none  # a fitted constant cancels the rest, as in time / 3.2
        return sum((exponent * _dimension(base, dimensions) for base, exponent in term.factors), none)
    if isinstance(term, Call):
        inner, rule = _dimension(term.argument, dimensions), OPERATORS[term.name].units
        if rule == "kept":
            return inner
        has_rate = rule == "rate" and all(abs(weight) != 1 for _, weight in as_sum(term.argument).parts)
        return inner * 0 if rule == "any" or has_rate or np.allclose(inner[1:], 0) else invalid
    first, *others = (_dimension(part, dimensions) for part, _ in term.parts if reads(part))
    # Metres and centimetres can be added only with a fitted coefficient between them.
    compared = slice(0 if all(abs(weight) == 1 for _, weight in term.parts) else 1, None)
    if not all(np.allclose(first[compared], other[compared]) for other in others):
        return invalid
    is_shifted_column = not others and isinstance(term.parts[0][0], Column)
    return first if not term.shift or is_shifted_column or np.allclose(first[1:], 0) else invalid
