"""Splines as ordinary terms. Each basis has the span of R's function of that name, beside an intercept."""

from collections.abc import Sequence

import numpy as np

from ..base.arrays import Array, round_to_spread
from .tree import Call, Product, Sum, Term, affine, as_sum, children, power, total

MAX_PIECES = 30
# The outer quantile of the knots of a restricted cubic spline, by their number (Harrell, 2015).
_OUTER = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05}


def _beyond(x: Term, knot: float, degree: float) -> Term:
    return power(Call("hinge", affine(x, 1.0, -knot)), degree)


def piece(x: Term, first: float, second: float, last: float) -> Term:
    """The cubic spline with these knots that is 0 up to the first and straight from the last."""
    weights = np.array([last - second, first - last, second - first]) / (last - second) / (last - first) ** 2
    return Sum(tuple((_beyond(x, knot, 3), weight) for knot, weight in zip((first, second, last), weights.tolist())))


def as_piece(term: Term) -> tuple[Term, list[float]] | None:
    """The argument and the knots of a term that `piece` made."""
    if not isinstance(term, Sum) or len(term.parts) != 3:
        return None
    calls = [part.factors[0][0] for part in children(term) if isinstance(part, Product) and part.factors]
    insides = [as_sum(call.argument) for call in calls if isinstance(call, Call)]
    knots = [0.0 - inside.shift for inside in insides]
    if len(knots) != 3 or not knots[0] < knots[1] < knots[2]:
        return None
    return (x, knots) if piece(x := total(insides[0].parts), *knots) == term else None


def _quantiles(values: Array, shares: Array) -> list[float]:
    return [round_to_spread(knot, np.ptp(values), 12) for knot in np.quantile(values, shares)]


def _count(name: str, value: Sequence[float], least: int) -> int:
    if len(value) != 1 or value[0] % 1 or not least <= value[0] <= MAX_PIECES:
        raise ValueError(f"`{name}` must be one whole number from {least} to {MAX_PIECES}")
    return int(value[0])


def _rising(knots: Sequence[float]) -> Sequence[float]:
    if len(knots) > MAX_PIECES + 1:
        raise ValueError(f"it has more than {MAX_PIECES + 1} knots")
    if (np.diff(knots) <= 0).any():
        raise ValueError("its knots must differ and lie inside the data's range. Ask for fewer, or give them")
    return knots


def _natural(x: Term, knots: Sequence[float]) -> list[Term]:
    return [x, *(piece(x, knot, *knots[-2:]) for knot in _rising(knots)[:-2])]


def _knots(values: Array, count: int, inner: Sequence[float] | None, ends: Sequence[float] | None) -> list[float]:
    if ends is not None and len(ends) != 2:
        raise ValueError("`Boundary.knots` must be two numbers")
    low, high = _quantiles(values, np.array([0, 1])) if ends is None else sorted(ends)
    if inner is None and len(inside := values if ends is None else values[(values >= low) & (values <= high)]):
        inner = _quantiles(inside, np.linspace(0, 1, count + 2)[1:-1])
    return [low, *sorted(inner or ()), high]


def ns(
    x: Term,
    values: Array,
    df: Sequence[float] = (1,),
    knots: Sequence[float] | None = None,
    *,
    Boundary_knots: Sequence[float] | None = None,
) -> list[Term]:
    return _natural(x, _knots(values, _count("df", df, 1) - 1, knots, Boundary_knots))


def rcs(x: Term, values: Array, parms: Sequence[float] = (5,)) -> list[Term]:
    """`parms` are the knots, or their number."""
    if len(parms) < 3:
        outer = _OUTER.get(count := _count("parms", parms, 3), 0.025)
        parms = _quantiles(values, np.linspace(outer, 1 - outer, count))
    return _natural(x, sorted(parms))


def poly(x: Term, values: Array, degree: Sequence[float] = (1,), *, raw: Sequence[float] = (0,)) -> list[Term]:
    if (highest := _count("degree", degree, 1)) >= len(np.unique(values)):
        raise ValueError("`degree` must be less than the number of distinct values")
    centred = x if any(raw) else affine(x, 1.0, -round_to_spread(values.mean(), values.std(), 1))
    return [x, *(power(centred, exponent) for exponent in range(2, highest + 1))]


def bs(
    x: Term,
    values: Array,
    df: Sequence[float] | None = None,
    knots: Sequence[float] | None = None,
    degree: Sequence[float] = (3,),
) -> list[Term]:
    order = _count("degree", degree, 1)
    inner = _rising(_knots(values, _count("df", df or degree, order) - order, knots, None))[1:-1]
    return [*poly(x, values, degree), *(_beyond(x, knot, order) for knot in inner)]


BASES = {basis.__name__: basis for basis in (ns, rcs, bs, poly)}
