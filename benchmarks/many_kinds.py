"""How the time of a fit grows with the number of classes, levels, strata and groups, on 3,000 rows.

python benchmarks/many_kinds.py
"""

import timeit
import warnings

import numpy as np
import pandas as pd

from beamsieve import BeamFeatClassifier, BeamFeatRegressor, BeamFeatSurvival

ROWS = 3_000


def seconds(count: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    X, codes = pd.DataFrame(rng.normal(size=(ROWS, 8))).add_prefix("x"), rng.integers(0, count, ROWS)
    y = X.x0 + X.x1 * X.x2 + X.x3 / 2 + rng.normal(size=count)[codes] + rng.normal(size=ROWS)
    labels = (X.to_numpy()[:, :4] @ rng.normal(size=(4, count)) + rng.gumbel(size=(ROWS, count))).argmax(axis=1)
    fits = {
        "classes": lambda: BeamFeatClassifier().fit(X, labels),
        "ordered classes": lambda: BeamFeatClassifier(family="ordinal").fit(X, pd.qcut(y, count, labels=False)),
        "levels": lambda: BeamFeatRegressor().fit(X.assign(site=pd.Categorical(codes)), y),
        "strata": lambda: BeamFeatSurvival().fit(X, (np.exp(-y / 2), np.arange(ROWS) % 3 > 0), strata=codes),
        "groups": lambda: BeamFeatRegressor().fit(X, y, groups=codes),
    }
    return {name: min(timeit.repeat(fit, number=1, repeat=2)) for name, fit in fits.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(pd.DataFrame({count: seconds(count) for count in (5, 10, 20, 50)}).round(2).to_string())
