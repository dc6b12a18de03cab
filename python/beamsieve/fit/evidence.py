"""Writes a fit's tests and path as the records that its model keeps."""

from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
from scipy.special import stdtrit

from ..certify.inputs import InputTest
from ..certify.records import CandidateTest, ColumnResult, InputResult, Interval, PathStep, term_tests
from ..errors import SeparationWarning, listing, warn
from ..model import INTERVAL_LEVEL, Evidence, Tie
from ..rows.sample import Sample
from ..selection.refit import Coefficients
from ..selection.robust import robust_estimates
from ..table.encoding import Table
from ..table.training import Training
from ..terms.render import Notation
from ..terms.tree import Column, Sum, Term, nodes, reads
from .pipeline import Result
from .result import Selection


def evidence_of(
    result: Result, training: Training, refitted: Coefficients | None, explained: float, ties: list[Tie]
) -> Evidence:
    chosen = result.selection
    final, path, labels = result.final, chosen.shortened.path, training.frame.index
    notation, terms = Notation(final.table.encoding), [*final.required, *chosen.terms]
    printed = set(map(notation.render, chosen.terms))
    read = final.sources(terms)
    if separating := [notation.render(term) for term in compress(terms, refitted.is_unbounded if refitted else ())]:
        warn(
            f"The outcomes are separated by {listing(separating, mark='')}: the likelihood rises without limit, so "
            "the size of those coefficients comes from a penalty, not from the data.",
            SeparationWarning,
        )
    return Evidence(
        selection=[CandidateTest(*test, test.formula in printed) for test in term_tests(chosen.screened, notation)],
        inputs=None if chosen.inputs is None else [_input_result(test, notation) for test in chosen.inputs],
        retest=None if chosen.retest is None else term_tests(chosen.retest, notation),
        intervals=_intervals(chosen, notation),
        path=[
            PathStep(
                notation.render(term), _size(path.terms[:size]), path.explained[size], path.explained[size] - before
            )
            for size, (term, before) in enumerate(zip(path.terms, path.explained), 1)
        ],
        path_size=path.size,
        shorter=chosen.shortened.shorter,
        n_eligible=len(chosen.eligible),
        scope=chosen.scope,
        rows=result.rows,
        discounted=[label if isinstance(label, int | str) else str(label) for label in result.discounted],
        explained=explained,
        is_shrunk=refitted is not None and refitted.is_shrunk,
        separating=separating,
        private=[notation.render(t) for t in chosen.screened.terms if _quotes_unread_value(t, final.table, read)],
        has_row_numbers=labels.dtype.kind in "iu" and any((labels == training.positions + k).all() for k in (0, 1)),
        columns=_column_results(chosen, final),
        caveat=chosen.caveat,
        ties=ties,
        n_incomplete=training.n_incomplete,
        relative_gain=result.verdict.relative_gain if result.verdict else 0.0,
        is_weighted=bool(training.mean_weight),
    )


def _column_results(chosen: Selection, final: Sample) -> list[ColumnResult] | None:
    """The clearest first. A required column is tested only for what it adds, so a failure would be misread."""
    if (columns := chosen.columns) is None:
        return None
    passed, required = set(columns.passed), final.sources(final.required)
    return [
        ColumnResult(final.table.encoding.sources[source].name, p, q, source in passed and chosen.scope is not None)
        for p, source, q in sorted(zip(columns.p_values.tolist(), columns.sources, columns.q_values.tolist()))
        if source in passed or source not in required
    ]


def _input_result(test: InputTest, notation: Notation) -> InputResult:
    column = notation.encoding.sources[test.source].name
    return InputResult(notation.render(test.term), column, test.p_value, test.q_value, test.null_rejected)


def _size(terms: Sequence[Term]) -> int:
    return sum(1 + sum(1 for _ in nodes(term)) for term in terms)


def _intervals(chosen: Selection, notation: Notation) -> list[Interval] | None:
    """Intervals in the equation that entered the re-test, which the held-back rows did not choose.

    Where the re-test dropped terms, the level rises so that the share of reported intervals that miss
    stays within the nominal one (Benjamini and Yekutieli, 2005).
    """
    retest, sample = chosen.retest, chosen.held_back
    if retest is None or sample is None or not retest.passed or chosen.scope is None:
        return None
    terms = [*sample.required, *retest.terms]
    level = 1 - (1 - INTERVAL_LEVEL) * len(retest.passed) / len(retest.terms)
    fit = robust_estimates(sample, terms, len(terms), outputs := sample.outcome.reported())
    estimate, error = fit.estimate.reshape(len(outputs), -1), fit.std_error.reshape(len(outputs), -1)
    half = stdtrit(fit.freedom, (1 + level) / 2) * error
    found = np.stack([estimate, estimate - half, estimate + half, error, np.full(error.shape, fit.freedom)], axis=-1)
    return [
        Interval(notation.render(term), output, level, *found[output, index].tolist())
        for output in range(len(estimate))
        for index, term in enumerate(terms)
        if term in retest.passed
    ]


def _quotes_unread_value(term: Term, table: Table, read: Collection[int]) -> bool:
    """Whether the term's text shows a level, median, year or cut point of a column that is not among `read`."""
    if all(table.sources[j] in read for j in reads(term)):
        return False
    for node in nodes(term):
        if isinstance(node, Column) and table.sources[node.position] not in read:
            owner, role, _ = table.encoding.features[node.position]
            source = table.encoding.sources[owner]
            if (
                source.kind == "factor"
                if role == "level"
                else role == "value" and (source.had_missing or source.origin)
            ):
                return True
        for part, weight in node.parts if isinstance(node, Sum) and abs(node.shift) not in (0, 1) else ():
            is_unread = isinstance(part, Column) and table.sources[part.position] not in read
            if is_unread and np.any(table[reads(part)[0]] == -node.shift / weight):  # type: ignore[union-attr]
                return True
    return False
