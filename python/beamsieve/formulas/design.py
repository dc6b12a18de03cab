"""Model matrices for many formulas at once: each term is built once and shared."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..errors import InputError, ParseError
from ..rlang.deparse import deparse
from ..rlang.expand import expand
from ..rlang.syntax import Apply, parse
from .candidates import is_loose, is_single_term
from .evaluation.evaluator import Evaluator
from .evaluation.vectors import TermError, Vector, as_factor

MAX_SHARED_GRAM = 3_000
MAX_TERM_CELLS = 200_000_000
Coding = dict[frozenset[str], frozenset[str]]  # for each term, the factors that keep all their levels


class Plan(NamedTuple):
    """A formula reduced to labels."""

    response: str | None
    terms: tuple[tuple[str, ...], ...]
    offsets: tuple[str, ...] = ()
    has_intercept: bool = True
    failure: str = ""  # why the formula cannot be read

    @property
    def strata(self) -> tuple[str, ...]:
        return tuple(sorted(term[0] for term in self.terms if len(term) == 1 and is_strata(term[0])))


@lru_cache(maxsize=1 << 14)
def is_strata(label: str) -> bool:
    return "strata" in label and isinstance(node := parse(label), Apply) and node.name == "strata"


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
    try:
        formula = expand(text, "candidates")
    except ParseError as error:
        return Plan(None, (), failure=str(error).removesuffix("."))
    response_text = None if formula.response is None else deparse(formula.response)
    # Without an intercept, the order of a term's variables decides which factor keeps all its levels.
    ordered = tuple(tuple(sorted(term)) if formula.has_intercept else term for term in formula.terms)
    return Plan(response_text, ordered, tuple(formula.offsets), formula.has_intercept)


class Design:
    """The columns of every plan, scaled on the training rows. Row 0 is the intercept."""

    def __init__(
        self, plans: Sequence[Plan], columns: dict[str, Vector], n_rows: int, train: Array, drops_levels: bool
    ) -> None:
        self.n_rows, self.train, self._drops_levels = n_rows, train, drops_levels
        self._evaluate = Evaluator(columns, n_rows, train)
        self._variables: dict[str, Vector | TermError] = {}
        self._spreads = [np.ones(1)]
        self._blocks: dict[tuple, list[int]] = {}
        self._parts = [np.ones((1, n_rows))]
        self._size = 1
        self.members = [self._members(own) for own in plans]  # rows of `values`, or why there are none
        self.values = np.concatenate(self._parts)
        self.training = self.values if len(train) == n_rows else self.values[:, train]
        self.spreads = np.concatenate(self._spreads)  # each column's size after centring, over that before
        del self._parts

    def variable(self, label: str) -> Vector:
        """A factor, or finite (columns, rows) numbers."""
        if label not in self._variables:
            try:
                self._variables[label] = self._checked(label, self._evaluate(parse(label)))
            except TermError as error:
                self._variables[label] = error
        if isinstance(found := self._variables[label], TermError):
            raise TermError(str(found))
        return found

    def _checked(self, label: str, value: Vector) -> Vector:
        if len(value) != self.n_rows or value.kind == "survival":
            raise TermError(f"{label} does not have one value a row")
        if not np.isfinite(value.values).all():
            raise TermError(f"{label} is undefined, missing or infinite in some rows")
        if value.kind == "strata":
            return value
        if value.kind == "logical" and value.values.ndim == 1:
            return replace(value, kind="factor", levels=("FALSE", "TRUE"))
        if not value.is_labels:
            return Vector("number", np.atleast_2d(value.values))
        if 0 <= value.n_contrasts < len(value.levels) - 1:
            raise TermError(f"{label} has fewer contrasts than its levels need; pass a `scorer`")
        value = as_factor(value.without_unused_levels() if self._drops_levels or value.kind == "text" else value)
        if len(value.levels) < 2:
            raise TermError(f"{label} has only one level")
        return value

    def _members(self, own: Plan) -> Array | str:
        """As in R, a factor keeps all its levels unless an earlier term holds the rest of its own."""
        if own.failure:
            return own.failure
        members, needs_constant = [0] * own.has_intercept, not own.has_intercept
        coded: Coding = {}
        try:
            for place, term in enumerate(own.terms):
                if any(map(is_strata, term)):
                    if len(term) > 1:
                        raise TermError("the built-in fits know strata() only as a term of its own; pass a `scorer`")
                    continue
                full: frozenset[str] = frozenset()
                if len(term) > 1 or needs_constant:
                    factors = [label for label in term if self.variable(label).is_labels]
                    earlier = own.terms[:place]
                    full = frozenset(
                        f for f in factors if len(term) > 1 and not any({*term} - {f} <= {*t} for t in earlier)
                    )
                    if needs_constant and factors:
                        full, needs_constant = full | {factors[0]}, False
                    for label in set(factors) - full:
                        if not _is_spanned(frozenset(term) - {label}, full, coded, own.has_intercept):
                            _check_contrasts(label, self.variable(label))
                coded[frozenset(term)] = full
                members += self._blocks.get((term, full, own.has_intercept)) or self._block(
                    term, full, own.has_intercept
                )
        except TermError as error:
            return str(error)
        return np.array(members, dtype=int)

    def _block(self, term: tuple[str, ...], full: frozenset[str], centred: bool) -> list[int]:
        block = np.ones((1, self.n_rows))
        for label in term:
            value = self.variable(label)
            width = len(value.levels) if value.is_labels else len(value.values)
            if len(block) * width > min(self.n_rows, MAX_TERM_CELLS // self.n_rows):
                raise TermError(f"{':'.join(term)} needs too many columns for {self.n_rows} rows")
            columns = value.values
            if value.is_labels:
                columns = value.values == np.arange(label not in full, width)[:, None]
                if value.kind == "ordered" and label not in full:
                    # Polynomial contrasts span all the contrasts that add up to zero.
                    columns = 1.0 * columns - (value.values == 0)
            block = (block[:, None, :] * columns).reshape(-1, self.n_rows)
        block /= np.maximum(np.abs(block[:, self.train]).max(axis=1, keepdims=True), 1e-300)
        mean = block[:, self.train].mean(axis=1, keepdims=True) * centred
        block -= mean
        size = np.sqrt((block[:, self.train] ** 2).mean(axis=1, keepdims=True))
        self._parts.append(block / np.where(size > 1e-12, size, np.inf))
        self._spreads.append(np.where(size > 1e-12, size / np.maximum(np.hypot(size, mean), 1e-300), 1.0)[:, 0])
        self._blocks[term, full, centred] = members = list(range(self._size, self._size + len(block)))
        self._size += len(block)
        return members

    @cached_property
    def _gram(self) -> Array:
        return self.training @ self.training.T

    def gram(self, members: Array) -> Array:
        if self._size > MAX_SHARED_GRAM:
            return self.training[members] @ self.training[members].T
        return self._gram.take(members, axis=0).take(members, axis=1)


def _is_spanned(term: frozenset[str], full: frozenset[str], coded: Coding, has_intercept: bool) -> bool:
    """Whether the terms `coded` so far reproduce `term` with all the levels of its `full` factors."""
    if not term:
        return has_intercept or any(len(other) == 1 and other == own for other, own in coded.items())
    return term in coded and all(
        _is_spanned(term - {label}, full, coded, has_intercept) for label in (full & term) - coded[term]
    )


def _check_contrasts(label: str, factor: Vector) -> None:
    """For a factor whose margin is not in the model, the choice of contrasts changes the fit."""
    if factor.n_contrasts >= 0:
        raise TermError(f"{label} has contrasts of its own, which matter here; add the lower terms or pass a `scorer`")
    try:
        factor.check_order(factor.kind == "factor")
    except TermError as error:
        raise TermError(f"{label}: {error}") from None
