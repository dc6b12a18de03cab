"""Keeps out of saved models whatever prediction and the printed reports do not need."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ..model import REPORTS, Model
from ..rlang.deparse import backtick
from ..rlang.syntax import TOKEN
from ..table.encoding import Source, fingerprint
from ..terms.tree import reads

WITHHELD = "?"


def mentioning_unread(model: Model, formulas: Iterable[str]) -> list[str]:
    """Those of `formulas` that name a column that the equation does not read."""
    read = set(model.sources)
    unread = {backtick(source.name) for place, source in enumerate(model.encoding.sources) if place not in read}
    return [text for text in formulas if not unread.isdisjoint(token.group() for token in TOKEN.finditer(text))]


def _masked(formula: str) -> str:
    """The term without its text and its numbers, other than 0, 1 and exponents."""

    def mask(token: re.Match) -> str:
        is_exponent = formula[: token.start()].endswith(("^", "^(", "^(1/", "^(2/"))
        is_value = token.lastgroup == "number" and token.group() not in ("0", "1") and not is_exponent
        return WITHHELD if is_value or token.lastgroup == "text" else token.group()

    return TOKEN.sub(mask, formula)


def shareable(model: Model) -> Model:
    """The model without row labels, the values of unread columns, or the text of levels that it does not print."""
    evidence, encoding = model.evidence, model.encoding
    printed = {encoding.features[j] for term in model.terms for j in reads(term)}
    read = set(model.sources)

    def reduced(place: int, source: Source) -> Source:
        if place not in read:
            return Source(source.name, source.kind)
        levels = (
            text if (place, "level", code) in printed else fingerprint(text) for code, text in enumerate(source.levels)
        )
        return source._replace(levels=tuple(levels))

    masks = {formula: _masked(formula) for formula in evidence.private}
    reports = {
        name: [row._replace(formula=masks.get(row.formula, row.formula)) for row in rows]
        for name in REPORTS
        if (rows := getattr(evidence, name)) is not None
    }
    discounted = evidence.discounted if evidence.has_row_numbers else [None] * len(evidence.discounted)
    return replace(
        model,
        encoding=replace(encoding, sources=tuple(reduced(*pair) for pair in enumerate(encoding.sources))),
        evidence=replace(evidence, **reports, discounted=discounted, private=()),  # type: ignore[arg-type]
    )
