"""Models as versioned JSON. docs/both-languages.md describes the format."""

import hashlib
import json
import math
import os
import uuid
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..base.limits import MAX_MODEL_BYTES
from ..certify.records import ColumnResult, Likelihood, Prespecified, RequiredEffect, RowCounts, Shortening
from ..certify.scope import DEPENDENT
from ..errors import LimitError, ModelFileError
from ..families.hazard import BaselineHazard
from ..families.registry import FAMILIES
from ..fit.options import Options, checked
from ..forms.estimate import Estimate
from ..forms.form import Constant, Form
from ..model import REPORTS, Evidence, Model, Tie
from ..rlang.deparse import deparse
from ..rlang.syntax import Name, parse
from ..table.encoding import Encoding, Feature, Source
from ..terms.operators import OPERATORS
from ..terms.tree import Call, from_data, nodes, reads, to_data
from .privacy import mentioning_unread, shareable

FORMAT = "beamsieve-model"
VERSION = 6
_SOURCE_KINDS = ("number", "boolean", "factor", "date", "duration")


def _checksum(content: dict) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    """Records as dictionaries. JSON has no infinity or NaN, so an unknown bound is written as null."""
    if hasattr(value, "_asdict"):
        return {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in value._asdict().items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def dumps(model: Model, is_transformer: bool = False, whole: bool = False) -> str:
    """The model as it is saved, or `whole` for a caller that holds the training rows anyway."""
    model = model if whole else shareable(model)
    encoding = model.encoding
    evidence = {field.name: _plain(getattr(model.evidence, field.name)) for field in fields(Evidence)}
    if evidence["prespecified"]:
        evidence["prespecified"]["effects"] = _plain(evidence["prespecified"]["effects"])
    content = {
        "family": model.family.name,
        "nuisance": model.family.nuisance,
        "transformer": is_transformer,
        "target": model.target,
        "classes": None if model.classes is None else [_label(label) for label in model.classes.tolist()],
        "terms": [to_data(term) for term in model.terms],
        "n_required": model.n_required,
        "slopes": model.slopes.tolist(),
        "intercept": model.intercept.tolist(),
        "offset_name": model.offset_name,
        "baseline": _plain(model.baseline) or {},
        "strata_columns": model.strata_columns,
        "columns": encoding.sources,
        "features": encoding.features,
        "is_named": encoding.is_named,
        "left_out": encoding.left_out,
        "term_summary": model.term_summary.tolist(),
        "feature_ranges": [[position, *limits] for position, limits in model.feature_ranges.items()],
        "precision": model.precision,
        "evidence": evidence,
        "front": [_plain_estimate(estimate) for estimate in model.front],
        "chosen": model.chosen,
        "options": model.options,
        "versions": model.versions,
    }
    return json.dumps({"format": FORMAT, "format_version": VERSION, "sha256": _checksum(content), "model": content})


def _plain_estimate(estimate: Estimate) -> dict[str, Any]:
    covariance = [[v if math.isfinite(v) else None for v in row] for row in estimate.covariance.tolist()]
    return _plain(estimate) | {
        "form": {"tree": to_data(estimate.form.tree), "constants": estimate.form.constants},
        "covariance": covariance,
        "term_summary": estimate.term_summary.tolist(),
    }


def _estimate(saved: dict) -> Estimate:
    constants = (Constant(str(a), str(b), float(c), bool(d)) for a, b, c, d in saved["form"]["constants"])
    form = Form(from_data(saved["form"]["tree"]), tuple(constants))
    covariance = np.array(saved["covariance"], dtype=float).reshape(len(form.free), len(form.free))
    parts: dict[str, Any] = {"form": form, "covariance": np.nan_to_num(covariance, nan=np.inf)}
    parts |= {"term_summary": np.array(saved["term_summary"], dtype=float), "digits": int(saved["digits"])}
    return Estimate(**saved | parts)


def _label(label: Any) -> Any:
    return label if isinstance(label, str | int | float) else str(label)


def loads(text: str | bytes, what: str = "The model") -> tuple[Model, bool]:
    """The model, and whether a transformer saved it."""
    try:
        document = json.loads(text)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ModelFileError(f"{what} is not a beamsieve model.", "path")
        if document["format_version"] > VERSION:
            raise ModelFileError(
                f"{what} has format version {document['format_version']}, from a newer release; this one reads "
                f"up to version {VERSION}. Upgrade beamsieve.",
                "path",
            )
        if document["format_version"] not in range(1, VERSION + 1) or document["sha256"] != _checksum(
            document["model"]
        ):
            raise ValueError("its contents do not match its checksum")
        model = _model(document["model"])
        if document["format_version"] == 1:
            model = _from_version_1(model)
        return model, bool(document["model"]["transformer"])
    except ModelFileError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError, AssertionError) as error:
        raise ModelFileError(f"{what} is damaged: {error}.", "path") from None


def _from_version_1(model: Model) -> Model:
    """Version 1 did not record which candidates quote unread columns, so all that name one are taken to."""
    private = mentioning_unread(model, (test.formula for test in model.evidence.selection))
    options = vars(Options(**model.options))
    return replace(model, evidence=replace(model.evidence, private=private), options=options)


def from_old_pickle(model: Model) -> Model:
    """Version 1 pickled the model itself, with the family's name and with dictionaries for records."""
    state = vars(model)
    parts = {"evidence": _evidence(vars(state["evidence"])), "baseline": _baseline(state["baseline"])}
    return _from_version_1(replace(model, family=FAMILIES[state["family"]], **parts))  # type: ignore[arg-type]


def _evidence(saved: dict) -> Evidence:
    reports: dict[str, Any] = {
        name: saved[name] and [_record(record, row) for row in saved[name]] for name, record in REPORTS.items()
    }
    reports |= {"shorter": saved["shorter"] and Shortening(**saved["shorter"]), "rows": RowCounts(**saved["rows"])}
    # Before version 3 no columns were tested, and only dependent rows left a fit without a scope.
    columns = saved.get("columns")
    reports["columns"] = columns and [ColumnResult(**row) for row in columns]
    reports["caveat"] = str(saved.get("caveat", "" if saved["scope"] else DEPENDENT))
    reports["ties"] = [Tie(**row) for row in saved.get("ties", ())]
    if given := saved.get("prespecified"):
        effects = [_record(RequiredEffect, row, std_error=np.inf) for row in given["effects"]]
        reports["prespecified"] = Prespecified(**given | {"effects": effects})
    reports["likelihood"] = saved.get("likelihood") and _record(Likelihood, saved["likelihood"])
    return Evidence(**saved | reports)


def _record(kind: Any, saved: dict, **unknown: float) -> Any:
    return kind(**{name: unknown.get(name, np.nan) if value is None else value for name, value in saved.items()})


def _baseline(saved: dict) -> BaselineHazard | None:
    return BaselineHazard(**saved) if saved else None


def _model(content: dict) -> Model:
    sources = tuple(_source(*entry) for entry in content["columns"])
    features = tuple(Feature(int(owner), str(role), int(level)) for owner, role, level in content["features"])
    terms = [from_data(term) for term in content["terms"]]
    classes = content["classes"]
    if classes is not None:
        classes = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
    family = FAMILIES[content["family"]].given(content.get("nuisance", ()))
    outputs = len(family.output_labels(classes))
    options = checked(Options(**content["options"]))
    model = Model(
        family=family,
        target=str(content["target"]),
        encoding=Encoding(sources, features, bool(content["is_named"]), dict(content["left_out"])),
        terms=terms,
        n_required=int(content["n_required"]),
        slopes=np.array(content["slopes"], dtype=float).reshape(outputs, len(terms)),
        intercept=np.array(content["intercept"], dtype=float).reshape(outputs),
        term_summary=np.array(content["term_summary"], dtype=float).reshape(3, len(terms)),
        feature_ranges={int(j): (float(low), float(high)) for j, low, high in content["feature_ranges"]},
        precision=float(content["precision"]),
        evidence=_evidence(content["evidence"]),
        options=vars(options),
        versions=dict(content["versions"]),
        classes=classes,
        offset_name={"": "", "offset": "offset", "exposure": "exposure"}[content["offset_name"]],
        baseline=_baseline(content["baseline"]),
        # Before version 4 no form was kept, so those models have no constants or intervals to give.
        front=[_estimate(each) for each in content.get("front", ())],
        chosen=int(content.get("chosen", 0)),
        strata_columns=list(map(str, content.get("strata_columns", ()))),
    )
    trees = [*terms, *(estimate.form.tree for estimate in model.front)]
    # Function names are written into exported code, so only known ones may come in.
    if any(isinstance(node, Call) and node.name not in OPERATORS for term in trees for node in nodes(term)):
        raise ValueError("it names an unknown function")
    if not isinstance(target := parse(model.target), Name) and deparse(target) != model.target:
        raise ValueError("its target is not a name or an expression")
    if len(model.formulas) != len(terms) or {j for term in terms for j in reads(term)} != set(model.feature_ranges):
        raise ValueError("its terms do not match its columns")
    return model


def _source(name: str, kind: str, levels: list, origin: str, fill: float | None, had_missing: bool) -> Source:
    origin = origin and str(np.datetime64(origin, "D"))
    kind = _SOURCE_KINDS[_SOURCE_KINDS.index(kind)]
    return Source(str(name), kind, tuple(map(str, levels)), origin, None if fill is None else float(fill), had_missing)


def read(path: str | os.PathLike) -> bytes:
    with open(Path(path).expanduser(), "rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_MODEL_BYTES:
            raise LimitError(
                f"The file {str(path)!r} is past the limit of {MAX_MODEL_BYTES:,} bytes for a model.", "path"
            )
        return file.read()


def write(path: str | os.PathLike, text: str) -> None:
    """Replace the file in one step, so that a failure leaves any earlier one whole."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"`path` is in the folder {str(target.parent)!r}, which does not exist.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "x", encoding="ascii") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777)
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
