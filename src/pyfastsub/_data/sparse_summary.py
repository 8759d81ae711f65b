"""The summaries of sparse rows, which stay sparse. Only the lasso can solve them."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from pyfastsub import _core
from pyfastsub._data.qr_summary import QRSummary, lowest_bits
from pyfastsub._data.sample import Sample
from pyfastsub._design import Rows
from pyfastsub._runtime.types import Bools, Floats, Ints

_MODELS_AT_ONCE = 8  # whose residuals stay in the cache
_MOST_FOLDS_AT_ONCE = 4  # since each holds a copy of X


@dataclass(eq=False)
class SparseSummary(QRSummary):
    """The rows themselves. They do not merge, and have no triangle or cross-products.

    Attributes
    ----------
    root, shifts, constant
        Column j on the unit-norm scale is `root[:, j] - shifts[j] * constant`.
    """

    root: Any
    _: KW_ONLY
    shifts: Floats
    constant: Floats

    @classmethod
    def of(cls, rows: Rows, index: Ints | None, centred: bool) -> Self:
        """That of these of the rows, or of all."""
        X, y, weights = rows.sparse_rows(index)
        found = _core.normalise_sparse((X.data, X.indices, X.indptr), y, weights, centred)
        if found is None:
            rows.explain_non_finite()
        arrays, shifts, moments = found
        kept = np.flatnonzero(weights)
        total, root = float(weights.sum()), sparse.csc_array(arrays, (len(kept), len(shifts)))

        def lowest_bit(columns: Ints) -> Floats:
            chosen = (y if j == X.shape[1] else X[:, [j]].toarray()[:, 0] for j in columns)
            return np.array([lowest_bits(values[kept]).min() for values in chosen])

        log_weight, constant = float(np.log(weights[kept]).sum()), np.sqrt(weights[kept] / total)
        given = len(kept), total, centred, moments
        summary = cls(*given, root, log_weight, shifts=shifts, constant=constant)
        return summary._without_rounding(lowest_bit)

    @property
    def arrays(self) -> tuple[Floats, Any, Any]:
        return self.root.data, self.root.indices, self.root.indptr

    def combine(self, weights: Floats) -> Floats:
        """A column for each row of `weights`: the sum of those multiples of [X y]."""
        used: Any = np.flatnonzero(weights.any(axis=0))
        used = used if 2 * len(used) < len(self.shifts) else slice(None)
        sums: Floats = self.root[:, used] @ weights[:, used].T
        sums -= self.constant[:, None] * (weights @ self.shifts)
        return sums

    def rss(self, scaled: Floats) -> Floats:
        return self._squares(scaled, self.norm[-1], self.norm[-1])

    def held_out_mse(self, scaled: Floats, test: Self) -> Floats:
        ones = np.ones((1, len(self.shifts)))
        ratio, gap = _core.held_out_rows(self.moments, test.moments, test.total_weight, ones)
        bias: Floats = scaled @ gap[:-1] * self.norm[-1] - gap[-1]
        return test._squares(scaled, ratio[:-1] * self.norm[-1], ratio[-1]) + bias**2

    def without(self, columns: Bools) -> Self:
        root, moments = self.root.copy(), self.moments.copy()
        root.data[columns.repeat(np.diff(root.indptr))] = moments[2, columns] = 0
        return replace(self, moments=moments, root=root, shifts=self.shifts * ~columns)

    def _squares(self, scaled: Floats, x_scale: Floats | float, y_scale: float) -> Floats:
        """The squared norm of X (x_scale * b) - y_scale * y, for the b in each row."""
        squares = []
        for start in range(0, len(scaled), _MODELS_AT_ONCE):
            models = scaled[start : start + _MODELS_AT_ONCE] * x_scale
            residuals = self.combine(np.column_stack([models, np.full(len(models), -y_scale)]))
            squares.append(np.einsum("ij,ij->j", residuals, residuals))
        return np.concatenate(squares)


class SparseSample(Sample):
    """Reads each fold by itself, as a `SparseSummary`."""

    def __init__(self, sample: Sample) -> None:
        vars(self).update(vars(sample), n_threads=min(sample.n_threads, _MOST_FOLDS_AT_ONCE))

    @property
    def is_wide(self) -> bool:
        """No fold is made dense, whatever the shape."""
        return False

    def _summarise_parts(self) -> None:
        pass

    def _read(self, rows: Rows, index: Ints | None) -> QRSummary:
        return SparseSummary.of(rows, index, self.centred)
