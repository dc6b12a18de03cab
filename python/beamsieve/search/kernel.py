"""Least-squares gains of every product and sum of two sets of terms, without building any of them."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..base.runtime import Mapper
from ..families.newton import Fit

# Parents are taken in blocks of at most this many stacked cells. The blocks do not depend on the
# number of workers, so neither does the result.
BLOCK_CELLS = 1 << 20


class Projection(NamedTuple):
    """A weighted least-squares fit, as the vectors that a candidate is multiplied with."""

    weight: Array
    basis: Array  # weight * q, for q orthonormal under the weight and spanning the fit's terms
    residual: Array  # weight * r, one row for each output

    @classmethod
    def onto(cls, design: Array, weight: Array, residual: Array) -> "Projection":
        sizes, axes = np.linalg.eigh((design * weight) @ design.T)
        kept = sizes > 1e-13 * sizes[-1]
        orthonormal = (axes[:, kept] / np.sqrt(sizes[kept])).T @ design
        basis = orthonormal * weight
        return cls(weight, basis, residual - (residual @ orthonormal.T) @ basis)

    @classmethod
    def of(cls, fit: Fit) -> "Projection":
        return cls.onto(fit.design, fit.at.weight, fit.residual)


def unit_rows(values: Array, dtype: type = np.float32) -> Array:
    """Rows scaled to a largest magnitude of 1, which changes no gain and keeps float32 in range."""
    return (values / np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-300)).astype(dtype)


def product_gains(parents: Array, atoms: Array, fit: Projection, mapper: Mapper = map) -> Array:
    """The fall in the residual sum of squares from adding `parents[i] * atoms[j]`, for all i and j.

    It is N² / D, where N = (P * r) Bᵀ and D = P² (B²)ᵀ - Σ ((P * q) Bᵀ)². The arithmetic is in the
    atoms' precision; a product too close to the fit's span for that precision gets 0.
    """
    dtype, outputs = atoms.dtype, len(fit.residual)
    size = max(float(np.abs(fit.residual).max()), 1e-300)
    vectors = np.concatenate([fit.residual / size, fit.basis]).astype(dtype)
    weight, squares = fit.weight.astype(dtype), atoms * atoms
    resolution = 100 * np.finfo(dtype).eps

    def block_gains(block: Array) -> Array:
        whole = (block * block * weight) @ squares.T
        stacked = (vectors[:, None, :] * block).reshape(-1, atoms.shape[1]) @ atoms.T
        stacked = np.square(stacked, out=stacked).reshape(len(vectors), len(block), -1)
        spread = whole - stacked[outputs:].sum(axis=0)
        spread[spread <= resolution * whole] = np.inf
        return stacked[:outputs].sum(axis=0) / spread

    step = max(1, BLOCK_CELLS // (len(vectors) * max(atoms.shape)))
    blocks = [parents[first : first + step] for first in range(0, len(parents), step)]
    return np.concatenate(list(mapper(block_gains, blocks)), dtype=np.float64) * size**2


def single_gains(atoms: Array, fit: Projection) -> Array:
    """The gain of each atom on its own."""
    return product_gains(np.ones((1, atoms.shape[1]), atoms.dtype), atoms, fit)[0]


def sum_gains(values: Array, fit: Projection) -> Array:
    """Gains of `values[i] + values[j]` above the diagonal, and of `values[i] - values[j]` below it."""
    centred = values - values.mean(axis=1, keepdims=True)
    centred /= max(np.abs(centred).max(), 1e-300)
    along = centred @ fit.basis.T
    whole = (centred * fit.weight) @ centred.T
    gram = whole - along @ along.T
    score = fit.residual @ centred.T
    sign = 1 - 2 * np.tri(len(values))
    spread = np.add.outer(np.diag(gram), np.diag(gram)) + 2 * sign * gram
    spread[spread <= 1e-12 * np.add.outer(np.diag(whole), np.diag(whole))] = np.inf
    return ((score[:, :, None] + sign * score[:, None, :]) ** 2).sum(axis=0) / spread
