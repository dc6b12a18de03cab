"""Candidate formulas and feature weights, with base R as the judge of the draws."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamsieve import DataWarning, InputError, SamplingWarning, calculate_feature_weights, sample_candidate_formulas
from live_r import beamsieve_r, robjects

LOOP = """function(size, weights, low, high, n, seed) {
  set.seed(seed)
  found <- list()
  for (attempt in seq_len(50 * n)) {
    k <- low + sample.int(high - low + 1, 1) - 1
    if (k > sum(weights > 0)) next
    picked <- if (k > 0) sample.int(size, k, prob = if (any(weights != 1)) weights) else integer()
    if (!any(vapply(found, setequal, TRUE, picked))) found[[length(found) + 1]] <- picked
    if (length(found) == n) break
  }
  found
}"""
WEIGHTS = st.one_of(
    st.integers(1, 300).map(lambda size: [1.0] * size),
    st.lists(st.sampled_from([0.0, 0.1, 0.3, 1.0, 2.0]), min_size=1, max_size=40),
    st.lists(st.floats(0.001, 100), min_size=1, max_size=250),
)


@given(weights=WEIGHTS, seed=st.integers(-(2**31) + 1, 2**31 - 1), low=st.integers(0, 2), extra=st.integers(0, 9))
def test_draws_equal_base_r(r, weights, seed, low, extra):
    pool = [f"v{i}" for i in range(1, len(weights) + 1)]
    low, high = min(low, len(pool)), min(low + extra, len(pool))
    drawn = sample_candidate_formulas(pool, None, "keep", 8, low + 1, high + 1, weights, seed=seed)
    judged = r(LOOP)(len(pool), robjects.FloatVector(weights), low, high, 8, seed)
    assert drawn["terms"].tolist() == [["keep", *(f"v{i}" for i in picked)] for picked in judged]


def test_formulas_need_neither_r_nor_scikit_learn():
    code = "import sys, beamsieve; beamsieve.sample_candidate_formulas(['a'], n=1); beamsieve.score_candidate_formulas"
    subprocess.run([sys.executable, "-c", code + "; assert not {'sklearn', 'rpy2'} & set(sys.modules)"], check=True)


def test_rules():
    pool = ["a", "b", "c", "b:a", "I(a:c)", "c > 1"]
    drawn = sample_candidate_formulas(pool, "y", ["c"], 500, exclude=[["a", "I(a:c)"]], unique=False, seed=1)
    sets = [set(terms) for terms in drawn["terms"]]
    assert all(terms[0] == "c" for terms in drawn["terms"]) and drawn["id"].tolist() == list(range(1, 501))
    assert all({"a", "b"} <= terms for terms in sets if "b:a" in terms) and any("b:a" in terms for terms in sets)
    assert not any({"a", "I(a:c)"} <= terms for terms in sets) and {"c", "I(a:c)"} in sets
    assert "y ~ c + (c > 1)" in set(drawn["formula"])
    assert ["a:b"] in sample_candidate_formulas(["a", "a:b"], n=3, hierarchy=False, seed=1)["terms"].tolist()


def test_a_small_pool_gives_what_it_has_and_the_count():
    with pytest.warns(SamplingWarning, match="only 3 of 10"):
        assert len(sample_candidate_formulas(["a", "b"], n=10, seed=1)) == 3


def test_constant_columns_are_never_drawn():
    data = pd.DataFrame({"a": [1, 2], "b c": [1, np.nan], "d": ["x", "x"]})
    with pytest.warns(DataWarning, match="b c"):
        drawn = sample_candidate_formulas(["a", "`b c`", "d"], n=1, data=data, seed=1)
    assert drawn["formula"].tolist() == ["~ a"] and drawn.attrs["degenerate"] == ["`b c`", "d"]


def test_weights_by_name_and_from_a_table():
    pool = ["a", "log(a)", "`b c`", "a:d", "d"]

    def draws(weights):
        return sample_candidate_formulas(pool, n=9, weights=weights, seed=4, hierarchy=False)["formula"].tolist()

    assert draws({"a": 4, "d : a": 0, "b c": 2}) == draws([4, 2, 2, 0, 2])
    candidates, scores = [["log(a)", "`b c`"], ["log(a)"], ["d"]], [3, 1, 0]
    assert draws(calculate_feature_weights(candidates, scores)) == draws([1, 1, 0.75, 0, 0])
    assert draws(calculate_feature_weights(candidates, scores, level="term")) == draws([1.75 / 3, 1, 0.75, 1.75 / 3, 0])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("predictors", []), ("predictors", ["a:b", "b : a"]), ("predictors", ["a + b"]), ("predictors", ["a b"]),
        ("predictors", [1]), ("predictors", ["a#b"]), ("response", "y ~ x"), ("response", 3), ("required", ["a*b"]),
        ("n", 0), ("n", 2.5), ("n", 10**9), ("min_size", 5), ("max_size", 0.5), ("weights", [1]), ("weights", [1, -1]),
        ("weights", [1, None]), ("weights", {"z": 1}), ("weights", "ab"), ("exclude", [["z"]]), ("exclude", 3),
        ("hierarchy", None), ("unique", 1), ("seed", 2**31), ("seed", "1"), ("data", 3),
    ],
)  # fmt: skip
def test_a_bad_sampling_argument_is_named(name, value):
    with pytest.raises(InputError, match=f"`{name}`"):
        sample_candidate_formulas(**{"predictors": ["a", "b"], name: value})


@given(st.lists(st.tuples(st.sets(st.sampled_from("abcd")), st.integers(-3, 3)), min_size=1, max_size=9), st.booleans())
def test_weights_follow_their_definition(rows, higher):
    above = np.array([score if higher else -score for _, score in rows], dtype=float)
    above -= above.min()
    parts = above / above.sum() if above.any() else np.full(len(rows), 1 / len(rows))
    candidates = [[*terms, *(f"log({term})" for term in terms)] for terms, _ in rows]
    table = calculate_feature_weights(candidates, [score for _, score in rows], higher_is_better=higher)
    expected = {f: sum(p for p, (terms, _) in zip(parts, rows) if f in terms) for terms, _ in rows for f in terms}
    assert dict(zip(table["feature"], table["weight"])) == pytest.approx(expected)
    assert table["feature"].tolist() == sorted(expected, key=lambda f: (-round(expected[f], 9), f))


def test_weights_options():
    formulas = ["y ~ a*B - 1 + offset(w)", "y ~ B:a", "y ~ Z"]
    table = calculate_feature_weights(formulas, method="inclusion", level="term", normalize="max")
    assert table.values.tolist() == [["a:B", 1, 2, 1], ["B", 0.5, 1, 2], ["Z", 0.5, 1, 3], ["a", 0.5, 1, 4]]
    with pytest.warns(DataWarning, match="1 candidate"):
        table = calculate_feature_weights(formulas, [np.nan, 2, 1], normalize="sum")
    assert table[["feature", "weight"]].values.tolist() == [["B", 0.5], ["a", 0.5], ["Z", 0]]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("candidates", []), ("candidates", [3]), ("candidates", ["y ~ ."]), ("scores", None), ("scores", [1, 2]),
        ("scores", [np.inf]), ("scores", ["1"]), ("method", "vote"), ("higher_is_better", "no"), ("level", "column"),
        ("normalize", None),
    ],
)  # fmt: skip
def test_a_bad_weights_argument_is_named(name, value):
    with pytest.raises(InputError, match=f"`{name}`"):
        calculate_feature_weights(**{"candidates": [["a"]], "scores": [1], name: value})


def test_to_and_from_r(r):
    drawn = sample_candidate_formulas(["wt", "log(hp)", "qsec"], "mpg", n=4, seed=1, data=r("mtcars"))
    tibble = beamsieve_r.to_r_tibble(drawn)
    sizes = r("function(t) { stopifnot(tibble::is_tibble(t)); sapply(t$formula, function(f) lm(f, mtcars)$rank) }")(
        tibble
    )
    assert list(sizes) == (drawn["n_terms"] + 1).tolist()
    expected = calculate_feature_weights(drawn, [1, 2, 3, 4])
    for candidates in (tibble, tibble.rx2("formula"), list(tibble.rx2("formula"))):
        pd.testing.assert_frame_equal(calculate_feature_weights(candidates, r("1:4")), expected)


def test_r_frames_keep_missing_values_and_levels(r):
    table = beamsieve_r.from_r_frame(
        r("""data.frame(`a b` = c(1L, NA), l = c(NA, TRUE), s = c("NA", NA), f = factor(c(NA, "a"), c("z", "a")),
                        d = as.Date(c("2020-02-29", NA)), check.names = FALSE)""")
    )
    assert table.isna().values.tolist() == [[False, True, False, True, False], [True, False, True, False, True]]
    assert (table.columns[0], list(table["f"].cat.categories), str(table["d"][0].date())) == (
        "a b",
        ["z", "a"],
        "2020-02-29",
    )
