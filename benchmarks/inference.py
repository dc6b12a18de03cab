"""Coverage and width of the intervals for required terms and in a validation report, by simulation.

python benchmarks/inference.py {required,validation,time} [--fits 500] [--jobs -1] [--only TEXT]

An oracle knows the true terms, and fits only their coefficients. A width is a ratio to the oracle's.
"""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from beamsieve import validation_report
from beamsieve.estimators import estimator_for
from calibration import main
from scenarios import draw_target

HALVED = ("poisson", "negative_binomial", "gamma", "proportion")  # `draw_target` halves their linear predictor
NEW_ROWS = 20_000


def oracle_widths(family: str, terms: NDArray, y: Any, contrasts: NDArray, **arguments: Any) -> NDArray:
    """Of the usual 95% intervals for contrasts of the true terms' coefficients."""
    names = [f"x{k}" for k in range(terms.shape[1])]
    estimate = (
        estimator_for(family, required=names, outliers="keep", **only_linear(family))
        .fit(terms, y, **arguments)
        .model_.estimate
    )
    covariance = estimate.covariance[: len(names), : len(names)]
    return 2 * estimate.quantile(0.95) * np.sqrt(np.einsum("ij,jk,ik->i", contrasts, covariance, contrasts))


def only_linear(family: str) -> dict[str, Any]:
    return {"max_depth": 0} | ({"errors": "constant", "fit_intercept": True} if family == "gaussian" else {})


def required(family: str, scenario: str, n: int, seed: int) -> dict[str, float]:
    """x0 drives the treatment strongly and the target weakly, so that a short equation often leaves it out."""
    warnings.simplefilter("ignore")
    rng, scale = np.random.default_rng([seed, n]), 0.5 if family in HALVED else 1.0
    X, groups = rng.normal(size=(n, 300 if scenario == "300 columns" else 8)), None
    X[:, 1:4], X[:, 4] = rng.uniform(1, 5, (n, 3)), 0.7 * (X[:, 4] + X[:, 0])
    if scenario == "30 groups":
        groups = np.arange(n) % 30
    shapes = {"curved confounder": (X[:, 0] ** 2 - 1) / 1.4, "product confounder": X[:, 0] * X[:, 5]}
    confounder = shapes.get(scenario, X[:, 0])
    treatment = 1.0 * (rng.random(n) < expit(1.5 * confounder - 2 * (scenario == "unequal variance")))
    if scenario == "dose":
        treatment = confounder + rng.normal(size=n)
    if groups is not None:
        confounder = X[:, 0] = X[groups, 0]
        treatment = 1.0 * (rng.random(30) < expit(1.5 * confounder[:30]))[groups]
    terms = np.column_stack([treatment, confounder, X[:, 1] * X[:, 2] / 5, np.log(X[:, 3])])
    weak = (5 if family in ("binomial", "ordinal") else 2.5) / np.sqrt(n)
    eta = (terms - terms.mean(axis=0)) @ [0.5, weak, 0.8, 1.0]
    y = draw_target(family, eta, rng)
    if scenario == "unequal variance":
        y = eta + (y - eta) * (1 + treatment)
    if groups is not None:
        y = y + rng.normal(0, 0.5, 30)[groups]
    table = pd.DataFrame(X).add_prefix("x").assign(treatment=treatment)
    model = estimator_for(family, required="treatment", random_state=seed).fit(table, y, groups=groups)
    row, plain = model.constants_[0], model.model_.estimate.quoted(model.formulas(), 0.95)[0]
    return {
        "covered": float(row["low"] <= 0.5 * scale <= row["high"]),
        "log width": np.log(
            (row["high"] - row["low"]) / oracle_widths(family, terms, y, np.eye(4)[:1], groups=groups)[0]
        ),
        "power": float(row["p_value"] < 0.05),
        "covered by the equation's": float(plain.low <= 0.5 * scale <= plain.high),
    }


def patients(n: int, rng: np.random.Generator) -> pd.DataFrame:
    normal, uniform = rng.normal(size=(4, n)), rng.uniform(1, 5, (4, n))
    columns = {"strong": normal[0], "weak": 0.5 * normal[0] + 0.87 * normal[1], "log": np.exp(0.8 * normal[2])}
    columns |= {"step": uniform[0], "product": uniform[1], "partner": uniform[2], "binary": 1.0 * (rng.random(n) < 0.4)}
    return pd.DataFrame(columns | {"null": uniform[3], "correlated null": 0.7 * (normal[0] + normal[3])})


def true_terms(X: pd.DataFrame) -> NDArray:
    curved = [np.log(X["log"]), X["step"] > 3, X["product"] * X["partner"] / 5 - 1.8]
    return np.column_stack([X["strong"], X["weak"], *curved, X["binary"] - 0.4, X["null"], X["correlated null"]])


SLOPES = np.array([0.7, 0.2, 0.5, 0.6, 0.5, 0.4, 0, 0])


def validation(family: str, n: int, seed: int) -> dict[str, float]:
    """A score's truth is that of the model fitted to all the rows, on many new ones."""
    warnings.simplefilter("ignore")
    rng, scale = np.random.default_rng([seed, n]), 0.5 if family in HALVED else 1.0
    X, new, more = (patients(size, rng) for size in (n, NEW_ROWS, n))
    y, new_y, more_y = (draw_target(family, true_terms(rows) @ SLOPES - 0.3, rng) for rows in (X, new, more))
    model = estimator_for(family, random_state=seed)
    report = validation_report(model, X, y, progress=False)
    effects, scores = report.effects.set_index("column"), report.scores.set_index("metric")

    contrasts = np.array(
        [
            (true_terms(new.assign(**{name: row["to"]})) - true_terms(new.assign(**{name: row["from"]}))).mean(axis=0)
            for name, row in effects.iterrows()
        ]
    )
    low, high = (effects[side] if family == "gaussian" else np.log(effects[side]) for side in ("low", "high"))
    truth = contrasts @ SLOPES * scale
    found = ((low <= truth) & (truth <= high)).astype(float).to_dict()
    found["effects"] = np.mean([*found.values()])
    found["effects' log width"] = np.log((high - low) / oracle_widths(family, true_terms(X), y, contrasts)).mean()

    # The oracle of a score has as many fresh rows on which to test the fitted model.
    real, oracle = (
        validation_report(model.fit(X, y), rows, target, refit=False).scores.set_index("metric")
        for rows, target in ((new, new_y), (more, more_y))
    )
    is_covered = (scores["low"] <= real["estimate"]) & (real["estimate"] <= scores["high"])
    found |= is_covered.astype(float).where(real["estimate"].notna()).to_dict()
    widths = (scores["high"] - scores["low"]) / (oracle["high"] - oracle["low"])
    return found | {"score's log width": np.log(widths.iloc[0])}


def seconds(n_rows: int, n_columns: int, seed: int) -> dict[str, float]:
    import beamfeat

    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 6, (n_rows, n_columns))
    signal = X[:, 0] * X[:, 1] / X[:, 2] + 4 * np.log(X[:, 3])
    found = {}
    for family, peer in (("gaussian", beamfeat.BeamFeatRegressor), ("binomial", beamfeat.BeamFeatClassifier)):
        y, times = draw_target(family, 2 * (signal - signal.mean()) / signal.std(), rng), [time.perf_counter()]
        validation_report(estimator_for(family), X, y, progress=False)
        times.append(time.perf_counter())
        peer().fit(X, y)
        ours, theirs = np.diff([*times, time.perf_counter()])
        found |= {family: ours, f"{family}, in beamfeat fits": ours / theirs}
    return found


CONFOUNDERS = ("confounder", "curved confounder", "product confounder", "dose", "300 columns")
OTHERS = ("poisson", "negative_binomial", "gamma", "proportion", "ordinal")
STUDIES = {
    "required": (
        required,
        [(family, scenario, 300) for family in ("gaussian", "binomial", "cox") for scenario in CONFOUNDERS]
        + [(family, "confounder", n) for family in ("gaussian", "binomial", "cox") for n in (60, 2_000)]
        + [(family, scenario, 300) for family in OTHERS for scenario in CONFOUNDERS[:2]]
        + [("gaussian", "confounder", 20), ("gaussian", "unequal variance", 300), ("gaussian", "30 groups", 300)],
    ),
    "validation": (
        validation,
        [(family, n) for family in ("gaussian", "binomial", "cox") for n in (100, 400)]
        + [("gaussian", 40), ("poisson", 200)],
    ),
    "time": (seconds, [(500, 12)]),
}

if __name__ == "__main__":
    main(STUDIES, __doc__)
