"""A quick, seeded part of the calibration benchmark, and the pieces that the guarantee rests on."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

import calibration
from beamsieve import BeamFeatRegressor, DataWarning, DependenceWarning, InputError, screen_equation
from beamsieve.certify.association import Association, p_values
from beamsieve.certify.corrections import Correction
from beamsieve.rows.split import split
from scenarios import FAMILIES, Data, draw, draw_target


@given(
    st.lists(st.sampled_from([0.001, 0.02, 1.0]) | st.floats(0, 1), min_size=1, max_size=30),
    st.sampled_from(["by", "bh"]),
)
def test_q_values_agree_with_statsmodels(p, method):
    expected = multipletests(p, method=f"fdr_{method}")[1]
    np.testing.assert_allclose(Correction(method, 0.1).q_values(np.array(p)), expected, atol=1e-12)


def test_permutation_p_values_agree_with_enumeration(rng):
    f, r = (values - values.mean() for values in rng.normal(size=(2, 7)))
    r += f

    def statistic(order):
        return (f @ r[order]) ** 2 / max(f**2 @ r[order] ** 2, (f @ f) * (r @ r) / 7)

    exact = np.mean([statistic(list(order)) >= statistic(np.arange(7)) - 1e-12 for order in permutations(range(7))])
    block = Association(f[None], r[None], None, 1)
    block.floor[:] = 0
    # The sequential p-value is 10 over the draws needed for 10 exceedances.
    waits = [10 / p_values([block], 1e-4, lambda p: p < 0, rng)[0] for _ in range(300)]
    assert 10 / np.mean(waits) == pytest.approx(exact, rel=0.1)


@given(st.lists(st.integers(0, 9), min_size=8, max_size=60).filter(lambda g: len(set(g)) > 1), st.floats(0.01, 0.99))
def test_a_split_keeps_groups_whole(groups, fraction):
    groups = np.array(groups)
    kept, held = split(len(groups), groups, fraction, np.random.default_rng(0))
    assert len(kept) and len(held) and sorted([*kept, *held]) == list(range(len(groups)))
    assert not set(groups[kept]) & set(groups[held])


QUICK = [(family, "global null") for family in FAMILIES] + [
    *(("gaussian", name) for name in ("partial null", "heavy tails", "n = 40", "unequal variance", "random walks")),
    *(("gaussian", name) for name in ("repeated measures", "repeated measures, groups", "copied rows")),
    *(("gaussian", name) for name in ("shuffled, with a subject column", "30 distinct predictor rows")),
    ("gaussian", "copied rows, numbered"),
    ("cox", "shuffled, with a subject column"),
    ("binomial", "rare class"),
    ("binomial", "repeated measures"),
    ("cox", "heavy censoring"),
]


@pytest.mark.parametrize("cell", QUICK, ids=" / ".join)
@pytest.mark.simulation
def test_false_discovery_rate(cell):
    withdrawn = cell[1] in ("repeated measures", "random walks") or cell[1].endswith(
        ("subject column", "predictor rows")
    )
    result = calibration.study(calibration.screen_errors, [cell], fits=15 if withdrawn else 60).iloc[0]
    assert result["fdr", "mean"] <= 0.1 + result["fdr", "sem"]
    assert result["claimed", "mean"] < 0.1 if withdrawn else result["claimed", "mean"] > 0.95


@pytest.mark.simulation
def test_false_discovery_rate_of_the_later_tests():
    result = calibration.study(calibration.later_test_errors, [("gaussian", "unequal variance")], fits=50).iloc[0]
    assert len(result) == 6 and (result[:, "mean"] <= 0.1).all()


@pytest.mark.parametrize("family", ["gaussian", "cox"])
@pytest.mark.simulation
def test_interval_coverage(family):
    assert calibration.study(calibration.coverage, [(family, "n = 800")], fits=100).iloc[0]["covered", "mean"] >= 0.9


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.simulation
def test_power(family):
    found = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.uniform(1, 5, (300, 8))
        effect = 0.45 if family in ("gaussian", "cox") else 0.9
        y = draw_target(family, effect * (X[:, 0] - 3) / X[:, 0].std(), rng)
        found += "x0" in " ".join(calibration.fit(family, Data(X, y, set(), {}), seed).formulas())
    assert found >= 17


@pytest.mark.simulation
def test_groups_keep_power():
    data = draw("gaussian", "repeated measures, groups", 0, signal=True)
    model = BeamFeatRegressor().fit(data.X, data.y + data.X[:, 0] * data.X[:, 1], **data.arguments)
    assert model.fdr_controlled_ and model.formulas()[0] == "(x0 * x1)"


def test_dependence_withdraws_the_claim_in_words():
    data = draw("gaussian", "random walks", 0)
    with pytest.warns(DependenceWarning, match="`groups`"):
        model = BeamFeatRegressor().fit(data.X, data.y)
    assert model.fdr_controlled_ is False and model.fdr_scope_ is None
    assert "no FDR guarantee" in model.equation() and "Nothing is certified" in str(model.summary())


def test_a_sorted_time_or_subject_column_does_not_hide_dependence(rng):
    walk = np.column_stack([np.arange(400), rng.normal(size=(400, 2))]), rng.normal(size=400).cumsum()
    subjects = np.repeat(np.arange(20), 20)
    traits = rng.normal(size=(20, 4))[subjects]
    repeated = np.column_stack([subjects, traits[:, :3]]), traits[:, 3] + rng.normal(0, 0.5, 400)
    assert not any(BeamFeatRegressor().fit(X, y).fdr_controlled_ for X, y in (walk, repeated))


@pytest.mark.parametrize("noise", [0, 0.01, 0.3, 3])
@pytest.mark.parametrize("key", ["target", "column", "discrete columns"])
@pytest.mark.simulation
def test_sorted_independent_rows_keep_the_guarantee(key, noise):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 7, (400, 4)) if key == "discrete columns" else rng.uniform(1, 5, (400, 4))
    y = X[:, 0] ** 2 + 3 * np.sin(X[:, 0]) + X[:, 1] + noise * rng.normal(size=400)
    order = np.argsort(y) if key == "target" else np.lexsort((X[:, 1], X[:, 0]))
    assert BeamFeatRegressor().fit(X[order], y[order]).fdr_controlled_


@pytest.mark.parametrize(
    ("n_subjects", "name", "label"), [(30, "who", "s{}".format), (30, "code", int), (6, "PatientID", int)]
)
def test_a_column_that_marks_subjects_is_named(rng, n_subjects, name, label):
    subjects = rng.permutation(300) % n_subjects
    X = pd.DataFrame(rng.normal(size=(n_subjects, 3))[subjects] + rng.normal(0, 0.3, (300, 3))).add_prefix("x")
    y = rng.normal(0, 2, n_subjects)[subjects] + rng.normal(size=300)
    X[name] = list(map(label, subjects))
    with pytest.warns(DependenceWarning, match=f"share a value of `{name}`"):
        assert not BeamFeatRegressor().fit(X, y).fdr_controlled_
    assert not screen_equation("x0 + x1", X, y)["fdr_controlled"].any()
    assert BeamFeatRegressor().fit(X, y, groups=subjects).fdr_controlled_


@pytest.mark.parametrize("design", ["a trend within subjects", "shuffled dates", "traits of subjects", "seven rows"])
@pytest.mark.simulation
def test_other_dependence_that_the_table_shows(design):
    assert sum(is_claimed(design, np.random.default_rng(seed)) for seed in range(6)) <= 1


def is_claimed(design, rng):
    unit, time = rng.permutation(320) % (7 if design == "seven rows" else 40), rng.permutation(320)
    traits, y = pd.DataFrame(rng.normal(size=(40, 7))[unit]).add_prefix("x"), rng.normal(size=40)[unit]
    X, y = {
        "a trend within subjects": (traits[["x0"]].round(0).assign(who=[f"s{k}" for k in unit], visit=time), y + time),
        "shuffled dates": (
            pd.DataFrame({"x": rng.normal(size=320).cumsum()[time], "seen": pd.to_datetime(time, unit="D")}),
            rng.normal(size=320).cumsum()[time],
        ),
        "traits of subjects": ((traits > 0).assign(z=rng.normal(size=320)), y),
        "seven rows": (traits, y),
    }[design]
    return BeamFeatRegressor().fit(X, y + rng.normal(0, 0.5, 320)).fdr_controlled_


@pytest.mark.parametrize(
    "design",
    [
        "replicated doses",
        "a factor with effects",
        "a required factor that a column follows",
        "rounded columns",
        "a grid",
    ],
)
@pytest.mark.simulation
def test_ties_among_independent_rows_keep_the_guarantee(design):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        level = rng.permutation(300) % 30
        X, effect = pd.DataFrame(rng.uniform(1, 5, (300, 3)), columns=list("abc")), 0
        if design == "replicated doses":
            X = X.iloc[level].reset_index(drop=True)
        elif design == "a factor with effects":
            X, effect = X.assign(site=[f"s{k}" for k in level]), rng.normal(size=30)[level]
        elif design == "a required factor that a column follows":
            X, effect = X.assign(site=[f"s{k}" for k in level], c=X["c"] + level), rng.normal(size=30)[level]
        elif design == "rounded columns":
            X = (X + X[["c"]].to_numpy()).round(1)
        else:
            X = X.assign(a=1 + level % 10, b=1 + level // 10)
        model = BeamFeatRegressor(required="site" if "required" in design else None).fit(
            X, X["a"] * X["b"] + effect + rng.normal(size=300)
        )
        assert model.fdr_controlled_ and "(a * b)" in model.formulas()


def test_copies_count_once(product_data):
    X, y = product_data
    with pytest.warns(DataWarning, match="800 row.* copies"):
        tripled = BeamFeatRegressor().fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert tripled.selection_report_ == BeamFeatRegressor().fit(X, y).selection_report_


@pytest.mark.parametrize("noise", [0, 1])
def test_ties_in_discrete_data_are_not_copies(rng, noise):
    X = rng.integers(0, 3, (600, 3))
    model = BeamFeatRegressor().fit(X, X[:, 0] + noise * rng.integers(0, 4, 600))
    assert model.model_.evidence.rows.copies == 0 and model.formulas() == ["x0"]


def test_screen_equation_tests_each_term(product_data):
    X, y = product_data
    table = pd.DataFrame(X, columns=["a", "b", "c (mg)", "d", "e"])
    text = "y = 2.5*b*a - 0.1*log(`c (mg)`) + 1e-3*a**2/d + 7"
    marginal = screen_equation(text, table, y)
    assert marginal["formula"].tolist() == ["(a * b)", "log(`c (mg)`)", "(a^2 / d)"]
    assert marginal["screened"].tolist() == [True, False, True]
    assert screen_equation(text, table, y, test="conditional")["screened"].tolist() == [True, False, False]


def test_screen_equation_reads_our_own_equations(messy):
    model = BeamFeatRegressor().fit(*messy)
    assert screen_equation(model.equation(), *messy)["formula"].tolist() == model.formulas()


@pytest.mark.parametrize("text", ["__import__('os').system('true')", "x0 + nothing", "log(-x0)", "3", "x0 +"])
def test_screen_equation_refuses_what_it_cannot_test(product_data, text):
    with pytest.raises(InputError, match="`text`"):
        screen_equation(text, *product_data)
