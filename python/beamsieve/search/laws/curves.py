"""Seeds that replace all of a column's own terms by one curve with a fitted constant."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ...base.arrays import Array, round_to_spread
from ...terms.evaluate import evaluate_all
from ...terms.operators import OPERATORS
from ...terms.tree import Call, Column, Term, affine, power, reads
from ..kernel import Projection, single_gains, unit_rows
from ..space import Space
from .constants import Target

MOST_COLUMNS = 3


def _curves(x: Column, values: Array, low: float) -> Iterator[Term]:
    high = float(values.max())
    width = high - low
    for exponent in (-1.5, -0.7, 0.3, 0.7, 1.4, 2.6):
        yield power(x, exponent)
    for reach in (0.05, 0.15, 0.4, 1.0, 3.0):
        for shifted in (affine(x, 1, reach * width - low), affine(x, -1, high + reach * width)):
            yield from (Call("log", shifted), power(shifted, -1))
        yield from (Call("exp", affine(x, sign / (2 * reach * width))) for sign in (1, -1))
    for knot in np.quantile(values, np.linspace(0.1, 0.9, 9)).tolist():
        centred = affine(x, 1, -knot)
        yield power(centred, 2)
        yield from (bend for operator in OPERATORS.values() for bend in operator.bends(centred, width))


def _best_step(x: Column, target: Target, fit: Projection) -> Term:
    """The best jump of all. It has no slope to follow, so every gap between values is scored."""
    order = np.argsort(target.columns[x.position], kind="stable")
    values, root = target.columns[x.position][order], target.root[order]
    sums = np.cumsum(np.vstack([fit.residual, fit.basis])[:, order] * root, axis=1)[:, :-1]
    spread = np.cumsum(root**2)[:-1] - (sums[1:] ** 2).sum(axis=0)
    gap = int((sums[0] ** 2 / np.maximum(spread, 1e-6) * (values[1:] > values[:-1])).argmax())
    low, high = values[gap : gap + 2].tolist()
    # The shortest number well inside the gap.
    knots = (round_to_spread((low + high) / 2, high - low, digits) for digits in range(-3, 4))
    knot = next((k for k in knots if abs(2 * k - low - high) < 0.99 * (high - low)), low)
    return Call("step", affine(x, 1, -knot))


def single_curves(space: Space, target: Target, terms: Sequence[Term]) -> Iterator[list[Term]]:
    owners = [reads(term)[0] if len(set(reads(term))) == 1 else None for term in terms]
    for feature, count in Counter(owner for owner in owners if owner is not None).most_common(MOST_COLUMNS):
        own = [term for term, owner in zip(terms, owners) if owner == feature]
        if count < 2 and not (isinstance(own[0], Call) and own[0].name == "step"):
            continue
        rest = [term for term, owner in zip(terms, owners) if owner != feature]
        span = target.project(unit_rows(evaluate_all(rest, target.columns, target.n), np.float64))
        fit = Projection.onto(np.concatenate([target.base, span]), np.ones(target.n), target.response[None])
        x = Column(feature)
        shapes = [*_curves(x, target.columns[feature], space.domain.lowest(x)), _best_step(x, target, fit)]
        curves, values = space.build(shapes)
        if curves:
            gains = single_gains(unit_rows(values * target.root, np.float64), fit)
            best = np.argsort(-gains, kind="stable")[:2]
            yield from ([*rest, curves[row]] for row in best)
