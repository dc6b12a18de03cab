"""Judges mistyped targets by a form's own errors, which under relative errors are not the table's."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from scipy.special import stdtrit

from ..base.arrays import Array, row_dots
from ..forms.fitting import Fitted
from ..rows.accounting import is_singled_out, lie_together
from ..rows.isolation import SUSPICION, isolated
from ..rows.outliers import GROSS
from ..rows.sample import Sample

Result = TypeVar("Result")
GROSS_RATIO = 5.0  # under relative errors, a slip is off by at least this factor
SOUND = 6.0  # standard errors within which no row is a slip
CHANCE = 1e-3  # that some sound row is as far off, which asks for more on very few rows


def _errors(fitted: Fitted, sample: Sample) -> tuple[Array, float]:
    """Each row's error, and the size from which one is gross."""
    y, mean = sample.outcome.y, fitted.form.slopes(sample.table, sample.outcome.n)[0] + sample.outcome.offset
    if fitted.is_relative:
        return np.nan_to_num(np.log(y / mean), nan=np.inf), np.log(GROSS_RATIO)
    typical = np.sort(np.abs(y - np.median(y)))[:-1]
    return np.nan_to_num(y - mean, nan=np.inf), GROSS * np.sqrt((typical**2).mean())


def _is_slip(fitted: Fitted, sample: Sample) -> Array:
    """Marks the rows that the fit, which has not seen them, misses both grossly and beyond chance."""
    errors, gross = _errors(fitted, sample)
    values, slopes = fitted.form.slopes(sample.table, sample.outcome.n)
    slopes = slopes[fitted.form.free].T / ((values + sample.outcome.offset)[:, None] if fitted.is_relative else 1)
    doubt = row_dots(slopes @ np.nan_to_num(fitted.inverse, posinf=0), slopes) + 1 / sample.outcome.weight
    limit = max(SOUND, -stdtrit(max(fitted.freedom, 1), CHANCE / 2 / sample.outcome.n))
    return ~(np.abs(errors) <= np.maximum(limit * np.sqrt(fitted.variance * doubt), gross))


def _suspect(judge: Fitted) -> tuple[Array, Array]:
    """Marks the worst row if it is a slip once the form is refitted without it, and the rows that a column explains."""
    sample, (errors, gross) = judge.sample, _errors(judge, judge.sample)
    row = int((np.expm1(errors) - errors if judge.is_relative else np.abs(errors)).argmax())  # by deviance
    is_worst = np.arange(sample.outcome.n) == row
    if abs(errors[row]) < gross / 4 or judge.freedom < 3:
        return is_worst & False, is_worst & False
    others = Fitted.of(judge.form, sample.without(is_worst), judge.is_relative)
    errors = np.abs(_errors(others, sample)[0])
    departs, is_slip = errors > errors[row] / 2, bool(_is_slip(others, sample)[row])
    # Errors that should be constant but grow with the target have a long tail, which is no slip.
    is_alone = judge.is_relative or sample.outcome.n < 12 or isolated(errors[None], SUSPICION)[0, row]
    is_real = is_slip and (is_singled_out(sample, departs, row) or lie_together(sample, departs))
    return is_worst & (is_slip and is_alone), departs & is_real


def without_slips(
    units: Sample, marked: Array, fit: Callable[[Sample], Result], judges: Callable[[Result], Sequence[Fitted]]
) -> tuple[Result, Array]:
    """The fit without the mistyped rows, and a mask of those. `marked` rows are suspect from the start.

    `judges` gives a result's own fit and then any others in which a slip would stand out, or none if it cannot judge.
    """
    first = result = fit(units.without(marked))
    suspects = marked.copy()
    if verdicts := [_suspect(judge) for judge in judges(result)]:
        is_accused, is_real = np.any(verdicts, axis=0)
        suspects[~marked] = is_accused & ~is_real
    if (suspects != marked).any():
        result = fit(units.without(suspects))
    if not suspects.any() or not (own := judges(result)):
        return first, marked
    if ((is_slip := suspects & _is_slip(own[0], units)) == suspects).all():
        return result, is_slip
    return first if (is_slip == marked).all() else fit(units.without(is_slip)), is_slip
