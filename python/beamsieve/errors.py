"""Errors and warnings. In R each arrives as a condition class of the same name in snake case."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType


class InputError(ValueError):
    """An argument or column cannot be used; the message names it."""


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


def warn(message: str, category: type[BeamsieveWarning]) -> None:
    """Warn at the first line outside this package."""
    if _is_quiet.get():
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(items: Iterable[object], most: int = 10, mark: str = "`") -> str:
    """Items for a message, cut short after `most`."""
    texts = [f"{mark}{item}{mark}" for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
