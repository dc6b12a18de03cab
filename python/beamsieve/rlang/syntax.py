"""Reads R expressions into trees. Nothing is evaluated."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..base.limits import MAX_NESTING, MAX_TEXT_LENGTH
from ..errors import LimitError, ParseError


@dataclass(frozen=True)
class Name:
    text: str


@dataclass(frozen=True)
class Number:
    value: float
    suffix: str = ""


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Keyword:
    text: str


@dataclass(frozen=True)
class Paren:
    inner: Node


@dataclass(frozen=True)
class Unary:
    operator: str
    operand: Node


@dataclass(frozen=True)
class Chain:
    """Operands joined, left to right, by operators of one precedence. Flat, so length is not depth."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Apply:
    """A call or an index. An argument is (name or None, value or None where it is left empty)."""

    function: Node
    arguments: tuple[tuple[str | None, Node | None], ...]
    bracket: str = "("

    @property
    def name(self) -> str:
        """The function's name without its package, or "" if it has none."""
        function = self.function
        if isinstance(function, Chain) and function.operators in (("::",), (":::",)):
            function = function.operands[1]
        return function.text if isinstance(function, Name) and self.bracket == "(" else ""


Node = Name | Number | Text | Keyword | Paren | Unary | Chain | Apply

CONSTANTS = frozenset(
    ["TRUE", "FALSE", "NULL", "NA", "Inf", "NaN", "NA_integer_", "NA_real_", "NA_character_", "NA_complex_"]
)
RESERVED = frozenset(["if", "else", "repeat", "while", "function", "for", "next", "break", "in"])
_LEVELS = ("~", "| ||", "& &&", "!", "== != < > <= >=", "+ -", "* /", "%%", ":", "sign", "^", "$ @", ":: :::")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS, 1) for symbol in symbols.split()}
_PREFIX = {"~": _PRECEDENCE["~"], "!": _PRECEDENCE["!"], "+": _PRECEDENCE["sign"], "-": _PRECEDENCE["sign"]}
NAME_PATTERN = r"(?:[^\W\d_]|\.(?![0-9]))[\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]*"
TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:0[xX][0-9a-fA-F]+|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)L?)
    |(?P<name>{NAME_PATTERN})
    |(?P<quoted>`(?:[^`\\]|\\.)+`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>%[^%\n]*%|:::|::|<-|\*\*|==|!=|<=|>=|&&|\|\||\[\[|[-+*/^~:|&!<>$@=,()\[\]])
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(
    r"\\(?:[uU]\{([0-9a-fA-F]{1,8})\}|u([0-9a-fA-F]{1,4})|U([0-9a-fA-F]{1,8})|x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))",
    re.DOTALL,
)
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}


def _unquote(token: str) -> str:
    def character(match: re.Match) -> str:
        *hexadecimal, octal, plain = match.groups()
        if plain is not None:
            return ESCAPES.get(plain, plain)
        code = int(octal, 8) if octal else int(next(filter(None, hexadecimal)), 16)
        return chr(code) if code <= 0x10FFFF else "\ufffd"

    return _ESCAPE.sub(character, token[1:-1])


class _Parser:
    def __init__(self, text: str, argument: str) -> None:
        self.text, self.argument = text, argument
        self.tokens = [(m.lastgroup, m.group(), m.start()) for m in TOKEN.finditer(text) if m.lastgroup != "space"]
        self.tokens.append(("end", "", len(text)))
        self.at = 0

    def fail(self, problem: str = "") -> ParseError:
        kind, token, position = self.tokens[self.at]
        problem = problem or ("it ends too early" if kind == "end" else f"unexpected {token[:20]!r}")
        excerpt = self.text[max(position - 30, 0) : position + 30]
        return ParseError(
            f"Cannot read `{self.argument}`: {problem} at character {position + 1} of {excerpt!r}. "
            "Put backticks around a name that has spaces or symbols.",
            self.argument,
        )

    def symbol(self) -> str:
        kind, token, _ = self.tokens[self.at]
        return "" if kind != "symbol" else "^" if token == "**" else token

    def accept(self, symbol: str) -> bool:
        found = self.symbol() == symbol
        self.at += found
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.fail()

    def precedence(self) -> int:
        symbol = self.symbol()
        if symbol in ("(", "[", "[["):
            return _PRECEDENCE["$"]
        return 0 if symbol == "!" else _PRECEDENCE.get("%%" if symbol.startswith("%") else symbol, 0)

    def deeper(self, depth: int) -> int:
        if depth >= MAX_NESTING:
            raise LimitError(
                f"Cannot read `{self.argument}`: it nests more than {MAX_NESTING} levels deep.", self.argument
            )
        return depth + 1

    def expression(self, above: int, depth: int) -> Node:
        """An expression of operators that bind more tightly than `above`."""
        depth = self.deeper(depth)
        left = self.operand(depth)
        while (level := self.precedence()) > above:
            if self.symbol() in ("(", "[", "[["):
                depth = self.deeper(depth)
                left = self.arguments(left, depth)
                continue
            operands = [left]
            operators: list[str] = []
            while self.precedence() == level and self.symbol() not in ("(", "[", "[["):
                if operators and level == _PRECEDENCE["=="]:
                    raise self.fail()
                operators.append(self.symbol())
                self.at += 1
                operands.append(self.expression(level - (operators[-1] == "^"), depth))
            left = Chain(tuple(operands), tuple(operators))
        return left

    def operand(self, depth: int) -> Node:
        kind, token, _ = self.tokens[self.at]
        if kind in ("end", "other") or (kind == "symbol" and token not in (*_PREFIX, "(")):
            raise self.fail()
        if kind == "name" and token in RESERVED:
            raise self.fail(f"{token!r} is a reserved word")
        self.at += 1
        if kind == "number":
            digits = token.removesuffix("L")
            is_hexadecimal = digits[:2] in ("0x", "0X")
            value = float(int(digits[:200], 16)) if is_hexadecimal else float(digits)
            return Number(value, "L" if token != digits and value % 1 == 0 else "")
        if kind == "name":
            return Keyword(token) if token in CONSTANTS else Name(token)
        if kind in ("quoted", "text"):
            return Name(_unquote(token)) if kind == "quoted" else Text(_unquote(token))
        if token == "(":
            inner = self.expression(0, depth)
            self.expect(")")
            return Paren(inner)
        return Unary(token, self.expression(_PREFIX[token], depth))

    def arguments(self, function: Node, depth: int) -> Apply:
        bracket = self.symbol()
        closing = ")" if bracket == "(" else "]"
        self.at += 1
        arguments: list[tuple[str | None, Node | None]] = []
        while self.symbol() != closing or arguments:
            name = None
            kind, token, _ = self.tokens[self.at]
            if kind in ("name", "quoted", "text") and self.tokens[self.at + 1][:2] == ("symbol", "="):
                name = token if kind == "name" else _unquote(token)
                self.at += 2
            arguments.append((name, None if self.symbol() in (",", closing) else self.expression(0, depth)))
            if not self.accept(","):
                break
        for _ in bracket:
            self.expect(closing)
        return Apply(function, tuple(arguments), bracket)


def parse(text: str, argument: str = "text") -> Node:
    """The tree of one R expression. `argument` names its source in errors."""
    if len(text) > MAX_TEXT_LENGTH:
        raise LimitError(
            f"Cannot read `{argument}`: {len(text):,} characters is past the limit of {MAX_TEXT_LENGTH:,}.", argument
        )
    parser = _Parser(text, argument)
    tree = parser.expression(0, 0)
    if parser.tokens[parser.at][0] != "end":
        raise parser.fail()
    return tree


def variables(node: Node | None) -> list[str]:
    """The names that R's `all.vars()` finds, in order."""
    if isinstance(node, Name):
        return [node.text]
    inside: tuple[Node | None, ...] = ()
    if isinstance(node, Paren | Unary):
        inside = (node.inner if isinstance(node, Paren) else node.operand,)
    elif isinstance(node, Chain):
        inside = node.operands
    elif isinstance(node, Apply):
        inside = (None if node.bracket == "(" else node.function, *(value for _, value in node.arguments))
    return list(dict.fromkeys(name for child in inside for name in variables(child)))
