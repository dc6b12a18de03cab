"""The required terms' estimates, and splines among them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.linalg import eigh

import inference
from beamsieve import BeamFeatClassifier, BeamFeatRegressor, InputError, screen_equation
from beamsieve.estimators import estimator_for
from beamsieve.output.required import covariance_of_constants, joint_tests
from live_r import robjects
from scenarios import draw_target


@pytest.fixture
def trial(rng):
    X = pd.DataFrame({"arm": rng.choice(list("abc"), 300), "age": rng.normal(60, 9, 300), "u": rng.normal(size=300)})
    return X, 0.6 * (X["arm"] == "b") + X["age"] / 9 + rng.normal(size=300)


def design_of(X):
    return sm.add_constant(np.column_stack([X["arm"] == "b", X["arm"] == "c", X["age"], X["u"]]).astype(float))


def of_arms(judge):
    """The estimates, and errors from the larger of the model's and the HC3 covariance in each direction."""
    modelled = judge.cov_params().to_numpy()[1:3, 1:3]
    ratios, axes = eigh(judge.cov_HC3[1:3, 1:3], modelled)
    return judge.params[1:3], np.sqrt((modelled @ axes) ** 2 @ np.maximum(ratios, 1))


@pytest.mark.parametrize("options", [{}, {"parsimony_holdout": 0.5}])
def test_a_measurements_effects_are_those_of_least_squares_on_every_row_and_column(trial, options):
    X, y = trial
    model, judge = BeamFeatRegressor(required="arm", max_depth=0, **options).fit(X, y), sm.OLS(y, design_of(X)).fit()
    rows = pd.DataFrame(pickle.loads(pickle.dumps(model)).constants_)
    assert rows["assumes_form"].tolist() == [False, False, True, True] and "u" not in model.formulas()
    np.testing.assert_allclose(rows[["estimate", "std_error"]][:2].T, of_arms(judge), rtol=1e-6)
    table = model.summary().table.set_index("term").loc[model.formulas()[:2]]
    expected = np.column_stack([rows[["estimate", "low", "high", "p_value"]][:2], model.coef_[:2]])
    np.testing.assert_allclose(table[["coefficient", "conf_low", "conf_high", "p_value", "in_equation"]], expected)
    covariance = covariance_of_constants(model.model_)
    np.testing.assert_allclose(np.sqrt(covariance.diagonal()), rows["std_error"])
    assert np.linalg.eigvalsh(covariance).min() > 0
    wald = judge.get_robustcov_results("HC3").f_test(np.eye(5)[1:3])
    assert np.log(joint_tests(model.model_)["`arm`"]) == pytest.approx(np.log(wald.pvalue), rel=0.1)


def test_classes_have_the_usual_errors(trial):
    X, y = trial
    model = BeamFeatClassifier(required="arm", max_depth=0).fit(X, y > 7)
    judge, rows = sm.Logit(1 * (y > 7), design_of(X)).fit(disp=0), pd.DataFrame(model.constants_[:2])
    np.testing.assert_allclose(rows[["estimate", "std_error"]].T, [judge.params[1:3], judge.bse[1:3]], rtol=1e-5)
    several = BeamFeatClassifier(required="age", max_depth=0).fit(X, classes := np.digitize(y, [6.3, 7.5]))
    judge, rows = sm.MNLogit(classes, design_of(X)).fit(disp=0), pd.DataFrame(several.constants_)
    assert rows["name"].tolist() == ["1: age", "2: age"]
    np.testing.assert_allclose(rows[["estimate", "std_error"]].T, [judge.params[3], judge.bse[3]], rtol=1e-4)
    table = several.summary().table.query("role == 'required'")
    assert table["coefficient"].tolist() == [0, *rows["estimate"]]
    found = several.summary().table.query("role == 'intercept'")
    np.testing.assert_allclose(found["coefficient"], several.intercept_ - several.intercept_[0])
    np.testing.assert_allclose(found["in_equation"], several.intercept_)


@pytest.mark.parametrize(
    ("required", "in_r", "names"),
    [
        (["z", "z:age"], "z * age + arm", ["z", "z:age"]),
        ("z*age", "z * age + arm", ["z:age"]),
        (["arm", "z", "arm:z"], "arm * z + age", ["armb", "armc", "z", "armb:z", "armc:z"]),
        ("z:poly(age, 2, raw = TRUE)", "z * (age + I(age^2)) + arm", ["z:age", "z:I(age^2)"]),
        (["I(age/10)", "I(-z)"], "I(age/10) + I(-z) + arm", ["I(age/10)", "I(-z)"]),
        ("log2(age)", "log2(age) + z + arm", ["log2(age)"]),
        ("age / (1 + z)", "I(age / (1 + z)) + arm", ["I(age/(1 + z))"]),
    ],
)
def test_required_terms_mean_what_they_do_in_r(trial, rng, r, required, in_r, names):
    X = trial[0].drop(columns="u").assign(z=rng.integers(0, 2, 300))
    y = trial[1] + X["z"] / 2
    model = BeamFeatRegressor(required=required).fit(X, y)
    robjects.globalenv["arm"] = robjects.StrVector(X["arm"])
    for name, values in (("age", X["age"]), ("z", X["z"]), ("y", y)):
        robjects.globalenv[name] = robjects.FloatVector(values)
    expected = dict(zip(r(f"names(fitted <- coef(lm(y ~ {in_r})))"), r("fitted")))
    found = [row["estimate"] for row in model.constants_ if not row["assumes_form"]]
    np.testing.assert_allclose(found, [expected[name] for name in names], rtol=1e-6)


@pytest.mark.parametrize("lone", ["_", "z"])
def test_a_level_of_one_row_is_no_reference_and_joins_none(trial, lone):
    X, y = trial
    X.loc[0, "arm"], y[0] = lone, y[0] + 2
    model, judge = BeamFeatRegressor(required="arm", max_depth=0).fit(X, y), sm.OLS(y[1:], design_of(X[1:])).fit()
    rows = pd.DataFrame(model.constants_).query("not assumes_form")
    assert rows["name"].tolist() == ['(arm == "b")', '(arm == "c")']
    np.testing.assert_allclose(rows[["estimate", "std_error"]].T, of_arms(judge), rtol=1e-5)
    assert '(arm == "a")' not in model.formulas()


@pytest.mark.parametrize("family", ["gaussian", "poisson", "cox", "multinomial"])
def test_no_reference_level_changes_a_joint_test(family, rng):
    X = pd.DataFrame({"arm": rng.choice(list("abcd"), 120), "z": rng.integers(0, 2, 120), "u": rng.lognormal(size=120)})
    X["u"] *= 1 + (X["arm"] == "b")
    y, found = draw_target(family, 0.5 * X["arm"].eq("b").to_numpy(), rng), []
    for levels in ("abcd", "dbca", "bacd"):
        table = X.assign(arm=pd.Categorical(X["arm"], list(levels)))
        fits = (estimator_for(family, required=each, max_depth=0) for each in ("arm", ["arm", "z", "arm:z"]))
        found.append({name: p for fit in fits for name, p in joint_tests(fit.fit(table, y).model_).items()})
    assert [*found[0]] == ["`arm`", "`arm`:`z`", "all terms on `arm`, `z`"]
    assert found[1] == pytest.approx(found[0], rel=1e-3) and found[2] == pytest.approx(found[0], rel=1e-3)


@pytest.mark.parametrize(
    ("required", "name"),
    [("I(age/10)", "(0.1*fill(age"), ("age < 60", "(fill(age"), ("log2(age)", "log2("), ('arm == "b"', "(arm")],
)
def test_rows_that_lack_a_required_terms_column_do_not_bias_it(trial, required, name):
    X, y = trial[0].drop(columns="u"), trial[1]
    X = X[["arm" if "arm" in required else "age"]].mask((y > 7) & (np.arange(300) % 2 > 0))
    gappy, whole = (
        BeamFeatRegressor(required=required).fit(X[rows], y[rows]) for rows in (y < 99, X.notna().all(axis=1))
    )
    assert gappy.constants_[0]["estimate"] == pytest.approx(whole.constants_[0]["estimate"])
    assert gappy.formulas()[0].startswith(name) and "-" not in gappy.formulas()[0]


def test_an_interaction_with_a_level_without_events_has_no_finite_interval(rng):
    X = pd.DataFrame({"site": np.repeat(list("abc"), [150, 140, 10]), "z": np.arange(300) % 2})
    model = BeamFeatClassifier(required=["site", "z", "site:z"]).fit(X, (rng.random(300) < 0.4) & (X["site"] != "c"))
    assert [row["high"] == np.inf for row in model.constants_[:5]] == [False, True, False, False, True]
    assert "none, as a term is unbounded" in " ".join(model.summary().statement)


@pytest.mark.parametrize(
    ("family", "scenario"), [("gaussian", "dose"), ("gaussian", "curved confounder"), ("cox", "product confounder")]
)
@pytest.mark.simulation
def test_intervals_cover_where_the_equations_own_do_not(family, scenario):
    found = pd.DataFrame([inference.required(family, scenario, 300, seed) for seed in range(60)]).mean()
    assert found["covered"] >= 0.9 and found["covered"] > found["covered by the equation's"]
    assert found["log width"] < np.log(1.2)


def test_a_column_that_restates_the_treatment_is_not_adjusted_for(rng):
    site = np.arange(400) % 10
    X = pd.DataFrame({"treated": site % 2, "site": [f"s{k}" for k in site], "u": rng.normal(size=400)})
    model = BeamFeatRegressor(required="treated").fit(X.assign(twin=2.0 * X["treated"]), X["treated"] + X["u"] / 9)
    assert model.constants_[0]["estimate"] == pytest.approx(1)
    assert "not adjusted for `site`, `twin`" in " ".join(model.summary().statement)


def test_a_separating_term_has_no_finite_interval(rng):
    X = pd.DataFrame({"rare": np.arange(100) < 6, "u": rng.normal(size=100)})
    model = BeamFeatClassifier(required="rare").fit(X, X["rare"] | (rng.random(100) < 0.4))
    row = pickle.loads(pickle.dumps(model)).constants_[0]
    assert (row["low"], row["high"]) == (-np.inf, np.inf) and np.isnan(row["p_value"])


@pytest.mark.parametrize(
    ("text", "in_r"),
    [
        *((text, text) for text in ("ns(x, 4)", "bs(x, df = 5)", "bs(x, knots = 3, degree = 1)", "poly(x, 3)")),
        *((text, text) for text in ("splines::ns(log(x), df = 3)", "ns(x - 2, knots = 1, Boundary.knots = c(0, 4))")),
        ("rcs(x, 4)", "ns(x, knots = quantile(x, c(0.35, 0.65)), Boundary.knots = quantile(x, c(0.05, 0.95)))"),
    ],
)
def test_a_required_spline_fits_as_rs_does(text, in_r, rng, r):
    X = pd.DataFrame({"x": rng.uniform(1, 9, 200).round(1)})
    y = np.sqrt(X["x"]) + rng.normal(size=200)
    model = BeamFeatRegressor(required=text, errors="constant", max_depth=0).fit(X, y)
    robjects.globalenv["x"], robjects.globalenv["y"] = map(robjects.FloatVector, (X["x"], y))
    np.testing.assert_allclose(model.predict(X), r(f"fitted(lm(y ~ {in_r}))"), atol=1e-7)
    np.testing.assert_allclose(model.predict(X), r(f"fitted(lm(y ~ {' + '.join(model.r_terms())}))"), atol=1e-7)
    assert len(screen_equation(model.equation(), X, y)) == len(model.formulas())


@pytest.mark.parametrize(
    "text", ["ns(arm, 3)", "ns(age, 0)", "ns(age, df = u)", "rcs(flag, 4)", "ns(age, by = 1)", "ns()"]
)
def test_a_spline_that_cannot_be_built_is_refused(trial, text):
    with pytest.raises(InputError, match="`required`"):
        BeamFeatRegressor(required=text).fit(trial[0].assign(flag=np.arange(300) % 2), trial[1])
