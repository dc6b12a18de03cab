"""Fits one form to a sample, and says in nats how well it describes the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..base.arrays import Array, row_dots
from ..families.outcome import Outcome
from ..rows.sample import Sample
from ..terms.evaluate import Columns, evaluate
from ..terms.tree import Column, Term, reads, with_children
from .descent import Batch, Separable, descend, deviances, reweigh, roots
from .form import FIRST, Equation, Form, with_slopes

CONSTANT, RELATIVE = "constant", "relative"
RELATIVE_PRICE = 1.0  # nats, so that errors are constant unless the rows say otherwise
TOLERANCE = 1e-5  # nats
TIE = np.log(20)  # nats within which the data cannot tell two fits apart


def error_kinds(errors: str, sample: Sample) -> list[bool]:
    """The values of `is_relative` that the option `errors` and the target allow, constant errors first."""
    can_be_relative = errors != CONSTANT and bool(sample.outcome.y.min() > 0)
    return [False] * (errors != RELATIVE) + [True] * can_be_relative


def _with_fixed_parts(term: Term, free: set[int], known: dict[int, Any]) -> Term:
    """The term with each part that reads no `free` constant as a new feature, whose values join `known`."""
    if free.isdisjoint(reads(term)):
        known[position := -len(known) - 1] = evaluate(term, known)
        return Column(position)
    return with_children(term, lambda child: _with_fixed_parts(child, free, known))


def batch_of(form: Form, columns: Columns, n_rows: int) -> tuple[Batch, list[int], list[int]]:
    """The form at many values of its free constants, and which of those are linear and which inner."""
    linear = form.linear()
    inner = [index for index in form.free if index not in linear]
    known = form.leaves(columns)
    tree = _with_fixed_parts(form.tree, {FIRST + index for index in form.free}, known)

    def at(values: Array, coef: Array, wanted: list[int]) -> tuple[Array, Array]:
        given = {FIRST + i: row[:, None] for i, row in zip([*inner, *linear], [*values.T, *coef.T])}
        value, found = with_slopes(tree, known | given)
        slopes = np.empty((len(values), len(wanted), n_rows))
        for place, index in enumerate(wanted):
            slopes[:, place] = found.get(FIRST + index, 0.0)
        return value, slopes

    def batch(members: Array, values: Array) -> Separable:
        fixed, basis = at(values, np.zeros((len(values), len(linear))), linear)
        return Separable(fixed, basis, lambda coef: at(values, coef, inner)[1] if inner else basis[:, :0])

    return batch, linear, inner


class Scale:
    """Puts deviances under either kind of error on one scale of nats."""

    def __init__(self, outcome: Outcome) -> None:
        self.n, y, weight = outcome.n, outcome.y, outcome.weight
        level = np.tile(outcome.offset + outcome.start(), (2, 1))
        level[1] = y @ weight / self.n
        self.null = np.maximum(deviances(outcome, level, np.array([False, y.min() > 0])), 1e-300)
        self.jacobian = float(np.log(y).sum()) + RELATIVE_PRICE if y.min() > 0 else np.inf

    def misfit(self, deviance: Array, is_relative: Array) -> Array:
        """The negative log-likelihood, up to a constant. Error below rounding earns nothing."""
        floor = 1e-13 * self.null[1 * is_relative]
        return self.n / 2 * np.log(deviance + floor) + np.where(is_relative, self.jacobian, 0.0)

    def cost(self, deviance: Array, is_relative: Array, n_constants: Array | int) -> Array:
        """The misfit, and the digits that it takes to state each constant to its precision (Rissanen, 1978)."""
        null = self.null[1 * is_relative]
        digits = np.log1p(self.n * null / (deviance + 1e-13 * null)) / 2
        return self.misfit(deviance, is_relative) + n_constants * digits


_SCALES: WeakKeyDictionary[Outcome, Scale] = WeakKeyDictionary()


@dataclass(frozen=True)
class Fitted:
    """A form at its fitted constants."""

    form: Form
    sample: Sample
    is_relative: bool

    @classmethod
    def of(cls, form: Form, sample: Sample, is_relative: bool, steps: int = 20) -> "Fitted":
        """Fits the free constants, starting from the form's inner ones."""
        batch, linear, inner = batch_of(form, sample.table, sample.outcome.n)
        values = form.values
        if inner:
            best = descend(batch, values[None, inner], sample.outcome, np.array([is_relative]), steps, TOLERANCE, False)
            values[inner], values[linear] = best.inner[0], best.coef[0]
        else:
            at = batch(np.arange(1), np.empty((1, 0)))
            values[linear] = reweigh(at, sample.outcome, is_relative, steps, TOLERANCE)
        return cls(form.at(values), sample, is_relative)

    @cached_property
    def mean(self) -> Array:
        return evaluate(self.form.tree, self.form.leaves(self.sample.table)) + self.sample.outcome.offset

    @cached_property
    def slopes(self) -> Array:
        """In every constant, free or not."""
        return self.form.slopes(self.sample.table, self.sample.outcome.n)[1]

    @cached_property
    def equation(self) -> Equation:
        return self.form.equation()

    @property
    def has_lost_a_term(self) -> bool:
        """As when x meets 1/x, or an exponent of 0, and leaves a second intercept."""
        return len(self.equation.terms) < sum(not each.name for each in self.form.constants)

    @cached_property
    def deviance(self) -> float:
        return float(deviances(self.sample.outcome, self.mean[None], np.array([self.is_relative]))[0])

    @cached_property
    def _scale(self) -> Scale:
        outcome = self.sample.outcome
        return _SCALES.get(outcome) or _SCALES.setdefault(outcome, Scale(outcome))

    @cached_property
    def misfit(self) -> float:
        return float(self._scale.misfit(np.array(self.deviance), np.array(self.is_relative)))

    @property
    def cost(self) -> float:
        """The misfit and the constants, in nats."""
        return float(self._scale.cost(np.array(self.deviance), np.array(self.is_relative), len(self.form.free)))

    @property
    def explained(self) -> float:
        """R², on the scale of its own errors."""
        return float(1 - self.deviance / self._scale.null[1 * self.is_relative])

    @cached_property
    def root(self) -> Array:
        return roots(self.sample.outcome, self.mean[None], np.array([self.is_relative]))[0]

    @cached_property
    def residual(self) -> Array:
        """Errors of about equal size."""
        return (self.sample.outcome.y - self.mean) * self.root

    @property
    def reweighted(self) -> Sample:
        """The rows as least squares should weigh them."""
        return self.sample.take(np.arange(self.sample.outcome.n), self.root**2) if self.is_relative else self.sample

    @property
    def freedom(self) -> int:
        return self.sample.outcome.n - len(self.form.free)

    @cached_property
    def variance(self) -> float:
        return float(self.residual @ self.residual) / max(self.freedom, 1)

    @cached_property
    def inverse(self) -> Array:
        """The free constants' covariance for errors of variance 1."""
        return inverse_information((design := self.slopes[self.form.free] * self.root) @ design.T)


def inverse_information(information: Array) -> Array:
    """A constant that the information leaves open gets an infinite variance."""
    size = np.sqrt(np.maximum(information.diagonal(), 1e-300))
    sizes, axes = np.linalg.eigh(np.nan_to_num(information / size / size[:, None]))
    is_open = sizes < 1e-14
    inverse = axes / np.where(is_open, np.inf, sizes) @ axes.T / size / size[:, None]
    inverse[np.diag(row_dots(axes * is_open, axes) > 1e-8)] = np.inf
    return inverse
