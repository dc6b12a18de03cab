"""The equation as a SymPy expression, built from objects and never from text."""

from typing import Any

from ..model import Model
from ..terms.operators import OPERATORS, arguments_of
from ..terms.render import Notation
from ..terms.tree import Call, Column, Product, Term


def expression(model: Model) -> Any:
    """A plain column is the symbol of its name. Any other feature is a symbol named as it prints."""
    try:
        import sympy
    except ImportError as error:
        raise ImportError("`to_sympy` needs SymPy: install beamsieve with the `sympy` extra.") from error
    notation = Notation(model.encoding)

    def number(value: float) -> Any:
        return sympy.Rational(int(2 * value), 2) if abs(value) < 100 and (2 * value) % 1 == 0 else sympy.Float(value)

    def convert(term: Term) -> Any:
        if isinstance(term, Column):
            owner, role, _ = model.encoding.features[term.position]
            source = model.encoding.sources[owner]
            is_plain = role == "value" and source.kind == "number" and not source.had_missing
            return sympy.Symbol(source.name if is_plain else notation.render(term))
        if isinstance(term, Call):
            operator, inner = OPERATORS[term.name], list(map(convert, arguments_of(term)))
            return operator.spelling.sympy(sympy, inner if operator.is_choice else inner[0])
        if isinstance(term, Product):
            return sympy.Mul(*(convert(base) ** number(exponent) for base, exponent in term.factors))
        return sympy.Add(number(term.shift), *(number(weight) * convert(part) for part, weight in term.parts))

    # Multiplied out, exp(k*(x - m)) would become a product whose factors can overflow.
    with sympy.core.parameters.distribute(False):
        terms = [convert(term) for term in model.terms]
        shift = {"offset": sympy.Symbol(model.offset_symbol), "exposure": sympy.log(sympy.Symbol(model.offset_symbol))}
        sides = [
            sympy.Add(
                number(intercept),
                shift.get(model.offset_name, 0),
                *(number(s) * t for s, t in zip(slopes, terms)),
            )
            for slopes, intercept in zip(model.slopes.tolist(), model.intercept.tolist())
        ]
    return sides[0] if model.classes is None or len(sides) == 1 else dict(zip(model.classes.tolist(), sides))
