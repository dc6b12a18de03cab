"""The printed equation and the forward path."""

import numpy as np

from ..base import checks
from ..certify.scope import COLUMNS, DEPENDENT, FEW_GROUPS, TEMPLATE, UNTESTED
from ..forms.digits import MIN_DIGITS
from ..model import Model
from ..rlang.deparse import backtick
from ..terms.render import Notation

MOST_DIGITS = 22
NO_COLUMN, SUPPORTING = "no column was certified", "supporting, not certified"
CAVEATS = {
    DEPENDENT: "rows look dependent, so pass groups",
    FEW_GROUPS: "too few groups for any test",
    UNTESTED: "nothing was tested",
    TEMPLATE: "the form was given, not discovered",
}


def digits_needed(model: Model) -> int:
    """The fewest significant digits at which the printed equation still matches `predict`."""
    low, _, high = model.term_summary
    share = 0.97 if model.printed_terms == model.terms else 0.57  # rounding inside the terms takes the rest
    for digits in range(MIN_DIGITS, 17):
        rounded = np.vectorize(lambda value, digits=digits: float(f"{value:.{digits}g}"), otypes=[float])
        error, shift = rounded(model.slopes) - model.slopes, rounded(model.intercept) - model.intercept
        above = shift + np.maximum(error * low, error * high).sum(axis=1)
        below = shift + np.minimum(error * low, error * high).sum(axis=1)
        if max(above.max(), -below.min()) <= share * model.precision:
            return digits
    return 17


def digits_shown(model: Model, precision: object) -> int:
    return digits_needed(model) if precision is None else checks.whole("precision", precision, 1, MOST_DIGITS)


def right_sides(model: Model, notation: Notation, digits: int, n_terms: int | None = None) -> list[str]:
    """The right side of the equation for each output, without any offset."""
    terms = [notation.term(term) for term in (model.terms if notation.is_exact else model.printed_terms)[:n_terms]]
    is_given = model.evidence.caveat == TEMPLATE  # so a coefficient of 1 is no estimate
    return [
        notation.signed([*zip(terms, slopes.tolist()), *([("", intercept)] if intercept else [])], digits, is_given)
        for slopes, intercept in zip(model.slopes, model.intercept.tolist())
    ]


def offset_text(model: Model, symbol: str, logarithm: str = "log") -> str:
    """What follows the right side, with the offset or exposure written as `symbol`."""
    return {"": "", "offset": f" + {symbol}", "exposure": f" + {logarithm}({symbol})"}[model.offset_name]


def target_label(name: object) -> str:
    return backtick(name) if isinstance(name, str) and name else "y"


def nuisance_notes(model: Model) -> list[str]:
    name, named = model.family.nuisance_name, model.family.named_nuisance(model.classes)
    if len(named) < 2:
        return [f"{name} = {value:.4g}" for value in named.values()]
    assert model.classes is not None
    return [f"{name}({backtick(str(label))}) = {cut:.4f}" for label, cut in zip(model.classes, named.values())]


def cautions(model: Model) -> list[str]:
    """What must go with the equation wherever it is shown."""
    if model.evidence.scope is None:
        return [f"no FDR guarantee: {CAVEATS[model.evidence.caveat]}"]
    return [f"{SUPPORTING}: {', '.join(map(backtick, model.supporting))}"] if model.supporting else []


def _screening_notes(model: Model) -> list[str]:
    evidence, found = model.evidence, []
    n_found, n_screened = len(model.terms) - model.n_required, evidence.n_screened
    if not n_screened:
        found.append("no term passed the screen")
    elif n_found < n_screened and not evidence.is_retested:
        found.append(f"{n_found} of {n_screened} {'certified' if evidence.scope else 'screened'} terms")
        if n_found < evidence.n_eligible:
            found.append(f"parsimony=None prints all {evidence.n_eligible}")
        if evidence.n_eligible < n_screened:
            found.append(f"input_test dropped {n_screened - evidence.n_eligible}")
    if evidence.shorter and evidence.retest is None:
        size, r2, against = evidence.shorter
        found.append(f"parsimony_alpha=0.05 prints {size}, selection-row R^2 {r2:.3f} against {against:.3f}")
    return found


def notes(model: Model, shown: int | None = None) -> list[str]:
    """What the bracket after the equation says."""
    evidence, found = model.evidence, nuisance_notes(model)
    if shown is not None and shown < len(model.terms):
        found.append(f"showing {shown} of {len(model.terms)} terms")
    if evidence.scope == COLUMNS:
        counts = f"{evidence.n_certified} of {len(evidence.columns or ())} columns certified"
        found.append(counts if evidence.n_certified else NO_COLUMN)
    elif evidence.screens_terms:
        found += _screening_notes(model)
    return found + cautions(model)


def equation_lines(model: Model, shown: int | None = None, precision: int | None = None) -> str:
    offset = offset_text(model, model.offset_symbol)
    sides = right_sides(model, Notation(model.encoding), digits_shown(model, precision), shown)
    lefts = (
        model.family.left_side.format(target=model.target, label=c) for c in model.family.output_labels(model.classes)
    )
    return "\n".join(f"{left} = {right}{offset}" for left, right in zip(lefts, sides))


def equation(model: Model, max_terms: int | None = None, precision: int | None = None) -> str:
    shown = None if max_terms is None else checks.whole("max_terms", max_terms, 1)
    text, remarks = equation_lines(model, shown, precision), notes(model, shown)
    return f"{text}   [{'; '.join(remarks)}]" if remarks else text


def equations(model: Model) -> str:
    evidence, options = model.evidence, model.options
    if evidence.caveat == TEMPLATE:
        return "There is no forward path: the form was given."
    if not evidence.path:
        reason = "parsimony=None fits every certified term" if evidence.n_eligible else "no term was certified"
        return f"There is no forward path: {reason}."
    offered = f"{evidence.n_eligible} screened terms" if evidence.screens_terms else "the candidate terms"
    lines = [
        f"Forward path through {offered}. R^2 is in-sample, on the rows that chose them.",
        "   k  complexity     R^2      gain  equation",
    ]
    for size, step in enumerate(evidence.path, 1):
        terms = [
            *model.formulas[: model.n_required],
            *(earlier.formula for earlier in evidence.path[:size]),
        ]
        mark = "*" if size == evidence.path_size else " "
        numbers = f"{size:>3}  {step.complexity:>10}  {step.r2:.4f}  {step.gain:>8.3g}"
        lines.append(f"{mark}{numbers}  {model.target} ~ {' + '.join(terms)}")
    rules = [
        f"{name}={options[name]:g}"
        for name in ("parsimony_tol", "parsimony_penalty", "parsimony_alpha")
        if options[name]
    ]
    marked = "the fitted model" if evidence.retest is None else "the equation that entered the re-test"
    rule = f"Marked: {marked} ({', '.join(rules) or 'no stopping rule'})."
    lines.append("The fitted equation was picked from the front instead." if evidence.is_selected else rule)
    if model.supporting:
        lines.append(f"{SUPPORTING.capitalize()}: {', '.join(map(backtick, model.supporting))}.")
    if evidence.is_shrunk:
        lines.append("Its coefficients are shrunk, so a term can earn its place by sharing another's effect.")
    lines.append("No guarantee covers a line chosen from this list.")
    return "\n".join(lines)
