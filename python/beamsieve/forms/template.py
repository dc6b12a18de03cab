"""Reads a form from text, in which every name that is not a column is a constant. Nothing is run as code."""

import re
from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from ..base.limits import MAX_CONSTANTS
from ..errors import InputError, LimitError, Message, listing
from ..rlang import syntax
from ..rlang.syntax import Name, Node
from ..table.encoding import Encoding
from ..terms.parse import Reader
from ..terms.tree import Sum, Term, reads
from .form import FIRST, Constant, Form, leaf

_LEFT_SIDE = re.compile(r"\s*([\w.]+|`[^`]+`)?\s*(?:~|=(?!=))")


class _FormReader(Reader):
    def __init__(self, encoding: Encoding, fixed: Mapping[str, float]) -> None:
        super().__init__(encoding, "template")
        self.constants: dict[str, int] = {}
        self.fixed = fixed

    def term(self, node: Node) -> Term:
        if not isinstance(node, Name) or node.text in self.places or node.text == "pi":
            return super().term(node)
        if node.text in self.fixed:
            return Sum((), self.fixed[node.text])
        return leaf(self.constants.setdefault(node.text, len(self.constants)))


def names_in(text: str) -> set[str]:
    """Every name in the text, whatever it names."""
    tokens = (token.group() for token in syntax.TOKEN.finditer(text[: syntax.MAX_TEXT_LENGTH]))
    return {re.sub(r"\\(.)", r"\1", token[1:-1]) if token.startswith("`") else token for token in tokens}


def read_form(text: str, encoding: Encoding, fixed: Mapping[str, float]) -> Form:
    """The constants come in the order in which the text first names them. The `fixed` ones are numbers."""
    reader = _FormReader(encoding, fixed)
    with np.errstate(all="ignore"):
        tree = reader.term(syntax.parse(text, "template"))
    return Form(tree, tuple(Constant(name, "", 1.0) for name in reader.constants))


def read_template(text: str, encoding: Encoding, fixed: Mapping[str, float]) -> Form:
    """A user's form, with or without a left side, checked for the slips that would pass for constants."""
    left = _LEFT_SIDE.match(text)
    form = read_form(right := text[left.end() :] if left else text, encoding, fixed)
    columns, names, written = [s.name for s in encoding.sources], [c.name for c in form.constants], names_in(right)
    unread = {column.lower(): column for column in columns if column not in written}

    def refuse(problem: Message) -> NoReturn:
        raise InputError(problem, "template")

    if left and (target := (left[1] or "").strip("`")) in (*columns, *names):
        refuse(f"The left side of `template` must be the target, but `{target}` is a column or a constant.")
    if misspelt := [name for name in names if len(name) > 1 and name.lower() in unread]:
        refuse(
            f"`template` has `{misspelt[0]}`, but the column is `{unread[misspelt[0].lower()]}`. If it is meant to be "
            "a constant, give it another name."
        )
    if not form.features:
        refuse(
            lambda say: (
                f"`template` reads no column: it names {listing(names) or 'nothing'}, and {say.name('X')} has "
                f"{listing(columns)}."
            )
        )
    if unused := [name for index, name in enumerate(names) if FIRST + index not in reads(form.tree)]:
        refuse(f"In `template`, {listing(unused)} cancels out, so it cannot be fitted.")
    if unknown := [name for name in fixed if name not in written or name in columns]:
        raise InputError(f"`bounds` names {listing(unknown)}, which is no constant of `template`.", "bounds")
    if not names:
        refuse("`template` has no constant to fit: every name in it is a column or is fixed.")
    if len(names) > MAX_CONSTANTS:
        raise LimitError(f"`template` has {len(names)} constants, past the limit of {MAX_CONSTANTS}.", "template")
    return form
