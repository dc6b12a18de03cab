"""The whole search, from the search rows to the list of terms that the screen will test."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, largest, standardise
from ..families.newton import Fit, fit_model
from ..laws.driver import LawSearch
from ..terms.tree import Column, Term, reads
from .beam import MAX_TERMS, Beam
from .kernel import Projection, single_gains
from .space import Space

RUNNERS_UP = 24
PLAIN_COLUMNS = 40


class Candidates(NamedTuple):
    terms: list[Term]  # the search's own equation first
    equation: list[Term]


def search(space: Space, max_features: int | None) -> Candidates:
    """The search's equation, then plain columns and runners-up in order of promise."""
    most = min(max_features or MAX_TERMS, MAX_TERMS)
    beam = Beam(space, space.outcome).run(most=most)
    if space.outcome.outputs == 1:
        laws = [space.preferred(law.terms) for law in LawSearch(beam).run()[:3]]
        if beam.pool.add(term for law in laws for term in law):
            beam.choose(most, also_from=[law for law in laws[:1] if len(law) <= most])

    null = fit_model(space.outcome, space.base)
    assert beam.shortlist is not None
    scaled = beam.shortlist.scaled
    promise = single_gains(scaled, Projection.of(null)) / null.deviance
    promise += single_gains(scaled, Projection.of(beam.best.fit)) / max(beam.best.fit.deviance, 1e-300)
    plain: list[Term] = [Column(int(j)) for j in largest(promise, PLAIN_COLUMNS)]
    rivals = _runners_up(beam, null)
    # Interleaved, so that a small `max_features` keeps some of each.
    others = [group[i] for i in range(PLAIN_COLUMNS) for group in (plain, rivals) if i < len(group)]
    terms, values = space.build(space.preferred([*beam.chosen, *others]))
    kept = _distinct(terms, values, len(beam.chosen))
    return Candidates(kept[:max_features], beam.chosen)


def _runners_up(beam: Beam, null: Fit) -> list[Term]:
    """Terms that nearly joined the equation or could stand in for a member, and that show some signal."""
    if not beam.pool.terms:
        return []
    menu, nats = beam.menu, beam.outcome.nats
    profits = menu.profits(beam.best)[:, :-1]
    alone = nats(null.deviance) - nats(null.deviance - np.minimum(null.gains(menu.values), null.deviance))
    compound = np.array([not isinstance(term, Column) and bool(reads(term)) for term in beam.pool.terms])
    has_signal = (alone > menu.prices + menu.fees.sum(axis=1)) | (profits[0] > -1)
    ranked = largest(np.where(compound & has_signal, profits.max(axis=0), -np.inf), RUNNERS_UP)
    return [beam.pool.terms[row] for row in ranked]


def _distinct(terms: Sequence[Term], values: Array, protected: int) -> list[Term]:
    """Drops each term that is an earlier one rescaled, as the two levels of a binary factor are."""
    scaled = standardise(values)[0]
    repeats = np.tril(np.abs(scaled @ scaled.T) > (1 - 1e-10) * values.shape[1], -1).any(axis=1)
    return [term for row, term in enumerate(terms) if row < protected or not repeats[row]]
