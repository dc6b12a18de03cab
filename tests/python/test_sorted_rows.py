"""Sorting independent rows keeps the guarantee, and dependence between rows loses it."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import rankdata

from beamsieve import BeamFeatRegressor, DependenceWarning, screen_equation
from calibration import fit
from scenarios import FAMILIES, Data, draw, draw_target

SEEDS = range(3)


def is_claimed(family, X, y):
    return fit(family, Data(X, y, set(), {}), 0).fdr_controlled_


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "key", ["outcome", "roughly outcome", "column", "roughly column", "nested levels", "levels, then outcome"]
)
@pytest.mark.simulation
def test_sorted_independent_rows_keep_the_guarantee(family, key):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(240, 5)) + 0.7 * rng.normal(size=(240, 1))
        X[:, 2:4] = np.digitize(X[:, 2:4], [-0.6, 0.6])
        y = draw_target(family, X[:, 0] + 0.5 * X[:, 1] + 0.5 * (X[:, 2] - 1), rng)
        outcome, jitter = rankdata(y.reshape(240, -1)[:, 0]) / 240, rng.normal(size=240)
        keys = {
            "outcome": [outcome],
            "roughly outcome": [outcome + 0.07 * jitter],
            "column": [-X[:, 0]],
            "roughly column": [X[:, 0] + 0.4 * jitter],
            "nested levels": [X[:, 0], X[:, 3], (X[:, 2] + 1) % 3],
            "levels, then outcome": [outcome, X[:, 3], X[:, 2]],
        }
        order = np.lexsort(keys[key])
        assert is_claimed(family, X[order], y[order])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("design", ["fixed levels", "dose grid", "named cells"])
@pytest.mark.simulation
def test_replicates_of_fixed_levels_keep_the_guarantee(family, design):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        level = np.arange(500) // 10
        X, eta = pd.DataFrame(rng.normal(size=(500, 2)), columns=["u", "v"]), rng.normal(size=50)[level]
        if design == "dose grid":
            X = X.assign(a=1 + level // 5, b=1 + level % 5)
            eta = np.log(X["a"] * X["b"]).to_numpy() - 2.5
        else:
            X["cell"] = [f"c{k}" for k in level]
        if design == "named cells":
            X = X.assign(batch=[f"b{k}" for k in level // 5], cask=[f"k{k}" for k in level % 5])
        assert is_claimed(family, X, draw_target(family, eta + X["u"].to_numpy(), rng))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("scenario", ["random walks", "repeated measures", "shuffled, with a subject column"])
@pytest.mark.parametrize("signal", [False, True])
@pytest.mark.simulation
def test_dependent_rows_lose_the_guarantee(family, scenario, signal):
    for seed in SEEDS:
        assert not is_claimed(family, *draw(family, scenario, seed, signal)[:2])


@pytest.mark.parametrize("n", [40, 100])
@pytest.mark.parametrize(("memory", "drift"), [(1, 0), (1, 0.5), (0.85, 0)])
@pytest.mark.simulation
def test_short_time_series_lose_the_guarantee(n, memory, drift):
    for seed in SEEDS:
        series = lfilter([1], [1, -memory], np.random.default_rng(seed).normal(drift, 1, (n, 5)), axis=0)
        assert not is_claimed("gaussian", series[:, 1:], series[:, 0])


@pytest.mark.parametrize("name", ["Subject", "run"])
def test_curves_of_numbered_units_lose_the_guarantee(rng, name):
    unit, dose = np.divmod(np.arange(120), 10)
    y = np.sqrt(dose) * (1 + 0.1 * rng.normal(size=12)[unit]) + rng.normal(0, 0.05, 120)
    with pytest.warns(DependenceWarning, match="`groups`"):
        assert not BeamFeatRegressor().fit(pd.DataFrame({name: unit, "dose": dose}), y).fdr_controlled_


def test_a_trait_of_subjects_does_not_name_them(rng):
    X = pd.DataFrame({"patient_age": rng.integers(20, 60, 300), "x": rng.normal(size=300)})
    assert is_claimed("gaussian", X, X["patient_age"] / 10 + rng.normal(size=300))


@pytest.mark.parametrize("equation", ["x0", "x3", "x0 + x1 + x2 + x3 + x0*x1 + x2*x3 + x1*x2"])
def test_the_equation_does_not_decide(rng, equation):
    X = rng.normal(size=(200, 4))
    y = X[:, 0] + X[:, 1] + rng.normal(size=200)
    order = np.argsort(X[:, 0] + 0.3 * rng.normal(size=200))
    assert screen_equation(equation, X[order], y[order])["fdr_controlled"].all()
    assert not screen_equation(equation, X.cumsum(axis=0), rng.normal(size=200).cumsum())["fdr_controlled"].any()


def test_rows_without_a_date_are_no_run_in_time(rng):
    days = np.where(rng.random(600) < 0.1, np.nan, rng.integers(0, 900, 600))
    X = pd.DataFrame({"a": rng.normal(size=600), "seen": pd.to_datetime(days, unit="D")})
    y = X["a"] + np.nan_to_num(days) / 90 + rng.normal(size=600)
    assert BeamFeatRegressor().fit(X, y).fdr_controlled_


@pytest.mark.simulation
def test_walks_that_drift_upwards_lose_the_guarantee():
    walks = ((1 + 0.5 * np.random.default_rng(seed).normal(size=(100, 4))).cumsum(axis=0) for seed in range(5))
    assert not any(BeamFeatRegressor().fit(walk[:, :3], walk[:, 3]).fdr_controlled_ for walk in walks)


@pytest.mark.parametrize("n", [25, 200])
@pytest.mark.parametrize("curve", ["np.sin(2 * x)", "np.exp(-((x - 4) ** 2))", "x / (x + 0.4)", "x**2"])
@pytest.mark.simulation
def test_a_curve_on_a_grid_is_no_drift(rng, curve, n):
    x = np.linspace(0.1, 10, n)
    y = eval(curve, {"np": np, "x": x})
    assert BeamFeatRegressor().fit(x[:, None], y + rng.normal(0, 0.05 * y.std(), n)).fdr_controlled_
