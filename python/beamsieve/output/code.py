"""What the exports to Python and to R share.

Column names and levels appear only inside string literals or backticks, never as code or in comments.
"""

from ..model import Model
from ..terms.operators import OPERATORS
from ..terms.render import Notation, shortest
from ..terms.tree import Call, Product, Term, nodes


class Exact(Notation):
    """Numbers at full precision."""

    is_exact = True

    def __init__(self, model: Model) -> None:
        super().__init__(model.encoding)
        # Outside its domain a term is missing or, for a classifier, at its training mean.
        self.means = {} if model.classes is None else dict(zip(model.terms, model.term_summary[1].tolist()))

    def number(self, value: float) -> str:
        return shortest(value)

    def coefficient(self, size: float, digits: int) -> str:
        return shortest(size)

    def term(self, term: Term) -> str:
        if not any(map(_has_edge, nodes(term))):
            return self.render(term)
        return f"defined({self.inside(term)}{f', {shortest(self.means[term])}' if self.means else ''})"


def _has_edge(node: Term) -> bool:
    if isinstance(node, Product):
        return any(exponent < 0 or exponent % 1 for _, exponent in node.factors)
    return isinstance(node, Call) and (OPERATORS[node.name].domain != "real" or OPERATORS[node.name].can_overflow)


def helpers_called(helpers: dict[str, str], code: str) -> str:
    """The source of those `helpers` whose calls appear in `code`."""
    return "".join(source for call, source in helpers.items() if call in code)


def returned(model: Model) -> str:
    return f"For each row, {model.family.returns}."


def offset_parameter(model: Model) -> str:
    return {"": "", "offset": ", offset", "exposure": ", exposure=1"}[model.offset_name]
