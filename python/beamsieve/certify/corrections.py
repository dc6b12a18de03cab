"""False-discovery-rate corrections.

Rejecting where q <= level keeps the FDR at or below the level: "bh" (Benjamini and Hochberg, 1995)
for independent or positively dependent p-values, "by" (Benjamini and Yekutieli, 2001) for any.
"""

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array


@dataclass(frozen=True)
class Correction:
    method: str
    level: float

    def inflation(self, n_tests: int) -> float:
        return n_tests * (float(np.sum(1 / np.arange(1, n_tests + 1))) if self.method == "by" else 1.0)

    def q_values(self, p_values: Array) -> Array:
        order = np.argsort(p_values, kind="stable")
        scaled = p_values[order] * self.inflation(len(order)) / np.arange(1, len(order) + 1)
        q_values = np.empty(len(order))
        q_values[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1.0)
        return q_values

    def rejects(self, p_values: Array) -> Array:
        return self.q_values(p_values) <= self.level

    def lone_threshold(self, n_tests: int) -> float:
        """The p-value at which one test is rejected whatever the others show."""
        return self.level / self.inflation(n_tests)
