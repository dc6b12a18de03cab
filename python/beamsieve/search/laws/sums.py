"""Seeds that are sums of products, on their own or inside a root, a reciprocal or an exponential."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ...base.arrays import Array
from ...families.gaussian import Gaussian
from ...terms.evaluate import evaluate_all
from ...terms.operators import WAVES
from ...terms.tree import Call, Column, Product, Sum, Term, power, times, total
from ..beam.built import Built
from ..beam.rounds import Beam
from ..space import Space
from .constants import Target

MAX_PARTS = 7


def law_atoms(space: Space, features: Sequence[int]) -> Built:
    """The factors that laws are usually made of, with no fitted constants."""
    columns = [Column(j) for j in features]
    atoms: list[Term] = []
    for x in columns:
        atoms += [power(x, exponent) for exponent in (1, -1, 2, -2, 0.5)]
        atoms += [Call(name, x) for name in ("log", *WAVES)]
    for x, z in combinations(columns, 2):
        both, difference = times(x, z), total([(x, 1), (z, -1)])
        atoms += [both, power(both, 0.5), power(both, -1), times(x, power(z, -1)), times(z, power(x, -1))]
        atoms += [difference, power(difference, 2)]
        atoms += [Call(name, angle) for name in WAVES for angle in (both, difference)]
    return Built.of(space, atoms)


def _sparse_sum(space: Space, atoms: Built, y: Array, weight: Array) -> Sum:
    """The sum of products of atoms that the beam search finds for `y`, largest part first."""
    beam = Beam(space, Gaussian(y, weight), atoms, rate=1.5).run(rounds=6, most=min(MAX_PARTS, space.n // 4 + 1))
    values = evaluate_all(beam.chosen, space.rows, space.n)
    coef = beam.best.fit.coef[0, len(space.base) :]
    slopes = coef / values.std(axis=1)
    intercept = beam.best.fit.coef[0, 0] - slopes @ values.mean(axis=1)
    order = np.argsort(-np.abs(coef), kind="stable")
    return Sum(tuple((beam.chosen[i], float(slopes[i])) for i in order), float(intercept))


def plain_sums(space: Space, target: Target, atoms: Built) -> Iterator[list[Term]]:
    parts = [part for part, _ in _sparse_sum(_quiet(space), atoms, target.y, target.root**2).parts]
    for size in sorted({min(size, len(parts)) for size in (1, 2, 3, MAX_PARTS)} - {0}):
        yield parts[:size]


def linked_sums(space: Space, target: Target, atoms: Built, noise: float) -> Iterator[list[Term]]:
    """Sums for y², 1 / y and log y, weighted so that each row's error counts as it does in y."""
    y = target.y * np.sign(np.median(target.y))
    if y.min() < -5 * noise:
        return
    size = np.maximum(y, 2 * noise + 1e-9)
    trusted = target.root**2 * np.where(y > 3 * noise, 1.0, 1e-3)
    space = _quiet(space)
    for exponent in (2.0, -1.0):
        slope = np.maximum(size ** (exponent - 1), np.quantile(size ** (exponent - 1), 0.1))
        inner = _sparse_sum(space, atoms, size**exponent, trusted / slope**2)
        if inner.parts:
            lowest = evaluate_all([inner], space.rows, space.n).min()
            lift = max(0.0, 0.5 * (size**exponent).min() - lowest)
            yield [Product(((Sum(inner.parts, inner.shift + lift), 1 / exponent),))]
    inner = _sparse_sum(space, atoms, np.log(size), trusted * np.minimum(size, np.quantile(size, 0.9)) ** 2)
    logs = [(part.argument, w) for part, w in inner.parts if isinstance(part, Call) and part.name == "log"]
    rest = [(part, w) for part, w in inner.parts if not (isinstance(part, Call) and part.name == "log")]
    if rest:
        yield [Product((*logs, (Call("exp", Sum(tuple(rest))), 1.0)))]


def _quiet(space: Space) -> Space:
    return replace(space, report=lambda message: None)
