"""Rewrites that keep a term's values, up to a scale, and make it cheaper to describe."""

import math
from collections.abc import Callable, Sequence

from ...terms.complexity import price
from ...terms.operators import OPERATORS
from ...terms.tree import (
    ONE,
    Call,
    Column,
    Product,
    Sum,
    Term,
    affine,
    as_sum,
    factors_of,
    power,
    product,
    times,
    total,
)

IsPositive = Callable[[Term], bool]


def tidy_terms(terms: Sequence[Term], positive: IsPositive) -> list[Term]:
    """Simplest forms of an equation's terms, whose scales the coefficients will absorb."""
    tidied = []
    for term in terms:
        simple = _tidy(term, positive)[0]
        while isinstance(simple, Sum) and len(simple.parts) == 1:
            simple = simple.parts[0][0]
        if isinstance(simple, Call) and simple.name == "log":
            inner, scale = _without_scale(simple.argument)
            simple = Call("log", inner) if scale > 0 else simple
        tidied.append(simple)
    return [term for term in dict.fromkeys(tidied) if term != ONE and as_sum(term).parts]


def _tidy(term: Term, positive: IsPositive) -> tuple[Term, float]:
    """A term and a scale whose product is `term`."""
    if isinstance(term, Column):
        return term, 1.0
    if isinstance(term, Call):
        argument = affine(*_tidy(term.argument, positive))
        is_power = isinstance(argument, Product) and all(positive(base) for base, _ in argument.factors)
        if term.name == "log" and is_power and argument != ONE:
            return _log_without_power(argument)
        return _tidy_call(term.name, argument)
    if isinstance(term, Sum):
        parts = [(*_tidy(part, positive), weight) for part, weight in term.parts if weight]
        return _without_scale(total([(part, scale * weight) for part, scale, weight in parts], term.shift))

    factors: list[tuple[Term, float]] = []
    scale = 1.0
    for raw, exponent in term.factors:
        if exponent == 0:
            continue
        base, size = _tidy(raw, positive)
        if size < 0 and exponent % 1:
            base, size = affine(base, -1.0), -size
        scale *= size**exponent
        inner = factors_of(base)
        if isinstance(base, Call) and base.name == "exp":
            factors.append((Call("exp", affine(base.argument, exponent)), 1.0))
        elif all(positive(part) for part, _ in inner):
            factors += [(part, own * exponent) for part, own in inner]
        else:
            factors.append((base, exponent))
    return _cleared(product(factors), positive), scale


def _tidy_call(name: str, argument: Term) -> tuple[Term, float]:
    inner = as_sum(argument)
    if not inner.parts or argument == ONE:
        return ONE, 1.0
    if name == "exp" and abs(inner.shift) < 30:
        return Call(name, total(inner.parts)), math.exp(inner.shift)
    if OPERATORS[name].parity and inner.parts[0][1] < 0:
        return Call(name, affine(argument, -1.0)), float(OPERATORS[name].parity)
    return Call(name, argument), 1.0


def _log_without_power(argument: Term) -> tuple[Term, float]:
    """A logarithm's exponents share a scale, which no snap can settle, so the cheapest is taken out."""
    factors = factors_of(argument)
    divisors = [1.0, *(abs(exponent) for _, exponent in factors)]
    options = [(Call("log", product((base, e / d) for base, e in factors)), d) for d in divisors]
    return min(options, key=lambda option: round(price(option[0]), 6))


def _without_scale(term: Term) -> tuple[Term, float]:
    """A sum divided by whichever of its constants leaves it cheapest."""
    if not isinstance(term, Sum):
        return term, 1.0
    if not term.parts:
        return ONE, term.shift
    if len(term.parts) == 1 and not term.shift:
        return term.parts[0]
    divisors = [abs(weight) for _, weight in term.parts]
    if term.shift:
        is_shifted_column = len(term.parts) == 1 and isinstance(term.parts[0][0], Column)
        divisors.insert(len(divisors) if is_shifted_column else 0, abs(term.shift))
    options = [(Sum(tuple((p, w / d) for p, w in term.parts), term.shift / d), d) for d in divisors]
    return min(options, key=lambda option: round(price(option[0]), 6))


def _cleared(term: Term, positive: IsPositive) -> Term:
    """Moves column powers into or out of sums where that is cheaper: x * (1 + z / x) is x + z."""
    for base, exponent in factors_of(term):
        if not isinstance(base, Sum):
            continue
        moves = {pair for part, _ in base.parts for pair in factors_of(part) if isinstance(pair[0], Column)}
        for column, own in sorted(moves):
            if not positive(column) and (exponent % 1 or own % 1):
                continue
            divisor = power(column, -own)
            inner = total([(times(part, divisor), w) for part, w in (*base.parts, (ONE, base.shift))])
            rewritten = product([(term, 1), (base, -exponent), (inner, exponent), (column, own * exponent)])
            if price(rewritten) < price(term) - 1e-9:
                return _cleared(rewritten, positive)
    return term


def loosen(term: Term, columns: Sequence[Column]) -> Term:
    """The same values with more constants to adjust: each of `columns` joins each product, to the power 0."""
    factors = [(_loosen_inside(base, columns), exponent) for base, exponent in factors_of(term)]
    present = {base for base, _ in factors}
    return Product((*factors, *((column, 0.0) for column in columns if column not in present)))


def _loosen_inside(term: Term, columns: Sequence[Column]) -> Term:
    if isinstance(term, Sum):
        return Sum(tuple((loosen(part, columns), weight) for part, weight in term.parts), term.shift)
    if isinstance(term, Call) and OPERATORS[term.name].fits_rate:
        return Call(term.name, _loosen_inside(as_sum(term.argument), columns))
    return term
