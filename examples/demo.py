"""Equations for two real data sets.

`trees.csv` is R's `datasets::trees`: 31 black cherry trees (Ryan, Joiner and Ryan, 1976). The 442 patients with
diabetes come with scikit-learn (Efron, Hastie, Johnstone and Tibshirani, 2004).
"""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_diabetes

from beamsieve import BeamFeatRegressor

trees = pd.read_csv(Path(__file__).with_name("trees.csv"))
print(BeamFeatRegressor().fit(trees[["Girth", "Height"]], trees["Volume"]).equation(), end="\n\n")

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
print(BeamFeatRegressor().fit(X, y.rename("progression")).summary())
