import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from beamsieve import (
    BeamFeatClassifier,
    BeamFeatRegressor,
    BeamFeatSurvival,
    BeamFeatTransformer,
    InputError,
    LimitError,
    SeparationWarning,
    screen_equation,
    stability_report,
)
from beamsieve.estimators import estimator_for


@parametrize_with_checks([BeamFeatRegressor(), BeamFeatClassifier(), BeamFeatTransformer()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_pipeline_and_grid_search(product_data):
    X, y = product_data
    table = pd.DataFrame(X, columns=list("abcde"))
    pipeline = make_pipeline(BeamFeatTransformer().set_output(transform="pandas"), Ridge())
    search = GridSearchCV(pipeline, {"beamfeattransformer__max_depth": [0, 2]}, cv=3).fit(table, y)
    assert search.best_params_ == {"beamfeattransformer__max_depth": 2}
    transformed = search.best_estimator_[0].transform(table)
    pd.testing.assert_series_equal(transformed["(a * b)"], table["a"] * table["b"], check_names=False)


def test_survival_cross_validates(product_data, rng):
    X, y = product_data
    outcome = np.column_stack([rng.exponential(np.exp(-y / 5)), rng.random(400) < 0.8])
    assert cross_val_score(BeamFeatSurvival(), X, outcome, cv=3).min() > 0.7


@pytest.mark.parametrize("edges", [[12], [7, 12, 20]])
def test_class_names_do_not_matter(product_data, edges):
    X, y = product_data
    codes = np.digitize(y, edges)
    names = np.array(["z", "b", "y", "a"])
    by_code, by_name = BeamFeatClassifier().fit(X, codes), BeamFeatClassifier().fit(X, names[codes])
    assert by_code.formulas() == by_name.formulas() != []
    assert (names[by_code.predict(X)] == by_name.predict(X)).all()
    assert by_code.score(X, codes) > 0.85


def test_pickle_keeps_everything(messy):
    model = BeamFeatRegressor().fit(*messy)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.equation() == model.equation()
    assert copy.predict(messy[0]).tolist() == model.predict(messy[0]).tolist()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_depth", 99), ("max_depth", 1.5), ("beam_width", 0), ("max_features", "all"), ("max_inputs", True),
        ("max_search_rows", 1), ("unary_ops", ("cube",)), ("binary_ops", 3), ("fitted_ops", "spline"),
        ("required", ["nothing"]), ("selection_holdout", 1), ("target_fdr", 10), ("selection_correction", "holm"),
        ("input_test", "yes"), ("parsimony", "backward"), ("parsimony_tol", -1), ("parsimony_penalty", np.nan),
        ("parsimony_alpha", 5), ("parsimony_holdout", 0), ("certify_test", "joint"), ("shrinkage", 0.5), ("n_jobs", 0),
        ("random_state", "x"), ("verbose", -1), ("family", "tweedie"),
        ("monotone", [1]), ("monotone", {"x0": 2}), ("units", 3), ("outliers", "drop"),
    ],
)  # fmt: skip
def test_a_bad_option_is_named(product_data, name, value):
    with pytest.raises(InputError, match=f"`{name}`") as caught:
        BeamFeatRegressor(**{name: value}).fit(*product_data)
    assert caught.value.argument == name


def test_an_error_keeps_its_argument_and_column_between_processes(product_data):
    X, y = product_data
    with pytest.raises(InputError) as caught:
        BeamFeatRegressor().fit(pd.DataFrame({"a": X[:, 0], "y": np.inf}), y)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.argument, copy.column, str(copy), copy.in_r) == ("X", "y", str(caught.value), caught.value.in_r)


@pytest.mark.parametrize("family", ["cox", "binomial", "poisson"])
def test_separation_is_named(rng, family):
    X = pd.DataFrame({"a": rng.normal(size=300), "treated": np.arange(300) % 3 == 0})
    events = ~X["treated"] & (rng.random(300) < 0.7)
    y = (rng.exponential(size=300), events) if family == "cox" else events.astype(int)
    with pytest.warns(SeparationWarning, match=r"separated by \(treated == True\):"):
        model = estimator_for(family, required=["a", "treated"]).fit(X, y)
    assert -15 < np.ravel(model.coef_)[1] < -3 and "do not bound" in str(model.summary())


def test_separation_is_named_in_a_shrunken_fit_too():
    rng = np.random.default_rng(0)
    X = (
        pd.DataFrame(rng.normal(size=(280, 6)) + rng.normal(size=(280, 1)))
        .add_prefix("x")
        .assign(z=np.arange(280) % 3 == 0)
    )
    with pytest.warns(SeparationWarning, match="z == True"):
        model = BeamFeatClassifier().fit(X, ~X["z"] & (X.iloc[:, :6].mean(axis=1) + rng.logistic(size=280) > -1))
    assert model.model_.evidence.is_shrunk


def test_too_many_survival_probabilities_are_refused(rng):
    X = rng.normal(size=(4000, 1))
    model = BeamFeatSurvival(max_depth=0).fit(X, (rng.exponential(np.exp(X[:, 0])), np.ones(4000)))
    with pytest.raises(LimitError, match="100,000 rows at 4,000 times.*`times`"):
        model.predict_survival(np.zeros((100_000, 1)))
    assert model.predict_survival(np.zeros((100_000, 1)), [1, 2]).shape == (100_000, 2)


def test_mean_times_are_the_areas_under_the_curves_in_a_batch_of_any_size(rng):
    X = rng.normal(size=(4000, 1))
    model = BeamFeatSurvival(max_depth=0).fit(X, (rng.exponential(np.exp(X[:, 0])), np.ones(4000)))
    curves, means = model.predict_survival(X[:20]), model.predict_time(np.tile(X, (16, 1)))
    times = curves.columns.to_numpy()
    np.testing.assert_allclose(means[:20], times[0] + curves.values[:, :-1] @ np.diff(times), rtol=1e-6)
    assert model.predict_time(X[7:8]) == means[7]


def test_an_unknown_keyword_is_named(product_data):
    X, y = product_data
    for function, arguments in [(screen_equation, ("x0",)), (stability_report, (BeamFeatRegressor(),))]:
        with pytest.raises(InputError, match=f"`{function.__name__}` has no argument `group`"):
            function(*arguments, X, y, group=y)
