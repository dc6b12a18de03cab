"""Keeps mistyped values from steering a fit, and gives back the rows that turn out to be sound."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..base.arrays import Array, standardise
from ..errors import DataWarning, NoDiscoveriesWarning, listing, warn
from ..families.newton import Fit, fit_model, with_intercept
from ..terms.tree import Term, reads
from .accounting import is_singled_out, lie_together, stand_out_in_target
from .isolation import SURPRISE, SUSPICION, isolated, isolated_cells
from .sample import Sample

# A mistyped value leaves an error of at least this many SDs of the target.
GROSS = 2.5
# Or, for classes and survival, fitting it costs the other rows this many nats.
DISPLACEMENT = 2.0


@dataclass(frozen=True)
class Outliers:
    """Masks, over all the rows of a fit, of those set aside while terms are found and tested."""

    marked: Array
    columns: frozenset[int]  # those with an isolated value, for which its row was marked
    judges_targets: bool

    @classmethod
    def of_columns(cls, everything: Sample, is_active: bool) -> "Outliers":
        encoding, n = everything.table.encoding, everything.outcome.n
        numeric = sorted({feature.source for feature in encoding.features if feature.role == "value"})
        judges_targets = is_active and everything.outcome.measured
        for surprise in (SUSPICION, SURPRISE) if is_active else ():
            rows, columns = isolated_cells(everything.table.values, numeric, surprise)
            # Where isolated cells are common they are the data's nature, not slips.
            if len(np.unique(rows)) <= max(0.03 * n, 2):
                return cls(np.isin(np.arange(n), rows), frozenset(columns.tolist()), judges_targets)
        return cls(np.zeros(n, dtype=bool), frozenset(), judges_targets)

    def clean(self, sample: Sample) -> Sample:
        return sample.without(self.marked[sample.rows])

    def _with(self, rows: Array) -> "Outliers":
        """This same object if there are no `rows`."""
        return replace(self, marked=self.marked | np.isin(np.arange(len(self.marked)), rows)) if len(rows) else self

    def with_extremes(self, sample: Sample) -> "Outliers":
        """Before there is an equation, any target that stands apart is kept from the search."""
        if not self.judges_targets:
            return self
        sample = self.clean(sample)
        return self._with(sample.rows[isolated(_errors(sample, [], sample)[None], 0.0)[0]])

    def with_misfits(self, sample: Sample, terms: Sequence[Term], fitted_on: Sample | None = None) -> "Outliers":
        """Also the rows of `sample` that the equation, fitted by default to that sample, misses grossly."""
        if not self.judges_targets:
            return self
        sample = self.clean(sample)
        return self._with(sample.rows[_gross_misfits(sample, terms, self.clean(fitted_on) if fitted_on else sample)])

    def confirmed(self, sample: Sample, terms: Sequence[Term]) -> Array:
        """The marked rows of `sample` that the equation cannot fit and no column accounts for."""
        marked = self.marked[sample.rows]
        if not marked.any():
            return marked
        used, sound = [*sample.required, *terms], self.clean(sample)
        is_undefined = ~np.isfinite(sample.values(used)).all(axis=0)
        read = sorted({sample.table.sources[j] for term in used for j in reads(term) if _is_number(sample, j)})
        stray = isolated(sample.table.coded(read), SUSPICION if sample.outcome.measured else SURPRISE) & marked
        if sample.outcome.measured:
            errors = _errors(sample, terms, sound)
            apart, limit = _apart(sample, errors)
            misfits = marked & apart & (np.abs(errors) > limit)
            by_target = np.flatnonzero(misfits & ~stray.any(axis=0)).tolist()
            are_together = bool(by_target) and lie_together(sample, apart)
            for row in by_target:
                departs = np.abs(errors) > min(abs(errors[row]) / 2, limit)
                misfits[row] = not (are_together or is_singled_out(sample, departs, row))
        else:
            misfits = stray.any(axis=0) & ~is_undefined
            for row in np.flatnonzero(misfits).tolist():
                misfits[row] = _displacement(sample, sound, terms, row) > DISPLACEMENT
        for rows in stray[stray.any(axis=1)]:
            misfits[rows] &= not stand_out_in_target(sample, rows)
        return misfits | (marked & is_undefined)


def unexplained(sample: Sample, terms: Sequence[Term]) -> Array:
    """The rows whose errors are gross."""
    return _gross_misfits(sample, terms, sample) if sample.outcome.measured else np.zeros(sample.outcome.n, dtype=bool)


def warn_of_rows(discounted: Collection, missed: Collection) -> None:
    """Names the rows left out, and the real ones that the equation cannot fit."""
    if len(discounted):
        warn(
            f"Discounted row(s) {listing(discounted, mark='')}: a value there looks mistyped. "
            'If it is real, set `outliers="keep"`.',
            DataWarning,
        )
    if len(missed):
        warn(
            f"The equation badly misses row(s) {listing(missed, mark='')}. A column marks them as real, so they "
            "stay, but they are too few to certify a term; name one in `required`.",
            NoDiscoveriesWarning,
        )


def _is_number(sample: Sample, feature: int) -> bool:
    return sample.table.encoding.features[feature].role == "value"


def _displacement(sample: Sample, sound: Sample, terms: Sequence[Term], row: int) -> float:
    """The nats that the sound rows lose when the fit must also serve `row` (Cook, 1986)."""
    joined = sample.take(np.append(np.flatnonzero(np.isin(sample.rows, sound.rows)), row))
    alone, design = _carried_over(joined, terms, sound)
    bent = Fit.of(sound.outcome, alone.design, fit_model(joined.outcome, design, start=alone.coef, tolerance=1e-8).coef)
    return (bent.deviance - alone.at.deviance) / 2


def _gross_misfits(sample: Sample, terms: Sequence[Term], fitted_on: Sample) -> Array:
    errors = _errors(sample, terms, fitted_on)
    apart, limit = _apart(sample, errors)
    return apart & (np.abs(errors) > limit)


def _apart(sample: Sample, errors: Array) -> tuple[Array, float]:
    """The rows whose errors are isolated, and the size from which such an error is gross."""
    apart = isolated(errors[None])[0]
    if not apart.any():
        return apart, np.inf
    # Where an equation is nearly exact, a sound row that it misses also stands alone.
    others = sample.without(apart)
    return apart, GROSS * float(_errors(others, [], others).std())


def _carried_over(sample: Sample, terms: Sequence[Term], fitted_on: Sample) -> tuple[Fit, Array]:
    """The equation's fit to `fitted_on`, and the design of `sample` on that fit's scale."""
    terms = [*sample.required, *terms]
    values, means, spreads = standardise(fitted_on.values(terms))
    scaled = (sample.values(terms) - means[:, None]) / np.where(spreads > 0, spreads, np.inf)[:, None]
    return fit_model(fitted_on.outcome, with_intercept(values)), with_intercept(scaled)


def _errors(sample: Sample, terms: Sequence[Term], fitted_on: Sample) -> Array:
    """Standardised errors on `sample` of the equation as fitted to `fitted_on`."""
    if sample is fitted_on:
        at = sample.fit(terms).at
    else:
        fit, design = _carried_over(sample, terms, fitted_on)
        at = sample.outcome.expand(fit.coef @ design)
    # For counts, the larger of the observed and the expected sets the scale, so that small means are fair.
    scale = at.weight if sample.outcome.quadratic else at.weight + np.maximum(at.score[0], 0)
    errors = at.score[0] / np.sqrt(scale + 1e-300)
    return np.where(np.isnan(errors), np.inf, errors)
