"""All that the R package calls. `call` is the one door, and only plain values pass through it."""

import atexit
import multiprocessing
import re
import warnings
from typing import Any

from joblib.externals.loky import get_reusable_executor

from ..errors import BeamsieveWarning, InputError, RWords
from . import commands


def _condition(problem: BaseException) -> dict[str, Any]:
    own = [kind for kind in type(problem).__mro__ if kind.__module__ == InputError.__module__]
    names = [re.sub("(?<=.)([A-Z])", r"_\1", kind.__name__.removeprefix("Beamsieve")).lower() for kind in own]
    last = "warning" if isinstance(problem, Warning) else "error"
    condition: dict[str, Any] = {"classes": [f"beamsieve_{name}" for name in dict.fromkeys([*names, last])]}
    if isinstance(problem, InputError):
        condition |= {"argument": problem.argument and RWords().argument(problem.argument), "column": problem.column}
    if isinstance(problem, InputError | BeamsieveWarning):
        return condition | {"message": problem.in_r}
    if isinstance(problem, OSError) and problem.filename:
        return condition | {
            "message": f"Cannot use the file {str(problem.filename)!r}: {problem.strerror}.",
            "argument": "path",
        }
    is_expected = isinstance(problem, OSError | ImportError | Warning)
    return condition | {"message": str(problem) if is_expected else f"Unexpected {type(problem).__name__}: {problem}"}


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Run a command. Its warnings and any error come back as data, for R to signal as conditions."""
    reply: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BeamsieveWarning)
        try:
            reply["value"] = getattr(commands, name)(**dict(arguments))  # an empty R list arrives as a list
        except Exception as error:  # an interrupt is no Exception, so it still reaches R
            reply["error"] = _condition(error)
            if name.startswith("predict") and getattr(error, "argument", None) == "X":
                reply["error"]["argument"] = "newdata"
    # A library's notice to programmers is nothing that an R user could act on.
    shown = [w.message for w in caught if not issubclass(w.category, DeprecationWarning | FutureWarning)]
    return reply | {"warnings": [_condition(warning) for warning in shown if isinstance(warning, Warning)]}


def close() -> None:
    """R exits without shutting Python down, which would strand any worker processes."""
    if multiprocessing.active_children():
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
        atexit._run_exitfuncs()
