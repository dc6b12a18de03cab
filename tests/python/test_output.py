"""Every form of the equation is run, and compared with `predict`."""

import datetime
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import mathtext, pyplot
from matplotlib.collections import PathCollection

import beamsieve
from beamsieve import BeamFeatClassifier, BeamFeatRegressor
from beamsieve.output import latex
from live_r import beamsieve_r

MATHS = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "abs", "pi")}


@pytest.mark.parametrize("seed", range(12))
def test_the_printed_equation_matches_predict(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, (400, 4)) * 10.0 ** rng.integers(-4, 5, 4) + [0, 0, 0, 1990]
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    y = 1e4 * (seed % 2) + z[:, 3] ** 2 + np.sin(2 * z[:, 0]) + (z[:, 1] > 0) * z[:, 2] + rng.normal(0, 0.1, 400)
    model = BeamFeatRegressor(parsimony=None if seed % 3 == 0 else "forward").fit(X, y)
    right = model.equation().split("   [")[0].removeprefix("y = ").replace("^", "**")
    names = {f"x{j}": column for j, column in enumerate(X.T)}
    assert (
        np.abs(eval(right, MATHS | names | {"max": np.maximum, "min": np.minimum}) - model.predict(X)).max()
        < 1e-3 * y.std()
    )
    function = sympy.lambdify(sympy.symbols(list(names)), model.to_sympy())
    np.testing.assert_allclose(function(*X.T), model.predict(X), atol=1e-4 * y.std())


def test_the_python_function_runs_alone(fitted):
    model, table, _, expected = fitted
    np.testing.assert_allclose(exported(model)(table), expected, rtol=1e-9, atol=1e-12)


def test_the_r_function_runs_alone(fitted, r):
    model, table, _, expected = fitted
    data = r("function(d) { d$seen <- as.Date(d$seen); d }")(
        beamsieve_r.to_r_tibble(table.assign(seen=table["seen"].astype(str)))
    )
    np.testing.assert_allclose(np.array(r(model.to_r("f") + "f")(data)), expected, rtol=1e-9, atol=1e-12)


def exported(model):
    namespace = {}
    exec(model.to_python("f"), namespace)
    return namespace["f"]


def test_the_python_function_takes_what_predict_takes(messy):
    table, y = messy
    model = BeamFeatRegressor().fit(table, y)
    forms = [
        table.assign(seen=table["seen"].dt.to_period("M")),
        table.assign(seen=[datetime.date(9999, 12, 31), None, *table["seen"].dt.date[2:]]),
        table.assign(seen=table["seen"].dt.tz_localize("Asia/Tokyo"), site=table["site"] + "\u00a0"),
        table.assign(**{"lambda": table["lambda"].round().fillna(-(2**31)).astype("int32")}),
        pl.from_pandas(table),
        pa.Table.from_pandas(table.iloc[:, ::-1]),
        table.to_numpy(),
    ]
    for form in forms:
        np.testing.assert_allclose(exported(model)(form), model.predict(form), rtol=1e-12)


@pytest.mark.parametrize(
    "labels", [[0, 1, 2, 3, 4], [4, 0, 3, 1, 2], [10, 20, 30, 40, 50], pd.MultiIndex.from_product([[1], range(5)])]
)
def test_columns_labelled_by_integers_are_matched_by_label(product_data, labels):
    X, y = product_data
    table = pd.DataFrame(X, columns=labels)
    model = BeamFeatRegressor().fit(table, y)
    for form in (table, table.iloc[:, ::-1], table.sort_index(axis=1), X):
        np.testing.assert_allclose([model.predict(form), exported(model)(form)], [model.predict(X)] * 2, rtol=1e-12)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("is_classifier", [False, True])
def test_exports_equal_predict_outside_a_terms_domain(product_data, r, is_classifier):
    X, y = product_data
    model = (BeamFeatClassifier if is_classifier else BeamFeatRegressor)(required="log(x2)")
    model.fit(X, y > 12 if is_classifier else y)
    X[:2, 2] = 0, -1
    expected = model.predict_proba(X)[:3, 1] if is_classifier else model.predict(X)[:3]
    np.testing.assert_allclose(exported(model)(X[:3]), expected, rtol=1e-9)
    in_r = r(f"{model.to_r('f')}function(d) suppressWarnings(f(d))")(beamsieve_r.to_r_tibble(pd.DataFrame(X[:3])))
    np.testing.assert_allclose(np.array(in_r), expected, rtol=1e-9)


def test_an_offset_is_not_mistaken_for_a_column_of_that_name(product_data, rng):
    X, y = product_data
    table, offset = pd.DataFrame(X, columns=["offset", *"bcde"]), rng.normal(size=400)
    model = BeamFeatRegressor().fit(table, y + offset, offset=offset)
    function = sympy.lambdify(sympy.symbols("offset b offset_"), model.to_sympy())
    np.testing.assert_allclose(function(X[:, 0], X[:, 1], offset), model.predict(table, offset=offset))
    assert "+ offset_" in model.equation()


@pytest.mark.parametrize(("holdout", "note"), [("auto", "no column was certified"), (0.5, "no term passed the screen")])
def test_an_empty_model_says_so_in_a_notebook(rng, holdout, note):
    model = BeamFeatRegressor(selection_holdout=holdout).fit(rng.normal(size=(50, 2)), rng.normal(size=50))
    assert all(note in shown for shown in model._repr_mimebundle_().values())


@pytest.mark.parametrize(
    ("law", "printed"),
    [("a * b", "y = 1*(x0 * x1)"), ("70 * a**0.75", "y = 70*x0^0.75"), ("2 * a + 1e-6", "y = 2*x0 + 1e-06")],
)
def test_an_exact_fit_prints_no_rounding_error(rng, law, printed):
    X = rng.uniform(1, 5, (200, 2))
    assert BeamFeatRegressor().fit(X, eval(law, {"a": X[:, 0], "b": X[:, 1]})).equation().split("   [")[0] == printed


def test_no_constant_is_printed_to_the_last_bit():
    X = np.random.default_rng(12).integers(0, 8, (12, 3))
    report = BeamFeatRegressor().fit(X, X[:, 0] ** 3 - X[:, 0]).selection_report_
    assert any(re.search(r"\^\d\.\d", row["formula"]) for row in report)
    assert not any(re.search(r"\d{9}", row["formula"]) for row in report)


def test_latex_typesets_and_shows_in_a_notebook(rng):
    X = pd.DataFrame(rng.uniform(1, 4, (500, 3)), columns=["x1", "cost_$", "c"])
    model = BeamFeatRegressor().fit(X, 3e-9 * X["x1"] ** 2 * np.sqrt(X["cost_$"]) / X["c"])
    assert r"3 \times 10^{-9} \, \frac{{x_{1}}^{2} \cdot \sqrt{{\text{cost}\_\$}}}{c}" in model.latex()
    assert mathtext.MathTextParser("path").parse(f"${model.latex()}$").width > 0
    assert model._repr_mimebundle_()["text/latex"] == f"$${model.latex()}$$"


@given(st.text())
def test_any_text_stays_text_in_latex(text):
    rest = re.sub(r"\\[#$%&_{}]|\\(backslash\{\}|hat\{\\ \}|grave\{\\ \}|sim|vert)", "", latex.words(text))
    assert set(re.sub(r"\\text\{[^#$%&_{}\\^~<>]*\}", "", rest)) <= set("{}<>")


def test_plots_show_the_model(fitted):
    model, table, target, _ = fitted
    effects, path, fit = model.plot("effects"), model.plot("path"), model.plot("fit", table, target)
    panels = {panel.get_xlabel() for panel in effects.figure.axes[1:]}
    assert panels == {table.columns[position] for position in model.model_.sources}
    assert path.lines[0].get_ydata().tolist()[1:] == [step["r2"] for step in model.equations_]
    scatters = [each for each in fit.collections if isinstance(each, PathCollection)]
    assert np.corrcoef(np.concatenate([points.get_offsets() for points in scatters]).T)[0, 1] > 0.9
    for ax in (effects, path, fit):
        ax.figure.canvas.draw()
    pyplot.close("all")


def test_plots_of_weights_and_stability(product_data):
    weights = beamsieve.calculate_feature_weights([["a", "b"], ["a"]], method="inclusion")
    assert [bar.get_width() for bar in beamsieve.plot_weights(weights).patches] == [1, 0.5]
    report = beamsieve.stability_report(BeamFeatRegressor(), *product_data, n_splits=3)
    assert beamsieve.plot_stability(report).get_yticklabels()[0].get_text() == "(x0 * x1)"
    pyplot.close("all")


def test_a_summary_lists_inner_constants_after_a_retest_that_kept_nothing():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (80, 2))
    model = BeamFeatRegressor(parsimony_holdout=0.15).fit(X, 2 * (X[:, 0] > 2.7) + rng.normal(size=80))
    constants = model.summary().table.query("role == 'constant'")
    assert not model.certification_result_.selected and len(constants) and constants["retest_q_value"].isna().all()
