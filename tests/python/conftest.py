import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from beamsieve import BeamFeatClassifier, BeamFeatRegressor, BeamFeatSurvival
from live_r import need_r, robjects

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "Agg")
ROOT = Path(__file__).parents[2]
# Worker processes import the package and the helpers by name.
os.environ["PYTHONPATH"] = os.pathsep.join(str(ROOT / part) for part in ("python", "tests/python", "benchmarks"))


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def product_data(rng):
    X = rng.uniform(1, 6, (400, 5))
    signal = X[:, 0] * X[:, 1]
    return X, signal + rng.normal(0, 0.1 * signal.std(), 400)


@pytest.fixture
def puromycin():
    """The treated rows of R's Puromycin (Treloar, 1974)."""
    rate = pd.Series([76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200], name="rate")
    return pd.DataFrame({"conc": np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)}), rate


@pytest.fixture
def messy(rng):
    """A table with every kind of column, and a target that depends on each kind."""
    n = 600
    table = pd.DataFrame(
        {
            "dose (mg/kg)": rng.uniform(1, 6, n),
            "NT-proBNP": rng.uniform(1, 6, n),
            "lambda": rng.uniform(1, 6, n),
            "site": rng.choice(["north", 'so"uth', "öst\\"], n),
            "smoker": rng.random(n) < 0.4,
            "seen": pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    )
    y = table["dose (mg/kg)"] * table["NT-proBNP"] + 3 * table["lambda"] * (table["site"] == 'so"uth')
    y += 5 * table["smoker"] + (table["seen"] - table["seen"].min()).dt.days / 60 + 6 * (table["site"] == "öst\\")
    table.loc[rng.random(n) < 0.1, "lambda"] = np.nan
    y += 8 * table["lambda"].isna()
    return table, (y + rng.normal(0, 1, n)).rename("outcome")


@pytest.fixture(scope="session")
def r():
    """Live R, the judge."""
    robjects.r("library(survival); library(splines)")
    return robjects.r


@pytest.fixture
def rscript(tmp_path):
    """Runs R code in a new process in `tmp_path`; an embedded R cannot load reticulate."""
    need_r()

    def run(code, **env):
        (tmp_path / "script.R").write_text(code, encoding="utf-8")
        environment = {k: v for k, v in (os.environ | {"PYTHONPATH": None} | env).items() if v is not None}
        done = subprocess.run(["Rscript", "script.R"], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


HOSTILE = "a\"]]); stop('x') #`\\\n$%_{}"


@pytest.fixture(params=["gaussian", "poisson", "binomial", "multinomial", "cox", "ordinal", "proportion"])
def fitted(request, messy):
    table, y = messy
    table = table.rename(columns={"NT-proBNP": HOSTILE})
    model, target = {
        "gaussian": (BeamFeatRegressor(parsimony_holdout=0.5, input_test=True), y),
        "poisson": (BeamFeatRegressor(family="poisson"), y.round()),
        "binomial": (BeamFeatClassifier(), y > 25),
        "multinomial": (BeamFeatClassifier(), pd.cut(y, [-99, 22, 32, 99], labels=["low", HOSTILE, "high"])),
        "ordinal": (
            BeamFeatClassifier(family="ordinal"),
            pd.cut(y, [-99, 22, 32, 99], labels=["low", HOSTILE, "high"]),
        ),
        "proportion": (
            BeamFeatRegressor(family="binomial", required=("ns(`dose (mg/kg)`, Boundary.knots = c(1, 6), knots = 3)",)),
            (y.round(), 80 - y.round()),
        ),
        "cox": (BeamFeatSurvival(), (y.max() - y, np.arange(600) % 4 > 0)),
    }[request.param]
    model.fit(table, target)
    expected = model.predict_proba(table) if hasattr(model, "predict_proba") else model.predict(table)
    return model, table, target, expected[:, 1] if request.param == "binomial" else expected
