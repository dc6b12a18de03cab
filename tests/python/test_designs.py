"""Strata, start and stop times, trials, costs, overdispersed counts and ordered classes, against live R."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from beamsieve import (
    BeamFeatClassifier,
    BeamFeatRegressor,
    BeamFeatSurvival,
    DataWarning,
    InputError,
    score_candidate_formulas,
    search_formulas,
    validation_report,
)
from beamsieve.certify.ftest import Null
from beamsieve.families.cox import survival_concordance
from beamsieve.families.newton import fit_model, with_intercept
from beamsieve.families.ranks import auc
from beamsieve.families.registry import FAMILIES
from live_r import beamsieve_r, robjects
from scenarios import draw_target

TABLE = """{
  set.seed(3)
  n <- 400
  d <- data.frame(a = runif(n, 1, 4), b = rnorm(n), f = factor(sample(c("u", "v", "w"), n, TRUE)), site = rep(1:4, 100))
  eta <- log(d$a) + 0.5 * d$b + 0.7 * (d$f == "v") - 1
  d$start <- sample(0:3, n, TRUE)
  d$stop <- d$start + ceiling(rexp(n, exp(eta + d$site / 2) / 20))
  d$status <- rbinom(n, 1, 0.8)
  d$events <- rbinom(n, trials <- sample(1:9, n, TRUE), plogis(eta))
  d$failures <- trials - d$events
  d$cost <- rgamma(n, 2, exp(-eta))
  d$count <- rnbinom(n, 1.5, mu = exp(eta + 1))
  d$grade <- cut(2 * eta + rlogis(n), c(-Inf, -1, 0, 2, Inf), c("none", "mild", "bad", "worst"), ordered_result = TRUE)
  d
}"""
PRECISE = "control = glm.control(1e-13, 100)"
GLM, COX = ("response", "deviance", "pearson", "working"), ("martingale", "deviance", "score", "schoenfeld")
# The family's name, the response, what else the formula has, R's fit of `f`, and the kinds of residual.
DESIGNS = {
    "strata": ("cox", "Surv(stop, status)", " + strata(site)", "coxph(f, d, eps = 1e-11)", COX),
    "start": ("cox", "Surv(start, stop, status)", "", "coxph(f, d, eps = 1e-11)", COX),
    "both": ("cox", "Surv(start, stop, status)", " + strata(site)", "coxph(f, d, eps = 1e-11)", COX),
    "trials": ("binomial", "cbind(events, failures)", "", f"glm(f, binomial, d, {PRECISE})", GLM),
    "gamma": ("gamma", "cost", "", f"glm(f, Gamma('log'), d, {PRECISE})", GLM),
    "counts": ("negative_binomial", "count", "", f"MASS::glm.nb(f, d, {PRECISE})", GLM),
    "ordinal": ("ordinal", "grade", "", "MASS::polr(f, d, Hess = TRUE, control = list(reltol = 1e-15))", ()),
}


@pytest.fixture(scope="module")
def data(r):
    return beamsieve_r.from_r_frame(r(TABLE))


def fitted_with_judge(design, data, r):
    family, response, more, call, _ = DESIGNS[design]
    y = [data[name] for name in response.rstrip(")").rpartition("(")[2].split(", ")]
    y, arguments = y[0] if len(y) == 1 else tuple(y), {"strata": data["site"]} if more else {}
    kind = {"cox": BeamFeatSurvival, "ordinal": BeamFeatClassifier}.get(family, BeamFeatRegressor)
    model = kind(shrinkage=False, max_depth=0, **{} if family == "cox" else {"family": family})
    model.fit(data[["a", "b", "f"]], y, **arguments)
    r(TABLE)
    r(f"f <- {response} ~ {' + '.join(model.r_terms())}{more}; judge <- {call}")
    return model, y, arguments


@pytest.mark.parametrize("design", DESIGNS)
def test_coefficients_likelihood_errors_and_residuals_are_rs(design, data, r):
    model, y, arguments = fitted_with_judge(design, data, r)
    model, count = pickle.loads(pickle.dumps(model)), len(model.formulas())
    assert count >= 3
    np.testing.assert_allclose(np.ravel(model.coef_), r(f"tail(coef(judge), {count})"), rtol=2e-5)
    np.testing.assert_allclose(
        [*model.log_likelihood_.values()], r("{ l <- logLik(judge); c(l, attr(l, 'df'), nobs(judge)) }"), rtol=1e-9
    )
    # Events out of trials allow for any overdispersion.
    scale = "max(sum(residuals(judge, 'pearson')^2) / df.residual(judge), 1)" if design == "trials" else 1
    errors = r(f"sqrt({scale} * diag(vcov(judge)))[tail(names(coef(judge)), {count})]")
    np.testing.assert_allclose([row["std_error"] for row in model.constants_[:count]], errors, rtol=1e-3)
    for kind in DESIGNS[design][-1]:
        expected = np.array(r(f"residuals(judge, '{kind}')"))
        np.testing.assert_allclose(model.residuals(data, y, kind, **arguments), expected, atol=1e-5)


@pytest.mark.parametrize("design", ["strata", "start", "both"])
def test_survival_curves_mean_times_and_concordance_are_coxphs(design, data, r):
    model, y, arguments = fitted_with_judge(design, data, r)
    curves = r("summary(survfit(judge, d[1:6, ]), times = c(4, 9), extend = TRUE)$surv")
    found = model.predict_survival(data[:6], [4, 9], **{name: each[:6] for name, each in arguments.items()})
    np.testing.assert_allclose(found.values.ravel(), np.ravel(curves, order="F"), rtol=1e-6)
    last = max(model.model_.event_times)
    for horizon in (None, 4.5, 2 * last):
        means = r(f"summary(survfit(judge, d[1:6, ]), rmean = {horizon or last!r})$table[, 'rmean']")
        found = model.predict_time(data[:6], horizon, **{name: each[:6] for name, each in arguments.items()})
        np.testing.assert_allclose(found, means, rtol=1e-6)
    if design == "start":
        weighted = r("concordance(judge$y ~ predict(judge), weights = d$a^2, reverse = TRUE)$concordance")[0]
        assert model.score(data, y, data["a"] ** 2) == pytest.approx(weighted)
    assert model.score(data, y, **arguments) == pytest.approx(r("concordance(judge)$concordance")[0])


def test_cutpoints_probabilities_and_theta(data, r):
    model = fitted_with_judge("ordinal", data, r)[0]
    assert list(model.nuisance_) == list(r("names(judge$zeta)"))
    assert model.classes_.tolist() == ["none", "mild", "bad", "worst"]
    np.testing.assert_allclose([*model.nuisance_.values()], r("judge$zeta"), atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(data), np.array(r("fitted(judge)")), atol=1e-5)
    assert fitted_with_judge("counts", data, r)[0].nuisance_ == {"theta": pytest.approx(r("judge$theta")[0], rel=1e-6)}


@pytest.mark.parametrize("design", DESIGNS)
def test_formulas_score_as_in_r_and_can_be_searched(design, data, r):
    family, response, more, call, _ = DESIGNS[design]
    formulas = [f"{response} ~ {terms}{more}" for terms in ("1", "a + f", "log(a) * b", "ns(a, 3) + f:b + site")]
    r(TABLE)
    robjects.globalenv["formulas"] = robjects.StrVector(formulas)
    judge = "sapply(formulas, function(f) {{ f <- as.formula(f); {}(logLik({})) }})"
    for metric, function in (("aic", "AIC"), ("aicc", "MuMIn::AICc"), ("bic", "BIC")):
        # R does not record the number of events in a Cox model without terms.
        scores = score_candidate_formulas(formulas, data, family, metric)["score"]
        np.testing.assert_allclose(scores[1:], list(r(judge.format(function, call)))[1:], rtol=1e-8)
    held_out = score_candidate_formulas(formulas, data, family, "deviance")["score"]
    assert held_out[2] < held_out[0]
    pool, required = ["a", "b", "f"], [more[3:]] * bool(more)
    found = search_formulas(pool, response, data, family=family, required=required, n=4, discover=True, outer_folds=2)
    assert found.outer["score"].notna().all() and "b" in found.best["formula"][0]


def test_strata_that_differ_between_candidates_are_not_compared_silently(data):
    with pytest.warns(DataWarning, match="different strata"):
        score_candidate_formulas(["Surv(stop, status) ~ a", "Surv(stop, status) ~ a + strata(site)"], data)
    with pytest.raises(InputError, match="Move it to `required`"):
        search_formulas(["a", "strata(site)"], "Surv(stop, status)", data)


def test_matched_sets_are_conditional_logistic_regression(r):
    data = beamsieve_r.from_r_frame(r("infert"))
    model = BeamFeatSurvival(required=["spontaneous", "induced"], max_depth=0)
    model.fit(data[["spontaneous", "induced"]], (np.ones(len(data)), data["case"]), strata=data["stratum"])
    expected = r("coef(clogit(case ~ spontaneous + induced + strata(stratum), infert))")
    np.testing.assert_allclose(model.coef_, expected, rtol=1e-6)
    with pytest.raises(InputError, match="constant within each stratum"):
        BeamFeatSurvival(required="age").fit(data[["age"]], (np.ones(len(data)), data["case"]), strata=data["stratum"])


def test_a_column_that_sets_were_matched_on_is_not_certified(r):
    data = beamsieve_r.from_r_frame(r("infert"))
    X, y = data[["spontaneous", "induced", "parity", "education"]], (np.ones(len(data)), data["case"])
    report = BeamFeatSurvival().fit(X, y, strata=data["stratum"]).column_report_
    assert {row["column"] for row in report if row["certified"]} == {"spontaneous", "induced"}
    with pytest.warns(DataWarning, match="several cases"):
        BeamFeatSurvival().fit(X, y, strata=data["stratum"] // 2)
    with pytest.raises(InputError, match="`strata` takes a value for each row"):
        BeamFeatSurvival().fit(X, y, strata="education")


def paired(rng):
    X = pd.DataFrame(rng.normal(size=(150, 4)).repeat(2, axis=0)).add_prefix("x").assign(z=np.arange(300) % 2)
    return X, draw_target("cox", X["z"].to_numpy(float), rng), np.arange(300) // 2


def test_noise_that_pairs_share_is_rarely_certified_beside_a_required_term(rng):
    fits = [BeamFeatSurvival(required="z").fit(X, y, strata=pair) for X, y, pair in map(paired, [rng] * 20)]
    assert sum(any(row["certified"] for row in fit.column_report_) for fit in fits) <= 2


def test_new_sets_are_ranked_but_have_no_baseline(rng):
    (X, y, pair), (new, new_y, _) = paired(rng), paired(rng)
    model = BeamFeatSurvival(required=["z", "z:x0"]).fit(X, y, strata=pair)
    inner = validation_report(model, X, y, strata=pair, n_repeats=1)
    with pytest.warns(DataWarning, match="no baseline"):
        outer = validation_report(model, new, new_y, strata=pair + 150, refit=False)
    assert outer.scores["estimate"][0] == pytest.approx(model.score(new, new_y, strata=pair))
    assert inner.effects.dropna(subset="estimate")["column"].tolist() == ["z"]
    for report in (inner, outer):
        assert report.scores["estimate"].isna().tolist() == [False, False, True] and report.calibration.empty
        with pytest.raises(InputError, match="no calibration"):
            report.plot("calibration")


@pytest.mark.parametrize("groups", [None, np.arange(200) // 2, np.arange(200)])
def test_tests_within_matched_pairs_keep_their_level(groups):
    """However much the pairs differ, the test is as exact as one of the differences within them."""
    rng, strata, p_values = np.random.default_rng(0), np.arange(200) // 2, []
    y = np.column_stack([np.ones(200), np.arange(200) % 2, np.zeros(200), strata])
    null = Null(fit_model(FAMILIES["cox"].outcome(y, None, None), np.ones((1, 200))), groups)
    for _ in range(1000):
        values = rng.normal(size=(3, 200)) + 5 * rng.normal(size=(3, 100))[:, strata]
        p_values.append([null.alone(values[None])[0], null.jointly(values)])
    assert np.mean(np.less(p_values, 0.1), axis=0) == pytest.approx(0.1, abs=0.03)


@given(st.integers(0, 99), st.floats(0, 1e5), st.booleans())
def test_no_wild_cox_fit_seems_better_than_it_is(seed, size, has_strata):
    rng = np.random.default_rng(seed)
    time, strata, eta = rng.random(30), rng.integers(0, 1 + 2 * has_strata, 30), size * rng.normal(size=30)
    y = np.column_stack([time, np.ones(30), np.zeros(30), strata])[:, : 2 + 2 * has_strata]
    exact = 2 * sum(logsumexp(eta[(time >= t) & (strata == s)]) - own for t, s, own in zip(time, strata, eta))
    assert FAMILIES["cox"].outcome(y, None, None).expand(eta[None]).deviance >= exact * (1 - 1e-3)


def test_an_ordinal_rows_influence_is_the_slope_of_the_fit_in_its_weight(rng):
    design, y, weight = with_intercept(rng.normal(size=(2, 80))), rng.integers(0, 4, 80), np.ones(80)

    def fit(weight):
        return fit_model(FAMILIES["ordinal"].outcome(y, weight, None), design, ridge=0.0, tolerance=1e-24)

    whole = fit(weight)
    changes = np.linalg.solve(whole.information(), whole.outcome.influence(design, whole.eta, whole.at))
    for row in range(6):
        slope = (fit(weight + 1e-3 * (np.arange(80) == row)).coef - whole.coef)[0, 1:] / 1e-3
        np.testing.assert_allclose(changes[1:, row], slope, atol=1e-4)


def test_overdispersed_counts_have_the_quasi_poisson_errors(rng):
    x = rng.uniform(0, 1, (500, 1))
    y = rng.poisson(np.exp(2 + x[:, 0]) * rng.gamma(2, 0.5, 500))
    model = BeamFeatRegressor(family="poisson", max_depth=0, shrinkage=False).fit(x, y)
    judge = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit(scale="X2")
    assert model.constants_[0]["std_error"] == pytest.approx(judge.bse[1], rel=1e-4)


ROWS = st.tuples(*(st.integers(0, most) for most in (3, 3, 1, 4, 1)), st.integers(1, 3))


@given(st.lists(ROWS, min_size=1, max_size=20))
def test_weighted_ranks_within_strata_equal_counting_pairs(rows):
    start, length, event, risk, stratum, weight = np.array(rows).T
    stop, wins = start + 1 + length, (risk[:, None] > risk) + (risk[:, None] == risk) / 2
    outlasts = (stop > stop[:, None]) | ((stop == stop[:, None]) & (event == 0))
    for is_pair, found in (
        (outlasts & (start < stop[:, None]), survival_concordance(np.c_[stop, event, start, stratum], risk, weight)),
        (event == 0, auc(event, risk, weight, stratum)),
    ):
        pairs = is_pair * (event[:, None] == 1) * (stratum[:, None] == stratum) * np.outer(weight, weight)
        np.testing.assert_allclose(found, (pairs * wins).sum() / pairs.sum() if pairs.any() else np.nan, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (BeamFeatSurvival(), lambda d: (d["stop"], d["start"], d["status"]), "do not stop after they start"),
        (BeamFeatRegressor(family="binomial"), lambda d: d["events"], "two columns"),
        (BeamFeatRegressor(family="binomial"), lambda d: (d["events"], d["events"] - 3), "negative or fractional"),
        (BeamFeatRegressor(family="binomial"), lambda d: (d["events"], 0 * d["events"]), "no failures"),
        (BeamFeatRegressor(family="gamma"), lambda d: d["count"], "not positive"),
        (BeamFeatClassifier(family="ordinal"), lambda d: d["grade"].astype(str), "alphabetical"),
        (BeamFeatClassifier(family="ordinal"), lambda d: pd.Categorical(d["grade"].astype(str)), "alphabetical"),
    ],
)
def test_a_target_that_does_not_suit_the_design_is_refused(data, model, target, message):
    with pytest.raises(InputError, match=message) as error:
        model.fit(data[["a", "b"]], target(data))
    assert error.value.argument == "y"


def test_curves_need_strata_that_the_fit_had(data):
    model = BeamFeatSurvival().fit(data[["a", "b"]], (data["stop"], data["status"]), strata=data[["site", "f"]])
    with pytest.raises(InputError, match="`strata`"):
        model.predict_survival(data)
    with pytest.warns(DataWarning, match="`9, u`"):
        curves = model.predict_survival(data[:2], [3], strata=pd.DataFrame({"site": [9.0, 1.0], "f": "u"}))
    assert curves.isna().values.tolist() == [[True], [False]]
    with pytest.warns(DataWarning, match="`9, u`"):
        means = model.predict_time(data[:2], strata=pd.DataFrame({"site": [9.0, 1.0], "f": "u"}))
    assert np.isnan(means).tolist() == [True, False]


def test_columns_of_strata_are_matched_by_name(data):
    strata = pd.DataFrame({"sex": data["a"] > data["a"].median(), "arm": data["f"] == "u"})
    model = BeamFeatSurvival().fit(data[["b"]], (data["stop"], data["status"]), strata=strata)
    expected = model.predict_time(data, strata=strata)
    for table in (strata[["arm", "sex"]], data.join(strata), strata.to_numpy(), strata.add_prefix("new ")):
        assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_time(data, strata=table), expected)
    with pytest.raises(InputError, match="`strata` lacks `sex`"):
        model.predict_time(data, strata=strata[["arm"]].assign(gender=strata["sex"]))


@pytest.mark.parametrize("level", [-800, 400])
def test_the_origin_of_an_offset_changes_no_survival_curve(data, level):
    X, y = data[["a"]], (data["stop"], data["status"])
    plain, moved = (
        BeamFeatSurvival().fit(X, y, offset=offset).predict_survival(X, [4], offset=offset)
        for offset in (data["b"], data["b"] + level)
    )
    np.testing.assert_allclose(moved, plain, rtol=1e-8)
