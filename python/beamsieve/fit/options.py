"""The options of a fit, checked once."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..base import checks
from ..base.checks import settle_seed
from ..base.limits import MAX_BEAM_WIDTH, MAX_DEPTH
from ..certify.corrections import Correction
from ..errors import InputError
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
    required: Any = None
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
_STEPS = ("split", "holdout", "search", "screen", "inputs", "forward", "chance", "retest")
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


def _units(units: Any) -> dict[str, str] | list[str | None] | None:
    if units is None:
        return None
    if hasattr(units, "items"):
        return {str(name): str(unit) for name, unit in units.items() if unit is not None}
    if not isinstance(units, list | tuple | np.ndarray):
        raise checks.refuse("units", units, "a unit for each column, by name or in order")
    return [None if unit is None else str(unit) for unit in units]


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
