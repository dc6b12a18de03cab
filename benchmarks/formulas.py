"""The formula functions from Python, beside a statsmodels loop. `from_r.R` is the same from R.

python benchmarks/formulas.py
"""

import time
import timeit
from collections.abc import Callable

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import beamsieve


def best_time(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, number=1, repeat=3))


def draw_and_weigh(n: int, weights: object = None) -> None:
    drawn = beamsieve.sample_candidate_formulas(
        [f"v{i}" for i in range(100)], "y", n=n, max_size=10, weights=weights, seed=1
    )
    beamsieve.calculate_feature_weights(drawn, np.arange(n))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for n in (10_000, 100_000):
        plain, weighted = (best_time(lambda n=n, w=w: draw_and_weigh(n, w)) for w in (None, rng.random(100)))
        print(f"draw and weigh {n:,}: {plain:.2f} s; with sampling weights {weighted:.2f} s")

    data = pd.DataFrame(rng.normal(size=(2000, 30))).add_prefix("v")
    candidates = beamsieve.sample_candidate_formulas(list(data), "y", n=1000, max_size=10, seed=1)
    data["y"] = data["v0"] + rng.normal(size=2000)
    ours = best_time(lambda: beamsieve.score_candidate_formulas(candidates, data))
    start = time.perf_counter()
    # statsmodels does not count the variance as a parameter, as R and beamsieve do.
    judged = [smf.ols(formula, data).fit().aic + 2 for formula in candidates["formula"]]
    loop = time.perf_counter() - start
    gap = np.abs(beamsieve.score_candidate_formulas(candidates, data)["score"] - judged).max()
    print(f"Gaussian AIC of 1,000: {ours:.3f} s; statsmodels {loop:.2f} s; largest gap {gap:.0e}")
    pool = list(data)[:-1]
    print(f"search_formulas: {best_time(lambda: beamsieve.search_formulas(pool, 'y', data, max_size=10)):.2f} s")
