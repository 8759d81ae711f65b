"""ikpls, with whichever of its algorithms suits the shape."""

import warnings
from typing import Any

import numpy as np
from peers.serve import require, serve

Direct = require("ikpls.numpy").PLS
Shared = require("ikpls.fast_cross_validation.numpy").PLS
warnings.simplefilter("ignore")  # it warns when components have converged


def squared_error(y: Any, predictions: Any) -> Any:
    return np.sum((predictions - y) ** 2, axis=(1, 2))


def pls(X: Any, y: Any, folds: Any, grid: Any) -> Any:
    # Sharing cross-products between folds pays for tall data alone.
    algorithm, validator = (2, Shared) if len(X) > X.shape[1] else (1, Direct)
    Direct(algorithm).fit(X, y, len(grid))
    errors = validator(algorithm).cross_validate(
        X, y, len(grid), folds.astype(int), squared_error, n_jobs=1, verbose=0
    )
    return np.sum(list(errors.values()), axis=0) / len(y)


serve(pls)
