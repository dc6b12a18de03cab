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
    """Input is past a documented limit of size or nesting.

    Examples
    --------
    >>> import beamsieve as bs
    >>> bs.sample_candidate_formulas(["age"], n=10**8)
    Traceback (most recent call last):
    beamsieve.errors.LimitError: `n` is 100,000,000, past the limit of 10,000,000.
    """


class ParseError(InputError):
    """Text is not a valid term, formula or equation.

    Examples
    --------
    >>> import beamsieve as bs
    >>> bs.sample_candidate_formulas(["log(age"])
    Traceback (most recent call last):
    beamsieve.errors.ParseError: Cannot read `predictors`: it ends too early ...
    """


class ModelFileError(InputError):
    """A saved model is damaged or comes from a newer release.

    Examples
    --------
    >>> import beamsieve as bs
    >>> import os
    >>> bs.load(os.devnull)
    Traceback (most recent call last):
    beamsieve.errors.ModelFileError: The file ... is damaged: ...
    """


class BeamsieveWarning(UserWarning):
    """Base class of the package's warnings.

    Examples
    --------
    >>> import warnings, beamsieve as bs
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", bs.BeamsieveWarning)
    ...     bs.sample_candidate_formulas(["age"], n=2)
    Traceback (most recent call last):
    beamsieve.errors.SamplingWarning: ...
    """

    def __init__(self, message: Message) -> None:
        in_python, self.in_r = _wordings(message)
        super().__init__(in_python)


class NoDiscoveriesWarning(BeamsieveWarning):
    """No column or term passed a test.

    Examples
    --------
    >>> import warnings, beamsieve as bs
    >>> X = [[k] for k in range(1, 41)]
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", bs.NoDiscoveriesWarning)
    ...     bs.BeamFeatRegressor().fit(X, [0, 1] * 20)
    Traceback (most recent call last):
    beamsieve.errors.NoDiscoveriesWarning: No column was certified ...
    """


class DependenceWarning(BeamsieveWarning):
    """Rows look dependent, or groups are too few to test, so there is no guarantee.

    Examples
    --------
    >>> import warnings, beamsieve as bs
    >>> X = [[k] for k in range(1, 41)]
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", bs.DependenceWarning)
    ...     bs.screen_equation("x0", X, [k // 5 * 3 % 8 + k % 2 / 9 for k in range(40)])
    Traceback (most recent call last):
    beamsieve.errors.DependenceWarning: Neighbouring rows are alike, ...
    """


class DataWarning(BeamsieveWarning):
    """Rows, columns or values were left out, merged or filled in.

    Examples
    --------
    >>> import warnings, beamsieve as bs
    >>> X = [[k] for k in range(1, 41)]
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", bs.DataWarning)
    ...     bs.BeamFeatRegressor().fit(X, [None, *range(39)])
    Traceback (most recent call last):
    beamsieve.errors.DataWarning: Dropped 1 row(s) with a missing target.
    """


class ExtrapolationWarning(BeamsieveWarning):
    """New rows lie outside a term's domain or far beyond its training range.

    Examples
    --------
    >>> import warnings, beamsieve as bs
    >>> X = [[k] for k in range(1, 41)]
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", bs.ExtrapolationWarning)
    ...     bs.BeamFeatRegressor().fit(X, range(40)).predict([[500]])
    Traceback (most recent call last):
    beamsieve.errors.ExtrapolationWarning: Far beyond the training range of x0 in 1 row(s).
    """


class SeparationWarning(BeamsieveWarning):
    """A term separates the outcomes, so the data do not bound its coefficient.

    Examples
    --------
    >>> import warnings, beamsieve as bs
    >>> X = [[k] for k in range(1, 41)]
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", bs.SeparationWarning)
    ...     bs.BeamFeatClassifier(required="x0").fit(X, [0] * 20 + [1] * 20)
    Traceback (most recent call last):
    beamsieve.errors.SeparationWarning: The outcomes are separated by x0...
    """


class SamplingWarning(BeamsieveWarning):
    """Fewer formulas were found than asked for.

    Examples
    --------
    >>> import warnings, beamsieve as bs
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", bs.SamplingWarning)
    ...     bs.sample_candidate_formulas(["age"], n=2)
    Traceback (most recent call last):
    beamsieve.errors.SamplingWarning: Found only 1 of 2 formulas ...
    """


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
