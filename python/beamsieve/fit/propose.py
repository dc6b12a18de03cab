"""Sets up the search: its rows, its grammar, and the rows that guard the terms' domains."""

from collections.abc import Collection, Sequence

import numpy as np

from ..base.arrays import Array
from ..base.runtime import Mapper, Report
from ..rows.outliers import Outliers
from ..rows.sample import Sample
from ..search.beam.atoms import curves
from ..search.candidates import Candidates, search
from ..search.grammar import Grammar
from ..search.space import Space
from ..search.units import Dimensions
from ..table.encoding import Encoding, Table
from ..terms.domain import Domain
from ..terms.tree import Column, reads
from .options import Options, allowed_operators, stream

SEARCH_ROWS = 4_000
SEARCH_CELLS = 10_000_000
GUARD_ROWS = 600


def dimensions_of(options: Options, encoding: Encoding) -> Dimensions | None:
    return None if options.units is None else Dimensions(options.units, options.target_units, encoding)


def grammar_of(options: Options, sample: Sample) -> Grammar:
    rules = [] if (dimensions := dimensions_of(options, sample.table.encoding)) is None else [dimensions.is_valid]
    rules += [] if sample.monotone is None else [sample.monotone.allows]
    return Grammar(allowed_operators(options), options.max_depth, options.max_inputs, sample.table.sources, rules)


def binding_dimensions(options: Options, units: Sample, sources: Collection[int]) -> Dimensions | None:
    """The dimensions, if every term on those columns is to have the target's."""
    dimensions = dimensions_of(options, units.table.encoding)
    features = [j for j, source in enumerate(units.table.sources) if source in sources]
    return dimensions if dimensions is not None and features and dimensions.binds(features) else None


def in_target_units(
    candidates: Candidates, dimensions: Dimensions, units: Sample, features: Sequence[int]
) -> Candidates:
    """The candidates that have the target's dimension, and the simplest products of `features` that do."""
    domain = Domain(units.table)
    added = [term for term in dimensions.monomials(features) if domain.admits(term)]
    kept = candidates.only(dimensions.matches_target)
    return kept._replace(terms=list(dict.fromkeys([*kept.terms, *added])))


def propose(
    searching: Sample,
    units: Sample,
    outliers: Outliers,
    options: Options,
    mapper: Mapper,
    report: Report,
    surcharges: Array | float = 0.0,
    curved: Sequence[int] = (),
) -> tuple[Candidates, Outliers]:
    """Search on `searching`. Terms must also be defined on all of `units`, whose targets are not read.

    `surcharges` are added to the features' fees, and the `curved` features also get a basis of curves.
    """
    if not (n_features := len(units.table.sources)):
        return Candidates([], [], {}), outliers
    sound = outliers.clean(units)
    most = options.max_search_rows or int(np.clip(SEARCH_CELLS // n_features, 300, SEARCH_ROWS))

    table = Table(encoding := units.table.encoding, units.table.values)
    grammar = grammar_of(options, units)

    def search_without(outliers: Outliers) -> Candidates:
        sample = outliers.clean(searching).at_most(most, stream(options, "search"))
        others = sound.rows[~np.isin(sound.rows, sample.rows)]
        guard = others if len(others) <= GUARD_ROWS else _guard_rows(table.values, others)
        space = Space(
            columns=table.take(np.append(sample.rows, guard)).matrix(),
            outcome=sample.outcome,
            base=sample.base,
            grammar=grammar,
            beam_width=options.beam_width,
            mapper=mapper,
            report=report,
            paid=frozenset(j for term in sample.required for j in reads(term)),
            aliases={Column(first): Column(second) for first, second in encoding.complements().items()},
            surcharges=surcharges,
        )
        found = search(space, options.max_features, searching is not units)._replace(curves=curves(space, curved))
        if len(guard) == len(others):
            return found
        domain = Domain(sound.table)
        return found.only(lambda term: domain.admits(term) and bool(np.isfinite(sound.values([term])).all()))

    outliers = outliers.with_extremes(searching)
    found = search_without(outliers)
    more = outliers.with_misfits(searching, found.equation)
    return found if more is outliers else search_without(more), more


def _guard_rows(values: Array, others: Array) -> Array:
    """A spread of the other rows, and those that hold each column's extremes."""
    extremes: list[int] = []
    if values.shape[1] <= GUARD_ROWS // 2:
        for column in values.T:
            rest = column[others]
            extremes += [(rest == np.fmin.reduce(rest)).argmax(), (rest == np.fmax.reduce(rest)).argmax()]
    return others[np.union1d(np.linspace(0, len(others) - 1, GUARD_ROWS // 2), extremes).astype(int)]
