"""Simulated data whose null columns are known, for the calibration benchmark and its tests."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

N_COLUMNS = 8
FAMILIES = ("gaussian", "binomial", "multinomial", "poisson", "cox")
MORE_FAMILIES = ("gamma", "negative_binomial", "proportion", "ordinal")
COX_DESIGNS = ("cox, strata", "cox, start and stop")
COMMON = ("global null", "partial null", "heavy tails", "n = 40")
DEPENDENT = (
    "repeated measures", "repeated measures, groups", "shuffled, with a subject column", "30 distinct predictor rows",
    "random walks", "copied rows", "copied rows, numbered",
)  # fmt: skip
GROUPED = ("repeated measures", "repeated measures, groups", "copied rows")
SCENARIOS = {
    "gaussian": (*COMMON, "unequal variance", "unequal variance, n = 2000", "weights", *DEPENDENT),
    "binomial": (*COMMON, "rare class", "rare class, n = 2000", *DEPENDENT),
    "multinomial": (*COMMON, "rare class", *DEPENDENT),
    "poisson": (*COMMON, "unequal variance", *DEPENDENT),
    "cox": (*COMMON, "heavy censoring", *DEPENDENT),
    "gamma": (*COMMON, "unequal variance", *GROUPED),
    "negative_binomial": (*COMMON, "unequal variance", *GROUPED),
    "proportion": (*COMMON, "unequal variance", "rare class", *GROUPED),
    "ordinal": (*COMMON, "rare class", *GROUPED),
    "cox, strata": (*COMMON, "heavy censoring", "matched pairs", *GROUPED),
    "cox, start and stop": (*COMMON, "heavy censoring", *GROUPED),
}
# Further data for the tests of columns.
SIZES = ("n = 10", "n = 20", "n = 2000", "partial null, n = 20", "1,000 columns, n = 50")
DESIGNS = ("correlated columns", "partial null, correlated columns", "factors and gaps", "6 groups", "12 groups")
UNEQUAL = tuple(
    f"unequal variance{kind}, n = {n}"
    for kind in ("", ", skewed, one column", ", positive, one column")
    for n in (10, 20, 40, 100)
)
COLUMN_SCENARIOS = {
    family: (*scenarios, *SIZES, *DESIGNS, *UNEQUAL * (family == "gaussian")) for family, scenarios in SCENARIOS.items()
}


class Data(NamedTuple):
    X: NDArray | pd.DataFrame
    y: Any
    real: set[str]  # the columns that the target's mean depends on
    arguments: dict[str, Any]


def draw_target(family: str, eta: NDArray, rng: np.random.Generator, scenario: str = "") -> Any:
    n = len(eta)
    if family == "gaussian":
        return eta + (rng.lognormal(0, 1.5, n) if scenario == "heavy tails" else rng.normal(size=n))
    if family == "binomial":
        labels = rng.random(n) < expit(eta - 3.2 * scenario.startswith("rare"))
        labels[rng.choice(n, 2, replace=False)] = True, False
        return labels
    if family == "multinomial":
        third = -3.0 * scenario.startswith("rare")
        return (np.column_stack([eta, -eta, np.full(n, third)]) + rng.gumbel(size=(n, 3))).argmax(axis=1)
    if family == "ordinal":
        return np.digitize(eta + rng.logistic(size=n), [3, 4, 5] if scenario.startswith("rare") else [-1, 0, 1.5])
    if family == "proportion":
        trials, extra = rng.integers(1, 30, n), rng.normal(0, 1.5, n) * (scenario == "heavy tails")
        events = rng.binomial(trials, expit(eta / 2 + extra - 4.5 * scenario.startswith("rare")))
        return np.column_stack([events, trials - events])
    if family == "gamma":
        return np.exp(eta / 2) * (rng.lognormal(0, 1.5, n) if scenario == "heavy tails" else rng.gamma(2, 0.5, n))
    if family in ("poisson", "negative_binomial"):
        shape = 0.3 if scenario == "heavy tails" else 2.0 if family == "negative_binomial" else None
        frailty = rng.gamma(shape, 1 / shape, n) if shape else 1.0
        return rng.poisson(np.exp(np.clip(0.7 + eta / 2, -5, 6)) * frailty)
    time = rng.exponential(np.exp(-eta))
    limit = rng.exponential(0.1 if scenario == "heavy censoring" else 3.0, n)
    # The hazard is constant, so a later start changes nothing but the risk sets.
    start = [rng.uniform(0, 1, n)] if family.endswith("stop") else []
    return np.column_stack([*start, sum(start) + np.minimum(time, limit), time <= limit])


def draw(family: str, scenario: str, seed: int, signal: bool = False) -> Data:
    """One data set. With `signal`, or under "partial null", the mean depends on x0 * x1."""
    rng = np.random.default_rng([seed, len(scenario)])
    n = int(scenario.partition("n = ")[2] or 300)
    X, eta = rng.uniform(1, 5, (n, 1000 if scenario.startswith("1,000") else N_COLUMNS)), np.zeros(n)
    arguments: dict[str, Any] = {}
    if scenario.startswith(("heavy tails", "unequal variance", "rare class")):
        X[:, 2:] = rng.lognormal(0, 1, (n, N_COLUMNS - 2))
        X[:, -1] = rng.random(n) < 0.03
    if scenario.startswith("repeated measures"):
        subjects = np.repeat(np.arange(n // 5 if "groups" in scenario else n // 15), 5 if "groups" in scenario else 15)
        X = X[subjects] + rng.normal(0, 0.1, X.shape)
        eta = rng.normal(0, 1.5, n)[subjects]
        arguments = {"groups": subjects} if "groups" in scenario else {}
    if scenario in ("shuffled, with a subject column", "30 distinct predictor rows"):
        subjects = rng.permutation(n) % 30
        X, eta = X[subjects] + rng.normal(0, 0.3, X.shape) * ("subject" in scenario), rng.normal(0, 1.5, n)[subjects]
    if scenario.endswith("correlated columns"):
        X[:, 2:] = 0.3 * X[:, 2:] + rng.uniform(1, 5, (n, 1))
    if scenario.endswith(" groups") and scenario[0].isdigit():
        subjects = np.arange(n) % int(scenario.split()[0])
        X[:, 4:], X[:, 3] = X[subjects, 4:], subjects % 2
        # Each group has its own level, and its own slope on x2.
        eta = rng.normal(size=n)[subjects] + rng.normal(0, 0.5, n)[subjects] * (X[:, 2] - 3)
        arguments = {"groups": subjects}
    if scenario == "random walks":
        X, eta = rng.normal(size=X.shape).cumsum(axis=0), rng.normal(size=n).cumsum()
        eta = 2 * (eta - eta.mean()) / eta.std()
    real = {"x0", "x1"} if signal or scenario.startswith("partial null") else set()
    if real:
        product = X[:, 0] * X[:, 1]
        eta = eta + (product - product.mean()) / product.std()

    if family.endswith("strata"):
        # The strata differ in their hazard and in a null column.
        strata = np.arange(n) // 2 if scenario == "matched pairs" else rng.integers(0, 2 + 3 * (n > 20), n)
        level = rng.normal(size=n)[strata]
        X[:, 2], eta, arguments["strata"] = X[:, 2] + level, eta + level, strata

    y = draw_target(family, eta, rng, scenario)
    if scenario.startswith("unequal variance") and family == "gaussian":
        y = eta + (rng.exponential(size=n) - 1 if "skewed" in scenario else y - eta) * X[:, 2]
    if scenario == "unequal variance" and family == "gamma":
        y = rng.gamma(1 / X[:, 2].clip(0, 5), X[:, 2].clip(0, 5)) + 1e-12
    if scenario == "unequal variance" and family == "proportion":
        events = rng.binomial(y.sum(axis=1), rng.beta(2 / X[:, 2], 2 / X[:, 2]))
        y = np.column_stack([events, y.sum(axis=1) - events])
    if "positive" in scenario:
        y = rng.gamma(1 / X[:, 2].clip(0, 5), X[:, 2].clip(0, 5))  # its mean is 1, and its logarithm follows the column
    if "one column" in scenario:
        X = X[:, [2]]
    if scenario == "factors and gaps":
        levels = {f"x{k}": pd.Categorical((k * rng.random(n) ** 2).astype(int)) for k in (10, 20)}
        levels |= {"x12": rng.choice(list("abc"), n, p=[0.8, 0.19, 0.01])}
        return Data(
            pd.DataFrame(X).add_prefix("x").mask(rng.random(X.shape) < 0.05).assign(**levels), y, real, arguments
        )
    if scenario == "unequal variance" and family in ("poisson", "negative_binomial"):
        y = rng.poisson(np.exp(0.7 + eta / 2) * rng.gamma(1 / X[:, 2], X[:, 2]))
    if scenario == "weights":
        arguments = {"sample_weight": rng.lognormal(0, 1, n)}
    if scenario.startswith("copied rows"):
        rows = rng.integers(0, n // 3, n)
        X, y, arguments = X[rows], y[rows], {name: values[rows] for name, values in arguments.items()}
    if scenario.endswith("numbered"):
        X = np.column_stack([X, np.arange(n)])
    if scenario.endswith("subject column"):
        return Data(pd.DataFrame(X).add_prefix("x").assign(who=[f"s{k}" for k in subjects]), y, real, arguments)
    return Data(X, y, real, arguments)
