"""Atoms: the one-column terms that products are made from."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...base.arrays import Array, round_to_spread, row_dots, standardise
from ...terms.tree import Call, Column, Product, Sum, Term, reads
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
    each = zip(map(Column, continuous), ordered, _spreads(ordered))
    return [atom for x, values, spread in each for atom in _transforms(space, x, values, spread)]


def curves(space: Space, features: Sequence[int]) -> list[Term]:
    """A small basis for each feature's effect: hinges, and its logarithm and root where they reduce its skew."""
    continuous = [j for j in features if space.is_continuous[j]]
    ordered = np.sort(space.rows[continuous], axis=1)
    tamed, values = space.build(term for x in map(Column, continuous) for term in (Call("log", x), _raised(x, 0.5)))
    skews = dict(zip(continuous, _skews(ordered)))
    found = [term for term, skew in zip(tamed, _skews(values)) if abs(skew) < skews[reads(term)[0]]]
    hinges = (
        Call("hinge", Sum(((Column(j), -1.0),), knot))
        for j, own, spread in zip(continuous, ordered, _spreads(ordered))
        for knot in _knots(own, spread, KNOT_QUANTILES[1:-1])
        if own[0] < knot < own[-1]
    )
    places = {j: place for place, j in enumerate(continuous)}
    return sorted([*found, *filter(space.admits, hinges)], key=lambda term: places[reads(term)[0]])


def _skews(values: Array) -> Array:
    scaled = standardise(values)[0]
    return row_dots(scaled * scaled, scaled)


def _raised(base: Term, exponent: float) -> Term:
    return Product(((base, exponent),))


def _spreads(ordered: Array) -> list[float]:
    return standardise(ordered)[2].tolist()


def _knots(ordered: Array, spread: float, quantiles: Sequence[float]) -> list[float]:
    knots = []
    for value in [ordered.item(int(q * len(ordered))) for q in quantiles]:
        short = round_to_spread(value, spread, 2)
        # A knot a rounding error below a tied value would put all those rows on the wrong side.
        knots.append(value if abs(short - value) <= 1e-12 * abs(value) else short)
    return list(dict.fromkeys(knots))


def _transforms(space: Space, x: Column, ordered: Array, spread: float) -> Iterator[Term]:
    low, (first, middle, high) = space.domain.lowest(x), ordered[[0, len(ordered) // 2, -1]].tolist()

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

    for knot in _knots(ordered, spread, KNOT_QUANTILES):
        if first <= knot < high:
            yield Call("step", shifted(knot))
        if first < knot < high:
            yield from (Call("hinge", shifted(knot)), Call("hinge", shifted(knot, -1.0)))
