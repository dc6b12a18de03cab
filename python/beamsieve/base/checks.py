"""Checks of single arguments, with messages that name the argument."""

import math
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from ..errors import InputError, InputTypeError, LimitError, Message, listing


def refuse(name: str, value: object, wanted: Message) -> InputError:
    shown = value.item() if isinstance(value, np.generic) else value
    need = (lambda say: wanted) if isinstance(wanted, str) else wanted
    return InputError(lambda say: f"{say.name(name)} is {say.value(shown)}, but it must be {need(say)}.", name)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def whole(name: str, value: Any, low: int, limit: float = math.inf) -> int:
    if not _is_number(value) or value != int(value) or value < low:
        raise refuse(name, value, f"a whole number, at least {low}")
    if value > limit:
        raise LimitError(f"`{name}` is {int(value):,}, past the limit of {limit:,}.", name)
    return int(value)


def non_negative(name: str, value: Any) -> float:
    if not _is_number(value) or value < 0:
        raise refuse(name, value, "a number, at least 0")
    return float(value)


def proportion(name: str, value: Any) -> float:
    if not _is_number(value) or not 0 < value < 1:
        raise refuse(name, value, "a proportion between 0 and 1; use 0.1 for ten percent")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refuse(name, value, lambda say: f"{say.value(True)} or {say.value(False)}")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str | None]) -> Any:
    if not (value is None or isinstance(value, str)) or value not in options:
        raise refuse(
            name, value, lambda say: "one of " + ", ".join(f'"{o}"' if o else say.value(None) for o in options)
        )
    return value


def texts(name: str, value: Any) -> list[str]:
    """A list of strings, from None, one string or an ordered collection of them."""
    if value is None:
        return []
    if isinstance(value, str):
        return [value]
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        items = list(value)
        if all(isinstance(item, str) for item in items):
            return [str(item) for item in (sorted(items) if isinstance(value, set | frozenset) else items)]
    raise refuse(name, value, "text, with no missing values")


def subset(name: str, value: Any, options: Collection[str]) -> tuple[str, ...]:
    items = texts(name, value)
    if unknown := [item for item in items if item not in options]:
        raise InputError(f"`{name}` holds {listing(unknown)}; the choices are {listing(options, 20)}.", name)
    return tuple(items)


def workers(value: Any) -> int | None:
    """`n_jobs` as joblib takes it."""
    if value is not None and (not _is_number(value) or value != int(value) or value == 0):
        raise refuse("n_jobs", value, "a positive whole number, or -1 for every core")
    return None if value is None else int(value)


def keywords(function: str, given: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    if unknown := [name for name in given if name not in known]:
        others = f" For the rows it takes {listing(known)}." if known else ""
        raise InputTypeError(f"`{function}` has no argument {listing(unknown)}.{others}", unknown[0])
    return given


def settle_seed(name: str, state: Any) -> int:
    """A whole number that reproduces the run, drawn from the generator where one is given."""
    if state is None:
        return int(np.random.randint(2**31 - 1))  # noqa: NPY002 - None means NumPy's global state
    if isinstance(state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(state.bytes(4), "little") >> 1
    return whole(name, state, 0)
