"""Weights features by the scores of the candidate models that contain them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import softmax

from ..base import checks
from ..base.help import documented
from ..errors import DataWarning, InputError, listing, warn
from ..families.family import CRITERIA
from ..rlang.expand import term_identity
from ..rlang.syntax import parse, variables
from ..table.containers import refuse_misaligned
from ..table.read import as_numbers
from .candidates import from_r, term_lists


@documented()
def calculate_feature_weights(
    candidates: Any,
    scores: Any = None,
    method: str = "score",
    higher_is_better: bool | None = None,
    level: str = "variable",
    normalize: str = "none",
) -> pd.DataFrame:
    """Weight each feature by the share of the total score that the formulas containing it hold.

    By default scores are shifted so that the worst is 0, then scaled to add up to 1; equal scores share equally. That
    keeps most terms in play for the next round of sampling, but it is no measure of evidence: a real predictor can get
    little more weight than noise. To report how well each feature is supported, use "akaike".

    Parameters
    ----------
    candidates : DataFrame or list
        A table from `sample_candidate_formulas` or `score_candidate_formulas`, or formulas, or lists of terms.
    scores : vector, optional
        One for each candidate, from training rows only. A scored table brings its own.
    method : {"score", "inclusion", "akaike"}, default="score"
        "akaike" takes the scores for AIC, AICc or BIC, and sums the formulas' Akaike weights, as `MuMIn::sw` does.
        "inclusion" ignores the scores and gives the fraction of formulas with the feature.
    higher_is_better : bool, optional
        By default a scored table's own direction, and otherwise True, or False for "akaike".
    $level
    normalize : {"none", "sum", "max"}, default="none"
        Rescale the weights to add up to 1, or so that the largest is 1.

    Returns
    -------
    DataFrame
        With `feature`, `weight`, `n_formulas` and `rank`, best first and ties by name.

    Examples
    --------
    >>> import beamsieve as bs
    >>> bs.calculate_feature_weights(["y ~ a + log(b)", "y ~ a", "y ~ c"], [3, 2, 1])["weight"].round(2).tolist()
    [1.0, 0.67, 0.0]
    """
    checks.choice("method", method, ("score", "inclusion", "akaike"))
    checks.choice("level", level, ("variable", "term"))
    checks.choice("normalize", normalize, ("none", "sum", "max"))
    candidates = from_r(candidates)
    refuse_misaligned(candidates=candidates, scores=scores)
    terms = term_lists(candidates)
    higher = method != "akaike" if higher_is_better is None else checks.flag("higher_is_better", higher_is_better)
    if method == "inclusion":
        values = np.zeros(len(terms))
    else:
        if isinstance(candidates, pd.DataFrame) and "score" in candidates:
            is_own = scores is None or np.array_equal(
                as_numbers("scores", scores, len(terms)), candidates["score"], True
            )
            scores = candidates["score"] if scores is None else scores
            if is_own and higher_is_better is None:
                higher = _direction(candidates, higher)
            if is_own and method == "akaike":
                _refuse_other_metrics(candidates)
        if higher and method == "akaike":
            raise InputError('`method` "akaike" needs an information criterion, where lower is better.', "method")
        values = _usable_scores(scores, len(terms)) * (1 if higher else -1)
    kept = np.flatnonzero(~np.isnan(values))
    features, members = membership([terms[index] for index in kept], level)
    weights = members @ (softmax(values[kept] / 2) if method == "akaike" else shares(values[kept]))
    if normalize != "none" and weights.any():
        weights /= weights.sum() if normalize == "sum" else weights.max()
    table = ranked(
        pd.DataFrame(
            {
                "feature": pd.Series(features, dtype=str),
                "weight": weights,
                "n_formulas": members.sum(axis=1).astype(int),
            }
        )
    )
    table.attrs["level"] = level
    return table


def _refuse_other_metrics(candidates: pd.DataFrame) -> None:
    if others := sorted(set(candidates.get("metric", ())) - {*CRITERIA, "scorer"}):
        raise InputError(
            f'`method` "akaike" needs scores by {listing(CRITERIA)}, and `candidates` has {listing(others)}.', "method"
        )


def _direction(candidates: pd.DataFrame, default: bool) -> bool:
    """Kept in a column, so that it survives filtering, merging and CSV."""
    if "higher_is_better" not in candidates:
        return default
    if "metric" in candidates and candidates["metric"].nunique() > 1:
        raise InputError("`candidates` mixes scores of several metrics, which cannot be compared.", "candidates")
    if candidates["higher_is_better"].nunique() != 1:
        raise InputError("`candidates` must have one value of `higher_is_better` throughout.", "candidates")
    return checks.flag("higher_is_better", candidates["higher_is_better"].iloc[0])


def _usable_scores(scores: Any, length: int) -> np.ndarray:
    if scores is None:
        raise InputError('`scores` is needed unless `method` is "inclusion".', "scores")
    values = as_numbers("scores", scores, length)
    missing = int(np.isnan(values).sum())
    if np.isinf(values).any() or missing == length:
        raise InputError("`scores` must be finite, and not all missing.", "scores")
    if missing:
        warn(f"Dropped {missing} candidate(s) with a missing score.", DataWarning)
    return values


def shares(scores: np.ndarray) -> np.ndarray:
    """Each score's part of the total above the worst; higher is better."""
    above = scores / 2 - scores.min() / 2
    if not above.any():
        return np.full(len(scores), 1 / len(scores))
    above /= above.max()
    return above / above.sum()


def membership(terms: Sequence[Sequence[str]], level: str) -> tuple[list[str], csr_array]:
    """The features, and a (features, formulas) matrix of which contains which."""
    names: dict[Any, tuple[int, str]] = {}
    rows_of: dict[str, list[int]] = {}
    for text in dict.fromkeys(text for own in terms for text in own):
        if level == "term":
            found: list[tuple[Any, str]] = [(term_identity(text, "candidates"), text)]
        else:
            found = [(name, name) for name in variables(parse(text, "candidates"))]
        rows_of[text] = [names.setdefault(key, (len(names), name))[0] for key, name in found]
    held = [{row for text in own for row in rows_of[text]} for own in terms]
    rows = np.fromiter((row for own in held for row in own), dtype=int)
    columns = np.repeat(np.arange(len(terms)), [len(own) for own in held])
    matrix = csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(names), len(terms)))
    return [name for _, name in names.values()], matrix


def ranked(table: pd.DataFrame, by: str = "weight") -> pd.DataFrame:
    """Best first. Weights equal but for rounding are ties, ordered by code point whatever the locale."""
    keys = list(zip((-table[by].round(12)).tolist(), table["feature"].tolist()))
    table = table.iloc[sorted(range(len(keys)), key=keys.__getitem__)].reset_index(drop=True)
    return table.assign(rank=np.arange(1, len(table) + 1))
