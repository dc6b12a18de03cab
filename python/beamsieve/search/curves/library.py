"""The shapes that these columns allow, with their values at a grid of starting constants."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, has_middle, is_far_from_zero, round_to_spread
from ...forms.form import FIRST, PHASE, Constant, Form, with_slopes
from ...forms.spectrum import highest_frequency, strongest_frequencies
from ...rows.sample import Sample
from ...terms.complexity import READ_PRICE, price
from ...terms.tree import Column, Term, affine, reads, substituted, total
from .shapes import SLOTS, Axis, Shape, U, X, Z, shapes

SLOW_SWEEPS = np.arange(1.0, 9.0)  # half turns over a column's range
_INDICATOR = Axis(0.0, 1.0, 1.0, np.zeros(0), np.zeros(0))


class Factor(NamedTuple):
    """A shape of particular columns."""

    shape: Shape
    arguments: tuple[Term, Term]
    price: float


def _axis(x: Array, y: Array, residual: Array) -> Axis:
    places = np.append(np.quantile(x, np.linspace(0, 1, 9)), x[[y.argmax(), y.argmin()]])
    peaks = [strongest_frequencies(x, series, 3) for series in (y, residual)]
    frequencies = np.concatenate([SLOW_SWEEPS * np.pi / np.ptp(x), *peaks])
    frequencies = np.unique(np.minimum(frequencies, highest_frequency(x)))
    return Axis(float(x.min()), float(x.max()), float(np.abs(x[x != 0]).min()), places, frequencies)


def _example(shape: Shape, pair: Sequence[Term]) -> Term:
    """The shape with constants of no special value."""
    form = Form(substituted(shape.tree, dict(enumerate(pair))), (Constant("", "", 0.37),) * SLOTS)
    equation = form.equation()
    return total(zip(equation.terms, equation.slopes), equation.intercept)


def _traits(x: Array) -> set[str]:
    if not has_middle(x[None])[0]:
        return {"any"}
    tests = {"unsigned": x.min() >= 0, "positive": x.min() > 0, "nonzero": x.min() > 0 or x.max() < 0}
    tests["near 1"] = x.min() > 0 and not is_far_from_zero(np.log(x))  # or its logarithm is all but a constant
    return {"any", "numbers", *(name for name, holds in tests.items() if holds)}


def _placements(
    traits: Mapping[Term, set[str]], centred: Mapping[Term, Term]
) -> Iterator[tuple[Shape, tuple[Term, Term]]]:
    for shape in shapes():
        suited = [term for term in traits if shape.needs in traits[term]]
        if Z in reads(shape.scale):
            pair_up = combinations if shape.is_symmetric else permutations
            yield from ((shape, pair) for pair in pair_up([term for term in suited if isinstance(term, Column)], 2))
            continue
        for term in suited:
            if not (shape.is_wave and term in centred):
                yield shape, (term, term)
            elif any(role.kind == PHASE for role in shape.roles.values()):
                yield shape, (centred[term], centred[term])


class Library:
    """Constants are held as they are fitted: as logarithms beyond their `edges`, where these are not NaN."""

    def __init__(
        self,
        sample: Sample,
        rows: Sample,
        arguments: Sequence[Term],
        terms: Sequence[Term],
        residual: Array,
        allows: Callable[[Term], bool] | None,
    ) -> None:
        """`rows` are those of `sample` that the search reads.

        Every shape is applied to each of `arguments`. `terms` are further factors, taken as they are.
        """
        columns = dict(zip(arguments, sample.values(arguments)))
        # The phase of a wave in years is that at the data, not at year 0.
        origins = {term: round_to_spread(x.min(), np.ptp(x), 1) for term, x in columns.items() if is_far_from_zero(x)}
        centred = {term: affine(term, 1.0, -origin) for term, origin in origins.items()}
        every = columns | {centred[term]: columns[term] - origin for term, origin in origins.items()}
        traits = {term: _traits(x) for term, x in every.items()}
        axes = {term: _axis(x, sample.outcome.y, residual) for term, x in every.items() if "numbers" in traits[term]}
        self.factors: list[Factor] = []
        grids, edges = [], []
        for shape, pair in _placements({term: traits[term] for term in columns}, centred):
            if allows is None or allows(_example(shape, pair)):
                own = [axes.get(term, _INDICATOR) for term in pair]
                # A wave has many frequencies at which to fit by chance.
                tuning = float(np.log(len(own[0].frequencies))) if shape.is_wave else 0.0
                self.factors.append(
                    Factor(
                        shape, pair, READ_PRICE * len({j for term in pair for j in reads(term)}) + shape.price + tuning
                    )
                )
                grid, edge = _grid(shape, own)
                grids.append(grid)
                edges.append(edge)
        for term in terms:
            self.factors.append(Factor(shapes()[0], (term, term), price(term)))
            grids.append(np.zeros((1, SLOTS)))
            edges.append(np.full(SLOTS, np.nan))

        self.features_of = [{*reads(first), *reads(second)} for _, (first, second), _ in self.factors]
        self.edges = np.array(edges)
        low, high = np.array([(grid.min(axis=0), grid.max(axis=0)) for grid in grids]).swapaxes(0, 1)
        slack = np.where(np.isnan(self.edges), 3 * (high - low), np.log(100))
        self.ranges = np.stack([low - slack, high + slack], axis=1)
        self.is_used = np.array([[slot in factor.shape.roles for slot in range(SLOTS)] for factor in self.factors])
        self.prices = np.array([factor.price for factor in self.factors])
        arguments = list(dict.fromkeys(term for factor in self.factors for term in factor.arguments))
        self._columns = rows.values(arguments)
        self._reads = np.array([[arguments.index(term) for term in factor.arguments] for factor in self.factors])
        self._scales, self._scale_of = _distinct([factor.shape.scale for factor in self.factors])
        self._responses, self._response_of = _distinct([factor.shape.response for factor in self.factors])

        owners, starts = np.repeat(np.arange(len(grids)), [*map(len, grids)]), np.concatenate(grids)
        values = self.evaluate(owners, starts, has_slopes=False)[0]
        size = np.abs(values).max(axis=1)
        is_usable = (size > 1e-100) & (size < 1e100) & (np.ptp(values, axis=1) > 1e-6 * size)
        self.owners, self.starts = owners[is_usable], starts[is_usable]
        self.firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))  # each usable factor's first atom
        self.base = np.concatenate([rows.base[:1], rows.values(rows.required)])
        self.atoms = values[is_usable] / size[is_usable, None]

    def natural(self, factors: Array, fitted: Array) -> Array:
        edges = self.edges[factors]
        return np.where(np.isnan(edges), fitted, edges + np.exp(fitted))

    def evaluate(self, factors: Array, fitted: Array, has_slopes: bool = True) -> tuple[Array, Array]:
        """Each factor's values at its row of `fitted`, and its (SLOTS, rows) slopes."""
        constants, n = self.natural(factors, fitted), self._columns.shape[1]
        values, slopes = np.empty((len(factors), n)), np.zeros((len(factors) * has_slopes, SLOTS, n))
        kinds, places = self._scale_of[factors], self._reads[factors]
        for kind in np.unique(kinds).tolist():
            own = np.flatnonzero(kinds == kind)
            known = {X: self._columns[places[own, 0]], Z: self._columns[places[own, 1]]}
            values[own], found = with_slopes(
                self._scales[kind], known | dict(enumerate(constants[own].T[..., None], FIRST))
            )
            for position, slope in found.items() if has_slopes else ():
                slopes[own, position - FIRST] = slope
        kinds = self._response_of[factors]
        for kind in np.unique(kinds).tolist():
            if (response := self._responses[kind]) is not None:
                own = np.flatnonzero(kinds == kind)
                known = {FIRST: values[own], FIRST + SLOTS - 1: constants[own, -1:]}
                values[own], found = with_slopes(substituted(response, {U: Column(FIRST)}), known)
                if has_slopes:
                    slopes[own] *= found[FIRST][:, None]
                    slopes[own, -1] += found.get(FIRST + SLOTS - 1, 0.0)
        if has_slopes:
            slopes *= np.where(np.isnan(self.edges[factors]), 1.0, np.exp(fitted))[..., None]
        return values, slopes


def _distinct(trees: Sequence[Term | None]) -> tuple[list, Array]:
    places: dict[Term | None, int] = {}
    codes = [places.setdefault(tree, len(places)) for tree in trees]
    return list(places), np.array(codes)


def _grid(shape: Shape, axes: Sequence[Axis]) -> tuple[Array, Array]:
    """Every combination of the constants' starting values, and each constant's edge."""
    starts, edges = [np.zeros(1)] * SLOTS, np.full(SLOTS, np.nan)
    for slot, role in shape.roles.items():
        own = [axes[column] for column in role.columns]
        starts[slot] = role.starts(*own)
        if role.edge is not None:
            edges[slot] = role.edge(*own)
            starts[slot] = np.log(starts[slot] - edges[slot])
    grid = np.empty((*map(len, starts), SLOTS))
    grid[..., 0], grid[..., 1], grid[..., 2] = starts[0][:, None, None], starts[1][:, None], starts[2]
    return grid.reshape(-1, SLOTS), edges
