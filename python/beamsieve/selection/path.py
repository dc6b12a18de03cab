"""The forward step: chooses the printed terms, and orders them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, standardise
from ..families.newton import Fit, with_intercept
from ..rows.sample import Sample
from ..terms.complexity import WILD_PRICE, incidence, is_monomial, is_plain, price
from ..terms.tree import Term
from .blend import Basis, blend
from .imitation import Imitation
from .prices import Priced, priced, unearned
from .refit import project, unstandardise
from .stepwise import improve, plainer
from .subsets import FEW_TERMS, PROHIBITIVE, WEAK_TERM_FACTOR, CandidateSet, Subset, least_gain

MAX_ROWS = 30_000
LINES_BEYOND = 3
NEGLIGIBLE = 0.1  # nats
REPEATED = 1.0  # the least that a second term on the same column must gain


class Offer(NamedTuple):
    """The terms to choose from."""

    eligible: list[Term]
    hint: list[Term]  # the search's own equation
    curves: Sequence[Term] = ()  # eligible terms that ridge may use beside the plain ones
    hinges: Sequence[Term] = ()  # eligible hinges at quantiles, for ridge to bend the columns at
    supporting: Sequence[Term] = ()  # plain terms that only a shrunken equation may use


class Parsimony(NamedTuple):
    """The rule that keeps an equation short."""

    penalty: float  # multiplies every price
    tolerance: float  # the least gain in R²
    shrinks: bool  # the equation may imitate a shrunken longer one
    is_forced: bool  # a test has shown that there is something to print


@dataclass(frozen=True)
class Path:
    """Terms in the order they enter, the R² before the first and after each, and how many make the equation."""

    terms: list[Term]
    explained: list[float]
    size: int
    coefficients: Array | None = None  # intercept first, if the equation imitates a blend


class _Walk:
    """Adds terms one at a time, and keeps the R² along the way."""

    def __init__(self, candidates: CandidateSet, sample: Sample) -> None:
        self.candidates, self.sample = candidates, sample
        self.explained: list[float] = []
        self._arrive(candidates.subset([]))

    def _arrive(self, subset: Subset) -> None:
        self.current = subset
        self.explained.append(self.sample.explained(subset.fit))

    def advance(self, among: Sequence[int]) -> bool:
        if (following := self.candidates.extended(self.current, among)) is not None:
            self._arrive(following)
        return following is not None


def forward_path(sample: Sample, offer: Offer, rule: Parsimony) -> Path:
    """With a penalty the terms that pay their price come first; without, the order is purely by gain."""
    terms, everything = [*offer.eligible, *offer.supporting], range(len(offer.eligible))
    pricing = priced(sample, terms, offer.hint, rule.penalty)
    most = max(min(len(everything), sample.outcome.n // 3), 1)
    walk, size, coefficients = _Walk(pricing.candidates, sample), 0, None
    among, imitated = list(everything), None
    if rule.penalty:
        certified = pricing.candidates.restricted(everything)
        sparse = _sparse(sample, certified, offer, rule.tolerance, most)
        among = sparse.members
        if not among and everything and rule.is_forced:
            among = [int(certified.profits(sparse, certified.moves(sparse))[0, :-1].argmax())]
        imitated = _imitated(sample, pricing, sparse, offer, rule) if rule.shrinks else None

    if imitated is not None:
        members, fit = imitated
        while walk.advance(members):
            size += 1
        if fit is not None:
            coefficients = _in_own_units(sample, [terms[member] for member in walk.current.members], fit)
    while imitated is None and len(walk.current.members) < most and walk.advance(among):
        before, after = walk.explained[-2:]
        is_weak_term = rule.penalty and after - before >= WEAK_TERM_FACTOR * rule.tolerance * (1 - before)
        if after - before >= rule.tolerance or is_weak_term or not size:
            size = len(walk.current.members)
        elif not rule.penalty:
            break
    while len(walk.current.members) < size + LINES_BEYOND and walk.advance(everything):
        pass
    return Path([terms[member] for member in walk.current.members], walk.explained, size, coefficients)


def _sparse(sample: Sample, candidates: CandidateSet, offer: Offer, tolerance: float, most: int) -> Subset:
    """The best subset of the eligible terms in which every ornate one beats its own columns."""
    terms = offer.eligible
    start = candidates.obedient([terms.index(term) for term in offer.hint if term in terms][:most])
    floored = candidates.with_floor(tolerance, start, sample.null_deviance)
    best = improve(floored, start if floored is candidates else floored.subset(start.members, start), most)
    if len(best.members) <= FEW_TERMS:
        best = plainer(floored, best, [is_plain(term) for term in terms], most)
    while (member := unearned(sample, terms, floored, best)) is not None:
        floored = replace(floored, prices=np.where(np.arange(len(terms)) == member, PROHIBITIVE, floored.prices))
        best = improve(floored, floored.obedient([other for other in best.members if other != member], best), most)
    return replace(best, cost=best.cost - floored.price(best.members) + candidates.price(best.members))


def _imitated(
    sample: Sample, pricing: Priced, sparse: Subset, offer: Offer, rule: Parsimony
) -> tuple[list[int], Fit | None] | None:
    """The terms that imitate the blend, and their fit unless it is all but maximum likelihood.

    None if the blend is the sparse equation.
    """
    terms, candidates, n_eligible = [*offer.eligible, *offer.supporting], pricing.candidates, len(offer.eligible)
    curves = set(offer.curves).intersection(compress(terms, np.isfinite(pricing.tails)))
    average = blend(sample, pricing, sparse, Basis.of(sample, terms, n_eligible, curves, set(offer.hinges)))
    imitation = Imitation(sample.outcome, average.eta)
    if imitation.loss(sparse.fit.eta) < NEGLIGIBLE and average.kept == sparse.members:
        return None

    pool = np.array(list(dict.fromkeys([*average.kept, *average.others])), dtype=int)
    worth = partial(least_gain, sample.outcome, imitation.ideal.deviance, sample.null_deviance)
    least = max(worth(rule.tolerance), rule.penalty * NEGLIGIBLE)
    # A supporting column must gain twice the tolerance, even beside a law.
    risk = WILD_PRICE * np.log(pricing.tails[pool]) if sample.outcome.can_explode else 0.0
    prices = np.where(pool < n_eligible, least, max(least, worth(2 * rule.tolerance, np.inf)) + risk)
    read = incidence([terms[row] for row in pool], frozenset())[0]
    again = max(rule.penalty * REPEATED - least, 0.0)
    offered = replace(candidates.restricted(pool.tolist()), prices=prices, reads=read)
    found = imitation.imitate(offered, again, len(average.kept), rule.is_forced)
    members, nats = pool[found.members].tolist(), sample.outcome.nats
    likeliest = candidates.subset(members, found).fit.at.deviance
    law, length = [terms[row] for row in sparse.members], sum(price(terms[row]) for row in members)
    if law and all(map(is_monomial, law)) and sum(map(price, law)) < length and sparse.fit.at.deviance <= likeliest:
        return None  # it is shorter, and fits better
    is_shrunk = nats(sample.outcome.expand(found.fit.eta).deviance) - nats(likeliest) > NEGLIGIBLE
    return members, found.fit if is_shrunk or max(members, default=-1) >= n_eligible else None


def _in_own_units(sample: Sample, terms: Sequence[Term], fit: Fit) -> Array:
    values, means, spreads = standardise(sample.values([*sample.required, *terms]))
    slopes, intercept = unstandardise(project(fit.eta, with_intercept(values), fit.at.weight), means, spreads)
    return np.column_stack([intercept, slopes])
