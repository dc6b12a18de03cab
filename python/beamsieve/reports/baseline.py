"""The plain linear model that a validation scores beside the equation."""

from dataclasses import replace

import numpy as np

from ..base.arrays import standardise
from ..families.newton import Fit, fit_model, with_intercept
from ..fit.assemble import predictor_of
from ..model import Model
from ..rows.sample import Sample
from ..selection.adjustment import plain_terms
from ..selection.blend import MAX_COEFFICIENTS
from ..selection.refit import Coefficients, project, unstandardise
from ..selection.ridge import ridge_fit
from ..table.training import Training


def linear_model(training: Training, model: Model, sample: Sample) -> Model | None:
    """Every column as it is, by maximum likelihood or, past half as many as rows, by ridge. None if they are many.

    It is `model` with other terms and coefficients, and is good only for predictions.
    """
    outcome, terms = sample.outcome, plain_terms(sample, sorted(set(sample.table.sources)))
    if len(terms) * outcome.outputs > MAX_COEFFICIENTS:
        return None
    values, means, spreads = standardise(sample.values(terms))
    design = with_intercept(values)
    if 2 * len(terms) > outcome.n:
        ridged = ridge_fit(fit_model(outcome, design[:1]), values).fit
        fit = Fit.of(outcome, design, project(ridged.eta, design, ridged.at.weight))
    else:
        fit = fit_model(outcome, design, tolerance=1e-8)
    coefficients = Coefficients(*unstandardise(fit.coef, means, spreads), fit, False, np.empty(0))
    return replace(
        model, terms=terms, term_summary=np.tile(means, (3, 1)), **predictor_of(training, coefficients)._asdict()
    )
