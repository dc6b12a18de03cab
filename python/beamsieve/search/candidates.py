"""The whole search, from the search rows to the list of terms that the screen will test."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, largest, standardise
from ..families.newton import Fit
from ..selection.subsets import Subset
from ..terms.tree import Column, Term, reads
from .beam.rounds import MAX_TERMS, Beam
from .kernel import Projection, single_gains
from .laws.driver import closed_forms, power_law
from .space import PRECISE, Space

EARLY_ROUNDS, EARLY_TERMS = 3, 8
RUNNERS_UP = 24
SCREENED_RATE = 0.7  # a search that sees part of the rows pays this share of each price
# A screen needs many terms that are strong on their own. The forward step has little use for them.
SCREENED_LEADERS, SCREENED_BENDS = 24, 30
LEADERS, BENDS = 6, 8
PLAIN_COLUMNS = 40
REDUNDANT = 0.97
# Where no term is strong, those within this many nats of the best still count as leaders.
MARGIN = 5.0
# An equation that explains less than this share hides no other term.
WORTH_ADJUSTING = 0.2


class Candidates(NamedTuple):
    terms: list[Term]  # the search's own equation first
    equation: list[Term]
    given: dict[Term, tuple[Term, ...]]  # what the screen's second test of a term is to adjust for
    curves: Sequence[Term] = ()  # one-column terms that were built without the target

    def only(self, is_kept: Callable[[Term], bool]) -> "Candidates":
        kept = list(filter(is_kept, self.terms))
        given = {term: tuple(other for other in others if other in kept) for term, others in self.given.items()}
        return Candidates(
            kept, [term for term in self.equation if term in kept], given, [*filter(is_kept, self.curves)]
        )


def search(space: Space, max_features: int | None, is_screened: bool) -> Candidates:
    """The search's equation, then plain columns and runners-up in order of promise."""
    most = min(max_features or MAX_TERMS, MAX_TERMS, max(space.n // 4, 1))
    beam = Beam(space, space.outcome, rate=SCREENED_RATE if is_screened else 1.0)
    beam.run(EARLY_ROUNDS, min(most, EARLY_TERMS), seeds=power_law(beam))
    # On precise data further rounds would only pile up approximations, so closed forms get their turn first.
    if beam.explained < PRECISE or not space.outcome.quadratic:
        beam.run(most=most)
    if space.outcome.outputs == 1:
        _offer(beam, closed_forms(beam), most)
    beam.run(most=most)

    null = beam.null
    assert beam.shortlist is not None
    scaled = beam.shortlist.scaled
    promise = single_gains(scaled, Projection.of(null)) / null.deviance
    promise += single_gains(scaled, Projection.of(beam.best.fit)) / max(beam.best.fit.deviance, 1e-300)
    plain: list[Term] = [Column(int(j)) for j in largest(promise, PLAIN_COLUMNS)]
    n_leaders, n_bends = (SCREENED_LEADERS, SCREENED_BENDS) if is_screened else (LEADERS, BENDS)
    rivals = (*_rivals(beam, null, n_leaders), beam.bends(n_bends))
    # Interleaved, so that a small `max_features` keeps some of each.
    others = [group[i] for i in range(PLAIN_COLUMNS) for group in (plain, *rivals) if i < len(group)]
    terms, values = space.build(space.preferred([*beam.chosen, *others]))
    kept = _distinct(terms, np.concatenate([space.base[1:], values]), len(beam.chosen))
    if not (is_screened and beam.explained > WORTH_ADJUSTING):
        return Candidates(kept[:max_features], beam.chosen, {})
    # Terms offered for their own strength need no second test, which would only double their p-values.
    # The others are not adjusted for a term on the same columns, which they might replace.
    read = {term: set(reads(term)) for term in beam.chosen}
    given = {
        term: tuple(other for other in read if read[other] != set(reads(term)))
        for term in space.preferred([*plain, *rivals[0]])
    } | _best_adjustments(beam)
    return Candidates(kept[:max_features], beam.chosen, given)


def _offer(beam: Beam, equations: Sequence[Sequence[Term]], most: int) -> None:
    if beam.dictionary.add(term for terms in equations for term in terms):
        beam.choose(most, also_from=[beam.space.preferred(equations[0])])
        beam.try_plainer(most)


def _best_adjustments(beam: Beam) -> dict[Term, tuple[Term, ...]]:
    """For each term of the equation, the terms given which it shows most: all the rest, or the stronger ones.

    All the rest reveal a suppressed term, but would hide each of two terms that nearly repeat each other.
    """
    members, terms, nats = beam.best.members, beam.dictionary.terms, beam.outcome.nats
    if len(members) < 2:
        return dict.fromkeys(beam.chosen, ())
    deviance = beam.best.fit.deviance
    last = nats(deviance - beam.candidates.moves(beam.best).falls[1:, -1]) - nats(deviance)
    own = beam.candidates.restricted(members)
    current, given = own.subset([]), {}
    while (following := own.extended(current, range(len(members)))) is not None:
        entering = following.members[-1]
        is_sequential = nats(current.fit.deviance) - nats(following.fit.deviance) > last[entering]
        others = current.members if is_sequential else [row for row in range(len(members)) if row != entering]
        given[terms[members[entering]]] = tuple(terms[members[row]] for row in others)
        current = following
    return given


def _rivals(beam: Beam, null: Fit, n_leaders: int) -> tuple[list[Term], list[Term]]:
    """Terms that nearly joined the equation or could replace a member, and varied terms strong on their own."""
    if not beam.dictionary.terms:
        return [], []
    candidates, nats, terms = beam.candidates, beam.outcome.nats, beam.dictionary.terms
    profits = candidates.profits(beam.best, candidates.moves(beam.best))[:, :-1]
    gains = np.minimum(null.gains(candidates.entries(Subset([], null))), null.deviance)
    alone = nats(null.deviance) - nats(null.deviance - gains)
    alone -= candidates.prices + candidates.reads @ candidates.fees
    compound = np.array([not isinstance(term, Column) for term in terms])
    has_signal = compound & ((alone > 0) | (profits[0] > -1))
    runners_up = largest(np.where(has_signal, profits.max(axis=0), -np.inf), RUNNERS_UP)

    strong = largest(np.where(compound & (alone > min(0, alone.max() - MARGIN)), alone, -np.inf), 4 * n_leaders)
    values = candidates.values[strong].astype(np.float32)
    alike, is_covered = np.abs(values @ values.T) > REDUNDANT * beam.space.n, np.zeros(len(strong), dtype=bool)
    leaders: list[int] = []
    for row in range(len(strong)):
        if not is_covered[row]:
            leaders.append(row)
            is_covered |= alike[row]
    return [terms[row] for row in runners_up], [terms[row] for row in strong[leaders[:n_leaders]]]


def _distinct(terms: Sequence[Term], values: Array, protected: int) -> list[Term]:
    """Drops each term that is an earlier one rescaled, or a required one, whose rows lead `values`."""
    scaled = standardise(values)[0]
    repeats = np.tril(np.abs(scaled @ scaled.T) > (1 - 1e-10) * values.shape[1], -1).any(axis=1)
    return [term for row, term in enumerate(terms) if row < protected or not repeats[row - len(terms)]]
