"""Estimates the required terms' effects on all the rows, in a way that the choice of the other terms does not bias."""

from collections.abc import Sequence

import numpy as np

from ..base.arrays import row_dots
from ..certify.records import Prespecified, RequiredEffect
from ..rows.sample import Sample
from ..selection.adjustment import adjustment, independent, restating
from ..selection.robust import robust_estimates
from ..terms.tree import Term


def _blocks(sample: Sample) -> list[list[Term]]:
    """The required terms, in sets that share no column."""
    blocks: list[list[Term]] = []
    for term in sample.required:
        joined = [block for block in blocks if sample.sources(block) & sample.sources([term])]
        blocks = [*(block for block in blocks if block not in joined), [*sum(joined, []), term]]  # noqa: RUF017
    return blocks


def prespecified(sample: Sample, found: Sequence[Term]) -> Prespecified:
    """Each block has its own model, with no other term on its columns to take a share of its effect."""
    estimable, required = independent(sample, sample.required), sample.sources(sample.required)
    rows: dict[tuple[int, int], tuple[RequiredEffect, np.ndarray]] = {}
    unadjusted: set[int] = set()
    for number, block in enumerate(_blocks(sample)):
        others = set(sample.table.sources) - sample.sources(block)
        twins = restating(sample, block, sorted(others - required))
        unadjusted, others = unadjusted | {*twins}, others - {*twins}
        given = [term for term in (*estimable, *found) if sample.sources([term]) <= others]
        own = [term for term in block if term in estimable]
        fit = robust_estimates(sample, adjustment(sample, own, given, others), trusts_mean=True)
        for output in range(len(fit.estimate)):
            for term in block:
                place = sample.required.index(term)
                effect = RequiredEffect(place, output, number, np.nan, np.inf, fit.freedom)
                rows[output, place] = effect, np.zeros(fit.changes.shape[-1])
                if term in own:
                    at = output, own.index(term)
                    effect = effect._replace(estimate=float(fit.estimate[at]), std_error=float(fit.std_error[at]))
                    rows[output, place] = effect, np.nan_to_num(fit.changes[at])
    effects = [rows[key][0] for key in sorted(rows)]
    changes = np.array([rows[key][1] for key in sorted(rows)])
    changes /= np.sqrt(row_dots(changes, changes))[:, None] + 1e-300
    correlation = changes @ changes.T
    np.fill_diagonal(correlation, 1.0)
    names = [sample.table.encoding.sources[source].name for source in sorted(unadjusted)]
    return Prespecified(effects, correlation.tolist(), names)
