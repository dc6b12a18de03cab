"""Fits every candidate on one training set and measures it."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrs, dpstrf

from ..base.arrays import Array, is_novel
from ..families.cox import staggered
from ..families.family import CRITERIA, SURVIVAL
from ..families.newton import fit_model
from ..families.outcome import Outcome
from .design import Design, Plan, is_strata
from .evaluation.vectors import TermError
from .problem import Problem

# A column that keeps less than this share of its variance after the others is aliased.
ALIASED = 1e-12
# `lm` drops a column that keeps under 1e-7 of its uncentred size, and `glm` one under 1e-11.
KEPT_BY_LM, DROPPED_BY_ALL = 2e-7, 1e-12


class Fold:
    """One training set, and the rows to test on if the metric needs any."""

    def __init__(self, problem: Problem, plans: Sequence[Plan], train: Array, test: Array | None) -> None:
        assert problem.y is not None
        self.y, self.family, self.train, self.test = problem.y, problem.family, train, test
        if not self.family.has_intercept:
            # As in R, factors are still coded as if there were one.
            plans = [own._replace(has_intercept=True) for own in plans]
        self.plans = plans
        self.design = Design(plans, problem.columns, problem.n, train, drops_levels=self.family.target != SURVIVAL)
        self.testing = None if test is None else self.design.values[:, test]
        self.least_spread = float(self.design.spreads.min())
        self._outcomes: dict[tuple, Outcome] = {}
        self._has_no_strata = not any(map(is_strata, {label for own in plans for term in own.terms for label in term}))
        self._moments: dict[tuple[tuple[str, ...], bool], tuple[float, Array, Array]] = {}

    def outcome(self, own: Plan, part: str = "train") -> Outcome:
        if (key := (own.offsets, () if self._has_no_strata else own.strata, part)) not in self._outcomes:
            self._outcomes[key] = self.family.likelihood_of(*self._rows(own, part))
        return self._outcomes[key]

    def _rows(self, own: Plan, part: str) -> tuple[Array, None, Array]:
        """The target, weights and offset."""
        y, offset = self.y, np.zeros(len(self.y))
        for label in own.offsets:
            if len(values := self.design.variable(label).values) > 1:
                raise TermError(f"{label} has several columns")
            offset = offset + values[0]
        for label in own.strata:
            if self.family.target != SURVIVAL:
                raise TermError("strata() goes with a Surv() response")
            y = staggered(y, self.design.variable(label).values)
        rows = {"train": self.train, "test": self.test, "all": slice(None)}[part]
        return y[rows], None, offset[rows]

    def _fit(self, own: Plan, members: Array) -> tuple[Array, Array, float]:
        """The members that are not aliased, their coefficients, and the deviance."""
        outcome, values = self.outcome(own), self.design.training
        if not len(members):
            return members, np.empty(0), outcome.expand(np.zeros((1, outcome.n))).deviance
        factor, order, rank, _ = dpstrf(self.design.gram(members), tol=ALIASED * outcome.n)
        if rank >= outcome.n or not rank:
            raise TermError("it has as many coefficients as there are rows" if rank else "its columns are all zero")
        members = members[order - 1]
        if rank < len(members) or factor[-1, -1] * self.least_spread < 10 * KEPT_BY_LM * np.sqrt(outcome.n):
            self._check_aliasing(members[:rank], members[rank:])
        members = members[:rank]
        if not self._has_no_strata and own.strata:
            members = self._within_strata(outcome, np.sort(members))
        if not outcome.quadratic:
            members = np.sort(members)
            start = None if own.has_intercept else np.zeros((1, rank))
            fit = fit_model(outcome, values[members], start=start, ridge=0.0, tolerance=1e-10, max_steps=50)
            if not fit.converged or (np.ptp(fit.eta) > self.family.settled_range and fit.unbounded().any()):
                raise TermError("the fit did not converge; its terms may separate the outcomes")
            if not (is_informative := outcome.informative()).all():
                self._check_rank(values[members][:, is_informative])
            return members, fit.coef[0], fit.at.deviance

        if (key := (own.offsets, own.has_intercept)) not in self._moments:
            mean = outcome.start() * own.has_intercept
            centred = outcome.y - outcome.offset - mean
            self._moments[key] = mean, centred, np.append(values @ centred, centred @ centred)
        mean, centred, moments = self._moments[key]
        coef = dpotrs(factor[:rank, :rank], moments[members])[0]
        rss = moments[-1] - coef @ moments[members]
        if rss < 1e-4 * moments[-1]:
            # The subtraction has lost too many digits.
            rss = ((centred - coef @ values[members]) ** 2).sum()
        return members, coef if self.test is None else coef + mean * (members == 0), float(rss)

    def _within_strata(self, outcome: Outcome, members: Array) -> Array:
        """The intercept, and the members that are not aliased once each stratum has its own level."""
        values = outcome.within_strata(self.design.training[members[1:]], outcome.weight)
        return members[np.append(True, is_novel(values * (np.abs(values).max(axis=1, initial=0) > 1e-9)[:, None]))]

    @staticmethod
    def _check_rank(values: Array) -> None:
        if dpstrf(values @ values.T, tol=ALIASED * values.shape[1])[2] < len(values):
            raise TermError("some of its columns vary only among rows censored before the first event")

    def _check_aliasing(self, kept: Array, dropped: Array) -> None:
        """Between aliased and distinct, R's answer depends on its tolerance and on rounding."""
        values, spreads = self.design.training, self.design.spreads
        basis, triangle = np.linalg.qr(values[kept].T)
        own = 1 / np.linalg.norm(np.linalg.inv(triangle), axis=1) * spreads[kept]
        left = np.linalg.norm(values[dropped] - values[dropped] @ basis @ basis.T, axis=1) * spreads[dropped]
        size = np.sqrt(len(basis))
        if (left > DROPPED_BY_ALL * size).any() or (self.family.likelihood.quadratic and own.min() < KEPT_BY_LM * size):
            raise TermError("its columns are nearly collinear; centre them, or use poly()")

    def measure(self, index: int, metric: str) -> tuple[float, float] | str:
        """A candidate's total and the count that it is to be divided by, or why it failed."""
        own, members = self.plans[index], self.design.members[index]
        if isinstance(members, str):
            return members
        if (own.response,) in own.terms:
            return "the response is also one of its terms"
        try:
            members, coef, deviance = self._fit(own, members)
            if metric in CRITERIA:
                return self._criterion(metric, self.outcome(own), deviance, len(members)), 1.0
            return self._held_out(metric, own, members, coef, deviance)
        except TermError as error:
            return str(error)

    def _criterion(self, metric: str, outcome: Outcome, deviance: float, n_coefficients: int) -> float:
        misfit, n_parameters, n = outcome.criterion_parts(deviance, n_coefficients)
        if misfit == np.inf:
            raise TermError(f"the response has no {self.family.name} likelihood; use a cross-validated `metric`")
        if metric == "aicc" and n <= n_parameters + 1:
            raise TermError(f"AICc needs more than {n_parameters + 1} observations for {n_parameters} parameters")
        rate = 2 if metric == "aic" else np.log(n) if metric == "bic" else 2 * n / (n - n_parameters - 1)
        return float(misfit + rate * n_parameters)

    def _held_out(self, metric: str, own: Plan, members: Array, coef: Array, deviance: float) -> tuple[float, float]:
        assert self.testing is not None
        outcome, eta = self.outcome(own, "test"), coef @ self.testing[members]
        linear = eta + outcome.offset
        if metric == "deviance" and not outcome.is_sum_over_rows:
            # What the held-out rows add to the whole partial likelihood (Verweij and van Houwelingen, 1993).
            whole = self.outcome(own, "all").expand((coef @ self.design.values[members])[None])
            return whole.deviance - deviance, outcome.n
        if metric == "deviance":
            if self.family.nuisance_name:
                trained = self.outcome(own).nuisance((coef @ self.design.training[members])[None])
                if self.family.is_ordered and len(trained) < self.y.max():
                    raise TermError("a fold's training rows lack the highest class")
                outcome = self.family.given(trained).likelihood_of(*self._rows(own, "test"))
            return outcome.expand(eta[None]).deviance, outcome.n
        if metric in ("rmse", "brier"):
            return float(((self.family.observed(outcome.y) - self.family.mean(linear[None])) ** 2).sum()), outcome.n
        # Ranks are compared within a fold only, because different folds have different models.
        agreement = outcome.agreement(linear)
        return (0.0, 0.0) if np.isnan(agreement) else (agreement, 1.0)
