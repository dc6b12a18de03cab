"""Simpler relatives of a term, which the search offers in case the term only imitates one."""

from collections.abc import Iterator
from itertools import islice
from itertools import product as every

import numpy as np

from ...terms.tree import Call, Column, Sum, Term, factors_of, product, reads


def skeletons(term: Term) -> Iterator[Term]:
    """Products with each factor reduced to one of its columns."""
    choices = [[(Column(j), float(np.sign(e))) for j in dict.fromkeys(reads(base))] for base, e in factors_of(term)]
    for picked in islice(every(*choices), 8):
        yield product(dict(picked).items())


def simplifications(term: Term) -> Iterator[Term]:
    """The term with one factor removed, or made one of its parts, a plain column or its reciprocal."""
    factors = factors_of(term)
    for index, (base, exponent) in enumerate(factors):
        rest = factors[:index] + factors[index + 1 :]
        if rest:
            yield product(rest)
        if isinstance(base, Sum) and len(base.parts) > 1:
            yield from (product([*rest, (part, exponent)]) for part, _ in base.parts)
        if len(reads(base)) == 1 and (not isinstance(base, Column) or abs(exponent) != 1):
            column = Column(reads(base)[0])
            yield product([*rest, (column, 1.0 if exponent > 0 else -1.0)])
            if isinstance(base, Call):
                yield product([*rest, (column, -1.0)])
