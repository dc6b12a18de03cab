"""Ways to extend an equation at any place inside it, ranked by the kernel in its tangent space."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, finite, largest
from ...forms.spectrum import strongest_frequencies
from ...terms.complexity import FREE_PRICE, READ_PRICE, price
from ...terms.evaluate import evaluate_all
from ...terms.operators import OPERATORS, WAVES
from ...terms.tree import ONE, Call, Column, Product, Sum, Term, affine, as_sum, factors_of, times, total
from ..kernel import Projection, product_gains, unit_rows
from ..space import Space
from .constants import Target, solve_outer, tangents, unsnapped
from .factors import monomial, monomial_patterns, monomial_values
from .parametric import Node, ParametricEquation

# Angles swept over a column's range, in half turns.
_SWEEPS = np.arange(1.0, 9.0, 0.5).tolist()


class Additions:
    """Small terms that can be added somewhere: monomials, waves and logs, made into terms only when picked."""

    def __init__(self, space: Space, columns: Array, features: Sequence[int], monomials: int, residual: Array) -> None:
        """Waves are also tried at the frequency that is strongest in `residual`."""
        self.features = features
        patterns, prices = monomial_patterns(len(features))
        can_divide = np.array([space.domain.clear(Column(j)) for j in features])
        kept = np.flatnonzero(~((patterns < 0) & ~can_divide).any(axis=1))
        kept = kept[np.argsort(prices[kept], kind="stable")[:monomials]]
        self.patterns = patterns[kept]
        self.plain: list[Term] = [ONE, *(t for j in features if space.admits(t := Call("log", Column(j))))]
        n = columns.shape[1]
        found = np.concatenate(
            [monomial_values(columns[list(features)], self.patterns), evaluate_all(self.plain, columns, n)]
        )
        values = [unit_rows(found)]
        values[0][~np.isfinite(values[0].sum(axis=1))] = 0.0
        costs = [prices[kept], np.array([price(term) + READ_PRICE for term in self.plain])]

        angles: list[Term] = [Column(j) for j in features]
        angles += [times(*pair) for pair in combinations(angles, 2)]
        rows = evaluate_all(angles, columns, n)
        turns: list[tuple[int, float]] = []
        for place, span in enumerate((rows.max(axis=1) - rows.min(axis=1)).tolist()):
            is_column = place < len(features)
            scales = [np.pi * sweep / span for sweep in _SWEEPS[: None if is_column else 1] if 0 < span < np.inf]
            scales += [1.0] * (1 < span < 50)
            if is_column and span > 0:
                scales += strongest_frequencies(rows[place], residual, 1).tolist()
            turns += [(place, scale) for scale in scales]
        places, rates = np.reshape(turns, (-1, 2)).T
        turned = (rows[places.astype(int)] * rates[:, None]).astype(np.float32)
        self.waves: list[tuple[str, Term, float]] = []
        for name in (name for name in WAVES if name in space.grammar.operators):
            self.waves += [(name, angles[place], scale) for place, scale in turns]
            values.append(OPERATORS[name].value(turned))
            own = np.array([price(Call(name, angle)) for angle in angles])
            costs.append(own[places.astype(int)] + READ_PRICE + FREE_PRICE * (rates != 1))
        self.values, self.prices = np.concatenate(values), np.concatenate(costs)

    def term(self, index: int) -> Term:
        if index < len(self.patterns):
            return monomial(self.features, self.patterns[index])
        if (index := index - len(self.patterns)) < len(self.plain):
            return self.plain[index]
        name, angle, scale = self.waves[index - len(self.plain)]
        return Call(name, affine(angle, scale))


class Site(NamedTuple):
    """A place to add a * u: the equation changes by about a * u * `lever`."""

    lever: Array
    edits: Sequence[Callable[[Term, float], list[Term]]]
    price: float


def _sites(equation: ParametricEquation, n_rows: int) -> Iterator[Site]:
    terms = equation.terms(equation.start)

    def at(node: Node, change: Callable[[Term, Term, float], Term]) -> Callable[[Term, float], list[Term]]:
        return lambda u, a: equation.terms(equation.start, (node, change(node.term, u, a)))

    def beside(term: Term, u: Term, a: float) -> list[Term]:
        return [*terms, times(term, u)]

    multipliers: list[Callable[[Term, Term, float], Term]] = [
        lambda term, u, a: times(term, Call("exp", affine(u, a))),
        lambda term, u, a: Product((*factors_of(term), (affine(u, -a, 1.0), -1.0))),
    ]
    yield Site(np.ones(n_rows), [partial(beside, ONE)], 0.0)
    for root in equation.roots:
        yield Site(root.adjoint * root.value, [partial(beside, root.term), *(at(root, m) for m in multipliers)], 0.0)
    for node in equation.nodes():
        if isinstance(node.term, Call) or (isinstance(node.term, Sum) and node not in equation.roots):
            inner = node.kids[0] if isinstance(node.term, Call) else node
            yield Site(inner.adjoint, [at(inner, lambda term, u, a: total([(term, 1), (u, a)]))], FREE_PRICE)
            for part in inner.kids if isinstance(inner.term, Sum) else [inner]:
                sibling = at(part, lambda term, u, a: total([(term, 1), (times(term, u), a)]))
                yield Site(part.adjoint * part.value, [sibling], FREE_PRICE)
        if isinstance(node.term, Product):
            for kid, (_, exponent) in zip(node.kids, node.term.factors):
                if isinstance(kid.term, Column) and exponent != 1:
                    lever = node.adjoint * node.value * exponent / kid.value
                    yield Site(lever, [at(kid, lambda term, u, a: total([(term, 1), (u, a)]))], FREE_PRICE)


def extensions(terms: Sequence[Term], target: Target, additions: Additions, count: int) -> list[list[Term]]:
    """Up to `count` larger equations that promise to pay their price; none if the residual is clean."""
    span, residual = np.empty((0, target.n)), target.response
    equation = ParametricEquation(terms, target.columns)
    if terms:
        if (at := solve_outer(equation, target, equation.start)) is None:
            return []
        span = np.concatenate([at.span, tangents(equation, target, at, unsnapped(equation))[0]])
        residual = at.residual
    fit = Projection.onto(np.concatenate([target.base, span]), np.ones(target.n), residual[None])
    sites = list(_sites(equation, target.n))
    levers = finite(np.array([site.lever * target.root for site in sites]))
    rss = float(residual @ residual)
    gains = np.minimum(product_gains(unit_rows(levers), additions.values, fit), 0.9999 * rss)
    scores = target.nats(rss) - target.nats(rss - gains) - additions.prices
    scores -= np.array([site.price / 2 for site in sites])[:, None] + np.log(len(sites)) + 3

    found: list[list[Term]] = []
    favourites = scores.argmax(axis=1)
    best = scores[np.arange(len(sites)), favourites]
    for row in largest(np.where(best > 0, best, -np.inf), count):
        u = additions.term(int(favourites[row]))
        change = levers[row] * evaluate_all([u], target.columns, target.n)[0]
        change -= (fit.basis @ change) @ fit.basis
        scale = float(change @ residual / (change @ change))
        found += [edit(u, scale) for edit in sites[row].edits]
    return [grown for grown in found if all(as_sum(term).parts for term in grown)][: 2 * count - 1]
