"""Any small, awkward table under any options gives a usable model or the package's own error."""

import numpy as np
import pandas as pd
import pytest

from beamsieve import BeamFeatRegressor, InputError
from beamsieve.estimators import estimator_for
from beamsieve.output import storage
from scenarios import FAMILIES, draw_target

OPTIONS = [
    {"input_test": True}, {"parsimony": None}, {"parsimony_holdout": 0.5}, {"parsimony_alpha": 0.05},
    {"parsimony_penalty": 0}, {"max_features": 1}, {"beam_width": 1}, {"max_inputs": 1}, {"max_search_rows": 5},
    {"binary_ops": ()}, {"unary_ops": ()}, {"required": "c0"}, {"selection_holdout": 0.95}, {"selection_holdout": 0.05},
    {"target_fdr": 0.9, "selection_correction": "bh"}, {"parsimony_tol": 0}, {"shrinkage": False}, *[{}] * 8,
]  # fmt: skip
FORM_OPTIONS = [{}, {}, {"errors": "auto"}, {"errors": "relative"}, {"fit_intercept": False}]


def awkward_column(rng, n):
    return [
        lambda: rng.normal(size=n),
        lambda: rng.uniform(1, 5, n) * 10.0 ** rng.integers(-30, 30),
        lambda: rng.lognormal(0, 3, n),
        lambda: rng.integers(0, 3, n),
        lambda: rng.random(n) < 0.1,
        lambda: np.where(rng.random(n) < 0.5, np.nan, rng.normal(size=n)),
        lambda: rng.choice(["a", "b", "c", None], n),
        lambda: np.arange(n) + 2000,
        lambda: np.where(np.arange(n) == 3, 7.0, 0.0),
        lambda: -rng.exponential(size=n) * (rng.random(n) < 0.3),
    ][rng.integers(10)]()


@pytest.mark.parametrize(
    "seed", [*range(60), *(pytest.param(seed, marks=pytest.mark.simulation) for seed in range(60, 250))]
)
def test_awkward_fit(seed):
    rng = np.random.default_rng(seed)
    n, family = int(rng.choice([8, 12, 30, 100, 300])), FAMILIES[seed % 5]
    X = pd.DataFrame({f"c{j}": awkward_column(rng, n) for j in range(rng.choice([1, 2, 5, 40]))})
    ranks = X.iloc[:, :2].apply(lambda column: pd.factorize(column, sort=True)[0]).to_numpy(float)
    eta = (ranks / (1 + ranks.max(axis=0).clip(0))).prod(axis=1) * rng.choice([0, 5, 300])
    y = eta if family == "gaussian" and seed % 2 else draw_target(family, eta.clip(-30, 30), rng)
    options = {key: value for index in rng.integers(0, len(OPTIONS), 3) for key, value in OPTIONS[index].items()}
    if family == "gaussian":
        options |= FORM_OPTIONS[seed // 5 % len(FORM_OPTIONS)]
        y = np.exp(y / np.abs(y).max(initial=1e-9)) if "errors" in options else y
    weights = rng.exponential(size=n) * (rng.random(n) < 0.9) if rng.random() < 0.3 else None
    groups = rng.integers(0, n // 2, n) if rng.random() < 0.3 else None
    try:
        model = estimator_for(family, **options).fit(X, y, weights, groups)
    except InputError as error:
        assert "`" in str(error)
        return
    used = (
        X.drop(index=model.discounted_rows_) if weights is None else X[weights > 0].drop(index=model.discounted_rows_)
    )
    assert np.isfinite(getattr(model, "predict_proba", model.predict)(used)).all()
    tests = model.selection_report_ + (model.column_report_ or []) if model.model_.evidence.rows.screen else []
    assert all(0 < row["p_value"] <= row["q_value"] + 1e-12 <= 1 + 1e-12 for row in tests)
    assert str(model.summary()) and model.equations() and model.latex()
    assert all(model.select(place).summary() for place in range(len(model.front_ or ())))
    assert storage.loads(storage.dumps(model.model_))[0].formulas == model.formulas()


def test_a_target_that_is_constant_on_the_rows_that_the_law_search_reads(rng):
    X, y = rng.uniform(1, 5, (3_000, 3)), np.zeros(3_000)
    y[np.setdiff1d(np.arange(3_000), np.linspace(0, 2_999, 1_000).astype(int))[::40]] = 1.0
    assert np.isfinite(BeamFeatRegressor(outliers="keep").fit(X, y).predict(X)).all()


def test_a_fast_wave_is_found_beside_other_columns(rng):
    X = rng.uniform(1, 5, (1_000, 5))
    y = 3 * X[:, 0] * X[:, 1] + 5 * np.sin(180 * X[:, 0])
    assert BeamFeatRegressor().fit(X, y + rng.normal(0, 0.3, 1_000)).score(X, y) > 0.999
