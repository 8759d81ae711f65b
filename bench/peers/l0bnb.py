"""L0BnB, which puts a price on each column."""

from typing import Any

import numpy as np
from peers.serve import require
from peers.unit_ridge import serve_sparse_ridge

vars(np).update(Inf=np.inf, int=int)  # which it uses and NumPy has removed
l0bnb = require("l0bnb")


def solve(X: Any, y: Any, penalty: float, size: int, price: float, largest: float) -> Any:
    return l0bnb.BNBTree(X, y).solve(price / 2, penalty / 2, m=largest, gap_tol=1e-4).beta


serve_sparse_ridge(solve)
