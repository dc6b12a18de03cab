"""Row splits. Groups stay whole, and only a deal into folds may read the target."""

import numpy as np

from ..base.arrays import Array


def unit_positions(n_rows: int, groups: Array | None, rng: np.random.Generator) -> Array:
    """A random position in (0, 1) for each row: evenly spread over units, and shared within a group."""
    if groups is None:
        return (rng.permutation(n_rows) + 0.5) / n_rows
    _, codes = np.unique(groups, return_inverse=True)
    return unit_positions(int(codes.max()) + 1, None, rng)[codes]


def split(n_rows: int, groups: Array | None, fraction: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rows kept and rows held out: about `fraction` of the units, and at least one on each side."""
    positions = unit_positions(n_rows, groups, rng)
    held = (positions > 1 - fraction) | (positions == positions.max())
    held &= positions > positions.min()
    return np.flatnonzero(~held), np.flatnonzero(held)


def dealt(n_rows: int, groups: Array | None, rng: np.random.Generator, kinds: Array | None = None) -> Array:
    """Each row's turn in a random deal of the units. Rows of a kind come together, so that folds share them."""
    order = unit_positions(n_rows, groups, rng)
    return np.unique(order if kinds is None or groups is not None else order + kinds, return_inverse=True)[1]
