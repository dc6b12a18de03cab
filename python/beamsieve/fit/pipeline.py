"""One fit: the steps before and after either way of certifying."""

from typing import NamedTuple

import numpy as np

from ..base.runtime import Mapper, reporter
from ..certify.records import RowCounts
from ..certify.scope import DEPENDENT, PRINTED_EQUATION, SCREENED_SET
from ..errors import InputError
from ..forms.template import names_in
from ..rows.copies import merge_copies
from ..rows.dependence import shows_dependence
from ..rows.outliers import Outliers, unexplained, warn_of_rows
from ..rows.sample import Sample, open_sample
from ..selection.prices import priced
from ..table.training import Training
from . import all_rows, held_out
from .front import Verdict, settle
from .given_form import fit_template
from .options import Options, held_out_share
from .result import Selection


class Result(NamedTuple):
    selection: Selection
    verdict: Verdict | None  # for a measurement
    final: Sample  # the rows of the refit
    distinct: Sample  # the same, with each set of copies as one
    rows: RowCounts
    discounted: list  # labels of the rows left out as mistyped


def run(training: Training, options: Options, mapper: Mapper) -> Result:
    everything = open_sample(training, options.required or (), names_in(options.template or ""), options.monotone)
    verdict: Verdict | None
    if options.template is None:
        units, stand_ins = merge_copies(everything)
        chosen, verdict = _search(everything, units, options, mapper)
    else:
        chosen, verdict = fit_template(everything, options)
        units, stand_ins = everything, everything.rows

    # Copies share the fate of the row that stands for them.
    is_discounted = np.isin(stand_ins, chosen.mistyped)
    final, labels = everything.without(is_discounted), training.frame.index
    has_restored_rows = chosen.outliers.marked[units.rows].sum() > len(chosen.mistyped)
    judged, terms = final, chosen.terms
    if verdict is not None and not verdict.stands:
        judged, terms = verdict.winner.fitted.reweighted, verdict.winner.fitted.equation.terms[len(final.required) :]
    missed = judged.rows[unexplained(judged, terms)] if has_restored_rows else []
    warn_of_rows(discounted := labels[is_discounted], labels[missed])
    rows = RowCounts(
        used=final.outcome.n,
        search=chosen.n_searched,
        screen=chosen.n_tested,
        retest=chosen.held_back.outcome.n if chosen.held_back else 0,
        copies=everything.outcome.n - units.outcome.n,
        groups=0 if units.groups is None else units.n_units,
    )
    distinct = units.without(np.isin(units.rows, chosen.mistyped))
    return Result(chosen, verdict, final, distinct, rows, discounted.tolist())


def _search(everything: Sample, units: Sample, options: Options, mapper: Mapper) -> tuple[Selection, Verdict | None]:
    report, outliers = reporter(options.verbose), Outliers.of_columns(everything, options.outliers == "discount")
    if units.outcome.n < 4:
        raise InputError(lambda say: f"Too few rows: {say.name('X')} has only {units.outcome.n} distinct samples.", "X")
    if (share := held_out_share(options)) is None:
        chosen = all_rows.select(units, outliers, options, mapper, report)
    else:
        chosen = held_out.select(units, outliers, share, options, mapper, report)

    chosen = _obedient(units.without(np.isin(units.rows, chosen.mistyped)), chosen) if units.monotone else chosen
    verdict, sound, found, path = None, chosen.outliers.clean(units), chosen.found, chosen.shortened.path.terms
    if units.outcome.quadratic:
        chosen, verdict = settle(units, chosen, options, mapper, report)
        fitted = verdict.winner.fitted
        if not verdict.winner.is_incumbent:
            found = path = fitted.equation.terms[len(units.required) :]
            sound = fitted.sample
        if fitted.is_relative:
            sound = fitted.reweighted
    if chosen.scope and shows_dependence(sound, found, path):
        chosen = chosen._replace(scope=None, caveat=DEPENDENT)
    return chosen, verdict


def _obedient(units: Sample, chosen: Selection) -> Selection:
    """Drops terms that go against `monotone`, as they can where no forward step chose the set that is printed."""
    if not chosen.terms or (chosen.shortened.path.coefficients is not None and chosen.held_back is None):
        return chosen
    kept = priced(units, chosen.terms, [], 0.0).candidates.obedient(range(len(chosen.terms))).members
    scope = SCREENED_SET if chosen.scope == PRINTED_EQUATION and len(kept) < len(chosen.terms) else chosen.scope
    return chosen._replace(terms=[chosen.terms[member] for member in kept], scope=scope)
