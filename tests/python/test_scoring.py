"""Scores against lm, glm and coxph, and the nested search."""

import numpy as np
import pandas as pd
import pytest

from beamsieve import (
    BeamFeatRegressor,
    DataWarning,
    InputError,
    calculate_feature_weights,
    sample_candidate_formulas,
    score_candidate_formulas,
    search_formulas,
)
from live_r import beamsieve_r, robjects

RIGHT_SIDES = [
    "1", "a + log(b)", "a * f", "f:g", "a:f", "f / a", "poly(a, 3) + I(b^2)", "poly(a, 2):b", "(a + b + f)^2",
    "a + I(2 * a) + f", "0 + f + a", "a + b - 1", "a:g + f - 1", "ns(a, df = 3) + splines::bs(b, df = 5):g",
    "factor(k) + flag * a", "I(a > 2) + ifelse(f == 'u', b, 0)", "cut(a, c(0, 2, 3, 9)) + scale(b):a + `odd name`",
    "a + offset(log(b))", "f * g * a", "pmax(a - 2, 0) + I(f %in% c('u', 'v')) + poly(b, 2, raw = TRUE)",
]  # fmt: skip
RESPONSES = {"gaussian": "y", "binomial": "sick", "poisson": "count", "cox": "Surv(time, status)"}
FITTERS = {
    "gaussian": "lm",
    "binomial": "function(f, d) glm(f, binomial, d, epsilon = 1e-12)",
    "poisson": "function(f, d) glm(f, poisson, d, epsilon = 1e-12)",
    "cox": "function(f, d) coxph(f, d, model = TRUE)",
}


@pytest.fixture
def data(rng):
    n = 300
    table = pd.DataFrame(rng.uniform(1, 4, (n, 4)), columns=["a", "b", "c", "odd name"])
    table = table.assign(f=rng.choice(list("uvw"), n), g=rng.choice(list("pq"), n), k=rng.integers(0, 3, n))
    eta = table["a"] - 2.5 + 0.5 * (table["f"] == "u")
    return table.assign(
        flag=rng.random(n) < 0.5,
        y=eta + rng.normal(size=n),
        sick=(eta + rng.logistic(size=n) > 0).astype(int),
        count=rng.poisson(np.exp(eta)),
        time=np.ceil(10 * rng.exponential(np.exp(-eta))),
        status=(rng.random(n) < 0.7).astype(int),
    )


@pytest.mark.parametrize("metric", ["aic", "bic"])
@pytest.mark.parametrize("family", RESPONSES)
def test_information_criteria_agree_with_r(data, r, family, metric):
    formulas = [f"{RESPONSES[family]} ~ {right}" for right in RIGHT_SIDES[family == "cox" :]]
    judge = r(f"function(fs, d) sapply(fs, function(f) {metric.upper()}(({FITTERS[family]})(as.formula(f), d)))")
    scores = score_candidate_formulas(formulas, data, family, metric)["score"]
    np.testing.assert_allclose(scores, judge(robjects.StrVector(formulas), beamsieve_r.to_r_tibble(data)), rtol=1e-8)


@pytest.mark.parametrize(
    ("family", "metric", "of_fold", "finish"),
    [
        ("gaussian", "rmse", "sum((new$y - p)^2)", "sqrt(sum(x) / 300)"),
        ("binomial", "brier", "sum((new$sick - plogis(p))^2)", "sum(x) / 300"),
        ("binomial", "deviance", "-2 * sum(dbinom(new$sick, 1, plogis(p), TRUE))", "sum(x) / 300"),
        ("binomial", "auc", "concordance(new$sick ~ p)$concordance", "mean(x)"),
        ("poisson", "deviance", "sum(poisson()$dev.resids(new$count, exp(p), 1))", "sum(x) / 300"),
        ("cox", "concordance", "concordance(Surv(new$time, new$status) ~ p, reverse = TRUE)$concordance", "mean(x)"),
        (
            "cox",
            "deviance",
            "2 * (fit$loglik[2] - coxph(Surv(time, status) ~ offset(predict(fit, d)), d)$loglik)",
            "sum(x) / 300",
        ),
    ],
)
def test_cross_validation_agrees_with_an_r_loop(data, r, family, metric, of_fold, finish):
    formulas = [f"{RESPONSES[family]} ~ {right}" for right in ("a * f + c", "ns(a, 3) + poly(b, 2):c + bs(c, 4)")]
    judge = r(f"""function(fs, d) sapply(fs, function(f) {{
      x <- sapply(0:3, function(k) {{
        new <- d[0:299 %% 4 == k, ]
        fit <- ({FITTERS[family]})(as.formula(f), d[0:299 %% 4 != k, ])
        suppressWarnings({{ p <- predict(fit, new); {of_fold} }})
      }})
      {finish}
    }})""")
    scores = score_candidate_formulas(formulas, data, family, metric, folds=np.arange(300) % 4)["score"]
    np.testing.assert_allclose(scores, judge(robjects.StrVector(formulas), beamsieve_r.to_r_tibble(data)), rtol=1e-6)


def test_all_candidates_share_rows_and_failures_have_reasons(data):
    data.loc[:9, "b"] = np.nan
    formulas = ["y ~ a", "y ~ b", "y ~ log(a - 2)", "y ~ absent", "y ~ system('true')", "y ~ (1 | f)", "y ~ a + y"]
    with pytest.warns(DataWarning) as caught:
        scored = score_candidate_formulas(formulas, data)
    assert "Dropped 10 row" in str(caught[0].message) and "5 candidate(s) failed" in str(caught[1].message)
    assert scored["score"][0] == pytest.approx(score_candidate_formulas(["y ~ a"], data[10:])["score"][0])
    assert scored["score"].isna().tolist() == [False, False, True, True, True, True, True]
    for reason, cause in zip(scored["reason"][2:], ["undefined", "`absent`", "system()", "random effects", "response"]):
        assert cause in reason


@pytest.mark.parametrize("metric", ["aic", "auc"])
def test_weights_know_the_direction_even_through_csv(data, metric, tmp_path):
    candidates = sample_candidate_formulas(["a", "b", "c", "g"], "sick", n=8, max_size=2, seed=1)
    scored = score_candidate_formulas(candidates, data, "binomial", metric)
    scored.to_csv(tmp_path / "scored.csv")
    for table in (scored, pd.read_csv(tmp_path / "scored.csv")):
        assert calculate_feature_weights(table)["feature"][0] == "a"


def test_own_scorer_sees_whole_groups(data):
    def scorer(formula, train, test):
        assert not set(train["k"]) & set(test["k"])
        return {"y ~ a": len(test)}[formula]

    scored = score_candidate_formulas(["y ~ a", "y ~ (1 | f)"], data, scorer=scorer, groups="k", folds=3)
    assert scored["score"][0] == 100 and "KeyError" in scored["reason"][1]
    assert score_candidate_formulas(["y ~ a"], data, scorer=lambda formula, data: len(data))["score"][0] == 300


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("candidates", ["~ a"]), ("candidates", ["y ~ a", "b ~ a"]), ("data", None), ("family", "cox"),
        ("metric", "auc"), ("folds", 1), ("folds", [1, 2]), ("groups", "nothing"), ("seed", -1), ("n_jobs", 0),
        ("scorer", "aic"), ("higher_is_better", True),
    ],
)  # fmt: skip
def test_a_bad_argument_is_named(data, name, value):
    with pytest.raises(InputError, match=f"`{name}`"):
        score_candidate_formulas(**{"candidates": ["y ~ a"], "data": data, "metric": "rmse", name: value})


POOL = ["a", "b", "c", "f", "g", "flag", "log(c)", "a:f"]


def test_the_search_finds_the_real_terms(data):
    found = search_formulas(POOL, "y", data, metric="bic", n=20, max_size=4)
    assert set(found.best["terms"][0]) == {"a", "f"}
    assert (found.outer["score"] < found.outer["baseline"]).all()
    lift = found.weights.set_index("feature").eval("(weight - shuffled) / shuffled_sd")
    assert lift["a"] > 3 > lift[["b", "g", "flag"]].max()


@pytest.mark.parametrize(
    ("response", "options"), [("y", {"discover": True}), ("sick", {"family": "binomial", "metric": "auc"})]
)
def test_an_outer_folds_targets_change_nothing_chosen_in_it(data, rng, response, options):
    before = search_formulas(POOL, response, data, n=10, rounds=2, **options)
    held = before.folds == 2
    data.loc[held, response] = rng.integers(0, 2, held.sum())
    after = search_formulas(POOL, response, data, n=10, rounds=2, **options)
    chosen = [found.outer[["formula", "inner_score"]].values.tolist() for found in (before, after)]
    assert chosen[0][1] == chosen[1][1] and chosen[0][0] != chosen[1][0]
    assert before.outer["score"][1] != after.outer["score"][1]
    assert (
        before.fold_weights.query("fold == 2").values.tolist() == after.fold_weights.query("fold == 2").values.tolist()
    )


@pytest.mark.simulation
def test_pure_noise_scores_at_chance():
    outer, inner = [], []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        noise = pd.DataFrame(rng.normal(size=(120, 25))).add_prefix("v").assign(y=rng.random(120) < 0.5)
        found = search_formulas(list(noise)[:-1], "y", noise, metric="auc", n=15, max_size=4, folds=3, outer_folds=3)
        outer.append(found.outer["score"].mean())
        inner.append(found.outer["inner_score"].mean())
    assert abs(np.mean(outer) - 0.5) < 0.04 and np.mean(inner) > 0.62


def test_terms_of_a_fit_join_the_pool(messy):
    table, y = messy
    model = BeamFeatRegressor().fit(table, y)
    table = table.assign(y=y).dropna()
    formula = "y ~ " + " + ".join(model.r_terms())
    assert score_candidate_formulas([formula], table, metric="rmse")["score"][0] < 1.3
    found = search_formulas(["`dose (mg/kg)`", "`NT-proBNP`", "smoker"], "y", table, discover=True, n=20)
    assert "I(`dose (mg/kg)` * `NT-proBNP`)" in found.best["terms"][0]
