"""The expression type. Build terms with `product` and `total`, so that equal terms compare equal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple


class Column(NamedTuple):
    """A feature of the table, by position."""

    position: int


class Product(NamedTuple):
    """(base, exponent) pairs multiplied together."""

    factors: tuple[tuple[Term, float], ...]


class Sum(NamedTuple):
    """(part, coefficient) pairs added to a constant."""

    parts: tuple[tuple[Term, float], ...]
    shift: float = 0.0


class Call(NamedTuple):
    """A function of one argument. `hinge` is max(u, 0) and `step` is u > 0."""

    name: str
    argument: Term


Term = Column | Product | Sum | Call
ONE = Product(())
remember = lru_cache(maxsize=1 << 12)


def children(term: Term) -> list[Term]:
    if isinstance(term, Column):
        return []
    if isinstance(term, Call):
        return [term.argument]
    return [child for child, _ in (term.factors if isinstance(term, Product) else term.parts)]


def nodes(term: Term) -> Iterator[Term]:
    """The term and everything inside it, parents first."""
    yield term
    for child in children(term):
        yield from nodes(child)


@remember
def reads(term: Term) -> tuple[int, ...]:
    """The features that the term reads, in order, once per occurrence."""
    if isinstance(term, Column):
        return (term.position,)
    return tuple(sorted([position for child in children(term) for position in reads(child)]))


def factors_of(term: Term) -> tuple[tuple[Term, float], ...]:
    return term.factors if isinstance(term, Product) else ((term, 1.0),)


def _in_column_order(pairs: dict[Term, float]) -> tuple[tuple[Term, float], ...]:
    kept = [pair for pair in pairs.items() if pair[1] != 0]
    if len(kept) < 2:
        return tuple(kept)
    if len(by_features := {reads(pair[0]): pair for pair in kept}) == len(kept):
        return tuple(map(by_features.__getitem__, sorted(by_features)))
    return tuple(sorted(kept, key=lambda pair: (reads(pair[0]), not isinstance(pair[0], Column), repr(pair))))


def product(factors: Iterable[tuple[Term, float]]) -> Term:
    """The simplified product of powers."""
    exponents: dict[Term, float] = {}
    for term, power in factors:
        # sqrt(x^2) is not x, so only whole powers are distributed.
        for base, exponent in factors_of(term) if power % 1 == 0 else ((term, 1.0),):
            exponents[base] = exponents.get(base, 0.0) + float(exponent * power)
    merged = _in_column_order(exponents)
    return merged[0][0] if len(merged) == 1 and merged[0][1] == 1 else Product(merged)


@remember
def times(*terms: Term) -> Term:
    return product([(term, 1.0) for term in terms])


def power(term: Term, exponent: float) -> Term:
    return product([(term, exponent)])


def total(parts: Iterable[tuple[Term, float]], shift: float = 0.0) -> Term:
    """The simplified weighted sum."""
    coefficients: dict[Term, float] = {}
    for term, weight in parts:
        if term == ONE:
            shift += weight
            continue
        inner = as_sum(term)
        shift += weight * inner.shift
        for part, coefficient in inner.parts:
            coefficients[part] = coefficients.get(part, 0.0) + float(coefficient * weight)
    merged = _in_column_order(coefficients)
    if len(merged) == 1 and merged[0][1] == 1 and shift == 0:
        return merged[0][0]
    return Sum(merged, float(shift))


def choice(name: str, first: Term, second: Term) -> Term:
    """`min` or `max` of two terms."""
    return Call(name, Sum(((first, 1.0), (second, 1.0))))


def with_children(term: Term, change: Callable[[Term], Term]) -> Term:
    """The term with each child changed, not simplified."""
    if isinstance(term, Column):
        return term
    if isinstance(term, Call):
        return Call(term.name, change(term.argument))
    pairs = tuple([(change(child), number) for child, number in term[0]])
    return Product(pairs) if isinstance(term, Product) else Sum(pairs, term.shift)


def substituted(term: Term, replacements: Mapping[int, Term]) -> Term:
    """The term with other terms in place of the features at those positions, not simplified."""
    if isinstance(term, Column):
        return replacements.get(term.position, term)
    return with_children(term, lambda child: substituted(child, replacements))


def split_scale(term: Term) -> tuple[Term, float]:
    if isinstance(term, Sum) and not term.parts:
        return ONE, term.shift
    return term.parts[0] if isinstance(term, Sum) and len(term.parts) == 1 and not term.shift else (term, 1.0)


def as_sum(term: Term) -> Sum:
    return term if isinstance(term, Sum) else Sum(((term, 1.0),))


def affine(term: Term, scale: float = 1.0, shift: float = 0.0) -> Term:
    return total([(term, scale)], shift)


def bare(term: Term) -> Term:
    """The term without the outer scale and shift that a coefficient and an intercept make redundant."""
    if isinstance(term, Sum) and len(term.parts) == 1:
        return bare(term.parts[0][0])
    if isinstance(term, Call) and term.name == "log":
        inner = term.argument
        if isinstance(inner, Sum) and len(inner.parts) == 1 and inner.shift == 0 and inner.parts[0][1] > 0:
            return Call("log", inner.parts[0][0])
    return term


def to_data(term: Term) -> list:
    """The term as nested lists, for JSON."""
    if isinstance(term, Column):
        return ["column", term.position]
    if isinstance(term, Call):
        return [term.name, to_data(term.argument)]
    if isinstance(term, Product):
        return ["product", [[to_data(base), exponent] for base, exponent in term.factors]]
    return ["sum", [[to_data(part), coefficient] for part, coefficient in term.parts], term.shift]


def from_data(data: list) -> Term:
    if data[0] == "column":
        return Column(int(data[1]))
    if data[0] not in ("product", "sum"):
        return Call(str(data[0]), from_data(data[1]))
    pairs = tuple((from_data(child), float(number)) for child, number in data[1])
    return Product(pairs) if data[0] == "product" else Sum(pairs, float(data[2]))
