"""Refits the chosen terms and gathers everything about a fit into a `Model`."""

import platform
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from .._version import __version__
from ..base.arrays import Array
from ..base.runtime import arithmetic, threads
from ..certify.records import Likelihood
from ..errors import InputError
from ..families.family import Family
from ..families.gamma import Gamma
from ..families.hazard import BaselineHazard
from ..families.registry import FAMILIES
from ..forms.digits import rounded
from ..forms.estimate import Estimate, estimate_of, summary_of_values, term_summary, under_relative_errors
from ..forms.fitting import RELATIVE, Fitted
from ..forms.lifting import form_of_terms
from ..model import Model, Tie
from ..rows.sample import Sample
from ..selection.path import Path
from ..selection.refit import Coefficients, refit
from ..table.training import Training
from ..terms.render import Notation
from ..terms.tree import Term, reads
from .all_rows import by_weakest_column
from .contest import Rival
from .evidence import evidence_of
from .front import Verdict
from .gaps import without_gaps
from .options import OPTION_NAMES, Options
from .pipeline import Result, run
from .prespecified import prespecified
from .result import Selection


def fit_equation(training: Training, options: Options, target: str) -> Model:
    """`options` must have passed `checked`."""
    model, sample = fit_on_sample(training, options, target)
    if not model.n_required:
        return model
    with arithmetic():
        effects = prespecified(sample, model.terms[model.n_required :])
    return replace(model, evidence=replace(model.evidence, prespecified=effects))


def fit_on_sample(training: Training, options: Options, target: str = "y") -> tuple[Model, Sample]:
    """The model without its prespecified effects, and the distinct rows that it was fitted to."""
    _refuse_misfit_options(training, options)
    if options.template is None:
        training.refuse_few_rows()
    with arithmetic(), threads(options.n_jobs) as mapper:
        training = without_gaps(training, options, mapper)
        return _assemble(result := run(training, options, mapper), training, options, target), result.distinct


def _refuse_misfit_options(training: Training, options: Options) -> None:
    if options.monotone and training.outcome.outputs > 1:
        raise InputError('`monotone` needs one equation. If the classes have an order, use "ordinal".', "monotone")
    if training.classes is not None and options.certify_test == "conditional":
        raise InputError(
            '`certify_test="conditional"` is for regression only; use "marginal" for classes.', "certify_test"
        )
    for name, is_set in (
        ("template", options.template is not None),
        ("errors", options.errors != "auto"),
        ("fit_intercept", options.fit_intercept is False),
    ):
        if is_set and not training.outcome.quadratic:
            family = next(key for key, each in FAMILIES.items() if each.likelihood.quadratic)
            raise InputError(f'`{name}` is for measurements (family "{family}"), not "{training.family.name}".', name)


class Predictor(NamedTuple):
    """The fields of a `Model` that turn its terms' values into predictions."""

    family: Family
    slopes: Array
    intercept: Array
    baseline: BaselineHazard | None


def predictor_of(training: Training, refitted: Coefficients) -> Predictor:
    outcome, eta = refitted.fit.outcome, refitted.fit.eta
    # Where the equation has no intercept, the cutpoints or the baseline hazard take over the fit's.
    shift = 0.0 if outcome.has_intercept else float(refitted.intercept[0])
    return Predictor(
        training.family.given(outcome.nuisance(eta - shift)),
        outcome.reported() @ refitted.slopes,
        outcome.reported() @ refitted.intercept - shift,
        outcome.baseline(eta, -shift, training.strata),
    )


def _assemble(result: Result, training: Training, options: Options, target: str) -> Model:
    final, outcome, chosen, verdict = result.final, result.final.outcome, result.selection, result.verdict
    weight_scale = (training.mean_weight or 1.0) * float(training.outcome.weight[final.rows].mean())

    refitted, own = None, None
    if verdict is None or verdict.stands:
        terms = [*final.required, *chosen.terms]
        # A blend's coefficients do not reflect held-back rows, so after a re-test the terms are refitted.
        blended = chosen.shortened.path.coefficients if chosen.held_back is None else None
        refitted = refit(final, terms, options.shrinkage, blended)
        predictor, eta = predictor_of(training, refitted), refitted.fit.eta
        if outcome.outputs == 1:
            own = _estimate_at(result.distinct, chosen.terms, refitted, training.family.has_intercept, weight_scale)
    else:
        own, equation = estimate_of(verdict.winner.fitted, weight_scale), verdict.winner.fitted.equation
        if verdict.noise is not None:
            own = under_relative_errors(own, verdict.winner.fitted, verdict.noise, weight_scale)
        predictor = Predictor(training.family, np.array([equation.slopes]), np.array([equation.intercept]), None)
        eta = equation.intercept + predictor.slopes @ final.values(terms := equation.terms)
        result = result._replace(selection=_with_terms(chosen, final, terms[len(final.required) :], own.digits))

    front, place = [own] if own else [], 0
    if verdict is not None and own is not None:
        front = [
            _scored(own if rival is verdict.winner else estimate_of(rival.fitted, weight_scale), rival, verdict, final)
            for rival in verdict.front
        ]
        place = [rival is verdict.winner for rival in verdict.front].index(True)
    notation = Notation(encoding := final.table.encoding)
    ties = [_tie(rival, verdict.winner, notation) for rival in verdict.ties] if verdict else []
    explained = float(outcome.explained(outcome.expand(eta).deviance, final.null_deviance))
    evidence = evidence_of(result, training, refitted, explained, ties)
    return Model(
        **predictor._asdict(),
        target=target,
        encoding=encoding.with_fills(final.table.values, final.sources(terms)),
        terms=terms,
        n_required=len(final.required),
        term_summary=term_summary(final, terms) if own is None else own.term_summary,
        feature_ranges={
            j: summary_of_values(final.table[j])[::2] for j in sorted({j for t in terms for j in reads(t)})
        },
        precision=outcome.precision(eta),
        evidence=replace(evidence, likelihood=_likelihood(final, eta, own, len(terms))),
        options={name: getattr(options, name) for name in OPTION_NAMES},
        versions={
            "beamsieve": __version__,
            "python": platform.python_version(),
            **{library.__name__: library.__version__ for library in (np, scipy, pd)},
        },
        classes=training.classes,
        offset_name=training.offset_name,
        strata_columns=training.strata_columns,
        front=front,
        chosen=place,
    )


def _likelihood(final: Sample, eta: Array, estimate: Estimate | None, n_terms: int) -> Likelihood:
    outcome = final.outcome
    if estimate is not None and estimate.errors == RELATIVE and not estimate.plain_errors:
        outcome, eta = Gamma(outcome.y, outcome.weight), np.log(eta + outcome.offset)
    count = n_terms + 1 if estimate is None else len(estimate.form.free) + (not outcome.has_intercept)
    misfit, n_parameters, n = outcome.criterion_parts(outcome.expand(eta).deviance, count)
    return Likelihood(-float(misfit) / 2 if np.isfinite(misfit) else np.nan, n_parameters, n)


def _scored(estimate: Estimate, rival: Rival, verdict: Verdict, final: Sample) -> Estimate:
    terms, slopes, intercept = estimate.form.equation()
    gain = _likelihood(final, intercept + np.array([slopes]) @ final.values(terms), estimate, 0).log_likelihood
    estimate = estimate._replace(spent=int(verdict.has_searched), log_likelihood=None if np.isnan(gain) else gain)
    return estimate._replace(complexity=rival.complexity, misfit=rival.fitted.misfit, cost=rival.cost)


def _estimate_at(
    sample: Sample, terms: list[Term], refitted: Coefficients, has_intercept: bool, weight_scale: float
) -> Estimate:
    """The terms as they are, at the refit's coefficients."""
    outer = [*refitted.slopes[0], *refitted.intercept[: 1 * has_intercept]]
    form = form_of_terms(sample, terms, has_intercept).with_coefficients(outer)
    return estimate_of(Fitted(form, sample, False), weight_scale, is_rounded=False)


def _with_terms(chosen: Selection, final: Sample, terms: list[Term], digits: int) -> Selection:
    """The reports for an equation that differs from the forward step's, with its terms as they print."""
    printed = [rounded(term, digits) for term in terms]
    if printed == chosen.terms or not chosen.n_searched:
        return chosen._replace(terms=printed)
    explained = [final.explained(final.fit(printed[:size])) for size in range(len(printed) + 1)]
    return chosen._replace(
        terms=printed,
        screened=by_weakest_column(final, list(dict.fromkeys([*printed, *chosen.screened.terms])), chosen.columns),
        shortened=chosen.shortened._replace(path=Path(printed, explained, len(printed))),
    )


def _tie(rival: Rival, winner: Rival, notation: Notation) -> Tie:
    terms, slopes, intercept = rival.fitted.equation
    parts = [(notation.render(rounded(term, 4)), slope) for term, slope in zip(terms, slopes)]
    text = notation.signed([*parts, *[("", intercept)] * bool(intercept)], 4)
    return Tie(text, float(np.exp(winner.cost - rival.cost)))
