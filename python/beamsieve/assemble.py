"""Refits the chosen terms and gathers everything about a fit into a `Model`."""

import platform
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ._version import __version__
from .arrays import Array, round_to_spread
from .certify.screen import Certificate
from .equation.refit import Coefficients, intervals, refit
from .errors import InputError, SeparationWarning, listing, warn
from .families.cox import Cox
from .families.glm import Multinomial
from .model import INTERVAL_LEVEL, Evidence, Model
from .output.privacy import quotes_unread_value
from .pipeline import Pipeline, Result
from .runtime import arithmetic, threads
from .settings import OPTION_NAMES, Options
from .table.targets import Training
from .terms.render import Notation
from .terms.tree import Term, nodes, reads


def fit_equation(training: Training, options: Options, target: str) -> Model:
    """`options` must have passed `settings.checked`."""
    if training.classes is not None and options.certify_test == "conditional":
        raise InputError('`certify_test="conditional"` is for regression only; use "marginal" for classes.')
    with arithmetic(), threads(options.n_jobs) as mapper:
        return _assemble(Pipeline(training, options, mapper).run(), training, options, target)


def _assemble(result: Result, training: Training, options: Options, target: str) -> Model:
    final, outcome = result.final, result.final.outcome
    terms = [*final.required, *result.choice.terms]
    # A blend's coefficients do not reflect held-back rows, so after a re-test the terms are refitted.
    blended = result.choice.path.coefficients if result.held_back is None else None
    fitted = refit(final, terms, options.shrinkage, blended)
    contrasts = outcome.contrasts.T[training.class_order] if isinstance(outcome, Multinomial) else np.eye(1)
    features = sorted({j for term in terms for j in reads(term)})
    summaries = [_summary(final.values([term])[0]) for term in terms]
    baseline: dict[str, Any] = {}
    if isinstance(outcome, Cox):
        hazard = outcome.cumulative_hazard(fitted.fit.eta)
        baseline = {"times": outcome.event_times.tolist(), "cumulative_hazard": hazard.tolist()}
        baseline["centre"] = -float(fitted.intercept[0])
    return Model(
        family=outcome.name,
        target=target,
        encoding=final.table.encoding.with_fills(final.table.values, {final.table.sources[j] for j in features}),
        terms=terms,
        n_required=len(final.required),
        slopes=contrasts @ fitted.slopes,
        intercept=np.zeros(1) if baseline else contrasts @ fitted.intercept,
        term_summary=np.array(summaries).reshape(-1, 3).T,
        feature_ranges={j: _summary(final.table[j])[::2] for j in features},
        precision=_precision(fitted),
        evidence=_evidence(result, training, options, fitted, contrasts),
        options={name: getattr(options, name) for name in OPTION_NAMES},
        versions={
            "beamsieve": __version__,
            "python": platform.python_version(),
            **{library.__name__: library.__version__ for library in (np, scipy, pd)},
        },
        classes=training.classes,
        offset_name=training.offset_name,
        baseline=baseline,
    )


def _summary(values: Array) -> tuple[float, float, float]:
    """Lowest, mean and highest, rounded so that no training value is kept."""
    low, high = float(values.min()), float(values.max())
    width = high - low
    return (
        round_to_spread(low, width, 3),
        round_to_spread(values.mean(), width, 4),
        round_to_spread(high, width, 3),
    )


def _precision(fitted: Coefficients) -> float:
    """The change in the equation's value that moves a prediction by 0.1% of the target's SD."""
    outcome = fitted.fit.outcome
    if outcome.quadratic:
        return 1e-3 * float(outcome.y.std())
    if outcome.measured:
        return 1e-3 * float(outcome.y.std() / np.exp((fitted.fit.eta[0] + outcome.offset).max()))
    return 2e-4


def certificate_rows(certificate: Certificate, notation: Notation) -> list[dict]:
    """One record for each tested term, the most significant first."""
    order = np.lexsort((-certificate.statistics, certificate.p_values))
    return [
        {
            "formula": notation.render(certificate.terms[index]),
            "statistic": float(certificate.statistics[index]),
            "p_value": float(certificate.p_values[index]),
            "q_value": float(certificate.q_values[index]),
            "screened": bool(certificate.q_values[index] <= certificate.level),
        }
        for index in order
    ]


def _evidence(result: Result, training: Training, options: Options, fitted: Coefficients, contrasts: Array) -> Evidence:
    choice, final = result.choice, result.final
    encoding = final.table.encoding
    notation = Notation(encoding)
    printed = set(map(notation.render, choice.terms))
    inputs = None
    if choice.inputs is not None:
        inputs = [
            {"formula": notation.render(term), "column": encoding.sources[source].name}
            | {"p_value": p, "q_value": q, "null_rejected": rejected}
            for term, source, p, q, rejected in choice.inputs
        ]
    is_retested = choice.retest is not None and bool(choice.retest.passed)
    is_whole = bool(choice.terms) and len(choice.terms) == len(choice.screened.passed)
    covers_equation = is_retested or (is_whole and (options.parsimony is None or choice.retest is not None))
    path, terms = choice.path, [*final.required, *choice.terms]
    read = {final.table.sources[j] for term in terms for j in reads(term)}
    if separating := [notation.render(term) for term in compress(terms, fitted.is_unbounded)]:
        warn(
            f"The outcomes are separated by {listing(separating, mark='')}: the likelihood rises without limit, so "
            "the size of those coefficients comes from a weak penalty, not from the data.",
            SeparationWarning,
        )
    labels = training.frame.index
    return Evidence(
        selection=[row | {"kept": row["formula"] in printed} for row in certificate_rows(choice.screened, notation)],
        inputs=inputs,
        retest=None if choice.retest is None else certificate_rows(choice.retest, notation),
        intervals=_intervals(result, notation, contrasts) if is_retested and not result.is_dependent else None,
        path=[
            {
                "formula": notation.render(term),
                "complexity": _size(path.terms[: index + 1]),
                "r2": r2,
                "gain": gain,
            }
            for index, (term, r2, gain) in enumerate(
                zip(path.terms, path.explained[1:], np.diff(path.explained).tolist())
            )
        ],
        path_size=path.size,
        shorter=choice.shorter,
        n_eligible=len(choice.eligible),
        scope=None if result.is_dependent else "printed equation" if covers_equation else "screened set",
        rows=result.rows,
        discounted=[label if isinstance(label, int | str) else str(label) for label in result.discounted],
        explained=final.explained(fitted.fit),
        is_shrunk=fitted.is_shrunk,
        separating=separating,
        private=[notation.render(t) for t in choice.screened.terms if quotes_unread_value(t, final.table, read)],
        has_row_numbers=labels.dtype.kind in "iu" and any((labels == training.positions + k).all() for k in (0, 1)),
    )


def _size(terms: Sequence[Term]) -> int:
    return sum(1 + sum(1 for _ in nodes(term)) for term in terms)


def _intervals(result: Result, notation: Notation, contrasts: Array) -> list[dict]:
    """Intervals in the equation that entered the re-test, which the held-back rows did not choose.

    Where the re-test dropped terms, the level rises so that the share of reported intervals that miss
    stays within the nominal one (Benjamini and Yekutieli, 2005).
    """
    retest, sample = result.choice.retest, result.held_back
    assert retest is not None and sample is not None
    terms = [*sample.required, *retest.terms]
    level = 1 - (1 - INTERVAL_LEVEL) * len(retest.passed) / len(retest.terms)
    found = intervals(sample, terms, level, contrasts)
    return [
        {"formula": notation.render(term), "output": output, "level": level}
        | {name: float(values[output, index]) for name, values in found._asdict().items()}
        for output in range(len(contrasts))
        for index, term in enumerate(terms)
        if term in sample.required or term in retest.passed
    ]
