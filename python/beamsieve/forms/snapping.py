"""Gives constants simple values where the rows cannot tell the difference, and takes them back where they can."""

import math

import numpy as np
from scipy.special import stdtrit

from ..base.arrays import row_dots
from ..terms.complexity import SIMPLE_POWERS, exponent_price
from .fitting import Fitted
from .form import EXPONENT, PHASE, SCALE

LEVEL = 0.01  # of the test that tells a constant from its simple value
CHOICE_PRICE = 1.5  # nats, for a constant to be simple at all
_POWERS = np.array([0, *(sign * power for power in (*SIMPLE_POWERS, *range(7, 13)) for sign in (1, -1))])
# For each kind: the simple values, their prices, and the width of the range that a free constant comes from.
_SIMPLE = {
    EXPONENT: (_POWERS, np.array([exponent_price(power) if power else -CHOICE_PRICE for power in _POWERS]), 4.0),
    SCALE: (np.array([1.0, -1.0]), np.array([3.5, 3.5]), 6.0),
    PHASE: (np.array([0.0]), np.array([0.0]), 2 * math.pi),
}


def _differs(simple: Fitted, free: Fitted, level: float) -> bool:
    """The F test of one constant. Error below rounding is no evidence."""
    rounding = 1e-20 * float(((free.sample.outcome.y * free.root) ** 2).sum())
    limit = stdtrit(free.freedom, level / 2) ** 2 / free.freedom
    return not simple.deviance - free.deviance <= limit * free.deviance + rounding


def _freed(fitted: Fitted) -> Fitted | None:
    """The fit with the fixed exponent that the rows most doubt set free, if they reject its value."""
    form = fitted.form
    fixed = [index for index, each in enumerate(form.constants) if each.kind == EXPONENT and not each.is_free]
    if not fixed or fitted.freedom < 4:
        return None
    design, slopes = fitted.slopes[form.free] * fitted.root, fitted.slopes[fixed] * fitted.root
    slopes -= slopes @ design.T @ np.nan_to_num(fitted.inverse, posinf=0) @ design
    gains = np.nan_to_num((slopes @ fitted.residual) ** 2 / row_dots(slopes, slopes))
    if not gains.max() > 2 * fitted.variance:
        return None
    free = Fitted.of(form.changed(fixed[gains.argmax()], is_free=True), fitted.sample, fitted.is_relative)
    return free if _differs(fitted, free, LEVEL / 10) else None


def snapped(fitted: Fitted, kinds: tuple[str, ...] = (EXPONENT, SCALE, PHASE)) -> tuple[Fitted, float]:
    """The fit, and the price of the simple values that it gained.

    A constant is snapped if it is so close to a simple value, and so well known, that chance is the less likely
    reason (a Bayes factor), and an F test does not reject that value.
    """
    while (free := _freed(fitted)) is not None:
        fitted = free
    price, refused = 0.0, set()
    while True:
        offers = []
        for index, variance in zip(fitted.form.free, fitted.inverse.diagonal()):
            _, kind, value, _ = fitted.form.constants[index]
            if kind in kinds and index not in refused and np.isfinite(variance):
                values, prices, width = _SIMPLE[kind]
                variance = variance * fitted.variance + 1e-20
                costs = prices + CHOICE_PRICE + (values - value) ** 2 / (2 * variance)
                odds = np.log(width / np.sqrt(2 * np.pi * variance)) - costs
                offers.append((odds.max(), index, float(values[odds.argmax()]), float(prices[odds.argmax()])))
        if not offers or not max(offers)[0] > 0:
            return fitted, price
        _, index, value, own = max(offers)
        simple = Fitted.of(fitted.form.changed(index, value=value, is_free=False), fitted.sample, fitted.is_relative)
        if _differs(simple, fitted, LEVEL) or simple.has_lost_a_term:
            refused.add(index)
        else:
            fitted, price = simple, price + own
