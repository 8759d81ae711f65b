"""What the peers of sparse ridge share: they work on columns and a y of unit norm."""

from collections.abc import Callable
from typing import Any

import numpy as np
from peers.serve import serve


def serve_sparse_ridge(solve: Callable[..., Any]) -> None:
    """`solve(X, y, penalty, size, price, largest)` gives the coefficients.

    A peer either fixes the size, or pays the price for each column. The best model at a price is
    also the best of its own size. No coefficient may be above `largest`.
    """

    def sparse_ridge(X: Any, y: Any, alpha: Any, size: Any, price: Any, largest: Any) -> Any:
        X, y, penalty = np.asfortranarray(X - X.mean(axis=0)), y - y.mean(), float(alpha) / len(y)
        X /= np.sqrt(np.einsum("ij,ij->j", X, X))
        tss, y = y @ y, y / np.linalg.norm(y)
        b = solve(X, y, penalty, int(size), float(price), float(largest))
        return [np.count_nonzero(b), tss * (np.sum((y - X @ b) ** 2) + penalty * (b @ b))]

    rows = np.random.default_rng(0).standard_normal((30, 6))
    sparse_ridge(rows[:, 1:], rows[:, :3].sum(axis=1), 1, 2, 0.02, 1)  # compiles what needs it
    serve(sparse_ridge)
