"""Atoms: the one-column terms that products are made from."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from ...base.arrays import Array, round_to_spread, standardise
from ...terms.tree import Call, Column, Product, Sum, Term
from ..space import Space

KNOT_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


def basic_atoms(space: Space, features: Sequence[int]) -> list[Term]:
    """Each feature, and its reciprocal where zero is a meaningful origin."""
    divisors = [j for j in features if space.is_continuous[j] and not space.is_far_from_zero[j]]
    return [*map(Column, features), *(_raised(Column(j), -1.0) for j in divisors)]


def transforms(space: Space, features: Sequence[int]) -> list[Term]:
    """Curves and thresholds of each feature. Constants follow its scale, so units do not matter."""
    continuous = [j for j in features if space.is_continuous[j]]
    ordered = np.sort(space.rows[continuous], axis=1)
    return [atom for j, values in zip(continuous, ordered) for atom in _transforms(space, Column(j), values)]


def curves(space: Space, features: Sequence[int]) -> list[Term]:
    """A small basis for each feature's effect: hinges, and its logarithm and root where they reduce its skew."""
    found: list[Term] = []
    for j in (j for j in features if space.is_continuous[j]):
        x, ordered = Column(j), np.sort(space.rows[j])
        tamed, values = space.build([Call("log", x), _raised(x, 0.5)])
        skews = (standardise(np.vstack([ordered, values]))[0] ** 3).sum(axis=1)
        found += compress(tamed, np.abs(skews[1:]) < skews[0])
        knots = (knot for knot in _knots(ordered, KNOT_QUANTILES[1:-1]) if ordered[0] < knot < ordered[-1])
        found += space.build(Call("hinge", Sum(((x, -1.0),), knot)) for knot in knots)[0]
    return found


def _raised(base: Term, exponent: float) -> Term:
    return Product(((base, exponent),))


def _spread(ordered: Array) -> float:
    width = ordered[-1] - ordered[0]
    return float((ordered / width).std() * width)


def _knots(ordered: Array, quantiles: Sequence[float]) -> list[float]:
    spread, knots = _spread(ordered), []
    for value in (float(ordered[int(q * len(ordered))]) for q in quantiles):
        short = round_to_spread(value, spread, 2)
        # A knot a rounding error below a tied value would put all those rows on the wrong side.
        knots.append(value if abs(short - value) <= 1e-12 * abs(value) else short)
    return list(dict.fromkeys(knots))


def _transforms(space: Space, x: Column, ordered: Array) -> Iterator[Term]:
    low, high, middle = space.domain.lowest(x), ordered[-1], ordered[len(ordered) // 2]
    spread = _spread(ordered)

    def shifted(origin: float, sign: float = 1.0) -> Term:
        return Sum(((x, sign),), -sign * origin) if origin or sign < 0 else x

    centred = shifted(round_to_spread(middle, spread, 1))
    if centred != x:
        yield _raised(centred, 2.0)
    if space.is_far_from_zero[x.position]:
        yield centred
    else:
        yield from (_raised(x, 2.0), _raised(x, 0.5))
        if low > 0:
            unit = float(f"1e{-int(np.floor(np.log10(middle) + 1e-9))}")
            yield Call("log", x if unit == 1 else Sum(((x, unit),)))
        if low < 0 < high:
            yield Call("abs", x)
        gap = max(middle - low, spread / 2) / 2
        if low < gap and (lifted := shifted(round_to_spread(low - gap, gap, 1))) != x:
            yield from (Call("log", lifted), _raised(lifted, -1.0))
        yield Call("exp", Sum(((x, -round_to_spread(1 / spread, 1 / spread, 1)),)))

    for knot in _knots(ordered, KNOT_QUANTILES):
        if ordered[0] <= knot < high:
            yield Call("step", shifted(knot))
        if ordered[0] < knot < high:
            yield from (Call("hinge", shifted(knot)), Call("hinge", shifted(knot, -1.0)))
