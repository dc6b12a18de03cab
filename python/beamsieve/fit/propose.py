"""Sets up the search: its rows, its grammar, and the rows that guard the terms' domains."""

import numpy as np

from ..base.arrays import Array
from ..base.runtime import Mapper, Report
from ..rows.outliers import Outliers
from ..rows.sample import Sample
from ..search.candidates import Candidates, search
from ..search.grammar import Grammar
from ..search.space import Space
from ..search.units import unit_rule
from ..table.encoding import Table
from ..terms.domain import Domain
from ..terms.evaluate import evaluate_all
from ..terms.tree import Column, reads
from .options import Options, allowed_operators, stream

SEARCH_ROWS = 4_000
SEARCH_CELLS = 10_000_000
GUARD_ROWS = 600


def propose(
    searching: Sample, table: Table, outliers: Outliers, usable: Array, options: Options, mapper: Mapper, report: Report
) -> tuple[Candidates, Outliers]:
    """Search on `searching`. Terms must also be defined on the `usable` rows of `table`, which has no target."""
    if not (n_features := len(table.sources)):
        return Candidates([], [], {}), outliers
    sound = usable[~outliers.marked[usable]]
    most = options.max_search_rows or int(np.clip(SEARCH_CELLS // n_features, 300, SEARCH_ROWS))

    def search_without(outliers: Outliers) -> Candidates:
        sample = outliers.clean(searching).at_most(most, stream(options, "search"))
        return _search(table, sample, sound, options, mapper, report)

    outliers = outliers.with_extremes(searching)
    found = search_without(outliers)
    more = outliers.with_misfits(searching, found.equation)
    return found if more is outliers else search_without(more), more


def _search(table: Table, sample: Sample, sound: Array, options: Options, mapper: Mapper, report: Report) -> Candidates:
    encoding = table.encoding
    others = sound[~np.isin(sound, sample.rows)]
    guard = others if len(others) <= GUARD_ROWS else _guard_rows(table.values, others)
    rule = unit_rule(options.units, encoding) if options.units is not None else None
    space = Space(
        columns=table.take(np.append(sample.rows, guard)).matrix(),
        outcome=sample.outcome,
        base=sample.base,
        grammar=Grammar(allowed_operators(options), options.max_depth, options.max_inputs, encoding.owners, rule),
        beam_width=options.beam_width,
        mapper=mapper,
        report=report,
        paid=frozenset(j for term in sample.required for j in reads(term)),
        aliases={Column(first): Column(second) for first, second in encoding.complements().items()},
    )
    found = search(space, options.max_features)
    if len(guard) == len(others):
        return found
    domain = Domain(everywhere := table.take(sound))
    safe = (term for term in found.terms if domain.admits(term))
    return found.only([term for term in safe if np.isfinite(evaluate_all([term], everywhere, len(sound))).all()])


def _guard_rows(values: Array, others: Array) -> Array:
    """A spread of the other rows, and those that hold each column's extremes."""
    extremes: list[int] = []
    if values.shape[1] <= GUARD_ROWS // 2:
        for column in values.T:
            rest = column[others]
            extremes += [(rest == np.fmin.reduce(rest)).argmax(), (rest == np.fmax.reduce(rest)).argmax()]
    return others[np.union1d(np.linspace(0, len(others) - 1, GUARD_ROWS // 2), extremes).astype(int)]
