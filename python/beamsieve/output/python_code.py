"""The equation as a standalone Python function."""

import keyword

from ..base import checks
from ..model import Model
from ..table.encoding import Source
from ..terms.render import shortest
from .code import Exact, helpers_called, offset_parameter, returned
from .text import offset_text, right_sides


class Python(Exact):
    language = "python"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.places = {source.name: place for place, source in enumerate(model.encoding.sources)}

    def name(self, source: Source) -> str:
        return f"column({source.name!r}, {self.places[source.name]})"

    def level(self, source: Source, level: int) -> str:
        if source.kind == "boolean":
            return f"(1.0 * (number({self.name(source)}, 0) == 1))"
        return f"(1.0 * (label({self.name(source)}) == {source.levels[level]!r}))"

    def missing(self, source: Source) -> str:
        if source.kind == "factor":
            return f"(1.0 * (label({self.name(source)}) == ''))"
        if source.kind == "number":
            return f"(1.0 * np.isnan(number({self.name(source)}, np.nan)))"
        return f"(1.0 * {self.name(source)}.isna().to_numpy())"

    def value(self, source: Source) -> str:
        text = self.name(source)
        if source.kind in ("date", "duration"):
            text = f"days({text}, {source.origin!r})" if source.origin else f"days({text})"
        return f"number({text}, {shortest(source.fill or 0)})"

    def root(self, argument: str) -> str:
        return f"np.sqrt({argument})"

    def raised(self, base: str, exponent: float) -> str:
        return f"{base}**{shortest(exponent)}"


_HELPERS = {
    "number(": """
    def number(column, fill):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.isnan(values) | (values == -(2**31)), fill, values)  # R's missing integer
""",
    "label(": """
    def label(column):
        whole = [int(v) if pd.api.types.is_float(v) and v.is_integer() else v for v in column]
        texts = [v.decode() if isinstance(v, bytes) else v for v in whole]
        return np.array(["" if pd.isna(v) else str(v).strip() for v in texts], dtype=object)
""",
    "days(": """
    def days(column, origin=None):
        codes, values = pd.factorize(column)
        if origin:
            moments = [pd.Timestamp(v.start_time if isinstance(v, pd.Period) else v).to_datetime64() for v in values]
            values = np.array(moments, "M8[us]") - np.datetime64(origin)
        return pd.Series(np.array([*values, None], "m8[us]")[codes] / np.timedelta64(1, "D"))
""",
    "defined(": """
    def defined(values, otherwise=np.nan):
        return np.where(np.isfinite(values), values, otherwise)
""",
}
_BY_NAME = """
    has_labels = hasattr(data, "columns") or isinstance(data, dict)

    def column(name, place):
        is_numbered = list(data) == [str(k) for k in range(data.shape[1])]
        return data.iloc[:, place] if is_numbered and not (has_labels and name in data) else data[name]
"""
_BY_PLACE = """
    def column(name, place):
        return data[name] if name in data else data[name[1:]] if name[1:] in data else data.iloc[:, place]
"""
_TABLE = """
    if hasattr(data, "get_columns"):  # polars
        data = {series.name: series.to_list() for series in data.get_columns()}
    data = pd.DataFrame(data.to_pandas() if hasattr(data, "to_pandas") else data)
    data = data.set_axis([str(name) for name in data.columns], axis=1)
"""


def python_function(model: Model, name: str) -> str:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise checks.refuse("name", name, "a Python identifier")
    sides = [f"np.zeros(len(data)) + {side}" for side in right_sides(model, Python(model), 17)]
    linear = (
        sides[0] if len(sides) == 1 else "np.column_stack([\n" + "".join(f"        {s},\n" for s in sides) + "    ])"
    )
    helpers = _BY_NAME if model.encoding.is_named else _BY_PLACE
    helpers += helpers_called(_HELPERS, linear)
    supporting = f"    supporting = {model.supporting!a}  # not certified\n" if model.supporting else ""
    return (
        f"def {name}(data{offset_parameter(model)}):\n"
        f'    """{returned(model)}"""\n'
        f"    import numpy as np\n    import pandas as pd\n{helpers}{_TABLE}"
        f"{supporting}    linear = {linear}{offset_text(model, f'np.asarray({model.offset_name})', 'np.log')}\n"
        f"    return {model.family.python_mean}\n"
    )
