"""Keeps mistyped values from steering a fit, and gives back the rows that turn out to be sound."""

from collections.abc import Sequence

import numpy as np

from .arrays import Array, standardise
from .families.newton import fit_model, with_intercept
from .sample import Sample
from .table.outliers import SURPRISE, SUSPICION, isolated, isolated_cells
from .terms.tree import Term, reads

# A mistyped value leaves an error of at least this many SDs of the target.
GROSS = 2.5


class Suspects:
    """Rows set aside while terms are chosen."""

    def __init__(self, everything: Sample) -> None:
        encoding, n = everything.table.encoding, everything.outcome.n
        numeric = sorted({feature.source for feature in encoding.features if feature.role == "value"})
        self.by_columns = np.zeros(n, dtype=bool)
        for surprise in (SUSPICION, SURPRISE):
            rows = np.unique(isolated_cells(everything.table.values, numeric, surprise)[0])
            # Where isolated cells are common they are the data's nature, not slips.
            if len(rows) <= max(0.03 * n, 2):
                self.by_columns[rows] = True
                break
        self.flagged = self.by_columns.copy()

    def share(self, stand_ins: Array) -> None:
        """Copies share the fate of the row that stands for them."""
        self.flagged = self.flagged[stand_ins]

    def clean(self, sample: Sample) -> Sample:
        return sample.without(self.flagged[sample.rows])

    def flag_extremes(self, searching: Sample) -> None:
        """Before there is an equation, any target that stands apart is kept from the search."""
        if searching.outcome.measured:
            self.flagged[searching.rows[isolated(_errors(searching, [], searching)[None], 0.0)[0]]] = True

    def flag_misfits(self, sample: Sample, terms: Sequence[Term], fitted_on: Sample | None = None) -> bool:
        """Flags the rows of `sample` that the equation shows to be mistyped, and says if there were any."""
        found = _gross_misfits(sample, terms, fitted_on or sample) if sample.outcome.measured else np.zeros(0, bool)
        self.flagged[sample.rows[np.flatnonzero(found)]] = True
        return bool(found.any())

    def confirmed(self, everything: Sample, terms: Sequence[Term]) -> Array:
        """The flagged rows that the final equation cannot account for."""
        if not self.flagged.any():
            return self.flagged
        used = [*everything.required, *terms]
        unsound = ~np.isfinite(everything.values(used)).all(axis=0)
        if everything.outcome.measured:
            unsound |= _gross_misfits(everything, terms, self.clean(everything))
        else:
            read = {everything.table.sources[j] for term in used for j in reads(term)}
            unsound[isolated_cells(everything.table.values, sorted(read), SURPRISE)[0]] = True
        return self.flagged & unsound


def _gross_misfits(sample: Sample, terms: Sequence[Term], fitted_on: Sample) -> Array:
    errors = np.nan_to_num(_errors(sample, terms, fitted_on), nan=np.inf, posinf=np.inf, neginf=-np.inf)
    found = isolated(errors[None])[0]
    if found.any():
        # Where an equation is nearly exact, a sound row that it misses also stands alone.
        others = sample.without(found)
        found &= np.abs(errors) > GROSS * _errors(others, [], others).std()
    return found


def _errors(sample: Sample, terms: Sequence[Term], fitted_on: Sample) -> Array:
    """Standardised errors on `sample` of the equation as fitted to `fitted_on`."""
    terms = [*sample.required, *terms]
    values, means, spreads = standardise(fitted_on.values(terms))
    coef = fit_model(fitted_on.outcome, with_intercept(values)).coef
    values = (sample.values(terms) - means[:, None]) / np.where(spreads > 0, spreads, np.inf)[:, None]
    at = sample.outcome.expand(coef @ with_intercept(values))
    # For counts, the larger of the observed and the expected sets the scale, so that small means are fair.
    scale = at.weight if sample.outcome.quadratic else at.weight + np.maximum(at.score[0], 0)
    return at.score[0] / np.sqrt(scale + 1e-300)
