"""Model matrices for many formulas at once: each term is built once and shared."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .candidates import is_loose, is_single_term
from .deparse import deparse
from .expand import expand
from .syntax import parse
from .values import Evaluator, Factor, TermError, as_factor, numeric

MAX_SHARED_GRAM = 3_000
MAX_TERM_CELLS = 200_000_000


class Plan(NamedTuple):
    """A formula reduced to labels."""

    response: str | None
    terms: tuple[tuple[str, ...], ...]
    offsets: tuple[str, ...] = ()
    has_intercept: bool = True


@lru_cache(maxsize=1 << 14)
def _summand(text: str) -> tuple[str, ...] | None:
    """The variables of `text` if it is one ordinary term whatever stands beside it."""
    try:
        node = parse(text)
        terms = expand(text).terms if is_single_term(node) and not is_loose(node) and "#" not in text else []
    except InputError:
        return None
    return tuple(sorted(terms[0])) if len(terms) == 1 else None


def plan(text: str) -> Plan:
    # Candidates repeat a few terms, so a plain sum of known ones skips the parser.
    left, tilde, right = text.partition(" ~ ")
    terms = [_summand(piece) for piece in right.split(" + ")]
    if tilde and None not in terms and (response := _summand(left)) is not None and len(response) == 1:
        return Plan(response[0], tuple(sorted(dict.fromkeys(filter(None, terms)), key=len)))
    formula = expand(text, "`candidates`")
    response_text = None if formula.response is None else deparse(formula.response)
    return Plan(
        response_text, tuple(tuple(sorted(t)) for t in formula.terms), tuple(formula.offsets), formula.has_intercept
    )


class Design:
    """The columns of every plan, scaled on the training rows. Row 0 is the intercept."""

    def __init__(self, plans: Sequence[Plan], columns: dict[str, Any], n_rows: int, train: Array) -> None:
        self.n_rows, self.train = n_rows, train
        self._evaluate = Evaluator(columns, train)
        self._variables: dict[str, Any] = {}
        self._blocks: dict[tuple, list[int]] = {}
        self._parts = [np.ones((1, n_rows))]
        self._size = 1
        self.members = [self._members(own) for own in plans]  # rows of `values`, or why there are none
        self.values = np.concatenate(self._parts)
        self.training = self.values if len(train) == n_rows else self.values[:, train]
        del self._parts

    def variable(self, label: str) -> Factor | Array:
        """A factor without unused levels, or finite (columns, rows) values."""
        if label not in self._variables:
            try:
                self._variables[label] = self._checked(label, self._evaluate(parse(label)))
            except TermError as error:
                self._variables[label] = error
        if isinstance(found := self._variables[label], TermError):
            raise TermError(str(found))
        return found

    def _checked(self, label: str, value: Any) -> Factor | Array:
        if not isinstance(value, Factor) and np.asarray(value).dtype.kind in "bOU":
            is_logical = np.asarray(value).dtype.kind == "b"
            value = Factor(np.asarray(value, dtype=int), ["FALSE", "TRUE"]) if is_logical else as_factor(value)
        else:
            is_logical = False
        if np.shape(value.codes if isinstance(value, Factor) else value)[-1:] != (self.n_rows,):
            raise TermError(f"{label} does not have one value a row")
        if not isinstance(value, Factor):
            if not np.isfinite(values := np.atleast_2d(numeric(value))).all():
                raise TermError(f"{label} is undefined or infinite in some rows")
            return values
        present, codes = np.unique(value.codes, return_inverse=True)
        if present[0] < 0 or (len(present) < 2 and not is_logical):
            raise TermError(f"{label} {'is missing in some rows' if present[0] < 0 else 'has only one level'}")
        return value if is_logical else Factor(codes, [value.levels[code] for code in present])

    def _members(self, own: Plan) -> Array | str:
        members = [0] if own.has_intercept else []
        has_constant = own.has_intercept
        try:
            for place, term in enumerate(own.terms):
                if has_constant and len(term) == 1:
                    members += self._blocks.get((term, (), own.has_intercept)) or self._block(
                        term, (), own.has_intercept
                    )
                    continue
                # As in R, a factor keeps all its levels unless the term without it is already covered.
                factors = [label for label in term if isinstance(self.variable(label), Factor)]
                full = [
                    f for f in factors if len(term) > 1 and not any({*term} - {f} <= {*t} for t in own.terms[:place])
                ]
                if factors and not has_constant:
                    full, has_constant = list({*full, factors[0]}), True
                members += self._block(term, tuple(sorted(full)), own.has_intercept)
        except TermError as error:
            return str(error)
        return np.array(members, dtype=int)

    def _block(self, term: tuple[str, ...], full: tuple[str, ...], centred: bool) -> list[int]:
        if (key := (term, full, centred)) in self._blocks:
            return self._blocks[key]
        block = np.ones((1, self.n_rows))
        for label in term:
            value = self.variable(label)
            width = len(value.levels) if isinstance(value, Factor) else len(value)
            if len(block) * width > min(self.n_rows, MAX_TERM_CELLS // self.n_rows):
                raise TermError(f"{':'.join(term)} needs too many columns for {self.n_rows} rows")
            if isinstance(value, Factor):
                value = value.codes == np.arange(label not in full, width)[:, None]
            block = (block[:, None, :] * value).reshape(-1, self.n_rows)
        block /= np.maximum(np.abs(block[:, self.train]).max(axis=1, keepdims=True), 1e-300)
        if centred:
            block -= block[:, self.train].mean(axis=1, keepdims=True)
        size = np.sqrt((block[:, self.train] ** 2).mean(axis=1, keepdims=True))
        self._parts.append(block / np.where(size > 1e-12, size, np.inf))
        self._blocks[key] = list(range(self._size, self._size + len(block)))
        self._size += len(block)
        return self._blocks[key]

    @cached_property
    def _gram(self) -> Array:
        return self.training @ self.training.T

    def gram(self, members: Array) -> Array:
        if self._size > MAX_SHARED_GRAM:
            return self.training[members] @ self.training[members].T
        return self._gram.take(members, axis=0).take(members, axis=1)
