"""Forms against finite differences and plain evaluation."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from beamsieve.base.arrays import to_power
from beamsieve.forms.form import Constant, Form, leaf, raised
from beamsieve.forms.spectrum import strongest_frequencies
from beamsieve.search.curves.shapes import shapes
from beamsieve.terms.evaluate import evaluate_all
from beamsieve.terms.tree import Call, Column, Product, Sum, choice

COLUMNS = np.random.default_rng(0).uniform(0.6, 1.9, (2, 12))
CONSTANTS = tuple(Constant(name, "", value) for name, value in zip("abc", (0.7, 1.3, 2.1)))


def larger(trees):
    pairs = st.lists(st.tuples(trees, st.sampled_from([1.0, -1.0, 2.0, 0.5])), min_size=1, max_size=3).map(tuple)
    return (
        st.builds(Product, pairs)
        | st.builds(Sum, pairs, st.sampled_from([0.0, 1.0]))
        | st.builds(Call, st.sampled_from(["exp", "log", "sin", "atan"]), trees)
        | st.builds(raised, trees, trees)
        | st.builds(choice, st.sampled_from(["min", "max"]), trees, st.just(Sum(((Column(1), 1.1),))))
    )


def check(form):
    values, slopes = form.slopes(COLUMNS, 12)
    terms, coefficients, intercept = form.equation()
    np.testing.assert_allclose(coefficients @ evaluate_all(terms, COLUMNS, 12) + intercept, values, 1e-9, 1e-9)
    for slope, step in zip(slopes, 1e-6 * np.eye(3)):
        above, below = (form.at(form.values + sign * step).slopes(COLUMNS, 12)[0] for sign in (1, -1))
        np.testing.assert_allclose(slope, (above - below) / 2e-6, rtol=1e-4, atol=1e-5)
    moved = np.isin(range(3), form.linear()) * 0.3
    np.testing.assert_allclose(form.at(form.values + moved).slopes(COLUMNS, 12)[0], values + moved @ slopes, 1e-9, 1e-9)


@given(st.recursive(st.sampled_from([Column(0), Column(1), *map(leaf, range(3))]), larger, max_leaves=6))
def test_any_form_has_the_right_slopes_equation_and_linear_constants(tree):
    with np.errstate(all="ignore"):
        values, slopes = (form := Form(tree, CONSTANTS)).slopes(COLUMNS, 12)
        assume((np.abs(values) > 1e-3).all() and max(np.abs(values).max(), np.abs(slopes).max()) < 1e3)
        check(form)


def test_so_does_every_shape():
    for shape in shapes():
        with np.errstate(all="ignore"):
            forms = (Form(shape.tree, CONSTANTS).at(values) for values in ([2.3, 2.9, 3.7], [0.3, 0.2, 0.1]))
            check(next(form for form in forms if np.isfinite(form.slopes(COLUMNS, 12)[0]).all()))


@pytest.mark.parametrize("frequency", [0.9, 14.2, 55.0])
def test_the_strongest_frequency_on_uneven_rows(rng, frequency):
    x = rng.uniform(0, 20, 400)
    assert strongest_frequencies(x, x + np.sin(frequency * x), 1)[0] == pytest.approx(frequency, abs=0.05)


@given(st.floats(3, 240), st.floats(0, 6))
def test_a_frequency_between_the_steps_of_a_long_periodogram(cycles, phase):
    x = np.linspace(0, 1, 1000)
    found = strongest_frequencies(x, np.sin(2 * np.pi * cycles * x + phase), 1)[0] / 2 / np.pi
    assert found == pytest.approx(cycles, abs=0.15)


@pytest.mark.parametrize("exponent", np.arange(-4.5, 5, 0.5).tolist())
def test_powers_by_multiplying_are_numpys(exponent):
    values = np.array([-2.5, -1e-200, 0.0, 1e-200, 1e-30, 0.3, 7.0, 1e30, 1e200, np.inf, np.nan])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(to_power(values, exponent), np.power(values, exponent), rtol=1e-15)
