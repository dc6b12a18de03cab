"""Labels and scores mean what scikit-learn means by them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import KFold, cross_val_score

from beamsieve import BeamFeatClassifier, BeamFeatRegressor, DataWarning, InputError


@pytest.mark.parametrize("labels", [["low", "high"], [2, 1], ["low", "mid", "high"]])
def test_a_categoricals_classes_are_sorted(product_data, rng, labels):
    X, signal = product_data
    y = pd.qcut(pd.Series(signal + rng.normal(0, 3, 400)), len(labels), labels=labels)
    scoring = "roc_auc" if len(labels) == 2 else "roc_auc_ovr"
    as_categories, as_values = (
        cross_val_score(BeamFeatClassifier(), X, t, scoring=scoring, cv=3) for t in (y, list(y))
    )
    assert as_categories.tolist() == as_values.tolist() and as_values.min() > 0.8
    assert CalibratedClassifierCV(BeamFeatClassifier(), cv=2).fit(X, y).score(X, y) > 0.7


@pytest.mark.parametrize("classes", [[" >50K", " <=50K"], ["yes\u00a0", "no"], [7.0, 2.0], [np.int8(1), np.int8(0)]])
def test_labels_come_back_as_they_were_given(product_data, classes):
    X, signal = product_data
    y = np.where(signal > 12, *classes)
    model = BeamFeatClassifier().fit(X, y)
    assert model.classes_.tolist() == np.unique(y).tolist()
    assert model.score(X, y) == accuracy_score(y, model.predict(X)) > 0.9


def test_score_takes_true_for_one(product_data):
    X, signal = product_data
    model = BeamFeatClassifier().fit(X, signal > 12)
    assert model.score(X, 1.0 * (signal > 12)) == model.score(X, signal > 12) > 0.9


def test_intervals_as_classes_survive_a_pickle(product_data):
    X, signal = product_data
    y = pd.cut(pd.Series(signal), [-9, 12, 99])
    model = pickle.loads(pickle.dumps(BeamFeatClassifier().fit(X, y)))
    assert np.mean(model.predict(X) == y.to_numpy()) == model.score(X, y) > 0.9


@pytest.mark.parametrize("variant", ["Yes", "yes "])
def test_two_spellings_of_a_label_are_named(product_data, variant):
    X, signal = product_data
    y = pd.Series(np.where(signal > 12, "yes", "no")).mask(signal > 25, variant)
    with pytest.raises(InputError, match="`y` has levels that differ only in case or spacing"):
        BeamFeatClassifier().fit(X, y)
    with pytest.warns(DataWarning, match="kept apart"):
        assert len(BeamFeatClassifier().fit(X, y.astype("category")).classes_) == 3


@pytest.mark.parametrize("name", ["exposure", "offset"])
def test_score_takes_exposure_and_offset(product_data, rng, name):
    X, years = product_data[0], rng.uniform(1, 40, 400)
    y, given = rng.poisson(years * np.exp(X[:, 0] / 3)), {name: years if name == "exposure" else np.log(years)}
    model = BeamFeatRegressor(family="poisson").fit(X, y, **given)
    assert model.score(X, y, years, **given) == pytest.approx(
        r2_score(y, model.predict(X, **given), sample_weight=years)
    )
    with pytest.raises(InputError, match=f"fitted with `{name}`"):
        model.score(X, y)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(**{name: True}).set_score_request(**{name: True})
        assert cross_val_score(pickle.loads(pickle.dumps(model)), X, y, params=given, cv=KFold(3)).min() > 0.95


def test_a_classifiers_score_takes_its_offset_and_skips_missing_labels(product_data, rng):
    X, offset = product_data[0], rng.normal(0, 3, 400)
    y = pd.Series(X[:, 0] - 3.5 + offset + rng.logistic(size=400) > 0, dtype="boolean").mask(np.arange(400) < 5)
    model = BeamFeatClassifier().fit(X, y, offset=offset)
    assert model.score(X, y, offset=offset) == np.mean(model.predict(X, offset=offset)[5:] == y[5:]) > 0.8


def test_a_score_refuses_no_rows_and_negative_weights(fitted):
    model, table, target, _ = fitted
    with pytest.raises(InputError, match="`y` has no value"):
        model.score(table[:0], tuple(part[:0] for part in target) if isinstance(target, tuple) else target[:0])
    with pytest.raises(InputError, match="`sample_weight` must be finite and non-negative"):
        model.score(table, target, np.linspace(-1, 1, len(table)))
