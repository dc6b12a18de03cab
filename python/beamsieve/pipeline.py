"""One fit, step by step: split the rows, search, screen, choose, re-test, refit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from . import settings
from .certify.inputs import InputTest, examine_inputs
from .certify.screen import Certificate, each_given_the_rest, screen
from .discount import Suspects, unexplained
from .equation import path as forward
from .errors import DataWarning, InputError, NoDiscoveriesWarning, listing, warn
from .independence import merge_copies, shows_dependence
from .runtime import reporter
from .sample import Sample
from .search.candidates import Candidates, search
from .search.grammar import Grammar
from .search.space import Space
from .search.units import unit_rule
from .settings import Options
from .table.encoding import learn
from .table.targets import Training
from .terms.domain import Domain
from .terms.parse import required_terms
from .terms.render import Notation
from .terms.tree import Column, Term, reads

SEARCH_ROWS = 4_000
SEARCH_CELLS = 10_000_000
GUARD_ROWS = 600
CHANCE_LEVEL = 0.05
_STREAMS = ("split", "holdout", "search", "screen", "inputs", "forward", "chance", "retest")


@dataclass
class Choice:
    """The printed terms, and the record of how they were chosen."""

    terms: list[Term]
    screened: Certificate
    eligible: list[Term]
    inputs: list[InputTest] | None = None
    path: forward.Path = field(default_factory=lambda: forward.Path([], [], 0))
    shorter: dict | None = None
    retest: Certificate | None = None


@dataclass
class Result:
    choice: Choice
    final: Sample  # the rows of the refit
    held_back: Sample | None
    is_dependent: bool
    rows: dict[str, int]
    discounted: list


def open_sample(training: Training, required: Sequence[str]) -> Sample:
    table = learn(training.frame)
    terms = tuple(required_terms(required, table.encoding))
    sample = Sample(table, training.outcome, training.groups, terms, np.arange(training.outcome.n))
    if undefined := [term for term, row in zip(terms, sample.values(terms)) if not np.isfinite(row).all()]:
        formulas = map(Notation(table.encoding).render, undefined)
        raise InputError(f"`required` holds {listing(formulas)}, which is undefined in some rows.")
    return sample


class Pipeline:
    def __init__(self, training: Training, options: Options, mapper: Callable) -> None:
        self.training, self.options, self.mapper = training, options, mapper
        self.report = reporter(options.verbose)
        self.correction = settings.correction(options)
        self.everything = open_sample(training, options.required or ())
        self.suspects = Suspects(self.everything, options.outliers == "discount")

    def rng(self, stream: str) -> np.random.Generator:
        """Each step has its own stream, so that no option changes the draws of another step."""
        return np.random.default_rng([self.options.random_state, _STREAMS.index(stream)])

    def run(self) -> Result:
        options, suspects = self.options, self.suspects
        units, stand_ins = merge_copies(self.everything)
        if units.outcome.n < 4:
            raise InputError(f"Too few rows: `X` has only {units.outcome.n} distinct samples.")
        searching, selecting = units.split(options.selection_holdout, self.rng("split"))
        screening, held_back = selecting, None
        if options.parsimony_holdout is not None:
            if selecting.n_units < 2:
                raise InputError("`selection_holdout` leaves too few rows to split again for `parsimony_holdout`.")
            screening, held_back = selecting.split(options.parsimony_holdout, self.rng("holdout"))

        candidates = self.propose(searching, units.without(suspects.by_columns[units.rows]))
        for part in filter(None, (screening, held_back)):
            suspects.flag_misfits(suspects.clean(part), candidates.equation, suspects.clean(searching))
        screening = suspects.clean(screening)
        held_back = held_back and suspects.clean(held_back)

        self.report(f"screening {len(candidates.terms)} terms on {screening.outcome.n} rows")
        choice = self.certify(candidates, screening)
        choosing = units.without(np.isin(units.rows, held_back.rows)) if held_back else units
        is_shortened = bool(choice.eligible) and options.parsimony is not None
        for _ in range(2 if is_shortened else 0):
            self.shorten(choice, candidates.equation, suspects.clean(choosing), screening)
            # The search's equation may have bent to fit a mistyped row that the shorter one exposes.
            if not suspects.flag_misfits(suspects.clean(choosing), choice.terms):
                break
        mistyped = suspects.confirmed(choosing, choice.terms)
        restored = choosing.rows[suspects.flagged[choosing.rows] & ~mistyped]
        # A sound row far out in a column bears on that column's form, and any row on a blend's coefficients.
        if (
            is_shortened
            and len(restored)
            and (suspects.by_columns[restored].any() or choice.path.coefficients is not None)
        ):
            self.shorten(choice, candidates.equation, choosing.without(mistyped), screening)
        if held_back is not None:
            if choice.terms:
                self.retest(choice, held_back)
            mistyped = suspects.confirmed(units, choice.terms)
        self.report(f"{len(choice.screened.passed)} terms certified, {len(choice.terms)} printed")

        is_dependent = shows_dependence(suspects.clean(units), candidates.equation, choice.path.terms)
        # Copies share the fate of the row that stands for them.
        discounted = np.isin(stand_ins, units.rows[mistyped])
        labels = self.training.frame.index[discounted].tolist()
        if labels:
            warn(
                f"Discounted row(s) {listing(labels, mark='')}: a value there looks mistyped. "
                'If it is real, set `outliers="keep"`.',
                DataWarning,
            )
        final = self.everything.without(discounted)
        if len(restored) and (missed := final.rows[unexplained(final, choice.terms)]).size:
            warn(
                f"The equation badly misses row(s) {listing(self.training.frame.index[missed], mark='')}. A column "
                "marks them as real, so they stay, but they are too few to certify a term; name one in `required`.",
                NoDiscoveriesWarning,
            )
        rows = {
            "used": final.outcome.n,
            "search": searching.outcome.n,
            "screen": screening.outcome.n,
            "retest": held_back.outcome.n if held_back else 0,
            "copies": self.everything.outcome.n - units.outcome.n,
        }
        return Result(choice, final, held_back, is_dependent, rows, labels)

    def propose(self, searching: Sample, sound: Sample) -> Candidates:
        """Search on `searching`. Of the other rows in `sound`, only the columns are read."""
        suspects, n_features = self.suspects, len(sound.table.sources)
        if not n_features:
            return Candidates([], [], {})
        most = self.options.max_search_rows or int(np.clip(SEARCH_CELLS // n_features, 300, SEARCH_ROWS))
        suspects.flag_extremes(suspects.clean(searching))
        found = self.search(suspects.clean(searching).at_most(most, self.rng("search")), sound)
        if suspects.flag_misfits(suspects.clean(searching), found.equation):
            found = self.search(suspects.clean(searching).at_most(most, self.rng("search")), sound)
        return found

    def search(self, sample: Sample, sound: Sample) -> Candidates:
        options, encoding = self.options, sample.table.encoding
        others = sound.rows[~np.isin(sound.rows, sample.rows)]
        guard = others if len(others) <= GUARD_ROWS else self.guard_rows(others)
        rule = unit_rule(options.units, encoding) if options.units is not None else None
        space = Space(
            columns=self.everything.table.take(np.append(sample.rows, guard)).matrix(),
            outcome=sample.outcome,
            base=sample.base,
            grammar=Grammar(settings.operators(options), options.max_depth, options.max_inputs, encoding.owners, rule),
            beam_width=options.beam_width,
            mapper=self.mapper,
            report=self.report,
            paid=frozenset(j for term in sample.required for j in reads(term)),
            aliases={Column(first): Column(second) for first, second in encoding.complements().items()},
        )
        found = search(space, options.max_features)
        if len(guard) == len(others):
            return found
        domain = Domain(sound.table)
        safe = [term for term in found.terms if domain.admits(term) and np.isfinite(sound.values([term])).all()]
        return found.only(safe)

    def guard_rows(self, others: np.ndarray) -> np.ndarray:
        """A spread of the other rows, and those that hold each column's extremes."""
        values = self.everything.table.values
        extremes: list[int] = []
        if values.shape[1] <= GUARD_ROWS // 2:
            for column in values.T:
                rest = column[others]
                extremes += [(rest == np.fmin.reduce(rest)).argmax(), (rest == np.fmax.reduce(rest)).argmax()]
        return others[np.union1d(np.linspace(0, len(others) - 1, GUARD_ROWS // 2), extremes).astype(int)]

    def certify(self, candidates: Candidates, screening: Sample) -> Choice:
        screened = screen(screening, candidates.terms, self.correction, self.rng("screen"), given=candidates.given)
        strength = dict(zip(screened.terms, screened.statistics))
        eligible = sorted(screened.passed, key=lambda term: -strength[term])
        inputs = None
        if self.options.input_test:
            inputs = examine_inputs(screening, eligible, self.correction, self.rng("inputs"), self.mapper)
            failed = {test.term for test in inputs if not test.null_rejected}
            eligible = [term for term in eligible if term not in failed]
        if not eligible:
            test = "input test" if screened.passed else "screen"
            kept = "has only the required terms" if screening.required else "is intercept-only"
            warn(
                f"No term passed the {test} at `target_fdr` {self.correction.level:g} on "
                f"{screening.outcome.n} held-out rows, so the model {kept}.",
                NoDiscoveriesWarning,
            )
        return Choice(eligible, screened, eligible, inputs)

    def shorten(self, choice: Choice, hint: Sequence[Term], choosing: Sample, screening: Sample) -> None:
        options, rng = self.options, self.rng("forward")
        choosing, screening = (sample.at_most(forward.MAX_ROWS, rng) for sample in (choosing, screening))
        eligible = choice.eligible
        if (restored := self.suspects.flagged[choosing.rows]).any():
            # The search checked the terms' domains without these rows.
            is_defined = np.isfinite(choosing.without(~restored).values([*eligible, *hint])).all(axis=1)
            eligible, hint = list(compress(eligible, is_defined)), list(compress(hint, is_defined[len(eligible) :]))
        path = forward.forward_path(choosing, eligible, hint, options, choice.screened.feature_scores())
        level = options.parsimony_alpha or CHANCE_LEVEL
        size = forward.beyond_chance(screening, eligible, path, level, self.rng("chance"))
        choice.shorter = None
        if options.parsimony_alpha is not None and size < path.size:
            path = forward.Path(path.terms, path.explained, size)
        elif size < path.size:
            r2, against = (screening.explained(screening.fit(path.terms[:count])) for count in (size, path.size))
            choice.shorter = {"size": size, "r2": r2, "against": against}
        choice.path, choice.terms = path, path.terms[: path.size]

    def retest(self, choice: Choice, held_back: Sample) -> None:
        is_marginal = self.options.certify_test == "marginal"
        given = None if is_marginal else each_given_the_rest(choice.terms)
        choice.retest = screen(
            held_back, choice.terms, self.correction, self.rng("retest"), given=given, marginal=is_marginal
        )
        choice.terms = choice.retest.passed or choice.eligible
        if not choice.retest.passed:
            warn(
                f"No term passed the {self.options.certify_test} re-test on {held_back.outcome.n} rows, so the model "
                f"is the whole screened set of {len(choice.eligible)} terms, with only the screen's guarantee.",
                NoDiscoveriesWarning,
            )
