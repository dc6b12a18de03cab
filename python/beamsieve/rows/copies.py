"""Finds rows that are copies of others, so that each set can count once."""

import numpy as np

from ..base.arrays import Array
from ..errors import DataWarning, warn
from .sample import Sample

COPY_COLUMNS = 30


def _hashes(values: Array, salt: int) -> Array:
    """A well-mixed 64-bit hash of each float."""
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64) + np.uint64(
        salt * 0x9E3779B97F4A7C15 % 2**64
    )
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(multiplier)
    return bits ^ (bits >> np.uint64(29))


def _tied_pairs(keys: Array) -> float:
    counts = np.unique(keys, return_counts=True)[1].astype(float)
    return float(counts @ (counts - 1) / 2)


def copied_rows(values: list[Array], target: Array, excess: float = 2.0) -> Array | None:
    """A label for each row, shared by copies, if identical rows are `excess` times as common as by chance.

    `values` lists the columns and `target` is (rows, parts). Ties in discrete data come with many more
    near ties, rows that differ in one column; copies do not.
    """
    n = len(target)
    columns = [*target.T, *values]
    keys = np.zeros(n, np.uint64)
    for position, column in enumerate(columns):
        keys += _hashes(column, position + 1)
        # Most tables are settled by their first few columns.
        if position & (position + 1) == 0 and not _tied_pairs(keys):
            return None
    observed, pairs = _tied_pairs(keys), n * (n - 1) / 2
    if not observed:
        return None
    agreement = np.array([_tied_pairs(_hashes(column, 0)) / pairs for column in columns])
    chance = pairs * agreement.prod()
    for position in np.argsort(agreement, kind="stable")[:COPY_COLUMNS]:
        if agreement[position] < 1:
            near = _tied_pairs(keys - _hashes(columns[position], int(position) + 1)) - observed
            chance = max(chance, near * agreement[position] / (1 - agreement[position]))
    labels = np.unique(keys, return_inverse=True)[1]
    # A noise-free target on a small grid repeats itself, and that is no copying.
    on_a_grid = target.size and labels.max() < n / 10 and observed < 2 * pairs * agreement[target.shape[1] :].prod()
    return None if on_a_grid or observed <= excess * chance + 3 * np.sqrt(chance) else labels


def is_row_number(column: Array) -> bool:
    """Whether the column counts rows: whole numbers, all different, and either in order or with few gaps."""
    if column[0] % 1 != 0 or len(set(column[:50].tolist())) < min(len(column), 50) or (column % 1 != 0).any():
        return False
    steps = np.diff(column)
    is_dense = np.ptp(column) < 2 * len(column) and len(np.unique(column)) == len(column)
    return bool(is_dense or (steps > 0).all() or (steps < 0).all())


def merge_copies(everything: Sample) -> tuple[Sample, Array]:
    """The sample with each set of copies as one heavier row, and the row that stands for each given one."""
    labels = None
    if everything.groups is None:
        values, used = everything.table.values, sorted(set(everything.table.sources))
        target = everything.target
        if everything.outcome.offset.any():
            target = np.column_stack([target, everything.outcome.offset])
        columns = [values[:, position] for position in used]
        if measured := [column for column in columns if not is_row_number(column)]:
            labels = copied_rows(measured, target)
    if labels is None:
        return everything, everything.rows
    first = np.unique(labels, return_index=True)[1]
    warn(
        f"{len(labels) - len(first)} row(s) are copies of others, more than chance would give. "
        "Each set of copies counts once in every test.",
        DataWarning,
    )
    weight = np.bincount(labels, everything.outcome.weight)[labels]
    return everything.take(np.sort(first), weight), first[labels]
