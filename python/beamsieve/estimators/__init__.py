"""The scikit-learn estimators. They check input, call the pipeline and hand back its model."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.metrics import r2_score

from ..base import checks
from ..base.arrays import Array
from ..base.help import documented
from ..errors import InputError, listing
from ..families.cox import survival_concordance
from ..families.family import CLASSES, NUMBER, SURVIVAL, Family
from ..families.registry import FAMILIES, REGRESSIONS, default_family
from ..fit.option_help import numpydoc_options
from ..output import storage
from ..output.intervals import interval
from ..table.containers import refuse_misaligned
from ..table.read import as_numbers
from ..table.targets import class_codes, guess_family, plain_target, read_strata, survival_target, with_strata
from .shared import ATTRIBUTES, CertificationResult, EquationEstimator

__all__ = [
    "BeamFeatClassifier",
    "BeamFeatRegressor",
    "BeamFeatSurvival",
    "BeamFeatTransformer",
    "CertificationResult",
    "load",
]

_PROCEDURE = "Columns are certified at a stated false discovery rate, and their forms then chosen, on all the rows."
_HELP = {"procedure": _PROCEDURE, "options": numpydoc_options(), "attributes": ATTRIBUTES}


@documented(**_HELP, families=listing(REGRESSIONS, mark='"'))
@dataclass(repr=False, eq=False, kw_only=True)
class BeamFeatRegressor(RegressorMixin, EquationEstimator):
    """Finds a short, certified equation for a measurement, a count or a proportion.

    $procedure

    Parameters
    ----------
    $options
    family : str, default="gaussian"
        The likelihood: $families. Counts and "gamma" have a log link, and "binomial" is for events out of trials.

    Attributes
    ----------
    $attributes

    Examples
    --------
    $regressor
    >>> model.formulas()
    ['(x0 * x1)']
    """

    family: str = default_family(NUMBER).name

    def _family(self, y: Any) -> Family:
        return REGRESSIONS[checks.choice("family", self.family, REGRESSIONS)]

    @documented()
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        exposure: Any = None,
        offset: Any = None,
    ) -> "BeamFeatRegressor":
        """Search, test and fit.

        Parameters
        ----------
        $X
        $numeric_y
        $sample_weight
        $groups
        $exposure
        $offset

        Returns
        -------
        $self

        Examples
        --------
        $data
        >>> bs.BeamFeatRegressor().fit(X, y, groups=np.arange(200) // 4).fdr_controlled_
        True
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, offset=offset, exposure=exposure)

    @documented()
    def predict(self, X: Any, *, exposure: Any = None, offset: Any = None) -> Array:
        """Expected values.

        Parameters
        ----------
        $new_X
        $exposure
        $offset

        Returns
        -------
        ndarray of shape (rows,)
            NaN outside a term's domain. Without `exposure`, a model of counts gives the rate per unit of it.

        Examples
        --------
        $regressor
        >>> model.predict([[2, 3, 4]]).round(6).tolist()
        [12.0]
        """
        return self._model.response(self._linear(X, offset, exposure))

    @documented()
    def predict_interval(
        self,
        X: Any,
        kind: str = "prediction",
        level: float = 0.95,
        *,
        sample_weight: Any = None,
        exposure: Any = None,
        offset: Any = None,
    ) -> pd.DataFrame:
        """Expected values with intervals, which assume that the equation's form is the true one.

        Parameters
        ----------
        $new_X
        kind : {"prediction", "confidence"}, default="prediction"
            An interval for a new measurement, or for its mean. Counts have only the second.
        level : float, default=0.95
            The share of such intervals that should cover.
        sample_weight : vector, optional
            The weights of the new rows, which a prediction interval needs if the fit had weights.
        $exposure
        $offset

        Returns
        -------
        DataFrame of shape (rows, 3)
            `estimate`, as from `predict`, and `low` and `high`.

        Examples
        --------
        $law
        >>> model.predict_interval([[0.3]]).columns.tolist()
        ['estimate', 'low', 'high']
        """
        refuse_misaligned(X=X, sample_weight=sample_weight, offset=offset, exposure=exposure)
        model = self._model
        linear = model.linear(model.values_on(table := model.replayed(X, type(self).__name__)), offset, exposure)
        sides = (linear[0], *interval(model, table, linear, kind, level, sample_weight))
        found = {name: model.response(side[None]) for name, side in zip(("estimate", "low", "high"), sides)}
        return pd.DataFrame(found, X.index if isinstance(X, pd.DataFrame) else None)

    @documented()
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None, offset: Any = None) -> float:
        """R² on the given rows. A model fitted with `exposure` or `offset` needs it here too.

        Parameters
        ----------
        $new_X
        $numeric_y
        $sample_weight
        $exposure
        $offset

        Returns
        -------
        float
            The share of the variance of `y` that the predictions explain.

        Examples
        --------
        $regressor
        >>> round(model.score(X, y), 6)
        1.0
        """
        if self._model.offset_name and exposure is None and offset is None:
            name = self._model.offset_name
            raise InputError(
                f"The model was fitted with `{name}`, so `score` needs it too. In cross-validation, enable "
                f"metadata routing and use `set_fit_request({name}=True).set_score_request({name}=True)`.",
                name,
            )
        predicted = self.predict(X, exposure=exposure, offset=offset)
        observed = self._model.family.observed(plain_target(self._model.family, y))
        observed, predicted, weight = self._scored(X, y, sample_weight, observed, predicted)
        return float(r2_score(observed, predicted, sample_weight=weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.family in list(REGRESSIONS):
            tags.target_tags.positive_only = bool(REGRESSIONS[self.family].unfit_values(np.array([-1])))
        return tags


@documented(**_HELP)
@dataclass(repr=False, eq=False, kw_only=True)
class BeamFeatClassifier(ClassifierMixin, EquationEstimator):
    """Finds a short, certified logistic, multinomial or proportional-odds equation.

    $procedure

    Parameters
    ----------
    $options
    family : {"auto", "ordinal"}, default="auto"
        "auto" is binomial for two classes and multinomial for more. "ordinal" is proportional odds, for whole numbers
        or an ordered categorical.

    Attributes
    ----------
    classes_ : ndarray
        The labels: sorted, or if they are ordinal the lowest first.
    $attributes

    Examples
    --------
    $classifier
    >>> model.equation()
    'logit P(y = well) = ...*(x0 * x1) ...'
    """

    family: str = "auto"

    def _family(self, y: Any) -> Family:
        name = checks.choice("family", self.family, ["auto", *(key for key in FAMILIES if FAMILIES[key].is_ordered)])
        return FAMILIES.get(name) or default_family(CLASSES)

    @documented()
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, offset: Any = None
    ) -> "BeamFeatClassifier":
        """Search, test and fit.

        Parameters
        ----------
        $X
        $class_y
        $sample_weight
        $groups
        $offset

        Returns
        -------
        $self

        Examples
        --------
        $classifier
        >>> model.classes_.tolist()
        ['sick', 'well']
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, offset=offset)

    @documented()
    def decision_function(self, X: Any, *, offset: Any = None) -> Array:
        """The value of the equation.

        Parameters
        ----------
        $new_X
        $offset

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            The log odds of `classes_[1]`, a score for each of three or more classes, or one score for ordinal ones.

        Examples
        --------
        $classifier
        >>> (model.decision_function([[1, 1, 3], [5, 5, 3]]) > 0).tolist()
        [True, False]
        """
        linear = self._linear(X, offset)
        return linear[0] if len(linear) == 1 else linear.T

    @documented()
    def predict_proba(self, X: Any, *, offset: Any = None) -> Array:
        """Class probabilities.

        Parameters
        ----------
        $new_X
        $offset

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`. Outside its domain, a term takes its training mean.

        Examples
        --------
        $classifier
        >>> model.predict_proba([[5, 5, 3]]).round(1).tolist()
        [[1.0, 0.0]]
        """
        return self._model.response(self._linear(X, offset))

    @documented()
    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """The likeliest class of each row.

        Parameters
        ----------
        $new_X
        $offset

        Returns
        -------
        ndarray of shape (rows,)
            Labels, as `y` had them.

        Examples
        --------
        $classifier
        >>> model.predict([[1, 1, 3], [5, 5, 3]]).tolist()
        ['well', 'sick']
        """
        likeliest = self.predict_proba(X, offset=offset).argmax(axis=1)
        return self.classes_[likeliest]

    @documented()
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Accuracy on the given rows.

        Parameters
        ----------
        $new_X
        $class_y
        $sample_weight
        $offset

        Returns
        -------
        float
            The share of rows whose likeliest class is the right one.

        Examples
        --------
        $classifier
        >>> model.score(X, labels) > 0.8
        True
        """
        likeliest = self.predict_proba(X, offset=offset).argmax(axis=1)
        observed, likeliest, weight = self._scored(X, y, sample_weight, class_codes(self.classes_, y), likeliest)
        return float(np.average(observed == likeliest, weights=weight))


@documented(**_HELP)
class BeamFeatSurvival(EquationEstimator):
    """Finds a short, certified Cox equation for censored times, with any strata or delayed entry.

    $procedure

    Parameters
    ----------
    $options

    Attributes
    ----------
    $attributes

    Examples
    --------
    $survival
    >>> model.equation()
    'log relative hazard = ...*(x0 * x1) ...'
    """

    def _family(self, y: Any) -> Family:
        return default_family(SURVIVAL)

    @documented()
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, offset: Any = None, strata: Any = None
    ) -> "BeamFeatSurvival":
        """Search, test and fit.

        Parameters
        ----------
        $X
        $survival_y
        $sample_weight
        $groups
        $offset
        $strata

        Returns
        -------
        $self

        Examples
        --------
        $survival
        >>> model.formulas()
        ['(x0 * x1)']
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, offset=offset, strata=strata)

    @documented()
    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """Risk scores.

        Parameters
        ----------
        $new_X
        $offset

        Returns
        -------
        ndarray of shape (rows,)
            The log relative hazard, higher for earlier failure.

        Examples
        --------
        $survival
        >>> model.predict([[1, 1, 3], [5, 5, 3]]).argmax().item()
        1
        """
        return self._linear(X, offset)[0]

    @documented()
    def predict_survival(self, X: Any, times: Any = None, *, offset: Any = None, strata: Any = None) -> pd.DataFrame:
        """Survival curves.

        Parameters
        ----------
        $new_X
        times : vector, optional
            By default, the event times of the training rows.
        $offset
        $strata

        Returns
        -------
        DataFrame of shape (rows, times)
            The probability of outlasting each time.

        Examples
        --------
        $survival
        >>> model.predict_survival([[5, 5, 3]], times=[0, 1]).round(2).values.tolist()
        [[1.0, 0.0]]
        """
        times = self._model.event_times if times is None else np.atleast_1d(times)
        times = as_numbers("times", times, len(times))
        if np.isnan(times).any():
            raise InputError("`times` has missing values.", "times")
        index = X.index if isinstance(X, pd.DataFrame) else None
        refuse_misaligned(X=X, strata=strata)
        return pd.DataFrame(self._model.survival(self._linear(X, offset), times, strata), index, times, copy=False)

    @documented()
    def predict_time(
        self, X: Any, horizon: float | None = None, *, offset: Any = None, strata: Any = None
    ) -> np.ndarray:
        """The restricted mean survival time: the area under each row's survival curve.

        Parameters
        ----------
        $new_X
        horizon : float, optional
            Where the area ends; by default at the last event of the training rows. Beyond that, curves stay level.
        $offset
        $strata

        Returns
        -------
        ndarray of shape (rows,)

        Examples
        --------
        $survival
        >>> low_risk, high_risk = model.predict_time([[1, 1, 3], [5, 5, 3]])
        >>> bool(low_risk > high_risk)
        True
        """
        if horizon is not None:
            horizon = checks.non_negative("horizon", horizon)
        refuse_misaligned(X=X, strata=strata)
        return self._model.mean_time(self._linear(X, offset), horizon, strata)

    @documented()
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, strata: Any = None) -> float:
        """Harrell's concordance, over the rows that have an outcome and a risk score, within any `strata`.

        Parameters
        ----------
        $new_X
        $survival_y
        $sample_weight
        $offset
        $strata

        Returns
        -------
        float
            The share of comparable pairs in which the higher risk fails first.

        Examples
        --------
        $survival
        >>> model.score(X, outcome) > 0.7
        True
        """
        risk = self.predict(X, offset=offset)
        outcome = survival_target(y)
        if strata is not None:
            refuse_misaligned(X=X, strata=strata)
            outcome = with_strata(self._model.family, outcome, read_strata(strata, len(outcome)).codes)
        outcome, risk, weight = self._scored(X, y, sample_weight, outcome, risk)
        known = ~np.isnan(risk)
        return survival_concordance(outcome[known], risk[known], weight[known])


@documented(**_HELP)
@dataclass(repr=False, eq=False, kw_only=True)
class BeamFeatTransformer(TransformerMixin, EquationEstimator):
    """Turns a table into the values of a short, certified equation's terms.

    $procedure

    Parameters
    ----------
    $options
    problem_type : {"auto", "regression", "classification"}, default="auto"
        "auto" takes `y` for classes if it is not numeric, has two values, or is integers with at most ten
        values.

    Attributes
    ----------
    $attributes

    Examples
    --------
    $transformer
    >>> model.transform([[2, 3, 4]]).tolist()
    [[6.0]]
    """

    problem_type: str = "auto"

    def _family(self, y: Any) -> Family:
        kind = checks.choice("problem_type", self.problem_type, ("auto", "regression", "classification"))
        if kind == "auto" and y is not None:
            return guess_family(y)
        return default_family(CLASSES if kind == "classification" else NUMBER)

    @documented()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> "BeamFeatTransformer":
        """Search, test and fit.

        Parameters
        ----------
        $X
        y : vector
            Measurements or class labels. It cannot be left out.
        $sample_weight
        $groups

        Returns
        -------
        $self

        Examples
        --------
        $transformer
        >>> model.formulas()
        ['(x0 * x1)']
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups)

    @documented()
    def transform(self, X: Any) -> Array:
        """The values of the printed terms.

        Parameters
        ----------
        $new_X

        Returns
        -------
        ndarray of shape (rows, terms)
            One column of ones if there are no terms.

        Examples
        --------
        $transformer
        >>> model.transform(X).shape
        (200, 1)
        """
        values = self._model.term_values(X, type(self).__name__)
        return values.T if len(values) else np.ones((values.shape[1], 1))

    @documented()
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `transform` gives.

        Parameters
        ----------
        input_features : sequence of str, optional
            Names for the columns of `fit`, which must be their own if they had any.

        Returns
        -------
        ndarray of str
            The terms, or "intercept" if there are none.

        Examples
        --------
        $transformer
        >>> model.get_feature_names_out(["width", "height", "depth"]).tolist()
        ['(width * height)']
        """
        formulas = self.formulas()
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise InputError(
                    f"`input_features` should have length equal to {self.n_features_in_}.", "input_features"
                )
            if list(input_features) != list(getattr(self, "feature_names_in_", input_features)):
                raise InputError("input_features is not equal to feature_names_in_.", "input_features")
            formulas = self._model.formulas_named(input_features)
        return np.array(formulas or ["intercept"], dtype=object)


@documented()
def load(path: str | PathLike) -> EquationEstimator:
    """Read a saved model. No code in the file is run.

    Parameters
    ----------
    path : str or path
        A file that `save`, or R's `save_model()`, wrote in this or any earlier release.

    Returns
    -------
    estimator
        A fitted estimator of the kind that was saved.

    Examples
    --------
    $regressor
    $saving
    """
    model, is_transformer = storage.loads(storage.read(path), f"The file {str(path)!r}")
    estimator: EquationEstimator
    if is_transformer:
        kind = "regression" if model.classes is None else "classification"
        estimator = BeamFeatTransformer(**model.options, problem_type=kind)
    else:
        estimator = estimator_for(model.family.name, **model.options)
    return estimator._adopt(model)


def estimator_for(family: str, **options: Any) -> EquationEstimator:
    if (own := FAMILIES[family]).target == CLASSES:
        return BeamFeatClassifier(family=family if own.is_ordered else "auto", **options)
    if own.target == SURVIVAL:
        return BeamFeatSurvival(**options)
    return BeamFeatRegressor(family=next(name for name, each in REGRESSIONS.items() if each is own), **options)
