"""Simulated coverage of 95% intervals for constants, means and new rows.

python benchmarks/law_intervals.py {templates,discoveries} [--fits N]
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from beamsieve import BeamFeatRegressor
from calibration import study


class Law(NamedTuple):
    template: str
    constants: dict[str, float]
    x: tuple[float, float]
    noise: float
    is_relative: bool
    as_found: tuple[str, ...]  # the names that a search gives the constants, "" for the coefficient of its one term


LAWS = {
    "saturation": Law("V*x/(K + x)", {"V": 210, "K": 0.07}, (0.02, 1.1), 6, False, ("", "scale of x")),
    "power": Law("a*x**b", {"a": 3.4, "b": 0.62}, (0.1, 500), 0.1, True, ("", "exponent of x")),
    "decay": Law(
        "a*exp(r*x) + c", {"a": 64, "r": -0.05, "c": 22}, (2, 80), 0.8, False, ("", "rate of x", "(Intercept)")
    ),
    "mild relative": Law("V*x/(K + x)", {"V": 210, "K": 0.2}, (0.02, 1.1), 0.04, True, ("", "scale of x")),
}


def coverage(is_given: bool, errors: str, name: str, n_rows: int, seed: int) -> dict[str, float]:
    """A found equation's constants count only if it has the true form. Its means and new rows always do."""
    law, rng = LAWS[name], np.random.default_rng([seed, n_rows])
    x = np.append(np.geomspace(*law.x, n_rows), np.exp(rng.uniform(*np.log(law.x), 50)))
    mean = eval(law.template, {"exp": np.exp, "x": x, **law.constants})
    y = mean + law.noise * (mean if law.is_relative else 1) * rng.standard_normal(len(x))
    errors = {"auto": "auto", "stated": "relative" if law.is_relative else "constant"}[errors]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = BeamFeatRegressor(template=law.template if is_given else None, errors=errors)
        model.fit(pd.DataFrame({"x": x[:n_rows]}), y[:n_rows])
        bands = [model.predict_interval(x[n_rows:, None], kind) for kind in ("confidence", "prediction")]
    rows = {"" if row["name"] in model.formulas() else row["name"]: row for row in model.constants_}
    names = list(law.constants) if is_given else law.as_found
    is_true_form = is_given or (set(rows) == set(names) and ("exp" in model.formulas()[0]) == ("exp" in law.template))
    hits = [
        rows[key]["low"] <= value <= rows[key]["high"]
        for key, value in zip(names, law.constants.values())
        if is_true_form
    ]
    means, new = (
        float((band["low"].le(v[n_rows:]) & band["high"].ge(v[n_rows:])).mean()) for band, v in zip(bands, (mean, y))
    )
    return {
        "constants": np.mean(hits) if hits else np.nan,
        "means": means,
        "new rows": new,
        "true form": float(is_true_form),
    }


STUDIES = {
    "templates": [(True, errors, name, n) for errors in ("auto", "stated") for name in LAWS for n in (12, 40)],
    "discoveries": [(False, "auto", name, n) for name in LAWS for n in (12, 40)],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--fits", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    print(study(coverage, STUDIES[arguments.study], arguments.fits, arguments.jobs).round(3).to_string())
