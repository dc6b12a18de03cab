"""Keeps mistyped values from steering a fit, and gives back the rows that turn out to be sound."""

from collections.abc import Sequence

import numpy as np

from .arrays import Array, standardise
from .families.newton import Fit, fit_model, with_intercept
from .sample import Sample
from .table.outliers import SURPRISE, SUSPICION, isolated, isolated_cells
from .terms.tree import Term, reads

# A mistyped value leaves an error of at least this many SDs of the target.
GROSS = 2.5
# Or, for classes and survival, fitting it costs the other rows this many nats.
DISPLACEMENT = 2.0
COINCIDENCE = 0.05


class Suspects:
    """Rows set aside while terms are chosen."""

    def __init__(self, everything: Sample, is_active: bool) -> None:
        self.judges_targets = is_active and everything.outcome.measured
        encoding, n = everything.table.encoding, everything.outcome.n
        numeric = sorted({feature.source for feature in encoding.features if feature.role == "value"})
        self.by_columns = np.zeros(n, dtype=bool)
        for surprise in (SUSPICION, SURPRISE) if is_active else ():
            rows = np.unique(isolated_cells(everything.table.values, numeric, surprise)[0])
            # Where isolated cells are common they are the data's nature, not slips.
            if len(rows) <= max(0.03 * n, 2):
                self.by_columns[rows] = True
                break
        self.flagged = self.by_columns.copy()

    def clean(self, sample: Sample) -> Sample:
        return sample.without(self.flagged[sample.rows])

    def flag_extremes(self, searching: Sample) -> None:
        """Before there is an equation, any target that stands apart is kept from the search."""
        if self.judges_targets:
            self.flagged[searching.rows[isolated(_errors(searching, [], searching)[None], 0.0)[0]]] = True

    def flag_misfits(self, sample: Sample, terms: Sequence[Term], fitted_on: Sample | None = None) -> bool:
        """Flags the rows of `sample` that the equation shows to be mistyped, and says if there were any."""
        found = _gross_misfits(sample, terms, fitted_on or sample) if self.judges_targets else np.zeros(0, bool)
        self.flagged[sample.rows[np.flatnonzero(found)]] = True
        return bool(found.any())

    def confirmed(self, sample: Sample, terms: Sequence[Term]) -> Array:
        """The flagged rows of `sample` that the equation cannot fit and no column accounts for."""
        flagged = self.flagged[sample.rows]
        if not flagged.any():
            return flagged
        used, sound = [*sample.required, *terms], self.clean(sample)
        is_undefined = ~np.isfinite(sample.values(used)).all(axis=0)
        read = sorted({sample.table.sources[j] for term in used for j in reads(term) if _is_number(sample, j)})
        stray = isolated(sample.table.coded(read), SUSPICION if sample.outcome.measured else SURPRISE) & flagged
        if sample.outcome.measured:
            misfits, errors = _gross_misfits(sample, terms, sound) & flagged, _errors(sample, terms, sound)
            by_target = misfits & ~stray.any(axis=0)
            for row in np.flatnonzero(by_target).tolist():
                misfits[row] = not (_is_singled_out(sample, errors, row) or _lie_together(sample, errors))
        else:
            misfits = stray.any(axis=0) & ~is_undefined
            for row in np.flatnonzero(misfits).tolist():
                misfits[row] = _displacement(sample, sound, terms, row) > DISPLACEMENT
        for rows in stray[stray.any(axis=1)]:
            misfits[rows] &= not _stand_out_in_target(sample, rows)
        return misfits | (flagged & is_undefined)


def unexplained(sample: Sample, terms: Sequence[Term]) -> Array:
    """The rows whose errors are gross."""
    return _gross_misfits(sample, terms, sample) if sample.outcome.measured else np.zeros(sample.outcome.n, dtype=bool)


def _is_number(sample: Sample, feature: int) -> bool:
    return sample.table.encoding.features[feature].role == "value"


def _stand_out_in_target(sample: Sample, rows: Array) -> bool:
    """Whether rows that stand apart in a column stand apart in the target too, or share a rare class.

    A slip changes one cell, so such rows are real.
    """
    y = sample.outcome.y
    if sample.outcome.measured:
        others, margin = y[~rows], y[~rows].std() / 2
        return bool(((y[rows] > others.max() + margin) | (y[rows] < others.min() - margin)).all())
    if y.ndim > 1:
        time, is_event = y[:, 0], y[:, 1] > 0
        as_early = np.mean(is_event & (time <= time[rows].max())) if is_event[rows].all() else 1.0
        return bool(min(as_early, np.mean(time >= time[rows].min())) ** rows.sum() <= 1 / len(y))
    return bool(np.ptp(y[rows]) == 0 and np.mean(y == y[rows][0]) ** rows.sum() < COINCIDENCE)


def _is_singled_out(sample: Sample, errors: Array, row: int) -> bool:
    """Whether some column marks `row` as different, given that its error is gross."""
    departs = np.abs(errors) > min(abs(errors[row]) / 2, GROSS * _spread(sample, isolated(errors[None])[0]))
    for source in set(sample.table.sources):
        column = sample.table.coded([source])[0]
        peers = np.isnan(column) if np.isnan(column[row]) else column == column[row]
        if 1 < peers.sum() <= 2 * (peers & departs).sum() > 2:
            return True
        # A value of its own says something only where few rows have one.
        alone = 1 if np.isnan(column[row]) else (np.unique(column, return_counts=True)[1] == 1).sum()
        if peers.sum() == 1 and alone <= max(COINCIDENCE * len(column), 1):
            return True
        if sample.table.encoding.sources[source].kind == "factor":
            continue
        for side in (column, -column):
            edge = np.fmax.reduce(side[~departs], initial=-np.inf)
            if side[row] > edge and ((side > edge).sum() > 1 or _stands_clear(column, row)):
                return True
    return False


def _lie_together(sample: Sample, errors: Array) -> bool:
    """Whether the gross errors are closer than slips would be, in one column or in several columns' levels."""
    gross, sources = isolated(errors[None])[0], sorted(set(sample.table.sources))
    count, cell, least = gross.sum(), np.ones(len(errors), dtype=bool), 1.0
    for source in sources if count > 2 else ():
        column = sample.table.coded([source])[0]
        near = (column >= column[gross].min()) & (column <= column[gross].max())
        if near.any() and (np.ptp(column[gross]) == 0 or sample.table.encoding.sources[source].kind != "factor"):
            least = min(least, near.mean())
            cell &= near | (np.ptp(column[gross]) > 0)
    # The chance that slips would fall so close in any column, or in any pair.
    chance = count * len(sources) * min(least ** (count - 1), len(sources) / 2 * cell.mean() ** (count - 1))
    return bool(count > 2 and chance < COINCIDENCE / 5)


def _stands_clear(column: Array, row: int) -> bool:
    """Whether the value is isolated, as it is or as a logarithm."""
    return bool(isolated(np.array([column, np.log(column)]), 0.0)[:, row].any())


def _displacement(sample: Sample, sound: Sample, terms: Sequence[Term], row: int) -> float:
    """The nats that the sound rows lose when the fit must also serve `row` (Cook, 1986)."""
    used = [*sample.required, *terms]
    values, means, spreads = standardise(sound.values(used))
    joined = sample.take(np.append(np.flatnonzero(np.isin(sample.rows, sound.rows)), row))
    design = with_intercept((joined.values(used) - means[:, None]) / np.where(spreads > 0, spreads, np.inf)[:, None])
    alone = fit_model(sound.outcome, with_intercept(values))
    bent = Fit.of(sound.outcome, alone.design, fit_model(joined.outcome, design, start=alone.coef, tolerance=1e-8).coef)
    return (bent.deviance - alone.at.deviance) / 2


def _gross_misfits(sample: Sample, terms: Sequence[Term], fitted_on: Sample) -> Array:
    errors = _errors(sample, terms, fitted_on)
    found = isolated(errors[None])[0]
    if found.any():
        # Where an equation is nearly exact, a sound row that it misses also stands alone.
        found &= np.abs(errors) > GROSS * _spread(sample, found)
    return found


def _spread(sample: Sample, left_out: Array) -> float:
    others = sample.without(left_out)
    return float(_errors(others, [], others).std())


def _errors(sample: Sample, terms: Sequence[Term], fitted_on: Sample) -> Array:
    """Standardised errors on `sample` of the equation as fitted to `fitted_on`."""
    terms = [*sample.required, *terms]
    values, means, spreads = standardise(fitted_on.values(terms))
    coef = fit_model(fitted_on.outcome, with_intercept(values)).coef
    values = (sample.values(terms) - means[:, None]) / np.where(spreads > 0, spreads, np.inf)[:, None]
    at = sample.outcome.expand(coef @ with_intercept(values))
    # For counts, the larger of the observed and the expected sets the scale, so that small means are fair.
    scale = at.weight if sample.outcome.quadratic else at.weight + np.maximum(at.score[0], 0)
    return np.nan_to_num(at.score[0] / np.sqrt(scale + 1e-300), nan=np.inf, posinf=np.inf, neginf=-np.inf)
