"""Coefficients against statsmodels and live R."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from beamsieve import BeamFeatClassifier, BeamFeatRegressor, BeamFeatSurvival, InputError, stability_report
from beamsieve.families.cox import Cox
from beamsieve.families.family import NUMBER
from beamsieve.families.newton import Fit, with_intercept
from beamsieve.families.ranks import concordance
from beamsieve.families.registry import FAMILIES, family_names
from live_r import robjects
from scenarios import draw_target


@pytest.fixture
def X(rng):
    return rng.uniform(1, 4, (800, 4))


def signal(X):
    return 0.4 * X[:, 0] * X[:, 1] - 0.8 * X[:, 2]


def design(model, X):
    return sm.add_constant(model.model_.term_values(X).T)


def send(**vectors):
    for name, values in vectors.items():
        robjects.globalenv[name] = robjects.FloatVector(values)


def test_weighted_least_squares(X, rng):
    weight = rng.uniform(0.2, 3, 800)
    y = signal(X) + rng.normal(size=800) / np.sqrt(weight)
    model = BeamFeatRegressor().fit(X, y, sample_weight=weight)
    np.testing.assert_allclose([model.intercept_, *model.coef_], sm.WLS(y, design(model, X), weight).fit().params)


def test_poisson_with_exposure(X, rng):
    exposure = rng.uniform(0.5, 20, 800)
    y = rng.poisson(exposure * np.exp(signal(X) / 2))
    model = BeamFeatRegressor(family="poisson").fit(X, y, exposure=exposure)
    judge = sm.GLM(y, design(model, X), sm.families.Poisson(), exposure=exposure).fit(tol=1e-12)
    assert sorted(model.formulas()) == ["(x0 * x1)", "x2"] and "log(exposure)" in model.equation()
    np.testing.assert_allclose([model.intercept_, *model.coef_], judge.params, rtol=1e-7)
    np.testing.assert_allclose(model.predict(X, exposure=exposure), judge.fittedvalues, rtol=1e-7)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_class_probabilities(X, rng, family):
    y = draw_target(family, signal(X), rng).astype(int)
    model = BeamFeatClassifier(shrinkage=False).fit(X, y)
    judge = sm.MNLogit(y, design(model, X)).fit(disp=False)
    np.testing.assert_allclose(model.predict_proba(X), judge.predict(), atol=1e-7)


def test_separable_classes_give_finite_coefficients(X):
    model = BeamFeatClassifier().fit(X, X[:, 0] > 2.5)
    assert np.isfinite(model.coef_).all() and model.score(X, X[:, 0] > 2.5) > 0.98


def test_cox_with_ties_and_weights_agrees_with_coxph(X, rng, r):
    time, event = draw_target("cox", signal(X), rng).T
    time, weight = np.ceil(time * 5), rng.uniform(0.5, 2, 800)
    model = BeamFeatSurvival().fit(X, (time, event), sample_weight=weight)
    values = model.model_.term_values(X)
    send(time=time, event=event, w=weight, v=values.ravel())
    r("v <- matrix(v, 800); judge <- coxph(Surv(time, event) ~ v, weights = w, eps = 1e-11, robust = FALSE)")
    np.testing.assert_allclose(model.coef_, r("coef(judge)"), rtol=1e-7)
    curves = r("summary(survfit(judge, list(v = v)), times = c(1, 3, 8))$surv")
    np.testing.assert_allclose(model.predict_survival(X, [1, 3, 8]).T, np.array(curves), rtol=1e-6)
    assert model.score(X, (time, event)) == pytest.approx(
        r("concordance(Surv(time, event) ~ predict(judge), reverse = TRUE)$concordance")[0]
    )
    outcome, eta = Cox(np.column_stack([time, event]), weight), model.predict(X)[None]
    influence = outcome.influence(with_intercept(values), eta, outcome.expand(eta))
    expected = np.array(r("as.matrix(residuals(judge, 'score', weighted = TRUE))")).T
    np.testing.assert_allclose(influence[1:] * weight.mean(), expected, atol=1e-5)


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 6)), max_size=25))
def test_concordance_equals_counting_pairs(rows):
    pairs = [
        (risk > other) + (risk == other) / 2
        for time, died, risk in rows
        for later, ended, other in rows
        if died and (later > time or (later == time and not ended))
    ]
    expected = np.mean(pairs) if pairs else np.nan
    np.testing.assert_allclose(concordance(*np.array(rows, dtype=float).reshape(-1, 3).T), expected)


def test_every_form_of_a_survival_target(X, rng):
    time, event = draw_target("cox", signal(X), rng).T
    records = np.rec.fromarrays([event > 0, time], names=["dead", "days"])
    forms = [(time, event), np.column_stack([time, event]), pd.DataFrame({"status": event, "time": time}), records]
    assert len({BeamFeatSurvival().fit(X, y).equation() for y in forms}) == 1
    for bad in (time, (time, event + 1), (-time, event), (time, 0 * event)):
        with pytest.raises(InputError, match="`y`"):
            BeamFeatSurvival().fit(X, bad)


def test_required_terms_stay_and_adjust_the_rest(rng):
    age = rng.uniform(20, 80, 600)
    X = pd.DataFrame({"age": age, "proxy": age + rng.normal(0, 5, 600), "dose": rng.uniform(1, 3, 600)})
    X["arm"] = rng.choice(["a", "b", "c"], 600)
    y = age / 10 + X["dose"] + rng.normal(0, 0.5, 600)
    model = BeamFeatRegressor(required=["age", "arm"]).fit(X, y)
    assert model.formulas() == ["age", '(arm == "b")', '(arm == "c")', "dose"]
    assert not next(row["screened"] for row in model.selection_report_ if row["formula"] == "proxy")
    assert BeamFeatRegressor(required="log(age)").fit(X, rng.normal(size=600)).formulas() == ["log(age)"]


def test_stability_counts_equal_valued_terms_as_one(product_data):
    X, y = product_data
    table = pd.DataFrame(X, columns=["a", "b (m)", "c", "d", "e"]).assign(twin=X[:, 0] * 2.54)
    report = stability_report(BeamFeatRegressor(), table, y, n_splits=8)
    assert report.terms["frequency"].iloc[0] == 1
    assert report.variables.iloc[0][["feature", "weight"]].tolist() in (["b (m)", 1], ["a", 1])


@pytest.mark.parametrize("name", FAMILIES)
def test_the_score_and_the_information_are_the_deviances_derivatives(name, rng):
    family, design = FAMILIES[name], with_intercept(rng.normal(size=(2, 60)))
    y = draw_target({"number": "poisson", "survival": "cox"}.get(family.target, name), design[1], rng)
    outcome = family.outcome(np.ceil(y).astype(int) + (family.target == "number"), rng.uniform(0.5, 2, 60), None)
    coef = rng.normal(0, 0.3, (outcome.outputs, 3))
    if name == "negative_binomial":  # its information takes theta as given
        outcome = family.given([2.0]).likelihood_of(outcome.y, outcome.weight)
    steps = 1e-5 * np.eye(coef.size).reshape(-1, *coef.shape)
    ahead, behind = ([outcome.expand((coef + sign * step) @ design) for step in steps] for sign in (1, -1))
    fit = Fit.of(outcome, design, coef)
    slopes = [(b.deviance - a.deviance) / 4e-5 for a, b in zip(ahead, behind)]
    np.testing.assert_allclose((fit.at.score @ design.T).ravel(), slopes, atol=1e-6)
    curvature = np.array([((b.score - a.score) @ design.T).ravel() / 2e-5 for a, b in zip(ahead, behind)])
    first = 0 if family.has_intercept else 1
    np.testing.assert_allclose(fit.information()[first:, first:], curvature[first:, first:], atol=1e-5)


@pytest.mark.parametrize("name", family_names(NUMBER))
def test_the_residuals_fit_the_link_and_the_likelihood(name, rng):
    family = FAMILIES[name].given([2.0] * bool(FAMILIES[name].nuisance_name))
    linear, y = rng.uniform(0.5, 1.5, (1, 30)), rng.integers(1, 9, 30).astype(float)
    slope = (family.mean(linear + 1e-6) - family.mean(linear - 1e-6)) / 2e-6
    residuals = {kind: family.residuals(kind, linear, y, np.ones(30)) for kind in ("working", "deviance")}
    np.testing.assert_allclose(residuals["working"], (y - family.mean(linear)) / slope, rtol=1e-6)
    outcome, exact = family.likelihood_of(y), y if name == "gaussian" else np.log(y)
    deviance = outcome.expand(linear).deviance - outcome.expand(exact[None]).deviance
    assert (residuals["deviance"] ** 2).sum() == pytest.approx(deviance)
