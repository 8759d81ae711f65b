"""scikit-learn, by its quickest route: one path or decomposition per fold."""

from typing import Any

import numpy as np
from peers.serve import cross_validate, serve
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import lasso_path, ridge_regression


def lasso(X: Any, y: Any, folds: Any, grid: Any) -> Any:
    return cross_validate(lambda X, y, new: new @ lasso_path(X, y, alphas=grid)[1], X, y, folds)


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


serve(lasso, ridge, pcr, pls)
