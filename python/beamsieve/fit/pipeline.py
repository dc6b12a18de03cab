"""One fit. `run` is the whole procedure, and shows which rows' targets each step may read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.runtime import Mapper, reporter
from ..certify.inputs import InputTest, examine_inputs
from ..certify.records import RowCounts
from ..certify.scope import scope_of
from ..certify.screen import Certificate, each_given_the_rest, screen
from ..errors import InputError, NoDiscoveriesWarning, warn
from ..rows.copies import merge_copies
from ..rows.dependence import shows_dependence
from ..rows.outliers import Outliers, unexplained, warn_of_rows
from ..rows.sample import Sample, open_sample
from ..table.targets import Training
from ..terms.tree import Term
from .choose import Shortened, choose
from .options import Options, correction_of, stream
from .propose import propose


class Result(NamedTuple):
    terms: list[Term]  # the printed ones, other than the required
    screened: Certificate
    inputs: list[InputTest] | None
    eligible: list[Term]  # the screened terms that the input test left, the strongest first
    shortened: Shortened
    retest: Certificate | None
    scope: str | None
    final: Sample  # the rows of the refit
    held_back: Sample | None
    rows: RowCounts
    discounted: list  # labels of the rows left out as mistyped


def run(training: Training, options: Options, mapper: Mapper) -> Result:
    report = reporter(options.verbose)
    everything = open_sample(training, options.required or ())
    outliers = Outliers.of_columns(everything, options.outliers == "discount")
    units, stand_ins = merge_copies(everything)
    searching, screening, held_back = _split(units, options)

    # 1. The candidates are fixed, constants included, from the search rows' targets alone.
    candidates, outliers = propose(searching, everything.table, outliers, units.rows, options, mapper, report)
    # Outliers are judged against the search's equation. Each step can only add to them.
    for part in filter(None, (screening, held_back)):
        outliers = outliers.with_misfits(part, candidates.equation, fitted_on=searching)
    screening, held_back = outliers.clean(screening), held_back and outliers.clean(held_back)

    # 2. They are tested on other rows.
    report(f"screening {len(candidates.terms)} terms on {screening.outcome.n} rows")
    screened = screen(
        screening, candidates.terms, correction_of(options), stream(options, "screen"), given=candidates.given
    )
    eligible, inputs = _eligible(screened, screening, options, mapper)

    # 3. The equation is chosen among those that passed, on all but the held-back rows.
    choosing = units.without(np.isin(units.rows, held_back.rows)) if held_back else units
    shortened, outliers, mistyped = choose(
        eligible, screened, candidates.equation, choosing, screening, outliers, options
    )
    has_restored_rows = outliers.marked[choosing.rows].sum() > len(mistyped)

    # 4. Held-back rows test the equation, now fixed.
    terms, retest = shortened.terms, None
    if held_back is not None:
        if terms:
            retest = _retest(terms, held_back, len(eligible), options)
            terms = retest.passed or eligible  # if none passes, only the screen's set has a guarantee
        mistyped = units.rows[outliers.confirmed(units, terms)]
    report(f"{len(screened.passed)} terms certified, {len(terms)} printed")

    is_dependent = shows_dependence(outliers.clean(units), candidates.equation, shortened.path.terms)
    scope = scope_of(terms, screened, retest, options.parsimony is not None, is_dependent)

    # Copies share the fate of the row that stands for them.
    is_discounted = np.isin(stand_ins, mistyped)
    final, labels = everything.without(is_discounted), training.frame.index
    warn_of_rows(labels[is_discounted], labels[final.rows[unexplained(final, terms)] if has_restored_rows else []])
    rows = RowCounts(
        used=final.outcome.n,
        search=searching.outcome.n,
        screen=screening.outcome.n,
        retest=held_back.outcome.n if held_back else 0,
        copies=everything.outcome.n - units.outcome.n,
    )
    return Result(
        terms,
        screened,
        inputs,
        eligible,
        shortened,
        retest,
        scope,
        final,
        held_back,
        rows,
        labels[is_discounted].tolist(),
    )


def _split(units: Sample, options: Options) -> tuple[Sample, Sample, Sample | None]:
    """The rows of the search, of the screen, and of any re-test."""
    if units.outcome.n < 4:
        raise InputError(lambda say: f"Too few rows: {say.name('X')} has only {units.outcome.n} distinct samples.", "X")
    searching, selecting = units.split(options.selection_holdout, stream(options, "split"))
    if options.parsimony_holdout is None:
        return searching, selecting, None
    if selecting.n_units < 2:
        raise InputError(
            "`selection_holdout` leaves too few rows to split again for `parsimony_holdout`.", "selection_holdout"
        )
    return searching, *selecting.split(options.parsimony_holdout, stream(options, "holdout"))


def _eligible(
    screened: Certificate, screening: Sample, options: Options, mapper: Mapper
) -> tuple[list[Term], list[InputTest] | None]:
    """The terms that may be printed, the strongest first, and any input tests."""
    strength = dict(zip(screened.terms, screened.statistics))
    eligible, inputs = sorted(screened.passed, key=lambda term: -strength[term]), None
    if options.input_test:
        inputs = examine_inputs(screening, eligible, correction_of(options), stream(options, "inputs"), mapper)
        failed = {test.term for test in inputs if not test.null_rejected}
        eligible = [term for term in eligible if term not in failed]
    if not eligible:
        test = "input test" if screened.passed else "screen"
        kept = "has only the required terms" if screening.required else "is intercept-only"
        warn(
            f"No term passed the {test} at `target_fdr` {options.target_fdr:g} on "
            f"{screening.outcome.n} held-out rows, so the model {kept}.",
            NoDiscoveriesWarning,
        )
    return eligible, inputs


def _retest(terms: Sequence[Term], held_back: Sample, n_eligible: int, options: Options) -> Certificate:
    is_marginal = options.certify_test == "marginal"
    given = None if is_marginal else each_given_the_rest(terms)
    retest = screen(
        held_back, terms, correction_of(options), stream(options, "retest"), given=given, marginal=is_marginal
    )
    if not retest.passed:
        warn(
            f"No term passed the {options.certify_test} re-test on {held_back.outcome.n} rows, so the model "
            f"is the whole screened set of {n_eligible} terms, with only the screen's guarantee.",
            NoDiscoveriesWarning,
        )
    return retest
