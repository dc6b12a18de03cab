"""What a program written for beamfeat relies on."""

import pickle

import pint
import pytest

from beamsieve import BeamFeatClassifier, BeamFeatRegressor, BeamFeatTransformer, InputError, load


def test_precision_sets_the_significant_digits(product_data):
    X, _ = product_data
    model = BeamFeatRegressor().fit(X, 1.23456 * X[:, 0] * X[:, 1] + 98.7654)
    assert model.equation(precision=3).startswith("y = 1.23*(x0 * x1) + 98.8 ")
    assert model.equation(1, precision=6).startswith("y = 1.23456*(x0 * x1) + 98.7654 ")
    assert model.equation(precision=1).startswith("y = 1*(x0 * x1) + 100 ")
    assert model.latex(2) == r"y = 1.2 \, x_{0} \cdot x_{1} + 99"


@pytest.mark.parametrize("precision", [0, -1, 2.5, "3", True, 99])
@pytest.mark.parametrize("method", ["equation", "latex"])
def test_a_bad_precision_is_named(product_data, method, precision):
    with pytest.raises(InputError, match="`precision`"):
        getattr(BeamFeatRegressor().fit(*product_data), method)(precision=precision)


def test_n_features_out_counts_the_terms_and_survives_saving(product_data, rng, tmp_path):
    X, y = product_data
    assert not hasattr(BeamFeatRegressor(), "n_features_out_")
    assert BeamFeatClassifier().fit(X, X[:, 0] + rng.normal(size=400) > 3).n_features_out_ == 1
    noise = rng.normal(size=400)
    assert BeamFeatRegressor(target_fdr=0.001).fit(X, noise).n_features_out_ == 0
    for target, count in ((y + 9 * X[:, 2], 2), (noise, 1)):
        (model := BeamFeatTransformer(target_fdr=0.001).fit(X, target)).save(tmp_path / "model.json")
        for each in (model, load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
            assert each.n_features_out_ == each.transform(X).shape[1] == count


def test_pint_units_and_quantities_mean_what_their_text_does(product_data, tmp_path):
    (X, y), units = product_data, pint.UnitRegistry()
    getattr(units, "formatter", units).default_format = "~L"  # which pint could not read back
    given = [2.5 * units.meter, 1 / units.second, units.kg / units.m**3, None, X[:, 4] * units.kelvin]
    model = BeamFeatRegressor(units=given, target_units=units.m / units.s).fit(X, y)
    texts = BeamFeatRegressor(units=["m", "1/s", "kg/m^3", None, "K"], target_units="m/s").fit(X, y)
    assert model.equation() == texts.equation()
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").units[:2] == ["meter", "1 / second"]
    with pytest.raises(InputError, match="true zero"):
        BeamFeatRegressor(units={"x0": units.Quantity(20, "degC")}).fit(X, y)
