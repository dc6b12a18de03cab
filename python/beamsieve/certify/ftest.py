"""An F test that allows unequal variance, groups and few rows.

For features T that are free of the null's terms and a residual z, the statistic is |T z|² over an estimate of its
null mean. Both have Satterthwaite's degrees of freedom (Brunner, Dette and Munk, 1997), and for one feature this is
the HC2 t test of Bell and McCaffrey (2002). The variance comes from the fit that includes the features, so a few
rows with a large effect can pass. It is never less than equal variances would give, since on few rows a robust
variance can collapse.
"""

from functools import cached_property

import numpy as np
from scipy.special import chdtrc, fdtrc

from ..base.arrays import RANK, Array, row_dots, sum_by_group, whitener
from ..families.newton import Fit

TINY = 1e-300


class Null:
    """A fitted null model as least squares on rescaled rows. Arrays of features are (tests, features, rows).

    With `most_freedom`, tests of one feature are the classical ones for rows of equal variance, and a partial
    correlation counts as if it had been seen on no more degrees of freedom than that.
    """

    def __init__(self, fit: Fit, groups: Array | None, most_freedom: float | None = None) -> None:
        self.groups, self.weight, self.most_freedom = groups, fit.at.weight, most_freedom
        self.root, self.outcome = np.sqrt(self.weight), fit.outcome
        design = fit.outcome.within_strata(fit.design, self.weight) * self.root
        self.basis = whitener(design, self.weight.sum()) @ design
        residual = fit.residual / np.where(self.root > 0, self.root, np.inf)
        residual -= residual @ self.basis.T @ self.basis
        # What an exact fit leaves is rounding error, which follows the terms and is no evidence.
        is_exact = fit.outcome.quadratic and fit.at.deviance <= 1e-20 * fit.outcome.n * fit.eta.var()
        scale = 1.0 if fit.outcome.has_known_variance else np.abs(residual).max() + TINY
        self.residual = residual / scale * (not is_exact)
        self.least_variance = float(fit.outcome.has_known_variance)

    @cached_property
    def _mass(self) -> Array:
        return sum_by_group(self.weight, self.groups) + TINY

    @cached_property
    def _leverage_of_strata(self) -> Array | float:
        """A stratum that lies in one group takes nothing from that group's total."""
        if (strata := self.outcome.strata) is None:
            return 0.0
        units = np.arange(len(strata)) if self.groups is None else self.groups
        cells = np.unique(units * len(units) + strata, return_inverse=True)[1]
        shares = np.bincount(cells, self.weight)[cells] / (np.bincount(strata, self.weight)[strata] + TINY)
        return sum_by_group(self.weight * shares * (shares < 1 - RANK), self.groups) / self._mass

    @cached_property
    def _leverage_of_null(self) -> Array:
        return self._leverage(self.basis) + self._leverage_of_strata

    def _totals(self, values: Array) -> Array:
        """The part of each row of `values` that lies along each group's mean."""
        return values if self.groups is None else sum_by_group(values * self.root, self.groups) / np.sqrt(self._mass)

    def _leverage(self, basis: Array) -> Array:
        totals = self._totals(basis)
        return np.einsum("...fr,...fr->...r", totals, totals)

    def partial(self, features: Array) -> Array:
        """The features on the rescaled rows, less what the null's terms reproduce."""
        scaled = (self.outcome.within_strata(features, self.weight) * self.root).reshape(-1, len(self.root))
        return (scaled - scaled @ self.basis.T @ self.basis).reshape(features.shape)

    def alone(self, features: Array, evenly: bool = True) -> Array:
        """A p-value for each block of features of about unit size. Unless `evenly`, each counts by its variance."""
        partial = self.partial(features)
        basis = whitener(partial, self.weight.sum()) @ partial
        scores, p = self.residual @ basis.swapaxes(1, 2), np.ones(len(features))
        is_open = basis.any(axis=(1, 2))
        if evenly and self.groups is None and len(features) > 1:
            # Most tests on a wide table can be given up at a glance, which only makes them conservative.
            typical = (self.residual**2 @ self.weight).mean() / self.weight.sum()
            is_open &= (scores**2).sum(axis=(1, 2)) > typical * len(self.residual) * basis.any(axis=2).sum(axis=1)
        basis, tested = basis[is_open], (basis if evenly else partial)[is_open]
        p[is_open] = self._p_values(tested, self.residual - scores[is_open] @ basis, self._leverage(basis))
        return p

    def given_each_other(self, blocks: list[Array]) -> Array:
        """A p-value for each (features, rows) block, given all the others."""
        partial = self.partial(np.concatenate(blocks))
        is_new = row_dots(partial, partial) > RANK * self.weight.sum()  # not among the null's terms
        whiten = whitener(partial, self.weight.sum()) * is_new
        basis = whiten @ partial
        errors = (self.residual - self.residual @ basis.T @ basis)[None]
        leverage, sizes = self._leverage(basis), np.array([len(block) for block in blocks])
        p, starts = np.ones(len(blocks)), np.cumsum(sizes) - sizes
        for size in np.unique(sizes):
            duals = whiten.T[starts[sizes == size, None] + np.arange(size)]
            # What is left of each feature beyond the other blocks, in the coordinates of `basis`.
            own = (inverse := whitener(duals)).swapaxes(1, 2) @ inverse @ duals
            tested = (own.reshape(-1, len(basis)) @ basis).reshape(len(own), size, -1)
            p[sizes == size] = self._p_values(tested, errors, leverage)
        return p

    def in_pairs(self, features: Array) -> Array:
        """A p-value for the product of each two features, beyond all of them alone. Rows must be independent.

        These are score tests, with the larger of the robust and the pooled variance.
        """
        partial, squares = self.partial(features), features**2
        basis = whitener(partial, self.weight.sum()) @ partial
        spare = np.maximum(1 - self._leverage(basis) - self._leverage_of_null, RANK)
        statistic = np.zeros((len(features),) * 2)
        for residual in (self.residual - self.residual @ basis.T @ basis) * self.root:
            variances = residual**2 / spare
            pooled = (squares * self.weight) @ squares.T * (variances.sum() / self.weight.sum())
            variance = np.maximum((squares * variances) @ squares.T, pooled) + RANK**2
            statistic += ((features * residual) @ features.T) ** 2 / variance
        return np.maximum(chdtrc(len(self.residual), statistic), TINY)

    def jointly(self, features: Array) -> float:
        """The score test that a ridge fit of any number of features explains nothing (Goeman and others, 2006).

        The tail is that of a gamma distribution with the three moments that random signs would give.
        """
        partial = self.partial(features)
        # The residual has no part along the null's terms, but one with random signs does.
        typical = self._leverage(partial).sum() / max(len(self._mass) - self._leverage(self.basis).sum(), 1.0)
        tested = np.concatenate([partial, np.sqrt(typical) * self.basis])
        scores = np.concatenate([sum_by_group(tested * residual, self.groups) for residual in self.residual])
        scores /= np.abs(scores).max() + TINY
        statistic = (scores.sum(axis=1) ** 2).sum()
        scores /= np.sqrt(1 - self._leverage_of_strata)
        own = (scores**2).sum(axis=0)
        if len(scores) > len(own):
            pairs = scores.T @ scores - np.diag(own)
            variance, third = 2 * (pairs**2).sum(), 8 * (pairs @ pairs * pairs).sum()
        else:
            gram = scores @ scores.T
            variance = 2 * ((gram**2).sum() - own @ own)
            third = 8 * ((gram @ gram * gram).sum() - 3 * (gram @ scores * scores).sum(axis=0) @ own + 2 * own**2 @ own)
        if not variance > RANK * own.sum() ** 2:
            return 1.0
        excess = (statistic - own.sum()) / np.sqrt(variance)
        freedom = 8 / max(third / variance**1.5, 0.01) ** 2
        return float(chdtrc(freedom, max(freedom + excess * np.sqrt(2 * freedom), 0.0)))

    def _p_values(self, tested: Array, errors: Array, leverage: Array) -> Array:
        """`errors` (tests, outputs, rows) and `leverage` (tests, units) are those of the fit with the features."""
        outputs, count = len(self.residual), tested.shape[1]
        shares = sum_by_group(np.einsum("tfr,tfr->tr", tested, tested), self.groups)
        size = shares.sum(axis=1) + TINY
        shares /= size[:, None]
        # A unit that carries most of the features fits itself, whatever its mean does.
        spare = np.maximum(1 - np.maximum(leverage + self._leverage_of_null, shares), RANK)
        covariance = np.zeros((len(tested), count, count))
        for error in errors.swapaxes(0, 1):
            scores = sum_by_group(tested * error[:, None], self.groups)
            covariance += (scores / spare[:, None]) @ scores.swapaxes(1, 2)
        robust = np.trace(covariance, axis1=1, axis2=2) + TINY
        variance = np.maximum(robust * (self.most_freedom is None), self._pooled(tested, errors, spare, size))
        rounding = 1e-24 * size * (self.residual**2).mean() + TINY
        statistic = ((tested @ self.residual.T) ** 2).sum(axis=(1, 2)) / np.maximum(variance, rounding)
        above = outputs / np.maximum(((covariance / robust[:, None, None]) ** 2).sum(axis=(1, 2)), 1 / count)
        if self.most_freedom is None:
            below = 1 / (row_dots(shares, shares / spare) + RANK)
        else:
            below = np.minimum(spare.sum(axis=1), self.most_freedom)
            statistic *= below / spare.sum(axis=1)
        return np.maximum(fdtrc(above, below, statistic), TINY)

    def _pooled(self, tested: Array, errors: Array, spare: Array, size: Array) -> Array:
        """The null mean of |T z|² if rows have one variance, and one correlation within groups."""
        means = self._totals(errors)
        between = (means**2).sum(axis=1) @ self._mass / (spare @ self._mass)
        if self.groups is None:
            return size * np.maximum(between, self.least_variance * len(self.residual))
        codes = np.unique(self.groups, return_inverse=True)[1]
        left = errors - (means / np.sqrt(self._mass))[..., codes] * self.root
        within = (left**2).sum(axis=1) @ self.weight / (self.weight @ (1 - self.weight / self._mass[codes]) + 1e-9)
        along = (self._totals(tested) ** 2).sum(axis=(1, 2))
        return along * np.maximum(between, self.least_variance * len(self.residual)) + (size - along) * within
