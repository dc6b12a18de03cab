"""Fits the form that `template` gives. Nothing is searched for, so nothing is certified."""

from collections.abc import Iterable

import numpy as np

from ..base.arrays import Array
from ..certify.scope import TEMPLATE
from ..certify.screen import Certificate
from ..errors import DataWarning, InputError, listing, warn
from ..forms.fitting import CONSTANT, RELATIVE, Fitted
from ..forms.form import Form
from ..forms.starts import fit_from_nothing
from ..forms.template import read_form
from ..rows.outliers import Outliers
from ..rows.sample import Sample
from ..selection.path import Path
from ..table.encoding import Table
from .choose import Shortened
from .contest import Rival
from .front import Verdict, refuse_relative
from .options import Options, stream
from .result import Selection
from .slips import without_slips

# A given form is expected to match least squares, so relative errors must be a million times likelier.
DECISIVE = np.log(1e6)


def has_gaps(table: Table, features: Iterable[int]) -> Array:
    """Marks the rows that lack one of those numbers. A stand-in would bend the curve."""
    read = [table.encoding.features[j] for j in features]
    return np.isnan(table.coded(sorted({feature.source for feature in read if feature.role == "value"}))).any(axis=0)


def _limits(form: Form, options: Options) -> dict[str, tuple[float, float]]:
    names, start = [constant.name for constant in form.constants], options.start or {}
    for argument in ("start", "bounds"):
        if unknown := [name for name in getattr(options, argument) or () if name not in names]:
            raise InputError(
                f"`{argument}` names {listing(unknown)}, but the constants of `template` are {listing(names)}.",
                argument,
            )
    limits = {
        name: (-np.inf if low is None else low, np.inf if high is None else high)
        for name, (low, high) in (options.bounds or {}).items()
    }
    if outside := [name for name in start if name in limits and not limits[name][0] <= start[name] <= limits[name][1]]:
        raise InputError(f"`start` puts {listing(outside)} outside `bounds`.", "start")
    return limits


def _fit(form: Form, sample: Sample, options: Options) -> list[Fitted]:
    """The fit to use, and then any under the other kind of error."""
    if sample.outcome.n <= len(form.constants):
        raise InputError(
            f"`template` has {len(form.constants)} constants, so it needs more rows than the {sample.outcome.n} here.",
            "template",
        )
    limits, can_be_relative = _limits(form, options), options.errors != CONSTANT and sample.outcome.y.min() > 0
    fits = [
        fit_from_nothing(form, sample, is_relative, options.start or {}, limits, stream(options, "starts"))
        for is_relative in [False] * (options.errors != RELATIVE) + [True] * bool(can_be_relative)
    ]
    found = [fit for fit in fits if fit is not None]
    if not found:
        need = "positive" if options.errors == RELATIVE else "finite"
        raise InputError(
            f"No constants were found that make `template` {need} in every row. Check its logarithms, roots and "
            "divisors against the columns, or give `start`.",
            "template",
        )
    return sorted(found, key=lambda fit: fit.misfit + DECISIVE * fit.is_relative)


def fit_template(everything: Sample, options: Options) -> tuple[Sample, Selection, Verdict]:
    """Also the rows that have what the form needs."""
    form = read_form(options.template or "", everything.table.encoding)
    if (gaps := has_gaps(everything.table, form.features)).any():
        warn(f"Dropped {gaps.sum()} row(s) with a missing value in a column that `template` reads.", DataWarning)
    units = everything.without(gaps)
    refuse_relative(units, options)
    nothing: Array = np.zeros(everything.outcome.n, dtype=bool)
    is_active = options.outliers == "discount"
    extremes = Outliers(nothing, frozenset(), is_active).with_extremes(units).marked[units.rows]
    fits, is_slip = without_slips(
        units, extremes, lambda rows: _fit(form, rows, options), lambda fits: fits * is_active
    )
    best = fits[0]
    if open_ := [each.name for each, size in zip(form.constants, best.inverse.diagonal()) if np.isinf(size)]:
        warn(
            f"The rows do not determine {listing(open_)}: other values fit as well. If one is meant to be a column, "
            "check its spelling.",
            DataWarning,
        )
    winner, empty = Rival(best, 0.0, 0.0), np.empty(0)
    selection = Selection(
        terms=best.equation.terms,
        screened=Certificate([], empty, empty, empty, 0.0),
        eligible=[],
        shortened=Shortened([], Path([], [], 0)),
        found=[],
        scope=None,
        outliers=Outliers(nothing, frozenset(), False),
        mistyped=units.rows[is_slip],
        n_searched=0,
        n_tested=0,
        caveat=TEMPLATE,
    )
    return (
        units,
        selection,
        Verdict(winner, [winner], [], False, best.misfit - fits[-1].misfit if fits[-1].is_relative else 0.0),
    )
