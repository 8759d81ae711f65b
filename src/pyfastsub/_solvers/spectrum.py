"""The principal axes of a penalised problem, for ridge and PCR."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh, lapack, qr

from pyfastsub._data.qr_summary import RANK_TOLERANCE
from pyfastsub._runtime.types import Floats
from pyfastsub._solvers.penalised import Penalised

# Cross-products give an eigenvalue to about 1e-16 of the largest. Smaller shares need an SVD.
_SMALLEST_TRUSTED_SHARE = 1e-6
_PANEL_WIDTH = 1024


class Spectrum:
    """The leading eigenvalues and axes of A'A, where A is the problem on its `relative_scale`.

    They come from A'A, or AA' for wide data, if what the caller will divide by is large enough:
    the smallest eigenvalue plus `ridge`. Otherwise they come from an SVD, and stop at the rank.

    Attributes
    ----------
    eigenvalues
        At most `count` of them, largest first.
    """

    def __init__(self, problem: Penalised, count: int | None = None, ridge: float = 0.0) -> None:
        self._problem = problem
        self._scale = problem.relative_scale
        self._count = problem.max_rank if count is None else min(count, problem.max_rank)
        # Wide data keeps left singular vectors, since its axes are as large as the data.
        self._is_dual = problem.is_wide and self._count > 0
        self.eigenvalues = np.empty(0)
        self._vectors = np.empty((0, len(self._scale)))
        self._targets = np.empty(0)  # the products of those vectors with y if dual, else with A'y
        if self._count:
            self._from_cross_products()
            if self.eigenvalues[-1] + ridge < _SMALLEST_TRUSTED_SHARE * self.eigenvalues[0]:
                self._from_svd()

    def gains(self) -> Floats:
        """The product of y with each axis's score, scaled to a norm of 1."""
        return self._targets if self._is_dual else self._targets / np.sqrt(self.eigenvalues)

    def axes(self) -> Floats:
        """V', with an axis of unit length in each row."""
        if not self._is_dual:
            return self._vectors
        axes = self._vectors / np.sqrt(self.eigenvalues)[:, None] @ self._problem.root[:, :-1]
        return axes if self._problem.standardize else axes * self._scale

    def solve(self, inverse_eigenvalues: Floats) -> Floats:
        """V diag(row) V' A'y for each row, as coefficients on the unit-norm scale."""
        scaled = inverse_eigenvalues * self._targets @ self._vectors
        if self._is_dual:
            scaled = scaled @ self._problem.root[:, :-1]
        if not self._problem.standardize:
            scaled *= self._scale**2 if self._is_dual else self._scale
        return scaled

    def _from_cross_products(self) -> None:
        problem, scale = self._problem, self._scale
        if self._is_dual:
            X, target = problem.root[:, :-1], problem.root[:, -1]
            products = X @ X.T if problem.standardize else sum(a @ a.T for a in self._panels())
        else:
            products, target = problem.gram[:-1, :-1], problem.gram[-1, :-1]
            if not problem.standardize:
                products, target = products * scale * scale[:, None], target * scale
        size, count = len(target), self._count
        if 4 * count < size:
            leading = (size - count, size - 1)
            values, vectors = eigh(products, subset_by_index=leading, check_finite=False)
        else:
            values, vectors = np.linalg.eigh(products)
        self.eigenvalues = np.maximum(values[::-1][:count], 0)
        self._vectors = np.ascontiguousarray(vectors.T[::-1][:count])
        self._targets = self._vectors @ target

    def _from_svd(self) -> None:
        X, y = self._problem.root[:, :-1], self._problem.root[:, -1]
        if not self._problem.standardize:
            unscaled = np.linalg.svd(X, compute_uv=False)  # rank does not depend on units
            left, values, right = _jacobi_svd(X * self._scale)
            self._is_dual = False
        else:
            square = self._row_triangle() if self._is_dual else X
            left, values, right = np.linalg.svd(square, full_matrices=False)
            unscaled = values
        count = min(self._count, int(np.count_nonzero(unscaled > RANK_TOLERANCE)))
        values, left = values[:count], left[:, :count].T
        self.eigenvalues = values**2
        self._vectors = left if self._is_dual else right[:count]
        self._targets = left @ y if self._is_dual else left @ y * values

    def _row_triangle(self) -> Floats:
        """L with LL' = AA', made without a copy of A."""
        triangle = np.empty((0, len(self._problem.root)))
        for panel in self._panels():
            triangle = qr(np.concatenate([triangle, panel.T]), mode="raw")[1]
        return triangle.T

    def _panels(self) -> Iterator[Floats]:
        X = self._problem.root[:, :-1]
        for start in range(0, X.shape[1], _PANEL_WIDTH):
            span = slice(start, start + _PANEL_WIDTH)
            yield X[:, span] * self._scale[span]


def _jacobi_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """An SVD whose small values stay accurate however unequal the columns' scales are."""
    if len(matrix) < matrix.shape[1]:
        right, values, left = _jacobi_svd(matrix.T)
        return left.T, values, right.T
    values, left, right, work, _, _ = lapack.dgejsv(matrix, joba=2, jobr=0, jobt=0, jobp=0)
    return left, values * (work[0] / work[1]), right.T
