"""Each operator's record against independent judges, so that a new record is tested by being there."""

import numpy as np
import pandas as pd
import pytest
import sympy
from matplotlib import mathtext

from beamsieve import BeamFeatRegressor, score_candidate_formulas, screen_equation
from beamsieve.terms.operators import OPERATORS
from live_r import beamsieve_r

pytestmark = pytest.mark.parametrize("name", [name for name, each in OPERATORS.items() if not each.is_choice])


def test_the_derivative_is_the_slope(name, rng):
    operator, step = OPERATORS[name], 1e-6
    u = rng.uniform(0.05, 0.9, 50) * (1 if operator.domain == "positive" else rng.choice([-1, 1], 50))
    slope = (operator.value(u + step) - operator.value(u - step)) / (2 * step)
    np.testing.assert_allclose(operator.derivative(u, operator.value(u)) + 0 * u, slope, rtol=1e-6, atol=1e-8)


def test_the_domain_and_the_parity_are_as_stated(name):
    operator, u = OPERATORS[name], np.array([-3, -0.5, 0.5, 3])
    with np.errstate(all="ignore"):
        is_defined = np.isfinite(operator.value(u))
    assert (is_defined == {"real": True, "positive": u > 0, "unit": abs(u) <= 1}[operator.domain]).all()
    assert not operator.parity or np.allclose(operator.value(-u), operator.parity * operator.value(u))


def test_every_spelling_means_the_same(name, rng, r):
    operator, table = OPERATORS[name], pd.DataFrame({"a": rng.uniform(0.1, 0.9, 60)})
    shift = 0.5 * (operator.domain != "positive")
    y = 2 * operator.value(table["a"].to_numpy() - shift) + 1
    model = BeamFeatRegressor(required=f"{name}(a - {shift})").fit(table, y)
    exec(model.to_python(), namespace := {})
    for values in (
        model.predict(table),
        namespace["predict"](table),
        r(model.to_r("f") + "f")(beamsieve_r.to_r_tibble(table)),
        sympy.lambdify("a", model.to_sympy())(table["a"].to_numpy()),
    ):
        np.testing.assert_allclose(np.array(values), y, atol=1e-9)
    assert screen_equation(model.equation(), table, y)["formula"].tolist() == model.formulas()
    assert mathtext.MathTextParser("path").parse(f"${model.latex()}$").width > 0
    assert score_candidate_formulas([f"y ~ {model.r_terms()[0]}"], table.assign(y=y), metric="rmse")["score"][0] < 1e-9
