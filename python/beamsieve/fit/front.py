"""Settles the form of a measurement's equation, and lists the best rival at each complexity."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..base.runtime import Mapper, Report
from ..errors import InputError
from ..forms.digits import outline
from ..forms.fitting import RELATIVE, TIE, Fitted
from ..rows.outliers import Outliers
from ..rows.sample import Sample
from ..selection.subsets import PROHIBITIVE
from ..terms.tree import Term, reads
from .contest import USUAL, Contest, Rival
from .options import Options, held_out_share
from .propose import propose
from .result import Selection
from .rivals import hold_contest
from .slips import without_slips

MOST_PREFIXES = 4
MOST_TIES = 3
PLAIN_CONSTANTS = 3


class Verdict(NamedTuple):
    winner: Rival
    front: list[Rival]  # the simplest first
    ties: list[Rival]
    stands: bool  # the winner is the forward step's equation as it was
    relative_gain: float = 0.0  # nats by which relative errors would fit better
    has_searched: bool = False  # for curves
    noise: Fitted | None = None  # the fit under relative errors, if intervals are to allow for them


def refuse_relative(sample: Sample, options: Options) -> None:
    if options.errors == RELATIVE and sample.outcome.y.min() <= 0:
        raise InputError(
            lambda say: (
                f'`errors="relative"` needs positive values, and {say.name("y")} has {sample.outcome.y.min():g}.'
            ),
            "errors",
        )


def settle(
    units: Sample, chosen: Selection, options: Options, mapper: Mapper, report: Report
) -> tuple[Selection, Verdict]:
    """The selection with the rows that the winning form finds mistyped, and the verdict."""
    refuse_relative(units, options)
    sources = {*(chosen.columns.passed if chosen.columns else units.table.sources)}
    repeated = units.table.encoding.complements()
    features = [j for j, source in enumerate(units.table.sources) if source in sources and j not in repeated]
    is_shrunk, can_search = chosen.shortened.path.coefficients is not None, held_out_share(options) is None

    def search(sample: Sample) -> list[Term]:
        keeping = Outliers(np.zeros_like(chosen.outliers.marked), frozenset(), judges_targets=False)
        surcharges = np.where(np.isin(units.table.sources, list(sources)), 0.0, PROHIBITIVE)
        return propose(sample, sample, keeping, options, mapper, report, surcharges)[0].equation

    def contest_on(sample: Sample) -> Contest:
        report(f"weighing forms and errors on {sample.outcome.n} rows")
        terms = [term for term in chosen.terms if np.isfinite(sample.values([term])).all()]
        contest = hold_contest(sample, terms, features, options, is_shrunk, search if can_search else None)
        if not contest.rivals and options.monotone:
            raise InputError("No equation was found that obeys `monotone`, `errors` and `fit_intercept`.", "monotone")
        if not contest.rivals and options.errors == RELATIVE:
            raise InputError('`errors="relative"` needs an equation that stays positive, and none was found.', "errors")
        if not contest.rivals:
            raise InputError(
                "No column was certified, so without `fit_intercept` there is no equation.", "fit_intercept"
            )
        if not can_search and options.fit_intercept is False and contest.winner.fitted.form.n_inner:
            raise InputError(
                "The constants in these terms were fixed beside an intercept before the screen, so `fit_intercept` "
                "cannot remove it. Leave `selection_holdout` as it is by default.",
                "fit_intercept",
            )
        return contest

    def judges(contest: Contest) -> list[Fitted]:
        """Rows have already been judged by the forward step's equation under constant errors."""
        winner = contest.winner
        if (
            not can_search
            or options.outliers == "keep"
            or (winner.is_incumbent and winner.kind == USUAL and len(features) > 1)
        ):
            return []
        # A flexible form can bend to a slip that a plain one exposes.
        ranked = sorted((*contest.rivals, *contest.tried), key=attrgetter("cost"), reverse=True)
        plain = {each.kind.is_relative: each.fitted for each in ranked if len(each.fitted.form.free) <= PLAIN_CONSTANTS}
        return [winner.fitted, *plain.values()]

    marked = np.isin(units.rows, chosen.mistyped)
    contest, is_slip = without_slips(units, marked, contest_on, judges)
    winner = contest.winner
    is_unmoved = is_shrunk or not can_search or winner.fitted.equation.terms[len(units.required) :] == chosen.terms
    is_stale = is_shrunk and (is_slip != marked).any()  # its coefficients came from other rows
    stands = winner.is_incumbent and winner.kind == USUAL and is_unmoved and not is_stale
    stands |= not contest.is_monotone(winner)
    rivals = _rivals(contest, chosen.terms) if can_search else [winner]
    # A shrunken equation is an average of many, and claims no form.
    ties = [] if stands and is_shrunk else [rival for rival in rivals[1:] if abs(rival.cost - winner.cost) < TIE]
    verdict = Verdict(
        winner,
        _front(rivals, ties[:MOST_TIES]),
        ties[:MOST_TIES],
        stands,
        contest.relative_gain * stands,
        contest.has_searched,
    )
    return chosen._replace(mistyped=units.rows[is_slip]), verdict


def _rivals(contest: Contest, path: Sequence[Term]) -> list[Rival]:
    """The winner and then the others, with the first few steps of the forward path among them."""
    winner = contest.winner
    for size in range(1, min(len(path), MOST_PREFIXES + 1)):
        contest.enter(contest.as_they_are(path[:size], winner.kind))
    # A saved model holds nothing of the columns that its equation does not read.
    read = {j for term in winner.fitted.equation.terms for j in reads(term)}
    useful = (each for each in contest.ranked if each.fitted.explained > 0)
    kept = (each for each in useful if all(read.issuperset(reads(t)) for t in each.fitted.equation.terms))
    return _distinct([winner, *kept])


def _distinct(rivals: Sequence[Rival]) -> list[Rival]:
    """Without those that repeat an earlier one's terms and intercept, or its values in another notation."""
    kept: list[Rival] = []
    for rival in rivals:
        if not any(_is_same(rival, other) for other in kept):
            kept.append(rival)
    return kept


def _is_same(one: Rival, other: Rival) -> bool:
    first, second = ({*map(outline, each.fitted.equation.terms)} for each in (one, other))
    if first == second and one.kind.has_intercept == other.kind.has_intercept:
        return True
    change = (one.fitted.mean - other.fitted.mean) * other.fitted.root
    return len(one.fitted.form.free) == len(other.fitted.form.free) and change @ change <= 0.01 * other.fitted.variance


def _front(rivals: Sequence[Rival], ties: Sequence[Rival]) -> list[Rival]:
    """The least costly at each complexity, if it is the first, is tied with it, or fits better than any simpler."""
    best = {rival.complexity: rival for rival in reversed(rivals)}
    front: list[Rival] = []
    for _, rival in sorted(best.items()):
        if any(rival is each for each in (rivals[0], *ties)) or all(
            rival.fitted.misfit < each.fitted.misfit for each in front
        ):
            front.append(rival)
    return front
