"""A fitted equation as plain data, and its predictions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .base.arrays import Array
from .base.limits import MAX_SURVIVAL_CELLS
from .certify.records import (
    CandidateTest,
    ColumnResult,
    InputResult,
    Interval,
    Likelihood,
    PathStep,
    Prespecified,
    RowCounts,
    Shortening,
    TermTest,
)
from .certify.scope import COLUMNS
from .errors import ExtrapolationWarning, InputError, LimitError, listing, warn
from .families.family import Family
from .families.hazard import BaselineHazard
from .forms.digits import rounded
from .forms.estimate import Estimate, Quoted
from .forms.probing import FAR
from .table.containers import read_frame
from .table.encoding import Encoding, Table
from .table.targets import class_codes, plain_target, read_strata, with_strata
from .table.training import read_offset
from .terms.evaluate import evaluate_all
from .terms.render import Notation
from .terms.tree import Term, reads

INTERVAL_LEVEL = 0.95
# The fields of `Evidence` that list records of terms.
REPORTS = {
    "selection": CandidateTest,
    "inputs": InputResult,
    "retest": TermTest,
    "intervals": Interval,
    "path": PathStep,
}


class Tie(NamedTuple):
    """An equation that the data cannot tell from the fitted one."""

    equation: str
    odds: float  # of its evidence to the fitted one's


@dataclass(frozen=True)
class Evidence:
    """What the tests found and what the fit did to the rows."""

    selection: list[CandidateTest]
    inputs: list[InputResult] | None
    retest: list[TermTest] | None
    intervals: list[Interval] | None
    path: list[PathStep]
    path_size: int
    shorter: Shortening | None
    n_eligible: int  # screened terms that the input test left
    scope: str | None  # None if there is no guarantee
    rows: RowCounts
    discounted: list  # labels of the rows left out as mistyped; None for a label that was not saved
    explained: float
    is_shrunk: bool
    separating: Sequence[str] = ()  # printed terms whose coefficients the data do not bound
    private: Sequence[str] = ()  # reported terms that quote a value of a column that the equation does not read
    has_row_numbers: bool = False  # the rows' labels only count them
    columns: list[ColumnResult] | None = None
    caveat: str = ""  # why there is no scope
    ties: Sequence[Tie] = ()
    is_weighted: bool = False
    n_incomplete: int = 0  # rows dropped because they lack a number that the equation reads
    relative_gain: float = 0.0  # nats by which relative errors would have fitted better
    is_selected: bool = False  # the user picked the equation from the front
    prespecified: Prespecified | None = None  # not kept before format version 5, nor is the likelihood
    likelihood: Likelihood | None = None

    @property
    def n_screened(self) -> int:
        return sum(test.screened for test in self.selection)

    @property
    def screens_terms(self) -> bool:
        """Whether terms were tested on held-out rows."""
        return self.columns is None and self.rows.screen > 0

    @property
    def n_certified(self) -> int:
        return sum(column.certified for column in self.columns or ())

    @property
    def is_retested(self) -> bool:
        return any(test.screened for test in self.retest or ())


@dataclass(frozen=True)
class Model:
    family: Family
    target: str
    encoding: Encoding
    terms: list[Term]  # the required ones first
    n_required: int
    slopes: Array  # (outputs, terms); a multinomial model has an output for each class
    intercept: Array
    term_summary: Array  # (3, terms): lowest, mean and highest training value
    feature_ranges: dict[int, tuple[float, float]]
    precision: float  # the error that rounding the printed coefficients may cause
    evidence: Evidence
    options: dict[str, Any]
    versions: dict[str, str]
    classes: Array | None = None
    offset_name: str = ""
    baseline: BaselineHazard | None = None
    front: Sequence[Estimate] = ()  # the simplest first; none for several outputs, or before format version 4
    chosen: int = 0
    strata_columns: Sequence[str] = ()  # their names, if several made the strata; not kept before format version 6

    @property
    def estimate(self) -> Estimate | None:
        return self.front[self.chosen] if self.front else None

    @property
    def errors(self) -> str | None:
        """The kind of error of a measurement, if its form was kept."""
        return (self.estimate.errors or None) if self.estimate else None

    @property
    def has_intercept(self) -> bool:
        if self.estimate is None or self.intercept.any():
            return self.family.has_intercept
        return self.estimate.form.has_intercept

    @cached_property
    def printed_terms(self) -> list[Term]:
        """The terms with their inner constants cut to the digits that an equation shows."""
        digits = self.estimate.digits if self.estimate else 0
        return [*self.terms[: self.n_required], *(rounded(term, digits) for term in self.terms[self.n_required :])]

    @cached_property
    def formulas(self) -> list[str]:
        return list(map(Notation(self.encoding).render, self.printed_terms))

    def constants(self, level: float = INTERVAL_LEVEL) -> list[Quoted] | None:
        """A required term's prespecified estimate stands in for its coefficient."""
        rows = self.estimate.quoted(self.formulas, level) if self.estimate else []
        for place, effect in enumerate(self.evidence.prespecified.effects if self.evidence.prespecified else ()):
            label = self.family.output_labels(self.classes)[effect.output]
            name = f"{label}: " * (len(self.slopes) > 1) + self.formulas[effect.place]
            rows[place : place + 1] = [
                Quoted(name, effect.estimate, effect.std_error, *effect.limits(level), False, effect.p_value)
            ]
        return rows if rows or self.estimate else None

    def rival(self, place: int) -> "Model":
        """The model with the equation at that place of the front, which loses those that read other features."""
        if place == self.chosen:
            return self
        estimate = self.front[place]
        terms, slopes, intercept = estimate.form.equation()
        front = [each for each in self.front if set(each.form.features) <= set(estimate.form.features)]
        evidence = replace(
            self.evidence, explained=estimate.r2, is_shrunk=False, ties=(), path_size=0, is_selected=True
        )
        if evidence.likelihood is not None:
            gain = np.nan if estimate.log_likelihood is None else estimate.log_likelihood
            likelihood = Likelihood(gain, len(estimate.form.free) + 1, evidence.likelihood.n_observations)
            evidence = replace(evidence, likelihood=likelihood)
        model = replace(
            self,
            terms=terms,
            slopes=np.array([slopes]),
            intercept=np.array([intercept]),
            term_summary=estimate.term_summary,
            feature_ranges={j: self.feature_ranges[j] for j in estimate.form.features},
            front=front,
            chosen=next(index for index, each in enumerate(front) if each is estimate),
        )
        tests = [test._replace(kept=test.formula in model.formulas) for test in evidence.selection]
        return replace(model, evidence=replace(evidence, selection=tests))

    def formulas_named(self, names: Iterable[object]) -> list[str]:
        """The terms with the columns called `names`."""
        sources = tuple(source._replace(name=str(name)) for source, name in zip(self.encoding.sources, names))
        return list(map(Notation(replace(self.encoding, sources=sources)).render, self.printed_terms))

    @property
    def sources(self) -> list[int]:
        """Positions of the columns that the equation reads."""
        return sorted({self.encoding.owners[j] for term in self.terms for j in reads(term)})

    @cached_property
    def supporting_terms(self) -> list[str]:
        """The printed terms on columns that only the joint test admitted."""
        is_certified = {test.formula: test.screened for test in self.evidence.selection}
        found = self.formulas[self.n_required :] if self.evidence.scope == COLUMNS else []
        return [formula for formula in found if not is_certified.get(formula, True)]

    @property
    def supporting(self) -> list[str]:
        """The names of those columns."""
        terms = (term for term, formula in zip(self.terms, self.formulas) if formula in self.supporting_terms)
        return list(dict.fromkeys(self.encoding.sources[self.encoding.owners[reads(term)[0]]].name for term in terms))

    @property
    def offset_symbol(self) -> str:
        """What an equation calls its offset or exposure, distinct from its columns."""
        symbol, taken = self.offset_name, {self.encoding.sources[position].name for position in self.sources}
        while symbol in taken:
            symbol += "_"
        return symbol

    @property
    def event_times(self) -> list[float]:
        return sorted({*self.baseline.times}) if self.baseline else []

    @property
    def strata(self) -> Sequence[str]:
        return self.baseline.strata if self.baseline else ()

    def term_values(self, X: Any, owner: str = "the model") -> Array:
        """(terms, rows) values on new rows, NaN outside a term's domain."""
        return self.values_on(self.replayed(X, owner))

    def replayed(self, X: Any, owner: str = "the model") -> Table:
        return self.encoding.replay(read_frame(X), self.sources, owner)

    def values_on(self, table: Table) -> Array:
        values = evaluate_all(self.terms, table, len(table.values))
        values[~np.isfinite(values)] = np.nan
        self._warn_of_strays(table, values)
        return values

    def _warn_of_strays(self, table: Table, values: Array) -> None:
        def is_far(new: Array, low: float, high: float) -> Array:
            return (new < low - FAR * (high - low)) | (new > high + FAR * (high - low))

        undefined, far = [], []
        strays = {j: is_far(table[j], *limits) for j, limits in self.feature_ranges.items()}
        for term, formula, row, (low, _, high) in zip(self.terms, self.formulas, values, self.term_summary.T):
            if count := np.isnan(row).sum():
                undefined.append(f"{formula} in {count} row(s)")
            elif count := np.any([is_far(row, low, high), *(strays[j] for j in reads(term))], axis=0).sum():
                far.append(f"{formula} in {count} row(s)")
        if undefined:
            result = "Results there are NaN" if self.classes is None else "Probabilities there use its training mean"
            warn(f"Outside the domain of {listing(undefined, mark='')}. {result}.", ExtrapolationWarning)
        if far:
            warn(f"Far beyond the training range of {listing(far, mark='')}.", ExtrapolationWarning)

    def linear(self, values: Array, offset: Any = None, exposure: Any = None) -> Array:
        """The right side of the equation, (outputs, rows), from the terms' values."""
        shift, _ = read_offset(values.shape[1], offset, exposure, self.family)
        if shift is None and self.offset_name == "offset":
            raise InputError(
                lambda say: (
                    "The model was fitted with `offset`, so predictions need one too"
                    + say.either(".", f", as an argument or as the column `{self.offset_symbol}`.")
                ),
                "offset",
            )
        if self.classes is not None:
            values = np.where(np.isnan(values), self.term_summary[1][:, None], values)
        linear = np.repeat(self.intercept[:, None], values.shape[1], axis=1)
        # Term by term, because a matrix product would round a row differently in different batches.
        with np.errstate(all="ignore"):
            for slopes, row in zip(self.slopes.T, values):
                contribution = slopes[:, None] * row
                linear += contribution if self.classes is None else contribution.clip(-1e300, 1e300)
        return linear if shift is None else linear + shift

    def response(self, linear: Array) -> Array:
        """Means, risk scores, or (rows, classes) probabilities."""
        return self.family.response(linear)

    def stratum_codes(self, strata: Any, n_rows: int) -> Array | None:
        if (strata is None) == bool(self.strata):
            problem = "with `strata`, so these rows need them too" if self.strata else "without `strata`"
            raise InputError(f"The model was fitted {problem}.", "strata")
        return None if strata is None else read_strata(strata, n_rows, self.strata, self.strata_columns).codes

    def read_target(self, y: Any, n_rows: int, strata: Any = None, allows_other_classes: bool = False) -> Array:
        """The target of other rows as the likelihood takes it, NaN where it is missing."""
        target = plain_target(self.family, y) if self.classes is None else class_codes(self.classes, y)
        if len(target) != n_rows:
            raise InputError(
                lambda say: f"{say.name('X')} has {n_rows} rows but {say.name('y')} has {len(target)}.", "X"
            )
        if self.classes is not None and (target < 0).any():
            if not allows_other_classes:
                known = listing(self.classes)
                raise InputError(lambda say: f"{say.name('y')} has classes other than {known}.", "y")
            target[target < 0] = np.nan
        codes = self.stratum_codes(strata, n_rows)
        return target if codes is None else with_strata(self.family, target, codes)

    def cumulative_hazard(self, linear: Array, times: Array, codes: Array | None) -> Array:
        """`times` has a row for each row of `linear`, or one for all."""
        assert self.baseline is not None
        times = times if codes is None else np.broadcast_to(times, (len(codes), times.shape[1]))
        return self.baseline.risks(linear[0])[:, None] * self.baseline.at(times, codes)

    def mean_time(self, linear: Array, horizon: float | None = None, strata: Any = None) -> Array:
        """Each row's mean time survived up to `horizon`, by default the last event of the training rows."""
        assert self.baseline is not None
        risks, end = self.baseline.risks(linear[0]), max(self.baseline.times) if horizon is None else horizon
        if (codes := self.stratum_codes(strata, len(risks))) is None:
            return self.baseline.mean_times(risks, end)
        means = np.full(len(risks), np.nan)
        for rows, own in self.baseline.by_stratum(codes):
            means[rows] = own.mean_times(risks[rows], end)
        return means

    def survival(self, linear: Array, times: Array, strata: Any = None) -> Array:
        """(rows, times) probabilities of outlasting each time."""
        if linear.shape[1] * len(times) > MAX_SURVIVAL_CELLS:
            raise LimitError(
                f"{linear.shape[1]:,} rows at {len(times):,} times is past the limit of {MAX_SURVIVAL_CELLS:,} "
                "probabilities. Pass the few `times` that you need, or fewer rows.",
                "times",
            )
        hazard = self.cumulative_hazard(linear, times[None], self.stratum_codes(strata, linear.shape[1]))
        return np.exp(np.negative(hazard, out=hazard), out=hazard)
