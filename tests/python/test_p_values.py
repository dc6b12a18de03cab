"""Under the null, p-values are uniform or larger. A false discovery rate alone would hide a factor of four."""

import numpy as np
import pytest

from beamsieve import BeamFeatRegressor, screen_equation
from scenarios import FAMILIES, MORE_FAMILIES, draw_target

LEVELS = np.array([0.01, 0.05, 0.2, 0.5])
N_TERMS = 100
EVERY_COLUMN = " + ".join(f"x{j}" for j in range(N_TERMS))


def assert_calibrated(p_values, least_share=0.6):
    """At most three standard errors too many small p-values, and not so few that the test could see nothing."""
    shares = (np.array(p_values)[:, None] <= LEVELS).mean(axis=0)
    assert (shares <= LEVELS + 3 * np.sqrt(LEVELS * (1 - LEVELS) / len(p_values))).all(), shares
    assert (shares[2:] >= least_share * LEVELS[2:]).all(), shares


@pytest.mark.parametrize(("n", "in_groups"), [(30, False), (200, False), (200, True), (800, False)])
@pytest.mark.parametrize("family", [*FAMILIES, *MORE_FAMILIES])
@pytest.mark.simulation
def test_the_marginal_test(family, n, in_groups):
    p_values, groups = [], np.arange(n) // 5 if in_groups else None
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X, eta = rng.normal(size=(n, N_TERMS)), np.zeros(n)
        if in_groups:
            X, eta = X + rng.normal(size=X.shape)[groups], rng.normal(size=n)[groups]
        y = draw_target(family, eta, rng)
        p_values += screen_equation(EVERY_COLUMN, X, y, family=family, groups=groups)["p_value"].tolist()
    assert_calibrated(p_values)


@pytest.mark.parametrize("n", [60, 800])
@pytest.mark.simulation
def test_the_conditional_test_with_unequal_variance(n):
    p_values = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, 6)) + rng.normal(size=(n, 1))
        y = X[:, 0] + rng.normal(size=n) * np.exp(X[:, 1] / 3)
        p_values += screen_equation("x0 + x1 + x2 + x3 + x4 + x5", X, y, test="conditional")["p_value"].tolist()[1:]
    assert_calibrated(p_values)


def null_fits(signal, **options):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.uniform(1, 5, (300, 20))
        yield BeamFeatRegressor(selection_holdout=0.5, **options).fit(X, signal * X[:, 0] + rng.normal(size=300))


def is_plain_junk(formula):
    return formula[1:].isdigit() and formula != "x0"


@pytest.mark.simulation
def test_a_whole_fit_on_noise():
    reports = [row for model in null_fits(0) for row in model.selection_report_]
    assert_calibrated([row["p_value"] for row in reports if is_plain_junk(row["formula"])])


@pytest.mark.simulation
def test_columns_that_a_fit_tests_both_alone_and_given_its_equation():
    reports = [row for model in null_fits(1) for row in model.selection_report_]
    assert_calibrated([row["p_value"] for row in reports if is_plain_junk(row["formula"])])


@pytest.mark.simulation
def test_the_input_test():
    fits = null_fits(1, input_test=True, max_depth=1, binary_ops=("mul",), unary_ops=())
    assert_calibrated([row["p_value"] for model in fits for row in model.input_report_ if row["column"] != "x0"], 0.5)
