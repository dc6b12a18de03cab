"""Gains computed without building candidates, against least squares on the built ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamsieve.families.gaussian import Gaussian
from beamsieve.families.newton import fit_model, with_intercept
from beamsieve.search import kernel
from beamsieve.selection import stepwise
from beamsieve.selection.subsets import CandidateSet


def rss(rows, y, weight):
    root = np.sqrt(weight)
    design = (np.vstack(rows) * root).T
    return ((y * root - design @ np.linalg.lstsq(design, y * root, rcond=None)[0]) ** 2).sum()


def problem(seed, n_chosen):
    rng = np.random.default_rng(seed)
    outcome = Gaussian(rng.normal(size=40), rng.uniform(0.5, 2, 40))
    design = with_intercept(rng.normal(size=(n_chosen, 40)))
    return rng, outcome, design, kernel.Projection.of(fit_model(outcome, design))


def brute_gain(design, candidate, outcome):
    return rss([design], outcome.y, outcome.weight) - rss([design, candidate], outcome.y, outcome.weight)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-8), (np.float32, 1e-3)])
@given(seed=st.integers(0, 10**6), n_chosen=st.integers(0, 5))
def test_product_gains_equal_least_squares(dtype, tolerance, seed, n_chosen):
    rng, outcome, design, fit = problem(seed, n_chosen)
    parents, atoms = rng.uniform(1, 5, (3, 40)) * 1e20, rng.normal(size=(4, 40))
    gains = kernel.product_gains(kernel.unit_rows(parents, dtype), kernel.unit_rows(atoms, dtype), fit)
    expected = [[brute_gain(design, p * a / 1e20, outcome) for a in atoms] for p in parents]
    np.testing.assert_allclose(gains, expected, atol=tolerance)


@given(seed=st.integers(0, 10**6))
def test_sum_gains_equal_least_squares(seed):
    rng, outcome, design, fit = problem(seed, 2)
    values = rng.uniform(1, 5, (3, 40))
    gains = kernel.sum_gains(values, fit)
    for i, j in [(0, 1), (0, 2), (1, 2)]:
        assert gains[i, j] == pytest.approx(brute_gain(design, values[i] + values[j], outcome), abs=1e-8)
        assert gains[j, i] == pytest.approx(brute_gain(design, values[i] - values[j], outcome), abs=1e-8)


def test_blocks_do_not_change_the_gains(monkeypatch):
    rng, _, _, fit = problem(0, 3)
    parents, atoms = rng.normal(size=(9, 40)), rng.normal(size=(5, 40))
    whole = kernel.product_gains(parents, atoms, fit)
    monkeypatch.setattr(kernel, "BLOCK_CELLS", 500)
    np.testing.assert_allclose(kernel.product_gains(parents, atoms, fit), whole)


def test_a_product_already_in_the_fit_gains_nothing():
    _, _, design, fit = problem(1, 2)
    assert kernel.product_gains(design[1:2], np.ones((1, 40)), fit)[0, 0] == 0


@pytest.mark.parametrize("merging", [False, True])
def test_predicted_moves_equal_refits(merging):
    rng, outcome, base, _ = problem(2, 1)
    values = rng.normal(size=(6, 40))
    candidates = CandidateSet(outcome, base, values, np.ones(6), np.ones((6, 1)), np.ones(1))
    current = candidates.subset([0, 2, 3])
    moves = candidates.moves(current, merging)
    assert len(moves.dropped) == (3 if merging else 4)
    for dropped, falls in zip(*moves):
        kept = [member for member, goes in zip(current.members, dropped) if not goes]
        for column, added in [(1, [1]), (5, [5]), (-1, [])]:
            refitted = rss([base, values[kept + added]], outcome.y, outcome.weight)
            assert falls[column] == pytest.approx(current.fit.deviance - refitted, abs=1e-8)


def test_held_out_deviance_is_leave_one_out():
    _, outcome, design, _ = problem(3, 3)
    errors = []
    for row in range(40):
        rest = np.delete(np.arange(40), row)
        errors.append(outcome.y[row] - fit_model(outcome.take(rest), design[:, rest]).coef[0] @ design[:, row])
    assert fit_model(outcome, design).held_out_deviance == pytest.approx(outcome.weight @ np.square(errors))


def test_sketched_gains_are_near_the_exact_ones_and_do_not_overrate_rare_rows(rng):
    n = 4_000
    design, outcome = with_intercept(rng.uniform(1, 5, (6, n))), Gaussian(rng.normal(size=n), rng.uniform(0.5, 2, n))
    fit = kernel.Projection.of(fit_model(outcome, design))
    parents, atoms = kernel.unit_rows(design[1:4]), kernel.unit_rows(np.vstack([design[4:], np.arange(n) % 997 == 1]))
    exact, rough = (gains(parents, atoms, fit) for gains in (kernel.product_gains, kernel.sketched_gains))
    np.testing.assert_allclose(rough, exact, rtol=0.3)


def test_narrowing_many_candidates_ends_where_no_move_among_all_of_them_pays(rng):
    values = rng.normal(size=(300, 500))
    outcome = Gaussian(values[::30].sum(axis=0) + rng.normal(size=500))
    candidates = CandidateSet(outcome, np.ones((1, 500)), values, np.full(300, 8.0), np.zeros((300, 0)), np.zeros(0))
    assert values.size > stepwise.ACTIVE_CELLS
    found = stepwise.improve(candidates, candidates.subset([]), 30)
    assert sorted(found.members) == list(range(0, 300, 30))
    assert candidates.profits(found, candidates.moves(found)).max() < 0


@given(seed=st.integers(0, 10**6))
def test_kept_products_give_the_same_entries_as_fresh_ones(seed):
    rng, outcome, base, _ = problem(seed, 1)
    candidates = CandidateSet(outcome, base, rng.normal(size=(6, 40)), np.ones(6), np.ones((6, 1)), np.ones(1))
    for size in (2, 4, 0, 3):
        current = candidates.subset(rng.permutation(6)[:size].tolist())
        for kept, fresh in zip(candidates.entries(current), current.fit.entries(candidates.values)):
            np.testing.assert_allclose(kept, fresh, atol=1e-9)
