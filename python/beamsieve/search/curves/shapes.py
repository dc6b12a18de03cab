"""The curves that a factor can be: a plain form, or a response applied to a scale of the column.

Prices are in nats, and say how rare each is among laws. Constants are paid for apart.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array
from ...forms.form import EXPONENT, FIRST, PHASE, SCALE, Form, leaf
from ...forms.template import read_form
from ...table.encoding import Encoding, Feature, Source
from ...terms.tree import Term, reads, substituted

X, Z, U = 0, 1, 2  # the positions of a shape's two columns, and of a response's argument
MOST_PRICE = 5.0  # of a scale and a response together
SLOTS = 3  # constants in a factor; a response's own comes last
_NAMES = Encoding(tuple(map(Source, "xzu")), tuple(map(Feature, range(3))), True)


class Axis(NamedTuple):
    """What the starting values need to know of a column."""

    low: float
    high: float
    least: float  # the smallest size above zero
    places: Array  # quantiles, and where the target is highest and lowest
    frequencies: Array

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def top(self) -> float:
        return max(self.high, -self.low)

    def sizes(self, count: int = 7) -> Array:
        return np.geomspace(max(self.least, 1e-4 * self.top) / 2, 3 * self.top, count)

    def rates(self) -> Array:
        fastest = max(self.width / max(self.places[1] - self.low, 1e-3 * self.width), 20)
        rates = np.geomspace(0.5, fastest, 7) / self.width
        return np.append(-rates, rates[:4])


class Role(NamedTuple):
    """A kind of constant. One with an `edge` stays on one side of it, by being fitted as a logarithm."""

    name: str
    starts: Callable[..., Array]  # of the axes of `columns`
    edge: Callable[..., float] | None = None
    kind: str = ""
    columns: tuple[int, ...] = (X,)


def _zero(axis: Axis) -> float:
    return 0.0


_REACHES = np.array([0.03, 0.15, 0.6, 2.5])
ROLES = {
    "p": Role("exponent", lambda x: np.array([-8, -4, -1.5, -0.6, -0.2, 0.3, 0.7, 1.4, 2.5, 5]), kind=EXPONENT),
    "q": Role("power", lambda x: np.array([-1.5, -0.4, 0.4, 2.5]), kind=EXPONENT),
    "h": Role("exponent", lambda x: np.array([0.6, 1.6, 4]), _zero, EXPONENT),
    "r": Role("rate", Axis.rates, kind=SCALE),
    "k": Role("rate", lambda x: 1 / x.sizes(), _zero, SCALE),
    "g": Role("growth rate", lambda x: np.array([0.4, 1.5, 5]) / x.high, _zero, SCALE),
    "b": Role("slope", lambda x: np.array([-2, -1.2, -0.6, 0.5, 3]) / x.top, kind=SCALE),
    "s": Role("steepness", lambda x: np.array([-20, -7, -3, 3, 7, 20]) / x.width),
    "K": Role("scale", Axis.sizes, _zero, SCALE),
    "A": Role("scale", lambda x: np.geomspace(x.least / 2, x.top * (17 + 3 * x.top / x.width), 8), _zero),
    "c": Role("shift", lambda x: _REACHES * x.width - x.low, lambda x: -x.low, SCALE),
    "d": Role("limit", lambda x: _REACHES * x.width + x.high, lambda x: x.high, SCALE),
    "m": Role("centre", lambda x: x.places),
    "M": Role("centre", lambda x: x.places[::2], _zero),
    "t": Role("knot", lambda x: x.places[1:-3]),
    "w": Role("width", lambda x: np.array([0.04, 0.12, 0.35]) * x.width, _zero),
    "W": Role("log width", lambda x: np.array([0.1, 0.3]) * np.log(x.high / x.least), _zero),
    # A wave that hardly turns would only imitate a polynomial.
    "f": Role("frequency", lambda x: x.frequencies, lambda x: 1 / x.width, SCALE),
    "F": Role("frequency", lambda x: np.arange(1, 16) * 1.5 / x.top**2, lambda x: 1 / x.top**2, SCALE),
    "e": Role("frequency", lambda x: np.arange(-12, 13, 1.5) / x.top, kind=SCALE),
    "G": Role(
        "frequency",
        lambda x, z: np.arange(1, 9) * 5 / x.width / z.width,
        lambda x, z: 4 / x.width / z.width,
        SCALE,
        (X, Z),
    ),
    "o": Role("centre", lambda x: x.places[:9]),
    "O": Role("centre", lambda z: z.places[:9], columns=(Z,)),
    "a": Role("phase", lambda x: np.pi * np.array([-0.25, 0, 0.25, 0.5]), kind=PHASE),
    "L": Role("scale", lambda z: z.sizes(5), _zero, SCALE, (Z,)),
}


class Part(NamedTuple):
    """Its columns must have the trait that it `needs`, as `library.py` defines them."""

    text: str
    price: float
    needs: str = "numbers"


PLAIN = (
    Part("x", 0.0, "any"),
    Part("x^2", 1.0),
    Part("x^3", 1.7),
    Part("sqrt(x)", 1.5, "unsigned"),
    Part("1/x", 0.7, "nonzero"),
    Part("1/x^2", 1.7, "nonzero"),
    Part("log(x)", 1.0, "near 1"),
    Part("x^p", 0.5, "unsigned"),
    Part("exp(r*x)", 0.5),
    Part("exp(g*x) - 1", 2.5, "unsigned"),
    Part("1 + b*x", 1.0, "any"),
    Part("(x - m)^2", 1.0),
    Part("1/(x + c)", 2.0),
    Part("1/(d - x)", 3.0),
    Part("log(x + c)", 2.5),
    Part("(x + c)^q", 3.0),
    Part("(d - x)^q", 4.0),
    Part("max(x - t, 0)", 2.5),
    Part("max(t - x, 0)", 2.5),
    Part("min(x, t)", 2.5),
    Part("sin(f*x)", 2.0),
    Part("cos(f*x)", 2.0),
    Part("sin(f*x + a)", 2.0),
    Part("sin(F*x^2)", 4.0),
    Part("sin(F*x^2 + e*x)", 4.5),
    Part("sin(G*(x - o)*(z - O))", 4.5),
    Part("(x - o)*(z - O)", 2.0),
    Part("min(x, z)", 2.0),
    Part("max(x, z)", 2.0),
    Part("min(x, L*z)", 3.0, "unsigned"),
)
# Each scale is at least 0.
SCALES = (
    Part("k*x", 0.5, "unsigned"),
    Part("A/x", 0.5, "unsigned"),
    Part("(x/K)^2", 1.5),
    Part("(x/K)^h", 1.0, "unsigned"),
    Part("(K/x)^h", 1.0, "unsigned"),
    Part("exp(-s*(x - m))", 0.5),
    Part("((x - m)/w)^2", 0.5),
    Part("(log(x/M)/W)^2", 2.5, "positive"),
    Part("A/(x + c)", 2.0),
    Part("k*(x + c)", 2.0),
    Part("(x/K)^2 + (z/L)^2", 3.0),
)
RESPONSES = (
    Part("exp(-u)", 0.5),
    Part("1/(1 + u)", 0.0),
    Part("1 - exp(-u)", 1.0),
    Part("1/sqrt(1 + u)", 2.5),
    Part("(1 + u)^q", 2.5),
    Part("(1 - exp(-u))^h", 3.0),
    Part("1/(exp(u) - 1)", 3.0),
    Part("(1 - u)^2", 4.0),
    Part("log(1 + u)", 3.0),
    Part("tanh(u)", 3.0),
    Part("atan(u)", 4.5),
    Part("asin(u)", 4.5),
)
_SPELLINGS = {("1/(1 + u)", "A/x"): "x/(x + A)"}
# Pairs that are another shape over again.
_REPEATS = {
    "k*x": ("exp(-u)", "(1 - u)^2"),
    "A/(x + c)": ("1/(1 + u)", "(1 - u)^2"),
    "k*(x + c)": ("exp(-u)", "1/(1 + u)", "(1 + u)^q", "(1 - u)^2", "log(1 + u)", "1/sqrt(1 + u)"),
}


class Shape(NamedTuple):
    scale: Term  # of X and Z
    response: Term | None  # of U
    tree: Term  # the two together
    roles: Mapping[int, Role]  # by slot
    price: float
    needs: str

    @property
    def is_wave(self) -> bool:
        return any(role.name == "frequency" for role in self.roles.values())

    @property
    def is_symmetric(self) -> bool:
        """Whether its two columns can trade places."""
        return Z in reads(self.scale) and len(self.roles) != 1


def _read(text: str) -> Form:
    return read_form(text, _NAMES, {})


def _shape(scale: Part, response: Part | None = None) -> Shape:
    inner = _read(scale.text)
    roles = {slot: ROLES[constant.name] for slot, constant in enumerate(inner.constants)}
    if response is None:
        return Shape(inner.tree, None, inner.tree, roles, scale.price, scale.needs)
    outer = _read(response.text)
    if outer.constants:
        roles[SLOTS - 1] = ROLES[outer.constants[0].name]
    applied = substituted(outer.tree, {FIRST: leaf(SLOTS - 1)})
    spelling = _SPELLINGS.get((response.text, scale.text))
    tree = _read(spelling).tree if spelling else substituted(applied, {U: inner.tree})
    return Shape(inner.tree, applied, tree, roles, scale.price + response.price, scale.needs)


@cache
def shapes() -> tuple[Shape, ...]:
    pairs = ((scale, each) for scale in SCALES for each in RESPONSES if each.text not in _REPEATS.get(scale.text, ()))
    composed = (_shape(*pair) for pair in pairs if pair[0].price + pair[1].price <= MOST_PRICE)
    return (*map(_shape, PLAIN), *composed)
