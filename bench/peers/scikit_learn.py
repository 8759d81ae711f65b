"""scikit-learn, by its quickest route: one path or decomposition per fold."""

from typing import Any

import numpy as np
from peers.serve import cross_validate, serve
from scipy import sparse
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import lasso_path, ridge_regression
from sklearn.utils.sparsefuncs import mean_variance_axis


def lasso(X: Any, y: Any, folds: Any, grid: Any) -> Any:
    return cross_validate(lambda X, y, new: new @ lasso_path(X, y, alphas=grid)[1], X, y, folds)


def sparse_lasso(
    data: Any, rows: Any, starts: Any, y: Any, folds: Any, grid: Any, is_tight: Any
) -> Any:
    """The cross-validated errors or, if there is one penalty, its RSS."""
    shape = len(y), len(starts) - 1
    X = sparse.csc_array((data, rows.astype(np.int32), starts.astype(np.int32)), shape)

    def squared_errors(X: Any, y: Any, new: Any, new_y: Any) -> Any:
        mean, variance = mean_variance_axis(X, 0)
        sd = np.sqrt(np.where(variance > 0, variance, 1))
        scaled = sparse.csc_array(
            (X.data / sd.repeat(np.diff(X.indptr)), X.indices, X.indptr), X.shape
        )
        centring = {"X_offset": mean, "X_scale": sd}
        tolerance = 1e-7 if is_tight else 1e-4
        coef = lasso_path(scaled, y - y.mean(), alphas=grid, tol=tolerance, **centring)[1]
        coef /= sd[:, None]
        used = np.flatnonzero(coef.any(axis=1))
        fitted = new[:, used] @ coef[used] + (y.mean() - mean @ coef)
        return np.sum((fitted - new_y[:, None]) ** 2, axis=0)

    rss = squared_errors(X, y, X, y)
    if len(grid) == 1:
        return rss
    tests = [folds == fold for fold in np.unique(folds)]
    return sum(squared_errors(X[~t], y[~t], X[t], y[t]) for t in tests) / len(y)


def ridge(X: Any, y: Any, folds: Any, grid: Any) -> Any:
    def predict(X: Any, y: Any, new: Any) -> Any:
        # A penalty for each copy of y shares the cross-products, or the SVD.
        solver = "cholesky" if min(X.shape) > 100 else "svd"
        return new @ ridge_regression(X, np.tile(y[:, None], len(grid)), grid, solver=solver).T

    return cross_validate(predict, X, y, folds)


def pcr(X: Any, y: Any, folds: Any, grid: Any) -> Any:
    def predict(X: Any, y: Any, new: Any) -> Any:
        # The randomised solver is not exact.
        pca = PCA(len(grid), svd_solver="covariance_eigh" if len(X) > X.shape[1] else "arpack")
        axes = pca.fit(X).components_.T
        return np.cumsum(new @ axes * (y @ X @ axes / pca.singular_values_**2), axis=1)

    return cross_validate(predict, X, y, folds)


def pls(X: Any, y: Any, folds: Any, grid: Any) -> Any:
    def predict(X: Any, y: Any, new: Any) -> Any:
        model = PLSRegression(len(grid), scale=False, copy=False).fit(X, y)
        return np.cumsum(new @ model.x_rotations_ * model.y_loadings_[0], axis=1)

    return cross_validate(predict, X, y, folds)


serve(lasso, sparse_lasso, ridge, pcr, pls)
