"""Ordered classes, by proportional odds: logit P(y > k) is the equation less the k-th cutpoint."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from ..base.arrays import Array
from .family import CRITERIA
from .multinomial import MultinomialFamily
from .newton import solve
from .outcome import Expansion, Outcome
from .ranks import concordance

BEYOND = 40.0  # how far out the cutpoint of an absent first or last class is put


class _Cut(NamedTuple):
    """The likelihood at some cutpoints, for the classes that the rows have."""

    cuts: Array
    gain: float
    above: Array  # each row's chance of a higher class than its own
    below: Array


class Ordinal(Outcome):
    """`y` holds codes from 0. Unless `cuts` are given, they are profiled out at every linear predictor."""

    has_known_variance = True
    has_intercept = is_canonical = False
    trial_ridge = 0.02

    def __init__(
        self, y: Array, weight: Array | None, offset: Array | None, n_classes: int, cuts: Array | None = None
    ) -> None:
        super().__init__(y, weight, offset)
        self.n_classes, self._given = n_classes, cuts
        self._present = np.unique(y).astype(int) if cuts is None else np.arange(n_classes)
        self._codes = np.searchsorted(self._present, y)
        self._mass = self._by_class(1.0)

    def _like(self, y: Array, weight: Array, offset: Array) -> Outcome:
        return Ordinal(y, weight, offset, self.n_classes, self._given)

    def _by_class(self, values: Array | float) -> Array:
        return np.bincount(self._codes, self.weight * values, len(self._present))

    def _at(self, cuts: Array, linear: Array) -> _Cut:
        edges = np.concatenate([[-np.inf], cuts, [np.inf]])
        upper, lower = edges[1:][self._codes] - linear, edges[self._codes] - linear
        widths = np.log(-np.expm1(edges[:-1] - edges[1:]), where=self._mass > 0, out=np.zeros(len(self._mass)))
        gain = self.weight @ (log_expit(upper) + log_expit(-lower)) + self._mass @ widths
        return _Cut(cuts, float(gain), expit(-upper), expit(lower))

    def _in_cuts(self, at: _Cut) -> tuple[Array, Array, Array]:
        """The score and the information of the cutpoints, and how much each class's width pushes them apart."""
        push = np.concatenate([[0.0], 1 / np.expm1(np.diff(at.cuts)), [0.0]])
        force, stiffness = self._mass * push, self._mass * push * (1 + push)
        score = (self._by_class(at.above) + force)[:-1] - (self._by_class(at.below) + force)[1:]
        upper, lower = (self._by_class(side * (1 - side)) + stiffness for side in (at.above, at.below))
        information = np.diag(upper[:-1] + lower[1:] + 1e-12)
        information.flat[1 :: len(score) + 1] = information.flat[len(score) :: len(score) + 1] = -stiffness[1:-1]
        return score, information, push

    def _likeliest(self, linear: Array) -> _Cut:
        if self._given is not None:
            return self._at(self._given, linear)
        centre = self.weight @ linear / self.n
        spread = np.sqrt(1 + 0.35 * self.weight @ (linear - centre) ** 2 / self.n)
        at = self._at(centre + spread * logit(self._mass.cumsum()[:-1] / self.n), linear)
        for _ in range(40 if len(at.cuts) else 0):
            score, information, _ = self._in_cuts(at)
            step = solve(information, score)
            step *= min(1.0, 5 * spread / (np.abs(step).max() + 1e-300))
            for share in 0.5 ** np.arange(30):
                if (trial := self._at(at.cuts + share * step, linear)).gain >= at.gain - 1e-12 * abs(at.gain):
                    break
            else:
                break
            at = trial
            if step @ score < 1e-5:
                break
        return at

    def _loadings(self, design: Array, at: _Cut) -> tuple[Array, Array]:
        """The information that the coefficients share with the cutpoints, and how the cutpoints follow them."""
        upper, lower = (
            np.array([self._by_class(row) for row in design * (side * (1 - side))]) for side in (at.above, at.below)
        )
        shared = upper[:, :-1] + lower[:, 1:]
        if self._given is not None or not len(at.cuts):
            return shared, np.zeros(shared.shape)
        return shared, solve(self._in_cuts(at)[1], shared.T).T

    def expand(self, eta: Array) -> Expansion:
        at = self._likeliest(linear := eta[0] + self.offset)
        shares = np.diff(expit(at.cuts[:, None] - linear), axis=0, prepend=0, append=1)

        def information(design: Array) -> Array:
            curvature = self.weight * (at.above * (1 - at.above) + at.below * (1 - at.below))
            shared, loadings = self._loadings(design, at)
            matrix = (design * curvature) @ design.T - loadings @ shared.T
            # The cutpoints follow the intercept, so pin it.
            matrix[0, 0] += self.n * (self._given is None)
            return matrix

        expected = self.weight * (1 - (shares * shares * shares).sum(axis=0)) / 3 + 1e-12
        return Expansion(-2 * at.gain, (self.weight * (at.below - at.above))[None], expected, information)

    def influence(self, design: Array, eta: Array, at: Expansion) -> Array:
        """Each row's score, with what it does through the cutpoints."""
        own = self._likeliest(eta[0] + self.offset)
        loadings, push = np.pad(self._loadings(design, own)[1], ((0, 0), (1, 1))), self._in_cuts(own)[2][self._codes]
        moved = loadings[:, self._codes + 1] * (own.above + push) - loadings[:, self._codes] * (own.below + push)
        return design * at.score + self.weight * moved

    def nuisance(self, eta: Array) -> tuple[float, ...]:
        cuts = self._likeliest(linear := eta[0] + self.offset).cuts
        edges = np.concatenate([[linear.min() - BEYOND], cuts, [linear.max() + BEYOND]])
        return tuple(edges[np.searchsorted(self._present, np.arange(self.n_classes - 1), side="right")].tolist())

    @property
    def n_effective(self) -> int:
        # Whitehead (1993), on the scale on which two even classes count for half their rows.
        return int(self.n * (1 - ((self._mass / self.n) ** 3).sum()) * 2 / 3)

    def criterion_parts(self, deviance: float, n_coefficients: int) -> tuple[float, int, int]:
        return deviance, n_coefficients + len(self._present) - 2, self.n

    def agreement(self, linear: Array) -> float:
        return concordance(-self.y, np.ones(self.n), linear)


class OrdinalFamily(MultinomialFamily):
    name, likelihood, is_default, is_ordered = "ordinal", Ordinal, False, True
    metrics, outer_metric = (*CRITERIA, "deviance", "concordance"), "concordance"
    settled_range = 18.0
    left_side = "logit P({target} > k) + cut(k)"
    latex_left_side = r"\mathrm{{logit}}\, P({target} > k) + \mathrm{{cut}}(k)"
    effect_scale, nuisance_name = "log odds of a higher class", "cut"

    @property
    def python_mean(self) -> str:  # type: ignore[override]
        below = f"np.exp(-np.logaddexp(0, linear[:, None] - np.array({list(self.nuisance)})))"
        return f"np.diff({below}, axis=1, prepend=0, append=1)"

    @property
    def r_mean(self) -> str:  # type: ignore[override]
        cuts = ", ".join(map(repr, self.nuisance))
        return f'below <- 1 / (1 + exp(outer(linear, c({cuts}), "-")))\n  cbind(below, 1) - cbind(0, below)'

    def output_labels(self, classes: Array | None) -> list[str]:
        return [""]

    def named_nuisance(self, classes: Array | None) -> dict[str, float]:
        assert classes is not None
        return {f"{low}|{high}": cut for (low, high), cut in zip(pairwise(classes), self.nuisance)}

    def outcome(self, y: Array, weight: Array | None, offset: Array | None) -> Outcome:
        return self.likelihood_of(y, weight, offset)

    def likelihood_of(self, y: Array, weight: Array | None = None, offset: Array | None = None) -> Outcome:
        if self.nuisance:
            return Ordinal(y, weight, offset, len(self.nuisance) + 1, np.array(self.nuisance))
        return Ordinal(y, weight, offset, int(y.max()) + 1)

    def mean(self, linear: Array) -> Array:
        return np.diff(expit(np.array(self.nuisance) - linear[0][:, None]), axis=1, prepend=0, append=1)


FAMILY = OrdinalFamily()
