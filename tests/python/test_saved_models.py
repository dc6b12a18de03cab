"""Saved models come back whole, and hold only what prediction and the printed reports need."""

import json
import pickle
import pickletools
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy

import beamsieve
from beamsieve import BeamFeatRegressor, BeamFeatTransformer, DataWarning, InputError, ModelFileError
from beamsieve.output import storage
from beamsieve.output import text as printed

FIXTURES = Path(__file__).parent / "fixtures"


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


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_version_of_the_file_opens(version):
    model = beamsieve.load(FIXTURES / f"model-v{version}.json")
    expected = json.loads((FIXTURES / "model-v1-expected.json").read_text())
    rows = pd.DataFrame(expected["rows"]).astype({"seen": "M8[s]"})
    assert str(model.summary()) == expected["summary"]
    np.testing.assert_allclose(model.predict(rows), expected["predictions"], rtol=1e-14)


def test_version_4_keeps_its_constants_and_rivals_and_earlier_ones_say_that_they_have_none():
    model, old = (beamsieve.load(FIXTURES / f"model-v{version}.json") for version in (4, 3))
    expected = json.loads((FIXTURES / "model-v4-expected.json").read_text())
    assert (str(model.summary()), [row["equation"] for row in model.front_]) == (expected["summary"], expected["front"])
    rtol = 1e-10 if scipy.__version__.startswith("1.12.") else 1e-12  # the oldest dependencies differ by 5e-12
    np.testing.assert_allclose(model.predict_interval([[0.4]]).values[0], expected["interval"], rtol=rtol)
    assert (old.constants_, old.front_, old.errors_) == (None, None, None)
    with pytest.raises(InputError, match="saved before they were kept"):
        old.select(0)


def test_version_5_keeps_its_strata_and_prespecified_effects():
    model, expected = beamsieve.load(FIXTURES / "model-v5.json"), (FIXTURES / "models-v5-expected.json").read_text()
    assert str(model.summary()) == json.loads(expected)["survival"]["summary"]
    curves = model.predict_survival(pd.DataFrame(json.loads(expected)["rows"]), [0.5], strata=[0, 1, 0])
    assert curves[0.5].between(0, 1, "neither").all() and not model.constants_[0]["assumes_form"]


def test_version_6_keeps_the_names_of_its_strata():
    model, expected = beamsieve.load(FIXTURES / "model-v6.json"), (FIXTURES / "models-v6-expected.json").read_text()
    rows, expected = pd.DataFrame(json.loads(expected)["rows"]), json.loads(expected)["survival"]
    means = model.predict_time(rows, strata=pd.DataFrame({"ward": [1, 1, 0], "sex": [0, 1, 0]}))
    assert str(model.summary()) == expected["summary"]
    np.testing.assert_allclose(means, expected["means"], rtol=1e-12)


def test_a_withdrawn_guarantee_keeps_its_reason_from_version_2():
    document = json.loads((FIXTURES / "model-v2.json").read_text())
    document["model"]["evidence"]["scope"] = None
    document["sha256"] = storage._checksum(document["model"])
    assert "rows look dependent" in printed.equation(storage.loads(json.dumps(document))[0])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: text.replace('"slopes": [[', '"slopes": [[1'), "checksum"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 99'), "newer release"),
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


def saved_forms(model, tmp_path):
    model.save(tmp_path / "model.json")
    return [(tmp_path / "model.json").read_text(), pickle.dumps(model).decode("latin-1")]


@pytest.mark.parametrize("options", [{}, {"input_test": True, "parsimony_holdout": 0.3}])
def test_nothing_of_an_unread_column_or_a_rows_label_is_saved(rng, tmp_path, options):
    n = 600
    X = pd.DataFrame(
        {
            "age": rng.uniform(20, 80, n),
            "name": rng.choice([f"Secret {k}" for k in range(100)], n),
            "note": np.where(rng.random(n) < 0.6, "none", [f"Secret note {k}" for k in range(n)]),
            "born": pd.Timestamp("1913-05-01") + pd.to_timedelta(rng.integers(0, 9000, n), "D"),
            "salary": rng.choice([71300, 72700, 74100, 77900, 83300, np.nan], n),
        },
        index=[f"Secret row {k}" for k in range(n)],
    )
    y = X["age"] + 40 * (X["note"] == "none") + rng.normal(size=n)
    y.iloc[3] *= 100
    model = BeamFeatRegressor(**options).fit(X, y)
    assert set(model.formulas()) == {"age", '(note == "none")'} and model.discounted_rows_ == ["Secret row 3"]
    assert "Secret" in str(model.selection_report_) and (options or "1913" in str(model.selection_report_))
    for text in saved_forms(model, tmp_path):
        assert not re.findall(r"Secret|1913-|(?<![\d.])(?:71300|72700|74100|77900|83300)", text)
    loaded = beamsieve.load(tmp_path / "model.json")
    assert loaded.equation() == model.equation() and "1 row(s), whose labels were not saved" in str(loaded.summary())
    assert [row["q_value"] for row in loaded.selection_report_] == [row["q_value"] for row in model.selection_report_]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.array_equal(loaded.predict(X), model.predict(X))
    with pytest.warns(DataWarning, match="not seen in training"):
        loaded.predict(X.assign(note="new"))


def test_row_numbers_are_saved(product_data):
    X, y = product_data
    y[5] *= 100
    assert pickle.loads(pickle.dumps(BeamFeatRegressor().fit(X, y))).discounted_rows_ == [5]


def test_a_pickle_names_only_the_estimator(fitted):
    texts = [argument for _, argument, _ in pickletools.genops(pickle.dumps(fitted[0])) if isinstance(argument, str)]
    assert [text for text in texts if text.startswith("beamsieve")] == ["beamsieve.estimators"]


@pytest.mark.parametrize("kind", ["regressor", "classifier", "survival", "transformer"])
@pytest.mark.parametrize("version", [1, 2, 3, 4, 5, 6])
def test_old_pickles_open_and_are_saved_again_without_private_values(version, kind, tmp_path):
    model = pickle.loads((FIXTURES / f"models-v{version}.pickle").read_bytes())[kind]
    expected = json.loads((FIXTURES / f"models-v{version}-expected.json").read_text())
    assert (str(model.summary()), model.equations()) == (expected[kind]["summary"], expected[kind]["equations"])
    assert model.get_params()["outliers"] == "discount"
    for each in (model, pickle.loads(pickle.dumps(model))):
        apply = getattr(each, "predict_proba", None) or getattr(each, "predict", None) or each.transform
        np.testing.assert_allclose(apply(pd.DataFrame(expected["rows"])), expected[kind]["values"], rtol=1e-14)
    assert not any("Patient" in text or "MRN" in text for text in saved_forms(model, tmp_path))
