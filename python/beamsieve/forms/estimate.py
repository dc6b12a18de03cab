"""What a model keeps of a fitted form: enough to quote its constants and to give intervals, and no rows."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from ..base.arrays import Array, round_to_spread, row_dots
from ..families.newton import Fit, with_intercept
from ..families.outcome import Outcome
from ..rows.sample import Sample
from ..selection.robust import jackknife_scores
from ..terms.evaluate import Columns
from ..terms.tree import ONE, Term, reads, substituted
from .digits import inner_digits
from .fitting import CONSTANT, RELATIVE, Fitted, inverse_information
from .form import COEFFICIENT, Form


class Quoted(NamedTuple):
    """A constant as it can be quoted. Only a required term's does not assume that the form is the true one."""

    name: str
    estimate: float
    std_error: float
    low: float
    high: float
    assumes_form: bool = True
    p_value: float = np.nan  # for a required term


class Estimate(NamedTuple):
    form: Form
    errors: str  # "" outside the Gaussian family
    covariance: Array  # of the free constants
    freedom: float | None  # None for normal quantiles
    spread: float  # the SD of a row of weight 1, or under relative errors of its logarithm
    digits: int  # to print the inner constants with, or 0 for all
    term_summary: Array
    r2: float
    complexity: float = 0.0
    misfit: float = 0.0  # nats, comparable among the estimates of one model
    cost: float = 0.0  # with the price of the form and its constants
    spent: int = 0  # degrees of freedom that intervals allow for a search among curves
    plain_errors: Sequence[float] = ()  # of least squares, where `covariance` allows for relative errors
    log_likelihood: float | None = None

    def quantile(self, level: float) -> float:
        if self.freedom is None:
            return float(ndtri((1 + level) / 2))
        left = max(self.freedom - self.spent, 1)
        return float(stdtrit(left, (1 + level) / 2) * np.sqrt(self.freedom / left))

    @property
    def order(self) -> list[int]:
        """Of the free constants, as they are listed."""
        return np.argsort([self.form.constants[i].kind != COEFFICIENT for i in self.form.free], kind="stable").tolist()

    def quoted(self, formulas: Sequence[str], level: float) -> list[Quoted]:
        """The coefficients first, each named after its term among `formulas`."""
        terms, seen = iter(formulas), Counter[str]()
        rows = []
        errors = np.sqrt(self.covariance.diagonal()).tolist()
        for index, error, shown in zip(self.form.free, errors, self.plain_errors or errors):
            name, _, value, _ = self.form.constants[index]
            seen[name := name or next(terms)] += 1
            half = self.quantile(level) * error
            name += f" ({seen[name]})" * (seen[name] > 1)
            rows.append(Quoted(name, value, shown, value - half, value + half))
        return [rows[place] for place in self.order]

    def variance_at(self, columns: Columns, n_rows: int) -> Array:
        """Of the form's value in each row, by the delta method."""
        slopes = self.form.slopes(columns, n_rows)[1][self.form.free]
        if np.isinf(self.covariance).any():
            return np.full(n_rows, np.inf)
        return np.maximum(row_dots(slopes.T @ self.covariance, slopes.T), 0.0)


def summary_of_values(values: Array) -> tuple[float, float, float]:
    """Lowest, mean and highest, rounded so that no training value is kept."""
    low, high = float(values.min()), float(values.max())
    width = high - low
    return round_to_spread(low, width, 3), round_to_spread(values.mean(), width, 4), round_to_spread(high, width, 3)


def term_summary(sample: Sample, terms: Sequence[Term]) -> Array:
    return np.array([summary_of_values(sample.values([term])[0]) for term in terms]).reshape(-1, 3).T


def _covariance(slopes: Array, outcome: Outcome, eta: Array, groups: Array | None) -> tuple[Array, float | None]:
    """From the likelihood's curvature, or with groups from leaving each out. Also the degrees of freedom."""
    first = int(not outcome.has_intercept)  # such a likelihood still expects the intercept that it ignores
    slopes = with_intercept(slopes) if first else slopes
    sizes = np.abs(slopes).max(axis=1) + 1e-300
    design, at = slopes / sizes[:, None], outcome.expand(eta)
    fit = Fit(outcome, design, np.zeros((1, len(design))), eta, at, 0.0, True)
    # As in R, a GLM's covariance is from the expected information.
    is_expected = outcome.has_intercept and not outcome.is_canonical
    inverse = inverse_information((design * at.weight) @ design.T if is_expected else fit.information())
    spare = max(outcome.n - len(design), 1)
    freedom: float | None = spare if outcome.has_free_scale else None
    if groups is not None and np.isfinite(inverse).all():
        changes = inverse @ jackknife_scores(fit, outcome.influence(design, eta, at), groups)
        inverse, freedom = changes @ changes.T * (1 - 1 / changes.shape[1]), min(changes.shape[1] - 1, spare)
    else:
        inverse *= outcome.dispersion(at, spare)
    return (inverse / sizes / sizes[:, None])[first:, first:], freedom


def estimate_of(fitted: Fitted, weight_scale: float, is_rounded: bool = True) -> Estimate:
    """`weight_scale` is the mean of the rows' weights as the user gave them."""
    sample, form, terms = fitted.sample, fitted.form, fitted.equation.terms
    outcome, eta = sample.outcome, (fitted.mean - sample.outcome.offset)[None]
    working = fitted.reweighted.outcome
    covariance, freedom = (
        _covariance(fitted.slopes[form.free], working, eta, sample.groups) if form.free else (np.zeros((0, 0)), None)
    )
    # A column whose exponent is 0 is no longer read.
    unread = set(form.features) - {j for term in terms for j in reads(term)}
    return Estimate(
        form=form._replace(tree=substituted(form.tree, dict.fromkeys(unread, ONE))),
        errors="" if not outcome.quadratic else RELATIVE if fitted.is_relative else CONSTANT,
        covariance=covariance,
        freedom=freedom,
        spread=_spread(fitted, weight_scale) if outcome.quadratic else 0.0,
        digits=inner_digits(fitted) if is_rounded else 0,
        term_summary=term_summary(sample, terms),
        r2=float(outcome.explained(outcome.expand(eta).deviance, sample.null_deviance)),
    )


def under_relative_errors(estimate: Estimate, plain: Fitted, noise: Fitted, weight_scale: float) -> Estimate:
    """A least-squares estimate whose intervals hold if errors are as in the fit `noise`: a sandwich."""
    influence = plain.inverse @ plain.slopes[plain.form.free] * plain.root**2 / noise.root
    return estimate._replace(
        errors=RELATIVE,
        covariance=influence @ influence.T * noise.variance,
        spread=_spread(noise, weight_scale),
        plain_errors=np.sqrt(estimate.covariance.diagonal()).tolist(),
    )


def _spread(fitted: Fitted, weight_scale: float) -> float:
    return float(np.sqrt(fitted.deviance / max(fitted.freedom, 1) * weight_scale))
