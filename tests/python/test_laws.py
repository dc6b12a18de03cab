"""Laws from few rows: their forms, errors, constants, rivals and pictures."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot

import beamsieve
from beamsieve import BeamFeatClassifier, BeamFeatRegressor, BeamFeatSurvival, InputError

PLANETS = pd.DataFrame({"a": [0.3871, 0.7233, 1, 1.5237, 5.2029, 9.537, 19.189, 30.07]})
YEARS = pd.Series([0.2408, 0.6152, 1, 1.8808, 11.862, 29.457, 84.02, 164.79], name="T")


def estimates(model):
    return {row["name"]: row["estimate"] for row in model.constants_}


def test_kepler_and_michaelis_menten(puromycin):
    assert BeamFeatRegressor().fit(PLANETS, YEARS).equation().startswith("T = 0.9998*a^1.5   [1 of 1")
    model = BeamFeatRegressor().fit(*puromycin)
    assert estimates(model) == pytest.approx({"(conc / (conc + 0.06412))": 212.684, "scale of conc": 0.0641213}, 1e-4)
    assert "cannot tell this equation apart from: 37.11*log(conc)" in " ".join(model.summary().statement)


@pytest.mark.parametrize(
    ("law", "low", "high", "n", "is_relative"),
    [
        ("12 + 50*exp(-0.07*x)", 1, 50, 14, False),
        ("80/(1 + (7/x)**2.4)", 1, 40, 16, False),
        ("3 + 20*exp(-((x - 9)/2.2)**2)", 1, 16, 30, False),
        ("9*exp(-1.3*x) + 2*exp(-0.11*x)", 0.1, 20, 24, True),
        ("4*exp(-0.2*x)*cos(5.3*x)", 0.1, 9, 90, False),
        ("3e6*exp(-4100/x)", 280, 380, 10, True),
        ("0.7*x/(1 + (x/30)**2)", 1, 200, 20, True),
    ],
)
def test_a_curve_holds_beyond_its_rows(rng, law, low, high, n, is_relative):
    x, far = np.linspace(low, high, n), np.linspace(low, high + (high - low) / 4, 200)
    truth, beyond = (eval(law, {**vars(np), "x": each}) for each in (x, far))
    model = BeamFeatRegressor().fit(
        x[:, None], truth + 0.01 * (truth if is_relative else truth.std()) * rng.normal(size=n)
    )
    errors = (model.predict(far[:, None]) - beyond) / (beyond if is_relative else truth.std())
    assert np.sqrt(np.mean(errors**2)) < 0.015 and len(model.formulas()) <= 2
    assert model.errors_ == ("relative" if is_relative else "constant")


@pytest.mark.parametrize(
    ("law", "n", "expected"),
    [
        ("a/(b + 1) + c", 300, {"(a / (1 + b))", "c"}),
        ("minimum(a, b)*c", 80, {"(min(a, b) * c)"}),
        ("10**(a - 1)*10**(b - 1)/10**(2*c - 2)", 1000, {"((a * b) / c^2)"}),
    ],
)
def test_exact_laws_are_exact(rng, law, n, expected):
    X = pd.DataFrame(rng.uniform(1, 5, (n, 3)), columns=list("abc"))
    y, X = eval(law, {**vars(np), **X}), 10 ** (X - 1) if "10" in law else X
    model = BeamFeatRegressor().fit(X, y)
    assert set(model.formulas()) == expected and model.intercept_ == 0
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-7)


def test_free_exponents_on_a_grid_and_a_fast_wave_on_sorted_rows(rng):
    X = pd.DataFrame([(d, n) for d in (1, 2, 5, 10, 20, 50) for n in (1, 3, 10, 30)][:22], columns=["d", "n"])
    found = estimates(BeamFeatRegressor().fit(X, 1.9 * X["d"] ** 0.3 * X["n"] ** -0.55 * rng.normal(1, 0.02, 22)))
    assert (found["exponent of d"], found["exponent of n"]) == pytest.approx((0.3, -0.55), abs=0.01)
    t = np.linspace(0, 10, 2000)
    model = BeamFeatRegressor().fit(pd.DataFrame({"t": t}), t * np.sin(20 * np.pi * t) + rng.normal(0, 0.1, 2000))
    assert estimates(model)["frequency of t"] == pytest.approx(20 * np.pi, 1e-4) and model.fdr_controlled_


@pytest.mark.parametrize(
    ("exponent", "noise", "is_snapped"),
    [(0.75, 0.01, True), (0.74, 0.01, False), (1.02, 0.01, False), (0.75, 0.6, False)],
)
def test_a_constant_is_snapped_only_where_the_rows_cannot_tell(rng, exponent, noise, is_snapped):
    x = np.geomspace(1, 1000, 30)
    model = BeamFeatRegressor().fit(x[:, None], 70 * x**exponent * rng.lognormal(0, noise, 30))
    assert ("exponent of x0" not in estimates(model)) == is_snapped


def test_weights_reach_every_stage(rng):
    mass = 10 ** rng.uniform(-2, 4, (40, 1))
    y = 70 * mass[:, 0] ** 0.75 * rng.normal(1, 0.05, 40)
    model = BeamFeatRegressor().fit(mass, y, y**-2)
    assert np.mean(((y - model.predict(mass)) / (0.05 * y)) ** 2) < 1.5 and model.errors_ == "constant"
    with pytest.raises(InputError, match="needs it for the new rows"):
        model.predict_interval(mass)
    band = model.predict_interval(mass, sample_weight=y**-2)
    assert ((band["high"] - band["low"]) / y).between(0.12, 0.3).all()


def test_relative_errors_give_positive_predictions(r, rng):
    body, brain = (np.array(r(f"MASS::mammals${name}")) for name in ("body", "brain"))
    model = BeamFeatRegressor().fit(body[:, None], brain)
    assert model.errors_ == "relative" and model.predict_interval(np.geomspace(1e-4, 1e4, 50)[:, None]).min().min() > 0
    X = rng.normal(size=(200, 6))
    y = np.exp(X[:, 0] - X[:, 1] + 0.5 * X[:, 2]) * rng.gamma(10, 0.1, 200)
    model = BeamFeatRegressor(errors="relative").fit(X, y)
    assert model.predict(2 * X).min() > 0 and np.mean(y / model.predict(X)) == pytest.approx(1)
    with pytest.raises(InputError, match="needs positive values"):
        BeamFeatRegressor(errors="relative").fit(X, y - 1)


@pytest.mark.parametrize("factor", [100, 0.01])
def test_a_slip_is_judged_by_relative_errors(rng, factor):
    x = np.geomspace(0.01, 1e4, 30)
    y = 3 * x**0.6 * rng.normal(1, 0.03, 30)
    y[5] *= factor
    model = BeamFeatRegressor().fit(x[:, None], y)
    assert model.discounted_rows_ == [5] and estimates(model)["exponent of x0"] == pytest.approx(0.6, abs=0.01)


def test_the_intercept_is_as_asked(product_data, puromycin):
    X, y = product_data
    assert BeamFeatRegressor().fit(X, y).intercept_ != 0
    for options in ({}, {"selection_holdout": 0.5}):
        model = BeamFeatRegressor(fit_intercept=False, **options).fit(X, y)
        assert model.intercept_ == 0 and model.coef_ == pytest.approx(sm.OLS(y, X[:, 0] * X[:, 1]).fit().params)
    assert BeamFeatRegressor(fit_intercept=True).fit(*puromycin).intercept_ != 0


def test_plain_coefficients_have_the_classical_intervals(product_data, rng, r):
    X, y = product_data
    design, weight = sm.add_constant(X[:, 0] * X[:, 1]), rng.uniform(3, 9, 400)
    model, judge = BeamFeatRegressor().fit(X, y, weight), sm.WLS(y, design, weight).fit()
    table = pd.DataFrame(model.constants_).set_index("name").loc[["(Intercept)", "(x0 * x1)"]]
    np.testing.assert_allclose(table[["low", "high"]], judge.conf_int(), rtol=1e-7)
    for kind, is_new in (("confidence", False), ("prediction", True)):
        expected = judge.get_prediction(design, weights=weight).conf_int(obs=is_new, alpha=0.1)
        np.testing.assert_allclose(
            model.predict_interval(X, kind, 0.9, sample_weight=weight)[["low", "high"]], expected
        )

    eta = design[:, 1] / 6 - 2
    labels, times = rng.logistic(size=400) < eta, rng.exponential(np.exp(-eta))
    options = {"shrinkage": False}
    judges = sm.Logit(labels, design).fit(disp=0).bse[1], sm.PHReg(times, design[:, 1:]).fit().bse[0]
    fits = BeamFeatClassifier(**options).fit(X, labels), BeamFeatSurvival(**options).fit(X, (times, np.ones(400)))
    assert [fit.constants_[0]["std_error"] for fit in fits] == pytest.approx(judges, rel=1e-4)


def test_groups_widen_the_errors_as_a_jackknife_does(rng):
    groups = np.repeat(np.arange(12), 8)
    x = rng.uniform(1, 5, 12)[groups] + rng.uniform(0, 0.5, 96)
    y = 2 * x + rng.normal(size=12)[groups] + rng.normal(0, 0.2, 96)
    model = BeamFeatRegressor(template="a*x0 + b").fit(x[:, None], y, groups=groups)
    slopes = [np.polyfit(x[groups != g], y[groups != g], 1)[0] for g in range(12)]
    assert model.constants_[0]["std_error"] == pytest.approx(np.sqrt(11 * np.var(slopes)), rel=0.02)


def test_each_rival_is_a_whole_model(puromycin, tmp_path):
    X, y = puromycin
    model = BeamFeatRegressor().fit(X, y)
    model.save(tmp_path / "model.json")
    front = pd.DataFrame(model.front_)
    assert beamsieve.load(tmp_path / "model.json").front_ == model.front_ and front["fitted"].sum() == 1
    assert len(front) > 2 and (front["complexity"].diff()[1:] > 0).all() and front["weight"].sum() == pytest.approx(1)
    for place, row in front.iterrows():
        rival = pickle.loads(pickle.dumps(model.select(place)))
        assert rival.equation().startswith(row["equation"]) and estimates(rival) == row["constants"]
        assert rival.score(X, y) == pytest.approx(row["r2"])
        assert ("picked from the front" in " ".join(rival.summary().statement)) != row["fitted"]
    with pytest.raises(InputError, match="a place on the front"):
        model.select(len(front))


def test_options_bind_the_curves_too(puromycin):
    assert "/" not in BeamFeatRegressor(binary_ops=(), unary_ops=("log",), fitted_ops=()).fit(*puromycin).equation()
    assert BeamFeatRegressor(max_depth=0).fit(*puromycin).formulas() == ["conc"]


def test_terms_have_the_units_of_the_target(rng):
    X = pd.DataFrame({"L": rng.uniform(0.2, 2, 40), "g": rng.uniform(2, 20, 40)})
    y, units = 6 * X["L"] ** 0.7 / X["g"] ** 0.4 * rng.normal(1, 0.02, 40), {"L": "m", "g": "m/s^2"}
    assert BeamFeatRegressor(units=units, target_units="ms").fit(X, y).formulas() == ["(sqrt(L) / sqrt(g))"]
    assert BeamFeatRegressor(units={"a": "au"}, target_units="year").fit(PLANETS, YEARS).formulas() == ["a^1.5"]
    for options in ({"units": units, "target_units": "blorp"}, {"target_units": "s"}):
        with pytest.raises(InputError, match="`target_units`"):
            BeamFeatRegressor(**options).fit(X, y)


def test_the_default_picture_is_the_curve_over_the_data(puromycin):
    model = BeamFeatRegressor().fit(PLANETS, YEARS)
    ax = model.plot()
    band, points = ax.collections
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log") and len(band.get_paths()) == 1
    np.testing.assert_allclose(points.get_offsets(), np.column_stack([PLANETS, YEARS]))
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y, model.predict(np.array(x)[:, None]))
    assert not len(pickle.loads(pickle.dumps(model)).plot().collections[1].get_offsets())

    model = BeamFeatRegressor().fit(*puromycin)
    residuals = model.plot("residuals").collections[0].get_offsets()[:, 1]
    np.testing.assert_allclose(residuals, puromycin[1] - model.predict(puromycin[0]))
    assert len(model.plot("front").get_legend().get_texts()) == len(model.front_)
    pyplot.close("all")


def real(r, code):
    return pd.DataFrame({name: np.array(column) for name, column in r(code).items()})


@pytest.mark.parametrize("factor", [10, 0.1])
@pytest.mark.parametrize("row", [2, 20, 50])
def test_a_misplaced_decimal_or_a_gap_leaves_the_curve_as_it_was(r, row, factor):
    table = real(r, "MASS::wtloss")
    X, y, is_row = table[["Days"]], table["Weight"], table.index == row
    clean = BeamFeatRegressor().fit(X[~is_row], y[~is_row])
    slipped = BeamFeatRegressor().fit(X, y.mask(is_row, y * factor))
    assert slipped.discounted_rows_ == [row] and slipped.equation() == clean.equation()
    with pytest.warns(beamsieve.DataWarning, match="Dropped 1 row"):
        assert BeamFeatRegressor().fit(X.assign(Days=X["Days"].mask(is_row)), y).equation() == clean.equation()


@pytest.mark.parametrize("n", [60, 120, 240])
def test_a_cycle_in_calendar_years_has_an_honest_frequency(r, n):
    table = real(r, "list(time = c(time(nottem)), value = c(nottem))")[:n]
    (row,) = (
        row for row in BeamFeatRegressor().fit(table[["time"]], table["value"]).constants_ if "frequency" in row["name"]
    )
    assert row["low"] < 2 * np.pi < row["high"] < row["low"] + 0.2


def test_a_rise_and_fall_in_eleven_rows_is_certified(r):
    table = real(r, "Theoph[c('Time', 'conc')]")
    fits = [BeamFeatRegressor().fit(part[["Time"]], part["conc"]) for _, part in table.groupby(table.index // 11)]
    assert sum(bool(fit.formulas()) for fit in fits) >= 9


def test_rivals_are_sane_and_distinct(r):
    for code, target in (("MASS::stormer", "Time"), ("MASS::wtloss", "Weight"), ("MASS::forbes", "pres")):
        table = real(r, code)
        model = BeamFeatRegressor().fit(table.drop(columns=target), table[target])
        assert min(row["r2"] for row in model.front_) > 0
        own = re.sub(r"[\d.]+(e-\d+)?", "", model.front_[model.model_.chosen]["equation"].partition(" = ")[2])
        assert own not in [re.sub(r"[\d.]+(e-\d+)?", "", tie.equation) for tie in model.model_.evidence.ties]


def test_a_screened_constant_cannot_lose_its_intercept(r):
    table = real(r, "MASS::wtloss")
    with pytest.raises(InputError, match="beside an intercept"):
        BeamFeatRegressor(selection_holdout=0.5, fit_intercept=False).fit(table[["Days"]], table["Weight"])
