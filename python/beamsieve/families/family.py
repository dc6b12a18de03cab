"""Everything about a family but its likelihood: its target, link, labels, metrics, residuals and export."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from ..base.arrays import Array
from ..errors import InputError, LimitError
from .outcome import Outcome

NUMBER, CLASSES, SURVIVAL, TRIALS = "number", "classes", "survival", "trials"  # the kinds of target
CRITERIA = ("aic", "aicc", "bic")


class Family:
    """A module in this folder adds a family by assigning an instance of a subclass to `FAMILY`."""

    name: str
    likelihood: type[Outcome]
    target = NUMBER
    is_default = False  # for its kind of target
    r_family: tuple[str, str] | None = None  # R's family function and its link, if it has one
    is_ordered = False  # its classes have an order
    is_non_negative = is_positive = False  # what a numeric target must be
    takes_exposure = False

    # How formulas are scored. A family without metrics scores none.
    metrics: tuple[str, ...] = ()
    outer_metric = ""
    settled_range = 100.0  # without a maximum, R still reaches our deviance if the linear predictor spans less

    # How an equation is shown. `{target}` is the target's name, and `{label}` the class of an output.
    left_side: str
    latex_left_side: str
    effect_scale: str
    ratio = ""  # what the exponential of an effect is called, if it has a meaning
    fit_measure = "Pseudo-R²"

    # What `mean` gives, in words and as code on `linear`.
    returns = "the expected value"
    python_mean = r_mean = "linear"

    residual_kinds: tuple[str, ...] = ("response", "deviance", "pearson", "working")

    nuisance: tuple[float, ...] = ()  # of one fit, as `Outcome.nuisance` gives them
    nuisance_name = ""

    @property
    def has_intercept(self) -> bool:
        return self.likelihood.has_intercept

    def given(self, nuisance: Sequence[float]) -> "Family":
        """The family of a fit with those nuisance parameters."""
        if not nuisance:
            return self
        family = copy(self)
        family.nuisance = tuple(map(float, nuisance))
        return family

    def named_nuisance(self, classes: Array | None) -> dict[str, float]:
        return dict(zip([self.nuisance_name], self.nuisance))

    def likelihood_of(self, y: Array, weight: Array | None = None, offset: Array | None = None) -> Outcome:
        """The likelihood of any rows, unchecked, with whatever nuisance parameters the family was `given`."""
        return self.likelihood(y, weight, offset)

    def observed(self, y: Array) -> Array:
        """What `mean` predicts."""
        return y

    def kinds(self, y: Array) -> Array | None:
        """What folds should share evenly: classes, or events."""
        return y[:, 1] if self.target == SURVIVAL else y if self.target == CLASSES else None

    def takes_classes(self, n_classes: int) -> bool:
        return False

    def output_labels(self, classes: Array | None) -> list[str]:
        """The class that each output of the equation concerns."""
        return [""]

    def unfit_values(self, y: Array) -> str:
        """The values in `y` that the likelihood cannot have, in words, or "" if there are none."""
        if self.is_positive and y.min() <= 0:
            return "values that are not positive"
        return "negative values" if self.is_non_negative and y.min() < 0 else ""

    def outcome(self, y: Array, weight: Array | None, offset: Array | None) -> Outcome:
        """The likelihood of a training target: numbers, codes of classes from 0, or times and events."""
        if y.min() == y.max() and (offset is None or not y.any()):
            raise InputError(
                lambda say: f"{say.name('y')} is constant (every value is {y[0]:g}), so there is nothing to explain.",
                "y",
            )
        if unfit := self.unfit_values(y):
            raise InputError(lambda say: f'{say.name("y")} has {unfit}, which `family` "{self.name}" cannot fit.', "y")
        if not 1e-100 < np.abs(y).max() < 1e100:
            raise LimitError(
                lambda say: f"The magnitude of {say.name('y')} is outside the limits of 1e-100 and 1e100. Rescale it.",
                "y",
            )
        return self.likelihood(y, weight, offset)

    def mean(self, linear: Array) -> Array:
        """The inverse link of (outputs, rows) values."""
        return linear[0]

    def response(self, linear: Array) -> Array:
        """What a model predicts: by default the mean, and for classes (rows, classes) probabilities."""
        return self.mean(linear)

    def variance(self, mean: Array) -> Array:
        """Up to the dispersion."""
        raise NotImplementedError

    def mean_slope(self, mean: Array) -> Array:
        """The slope of the mean in the linear predictor. Override this unless the link is canonical."""
        return self.variance(mean)

    def row_deviances(self, y: Array, mean: Array) -> Array:
        raise NotImplementedError

    def residuals(self, kind: str, linear: Array, y: Array, weight: Array) -> Array:
        """As R's `glm` gives them. `linear` includes any offset."""
        mean = self.mean(linear)
        if kind == "deviance":
            return np.sign(y - mean) * np.sqrt(np.maximum(self.row_deviances(y, mean), 0) * weight)
        if kind == "pearson":
            return (y - mean) * np.sqrt(weight / self.variance(mean))
        return (y - mean) / self.mean_slope(mean) if kind == "working" else y - mean


class LogLinkedFamily(Family):
    is_non_negative = takes_exposure = True
    metrics, outer_metric = (*CRITERIA, "deviance", "rmse"), "deviance"
    left_side, latex_left_side = "log E[{target}]", r"\log \mathrm{{E}}[{target}]"
    effect_scale, ratio = "log rate", "rate ratio"
    python_mean, r_mean = "np.exp(linear)", "exp(linear)"

    def mean(self, linear: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(linear[0])

    def mean_slope(self, mean: Array) -> Array:
        return mean
