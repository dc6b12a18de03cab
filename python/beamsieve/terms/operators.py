"""The functions that a term may call. Each is one record, and adding a record adds it everywhere."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array
from .tree import Call, Term, affine, children


class Spelling(NamedTuple):
    """The call in each notation, with `{}` for its argument. A comparison or a choice has two.

    The text is pasted in as it is, so anything but a plain call needs brackets around it and around `{}`.
    """

    text: str
    python: str
    r: str
    latex: str
    sympy: Callable[[Any, Any], Any]  # of the module and the argument


class Shape(NamedTuple):
    """A factor g(a * u) that the closed-form search scans for, with the values of a to try."""

    build: Callable[[Term], Term]
    natural: tuple[float, ...]
    by_median: tuple[float, ...] = ()  # over the median size of u
    by_maximum: tuple[float, ...] = ()
    most_columns: int = 9
    one_sided: bool = False  # g(1 / u) is g(u) times a monomial


class Operator(NamedTuple):
    name: str
    value: Callable[..., Array]
    derivative: Callable[[Array, Array], Any]  # given the argument and the value
    spelling: Spelling
    aliases: tuple[str, ...] = ()  # other names in an equation's text
    price: float = 2.0  # nats
    domain: str = "real"  # or "positive", or "unit" for -1 to 1
    can_overflow: bool = False
    # "rate": a dimensionless argument, unless a fitted rate cancels its units. "none": a dimensionless one always.
    # "kept": the result has the argument's units. "any": it has none, whatever the argument's.
    units: str = "rate"
    parity: int = 0  # 1 if even and -1 if odd, where the search is to fix the argument's sign
    is_periodic: bool = False
    is_comparison: bool = False  # written as `left > right`
    is_choice: bool = False  # picks one of the two parts of its argument, a sum that is never added up

    # Constants inside the argument. The kinds say which simple values each may snap to; a "fixed" one is not fitted.
    fits_rate: bool = False  # a bare argument is given a rate to fit
    scale_kind: str = "scale"
    shift_kind: str = ""  # by default a shift is fitted only where there already is one
    is_threshold: bool = False  # allowed by the "threshold" of `fitted_ops`, and not by name in `unary_ops`
    fitted_option: str = ""  # the entry of `fitted_ops` that allows those constants, if not "scale"
    absorbs_scale: bool = False  # scaling the argument only moves the intercept

    # Seeds for the closed-form search.
    shapes: tuple[Shape, ...] = ()
    bends: Callable[[Term, float], Iterable[Term]] = lambda centred, width: ()  # of a column less a knot


def _usual(name: str, numpy: str = "") -> Spelling:
    numpy = numpy or name
    latex = rf"\{numpy}\left({{}}\right)"
    return Spelling(f"{name}({{}})", f"np.{numpy}({{}})", f"{name}({{}})", latex, lambda s, u: getattr(s, name)(u))


def _choice(name: str, numpy: str) -> Operator:
    spelling = Spelling(
        f"{name}({{}}, {{}})",
        f"np.{numpy}({{}}, {{}})",
        f"p{name}({{}}, {{}})",
        rf"\{name}\left({{}},\, {{}}\right)",
        lambda s, pair: getattr(s, name.title())(*pair),
    )
    return Operator(name, getattr(np, numpy), np.equal, spelling, units="kept", is_choice=True, is_threshold=True)


def _call(name: str) -> Callable[[Term], Term]:
    return lambda u: Call(name, u)


_ANGLES = (1.0, 0.5, 2.0, np.pi, 2 * np.pi)
# The search tries seeds in this order, which settles its ties.
_RECORDS = (
    Operator(
        "abs",
        np.abs,
        lambda u, value: np.sign(u),
        _usual("abs")._replace(latex=r"\left|{}\right|", sympy=lambda s, u: s.Abs(u)),
        aliases=("Abs",),
        price=1.0,
        units="kept",
        bends=lambda centred, width: [Call("abs", centred)],
    ),
    Operator(
        "hinge",
        lambda u: np.maximum(u, 0.0),
        lambda u, value: u > 0,
        Spelling(
            "max({}, 0)",
            "np.maximum({}, 0)",
            "pmax({}, 0)",
            r"\max\left({},\, 0\right)",
            lambda s, u: s.Piecewise((u, u > 0), (0, True)),
        ),
        price=1.5,
        units="kept",
        scale_kind="fixed",
        shift_kind="knot",
        is_threshold=True,
        bends=lambda centred, width: [Call("hinge", centred), Call("hinge", affine(centred, -1))],
    ),
    Operator(
        "step",
        lambda u: np.heaviside(u, 0.0),
        lambda u, value: 0.0,
        Spelling(
            "({} > {})",
            "(1.0 * ({} > {}))",
            "as.numeric({} > {})",
            r"\left[{} > {}\right]",
            lambda s, u: s.Piecewise((1, u > 0), (0, True)),
        ),
        units="any",
        is_comparison=True,
        scale_kind="fixed",
        shift_kind="fixed",
        is_threshold=True,
    ),
    Operator(
        "exp",
        np.exp,
        lambda u, value: value,
        _usual("exp"),
        price=1.5,
        can_overflow=True,
        fits_rate=True,
        fitted_option="exp_scaled",
        shapes=(
            Shape(_call("exp"), (), (1.0,)),
            Shape(lambda u: affine(Call("exp", u), 1, -1), (1.0,), (0.3, 2.0)),
            Shape(lambda u: affine(Call("exp", u), 1, 1), (1.0, 2.0), (3.0,), most_columns=4),
        ),
    ),
    Operator(
        "tanh",
        np.tanh,
        lambda u, value: 1 - value * value,
        _usual("tanh"),
        parity=-1,
        fits_rate=True,
        shift_kind="shift",
        shapes=(Shape(_call("tanh"), (1.0,), (1.0,), most_columns=4),),
        bends=lambda centred, width: [Call("tanh", affine(centred, 6 / width))],
    ),
    Operator(
        "log",
        np.log,
        lambda u, value: 1 / u,
        _usual("log"),
        aliases=("ln",),
        price=1.0,
        domain="positive",
        units="none",
        fitted_option="log_shift",
        absorbs_scale=True,
        shapes=(
            Shape(_call("log"), (1.0,), (0.05,), most_columns=3, one_sided=True),
            Shape(lambda u: Call("log", affine(u, 1, 1)), (1.0,), most_columns=3),
        ),
    ),
    Operator(
        "sin",
        np.sin,
        lambda u, value: np.cos(u),
        _usual("sin"),
        parity=-1,
        is_periodic=True,
        fits_rate=True,
        scale_kind="angle",
        shift_kind="shift",
        shapes=(Shape(_call("sin"), _ANGLES, most_columns=3),),
    ),
    Operator(
        "cos",
        np.cos,
        lambda u, value: -np.sin(u),
        _usual("cos"),
        parity=1,
        is_periodic=True,
        fits_rate=True,
        scale_kind="angle",
        shift_kind="shift",
        shapes=(Shape(_call("cos"), _ANGLES, most_columns=3),),
    ),
    Operator(
        "asin",
        np.arcsin,
        lambda u, value: 1 / np.sqrt(np.maximum(1 - u * u, 1e-12)),
        _usual("asin", "arcsin"),
        aliases=("arcsin",),
        price=3.0,
        domain="unit",
    ),
    Operator("atan", np.arctan, lambda u, value: 1 / (1 + u * u), _usual("atan", "arctan"), ("arctan",), price=3.0),
    _choice("min", "minimum"),
    _choice("max", "maximum"),
)
OPERATORS = {operator.name: operator for operator in _RECORDS}
LOG_SCALES = {f"log{base}": 1 / math.log(base) for base in (2, 10)}  # each is this multiple of `log`
WAVES = tuple(operator.name for operator in _RECORDS if operator.is_periodic)


def arguments_of(call: Call) -> list[Term]:
    return children(call.argument) if OPERATORS[call.name].is_choice else [call.argument]
