"""Estimates the required terms' effects on all the rows, in a way that the choice of the other terms does not bias."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..base.arrays import Array
from ..certify.records import Prespecified, RequiredEffect
from ..families.outcome import against_first
from ..rows.sample import Sample
from ..selection.adjustment import adjustment, independent, restating
from ..selection.robust import Estimates, robust_estimates
from ..terms.tree import ONE, Column, Product, Term, factors_of, product, times, total

MOST_FACTORS = 5  # the margins of a product double with each factor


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
        if len(factors) <= MOST_FACTORS and all(exponent > 0 for _, exponent in factors):
            parts = (product(part) for size in range(1, len(factors)) for part in combinations(factors, size))
            margins += [part for part in parts if sample.sources([part]) < sample.sources([Product(factors)])]
    return margins


def _unknowns(sample: Sample, terms: Sequence[Term]) -> list[Term]:
    """Terms that keep a row from biasing `terms` if it lacks their values, or has a level too rare for a feature."""
    encoding, found = sample.table.encoding, []
    for source in sorted(sample.sources(terms)):
        own = encoding.owned[source]
        marks: list[Term] = [Column(j) for j in own if encoding.features[j].role == "missing"]
        if encoding.sources[source].kind == "factor" and encoding.contrasts[source] == own:
            marks.append(total(((Column(j), -1.0) for j in own), 1.0))
        found += [times(mark, term) for mark in marks for term in (ONE, *terms)]
    return found


def _covariance(sample: Sample, fit: Estimates) -> tuple[Array, Array]:
    """The covariance of the bounded estimates, and the jackknife's changes cut down to fit within it.

    In each direction it is the larger of the model's and the jackknife's, so no choice of reference level or basis
    alters it. Where the mean sets the variance, as it does for classes, it is the model's alone.
    """
    outcome, modelled = sample.outcome, fit.modelled[np.ix_(fit.is_bounded, fit.is_bounded)]
    errors = np.sqrt(modelled.diagonal())[:, None]
    sizes, axes = np.linalg.eigh(modelled / errors / errors.T)
    root = axes * np.sqrt(np.maximum(sizes, 1e-14))
    whitened = np.linalg.solve(root, fit.changes[fit.is_bounded] / errors)
    ratios, turn = np.linalg.eigh(whitened @ whitened.T)
    is_known = outcome.has_known_variance and sample.groups is None and not np.ptp(outcome.weight)
    kept, back = np.maximum(ratios * (not is_known), 1), errors * root @ turn
    return back * kept @ back.T, back * np.sqrt(kept / np.maximum(ratios, kept)) @ turn.T @ whitened


def _estimates(sample: Sample, own: list[Term], block: list[Term], given: list[Term], others: set[int]) -> Estimates:
    whole = independent(sample, [*own, *_margins(sample, block)])
    given = given + independent(sample, [*whole, *_unknowns(sample, whole)])[len(whole) :]
    terms = adjustment(sample, whole, given, others)
    return robust_estimates(sample, terms, len(own), against_first(sample.outcome.reported()))


def prespecified(sample: Sample, found: Sequence[Term]) -> Prespecified:
    """Each block has its own model, with no other term on its columns to take a share of its effect."""
    required, n_outputs, blocks = sample.required, sample.outcome.outputs, _blocks(sample)
    estimable, size = independent(sample, required), n_outputs * len(required)
    estimates, errors, changes = np.full(size, np.nan), np.full(size, np.inf), np.zeros((size, sample.n_units))
    within, freedoms, unadjusted = [], [], set[int]()
    for block in blocks:
        others = set(sample.table.sources) - sample.sources(block)
        twins = set(restating(sample, block, sorted(others - sample.sources(required))))
        unadjusted, others = unadjusted | twins, others - twins
        given = [term for term in (*estimable, *found) if sample.sources([term]) <= others]
        fit = _estimates(sample, own := [term for term in block if term in estimable], block, given, others)
        slots = np.add.outer(len(required) * np.arange(n_outputs), np.fromiter(map(required.index, own), int)).ravel()
        estimates[slots], slots = fit.estimate, slots[fit.is_bounded]
        covariance, moves = _covariance(sample, fit)
        errors[slots] = np.sqrt(covariance.diagonal())
        changes[slots] = np.nan_to_num(moves / errors[slots, None])
        within.append((np.ix_(slots, slots), covariance / errors[slots] / errors[slots, None]))
        freedoms.append(fit.freedom)
    correlation = changes @ changes.T
    for cells, own_correlation in within:
        correlation[cells] = own_correlation
    np.fill_diagonal(correlation, 1.0)
    numbers, effects = {term: number for number, block in enumerate(blocks) for term in block}, []
    for slot, (estimate, error) in enumerate(zip(estimates.tolist(), errors.tolist())):
        output, place = divmod(slot, len(required))
        number = numbers[required[place]]
        effects.append(RequiredEffect(place, output + (n_outputs > 1), number, estimate, error, freedoms[number]))
    names = [sample.table.encoding.sources[source].name for source in sorted(unadjusted)]
    return Prespecified(effects, correlation.tolist(), names)
