"""Reads terms and equations from text, by walking a parsed tree. Nothing is evaluated as code."""

import math
import re
from collections.abc import Sequence

import numpy as np

from ..errors import ParseError
from ..rlang import syntax
from ..rlang.deparse import deparse
from ..rlang.syntax import Apply, Chain, Keyword, Name, Node, Number, Paren, Text, Unary
from ..table.encoding import Encoding, Feature
from ..table.read import level_text
from .operators import LOG_SCALES, OPERATORS
from .splines import piece
from .tree import (
    ONE,
    Call,
    Column,
    Product,
    Sum,
    Term,
    affine,
    as_sum,
    choice,
    nodes,
    power,
    product,
    reads,
    split_scale,
    times,
    total,
)

_ALIASES = {
    **{alias: name for name, operator in OPERATORS.items() for alias in operator.aliases},
    "pmax": "max",
    "pmin": "min",
    "Max": "max",
    "Min": "min",
    "maximum": "max",
    "minimum": "min",
    "arccos": "acos",
    "expit": "plogis",
}
_POWERS = {"sqrt": 0.5, "square": 2.0, "cube": 3.0, "inv": -1.0, "reciprocal": -1.0, "cbrt": 1 / 3, "I": 1.0}
_NOTE = re.compile(r" {3}\[(?:[^\[\]`]|`(?:[^`\\]|\\.)*`)*\]\s*$")


def _constant(value: float) -> Term:
    return Sum((), value)


def number_in(term: Term) -> float | None:
    return term.shift if isinstance(term, Sum) and not term.parts else None


def _of_exponentials(name: str, rising: Term, falling: Term) -> Term:
    if name == "expm1":
        return affine(rising, 1.0, -1.0)
    if name == "plogis":
        return power(affine(falling, 1.0, 1.0), -1)
    return total([(rising, 0.5), (falling, 0.5 if name == "cosh" else -0.5)])


class Reader:
    def __init__(self, encoding: Encoding, argument: str) -> None:
        self.encoding, self.argument = encoding, argument
        self.places = {source.name: place for place, source in enumerate(encoding.sources)}
        self.features = {feature: position for position, feature in enumerate(encoding.features)}

    def fail(self, node: Node, problem: str) -> ParseError:
        return ParseError(f"Cannot use {deparse(node)[:80]} in `{self.argument}`: {problem}.", self.argument)

    def place(self, node: Node) -> int:
        if not isinstance(node, Name) or node.text not in self.places:
            table = "the right side of `formula`" if self.argument == "required" else "`data`"
            raise ParseError(
                lambda say: (
                    f"Cannot use {deparse(node)[:80]} in `{self.argument}`: "
                    f"{say.either('`X`', table)} has no such column."
                ),
                self.argument,
                node.text if isinstance(node, Name) else None,
            )
        if node.text in self.encoding.left_out:
            raise self.fail(node, f"the column is {self.encoding.left_out[node.text]}")
        return self.places[node.text]

    def feature(self, feature: Feature) -> Term:
        """An indicator that is never 1 in these rows is the constant 0."""
        return Column(self.features[feature]) if feature in self.features else _constant(0.0)

    def term(self, node: Node) -> Term:
        match node:
            case Number(value):
                return _constant(value)
            case Name("pi") if "pi" not in self.places:
                return _constant(math.pi)
            case Name():
                place = self.place(node)
                kind = self.encoding.sources[place].kind
                if kind == "factor":
                    crossing = ", or cross it with `:`" * (self.argument == "required")
                    raise self.fail(node, f'it is a factor, so name a level, as in (site == "north"){crossing}')
                return self.feature(Feature(place, "level", 1) if kind == "boolean" else Feature(place))
            case Paren(inner) | Unary("+", inner):
                return self.term(inner)
            case Unary("-", inner):
                return affine(self.term(inner), -1.0)
            case Chain(operands, operators):
                return self.chain(node, operands, operators)
            case Apply(_, arguments) if all(value is not None for _, value in arguments):
                return self.call(node, _ALIASES.get(node.name, node.name), [v for _, v in arguments if v])
        raise self.fail(node, "it is not arithmetic on columns")

    def chain(self, node: Node, operands: Sequence[Node], operators: Sequence[str]) -> Term:
        first = operators[0]
        if first == "==":
            return self.indicator(*operands)
        terms = [self.term(operand) for operand in operands]
        if first in ("+", "-"):
            return total(zip(terms, [1.0, *(1.0 if op == "+" else -1.0 for op in operators)]))
        if first in ("*", "/", ":"):
            exponents = [1.0, *(-1.0 if op == "/" else 1.0 for op in operators)]
            bases, scales = zip(*map(split_scale, terms))
            above, below = (np.prod(np.where(np.equal(exponents, sign), scales, 1.0)) for sign in (1, -1))
            return affine(product(zip(bases, exponents)), float(above / below))
        if first == "^":
            return self.raised(*terms)
        if first in (">", "<", ">=", "<="):
            sign = 1.0 if first in (">", "<=") else -1.0
            step = Call("step", total([(terms[0], sign), (terms[1], -sign)]))
            return step if len(first) == 1 else affine(step, -1.0, 1.0)
        raise self.fail(node, f"`{first}` is not arithmetic")

    def raised(self, base: Term, exponent: Term) -> Term:
        if (number := number_in(exponent)) is None:
            logarithm, scale = split_scale(self.applied("log", base))
            return Call("exp", affine(times(logarithm, exponent), scale))
        inner, scale = split_scale(base)
        if inner == ONE or scale > 0:
            return affine(ONE if inner == ONE else power(inner, number), float(np.power(scale, number)))
        return affine(power(base, number))

    def applied(self, name: str, argument: Term) -> Term:
        value = number_in(argument)
        return Call(name, argument) if value is None else _constant(float(OPERATORS[name].value(np.array(value))))

    def indicator(self, left: Node, right: Node) -> Term:
        place = self.place(left)
        source = self.encoding.sources[place]
        if not isinstance(right, Text | Number | Name | Keyword) or source.kind not in ("factor", "boolean"):
            raise self.fail(left, "`==` compares a factor or a boolean with one of its levels")
        level = level_text(right.value if isinstance(right, Text | Number) else right.text)
        if source.kind == "boolean":
            true = self.feature(Feature(place, "level", 1))
            return true if level in ("True", "TRUE", "1") else affine(true, -1.0, 1.0)
        if level not in source.levels:
            raise self.fail(right, f"column `{source.name}` has no such level")
        return self.feature(Feature(place, "level", source.levels.index(level)))

    def call(self, node: Node, name: str, arguments: Sequence[Node]) -> Term:
        if name in ("is_missing", "is.na") and len(arguments) == 1:
            return self.feature(Feature(self.place(arguments[0]), "missing"))
        if name == "days" and arguments:
            return self.days(node, arguments)
        terms = [self.term(argument) for argument in arguments]
        if len(terms) == 1:
            if name in OPERATORS and not OPERATORS[name].is_choice:
                return self.applied(name, terms[0])
            if name in _POWERS:
                return self.raised(terms[0], _constant(_POWERS[name]))
            if name in LOG_SCALES:
                return affine(self.applied("log", terms[0]), LOG_SCALES[name])
            if name == "log1p":
                return self.applied("log", affine(terms[0], 1.0, 1.0))
            if name == "tan":
                return times(Call("sin", terms[0]), power(Call("cos", terms[0]), -1))
            if name == "acos":
                return affine(self.applied("asin", terms[0]), -1.0, math.pi / 2)
            if name in ("expm1", "sinh", "cosh", "plogis"):
                return _of_exponentials(name, *(self.applied("exp", affine(terms[0], sign)) for sign in (1, -1)))
        elif len(terms) == 2:
            if name in ("max", "min") and all(map(reads, terms)):
                return choice(name, *terms)
            if name in ("max", "min"):
                sign = 1.0 if name == "max" else -1.0
                return total(
                    [
                        (self.applied("hinge", total([(terms[0], sign), (terms[1], -sign)])), sign),
                        (terms[1], 1),
                    ]
                )
            if name == "pow":
                return self.raised(*terms)
            if name == "fill" and len(reads(terms[0])) == 1 and (value := number_in(terms[1])) is not None:
                place = self.encoding.owners[reads(terms[0])[0]]
                own = (self.encoding.sources[place].fill or 0.0) + as_sum(terms[0]).shift
                return total([(terms[0], 1.0), (self.feature(Feature(place, "missing")), value - own)])
        elif name == "spline" and len(knots := [v for v in map(number_in, terms[1:]) if v is not None]) == 3:
            if len(terms) == 4 and knots[0] < knots[1] < knots[2]:
                return piece(terms[0], *knots)
            raise self.fail(node, "it takes a column and three rising knots")
        raise self.fail(node, "no such function of that many arguments is known")

    def days(self, node: Node, arguments: Sequence[Node]) -> Term:
        own = self.encoding.sources[self.place(arguments[0])].origin
        stated = arguments[1].value if len(arguments) == 2 and isinstance(arguments[1], Text) else own
        try:
            shift = float((np.datetime64(own, "D") - np.datetime64(stated, "D")).astype(int)) if own else 0.0
        except (ValueError, OverflowError):
            raise self.fail(node, 'the origin must be a date such as "2020-01-01"') from None
        return affine(self.term(arguments[0]), 1.0, shift)


def _is_finite(term: Term) -> bool:
    for node in nodes(term):
        pairs = node.factors if isinstance(node, Product) else as_sum(node).parts
        if not np.isfinite([as_sum(node).shift, *(number for _, number in pairs)]).all():
            return False
    return True


def _summands(node: Node) -> list[Node]:
    """The parts of the outermost sum, looking through brackets around the whole."""
    if isinstance(node, Paren):
        return _summands(node.inner)
    if isinstance(node, Chain) and node.operators[0] in ("+", "-"):
        return list(node.operands)
    return [node]


def _right_side(text: str) -> str:
    depth = 0
    for token in syntax.TOKEN.finditer(text[:500]):
        depth += (token.group() == "(") - (token.group() == ")")
        if token.group() in ("=", "~") and not depth:
            return text[token.end() :]
    return text


def summed_terms(node: Node, reader: Reader) -> list[Term]:
    """The parts of the outermost sum that read a column."""
    terms = []
    for summand in _summands(node):
        with np.errstate(all="ignore"):
            term = reader.term(summand)
        if reads(term):
            if not _is_finite(term):
                raise reader.fail(summand, "a constant in it is not a finite number")
            terms.append(term)
    return terms


def equation_terms(text: str, encoding: Encoding, argument: str) -> list[Term]:
    """The terms of an equation, without its left side, its coefficients, its intercept or a closing note."""
    lines = [text] if len(text) > syntax.MAX_TEXT_LENGTH else [_NOTE.sub("", text)]
    if lines[0].startswith("score("):
        lines = lines[0].splitlines()[:1]
    terms = summed_terms(syntax.parse(_right_side(lines[0]), argument), Reader(encoding, argument))
    return list(dict.fromkeys(split_scale(term)[0] for term in terms))
