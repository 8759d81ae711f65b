"""OKRidge, which fixes the size."""

from typing import Any

from peers.serve import require
from peers.unit_ridge import serve_sparse_ridge

okridge = require("okridge.tree")
# On wide data, 0.1.1 calls this method by a name that it no longer has.
okridge.Node.lower_solve = okridge.Node.lower_solve_fast


def solve(X: Any, y: Any, penalty: float, size: int, price: float, largest: float) -> Any:
    return okridge.BNBTree(X, y, lambda2=penalty).solve(size, gap_tol=1e-4)[1]


serve_sparse_ridge(solve)
