"""Certifies terms on rows that the search did not see. `select` shows which rows' targets each step may read."""

from collections.abc import Sequence

import numpy as np

from ..base.runtime import Mapper, Report
from ..certify.inputs import InputTest, examine_inputs
from ..certify.scope import scope_of
from ..certify.screen import Certificate, each_given_the_rest, screen
from ..errors import InputError, NoDiscoveriesWarning, warn
from ..rows.outliers import Outliers
from ..rows.sample import Sample
from ..selection.path import Offer
from ..terms.tree import Term
from .choose import choose
from .options import Options, correction_of, stream
from .propose import binding_dimensions, in_target_units, propose
from .result import Selection


def select(
    units: Sample, outliers: Outliers, share: float, options: Options, mapper: Mapper, report: Report
) -> Selection:
    searching, screening, held_back = _split(units, share, options)

    # 1. The candidates are fixed, constants included, from the search rows' targets alone.
    candidates, outliers = propose(searching, units, outliers, options, mapper, report)
    if (dimensions := binding_dimensions(options, units, set(units.table.sources))) is not None:
        candidates = in_target_units(candidates, dimensions, units, range(len(units.table.sources)))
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
        _offer(eligible, candidates.equation, screening), choosing, screening, outliers, options
    )

    # 4. Held-back rows test the equation, now fixed.
    terms, retest = shortened.terms, None
    if held_back is not None:
        if terms:
            retest = _retest(terms, held_back, len(eligible), options)
            terms = retest.passed or eligible  # if none passes, only the screen's set has a guarantee
        mistyped = units.rows[outliers.confirmed(units, terms)]
    report(f"{len(screened.passed)} terms certified, {len(terms)} printed")
    return Selection(
        terms=terms,
        screened=screened,
        eligible=eligible,
        shortened=shortened,
        found=candidates.equation,
        scope=scope_of(terms, screened, retest, options.parsimony is not None),
        outliers=outliers,
        mistyped=mistyped,
        n_searched=searching.outcome.n,
        n_tested=screening.outcome.n,
        inputs=inputs,
        retest=retest,
        held_back=held_back,
    )


def _split(units: Sample, share: float, options: Options) -> tuple[Sample, Sample, Sample | None]:
    """The rows of the search, of the screen, and of any re-test."""
    searching, selecting = units.split(share, stream(options, "split"))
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


def _offer(eligible: list[Term], equation: list[Term], screening: Sample) -> Offer:
    """Ridge may use the terms whose columns all passed on their own, since any term on a real column passes."""
    passed = screening.sources(term for term in eligible if len(screening.sources([term])) == 1)
    return Offer(eligible, equation, [term for term in eligible if screening.sources([term]) <= passed])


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
