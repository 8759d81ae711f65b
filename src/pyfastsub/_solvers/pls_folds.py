"""PLS on several folds of wide data at once, in terms of scores alone.

A fold's next score is X S X' r, where r is its training residual and S its columns' squared scales.
So one pass over X serves all the folds, and gives the scores of their test rows too. The folds
share no n-by-n matrix, since each standardises the columns in its own way.
"""

from collections.abc import Generator

import numpy as np

from pyfastsub import _core
from pyfastsub._data.wide_folds import WideFolds
from pyfastsub._runtime.types import Floats
from pyfastsub._solvers.penalised import Penalised

# A component with a smaller share of X's variance needs the weights kept orthogonal too.
_SMALLEST_TRUSTED_SHARE = 1e-8
_FITTED = 1e-28  # a squared residual that is only rounding


def held_out_rss(problem: Penalised, folds: WideFolds, count: int) -> Generator[Floats, None, bool]:
    """Each fold's, as a share of the TSS, with 0 to `count` components.

    Returns False, early, at a component that cannot be trusted. No column may be unpenalised.
    """
    is_train, varies = folds.is_train, folds.squares > 0
    squares = varies * problem.relative_scale**2
    if problem.standardize:
        squares /= np.where(varies, folds.squares, 1)
    least = _SMALLEST_TRUSTED_SHARE * squares.sum(axis=1)
    scores = np.empty((len(is_train), count + 1, is_train.shape[1]))
    scores[:, 0] = folds.constant
    residuals = np.tile(problem.root[:, -1], (len(is_train), 1))

    def orthogonalise(vectors: Floats, basis: Floats) -> Floats:
        """In the training rows, which the test rows follow. Cancellation takes a second round."""
        for _ in range(2):
            vectors = vectors - ((vectors * is_train)[:, None] @ basis.swapaxes(1, 2) @ basis)[:, 0]
        return vectors

    for k in range(1, count + 2):
        residuals = orthogonalise(residuals, scores[:, :k])
        trained = residuals * is_train
        yield _products(residuals, residuals - trained)
        if k > count:
            break
        remaining = _products(trained, trained)
        score, goes_on = np.zeros_like(trained), remaining > _FITTED
        if goes_on.any():
            score = _core.row_kernel_products(problem.root, squares, trained)
        if (goes_on & ~(_products(score, trained) > least * remaining)).any():
            return False
        score = orthogonalise(score, scores[:, :k])
        norms = np.sqrt(_products(score, score * is_train))
        scores[:, k] = score / np.where(goes_on, norms, np.inf)[:, None]
    return True


def _products(first: Floats, second: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->i", first, second)
    return products
