"""A given form, against R's nls and glm."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit

import beamsieve
from beamsieve import BeamFeatClassifier, BeamFeatRegressor, DataWarning, InputError, LimitError, ParseError
from law_intervals import coverage
from live_r import beamsieve_r

MICHAELIS_MENTEN = "V*conc/(K + conc)"


def table_of(model):
    return pd.DataFrame(model.constants_).set_index("name")


@pytest.mark.parametrize(
    ("data", "target", "template", "start"),
    [
        ("Puromycin[1:12, ]", "rate", MICHAELIS_MENTEN, "V = 200, K = 0.1"),
        ("BOD", "demand", "A*(1 - exp(-k*Time))", "A = 20, k = 0.5"),
        ("DNase[1:16, ]", "density", "top/(1 + exp((mid - log(conc))/scale))", "top = 3, mid = 0, scale = 1"),
        ("MASS::wtloss", "Weight", "b0 + b1*2^(-Days/th)", "b0 = 90, b1 = 95, th = 120"),
        ("MASS::stormer", "Time", "b*Viscosity/(Wt - c)", "b = 29, c = 2"),
        ("Puromycin", "rate", '(V + d*(state == "treated"))*conc/(K + conc)', "V = 160, d = 40, K = 0.05"),
        ("Loblolly", "height", "a + b*atan((age - m)/w)", "a = 20, b = 40, m = 10, w = 15"),
    ],
)
def test_constants_and_errors_are_those_of_nls_without_its_starts(r, data, target, template, start):
    judge = r(f"coef(summary(nls({target} ~ {template}, {data}, list({start}), nls.control(tol = 1e-6))))")
    model = BeamFeatRegressor(template=template, errors="constant")
    model.fit(r(f"as.data.frame({data})[names({data}) != '{target}']"), np.array(r(f"{data}${target}")))
    found = table_of(model).loc[list(judge.rownames), ["estimate", "std_error"]]
    np.testing.assert_allclose(found, np.array(judge)[:, :2], rtol=1e-4)
    assert not model.fdr_controlled_ and "the form was given" in model.equation()


def test_relative_errors_are_a_gamma_glm(r):
    judge = np.array(r("coef(summary(glm(brain ~ log(body), Gamma('log'), MASS::mammals, epsilon = 1e-14)))"))
    X, y = pd.DataFrame({"body": np.array(r("MASS::mammals$body"))}), np.array(r("MASS::mammals$brain"))
    model = BeamFeatRegressor(template="exp(a)*body^b").fit(X, y)
    assert model.errors_ == "relative"
    np.testing.assert_allclose(table_of(model)[["estimate", "std_error"]], judge[:, :2], rtol=1e-5)


@pytest.mark.parametrize(
    ("template", "truth"),
    [
        ("a*exp(-((x - m)/w)**2) + b*exp(-((x - n)/v)**2) + c*exp(-k*x)", (9, 61, 7, 6, 88, 10, 8, 0.02)),
        ("a*sin(2*pi*x/p) + b*cos(2*pi*x/q) + c", (3, 7.3, 1, 31, 5)),
        ("a*exp(-k*x) + b*exp(-l*x)", (7, 0.2, 3, 0.02)),
        ("(a + b*x + c*x**2)/(1 + d*x + e*x**2)", (1, -0.1, 0.004, -0.02, 0.0003)),
    ],
)
@pytest.mark.parametrize("unit", [1, 1e-6])
def test_hard_forms_reach_the_optimum_that_the_truth_leads_to(rng, template, truth, unit):
    x = np.linspace(1, 140, 140)
    names = list(
        dict.fromkeys(
            name
            for name in template.replace("exp", "").replace("sin", "").replace("cos", "").replace("pi", "")
            if name.isalpha() and name != "x"
        )
    )

    def law(x, *constants):
        return eval(template, {**vars(np), "x": x, **dict(zip(names, constants))})

    y = law(x, *truth) + rng.normal(0, 0.05, 140)
    least = ((y - law(x, *curve_fit(law, x, y, truth)[0])) ** 2).sum()
    X = pd.DataFrame({"x": x * unit})
    assert (
        (y - BeamFeatRegressor(template=template, errors="constant").fit(X, y).predict(X)) ** 2
    ).sum() == pytest.approx(least)


def test_bounds_hold_and_a_start_says_which_part_is_which(puromycin, rng):
    for name, limits, edge in (("K", (0.08, np.inf), 0.08), ("V", (None, 200), 200)):
        with pytest.warns(DataWarning, match="ended on `bounds`"):
            model = BeamFeatRegressor(template=MICHAELIS_MENTEN, bounds={name: limits}).fit(*puromycin)
        assert table_of(model).loc[name, "estimate"] == pytest.approx(edge)
    X = pd.DataFrame({"t": np.linspace(0, 20, 40)})
    y = 5 * np.exp(-X["t"]) + 2 * np.exp(-0.1 * X["t"]) + rng.normal(0, 0.01, 40)
    for first, second in ((1, 0.1), (0.1, 1)):
        model = BeamFeatRegressor(template="a*exp(-k*t) + b*exp(-l*t)", start={"k": first * 1.3, "l": second})
        assert table_of(model.fit(X, y)).loc["k", "estimate"] == pytest.approx(first, rel=0.05)


@pytest.mark.parametrize(
    "template",
    [
        "V*conc^h/(K^h + conc^h)",
        "a*min(conc, k) + b*cosh(conc/w)",
        "rate ~ exp(a - b/(conc + c))",
        "V/(1 + K/conc) - 3",
    ],
)
def test_it_prints_exports_and_saves_like_any_other(puromycin, r, tmp_path, template):
    X, y = puromycin
    model = BeamFeatRegressor(template=template).fit(X, y)
    model.save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    exec(model.to_python(), namespace := {})
    printed = model.equation().split("   [")[0].partition(" = ")[2].replace("^", "**")
    assert np.abs(eval(printed, {**vars(np), "min": np.minimum, **X}) - model.predict(X)).max() < 1e-3 * y.std()
    for values in (
        namespace["predict"](X),
        r(model.to_r("f") + "f")(beamsieve_r.to_r_tibble(X)),
        sympy.lambdify("conc", model.to_sympy())(X["conc"].to_numpy()),
    ):
        np.testing.assert_allclose(np.array(values), model.predict(X), rtol=1e-9)
    for other in (beamsieve.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (other.constants_, str(other.summary())) == (model.constants_, str(model.summary()))
        assert other.predict_interval(X).equals(model.predict_interval(X))


def test_gaps_and_slips_are_left_out_by_name(puromycin):
    X, y = puromycin
    clean = table_of(BeamFeatRegressor(template=MICHAELIS_MENTEN).fit(X, y))
    X, y = (
        pd.concat([X, pd.DataFrame({"conc": [np.nan, 0.3]}, [12, 13])]),
        pd.concat([y, pd.Series([90, 17500], [12, 13])]),
    )
    with pytest.warns(DataWarning, match="Dropped 1 row"):
        model = BeamFeatRegressor(template=MICHAELIS_MENTEN).fit(X, y)
    assert model.discounted_rows_ == [13]
    np.testing.assert_allclose(table_of(model)["estimate"], clean["estimate"], rtol=1e-6)


def test_constants_that_the_rows_leave_open_are_named(puromycin):
    with pytest.warns(DataWarning, match="do not determine `a`, `b`"):
        model = BeamFeatRegressor(template="a*b*conc/(K + conc)").fit(*puromycin)
    assert np.isinf(table_of(model)["std_error"]).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"template": "V*Conc/(K + Conc)"}, InputError, "the column is `conc`"),
        ({"template": "V*dose/(K + dose)"}, InputError, "reads no column"),
        ({"template": "conc ~ a*conc"}, InputError, "must be the target"),
        ({"template": "a*system('ls')*conc"}, ParseError, "not arithmetic"),
        ({"template": "a*gamma(conc)"}, ParseError, "no such function"),
        ({"template": "log(rate) ~ a*conc"}, ParseError, "template"),
        ({"template": "2*conc"}, InputError, "no constant"),
        ({"template": "a*log(-conc)"}, InputError, "finite in every row"),
        ({"template": " + ".join(f"a{k}*conc^{k}" for k in range(12))}, InputError, "more rows"),
        ({"template": " + ".join(f"a{k}*conc^{k}" for k in range(31))}, LimitError, "31 constants"),
        ({"template": "a*conc", "start": {"b": 1}}, InputError, "`start` names `b`"),
        ({"template": "a*conc", "start": [1]}, InputError, "by the names"),
        ({"template": "a*conc", "bounds": {"a": (2, 1)}}, InputError, "a lower and then"),
        ({"template": "a*conc", "bounds": {"a": (0, 1)}, "start": {"a": 2}}, InputError, "outside `bounds`"),
        ({"template": "a*conc", "required": "conc"}, InputError, "does not go with"),
        ({"start": {"a": 1}}, InputError, "there is none"),
        ({"template": "a*conc", "family": "poisson"}, InputError, "for measurements"),
    ],
)
def test_a_bad_template_is_explained(puromycin, options, error, message):
    with pytest.raises(error, match=message):
        BeamFeatRegressor(**options).fit(*puromycin)


def test_classes_have_no_errors_to_choose(puromycin):
    with pytest.raises(InputError, match="`errors` is for measurements"):
        BeamFeatClassifier(errors="relative").fit(puromycin[0], puromycin[1] > 140)


@pytest.mark.parametrize("law", ["saturation", "power"])
@pytest.mark.simulation
def test_intervals_cover(law):
    rates = pd.DataFrame([coverage(True, "stated", law, 12, seed) for seed in range(150)]).mean()
    assert rates[["constants", "means", "new rows"]].between(0.91, 0.985).all()


@pytest.mark.simulation
def test_mild_relative_errors_keep_least_squares_and_still_cover():
    rates = pd.DataFrame([coverage(True, "auto", "power", 12, seed) for seed in range(120)]).mean()
    assert rates[["constants", "new rows"]].between(0.9, 0.99).all()
    X = pd.DataFrame({"x": np.geomspace(1, 30, 12)})
    y = 3 * X["x"] * np.random.default_rng(0).normal(1, 0.1, 12)
    auto, plain = (BeamFeatRegressor(template="a*x^b", errors=errors).fit(X, y) for errors in ("auto", "constant"))
    assert auto.errors_ == "relative" and "those of least squares" in " ".join(auto.summary().statement)
    np.testing.assert_allclose(*(table_of(model)[["estimate", "std_error"]] for model in (auto, plain)))


@pytest.mark.parametrize(("template", "link"), [("exp(a + b*Age)", "log"), ("1/(a + b*Age)", "inverse")])
def test_relative_errors_need_no_linear_constant(r, template, link):
    judge = r(f"coef(glm(GAG ~ Age, Gamma('{link}'), MASS::GAGurine, epsilon = 1e-14))")
    model = BeamFeatRegressor(template=template).fit(r("MASS::GAGurine['Age']"), np.array(r("MASS::GAGurine$GAG")))
    np.testing.assert_allclose(table_of(model)["estimate"], judge, rtol=1e-5)


def test_of_mirror_images_the_positive_one_is_kept_and_a_column_may_be_constant(r):
    table = pd.DataFrame({name: np.array(r(f"Theoph${name}")) for name in ("Time", "Dose", "conc")})
    for _, part in table.groupby(table.index // 11):
        model = BeamFeatRegressor(template="Dose*A*(exp(-ke*Time) - exp(-ka*Time))").fit(
            part[["Time", "Dose"]], part["conc"]
        )
        found = table_of(model)["estimate"]
        assert found["A"] > 0 and found["ka"] > found["ke"] > 0


def test_equal_bounds_fix_a_constant_and_refits_count_as_one_term(puromycin):
    model = BeamFeatRegressor(template="V*conc^h/(K^h + conc^h)", bounds={"h": (1, 1)}).fit(*puromycin)
    assert table_of(model)["estimate"].to_dict() == pytest.approx({"V": 212.684, "K": 0.0641213}, 1e-4)
    assert beamsieve.stability_report(model, *puromycin, n_splits=5).terms["frequency"].tolist() == [1.0]


def test_only_a_template_takes_fewer_than_eight_rows(puromycin):
    X, y = (part[::2] for part in puromycin)
    assert len(BeamFeatRegressor(template=MICHAELIS_MENTEN).fit(X, y).constants_) == 2
    for needs_more in (BeamFeatRegressor().fit, lambda X, y: beamsieve.screen_equation("conc", X, y)):
        with pytest.raises(InputError, match="Too few rows"):
            needs_more(X, y)
