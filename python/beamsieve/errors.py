"""Errors and warnings. In R each arrives as a condition class of the same name in snake case."""

import math
import os
import reprlib
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple


class Place(NamedTuple):
    """An argument, or a column of one."""

    argument: str
    column: str | None = None


class PythonWords:
    """The parts of a message that differ between the languages."""

    def argument(self, name: str) -> str:
        return name

    def name(self, argument: str, column: str | None = None) -> str:
        return f"`{self.argument(argument)}`" if column is None else f"column `{column}`"

    def value(self, value: Any) -> str:
        return reprlib.repr(value)

    def either(self, in_python: str, in_r: str) -> str:
        return in_python


class RWords(PythonWords):
    def argument(self, name: str) -> str:
        return {"X": "data", "y": "formula", "sample_weight": "weights"}.get(name, name)

    def name(self, argument: str, column: str | None = None) -> str:
        return "the response" if (argument, column) == ("y", None) else super().name(argument, column)

    def value(self, value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"c({', '.join([*map(self.value, value[:6]), *['...'] * (len(value) > 6)])})"
        if isinstance(value, bool) or value is None:
            return {True: "TRUE", False: "FALSE", None: "NULL"}[value]
        if isinstance(value, float):
            return "NA" if math.isnan(value) else f"{value:.15g}".replace("inf", "Inf")
        if isinstance(value, dict) and "object" in value:
            return f"a {value['object']}"
        return f'"{reprlib.repr(value)[1:-1]}"' if isinstance(value, str) else super().value(value)

    def either(self, in_python: str, in_r: str) -> str:
        return in_r


# A message is plain text or, if the languages word it differently, a function of their words.
Message = str | Callable[[PythonWords], str]


def _wordings(message: Message) -> list[str]:
    if isinstance(message, str):
        return [message, message]
    return [text[:1].upper() + text[1:] for text in (message(PythonWords()), message(RWords()))]


class InputError(ValueError):
    """An argument or column cannot be used.

    Attributes
    ----------
    argument : str or None
        The argument at fault, such as "X" or "target_fdr".
    column : str or None
        The column at fault, if the argument is a table.

    Examples
    --------
    >>> import beamsieve as bs
    >>> try:
    ...     bs.sample_candidate_formulas(["age"], n=0)
    ... except bs.InputError as error:
    ...     print(error.argument)
    n
    """

    def __init__(self, message: Message, argument: str | None = None, column: str | None = None) -> None:
        in_python, self.in_r = _wordings(message)
        self.argument, self.column = argument, column
        super().__init__(in_python)


class InputTypeError(InputError, TypeError):
    """An argument or column holds the wrong kind of object."""


class LimitError(InputError):
    """Input is past a documented limit of size or nesting."""


class ParseError(InputError):
    """Text is not a valid term, formula or equation."""


class ModelFileError(InputError):
    """A saved model is damaged or comes from a newer release."""


class BeamsieveWarning(UserWarning):
    """Base class of the package's warnings."""

    def __init__(self, message: Message) -> None:
        in_python, self.in_r = _wordings(message)
        super().__init__(in_python)


class NoDiscoveriesWarning(BeamsieveWarning):
    """No term passed a test."""


class DependenceWarning(BeamsieveWarning):
    """Rows look dependent, so the guarantee is withdrawn."""


class DataWarning(BeamsieveWarning):
    """Rows, columns or values were left out, merged or filled in."""


class ExtrapolationWarning(BeamsieveWarning):
    """New rows lie outside a term's domain or far beyond its training range."""


class SeparationWarning(BeamsieveWarning):
    """A term separates the outcomes, so the data do not bound its coefficient."""


class SamplingWarning(BeamsieveWarning):
    """Fewer formulas were found than asked for."""


_is_quiet = ContextVar("is_quiet", default=False)


@contextmanager
def quietly() -> Iterator[None]:
    """Silences the package's warnings in this thread. `warnings.catch_warnings` would act on all threads."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def warn(message: Message, category: type[BeamsieveWarning]) -> None:
    """Warn at the first line outside this package."""
    if _is_quiet.get():
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
        frame, level = frame.f_back, level + 1
    warnings.warn(category(message), stacklevel=level)


def listing(items: Iterable[object], most: int = 10, mark: str = "`") -> str:
    """Items for a message, cut short after `most`."""
    texts = [f"{mark}{item}{mark}" for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
