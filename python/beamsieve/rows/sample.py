"""Rows of a table with their outcome: what each step of a fit is handed."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from ..base.arrays import Array, standardise
from ..errors import InputError, listing
from ..families.newton import Fit, fit_model, with_intercept
from ..families.outcome import Outcome
from ..table.encoding import Table, learn
from ..table.training import Training
from ..terms.domain import stretched
from ..terms.evaluate import evaluate_all
from ..terms.monotone import Monotone
from ..terms.render import Notation
from ..terms.required import required_terms
from ..terms.tree import Term, reads
from .split import split


@dataclass(frozen=True)
class Sample:
    table: Table
    outcome: Outcome
    groups: Array | None
    required: tuple[Term, ...]
    rows: Array  # positions among the rows that the fit was given
    monotone: Monotone | None = None

    @property
    def n_units(self) -> int:
        return self.outcome.n if self.groups is None else len(np.unique(self.groups))

    @property
    def target(self) -> Array:
        """(rows, parts) floats."""
        return self.outcome.y.reshape(self.outcome.n, -1).astype(float)

    def take(self, rows: Array, weight: Array | None = None) -> "Sample":
        groups = None if self.groups is None else self.groups[rows]
        table, outcome = self.table.take(rows), self.outcome.take(rows, weight)
        return Sample(table, outcome, groups, self.required, self.rows[rows], self.monotone)

    def without(self, unwanted: Array) -> "Sample":
        return self.take(np.flatnonzero(~unwanted)) if unwanted.any() else self

    def split(self, fraction: float, rng: np.random.Generator) -> tuple["Sample", "Sample"]:
        kept, held = split(self.outcome.n, self.groups, fraction, rng)
        return self.take(kept), self.take(held)

    def at_most(self, n_rows: int, rng: np.random.Generator) -> "Sample":
        """A random subset of the rows. Groups are thinned, so that there are still as many of them."""
        if self.outcome.n <= n_rows:
            return self
        return self.take(np.sort(rng.choice(self.outcome.n, n_rows, replace=False)))

    def spread(self, n_rows: int) -> "Sample":
        """Rows at evenly spaced ranks of the target, which neither a seed nor the rows' order changes."""
        if self.outcome.n <= n_rows:
            return self
        ranks = np.linspace(0, self.outcome.n - 1, n_rows).astype(int)
        return self.take(np.argsort(self.target[:, 0], kind="stable")[ranks])

    def sources(self, terms: Iterable[Term]) -> set[int]:
        """The columns that the terms read."""
        return {self.table.sources[j] for term in terms for j in reads(term)}

    def signs(self, terms: Iterable[Term]) -> Array | None:
        """The sign that `monotone` gives each term's coefficient, if it was asked for."""
        return None if self.monotone is None else np.array([*map(self.monotone.sign, terms)])

    def values(self, terms: Sequence[Term]) -> Array:
        return evaluate_all(terms, self.table, self.outcome.n)

    def standardised(self, terms: Sequence[Term]) -> Array:
        return standardise(self.values(terms))[0]

    def with_plausible(self, terms: Sequence[Term]) -> tuple[Array, Array]:
        """The terms' values, and the same once each column's two extremes are a little further out, as new ones are."""
        n, features = self.outcome.n, sorted({j for term in terms for j in reads(term)})
        columns = np.reshape([self.table[j] for j in features], (len(features), n))
        numbers = np.flatnonzero([self.table.encoding.features[j].role == "value" for j in features])
        extremes = np.array([columns.argmin(axis=1), columns.argmax(axis=1)])[:, numbers]
        rows, places = np.unique(extremes.ravel(), return_inverse=True)
        moved = columns[:, rows]
        moved[numbers, places.reshape(extremes.shape)] = stretched(columns[numbers])
        # Counts can also be 0 together.
        extended = np.column_stack([columns, moved, np.minimum(columns.min(axis=1), moved.min(axis=1, initial=np.inf))])
        found = evaluate_all(terms, dict(zip(features, extended)), extended.shape[1], {})
        plausible = found[:, :n].copy()
        plausible[:, rows] = found[:, n:-1]
        plausible[~np.isfinite(found[:, -1]), 0] = np.nan
        return found[:, :n], plausible

    def fit(self, terms: Sequence[Term]) -> Fit:
        """A trial fit of `terms` beside the intercept and the required ones."""
        return fit_model(self.outcome, np.concatenate([self.base, self.standardised(terms)])) if terms else self.null

    @cached_property
    def null(self) -> Fit:
        """The trial fit of no other terms."""
        return fit_model(self.outcome, self.base)

    @cached_property
    def null_deviance(self) -> float:
        """The deviance of the intercept alone."""
        return fit_model(self.outcome, np.ones((1, self.outcome.n)), tolerance=1e-12).at.deviance

    def explained(self, fit: Fit) -> float:
        return float(self.outcome.explained(fit.at.deviance, self.null_deviance))

    @cached_property
    def base(self) -> Array:
        """The design that every model contains."""
        return with_intercept(self.standardised(self.required))


def open_sample(
    training: Training, required: Sequence[str], kept: Collection[str] = (), monotone: Mapping[str, int] | None = None
) -> Sample:
    table = learn(training.frame, kept)
    terms, held = tuple(required_terms(required, table)), Monotone(monotone, table) if monotone else None
    sample = Sample(table, training.outcome, training.groups, terms, np.arange(training.outcome.n), held)
    values = sample.values(terms)
    for is_bad, problem in (
        (~np.isfinite(values).all(axis=1), "is undefined in some rows"),
        (training.outcome.absorbs(values), "is constant within each stratum, so it has no effect to estimate"),
    ):
        if is_bad.any():
            formulas = map(Notation(table.encoding).render, compress(terms, is_bad))
            raise InputError(f"`required` holds {listing(formulas)}, which {problem}.", "required")
    return sample
