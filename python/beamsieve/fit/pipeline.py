"""One fit: the steps before and after either way of certifying."""

from typing import NamedTuple

import numpy as np

from ..base.runtime import Mapper, reporter
from ..certify.records import RowCounts
from ..certify.scope import DEPENDENT
from ..errors import InputError
from ..rows.copies import merge_copies
from ..rows.dependence import shows_dependence
from ..rows.outliers import Outliers, unexplained, warn_of_rows
from ..rows.sample import Sample, open_sample
from ..table.targets import Training
from . import all_rows, held_out
from .options import Options, held_out_share
from .result import Selection


class Result(NamedTuple):
    selection: Selection
    final: Sample  # the rows of the refit
    rows: RowCounts
    discounted: list  # labels of the rows left out as mistyped


def run(training: Training, options: Options, mapper: Mapper) -> Result:
    report = reporter(options.verbose)
    everything = open_sample(training, options.required or ())
    outliers = Outliers.of_columns(everything, options.outliers == "discount")
    units, stand_ins = merge_copies(everything)
    if units.outcome.n < 4:
        raise InputError(lambda say: f"Too few rows: {say.name('X')} has only {units.outcome.n} distinct samples.", "X")

    if (share := held_out_share(options)) is None:
        chosen = all_rows.select(units, outliers, options, mapper, report)
    else:
        chosen = held_out.select(units, outliers, share, options, mapper, report)
    if chosen.scope and shows_dependence(chosen.outliers.clean(units), chosen.found, chosen.shortened.path.terms):
        chosen = chosen._replace(scope=None, caveat=DEPENDENT)

    # Copies share the fate of the row that stands for them.
    is_discounted = np.isin(stand_ins, chosen.mistyped)
    final, labels = everything.without(is_discounted), training.frame.index
    has_restored_rows = chosen.outliers.marked[units.rows].sum() > len(chosen.mistyped)
    missed = final.rows[unexplained(final, chosen.terms)] if has_restored_rows else []
    warn_of_rows(labels[is_discounted], labels[missed])
    rows = RowCounts(
        used=final.outcome.n,
        search=chosen.n_searched,
        screen=chosen.n_tested,
        retest=chosen.held_back.outcome.n if chosen.held_back else 0,
        copies=everything.outcome.n - units.outcome.n,
        groups=0 if units.groups is None else units.n_units,
    )
    return Result(chosen, final, rows, labels[is_discounted].tolist())
