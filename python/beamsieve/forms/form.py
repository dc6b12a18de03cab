"""A form is a term in which some leaves are constants, held as features past those of any table."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, finite, to_power
from ..terms.evaluate import Columns
from ..terms.operators import OPERATORS, arguments_of
from ..terms.tree import Call, Column, Product, Sum, Term, as_sum, children, choice, factors_of, reads, split_scale

FIRST = 1 << 30  # the position of a form's first constant
INTERCEPT = "(Intercept)"
# The kinds of constant that are treated apart. A scale may be snapped to 1, and a phase to 0.
COEFFICIENT, EXPONENT, SCALE, PHASE = "coefficient", "exponent", "scale", "phase"


class Constant(NamedTuple):
    name: str  # "" for a coefficient, which is named after its term
    kind: str
    value: float
    is_free: bool = True


class Equation(NamedTuple):
    terms: list[Term]
    slopes: list[float]
    intercept: float


def leaf(index: int) -> Column:
    return Column(FIRST + index)


class Form(NamedTuple):
    tree: Term
    constants: tuple[Constant, ...]

    @classmethod
    def of_terms(cls, terms: Sequence[Term], inner: Sequence[Constant], has_intercept: bool) -> "Form":
        """Gives a coefficient to each of `terms`, which hold the `inner` constants. Any intercept comes last."""
        parts: list[Term] = [Product(((leaf(len(inner) + i), 1.0), (term, 1.0))) for i, term in enumerate(terms)]
        parts += [leaf(len(inner) + len(terms))] * has_intercept
        outer = [Constant("", COEFFICIENT, 1.0)] * len(terms) + [Constant(INTERCEPT, COEFFICIENT, 0.0)] * has_intercept
        return cls(Sum(tuple((part, 1.0) for part in parts)), (*inner, *outer))

    @property
    def values(self) -> Array:
        return np.array([constant.value for constant in self.constants])

    @property
    def free(self) -> list[int]:
        return [index for index, constant in enumerate(self.constants) if constant.is_free]

    @property
    def features(self) -> list[int]:
        return sorted({j for j in reads(self.tree) if j < FIRST})

    @property
    def has_intercept(self) -> bool:
        return any(constant.name == INTERCEPT for constant in self.constants)

    @property
    def n_inner(self) -> int:
        return sum(constant.is_free and constant.kind != COEFFICIENT for constant in self.constants)

    def with_coefficients(self, outer: Sequence[float] | Array) -> "Form":
        """For a form `of_terms`."""
        return self.at([*self.values[: len(self.constants) - len(outer)], *outer])

    def at(self, values: Iterable[float]) -> "Form":
        pairs = zip(self.constants, map(float, values))
        return Form(
            self.tree, tuple([Constant(name, kind, value, is_free) for (name, kind, _, is_free), value in pairs])
        )

    def changed(self, index: int, **fields: Any) -> "Form":
        constants = list(self.constants)
        constants[index] = constants[index]._replace(**fields)
        return Form(self.tree, tuple(constants))

    def leaves(self, columns: Columns) -> dict[int, Any]:
        """The value of each feature and constant that the form reads, by position."""
        return {j: columns[j] for j in self.features} | dict(enumerate(self.values, FIRST))

    def slopes(self, columns: Columns, n_rows: int) -> tuple[Array, Array]:
        """The form's values, and its (constants, rows) slopes in every constant."""
        value, found = with_slopes(self.tree, self.leaves(columns))
        slopes = np.zeros((len(self.constants), n_rows))
        for position, slope in found.items():
            slopes[position - FIRST] = slope
        return value + np.zeros(n_rows), finite(slopes)

    def linear(self) -> list[int]:
        """Free constants in which the form is jointly linear, so that least squares can solve them."""
        if outer := [index for index in self.free if self.constants[index].kind == COEFFICIENT]:
            return outer
        found: list[int] = []
        for index in self.free:
            if _degree(self.tree, {FIRST + each for each in (*found, index)}) <= 1:
                found.append(index)
        return found

    def equation(self) -> Equation:
        """The form with numbers for its constants, as terms and their coefficients."""
        whole, values = as_sum(self.tree), self.values.tolist()
        parts = [(*_folded(part, values, is_outer=True), weight) for part, weight in whole.parts]
        kept = [(term, scale * weight) for term, scale, weight in parts if term is not None]
        shift = whole.shift + sum(scale * weight for term, scale, weight in parts if term is None)
        return Equation([term for term, _ in kept], [slope for _, slope in kept], shift)


def with_slopes(term: Term, columns: Columns) -> tuple[Any, dict[int, Any]]:
    """The term's values, and its slope in each constant by position. All of them broadcast together."""
    if isinstance(term, Column):
        return columns[term.position], {term.position: 1.0} if term.position >= FIRST else {}
    slopes: dict[int, Any] = {}

    def add(more: dict[int, Any], lever: Any) -> None:
        for position, slope in more.items():
            change = lever if isinstance(slope, float) and slope == 1 else slope * lever
            slopes[position] = slopes[position] + change if position in slopes else change

    value: Any = None
    if isinstance(term, Call):
        operator, inner = OPERATORS[term.name], [with_slopes(each, columns) for each in arguments_of(term)]
        value = operator.value(*(u for u, _ in inner))
        for u, own in inner:
            if own:
                add(own, operator.derivative(u, value) * 1.0)
    elif isinstance(term, Sum):
        for part, weight in term.parts:
            u, own = with_slopes(part, columns)
            add(own, weight)
            u = u if weight == 1 else weight * u
            value = u if value is None else value + u
        value = np.float64(term.shift) if value is None else value + term.shift if term.shift else value
    else:
        for base, exponent in term.factors:
            u, own = with_slopes(base, columns)
            factor = u if exponent == 1 else to_power(u, exponent)
            slopes = {position: slope * factor for position, slope in slopes.items()}
            if own:
                lever = 1.0 if exponent == 1 else exponent * to_power(u, exponent - 1)
                add(own, lever if value is None else value if exponent == 1 else lever * value)
            value = factor if value is None else value * factor
    return np.float64(1.0) if value is None else value, slopes


def _degree(term: Term, positions: set[int]) -> float:
    """1 if the term is linear in those features, 0 if it does not read them, and otherwise more."""
    if isinstance(term, Column):
        return float(term.position in positions)
    degrees = [_degree(child, positions) for child in children(term)]
    if isinstance(term, Product):
        return sum(degree * (1 if exponent == 1 else 2) for degree, (_, exponent) in zip(degrees, term.factors))
    return max(degrees, default=0.0) * (1 if isinstance(term, Sum) else 2)


def raised(base: Term, exponent: Term) -> Term:
    return Call("exp", Product(((exponent, 1.0), (Call("log", base), 1.0))))


Scaled = tuple[Term | None, float]  # a term and its multiplier, or None and a number


def _whole(scaled: Scaled) -> Term:
    term, scale = scaled
    return Sum((), scale) if term is None else term if scale == 1 else Sum(((term, scale),))


def _folded(term: Term, values: list[float], is_outer: bool = False) -> Scaled:
    """Puts in the constants' values. The form keeps its shape, so that each can be read off as it was written."""
    if isinstance(term, Column):
        return (term, 1.0) if term.position < FIRST else (None, values[term.position - FIRST])
    if not reads(term) or reads(term)[-1] < FIRST:
        return (term, 1.0) if reads(term) else (None, float(with_slopes(term, {})[0]))
    if isinstance(term, Product):
        return _folded_product(term, values, is_outer)
    if isinstance(term, Call):
        return _folded_call(term, values)
    parts = [(*_folded(part, values), weight) for part, weight in term.parts]
    shift = term.shift + sum(scale * weight for part, scale, weight in parts if part is None)
    kept = tuple((part, scale * weight) for part, scale, weight in parts if part is not None)
    if not kept:
        return None, shift
    return kept[0] if len(kept) == 1 and not shift else (Sum(kept, shift), 1.0)


def _folded_call(term: Call, values: list[float]) -> Scaled:
    logs = [base for base, e in factors_of(split_scale(term.argument)[0]) if e == 1 and _is_log(base)]
    if term.name == "exp" and len(logs) == 1:
        inner, exponent = _folded(term.argument, values, is_outer=True)
        if inner is not None and _is_log(inner):
            return (Product(((children(inner)[0], exponent),)), 1.0) if exponent else (None, 1.0)
    arguments = [_folded(each, values) for each in arguments_of(term)]
    if all(inner is None for inner, _ in arguments):
        return None, float(OPERATORS[term.name].value(*(np.float64(number) for _, number in arguments)))
    whole = list(map(_whole, arguments))
    return choice(term.name, *whole) if len(whole) == 2 else Call(term.name, whole[0]), 1.0


def _is_log(term: Term) -> bool:
    return isinstance(term, Call) and term.name == "log"


def _folded_product(term: Product, values: list[float], is_outer: bool) -> Scaled:
    factors: list[tuple[Term, float]] = []
    divisors, scale = [], 1.0
    for base, exponent in term.factors:
        inner, size = _folded(base, values, is_outer and exponent == 1)
        if inner is None and exponent < 0 and size > 0 and size != 1 and not is_outer:
            divisors.append((Sum((), size), exponent))
        elif inner is not None and exponent != 1 and (size != 1 or exponent % 1):
            factors.append((_whole((inner, size)), exponent))
        else:
            scale *= float(np.float64(size) ** exponent)
            factors += [(each, own * exponent) for each, own in factors_of(inner)] if inner is not None else []
    if not factors:
        return None, scale * float(np.prod([number.shift**exponent for number, exponent in divisors]))
    # Inside a function, a constant over a column reads better than a multiple of its reciprocal.
    if not is_outer and abs(scale) not in (0, 1) and all(exponent < 0 for _, exponent in factors):
        factors, scale = [(Sum((), abs(scale)), 1.0), *factors], float(np.sign(scale))
    factors += divisors
    return factors[0][0] if len(factors) == 1 and factors[0][1] == 1 else Product(tuple(factors)), scale
