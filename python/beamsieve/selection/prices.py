"""What each term must gain to be printed: its description, and the risk that new rows break it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, has_middle, row_dots, standardise, sum_by_group
from ..families.newton import Fit, fit_model
from ..rows.sample import Sample
from ..terms.complexity import TERM_RATE, WILD_PRICE, digits_price, excess_tails, feature_fee, incidence, price
from ..terms.tree import Column, Term, reads
from .subsets import MANY_TERMS, CandidateSet, Subset

COLLINEAR = 100.0  # the variance inflation from which a term counts as cancelling another
BROKEN = 30.0  # SDs from its mean at which a term is as bad as undefined


class Priced(NamedTuple):
    candidates: CandidateSet
    tails: Array  # each term's excess tails on plausible rows; infinite if one of them is outside its domain
    design_effects: Array


def priced(sample: Sample, terms: Sequence[Term], hint: Sequence[Term], penalty: float) -> Priced:
    values, plausible = sample.with_plausible(terms)
    is_defined, can_stray = np.isfinite(plausible).all(axis=1), has_middle(values)
    values, means, spreads = standardise(values)
    plausible -= means[:, None]
    plausible /= np.where(spreads > 0, spreads, np.inf)[:, None]
    tails = np.where(can_stray, excess_tails(np.fmin(np.abs(plausible, out=plausible), BROKEN, out=plausible)), 1.0)
    read, features = incidence(terms, frozenset(j for term in sample.required for j in reads(term)))
    rough = sample.fit(hint[:MANY_TERMS])
    fee, effects = feature_fee(len(sample.table.sources)), _design_effects(sample, values, rough)
    digits = digits_price(1 - sample.explained(rough))
    # A form of heavy-tailed columns pays only for what it adds to their tails.
    own = {term: tail for term, tail in zip(terms, tails) if isinstance(term, Column)}
    inherited = [1.0 if term in own else max(own.get(Column(j), 1.0) for j in reads(term)) for term in terms]
    prices = (
        TERM_RATE * np.array([*map(price, terms)]) + digits + WILD_PRICE * np.log(np.maximum(tails / inherited, 1.0))
    )
    # Leaving one row out already pays for part of unequal variance, but for none of a group's.
    rates = np.sqrt(effects) if sample.groups is None else effects
    prices = penalty * (rates * prices + (rates - 1) * fee * read.sum(axis=1))
    fees = np.full(len(features), penalty * fee)
    candidates = CandidateSet(sample.outcome, sample.base, values, prices, read, fees, sample.signs(terms))
    return Priced(candidates, np.where(is_defined, tails, np.inf), effects)


def _design_effects(sample: Sample, values: Array, fit: Fit) -> Array:
    """How many times more each term's score varies than for independent rows of equal variance."""
    if sample.groups is None and not sample.outcome.measured:
        return np.ones(len(values))
    residual, weight = fit.residual[0], fit.at.weight
    centred = values - (values @ weight / weight.sum())[:, None]
    squares = centred**2
    if sample.groups is None:
        observed = squares @ residual**2
    else:
        observed = (sum_by_group(centred * residual, sample.groups) ** 2).sum(axis=1)
    return np.maximum(observed / (squares @ weight * (residual @ residual / weight.sum()) + 1e-300), 1.0)


def unearned(sample: Sample, terms: Sequence[Term], candidates: CandidateSet, subset: Subset) -> int | None:
    """The member that falls furthest short of beating its own columns as they are, if any does.

    Its gain counts as a t statistic on the rows that carry it. Those are few where a term chases outliers,
    or cancels against another everywhere but at the edge of the data.
    """
    printed = [terms[member] for member in subset.members]
    ornate = [place for place, term in enumerate(printed) if not isinstance(term, Column)]
    if not ornate:
        return None
    replaced = [{Column(j) for j in reads(printed[place])} - {*printed} for place in ornate]
    outcome, plain = sample.outcome, sample.standardised(sorted(set().union(*replaced)))
    fit = fit_model(outcome, np.concatenate([subset.fit.design, plain]), start=subset.fit)
    places = len(sample.base) + np.array(ornate)
    shares = (fit.inverse[places] @ fit.design) ** 2 * fit.at.weight
    rows = shares.sum(axis=1) ** 2 / (row_dots(shares, shares) + 1e-300) + 1e-300
    evidence = rows / 2 * np.log1p(2 * fit.losses()[places] * outcome.nats_slope(fit.at.deviance) / rows)
    refund = candidates.prices.min() + outcome.outputs  # about a plain column's
    members = np.array(subset.members)[ornate]
    # Terms that all but cancel on these rows can differ by any amount between them.
    inflation = subset.fit.inverse.diagonal()[places] * subset.fit.at.weight.sum()
    needed = candidates.prices[members] + outcome.outputs + WILD_PRICE * np.log(np.maximum(inflation / COLLINEAR, 1.0))
    shortfalls = needed - refund * np.array([*map(len, replaced)]) - evidence
    return int(members[shortfalls.argmax()]) if shortfalls.max() > 0 else None
