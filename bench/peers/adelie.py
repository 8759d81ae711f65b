"""adelie. It needs NumPy 1, so it may need `--python adelie=PATH`."""

from typing import Any

import numpy as np
from peers.serve import cross_validate, require, serve
from peers.terms import cross_validate_terms

adelie = require("adelie")


def lasso(X: Any, y: Any, folds: Any, grid: Any) -> Any:
    def predict(X: Any, y: Any, new: Any) -> Any:
        state = adelie.grpnet(
            np.asfortranarray(X),
            adelie.glm.gaussian(y),
            lmda_path=grid,
            early_exit=False,
            progress_bar=False,
        )
        return (state.betas @ new.T).T

    return cross_validate(predict, X, y, folds)


def group_lasso(X: Any, y: Any, folds: Any, grid: Any, widths: Any, is_tight: Any) -> Any:
    def path(X: Any, y: Any, ranks: Any) -> Any:
        return adelie.grpnet(
            X,
            adelie.glm.gaussian(y),
            groups=np.cumsum(ranks) - ranks,
            lmda_path=grid,
            tol=1e-13 if is_tight else 1e-7,
            intercept=False,
            early_exit=False,
            progress_bar=False,
        ).betas

    return cross_validate_terms(path, X, y, folds, widths)


serve(lasso, group_lasso)
