"""Reads a form from text, in which every name that is not a column is a constant. Nothing is run as code."""

import re

import numpy as np

from ..base.limits import MAX_CONSTANTS
from ..errors import InputError, LimitError, listing
from ..rlang import syntax
from ..rlang.deparse import deparse
from ..rlang.syntax import Name, Node
from ..table.encoding import Encoding
from ..terms.parse import Reader
from ..terms.tree import Term, reads
from .form import FIRST, Constant, Form, leaf

_LEFT_SIDE = re.compile(r"\s*([\w.]+|`[^`]+`)?\s*(?:~|=(?!=))")


class _FormReader(Reader):
    def __init__(self, encoding: Encoding) -> None:
        super().__init__(encoding, "template")
        self.constants: dict[str, int] = {}

    def term(self, node: Node) -> Term:
        if isinstance(node, Name) and node.text not in self.places and node.text != "pi":
            return leaf(self.constants.setdefault(node.text, len(self.constants)))
        return super().term(node)


def read_form(text: str, encoding: Encoding, needs_constant: bool = True) -> Form:
    """The constants come in the order in which the text first names them."""
    reader, left = _FormReader(encoding), _LEFT_SIDE.match(text)
    node = syntax.parse(text[left.end() :] if left else text, "template")
    with np.errstate(all="ignore"):
        tree = reader.term(node)
    if left and (target := (left[1] or "").strip("`")) in reader.constants:
        raise InputError(f"`template` has the target `{target}` on both sides.", "template")
    form = Form(tree, tuple(Constant(name, "", 1.0) for name in reader.constants))
    if not form.features:
        raise InputError(
            lambda say: (
                f"`template` reads no column: {deparse(node)[:80]} names {listing(reader.constants) or 'none'}, "
                f"and {say.name('X')} has {listing(reader.places)}."
            ),
            "template",
        )
    if unused := [name for name, index in reader.constants.items() if FIRST + index not in reads(tree)]:
        raise InputError(f"In `template`, {listing(unused)} cancels out, so it cannot be fitted.", "template")
    if needs_constant and not form.constants:
        raise InputError("`template` has no constant to fit: every name in it is a column.", "template")
    if len(form.constants) > MAX_CONSTANTS:
        raise LimitError(
            f"`template` has {len(form.constants)} constants, past the limit of {MAX_CONSTANTS}.", "template"
        )
    return form
