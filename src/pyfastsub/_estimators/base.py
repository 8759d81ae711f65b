"""What every estimator shares: the road from a table to a fitted model, and prediction."""

import copy
import inspect
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import check_consistent_length

from pyfastsub._data.partitions import PartitionedSample
from pyfastsub._data.sample import Sample
from pyfastsub._data.splits import DEFAULT_FOLDS, reads_groups
from pyfastsub._design import Design, PartitionedRows, pair_with_rows, read_training_data
from pyfastsub._design.lazy import compute_beside
from pyfastsub._design.tables import is_lazy
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.plots.errors import draw_cv
from pyfastsub._report.plots.paths import draw_path
from pyfastsub._report.summary import Summary
from pyfastsub._runtime.parameters import check_flag, check_n_jobs, check_option
from pyfastsub._runtime.progress import ProgressOption
from pyfastsub._runtime.threads import blas_threads, resolve_n_jobs
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._selection.cross_validation import FoldErrors, check_cv_parameters
from pyfastsub._selection.path import Path
from pyfastsub._solvers.span import Span

INTERCEPT = "(Intercept)"

# BLAS's threads slow down the decomposition of a matrix whose shorter side is under this.
_SIDE_WORTH_BLAS_THREADS = 500
# With fewer values than this BLAS starts no threads anyway.
_FEW_VALUES = 10_000
_MOST_PRINTED_ROWS = 60
_R2_LABELS = ("r2", "adj_r2", "R²", "adjusted R²")

# A parameter that the others leave nothing to do: its name, its default, and those others in words.
Idle = tuple[str, Any, str]


class DroppedRowsWarning(UserWarning):
    """`missing="drop"` left out most of the rows."""


class LinearModel(RegressorMixin, BaseEstimator):
    """The base of every estimator. A subclass implements `_fit` and extends `_check_parameters`.

    Parameters
    ----------
    fit_intercept : bool, default True
        The intercept is never penalised, selected or counted in a size.
    formula : str, optional
        A right-hand side over X's columns, such as "(a + b + c)**2 + poly(d, 3)".
    missing : "raise" or "drop", default "raise"
        "drop" leaves out incomplete rows at `fit`.
    n_jobs : int, optional
        Threads. By default, all the cores that this process may use.
    progress : "auto" or bool, default "auto"
        "auto" shows a bar on a terminal or in a notebook once a fit has run for a second.

    Attributes
    ----------
    coef_, intercept_
        On the data's own scale: one coefficient per design column, 0 where it is left out.
    coef_names_ : list of str
        The names of the design columns.
    n_rows_, n_dropped_ : int
        The rows used, and those left out as incomplete.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    intercept_: float
    _span: Span | None = None  # set where the model's terms hold aliased columns

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        formula: str | None = None,
        missing: str = "raise",
        n_jobs: int | None = None,
        progress: ProgressOption = "auto",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.formula = formula
        self.missing = missing
        self.n_jobs = n_jobs
        self.progress = progress

    @property
    def coef_(self) -> Floats:
        self._check_fitted()
        coef: Floats = self.__dict__["coef_"]
        # scikit-learn's selectors read coef_ as one value per column of X, and offer no hook by
        # which to say otherwise. Only the caller tells their reading from anyone else's.
        caller = getattr(inspect.currentframe(), "f_back", None)
        if caller and caller.f_globals.get("__name__", "").startswith("sklearn.feature_selection"):
            inputs = [term.inputs for term in self._design.coding.terms for _ in term.columns]
            if len(coef) != len(inputs) or inputs != [(j,) for j in range(self.n_features_in_)]:
                raise ValueError(
                    "SelectFromModel and RFE need one coefficient per column of X, but with a "
                    "formula or factors coef_ has one per design column (coef_names_). Use "
                    "BestSubset or Lasso itself as the selector, or expand the columns beforehand."
                )
        return coef

    @coef_.setter
    def coef_(self, coef: Floats) -> None:
        self.__dict__["coef_"] = coef

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to an array or a table.

        `sample_weight` holds precision weights, as in R's `lm`; rows of weight 0 do not exist for
        any purpose. `groups` labels the rows that cross-validation must keep together.
        """
        self._forget()
        self._check_parameters()
        if groups is not None:
            self._check_groups()
        design, sample = self._read(X, *pair_with_rows(X, y, sample_weight, groups))
        self._fit_sample(design, sample)
        rows = sample.rows
        if rows.n_dropped > rows.n_rows:
            message = (
                f"missing='drop' left out {rows.n_dropped} of {rows.n_given} rows. Dropping or "
                "filling the columns with the most gaps would keep more."
            )
            warnings.warn(message, DroppedRowsWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> Floats:
        """One value per row. A table's columns are matched by name."""
        self._check_fitted()
        coef = self._design_coef()
        if self._span is not None:
            return self._span.predict(self._design, coef, self.intercept_, X)
        return self._design.predict(X, coef, self.intercept_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on these rows, about y's mean even without an intercept, as in scikit-learn.

        y and the weights are paired with the rows, and incomplete rows are left out, as at `fit`.
        """
        prediction: Any = self.predict(X)
        if is_lazy(X):
            prediction, y, sample_weight = compute_beside(
                prediction, y=y, sample_weight=sample_weight
            )
            X = prediction.to_frame() if isinstance(prediction, pd.Series) else prediction
        y, sample_weight, _ = pair_with_rows(X, y, sample_weight, None)
        if self.missing != "drop":
            return float(r2_score(y, prediction, sample_weight=sample_weight))
        given = [y, prediction, *[sample_weight] * (sample_weight is not None)]
        check_consistent_length(*given)
        complete = pd.DataFrame(np.column_stack(given)).dropna().to_numpy(np.float64)
        if not len(complete):
            raise ValueError("No row is complete, so there is nothing to score.")
        y, predicted, *weights = complete.T
        return float(r2_score(y, predicted, sample_weight=weights[0] if weights else None))

    def summary(self) -> Summary:
        """The fitted model, readable in a terminal and in a notebook."""
        self._check_fitted()
        terms = [self._design.terms[term] for term in self._selected_terms()]
        coef = self.coef_
        # A term's rows are its nonzero coefficients or, if it has none, its zeros.
        rows_of = [[j for j in term.columns if coef[j]] or term.columns for term in terms]
        listed = sorted(j for rows in rows_of for j in rows)
        # Every term gets a printed row before any gets a second.
        by_turns = sorted((turn, j) for rows in rows_of for turn, j in enumerate(rows))
        printed = {j for _, j in by_turns[:_MOST_PRINTED_ROWS]}
        notes = self._summary_notes()
        if n_zero := len(coef) - len(listed):
            notes.append(f"Zero coefficients are not listed: {n_zero} of {len(coef)}.")
        unnamed = [
            term.name
            for term in terms * hasattr(type(self), "selected_")
            if not any(j in printed and term.name in self.coef_names_[j] for j in term.columns)
        ]
        names, is_printed = [self.coef_names_[j] for j in listed], [j in printed for j in listed]
        columns = {"coef": coef, **self._summary_columns()}
        table = {heading: values[listed].tolist() for heading, values in columns.items()}
        if self.fit_intercept:
            names, is_printed = [INTERCEPT, *names], [True, *is_printed]
            for heading, values in table.items():
                values.insert(0, self.intercept_ if heading == "coef" else np.nan)
        facts = self._label_r2(self._summary_facts())
        return Summary(self._summary_title(), facts, names, table, notes, is_printed, unnamed)

    def get_metadata_routing(self) -> Any:
        """Unless `set_fit_request` says otherwise, `groups` is requested if it would be used."""
        routing = super().get_metadata_routing()
        if routing.fit.requests.get("groups", False) is None:
            routing.fit.add_request(param="groups", alias=self._uses_groups())
        return routing

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "drop"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()`: scikit-learn wants each parameter in its signature."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _check_parameters(self) -> None:
        check_flag("fit_intercept", self.fit_intercept)
        check_option("missing", self.missing, ("raise", "drop"))
        check_option("progress", self.progress, ("auto", True, False))
        check_n_jobs(self.n_jobs)

    def _uses_groups(self) -> bool:
        return False

    def _check_groups(self) -> None:
        raise ValueError(
            f"groups would not be used: {type(self).__name__} does not cross-validate. Leave it "
            "out, or give it to compare."
        )

    def _fit_sample(self, design: Design, sample: Sample) -> None:
        rows = sample.rows
        is_large = min(rows.n_rows, rows.n_columns) >= _SIDE_WORTH_BLAS_THREADS
        is_tiny = rows.n_rows * rows.n_columns < _FEW_VALUES
        try:
            with nullcontext() if is_tiny else blas_threads(sample.n_threads if is_large else 1):
                self._adopt(design, rows.n_rows, rows.n_dropped)
                self._fit(design, sample)
            if (whole := sample.whole).exact and whole.exact.norm[-1] > whole.norm[-1]:
                raise ValueError(
                    f"y is constant: it is {whole.mean[-1]:g} but for rounding, so there is "
                    "nothing to explain. Check that it is the right column."
                )
        except BaseException:
            self._forget()
            raise

    def _fit(self, design: Design, sample: Sample) -> None:
        """Set `coef_` and `intercept_`. Keep nothing that refers to `sample`."""
        raise NotImplementedError

    def _design_coef(self) -> Floats:
        """A coefficient for each column of the design."""
        return self.coef_

    def _selected_terms(self) -> Sequence[int]:
        """The positions of the model's terms: by default, those with a nonzero coefficient."""
        nonzero = set(np.flatnonzero(self.coef_).tolist())
        return [i for i, term in enumerate(self._design.terms) if nonzero & set(term.columns)]

    def _label_r2(self, facts: dict[str, Any]) -> dict[str, Any]:
        """Without an intercept R² is taken about 0, and cannot be compared with the usual one."""
        prefix = "" if self.fit_intercept else "uncentred "
        return {prefix * (label in _R2_LABELS) + label: value for label, value in facts.items()}

    def _summary_title(self) -> str:
        dropped = f" ({self.n_dropped_} incomplete rows dropped)" if self.n_dropped_ else ""
        return f"{type(self).__name__} on {self.n_rows_} rows{dropped}"

    def _summary_facts(self) -> dict[str, Any]:
        return {}

    def _summary_columns(self) -> dict[str, Floats]:
        """Further columns for the table, each aligned with `coef_`."""
        return {}

    def _summary_notes(self) -> list[str]:
        return []

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Design, Sample]:
        n_threads = resolve_n_jobs(self.n_jobs)
        design, rows = read_training_data(
            X,
            y,
            sample_weight,
            formula=self.formula,
            terms=getattr(self, "terms", None),
            missing=self.missing,
            fit_intercept=self.fit_intercept,
            n_threads=n_threads,
        )
        if isinstance(rows, PartitionedRows):
            return design, PartitionedSample(rows, bool(self.fit_intercept), n_threads, groups)
        return design, Sample(rows, bool(self.fit_intercept), n_threads, (X, y, groups))

    def _adopt(self, design: Design, n_rows: int, n_dropped: int) -> None:
        self._design = design
        self.coef_names_ = list(design.coef_names)
        self.n_rows_, self.n_dropped_ = n_rows, n_dropped
        self.n_features_in_ = len(design.input_names)
        if design.named:
            self.feature_names_in_ = np.array(design.input_names, dtype=object)

    def _forget(self) -> None:
        """Drop an earlier fit, so that one that fails leaves no mixture of the two."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            del self.__dict__[name]

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")


class PathModel(LinearModel):
    """An estimator that chooses among candidates. Its `_fit` ends with `_set_path`.

    Parameters
    ----------
    cv : int, "loo", float, splitter or list of splits, optional
        A number of folds, leave-one-out, the fraction in one validation set, or as in scikit-learn.
        The first three keep `fit`'s groups whole. By default there are ten folds, or one for each
        of fewer groups. Where another parameter makes the choice, `cv` adds its errors to `path_`.
    rule : "min" or "1se", optional
        Choose the least error, the default, or the simplest model within one standard error of it.
    random_state : int, default 0
        Shuffles the rows, or the groups, for a number of folds or a fraction.

    Attributes
    ----------
    path_ : DataFrame
        A row per candidate model, simplest first.
    coef_path_, intercept_path_
        Their coefficients and intercepts, row for row.
    chosen_row_ : int
        The row of the model that predicts.
    """

    _along: ClassVar[str]  # the column of `path_` that orders the models
    cv: Any
    rule: str | None
    random_state: Any

    @property
    def path_(self) -> pd.DataFrame:
        self._check_fitted()
        return self._path.table

    @property
    def coef_path_(self) -> Floats:
        self._check_fitted()
        return self._path.coef

    @property
    def intercept_path_(self) -> Floats:
        self._check_fitted()
        return self._path.intercept

    def plot_path(
        self, *, standardize: bool = True, max_labels: int = 20, ax: Axes | None = None
    ) -> Axes:
        """Each coefficient along the path, times its column's standard deviation by default.

        The `max_labels` largest in the chosen model are named, and the others are grey.
        """
        check_flag("standardize", standardize)
        x, row = self.path_[self._along].to_numpy(), self.chosen_row_
        coef = self.coef_path_ * (self._path.spread if standardize else 1)
        best = self._best_rows().index
        chosen = (x[row], coef[row])
        ax = draw_path(self._along, x[best], coef[best], self.coef_names_, chosen, max_labels, ax)
        ax.set_ylabel("Coefficient per standard deviation" if standardize else "Coefficient")
        return ax

    def plot_cv(self, *, ax: Axes | None = None) -> Axes:
        """The cross-validated error and its standard error, with the choices of both rules."""
        if "cv_mse" not in self.path_:
            raise ValueError("This model was not cross-validated. Fit it with cv=10.")
        return draw_cv(self._best_rows(), self._along, ax)

    def _best_rows(self) -> pd.DataFrame:
        """`path_` without the runners-up of each size."""
        return self.path_.drop_duplicates(self._along)

    def _fixed_by(self) -> str | None:
        """The setting that makes the choice, in words, or None if cross-validation makes it."""
        return None

    def _validates(self) -> bool:
        return self.cv is not None or self._fixed_by() is None

    def _idle_parameters(self) -> Iterator[Idle]:
        """Those that would have no effect. `fit` refuses them, and `at` resets them."""
        if fixed_by := self._fixed_by():
            yield "rule", None, fixed_by

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_cv_parameters(self.cv, self.rule, self.random_state)
        for name, default, reason in self._idle_parameters():
            if (value := getattr(self, name)) is not default and not np.array_equal(value, default):
                raise ValueError(f"{name}={value!r} has no effect with {reason}. Leave one out.")

    def _uses_groups(self) -> bool:
        return self._validates() and reads_groups(self.cv)

    def _check_groups(self) -> None:
        if not reads_groups(self.cv):
            raise ValueError(
                "groups would not be used: the splits of cv ignore them. Leave out groups, or make "
                "cv a number of folds or a grouped splitter, such as GroupKFold(5)."
            )
        # A search routes groups by its template's request, also to candidates that it has fixed.
        if not (self._validates() or get_config()["enable_metadata_routing"]):
            raise ValueError(
                f"groups would not be used: with {self._fixed_by()}, nothing is cross-validated. "
                "Leave out groups, or give cv."
            )

    def _split(self, sample: Sample) -> None:
        """Make the folds, if any are wanted. Call it before `sample.whole`."""
        if self._validates():
            sample.split(DEFAULT_FOLDS if self.cv is None else self.cv, self.random_state)

    def _set_path(self, path: Path, row: int | None, errors: FoldErrors | None = None) -> None:
        """Keep the path with any errors, which make the choice if `row` is None."""
        if errors is not None:
            path = path.with_columns(errors.columns)
            row = errors.choose(self.rule) if row is None else row
        assert row is not None
        self._path = path
        self._choose(row)

    def _choose(self, row: int) -> None:
        """Make this row the model. Subclasses add the attributes that depend on it."""
        self.chosen_row_ = row
        self.coef_ = self._path.coef[row].copy()
        self.intercept_ = float(self._path.intercept[row])

    def _at_row(self, row: int, **parameters: Any) -> Self:
        """A copy that uses another row, and whose `parameters` fix it to that model."""
        other = copy.copy(self)
        other.__dict__.update(parameters, cv=None)
        other.__dict__.update({name: default for name, default, _ in other._idle_parameters()})
        other._choose(row)
        return other

    def _chosen_facts(self, *names: str) -> dict[str, Any]:
        """The chosen row's entries in those of these columns that the path has."""
        columns = self._path.all_columns
        return {name: columns[name][self.chosen_row_] for name in names if name in columns}


def term_columns(design: Design, terms: Iterable[int]) -> Ints:
    """The design columns of these terms, sorted."""
    return np.array(sorted(j for term in terms for j in design.terms[term].columns), dtype=np.intp)
