"""skglm. Its first call compiles it, so that one is not timed."""

from typing import Any

import numpy as np
from peers.serve import require, serve
from peers.terms import cross_validate_terms

skglm = require("skglm")


def path(X: Any, y: Any, ranks: Any, grid: Any, tolerance: float) -> Any:
    model = skglm.GroupLasso(
        ranks.tolist(), weights=np.sqrt(ranks), tol=tolerance, fit_intercept=False, warm_start=True
    )
    return np.array([model.set_params(alpha=alpha).fit(X, y).coef_.copy() for alpha in grid])


def group_lasso(X: Any, y: Any, folds: Any, grid: Any, widths: Any, is_tight: Any) -> Any:
    tolerance = (1e-6 if is_tight else 1e-4) * y.std()
    return cross_validate_terms(lambda *data: path(*data, grid, tolerance), X, y, folds, widths)


path(np.eye(4, order="F"), np.ones(4), np.array([2, 2]), [0.1, 0.01], 1e-4)
serve(group_lasso)
