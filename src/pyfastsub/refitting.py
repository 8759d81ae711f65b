"""Fits an estimator again and again on chosen rows of one data set."""

from typing import Any, NoReturn

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from pyfastsub._types import Floats, Ints
from pyfastsub.design import Rows
from pyfastsub.estimators.base import LinearModel
from pyfastsub.parallel import resolve_n_jobs
from pyfastsub.sample import Sample


class OwnRefitter:
    """For our estimators. X is checked and coded once, from all its rows.

    So a level that a training set lacks is a constant column there, not an error at prediction.
    Transforms that learn from the rows are still learned from each training set alone.

    Attributes
    ----------
    usable
        The rows of X that count. Every row passed to a method must be among them.
    """

    def __init__(self, estimator: LinearModel, X: Any, y: Any, weights: Any, groups: Any) -> None:
        estimator._check_parameters()
        self.estimator, self._y = clone(estimator).set_params(progress=False), np.asarray(y)
        self._design, sample = estimator._read(X, y, weights, None)
        self._rows = sample.rows
        if not isinstance(self._rows, Rows):
            raise TypeError("X must be in memory here. Call X.compute(), on a sample if need be.")
        self._groups = None
        if groups is not None and hasattr(getattr(estimator, "cv", None), "split"):
            self._groups = np.asarray(groups)
        self.n_given = self._rows.n_given
        self.usable: Ints = np.arange(self.n_given) if self._rows.kept is None else self._rows.kept

    def fit(self, train: Ints, counts: Ints | None = None) -> Any:
        """The model fitted on the rows `train` of X, with their weights multiplied by `counts`."""
        return self._fit(train, counts)[0]

    def errors(self, train: Ints, test: Ints) -> tuple[Any, Floats]:
        """The model fitted on the rows `train` of X, and its residuals on the rows `test`."""
        model, rows = self._fit(train, None)
        block = rows.block(self.usable.searchsorted(test))
        if not np.isfinite(block).all():
            rows.explain_non_finite()
        return model, block[:, -1] - (block[:, :-1] @ model.coef_ + model.intercept_)

    def _fit(self, train: Ints, counts: Ints | None) -> tuple[Any, Rows]:
        """The model, and all the rows as coded by what `train` taught."""
        index = self.usable.searchsorted(train)
        rows = self._rows.relearn(index) if self._rows.learns_from_rows else self._rows
        subset = _SomeRows(rows, index)
        subset.weights = _times(subset.weights, counts)
        groups = None if self._groups is None else self._groups[train]
        given = (np.empty((len(train), 0)), self._y[train], groups)
        model = clone(self.estimator)
        n_threads = resolve_n_jobs(model.n_jobs)
        model._fit_sample(self._design, Sample(subset, bool(model.fit_intercept), n_threads, given))
        return model, rows


class ForeignRefitter:
    """For any other scikit-learn regressor, such as a pipeline."""

    def __init__(self, estimator: Any, X: Any, y: Any, weights: Any) -> None:
        self.estimator, self._X = estimator, X
        self._y = np.asarray(y, dtype=np.float64).ravel()
        self._weights = None if weights is None else np.asarray(weights, dtype=np.float64)
        self.n_given = len(self._y)
        self.usable: Ints = np.arange(self.n_given)
        if self._weights is not None:
            self.usable = np.flatnonzero(self._weights)

    def fit(self, train: Ints, counts: Ints | None = None) -> Any:
        weights = _times(None if self._weights is None else self._weights[train], counts)
        options = {} if weights is None else {"sample_weight": weights}
        return clone(self.estimator).fit(_safe_indexing(self._X, train), self._y[train], **options)

    def errors(self, train: Ints, test: Ints) -> tuple[Any, Floats]:
        model = self.fit(train)
        return model, self._y[test] - np.ravel(model.predict(_safe_indexing(self._X, test)))


def _times(weights: Floats | None, counts: Ints | None) -> Floats | None:
    if counts is None:
        return weights
    return counts.astype(np.float64) * (1 if weights is None else weights)


class _SomeRows(Rows):
    """These positions among other rows, as if they were all that the user had given."""

    def __init__(self, rows: Rows, index: Ints) -> None:
        self._rows, self._index = rows, index
        self.kept, self.n_dropped = None, 0
        self.n_given = self.n_rows = len(index)
        self.n_columns, self.learns_from_rows = rows.n_columns, rows.learns_from_rows
        self.weights = None if rows.weights is None else rows.weights[index]

    def block(self, index: slice | Ints, out: Floats | None = None) -> Floats:
        return self._rows.block(self._index[index], out)

    def relearn(self, train: Ints) -> Rows:
        return _SomeRows(self._rows.relearn(self._index[train]), self._index)

    def explain_non_finite(self) -> NoReturn:
        self._rows.explain_non_finite()
