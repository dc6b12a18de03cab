"""The closed-form search: its derivatives, and for each stage a law that is missed without it."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from beamsieve import BeamFeatRegressor
from beamsieve.search.laws.algebra import loosen, tidy_terms
from beamsieve.search.laws.parametric import ParametricEquation
from beamsieve.terms.evaluate import evaluate_all
from beamsieve.terms.operators import OPERATORS
from beamsieve.terms.tree import Call, Column, Product, Sum, reads

COLUMNS = np.random.default_rng(0).uniform(0.2, 0.9, (3, 20))
NUMBERS = st.sampled_from([0.3, -0.7, 1.0, 2.0, -1.0])
UNARY = [name for name, operator in OPERATORS.items() if not operator.is_choice]


def larger(terms):
    pairs = st.lists(st.tuples(terms, NUMBERS), min_size=1, max_size=2).map(tuple)
    return st.builds(Product, pairs) | st.builds(Sum, pairs, NUMBERS) | st.builds(Call, st.sampled_from(UNARY), terms)


TERMS = st.recursive(st.builds(Column, st.integers(0, 2)), larger, max_leaves=4)


def assert_slopes_match(terms):
    equation, coef = ParametricEquation(terms, COLUMNS), np.array([1.5, -0.4])[: len(terms)]
    slopes = equation.derivatives(equation.start, coef)
    for slot in np.flatnonzero(equation.adjustable):
        step = 1e-7 * (np.arange(len(equation.start)) == slot)
        expected = coef @ (equation.values(equation.start + step) - equation.values(equation.start - step)) / 2e-7
        np.testing.assert_allclose(slopes[slot], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", UNARY)
def test_slopes_in_constants_through_each_operator(name):
    inner = Sum(((Product(((Column(0), 1.3), (Column(1), 0.6))), 0.8),), 0.05 if name == "log" else -0.2)
    assert_slopes_match([Product(((Sum(((Call(name, inner), 0.2),), 1.0), -1.5), (Column(2), 2.0))), Column(1)])


@given(st.lists(TERMS.map(lambda term: loosen(term, [Column(0)])), min_size=1, max_size=2))
def test_slopes_in_the_constants_of_any_equation(terms):
    with np.errstate(all="ignore"):
        sizes = np.abs([node.value + np.zeros(20) for node in ParametricEquation(terms, COLUMNS).nodes()])
        # Away from poles, kinks and the ends of a domain, where a finite difference says nothing.
        assume(((sizes > 1e-3) & (sizes < 50) & (np.abs(sizes - 1) > 1e-3)).all())
        assert_slopes_match(terms)


@given(TERMS)
def test_tidying_changes_only_the_scale_and_the_intercept(term):
    with np.errstate(all="ignore"):
        before = evaluate_all([term], COLUMNS, 20)[0]
        assume(np.isfinite(before).all() and before.std() > 1e-6 * np.abs(before).max())
        tidied = tidy_terms([term], lambda part: bool(reads(part)) and evaluate_all([part], COLUMNS, 20).min() > 0)
    assert abs(np.corrcoef(before, evaluate_all(tidied, COLUMNS, 20)[0])[0, 1]) == pytest.approx(1)


NEEDS = {
    "factor scan": "a * d * (exp(a * b / 4) - 1)",
    "plain sums": "a / d * sin(a) + a / b * cos(b)",
    "linked sums": "c**2 / (1 + c + a)",
    "growth, and the last growth": "d * b / (1 + d / a**2 + b / c**2)",
    "scan beyond an offset": "a * b / (1 + c * b) - 5",
}


@pytest.mark.parametrize("stage", NEEDS)
def test_a_law_that_needs_the_stage(stage):
    rng = np.random.default_rng(3)

    def law(X):
        return eval(NEEDS[stage], vars(np) | dict(zip("abcd", X.T)))

    X = rng.uniform(1, 4, (1000, 4))
    model = BeamFeatRegressor().fit(X, law(X) + rng.normal(0, 0.01 * law(X).std(), 1000))
    wider = rng.uniform(0.7, 5.5, (500, 4))
    assert np.quantile(np.abs(model.predict(wider) - law(wider)) / (np.abs(law(wider)) + law(X).std()), 0.9) < 0.005


@pytest.mark.parametrize("seed", range(3))
def test_the_exponents_inside_a_logarithm_are_made_simple(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform([1, 5, 1], [5, 50, 4], (1000, 3))
    y = X[:, 0] * np.log(X[:, 1] / X[:, 2])
    assert BeamFeatRegressor().fit(X, y + rng.normal(0, 0.01 * y.std(), 1000)).formulas() == ["(x0 * log(x1 / x2))"]


def test_tidying_takes_a_common_power_out_of_a_logarithm():
    def log_of(first, second):
        return Call("log", Product(((Column(0), first), (Column(1), second))))

    assert tidy_terms([log_of(0.997, -1.994)], lambda part: True) == [log_of(1.0, -2.0)]
    assert tidy_terms([log_of(2.0, -2.0)], lambda part: False) == [log_of(2.0, -2.0)]
