"""Akaike weights against MuMIn, and the ranking of a search's features."""

import numpy as np
import pandas as pd
import pytest

from beamsieve import (
    InputError,
    calculate_feature_weights,
    sample_candidate_formulas,
    score_candidate_formulas,
    search_formulas,
)
from live_r import beamsieve_r


@pytest.mark.parametrize(
    ("response", "terms", "family", "call", "count"),
    [
        ("mpg", ["wt", "hp", "factor(cyl)", "wt:hp"], "gaussian", "lm({}, mtcars", 10),
        ("carb", ["wt", "hp", "qsec"], "poisson", "glm({}, poisson, mtcars", 8),
        ("Surv(qsec, vs)", ["wt", "hp", "drat"], "cox", "coxph({}, mtcars", 8),
    ],
)
def test_akaike_weights_of_every_subset_are_mumins(response, terms, family, call, count, r):
    candidates = sample_candidate_formulas(terms, response, n=count, min_size=0, seed=1)
    scored = score_candidate_formulas(candidates, beamsieve_r.from_r_frame(r("mtcars")), family, "aicc")
    weights = calculate_feature_weights(scored, method="akaike", level="term")
    whole = call.format(f"{response} ~ {' + '.join(terms)}")
    judge = r(f"suppressMessages(MuMIn::sw(MuMIn::dredge({whole}, na.action = na.fail))))")
    expected = {name.replace("hp:wt", "wt:hp"): value for name, value in zip(judge.names, judge)}
    assert dict(zip(weights["feature"], weights["weight"])) == pytest.approx(expected, abs=1e-6)
    assert calculate_feature_weights(candidates, scored["score"], "akaike", level="term").equals(weights)


def test_akaike_weights_need_a_criterion(r):
    scored = score_candidate_formulas(["mpg ~ wt", "mpg ~ hp"], beamsieve_r.from_r_frame(r("mtcars")), metric="rmse")
    with pytest.raises(InputError, match="`rmse`"):
        calculate_feature_weights(scored, method="akaike")
    with pytest.raises(InputError, match="lower is better"):
        calculate_feature_weights(["y ~ a", "y ~ b"], [1, 2], "akaike", higher_is_better=True)


def test_a_column_offered_in_four_forms_does_not_outrank_others_for_that():
    pool, firsts = ["a", "log(a)", "sqrt(a)", "I(a^2)", "b", "c", "d", "e"], {0: [], 1: []}
    for seed in range(12):
        data = pd.DataFrame(np.random.default_rng(seed).uniform(1, 5, (100, 6)), columns=[*"abcde", "y"])
        for slope, found in firsts.items():
            search = search_formulas(pool, "y", data.assign(y=data["y"] + slope * data["a"]), n=20, outer_folds=2)
            found.append(search.weights["feature"][0])
    assert firsts[0].count("a") <= 4 and set(firsts[1]) == {"a"}
