"""All that the R package calls. `call` is the one door, and only plain values pass through it."""

import atexit
import multiprocessing
import re
import warnings
from typing import Any

from joblib.externals.loky import get_reusable_executor

from ..errors import BeamsieveWarning, InputError
from . import commands

_R_WORDS = [
    (r"(?<![Cc]olumn )`X`", "`data`"),
    (r"^`y`", "The response"),
    (r"(?<![Cc]olumn )`y`", "the response"),
    ("`sample_weight`", "`weights`"),
    ("use a classifier", "make it a factor"),
    ("Use a regressor, or give class labels", "Change `family`, or make it a factor"),
    ('`outliers="keep"`', '`outliers = "keep"`'),
    ("make it categorical", "make it a factor"),
    (r"\bsample\(s\)", "row(s)"),
    (r"(?<![`'\w])True\b", "TRUE"),
    (r"(?<![`'\w])False\b", "FALSE"),
    (r"(?<![`'\w])None\b", "NULL"),
    (r"(?<= is )nan\b", "NA"),
    (r"(?<= is )(-?\d+)\.0(?=,)", r"\1"),
    (r"(?<= is )\[(.*)\](?=, but)", r"c(\1)"),
]


def in_r_words(message: str) -> str:
    for pattern, replacement in _R_WORDS:
        message = re.sub(pattern, replacement, message)
    return message


def _condition(problem: BaseException) -> dict[str, Any]:
    own = [kind for kind in type(problem).__mro__ if kind.__module__ == InputError.__module__]
    names = [re.sub("(?<=.)([A-Z])", r"_\1", kind.__name__.removeprefix("Beamsieve")).lower() for kind in own]
    is_expected = bool(own) or isinstance(problem, OSError | ImportError | Warning)
    message = in_r_words(str(problem)) if is_expected else f"Unexpected {type(problem).__name__}: {problem}"
    last = "warning" if isinstance(problem, Warning) else "error"
    return {"classes": [f"beamsieve_{name}" for name in dict.fromkeys([*names, last])], "message": message}


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Run a command. Its warnings and any error come back as data, for R to signal as conditions."""
    reply: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BeamsieveWarning)
        try:
            reply["value"] = getattr(commands, name)(**dict(arguments))  # an empty R list arrives as a list
        except Exception as error:  # an interrupt is no Exception, so it still reaches R
            reply["error"] = _condition(error)
    # A library's notice to programmers is nothing that an R user could act on.
    shown = [w.message for w in caught if not issubclass(w.category, DeprecationWarning | FutureWarning)]
    return reply | {"warnings": [_condition(warning) for warning in shown if isinstance(warning, Warning)]}


def close() -> None:
    """R exits without shutting Python down, which would strand any worker processes."""
    if multiprocessing.active_children():
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
        atexit._run_exitfuncs()
