"""Realised false discovery rates, interval coverage and power, by simulation.

python benchmarks/calibration.py {columns,screen,tests,intervals,power,times} [--fits 500] [--jobs -1] [--only TEXT]
"""

import argparse
import re
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from beamsieve.estimators import estimator_for
from scenarios import COLUMN_SCENARIOS, FAMILIES, MORE_FAMILIES, N_COLUMNS, SCENARIOS, Data, draw, draw_target

SHAPES = {
    "x0": lambda X: X[:, 0],
    "x0 * x1": lambda X: X[:, 0] * X[:, 1],
    "x0 / x1": lambda X: X[:, 0] / X[:, 1],
    "(x0 - 3)^2": lambda X: (X[:, 0] - 3) ** 2,
    "(x0 - 3) * (x1 - 3)": lambda X: (X[:, 0] - 3) * (X[:, 1] - 3),
}
LINEAR = {"max_depth": 1, "binary_ops": ("mul",), "unary_ops": ()}


def fit(family: str, data: Data, seed: int, **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return estimator_for(family.partition(",")[0], random_state=seed, **options).fit(
            data.X, data.y, **data.arguments
        )


def columns(formula: str) -> set[str]:
    return set(re.findall(r"x\d+", formula))


def false_share(is_false: Iterable[bool]) -> float:
    flags = list(is_false)
    return float(np.mean(flags)) if flags else 0.0


def column_errors(family: str, scenario: str, seed: int) -> dict[str, float]:
    """The default fit. A certified column is false if the mean does not depend on it."""
    data = draw(family, scenario, seed)
    model = fit(family, data, seed)
    share = false_share(row["column"] not in data.real for row in model.column_report_ if row["certified"])
    return {"fdr": share, "claimed": float(model.fdr_controlled_), "empty": float(not model.formulas())}


def screen_errors(family: str, scenario: str, seed: int) -> dict[str, float]:
    """A discovery is false if it reads no real column. A fit that withdraws the guarantee claims none."""
    data = draw(family, scenario, seed)
    model = fit(family, data, seed, selection_holdout=0.5)
    found = [row["formula"] for row in model.selection_report_ if row["screened"]]
    share = false_share(not columns(formula) & data.real for formula in found)
    return {"fdr": share * model.fdr_controlled_, "claimed": float(model.fdr_controlled_)}


def later_test_errors(family: str, scenario: str, seed: int) -> dict[str, float]:
    """The input test and both re-tests, with x0 * x1 real and the screen loosened so that they meet nulls."""
    data = draw(family, scenario, seed, signal=True)
    options = {"parsimony": None, "parsimony_holdout": 0.5, **LINEAR}
    model = fit(family, data, seed, input_test=True, **options)
    rejected = [row["column"] for row in model.input_report_ if row["null_rejected"]]
    errors = {"input test": false_share(name not in data.real for name in rejected) * model.fdr_controlled_}
    tests = {"marginal": lambda formula: not columns(formula) & data.real}
    if family not in ("binomial", "multinomial"):
        tests["conditional"] = lambda formula: not columns(formula) <= data.real
    for test, is_null in tests.items():
        model = fit(family, data, seed, certify_test=test, **options)
        result = model.certification_result_
        # A term on junk is conditionally null only if the true term is among those it is tested beside.
        applies = result is not None and (test == "marginal" or "(x0 * x1)" in result.formulas)
        errors[f"{test} re-test"] = (
            false_share(map(is_null, result.selected)) * model.fdr_controlled_ if applies else 0.0
        )
    return errors


def coverage(family: str, scenario: str, seed: int) -> dict[str, float]:
    """Whether the held-back rows' interval for a column holds its true coefficient."""
    rng = np.random.default_rng(seed)
    n = 160 if scenario == "n = 160" else 800
    groups = np.arange(n) // 8 if scenario == "groups" else None
    X = rng.normal(size=(n, 4)) + (0 if groups is None else rng.normal(size=(n, 4))[groups])
    eta = 0.4 * X[:, 0] + X[:, 1]
    y = draw_target(family, eta, rng)
    if scenario == "unequal variance":
        y = eta + (y - eta) * np.exp(X[:, 0] / 2)
    if groups is not None:
        y = y + rng.normal(size=n)[groups]
    data = Data(X, y, set(), {"groups": groups})
    model = fit(family, data, seed, required=["x1"], parsimony_holdout=0.5, max_depth=0)
    table = model.summary().table
    if "holdout_estimate" not in table or "x0" not in model.formulas():
        return {"covered": np.nan}
    row = table[table["term"] == "x0"].iloc[0]
    return {"covered": float(row["conf_low"] <= (0.2 if family == "poisson" else 0.4) <= row["conf_high"])}


def power(shape: str, n: int, strength: float, seed: int) -> dict[str, float]:
    """Whether a real column, or a term that reads one, is certified on clean Gaussian data."""
    import beamfeat

    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, (n, N_COLUMNS))
    signal = SHAPES[shape](X)
    data = Data(X, strength * signal / signal.std() + rng.normal(size=n), columns(shape), {})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        screens = {
            "held out": fit("gaussian", data, seed, selection_holdout=0.5),
            "beamfeat": beamfeat.BeamFeatRegressor().fit(X, data.y),
        }
    report = fit("gaussian", data, seed).column_report_
    return {"columns": float(any(row["certified"] and row["column"] in data.real for row in report))} | {
        name: float(any(row["screened"] and columns(row["formula"]) & data.real for row in model.selection_report_))
        for name, model in screens.items()
    }


def fit_times(n_rows: int, n_columns: int, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 6, (n_rows, n_columns))
    signal = X[:, 0] * X[:, 1] / X[:, 2] + 4 * np.log(X[:, 3])
    seconds = {}
    for family in (*FAMILIES, *MORE_FAMILIES):
        y = draw_target(family, (signal - signal.mean()) / signal.std(), rng)
        start = time.perf_counter()
        fit(family, Data(X, y, set(), {}), seed)
        seconds[family] = time.perf_counter() - start
    return seconds


def study(trial: Callable[..., dict[str, float]], cells: Iterable[tuple], fits: int, jobs: int = 1) -> pd.DataFrame:
    """The mean and the Monte Carlo standard error of each measure, in each cell."""
    rows = {}
    for cell in cells:
        results = pd.DataFrame(Parallel(jobs)(delayed(trial)(*cell, seed) for seed in range(fits)))
        rows[cell] = results.agg(["mean", "sem"]).unstack()
    return pd.DataFrame(rows).T


EVERY_CELL = [(family, scenario) for family in SCENARIOS for scenario in SCENARIOS[family]]
FIRST_CELLS = [cell for cell in EVERY_CELL if cell[0] in FAMILIES]
LATER = ("global null", "heavy tails", "n = 40", "unequal variance", "rare class", "heavy censoring", "copied rows")
STUDIES = {
    "columns": (column_errors, [(family, name) for family in SCENARIOS for name in COLUMN_SCENARIOS[family]]),
    "screen": (screen_errors, EVERY_CELL),
    "tests": (later_test_errors, [cell for cell in FIRST_CELLS if cell[1] in LATER or "groups" in cell[1]]),
    "intervals": (
        coverage,
        [(family, size) for family in ("gaussian", "binomial", "poisson", "cox") for size in ("n = 160", "n = 800")]
        + [("gaussian", "unequal variance"), ("gaussian", "groups")],
    ),
    "power": (power, [(shape, *size) for shape in SHAPES for size in ((12, 3.0), (40, 0.7), (300, 0.2), (300, 0.3))]),
    "times": (fit_times, [(500, 12), (5_000, 30), (500, 1_000), (100_000, 20)]),
}


def main(studies: dict[str, Any], description: str) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--fits", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", default="", help="a regular expression for the cells to run")
    arguments = parser.parse_args()
    trial, cells = studies[arguments.study]
    cells = [cell for cell in cells if re.search(arguments.only, " ".join(map(str, cell)))]
    print(study(trial, cells, arguments.fits, arguments.jobs).round(3).to_string())


if __name__ == "__main__":
    main(STUDIES, __doc__)
