"""Mistyped rows are left out by name, and real ones stay."""

import numpy as np
import pandas as pd
import pytest

from beamsieve import BeamFeatClassifier, BeamFeatRegressor, BeamFeatSurvival, NoDiscoveriesWarning


@pytest.mark.parametrize("column", ["y", "a", "d"])
@pytest.mark.parametrize("skewed", [False, True])
def test_one_mistyped_value_is_discounted_and_named(column, skewed):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        values = rng.lognormal(0.5, 0.5, (300, 4)) if skewed else rng.uniform(1, 6, (300, 4))
        table = pd.DataFrame(values, columns=list("abcd"), index=[f"row{i}" for i in range(300)])
        table["y"] = table["a"] * table["b"] + rng.normal(0, 0.3, 300)
        table.loc[f"row{seed}", column] *= 100
        model = BeamFeatRegressor().fit(table.drop(columns="y"), table["y"])
        sound = table.drop(index=f"row{seed}")
        assert model.formulas()[0] == "(a * b)" and np.abs(model.predict(sound) - sound.eval("a * b")).mean() < 0.1
        assert model.discounted_rows_ == ([] if column == "d" else [f"row{seed}"])


@pytest.mark.simulation
def test_a_skewed_target_is_left_alone():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 3))
        assert BeamFeatRegressor().fit(X, np.exp(X[:, 0] + rng.normal(size=300))).discounted_rows_ == []


def test_a_mistyped_predictor_is_named_in_every_family(product_data, rng):
    X, y = product_data
    eta = y / 3 - 4
    fits = [
        (BeamFeatClassifier(), eta + rng.logistic(size=400) > 0),
        (BeamFeatSurvival(), (rng.exponential(np.exp(-eta)), np.ones(400))),
        (BeamFeatRegressor(family="poisson"), rng.poisson(np.exp(eta / 3 + 1))),
    ]
    X[9, 0] *= 100
    assert [model.fit(X, target).discounted_rows_ for model, target in fits] == [[9]] * 3


MARKS = {
    "a level": lambda rare, rng: np.where(rare, "rare", rng.choice(["u", "v"], len(rare))),
    "a flag": lambda rare, rng: rare,
    "a middle code": lambda rare, rng: np.where(rare, 3, rng.choice([1, 2, 4, 5], len(rare))),
    "a gap": lambda rare, rng: np.where(rare, np.nan, rng.normal(size=len(rare))),
    "a large value": lambda rare, rng: rng.uniform(1, 2, len(rare)) * np.where(rare, 900, 1),
}


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.simulation
def test_rows_that_a_column_accounts_for_stay(mark, count):
    for seed in range(2):
        rng = np.random.default_rng(seed)
        rare = rng.permutation(300) < count
        X = pd.DataFrame({"a": rng.uniform(1, 5, 300), "mark": MARKS[mark](rare, rng)})
        y = 3 * X["a"] + (50, 5000)[seed % 2] * rare + rng.normal(size=300)
        model = BeamFeatRegressor(errors="constant").fit(X, y)
        assert BeamFeatRegressor().fit(X, y).discounted_rows_ == []
        assert model.discounted_rows_ == [] and model.predict(X).mean() == pytest.approx(y.mean())
        if seed % 2:
            assert len(BeamFeatRegressor().fit(X[["a"]], y).discounted_rows_) == count


@pytest.mark.parametrize("columns", [["day"], ["first", "second"], ["ward"]])
def test_errors_that_lie_together_are_no_slips(rng, columns):
    row = np.arange(300)
    marks = pd.DataFrame({"day": row, "first": row < 30, "second": (row >= 27) & (row < 57), "ward": abs(row - 28) < 4})
    X = marks[columns].assign(a=rng.uniform(1, 5, 300))
    y = 2 * X["a"] + 500 * (abs(row - 28) < 2) + rng.normal(0, 0.3, 300)
    with pytest.warns(NoDiscoveriesWarning, match=r"badly misses row\(s\) 27, 28, 29"):
        model = BeamFeatRegressor(selection_holdout=0.5).fit(X, y)
    assert model.discounted_rows_ == [] and model.formulas() == ["a"]
    assert BeamFeatRegressor().fit(X, y).discounted_rows_ == []


@pytest.mark.parametrize("count", [1, 3])
def test_large_values_whose_outcomes_agree_stay(count):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        amount = np.append(rng.uniform(5e4, 9e4, count), rng.lognormal(4, 0.5, 400 - count))
        risk = np.minimum(amount, 900) / 25 - 4
        assert BeamFeatClassifier().fit(amount[:, None], risk + rng.logistic(size=400) > 0).discounted_rows_ == []
        assert (
            BeamFeatSurvival().fit(amount[:, None], (rng.exponential(np.exp(-risk)), np.ones(400))).discounted_rows_
            == []
        )


def test_every_row_can_be_kept(product_data):
    X, y = product_data
    y[7] *= 20
    model = BeamFeatRegressor(outliers="keep", errors="constant", shrinkage=False).fit(X, y)
    assert model.discounted_rows_ == [] and model.predict(X).mean() == pytest.approx(y.mean())
    assert BeamFeatRegressor().fit(X, y).discounted_rows_ == [7]
