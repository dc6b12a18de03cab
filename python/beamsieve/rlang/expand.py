"""Expands a formula into terms, as R's `terms()` does."""

from dataclasses import dataclass
from functools import lru_cache

from ..base.limits import MAX_EXPANDED_TERMS
from ..errors import LimitError, ParseError
from .deparse import deparse
from .syntax import Apply, Chain, Keyword, Name, Node, Number, Paren, Text, Unary, parse

# A term is a set of variables, held as the bits of an integer.
Terms = list[int]
_FORMULA_OPERATORS = frozenset(["+", "-", "*", "/", ":", "^", "%in%"])


@dataclass(frozen=True)
class Formula:
    response: Node | None
    variables: dict[str, Node]  # by label, in order of appearance
    terms: list[tuple[str, ...]]  # each term's variables; lower orders first
    offsets: list[str]
    has_intercept: bool

    @property
    def labels(self) -> list[str]:
        return [":".join(term) for term in self.terms]


class _Expander:
    def __init__(self, argument: str) -> None:
        self.argument = argument
        self.variables: dict[str, Node] = {}
        self.bits: dict[str, int] = {}
        self.has_intercept = True

    def variable(self, node: Node) -> Terms:
        label = deparse(node)
        if label not in self.bits:
            self.variables[label], self.bits[label] = node, 1 << len(self.bits)
        return [self.bits[label]]

    def within_limit(self, count: int, allowance: int = 1) -> None:
        if count > allowance * MAX_EXPANDED_TERMS:
            raise LimitError(
                f"Cannot expand `{self.argument}`: it has more than {MAX_EXPANDED_TERMS:,} terms.", self.argument
            )

    def distinct(self, terms: Terms) -> Terms:
        kept = list(dict.fromkeys(terms))
        self.within_limit(len(kept))
        return kept

    def crossed(self, left: Terms, right: Terms) -> Terms:
        self.within_limit(len(left) * len(right), allowance=20)
        return self.distinct([a | b for a in left for b in right])

    def expand(self, node: Node, adding: bool = True) -> Terms:
        match node:
            case Number(value) if value in (0, 1):
                self.has_intercept = bool(value) == adding
                return []
            case Keyword("NULL"):
                return []
            case Number() | Text() | Keyword():
                raise ParseError(
                    f"Cannot expand `{self.argument}`: {deparse(node)[:40]} is not a model term.", self.argument
                )
            case Name("."):
                raise ParseError(
                    f"Cannot expand `{self.argument}`: write out the terms that `.` stands for.", self.argument
                )
            case Paren(inner) | Unary("+", inner):
                return self.expand(inner, adding)
            case Unary("-", inner):
                self.expand(inner, not adding)
                return []
            case Chain(operands, operators) if _FORMULA_OPERATORS.issuperset(operators):
                return self.chain(operands, operators, adding)
        return self.variable(node)

    def chain(self, operands: tuple[Node, ...], operators: tuple[str, ...], adding: bool) -> Terms:
        terms = self.expand(operands[0], adding)
        if operators[0] == "^":
            return self.raised(terms, operands[1])
        if operators[0] in "+-":
            kept = dict.fromkeys(terms)
            for operator, operand in zip(operators, operands[1:]):
                for term in self.expand(operand, adding == (operator == "+")):
                    kept.setdefault(term) if operator == "+" else kept.pop(term, None)
                self.within_limit(len(kept))
            return list(kept)
        for operator, operand in zip(operators, operands[1:]):
            right = self.expand(operand, adding)
            if operator == ":":
                terms = self.crossed(terms, right)
            elif operator == "%in%":
                terms = self.crossed(terms, [_union(right)])
            elif terms:  # as in R, nothing crossed with or holding anything is nothing
                inner = right + self.crossed(terms, right) if operator == "*" else self.crossed([_union(terms)], right)
                terms = self.distinct(terms + inner)
        return terms

    def raised(self, terms: Terms, power: Node) -> Terms:
        if not isinstance(power, Number) or not 2 <= power.value < 2**31:
            raise ParseError(
                f"Cannot expand `{self.argument}`: a power in a formula is a whole number above 1. Use I().",
                self.argument,
            )
        result = terms
        for _ in range(int(power.value) - 1):
            previous, result = result, self.crossed(terms, result)
            if result == previous:
                break
        return result


def _union(terms: Terms) -> int:
    union = 0
    for term in terms:
        union |= term
    return union


def _members(term: int, labels: list[str]) -> tuple[str, ...]:
    members = []
    while term:
        members.append(labels[(term & -term).bit_length() - 1])
        term &= term - 1
    return tuple(members)


def expand(text: str, argument: str = "formula") -> Formula:
    """Expand `y ~ terms`, `~ terms`, or the terms alone."""
    response, right = None, parse(text, argument)
    if isinstance(right, Unary) and right.operator == "~":
        right = right.operand
    elif isinstance(right, Chain) and right.operators[0] == "~":
        if len(right.operands) > 2:
            raise ParseError(f"Cannot expand `{argument}`: it has more than one `~`.", argument)
        response, right = right.operands
    expander = _Expander(argument)
    if response is not None:
        expander.variable(response)
    terms = sorted(expander.expand(right), key=int.bit_count)
    variables = expander.variables
    offsets = [
        label for label, node in variables.items() if isinstance(node, Apply) and node.function == Name("offset")
    ]
    excluded, labels = _union([expander.bits[label] for label in offsets]), list(variables)
    kept = [_members(term, labels) for term in terms if not term & excluded]
    return Formula(response, variables, kept, offsets, expander.has_intercept)


@lru_cache(maxsize=1 << 14)
def term_identity(text: str, argument: str) -> frozenset[str]:
    """What makes a single term the term it is: its variables, whatever their order and spacing.

    Only a top-level colon separates variables. Anything else is one variable, as written.
    """
    node = parse(text, argument)
    is_interaction = isinstance(node, Chain) and node.operators[0] == ":"
    return frozenset(map(deparse, node.operands if isinstance(node, Chain) and is_interaction else [node]))
