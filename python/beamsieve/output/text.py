"""The printed equation, the forward path and the summary."""

import textwrap
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .. import checks
from ..errors import InputError
from ..formulas.deparse import backtick
from ..model import INTERVAL_LEVEL, Model
from ..terms.render import Notation

MIN_DIGITS = 4
WITHDRAWN = "no FDR guarantee: rows look dependent, so pass groups"


def digits_needed(model: Model) -> int:
    """The fewest significant digits at which the printed equation still matches `predict`."""
    low, _, high = model.term_summary
    for digits in range(MIN_DIGITS, 17):
        rounded = np.vectorize(lambda value, digits=digits: float(f"{value:.{digits}g}"), otypes=[float])
        error, shift = rounded(model.slopes) - model.slopes, rounded(model.intercept) - model.intercept
        above = shift + np.maximum(error * low, error * high).sum(axis=1)
        below = shift + np.minimum(error * low, error * high).sum(axis=1)
        if max(above.max(), -below.min()) <= 0.97 * model.precision:
            return digits
    return 17


def right_sides(model: Model, notation: Notation, digits: int, n_terms: int | None = None) -> list[str]:
    """The right side of the equation for each output, without any offset."""
    terms = [notation.term(term) for term in model.terms[:n_terms]]
    return [
        notation.signed([*zip(terms, slopes.tolist()), *([("", intercept)] if intercept else [])], digits)
        for slopes, intercept in zip(model.slopes, model.intercept.tolist())
    ]


def offset_text(model: Model, symbol: str, logarithm: str = "log") -> str:
    """What follows the right side, with the offset or exposure written as `symbol`."""
    return {"": "", "offset": f" + {symbol}", "exposure": f" + {logarithm}({symbol})"}[model.offset_name]


def left_sides(model: Model) -> list[str]:
    target = model.target
    if model.classes is not None:
        labels = [str(label) for label in model.classes]
        return [f"logit P({target} = {labels[1]})"] if model.family == "binomial" else [f"score({c})" for c in labels]
    return [{"gaussian": target, "poisson": f"log E[{target}]", "cox": "log relative hazard"}[model.family]]


def target_label(name: object) -> str:
    return backtick(name) if isinstance(name, str) and name else "y"


def notes(model: Model, shown: int | None = None) -> list[str]:
    """What the bracket after the equation says."""
    evidence, found = model.evidence, []
    n_found = len(model.terms) - model.n_required
    n_screened = sum(row["screened"] for row in evidence.selection)
    is_retested = any(row["screened"] for row in evidence.retest or ())
    if shown is not None and shown < len(model.terms):
        found.append(f"showing {shown} of {len(model.terms)} terms")
    if not n_screened:
        found.append("no term passed the screen")
    elif n_found < n_screened and not is_retested:
        found.append(f"{n_found} of {n_screened} {'certified' if evidence.scope else 'screened'} terms")
        if n_found < evidence.n_eligible:
            found.append(f"parsimony=None prints all {evidence.n_eligible}")
        if evidence.n_eligible < n_screened:
            found.append(f"input_test dropped {n_screened - evidence.n_eligible}")
    if evidence.shorter and evidence.retest is None:
        size, r2, against = (evidence.shorter[key] for key in ("size", "r2", "against"))
        found.append(f"parsimony_alpha=0.05 prints {size}, selection-row R^2 {r2:.3f} against {against:.3f}")
    if evidence.scope is None:
        found.append(WITHDRAWN)
    return found


def equation(model: Model, max_terms: int | None = None, digits: int | None = None) -> str:
    shown = None if max_terms is None else checks.whole("max_terms", max_terms, 1)
    offset = offset_text(model, model.offset_symbol)
    digits = digits_needed(model) if digits is None else checks.whole("digits", digits, 1, 22)
    sides = right_sides(model, Notation(model.encoding), digits, shown)
    text = "\n".join(f"{left} = {right}{offset}" for left, right in zip(left_sides(model), sides))
    remarks = notes(model, shown)
    return f"{text}   [{'; '.join(remarks)}]" if remarks else text


def equations(model: Model) -> str:
    evidence, options = model.evidence, model.options
    if not evidence.path:
        reason = "parsimony=None fits every certified term" if evidence.n_eligible else "no term was certified"
        return f"There is no forward path: {reason}."
    lines = [
        f"Forward path through {evidence.n_eligible} screened terms. R^2 is in-sample, on the rows that chose them.",
        "   k  complexity     R^2      gain  equation",
    ]
    for size, step in enumerate(evidence.path, 1):
        terms = [
            *model.formulas[: model.n_required],
            *(earlier["formula"] for earlier in evidence.path[:size]),
        ]
        mark = "*" if size == evidence.path_size else " "
        numbers = f"{size:>3}  {step['complexity']:>10}  {step['r2']:.4f}  {step['gain']:>8.3g}"
        lines.append(f"{mark}{numbers}  {model.target} ~ {' + '.join(terms)}")
    rules = [
        f"{name}={options[name]:g}"
        for name in ("parsimony_tol", "parsimony_penalty", "parsimony_alpha")
        if options[name]
    ]
    marked = "the fitted model" if evidence.retest is None else "the equation that entered the re-test"
    lines.append(f"Marked: {marked} ({', '.join(rules) or 'no stopping rule'}).")
    if evidence.is_shrunk:
        lines.append("Its coefficients are shrunk, so a term can earn its place by sharing another's effect.")
    lines.append("No guarantee covers a line chosen from this list.")
    return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Summary:
    """`table` has a row for each printed term; `statement` says what is and is not certified."""

    equation: str
    table: pd.DataFrame
    statement: list[str]

    def __repr__(self) -> str:
        table = self.table.to_string(index=False, float_format="{:.4g}".format, na_rep="")
        return "\n\n".join([self.equation, table, "\n".join(textwrap.fill(line, 100) for line in self.statement)])


def coefficient_table(model: Model) -> pd.DataFrame:
    evidence = model.evidence
    q_values = {row["formula"]: row["q_value"] for row in evidence.selection}
    retested = {row["formula"]: row["q_value"] for row in evidence.retest or ()}
    intervals = {(row["formula"], row["output"]): row for row in evidence.intervals or ()}
    records = []
    for output, (slopes, intercept) in enumerate(zip(model.slopes, model.intercept)):
        roles = ["required"] * model.n_required + ["certified" if evidence.scope else "uncertified"] * len(slopes)
        entries = [("(Intercept)", intercept, "intercept")] * (model.family != "cox")
        for term, coefficient, role in [*entries, *zip(model.formulas, slopes, roles)]:
            record = {"class": model.classes[output]} if model.classes is not None and len(model.slopes) > 1 else {}
            record |= {
                "term": term,
                "coefficient": coefficient,
                "q_value": q_values.get(term, np.nan),
                "role": role,
            }
            if retested:
                record["retest_q_value"] = retested.get(term, np.nan)
            if intervals:
                found = intervals.get((term, output), {})
                names = {"holdout_estimate": "estimate", "conf_low": "low", "conf_high": "high"}
                record |= {column: found.get(key, np.nan) for column, key in names.items()}
            records.append(record)
    return pd.DataFrame(records, columns=None if records else ["term", "coefficient", "q_value", "role"])


def tidy_table(model: Model, intervals: bool | None, level: float | None, exponentiate: bool) -> pd.DataFrame:
    """The coefficients with or without intervals, by default where there are any, and at any `level`."""
    intervals = None if intervals is None else checks.flag("conf.int", intervals)
    rows = model.evidence.intervals
    if not rows and (intervals or (level is not None and intervals is None)):
        raise InputError(
            "This fit has no intervals for `conf.int` or `conf.level`, because its terms were chosen on the rows "
            "that estimate them. Hold back rows with `parsimony_holdout`."
        )
    if level is not None and checks.proportion("conf.level", level) != INTERVAL_LEVEL and rows:
        model = replace(model, evidence=replace(model.evidence, intervals=[_at_level(row, level) for row in rows]))
    table = coefficient_table(model)
    if intervals is False:
        table = table.drop(columns=["conf_low", "conf_high"], errors="ignore")
    if checks.flag("exponentiate", exponentiate):
        sizes = [name for name in ("coefficient", "holdout_estimate", "conf_low", "conf_high") if name in table]
        with np.errstate(over="ignore"):
            table[sizes] = np.exp(table[sizes].astype(float))
    return table


def _at_level(row: dict, level: float) -> dict:
    if "std_error" not in row:
        raise InputError("This model was saved with 95% intervals only. Refit it for another `conf.level`.")
    # Any allowance for dropped terms scales the rate of misses.
    misses = (1 - level) * (1 - row["level"]) / (1 - INTERVAL_LEVEL)
    half = stdtrit(row["freedom"], 1 - misses / 2) * row["std_error"]
    return row | {"low": row["estimate"] - half, "high": row["estimate"] + half, "level": 1 - misses}


def statement(model: Model) -> list[str]:
    evidence, options, rows = model.evidence, model.options, model.evidence.rows
    n_screened = sum(row["screened"] for row in evidence.selection)
    given = ", given the required terms" if model.n_required else ""
    rate = f"a false discovery rate of {options['target_fdr']:g}"
    lines = []
    if evidence.scope is None:
        lines.append("Nothing is certified: rows look dependent, so the q-values cannot be trusted. Pass `groups`.")
    elif not n_screened:
        lines.append(f"Nothing is certified: no term passed the screen at {rate} on {rows['screen']} held-out rows.")
    else:
        lines.append(
            f"Certified: {n_screened} of {len(evidence.selection)} candidate terms are associated with the "
            f"target{given}, at {rate}, on {rows['screen']} rows that the search did not see."
        )
        if any(row["screened"] for row in evidence.retest or ()):
            test = options["certify_test"]
            lines.append(f"The printed terms passed a {test} re-test at that rate on {rows['retest']} further rows.")
        elif evidence.scope == "screened set":
            lines.append("The printed terms come from that set; the rate holds for the set, not for the few printed.")
        lines.append(
            "Not certified: that a term is causal, that its form is the true one, that each of its columns "
            "matters, or the size of its coefficient."
        )
    if model.n_required:
        lines.append("Required terms are kept untested.")
    if evidence.intervals:
        lines.append(
            f"Intervals ({100 * evidence.intervals[0]['level']:.4g}%) are for the coefficients of the equation that "
            f"entered the re-test, estimated on the {rows['retest']} rows that did not choose it."
        )
    elif options["parsimony_holdout"] is None and evidence.scope and model.terms:
        lines.append("For confidence intervals, hold back rows with `parsimony_holdout`.")
    if evidence.separating:
        lines.append(
            f"The outcomes are separated by {', '.join(evidence.separating)}, so the data do not bound the size of "
            "those coefficients."
        )
    if evidence.is_shrunk:
        lines.append("Coefficients are shrunk to predict better, so they differ from maximum likelihood.")
    if rows["copies"]:
        lines.append(f"{rows['copies']} copied rows counted once in the tests.")
    if None in evidence.discounted:
        lines.append(f"Discounted as mistyped: {len(evidence.discounted)} row(s), whose labels were not saved.")
    elif evidence.discounted:
        lines.append(f"Discounted as mistyped: row(s) {', '.join(map(str, evidence.discounted))}.")
    return lines


def summary(model: Model) -> Summary:
    return Summary(equation(model), coefficient_table(model), statement(model))
