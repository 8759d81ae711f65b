"""The problem that ridge, lasso, PCR and PLS share."""

import numpy as np

from pyfastsub._data.qr_summary import RANK_TOLERANCE, QRSummary
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._solvers.inference import independent_columns


class Penalised:
    """The penalised columns and y, with the unpenalised columns regressed out of both.

    Attributes
    ----------
    columns
        The positions of the penalised columns in the summary.
    root
        Those columns and y, on the summary's unit-norm scale.
    scale
        The norm that each has in the objective, which is of the matrix `root[:, :-1] * scale`.
    n_unpenalised
        The rank of the unpenalised columns.
    max_rank
        What the numbers of rows and of varying columns allow.
    """

    def __init__(self, summary: QRSummary, unpenalised: Ints, standardize: bool) -> None:
        self.summary = summary
        self.standardize = standardize
        self.columns = np.arange(summary.n_columns)
        self.root = summary.root
        self._unpenalised = unpenalised
        norm = summary.norm[:-1]
        if len(unpenalised):
            self.columns = np.delete(self.columns, unpenalised)
            self._unpenalised = unpenalised[independent_columns(summary.take(unpenalised))]
            self._regress_out()
            norm = np.where(self.root[:, :-1].any(axis=0), norm[self.columns], 0)
        self.scale: Floats = (norm > 0) * summary.total_weight**0.5 if standardize else norm
        self.n_unpenalised = len(self._unpenalised)
        free_rows = summary.n_rows - summary.centred - self.n_unpenalised
        self.max_rank = min(free_rows, int(np.count_nonzero(norm)))

    @property
    def is_wide(self) -> bool:
        return bool(self.root.shape[0] < self.root.shape[1])

    @cached_property
    def unit(self) -> float:
        """A middling `scale`, for solvers to divide by so that squares stay in range."""
        if self.standardize or not self.max_rank:
            return float(self.summary.total_weight**0.5)
        return float(self.scale.max() ** 0.5 * self.scale[self.scale > 0].min() ** 0.5)

    @property
    def relative_scale(self) -> Floats:
        return self.scale / self.unit

    @cached_property
    def gram(self) -> Floats:
        return self.summary.gram if self.root is self.summary.root else self.root.T @ self.root

    @cached_property
    def column_norms(self) -> Floats:
        """The norms of the objective's columns."""
        if self.root is self.summary.root:
            return self.scale
        norms: Floats = self.scale * np.sqrt(np.einsum("ij,ij->j", self.root, self.root)[:-1])
        return norms

    def complete(self, penalised: Floats, y_share: float = 1.0) -> Floats:
        """Add the unpenalised coefficients to each row of penalised ones, on the unit-norm scale.

        With `y_share=0` they are those that leave each combination orthogonal to their columns.
        """
        if self.root is self.summary.root:
            return penalised
        scaled = np.zeros((len(penalised), self.summary.n_columns))
        scaled[:, self.columns] = penalised
        slopes = self._slopes
        scaled[:, self._unpenalised] = y_share * slopes[:, -1] - penalised @ slopes[:, :-1].T
        return scaled

    def _regress_out(self) -> None:
        basis, triangle = np.linalg.qr(self.summary.root[:, self._unpenalised])
        root = self.summary.root.take(np.append(self.columns, -1), axis=1)
        along = basis.T @ root
        for row, weights in zip(root, basis, strict=True):  # by rows, to spare a copy
            row -= weights @ along
        root[:, np.einsum("ij,ij->j", root, root) <= RANK_TOLERANCE**2] = 0
        self.root, self._slopes = root, np.linalg.solve(triangle, along)
