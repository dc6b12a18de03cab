"""The default fit: columns certified on every row, and an equation from them."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

import beamsieve
import calibration
from beamsieve import BeamFeatRegressor, DependenceWarning, InputError, screen_equation, stability_report
from beamsieve.base.arrays import midranks
from beamsieve.certify.columns import examine_columns, joint_p_value
from beamsieve.certify.corrections import Correction
from beamsieve.certify.ftest import Null
from beamsieve.certify.reliance import reliance
from beamsieve.families.gaussian import Gaussian
from beamsieve.families.newton import fit_model, with_intercept
from beamsieve.families.registry import FAMILIES as REGISTRY
from beamsieve.rows.sample import open_sample
from beamsieve.table.training import read_training
from beamsieve.terms.tree import Column, times
from scenarios import FAMILIES, MORE_FAMILIES, Data, draw_target
from test_p_values import assert_calibrated


def certified(model):
    return {row["column"] for row in model.column_report_ if row["certified"]}


def sample_of(X, y, family="gaussian", **arguments):
    return open_sample(read_training(X, y, REGISTRY[family], **arguments), ())


def null_of(y, groups=None, **settings):
    return Null(fit_model(Gaussian(y), np.ones((1, len(y)))), groups, **settings)


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=30))
def test_midranks_agree_with_scipy(values):
    expected = (2 * stats.rankdata(values) - 1) / len(values) - 1
    np.testing.assert_allclose(midranks(np.array([values, values], float))[1], expected, atol=1e-12)


def test_with_equal_variance_the_tests_are_those_of_least_squares(rng):
    X = rng.normal(size=(15, 3))
    y = X[:, 0] + rng.normal(size=15)
    found = null_of(y, most_freedom=np.inf).given_each_other(list(X.T[:, None]))
    assert found == pytest.approx(sm.OLS(y, sm.add_constant(X)).fit().pvalues[1:], rel=1e-6)


def test_a_noisier_small_arm_gets_welchs_statistic(rng):
    arm = np.arange(60) < 10
    y = rng.normal(size=60) * (1 + 4 * arm) + 3 * arm
    (p,) = null_of(y).alone(arm[None, None] * 1.0)
    welch = stats.ttest_ind(y[arm], y[~arm], equal_var=False).statistic
    assert 2 * stats.t.sf(abs(welch), 14) < p < 2 * stats.t.sf(abs(welch), 9)


def test_pairs_get_the_paired_t_test(rng):
    pair, arm = np.divmod(np.arange(20), 2)
    y = 10 * rng.normal(size=10)[pair] + arm + rng.normal(0, 0.5, 20)
    (p,) = null_of(y, pair).alone(arm[None, None] * 1.0)
    assert p == pytest.approx(stats.ttest_rel(y[arm == 1], y[arm == 0]).pvalue, rel=1e-6)


@pytest.mark.parametrize("family", [*FAMILIES, *MORE_FAMILIES])
@pytest.mark.simulation
def test_each_test_is_calibrated(family):
    tests, joint = [], []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        sample = sample_of(rng.normal(size=(200, 5)), draw_target(family, np.zeros(200), rng), family)
        tests.append(pd.DataFrame(examine_columns(sample, Correction("by", 0.1)).tests))
        joint.append(joint_p_value(sample, range(5)))
    for name in ("trend", "given", "shape", "products", "neighbours"):
        assert_calibrated(pd.concat(tests)[name], least_share=0.5)
    assert_calibrated(joint)


def test_the_held_out_test_is_calibrated_when_a_column_sets_only_the_variance():
    p_values = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        X = rng.uniform(1, 3, (200, 2))
        halves = sample_of(X, X[:, 0] + X[:, 1] ** 2 * rng.normal(size=200)).split(0.5, rng)
        p_values.append(reliance([times(Column(0), Column(1))], *halves, [1], rng)[1])
    assert_calibrated(p_values, least_share=0.3)


@pytest.mark.parametrize(
    "cell",
    [(family, "global null") for family in FAMILIES]
    + [("gaussian", name) for name in ("n = 10", "unequal variance, n = 20", "6 groups", "factors and gaps")]
    + [("gaussian", "partial null, correlated columns"), ("binomial", "rare class"), ("cox", "12 groups")],
    ids=" / ".join,
)
@pytest.mark.simulation
def test_false_discovery_rate_and_empty_models(cell):
    result = calibration.study(calibration.column_errors, [cell], fits=80).iloc[0]
    assert result["fdr", "mean"] <= 0.1 and result["claimed", "mean"] > 0.95
    assert "partial" in cell[1] or result["empty", "mean"] >= 0.9 - 2 * result["empty", "sem"]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_report_and_the_equation_agree(family, rng):
    X = rng.uniform(1, 5, (300, 6))
    model = calibration.fit(family, Data(X, draw_target(family, X[:, 0] - X[:, 1], rng), set(), {}), 0)
    report = pd.DataFrame(model.column_report_)
    assert list(report) == ["column", "p_value", "q_value", "certified"] and len(report) == 6
    np.testing.assert_allclose(report["q_value"], multipletests(report["p_value"], method="fdr_by")[1])
    assert certified(model) == set(re.findall(r"x\d", " ".join(model.formulas()))) == {"x0", "x1"}
    assert model.fdr_scope_ == "columns" and model.equation().endswith("[2 of 6 columns certified]")
    assert {row["formula"] for row in model.selection_report_ if row["kept"] and row["screened"]} == {*model.formulas()}


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_neither_the_seed_nor_the_order_of_the_rows_changes_the_columns_tests(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=60), "b": rng.integers(0, 4, 60), "c": rng.choice(list("xyz"), 60)})
    y = X["a"] + rng.normal(size=60)
    order = np.argsort(y.to_numpy())
    reports = (
        pd.DataFrame(BeamFeatRegressor(random_state=state, max_depth=0).fit(X.iloc[rows], y.iloc[rows]).column_report_)
        for state, rows in enumerate([slice(None), order])
    )
    first, second = (report.set_index("column")["p_value"].sort_index() for report in reports)
    np.testing.assert_allclose(first, second, rtol=1e-6)


@pytest.mark.parametrize(
    ("law", "n", "noise", "needed"),
    [
        ("x0**1.5", 8, 0.001, 1),
        ("x0 / (x0 + 0.3)", 12, 0.01, 1),
        ("(x0 + 0.2) / (x1 + 0.2)", 23, 0.01, 2),
        ("np.exp(3 * x0)", 30, 10, 1),
        ("(x0 - 2)**2", 60, 0.5, 1),
        ("np.sin(12 * x0)", 80, 0.2, 1),
        ("(x0 - 2) * (x1 - 2)", 200, 2, 2),
        ("(x0 - 2) * (x1 - 2) * (x2 - 2)", 400, 0.3, 3),
        ("100 * x0 / (x1 + 1) + x2", 600, 0.5, 3),
    ],
)
def test_columns_are_certified_whatever_their_shape(rng, law, n, noise, needed):
    X = rng.uniform(0, 4, (n, 4))
    y = eval(law, {"np": np} | {f"x{j}": column for j, column in enumerate(X.T)}) + rng.normal(0, noise, n)
    assert certified(BeamFeatRegressor().fit(X, y)) == {f"x{j}" for j in range(needed)}


@pytest.mark.parametrize(("n", "count"), [(3000, 10), (300, 3)])
def test_a_rare_level_with_a_large_effect(rng, n, count):
    site = np.where(rng.permutation(n) < count, "rare", rng.choice(list("abcd"), n))
    X = pd.DataFrame({"site": site, "a": rng.normal(size=n), "junk": rng.normal(size=n)})
    model = BeamFeatRegressor().fit(X, X["a"] + 50 * (site == "rare") + rng.normal(size=n))
    assert dict(zip(model.formulas(), model.coef_)) == pytest.approx({'(site == "rare")': 50, "a": 1}, rel=0.15)
    assert certified(model) == {"site", "a"}


def test_fifty_levels_of_ten_rows(rng):
    level, effects = np.arange(500) // 10, rng.normal(0, 5, 50)
    X = pd.DataFrame({"site": [f"s{k}" for k in level]})
    model = BeamFeatRegressor().fit(X, effects[level] + rng.normal(size=500))
    assert model.fdr_controlled_ and model.score(X, effects[level] + rng.normal(size=500)) > 0.92


@pytest.fixture
def thin():
    """Twelve small effects, of which none is clear alone."""
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.normal(size=(150, 12))).add_prefix("x").rename(columns={"x7": "a [mg]\n'#"})
    return X, 0.16 * X.sum(axis=1) + rng.normal(size=150)


def test_supporting_columns_are_marked_wherever_the_equation_is_shown(thin, tmp_path):
    model = BeamFeatRegressor().fit(*thin)
    table = model.summary().table.set_index("term")
    supporting = table.index[table["role"] == "supporting"]
    assert len(supporting) > 5 and "`a [mg]\\n'#`" in supporting and (table["q_value"][supporting] > 0.1).all()
    assert model.equation().endswith(f"supporting, not certified: {', '.join(supporting)}]")
    for text in (model.latex(), model.equations(), str(model.summary()), model.to_python(), model.to_r()):
        assert "not certified" in text
    assert sum("(supporting)" in panel.get_xlabel() for panel in model.plot().figure.axes) == len(supporting)
    least_squares = sm.OLS(thin[1], with_intercept(model.model_.term_values(thin[0])).T).fit().params[1:]
    assert np.linalg.norm(model.coef_) < 0.9 * np.linalg.norm(least_squares)
    assert screen_equation(model.equation(), *thin)["formula"].tolist() == model.formulas()

    namespace = {}
    exec(model.to_python(), namespace)
    np.testing.assert_allclose(namespace["predict"](thin[0]), model.predict(thin[0]))
    model.save(tmp_path / "model.json")
    for again in (beamsieve.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (again.column_report_, str(again.summary())) == (model.column_report_, str(model.summary()))


def test_without_shrinkage_only_certified_columns_are_printed(thin):
    model = BeamFeatRegressor(shrinkage=False).fit(*thin)
    assert set(model.formulas()) <= certified(model) and "supporting" not in model.equation()


def test_columns_are_tested_given_the_required_terms(rng):
    X = pd.DataFrame(rng.uniform(1, 5, (300, 3)), columns=["age", "dose", "junk"]).assign(arm=rng.random(300) < 0.5)
    X["proxy"] = X["age"] + rng.normal(0, 0.3, 300)
    y = X["age"] + X["dose"] + X["arm"] + rng.normal(0, 0.5, 300)
    model = BeamFeatRegressor(required=["age", "arm"]).fit(X, y)
    assert {row["column"]: row["certified"] for row in model.column_report_} == {
        "dose": True, "junk": False, "proxy": False,
    }  # fmt: skip
    assert model.formulas() == ["age", "(arm == True)", "dose"]
    bent = BeamFeatRegressor(required="age").fit(X, y + 2 * (X["age"] - 3) ** 2)
    assert "age" in certified(bent) and bent.score(X, y + 2 * (X["age"] - 3) ** 2) > 0.95


def test_a_required_factor_is_not_tested_again(rng):
    unit = np.arange(84) // 7
    X = pd.DataFrame(
        {"arm": np.where(unit % 2, "a", "b"), "site": np.where(unit < 6, "n", "s"), "dose": np.arange(84) % 7}
    )
    y = 3 * (unit % 2) + 5 * (unit < 6) + X["dose"] + rng.normal(size=84)
    model = BeamFeatRegressor(required="arm").fit(X, y, groups=unit)
    assert {row["column"] for row in model.column_report_} == certified(model) == {"site", "dose"}
    assert "84 rows in 12 groups" in " ".join(model.summary().statement)


def test_weights_reach_the_tests(rng):
    X, spread = rng.normal(size=(100, 3)), np.where(np.arange(100) % 2, 0.3, 30)
    y = X[:, 0] + spread * rng.normal(size=100)
    assert certified(BeamFeatRegressor().fit(X, y)) == set()
    assert certified(BeamFeatRegressor().fit(X, y, sample_weight=spread**-2)) == {"x0"}


@pytest.mark.parametrize("n_groups", [4, 6, 12])
def test_few_groups(rng, n_groups):
    subject, time = np.divmod(np.arange(10 * n_groups), 10)
    X = pd.DataFrame({"time": time, "weight": rng.normal(size=n_groups)[subject]})
    y = time + rng.normal(size=n_groups)[subject] + rng.normal(size=len(time))
    if n_groups < 6:
        with pytest.warns(DependenceWarning, match="4 groups, too few for any test"):
            model = BeamFeatRegressor().fit(X, y, groups=subject)
        assert not model.fdr_controlled_ and "too few groups" in model.equation() and "time" in model.formulas()
    else:
        model = BeamFeatRegressor().fit(X, y, groups=subject)
        assert certified(model) == {"time"} and model.formulas() == ["time"]


def test_no_holdout_tests_nothing_and_claims_nothing(product_data, rng):
    model = BeamFeatRegressor(selection_holdout=None).fit(*product_data)
    assert model.formulas() == ["(x0 * x1)"] and model.equation().endswith("[no FDR guarantee: nothing was tested]")
    assert (model.fdr_controlled_, model.fdr_scope_, model.column_report_) == (False, None, None)
    assert not any(row["screened"] for row in model.selection_report_)
    assert str(pickle.loads(pickle.dumps(model)).summary()) == str(model.summary())
    assert "Nothing is certified" in str(model.summary())


@pytest.mark.parametrize(
    "option", [{"parsimony": None}, {"parsimony_alpha": 0.05}, {"input_test": True}, {"parsimony_holdout": 0.5}]
)
def test_options_that_promise_held_out_terms_hold_out_half(product_data, option):
    auto, half = (BeamFeatRegressor(selection_holdout=share, **option).fit(*product_data) for share in ("auto", 0.5))
    assert auto.column_report_ is None and str(auto.summary()) == str(half.summary())
    with pytest.raises(InputError, match=f"`{next(iter(option))}=.*`selection_holdout=None`"):
        BeamFeatRegressor(selection_holdout=None, **option).fit(*product_data)


def test_a_stability_report_varies_the_rows(thin):
    assert len({tuple(terms) for terms in stability_report(BeamFeatRegressor(), *thin, n_splits=4).equations}) > 1
