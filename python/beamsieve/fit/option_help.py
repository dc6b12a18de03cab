"""What each option means, for `help()` in Python and `?beamsieve` in R."""

import textwrap
from collections.abc import Iterable
from dataclasses import fields

from ..errors import PythonWords
from ..search.grammar import BINARY_OPS, FITTED_OPS, UNARY_OPS
from .options import Options


def option_help(say: PythonWords) -> dict[str, tuple[str, str]]:
    """For each option, its type in Python and its description."""
    none, no = say.value(None), say.value(False)

    def quoted(names: Iterable[str]) -> str:
        return ", ".join(f'"{name}"' for name in names)

    return {
        "max_depth": (
            "int",
            "Most levels of operators in a term: `a * b` has one, `log(a) * b` two and a plain column none.",
        ),
        "beam_width": ("int", "Terms carried from one round of the search to the next."),
        "max_features": (
            "int or None",
            f"Most candidate terms that the search hands on. {none} allows up to about 150.",
        ),
        "max_inputs": ("int or None", f"Most columns in one term. {none} sets no limit."),
        "max_search_rows": (
            "int or None",
            f"Most rows that the search reads. {none} allows 4,000, and fewer on very wide tables.",
        ),
        "unary_ops": ("sequence of str", f"The functions that terms may use, among {quoted(UNARY_OPS)}."),
        "binary_ops": ("sequence of str", f"The ways to combine columns, among {quoted(BINARY_OPS)}."),
        "fitted_ops": (
            '"auto" or sequence of str',
            f"The forms with a fitted constant inside, among {quoted(FITTED_OPS)}. "
            '"auto" allows each whose plain form is in `unary_ops`.',
        ),
        "units": (
            "mapping, sequence or None",
            "A unit for each column, by name or in order, to keep terms dimensionally valid. Units are read by "
            'the Python package pint, and need a true zero: "K", not "degC". In Python, a pint unit or quantity '
            "can stand for the text; a quantity's magnitude is ignored.",
        ),
        "target_units": (
            "str or None",
            "The target's unit, beside `units`. If powers of the columns can give its dimension, every term must have "
            "it, so that coefficients are pure numbers.",
        ),
        "required": (
            "str, sequence of str or None",
            'Columns, terms such as "log(age)", or splines such as "ns(age, 3)", that every equation keeps. Each gets '
            "an estimate, an interval and a p-value that are adjusted for the other columns and allow for the search. "
            "All other terms are searched and tested given them.",
        ),
        "monotone": (
            "mapping or None",
            "By a column's name, 1 if the equation must not fall as the column rises, and -1 if it must not rise. "
            "This holds over the columns' observed ranges.",
        ),
        "errors": (
            '{"auto", "constant", "relative"}',
            'Whether the errors of a measurement have one size or are in proportion to its mean. "auto" chooses by '
            "likelihood. Either way the equation predicts the mean, on the target's own scale.",
        ),
        "fit_intercept": (
            '"auto" or bool',
            'Whether the equation of a measurement has a constant term. "auto" leaves out one that is not needed if '
            "errors are relative, or from a law on few rows.",
        ),
        "template": (
            "str or None",
            'A form to fit in place of any search, such as "V*conc/(K + conc)". Names that are not columns are its '
            "constants. It needs no starting values, and certifies nothing.",
        ),
        "start": ("mapping or None", "Starting values for any of the template's constants, by name."),
        "bounds": ("mapping or None", "A lower and an upper limit for any of the template's constants, by name."),
        "selection_holdout": (
            '"auto", float or None',
            '"auto" certifies columns on all the rows and builds the equation from them. A number is the share of the '
            "rows, or groups, that the search never sees, and on which its terms are screened instead; `input_test`, "
            f'`parsimony_alpha`, `parsimony_holdout` and `parsimony={none}` turn "auto" into 0.5. {none} searches '
            "all the rows and certifies nothing.",
        ),
        "target_fdr": ("float", "The false discovery rate of every test."),
        "selection_correction": (
            '{"by", "bh"}',
            '"by" (Benjamini-Yekutieli) holds under any dependence among the tests. "bh" (Benjamini-Hochberg) finds '
            "more, and assumes positive dependence.",
        ),
        "input_test": ("bool", "Also test each column inside each term, and drop the terms in which a column fails."),
        "parsimony": (
            '"forward" or None',
            f'"forward" chooses a short equation from the certified terms. {none} fits them all, so that the '
            "guarantee covers the printed equation, unless `input_test` drops some.",
        ),
        "parsimony_tol": ("float", "Least gain in R-squared for which the forward step adds a term."),
        "parsimony_penalty": (
            "float",
            "Multiplies the price of complexity in the forward step; 0 leaves only `parsimony_tol`.",
        ),
        "parsimony_alpha": (
            "float or None",
            "Also stop at the first term whose gain chance would reach with this probability.",
        ),
        "parsimony_holdout": (
            "float or None",
            "Share of the screen's rows kept back to re-test the printed terms and to give confidence intervals.",
        ),
        "certify_test": (
            '{"marginal", "conditional"}',
            'Whether that re-test takes each term alone or given the others. "conditional" is not for classes, and '
            "after the forward step it needs `parsimony_alpha`.",
        ),
        "shrinkage": (
            "bool",
            "Where many modest effects make it the likelier model, imitate a ridge fit, which may use supporting "
            f"columns. {no} keeps to maximum likelihood and to what is certified.",
        ),
        "outliers": (
            '{"discount", "keep"}',
            '"discount" leaves out, by name, rows with a value that looks mistyped. "keep" uses every row.',
        ),
        "n_jobs": ("int or None", "Threads; -1 uses every core. The result does not depend on it."),
        "random_state": (
            "int, generator or None",
            f"Seed of the splits and the permutations. {none} follows the global stream; the model records it.",
        ),
        "verbose": ("int", "Above 0, report progress on standard error."),
    }


def shown_defaults(say: PythonWords) -> dict[str, str]:
    return {
        field.name: "all" if isinstance(field.default, tuple) else say.value(field.default).replace("'", '"')
        for field in fields(Options)
    }


def numpydoc_options() -> str:
    defaults = shown_defaults(PythonWords())
    return "\n".join(
        f"{name} : {kind}, default={defaults[name]}\n{textwrap.indent(textwrap.fill(text, 96), '    ')}"
        for name, (kind, text) in option_help(PythonWords()).items()
    )
