"""adelie. It needs NumPy 1, so it may need `--python adelie=PATH`."""

from typing import Any

import numpy as np
from peers.serve import cross_validate, require, serve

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


serve(lasso)
