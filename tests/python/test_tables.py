"""Tables as users have them give the clean table's result, or a message that names the cause."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from beamsieve import (
    BeamFeatClassifier,
    BeamFeatRegressor,
    BeamFeatSurvival,
    BeamFeatTransformer,
    DataWarning,
    ExtrapolationWarning,
    InputError,
    LimitError,
    score_candidate_formulas,
)
from live_r import pandas2ri, robjects


@pytest.fixture(params=["regressor", "poisson", "classifier", "survival", "transformer"])
def fit_any(request):
    """Fits one kind of estimator to a numeric target, recast as that estimator needs."""

    def fit(X, y):
        y = np.asarray(y)
        return {
            "regressor": lambda: BeamFeatRegressor().fit(X, y),
            "poisson": lambda: BeamFeatRegressor(family="poisson").fit(X, np.abs(y).round()),
            "classifier": lambda: BeamFeatClassifier().fit(X, y > np.median(y)),
            "survival": lambda: BeamFeatSurvival().fit(X, (y.max() - y, np.arange(len(y)) % 5 > 0)),
            "transformer": lambda: BeamFeatTransformer().fit(X, y),
        }[request.param]()

    return fit


def test_every_kind_of_column_enters_and_prints_by_name(messy):
    model = BeamFeatRegressor().fit(*messy)
    expected = ["(`dose (mg/kg)` * `NT-proBNP`)", '(site == "so\\"uth")', "(smoker == True)", "is_missing(lambda)"]
    assert all(piece in model.equation() for piece in [*expected, 'days(seen, "2021-01-01")', "fill(lambda, "])
    assert model.equation().startswith("outcome = ") and model.score(*messy) > 0.97


def test_containers_and_dtypes_do_not_matter(messy, fit_any):
    table, y = messy
    forms = [
        table.convert_dtypes(),
        table.astype(object),
        table.astype({"site": "category"}),
        table.assign(site=table["site"] + " ", seen=table["seen"].dt.tz_localize("UTC")),
        table.assign(seen=table["seen"].dt.date, **{"NT-proBNP": table["NT-proBNP"].map(decimal.Decimal)}),
        pa.Table.from_pandas(table.astype({"site": "category"})),
        pa.Table.from_pandas(table.astype({"site": "category"})).to_pandas(types_mapper=pd.ArrowDtype),
        table.set_axis(np.arange(len(table)) % 7),
        pl.DataFrame({name: column.tolist() for name, column in table.items()}).fill_nan(None),
    ]
    expected = fit_any(table, y).equation()
    assert [fit_any(form, y).equation() for form in forms] == [expected] * len(forms)


def test_columns_match_by_name_and_rows_stand_alone(messy, fit_any):
    table, y = messy
    table = table.assign(unused=np.random.default_rng(0).normal(size=len(y)))
    model = fit_any(table, y)
    apply = getattr(model, "predict_proba", None) or getattr(model, "predict", None) or model.transform
    whole = apply(table)
    assert np.array_equal(apply(table.drop(columns="unused").iloc[:, ::-1].assign(extra=[[]] * len(y))), whole)
    for row in (0, int(table["lambda"].isna().argmax())):
        assert np.array_equal(apply(table.iloc[[row]])[0], whole[row])
    with pytest.raises(InputError, match="lack `NT-proBNP`"):
        apply(table.drop(columns="NT-proBNP"))


def test_an_unseen_level_has_no_indicator(messy):
    table, y = messy
    model = BeamFeatRegressor().fit(table, y)
    with pytest.warns(DataWarning, match="`site`.*`west`"):
        unseen = model.predict(table.assign(site="west"))
    without_site = np.array(["site" not in formula for formula in model.formulas()])
    values = model.model_.term_values(table)
    np.testing.assert_allclose(unseen, model.intercept_ + model.coef_[without_site] @ values[without_site])


def test_constants_and_identifiers_are_left_out_by_name(messy):
    table, y = messy
    with pytest.warns(DataWarning, match=r"`id` \(an identifier\), `unit` \(constant\), `note` \(empty\)"):
        model = BeamFeatRegressor().fit(table.assign(id=[f"P{i}" for i in range(600)], unit=1.0, note=None), y)
    assert model.equation() == BeamFeatRegressor().fit(table, y).equation()


def test_rows_without_a_target_are_dropped_with_a_count(product_data):
    X, y = product_data
    with pytest.warns(DataWarning, match="Dropped 3 row"):
        model = BeamFeatRegressor().fit(X, [None, np.nan, pd.NA, *y[3:]])
    assert model.equation() == BeamFeatRegressor().fit(X[3:], y[3:]).equation()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(b=t["b"].map("{:.1f}".format).str.replace(".", ",")), "`b` holds numbers as text.*\\d,\\d"),
        (lambda t: t.assign(b=["<5", "n/a", *t["b"][2:]]), "`b` holds numbers as text"),
        (lambda t: t.assign(b=t["b"].map("{:.2f}".format).astype("category")), "`b` holds numbers as text"),
        (lambda t: t.assign(b=pd.date_range("2020", periods=400).strftime("%d/%m/%Y")), "`b` holds dates as text"),
        (lambda t: t.assign(c=[np.inf, *t["c"][1:]]), "Infinite values in column `c`"),
        (lambda t: t.set_axis(list("abcda"), axis=1), "duplicate column names: `a`"),
        (lambda t: t.assign(c=[[1]] * 400), "`c` holds a list"),
        (lambda t: t.head(399), "399 rows"),
    ],
)
def test_a_bad_table_gets_a_message_that_names_the_cause(product_data, fit_any, change, message):
    X, y = product_data
    with pytest.raises(InputError, match=message):
        fit_any(change(pd.DataFrame(X, columns=list("abcde"))), y)


def test_bad_targets_and_row_arguments(product_data):
    X, y = product_data
    for arguments, message in [
        ((X[:5], y[:5]), "Too few rows"),
        ((X, np.ones(400)), "`y` is constant"),
        ((X, np.append(np.inf, y[1:])), "`y` contains infinity"),
        ((X, y, -np.ones(400)), "`sample_weight`"),
        ((X, y, None, np.arange(400) % 2), "`groups`"),
        ((X, y, None, [None] * 400), "`groups`"),
    ]:
        with pytest.raises(InputError, match=message):
            BeamFeatRegressor().fit(*arguments)


def test_limits_are_refused(rng):
    with pytest.raises(LimitError, match="100,001 columns"):
        BeamFeatRegressor().fit(np.zeros((10, 100_001)), np.arange(10))
    with pytest.raises(LimitError, match="`code` has 1,500 levels"):
        BeamFeatRegressor().fit(pd.DataFrame({"code": [f"c{i % 1500}" for i in range(6000)]}), rng.normal(size=6000))


@pytest.mark.parametrize("law", [lambda a, b, c: a * b / c + 4 * np.log(c), lambda a, b, c: a**2 * b / (b + c)])
def test_units_of_measurement_do_not_matter(rng, law):
    X = rng.uniform(1, 6, (500, 5))
    y = law(*X.T[:3]) + rng.normal(0, 0.1, 500)
    plain = BeamFeatRegressor().fit(X, y)
    for x_unit, y_unit in [(1e30, 1), (1e-30, 1), (1, 1e30), (1, 1e-30), (1e-30, 1e30)]:
        scaled = BeamFeatRegressor().fit(X * x_unit, y * y_unit)
        assert scaled.formulas() == plain.formulas()
        np.testing.assert_allclose(scaled.predict(X * x_unit) / y_unit, plain.predict(X), atol=1e-8)


@pytest.mark.parametrize(("low", "peak", "high"), [(1990, 2008, 2021), (1.60e9, 1.63e9, 1.70e9)])
def test_years_and_timestamps_give_centred_terms(rng, low, peak, high):
    X = pd.DataFrame({"when": rng.integers(low, high, 500), "z": rng.normal(size=500)})
    model = BeamFeatRegressor().fit(X, ((X["when"] - peak) / (high - low)) ** 2 + rng.normal(0, 0.005, 500))
    (formula,) = model.formulas()
    assert float(formula.removeprefix("(when - ").removesuffix(")^2")) == pytest.approx(peak, abs=(high - low) / 100)


def test_stray_rows_get_a_warning_that_names_the_term(rng):
    X = rng.uniform(1, 30, (500, 2))
    y = np.log(X[:, 0]) + rng.normal(0, 0.05, 500)
    model = BeamFeatRegressor().fit(X, y)
    with pytest.warns(ExtrapolationWarning, match=r"domain of log\(x0\) in 1 row"):
        assert np.isnan(model.predict([[-1, 1], [2, 1]])).tolist() == [True, False]
    with pytest.warns(ExtrapolationWarning, match=r"Far beyond .* log\(x0\)"):
        model.predict([[1000, 1]])
    for labels in (y > 2, np.digitize(y, [1.5, 3])):
        p = BeamFeatClassifier(required="log(x0)").fit(X, labels).predict_proba([[-1, 1], [0, 0], [1e308, -1e308]])
        assert (p >= 0).all() and np.allclose(p.sum(axis=1), 1)


def test_a_threshold_on_tied_values_does_not_depend_on_units(rng):
    X = rng.choice([3.0, 7.0, 14.0, 28.0, 56.0, 90.0], (600, 3))
    y = 5 * (X[:, 0] > 28) + X[:, 1] / 20 + rng.normal(0, 0.5, 600)
    plain = BeamFeatRegressor().fit(X, y).predict(X)
    for unit in (1e30, 1e-30, 1e23):
        np.testing.assert_allclose(BeamFeatRegressor().fit(X * unit, y).predict(X * unit), plain, atol=1e-8)


def test_any_table_with_names_is_matched_by_them(product_data):
    X, y = product_data
    table = pd.DataFrame(X, columns=list("abcde"))
    model, other = BeamFeatRegressor().fit(pa.Table.from_pandas(table), pa.array(y)), table.iloc[:, ::-1]
    assert model.formulas() == ["(a * b)"]
    forms = [pa.Table.from_pandas(other), pa.RecordBatch.from_pandas(other), other.to_dict("records")]
    for form in [*forms, list(other.itertuples(index=False)), other.to_records(index=False), other.to_dict("list")]:
        assert np.array_equal(model.predict(form), model.predict(table))


@pytest.mark.parametrize("variant", ["Male", "MALE", "ｍale"])
def test_two_spellings_of_a_level_are_named(product_data, rng, variant):
    X, y = product_data
    table = pd.DataFrame({"a": X[:, 0], "sex": rng.choice(["female", "male", variant], 400)})
    with pytest.raises(InputError, match=f"`sex` has levels that differ only in case.*'{variant}'"):
        BeamFeatRegressor().fit(table, y)
    with pytest.warns(DataWarning, match="`sex` has levels that differ only in case"):
        BeamFeatRegressor().fit(table.astype({"sex": "category"}), y)


def test_rows_in_another_order_are_refused(product_data):
    table, y = pd.DataFrame(product_data[0], columns=list("abcde")), pd.Series(product_data[1]).abs()
    by_a, model, ones = table.sort_values("a"), BeamFeatRegressor().fit(table, y), y * 0 + 1
    for call, name in [
        (lambda: BeamFeatRegressor().fit(by_a, y), "y"),
        (lambda: BeamFeatRegressor().fit(table, y.sort_values()), "y"),
        (lambda: BeamFeatRegressor().fit(by_a, y[by_a.index], groups=y // 1), "groups"),
        (lambda: BeamFeatRegressor().fit(by_a.to_numpy(), y[by_a.index], ones), "sample_weight"),
        (lambda: BeamFeatSurvival().fit(by_a, (y[by_a.index], ones)), "y"),
        (lambda: BeamFeatRegressor().fit(by_a.drop(index=3), y.drop(index=8)), "y"),
        (lambda: model.predict(by_a, offset=y), "offset"),
        (lambda: model.score(by_a, y), "y"),
        (lambda: score_candidate_formulas(["a ~ b"], by_a, metric="rmse", groups=y // 1), "groups"),
    ]:
        with pytest.raises(InputError, match=f"`{name}` has the row labels of .* in another order"):
            call()


def test_a_lagged_or_renumbered_target_is_paired_by_position(product_data):
    table, y = pd.DataFrame(product_data[0]), pd.Series(product_data[1])
    assert BeamFeatRegressor().fit(table[:-1], y.shift()[1:]).formulas() == ["(x0 * x1)"]
    some = table.sample(300, random_state=0)
    assert BeamFeatRegressor().fit(some, y[some.index].reset_index(drop=True)).formulas() == ["(x0 * x1)"]


def test_rpy2s_own_conversion_keeps_missing_values(r):
    table = r("data.frame(k = c(NA, 1:59 %% 7L), s = c('u', NA, 'v'), y = 1:60 %% 3 + sin(1:60) / 9)")
    with (robjects.default_converter + pandas2ri.converter).context() as converter:
        converted = converter.rpy2py(table)
    model = BeamFeatRegressor(required=["k", "s"]).fit(converted[["k", "s"]], converted["y"])
    assert {"is_missing(k)", "is_missing(s)"} <= set(model.formulas())


def test_every_way_to_mark_a_missing_target(product_data, r):
    X, y = product_data
    y, gaps = y.round().astype(int), np.arange(400) < 3
    in_r = r("function(y) replace(y, 1:3, NA)")(robjects.IntVector(y.tolist()))
    as_64_bits, as_spss = (
        r("bit64::as.integer64")(in_r),
        r("function(y) haven::labelled_spss(replace(y, 1:3, 999L), na_values = 999L)")(in_r),
    )
    expected = BeamFeatRegressor().fit(X[3:], y[3:]).equation()
    for form in (
        in_r,
        np.asarray(in_r),
        list(in_r),
        as_64_bits,
        as_spss,
        np.ma.array(y, mask=gaps),
        pa.array(y, mask=gaps),
    ):
        assert BeamFeatRegressor().fit(X, form).equation() == expected


def test_r_vectors_keep_their_meaning(product_data, r):
    X, y = product_data
    labels = r("function(y) factor(ifelse(y > 12, 'high', 'low'))")(robjects.FloatVector(y))
    assert BeamFeatClassifier().fit(X, labels).classes_.tolist() == ["high", "low"]
    times = r("function(y) Surv(50 - y, y > 3)")(robjects.FloatVector(y))
    assert BeamFeatSurvival().fit(X, times).equation() == BeamFeatSurvival().fit(X, (50 - y, y > 3)).equation()


def test_dates_far_in_the_future_are_dates(rng):
    days = rng.integers(0, 900, 200)
    table = pd.DataFrame({"end": [datetime.date(2020, 1, 1) + datetime.timedelta(int(day)) for day in days]})
    model = BeamFeatRegressor().fit(table, days + rng.normal(size=200))
    last = datetime.date(9999, 12, 31)
    expected = model.intercept_ + model.coef_[0] * (last - datetime.date(2020, 1, 1)).days
    for column in ([last], np.array([last], "M8[s]"), pd.PeriodIndex([last], freq="D")):
        assert model.predict(pd.DataFrame({"end": column}))[0] == pytest.approx(expected)
    table.loc[0, "end"] = last
    assert BeamFeatRegressor().fit(table, days + rng.normal(size=200)).discounted_rows_ == [0]


@pytest.mark.parametrize("unit", ["degC", "degF", "dB"])
def test_a_unit_without_a_true_zero_is_refused(product_data, unit):
    with pytest.raises(InputError, match="column `x0` the unit .* whose 0 is"):
        BeamFeatRegressor(units={"x0": unit}).fit(*product_data)
    assert BeamFeatRegressor(units={"x0": "delta_degC", "x1": "K"}).fit(*product_data).formulas() == ["(x0 * x1)"]
