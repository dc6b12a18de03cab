"""Decides whether rows are dependent when the caller gave no groups."""

import re
from collections.abc import Sequence

import numpy as np

from ..errors import DependenceWarning, warn
from ..terms.tree import Term
from . import clusters, order
from .copies import is_row_number
from .sample import Sample

_TIME = re.compile(r"t|time(stamp)?|date|year|month|week|day|hour", re.IGNORECASE)


def shows_dependence(sample: Sample, equation: Sequence[Term], path: Sequence[Term]) -> bool:
    """Warns and returns True if rows are alike in a way that `equation` does not account for.

    `path` lists terms in order of importance.
    """
    if sample.groups is not None or not sample.table.sources:
        return False
    if sample.outcome.n > order.MAX_ROWS:
        sample = sample.take(np.arange(order.MAX_ROWS))
    if order.ordered_dependence(sample, equation):
        cause = "Neighbouring rows are alike, as in repeated measures or a time series"
        advice = "each row's subject, or with blocks of time long enough to be independent"
    elif (clock := _clock(sample)) is not None and order.ordered_dependence(_in_order(sample, clock), equation):
        cause = f"Rows that are close in `{sample.table.encoding.sources[clock].name}` are alike, as in a time series"
        advice = "blocks of time long enough to be independent"
    elif (found := clusters.hidden_clusters(sample, equation, path)) is not None:
        name = "" if found.source is None else sample.table.encoding.sources[found.source].name
        shared = f"a value of `{name}`" if name else "their values in several columns"
        cause = f"Rows that share {shared} are alike, as in repeated measures"
        advice = "each row's subject" + (f", which may be `{name}`" if name else "")
    else:
        return False
    warn(f"{cause}, so the FDR guarantee is withdrawn. Pass `groups` with {advice}.", DependenceWarning)
    return True


def _in_order(sample: Sample, clock: int) -> Sample:
    """The rows that have a time, the earliest first."""
    times = sample.table.coded([clock])[0]
    return sample.take(np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))])


def _clock(sample: Sample) -> int | None:
    """A column that would put shuffled rows back in order: a date, a time by its name, or the rows' numbers."""
    for place in sorted(set(sample.table.sources))[: order.MAX_COLUMNS]:
        source, values = sample.table.encoding.sources[place], sample.table.coded([place])[0]
        is_time = source.kind == "date" or (source.kind == "number" and _TIME.fullmatch(source.name))
        if (is_time and len(np.unique(values[~np.isnan(values)])) > len(values) / 2) or is_row_number(values):
            return place
    return None
