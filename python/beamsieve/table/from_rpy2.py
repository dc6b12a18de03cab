"""Reads R's values from rpy2 (the `r` extra). Imported only when one arrives."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .r_columns import R_ATTRIBUTES, RAttributes, from_seconds

try:
    import rpy2.rinterface as rinterface
    import rpy2.robjects as robjects
except ImportError as error:
    raise ImportError("`beamsieve.r` needs R and rpy2: install beamsieve with the `r` extra.") from error


def call_r(code: str, *arguments: Any) -> Any:
    """Calls a fixed piece of R code, with none of the caller's conversion rules in force."""
    with robjects.default_converter.context():
        return robjects.r(code)(*arguments)


def _is(value: Any, kind: str) -> bool:
    return kind in tuple(value.rclass)


_R_ATTRIBUTES = """function(x) {
  unit <- if (inherits(x, "difftime")) units(x) else if (inherits(x, "Date")) "days" else "secs"
  is_default <- is.null(attr(x, "contrasts")) && all(getOption("contrasts") == c("contr.treatment", "contr.poly"))
  n_contrasts <- if (is_default || !is.factor(x) || nlevels(x) < 2) -1 else ncol(contrasts(x))
  c(unit, match(NA, levels(x), 0) - 1, n_contrasts)
}"""
# SPSS marks codes as missing by attributes, which haven keeps.
_IS_MISSING = """function(x) {
  plain <- if (is.factor(x)) as.character(x) else as.vector(unclass(x))
  range <- attr(x, "na_range")
  in_range <- if (length(range)) plain >= range[1] & plain <= range[2] else FALSE
  as.integer(is.na(plain) | plain %in% attr(x, "na_values") | in_range)
}"""
_TEXTS = "function(x) enc2utf8(replace(as.character(x), is.na(as.character(x)), ''))"


def _texts(vector: Any) -> list[str]:
    if not call_r("function(x) all(validUTF8(enc2utf8(as.character(x))))", vector)[0]:
        raise InputError(
            "Some text from R is not valid UTF-8. Read it with its encoding, or convert it with iconv().", None
        )
    return list(call_r(_TEXTS, vector))


def _series(vector: Any) -> pd.Series:
    if _is(vector, "POSIXlt"):
        vector = call_r("as.POSIXct", vector)
    if _is(vector, "integer64"):
        whole = np.array(call_r("function(x) as.vector(unclass(x))", vector), dtype=float).view(np.int64)
        return pd.Series(whole, dtype="Int64").mask(whole == np.iinfo(np.int64).min)
    missing = np.array(call_r(_IS_MISSING, vector), dtype=bool)
    if _is(vector, "factor") or isinstance(vector, rinterface.StrSexpVector):
        texts = pd.Series(_texts(vector), dtype=object).mask(missing, None)
        if not _is(vector, "factor"):
            return texts
        levels = _texts(call_r("function(x) levels(x)[!is.na(levels(x))]", vector))
        return pd.Series(pd.Categorical(texts, levels, ordered=_is(vector, "ordered")))
    seconds = {"Date": "as.numeric(x) * 86400", "POSIXt": "as.numeric(x)", "difftime": "as.numeric(x, units = 'secs')"}
    kind = next((kind for kind in seconds if _is(vector, kind)), "")
    values = np.where(missing, np.nan, call_r(f"function(x) {seconds.get(kind, 'as.numeric(unclass(x))')}", vector))
    if kind:
        return from_seconds(values, "duration" if kind == "difftime" else "date")
    return pd.Series(values).astype("boolean" if isinstance(vector, rinterface.BoolSexpVector) else float)


def from_r_vector(vector: Any) -> pd.Series | pd.DataFrame:
    """An R vector with its missing values and levels, or a data frame if it has columns."""
    if call_r("function(x) length(dim(x)) == 2", vector)[0]:
        return from_r_frame(vector)
    series = _series(vector)
    return series.astype("Int64") if _is(vector, "integer") else series


def from_r_frame(frame: Any) -> pd.DataFrame:
    """Turn an R data frame into a pandas one.

    Parameters
    ----------
    frame : R data frame or matrix
        As rpy2 holds it.

    Returns
    -------
    DataFrame
        With missing values, factor levels and names intact.

    Examples
    --------
    >>> from rpy2.robjects import r
    >>> from beamsieve.r import from_r_frame
    >>> from_r_frame(r("data.frame(k = c(1L, NA))"))["k"].tolist()
    [1.0, nan]
    """
    if _is(frame, "Surv"):
        frame = call_r("unclass", frame)
    if not _is(frame, "data.frame"):
        frame = call_r("as.data.frame", frame)
    columns = [call_r("`[[`", frame, position + 1) for position in range(len(frame))]
    table = pd.concat(
        [
            pd.Series(_items(c), dtype=object) if isinstance(c, rinterface.ListSexpVector) else _series(c)
            for c in columns
        ],
        axis=1,
    )
    table.columns = _texts(call_r("names", frame))
    described = {name: call_r(_R_ATTRIBUTES, c) for name, c in zip(table.columns, columns) if call_r("is.object", c)[0]}
    table.attrs[R_ATTRIBUTES] = {name: RAttributes(u, int(na), int(n)) for name, (u, na, n) in described.items()}
    return table


def _items(values: Any) -> list:
    return [to_python(call_r("`[[`", values, position + 1)) for position in range(len(values))]


def to_python(value: Any) -> Any:
    """Turn an R value into a plain Python one.

    Parameters
    ----------
    value : R object
        As rpy2 holds it.

    Returns
    -------
    str, DataFrame, dict, list or None
        A formula as text, a named numeric vector as a dictionary, and other vectors as lists.

    Examples
    --------
    >>> from rpy2.robjects import r
    >>> from beamsieve.r import to_python
    >>> to_python(r("y ~ log(x)"))
    'y ~ log(x)'
    """
    if value is rinterface.NULL:
        return None
    if _is(value, "formula"):
        return call_r("function(x) enc2utf8(deparse1(x))", value)[0]
    if _is(value, "data.frame"):
        return from_r_frame(value)
    if isinstance(value, rinterface.ListSexpVector):
        return _items(value)
    values, names = _series(value).tolist(), call_r("names", value)
    is_text = isinstance(value, rinterface.StrSexpVector)
    return values if names is rinterface.NULL or is_text else dict(zip(names, values))
