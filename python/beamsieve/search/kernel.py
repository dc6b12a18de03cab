"""Least-squares gains of every product and sum of two sets of terms, without building any of them."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, weighted_gram
from ..base.runtime import Mapper
from ..families.newton import Fit

# Parents are taken in blocks of at most this many stacked cells. The blocks do not depend on the
# number of workers, so neither does the result.
BLOCK_CELLS = 1 << 18
SKETCH_ROWS = 250


class Projection(NamedTuple):
    """A weighted least-squares fit, as the vectors that a candidate is multiplied with."""

    weight: Array
    basis: Array  # weight * q, for q orthonormal under the weight and spanning the fit's terms
    residual: Array  # weight * r, one row for each output
    size: float  # of the largest residual, which keeps single precision in range

    @classmethod
    def onto(cls, design: Array, weight: Array, residual: Array) -> "Projection":
        sizes, axes = np.linalg.eigh(weighted_gram(design, weight))
        kept = sizes > 1e-13 * sizes[-1]
        orthonormal = (axes[:, kept] / np.sqrt(sizes[kept])).T @ design
        basis = orthonormal * weight
        residual = residual - (residual @ orthonormal.T) @ basis
        return cls(weight, basis, residual, max(float(np.abs(residual).max()), 1e-300))

    @classmethod
    def of(cls, fit: Fit) -> "Projection":
        return cls.onto(fit.design, fit.at.weight, fit.residual)


def unit_rows(values: Array, dtype: type = np.float32) -> Array:
    """Rows scaled to a largest magnitude of 1, which changes no gain and keeps float32 in range."""
    return np.multiply(
        values, 1 / np.abs(values).max(axis=1, keepdims=True, initial=1e-300), np.empty(values.shape, dtype)
    )


def _squares(parents: Array, atoms: Array, vectors: Array, mapper: Mapper) -> Array:
    """For each `parents[i] * atoms[j]`, the sum of its squared products with `vectors`."""
    vectors = vectors.astype(atoms.dtype)

    def of_block(block: Array) -> Array:
        stacked = (vectors[:, None, :] * block).reshape(-1, atoms.shape[1]) @ atoms.T
        stacked = stacked.reshape(len(vectors), len(block), len(atoms))
        return np.einsum("vij,vij->ij", stacked, stacked)

    step = max(1, BLOCK_CELLS // max(len(vectors) * max(atoms.shape), 1))
    blocks = [parents[first : first + step] for first in range(0, len(parents), step)]
    return np.concatenate(list(mapper(of_block, blocks)))


def _sizes(parents: Array, atoms: Array, fit: Projection) -> Array:
    return (parents * parents * fit.weight.astype(atoms.dtype)) @ (atoms * atoms).T


def _gains(scores: Array, whole: Array, known: Array, fit: Projection) -> Array:
    """A candidate that is too close to the fit's span for the precision of these sums of squares gets 0."""
    spread = whole - known
    spread[spread <= 100 * np.finfo(whole.dtype).eps * whole] = np.inf
    return (scores / spread).astype(float) * fit.size**2


def product_gains(parents: Array, atoms: Array, fit: Projection, mapper: Mapper = map) -> Array:
    """The fall in the residual sum of squares from adding `parents[i] * atoms[j]`, for all i and j.

    It is N² / D, where N = (P * r) Bᵀ and D = P² (B²)ᵀ - Σ ((P * q) Bᵀ)². The arithmetic is in the atoms' precision.
    """
    scores, known = (_squares(parents, atoms, vectors, mapper) for vectors in (fit.residual / fit.size, fit.basis))
    return _gains(scores, _sizes(parents, atoms, fit), known, fit)


def sketched_gains(parents: Array, atoms: Array, fit: Projection, mapper: Mapper = map) -> Array:
    """The same, with the share of each product that the fit already spans measured on a few rows.

    N needs every row, since it is mostly noise. That share does not, and it is most of the work.
    """
    rows = np.arange(0, len(fit.weight), max(len(fit.weight) // SKETCH_ROWS, 1))
    sketch = Projection.onto(fit.basis[:, rows] / (fit.weight[rows] + 1e-300), fit.weight[rows], fit.residual[:, rows])
    few = parents.take(rows, axis=1), atoms.take(rows, axis=1)
    whole, seen = _sizes(parents, atoms, fit), _sizes(*few, sketch)
    # What the sketch saw too little of counts as new, so that a product on rare rows is not overrated.
    expected = whole * np.float32(len(rows) / len(fit.weight))
    known = _squares(*few, sketch.basis, mapper) / np.maximum(seen, expected / 2 + 1e-30) * whole
    return _gains(_squares(parents, atoms, fit.residual / fit.size, mapper), whole, known, fit)


def single_gains(atoms: Array, fit: Projection) -> Array:
    """The gain of each atom on its own."""
    squares = (np.concatenate([fit.residual / fit.size, fit.basis], dtype=atoms.dtype) @ atoms.T) ** 2
    whole, outputs = atoms * atoms @ fit.weight.astype(atoms.dtype), len(fit.residual)
    return _gains(squares[:outputs].sum(axis=0), whole, squares[outputs:].sum(axis=0), fit)


def sum_gains(values: Array, fit: Projection) -> Array:
    """Gains of `values[i] + values[j]` above the diagonal, of their difference below it, and on it of each alone."""
    centred = values - values.sum(axis=1, keepdims=True) / values.shape[1]
    centred /= max(np.abs(centred).max(), 1e-300)
    along = centred @ fit.basis.T
    whole = (centred * fit.weight) @ centred.T
    gram = whole - along @ along.T
    score = fit.residual @ centred.T
    sign = 1 - 2 * np.tri(len(values), k=-1)
    spread = gram.diagonal() + gram.diagonal()[:, None] + 2 * sign * gram
    spread[spread <= 1e-12 * (whole.diagonal() + whole.diagonal()[:, None])] = np.inf
    return ((score[:, :, None] + sign * score[:, None, :]) ** 2).sum(axis=0) / spread
