"""Writes trees, names and strings as R does."""

import math
import re

from .syntax import (
    CONSTANTS,
    ESCAPES,
    NAME_PATTERN,
    RESERVED,
    Apply,
    Chain,
    Keyword,
    Name,
    Node,
    Number,
    Paren,
    Text,
    Unary,
)

_PLAIN_NAME = re.compile(NAME_PATTERN)
_TIGHT = frozenset(["/", "^", ":", "$", "@", "::", ":::", "%%", "%/%"])
_ESCAPED = {character: "\\" + letter for letter, character in ESCAPES.items()} | {"\\": "\\\\"}


def quote(text: str, mark: str = '"') -> str:
    """`text` between `mark`s, with nothing in it able to end the quotation."""

    def escaped(character: str) -> str:
        if character == mark:
            return "\\" + mark
        return _ESCAPED.get(character) or (f"\\{ord(character):03o}" if character < " " else character)

    return mark + "".join(map(escaped, text)) + mark


def backtick(name: str) -> str:
    is_plain = _PLAIN_NAME.fullmatch(name) and name not in RESERVED and name not in CONSTANTS
    return name if is_plain else quote(name, "`")


def number_text(value: float) -> str:
    if math.isinf(value):
        return "Inf"
    mantissa, exponent = f"{value:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".") or "0"
    scientific = f"{mantissa}e{exponent}"
    fixed = f"{value:.{max(len(mantissa.replace('.', '')) - 1 - int(exponent), 0)}f}"
    return fixed if len(fixed) <= len(scientific) else scientific


def deparse(node: Node | None) -> str:
    match node:
        case Name(text):
            return backtick(text)
        case Keyword(text):
            return text
        case Number(value, suffix):
            return f"{value:.0f}L" if suffix else number_text(value)
        case Text(value):
            return quote(value)
        case Paren(inner):
            return f"({deparse(inner)})"
        case Unary(operator, operand):
            return operator + deparse(operand)
        case Chain(operands, operators):
            joints = ["", *(op if op in _TIGHT else f" {op} " for op in operators)]
            return "".join(joint + deparse(operand) for joint, operand in zip(joints, operands))
        case Apply(function, arguments, bracket):
            listed = ", ".join((f"{backtick(name)} = " if name else "") + deparse(value) for name, value in arguments)
            return deparse(function) + bracket + listed + (")" if bracket == "(" else "]" * len(bracket))
    return ""
