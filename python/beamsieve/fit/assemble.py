"""Refits the chosen terms and gathers everything about a fit into a `Model`."""

import platform

import numpy as np
import pandas as pd
import scipy

from .._version import __version__
from ..base.arrays import Array, round_to_spread
from ..base.runtime import arithmetic, threads
from ..errors import InputError
from ..model import Model
from ..selection.refit import refit
from ..table.targets import Training
from ..terms.tree import reads
from .evidence import evidence_of
from .options import OPTION_NAMES, Options
from .pipeline import Result, run


def fit_equation(training: Training, options: Options, target: str) -> Model:
    """`options` must have passed `checked`."""
    if training.classes is not None and options.certify_test == "conditional":
        raise InputError(
            '`certify_test="conditional"` is for regression only; use "marginal" for classes.', "certify_test"
        )
    with arithmetic(), threads(options.n_jobs) as mapper:
        return _assemble(run(training, options, mapper), training, options, target)


def _assemble(result: Result, training: Training, options: Options, target: str) -> Model:
    final, outcome, chosen = result.final, result.final.outcome, result.selection
    terms = [*final.required, *chosen.terms]
    # A blend's coefficients do not reflect held-back rows, so after a re-test the terms are refitted.
    blended = chosen.shortened.path.coefficients if chosen.held_back is None else None
    fitted = refit(final, terms, options.shrinkage, blended)
    features = sorted({j for term in terms for j in reads(term)})
    summaries = [_summary(final.values([term])[0]) for term in terms]
    return Model(
        family=training.family,
        target=target,
        encoding=final.table.encoding.with_fills(final.table.values, final.sources(terms)),
        terms=terms,
        n_required=len(final.required),
        slopes=outcome.reported() @ fitted.slopes,
        intercept=outcome.reported() @ fitted.intercept if training.family.has_intercept else np.zeros(1),
        term_summary=np.array(summaries).reshape(-1, 3).T,
        feature_ranges={j: _summary(final.table[j])[::2] for j in features},
        precision=outcome.precision(fitted.fit.eta),
        evidence=evidence_of(result, training, fitted),
        options={name: getattr(options, name) for name in OPTION_NAMES},
        versions={
            "beamsieve": __version__,
            "python": platform.python_version(),
            **{library.__name__: library.__version__ for library in (np, scipy, pd)},
        },
        classes=training.classes,
        offset_name=training.offset_name,
        baseline=outcome.baseline(fitted.fit.eta, centre=-float(fitted.intercept[0])),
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
