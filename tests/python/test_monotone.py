"""`monotone` holds anywhere in the columns' ranges, whatever the data say."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from beamsieve import BeamFeatClassifier, BeamFeatRegressor, InputError, NoDiscoveriesWarning
from beamsieve.estimators import estimator_for
from scenarios import draw_target

SHAPES = (
    lambda a, b, c: np.sin(2 * a) + a / 3 + b,
    lambda a, b, c: (a - 3) ** 2 / 2 - c,
    lambda a, b, c: (a - 3) * (b - 2),
    lambda a, b, c: a / c - b / 2 + np.abs(b - 3),
    lambda a, b, c: 6 * a * np.exp(-a) + 4,
)
OPTIONS = ({}, {"required": "ns(x0, 4)"}, {"required": "x0"}, {"parsimony": None}, {"parsimony_holdout": 0.5})


@settings(max_examples=60)
@given(st.integers(0, 10_000))
def test_no_step_in_a_column_moves_the_equation_the_wrong_way(seed):
    rng = np.random.default_rng(seed)
    family = rng.choice(["gaussian", "gaussian", "binomial", "poisson", "cox", "ordinal"])
    X = rng.uniform(1, 5, (rng.choice([40, 300]), 4))
    eta, direction = (
        SHAPES[rng.integers(5)](*X.T[:3]) * rng.choice([1, 30] if family == "gaussian" else [1]),
        rng.choice([-1, 1]),
    )
    y = draw_target(family, eta - eta.mean() * (family != "gaussian"), rng)
    model = estimator_for(family, monotone={"x0": direction, "x1": 1}, **OPTIONS[rng.integers(5)]).fit(X, y)
    for each in map(model.select, range(len(model.front_))):
        for column, sign in ((0, direction), (1, 1)):
            rows = np.repeat(rng.uniform(X.min(axis=0), X.max(axis=0), (20, 4)), 333, axis=0)
            rows[:, column] = np.tile(np.linspace(X[:, column].min(), X[:, column].max(), 333), 20)
            values = each._linear(rows).reshape(20, -1)
            assert (sign * np.diff(values)).min() >= -1e-7 * (1 + np.ptp(values))


def test_a_law_that_obeys_is_still_found(product_data):
    assert BeamFeatRegressor(monotone={"x0": 1, "x1": 1, "x2": 0}).fit(*product_data).formulas() == ["(x0 * x1)"]


def test_required_terms_are_fitted_by_constrained_least_squares(rng):
    X = rng.normal(size=(80, 3)) + rng.normal(size=(80, 1))
    y = X @ [1, -0.5, 1] + rng.normal(size=80)
    model = BeamFeatRegressor(required=["x0", "x1", "x2"], monotone={"x1": 1}, max_depth=0).fit(X, y)
    judge = lsq_linear(np.c_[X, np.ones(80)], y, ([-np.inf, 0, -np.inf, -np.inf], np.inf), tol=1e-14)
    np.testing.assert_allclose([*model.coef_, model.intercept_], judge.x, atol=1e-6)
    assert model.constants_[1]["high"] < 0


def test_an_effect_that_goes_only_the_other_way_is_left_out_with_the_reason(rng):
    X = rng.normal(size=(100, 1))
    with pytest.warns(NoDiscoveriesWarning, match="against the directions in `monotone`"):
        assert BeamFeatRegressor(monotone={"x0": 1}).fit(X, rng.normal(size=100) - 3 * X[:, 0]).formulas() == []


@pytest.mark.parametrize(("name", "classes"), [("absent", 2), ("site", 2), ("dose", 3)])
def test_what_cannot_be_monotone_is_refused(rng, name, classes):
    X = pd.DataFrame({"dose": rng.normal(size=60), "site": rng.choice(["a", "b"], 60)})
    with pytest.raises(InputError, match="`monotone`"):
        BeamFeatClassifier(monotone={name: 1}).fit(X, np.arange(60) % classes)
