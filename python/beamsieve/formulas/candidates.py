"""The forms in which candidates arrive: a table, formulas, or lists of terms."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import pandas as pd

from ..base import checks
from ..errors import InputError
from ..rlang.expand import expand
from ..rlang.syntax import Apply, Chain, Keyword, Name, Node, Number, Paren, Text, Unary, parse
from ..table.containers import library_of

_ARGUMENT = "candidates"
_NOT_SINGLE = frozenset(["+", "-", "*", "/", "^", "%in%", "~"])


def from_r(value: Any) -> Any:
    """Plain Python values for an rpy2 object; anything else is returned as it is."""
    if library_of(value) != "rpy2":
        return value
    from ..table.from_rpy2 import to_python

    return to_python(value)


def is_single_term(node: Node) -> bool:
    """Whether a formula would take the expression as exactly one term."""
    if isinstance(node, Chain):
        if node.operators[0] == ":":
            return all(map(is_single_term, node.operands))
        return _NOT_SINGLE.isdisjoint(node.operators)
    if isinstance(node, Paren):
        return is_single_term(node.inner)
    if isinstance(node, Unary):
        return node.operator == "!"
    return not isinstance(node, Number | Text | Keyword) and node != Name(".")


def is_loose(node: Node) -> bool:
    """Whether the term binds less tightly than `+`, as `age > 60` does, and so needs brackets in a sum."""
    return isinstance(node, Unary) or (isinstance(node, Chain) and node.operators[0][0] in "|&=!<>")


@lru_cache(maxsize=1 << 16)
def _labels(text: str) -> tuple[str, ...]:
    """The terms that one entry stands for: itself as written, or its expansion."""
    node = parse(text, _ARGUMENT)
    if is_single_term(node) and not (isinstance(node, Apply) and node.function == Name("offset")):
        return (text.strip(),)
    return tuple(expand(text, _ARGUMENT).labels)


def entries(candidates: Any) -> list[str | list[str]]:
    """Each candidate as formula text or as a list of terms."""
    candidates = from_r(candidates)
    if isinstance(candidates, pd.DataFrame):
        column = next((name for name in ("terms", "formula") if name in candidates), None)
        if column is None:
            raise InputError("`candidates` is a table with neither a `terms` nor a `formula` column.", "candidates")
        # Lists do not survive a trip through CSV, but the formulas do.
        is_flattened = "formula" in candidates and any(isinstance(terms, str) for terms in candidates[column][:1])
        candidates = candidates["formula" if is_flattened else column]
    if isinstance(candidates, str):
        candidates = [candidates]
    if not isinstance(candidates, Iterable) or isinstance(candidates, Mapping):
        raise checks.refuse("candidates", candidates, "a table of candidates, formulas or lists of terms")
    found: list[str | list[str]] = []
    for entry in candidates:
        entry = entry if isinstance(entry, str | list) else from_r(entry)
        if entry is None:
            raise checks.refuse("candidates", entry, "free of missing entries")
        found.append(entry if isinstance(entry, str) else checks.texts("candidates", entry))
    if not found:
        raise InputError("`candidates` is empty.", "candidates")
    return found


def term_lists(candidates: Any) -> list[list[str]]:
    return [
        list(_labels(entry)) if isinstance(entry, str) else [label for text in entry for label in _labels(text)]
        for entry in entries(candidates)
    ]


def formula_texts(candidates: Any) -> list[str]:
    is_table = isinstance(candidates, pd.DataFrame) and "formula" in candidates
    found = entries(candidates["formula"].tolist() if is_table else candidates)
    if not all(isinstance(entry, str) for entry in found):
        raise InputError(
            "`candidates` must be formulas with a response, or a table with a `formula` column.", "candidates"
        )
    return list(map(str, found))


def formula_text(response: str | None, terms: Iterable[str]) -> str:
    return f"{response + ' ' if response else ''}~ {' + '.join(terms) or '1'}"
