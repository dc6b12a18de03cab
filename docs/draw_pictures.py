"""Draws the pictures of the README and the tutorials. `benchmarks/plot.py` draws the benchmarks'.

python docs/draw_pictures.py
"""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import beamsieve as bs

HERE = Path(__file__).parent


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(HERE.parent / "examples" / f"{name}.csv")


def draw(
    name: str, model: bs.BeamFeatRegressor | bs.BeamFeatSurvival, kinds: list[str], size: tuple[float, float]
) -> None:
    figure, axes = plt.subplots(1, len(kinds), figsize=size, layout="constrained", squeeze=False)
    for kind, ax in zip(kinds, axes[0]):
        model.plot(kind, ax=ax)
    figure.savefig(HERE / f"{name}.png", dpi=90)


if __name__ == "__main__":
    trees, rates, patients = map(read, ("trees", "puromycin", "pbc"))
    draw(
        "trees",
        bs.BeamFeatRegressor().fit(trees[["Girth", "Height"]], trees["Volume"]),
        ["curve", "residuals"],
        (10, 3.8),
    )
    draw(
        "puromycin",
        bs.BeamFeatRegressor().fit(rates[["conc"]], rates["rate"]),
        ["curve", "residuals", "front"],
        (13, 3.8),
    )
    outcome = patients.pop("days"), patients.pop("died")
    draw("pbc", bs.BeamFeatSurvival().fit(patients, outcome), ["effects"], (10, 5.5))
