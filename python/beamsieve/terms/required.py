"""Reads `required`: columns, terms and splines."""

import inspect
from collections.abc import Sequence

import numpy as np

from ..errors import InputError
from ..rlang import syntax
from ..rlang.syntax import Apply, Name, Node
from ..table.encoding import Feature, Table
from .evaluate import evaluate_all
from .parse import Reader, equation_terms, number_in
from .splines import BASES
from .tree import Column, Term, reads


def required_terms(texts: Sequence[str], table: Table) -> list[Term]:
    """A column stands for all its features but a reference level, and a spline for its basis."""
    reader = Reader(table.encoding, "required")
    terms: list[Term] = []
    for text in texts:
        node = Name(text) if text in reader.places else syntax.parse(text, "required")
        if isinstance(node, Name):
            terms += map(Column, table.encoding.contrasts[reader.place(node)])
        elif isinstance(node, Apply) and node.name in BASES:
            terms += _basis(node, reader, table)
        elif found := equation_terms(text, table.encoding, "required"):
            terms += found
        else:
            raise InputError(f"`required` holds {text!r}, which reads no column.", "required")
    return list(dict.fromkeys(terms))


def _numbers(node: Node | None, reader: Reader) -> list[float]:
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
