"""Terms as text. One walk over the tree serves the printed equation, R, Python and LaTeX."""

import math
from collections.abc import Sequence

from ..rlang.deparse import backtick, quote
from ..table.encoding import Encoding, Source
from .operators import LOG_SCALES, OPERATORS, arguments_of
from .splines import as_piece
from .tree import Call, Column, Product, Sum, Term, split_scale

_NAMED = {math.pi: "pi", 2 * math.pi: "2*pi", math.pi / 2: "pi/2", 0.5 / math.pi: "0.5/pi", 1 / 3: "1/3"}
_LOGARITHMS = {scale: name for name, scale in LOG_SCALES.items()}


def shortest(value: float) -> str:
    """The shortest text that reads back as exactly `value`."""
    return repr(float(value)).removesuffix(".0")


def _in_base(term: Term) -> tuple[str, Term] | None:
    """The function's name and argument, for a logarithm to the base 2 or 10."""
    inner, scale = split_scale(term)
    if isinstance(inner, Call) and inner.name == "log" and scale in _LOGARITHMS:
        return _LOGARITHMS[scale], inner.argument
    return None


class Notation:
    """The printed equation's notation. Subclasses change the pieces."""

    language = "text"  # which of an operator's spellings to use
    is_exact = False  # constants are written in full

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self._features: dict[int, str] = {}
        self.names_constants = all(source.name != "pi" for source in encoding.sources)

    def name(self, source: Source) -> str:
        return backtick(source.name)

    def level(self, source: Source, level: int) -> str:
        return f"({self.name(source)} == {'True' if source.kind == 'boolean' else quote(source.levels[level])})"

    def missing(self, source: Source) -> str:
        return f"is_missing({self.name(source)})"

    def value(self, source: Source) -> str:
        text = self.name(source)
        if source.kind in ("date", "duration"):
            text = f"days({text}, {quote(source.origin)})" if source.origin else f"days({text})"
        return f"fill({text}, {shortest(source.fill or 0)})" if source.had_missing else text

    def number(self, value: float) -> str:
        return _NAMED[value] if value in _NAMED and self.names_constants else shortest(value)

    def group(self, text: str) -> str:
        return f"({text})"

    def call(self, name: str, *arguments: str) -> str:
        pieces = getattr(OPERATORS[name].spelling, self.language).split("{}")
        return "".join(piece + argument for piece, argument in zip(pieces, [*arguments, ""], strict=True))

    def root(self, argument: str) -> str:
        return f"sqrt({argument})"

    def raised(self, base: str, exponent: float) -> str:
        is_third = exponent % 1 and (thirds := round(3 * exponent)) / 3 == exponent
        return f"{base}^" + (f"({thirds}/3)" if is_third else shortest(exponent))

    def multiplied(self, factors: Sequence[str]) -> str:
        return " * ".join(factors)

    def divided(self, above: Sequence[str], below: Sequence[str]) -> str:
        sides = (self.group(self.multiplied(side)) if len(side) > 1 else side[0] for side in (above or ["1"], below))
        return " / ".join(sides)

    def scaled(self, number: str, term: str) -> str:
        return f"{number}*{term}"

    def needs_brackets(self, term: Term) -> bool:
        """Whether the term binds less tightly than a power."""
        if isinstance(term, Product):
            return len(term.factors) > 1 or term.factors[0][1] < 0
        if not isinstance(term, Sum) or (self.language == "text" and (as_piece(term) or _in_base(term))):
            return False
        return bool(term.parts) or term.shift < 0 or term.shift in _NAMED

    def term(self, term: Term) -> str:
        """One of an equation's terms."""
        return self.render(term)

    def render(self, term: Term) -> str:
        return self.group(self.inside(term)) if self.needs_brackets(term) else self.inside(term)

    def inside(self, term: Term) -> str:
        """The term without outer brackets."""
        if isinstance(term, Column):
            return self._features.get(term.position) or self._features.setdefault(term.position, self._feature(term))
        if isinstance(term, Call):
            inner = term.argument
            if not OPERATORS[term.name].is_comparison:
                return self.call(term.name, *map(self.inside, arguments_of(term)))
            left, edge = (Sum(inner.parts), 0.0 - inner.shift) if isinstance(inner, Sum) else (inner, 0.0)
            if self.language == "text" and isinstance(left, Sum) and [weight for _, weight in left.parts] == [-1]:
                return f"({self.inside(left.parts[0][0])} < {self.signed([('', 0.0 - edge)])})"
            return self.call(term.name, self.inside(left), self.signed([("", edge)]))
        if isinstance(term, Product):
            above = [self._factor(base, exponent) for base, exponent in term.factors if exponent > 0]
            below = [self._factor(base, -exponent) for base, exponent in term.factors if exponent < 0]
            return self.divided(above, below) if below else self.multiplied(above)
        if self.language == "text" and (spline := as_piece(term)):
            return f"spline({', '.join([self.inside(spline[0]), *map(shortest, spline[1])])})"
        if self.language == "text" and (logarithm := _in_base(term)):
            return f"{logarithm[0]}({self.inside(logarithm[1])})"
        parts = [(self.render(part), weight) for part, weight in term.parts]
        if term.shift:
            parts.insert(0 if term.shift == 1 else len(parts), ("", term.shift))
        lead = next((part for part in parts if part[1] > 0), parts[0])
        parts.remove(lead)
        return self.signed([lead, *parts])

    def _feature(self, column: Column) -> str:
        owner, role, level = self.encoding.features[column.position]
        source = self.encoding.sources[owner]
        if role == "value":
            return self.value(source)
        return self.level(source, level) if role == "level" else self.missing(source)

    def _factor(self, base: Term, exponent: float) -> str:
        if exponent == 0.5:
            return self.root(self.inside(base))
        if exponent == 1:
            return self.render(base)
        return self.raised(self.group(self.inside(base)) if isinstance(base, Product) else self.render(base), exponent)

    def signed(self, parts: Sequence[tuple[str, float]], digits: int | None = None, hides_ones: bool = True) -> str:
        """A sum of (term, coefficient), where "" is the constant. With `digits`, numbers are rounded."""
        text = ""
        for term, weight in parts:
            size = abs(weight)
            number = self.number(size) if digits is None else self.coefficient(size, digits)
            piece = number if not term else term if size == 1 and hides_ones else self.scaled(number, term)
            text += (" - " if weight < 0 else " + ") + piece if text else "-" * (weight < 0) + piece
        return text or "0"

    def coefficient(self, size: float, digits: int) -> str:
        text = f"{size:.{digits}g}"
        return f"{float(text):g}" if digits < 4 and float(text) < 1e4 else text  # 100, not 1e+02
