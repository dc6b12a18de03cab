"""Estimates the required terms' effects on all the rows, in a way that the choice of the other terms does not bias."""

from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np

from ..base.arrays import row_dots
from ..certify.records import Prespecified, RequiredEffect
from ..rows.sample import Sample
from ..selection.adjustment import adjustment, independent, restating
from ..selection.robust import robust_estimates
from ..terms.tree import Column, Product, Term, factors_of, product, total

MOST_CROSSED = 5


def _blocks(sample: Sample) -> list[list[Term]]:
    """The required terms, in sets that share no column."""
    blocks: list[list[Term]] = []
    for term in sample.required:
        joined = [block for block in blocks if sample.sources(block) & sample.sources([term])]
        blocks = [*(block for block in blocks if block not in joined), [*sum(joined, []), term]]  # noqa: RUF017
    return blocks


def _margins(sample: Sample, block: Sequence[Term]) -> list[Term]:
    """What an interaction must be adjusted for: each product of fewer of its factors. A ratio is no interaction."""
    margins = []
    for factors in map(factors_of, block):
        if len(factors) <= MOST_CROSSED and all(exponent > 0 for _, exponent in factors):
            parts = (product(part) for size in range(1, len(factors)) for part in combinations(factors, size))
            margins += [part for part in parts if sample.sources([part]) < sample.sources([Product(factors)])]
    return margins


def _lone_levels(sample: Sample, sources: Collection[int]) -> list[Term]:
    """A level of one row has no feature. These terms keep that row from joining the first level."""
    encoding = sample.table.encoding
    factors = (source for source in sorted(sources) if encoding.sources[source].kind == "factor")
    return [total((Column(j), 1.0) for j, owner in enumerate(encoding.owners) if owner == source) for source in factors]


def prespecified(sample: Sample, found: Sequence[Term]) -> Prespecified:
    """Each block has its own model, with no other term on the columns of its main effects to take a share of them."""
    estimable, required = independent(sample, sample.required), sample.sources(sample.required)
    rows: dict[tuple[int, int], tuple[RequiredEffect, np.ndarray]] = {}
    unadjusted: set[int] = set()
    for number, block in enumerate(_blocks(sample)):
        mains = sample.sources(term for term in block if len(sample.sources([term])) == 1)
        margins, crossed = _margins(sample, block), sample.sources(block)
        others = set(sample.table.sources) - crossed | sample.sources(margins) - mains
        twins = restating(sample, block, sorted(others - required))
        unadjusted, others = unadjusted | {*twins}, others - {*twins}
        given = [
            term
            for term in (*estimable, *found)
            if (read := sample.sources([term])) <= others and len(read & crossed) < 2
        ]
        given += [term for term in (*margins, *_lone_levels(sample, mains)) if term not in block]
        own = [term for term in block if term in estimable]
        fit = robust_estimates(sample, adjustment(sample, own, given, others), is_prespecified=True)
        for output in range(len(fit.estimate)):
            for term in block:
                place = sample.required.index(term)
                effect = RequiredEffect(
                    place, output + (sample.outcome.outputs > 1), number, np.nan, np.inf, fit.freedom
                )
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
