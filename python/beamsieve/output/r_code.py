"""The equation as a standalone R function, and its terms for an R formula."""

from collections.abc import Mapping

from ..base import checks
from ..model import Model
from ..rlang.deparse import backtick, number_text, quote
from ..table.encoding import Source
from ..terms.render import shortest
from ..terms.tree import Column, Term
from .code import Exact, helpers_called, offset_parameter, returned
from .text import offset_text, right_sides

# By default, trimws() would leave a non-breaking space.
ANY_SPACE = r"[\h\v]"


def _spellings(level: str) -> str:
    """The level, and how R would write it if it arrived as a logical or a number."""
    is_whole = level.isascii() and level.isdigit() and not level.startswith("0") and len(level) < 16
    other = number_text(float(level)) if is_whole else {"True": "TRUE", "False": "FALSE"}.get(level, level)
    return quote(level) if other == level else f"c({quote(level)}, {quote(other)})"


class R(Exact):
    """Base R. `expressions` gives the R code of any column that is not simply its name."""

    language = "r"

    def __init__(self, model: Model, expressions: Mapping[str, str] | None = None) -> None:
        super().__init__(model)
        self.expressions = expressions or {}

    def name(self, source: Source) -> str:
        return self.expressions.get(source.name) or backtick(source.name)

    def label(self, source: Source) -> str:
        return f"trimws({self.name(source)}, whitespace = {quote(ANY_SPACE)})"

    def level(self, source: Source, level: int) -> str:
        if source.kind == "boolean":
            return f"as.numeric({self.name(source)} %in% TRUE)"
        return f"as.numeric({self.label(source)} %in% {_spellings(source.levels[level])})"

    def missing(self, source: Source) -> str:
        if source.kind == "factor":
            return f'as.numeric({self.label(source)} %in% c(NA, ""))'
        return f"as.numeric(is.na({self.name(source)}))"

    def numeric(self, source: Source) -> str:
        text = self.name(source)
        if source.kind == "date":
            text = f'difftime(as.POSIXct({text}), as.POSIXct({quote(source.origin)}, tz = "UTC"))'
        return f'as.numeric({text}, units = "days")' if source.kind in ("date", "duration") else text

    def filled(self, source: Source) -> str:
        return f"ifelse(is.na({self.name(source)}), {shortest(source.fill or 0)}, {self.numeric(source)})"

    def value(self, source: Source) -> str:
        return self.filled(source) if source.had_missing else self.numeric(source)


class RFunction(R):
    def name(self, source: Source) -> str:
        return f"column({quote(source.name)}, {quote(source.kind)})"

    def value(self, source: Source) -> str:
        return f"number({self.numeric(source)}, {shortest(source.fill or 0)})"


def r_formula_terms(model: Model, expressions: Mapping[str, str]) -> list[str]:
    """One R formula term for each printed term, each giving one numeric column."""
    notation = R(model, expressions)

    def protected(term: Term) -> str:
        code = notation.inside(term)
        return code if isinstance(term, Column) else f"I({code})"

    return [protected(term) for term in model.terms]


_COLUMN = """  column <- function(name, kind) {
    x <- data[[name]]
    if (is.null(x)) stop("The data have no column `", name, "`.")
    if (inherits(x, "integer64")) x <- as.numeric(bit64::as.integer64(x))
    if (inherits(x, "haven_labelled")) x <- haven::zap_labels(x)
    is_right <- switch(kind,
      factor = TRUE, date = inherits(x, c("Date", "POSIXt")), duration = inherits(x, "difftime"),
      is.numeric(x) || is.logical(x)
    )
    if (!is_right && !all(is.na(x))) stop("Column `", name, "` held ", kind, "s in training, but now does not.")
    if (is_right) x else rep(NA_real_, length(x))
  }
"""
_HELPERS = {
    "column(": _COLUMN,
    "number(": "  number <- function(values, fill) ifelse(is.na(values), fill, as.numeric(values))\n",
    "defined(": "  defined <- function(values, otherwise = NA) ifelse(is.finite(values), values, otherwise)\n",
}


def r_function(model: Model, name: str) -> str:
    if not isinstance(name, str) or not name:
        raise checks.refuse("name", name, "a name for the function")
    sides = [f"numeric(nrow(data)) + {side}" for side in right_sides(model, RFunction(model), 17)]
    linear = sides[0]
    if model.classes is not None and len(sides) > 1:
        columns = ",\n".join(f"    {quote(str(label))} = {side}" for label, side in zip(model.classes, sides))
        linear = f"cbind(\n{columns}\n  )"
    naming = ""
    if not model.encoding.is_named:
        needed = ", ".join(quote(model.encoding.sources[position].name) for position in model.sources)
        naming = f'  if (!all(c({needed}) %in% names(data))) names(data) <- paste0("x", seq_along(data) - 1)\n'
    quoted = ", ".join(map(quote, model.supporting))
    supporting = quoted and f"  supporting <- c({quoted}) # not certified\n"
    return (
        f"# {returned(model)}\n"
        f"{backtick(name)} <- function(data{offset_parameter(model).replace('=', ' = ')}) {{\n"
        f"  data <- as.data.frame(data, optional = TRUE)\n{naming}"
        f"{helpers_called(_HELPERS, linear)}"
        f"{supporting}  linear <- {linear}{offset_text(model, model.offset_name)}\n"
        f"  {model.family.r_mean}\n}}\n"
    )
