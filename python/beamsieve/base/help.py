"""Text that several docstrings share. `documented` puts it in place of `$name`."""

import inspect
from collections.abc import Callable
from string import Template
from typing import TypeVar

Documented = TypeVar("Documented")

_DATA = """>>> import numpy as np, beamsieve as bs
>>> X = np.random.default_rng(0).uniform(1, 5, (200, 3))
>>> y = 2 * X[:, 0] * X[:, 1]"""
SHARED = {
    "X": """X : table or array of shape (rows, columns)
    Numbers, factors, text, booleans, dates and durations, with missing values if there are any.""",
    "new_X": """X : table or array of shape (rows, columns)
    The rows. Named columns are matched by name, and only those that the equation reads are needed.""",
    "numeric_y": """y : vector
    Measurements or counts, or for the binomial family a pair: events and failures. Rows without one are left out.""",
    "class_y": """y : vector
    Class labels. Rows without one are left out.""",
    "survival_y": """y : tuple of vectors, or table
    Each row's time, and 1 for an event or 0 for censoring. Or three parts: start, stop and event.""",
    "strata": """strata : vector or table, optional
    Each row's stratum, which has its own baseline hazard. Several columns give one for each combination,
    and are matched to those of the fit by name if they have its names.""",
    "sample_weight": """sample_weight : vector, optional
    Relative weights of the rows. A row with weight 0 is left out.""",
    "groups": """groups : vector, optional
    Each row's subject or cluster. A group stays whole in every split and is one unit in every test.""",
    "offset": """offset : vector, optional
    A known part of the equation's right side. A model fitted with one needs one for new rows too.""",
    "exposure": """exposure : vector, optional
    The time or size over which each count accrued, in place of `offset`.""",
    "fit_arguments": """**fit_arguments
    `sample_weight`, `groups`, `offset`, `exposure` or `strata`, as in `fit`.""",
    "self": """self
    The fitted estimator.""",
    "ax": """ax : matplotlib.axes.Axes, optional
    Where to draw; by default on a new figure.""",
    "axes": """matplotlib.axes.Axes
    The axes drawn on.""",
    "n_jobs": """n_jobs : int, optional
    Processes, through joblib; -1 uses every core. The result does not depend on it.""",
    "progress": """progress : bool, optional
    Whether to report progress. By default, only once a run has lasted a few seconds.""",
    "predictors": """predictors : list of str
    The pool of R terms, such as "age", "log(bmi)" and "age:sex".""",
    "required": """required : list of str, optional
    Terms that start every formula and count towards its size.""",
    "sizes": """min_size, max_size : int, optional
    Fewest and most terms in a formula; by default 1 and all.""",
    "exclude": """exclude : list of lists of str, optional
    Sets of terms that must not all appear together.""",
    "hierarchy": """hierarchy : bool, default=True
    Whether `a:b` may appear only beside `a` and `b`.""",
    "level": """level : {"variable", "term"}, default="variable"
    Whether `log(x)` and `x:z` count for the variable `x`, or each as itself.""",
    "formula_data": """data : table
    The columns that the formulas read.""",
    "family": """family : str, optional
    By default `Surv()` means "cox", labels and `cbind()` "binomial", and numbers "gaussian". The others are
    "poisson", "negative_binomial", "gamma" and "ordinal".""",
    "metric": """metric : str, optional
    "aic" (the default), "aicc" or "bic", or cross-validated "rmse", "deviance", "auc", "brier" or "concordance".""",
    "fold_groups": """groups : str or vector, optional
    A column's name, or a label for each row. Groups stay whole in the folds.""",
    "scorer": """scorer : callable, optional
    `scorer(formula, data)` or, for cross-validation, `scorer(formula, train, test)`, in place of the built-in fits.""",
    "higher_is_better": """higher_is_better : bool, optional
    The direction of a `scorer`: by default that of `metric` if one is given, else True.""",
    "seed": """seed : int or None, default=0
    Seed of the folds and of any draws. None follows NumPy's global state.""",
    "data": _DATA,
    "regressor": f"{_DATA}\n>>> model = bs.BeamFeatRegressor().fit(X, y)",
    "law": """>>> import pandas as pd, beamsieve as bs
>>> X = pd.DataFrame({"conc": [0.02, 0.02, 0.06, 0.06, 0.11, 0.11, 0.22, 0.22, 0.56, 0.56, 1.1, 1.1]})
>>> y = [76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200]  # R's Puromycin, treated
>>> model = bs.BeamFeatRegressor().fit(X, y)""",
    "classifier": f"""{_DATA}
>>> labels = np.where(y + np.random.default_rng(1).logistic(0, 2, 200) > 16, "sick", "well")
>>> model = bs.BeamFeatClassifier().fit(X, labels)""",
    "survival": f"""{_DATA}
>>> outcome = np.random.default_rng(1).exponential(np.exp(2 - y / 8)), np.ones(200)
>>> model = bs.BeamFeatSurvival().fit(X, outcome)""",
    "transformer": f"{_DATA}\n>>> model = bs.BeamFeatTransformer().fit(X, y)",
    "saving": """>>> import tempfile
>>> with tempfile.TemporaryDirectory() as folder:
...     model.save(f"{folder}/model.json")
...     bs.load(f"{folder}/model.json").formulas()
['(x0 * x1)']""",
    "table": """>>> import numpy as np, pandas as pd, beamsieve as bs
>>> data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=["age", "bmi", "dose", "y"])
>>> data["y"] += 2 * data["dose"]""",
}


def documented(**own: str) -> Callable[[Documented], Documented]:
    def fill(target: Documented) -> Documented:
        # `python -OO` drops docstrings.
        if target.__doc__:
            target.__doc__ = Template(inspect.cleandoc(target.__doc__)).substitute(SHARED, **own)
        return target

    return fill
