"""Fits the constants inside an equation jointly, then snaps them to simple values that the data allow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, finite, round_to_spread, row_dots
from ...families.newton import Fit, solve
from ...terms.complexity import FREE_PRICE, READ_PRICE, SIMPLE_NUMBERS, SIMPLE_POWERS, constant_price, exponent_price
from ...terms.tree import Term
from .parametric import ParametricEquation

MOST_DIGITS = 12
_PLAIN_NUMBERS = (1.0, *(number for number in SIMPLE_NUMBERS if (12 * number) % 1 == 0))
# The sizes that each kind of constant may snap to, and their price.
_SIMPLE = {
    "exponent": (SIMPLE_POWERS, exponent_price),
    "angle": ((1.0, *SIMPLE_NUMBERS), constant_price),
    "scale": (_PLAIN_NUMBERS, constant_price),
    "shift": ((1.0,), constant_price),
    "knot": ((), constant_price),
    "fixed": ((), constant_price),
}
_KINDS = list(_SIMPLE)
_OPTIONS = np.full((len(_SIMPLE), 2 * len(SIMPLE_POWERS) + 1), np.inf)
_OPTION_PRICES = np.zeros(_OPTIONS.shape)
for _row, (_sizes, _price) in enumerate(_SIMPLE.values()):
    # Zero removes a part, which refunds its price.
    _OPTIONS[_row, : 2 * len(_sizes) + 1] = [0, *_sizes, *(-size for size in _sizes)]
    _OPTION_PRICES[_row, : 2 * len(_sizes) + 1] = [
        -READ_PRICE - 1,
        *map(_price, _OPTIONS[_row, 1 : 2 * len(_sizes) + 1]),
    ]


def _rows(kinds: Array) -> list[int]:
    return [_KINDS.index(kind) for kind in kinds.tolist()]


class Target:
    """A weighted least-squares problem: the outcome itself if Gaussian, else its working response."""

    def __init__(self, columns: Array, base: Array, fit: Fit) -> None:
        self.columns, self.n = columns, columns.shape[1]
        self.root = np.sqrt(np.maximum(fit.at.weight, 1e-6))
        outcome = fit.outcome
        y = outcome.y - outcome.offset if outcome.quadratic else fit.eta[0] + fit.residual[0] / self.root**2
        self.y = y / (np.abs(y).max() or 1.0)
        self.base = np.linalg.qr((base * self.root).T)[0].T
        self.response = self.project(self.y[None])[0]
        self.total = float(self.response @ self.response)

    def project(self, values: Array) -> Array:
        """Weighted values without the intercept and the required terms."""
        weighted = values * self.root
        return weighted - (weighted @ self.base.T) @ self.base

    def nats(self, rss: Array | float) -> Array:
        return self.n / 2 * np.log(np.maximum(rss, 0) + 1e-13 * self.total)


class Solved(NamedTuple):
    """The best outer coefficients for one vector of inner constants."""

    constants: Array
    coef: Array
    span: Array  # the projected terms, at unit length
    residual: Array
    rss: float


def solve_outer(equation: ParametricEquation, target: Target, constants: Array) -> Solved | None:
    values = equation.values(constants)
    sizes = np.abs(values).max(axis=1)
    if not (np.isfinite(sizes).all() and sizes.min() > 1e-280):
        return None
    span = target.project(values / sizes[:, None])
    lengths = np.sqrt(row_dots(span, span)) + 1e-12
    span /= lengths[:, None]
    coef = solve(span @ span.T, span @ target.response)
    residual = target.response - coef @ span
    return Solved(constants, coef / lengths / sizes, span, residual, float(residual @ residual))


def tangents(equation: ParametricEquation, target: Target, at: Solved, free: Array) -> tuple[Array, Array]:
    """Slopes in the free constants beyond the terms' own span, at unit length or zero, and their lengths."""
    slopes = finite(equation.derivatives(at.constants, at.coef)[free])
    whole = np.sqrt(row_dots(slopes, slopes))
    slopes = target.project(slopes)
    slopes -= solve(at.span @ at.span.T, at.span @ slopes.T).T @ at.span
    lengths = np.sqrt(row_dots(slopes, slopes))
    useful = (lengths > 1e-7 * whole) & np.isfinite(lengths)
    lengths = np.where(useful, lengths, 1 / (np.abs(at.constants[free]) + 1e-30))
    return np.where(useful[:, None], slopes / lengths[:, None], 0.0), lengths


def descend(
    equation: ParametricEquation, target: Target, constants: Array, free: Array, steps: int = 25
) -> Solved | None:
    """Levenberg-Marquardt on the free constants, with the outer coefficients solved at each step."""
    best = solve_outer(equation, target, constants)
    if best is None or not free.any():
        return best
    damping, step = 1e-4, np.zeros(len(constants))
    for _ in range(steps):
        slopes, lengths = tangents(equation, target, best, free)
        gram, gradient = slopes @ slopes.T, slopes @ best.residual
        identity = np.eye(len(gram))
        for _ in range(7):
            step[free] = solve(gram + damping * identity, gradient) / lengths
            trial = solve_outer(equation, target, equation.moved(best.constants, step, free))
            if trial is not None and trial.rss <= best.rss:
                break
            damping *= 12
        else:
            equation.values(best.constants)
            break
        gained = target.nats(best.rss) - target.nats(trial.rss)
        best, damping = trial, max(damping / 20, 1e-10)
        if gained < 0.05:
            break
    return best


class _Belief:
    """A normal approximation to what the data say of the constants, narrowed as they are fixed."""

    def __init__(self, equation: ParametricEquation, target: Target, at: Solved, free: Array) -> None:
        slopes, lengths = tangents(equation, target, at, free)
        noise = (at.rss + 1e-13 * target.total) / target.n
        self.slots = np.flatnonzero(free)
        self.mean = at.constants[free].copy()
        # A broad prior keeps directions that the data leave open from moving without bound.
        breadth = np.where(equation.kinds[free] == "exponent", 3.0, 3 * np.abs(self.mean) + 1e-300)
        breadth[self.mean == 0] = 3.0
        prior = np.clip(noise / (breadth * lengths) ** 2, 1e-12, 1e12)
        inverse = solve(slopes @ slopes.T + np.diag(prior), np.eye(len(prior)))
        self.covariance = noise * inverse / lengths / lengths[:, None]
        self.open = np.ones(len(prior), dtype=bool)

    def variance(self) -> Array:
        return np.maximum(np.diag(self.covariance), 1e-300)

    def fix(self, index: int, value: float) -> None:
        loading = self.covariance[index] / self.variance()[index] * self.open
        self.mean += loading * (value - self.mean[index])
        self.covariance -= np.outer(loading, self.covariance[index])
        self.mean[index], self.open[index] = value, False


def _snaps(
    equation: ParametricEquation, target: Target, at: Solved, free: Array, most: int
) -> tuple[Array, Array, float]:
    """Constants after up to `most` snaps, the surest first; which stay free; and the misfit allowed."""
    belief = _Belief(equation, target, at, free)
    is_exponent = (equation.kinds[free] == "exponent").astype(int)
    options, prices = _OPTIONS[_rows(equation.kinds[free])], _OPTION_PRICES[_rows(equation.kinds[free])]
    stay, allowed = FREE_PRICE + 1.0 + is_exponent, 0.0
    for _ in range(most):
        costs = prices + (options - belief.mean[:, None]) ** 2 / (2 * belief.variance()[:, None])
        best, second = np.partition(costs, 1, axis=1)[:, :2].T
        margin = np.where(belief.open & (best < stay), np.minimum(second, stay) - best, -1.0)
        index = int(margin.argmax())
        if not margin[index] >= 0:
            break
        option = int(costs[index].argmin())
        allowed += min(stay[index] - prices[index, option], costs[index, option] - prices[index, option] + 2)
        belief.fix(index, options[index, option])
    step = np.zeros(len(free))
    step[free] = belief.mean - at.constants[free]
    still_free = free.copy()
    still_free[free] = belief.open
    constants = equation.moved(at.constants, step, still_free)
    constants[belief.slots[~belief.open]] = belief.mean[~belief.open]
    return constants, still_free, allowed


def snap(equation: ParametricEquation, target: Target, at: Solved, free: Array) -> list[Term]:
    """The terms with constants made simple where that pays, and the rest rounded to their precision."""
    most = int(free.sum())
    while most and free.any():
        constants, still_free, allowed = _snaps(equation, target, at, free, most)
        taken = int(free.sum() - still_free.sum())
        if not taken:
            break
        trial = descend(equation, target, constants, still_free, steps=8)
        if trial is not None and target.nats(trial.rss) - target.nats(at.rss) <= allowed + 1:
            at, free = trial, still_free
        else:
            # The normal approximation did not hold that far.
            most = taken // 2
            equation.values(at.constants)
    return equation.terms(at.constants)


def rounded(terms: Sequence[Term], target: Target) -> list[Term]:
    """The terms with each inner constant cut to the digits that the data determine."""
    equation = ParametricEquation(terms, target.columns)
    constants = _rounded_to_errors(equation, target)
    # Tidying can leave long constants where there is no slope to judge them by, so these are cut by trial.
    for slot in np.flatnonzero(_is_long(constants) & ~_is_simple(equation)):
        if (at := solve_outer(equation, target, constants)) is None:
            break
        whole = constants[slot]
        for digits in range(2, MOST_DIGITS + 1):
            constants[slot] = float(f"{whole:.{digits}g}")
            trial = solve_outer(equation, target, constants)
            if trial is not None and target.nats(trial.rss) - target.nats(at.rss) < 0.5:
                break
    return list(terms) if (constants == equation.start).all() else equation.terms(constants)


def _is_long(constants: Array) -> Array:
    return np.array([float(f"{value:.{MOST_DIGITS}g}") != value for value in constants.tolist()], dtype=bool)


def _rounded_to_errors(equation: ParametricEquation, target: Target) -> Array:
    free = unsnapped(equation)
    at = solve_outer(equation, target, equation.start) if free.any() else None
    if at is None:
        return equation.start.copy()
    belief = _Belief(equation, target, at, free)
    slopes, lengths = tangents(equation, target, at, free)
    # Rounding within the error given all other constants is safe however they are correlated.
    errors = np.sqrt((at.rss + 1e-13 * target.total) / target.n) / lengths
    errors = np.where(slopes.any(axis=1), errors, 0.01 * np.abs(belief.mean))
    constants = at.constants.copy()
    for slot, value, error in zip(belief.slots, belief.mean, errors):
        constants[slot] = round_to_spread(value, min(error, abs(value) / 10), 1)
    return constants


def _is_simple(equation: ParametricEquation) -> Array:
    return (_OPTIONS[_rows(equation.kinds)] == equation.start[:, None]).any(axis=1)


def unsnapped(equation: ParametricEquation) -> Array:
    """The adjustable constants that are not at a simple value."""
    return equation.adjustable & ~_is_simple(equation)
