"""Chooses the printed terms from the eligible ones, and settles which outliers stay."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..certify.chance import beyond_chance
from ..certify.records import Shortening
from ..rows.outliers import Outliers, unexplained
from ..rows.sample import Sample
from ..selection.path import MAX_ROWS, Offer, Parsimony, Path, forward_path
from ..terms.tree import Term
from .options import Options, stream

CHANCE_LEVEL = 0.05


class Shortened(NamedTuple):
    terms: list[Term]
    path: Path
    shorter: Shortening | None = None


def choose(
    offer: Offer,
    choosing: Sample,
    screening: Sample | None,
    outliers: Outliers,
    options: Options,
    is_tested: bool = True,
) -> tuple[Shortened, Outliers, Array]:
    """The equation, the outliers with any that it exposes, and the positions of the mistyped rows of `choosing`.

    `screening` holds any rows that the search did not see, for the chance check.
    """
    if not (offer.eligible or offer.supporting) or options.parsimony is None:
        terms = offer.eligible
        return Shortened(terms, Path([], [], 0)), outliers, choosing.rows[outliers.confirmed(choosing, terms)]
    for _ in range(2):
        shortened = _shorten(offer, outliers.clean(choosing), screening, options, is_tested)
        # The search's equation may have bent to fit a mistyped row that the shorter one exposes.
        before, outliers = outliers, outliers.with_misfits(choosing, shortened.terms)
        if outliers is before:
            break
    mistyped = outliers.confirmed(choosing, shortened.terms)
    if (is_restored := outliers.marked[choosing.rows] & ~mistyped).any():
        # The search checked the terms' domains without these rows.
        restored = choosing.without(~is_restored)
        offer = Offer(*(list(compress(terms, np.isfinite(restored.values(terms)).all(axis=1))) for terms in offer))
        again = _shorten(offer, sound := choosing.without(mistyped), screening, options, is_tested)
        # Rows that no equation can fit would only blur the choice, but shrunken coefficients must see every row.
        is_defined = np.isfinite(restored.values(shortened.terms)).all()
        if shortened.path.coefficients is not None or not is_defined or not unexplained(sound, again.terms).any():
            shortened = again
    return shortened, outliers, choosing.rows[mistyped]


def _shorten(offer: Offer, choosing: Sample, screening: Sample | None, options: Options, is_tested: bool) -> Shortened:
    rng = stream(options, "forward")
    rule = Parsimony(options.parsimony_penalty, options.parsimony_tol, options.shrinkage, is_tested)
    path = forward_path(choosing.at_most(MAX_ROWS, rng), offer, rule)
    if choosing.outcome.n > MAX_ROWS:
        path = replace(path, coefficients=None)  # all the rows estimate them better than a shrunken part
    terms = path.terms[: path.size]
    if screening is None:
        return Shortened(terms, path)
    screening, alpha = screening.at_most(MAX_ROWS, rng), options.parsimony_alpha or CHANCE_LEVEL
    size = beyond_chance(screening, offer.eligible, terms, alpha, stream(options, "chance"))
    if size >= path.size:
        return Shortened(terms, path)
    if options.parsimony_alpha is not None:
        return Shortened(terms[:size], Path(path.terms, path.explained, size))
    r2, against = (screening.explained(screening.fit(terms[:count])) for count in (size, path.size))
    return Shortened(terms, path, Shortening(size, r2, against))
