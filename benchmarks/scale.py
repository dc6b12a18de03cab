"""Time and peak memory on very tall and very wide tables, each in its own process. Linux only.

python benchmarks/scale.py
"""

import resource
import subprocess
import sys
import time

import numpy as np

from beamsieve import BeamFeatRegressor


def measure(n_rows: int, n_columns: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (n_rows, n_columns))
    signal = X[:, 0] * X[:, 1] / X[:, 2] + 3 * X[:, 3]
    y = signal + rng.normal(0, 0.25 * signal.std(), n_rows)
    start = time.perf_counter()
    model = BeamFeatRegressor().fit(X, y)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{n_rows:,} x {n_columns:,}: {seconds:.1f} s, peak {peak:.0f} MB, table {X.nbytes / 2**20:.0f} MB")
    print(model.equation())


if __name__ == "__main__":
    if len(sys.argv) == 3:
        measure(*map(int, sys.argv[1:]))
    else:
        for shape in (("1000000", "50"), ("200", "20000")):
            subprocess.run([sys.executable, __file__, *shape], check=True)
