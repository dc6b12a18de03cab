"""Validation reports, against scikit-learn, statsmodels and live R, and against known effects."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from scipy.special import logit
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import inference
from beamsieve import (
    BeamFeatClassifier,
    BeamFeatRegressor,
    BeamFeatSurvival,
    DataWarning,
    InputError,
    stability_report,
    validation_report,
)
from beamsieve.estimators import estimator_for
from beamsieve.output.effects import axis_of
from beamsieve.reports.effects import _Adjusted, _changes
from beamsieve.rows.sample import open_sample
from beamsieve.terms.tree import Call, Column
from live_r import robjects
from scenarios import COX_DESIGNS, FAMILIES, MORE_FAMILIES, draw, draw_target


def estimates(report, column="estimate"):
    return report.scores.set_index("metric")[column].to_dict()


def test_scores_are_those_of_refitting_by_hand_beside_least_squares(rng):
    X = rng.uniform(1, 5, (24, 3))
    y, groups = X[:, 0] * X[:, 1] + rng.normal(size=24), np.arange(24) % 8
    report = validation_report(BeamFeatRegressor(), X, y, groups=groups, n_folds=8)
    for column, model in (("estimate", BeamFeatRegressor()), ("linear", LinearRegression())):
        predicted = np.empty(24)
        for is_out in (groups == group for group in range(8)):
            arguments = {"groups": groups[~is_out]} if column == "estimate" else {}
            predicted[is_out] = model.fit(X[~is_out], y[~is_out], **arguments).predict(X[is_out])
        expected = {"r2": metrics.r2_score(y, predicted), "rmse": metrics.root_mean_squared_error(y, predicted)}
        assert estimates(report, column).items() >= {k: pytest.approx(v) for k, v in expected.items()}.items()
    assert report.headline == "The whole fit, repeated in 1 × 8 folds of 24 rows in 8 groups"


@pytest.mark.parametrize("kind", ["copies", "groups"])
def test_related_rows_never_validate_each_other(rng, kind):
    subject = np.arange(240) % 40
    X, y = rng.normal(size=(40, 15))[subject], rng.normal(size=40)[subject]
    arguments = {"groups": subject} if kind == "groups" else {}
    report = validation_report(BeamFeatRegressor(), X, y, n_repeats=2, **arguments)
    assert estimates(report)["r2"] < 0.1 and estimates(report, "linear")["r2"] < 0


def test_effects_are_the_true_contrasts_for_every_kind_of_column(messy):
    X, y = messy
    report = validation_report(BeamFeatRegressor(), X, y, n_repeats=2)
    effects = report.effects.set_index(["column", "contrast"]).sort_index()
    span = effects["to"] - effects["from"]
    truths = {
        "dose (mg/kg)": span["dose (mg/kg)"] * X["NT-proBNP"].mean(),
        "seen": span["seen"] / 60,
        "smoker": 5,
        "site": [3 * X["lambda"].mean(), 6],
    }
    for name, truth in truths.items():
        np.testing.assert_allclose(effects.loc[name, "estimate"], truth, rtol=0.08)
        assert (effects.loc[name, "frequency"] == 1).all()
    assert effects.loc["dose (mg/kg)", ["from", "to"]].values.tolist() == [
        X["dose (mg/kg)"].quantile([0.25, 0.75]).tolist()
    ]
    assert effects.loc["site"].index.tolist() == ['so"uth vs north', "öst\\ vs north"]


@pytest.mark.simulation
def test_a_column_that_no_equation_reads_still_has_an_interval_that_covers():
    found = pd.DataFrame([inference.validation("gaussian", 100, seed) for seed in range(4)]).mean()
    assert found["effects"] >= 0.9 and found["weak"] >= 0.85 and found["r2"] >= 0.75


@pytest.mark.parametrize("family", [*FAMILIES, *MORE_FAMILIES, *COX_DESIGNS])
def test_every_design_is_validated_and_drawn(family):
    X, y, _, arguments = draw(family, "partial null", 0)
    report = validation_report(estimator_for(family.partition(",")[0]), X[:, :3], y, n_repeats=1, **arguments)
    report = pickle.loads(pickle.dumps(report))
    for table in (report.scores, report.effects):
        assert ((table["low"] <= table["estimate"]) & (table["estimate"] <= table["high"])).all()
    assert estimates(report)["calibration_slope"] == pytest.approx(1, abs=0.25)
    assert estimates(report)["calibration_intercept"] == pytest.approx(0, abs=0.1)
    assert set(report.effects.query("frequency == 1")["column"]) >= {"x0", "x1"}
    calibration = report.calibration.dropna()
    assert calibration["predicted"].between(calibration["low"], calibration["high"]).mean() >= 0.7
    for kind in ("effects", "forest", "calibration"):
        report.plot(kind).figure.canvas.draw()
    pyplot.close("all")


@pytest.mark.parametrize("report", [validation_report, stability_report])
@pytest.mark.parametrize("name", ["groups", "strata", "sample_weight", "offset"])
def test_refits_need_what_the_estimator_was_fitted_with(report, name):
    X, y, *_ = draw("cox", "partial null", 0)
    model = BeamFeatSurvival().fit(X, y, **{name: 1 + np.arange(300) % 20})
    with pytest.raises(InputError, match=f"fitted with `{name}`"):
        report(model, X, y)


def test_a_level_with_one_event_has_a_usable_interval(rng):
    X = pd.DataFrame({"rare": np.arange(300) < 20, "u": rng.normal(size=300)})
    y = np.where(X["rare"], np.arange(300) == 0, rng.logistic(size=300) < X["u"])
    row = validation_report(BeamFeatClassifier(), X, y, n_repeats=2).effects.set_index("column").loc["rare"]
    assert (
        1e-3 < row["low"] < np.exp(sm.Logit(y, sm.add_constant(X * 1.0)).fit(disp=0).params["rare"]) < row["high"] < 1
    )


def test_a_shift_is_what_adding_the_likeliest_bend_would_do(rng):
    X = rng.lognormal(size=(200, 2))
    training = BeamFeatRegressor()._training(X, np.log(X[:, 0]) + rng.normal(size=200))
    sample, plain = open_sample(training, ()), [Column(0), Column(1)]
    axis = axis_of(sample.table.encoding, 0, X[:, 0], 5)
    fits = [_Adjusted(sample, terms, sample.values(terms)) for terms in (plain, [*plain, Call("log", Column(0))])]
    straight, bent = (fit.effect(_changes(sample, fit.terms, axis)).estimate for fit in fits)
    np.testing.assert_allclose(
        fits[0].shift(sample, sample, axis, _changes(sample, plain, axis)), bent - straight, atol=1e-9
    )


def test_folds_of_one_row_cannot_rank():
    X, y, *_ = draw("cox", "partial null, n = 20", 0)
    with pytest.warns(DataWarning, match="Lower `n_folds`"):
        found = estimates(validation_report(BeamFeatSurvival(), X, y, n_folds=20))
    assert np.isnan([found["concordance"], found["calibration_slope"]]).all()


def test_processes_do_not_change_the_report(product_data):
    one, two = (validation_report(BeamFeatRegressor(), *product_data, n_repeats=1, n_jobs=jobs) for jobs in (1, 2))
    assert one.scores.equals(two.scores) and one.curves.equals(two.curves)


def test_external_classes_score_as_scikit_learn_and_statsmodels_have_it(rng):
    X, weight = rng.normal(size=(900, 2)), rng.uniform(1, 3, 600)
    y = draw_target("binomial", X[:, 0] + (np.arange(900) >= 300) * (1 + X[:, 0]), rng)
    model = BeamFeatClassifier().fit(X[:300], y[:300])
    report, p = (
        validation_report(model, X[300:], y[300:], refit=False, sample_weight=weight),
        model.predict_proba(X[300:])[:, 1],
    )
    binomial = {"family": sm.families.Binomial(), "var_weights": weight}
    expected = {
        "auc": metrics.roc_auc_score(y[300:], p, sample_weight=weight),
        "brier": metrics.brier_score_loss(y[300:], p, sample_weight=weight),
        "calibration_slope": sm.GLM(y[300:], sm.add_constant(logit(p)), **binomial).fit().params[1],
        "calibration_intercept": sm.GLM(y[300:], np.ones(600), offset=logit(p), **binomial).fit().params[0],
    }
    assert estimates(report) == pytest.approx(expected, rel=1e-3) and report.effects is None
    assert estimates(report, "low")["calibration_slope"] > 1


def test_external_survival_scores_as_r_has_it(rng, r):
    X = rng.normal(size=(700, 1))
    y = draw_target("cox", X[:, 0], rng)
    model = BeamFeatSurvival(shrinkage=False, max_depth=0).fit(X[:300], y[:300])
    report = validation_report(model, X[300:], y[300:], refit=False, horizon=[0.3, 0.5])
    for name, values in {"x": X[:, 0], "time": y[:, 0], "status": y[:, 1]}.items():
        robjects.globalenv[name] = robjects.FloatVector(values)
    expected = r("""{
      rows <- data.frame(x, time, status); new <- rows[-(1:300), ]; fit <- coxph(Surv(time, status) ~ x, rows[1:300, ])
      again <- coxph(Surv(time, status) ~ predict(fit, new), new)
      km <- summary(survfit(Surv(time, status) ~ 1, new[rank(-new$x) <= 40, ]), times = 0.3)
      c(concordance(again)$concordance, coef(again), log(sum(new$status) / sum(predict(fit, new, "expected"))), km$surv)
    }""")
    np.testing.assert_allclose([*estimates(report).values(), report.calibration["observed"][0]], expected, rtol=1e-4)
    assert report.calibration["series"].unique().tolist() == ["0.3", "0.5"]
    half = (estimates(report, "high")["concordance"] - estimates(report, "low")["concordance"]) / 2
    assert half == pytest.approx(1.96 * r("sqrt(concordance(again)$var)")[0], rel=0.2)


def test_a_level_without_events_is_not_called_protective(rng):
    X = pd.DataFrame({"site": np.where(np.arange(200) % 50, "a", "b"), "u": rng.normal(size=200)})
    effects = validation_report(
        BeamFeatClassifier(), X, (X["site"] == "a") & (X["u"] + rng.logistic(size=200) > 1), n_repeats=2
    ).effects
    assert effects.set_index("column").loc["site", "high"] > 1


def test_refits_that_fail_are_counted(rng):
    X = pd.DataFrame({"dose": rng.normal(size=60), "flag": 1.0 * (np.arange(60) == 7)})
    with pytest.warns(DataWarning, match="2 of 10 refits failed.*`required`"):
        validation_report(BeamFeatRegressor(required="flag"), X, X["dose"] + rng.normal(size=60), n_repeats=2)


def test_a_dozen_rows_and_a_template(puromycin):
    for model in (BeamFeatRegressor(), BeamFeatRegressor(template="V*conc/(K + conc)")):
        report = validation_report(model, *puromycin, n_repeats=2)
        assert estimates(report)["r2"] > 0.7 and report.effects["low"].item() > 0


@pytest.mark.parametrize(
    "arguments", [{"n_folds": 1}, {"n_repeats": 10**6}, {"level": 95}, {"horizon": 3}, {"refit": "no"}, {"weights": 1}]
)
def test_a_bad_argument_is_named(product_data, arguments):
    with pytest.raises(InputError, match=f"`{next(iter(arguments))}`"):
        validation_report(BeamFeatRegressor(), *product_data, **arguments)


def test_the_effects_plot_of_a_model_is_its_average_prediction(product_data):
    X, y = product_data
    model = BeamFeatRegressor().fit(X, y)
    x, change = model.plot("effects", X[:150]).figure.axes[1].lines[-1].get_data()
    expected = [model.predict(np.c_[np.full(150, at), X[:150, 1:]]).mean() for at in (np.median(X[:150, 0]), *x)]
    np.testing.assert_allclose(change, np.array(expected[1:]) - expected[0], atol=1e-9)
    pyplot.close("all")
