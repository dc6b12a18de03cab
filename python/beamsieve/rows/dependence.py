"""Decides whether rows are dependent when the caller gave no groups."""

import re
from collections.abc import Sequence

import numpy as np

from ..base.arrays import Array
from ..errors import DependenceWarning, warn
from ..families.newton import Fit
from ..terms.complexity import feature_fee, price
from ..terms.tree import Term, reads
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
    if sample.outcome.n > order.ORDER_ROWS:
        sample = sample.take(np.arange(order.ORDER_ROWS))
    if _follows_order(sample, equation):
        cause = "Neighbouring rows are alike, as in repeated measures or a time series"
        advice = "each row's subject, or with blocks of time long enough to be independent"
    elif (clock := _clock(sample)) is not None and _follows_order(
        sample.take(np.argsort(sample.table.coded([clock])[0], kind="stable")), equation
    ):
        cause = f"Rows that are close in `{sample.table.encoding.sources[clock].name}` are alike, as in a time series"
        advice = "blocks of time long enough to be independent"
    elif (found := _hidden_clusters(sample, equation, path)) is not None:
        name = "" if found.source is None else sample.table.encoding.sources[found.source].name
        shared = f"a value of `{name}`" if name else "their values in several columns"
        cause = f"Rows that share {shared} are alike, as in repeated measures"
        advice = "each row's subject" + (f", which may be `{name}`" if name else "")
    else:
        return False
    warn(f"{cause}, so the FDR guarantee is withdrawn. Pass `groups` with {advice}.", DependenceWarning)
    return True


def _clock(sample: Sample) -> int | None:
    """A column that would put shuffled rows back in order: a date, a time by its name, or the rows' numbers."""
    for place in sorted(set(sample.table.sources))[: order.ORDER_COLUMNS]:
        source, values = sample.table.encoding.sources[place], sample.table.coded([place])[0]
        is_time = source.kind == "date" or (source.kind == "number" and _TIME.fullmatch(source.name))
        if (is_time and len(np.unique(values)) > len(values) / 2) or is_row_number(values):
            return place
    return None


def _is_exact(sample: Sample, fit: Fit) -> bool:
    """An all but exact equation leaves only its own smooth error, which says nothing about the rows."""
    return sample.explained(fit) > 0.9999


def _follows_order(sample: Sample, terms: Sequence[Term]) -> bool:
    target = sample.target.T
    if sample.outcome.outputs > 1:
        target = np.vstack([target, target == np.arange(min(sample.outcome.outputs + 1, 5))[:, None]])
    if not order.target_follows_order(target):
        return False
    features = order.most_ordered(sample.table.matrix(), [j for term in terms for j in reads(term)])
    fit = sample.fit(terms)
    return not _is_exact(sample, fit) and order.ordered_dependence(features, target, fit.residual)


def _hidden_clusters(sample: Sample, equation: Sequence[Term], path: Sequence[Term]) -> clusters.Clusters | None:
    table = sample.table

    def residuals() -> Array:
        return np.concatenate([sample.fit(terms).residual for terms in dict.fromkeys([(), tuple(path[:2])])])

    def features() -> tuple[Array, Array]:
        read = [j for term in (*path, *equation) for j in reads(term)]
        kept = list(dict.fromkeys([*read, *range(len(table.sources))]))[: order.ORDER_COLUMNS]
        return np.array([table[j] for j in kept]), np.array([table.sources[j] for j in kept])

    def model(terms: Sequence[Term]) -> clusters.Explanation:
        fit, fees = sample.fit(terms), feature_fee(len(table.sources)) * len({j for t in terms for j in reads(t)})
        cost = sample.outcome.nats(fit.at.deviance) + sum(price(term) + sample.outcome.outputs for term in terms) + fees
        return clusters.Explanation(
            fit.residual * (not _is_exact(sample, fit)), fit.design[len(sample.base) :], float(cost)
        )

    def models() -> list[clusters.Explanation]:
        nested = [tuple(path[:size]) for size in (0, 1, 2, 4, 8, len(path))]
        return [model(terms) for terms in dict.fromkeys([*nested, tuple(equation)])]

    known = table.encoding.sources
    places = sorted(set(table.sources), key=lambda place: (known[place].kind != "factor", place))
    sources = {place: known[place] for place in places[: order.ORDER_COLUMNS]}
    return clusters.hidden_clusters(table.coded(list(sources)), sources, residuals, features, models)
