"""One command for each thing that R asks of the core."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..base.arrays import Array
from ..certify.scope import TEMPLATE
from ..errors import InputError, listing, quietly
from ..families.family import CLASSES, NUMBER, SURVIVAL, TRIALS, Family
from ..families.registry import FAMILIES, default_family
from ..fit.assemble import fit_equation
from ..fit.gaps import fitted_rows
from ..fit.options import OPTION_NAMES, Options, checked
from ..formulas import scoring, search, weights
from ..formulas.pool import Pool
from ..formulas.sampling import r_seed
from ..model import Model
from ..output import latex, plot_data, python_code, r_code, storage, text
from ..output.front import front_records, selected
from ..output.intervals import estimate_for, interval
from ..output.picture import Picture
from ..output.required import covariance_of_constants
from ..output.residuals import residuals
from ..output.summary import coefficient_table, statement, tidy_table
from ..output.text import offset_text
from ..reports.audit import audit
from ..reports.cross_validation import cross_validate
from ..reports.stability import study
from ..reports.validation import validate_externally
from ..reports.validation_result import KINDS
from ..rlang.deparse import backtick, deparse
from ..rlang.stream import Stream, seeded_state
from ..rlang.syntax import Chain, Name, parse
from ..table.training import Training, read_training
from .transfer import column_from_r, lists_from_r, row_labels, table_from_r, table_to_r

Plain = dict[str, Any]


def _options(given: Plain | list) -> Options:
    given = dict(given)
    if unknown := [name for name in given if name not in OPTION_NAMES]:
        raise InputError(f"Unknown option {listing(unknown)}. See ?beamsieve for the options.", unknown[0])
    return checked(Options(**given))


def _family(rows: Plain) -> Family:
    # A fit from format version 1 names classes by their kind.
    return default_family(CLASSES) if rows["family"] == CLASSES else FAMILIES[rows["family"]]


def _vector(rows: Plain, name: str) -> Any:
    column = column_from_r(rows.get(name))
    is_aligned = column is not None and len(column) == rows["table"]["n_rows"]
    return column.set_axis(row_labels(rows["table"])) if is_aligned else column


def _target(rows: Plain) -> Any:
    parts = tuple(_vector(rows, name) for name in ("start", "y", "event", "failures") if rows.get(name) is not None)
    if len(parts) > 1:
        return parts
    (y,) = parts
    is_whole = _family(rows).target == CLASSES and y.dtype.kind == "f" and (y.dropna() % 1 == 0).all()
    return y.astype("Int64") if is_whole else y


def _row_arguments(rows: Plain, *names: str) -> Plain:
    strata = table_from_r(rows.get("strata"))
    found = {name: _vector(rows, name) for name in names}
    return found | {"strata": None if strata is None else strata.set_axis(row_labels(rows["table"]))}


def _training(rows: Plain) -> Training:
    vectors = _row_arguments(rows, "sample_weight", "groups", "offset")
    return read_training(table_from_r(rows["table"]), _target(rows), _family(rows), keep_class_order=True, **vectors)


def families() -> Plain:
    defaults = {target: default_family(target).name for target in (NUMBER, CLASSES, SURVIVAL, TRIALS)}
    return {
        "targets": {name: family.target for name, family in FAMILIES.items()},
        "objects": {'{}("{}")'.format(*each.r_family): name for name, each in FAMILIES.items() if each.r_family},
        "defaults": defaults,
    }


@lru_cache(maxsize=8)
def _loaded(saved: str) -> Model:
    return storage.loads(saved)[0]


def _describe(model: Model, saved: str, expressions: Plain | list) -> Plain:
    evidence = model.evidence
    return {
        "model": saved,
        "family": model.family.name,
        "offset": offset_text(model, model.offset_symbol).removeprefix(" + "),
        "has_intercept": model.has_intercept,
        "kind": model.family.target,
        "nuisance": model.family.named_nuisance(model.classes),
        "likelihood": evidence.likelihood and evidence.likelihood._asdict(),
        "target": target.text if isinstance(target := parse(model.target), Name) else model.target,
        "classes": None if model.classes is None else [str(label) for label in model.classes],
        "columns": [model.encoding.sources[position].name for position in model.sources],
        "terms": model.formulas,
        "r_terms": r_code.r_formula_terms(model, dict(expressions)),
        "coefficients": np.column_stack([model.intercept, model.slopes]),
        "equation": text.equation(model),
        "is_template": evidence.caveat == TEMPLATE,
        "errors": model.errors,
        "spread": model.estimate.spread if model.estimate and model.estimate.errors else None,
        "constants": table_to_r(model.constants()),
        "column_report": table_to_r(evidence.columns),
        "selection_report": table_to_r(evidence.selection),
        "input_report": table_to_r(evidence.inputs),
        "certification_result": table_to_r(evidence.retest),
        "fdr_scope": evidence.scope,
        "discounted_rows": [np.nan if label is None else label for label in evidence.discounted],
        "left_out_columns": model.encoding.left_out,
        "n_used": evidence.rows.used,
        "explained": evidence.explained,
    }


def _predictions(
    model: Model, frame: pd.DataFrame | None, offset: Any, kind: str = "", times: Any = None, strata: Any = None
) -> Plain:
    """`times` are those of the curves if the `kind` is "survival", and the horizon if it is "time"."""
    linear = model.linear(model.term_values(frame), column_from_r(offset))
    found = {"link": linear.T, "response": model.response(linear)}
    if kind == "time":
        horizon = None if times is None else checks.non_negative("times", np.ravel(times)[0])
        found["time"] = model.mean_time(linear, horizon, table_from_r(strata))
    elif kind == "survival":
        times = np.ravel(model.event_times if times is None else times)
        found |= {"times": times, "survival": model.survival(linear, times, table_from_r(strata))}
    return found


def _target_label(code: str, is_classes: bool) -> str:
    """The left side of the equation, from the R code of the response."""
    try:
        node = parse(code)
    except InputError:
        return backtick(code)
    return f"({deparse(node)})" if is_classes and isinstance(node, Chain) else deparse(node)


def fit(rows: Plain, options: Plain, target: str, expressions: Plain) -> Plain:
    training = _training(rows)
    model = fit_equation(training, _options(options), _target_label(target, training.classes is not None))
    return _with_fitted(model, rows, expressions)


def _with_fitted(model: Model, rows: Plain, expressions: Plain) -> Plain:
    with quietly():
        fitted = _predictions(model, table_from_r(rows["table"]), rows.get("offset"))
    return _describe(model, storage.dumps(model, whole=True), expressions) | {"fitted": fitted}


def used_rows(model: str, rows: Plain) -> Array:
    with quietly():
        training = _training(rows)
    return training.positions[fitted_rows(_loaded(model), training)] + 1.0


def residuals_of(model: str, rows: Plain, kind: Any) -> Array:
    loaded, given = _loaded(model), _row_arguments(rows, "sample_weight", "offset")
    with quietly():
        values = loaded.term_values(table_from_r(rows["table"]))
        y = loaded.read_target(_target(rows), n := values.shape[1], given["strata"], allows_other_classes=True)
    weight = np.ones(n) if given["sample_weight"] is None else given["sample_weight"].to_numpy(float)
    if not loaded.family.likelihood.is_sum_over_rows:
        weight = np.where(np.isin(np.arange(1, n + 1), used_rows(model, rows)), weight, 0.0)
    return residuals(loaded, kind, values, loaded.linear(values, given["offset"]), y, weight, "type")


def predict(model: str, table: Plain, offset: Any, kind: str, times: Any, strata: Any) -> Plain:
    return _predictions(_loaded(model), table_from_r(table), offset, kind, times, strata)


def predict_interval(model: str, table: Plain, offset: Any, weights: Any, kind: str, level: Any) -> Plain:
    loaded = _loaded(model)
    linear = loaded.linear(loaded.values_on(columns := loaded.replayed(table_from_r(table))), column_from_r(offset))
    sides = np.vstack([linear, interval(loaded, columns, linear, kind, level, column_from_r(weights), "interval")])
    responses = [loaded.response(side[None]).reshape(len(side), -1)[:, -1] for side in sides]
    return {"link": sides.T, "response": np.transpose(responses)}


def constants(model: str, level: Any) -> Plain:
    if (loaded := _loaded(model)).evidence.prespecified is None:
        estimate_for(loaded, "intervals", "object")
    rows = loaded.constants(checks.proportion("level", level))
    return {"table": table_to_r(rows), "covariance": covariance_of_constants(loaded)}


def front(model: str) -> Plain:
    estimate_for(loaded := _loaded(model), "rival equations")
    records = pd.DataFrame(front_records(loaded))
    return {"table": table_to_r(records.drop(columns="constants")), "constants": records["constants"].tolist()}


def select(model: str, place: Any, rows: Plain | None, expressions: Plain) -> Plain:
    rival = selected(_loaded(model), place, first=1)
    return _with_fitted(rival, rows, expressions) if rows else _describe(rival, storage.dumps(rival, whole=True), {})


def render(model: str, what: str, argument: Any = None) -> Any:
    renderers: dict[str, Callable[[Model], Any]] = {
        "summary": lambda fit: {"table": table_to_r(coefficient_table(fit)), "statement": statement(fit)},
        "tidy": lambda fit: table_to_r(tidy_table(fit, **argument)),
        "equation": lambda fit: text.equation(fit, **argument),
        "digits": lambda fit: text.equation(fit, None, checks.whole("digits", argument, 1, text.MOST_DIGITS)),
        "equations": text.equations,
        "latex": lambda fit: latex.equation(fit, argument),
        "r": lambda fit: r_code.r_function(fit, argument),
        "python": lambda fit: python_code.python_function(fit, argument),
    }
    return renderers[what](_loaded(model))


def save(model: str, path: str) -> None:
    storage.write(path, storage.dumps(*storage.loads(model)))


def load(path: str) -> Plain:
    model, is_transformer = storage.loads(storage.read(path), f"The file {path!r}")
    return _describe(model, storage.dumps(model, is_transformer, whole=True), {})


def _picture_to_r(found: Picture) -> Plain:
    return found._asdict() | {"table": table_to_r(found.table), "colours": list(plot_data.COLOURS)}


def picture(
    kind: str, model: str | None = None, rows: Plain | None = None, table: Plain | None = None, horizon: Any = None
) -> Plain:
    if model is None:
        return _picture_to_r(
            (plot_data.of_weights if kind == "weights" else plot_data.of_stability)(table_from_r(table))
        )
    X, y = (None, None) if rows is None else (table_from_r(rows["table"]), rows.get("y") and _target(rows))
    given = {} if rows is None else _row_arguments(rows, "offset")
    return _picture_to_r(plot_data.of_model(_loaded(model), kind, X, y, horizon, **given))


def validation(model: str, rows: Plain, is_external: bool, horizon: Any, level: Any, **arguments: Any) -> Plain:
    loaded = _loaded(model)
    if is_external:
        given = _row_arguments(rows, "sample_weight", "groups", "offset")
        report = validate_externally(loaded, table_from_r(rows["table"]), _target(rows), horizon, level, **given)
    else:
        with quietly():
            training = _training(rows)
        options = _options(loaded.options)
        report = cross_validate(training, options, loaded.target, horizon=horizon, level=level, **arguments)
    tables = {name: table_to_r(getattr(report, name)) for name in ("scores", "effects", "curves", "calibration")}
    has_effects = report.effects is not None and report.effects["estimate"].notna().any()
    is_drawn = dict.fromkeys(KINDS, has_effects) | {"calibration": not report.calibration.empty}
    pictures = {kind: _picture_to_r(report._picture(kind)) for kind in KINDS if is_drawn[kind]}
    return {"headline": report.headline, "tables": tables, "pictures": pictures}


def stability(model: str, rows: Plain, **arguments: Any) -> Plain:
    report = study(_training(rows), _options(_loaded(model).options), **arguments)
    return {"terms": table_to_r(report.terms), "variables": table_to_r(report.variables), "equations": report.equations}


def screen(rows: Plain, **arguments: Any) -> Plain | None:
    return table_to_r(audit(training=_training(rows), **arguments))


def _weights(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    if "table" not in given:
        values = np.ravel(given["values"])
        return values if given["names"] is None else pd.Series(values, pd.Index(given["names"], dtype=object))
    table = table_from_r(given["table"])
    assert table is not None
    if given["level"] is not None:
        table.attrs["level"] = given["level"]
    return table


def sample(n: Any, weights: Any, seed: Any, state: Any, data: Any, **rules: Any) -> Plain:
    """Without a `seed`, draws continue R's stream from `state`, and the new state is returned."""
    start = np.ravel(state).astype(np.int64).tolist() if seed is None else seeded_state(r_seed(seed))
    stream = Stream(start)
    table = Pool(**rules).table(n, _weights(weights), stream, table_from_r(data))
    return {
        "table": table_to_r(table),
        "degenerate": table.attrs["degenerate"],
        "state": np.array(stream.state(), float),
    }


def weigh(candidates: Plain, scored: Plain | None, scores: Any, **arguments: Any) -> Plain | None:
    table = table_from_r(scored)
    entries: Any = [
        own[0] if is_formula else own
        for own, is_formula in zip(lists_from_r(candidates), np.ravel(candidates["is_formula"]))
    ]
    if table is not None:
        entries = table.assign(terms=pd.Series(entries, table.index, dtype=object))
    return table_to_r(weights.calculate_feature_weights(entries, column_from_r(scores), **arguments))


def _scoring_arguments(data: Plain, scorer: Plain | None, **arguments: Any) -> Plain:
    arguments = {name: column_from_r(value) for name, value in arguments.items()}
    if scorer is not None:
        if checks.workers(arguments["n_jobs"]) not in (None, 1):
            raise InputError(
                "`n_jobs` must be 1 with a `scorer`, because an R function runs only in this R process.", "n_jobs"
            )
        arguments["scorer"] = scoring.Scorer(scorer["call"], scorer["is_held_out"])
    return arguments | {"data": table_from_r(data)}


def score(formulas: list[str], **arguments: Any) -> Plain | None:
    table = scoring.score_candidate_formulas(formulas, **_scoring_arguments(**arguments))
    return table_to_r(table[["score", "metric", "higher_is_better", "reason"]])


def search_formulas(discover: Any, **arguments: Any) -> Plain:
    if isinstance(discover, dict):
        discover = _options(_loaded(discover["model"]).options if "model" in discover else discover)
    found = search.search_formulas(discover=discover, **_scoring_arguments(**arguments))
    tables = {name: table_to_r(getattr(found, name)) for name in ("best", "outer", "weights", "fold_weights")}
    return {"tables": tables, "headline": found.headline, "folds": found.folds.astype(float)}
