"""Seeds of the form monomial * g(u) * h(v), found by regressing log|y| on a library of log|g(u)|."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from itertools import product as every

import numpy as np

from ...base.arrays import Array, largest, row_dots
from ...terms.complexity import FREE_PRICE, READ_PRICE, exponent_price, price
from ...terms.evaluate import evaluate
from ...terms.operators import OPERATORS, Shape
from ...terms.tree import Call, Column, Product, Sum, Term, affine, product
from ..space import Space
from .constants import Target

SCAN_ROWS = 160
MAX_MONOMIALS = 900
_POWERS = np.array([1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0, -3.0])
_POWER_PRICES = np.array([exponent_price(power) for power in _POWERS])


SHAPES = (
    Shape(lambda u: affine(u, 1, 1), (1.0,), (0.2, 1.0, 5.0), one_sided=True),
    Shape(lambda u: affine(u, -1, 1), (1.0,), one_sided=True),
    Shape(lambda u: affine(u, -1, 1), (), (), (0.4, 0.85), most_columns=3),
    *(shape for operator in OPERATORS.values() for shape in operator.shapes),
)
# Any power of this one is itself at another rate, so its exponent costs nothing.
_EXPONENTIAL = SHAPES.index(OPERATORS["exp"].shapes[0])


@lru_cache(maxsize=16)
def monomial_patterns(n_columns: int) -> tuple[Array, Array]:
    """Exponent vectors of the cheapest monomials, closed under inversion, and their prices."""
    blocks, costs = [], []
    for size in range(1, min(n_columns, 5) + 1):
        places = np.eye(n_columns)[np.array([*combinations(range(n_columns), size)])]
        for powers in every((1, -1, 2, -2) if size <= 4 else (1, -1), repeat=size):
            squares = sum(abs(power) == 2 for power in powers)
            if powers[0] < 0 or (size == 4 and squares > 1) or (size == 3 and squares == 2):
                continue
            blocks.append(np.array(powers, dtype=float) @ places)
            costs += [(READ_PRICE + 0.3) * size + (min(squares, 1.0) if squares == size else 1.6 * squares)] * len(
                places
            )
    cheapest = np.argsort(costs, kind="stable")[:MAX_MONOMIALS]
    patterns, prices = np.concatenate(blocks)[cheapest], np.array(costs)[cheapest]
    return np.concatenate([patterns, 0.0 - patterns]), np.concatenate([prices, prices])


def monomial(features: Sequence[int], exponents: Array) -> Term:
    return product((Column(j), float(exponent)) for j, exponent in zip(features, exponents))


def monomial_values(columns: Array, patterns: Array) -> Array:
    """Values of whole-power monomials of columns of either sign."""
    values = np.exp(patterns @ np.log(np.abs(columns) + 1e-300))
    return values * (1 - 2 * (patterns @ (columns < 0) % 2)) if columns.min() < 0 else values


class LogFit:
    """log|y - offset| regressed on the logs of the features, on rows where the log is informative."""

    def __init__(self, target: Target, features: Sequence[int], offset: float, noise: float) -> None:
        self.features = list(features)
        size = np.abs(target.y - offset)
        order = np.argsort(-size, kind="stable")
        order = order[: max(int((size > 3 * noise).sum()), len(order) // 3)]
        top = SCAN_ROWS // 4
        if len(order) > SCAN_ROWS:
            order = np.append(order[:top], order[np.linspace(top, len(order) - 1, SCAN_ROWS - top).astype(int)])
        self.columns = target.columns[self.features][:, order]
        # The error of log|y| is noise / |y|; the cap keeps a few large rows from deciding everything.
        self.weight = np.minimum(size[order], size[order[len(order) // 8]]) * target.root[order]
        self.weight /= self.weight.max() + 1e-300
        logs = np.log(np.abs(self.columns) + 1e-300)
        self.design = np.vstack([np.ones(len(order)), logs - logs.mean(axis=1, keepdims=True)]) * self.weight
        self.response = np.log(size[order] + 1e-300) * self.weight

    def exponents(self) -> tuple[Array, float]:
        """The best monomial's exponents, and the share of the variation in log|y| that it explains."""
        coef = np.linalg.lstsq(self.design.T, self.response, rcond=None)[0]
        centred = self.response - self.weight * (self.weight @ self.response) / (self.weight @ self.weight)
        return coef[1:], float(1 - ((self.response - coef @ self.design) ** 2).sum() / (centred @ centred))

    def seed(self, factors: Sequence[Term] = (), logs: Array | None = None) -> Term:
        """The monomial, times the given factors, with exponents from the regression."""
        design = self.design if logs is None else np.vstack([self.design, logs])
        exponents = np.linalg.lstsq(design.T, self.response, rcond=None)[0][1:]
        columns = dict(zip(self.features, self.columns))
        pairs = []
        for base, exponent in zip([*map(Column, self.features), *factors], exponents.tolist()):
            if isinstance(base, Call) and base.name == "exp":
                base, exponent = Call("exp", affine(base.argument, exponent)), 1.0
            elif (values := evaluate(base, columns)).max() < 0 and isinstance(base, Sum):
                base = affine(base, -1.0)
            elif values.min() <= 0:
                exponent = float(round(exponent))
            pairs.append((base, exponent))
        return Product(tuple(pairs))


class FactorLibrary:
    """log|g(a * u)| for every shape, scale and small monomial u, beyond what a monomial explains."""

    def __init__(self, space: Space, fit: LogFit) -> None:
        self.fit = fit
        self.patterns, pattern_prices = monomial_patterns(len(fit.features))
        values = monomial_values(fit.columns, self.patterns)
        median, maximum = np.median(np.abs(values), axis=1), np.abs(values).max(axis=1)
        widths = (self.patterns != 0).sum(axis=1)
        first_half = np.arange(len(values)) < len(values) // 2
        unsquared = np.abs(self.patterns).max(axis=1) == 1
        probe = Column(fit.features[0])
        logs, entries = [], []
        for number, shape in enumerate(SHAPES):
            if not space.grammar.operators_allow(shape.build(probe)):
                continue
            wanted = (widths <= shape.most_columns) & (first_half | (not shape.one_sided))
            rows = np.flatnonzero(wanted & (unsquared | (widths == 1) | (len(shape.natural) < 2)))
            scales = [(np.full(len(rows), a), 0.0 if a == 1 else 2.0) for a in shape.natural]
            scales += [(a / median[rows], FREE_PRICE) for a in shape.by_median]
            scales += [(a / maximum[rows], FREE_PRICE) for a in shape.by_maximum]
            for scale, scale_price in scales:
                u = (values[rows] * scale[:, None]).astype(np.float32)
                logs.append(np.log(np.abs(evaluate(shape.build(Column(0)), [u]))))
                cost = pattern_prices[rows] + scale_price + price(shape.build(probe))
                entries.append(np.column_stack([np.full(len(rows), number), rows, scale, cost]))
        self.logs = np.concatenate(logs or [np.empty((0, len(fit.weight)), np.float32)])
        self.logs *= fit.weight.astype(np.float32)
        self.entries = np.concatenate(entries or [np.empty((0, 4))])

        basis = np.linalg.qr(fit.design.T)[0].T
        self.residual = fit.response - (basis @ fit.response) @ basis
        single = basis.astype(np.float32)
        self.units = self.logs - (self.logs @ single.T) @ single
        self.lengths = np.sqrt(row_dots(self.units, self.units))
        self.usable = np.isfinite(self.lengths) & (self.lengths > 2e-4)
        self.units /= self.lengths[:, None]
        self.units[~self.usable] = 0

    def factor(self, index: int) -> Term:
        number, row, scale, _ = self.entries[index]
        return SHAPES[int(number)].build(affine(monomial(self.fit.features, self.patterns[int(row)]), scale))

    def _cost(self, members: Array) -> Array:
        """Misfit and price in nats of each row of `members`, counting how simple its exponents are."""
        units = self.units[members].astype(float)
        inverse = np.linalg.inv(units @ units.transpose(0, 2, 1) + 1e-9 * np.eye(members.shape[1]))
        coef = (inverse @ (units @ self.residual)[..., None])[..., 0]
        rss = ((self.residual - np.einsum("mk,mkn->mn", coef, units)) ** 2).sum(axis=1) + 1e-12
        n, lengths = len(self.residual), self.lengths[members]
        variance = np.diagonal(inverse, axis1=1, axis2=2) * (rss / n)[:, None] / lengths**2
        snapped = _POWER_PRICES + ((coef / lengths)[..., None] - _POWERS) ** 2 / (2 * variance[..., None])
        exponents = np.minimum(snapped.min(axis=2), FREE_PRICE + 1)
        exponents[self.entries[members, 0] == _EXPONENTIAL] = 0
        return n / 2 * np.log(rss) + (self.entries[members, 3] + exponents).sum(axis=1)

    def seeds(self, count: int) -> Iterator[Term]:
        """The most promising products with one factor and with two, `count` of each."""
        n, rss = len(self.residual), self.residual @ self.residual
        if not self.usable.any() or not rss > 1e-20:
            return
        along = self.units @ self.residual.astype(np.float32)
        prices = np.where(self.usable, self.entries[:, 3], np.inf).astype(np.float32)
        singles = largest(-n / 2 * np.log(np.maximum(rss - along**2, 1e-6 * rss)) - prices, 200)
        singles = singles[np.argsort(self._cost(singles[:, None]), kind="stable")]
        yield from self._varied(singles[:, None], count)

        # Either factor of a pair can look poor alone, so the cheapest ones lead as well as the best.
        leads = np.union1d(singles[:25], largest(-prices, 110))
        overlap = self.units[leads] @ self.units.T
        left = (rss - along[leads, None] ** 2).astype(np.float32)
        left = left - (along - overlap * along[leads, None]) ** 2 / np.maximum(1 - overlap**2, 1e-3)
        scores = np.log(np.maximum(left, np.float32(1e-5 * rss))) * (-n / 2) - prices
        partners = scores.argmax(axis=1)
        scores[np.arange(len(leads)), partners] = -np.inf
        pairs = np.column_stack([np.tile(leads, 2), np.append(partners, scores.argmax(axis=1))])
        pairs = np.unique(np.sort(pairs, axis=1), axis=0)
        costs = self._cost(pairs)
        better = costs < self._cost(singles[:1, None])[0] + 2
        yield from self._varied(pairs[better][np.argsort(costs[better], kind="stable")], count)

    def _varied(self, ranked: Array, count: int) -> Iterator[Term]:
        """Seeds in order, skipping those that differ from an earlier one only in scale."""
        seen: set[tuple[float, ...]] = set()
        for members in ranked:
            key = tuple(self.entries[members, :2].ravel())
            if key not in seen:
                seen.add(key)
                yield self.fit.seed([self.factor(index) for index in members], self.logs[members])
            if len(seen) == count:
                return
