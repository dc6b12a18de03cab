"""The equation as standalone Python and R functions, and its terms for an R formula.

Column names and levels appear only inside string literals or backticks, never as code or in comments.
"""

import keyword
from collections.abc import Mapping

from .. import checks
from ..formulas.deparse import backtick, quote
from ..model import Model
from ..table.encoding import Encoding, Source
from ..terms.render import Notation, shortest
from ..terms.tree import Column, Term
from .text import right_sides


class Exact(Notation):
    """Numbers at full precision."""

    def number(self, value: float) -> str:
        return shortest(value)

    def coefficient(self, size: float, digits: int) -> str:
        return shortest(size)


class Python(Exact):
    def __init__(self, encoding: Encoding) -> None:
        super().__init__(encoding)
        self.places = {source.name: place for place, source in enumerate(encoding.sources)}

    def name(self, source: Source) -> str:
        return f"data[{source.name!r}]" if self.encoding.is_named else f"data.iloc[:, {self.places[source.name]}]"

    def level(self, source: Source, level: int) -> str:
        if source.kind == "boolean":
            return f"(1.0 * (number({self.name(source)}, 0) == 1))"
        return f"(1.0 * (label({self.name(source)}) == {source.levels[level]!r}))"

    def missing(self, source: Source) -> str:
        if source.kind == "factor":
            return f"(1.0 * (label({self.name(source)}) == ''))"
        return f"(1.0 * {self.name(source)}.isna().to_numpy())"

    def value(self, source: Source) -> str:
        text = self.name(source)
        if source.kind == "date":
            text = f"(pd.to_datetime({text}, utc=True) - pd.Timestamp({source.origin!r}, tz='UTC'))"
        if source.kind in ("date", "duration"):
            text = f"pd.to_timedelta({text}) / pd.Timedelta(days=1)"
        return f"number({text}, {shortest(source.fill or 0)})"

    def call(self, name: str, argument: str) -> str:
        return f"np.maximum({argument}, 0)" if name == "hinge" else f"np.{name.replace('asin', 'arcsin')}({argument})"

    def exceeds(self, left: str, right: str) -> str:
        return f"(1.0 * ({left} > {right}))"

    def raised(self, base: str, exponent: float) -> str:
        return f"{base}**{shortest(exponent)}"


_PYTHON_HELPERS = {
    "number(": """
    def number(column, fill):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.isnan(values), fill, values)
""",
    "label(": """
    def label(column):
        whole = [int(v) if isinstance(v, float) and v.is_integer() else v for v in column]
        return np.array(["" if pd.isna(v) else str(v).strip() for v in whole], dtype=object)
""",
}
_PYTHON_RESULTS = {
    "poisson": "np.exp(linear)",
    "binomial": "np.exp(-np.logaddexp(0, -linear))",
    "multinomial": "np.exp(linear - np.logaddexp.reduce(linear, axis=1, keepdims=True))",
}
_OFFSETS = {
    "": ("", ""),
    "offset": (", offset", " + offset"),
    "exposure": (", exposure=1", " + log(exposure)"),
}
_RETURNS = {
    "cox": "the log relative hazard",
    "binomial": "the probability of the second class",
    "multinomial": "a probability for each class",
}


def python_function(model: Model, name: str) -> str:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise checks.refuse("name", name, "a Python identifier")
    parameter, shift = _OFFSETS[model.offset_name]
    sides = [f"np.zeros(len(data)) + {side}" for side in right_sides(model, Python(model.encoding), 17)]
    linear = (
        sides[0] if len(sides) == 1 else "np.column_stack([\n" + "".join(f"        {s},\n" for s in sides) + "    ])"
    )
    helpers = "".join(source for call, source in _PYTHON_HELPERS.items() if call in linear)
    return (
        f"def {name}(data{parameter}):\n"
        f'    """For each row, {_RETURNS.get(model.family, "the expected value")}."""\n'
        f"    import numpy as np\n    import pandas as pd\n{helpers}\n"
        "    data = pd.DataFrame(data)\n"
        f"    linear = {linear}{shift.replace('log', 'np.log')}\n"
        f"    return {_PYTHON_RESULTS.get(model.family, 'linear')}\n"
    )


class R(Exact):
    """Base R. `expressions` gives the R code of any column that is not simply its name."""

    def __init__(self, encoding: Encoding, expressions: Mapping[str, str] | None = None) -> None:
        super().__init__(encoding)
        self.expressions = expressions or {}

    def name(self, source: Source) -> str:
        return self.expressions.get(source.name) or backtick(source.name)

    def level(self, source: Source, level: int) -> str:
        if source.kind == "boolean":
            return f"as.numeric({self.name(source)} %in% TRUE)"
        return f"as.numeric(trimws({self.name(source)}) %in% {quote(source.levels[level])})"

    def missing(self, source: Source) -> str:
        if source.kind == "factor":
            return f'as.numeric(trimws({self.name(source)}) %in% c(NA, ""))'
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

    def call(self, name: str, argument: str) -> str:
        return f"pmax({argument}, 0)" if name == "hinge" else f"{name}({argument})"

    def exceeds(self, left: str, right: str) -> str:
        return f"as.numeric({left} > {right})"


class RFunction(R):
    def name(self, source: Source) -> str:
        return f"data[[{quote(source.name)}]]"

    def value(self, source: Source) -> str:
        is_plain = source.kind == "number"
        return f"number({self.name(source) if is_plain else self.numeric(source)}, {shortest(source.fill or 0)})"


def r_formula_terms(model: Model, expressions: Mapping[str, str]) -> list[str]:
    """One R formula term for each printed term, each giving one numeric column."""
    notation = R(model.encoding, expressions)

    def protected(term: Term) -> str:
        code = notation.inside(term)
        return code if isinstance(term, Column) else f"I({code})"

    return [protected(term) for term in model.terms]


_R_RESULTS = {
    "poisson": "exp(linear)",
    "binomial": "1 / (1 + exp(-linear))",
    "multinomial": "odds <- exp(linear - apply(linear, 1, max))\n  odds / rowSums(odds)",
}


def r_function(model: Model, name: str) -> str:
    if not isinstance(name, str) or not name:
        raise checks.refuse("name", name, "a name for the function")
    parameter, shift = _OFFSETS[model.offset_name]
    sides = [f"numeric(nrow(data)) + {side}" for side in right_sides(model, RFunction(model.encoding), 17)]
    linear = sides[0]
    if model.classes is not None and len(sides) > 1:
        columns = ",\n".join(f"    {quote(str(label))} = {side}" for label, side in zip(model.classes, sides))
        linear = f"cbind(\n{columns}\n  )"
    needed = ", ".join(quote(model.encoding.sources[position].name) for position in model.sources)
    naming = "" if model.encoding.is_named else '  names(data) <- paste0("x", seq_along(data) - 1)\n'
    return (
        f"# For each row, {_RETURNS.get(model.family, 'the expected value')}.\n"
        f"{backtick(name)} <- function(data{parameter.replace('=', ' = ')}) {{\n"
        f"  data <- as.data.frame(data, optional = TRUE)\n{naming}"
        f"  stopifnot(c({needed}) %in% names(data))\n"
        "  number <- function(column, fill) ifelse(is.na(column), fill, as.numeric(column))\n"
        f"  linear <- {linear}{shift}\n"
        f"  {_R_RESULTS.get(model.family, 'linear')}\n}}\n"
    )
