"""Every form of the equation is run, and compared with `predict`."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import mathtext, pyplot

import beamsieve
from beamsieve import BeamFeatClassifier, BeamFeatRegressor, BeamFeatSurvival, BeamFeatTransformer, ModelFileError
from beamsieve.output import latex, storage

FIXTURES = Path(__file__).parent / "fixtures"
MATHS = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "abs", "pi")}
HOSTILE = "a\"]]); stop('x') #`\\\n$%_{}"


@pytest.fixture(params=["gaussian", "poisson", "binomial", "multinomial", "cox"])
def fitted(request, messy):
    table, y = messy
    table = table.rename(columns={"NT-proBNP": HOSTILE})
    model, target = {
        "gaussian": (BeamFeatRegressor(parsimony_holdout=0.5, input_test=True), y),
        "poisson": (BeamFeatRegressor(family="poisson"), y.round()),
        "binomial": (BeamFeatClassifier(), y > 25),
        "multinomial": (BeamFeatClassifier(), pd.cut(y, [-99, 22, 32, 99], labels=["low", HOSTILE, "high"])),
        "cox": (BeamFeatSurvival(), (y.max() - y, np.arange(600) % 4 > 0)),
    }[request.param]
    model.fit(table, target)
    expected = model.predict_proba(table) if hasattr(model, "predict_proba") else model.predict(table)
    return model, table, target, expected[:, 1] if request.param == "binomial" else expected


@pytest.mark.parametrize("seed", range(12))
def test_the_printed_equation_matches_predict(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, (400, 4)) * 10.0 ** rng.integers(-4, 5, 4) + [0, 0, 0, 1990]
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    y = 1e4 * (seed % 2) + z[:, 3] ** 2 + np.sin(2 * z[:, 0]) + (z[:, 1] > 0) * z[:, 2] + rng.normal(0, 0.1, 400)
    model = BeamFeatRegressor(parsimony=None if seed % 3 == 0 else "forward").fit(X, y)
    right = model.equation().split("   [")[0].removeprefix("y = ").replace("^", "**")
    names = {f"x{j}": column for j, column in enumerate(X.T)}
    assert np.abs(eval(right, MATHS | names | {"max": np.maximum}) - model.predict(X)).max() < 1e-3 * y.std()
    function = sympy.lambdify(sympy.symbols(list(names)), model.to_sympy())
    np.testing.assert_allclose(function(*X.T), model.predict(X), atol=1e-4 * y.std())


def test_the_python_function_runs_alone(fitted):
    model, table, _, expected = fitted
    namespace = {}
    exec(model.to_python("f"), namespace)
    np.testing.assert_allclose(namespace["f"](table), expected, rtol=1e-9, atol=1e-12)


def test_the_r_function_runs_alone(fitted, r):
    from beamsieve.r import to_r_tibble

    model, table, _, expected = fitted
    data = r("function(d) { d$seen <- as.Date(d$seen); d }")(to_r_tibble(table.assign(seen=table["seen"].astype(str))))
    np.testing.assert_allclose(np.array(r(model.to_r("f") + "f")(data)), expected, rtol=1e-9, atol=1e-12)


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


def test_a_saved_model_comes_back_whole(fitted, tmp_path):
    model, table, _, _ = fitted
    model.save(tmp_path / "model.json")
    loaded = beamsieve.load(tmp_path / "model.json")
    assert type(loaded) is type(model) and loaded.get_params() == model.get_params()
    assert np.array_equal(loaded.predict(table), model.predict(table))
    assert (str(loaded.summary()), loaded.equations()) == (str(model.summary()), model.equations())
    assert (loaded.selection_report_, loaded.input_report_) == (model.selection_report_, model.input_report_)
    text = (tmp_path / "model.json").read_text()
    assert not any(repr(value) in text for value in table["dose (mg/kg)"].tolist())
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


def test_a_transformer_is_saved_as_one(product_data, tmp_path):
    X, y = product_data
    BeamFeatTransformer().fit(X, y).save(tmp_path / "model.json")
    assert np.array_equal(beamsieve.load(tmp_path / "model.json").transform(X)[:, 0], X[:, 0] * X[:, 1])


def test_a_failed_save_keeps_the_old_file(product_data, tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    path.write_text("old")
    monkeypatch.setattr(storage.os, "fsync", lambda _: (_ for _ in ()).throw(OSError("disk full")))
    with pytest.raises(OSError, match="disk full"):
        BeamFeatRegressor().fit(*product_data).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_version_1_file_opens():
    model = beamsieve.load(FIXTURES / "model-v1.json")
    expected = json.loads((FIXTURES / "model-v1-expected.json").read_text())
    rows = pd.DataFrame(expected["rows"]).astype({"seen": "M8[s]"})
    assert str(model.summary()) == expected["summary"]
    np.testing.assert_allclose(model.predict(rows), expected["predictions"], rtol=1e-14)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: text.replace('"slopes": [[', '"slopes": [[1'), "checksum"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "newer release"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: '{"a": 1}', "not a beamsieve model"),
        (lambda text: "", "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, damage, message):
    (tmp_path / "bad.json").write_text(damage((FIXTURES / "model-v1.json").read_text()))
    with pytest.raises(ModelFileError, match=f"bad.json.*{message}"):
        beamsieve.load(tmp_path / "bad.json")


def test_a_forged_file_cannot_put_code_into_exports():
    document = json.loads((FIXTURES / "model-v1.json").read_text())
    document["model"]["terms"][0] = ["system", document["model"]["terms"][0]]
    document["sha256"] = storage._checksum(document["model"])
    with pytest.raises(ModelFileError, match="unknown function"):
        storage.loads(json.dumps(document))


def test_plots_show_the_model(fitted):
    model, table, target, _ = fitted
    effects, path, fit = model.plot("effects"), model.plot("path"), model.plot("fit", table, target)
    assert len(effects.get_yticklabels()) == len(model.formulas())
    assert path.lines[0].get_ydata().tolist()[1:] == [step["r2"] for step in model.equations_]
    assert np.corrcoef(np.concatenate([points.get_offsets() for points in fit.collections]).T)[0, 1] > 0.9
    for ax in (effects, path, fit):
        ax.figure.canvas.draw()
    pyplot.close("all")


def test_plots_of_weights_and_stability(product_data):
    weights = beamsieve.calculate_feature_weights([["a", "b"], ["a"]], method="inclusion")
    assert [bar.get_width() for bar in beamsieve.plot_weights(weights).patches] == [1, 0.5]
    report = beamsieve.stability_report(BeamFeatRegressor(), *product_data, n_splits=3)
    assert beamsieve.plot_stability(report).get_yticklabels()[0].get_text() == "(x0 * x1)"
    pyplot.close("all")
