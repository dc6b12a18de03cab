"""A pool of terms, the rules that a formula must keep, and the draws."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..base import checks
from ..base.limits import MAX_FORMULAS
from ..errors import DataWarning, InputError, SamplingWarning, listing, warn
from ..rlang.deparse import backtick
from ..rlang.expand import term_identity
from ..rlang.stream import Stream, WeightedSampler
from ..rlang.syntax import Chain, Name, Unary, parse, variables
from ..table.containers import read_frame
from ..table.read import as_numbers
from .candidates import formula_text, from_r, is_loose, is_single_term

ATTEMPTS_PER_FORMULA = 50
Identity = frozenset[str]


def _single_terms(name: str, value: Any) -> list[str]:
    terms = [text.strip() for text in checks.texts(name, from_r(value))]
    for text in terms:
        if not is_single_term(parse(text, name)):
            raise InputError(
                f"`{name}` holds {text[:80]!r}, which is not one term. List its terms separately, wrap arithmetic "
                "in I(), or put backticks around a column name.",
                name,
            )
        if "#" in text and not _is_self_contained(text):
            raise InputError(
                f"`{name}` holds {text[:80]!r}, where `#` would start a comment. Put backticks around it.", name
            )
    counts = Counter(term_identity(text, name) for text in terms)
    if repeated := dict.fromkeys(text for text in terms if counts[term_identity(text, name)] > 1):
        raise InputError(f"`{name}` repeats a term: {listing(repeated)}.", name)
    return terms


def _is_self_contained(text: str) -> bool:
    return parse(f"{text} ~ 1") != parse(text)


def _response(response: Any) -> str | None:
    if response is None:
        return None
    response = from_r(response)
    (text,) = response if isinstance(response, list) and len(response) == 1 else [response]
    if not isinstance(text, str):
        raise checks.refuse("response", text, 'one piece of text, such as "Surv(time, status)"')
    node = parse(text, "response")
    has_tilde = (isinstance(node, Chain) and "~" in node.operators) or (
        isinstance(node, Unary) and node.operator == "~"
    )
    if has_tilde or not _is_self_contained(text):
        raise checks.refuse("response", text, "just the left side of a formula")
    return text.strip()


class Pool:
    """The terms to draw from and the rules that a formula must keep."""

    def __init__(
        self,
        predictors: Any,
        response: Any = None,
        required: Any = (),
        min_size: Any = 1,
        max_size: Any = None,
        exclude: Any = None,
        hierarchy: Any = True,
        unique: Any = True,
    ) -> None:
        self.predictors, self.required = _single_terms("predictors", predictors), _single_terms("required", required)
        if not self.predictors:
            raise InputError("`predictors` is empty.", "predictors")
        self.response, self.unique = _response(response), checks.flag("unique", unique)
        fixed = {self._identity(text) for text in self.required}
        self.places = [place for place, text in enumerate(self.predictors) if self._identity(text) not in fixed]
        self.terms = [self.predictors[place] for place in self.places]
        self._index = {self._identity(text): index for index, text in enumerate(self.terms)}
        self._fixed, self._rules = fixed, (min_size, max_size, exclude, hierarchy, unique)

        everything = len(self.terms) + len(fixed)
        least = max(checks.whole("min_size", min_size, 0), len(fixed))
        most = everything if max_size is None else min(checks.whole("max_size", max_size, 0), everything)
        if most < len(fixed):
            raise InputError(f"`max_size` is {most}, fewer than the {len(fixed)} `required` terms.", "max_size")
        if least > most:
            raise InputError(
                f"`min_size` is {least}, but `max_size` and the number of terms allow at most {most}.", "min_size"
            )
        self.least, self.most = least - len(fixed), most - len(fixed)
        self._barred = self._exclusions(exclude)
        self._always: frozenset[int] = frozenset()
        self._needs: dict[int, frozenset[int]] = {}
        if checks.flag("hierarchy", hierarchy):
            self._always = frozenset().union(*(self._margins(identity) for identity in fixed))
            self._needs = {index: needs for key, index in self._index.items() if (needs := self._margins(key))}

    def extended(self, terms: Sequence[str]) -> "Pool":
        """The pool with those of `terms` that it lacks, under the same rules."""
        new = [text for text in terms if self._identity(text) not in {*self._index, *self._fixed}]
        return Pool([*self.predictors, *new], self.response, self.required, *self._rules)

    @staticmethod
    def _identity(text: str) -> Identity:
        return term_identity(text, "predictors")

    def _margins(self, identity: Identity) -> frozenset[int]:
        """The pool terms that an interaction needs beside it; -1 stands for one that is nowhere."""
        parts = {frozenset([variable]) for variable in identity} - self._fixed if len(identity) > 1 else set()
        return frozenset(self._index.get(part, -1) for part in parts)

    def _exclusions(self, exclude: Any) -> list[frozenset[int]]:
        exclude = from_r(exclude)
        if exclude is None:
            return []
        if isinstance(exclude, str | Mapping) or not hasattr(exclude, "__iter__"):
            raise checks.refuse("exclude", exclude, "a list of sets of terms")
        sets = list(exclude)
        if sets and all(isinstance(entry, str) for entry in sets):
            sets = [sets]
        barred = []
        for entry in sets:
            texts = checks.texts("exclude", entry)
            members = {term_identity(text, "exclude"): text for text in texts}
            if unknown := [text for key, text in members.items() if key not in self._index and key not in self._fixed]:
                raise InputError(
                    f"`exclude` names {listing(unknown)}, which is in neither `predictors` nor `required`.", "exclude"
                )
            if self._fixed.issuperset(members):
                problem = (
                    f"bars {listing(texts)}, which `required` puts in every formula" if texts else "has an empty set"
                )
                raise InputError(f"`exclude` {problem}.", "exclude")
            barred.append(frozenset(self._index[key] for key in members if key not in self._fixed))
        return barred

    def weights(self, weights: Any) -> np.ndarray:
        """One weight for each term that can be drawn."""
        weights = from_r(weights)
        if weights is None:
            return np.ones(len(self.terms))
        if isinstance(weights, pd.DataFrame):
            if not {"feature", "weight"} <= set(weights.columns):
                raise InputError("`weights` is a table without the columns `feature` and `weight`.", "weights")
            names = checks.texts("weights", weights["feature"])
            return self._named(names, weights["weight"], weights.attrs.get("level", "either"))
        if isinstance(weights, Mapping) or (isinstance(weights, pd.Series) and weights.index.dtype.kind not in "iu"):
            names = checks.texts("weights", list(weights.keys()))
            return self._named(names, [value for _, value in weights.items()], "term")
        return _non_negative(weights, len(self.predictors))[self.places]

    def _named(self, names: Sequence[str], values: Any, level: str) -> np.ndarray:
        values = _non_negative(values, len(names))
        known = [*self.terms, *self.required]
        read = [variables(parse(text)) for text in known]
        all_variables = set().union(*read)
        if level == "either":
            level = "variable" if all_variables.issuperset(names) else "term"
        if level == "variable":
            keys: list[Any] = list(names)
            allowed: set[Any] = all_variables
            parts: list[list[Any]] = list(read)
        else:
            allowed = {self._identity(text) for text in known}
            keys = [_named_term(name, allowed) for name in names]
            parts = [[self._identity(text)] for text in known]
        if unknown := [name for name, key in zip(names, keys) if key not in allowed]:
            raise InputError(f"`weights` names {listing(unknown)}, which `predictors` does not have.", "weights")
        if len(set(keys)) < len(keys) or not keys:
            raise InputError("`weights` must name at least one term, and none twice.", "weights")
        # R sums in extended precision, and the last bit of the mean can decide a tie.
        given, usual = dict(zip(keys, values.tolist())), float(values.astype(np.longdouble).mean())
        found = [[given.get(key, usual) for key in own] or [usual] for own in parts[: len(self.terms)]]
        # A variable with weight zero bars every term that reads it.
        return np.array([sum(own) / len(own) * (min(own) > 0) for own in found])

    def degenerate(self, data: Any) -> list[str]:
        """The pool terms that are columns with fewer than two distinct values."""
        if data is None:
            return []
        frame = read_frame(data, "data")
        places = {name: place for place, name in enumerate(frame.names)}
        columns = {text: node.text for text in self.terms if isinstance(node := parse(text), Name)}
        return [text for text, name in columns.items() if name in places and frame.column(places[name]).nunique() < 2]

    def draw(self, n: int, weights: np.ndarray, stream: Stream, seen: set[frozenset[int]]) -> list[list[int]]:
        """Up to `n` lists of pool positions, none of them in `seen`, which grows if formulas are unique."""
        available = int((weights > 0).sum())
        pick: Callable[[int], list[int]] = lambda size: stream.sample(len(weights), size)  # noqa: E731
        if available and (weights != 1).any():
            sampler = WeightedSampler(weights.tolist())
            pick = lambda size: sampler.sample(stream, size)  # noqa: E731
        found: list[list[int]] = []
        for _ in range(ATTEMPTS_PER_FORMULA * n):
            size = self.least + stream.below(self.most - self.least + 1)
            if size > available:
                continue
            picked = pick(size)
            members = frozenset(picked)
            if members in seen or not self._keeps_rules(members):
                continue
            if self.unique:
                seen.add(members)
            found.append(picked)
            if len(found) == n:
                break
        return found

    def _keeps_rules(self, members: frozenset[int]) -> bool:
        if not self._always <= members or (self._barred and any(barred <= members for barred in self._barred)):
            return False
        return not self._needs or all(self._needs[member] <= members for member in members if member in self._needs)

    def table(self, n: Any, weights: Any, stream: Stream, data: Any = None) -> pd.DataFrame:
        n, weights = checks.whole("n", n, 1, MAX_FORMULAS), self.weights(weights)
        if degenerate := self.degenerate(data):
            warn(f"Never drawn, having under two distinct values in `data`: {listing(degenerate)}.", DataWarning)
            weights[np.isin(self.terms, degenerate)] = 0
        drawn = self.draw(n, weights, stream, set())
        if len(drawn) < n:
            warn(
                f"Found only {len(drawn)} of {n} formulas in {ATTEMPTS_PER_FORMULA * n} attempts. "
                "Lower `n`, or loosen the sizes, `weights`, `exclude`, `hierarchy` or `unique`.",
                SamplingWarning,
            )
        table = self.describe(drawn)
        table.attrs["degenerate"] = degenerate
        return table

    def describe(self, drawn: Sequence[Sequence[int]]) -> pd.DataFrame:
        summands = {text: f"({text})" if is_loose(parse(text)) else text for text in (*self.required, *self.terms)}
        terms = [self.required + [self.terms[index] for index in picked] for picked in drawn]
        return pd.DataFrame(
            {
                "id": np.arange(1, len(terms) + 1),
                "formula": pd.Series(
                    [formula_text(self.response, map(summands.__getitem__, own)) for own in terms], dtype=str
                ),
                "terms": pd.Series(terms, dtype=object),
                "n_terms": np.array([len(own) for own in terms], dtype=int),
            }
        )


def _named_term(name: str, known: set[Identity]) -> Identity | None:
    """The term that a weight's name means: a column's bare name, or the term as R code."""
    if (column := frozenset([backtick(name)])) in known:
        return column
    try:
        return term_identity(name, "weights")
    except InputError:
        return None


def _non_negative(weights: Any, length: int) -> np.ndarray:
    values = as_numbers("weights", weights, length)
    if not np.isfinite(values.sum()) or (values < 0).any():
        raise InputError("`weights` must be finite and non-negative, with none missing.", "weights")
    return values
