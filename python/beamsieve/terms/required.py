"""Reads `required`: columns, terms, splines and their interactions."""

import inspect
from collections.abc import Sequence
from itertools import compress, product
from math import prod

import numpy as np

from ..base.limits import MAX_CROSSED_TERMS
from ..errors import InputError, LimitError
from ..rlang import syntax
from ..rlang.deparse import deparse
from ..rlang.syntax import Apply, Chain, Keyword, Name, Node
from ..table.encoding import Feature, Table
from .evaluate import evaluate_all
from .parse import Reader, number_in, summed_terms
from .splines import BASES
from .tree import Column, Term, reads, times


def required_terms(texts: Sequence[str], table: Table) -> list[Term]:
    reader = Reader(table.encoding, "required")
    terms: list[Term] = []
    for text in texts:
        with np.errstate(all="ignore"):
            found = _expanded(Name(text) if text in reader.places else syntax.parse(text, "required"), reader, table)
        if not found:
            raise InputError(f"`required` holds {text!r}, which does not vary among the rows.", "required")
        terms += found
    return list(dict.fromkeys(terms))


def _expanded(node: Node, reader: Reader, table: Table) -> list[Term]:
    """As in R, a column stands for its features but the first level, a spline for its basis, and `:` for products."""
    node = Name(text) if (text := deparse(node)) in reader.places else node
    if isinstance(node, Name):
        place = reader.place(node)
        own = {table.encoding.features[j]: j for j in table.encoding.owned.get(place, ())}
        is_factor = table.encoding.sources[place].kind == "factor"
        first = min((feature for feature in own if is_factor and feature.role == "level"), default=None)
        return [Column(j) for feature, j in own.items() if feature != first]
    if isinstance(node, Apply) and node.name in BASES:
        return _basis(node, reader, table)
    if isinstance(node, Apply) and node.name in ("factor", "as.factor", "ordered", "relevel", "cut", "scale"):
        raise reader.fail(node, "make that column first, and then name it")
    if not (isinstance(node, Chain) and node.operators[0] == ":"):
        return summed_terms(node, reader)
    sides = [_expanded(operand, reader, table) for operand in node.operands]
    if prod(map(len, sides)) > MAX_CROSSED_TERMS:
        raise LimitError(f"In `required`, {text[:80]} is past the limit of {MAX_CROSSED_TERMS:,} terms.", "required")
    crossed = [times(*parts) for parts in product(*sides)]
    return list(compress(crossed, evaluate_all(crossed, table, len(table.values)).any(axis=1)))


def _numbers(node: Node | None, reader: Reader) -> list[float]:
    if isinstance(node, Keyword) and node.text in ("TRUE", "FALSE"):
        return [float(node.text == "TRUE")]
    parts = [part for _, part in node.arguments] if isinstance(node, Apply) and node.name == "c" else [node]
    found = [None if part is None else number_in(reader.term(part)) for part in parts]
    if None in found or not np.isfinite(np.array(found, float)).all():
        raise ValueError("its settings must be numbers")
    return [number for number in found if number is not None]


def _basis(node: Apply, reader: Reader, table: Table) -> list[Term]:
    """Knots come from the rows that have a value, and a column with gaps also gets their indicator."""
    (_, first), *settings = node.arguments or [(None, None)]
    if first is None or not reads(whole := reader.term(first)):
        raise reader.fail(node, "its first argument must read a column")
    sources = sorted({table.sources[j] for j in reads(whole)})
    values = evaluate_all([whole], table, len(table.values))[0]
    if not np.isfinite(values).all():
        raise reader.fail(first, "it is undefined in some rows")
    try:
        given = [_numbers(value, reader) for name, value in settings if not name]
        named = {name.replace(".", "_"): _numbers(value, reader) for name, value in settings if name}
        values = values[~np.isnan(table.coded(sources)).any(axis=0)]
        call = inspect.signature(basis := BASES[node.name]).bind(whole, values, *given, **named)
        terms = basis(*call.args, **call.kwargs)
    except (TypeError, ValueError) as error:
        raise reader.fail(node, str(error)) from None
    gaps = (reader.feature(Feature(source, "missing")) for source in sources)
    return [*terms, *filter(reads, gaps)]
