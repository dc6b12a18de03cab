"""An equation whose inner constants are a vector, with values and derivatives at any vector."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...base.arrays import Array, to_power
from ...terms.operators import OPERATORS, Operator
from ...terms.tree import Call, Column, Product, Sum, Term, children


class Node:
    """One node of a term. After `ParametricEquation.derivatives`, `adjoint` is the equation's slope in its value."""

    __slots__ = ("adjoint", "fixed", "kids", "powers", "slots", "term", "value")

    def __init__(self, term: Term) -> None:
        self.term = term
        self.kids: list[Node] = []
        self.slots: list[int] = []  # where each exponent or coefficient, and then the shift, is kept
        self.powers: list[Any] = []
        self.fixed = isinstance(term, Column)
        self.value: Any = None
        self.adjoint: Any = None

    def walk(self) -> Iterator["Node"]:
        yield self
        for kid in self.kids:
            yield from kid.walk()


class ParametricEquation:
    def __init__(self, terms: Sequence[Term], columns: Array) -> None:
        self.columns = columns
        self._start: list[float] = []
        self._kinds: list[str] = []
        self._anchors: list[tuple[int, int, float]] = []
        self._logs: dict[int, Array] = {}
        self.roots = [self._compile(term) for term in terms]
        self.start = np.array(self._start)
        self.kinds = np.array(self._kinds, dtype=str)
        # Exponents of columns, weighted by mean log, under the coefficient that multiplies them.
        self._drift = np.zeros((len(self.start), len(self.start)))
        for owner, slot, mean_log in self._anchors:
            self._drift[owner, slot] = mean_log
        self.values(self.start)
        self.adjustable = self.kinds != "fixed"
        for node in self.nodes():
            if isinstance(node.term, Product):
                for kid, slot in zip(node.kids, node.slots):
                    self.adjustable[slot] = np.min(kid.value) > 0

    def nodes(self) -> Iterator[Node]:
        return (node for root in self.roots for node in root.walk())

    def _slot(self, value: float, kind: str) -> int:
        self._start.append(value)
        self._kinds.append(kind)
        return len(self._start) - 1

    def _compile(self, term: Term, owner: int = -1, within: Operator | None = None) -> Node:
        node = Node(term)
        if isinstance(term, Column):
            node.value = self.columns[term.position]
        elif isinstance(term, Call):
            node.kids = [self._compile(term.argument, within=OPERATORS[term.name])]
        elif isinstance(term, Product):
            for base, exponent in term.factors:
                node.slots.append(self._slot(exponent, "exponent"))
                node.kids.append(self._compile(base))
                if isinstance(base, Column):
                    if base.position not in self._logs:
                        self._logs[base.position] = np.log(np.abs(self.columns[base.position]) + 1e-300)
                    if owner >= 0:
                        self._anchors.append((owner, node.slots[-1], self._logs[base.position].mean()))
        else:
            for part, coefficient in term.parts:
                node.slots.append(self._slot(coefficient, within.scale_kind if within else "scale"))
                node.kids.append(self._compile(part, node.slots[-1]))
            kind = (within and within.shift_kind) or ("shift" if term.shift else "fixed")
            node.slots.append(self._slot(term.shift, kind))
        return node

    def moved(self, constants: Array, step: Array, free: Array) -> Array:
        """`constants + step` to first order, with coefficients tracking their products' changing scale."""
        drift = (self._drift @ step) * free
        return (constants + step + constants * drift) * np.exp(-drift)

    def values(self, constants: Array) -> Array:
        """Each term's values."""
        numbers = constants.tolist()
        values = np.empty((len(self.roots), self.columns.shape[1]))
        for row, root in zip(values, self.roots):
            row[:] = self._forward(root, numbers)
        return values

    def _forward(self, node: Node, numbers: list[float]) -> Any:
        term = node.term
        if node.fixed:
            return node.value
        value: Any
        if isinstance(term, Call):
            value = OPERATORS[term.name].value(self._forward(node.kids[0], numbers))
        elif isinstance(term, Product):
            value, node.powers = 1.0, []
            for kid, slot in zip(node.kids, node.slots):
                base, exponent = self._forward(kid, numbers), numbers[slot]
                node.powers.append(base if exponent == 1 else to_power(base, exponent) if exponent else np.float64(1))
                if exponent:
                    value = value * node.powers[-1]
        else:
            value = numbers[node.slots[-1]]
            for kid, slot in zip(node.kids, node.slots):
                value = value + numbers[slot] * self._forward(kid, numbers)
        node.value = np.float64(value) if isinstance(value, float) else value
        return node.value

    def derivatives(self, constants: Array, coef: Array) -> Array:
        """Slopes of `coef @ values` in each constant. Call `values` with the same constants first."""
        slopes = np.zeros((len(constants), self.columns.shape[1]))
        numbers = constants.tolist()
        for root, weight in zip(self.roots, coef):
            self._backward(root, weight, numbers, slopes)
        return slopes

    def _backward(self, node: Node, adjoint: Any, numbers: list[float], slopes: Array) -> None:
        node.adjoint, term = adjoint, node.term
        if isinstance(term, Call):
            inner = node.kids[0]
            self._backward(inner, adjoint * OPERATORS[term.name].derivative(inner.value, node.value), numbers, slopes)
        elif isinstance(term, Sum):
            slopes[node.slots[-1]] = adjoint
            for kid, slot in zip(node.kids, node.slots):
                slopes[slot] = adjoint * kid.value
                self._backward(kid, adjoint * numbers[slot], numbers, slopes)
        elif isinstance(term, Product):
            whole = adjoint * node.value
            for index, (kid, slot) in enumerate(zip(node.kids, node.slots)):
                if isinstance(kid.term, Column):
                    slopes[slot] = whole * self._logs[kid.term.position]
                    continue
                if self.adjustable[slot]:
                    slopes[slot] = whole * np.log(np.abs(kid.value) + 1e-300)
                exponent = numbers[slot]
                slope: Any = adjoint * exponent * to_power(kid.value, exponent - 1) if exponent else 0.0
                for other in (*node.powers[:index], *node.powers[index + 1 :]):
                    slope = slope * other
                self._backward(kid, slope, numbers, slopes)

    def terms(self, constants: Array, swap: tuple[Node, Term] | None = None) -> list[Term]:
        """The terms at `constants`, unsimplified, with one node replaced if `swap` is given."""
        numbers = constants.tolist()

        def rebuild(node: Node) -> Term:
            if swap is not None and node is swap[0]:
                return swap[1]
            if not children(node.term):
                return node.term
            if isinstance(node.term, Call):
                return Call(node.term.name, rebuild(node.kids[0]))
            pairs = tuple((rebuild(kid), numbers[slot]) for kid, slot in zip(node.kids, node.slots))
            return Product(pairs) if isinstance(node.term, Product) else Sum(pairs, numbers[node.slots[-1]])

        return [rebuild(root) for root in self.roots]
