"""Least squares on given columns, some of which may depend on others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from pyfastsub._data.qr_summary import RANK_TOLERANCE, QRSummary
from pyfastsub._runtime.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The fit on as many columns as are independent, earlier ones first, as in R's `lm`.

    Attributes
    ----------
    columns
        The independent columns.
    summary
        The summary of those columns.
    scaled
        Their coefficients on the unit-norm scale.
    inverse
        The inverse of their triangle.
    """

    columns: Ints
    summary: QRSummary
    scaled: Floats
    inverse: Floats

    @classmethod
    def of(cls, summary: QRSummary) -> Self:
        columns = independent_columns(summary)
        if len(columns) < summary.n_columns or not summary.is_triangular:
            summary = summary.take(columns)
        size = len(columns)
        # With as many columns as rows, the root is still the rows.
        root = summary.root if summary.is_triangular else qr(summary.root, mode="r")[0]
        if not size:
            return cls(columns, summary, np.empty(0), np.empty((0, 0)))
        triangle = root[:size, :size]
        scaled = solve_triangular(triangle, root[:size, -1], check_finite=False)
        return cls(columns, summary, scaled, lapack.dtrtri(triangle)[0])

    @property
    def unexplained(self) -> float:
        """RSS / TSS."""
        if not len(self.columns):
            return float(self.summary.norm[-1] > 0)
        return float(self.summary.root[-1, -1] ** 2) if self.summary.is_triangular else 0.0


def independent_columns(summary: QRSummary) -> Ints:
    """Each column in turn that passes the rank rule together with those taken before it."""
    root = summary.root[:, :-1]
    limit = min(summary.n_columns, summary.n_rows - summary.centred)
    if summary.is_triangular and limit == summary.n_columns > 0:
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
