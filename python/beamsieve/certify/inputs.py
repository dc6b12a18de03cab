"""Tests each column inside each term that reads several.

The null is that the column is independent of the target and of the term's other columns. The term then
covaries with the target no more than it does with that column's rows permuted, so the difference between
the two has mean zero against any function of the target and the other columns.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, standardise, winsorise
from ..base.runtime import Mapper
from ..families.newton import fit_model
from ..rows.sample import Sample
from ..terms.evaluate import evaluate
from ..terms.tree import Term, reads
from .association import Association, p_values
from .corrections import Correction

PERMUTATIONS = 8
MAX_ROWS = 20_000


class InputTest(NamedTuple):
    term: Term
    source: int
    p_value: float
    q_value: float
    null_rejected: bool


def examine_inputs(
    sample: Sample, terms: Sequence[Term], correction: Correction, rng: np.random.Generator, mapper: Mapper
) -> list[InputTest]:
    sample = sample.at_most(MAX_ROWS, rng)
    sources, n = sample.table.sources, sample.outcome.n
    read = {term: sorted(sample.sources([term])) for term in terms}
    pairs = [(term, source) for term in terms if len(read[term]) > 1 for source in read[term]]
    if not pairs:
        return []
    null = fit_model(sample.outcome, sample.base, tolerance=1e-8)
    shuffles = np.array([rng.permutation(n) for _ in range(PERMUTATIONS)])
    columns = {j: sample.table[j] for term in terms for j in reads(term)}
    shuffled = {j: values[shuffles] for j, values in columns.items()}
    typical = {j: np.sort(values)[3 * n // 4] for j, values in columns.items()}

    def test(pair: tuple[Term, int]) -> Association:
        term, source = pair
        own = [j for j in reads(term) if sources[j] == source]
        with np.errstate(all="ignore"):
            observed = evaluate(term, columns)[None]
            permuted = evaluate(term, columns | {j: shuffled[j] for j in own})
            without = evaluate(term, columns | {j: typical[j] for j in own})[None]
            versions: Array = np.concatenate([observed, without, permuted])
            versions[~np.isfinite(versions)] = np.median(observed)
            versions = winsorise(versions, like=observed)
            # Removing what the other columns explain only lowers the variance.
            rest = null.partial(standardise(versions[1:2])[0])[0]
            weighted = rest * null.at.weight
            residual = null.residual - np.outer(null.residual @ rest / (weighted @ rest + 1e-12), weighted)
            difference = null.partial((versions[0] - versions[2:].mean(axis=0))[None])
        return Association(difference, residual, sample.groups, len(sample.base) + 1, flip=True)

    blocks = list(mapper(test, pairs))
    p = p_values(blocks, correction.lone_threshold(len(pairs)), correction.rejects, rng)
    q = correction.q_values(p)
    return [InputTest(*pair, float(p[i]), float(q[i]), bool(q[i] <= correction.level)) for i, pair in enumerate(pairs)]
