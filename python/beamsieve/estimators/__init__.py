"""The scikit-learn estimators. They check input, call the pipeline and hand back its model."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, column_or_1d

from .base import checks
from .base.arrays import Array
from .errors import InputError
from .families.family import CLASSES, NUMBER, SURVIVAL, Family
from .families.ranks import concordance
from .families.registry import FAMILIES, default_family, family_names
from .fit.assemble import fit_equation
from .fit.options import Options, checked
from .model import Model
from .output import latex, plot_data, plots, python_code, r_code, storage, symbolic, text
from .output.summary import Summary, summary_of
from .table.containers import refuse_misaligned
from .table.read import as_numbers
from .table.targets import Training, class_codes, guess_family, numeric_target, read_training, survival_target

Self = TypeVar("Self", bound="EquationEstimator")
# The attributes that `_adopt` takes from the model.
_DERIVED = frozenset([
    "n_features_in_", "feature_names_in_", "coef_", "intercept_", "selection_report_", "input_report_", "equations_",
    "fdr_controlled_", "fdr_scope_", "discounted_rows_", "left_out_columns_", "certification_result_",
])  # fmt: skip


@dataclass(frozen=True)
class CertificationResult:
    """The re-test on the rows that `parsimony_holdout` held back."""

    test: str
    formulas: list[str]
    p_values: list[float]
    q_values: list[float]
    selected: list[str]

    @property
    def n_selected(self) -> int:
        return len(self.selected)


class EquationEstimator(Options, BaseEstimator):
    """What the estimators share. The options are described on `Options`.

    A fitted estimator has `coef_`, `intercept_`, `selection_report_`, `input_report_`,
    `certification_result_`, `equations_`, `fdr_controlled_`, `fdr_scope_`, `discounted_rows_`
    and `left_out_columns_`.
    """

    def _family(self, y: Any) -> Family:
        raise NotImplementedError

    def _training(self, X: Any, y: Any, **fit_arguments: Any) -> Training:
        family = self._family(y)
        if family.target != SURVIVAL and isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        return read_training(X, y, family, **fit_arguments)

    def _fit(self: Self, X: Any, y: Any, **fit_arguments: Any) -> Self:
        options, target = checked(self), text.target_label(getattr(y, "name", None))
        return self._adopt(fit_equation(self._training(X, y, **fit_arguments), options, target))

    def _adopt(self: Self, model: Model) -> Self:
        evidence = model.evidence
        self.model_ = model
        self.n_features_in_ = len(model.encoding.sources)
        self.__dict__.pop("feature_names_in_", None)
        if model.encoding.is_named:
            self.feature_names_in_ = np.array([source.name for source in model.encoding.sources], dtype=object)
        if model.classes is None:
            self.coef_, self.intercept_ = model.slopes[0], model.intercept[0]
        else:
            self.coef_, self.intercept_, self.classes_ = model.slopes, model.intercept, model.classes
        self.selection_report_ = [test._asdict() for test in evidence.selection]
        self.input_report_ = None if evidence.inputs is None else [test._asdict() for test in evidence.inputs]
        self.equations_ = [
            step._asdict() | {"fitted": size == evidence.path_size} for size, step in enumerate(evidence.path, 1)
        ]
        self.fdr_controlled_, self.fdr_scope_ = evidence.scope is not None, evidence.scope
        self.discounted_rows_, self.left_out_columns_ = evidence.discounted, model.encoding.left_out
        self.certification_result_ = None
        if (rows := evidence.retest) is not None:
            formulas, p_values, q_values = (
                [getattr(row, key) for row in rows] for key in ("formula", "p_value", "q_value")
            )
            selected = [row.formula for row in rows if row.screened]
            test = model.options["certify_test"]
            self.certification_result_ = CertificationResult(test, formulas, p_values, q_values, selected)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle carries the saved format, so it holds no more than a file and needs no internal class."""
        state = {name: value for name, value in vars(self).items() if name not in _DERIVED}
        if "model_" in state:
            state["model_"] = storage.dumps(self.model_)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if isinstance(saved := state.get("model_"), str):
            # JSON would turn intervals and dates among the classes into text.
            self._adopt(replace(storage.loads(saved, "The pickled model")[0], classes=state.get("classes_")))
        elif saved is not None:
            self._adopt(storage.from_old_pickle(saved))

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _linear(self, X: Any, offset: Any = None, exposure: Any = None) -> Array:
        refuse_misaligned(X=X, offset=offset, exposure=exposure)
        return self._model.linear(self._model.term_values(X, type(self).__name__), offset, exposure)

    @staticmethod
    def _scored(X: Any, y: Any, sample_weight: Any, observed: Array, predicted: Array) -> tuple[Array, Array, Array]:
        """Observed and predicted values and weights, in the rows that have a target."""
        if len(observed) != len(predicted):
            raise InputError(f"`X` has {len(predicted)} rows but `y` has {len(observed)}.")
        refuse_misaligned(X=X, y=y, sample_weight=sample_weight)
        n = len(observed)
        weight = np.ones(n) if sample_weight is None else as_numbers("sample_weight", sample_weight, n)
        known = ~np.isnan(observed.reshape(n, -1)).any(axis=1)
        return observed[known], predicted[known], weight[known]

    def formulas(self) -> list[str]:
        """The printed terms, in the order of `coef_`."""
        return list(self._model.formulas)

    def equation(self, max_terms: int | None = None) -> str:
        """The equation, with enough digits to reproduce `predict`. `max_terms` shortens only the display."""
        return text.equation(self._model, max_terms)

    def equations(self) -> str:
        """The forward path, one equation a line, with the fitted one marked."""
        return text.equations(self._model)

    def summary(self) -> Summary:
        """Each term's coefficient and q-value, and what is and is not certified."""
        return summary_of(self._model)

    def latex(self) -> str:
        """The equation as LaTeX mathematics, without enclosing dollars."""
        return latex.equation(self._model)

    def to_sympy(self) -> Any:
        """The right side as a SymPy expression; with three or more classes, a dictionary of them."""
        return symbolic.expression(self._model)

    def to_python(self, name: str = "predict") -> str:
        """Source of a Python function of a data frame that needs only NumPy and pandas."""
        return python_code.python_function(self._model, name)

    def to_r(self, name: str = "predict_equation") -> str:
        """Source of an R function of a data frame that needs only base R."""
        return r_code.r_function(self._model, name)

    def r_terms(self) -> list[str]:
        """The printed terms as R formula terms, for `sample_candidate_formulas`."""
        return r_code.r_formula_terms(self._model, {})

    def plot(
        self, kind: str = "effects", X: Any = None, y: Any = None, *, ax: Any = None, **predict_arguments: Any
    ) -> Any:
        """Draw "effects", the forward "path", or the "fit" to `X` and `y`, and return the matplotlib axes."""
        return plots.draw(plot_data.of_model(self._model, kind, X, y, **predict_arguments), ax)

    def save(self, path: str | PathLike) -> None:
        """Write the model as JSON, atomically. `beamsieve.load` and R's `load_model()` read it."""
        storage.write(path, storage.dumps(self._model, isinstance(self, BeamFeatTransformer)))

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**kwargs)
        return {"text/plain": self.equation(), "text/latex": f"$${self.latex()}$$"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class BeamFeatRegressor(RegressorMixin, EquationEstimator):
    """Finds a short, certified equation for a measurement, or with `family="poisson"` for a count.

    The other options are described on `Options`.
    """

    family: str = default_family(NUMBER).name

    def _family(self, y: Any) -> Family:
        return FAMILIES[checks.choice("family", self.family, family_names(NUMBER))]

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
        """Rows that share a label in `groups` stay together in every split and are one unit in every test."""
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, offset=offset, exposure=exposure)

    def predict(self, X: Any, *, exposure: Any = None, offset: Any = None) -> Array:
        """Expected values. Without `exposure`, a Poisson model gives the rate per unit of it."""
        return self._model.response(self._linear(X, offset, exposure))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None, offset: Any = None) -> float:
        """R² over the rows that have a target. A model fitted with `exposure` or `offset` needs it here too."""
        if self._model.offset_name and exposure is None and offset is None:
            name = self._model.offset_name
            raise InputError(
                f"The model was fitted with `{name}`, so `score` needs it too. In cross-validation, enable "
                f"metadata routing and use `set_fit_request({name}=True).set_score_request({name}=True)`."
            )
        predicted = self.predict(X, exposure=exposure, offset=offset)
        observed, predicted, weight = self._scored(X, y, sample_weight, numeric_target(y), predicted)
        return float(r2_score(observed, predicted, sample_weight=weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family in family_names(NUMBER) and FAMILIES[self.family].is_non_negative
        return tags


class BeamFeatClassifier(ClassifierMixin, EquationEstimator):
    """Finds a short, certified logistic or multinomial equation.

    The options are described on `Options`.
    """

    def _family(self, y: Any) -> Family:
        return default_family(CLASSES)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, offset: Any = None
    ) -> "BeamFeatClassifier":
        """Rows that share a label in `groups` stay together in every split and are one unit in every test."""
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, offset=offset)

    def decision_function(self, X: Any, *, offset: Any = None) -> Array:
        """The log odds of `classes_[1]`, or a score for each of three or more classes."""
        linear = self._linear(X, offset)
        return linear[0] if len(linear) == 1 else linear.T

    def predict_proba(self, X: Any, *, offset: Any = None) -> Array:
        return self._model.response(self._linear(X, offset))

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        likeliest = self.predict_proba(X, offset=offset).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Accuracy over the rows that have a label."""
        likeliest = self.predict_proba(X, offset=offset).argmax(axis=1)
        observed, likeliest, weight = self._scored(X, y, sample_weight, class_codes(self.classes_, y), likeliest)
        return float(np.average(observed == likeliest, weights=weight))


class BeamFeatSurvival(EquationEstimator):
    """Finds a short, certified Cox equation for right-censored times.

    `y` is a pair or two columns: the time, and 1 for an event or 0 for censoring.
    The options are described on `Options`.
    """

    def _family(self, y: Any) -> Family:
        return default_family(SURVIVAL)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, offset: Any = None
    ) -> "BeamFeatSurvival":
        """Rows that share a label in `groups` stay together in every split and are one unit in every test."""
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, offset=offset)

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """Risk scores: the log relative hazard, higher for earlier failure."""
        return self._linear(X, offset)[0]

    def predict_survival(self, X: Any, times: Any = None, *, offset: Any = None) -> pd.DataFrame:
        """The probability of outlasting each time (columns) for each row. By default, the event times."""
        times = self._model.event_times if times is None else np.atleast_1d(times)
        times = as_numbers("times", times, len(times))
        if np.isnan(times).any():
            raise InputError("`times` has missing values.")
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(self._model.survival(self._linear(X, offset), times), index, times, copy=False)

    def score(self, X: Any, y: Any, *, offset: Any = None) -> float:
        """Harrell's concordance, over the rows that have an outcome and a risk score."""
        risk = self.predict(X, offset=offset)
        outcome, risk, _ = self._scored(X, y, None, survival_target(y), risk)
        known = ~np.isnan(risk)
        return concordance(outcome[known, 0], outcome[known, 1], risk[known])


@dataclass(repr=False, eq=False, kw_only=True)
class BeamFeatTransformer(TransformerMixin, EquationEstimator):
    """Turns a table into the values of the printed terms, or one column of ones if there are none.

    With `problem_type="auto"`, `y` is taken for classes if it is not numeric, has two values, or is
    integers with at most ten values. The other options are described on `Options`.
    """

    problem_type: str = "auto"

    def _family(self, y: Any) -> Family:
        kind = checks.choice("problem_type", self.problem_type, ("auto", "regression", "classification"))
        if kind == "auto" and y is not None:
            return guess_family(y)
        return default_family(CLASSES if kind == "classification" else NUMBER)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> "BeamFeatTransformer":
        return self._fit(X, y, sample_weight=sample_weight, groups=groups)

    def transform(self, X: Any) -> Array:
        values = self._model.term_values(X, type(self).__name__)
        return values.T if len(values) else np.ones((values.shape[1], 1))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        formulas = self.formulas()
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise InputError(f"`input_features` should have length equal to {self.n_features_in_}.")
            if list(input_features) != list(getattr(self, "feature_names_in_", input_features)):
                raise InputError("input_features is not equal to feature_names_in_.")
            formulas = self._model.formulas_named(input_features)
        return np.array(formulas or ["intercept"], dtype=object)


def load(path: str | PathLike) -> EquationEstimator:
    """Read a model that `save`, or R's `save_model()`, wrote. No code in the file is run."""
    model, is_transformer = storage.loads(storage.read(path), f"The file {str(path)!r}")
    estimator: EquationEstimator
    if is_transformer:
        kind = "regression" if model.classes is None else "classification"
        estimator = BeamFeatTransformer(**model.options, problem_type=kind)
    else:
        estimator = estimator_for(model.family.name, **model.options)
    return estimator._adopt(model)


def estimator_for(family: str, **options: Any) -> EquationEstimator:
    if (target := FAMILIES[family].target) == NUMBER:
        return BeamFeatRegressor(family=family, **options)
    return BeamFeatSurvival(**options) if target == SURVIVAL else BeamFeatClassifier(**options)
