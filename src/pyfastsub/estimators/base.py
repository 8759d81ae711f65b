"""What every estimator shares: the road from a table to a fitted model, and prediction."""

import copy
import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from pyfastsub._types import Floats, Ints
from pyfastsub.design import Design, PartitionedRows, pair_with_rows, read_training_data
from pyfastsub.parallel import blas_threads, resolve_n_jobs
from pyfastsub.parameters import check_flag, check_n_jobs, check_option
from pyfastsub.partitions import PartitionedSample
from pyfastsub.path import Path
from pyfastsub.plots.canvas import Axes
from pyfastsub.plots.errors import draw_cv
from pyfastsub.plots.paths import draw_path
from pyfastsub.progress import ProgressOption
from pyfastsub.sample import Sample
from pyfastsub.summary import Summary

INTERCEPT = "(Intercept)"

# BLAS's threads slow down the decomposition of a matrix whose shorter side is under this.
_SIDE_WORTH_BLAS_THREADS = 500
# With fewer values than this BLAS starts no threads anyway.
_FEW_VALUES = 10_000
_MOST_SUMMARY_ROWS = 60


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

    coef_: Floats
    intercept_: float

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to an array or a table.

        `sample_weight` holds precision weights, as in R's `lm`; rows of weight 0 do not exist for
        any purpose. `groups` goes to a grouped splitter in `cv`.
        """
        self._forget()
        self._check_parameters()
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
        return self._design.predict(X, self.coef_, self.intercept_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on these rows. y and the weights are paired with them as at `fit`."""
        y, sample_weight, _ = pair_with_rows(X, y, sample_weight, None)
        return float(super().score(X, y, sample_weight))

    def summary(self) -> Summary:
        """The fitted model, readable in a terminal and in a notebook."""
        self._check_fitted()
        columns = {"coef": self.coef_, **self._summary_columns()}
        shown = np.flatnonzero(self.coef_)
        notes = self._summary_notes()
        if n_zero := len(self.coef_) - len(shown):
            notes.append(f"Zero coefficients are not listed: {n_zero} of {len(self.coef_)}.")
        if len(shown) > _MOST_SUMMARY_ROWS:
            notes.append(
                f"The first {_MOST_SUMMARY_ROWS} of {len(shown)} nonzero coefficients are listed. "
                "coef_ and coef_names_ have them all."
            )
            shown = shown[:_MOST_SUMMARY_ROWS]
        names = [self.coef_names_[j] for j in shown]
        table = {heading: values[shown].tolist() for heading, values in columns.items()}
        if self.fit_intercept:
            names.insert(0, INTERCEPT)
            for heading, values in table.items():
                values.insert(0, self.intercept_ if heading == "coef" else np.nan)
        return Summary(self._summary_title(), self._summary_facts(), names, table, notes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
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

    def _fit_sample(self, design: Design, sample: Sample) -> None:
        rows = sample.rows
        is_large = min(rows.n_rows, rows.n_columns) >= _SIDE_WORTH_BLAS_THREADS
        is_tiny = rows.n_rows * rows.n_columns < _FEW_VALUES
        try:
            with nullcontext() if is_tiny else blas_threads(sample.n_threads if is_large else 1):
                self._adopt(design, rows.n_rows, rows.n_dropped)
                self._fit(design, sample)
        except BaseException:
            self._forget()
            raise

    def _fit(self, design: Design, sample: Sample) -> None:
        """Set `coef_` and `intercept_`. Keep nothing that refers to `sample`."""
        raise NotImplementedError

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
            delattr(self, name)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")


class PathModel(LinearModel):
    """An estimator that chooses among candidates. Its `_fit` ends with `_set_path`.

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
            cure = "criterion='cv' and " * (self._along == "size") + f"{self._along}=None"
            raise ValueError(f"This model was not cross-validated. Fit it with {cure}.")
        return draw_cv(self._best_rows(), self._along, ax)

    def _best_rows(self) -> pd.DataFrame:
        """`path_` without the runners-up of each size."""
        return self.path_.drop_duplicates(self._along)

    def _set_path(self, path: Path, row: int) -> None:
        self._path = path
        self._choose(row)

    def _choose(self, row: int) -> None:
        """Make this row the model. Subclasses add the attributes that depend on it."""
        self.chosen_row_ = row
        self.coef_ = self._path.coef[row].copy()
        self.intercept_ = float(self._path.intercept[row])

    def _at_row(self, row: int, **parameters: Any) -> Self:
        """A copy that uses another row, and has these `parameters`."""
        other = copy.copy(self)
        other.__dict__.update(parameters)
        other._choose(row)
        return other

    def _chosen_facts(self, *names: str) -> dict[str, Any]:
        """The chosen row's entries in those of these columns that the path has."""
        columns = self._path.all_columns
        return {name: columns[name][self.chosen_row_] for name in names if name in columns}


def term_columns(design: Design, terms: Iterable[int]) -> Ints:
    """The design columns of these terms, sorted."""
    return np.array(sorted(j for term in terms for j in design.terms[term].columns), dtype=np.intp)
