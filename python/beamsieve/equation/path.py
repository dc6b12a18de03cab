"""The forward step: orders the certified terms and decides how many to print."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, largest, row_dots, sum_by_group
from ..certify.association import MANY_UNITS, has_spread, signs
from ..families.newton import Fit, fit_model
from ..sample import Sample
from ..search.grammar import feature_fee, price
from ..search.space import incidence
from ..terms.tree import Term, reads
from .stepwise import Menu, Subset, best_subset

MAX_ROWS = 30_000
LINES_BEYOND = 3
BOOTSTRAP_DRAWS = 999
# With a penalty, a term below `parsimony_tol` still counts if it removes this many times that share of
# what is left unexplained. A weak term beside a strong one is such a term.
WEAK_TERM_FACTOR = 40


@dataclass(frozen=True)
class Path:
    """Terms in the order they enter, the R² before the first and after each, and how many make the equation."""

    terms: list[Term]
    explained: list[float]
    size: int


def _design_effects(sample: Sample, values: Array) -> Array:
    """How many times more the score of each term varies than it would for independent rows."""
    if sample.groups is None:
        return np.ones(len(values))
    null = fit_model(sample.outcome, sample.base)
    first = int(null.gains(values).argmax())
    fit = fit_model(sample.outcome, np.concatenate([sample.base, values[[first]]]))
    scores = fit.partial(values) * fit.residual[0]
    sums = sum_by_group(scores, sample.groups)
    return np.maximum(row_dots(sums, sums) / (row_dots(scores, scores) + 1e-300), 1.0)


def _menu(sample: Sample, terms: Sequence[Term], penalty: float) -> Menu:
    values = sample.standardised(terms)
    rates = penalty * _design_effects(sample, values)
    paid = frozenset(j for term in sample.required for j in reads(term))
    fees = incidence(terms, paid) * feature_fee(len(sample.table.sources)) * rates[:, None]
    return Menu(sample.outcome, sample.base, values, rates * [price(term) for term in terms], fees)


def _next(menu: Menu, current: Subset, among: Sequence[int]) -> Subset | None:
    """`current` with whichever of `among` improves the fit most."""
    falls = menu.falls(current)[0, :-1][list(among)]
    # The score test can misorder terms where the likelihood is not quadratic.
    best = largest(falls, 1 if menu.outcome.quadratic or len(among) > 3 * LINES_BEYOND else 2)
    trials = [menu.subset([*current.members, among[index]], current) for index in best]
    return min(trials, key=lambda trial: trial.fit.deviance, default=None)


def forward_path(
    sample: Sample, terms: Sequence[Term], hint: Sequence[Term], tolerance: float, penalty: float
) -> Path:
    """With a penalty the terms that pay their price come first; without, the order is purely by gain."""
    menu = _menu(sample, terms, penalty)
    most = max(min(len(terms), sample.outcome.n // 3), 1)
    current = menu.subset([])
    null_deviance = fit_model(sample.outcome, sample.base[:1]).at.deviance
    everything = list(range(len(terms)))
    eligible = everything
    if penalty:
        eligible = best_subset(
            menu, [[terms.index(term) for term in hint if term in terms], []], most
        ).members
        eligible = eligible or [int(menu.profits(current)[0].argmax()) % len(terms)]

    explained = [float(sample.outcome.explained(current.fit.at.deviance, null_deviance))]

    def advance(among: Sequence[int]) -> bool:
        nonlocal current
        following = _next(menu, current, [member for member in among if member not in current.members])
        if following is not None:
            current = following
            explained.append(float(sample.outcome.explained(current.fit.at.deviance, null_deviance)))
        return following is not None

    size = 0
    while len(current.members) < most and advance(eligible):
        gain = explained[-1] - explained[-2]
        is_weak_term = penalty and gain >= WEAK_TERM_FACTOR * tolerance * (1 - explained[-2])
        if gain >= tolerance or is_weak_term or not size:
            size = len(current.members)
        elif not penalty:
            break
    while len(current.members) < size + LINES_BEYOND and advance(everything):
        pass
    return Path([terms[member] for member in current.members], explained, size)


def beyond_chance(
    sample: Sample, terms: Sequence[Term], path: Path, alpha: float, rng: np.random.Generator
) -> int:
    """How many of the path's terms enter before one whose gain chance could reach.

    Each gain is compared with a wild bootstrap of the best gain among all the terms still out, on rows
    that the search did not use. The first term has passed the screen and always stays.
    """
    values = sample.standardised(terms)
    order = [terms.index(term) for term in path.terms]
    n_draws = int(np.clip(5 / alpha, BOOTSTRAP_DRAWS, 50_000))
    for size in range(1, path.size):
        fit = fit_model(sample.outcome, np.concatenate([sample.base, values[order[:size]]]))
        if _chance_of_gain(fit, values, order[size], sample.groups, n_draws, rng) > alpha:
            return size
    return path.size


def _chance_of_gain(
    fit: Fit, values: Array, entering: int, groups: Array | None, n_draws: int, rng: np.random.Generator
) -> float:
    scores = sum_by_group(fit.residual[:, None, :] * has_spread(fit.partial(values), values), groups)
    scores /= np.sqrt((scores**2).sum(axis=-1, keepdims=True)) + 1e-300
    observed = (scores[:, entering].sum(axis=-1) ** 2).sum()
    flat = scores.reshape(-1, scores.shape[-1])
    # Hoeffding's bound on the best gain often settles the matter without a draw.
    if (bound := 2 * len(flat) * np.exp(-observed / (2 * len(scores)))) < 1 / n_draws:
        return float(bound)
    if flat.shape[1] < MANY_UNITS:
        draws = flat @ signs(rng, n_draws, flat.shape[1]).T
    else:
        # Over many units the signed sums are normal, and those can be drawn from their covariance.
        sizes, axes = np.linalg.eigh(flat @ flat.T)
        draws = (axes * np.sqrt(np.maximum(sizes, 0))) @ (axes.T @ rng.standard_normal((len(flat), n_draws)))
    best = (draws**2).reshape(*scores.shape[:2], -1).sum(axis=0).max(axis=0)
    return float((best >= observed).sum() + 1) / (n_draws + 1)
