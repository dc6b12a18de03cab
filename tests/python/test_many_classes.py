"""With many classes Newton's steps are iterative. They must lead to the same fit."""

import numpy as np
import pytest
import statsmodels.api as sm

from beamsieve import BeamFeatClassifier
from beamsieve.families import newton
from beamsieve.families.registry import FAMILIES


def test_forty_classes_have_the_chances_that_statsmodels_finds(rng):
    X = rng.normal(size=(2_000, 3))
    y = (X @ rng.normal(size=(3, 40)) / 2 + rng.gumbel(size=(2_000, 40))).argmax(axis=1)
    model = BeamFeatClassifier(shrinkage=False).fit(X, y)
    assert sorted(model.formulas()) == ["x0", "x1", "x2"] and model.coef_.size + 40 > newton.DIRECT_COEFFICIENTS
    judge = sm.MNLogit(y, sm.add_constant(X)).fit(method="lbfgs", maxiter=500, pgtol=1e-9, factr=1e3, disp=False)
    np.testing.assert_allclose(model.predict_proba(X), judge.predict(), atol=1e-4)


@pytest.mark.parametrize("distance", [0.5, 6.0])
def test_iterative_steps_equal_direct_ones_with_weights_and_near_separation(rng, monkeypatch, distance):
    y = rng.integers(0, 25, 600)
    design = newton.with_intercept((distance * rng.normal(size=(25, 6))[y] + rng.normal(size=(600, 6))).T / distance)
    outcome = FAMILIES["multinomial"].outcome(y, rng.uniform(0.2, 3, 600), None)
    iterative = newton.fit_model(outcome, design, tolerance=1e-14)
    monkeypatch.setattr(newton, "DIRECT_COEFFICIENTS", np.inf)
    assert iterative.converged
    np.testing.assert_allclose(iterative.coef, newton.fit_model(outcome, design, tolerance=1e-14).coef, atol=1e-4)
