"""Conversions to and from an embedded R, on rpy2 (the `r` extra).

Every function of the package accepts R formulas, vectors and data frames as they are.
"""

from typing import Any

import numpy as np
import pandas as pd

from .errors import InputError
from .formulas.syntax import parse

try:
    import rpy2.rinterface as rinterface
    import rpy2.robjects as robjects
except ImportError as error:
    raise ImportError("`beamsieve.r` needs R and rpy2: install beamsieve with the `r` extra.") from error

_TIBBLE = """function(columns, formulas, env) {
  if (!is.null(formulas)) {
    columns$formula <- lapply(parse(text = formulas, keep.source = FALSE), function(call) {
      structure(call, class = "formula", .Environment = env)
    })
  }
  structure(columns, class = c("tbl_df", "tbl", "data.frame"), row.names = .set_row_names(length(columns[[1]])))
}"""


def _r(code: str, *arguments: Any) -> Any:
    """Calls a fixed piece of R code, with none of the caller's conversion rules in force."""
    with robjects.default_converter.context():
        return robjects.r(code)(*arguments)


def _is(value: Any, kind: str) -> bool:
    return kind in tuple(value.rclass)


def _series(vector: Any) -> pd.Series:
    missing = np.array(list(_r("function(x) as.integer(is.na(x))", vector)), dtype=bool)
    if _is(vector, "factor") or isinstance(vector, rinterface.StrSexpVector):
        texts = pd.Series(list(_r("function(x) ifelse(is.na(x), '', enc2utf8(as.character(x)))", vector)), dtype=object)
        if not _is(vector, "factor"):
            return texts.mask(missing, None)
        levels = list(_r("function(x) enc2utf8(levels(x)[!is.na(levels(x))])", vector))
        return pd.Series(pd.Categorical(texts.mask(missing, None), levels, ordered=_is(vector, "ordered")))
    seconds = {"Date": "as.numeric(x) * 86400", "POSIXt": "as.numeric(x)", "difftime": "as.numeric(x, units = 'secs')"}
    kind = next((kind for kind in seconds if _is(vector, kind)), "")
    values = pd.Series(np.array(_r(f"function(x) {seconds.get(kind, 'as.numeric(x)')}", vector))).mask(missing)
    if kind:
        return pd.to_timedelta(values, unit="s") if kind == "difftime" else pd.to_datetime(values, unit="s")
    return values.astype("boolean") if isinstance(vector, rinterface.BoolSexpVector) else values


def from_r_frame(frame: Any) -> pd.DataFrame:
    """An R data frame as a pandas one, with missing values, factor levels and names intact."""
    if not _is(frame, "data.frame"):
        frame = _r("as.data.frame", frame)
    columns = [_r("`[[`", frame, position + 1) for position in range(len(frame))]
    table = pd.concat(
        [
            pd.Series(_items(c), dtype=object) if isinstance(c, rinterface.ListSexpVector) else _series(c)
            for c in columns
        ],
        axis=1,
    )
    table.columns = list(_r("function(x) enc2utf8(names(x))", frame))
    return table


def _items(values: Any) -> list:
    return [to_python(_r("`[[`", values, position + 1)) for position in range(len(values))]


def to_python(value: Any) -> Any:
    """A formula as text, a data frame as a DataFrame, a named numeric vector as a dictionary, others as lists."""
    if value is rinterface.NULL:
        return None
    if _is(value, "formula"):
        return _r("function(x) enc2utf8(deparse1(x))", value)[0]
    if _is(value, "data.frame"):
        return from_r_frame(value)
    if isinstance(value, rinterface.ListSexpVector):
        return _items(value)
    values, names = _series(value).tolist(), _r("names", value)
    is_text = isinstance(value, rinterface.StrSexpVector)
    return values if names is rinterface.NULL or is_text else dict(zip(names, values))


def _vector(column: pd.Series) -> Any:
    if column.dtype.kind in "iub":
        return (robjects.BoolVector if column.dtype.kind == "b" else robjects.IntVector)(column.tolist())
    if column.dtype.kind == "f":
        return _r("function(x) replace(x, is.nan(x), NA)", robjects.FloatVector(column.tolist()))
    if any(isinstance(value, list | tuple) for value in column):
        return rinterface.ListSexpVector([robjects.StrVector(list(value)) for value in column])
    return robjects.StrVector([rinterface.NA_Character if pd.isna(value) else str(value) for value in column])


def to_r_tibble(candidates: pd.DataFrame, env: Any = None) -> Any:
    """The table as an R tibble whose `formula` column holds real formulas in `env`, by default the global one."""
    if not isinstance(candidates, pd.DataFrame):
        raise InputError("`candidates` must be a table, such as `sample_candidate_formulas` returns.")
    formulas = rinterface.NULL
    if "formula" in candidates:
        for text in candidates["formula"]:
            parse(text, "`candidates`")
        formulas = robjects.StrVector([" ".join(text.splitlines()) for text in candidates["formula"]])
    columns = rinterface.ListSexpVector([_vector(column) for _, column in candidates.items()])
    named = _r("stats::setNames", columns, robjects.StrVector(list(map(str, candidates.columns))))
    return _r(_TIBBLE, named, formulas, robjects.globalenv if env is None else env)
