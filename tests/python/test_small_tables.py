"""On tables of the usual size an equation predicts as well as ridge, and behaves on rows that it has not seen."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from beamsieve import BeamFeatRegressor, BeamFeatSurvival
from beamsieve.families.gaussian import Gaussian
from beamsieve.families.newton import fit_model
from beamsieve.selection.ridge import RIDGES, ridge_fit
from live_r import pandas2ri, robjects


def table_of(r, code):
    with (robjects.default_converter + pandas2ri.converter).context():
        return r(f"as.data.frame({code})")


def test_the_ridge_has_the_best_marginal_likelihood(rng):
    X = rng.normal(size=(6, 40))
    y = 0.4 * X.sum(axis=0) + rng.normal(size=40)
    contrasts = np.linalg.svd(np.ones((1, 40)))[2][1:]

    def likelihood(ridge):
        shape, z = np.eye(39) + contrasts @ X.T @ X @ contrasts.T / ridge, contrasts @ y
        return multivariate_normal(cov=shape * (z @ np.linalg.solve(shape, z)) / 39).logpdf(z)

    best = max(40 * RIDGES, key=likelihood)
    found = ridge_fit(fit_model(Gaussian(y), np.ones((1, 40))), X)
    np.testing.assert_allclose(found.fit.eta[0], RidgeCV([best]).fit(X.T, y).predict(X.T), atol=1e-6)
    assert found.saving == pytest.approx((likelihood(best) - likelihood(np.inf)) * 40 / 39)


@pytest.mark.parametrize(("name", "target"), [("mtcars", "mpg"), ("attitude", "rating"), ("longley", "Employed")])
def test_level_with_ridge(r, name, target):
    table = table_of(r, name)
    ours, ridge = (
        r2_score(table[target], cross_val_predict(model, table.drop(columns=target), table[target], cv=folds))
        for folds in [KFold(5, shuffle=True, random_state=0)]
        for model in (BeamFeatRegressor(), make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 20))))
    )
    assert ours > ridge - 0.05


@pytest.mark.parametrize(("name", "target"), [("Theoph", "conc"), ("Indometh", "conc"), ("DNase", "density")])
def test_repeated_measures_keep_their_model_with_groups(r, name, target):
    table = table_of(r, name)
    groups = table.pop(table.columns[0])
    X = table.drop(columns=target)
    model = BeamFeatRegressor().fit(X, table[target], groups=groups)
    assert model.fdr_controlled_ and model.score(X, table[target]) > 0.7


@pytest.mark.parametrize("columns", [["age", "bili"], ["age", "bili", "albumin", "edema", "protime"]])
def test_survival_falls_as_bilirubin_rises(r, columns):
    table = table_of(r, "survival::pbc")
    model = BeamFeatSurvival().fit(table[columns], (table["time"], table["status"] == 2))
    for age in (30, 50, 75):
        rows = table[columns].iloc[[1] * 4].assign(age=age, bili=[1, 10, 20, 28])
        assert (np.diff(np.ravel(model.predict_survival(rows, [730]))) < 0).all()


@pytest.mark.parametrize("law", ["4 * np.log(a + 1)", "3 * a / (b + 1)", "20 / (a + 0.5)"])
@pytest.mark.simulation
def test_no_term_is_undefined_on_a_count_of_zero(law):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.poisson(6, (100, 3)), columns=list("abc"))
        model = BeamFeatRegressor().fit(X, eval(law, {"np": np, **X}) + rng.normal(0, 0.5, 100))
        assert np.isfinite(model.predict(pd.DataFrame(np.vstack([np.eye(3), np.zeros(3)]), columns=X.columns))).all()


def test_a_law_on_small_whole_numbers_keeps_its_pole(rng):
    X = pd.DataFrame({"n": np.tile(np.arange(1, 7), 10), "z": rng.uniform(1, 3, 60)})
    assert BeamFeatRegressor().fit(X, X["z"] / X["n"] ** 2 + rng.normal(0, 0.01, 60)).formulas() == ["(z / n^2)"]


def test_expected_counts_stay_in_range_on_skewed_columns():
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(0, 1, (2100, 4))
        y = rng.poisson(np.exp(1 + 0.6 * np.log1p(X[:, 0]) + 0.7 * np.tanh(X[:, 1] / 2)))
        assert BeamFeatRegressor(family="poisson").fit(X[:100], y[:100]).predict(X).max() < 10 * y.max()


def test_no_ornate_term_is_made_to_fit_a_few_rows():
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X = rng.uniform(1, 5, (300, 4))
        model = BeamFeatRegressor().fit(X, X.sum(axis=1) + rng.standard_t(2.5, 300))
        assert sum(formula.count("x") - formula.count("max") for formula in model.formulas()) <= 5


def test_no_spike_hides_between_the_observed_values(r, rng):
    table = table_of(r, "MASS::mcycle")
    X = table[["times"]].assign(**{f"z{k}": rng.normal(size=len(table)) for k in range(5)})
    grid = X.iloc[[0] * 5000].assign(times=np.linspace(2.4, 57.6, 5000))
    assert np.abs(BeamFeatRegressor().fit(X, table["accel"]).predict(grid)).max() < 1.2 * table["accel"].abs().max()


def test_one_missing_value_gets_no_term(r):
    table = table_of(r, "survival::lung")
    model = BeamFeatSurvival().fit(table[["age", "sex", "ph.ecog"]], (table["time"], table["status"] == 2))
    assert "is_missing(ph.ecog)" not in model.formulas() and "ph.ecog" in model.equation()
