"""What the estimators share: fitting, the fitted attributes, pickling and the ways to show a model."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted, column_or_1d

from ..base.arrays import Array
from ..base.help import documented
from ..errors import InputError, quietly
from ..families.family import CLASSES, NUMBER, Family
from ..fit.assemble import fit_equation
from ..fit.options import Options, checked
from ..model import Model
from ..output import curve_data, latex, plot_data, plots, python_code, r_code, storage, symbolic, text
from ..output.front import front_records, selected
from ..output.picture import MOST_POINTS
from ..output.residuals import residuals
from ..output.summary import Summary, summary_of
from ..table.containers import refuse_misaligned
from ..table.encoding import Table
from ..table.read import as_numbers
from ..table.targets import is_known
from ..table.training import Training, read_training, read_weights

Self = TypeVar("Self", bound="EquationEstimator")
ATTRIBUTES = """coef_, intercept_ : ndarray
    A coefficient for each of `formulas()`, and the constant. For classes, a row for each equation.
constants_ : list of dict or None
    For each coefficient and each constant inside a term: `name`, `estimate`, `std_error`, and `low` and `high`, a 95%
    interval. Those marked `assumes_form` hold if the form is the true one. A required term's are its prespecified
    estimate, with a `p_value`, and can differ from `coef_`. A multinomial model has only those, or None.
nuisance_ : dict
    The cutpoints of ordinal classes, or the negative binomial's `theta`.
log_likelihood_ : dict or None
    The `log_likelihood` at the printed coefficients, with `n_parameters` and `n_observations` as AIC counts them.
front_ : list of dict or None
    The best equation at each `complexity`: `equation`, `constants`, `errors`, `r2`, `misfit` (log-likelihood short of
    the closest fit), `weight` of evidence and `fitted`. Only measurements have rivals.
errors_ : str or None
    "constant" or "relative" for a measurement.
column_report_ : list of dict or None
    For each column: `column`, `p_value`, `q_value` and `certified`. None unless columns were tested, as by default.
selection_report_ : list of dict
    For each candidate term: `formula`, `statistic`, `p_value`, `q_value`, `screened` and `kept`. Where columns
    were tested, a term has the values of its weakest column.
input_report_ : list of dict or None
    With `input_test`, for each term and column: `formula`, `column`, `p_value`, `q_value` and `null_rejected`.
certification_result_ : CertificationResult or None
    With `parsimony_holdout`, the re-test.
equations_ : list of dict
    For each step of the forward path: `formula`, `complexity`, `r2`, `gain` and `fitted`.
fdr_controlled_ : bool
    False if the rows look dependent, the groups are too few, or nothing was tested.
fdr_scope_ : str or None
    What the guarantee covers: the "columns", the "screened set" or the "printed equation".
discounted_rows_ : list
    Labels of the rows left out as mistyped.
left_out_columns_ : dict
    The columns that could not be used, with the reason.
model_ : Model
    The fit as plain data. Its fields may change between releases.
n_features_in_, feature_names_in_ : int, ndarray
    The number of columns in `fit`, and their names if they had any.
n_features_out_ : int
    The number of printed terms. A transformer with none gives one column, and so has 1."""
# The attributes that `_adopt` takes from the model.
_DERIVED = frozenset([
    "n_features_in_", "feature_names_in_", "coef_", "intercept_", "selection_report_", "input_report_", "equations_",
    "fdr_controlled_", "fdr_scope_", "discounted_rows_", "left_out_columns_", "certification_result_", "column_report_",
    "errors_", "_plotted",
])  # fmt: skip


@documented()
@dataclass(frozen=True)
class CertificationResult:
    """The re-test on the rows that `parsimony_holdout` held back.

    Attributes
    ----------
    test : str
        "marginal" or "conditional".
    formulas, p_values, q_values : list
        The terms that entered the re-test, and their results.
    selected : list of str
        Those that passed.
    n_selected : int
        Their number.

    Examples
    --------
    $data
    >>> bs.BeamFeatRegressor(parsimony_holdout=0.5).fit(X, y).certification_result_.selected
    ['(x0 * x1)']
    """

    test: str
    formulas: list[str]
    p_values: list[float]
    q_values: list[float]
    selected: list[str]

    @property
    def n_selected(self) -> int:
        return len(self.selected)


class EquationEstimator(Options, BaseEstimator):
    """Subclasses choose the family, and say what is predicted and scored."""

    _plotted: tuple[Table, Array | None] | None

    def _family(self, y: Any) -> Family:
        raise NotImplementedError

    def _training(self, X: Any, y: Any, **fit_arguments: Any) -> Training:
        family = self._family(y)
        if family.target in (NUMBER, CLASSES) and isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        return read_training(X, y, family, **fit_arguments)

    def _fit(self: Self, X: Any, y: Any, **fit_arguments: Any) -> Self:
        options, target = checked(self), text.target_label(getattr(y, "name", None))
        training = self._training(X, y, **fit_arguments)
        self._adopt(model := fit_equation(training, options, target))
        # The points or the rug of the default plot. No file or pickle holds them.
        rows = np.arange(0, training.outcome.n, training.outcome.n // MOST_POINTS + 1)
        with quietly():
            table = model.encoding.replay(training.frame.take(rows), model.sources)
        self._plotted = table, None if curve_data.obstacle(model) else training.outcome.y[rows]
        return self

    def _adopt(self: Self, model: Model) -> Self:
        evidence = model.evidence
        self.model_, self._plotted = model, None
        self.errors_ = model.errors
        self.n_features_in_ = len(model.encoding.sources)
        self.__dict__.pop("feature_names_in_", None)
        if model.encoding.is_named:
            self.feature_names_in_ = np.array([source.name for source in model.encoding.sources], dtype=object)
        if model.classes is None:
            self.coef_, self.intercept_ = model.slopes[0], model.intercept[0]
        else:
            self.coef_, self.intercept_, self.classes_ = model.slopes, model.intercept, model.classes
        self.selection_report_ = [test._asdict() for test in evidence.selection]
        self.column_report_ = None if evidence.columns is None else [row._asdict() for row in evidence.columns]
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

    @property
    def constants_(self) -> list[dict[str, Any]] | None:
        return None if (rows := self._model.constants()) is None else [row._asdict() for row in rows]

    @property
    def n_features_out_(self) -> int:
        return max(len(self._model.terms), int(isinstance(self, TransformerMixin)))

    @property
    def nuisance_(self) -> dict[str, float]:
        return self._model.family.named_nuisance(self._model.classes)

    @property
    def log_likelihood_(self) -> dict[str, float] | None:
        return None if (found := self._model.evidence.likelihood) is None else found._asdict()

    @property
    def front_(self) -> list[dict[str, Any]] | None:
        return front_records(self._model)

    def _linear(self, X: Any, offset: Any = None, exposure: Any = None) -> Array:
        refuse_misaligned(X=X, offset=offset, exposure=exposure)
        return self._model.linear(self._model.term_values(X, type(self).__name__), offset, exposure)

    @staticmethod
    def _scored(X: Any, y: Any, sample_weight: Any, observed: Array, predicted: Array) -> tuple[Array, Array, Array]:
        """Observed and predicted values and weights, in the rows that have a target."""
        if len(observed) != len(predicted):
            raise InputError(
                lambda say: f"{say.name('X')} has {len(predicted)} rows but {say.name('y')} has {len(observed)}.", "X"
            )
        refuse_misaligned(X=X, y=y, sample_weight=sample_weight)
        if not (known := is_known(observed)).any():
            raise InputError("`y` has no value to score on.", "y")
        weight = np.ones(len(known)) if sample_weight is None else read_weights(sample_weight, known)
        return observed[known], predicted[known], weight[known]

    @documented()
    def residuals(
        self,
        X: Any,
        y: Any,
        kind: str | None = None,
        *,
        sample_weight: Any = None,
        offset: Any = None,
        exposure: Any = None,
        strata: Any = None,
    ) -> Array:
        """Residuals, as R's `glm` and `coxph` define them.

        Parameters
        ----------
        $new_X
        y : vector
            The target, as in `fit`.
        kind : str, optional
            "response" (the default), "deviance", "pearson" or "working". For survival, "martingale" (the default),
            "deviance", "score" or "schoenfeld".
        $sample_weight
        $offset
        $exposure
        $strata

        Returns
        -------
        ndarray
            A value for each row, or one for each class or term. Schoenfeld's have a row for each event.

        Examples
        --------
        $regressor
        >>> abs(model.residuals(X, y)).max().round(6).item()
        0.0
        """
        refuse_misaligned(X=X, y=y, sample_weight=sample_weight, offset=offset, exposure=exposure, strata=strata)
        values = (model := self._model).term_values(X, type(self).__name__)
        n, linear = values.shape[1], model.linear(values, offset, exposure)
        weight = np.ones(n) if sample_weight is None else as_numbers("sample_weight", sample_weight, n)
        return residuals(model, kind, values, linear, model.read_target(y, n, strata), weight, "kind")

    @documented()
    def formulas(self) -> list[str]:
        """The printed terms.

        Returns
        -------
        list of str
            The required terms first, in the order of `coef_`.

        Examples
        --------
        $regressor
        >>> model.formulas()
        ['(x0 * x1)']
        """
        return list(self._model.formulas)

    @documented()
    def equation(self, max_terms: int | None = None, *, precision: int | None = None) -> str:
        """The equation as text.

        Parameters
        ----------
        max_terms : int, optional
            Most terms to show. The model is not changed.
        precision : int, optional
            Significant digits of the coefficients. By default, as many as it takes to reproduce `predict`.

        Returns
        -------
        str
            A line for each output. A closing bracket says how the terms were chosen.

        Examples
        --------
        $regressor
        >>> model.equation()
        'y = 2*(x0 * x1)   [2 of ... columns certified]'
        """
        return text.equation(self._model, max_terms, precision)

    @documented()
    def equations(self) -> str:
        """The forward path. No guarantee covers a line chosen from it.

        Returns
        -------
        str
            One equation a line, with its size and fit, and the fitted one marked.

        Examples
        --------
        $regressor
        >>> print(model.equations())
        Forward path ...
        *  1 ... y ~ (x0 * x1)
        ...
        """
        return text.equations(self._model)

    @documented()
    def select(self: Self, i: int) -> Self:
        """A rival equation as a model of its own. This one is not changed.

        Parameters
        ----------
        i : int
            A place in `front_`, from 0.

        Returns
        -------
        estimator
            Fitted, with that equation.

        Examples
        --------
        $law
        >>> model.formulas(), model.select(1).formulas()
        (['(conc / (conc + 0.06412))'], ['log(conc)'])
        """
        other = clone(self)._adopt(selected(self._model, i))
        other._plotted = self._plotted
        return other

    @documented()
    def summary(self) -> Summary:
        """Each term's coefficient and q-value, and what is and is not certified.

        Returns
        -------
        Summary
            Prints as a report, and has `equation`, `table` and `statement`.

        Examples
        --------
        $regressor
        >>> model.summary().table["role"].tolist()
        ['intercept', 'certified']
        """
        return summary_of(self._model)

    @documented()
    def latex(self, precision: int | None = None) -> str:
        r"""The equation as LaTeX.

        Parameters
        ----------
        precision : int, optional
            Significant digits of the coefficients. By default, as many as it takes to reproduce `predict`.

        Returns
        -------
        str
            Mathematics, without enclosing dollars.

        Examples
        --------
        $regressor
        >>> print(model.latex())
        y = 2 \, x_{0} \cdot x_{1}
        """
        return latex.equation(self._model, precision)

    @documented()
    def to_sympy(self) -> Any:
        """The right side of the equation for SymPy (the `sympy` extra).

        Returns
        -------
        sympy.Expr or dict
            With three or more classes, an expression for each.

        Examples
        --------
        $regressor
        >>> sorted(map(str, model.to_sympy().free_symbols))
        ['x0', 'x1']
        """
        return symbolic.expression(self._model)

    @documented()
    def to_python(self, name: str = "predict") -> str:
        """The model as a standalone Python function of a table.

        Parameters
        ----------
        name : str, default="predict"
            The function's name.

        Returns
        -------
        str
            Source code that needs only NumPy and pandas.

        Examples
        --------
        $regressor
        >>> print(model.to_python("area"))
        def area(data):
        ...
        """
        return python_code.python_function(self._model, name)

    @documented()
    def to_r(self, name: str = "predict_equation") -> str:
        """The model as a standalone R function of a data frame.

        Parameters
        ----------
        name : str, default="predict_equation"
            The function's name.

        Returns
        -------
        str
            Source code that needs only base R.

        Examples
        --------
        $regressor
        >>> print(model.to_r("area"))
        # For each row, the expected value.
        area <- function(data) {
        ...
        """
        return r_code.r_function(self._model, name)

    @documented()
    def r_terms(self) -> list[str]:
        """The printed terms as R formula terms, for `sample_candidate_formulas`.

        Returns
        -------
        list of str
            Each gives one numeric column.

        Examples
        --------
        $regressor
        >>> model.r_terms()
        ['I(x0 * x1)']
        """
        return r_code.r_formula_terms(self._model, {})

    @documented()
    def plot(
        self,
        kind: str = "auto",
        X: Any = None,
        y: Any = None,
        *,
        horizon: Any = None,
        ax: Any = None,
        **predict_arguments: Any,
    ) -> Any:
        """Draw the model with matplotlib (the `plot` extra).

        Parameters
        ----------
        kind : {"auto", "curve", "residuals", "front", "effects", "path", "fit"}, default="auto"
            The curve over the data with its band, the residuals, the rival equations, each column's effect
            curve, the fit by equation size, or observed against predicted. "auto" is the curve for an equation in
            one or two columns, and otherwise the effects.
        X, y : table and vector, optional
            The rows to show. The curve and the effects show the training rows by default, until the model is saved.
        horizon : float or vector, optional
            For "fit" of a survival model, the times at which to compare; by default the median time of the events.
        $ax
        **predict_arguments
            The `offset`, `exposure` or `strata` of those rows.

        Returns
        -------
        $axes

        Examples
        --------
        $regressor
        >>> model.plot("fit", X, y).get_title()
        'Observed against predicted'
        """
        model = self._model
        if X is None and y is None and self._plotted is not None:
            X, y = self._plotted
            X = None if y is None and kind != "effects" and not curve_data.obstacle(model) else X
        return plots.draw(plot_data.of_model(model, kind, X, y, horizon, **predict_arguments), ax)

    @documented()
    def save(self, path: str | PathLike) -> None:
        """Write the model as JSON, which `beamsieve.load` and R's `load_model()` read.

        The file holds no rows, no row labels, and no values of columns that the equation does not read.

        Parameters
        ----------
        path : str or path
            The file, which is replaced in one step.

        Examples
        --------
        $regressor
        $saving
        """
        storage.write(path, storage.dumps(self._model, isinstance(self, TransformerMixin)))

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**kwargs)
        return {"text/plain": self.equation(), "text/latex": f"$${self.latex()}$$"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags
