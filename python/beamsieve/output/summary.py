"""The table of coefficients, and the statement of what is and is not certified."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..base import checks
from ..base.help import documented
from ..certify.records import Interval, RequiredEffect
from ..certify.scope import COLUMNS, DEPENDENT, FEW_GROUPS, MIN_GROUPS, SCREENED_SET, TEMPLATE, UNTESTED
from ..errors import InputError, listing
from ..forms.fitting import RELATIVE, TIE
from ..model import INTERVAL_LEVEL, Model
from ..terms.tree import reads
from .intervals import estimate_for
from .required import required_statement
from .text import SUPPORTING, equation

_SIZES = ("coefficient", "holdout_estimate", "conf_low", "conf_high", "in_equation")
_NOTHING_CERTIFIED = {
    DEPENDENT: "rows look dependent, so the q-values cannot be trusted. Pass `groups`",
    FEW_GROUPS: f"there are too few groups for any test, which needs {MIN_GROUPS}",
    UNTESTED: "nothing was tested, as `selection_holdout` asked",
    TEMPLATE: "the form was given by `template`, so nothing was searched for or tested",
}


@documented()
@dataclass(frozen=True, repr=False)
class Summary:
    """What `summary()` returns. It prints as a report.

    Attributes
    ----------
    equation : str
        As from `equation()`.
    table : DataFrame
        Each term's `coefficient`, `q_value` and `role`, then the constants inside the terms, with intervals. A
        required term has its prespecified estimate and `p_value`, and its printed coefficient as `in_equation`.
    statement : list of str
        What is and is not certified, the kind of error, and any rivals that fit as well.

    Examples
    --------
    $regressor
    >>> print(model.summary().statement[0])
    Certified: 2 of 3 columns ...
    """

    equation: str
    table: pd.DataFrame
    statement: list[str]

    def __repr__(self) -> str:
        table = self.table.to_string(index=False, float_format="{:.4g}".format, na_rep="")
        return "\n\n".join([self.equation, table, "\n".join(textwrap.fill(line, 100) for line in self.statement)])


def coefficient_table(model: Model, level: float = INTERVAL_LEVEL, is_labelled: bool = False) -> pd.DataFrame:
    """The terms and then the other constants. Intervals from held-back rows take the place of those at `level`.

    `assumes_form` is there if `is_labelled`, or if the intervals differ in that.
    """
    table, estimate = _term_table(model), model.estimate
    if estimate is not None and not model.evidence.intervals and (constants := estimate.quoted(model.formulas, level)):
        own = pd.DataFrame(constants).iloc[:, :6]
        own.columns = pd.Index(["term", "coefficient", "std_error", "conf_low", "conf_high", "assumes_form"])
        inner = own[~own["term"].isin(table["term"])].assign(q_value=np.nan, role="constant")
        if model.evidence.caveat == TEMPLATE:
            table, inner = table[:0], own.assign(q_value=np.nan, role="constant")
        table = table.merge(own.drop(columns="coefficient"), on="term", how="left")
        table = pd.concat(
            [part.reindex(columns=table.columns) for part in (table, inner) if len(part)], ignore_index=True
        )
    if (given := model.evidence.prespecified) is not None:
        table = _with_required(table, given.effects, level)
    if named := model.family.named_nuisance(model.classes):
        role = "cutpoint" if model.family.is_ordered else "dispersion"
        rest = pd.DataFrame({"term": [*named], "coefficient": [*named.values()], "role": role})
        table = pd.concat([table, rest], ignore_index=True) if len(table) else rest.reindex(columns=table.columns)
    if "assumes_form" not in table or not (is_labelled or given):
        return table.drop(columns="assumes_form", errors="ignore")
    return table.assign(assumes_form=table.pop("assumes_form").ne(False))


def _with_required(table: pd.DataFrame, effects: Sequence[RequiredEffect], level: float) -> pd.DataFrame:
    """Each required term's prespecified estimate takes the place of its coefficient.

    That compares several classes with the first, so then every other row does too.
    """
    is_required = table["role"] == "required"
    names = ["coefficient", "std_error", "conf_low", "conf_high", "p_value"]
    printed = table["coefficient"].where(is_required | ("class" in table))
    if "class" in table:
        table = table.assign(coefficient=printed - printed.groupby(table["term"]).transform("first"))
    table = table.reindex(columns=list(dict.fromkeys([*table, *names])))
    rows = [[row.estimate, row.std_error, *row.limits(level), row.p_value] for row in effects]
    table.loc[is_required, names] = [[0.0, *[np.nan] * 4]] * (is_required.sum() - len(rows)) + rows
    if "assumes_form" in table:
        table["assumes_form"] = ~is_required
    return table.assign(in_equation=printed)


def _q_values(model: Model) -> dict[str, float]:
    """A term picked from the front was no candidate, and has the q-value of its weakest column."""
    by_column = {row.column: row.q_value for row in model.evidence.columns or ()}
    names = [model.encoding.sources[owner].name for owner in model.encoding.owners]
    picked = zip(model.formulas[model.n_required :], model.terms[model.n_required :]) if by_column else ()
    found = {formula: max(by_column.get(names[j], 0.0) for j in reads(term)) for formula, term in picked}
    return found | {row.formula: row.q_value for row in model.evidence.selection}


def _term_table(model: Model) -> pd.DataFrame:
    evidence, q_values = model.evidence, _q_values(model)
    retested = {row.formula: row.q_value for row in evidence.retest or ()}
    intervals = {(row.formula, row.output): row for row in evidence.intervals or ()}
    roles = ["required"] * model.n_required + [
        "supporting" if formula in model.supporting_terms else "certified" if evidence.scope else "uncertified"
        for formula in model.formulas[model.n_required :]
    ]
    records = []
    for output, (slopes, intercept) in enumerate(zip(model.slopes, model.intercept)):
        entries = [("(Intercept)", intercept, "intercept")] * model.has_intercept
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
                found = intervals.get((term, output))
                names = {"holdout_estimate": "estimate", "conf_low": "low", "conf_high": "high"}
                record |= {column: getattr(found, key, np.nan) for column, key in names.items()}
            records.append(record)
    return pd.DataFrame(records, columns=None if records else ["term", "coefficient", "q_value", "role"])


def tidy_table(model: Model, intervals: bool | None, level: float | None, exponentiate: bool) -> pd.DataFrame:
    """The coefficients with or without intervals, by default where there are any, and at any `level`."""
    intervals = None if intervals is None else checks.flag("conf.int", intervals)
    rows = model.evidence.intervals
    if not (rows or model.evidence.prespecified) and (intervals or (level is not None and intervals is None)):
        estimate_for(model, "intervals for `conf.int` or `conf.level`", "conf.int")
    if level is not None and checks.proportion("conf.level", level) != INTERVAL_LEVEL and rows:
        model = replace(model, evidence=replace(model.evidence, intervals=[_at_level(row, level) for row in rows]))
    table = coefficient_table(model, level or INTERVAL_LEVEL, is_labelled=intervals is not False)
    if intervals is False:
        table = table.drop(columns=["conf_low", "conf_high"], errors="ignore")
    if checks.flag("exponentiate", exponentiate):
        sizes = [name for name in _SIZES if name in table]
        with np.errstate(over="ignore"):
            values = table[sizes].astype(float)
            table[sizes] = np.exp(values).mask(table["role"].isin(["constant", "dispersion"]), values, axis=0)
    return table


def _at_level(row: Interval, level: float) -> Interval:
    if not row.freedom:
        raise InputError(
            "This model was saved with 95% intervals only. Refit it for another `conf.level`.", "conf.level"
        )
    # Any allowance for dropped terms scales the rate of misses.
    misses = (1 - level) * (1 - row.level) / (1 - INTERVAL_LEVEL)
    half = stdtrit(row.freedom, 1 - misses / 2) * row.std_error
    return row._replace(low=row.estimate - half, high=row.estimate + half, level=1 - misses)


def _claim_of_columns(model: Model, given: str, rate: str) -> list[str]:
    evidence, columns = model.evidence, model.evidence.columns or []
    where = f"at {rate}, tested on {evidence.rows.screen} rows"
    where += f" in {evidence.rows.groups} groups" if evidence.rows.groups else ""
    lines = [f"Nothing is certified: no column passed its own test{given}, {where}."]
    if certified := [row.column for row in columns if row.certified]:
        lines = [
            f"Certified: {len(certified)} of {len(columns)} columns are associated with the target{given}, {where}: "
            f"{listing(certified)}. A term's q-value is the largest among its columns.",
            "Not certified: that a column is causal or matters beside the others, that a term's form is the true one, "
            "or the size of its coefficient. Forms and coefficients were chosen on the same rows.",
        ]
    if model.supporting:
        lines.append(
            f"{SUPPORTING.capitalize()}: {', '.join(f'`{name}`' for name in model.supporting)}. Each failed its "
            "own test, and is kept, shrunken, only to help prediction. No guarantee covers it."
        )
    return lines


def _claim_of_terms(model: Model, given: str, rate: str) -> list[str]:
    evidence, rows = model.evidence, model.evidence.rows
    if not evidence.n_screened:
        return [f"Nothing is certified: no term passed the screen at {rate} on {rows.screen} held-out rows."]
    lines = [
        f"Certified: {evidence.n_screened} of {len(evidence.selection)} candidate terms are associated with the "
        f"target{given}, at {rate}, on {rows.screen} rows that the search did not see."
    ]
    if evidence.is_retested:
        test = model.options["certify_test"]
        lines.append(f"The printed terms passed a {test} re-test at that rate on {rows.retest} further rows.")
    elif evidence.scope == SCREENED_SET:
        lines.append("The printed terms come from that set; the rate holds for the set, not for the few printed.")
    if evidence.retest is not None and not evidence.is_retested:
        lines.append(f"No term passed the re-test on {rows.retest} further rows, so it chose nothing.")
    lines.append(
        "Not certified: that a term is causal, that its form is the true one, that each of its columns "
        "matters, or the size of its coefficient."
    )
    return lines


def _assumptions(model: Model) -> str:
    evidence = model.evidence
    whose = "The other standard" if evidence.prespecified else "Standard"
    text = f"{whose} errors and {INTERVAL_LEVEL:.0%} intervals assume that this form is the true one"
    if evidence.rows.groups:
        text += f", and that its {evidence.rows.groups} groups are independent"
    elif evidence.caveat in (DEPENDENT, TEMPLATE):
        text += ", and that the rows are independent"
    if model.estimate is not None and model.estimate.spent:
        return f"{text}. Intervals allow one degree of freedom for the search that chose it."
    return text + ("." if evidence.caveat == TEMPLATE else ". They make no allowance for the search that chose it.")


def _errors_and_rivals(model: Model) -> list[str]:
    if (estimate := model.estimate) is None or not estimate.errors:
        return []
    evidence, is_relative = model.evidence, estimate.errors == RELATIVE
    size = f"{100 * estimate.spread:.3g}% of the mean" if is_relative else f"{estimate.spread:.4g}"
    lines = [f"Errors: {estimate.errors}, with an SD of {size}{' at a weight of 1' * evidence.is_weighted}."]
    if estimate.plain_errors:
        lines[0] += (
            " The rows favour that only mildly, so the constants and their standard errors are those of least squares, "
            'while the intervals allow for it. Set `errors="relative"` for a fit that does too.'
        )
    if evidence.relative_gain > TIE:
        lines[0] += (
            f" Relative errors fit better, by {evidence.relative_gain:.1f} in log-likelihood: "
            'consider `errors="relative"`.'
        )
    if evidence.ties:
        rivals = "; ".join(f"{tie.equation} (odds {tie.odds:.2g})" for tie in evidence.ties)
        lines.append(f"The data cannot tell this equation apart from: {rivals}.")
    if evidence.is_selected:
        lines.append("This equation was picked from the front, in place of the one that the fit chose.")
    return lines


def statement(model: Model) -> list[str]:
    evidence, options, rows = model.evidence, model.options, model.evidence.rows
    given = ", given the required terms" if model.n_required else ""
    rate = f"a false discovery rate of {options['target_fdr']:g}"
    if evidence.scope is None:
        lines = [f"Nothing is certified: {_NOTHING_CERTIFIED[evidence.caveat]}."]
    else:
        lines = (_claim_of_columns if evidence.scope == COLUMNS else _claim_of_terms)(model, given, rate)
    lines += required_statement(model)
    if directions := options["monotone"]:
        ways = (f"{'fall' if direction > 0 else 'rise'} with `{name}`" for name, direction in directions.items())
        lines.append(f"Over the observed ranges, the equation is held not to {' or '.join(ways)}.")
    if evidence.intervals:
        lines.append(
            f"Intervals ({100 * evidence.intervals[0].level:.4g}%) are for the coefficients of the equation that "
            f"entered the re-test, estimated on the {rows.retest} rows that did not choose it."
        )
    elif model.estimate is not None:
        lines.append(_assumptions(model))
    elif options["parsimony_holdout"] is None and evidence.scope and model.terms:
        lines.append("For confidence intervals, hold back rows with `parsimony_holdout`.")
    lines += _errors_and_rivals(model)
    if evidence.separating:
        lines.append(
            f"The outcomes are separated by {', '.join(evidence.separating)}, so the data do not bound the size of "
            "those coefficients."
        )
    if model.strata:
        lines.append(f"Each of {len(model.strata)} strata has its own baseline hazard.")
    if evidence.is_shrunk:
        lines.append("Coefficients are shrunk to predict better, so they differ from maximum likelihood.")
    if rows.copies:
        lines.append(f"{rows.copies} copied rows counted once in the tests.")
    if evidence.n_incomplete:
        lines.append(f"{evidence.n_incomplete} row(s) with a missing value were dropped.")
    if None in evidence.discounted:
        lines.append(f"Discounted as mistyped: {len(evidence.discounted)} row(s), whose labels were not saved.")
    elif evidence.discounted:
        lines.append(f"Discounted as mistyped: row(s) {', '.join(map(str, evidence.discounted))}.")
    return lines


def summary_of(model: Model) -> Summary:
    return Summary(equation(model), coefficient_table(model), statement(model))
