"""Drops the rows that lack a number which a law reads. A stand-in value would bend its curve."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..base.arrays import Array
from ..base.limits import MIN_ROWS
from ..base.runtime import Mapper
from ..errors import DataWarning, listing, quietly, warn
from ..forms.template import names_in
from ..model import Model
from ..search.space import PRECISE
from ..selection.blend import FEW_GAPS
from ..table.encoding import Table, learn
from ..table.training import Training
from .options import Options, held_out_share
from .pipeline import run
from .rivals import CURVE_FEATURES


def has_gaps(table: Table, sources: Iterable[int]) -> Array:
    """Marks the rows that lack a value in one of the numeric columns among `sources`."""
    numeric = [j for j in sources if table.encoding.sources[j].kind not in ("factor", "boolean")]
    return np.isnan(table.coded(numeric)).any(axis=0)


def without_gaps(training: Training, options: Options, mapper: Mapper) -> Training:
    """For a template, and where too few rows have gaps to model them and the others follow a law."""
    is_small = len(training.frame.names) <= CURVE_FEATURES and held_out_share(options) is None and not options.required
    if options.template is None and not (is_small and training.outcome.quadratic):
        return training
    with quietly():
        table = learn(training.frame)
        sources = [j for j, source in enumerate(table.encoding.sources) if source.had_missing]
        if options.template is not None:
            sources = [j for j in sources if training.frame.names[j] in names_in(options.template)]
        elif 0 < (gaps := has_gaps(table, sources)).sum() < min(FEW_GAPS, training.outcome.n - MIN_ROWS + 1):
            trial = run(training.take(np.flatnonzero(~gaps)), replace(options, verbose=0), mapper)
            assert trial.verdict is not None
            law = trial.verdict.winner.fitted
            sources = sorted(trial.final.sources(law.equation.terms) & {*sources}) if law.explained > PRECISE else []
        else:
            sources = []
    if not (gaps := has_gaps(table, sources)).any():
        return training
    names = listing(training.frame.names[j] for j in sources)
    warn(f"Dropped {gaps.sum()} row(s) with a missing value in {names}, which the equation reads.", DataWarning)
    return replace(training.take(np.flatnonzero(~gaps)), n_incomplete=int(gaps.sum()))


def fitted_rows(model: Model, training: Training) -> Array:
    """Those of the usable rows that the model's final fit had."""
    is_used = ~training.frame.index.isin(model.evidence.discounted)
    if model.evidence.n_incomplete:
        with quietly():
            is_used &= ~has_gaps(model.encoding.replay(training.frame, model.sources), model.sources)
    return np.flatnonzero(is_used)
