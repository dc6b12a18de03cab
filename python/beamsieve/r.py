"""Conversions to and from an embedded R, on rpy2 (the `r` extra).

Every function of the package accepts R formulas, vectors and data frames as they are.
"""

from typing import Any

import pandas as pd

from .errors import InputError
from .rlang.syntax import parse
from .table.from_rpy2 import call_r, from_r_frame, rinterface, robjects, to_python

__all__ = ["from_r_frame", "to_python", "to_r_tibble"]

_TIBBLE = """function(columns, formulas, env) {
  if (!is.null(formulas)) {
    columns$formula <- lapply(parse(text = formulas, keep.source = FALSE), function(call) {
      structure(call, class = "formula", .Environment = env)
    })
  }
  structure(columns, class = c("tbl_df", "tbl", "data.frame"), row.names = .set_row_names(length(columns[[1]])))
}"""


def _vector(column: pd.Series) -> Any:
    if column.dtype.kind in "iub":
        return (robjects.BoolVector if column.dtype.kind == "b" else robjects.IntVector)(column.tolist())
    if column.dtype.kind == "f":
        return call_r("function(x) replace(x, is.nan(x), NA)", robjects.FloatVector(column.tolist()))
    if any(isinstance(value, list | tuple) for value in column):
        return rinterface.ListSexpVector([robjects.StrVector(list(value)) for value in column])
    return robjects.StrVector([rinterface.NA_Character if pd.isna(value) else str(value) for value in column])


def to_r_tibble(candidates: pd.DataFrame, env: Any = None) -> Any:
    """Turn a table of candidates into an R tibble.

    Parameters
    ----------
    candidates : DataFrame
        Such as `sample_candidate_formulas` returns.
    env : R environment, optional
        The formulas' environment; by default the global one.

    Returns
    -------
    R tibble
        Its `formula` column holds real formulas.

    Examples
    --------
    >>> import beamsieve as bs
    >>> from beamsieve.r import to_r_tibble
    >>> list(to_r_tibble(bs.sample_candidate_formulas(["age"], "y", n=1)).names)
    ['id', 'formula', 'terms', 'n_terms']
    """
    if not isinstance(candidates, pd.DataFrame):
        raise InputError("`candidates` must be a table, such as `sample_candidate_formulas` returns.", "candidates")
    formulas = rinterface.NULL
    if "formula" in candidates:
        for text in candidates["formula"]:
            parse(text, "candidates")
        formulas = robjects.StrVector([" ".join(text.splitlines()) for text in candidates["formula"]])
    columns = rinterface.ListSexpVector([_vector(column) for _, column in candidates.items()])
    named = call_r("stats::setNames", columns, robjects.StrVector(list(map(str, candidates.columns))))
    return call_r(_TIBBLE, named, formulas, robjects.globalenv if env is None else env)
