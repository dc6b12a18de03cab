"""The options of a fit, checked once."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from ..base import checks
from ..base.checks import settle_seed
from ..base.limits import MAX_BEAM_WIDTH, MAX_DEPTH
from ..certify.corrections import Correction
from ..errors import InputError
from ..forms.fitting import CONSTANT, RELATIVE
from ..search.grammar import BINARY_OPS, FITTED_OPS, UNARY_OPS


@dataclass(repr=False, eq=False, kw_only=True)
class Options:
    """The options that every estimator takes. `option_help.py` describes them."""

    max_depth: int = 7
    beam_width: int = 24
    max_features: int | None = None
    max_inputs: int | None = None
    max_search_rows: int | None = None
    unary_ops: Any = UNARY_OPS
    binary_ops: Any = BINARY_OPS
    fitted_ops: Any = "auto"
    units: Any = None
    target_units: Any = None
    required: Any = None
    monotone: Any = None
    errors: str = "auto"
    fit_intercept: bool | str = "auto"
    template: str | None = None
    start: Any = None
    bounds: Any = None
    selection_holdout: float | str | None = "auto"
    target_fdr: float = 0.1
    selection_correction: str = "by"
    input_test: bool = False
    parsimony: str | None = "forward"
    parsimony_tol: float = 0.001
    parsimony_penalty: float = 1.0
    parsimony_alpha: float | None = None
    parsimony_holdout: float | None = None
    certify_test: str = "marginal"
    shrinkage: bool = True
    outliers: str = "discount"
    n_jobs: int | None = 1
    random_state: Any = 0
    verbose: int = 0


HALF = 0.5
_SEARCH_ONLY = (
    "required", "fit_intercept", "units", "parsimony", "parsimony_alpha", "input_test", "parsimony_holdout",
    "selection_holdout", "monotone",
)  # fmt: skip
_STEPS = ("split", "holdout", "search", "screen", "inputs", "forward", "chance", "retest", "starts")
OPTION_NAMES = tuple(field.name for field in fields(Options))


def checked(options: Options) -> Options:
    """A validated copy that holds only plain values, with the seed settled."""
    o = Options(**{name: getattr(options, name) for name in OPTION_NAMES})
    o.max_depth = checks.whole("max_depth", o.max_depth, 0, MAX_DEPTH)
    o.beam_width = checks.whole("beam_width", o.beam_width, 1, MAX_BEAM_WIDTH)
    for name, least in (("max_features", 1), ("max_inputs", 1), ("max_search_rows", 4)):
        if getattr(o, name) is not None:
            setattr(o, name, checks.whole(name, getattr(o, name), least))
    o.unary_ops = checks.subset("unary_ops", o.unary_ops, UNARY_OPS)
    o.binary_ops = checks.subset("binary_ops", o.binary_ops, BINARY_OPS)
    if not (isinstance(o.fitted_ops, str) and o.fitted_ops == "auto"):
        o.fitted_ops = checks.subset("fitted_ops", o.fitted_ops, FITTED_OPS)
    o.units = _units(o.units)
    directions = _by_name("monotone", o.monotone, _direction, "columns") or {}
    o.monotone = {name: direction for name, direction in directions.items() if direction} or None
    _check_forms(o)
    o.required = tuple(checks.texts("required", o.required)) or None
    if isinstance(o.selection_holdout, str) and o.selection_holdout != "auto":
        raise checks.refuse(
            "selection_holdout", o.selection_holdout, lambda say: f'"auto", a share or {say.value(None)}'
        )
    if not isinstance(o.selection_holdout, str | None):
        o.selection_holdout = checks.proportion("selection_holdout", o.selection_holdout)
    o.target_fdr = checks.proportion("target_fdr", o.target_fdr)
    checks.choice("selection_correction", o.selection_correction, ("by", "bh"))
    o.input_test = checks.flag("input_test", o.input_test)
    o.shrinkage = checks.flag("shrinkage", o.shrinkage)
    checks.choice("outliers", o.outliers, ("discount", "keep"))
    checks.choice("parsimony", o.parsimony, ("forward", None))
    o.parsimony_tol = checks.non_negative("parsimony_tol", o.parsimony_tol)
    o.parsimony_penalty = checks.non_negative("parsimony_penalty", o.parsimony_penalty)
    for name in ("parsimony_alpha", "parsimony_holdout"):
        if getattr(o, name) is not None:
            setattr(o, name, checks.proportion(name, getattr(o, name)))
    if checks.choice("certify_test", o.certify_test, ("marginal", "conditional")) == "conditional":
        _check_conditional(o)
    if o.selection_holdout is None and (promising := _promising_held_out_terms(o)):
        raise InputError(
            lambda say: (
                f"`{promising[0]}={say.value(getattr(o, promising[0]))}` needs held-out rows, and "
                f"`selection_holdout={say.value(None)}` holds out none. Drop one of the two."
            ),
            "selection_holdout",
        )
    o.n_jobs = checks.workers(o.n_jobs)
    o.random_state = settle_seed("random_state", o.random_state)
    o.verbose = int(o.verbose) if isinstance(o.verbose, bool) else checks.whole("verbose", o.verbose, 0)
    return o


def _promising_held_out_terms(o: Options) -> list[str]:
    names = ("parsimony", "parsimony_alpha", "input_test", "parsimony_holdout")
    return [name for name in names if getattr(o, name) != getattr(Options, name)]


def held_out_share(options: Options) -> float | None:
    """The share of rows that screen the terms, or None if terms are chosen on all rows."""
    if isinstance(options.selection_holdout, str):
        return HALF if _promising_held_out_terms(options) else None
    return options.selection_holdout


def _check_conditional(o: Options) -> None:
    if o.parsimony_holdout is None:
        raise InputError(
            '`certify_test="conditional"` needs `parsimony_holdout`, the rows to re-test on.', "certify_test"
        )
    if o.parsimony is not None and o.parsimony_alpha is None:
        raise InputError(
            lambda say: (
                '`certify_test="conditional"` needs `parsimony_alpha` after the forward step, because on a long '
                f"equation no term adds anything given the rest. Set `parsimony_alpha=0.05` or "
                f"`parsimony={say.value(None)}`."
            ),
            "certify_test",
        )


def _check_forms(o: Options) -> None:
    checks.choice("errors", o.errors, ("auto", CONSTANT, RELATIVE))
    if not (isinstance(o.fit_intercept, str) and o.fit_intercept == "auto"):
        if not isinstance(o.fit_intercept, bool | np.bool_):
            raise checks.refuse(
                "fit_intercept", o.fit_intercept, lambda say: f'"auto", {say.value(True)} or {say.value(False)}'
            )
        o.fit_intercept = bool(o.fit_intercept)
    if _is_from_pint(o.target_units):
        o.target_units = _unit_text(o.target_units)
    for name in ("template", "target_units"):
        if not isinstance(getattr(o, name), str | None):
            raise checks.refuse(name, getattr(o, name), "one piece of text")
    if o.target_units is not None and o.units is None:
        raise InputError("`target_units` needs `units`, the units of the columns.", "target_units")
    o.start, o.bounds = _by_name("start", o.start, _start), _by_name("bounds", o.bounds, _bounds)
    if o.template is None and (o.start or o.bounds):
        name = "start" if o.start else "bounds"
        raise InputError(f"`{name}` concerns the constants of a `template`, and there is none.", name)
    for name in _SEARCH_ONLY if o.template is not None else ():
        if getattr(o, name) != getattr(Options, name):
            raise InputError(f"`{name}` does not go with `template`, which is fitted just as it is written.", name)


def _by_name(
    argument: str, given: Any, read: Callable[[str, Any], Any], of: str = "constants"
) -> dict[str, Any] | None:
    if given is not None and not hasattr(given, "items"):
        raise checks.refuse(argument, given, f"given by the names of the {of}")
    return None if given is None else {str(name): read(str(name), value) for name, value in given.items()} or None


def _direction(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or value not in (-1, 0, 1):
        raise checks.refuse("monotone", value, f"1 for rising, -1 for falling or 0 for free, for `{name}`")
    return round(value)


def _start(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise checks.refuse("start", value, f"a finite number for `{name}`")
    return float(value)


def _bounds(name: str, pair: Any) -> list[float | None]:
    """None stands for no bound, since a saved model cannot hold infinity."""
    if isinstance(pair, list | tuple | np.ndarray) and len(pair) == 2 and all(isinstance(v, Real | None) for v in pair):
        low, high = (edge if value is None else float(value) for value, edge in zip(pair, (-np.inf, np.inf)))
        if low <= high and low < np.inf and high > -np.inf:
            return [value if np.isfinite(value) else None for value in (low, high)]
    raise checks.refuse("bounds", pair, f"a lower and then an upper limit for `{name}`")


def _unit_text(unit: Any) -> str:
    """A pint quantity stands for its unit, in the one format that pint always reads back."""
    return f"{getattr(unit, 'units', unit):D}" if _is_from_pint(unit) else str(unit)


def _is_from_pint(unit: Any) -> bool:
    return hasattr(unit, "dimensionality")


def _units(units: Any) -> dict[str, str] | list[str | None] | None:
    if units is None:
        return None
    if hasattr(units, "items"):
        return {str(name): _unit_text(unit) for name, unit in units.items() if unit is not None}
    if not isinstance(units, list | tuple | np.ndarray):
        raise checks.refuse("units", units, "a unit for each column, by name or in order")
    return [None if unit is None else _unit_text(unit) for unit in units]


def allowed_operators(options: Options) -> frozenset[str]:
    fitted = options.fitted_ops
    if fitted == "auto":
        fitted = [name for name, plain in FITTED_OPS.items() if plain in options.unary_ops]
    return frozenset([*options.unary_ops, *options.binary_ops, *fitted])


def correction_of(options: Options) -> Correction:
    return Correction(options.selection_correction, options.target_fdr)


def stream(options: Options, step: str) -> np.random.Generator:
    """Each step has its own stream, so that no option changes the draws of another step."""
    return np.random.default_rng([options.random_state, _STEPS.index(step)])
