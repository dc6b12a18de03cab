"""Draws docs/benchmarks.png from the CSV files that `compare.py --out` wrote for laws and for tables.

python benchmarks/plot.py LAWS_CSV TABLES_CSV
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib import pyplot

COLOURS = {
    "beamsieve": "#2166ac",
    "beamfeat": "#e08214",
    "operon": "#1b7837",
    "lightgbm": "#762a83",
    "ridge": "#777777",
}

if __name__ == "__main__":
    laws, tables = map(pd.read_csv, sys.argv[1:3])
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 5.5), width_ratios=(2, 3), layout="constrained")
    for method, rows in laws.groupby("method"):
        point = rows["seconds"].median(), 100 * rows["recovered"].mean()
        left.plot(*point, "o", markersize=11, color=COLOURS[method])
        left.annotate(method, point, xytext=(0, 10), textcoords="offset points", ha="center")
    left.set(
        xscale="log",
        xlim=(0.05, 50),
        ylim=(0, 100),
        xlabel="Median fit (seconds)",
        ylabel="Recovered (%)",
        title="Laws",
    )

    scores = tables.assign(score=tables["r2"].fillna(tables["auc"])).pivot_table("score", "case", "method")
    behind = scores.sub(scores.max(axis=1), axis=0).clip(lower=-0.2).sort_values("beamsieve")
    for method, gaps in behind.items():
        right.plot(
            gaps,
            behind.index,
            "o",
            color=COLOURS[method],
            label=method,
            alpha=0.85,
            markersize=8 if method == "beamsieve" else 5,
        )
    right.set(xlabel="Held-out R² or AUC less the best method's (cut at -0.2)", title="Real tables")
    right.grid(axis="y", alpha=0.3)
    right.legend(loc="upper left")
    figure.savefig(Path(__file__).parents[1] / "docs" / "benchmarks.png", dpi=100)
