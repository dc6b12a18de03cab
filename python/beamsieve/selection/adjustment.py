"""Chooses what an effect is adjusted for, which is more than a short equation prints.

An omitted term biases an effect by the product of its ties to the target and to the effect's own terms. So a term
is taken if either tie shows: double selection (Belloni, Chernozhukov and Hansen, 2014). Plain columns are not
selected at all where the rows can carry them.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, compress

import numpy as np
from scipy.special import chdtrc, chdtri

from ..base.arrays import RANK, Array, has_middle, is_novel, row_dots, whitener
from ..families.newton import with_intercept
from ..rows.sample import Sample
from ..terms.splines import piece
from ..terms.tree import Call, Column, Term, affine, power, times

EVENTS_PER_COEFFICIENT = 5  # with fewer, maximum likelihood is biased; least squares needs only two rows
MOST_COEFFICIENTS, MOST_BENT, MOST_PAIRED = 200, 100, 25
MOST_CELLS = 1 << 23
LEAST_EVIDENCE = 5.0  # chi-squared; less widens every interval, and more lets a step bias its column's effect
QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
SPARE_TERMS = 3  # that selection may add to a model which already fills its room


def plain_terms(sample: Sample, sources: Collection[int]) -> list[Term]:
    return [Column(j) for source in sources for j in sample.table.encoding.contrasts[source]]


def room_in(sample: Sample) -> int:
    """How many terms the rows can carry without shrinkage."""
    outcome = sample.outcome
    each = 2 if outcome.quadratic else EVENTS_PER_COEFFICIENT * outcome.outputs
    return min(outcome.n_effective // each, MOST_COEFFICIENTS // outcome.outputs)


def bends_of(x: Term, values: Array) -> Iterator[Term]:
    """A few shapes that between them follow most smooth effects. The target plays no part in them."""
    low, lower, middle, upper, high = np.quantile(np.sort(values), QUANTILES).tolist()  # sorting is quicker
    yield power(affine(x, 1.0, -middle), 2)
    if low < middle < high:
        yield piece(x, low, middle, high)
    if lower < upper:
        yield Call("tanh", affine(x, 3 / (upper - lower), -3 * middle / (upper - lower)))
    yield from (Call("hinge", affine(x, 1.0, -knot)) for knot in dict.fromkeys((lower, upper)))
    if values.min() > 0:
        yield Call("log", x)


def _dictionary(sample: Sample, plain: Sequence[Term], are_controls: bool) -> tuple[list[Term], Array]:
    """Terms to select from, and the chi-squared that each must reach: twice the log of its rivals' number."""
    values = sample.values(plain[:MOST_BENT])
    bends = [bend for x, row in compress(zip(plain, values), has_middle(values)) for bend in bends_of(x, row)]
    centred = {x: affine(x, 1.0, -row.mean()) for x, row in zip(plain[: MOST_PAIRED * are_controls], values)}
    pairs = [pair for pair in combinations(centred, 2) if len(sample.sources(pair)) == 2]
    products = [times(centred[first], centred[second]) for first, second in pairs]
    # A bend matters more to its own column's effect than as a control, so there only the columns are its rivals.
    n_bends = len(bends if are_controls else sample.sources(bends))
    counts = np.repeat([len(plain), n_bends, len(products)], [len(plain), len(bends), len(products)])
    return [*plain, *bends, *products], np.maximum(2 * np.log(counts), LEAST_EVIDENCE)


def _ties(aims: Array, whole: Array, units: Array, spare: int) -> tuple[Array, Array]:
    """The share of each of `units` that `aims` explain together, and its chi-squared. `whole` is their first size."""
    if not (is_left := row_dots(aims, aims) > RANK * whole).any():
        return np.zeros(len(units)), np.zeros(len(units))
    basis = whitener(aims[is_left]) @ aims[is_left]
    shares = ((basis @ units.T) ** 2).sum(axis=0)
    # The robust statistic is small where a few far rows carry the tie, and such a term only adds variance.
    robust = shares / (units**2 @ (basis**2).mean(axis=0) + 1e-300)
    return shares, np.minimum(spare * shares, robust)


def _selected(sample: Sample, own: Sequence[Term], given: list[Term], offered: list[Term], bars: Array) -> list[Term]:
    """Forward selection, on the likelihood's weights, for the target's residual and for each of `own` at once."""
    sample = sample.spread(max(MOST_CELLS // len(offered), 1_000))
    fit = sample.fit([term for term in (*own, *given) if term not in sample.required])
    root = np.sqrt(fit.at.weight)
    known = with_intercept(sample.standardised(given)) * root
    known = whitener(known) @ known
    aims = np.concatenate([sample.standardised(own) * root, fit.residual / np.where(root > 0, root, np.inf)])
    values = sample.standardised(offered)
    values[np.isnan(values[:, 0])] = 0.0
    values *= root
    negligible, whole = 1e3 * RANK * root @ root, row_dots(aims, aims)
    for rows in (values, aims):
        rows -= rows @ known.T @ known
    chosen: list[Term] = []
    # The tie to all of `own` is one test, so that no choice of reference level or basis alters it.
    own_bars, target_bars = (chdtri(max(count, 1), chdtrc(1, bars)) for count in (len(own), len(fit.residual)))
    most = min(max(room_in(sample), len(own) + len(given) + SPARE_TERMS), 2 * sample.outcome.n // 3)
    while (used := len(own) + len(given) + len(chosen)) < most:
        sizes, spare = row_dots(values, values), sample.outcome.n - used
        units = values / np.sqrt(np.where(sizes > negligible, sizes, np.inf))[:, None]
        shares, evidence = _ties(aims[: len(own)], whole[: len(own)], units, spare)
        _, of_target = _ties(aims[len(own) :], whole[len(own) :], units, spare)
        profits = np.maximum(evidence - own_bars, of_target - target_bars)
        # A term that `own` reproduces would leave nothing to estimate their effect from.
        profits[shares > 1 - 1e-6] = 0.0
        if profits[best := int(profits.argmax())] <= 0:
            break
        chosen.append(offered[best])
        for rows in (values, aims):
            rows -= np.outer(rows @ units[best], units[best])
    return chosen


def independent(sample: Sample, terms: Sequence[Term]) -> list[Term]:
    """Those that an intercept, the strata and the earlier ones do not reproduce."""
    values = sample.standardised(terms)
    return list(compress(terms, is_novel(values * ~sample.outcome.absorbs(values)[:, None])))


def adjustment(sample: Sample, own: Sequence[Term], found: Sequence[Term], sources: Collection[int]) -> list[Term]:
    """`own`, then the `found` terms and the terms on `sources` that the effect of `own` is to be adjusted for."""
    read = sample.sources(found)
    plain = plain_terms(sample, sorted(sources, key=lambda source: (source not in read, source)))
    given = list(dict.fromkeys([*found, *plain]))
    if len(own) + len(given) > room_in(sample):
        given = list(found)
    if plain:
        given += _selected(sample, own, given, *_dictionary(sample, plain, are_controls=bool(own)))
    return [*own, *(term for term in independent(sample, [*own, *given]) if term not in own)]


def restating(sample: Sample, own: Sequence[Term], sources: Collection[int]) -> list[int]:
    """The columns among `sources` that alone reproduce some combination of `own`, as a site does its treatment."""
    basis = whitener(values := sample.standardised(own)) @ values
    found = []
    for source in sources:
        values = sample.standardised(plain_terms(sample, [source]))
        overlap = basis @ (whitener(values) @ values).T if len(values) > 1 else basis @ values.T / sample.outcome.n**0.5
        if overlap.size and np.linalg.norm(overlap, 2) > 1 - 1e-8:
            found.append(source)
    return found
