"""Which terms the options allow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..terms.complexity import depth
from ..terms.operators import OPERATORS
from ..terms.tree import Call, Product, Sum, Term, as_sum, children, reads

BINARY_OPS = ("mul", "div", "add", "sub")
UNARY_OPS = ("sqrt", "reciprocal", "square", *(name for name, each in OPERATORS.items() if not each.is_threshold))
# Each fitted operator, and the plain one whose presence turns it on when `fitted_ops` is "auto".
FITTED_OPS = {
    **{operator.fitted_option: name for name, operator in OPERATORS.items() if operator.fitted_option},
    "pow": "sqrt",
    "inv_shift": "reciprocal",
    "square_shift": "square",
    "threshold": "abs",
    "scale": "sin",
}


def _needs(term: Term, option: str = "scale") -> Iterator[tuple[str, ...]]:
    """The operators that the term uses, each as a tuple of alternatives. `option` allows its own constants."""
    if isinstance(term, Call):
        inner, operator = as_sum(term.argument), OPERATORS[term.name]
        is_scaled = not operator.absorbs_scale and any(abs(coefficient) != 1 for _, coefficient in inner.parts)
        if operator.is_threshold:
            yield ("threshold",)
        elif not (operator.fitted_option and (inner.shift or is_scaled)):
            yield (term.name,)
        yield from _needs(term.argument, "threshold" if operator.is_threshold else operator.fitted_option or "scale")
    elif isinstance(term, Product):
        yield from _product_needs(term)
    elif isinstance(term, Sum):
        signs = [coefficient > 0 for _, coefficient in term.parts]
        if signs.count(True) > 1 or (len(signs) > 1 and not any(signs)):
            yield ("add",)
        if len(set(signs)) > 1:
            yield ("sub",)
        scaled = any(abs(coefficient) != 1 for _, coefficient in term.parts)
        if term.shift or scaled:
            yield (option,)
        for part in children(term):
            yield from _needs(part)


def _product_needs(term: Product) -> Iterator[tuple[str, ...]]:
    above = sum(exponent > 0 for _, exponent in term.factors)
    below = len(term.factors) - above
    if above > 1 or (below > 1 and not above):
        yield ("mul",)
    if below and above:
        yield ("div", "mul")
        yield ("div", "reciprocal")
    for base, exponent in term.factors:
        if exponent < 0 and not above:
            yield ("reciprocal", "inv_shift") if as_sum(base).shift else ("reciprocal",)
        if abs(exponent) == 2:
            yield ("square", "square_shift") if as_sum(base).shift else ("square",)
        elif abs(exponent) != 1:
            yield ("sqrt",) if abs(exponent) == 0.5 else ("pow",)
        yield from _needs(base, "inv_shift" if exponent < 0 else "square_shift" if exponent == 2 else "scale")


@dataclass(frozen=True)
class Grammar:
    operators: frozenset[str]
    max_depth: int
    max_inputs: int | None
    sources: Sequence[int]  # the table's column behind each feature
    rules: Sequence[Callable[[Term], bool]] = ()  # of units, and of monotony

    def allows(self, term: Term) -> bool:
        if not reads(term) or depth(term) > self.max_depth:
            return False
        if self.max_inputs and len({self.sources[j] for j in reads(term)}) > self.max_inputs:
            return False
        return self.operators_allow(term) and (not self.rules or all(rule(term) for rule in self.rules))

    def operators_allow(self, term: Term) -> bool:
        return self.has_every_operator or not any(self.operators.isdisjoint(options) for options in _needs(term))

    @cached_property
    def has_every_operator(self) -> bool:
        return len(self.operators) == len(BINARY_OPS) + len(UNARY_OPS) + len(FITTED_OPS)
