"""Each column's effect, estimated anew after every refit, with intervals from how it varies among them.

A short equation sets weak effects to 0 and shrinks others, so no interval around its own effects could cover.
Each refit's terms are therefore joined by the plain columns and by any bend that the rows hint at, and fitted by
maximum likelihood.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..base.arrays import RANK, Array, finite, has_middle, row_dots, standardise
from ..certify.scope import TEMPLATE
from ..families.newton import fit_model, with_intercept
from ..families.outcome import against_first
from ..forms.fitting import RELATIVE
from ..model import Model
from ..output.effect_data import curve_table, effect_classes
from ..output.effects import Axis, average_values, axis_of, settings
from ..rows.sample import Sample
from ..selection.adjustment import adjustment, bends_of, plain_terms
from ..terms.tree import Column, Term
from .scores import finite_mean

MOST_COLUMNS = 500
AVERAGED_ROWS = 20_000
STEPS = 15
BOUNDING_RIDGE = 1.0  # a standard normal prior on standardised terms, where some separate the outcomes


class Effect(NamedTuple):
    """Arrays of shape (classes, comparisons): an axis's contrasts, and then its drawn settings against the first."""

    estimate: Array
    variance: Array  # if the adjusted model were fixed and true
    freedom: float
    shift: Array | float = 0.0  # if the likeliest bend that the model lacks were added


def axes_of(model: Model, sample: Sample) -> list[Axis]:
    """The equation's columns first, and on a very wide table only the clearest of the others."""
    encoding = model.encoding
    p_values = {row.column: row.p_value for row in model.evidence.columns or ()}
    varying = {owner for owner, role, _ in encoding.features if role != "missing"}
    others = sorted(varying - {*model.sources}, key=lambda j: (p_values.get(encoding.sources[j].name, 1.0), j))
    wanted = [j for j in model.sources if j in varying] + others * (model.evidence.caveat != TEMPLATE)
    axes = (axis_of(encoding, j, sample.table.coded([j])[0], STEPS) for j in wanted[:MOST_COLUMNS])
    return [axis for axis in axes if axis.contrasts]


def _changes(sample: Sample, terms: Sequence[Term], axis: Axis) -> Array:
    """(terms, comparisons). NaN for a level that the sample lacks."""
    moved, is_known = settings(sample.table.encoding, axis)
    means = average_values(terms, sample.table, moved, len(axis.values)) * np.where(is_known, 1.0, np.nan)
    starts, ends = np.transpose(axis.contrasts)
    return np.column_stack([means[:, ends] - means[:, starts], means[:, axis.drawn] - means[:, :1]])


def own_effects(model: Model, sample: Sample, axes: Sequence[Axis]) -> list[Array]:
    """What the equation itself says."""
    rows = sample.spread(AVERAGED_ROWS)
    return [against_first(model.slopes) @ _changes(rows, model.terms, axis) for axis in axes]


class _Adjusted:
    """Fixed terms, fitted by maximum likelihood."""

    def __init__(self, sample: Sample, terms: list[Term], values: Array) -> None:
        self.terms, self.values, outcome = terms, values, sample.outcome
        scaled, _, self.spreads = standardise(values)
        self.fit = fit_model(outcome, with_intercept(scaled), tolerance=1e-6)
        if self.fit.unbounded().any():
            self.fit = fit_model(outcome, self.fit.design, ridge=BOUNDING_RIDGE, tolerance=1e-6)
        self.freedom = max(outcome.n - len(self.fit.design), 1)
        self.covariance = self.fit.covariance() * outcome.dispersion(self.fit.at, self.freedom)

    def effect(self, changes: Array) -> Effect:
        changes = np.vstack([np.zeros(changes.shape[1]), changes / self.spreads[:, None]])
        contrasts = against_first(self.fit.outcome.reported())
        mapping = (contrasts[:, :, None, None] * changes).reshape(len(contrasts), -1, changes.shape[1])
        variance = (self.covariance @ mapping * mapping).sum(axis=1)
        return Effect(self.fit.coef.ravel() @ mapping, variance, self.freedom)

    def shift(self, sample: Sample, rows: Sample, axis: Axis, changes: Array) -> Array | float:
        """By one step of Newton's method. A bend too faint to be selected can still bias an effect."""
        x = Column(sample.table.encoding.owned[axis.source][0])
        if axis.levels or not has_middle(values := sample.values([x]))[0]:
            return 0.0
        values, _, spreads = standardise(sample.values(bends := list(bends_of(x, values[0]))))
        fit, entries = self.fit, self.fit.entries(values)
        best = int(fit.gains(entries).argmax())
        if not (size := entries.spread[best]) > 1e3 * RANK * fit.at.weight.sum():
            return 0.0
        steps = entries.score[:, best] / size
        steps = steps if fit.whiten is None else np.linalg.solve(fit.whiten, steps)
        copied = entries.loading[1:, best] / self.spreads
        own = _changes(rows, [bends[best]], axis)[0] / spreads[best] - copied @ changes
        return finite(np.outer(against_first(fit.outcome.reported()) @ steps, own))


def adjusted_effects(model: Model, sample: Sample, axes: Sequence[Axis]) -> list[Effect]:
    if model.evidence.caveat == TEMPLATE:
        return [Effect(own, 0 * own, np.inf) for own in own_effects(model, sample, axes)]
    if model.errors == RELATIVE:
        mean = model.linear(sample.values(model.terms), sample.outcome.offset)[0]
        sample = sample.take(np.arange(len(mean)), sample.outcome.weight / mean**2)
    terms = adjustment(sample, [], model.terms, set(sample.table.sources))
    shared, rows, effects = _Adjusted(sample, terms, sample.values(terms)), sample.spread(AVERAGED_ROWS), []
    for axis in axes:
        adjusted, is_varying = shared, axis.source in sample.table.encoding.contrasts
        plain = plain_terms(sample, [axis.source] * is_varying)
        if absent := [term for term in plain if term not in terms]:
            # Where the rows cannot carry every column at once, each joins the rest in its turn.
            values = sample.values(absent)
            left = shared.fit.partial(standardise(values)[0])
            is_new = (row_dots(left, left) > RANK * sample.outcome.n) & ~sample.outcome.absorbs(values)
            joined = [*terms, *(term for term, flag in zip(absent, is_new) if flag)]
            adjusted = _Adjusted(sample, joined, np.concatenate([shared.values, values[is_new]]))
        effect = adjusted.effect(changes := _changes(rows, adjusted.terms, axis))
        effect = effect._replace(shift=adjusted.shift(sample, rows, axis, changes)) if is_varying else effect
        is_absorbed = is_varying and sample.outcome.absorbs(sample.values(plain)).all()
        is_estimable = axis.source in sample.sources(adjusted.terms) and not is_absorbed
        effects.append(effect if is_estimable else effect._replace(estimate=effect.estimate + np.nan))
    return effects


def _combined(effects: Sequence[Effect], n_folds: int, freedom: float, level: float) -> dict[str, Array]:
    """The variance is the jackknife's that leaves out a fold (Shao and Wu, 1989), and at least the model's.

    The interval also stretches by half the mean shift, which gives even odds that the omitted bend is real.
    """
    estimates, variances = (np.array([effect[part] for effect in effects]) for part in (0, 1))
    estimate = finite_mean(estimates)
    jackknife = (n_folds - 1) * finite_mean((estimates - estimate) ** 2)
    variance = np.maximum(jackknife, finite_mean(variances + 0 * estimates) * (1 - 1 / n_folds))
    freedom = min(freedom, np.mean([effect.freedom for effect in effects]))
    half = stdtrit(max(freedom, 1), (1 + level) / 2) * np.sqrt(variance)
    shift = finite_mean(np.array([effect.shift + 0 * effect.estimate for effect in effects])) / 2
    return {"estimate": estimate, "low": estimate - half + shift.clip(max=0), "high": estimate + half + shift.clip(0)}


def _contrast_columns(model: Model, axis: Axis) -> dict[str, list]:
    if axis.levels:
        texts = [f"{axis.levels[end]} vs {axis.levels[start]}" for start, end in axis.contrasts]
        return {"contrast": texts, "from": [np.nan] * len(texts), "to": [np.nan] * len(texts)}
    low, high = axis.values[1:3]
    is_date, digits = (
        model.encoding.sources[axis.source].kind == "date",
        4 + int(np.log10(max(abs(high) / (high - low or 1), 1))),
    )
    start, end = (np.datetime64(round(value), "D") if is_date else f"{value:.{digits}g}" for value in (low, high))
    return {"contrast": [f"{end} vs {start}"], "from": [low], "to": [high]}


def effect_tables(
    model: Model,
    sample: Sample,
    axes: Sequence[Axis],
    refits: Sequence[tuple[list[Effect], list[int]]],
    n_folds: int,
    freedom: float,
    level: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The contrasts and the curves. Each refit gives its effects and the columns that its equation reads."""
    contrasts, curves, classes = [], [], effect_classes(model)
    for place, (axis, own) in enumerate(zip(axes, own_effects(model, sample, axes))):
        found = _combined([effects[place] for effects, _ in refits], n_folds, freedom, level) | {"in_equation": own}
        count, to_scale = len(axis.contrasts), np.exp if model.family.ratio else np.positive
        columns = {"column": model.encoding.sources[axis.source].name, "class": np.repeat(classes, count)}
        columns |= {name: values * len(classes) for name, values in _contrast_columns(model, axis).items()}
        columns |= {"scale": model.family.ratio or "difference"}
        columns |= {name: to_scale(values[:, :count].ravel()) for name, values in found.items()}
        contrasts.append(pd.DataFrame(columns | {"frequency": np.mean([axis.source in read for _, read in refits])}))
        curves.append(curve_table(model, axis, **{name: values[:, count:] for name, values in found.items()}))
    order = np.argsort([-table["frequency"].iloc[0] for table in contrasts], kind="stable")
    effects, lines = (
        pd.concat([tables[place] for place in order], ignore_index=True) for tables in (contrasts, curves)
    )
    return effects.drop(columns=["class"] * (len(classes) == 1)), lines
