"""Studentised tests that a feature and a residual are uncorrelated.

The statistic is (Σ f r)² over the larger of Σ f² r² and Σ f² Σ r² / n. The first variance holds when the
noise varies with the feature; the second when both are so skewed that the first collapses. Independent
rows are permuted, which is exact under independence, and never get a smaller p-value than random signs
would give, which is exact for symmetric noise of any variance. Groups have the signs of their sums flipped.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import betainc, chdtrc

from ..base.arrays import Array, row_dots, sum_by_group

# From this many independent units the chi-squared tail replaces resampling.
MANY_UNITS = 500
# A large-sample tail below this is reported as it is, since resolving it would take 100,000 draws.
OVERWHELMING = 1e-4
# A test stops at this many exceedances (Besag and Clifford, 1991).
EXCEEDANCES = 10
MIN_DRAWS, MAX_DRAWS = 1_999, 200_000
# Drawing goes on to this many draws times units even when the answer is settled, for finer p-values.
CHEAP_CELLS = 150_000


def signs(rng: np.random.Generator, n_draws: int, n_units: int) -> Array:
    bits = np.unpackbits(np.frombuffer(rng.bytes(-(-n_draws * n_units // 8)), np.uint8), count=n_draws * n_units)
    return (2 * bits.astype(np.float32) - 1).reshape(n_draws, n_units)


def permutations(rng: np.random.Generator, n_draws: int, n_units: int) -> Array:
    """Sorting random keys that carry their own index in the low bits is several times faster than shuffling."""
    low = np.uint32((1 << (n_units - 1).bit_length()) - 1)
    keys = rng.bit_generator.random_raw(-(-n_draws * n_units // 2)).view(np.uint32)[: n_draws * n_units]
    keys = keys.reshape(n_draws, n_units) & ~low | np.arange(n_units, dtype=np.uint32)
    keys.sort(axis=1)
    return (keys & low).astype(np.intp)


def _unit_length(values: Array) -> Array:
    values = values / np.maximum(np.abs(values).max(axis=-1, keepdims=True), 1e-300)
    return values / np.maximum(np.sqrt((values**2).sum(axis=-1, keepdims=True)), 1e-300)


class Association:
    """Tests of several features against one residual, which has a row for each output.

    Both must already be free of the `n_fitted` terms that the null allows. With `flip`, single rows are
    treated as groups of one. `pooled` says that the null fixes the residual's variance, as it does for
    class labels, so that permutations need only the pooled variance and have more power.
    """

    def __init__(
        self,
        features: Array,
        residual: Array,
        groups: Array | None,
        n_fitted: int,
        flip: bool = False,
        pooled: bool = False,
    ) -> None:
        self.features, self.residual = _unit_length(features), _unit_length(residual)
        self.n_rows = self.n_units = features.shape[1]
        self.sums: Array | None = None
        if groups is not None or flip:
            self.sums = sum_by_group(self.residual[:, None, :] * self.features, groups)
            self.n_units = self.sums.shape[-1]
            self.robust = (self.sums**2).sum(axis=-1) + 1e-300
        else:
            self.robust = self.residual**2 @ (self.features**2).T + 1e-300
        self.pooled = pooled and self.sums is None
        # Fitting uses up degrees of freedom that resampling the residual does not know about.
        lost = n_fitted if self.sums is not None else n_fitted - 1
        squares = (self.residual @ self.features.T) ** 2 * max(1 - lost / self.n_units, 0.0)
        self.statistic = (squares / np.maximum(self.robust, 1 / self.n_rows)).sum(axis=0)
        self.tail = np.maximum(chdtrc(len(residual), self.statistic), 1e-300)

        # Resampling protects against one kind of failure, and `floor`, the least p-value, against the other.
        by_pooled, by_robust = squares.sum(axis=0) * self.n_rows, (squares / self.robust).sum(axis=0)
        self.observed, self.floor = by_pooled if self.pooled else self.statistic, np.zeros(len(features))
        if self.sums is not None:
            self.observed, self.floor = by_robust, chdtrc(len(residual), by_pooled)
        elif not self.pooled and len(residual) == 1 and self.n_units < MANY_UNITS:
            self.floor = self._sign_flip_tail(by_robust)
        if self.n_units >= MANY_UNITS:
            # Nothing will be resampled, and on tall tables these are most of the memory.
            self.features = self.residual = np.empty(0)
            self.sums = None

    def _sign_flip_tail(self, statistic: Array) -> Array:
        """The tail under random signs, from the scaled beta distribution with the same kurtosis."""
        fourth = np.square(self.features**2) @ np.square(self.residual[0] ** 2)
        reach = np.maximum(3 * self.robust[0] ** 2 / (fourth + 1e-300) - 2, 1.001)
        return betainc((reach - 1) / 2, 0.5, np.clip(1 - statistic / reach, 0, 1))

    def needs_draws(self) -> Array:
        return (self.tail > OVERWHELMING) & (self.n_units < MANY_UNITS)

    def null_statistics(self, tests: Array, draws: Array) -> Array:
        """(draws, tests) statistics under rows of permutations, or of signs."""
        if self.sums is not None:
            return ((self.sums[:, tests] @ draws.T) ** 2 / self.robust[:, tests, None]).sum(axis=0).T
        features = self.features[tests].astype(np.float32).T
        statistics = np.zeros((len(draws), len(tests)))
        for residual in self.residual.astype(np.float32):
            shuffled = residual.take(draws, mode="wrap")
            totals = shuffled @ features
            variances = 0.0 if self.pooled else np.square(shuffled, out=shuffled) @ features**2
            statistics += totals**2 / np.maximum(variances, 1 / self.n_rows)
        return statistics


def p_values(
    blocks: Sequence[Association],
    smallest: float,
    decided: Callable[[Array], Array],
    rng: np.random.Generator,
) -> Array:
    """P-values for all the blocks' tests, able to reach `smallest`.

    Draws stop once `decided(p)` is true for every test still running. The p-value reported then is the
    largest that further draws could give, so stopping early is conservative.
    """
    p = np.concatenate([block.tail for block in blocks])
    running = np.concatenate([block.needs_draws() for block in blocks])
    floor = np.concatenate([block.floor for block in blocks])
    starts = np.cumsum([0, *(len(block.tail) for block in blocks)])
    counts = np.zeros(len(p))
    most = int(np.clip(2 / smallest, MIN_DRAWS, MAX_DRAWS))
    drawn, batch = 0, 64
    while running.any():
        batch = min(batch, most - drawn)
        n_units = blocks[0].n_units
        draws = (permutations if blocks[0].sums is None else signs)(rng, batch, n_units)
        for block, start, end in zip(blocks, starts, starts[1:]):
            tests = np.flatnonzero(running[start:end])
            if len(tests):
                beaten = block.null_statistics(tests, draws) >= block.observed[tests] * (1 - 1e-4)
                tally = counts[start + tests] + np.cumsum(beaten, axis=0)
                stopped = tally[-1] >= EXCEEDANCES
                wait = np.where(stopped, (tally < EXCEEDANCES).sum(axis=0) + 1, batch + EXCEEDANCES - tally[-1])
                p[start + tests] = EXCEEDANCES / (drawn + wait)
                counts[start + tests], running[start + tests] = tally[-1], ~stopped
        drawn += batch
        if drawn == most:
            p[running] = (counts[running] + 1) / (most + 1)
            break
        if drawn * n_units >= CHEAP_CELLS and decided(np.maximum(p, floor))[running].all():
            break
        batch = min(drawn, max(64_000 // n_units, drawn // 4))
    return np.maximum(p, floor)


def has_spread(partial: Array, whole: Array) -> Array:
    """Zeroes the rows of `partial` that are only rounding error left from `whole`."""
    return partial * (row_dots(partial, partial) > 1e-12 * row_dots(whole, whole))[:, None]
