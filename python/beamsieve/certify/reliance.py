"""Tests, on held-out rows, whether an equation predicts worse once one of its columns is shuffled.

If the column is unrelated to the target's mean and to the other columns, shuffling it leaves the expected squared
error of any fixed predictor as it was. This is the holdout randomisation test (Tansey and others, 2022).
"""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import stdtr

from ..base.arrays import Array, finite, standardise, sum_by_group
from ..families.newton import solve, with_intercept
from ..rows.sample import Sample
from ..terms.evaluate import evaluate_all
from ..terms.tree import Term, reads
from .inputs import MAX_ROWS, PERMUTATIONS


def reliance(
    equation: Sequence[Term], searching: Sample, testing: Sample, sources: Iterable[int], rng: np.random.Generator
) -> dict[int, float]:
    """A p-value for each of `sources`. Only `searching` may have chosen the equation."""
    searching, testing = (sample.at_most(MAX_ROWS, rng) for sample in (searching, testing))
    values, means, spreads = standardise(searching.values([*searching.required, *equation]))
    design, null = with_intercept(values), searching.fit([])
    # One least-squares step from the null fit gives a predictor with the same loss in every family.
    coef = solve((design * null.at.weight) @ design.T, design @ null.at.score.T).T
    low, high = (bound(coef @ design, axis=1, keepdims=True) for bound in (np.min, np.max))
    n, required = testing.outcome.n, testing.values(testing.required)
    columns = {j: testing.table[j] for term in equation for j in reads(term)}

    def design_with(changed: dict[int, Array]) -> Array:
        terms = np.concatenate([required, evaluate_all(equation, columns | changed, n)])
        return with_intercept(finite((terms - means[:, None]) / spreads[:, None]))

    at = testing.outcome.expand(null.coef @ design_with({})[: len(null.design)])

    def losses(changed: dict[int, Array]) -> Array:
        predicted = np.clip(coef @ design_with(changed), low, high)
        return (predicted * (at.weight * predicted - 2 * at.score)).sum(axis=0)

    shuffles, intact, found = [rng.permutation(n) for _ in range(PERMUTATIONS)], losses({}), {}
    for source in sources:
        own = [j for j in columns if testing.table.sources[j] == source]
        shuffled = np.mean([losses({j: columns[j][order] for j in own}) for order in shuffles], axis=0)
        _, (mean,), (spread,) = standardise(sum_by_group(shuffled - intact, testing.groups)[None])
        freedom = testing.n_units - 1
        found[source] = max(float(stdtr(freedom, -mean / spread * np.sqrt(freedom))), 1e-300) if spread else 1.0
    return found
