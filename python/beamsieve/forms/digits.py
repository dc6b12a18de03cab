"""How many digits of its inner constants an equation prints."""

from collections.abc import Callable

import numpy as np

from ..terms.complexity import SIMPLE_NUMBERS, SIMPLE_POWERS
from ..terms.tree import Call, Column, Product, Sum, Term
from .fitting import Fitted

MIN_DIGITS = 4
TOLERANCE = 4e-4  # of the target's SD, and under relative errors of its value too


def _with_fitted_numbers(term: Term, change: Callable[[float], float]) -> Term:
    """Changes the numbers that are too long to have been chosen, and are not simple ones such as pi."""

    def own(number: float) -> float:
        is_chosen = float(f"{number:.10g}") == number or abs(number) in (*SIMPLE_NUMBERS, *SIMPLE_POWERS)
        return number if is_chosen else change(number)

    if isinstance(term, Column):
        return term
    if isinstance(term, Call):
        return Call(term.name, _with_fitted_numbers(term.argument, change))
    pairs = tuple((_with_fitted_numbers(child, change), own(number)) for child, number in term[0])
    return Product(pairs) if isinstance(term, Product) else Sum(pairs, own(term.shift))


def rounded(term: Term, digits: int) -> Term:
    """With 0 `digits`, the term as it is."""
    return _with_fitted_numbers(term, lambda number: float(f"{number:.{digits}g}")) if digits else term


def outline(term: Term) -> Term:
    """What two fits of one form have in common: all but the sizes of their constants."""
    return _with_fitted_numbers(term, lambda number: float(np.copysign(np.inf, number)))


def inner_digits(fitted: Fitted) -> int:
    sample, (terms, slopes, _) = fitted.sample, fitted.equation
    limit = TOLERANCE * np.minimum(fitted.mean if fitted.is_relative else np.inf, sample.outcome.y.std())
    for digits in range(MIN_DIGITS, 16):
        changed = [place for place, term in enumerate(terms) if rounded(term, digits) != term]
        exact, short = (sample.values([rounded(terms[place], each) for place in changed]) for each in (0, digits))
        if (np.abs(np.take(slopes, changed) @ (short - exact)) <= limit).all():
            return digits
    return 0
