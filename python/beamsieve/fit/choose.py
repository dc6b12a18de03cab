"""Chooses the printed terms from the eligible ones, and settles which outliers stay."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..certify.chance import beyond_chance
from ..certify.records import Shortening
from ..certify.screen import Certificate
from ..rows.outliers import Outliers
from ..rows.sample import Sample
from ..selection.path import MAX_ROWS, Parsimony, Path, forward_path
from ..terms.tree import Term
from .options import Options, stream

CHANCE_LEVEL = 0.05


class Shortened(NamedTuple):
    terms: list[Term]
    path: Path
    shorter: Shortening | None = None


def choose(
    eligible: list[Term],
    screened: Certificate,
    hint: Sequence[Term],
    choosing: Sample,
    screening: Sample,
    outliers: Outliers,
    options: Options,
) -> tuple[Shortened, Outliers, Array]:
    """The equation, the outliers with any that it exposes, and the positions of the mistyped rows of `choosing`.

    `hint` is the search's own equation.
    """
    if not eligible or options.parsimony is None:
        return Shortened(eligible, Path([], [], 0)), outliers, choosing.rows[outliers.confirmed(choosing, eligible)]
    scores = screened.feature_scores()
    for _ in range(2):
        shortened = _shorten(eligible, scores, hint, outliers.clean(choosing), screening, options)
        # The search's equation may have bent to fit a mistyped row that the shorter one exposes.
        before, outliers = outliers, outliers.with_misfits(choosing, shortened.terms)
        if outliers is before:
            break
    mistyped = outliers.confirmed(choosing, shortened.terms)
    is_restored = outliers.marked[choosing.rows] & ~mistyped
    # A sound row far out in a column bears on that column's form, and any row on a blend's coefficients.
    is_blend = shortened.path.coefficients is not None
    if (is_restored & (outliers.by_columns[choosing.rows] | is_blend)).any():
        # The search checked the terms' domains without these rows.
        restored = choosing.without(~is_restored)
        eligible, hint = (
            list(compress(terms, np.isfinite(restored.values(terms)).all(axis=1))) for terms in (eligible, hint)
        )
        shortened = _shorten(eligible, scores, hint, choosing.without(mistyped), screening, options)
    return shortened, outliers, choosing.rows[mistyped]


def _shorten(
    eligible: Sequence[Term],
    scores: Mapping[int, float],
    hint: Sequence[Term],
    choosing: Sample,
    screening: Sample,
    options: Options,
) -> Shortened:
    rng = stream(options, "forward")
    choosing, screening = (sample.at_most(MAX_ROWS, rng) for sample in (choosing, screening))
    rule = Parsimony(options.parsimony_penalty, options.parsimony_tol, options.shrinkage)
    path = forward_path(choosing, eligible, hint, rule, scores)
    terms = path.terms[: path.size]
    size = beyond_chance(screening, eligible, terms, options.parsimony_alpha or CHANCE_LEVEL, stream(options, "chance"))
    if size == path.size:
        return Shortened(terms, path)
    if options.parsimony_alpha is not None:
        return Shortened(terms[:size], Path(path.terms, path.explained, size))
    r2, against = (screening.explained(screening.fit(terms[:count])) for count in (size, path.size))
    return Shortened(terms, path, Shortening(size, r2, against))
