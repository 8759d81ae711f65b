"""What a peer's group lasso needs around it to be ours: orthonormal terms in each fold."""

from collections.abc import Callable
from typing import Any

import numpy as np
from peers.serve import cross_validate


def cross_validate_terms(
    path: Callable[[Any, Any, Any], Any], X: Any, y: Any, folds: Any, widths: Any
) -> Any:
    """`path(X, y, ranks)` gives a row of coefficients for each penalty."""
    starts = np.append(0, np.cumsum(widths)).astype(int)
    batches = [starts[:-1][widths == k, None] + np.arange(k, dtype=int) for k in np.unique(widths)]

    def predict(X: Any, y: Any, new: Any) -> Any:
        bases, new_bases, ranks = [], [], []
        for columns in batches:
            block = X.T[columns]
            values, vectors = np.linalg.eigh(block @ block.swapaxes(1, 2) / len(X))
            is_kept = values > 1e-10
            maps = vectors.swapaxes(1, 2) / np.sqrt(np.where(is_kept, values, 1))[:, :, None]
            bases.append((maps @ block)[is_kept])
            new_bases.append((maps @ new.T[columns])[is_kept])
            ranks += filter(None, is_kept.sum(axis=1))
        return (path(np.concatenate(bases).T, y, np.array(ranks)) @ np.concatenate(new_bases)).T

    return cross_validate(predict, X, y, folds)
