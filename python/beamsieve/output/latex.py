"""The equation as LaTeX that both TeX and a notebook's MathJax typeset."""

import re
from collections.abc import Sequence

from ..model import Model
from ..rlang.syntax import Name, parse
from ..table.encoding import Source
from ..terms.render import Notation, shortest
from ..terms.tree import Sum, Term
from .text import NO_COLUMN, cautions, digits_shown, nuisance_notes, offset_text, right_sides

# Written as mathematics, outside \text, where TeX and MathJax agree on their meaning.
_SPECIAL = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\backslash{}",
    "^": r"\hat{\ }",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "|": r"{\vert}",
    "`": r"\grave{\ }",
}
_PIECES = re.compile(r"[#$%&_{}\\^~<>|`]|[^#$%&_{}\\^~<>|`]+")


def words(text: str) -> str:
    """Any text, typeset as itself."""
    flat = "".join(character if character.isprintable() else " " for character in text)
    return "{" + "".join(_SPECIAL.get(piece) or rf"\text{{{piece}}}" for piece in _PIECES.findall(flat)) + "}"


def _symbol(name: str) -> str:
    if match := re.fullmatch(r"([A-Za-z])([0-9]*)", name):
        return f"{match[1]}_{{{match[2]}}}" if match[2] else name
    return words(name)


def _scientific(number: str) -> str:
    mantissa, _, exponent = number.partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


class Latex(Notation):
    language = "latex"

    def name(self, source: Source) -> str:
        return _symbol(source.name)

    def level(self, source: Source, level: int) -> str:
        return (
            rf"\left[{self.name(source)} = {words('true' if source.kind == 'boolean' else source.levels[level])}\right]"
        )

    def missing(self, source: Source) -> str:
        return rf"\left[{self.name(source)}\text{{ is missing}}\right]"

    def value(self, source: Source) -> str:
        text = self.name(source)
        if source.kind in ("date", "duration"):
            text = r"\mathrm{days}" + self.group(text + (f" - {words(source.origin)}" if source.origin else ""))
        if source.had_missing:
            text = r"\mathrm{fill}" + self.group(rf"{text},\, {_scientific(shortest(source.fill or 0))}")
        return text

    def number(self, value: float) -> str:
        text = super().number(value)
        return text.replace("*", "").replace("pi", r"\pi") if "pi" in text else _scientific(text)

    def coefficient(self, size: float, digits: int) -> str:
        return _scientific(super().coefficient(size, digits))

    def group(self, text: str) -> str:
        return rf"\left({text}\right)"

    def root(self, argument: str) -> str:
        return rf"\sqrt{{{argument}}}"

    def raised(self, base: str, exponent: float) -> str:
        return f"{{{base}}}^{{{super().raised('', exponent)[1:].strip('()')}}}"

    def multiplied(self, factors: Sequence[str]) -> str:
        return r" \cdot ".join(factors)

    def divided(self, above: Sequence[str], below: Sequence[str]) -> str:
        return rf"\frac{{{self.multiplied(above or ['1'])}}}{{{self.multiplied(below)}}}"

    def scaled(self, number: str, term: str) -> str:
        return rf"{number} \, {term}"

    def needs_brackets(self, term: Term) -> bool:
        return isinstance(term, Sum) and super().needs_brackets(term)


def equation(model: Model, precision: int | None = None) -> str:
    node = parse(model.target)
    target = _symbol(node.text if isinstance(node, Name) else model.target)
    labels = model.family.output_labels(model.classes)
    lefts = [model.family.latex_left_side.format(target=target, label=words(label)) for label in labels]
    offset = offset_text(model, words(model.offset_symbol)[1:-1], r"\log")
    rights = [side + offset for side in right_sides(model, Latex(model.encoding), digits_shown(model, precision))]
    remarks = cautions(model)
    if len(model.terms) == model.n_required and model.evidence.screens_terms:
        remarks.insert(0, f"no term passed the {'input test' if model.evidence.n_screened else 'screen'}")
    elif len(model.terms) == model.n_required and model.evidence.scope:
        remarks.insert(0, NO_COLUMN)
    if remarks := nuisance_notes(model) + remarks:
        rights[-1] += r" \quad " + words(f"[{'; '.join(remarks)}]")
    if len(lefts) == 1:
        return f"{lefts[0]} = {rights[0]}"
    lines = r" \\ ".join(f"{left} &= {right}" for left, right in zip(lefts, rights))
    return rf"\begin{{aligned}} {lines} \end{{aligned}}"
