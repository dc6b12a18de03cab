"""Values of terms, in plain mathematics: outside its domain a term is NaN or infinite."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ..base.arrays import Array, to_power
from .operators import OPERATORS, arguments_of
from .tree import Call, Column, Product, Term


class Columns(Protocol):
    """Anything that gives a feature's values by position."""

    def __getitem__(self, position: int, /) -> Any: ...


def evaluate(term: Term, columns: Columns, known: dict[Term, Any] | None = None) -> Any:
    """The term's values, or one number if it reads no column. Callers silence NumPy's floating-point warnings.

    `known` keeps the values of products' factors, for terms that share many.
    """
    if isinstance(term, Column):
        return columns[term.position]
    if isinstance(term, Call):
        return OPERATORS[term.name].value(*[evaluate(each, columns) for each in arguments_of(term)])
    result: Any = None
    if isinstance(term, Product):
        for base, exponent in term.factors:
            if isinstance(base, Column):
                values = columns[base.position]
            elif known is None:
                values = evaluate(base, columns)
            elif (values := known.get(base)) is None:
                values = known[base] = evaluate(base, columns)
            if exponent == -1 and result is not None:
                result = result / values
                continue
            if exponent != 1:
                values = to_power(values, exponent)
            result = values if result is None else result * values
        return np.float64(1.0) if result is None else result
    for part, coefficient in term.parts:
        values = columns[part.position] if isinstance(part, Column) else evaluate(part, columns)
        if coefficient != 1:
            values = values * coefficient
        result = values if result is None else result + values
    if result is None:
        return np.float64(term.shift)
    return result + term.shift if term.shift else result


def evaluate_all(terms: Sequence[Term], columns: Columns, n_rows: int, known: dict[Term, Any] | None = None) -> Array:
    values = np.empty((len(terms), n_rows))
    with np.errstate(all="ignore"):
        for row, term in enumerate(terms):
            values[row] = evaluate(term, columns, known)
    return values
