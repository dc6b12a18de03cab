"""Tests the terms of an equation that came from somewhere else."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..base.checks import settle_seed
from ..base.help import documented
from ..base.limits import MAX_EQUATION_TERMS
from ..base.runtime import arithmetic
from ..certify.corrections import Correction
from ..certify.records import term_tests
from ..certify.screen import each_given_the_rest, screen
from ..errors import InputError, LimitError, listing
from ..families.registry import FAMILIES
from ..rows.copies import merge_copies
from ..rows.dependence import shows_dependence
from ..rows.sample import open_sample
from ..table.targets import guess_family
from ..table.training import ROW_ARGUMENTS, Training, read_training
from ..terms.parse import equation_terms
from ..terms.render import Notation


@documented(families=listing(FAMILIES, mark='"'))
def screen_equation(
    text: str,
    X: Any,
    y: Any,
    *,
    family: str | None = None,
    test: str = "marginal",
    target_fdr: float = 0.1,
    selection_correction: str = "by",
    required: Sequence[str] | None = None,
    random_state: Any = 0,
    **fit_arguments: Any,
) -> pd.DataFrame:
    """Test each term of any equation, on rows that played no part in finding it.

    Parameters
    ----------
    text : str
        The equation. It is parsed, never run, and its coefficients are ignored.
    $X
    y : vector
        The target, as in `fit`.
    family : str, optional
        One of $families. By default labels and two-valued targets are classes, and anything else a measurement.
    test : {"marginal", "conditional"}, default="marginal"
        Whether each term is tested alone or given the others.
    target_fdr, selection_correction, required, random_state : optional
        As among the estimators' options.
    $fit_arguments

    Returns
    -------
    DataFrame
        For each term: `formula`, `statistic`, `p_value`, `q_value`, `screened` and `fdr_controlled`.

    Examples
    --------
    $data
    >>> bs.screen_equation("y = 3*x0*x1 + log(x2)", X, y)["screened"].tolist()
    [True, False]
    """
    checks.choice("family", family, (None, *FAMILIES))
    checks.keywords("screen_equation", fit_arguments, ROW_ARGUMENTS)
    training = read_training(X, y, FAMILIES[family] if family else guess_family(y, most_classes=2), **fit_arguments)
    return audit(text, training, test, target_fdr, selection_correction, required, random_state)


def audit(
    text: Any,
    training: Training,
    test: Any,
    target_fdr: Any,
    selection_correction: Any,
    required: Any,
    random_state: Any,
) -> pd.DataFrame:
    training.refuse_few_rows()
    if not isinstance(text, str):
        raise checks.refuse("text", text, "an equation as one piece of text")
    is_marginal = checks.choice("test", test, ("marginal", "conditional")) == "marginal"
    method = checks.choice("selection_correction", selection_correction, ("by", "bh"))
    correction = Correction(method, checks.proportion("target_fdr", target_fdr))
    rng = np.random.default_rng(settle_seed("random_state", random_state))
    with arithmetic():
        sample, _ = merge_copies(open_sample(training, checks.texts("required", required)))
        terms = equation_terms(text, sample.table.encoding, "text")
        notation = Notation(sample.table.encoding)
        if not terms:
            raise InputError("`text` has no term that reads a column.", "text")
        if len(terms) > MAX_EQUATION_TERMS:
            raise LimitError(f"`text` has {len(terms):,} terms, past the limit of {MAX_EQUATION_TERMS}.", "text")
        if undefined := [term for term in terms if not np.isfinite(sample.values([term])).all()]:
            raise InputError(
                f"`text` holds {listing(map(notation.render, undefined))}, which is undefined in some rows.", "text"
            )
        certificate = screen(
            sample,
            terms,
            correction,
            rng,
            given=None if is_marginal else each_given_the_rest(terms),
            marginal=is_marginal,
        )
        is_dependent = shows_dependence(sample, terms, terms)
    order = {notation.render(term): place for place, term in enumerate(terms)}
    rows = sorted(term_tests(certificate, notation), key=lambda row: order[row.formula])
    return pd.DataFrame(rows).assign(fdr_controlled=not is_dependent)
