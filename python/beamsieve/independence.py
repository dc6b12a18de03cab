"""Settles what the independent units of a sample are when the caller gave no groups."""

from collections.abc import Sequence

import numpy as np

from .arrays import Array
from .certify import dependence
from .errors import DataWarning, DependenceWarning, warn
from .sample import Sample
from .terms.tree import Term, reads


def _target(sample: Sample) -> Array:
    return sample.outcome.y.reshape(sample.outcome.n, -1).astype(float)


def merge_copies(everything: Sample) -> tuple[Sample, Array]:
    """The sample with each set of copies as one heavier row, and the row that stands for each given one."""
    labels = None
    if everything.groups is None:
        values, used = everything.table.values, sorted(set(everything.table.sources))
        target = _target(everything)
        if everything.outcome.offset.any():
            target = np.column_stack([target, everything.outcome.offset])
        labels = dependence.copied_rows([values[:, position] for position in used], target)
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


def order_shows_dependence(sample: Sample, terms: Sequence[Term]) -> bool:
    """Warns and returns True if row order shows dependence that `terms` and sorting do not account for."""
    if sample.groups is not None or not sample.table.sources:
        return False
    if sample.outcome.n > dependence.ORDER_ROWS:
        sample = sample.take(np.arange(dependence.ORDER_ROWS))
    target = _target(sample).T
    if sample.outcome.outputs > 1:
        target = np.vstack([target, target == np.arange(min(sample.outcome.outputs + 1, 5))[:, None]])
    if not dependence.target_follows_order(target):
        return False
    features = dependence.most_ordered(sample.table.matrix(), [j for term in terms for j in reads(term)])
    fit = sample.fit(terms)
    # An all but exact equation leaves only its own smooth error, which says nothing about the rows.
    if sample.explained(fit) > 0.9999 or not dependence.ordered_dependence(features, target, fit.residual):
        return False
    warn(
        "Neighbouring rows are alike, as in repeated measures or a time series, so the FDR guarantee is "
        "withdrawn. Pass `groups` with each row's subject, or with blocks of time long enough to be independent.",
        DependenceWarning,
    )
    return True
