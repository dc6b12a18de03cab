"""Times every public function on a small and a large table of mixed columns. `functions.R` is the same from R.

python benchmarks/functions.py
"""

import pickle
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd

import beamsieve as bs

SIZES = {"small": (200, 8), "large": (20_000, 30)}


def table(n_rows: int, n_columns: int) -> tuple[pd.DataFrame, np.ndarray, np.random.Generator]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(0, 0.5, (n_rows, n_columns - 2))).add_prefix("v")
    X = X.assign(site=rng.choice(list("abcde"), n_rows), flag=rng.random(n_rows) < 0.3)
    signal = (X.v0 * X.v1 + np.log(X.v2) + 0.5 * (X.site == "b") + 0.5 * X.flag).to_numpy()
    return X, (signal - signal.mean()) / signal.std(), rng


def tasks(n_rows: int, n_columns: int, path: Path) -> dict[str, Callable[[], object]]:
    X, signal, rng = table(n_rows, n_columns)
    y, labels = signal + rng.normal(0, 0.5, n_rows), signal + rng.logistic(size=n_rows) > 0
    survival = rng.exponential(np.exp(-signal)), rng.random(n_rows) < 0.7
    model, classifier = bs.BeamFeatRegressor().fit(X, y), bs.BeamFeatClassifier().fit(X, labels)
    cox, transformer = bs.BeamFeatSurvival().fit(X, survival), bs.BeamFeatTransformer().fit(X, y)
    data, pool = X.assign(y=y), list(X)
    candidates = bs.sample_candidate_formulas(pool, "y", n=200, max_size=5, seed=1)
    scored = bs.score_candidate_formulas(candidates, data)
    model.save(path)
    return {
        "fit a measurement": lambda: bs.BeamFeatRegressor().fit(X, y),
        "fit with a required term": lambda: bs.BeamFeatRegressor(required=["flag"]).fit(X, y),
        "fit a template": lambda: bs.BeamFeatRegressor(template="a*v0^b*v1 + c").fit(X, y),
        "fit two classes": lambda: bs.BeamFeatClassifier().fit(X, labels),
        "fit a survival time": lambda: bs.BeamFeatSurvival().fit(X, survival),
        "predict": lambda: (model.predict(X), classifier.predict_proba(X), transformer.transform(X)),
        "intervals": lambda: model.predict_interval(X),
        "survival curves": lambda: cox.predict_survival(X, [0.5, 1, 2]),
        "mean survival times": lambda: cox.predict_time(X),
        "residuals and score": lambda: (model.residuals(X, y), cox.score(X, survival)),
        "summary and rivals": lambda: (str(model.summary()), model.equation(), model.equations(), model.select(0)),
        "export": lambda: (model.latex(), model.to_python(), model.to_r(), model.to_sympy(), model.r_terms()),
        "save and load": lambda: (model.save(path), bs.load(path), pickle.loads(pickle.dumps(model))),
        "plot": lambda: (model.plot("effects", X), model.plot("fit", X, y)),
        "screen_equation": lambda: bs.screen_equation(model.equation(), X, y),
        "stability_report": lambda: bs.stability_report(model, X, y, progress=False),
        "validation_report": lambda: bs.validation_report(model, X, y, progress=False),
        "validation_report, survival": lambda: bs.validation_report(cox, X, survival, progress=False),
        "external validation": lambda: bs.validation_report(classifier, X, labels, refit=False),
        "draw 200 formulas": lambda: bs.sample_candidate_formulas(pool, "y", n=200, max_size=5, seed=1),
        "score them": lambda: bs.score_candidate_formulas(candidates, data),
        "weight features": lambda: bs.calculate_feature_weights(scored),
        "search_formulas": lambda: bs.search_formulas(pool, "y", data, n=200, max_size=5, progress=False),
    }


def seconds(task: Callable[[], object]) -> float:
    """The best of three runs, or the first if it takes over a second."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        start = time.perf_counter()
        task()
        times.append(time.perf_counter() - start)
    return min(times)


if __name__ == "__main__":
    matplotlib.use("Agg")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        found = {
            size: {name: seconds(task) for name, task in tasks(*shape, Path(folder, "model.json")).items()}
            for size, shape in SIZES.items()
        }
    print(pd.DataFrame(found).round(4).to_string())
