"""Judges whether terms rise or fall with a column, on a fine grid over the box that the columns' ranges span.

An equation is held monotone term by term: each found term must be monotone, and its coefficient has a set sign.
The required terms are held so together.
"""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from ..base.arrays import Array
from ..errors import InputError
from ..table.encoding import Table
from .evaluate import evaluate
from .tree import Term, reads

STEPS, FINE_STEPS = 100, 2_000  # the second for required terms of one column, which may be held at a slope of 0
CORNER_FEATURES, INNER_POINTS = 5, 24
ROUNDING = 1e-12


class Monotone:
    def __init__(self, directions: Mapping[str, int], table: Table) -> None:
        self.table, encoding = table, table.encoding
        places = {source.name: place for place, source in enumerate(encoding.sources)}
        for name in directions:
            if name not in places or encoding.sources[places[name]].kind == "factor":
                problem = "a factor. Code its levels as numbers" if name in places else "not among the columns"
                raise InputError(f"`monotone` names `{name}`, which is {problem}.", "monotone", name)
        wanted = {places[name]: direction for name, direction in directions.items()}
        self.directions = {
            j: wanted[owner]
            for j, (owner, role, _) in enumerate(encoding.features)
            if owner in wanted and role != "missing"
        }
        self._signs: dict[Term, float] = {}

    def _rises(self, terms: Sequence[Term], feature: int, steps: int = STEPS) -> Array:
        """(terms, probes): the change in each term over each step in the wanted direction. Rounding error is 0."""
        x, others = self.table[feature], sorted({j for term in terms for j in reads(term)} - {feature})
        shares = np.linspace(0, 1, (STEPS if others else steps) + 1)
        columns = {feature: np.union1d(x.min() + shares * np.ptp(x), np.quantile(x, shares))}
        corners = list(product((0, 1), repeat=min(len(others), CORNER_FEATURES)))
        points = np.random.default_rng(0).random((len(corners) + INNER_POINTS * bool(others), len(others)))
        points[: len(corners)] = points[: len(corners)].round()
        points[: len(corners), :CORNER_FEATURES] = corners
        columns |= {j: (self.table[j].min() + at * np.ptp(self.table[j]))[:, None] for j, at in zip(others, points.T)}
        shape = (len(points), len(columns[feature]))
        values = np.array([np.broadcast_to(evaluate(term, columns), shape) for term in terms])
        rises = np.diff(values) * self.directions[feature]
        return np.where(np.abs(rises) > ROUNDING * np.abs(values[..., 1:]), rises, 0.0).reshape(len(terms), -1)

    def sign(self, term: Term) -> float:
        """The sign that the term's coefficient must have: 0 if any will do, and NaN if none will."""
        if term not in self._signs:
            rises = [self._rises([term], j)[0] for j in set(reads(term)) if j in self.directions]
            is_up, is_down = (any((side * each > 0).any() for each in rises) for side in (1, -1))
            self._signs[term] = np.nan if is_up and is_down else float(is_up) - float(is_down)
        return self._signs[term]

    def allows(self, term: Term) -> bool:
        return not np.isnan(self.sign(term))

    def constraints(self, required: Sequence[Term], found: Sequence[Term]) -> Array:
        """A matrix whose product with the coefficients of all the terms must not be negative."""
        rows = [np.diag([0.0] * len(required) + [*map(self.sign, found)])]
        for feature in self.directions:
            if places := [place for place, term in enumerate(required) if feature in reads(term)]:
                rises = self._rises([required[place] for place in places], feature, FINE_STEPS)
                rows.append(rises.T @ np.eye(len(required) + len(found))[places])
        matrix = np.concatenate(rows)
        return matrix[matrix.any(axis=1)]

    def holds(self, terms: Sequence[Term], n_required: int, slopes: Sequence[float] | Array) -> bool:
        return bool((self.constraints(terms[:n_required], terms[n_required:]) @ slopes >= 0).all())
