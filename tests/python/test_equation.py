"""The printed equation and the options that choose it."""

import re

import numpy as np
import pytest

from beamsieve import BeamFeatClassifier, BeamFeatRegressor, InputError, NoDiscoveriesWarning

PRODUCTS = {"max_depth": 1, "binary_ops": ("mul",), "unary_ops": ()}


@pytest.fixture
def noisy_product():
    rng = np.random.default_rng(3)
    X = rng.uniform(1, 6, (500, 12))
    signal = X[:, 0] * X[:, 1]
    return X, signal + rng.normal(0, 0.25 * signal.std(), 500)


@pytest.fixture
def one_column(rng):
    X = rng.uniform(0.5, 3, (600, 8))
    return X, 2 * X[:, 0] + rng.normal(0, 0.5, 600)


@pytest.mark.parametrize("options", [{"selection_holdout": 0.5}, {"parsimony_alpha": 0.05}, {"input_test": True}])
def test_a_product_prints_alone_with_its_least_squares_coefficients(noisy_product, options):
    X, y = noisy_product
    model = BeamFeatRegressor(**options).fit(X, y)
    assert model.formulas() == ["(x0 * x1)"]
    np.testing.assert_allclose([*model.coef_, model.intercept_], np.polyfit(X[:, 0] * X[:, 1], y, 1))
    assert re.fullmatch(r"y = [\d.]+\*\(x0 \* x1\) [-+] [\d.]+ {3}\[1 of \d+ certified terms; .*\]", model.equation())
    assert (model.fdr_controlled_, model.fdr_scope_) == (True, "screened set")


@pytest.mark.parametrize(
    "options",
    [
        {"parsimony_alpha": 0.05},
        {"input_test": True},
        {"parsimony": None},
        {"parsimony_penalty": 0},
        {"parsimony_tol": 0.1},
    ],
)
def test_equation_options_leave_the_screen_alone(noisy_product, options):
    def screen(**options):
        report = BeamFeatRegressor(**options).fit(*noisy_product).selection_report_
        return [(row["formula"], row["p_value"]) for row in report]

    assert screen(**options, selection_holdout=0.5) == screen(selection_holdout=0.5)


def test_without_a_penalty_the_step_is_greedy_and_stops_at_the_tolerance(rng):
    X = rng.uniform(1, 6, (300, 6))
    y = X[:, 0] * X[:, 1] + rng.normal(0, 7, 300)
    everything = BeamFeatRegressor(parsimony=None).fit(X, y)
    values = dict(zip(everything.formulas(), everything.model_.term_values(X)))

    def r2(terms):
        design = np.column_stack([np.ones(300), *(values[term] for term in terms)])
        return 1 - ((y - design @ np.linalg.lstsq(design, y, rcond=None)[0]) ** 2).sum() / (300 * y.var())

    greedy = []
    while r2([*greedy, best := max(values, key=lambda term: r2([*greedy, term]))]) - r2(greedy) >= 0.002:
        greedy.append(best)
    bare = BeamFeatRegressor(selection_holdout=0.5, parsimony_penalty=0, parsimony_tol=0.002).fit(X, y)
    assert len(greedy) > 1
    assert r2(bare.formulas()) == pytest.approx(r2(greedy)) and len(bare.formulas()) == len(greedy)
    assert "parsimony_alpha=0.05 prints 1" in bare.equation()

    checked = BeamFeatRegressor(parsimony_penalty=0, parsimony_tol=0.002, parsimony_alpha=0.05).fit(X, y)
    assert checked.formulas() == greedy[:1]
    assert [step["formula"] for step in checked.equations_] == [step["formula"] for step in bare.equations_]
    marked = [[line[1:4].strip() for line in m.equations().splitlines() if line[0] == "*"] for m in (bare, checked)]
    assert marked == [[str(len(greedy))], ["1"]]


def test_the_whole_certified_set(noisy_product):
    model = BeamFeatRegressor(parsimony=None).fit(*noisy_product)
    assert set(model.formulas()) == {row["formula"] for row in model.selection_report_ if row["screened"]}
    assert model.fdr_scope_ == "printed equation"
    assert model.equation(max_terms=2).endswith(f"[showing 2 of {len(model.formulas())} terms]")


def test_the_input_test_drops_terms_with_a_junk_column(one_column):
    model = BeamFeatRegressor(**PRODUCTS, parsimony=None, input_test=True).fit(*one_column)
    assert model.formulas() == ["x0"]
    assert {row["column"] for row in model.input_report_ if row["null_rejected"]} == {"x0"}
    assert "input_test dropped 7" in model.equation()


def test_marginal_and_conditional_retests(one_column):
    options = {**PRODUCTS, "parsimony": None, "parsimony_holdout": 0.5}
    marginal = BeamFeatRegressor(**options).fit(*one_column)
    assert set(marginal.formulas()) == {"x0", *(f"(x0 * x{j})" for j in range(1, 8))}
    conditional = BeamFeatRegressor(**options, certify_test="conditional").fit(*one_column)
    assert conditional.formulas() == ["x0"] and "[" not in conditional.equation()
    assert (conditional.certification_result_.n_selected, conditional.fdr_scope_) == (1, "printed equation")


def test_a_failed_retest_falls_back_to_the_screened_set(noisy_product):
    with pytest.warns(NoDiscoveriesWarning, match="whole screened set"):
        model = BeamFeatRegressor(parsimony=None, parsimony_holdout=0.2, certify_test="conditional").fit(*noisy_product)
    assert model.certification_result_.n_selected == 0
    assert len(model.formulas()) == sum(row["screened"] for row in model.selection_report_)


def test_the_conditional_retest_states_its_needs(noisy_product):
    X, y = noisy_product
    options = {"parsimony_holdout": 0.5, "certify_test": "conditional"}
    with pytest.raises(ValueError, match="parsimony_alpha"):
        BeamFeatRegressor(**options).fit(X, y)
    with pytest.raises(InputError, match="regression only"):
        BeamFeatClassifier(**options, parsimony=None).fit(X, y > 10)


def test_noise_gives_an_intercept_and_a_warning(rng):
    X, y = rng.normal(size=(200, 6)), rng.normal(size=200)
    with pytest.warns(NoDiscoveriesWarning):
        model = BeamFeatRegressor().fit(X, y)
    assert model.formulas() == []
    np.testing.assert_allclose(model.predict(X), y.mean())


def test_junk_columns_rarely_ride_along():
    riders = 0
    for seed in range(40):
        rng = np.random.default_rng(1000 + seed)
        X = rng.uniform(1, 4, (500, 10))
        signal = X[:, 0] / X[:, 1] + X[:, 2]
        model = BeamFeatRegressor().fit(X, signal + rng.normal(0, 0.7 * signal.std(), 500))
        riders += set(re.findall(r"x\d+", " ".join(model.formulas()))) != {"x0", "x1", "x2"}
    assert riders <= 3


def test_summary_says_what_its_intervals_assume(noisy_product):
    plain = BeamFeatRegressor().fit(*noisy_product).summary()
    assert list(plain.table) == ["term", "coefficient", "q_value", "role", "std_error", "conf_low", "conf_high"]
    assert "Not certified" in str(plain) and "assume that this form is the true one" in str(plain)
    row = BeamFeatRegressor(parsimony_holdout=0.5).fit(*noisy_product).summary().table.iloc[1]
    assert row["conf_low"] < 1 < row["conf_high"] < row["conf_low"] + 0.2


def test_many_correlated_effects_are_shrunk_and_predict_like_ridge():
    from sklearn.datasets import load_diabetes
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import cross_val_score

    X, y = load_diabetes(return_X_y=True)
    assert BeamFeatRegressor().fit(X, y).model_.evidence.is_shrunk
    assert not BeamFeatRegressor(shrinkage=False).fit(X, y).model_.evidence.is_shrunk
    ridge = cross_val_score(RidgeCV(np.logspace(-4, 2, 13)), X, y).mean()
    assert cross_val_score(BeamFeatRegressor(), X, y).mean() > ridge - 0.04
