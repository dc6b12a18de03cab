"""Judges mistyped targets by a form's own errors, which under relative errors are not the table's."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from ..base.arrays import Array, row_dots
from ..forms.fitting import Fitted
from ..rows.isolation import isolated
from ..rows.outliers import GROSS
from ..rows.sample import Sample

Result = TypeVar("Result")
GROSS_RATIO = 5.0  # under relative errors, a slip is off by at least this factor
SOUND = 6.0  # standard errors within which a row that was set aside is taken back


def _errors(fitted: Fitted, sample: Sample) -> tuple[Array, Array, Array]:
    """Each row's error, the size from which it is gross, and its standard error as a new row."""
    values, slopes = fitted.form.slopes(sample.table, sample.outcome.n)
    mean, slopes = values + sample.outcome.offset, slopes[fitted.form.free].T
    own = row_dots(slopes @ np.nan_to_num(fitted.inverse, posinf=0), slopes) / (mean**2 if fitted.is_relative else 1)
    error = np.sqrt(fitted.variance * (own + 1 / sample.outcome.weight))
    if fitted.is_relative:
        return np.nan_to_num(np.log(sample.outcome.y / mean), nan=np.inf), np.log(GROSS_RATIO), error
    typical = np.sort(np.abs(sample.outcome.y - np.median(sample.outcome.y)))[:-1]
    return np.nan_to_num(sample.outcome.y - mean, nan=np.inf), GROSS * np.sqrt((typical**2).mean()), error


def without_slips(
    units: Sample, marked: Array, fit: Callable[[Sample], Result], judges: Callable[[Result], Sequence[Fitted]]
) -> tuple[Result, Array]:
    """The fit without the mistyped rows, and a mask of those. `marked` rows are suspect from the start.

    `judges` gives a result's own fit and then any others in which a slip would stand out, or none if it cannot judge.
    """
    first = result = fit(units.without(marked))
    suspects = marked.copy()
    for judge in judges(result):
        errors, gross, _ = _errors(judge, judge.sample)
        suspects[~marked] |= isolated((errors * np.sqrt(judge.sample.outcome.weight))[None])[0] & (
            np.abs(errors) > gross / 2
        )
    if (suspects != marked).any():
        result = fit(units.without(suspects))
    if not suspects.any() or not (own := judges(result)):
        return first, marked
    errors, gross, error = _errors(own[0], units)
    is_slip = suspects & ~(np.abs(errors) <= SOUND * error) & (np.abs(errors) > gross) | marked & ~np.isfinite(errors)
    if (is_slip == suspects).all():
        return result, is_slip
    return first if (is_slip == marked).all() else fit(units.without(is_slip)), is_slip
