"""The elastic net: RSS / 2n + alpha * sum(f * (l1_ratio * |b| + (1 - l1_ratio) / 2 * b^2)).

With weights, n is their sum. f is a column's penalty factor. In the group lasso, |b| is the norm of
a term's coefficients on its basis. The algorithms are in src/cpp/lasso.
"""

import copy
from typing import NamedTuple

import numpy as np

from pyfastsub import _core
from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sparse_summary import SparseSummary
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._runtime.types import Floats
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.ridge import ridge_path
from pyfastsub._solvers.term_basis import TermBasis, TermLayout

# Near ridge no penalty zeroes every coefficient, so the grid starts as it would for this ratio.
_SMALLEST_GRID_RATIO = 1e-3
# As in glmnet, a refit must have this many more rows than columns.
_SPARE_ROWS = 3
# The grid does not grow to where coefficients this large, on the unit-norm scale, cancel.
_MOST_CANCELLATION = 1e4

_NONE = np.empty(0, np.intp)


class LassoSettings(NamedTuple):
    """`factors` has one from 0 to infinity for each design column. None stands for all ones."""

    factors: Floats | None
    layout: TermLayout | None
    standardize: bool
    positive: bool
    tolerance: float
    max_iterations: int


class LassoProblem(Penalised):
    """On the terms' bases, if there is a layout.

    Unpenalised columns stay among the others, with a factor of 0, where to regress them out would
    lose their bound or fill in sparse columns.
    """

    def __init__(self, summary: QRSummary, settings: LassoSettings) -> None:
        self._settings, factors = settings, settings.factors
        self._is_iterative = settings.positive or isinstance(summary, SparseSummary)
        if factors is not None and (is_barred := np.isinf(factors)).any():
            summary = summary.without(np.append(is_barred, False))
            factors = np.where(is_barred, 1, factors)
        self._basis = basis = settings.layout and TermBasis(summary, settings.layout)
        if basis:
            summary, origin = basis.summary, basis.origin
            root_rank = np.sqrt(np.bincount(origin)[origin])
            factors = root_rank if factors is None else root_rank * factors[origin]
        free = _NONE if factors is None or self._is_iterative else np.flatnonzero(factors == 0)
        super().__init__(summary, free, settings.standardize)
        self._factors = None if factors is None else factors[self.columns]
        self._groups = _NONE
        if basis and not (changes := np.diff(origin[self.columns], prepend=-1, append=-1)).all():
            self._groups = np.flatnonzero(changes)

    def path(self, alphas: Floats, l1_ratio: float, gammas: Floats | None) -> tuple[Floats, int]:
        """The coefficients on the unit-norm scale for falling `alphas`, and the most iterations.

        Those are `max_iterations + 1` if some fit did not converge. With `gammas`, each alpha has a
        row for each of those blends with its refit.
        """
        coef, iterations = self._penalised(alphas, l1_ratio)
        if gammas is not None:
            refits, more = self._refits(coef)
            blends = np.column_stack([gammas, 1 - gammas]) @ np.stack([coef, refits], axis=1)
            coef, iterations = blends.reshape(len(alphas) * len(gammas), -1), max(iterations, more)
        scaled = self.complete(coef)
        return self._basis.on_design(scaled) if self._basis else scaled, iterations

    def alpha_range(self, l1_ratio: float) -> tuple[float, float]:
        """The smallest penalty that leaves no penalised column in, and a small share of it."""
        summary, factors = self.summary, self._factors
        null, margin = np.zeros((1, len(self.columns))), 1.0
        if factors is not None and not factors.all():
            barriers = np.where(factors > 0, 2.0, 0)  # above any pull
            self._descend(barriers, 0 * barriers, np.ones(1), null)
            margin += 1e-9  # for the error of that fit
        weights = np.append(-null, 1)
        if isinstance(summary, SparseSummary):
            residual = summary.combine(weights[None])[:, 0]
        else:
            residual = self.root @ weights if null.any() else self.root[:, -1]
        pull = (residual @ self.root)[:-1] * self.scale
        pull = pull if self._settings.positive else np.abs(pull)
        if len(groups := self._groups):
            pull = np.hypot.reduceat(pull, groups[:-1]).repeat(np.diff(groups))
        if factors is not None:
            pull = pull / np.where(factors > 0, factors, np.inf)
        top = pull.max(initial=0) * margin / summary.total_weight * summary.norm[-1]
        top = float(top / max(l1_ratio, _SMALLEST_GRID_RATIO)) or 1.0
        return top, top * (1e-2 if self.is_wide else 1e-4)

    def solvable(self, alphas: Floats, l1_ratio: float) -> Floats:
        """Those of these falling penalties that the grid may grow to."""
        reach = np.abs(self._penalised(alphas, l1_ratio)[0]).sum(axis=1)
        return alphas.compress(reach < _MOST_CANCELLATION)

    def _penalised(self, alphas: Floats, l1_ratio: float) -> tuple[Floats, int]:
        total_weight, y_norm = self.summary.total_weight, float(self.summary.norm[-1])
        coef, iterations = np.zeros((len(alphas), len(self.columns))), 1
        count = len(alphas)  # of those that need the core: the others are ridge regressions
        if not self._is_iterative:
            count = count - (not alphas[-1]) if l1_ratio else 0
        if count and y_norm:
            scale = (
                self.unit if self.standardize else np.where(self.scale > 0, self.scale, self.unit)
            )
            factors = np.ones(coef.shape[1]) if self._factors is None else self._factors
            l1 = factors * (l1_ratio * total_weight / y_norm / scale)
            l2 = factors * ((1 - l1_ratio) * total_weight / scale / scale)
            iterations = self._descend(l1, l2, alphas[:count], coef)
        if count < len(alphas):
            scaled, _ = ridge_path(self._as_ridge(), alphas[count:] * total_weight)
            coef[count:] = scaled[:, self.columns]
        return coef, iterations

    def _refits(self, coef: Floats) -> tuple[Floats, int]:
        """A model with too many columns takes the last refit of the path, if there is any."""
        used = coef != 0
        is_small = used.sum(axis=1) + self.n_unpenalised <= self.summary.n_rows - _SPARE_ROWS
        if not is_small.any():
            return coef, 1
        is_new = is_small & np.append(True, (used[1:] != used[:-1]).any(axis=1))
        refits, nothing = coef[is_new], np.zeros(len(self.columns))
        iterations = self._descend(nothing, nothing, None, refits)
        return refits[np.where(is_small, is_new.cumsum() - 1, -1)], iterations

    def _descend(self, l1: Floats, l2: Floats, alphas: Floats | None, coef: Floats) -> int:
        """Fills `coef` or, without `alphas`, refits it."""
        if not self.max_rank:
            return 1
        summary, settings, columns = self.summary, self._settings, None
        if isinstance(summary, SparseSummary):
            matrix, columns, height = summary.shifts, summary.arrays, summary.root.shape[0]
        else:
            height = len(matrix := self.root if self.is_wide else self.gram)
        shape = l1, l2, self._groups, settings.positive
        stopping = settings.tolerance, min(settings.max_iterations, 2**30), keep_alive
        return _core.lasso_path(matrix, columns, height, *shape, *stopping, alphas, coef)

    def _as_ridge(self) -> Penalised:
        """The same with the factors in the columns' scale."""
        if self._factors is None or (self._factors == 1).all():
            return self
        ridge = copy.copy(self)
        ridge.scale, ridge.standardize = self.scale / np.sqrt(self._factors), False
        return ridge
