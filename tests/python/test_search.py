"""What the search finds, and what it may never do."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1

from beamsieve import BeamFeatClassifier, BeamFeatRegressor, InputError
from beamsieve.rows.split import split
from beamsieve.terms.complexity import depth
from beamsieve.terms.evaluate import evaluate_all
from beamsieve.terms.tree import Product, nodes, reads

MATHS = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh")}


def values_of(law, X):
    return eval(law, MATHS | {f"x{j}": column for j, column in enumerate(X.T)})


def fit_law(law, rng, n_columns=4, noise=0.01, low=1, high=4, **options):
    X = rng.uniform(low, high, (1000, n_columns))
    y = values_of(law, X)
    return BeamFeatRegressor(**options).fit(X, y + rng.normal(0, noise * y.std(), 1000))


def candidates(model):
    return {row["formula"] for row in model.selection_report_}


@pytest.mark.parametrize(
    ("law", "printed"),
    [
        ("3 * x0 * x1**2 / x2", ["((x0 * x1^2) / x2)"]),
        ("50 + x0 * x1 / sqrt(x2)", ["((x0 * x1) / sqrt(x2))"]),
        ("x0 * sin(x1)", ["(x0 * sin(x1))"]),
        ("x0 * x1 / (x2 + x3)", ["((x0 * x1) / (x2 + x3))"]),
        ("x0 * exp(-x1 / x2)", ["(x0 * exp(-(x1 / x2)))"]),
        ("sqrt(x0**2 + x1**2)", ["sqrt(x0^2 + x1^2)"]),
        ("x0 * x1 + 2 * x2 * x3", ["(x0 * x1)", "(x2 * x3)"]),
        ("x0 * tanh(x1 / x2)", ["(x0 * tanh(x1 / x2))"]),
        ("100 * x0 * x1 + 4 * x2", ["(x0 * x1)", "x2"]),
    ],
)
def test_laws_come_out_in_their_usual_form(rng, law, printed):
    assert sorted(fit_law(law, rng).formulas()) == printed


@pytest.mark.parametrize(
    "law",
    [
        "exp(-0.73 * x0)",
        "x0**1.37",
        "1 / (x0 + 1.7)",
        "log(x0 - 0.6)",
        "(x0 - 2.3)**2",
        "abs(x0 - 2.6) + x0",
        "sin(2.7 * x0)",
    ],
)
def test_fitted_constants_extrapolate(rng, law):
    model = fit_law(law, rng)
    wider = rng.uniform(0.9, 5, (300, 4))
    truth = values_of(law, wider)
    assert len(model.formulas()) == 1
    assert np.abs(model.predict(wider) - truth).max() < 0.03 * truth.std()


def test_a_jump_is_placed_between_any_two_values(rng):
    assert fit_law("(x0 > 2.07) * 3.0", rng, noise=0.1).formulas() == ["(x0 > 2.07)"]


def test_a_law_among_junk_columns_with_more_noise(rng):
    model = fit_law("x0 * x1 / x2**2", rng, n_columns=23, noise=0.1)
    assert model.formulas() == ["((x0 * x1) / x2^2)"]


def test_a_centred_product_among_a_hundred_columns(rng):
    assert fit_law("x0 * x1 * x2", rng, n_columns=100, noise=0.1, low=-1, high=1).formulas() == ["(x0 * x1 * x2)"]


def test_a_column_that_matters_only_given_another(rng):
    shared = rng.normal(size=500)
    X = np.column_stack([shared + 0.3 * rng.normal(size=500), shared, rng.normal(size=(500, 3))])
    assert BeamFeatRegressor().fit(X, X[:, 0] - X[:, 1] + rng.normal(0, 0.1, 500)).score(X, X[:, 0] - X[:, 1]) > 0.98


def test_ratios_of_differences_in_spectra(rng):
    channels = np.linspace(0, 1, 40)
    amount, gain, baseline = rng.uniform(1, 3, 300), rng.uniform(1, 3, 300), rng.normal(20, 10, 300)
    peak = np.exp(-(((channels - 0.3) / 0.05) ** 2))
    X = baseline[:, None] + gain[:, None] * (2 * channels + amount[:, None] * peak) + rng.normal(0, 0.005, (300, 40))
    model = BeamFeatRegressor().fit(X[:200], amount[:200])
    assert model.score(X[200:], amount[200:]) > 0.995
    assert re.fullmatch(r"\(\(x\d+ - x\d+\) / \(x\d+ - x\d+\)\)", model.formulas()[0])


def test_friedman():
    X, y = make_friedman1(3000, noise=1, random_state=0)
    assert BeamFeatRegressor().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.93


def test_the_target_on_selection_rows_does_not_change_the_candidates(product_data, rng):
    X, y = product_data
    _, selection = split(len(y), None, 0.5, np.random.default_rng([0, 0]))
    changed = y.copy()
    changed[selection] = rng.standard_cauchy(len(selection)) * 100
    for estimator, targets in [(BeamFeatRegressor(), (y, changed)), (BeamFeatClassifier(), (y > 10, changed > 10))]:
        estimator.set_params(selection_holdout=0.5)
        before, after = (candidates(estimator.fit(X, target)) for target in targets)
        assert before == after
        assert "(x0 * x1)" not in estimator.formulas()


def test_threads_change_nothing(rng):
    X = rng.uniform(1, 5, (3000, 60))
    y = X[:, :8].sum(axis=1) + X[:, 0] * X[:, 9] + rng.normal(size=3000)
    one, two = (BeamFeatRegressor(n_jobs=n, input_test=True).fit(X, y) for n in (1, 2))
    assert (one.selection_report_, one.input_report_) == (two.selection_report_, two.input_report_)
    assert one.coef_.tolist() == two.coef_.tolist()


def test_no_term_has_a_pole_near_the_data(rng):
    X = np.column_stack([rng.uniform(-1, 1, 500), rng.uniform(0, 1, 500), rng.uniform(1, 2, (500, 2))])
    for y in (np.tanh(0.2 / X[:, 0]), 1 / (X[:, 1] + 0.001), np.tanh(0.1 / (X[:, 2] - X[:, 3]))):
        model = BeamFeatRegressor(parsimony=None).fit(X, y)
        fresh = X[rng.integers(0, 500, (50_000, 4)), np.arange(4)]
        products = [node for term in model.model_.terms for node in nodes(term) if isinstance(node, Product)]
        divisors = [base for product in products for base, exponent in product.factors if exponent < 0]
        seen, new = (evaluate_all(divisors, rows.T, len(rows)) for rows in (X, fresh))
        assert ((new * np.sign(seen[:, :1])).min(axis=1) > 0.25 * np.abs(seen).min(axis=1)).all()


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ({"max_depth": 1, "binary_ops": ("mul",), "unary_ops": ()}, r"x\d|\(x\d \* x\d\)"),
        ({"binary_ops": ("mul", "div"), "unary_ops": ()}, r"(?:x\d|[ ()*/])+"),
        ({"binary_ops": ("add",), "unary_ops": ()}, r"(?:x\d|[ ()+])+"),
        ({"binary_ops": (), "unary_ops": ("log",), "fitted_ops": ()}, r"(?:log\()*x\d\)*"),
        ({"binary_ops": (), "unary_ops": (), "fitted_ops": ("pow",)}, r"x\d(?:\^[\d.()/]+)?"),
        ({"max_depth": 0}, r"x\d"),
    ],
)
def test_operators_bind_every_part_of_the_search(rng, options, allowed):
    model = fit_law("x0**2 * sin(x1) / (1 + x2) + exp(x3 / 2)", rng, **options)
    assert [formula for formula in candidates(model) if not re.fullmatch(allowed, formula)] == []


def test_sizes_bind_every_part_of_the_search(rng):
    model = fit_law("x0 * x1 * x2 / x3", rng, max_inputs=2, max_features=6, max_depth=2, parsimony=None)
    assert len(model.selection_report_) <= 6
    assert all(len(set(reads(term))) <= 2 and depth(term) <= 2 for term in model.model_.terms)


def test_units_keep_terms_valid(rng):
    X = pd.DataFrame(rng.uniform(1, 4, (600, 3)), columns=["length", "width", "time"])
    units = {"length": "m", "width": "m", "time": "s"}
    valid = BeamFeatRegressor(units=units).fit(X, X["time"] / (X["length"] + X["width"]))
    assert valid.formulas() == ["(time / (length + width))"]
    invalid = BeamFeatRegressor(units=units).fit(X, np.sin(X["time"]) / (X["length"] + X["time"]))
    assert not [f for f in candidates(invalid) if re.search(r"length [-+] time|(sin|log)\(time\)", f)]
    for bad in ({"length": "furlongz"}, {"depth": "m"}, ["m"], {"time": "9**9**9**9"}):
        with pytest.raises(InputError, match="`units`"):
            BeamFeatRegressor(units=bad).fit(X, X["time"])


def test_verbose_reports_progress(product_data, capsys):
    BeamFeatRegressor().fit(*product_data)
    assert capsys.readouterr().err == ""
    BeamFeatRegressor(verbose=1).fit(*product_data)
    assert "search round 1" in capsys.readouterr().err
