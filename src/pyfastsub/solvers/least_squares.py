"""Least squares on given columns, some of which may depend on others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from pyfastsub._types import Floats, Ints
from pyfastsub.factor import RANK_TOLERANCE, Factor


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The fit on as many columns as are independent, earlier ones first, as in R's `lm`.

    Attributes
    ----------
    columns
        The independent columns.
    factor
        The factor of those columns.
    scaled
        Their coefficients on the unit-norm scale.
    inverse
        The inverse of their triangle.
    """

    columns: Ints
    factor: Factor
    scaled: Floats
    inverse: Floats

    @classmethod
    def of(cls, factor: Factor) -> Self:
        columns = independent_columns(factor)
        if len(columns) < factor.n_columns or not factor.is_triangular:
            factor = factor.take(columns)
        size = len(columns)
        # With as many columns as rows, the root is still the rows.
        root = factor.root if factor.is_triangular else qr(factor.root, mode="r")[0]
        if not size:
            return cls(columns, factor, np.empty(0), np.empty((0, 0)))
        triangle = root[:size, :size]
        scaled = solve_triangular(triangle, root[:size, -1], check_finite=False)
        return cls(columns, factor, scaled, lapack.dtrtri(triangle)[0])

    @property
    def unexplained(self) -> float:
        """RSS / TSS."""
        if not len(self.columns):
            return float(self.factor.norm[-1] > 0)
        return float(self.factor.root[-1, -1] ** 2) if self.factor.is_triangular else 0.0


def independent_columns(factor: Factor) -> Ints:
    """Each column in turn that passes the rank rule together with those taken before it."""
    root = factor.root[:, :-1]
    limit = min(factor.n_columns, factor.n_rows - factor.centred)
    if factor.is_triangular and limit == factor.n_columns > 0:
        inverse, singular = lapack.dtrtri(root[:-1])
        if not singular and _passes_rank_rule(np.hypot.reduce(inverse, axis=1)):
            return np.arange(limit)
    taken: list[int] = []
    basis, inverse = np.zeros((limit, len(root))), np.zeros((limit, limit))
    inflation = np.zeros(limit)  # row norms of the inverse: 1 / distance from the others' span
    for j, column in enumerate(root.T):
        size = len(taken)
        if size == limit:
            break
        along = basis[:size] @ column
        residual = column - along @ basis[:size]
        residual -= (basis[:size] @ residual) @ basis[:size]
        distance = np.linalg.norm(residual)
        if distance <= RANK_TOLERANCE:
            continue
        added = np.append(-inverse[:size, :size] @ along, 1) / distance
        if _passes_rank_rule(grown := np.hypot(inflation[: size + 1], added)):
            basis[size], inverse[: size + 1, size] = residual / distance, added
            inflation[: size + 1] = grown
            taken.append(j)
    return np.array(taken, dtype=np.intp)


def _passes_rank_rule(inflation: Floats) -> bool:
    return bool(inflation.max() * RANK_TOLERANCE < 1)
