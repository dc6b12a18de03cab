"""Fits the form that `template` gives. Nothing is searched for, so nothing is certified."""

from collections.abc import Iterable

import numpy as np

from ..certify.scope import TEMPLATE
from ..certify.screen import Certificate
from ..errors import DataWarning, InputError, listing, warn
from ..forms.fitting import RELATIVE, Fitted, error_kinds
from ..forms.form import Form
from ..forms.starts import Bounds, fit_from_nothing
from ..forms.template import read_template
from ..rows.outliers import Outliers
from ..rows.sample import Sample
from ..selection.path import Path
from .choose import Shortened
from .contest import Rival
from .front import Verdict, refuse_relative
from .options import Options, stream
from .result import Selection
from .slips import without_slips

# A given form is expected to give the constants of least squares, unless relative errors are a billion times likelier.
DECISIVE = np.log(1e9)


def _bounds(form: Form, fixed: Iterable[str], options: Options) -> Bounds:
    names, start = [*(constant.name for constant in form.constants), *fixed], options.start or {}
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


def _fit(form: Form, sample: Sample, bounds: Bounds, options: Options) -> list[Fitted]:
    """The fit to use, and then any under the other kind of error."""
    if sample.outcome.n <= len(form.constants):
        raise InputError(
            f"`template` has {len(form.constants)} constants, so it needs more rows than the {sample.outcome.n} here.",
            "template",
        )
    fits = [
        fit_from_nothing(form, sample, is_relative, options.start or {}, bounds, stream(options, "starts"))
        for is_relative in error_kinds(options.errors, sample)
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


def _warn_of_constants(fitted: Fitted, bounds: Bounds) -> None:
    constants = fitted.form.constants
    if undetermined := [each.name for each, size in zip(constants, fitted.inverse.diagonal()) if np.isinf(size)]:
        warn(
            f"The rows do not determine {listing(undetermined)}: other values fit as well. If one is meant to be a "
            "column, check its spelling.",
            DataWarning,
        )
    errors = np.nan_to_num(np.sqrt(fitted.inverse.diagonal() * fitted.variance), posinf=0)
    if held := [
        each.name
        for each, error in zip(constants, errors)
        if any(abs(each.value - edge) <= 1e-6 * error for edge in bounds.get(each.name, ()))
    ]:
        warn(f"{listing(held)} ended on `bounds`, so standard errors and intervals do not hold.", DataWarning)


def fit_template(units: Sample, options: Options) -> tuple[Selection, Verdict]:
    fixed = {name: low for name, (low, high) in (options.bounds or {}).items() if low == high and low is not None}
    form = read_template(options.template or "", units.table.encoding, fixed)
    bounds = _bounds(form, fixed, options)
    refuse_relative(units, options)
    outliers = Outliers(np.zeros(units.outcome.n, dtype=bool), frozenset(), options.outliers == "discount")
    (best, *others), is_slip = without_slips(
        units,
        outliers.with_extremes(units).marked,
        lambda rows: _fit(form, rows, bounds, options),
        lambda fits: fits * outliers.judges_targets,
    )
    _warn_of_constants(best, bounds)
    winner, empty = Rival(best, 0.0, 0.0), np.empty(0)
    selection = Selection(
        terms=best.equation.terms,
        screened=Certificate([], empty, empty, empty, 0.0),
        eligible=[],
        shortened=Shortened([], Path([], [], 0)),
        found=[],
        scope=None,
        outliers=outliers,
        mistyped=units.rows[is_slip],
        n_searched=0,
        n_tested=0,
        caveat=TEMPLATE,
    )
    # With groups the intervals allow for any pattern of errors already.
    can_allow = units.groups is None and np.isfinite(best.inverse).all() and best.mean.min() > 0
    noise = next((fit for fit in others if can_allow and fit.is_relative and fit.misfit < best.misfit), None)
    return selection, Verdict(winner, [winner], [], stands=False, noise=noise)
