"""Certifies columns, and then chooses their forms and constants, all on every row."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import ndtri

from ..base.runtime import Mapper, Report
from ..certify.columns import FEW_ROWS, ColumnCertificate, examine_columns, joint_p_value
from ..certify.reliance import reliance
from ..certify.scope import COLUMNS, FEW_GROUPS, MIN_GROUPS, UNTESTED
from ..certify.screen import Certificate
from ..errors import DependenceWarning, NoDiscoveriesWarning, warn
from ..rows.outliers import Outliers
from ..rows.sample import Sample
from ..search.candidates import Candidates
from ..selection.path import Offer
from ..selection.subsets import PROHIBITIVE
from ..terms.tree import Call, Column, Term
from .choose import choose
from .options import HALF, Options, correction_of, stream
from .propose import binding_dimensions, in_target_units, propose
from .result import Selection

# With less evidence than this, in nats, an uncertified column could not pass a test on half the rows.
SURCHARGE = 10.0
# The joint test's share of `target_fdr`. The rest allows for a column that is certified by chance.
JOINT_SHARE = 0.6
MAX_PLAIN, MAX_CURVED = 200, 40


def select(units: Sample, outliers: Outliers, options: Options, mapper: Mapper, report: Report) -> Selection:
    every = sorted(set(units.table.sources))
    supporting: list[Term] = []
    if caveat := _reason_not_to_test(units, options):
        columns, certified, n_tested = None, every, 0
        candidates, outliers = propose(units, units, outliers, options, mapper, report, curved=_features(units, every))
    else:
        # Only gross slips in the target are left out, since the tests clip or rank the columns.
        tested = units.without(outliers.with_extremes(units).confirmed(units, []))
        report(f"testing {len(every)} columns on {tested.outcome.n} rows")
        columns, candidates, outliers = _certify_and_search(units, tested, outliers, options, mapper, report)
        certified, n_tested = columns.passed, tested.outcome.n
        supporting = _supporting(tested, set(every) - set(certified), bool(certified), outliers, options)

    plain = _plain_terms(units, set(certified))
    if (dimensions := binding_dimensions(options, units, certified)) is not None:
        candidates = in_target_units(candidates, dimensions, units, _features(units, certified))
        plain, supporting = ([*filter(dimensions.matches_target, terms)] for terms in (plain, supporting))
    offered = list(dict.fromkeys([*candidates.terms, *plain, *candidates.curves]))
    eligible = offered if columns is None else by_weakest_column(units, offered, columns).passed
    hinges = [term for term in candidates.curves if isinstance(term, Call) and term.name == "hinge"]
    curves = [term for term in candidates.curves if term not in hinges]
    offer = Offer(eligible, candidates.equation, curves, hinges, supporting)
    shortened, outliers, mistyped = choose(offer, units, None, outliers, options, is_tested=not caveat)
    report(f"{0 if caveat else len(certified)} columns certified, {len(shortened.terms)} terms printed")
    if not shortened.terms and not caveat:
        kept = "has only the required terms" if units.required else "is intercept-only"
        hint = " Weights are relative: if they count cases, give each case a row." * bool(np.ptp(units.outcome.weight))
        if units.outcome.quadratic and units.outcome.n <= 2 * FEW_ROWS:
            hint += " So few rows can hide a real curve, which a `template` would still fit."
        cause = f"No column was certified at `target_fdr` {options.target_fdr:g}"
        if certified and options.monotone:
            cause, hint = "The certified columns act only against the directions in `monotone`", ""
        warn(f"{cause}, so the model {kept}.{hint}", NoDiscoveriesWarning)
    return Selection(
        terms=shortened.terms,
        screened=by_weakest_column(units, list(dict.fromkeys([*candidates.terms, *shortened.path.terms])), columns),
        eligible=eligible,
        shortened=shortened,
        found=candidates.equation,
        scope=None if caveat else COLUMNS,
        outliers=outliers,
        mistyped=mistyped,
        n_searched=units.outcome.n,
        n_tested=n_tested,
        columns=columns,
        caveat=caveat,
    )


def _reason_not_to_test(units: Sample, options: Options) -> str:
    if options.selection_holdout is None:
        return UNTESTED
    if units.groups is None or units.n_units >= MIN_GROUPS:
        return ""
    warn(
        f"`groups` has {units.n_units} groups, too few for any test, which needs {MIN_GROUPS}. "
        "The equation is fitted, but nothing is certified.",
        DependenceWarning,
    )
    return FEW_GROUPS


def _certify_and_search(
    units: Sample, tested: Sample, outliers: Outliers, options: Options, mapper: Mapper, report: Report
) -> tuple[ColumnCertificate, Candidates, Outliers]:
    """Columns that act only jointly, or weakly beside a law, fail the fixed tests. A held-out search tests those."""
    columns = examine_columns(tested, correction_of(options))

    def allowed() -> set[int]:
        return {*columns.passed, *units.sources(units.required)}

    def search(surcharge: float) -> tuple[Candidates, Outliers]:
        surcharges = np.where(np.isin(units.table.sources, list(allowed())), 0.0, surcharge)
        return propose(units, units, outliers, options, mapper, report, surcharges, _features(units, columns.passed))

    candidates, exposed = search(SURCHARGE)
    if doubtful := units.sources(candidates.equation) - allowed():
        report("testing more columns on held-out rows")
        searching, testing = units.split(HALF, stream(options, "split"))
        held_out, seen = propose(searching, units, outliers, options, mapper, report)
        equation = held_out.equation
        untested = units.sources(equation) - allowed()
        found = reliance(
            equation, seen.clean(searching), exposed.clean(testing), sorted(untested), stream(options, "inputs")
        )
        columns = columns.with_held_out(found)
        if doubtful - allowed():
            candidates, exposed = search(PROHIBITIVE)
            candidates = candidates._replace(terms=[*candidates.terms, *equation])
    return columns, candidates, exposed


def _supporting(
    tested: Sample, rest: set[int], has_certified: bool, outliers: Outliers, options: Options
) -> list[Term]:
    """The plain terms of the uncertified columns, once the table as a whole has shown an association."""
    # A column with no evidence of its own is not worth the risk of a far value.
    terms = _plain_terms(tested, rest - outliers.columns) if options.shrinkage else []
    # The blend weighs them as if rows were independent, so in groups they need a test of their own.
    if not terms or (has_certified and tested.groups is None):
        return terms
    return terms if joint_p_value(tested, tested.sources(terms)) <= JOINT_SHARE * options.target_fdr else []


def _features(units: Sample, sources: Sequence[int]) -> list[int]:
    """The values of the first few numeric columns among `sources`."""
    values = {feature.source: j for j, feature in enumerate(units.table.encoding.features) if feature.role == "value"}
    return [values[source] for source in sources if source in values][:MAX_CURVED]


def _plain_terms(units: Sample, sources: Collection[int]) -> list[Term]:
    """The features of those columns as they are. Past `MAX_PLAIN`, the columns with most levels are left out."""
    owners, repeated = units.table.sources, units.table.encoding.complements()
    terms = [Column(j) for j, owner in enumerate(owners) if owner in sources and j not in repeated]
    counts = Counter(owners)
    sizes = [counts[owners[term.position]] for term in terms]
    too_many = np.sort(sizes)[MAX_PLAIN] if len(terms) > MAX_PLAIN else np.inf
    terms = [term for term, size in zip(terms, sizes) if size < too_many]
    given = _given(units, terms)
    return [term for term in terms if term not in given]


def _given(units: Sample, terms: Sequence[Column]) -> set[Term]:
    """The required terms, each required factor's reference level, and those of `terms` that the strata absorb."""
    encoding, given = units.table.encoding, set(units.required)
    for source in units.sources(units.required):
        levels = {Column(j) for j in encoding.owned[source] if encoding.features[j].role == "level"}
        if len(levels) > 1 and len(levels - given) == 1:
            given |= levels
    if units.outcome.strata is not None:
        given |= {term for term in terms if units.outcome.absorbs(units.values([term]))[0]}
    return given


def by_weakest_column(units: Sample, terms: Sequence[Term], columns: ColumnCertificate | None) -> Certificate:
    """Each term with the largest p- and q-value among its columns. A required column counts only when alone."""
    p, q = np.full((2, len(terms)), np.nan)
    if columns is not None:
        places, required = (
            {source: place for place, source in enumerate(columns.sources)},
            units.sources(units.required),
        )
        own_p, own_q = columns.p_values.tolist(), columns.q_values.tolist()
        for row, term in enumerate(terms):
            read = units.sources([term])
            own = [places[source] for source in read - required or read]
            p[row], q[row] = max(map(own_p.__getitem__, own)), max(map(own_q.__getitem__, own))
    return Certificate(list(terms), -ndtri(p / 2) + 0.0, p, q, columns.correction.level if columns else 0.0)
