"""The plain Gray-code loop that a Python user would write for speed."""

from typing import Any

import numpy as np
from peers.serve import require, serve

require("pyximport").install()
gray_loop = require("peers.gray_loop")


def every_size(X: Any, y: Any) -> Any:
    data = np.column_stack([X, y])
    data -= data.mean(axis=0)
    best = np.full(data.shape[1], np.inf)
    gray_loop.sweep_all(data.T @ data, best)
    return best[1:]


serve(every_size)
