"""Least squares on given columns, some of which may be aliased, with what its intervals need."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular
from scipy.special import fdtrc

from pyfastsub import _core
from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._runtime.types import Bools, Floats, Ints

# A leverage this near 1 belongs to a row that the others cannot predict.
FULL_LEVERAGE = 1 - 1e-10
# An estimate rests on such rows if they make up more than this share of its direction.
_SOME_SHARE = 1e-7
# With a reciprocal condition number above this, no column can be aliased.
_CLEARLY_INDEPENDENT = 1e-8


def independent_columns(summary: QRSummary) -> Ints:
    """Each column in turn that passes the rank rule together with those taken before it."""
    is_tall = summary.is_triangular and 0 < summary.n_columns <= summary.freedom
    if is_tall and lapack.dtrcon(summary.root[:-1, :-1])[0] > _CLEARLY_INDEPENDENT:
        return np.arange(summary.n_columns)
    return np.array(_core.Basis(summary.root, summary.freedom, keep_alive).columns, np.intp)


def determined_columns(summary: QRSummary) -> Bools:
    """Those outside the span of the others, whose coefficients no choice of a basis changes."""
    is_determined = np.ones(summary.n_columns, bool)
    for dependency in _core.Basis(summary.root, summary.freedom, keep_alive).dependencies:
        is_determined[[dependency.column, *dependency.on]] = False
    return is_determined


@dataclass(frozen=True, eq=False)
class Inference:
    """The fit on as many columns as are independent, earlier ones first, as in R's `lm`.

    Attributes
    ----------
    statistics
        Those of the fit as a whole, named as the attributes of `OLS` are.
    centre
        The means of [X y] in two parts, to be subtracted in turn.
    whitening
        A square root of the inverse cross-products, with a row of zeros for an aliased column.
    mean_variance
        That of the fitted value at the centre, in units of the error variance.
    meat
        A square root of a sandwich's middle, in the coordinates of `whiten` and in units of the
        RSE. None stands for the identity, which gives the classical covariance.
    blind
        Spans the directions, in those coordinates, in which the sandwich is unknown.
    """

    coef: Floats
    intercept: float
    statistics: dict[str, float]
    centre: Floats
    whitening: Floats
    mean_variance: float
    meat: Floats | None = None
    blind: Floats | None = None

    @classmethod
    def of(cls, summary: QRSummary) -> Self:
        columns = independent_columns(summary)
        rank, size = len(columns), summary.n_columns
        fitted = summary if rank == size and summary.is_triangular else summary.take(columns)
        # With as many columns as rows, the root is still the rows.
        root = fitted.root if fitted.is_triangular else qr(fitted.root, mode="r")[0]
        scaled, whitening = np.zeros(size), np.zeros((size, rank))
        if rank:
            triangle = root[:rank, :rank]
            scaled[columns] = solve_triangular(triangle, root[:rank, -1], check_finite=False)
            whitening[columns] = lapack.dtrtri(triangle)[0] * fitted.inverse_norm[:, None]
        unexplained = 1.0 if not rank else root[-1, -1] ** 2 if fitted.is_triangular else 0.0
        (coef,), (intercept,) = summary.unscale(scaled[None])
        statistics = _statistics(summary, rank, unexplained)
        mean_variance = summary.centred / summary.total_weight
        return cls(
            coef, float(intercept), statistics, summary.moments[:2], whitening, mean_variance
        )

    @property
    def is_aliased(self) -> Bools:
        return np.asarray(~self.whitening.any(axis=1))

    @property
    def unit_stderr(self) -> Floats:
        """The standard errors in units of the RSE."""
        spread = self._spread(np.insert(self.whitening, 0, 0, axis=1))
        return np.where(self.is_aliased, np.nan, spread)

    @property
    def stderr(self) -> Floats:
        return self.statistics["rse"] * self.unit_stderr

    @property
    def intercept_stderr(self) -> float:
        at_zero = self.variance(np.zeros((1, len(self.coef))))
        return self.statistics["rse"] * float(np.sqrt(at_zero[0]))

    def variance(self, rows: Floats) -> Floats:
        """That of the fitted value at each row of X, which is left centred, over the RSE²."""
        if self.meat is None:
            return self._classical_variance(rows)
        return self._spread(self.whiten(rows)) ** 2

    def whiten(self, rows: Floats) -> Floats:
        """Rows of X or [X y], which are left centred, in coordinates that are orthonormal in the
        training rows. The intercept's is first."""
        return np.insert(self._whiten_slopes(rows), 0, np.sqrt(self.mean_variance), axis=1)

    def press(self, blocks: Iterable[tuple[Floats, Floats | None]]) -> float:
        """The sum of squared leave-one-out errors over blocks of [X y], which it overwrites."""
        total = 0.0
        for rows, given_weights in blocks:
            weights = 1.0 if given_weights is None else given_weights
            leverage = weights * self._classical_variance(rows)
            if leverage.max() > FULL_LEVERAGE:
                return np.nan
            total += np.sum(weights * (rows @ np.append(-self.coef, 1) / (1 - leverage)) ** 2)
        return float(total)

    def _whiten_slopes(self, rows: Floats) -> Floats:
        for part in self.centre:
            rows -= part[: rows.shape[1]]
        return rows[:, : len(self.coef)] @ self.whitening

    def _classical_variance(self, rows: Floats) -> Floats:
        whitened = self._whiten_slopes(rows)
        variance: Floats = np.einsum("ij,ij->i", whitened, whitened)
        return variance + self.mean_variance

    def _spread(self, whitened: Floats) -> Floats:
        """The standard error, over the RSE, of the linear function that each row stands for."""
        spread = _norms(whitened if self.meat is None else whitened @ self.meat)
        if self.blind is not None:
            spread[_norms(whitened @ self.blind) > _SOME_SHARE * _norms(whitened)] = np.nan
        return spread


def _norms(rows: Floats) -> Floats:
    return np.asarray(np.hypot.reduce(rows, axis=1, initial=0))


def _statistics(summary: QRSummary, rank: int, unexplained: float) -> dict[str, float]:
    df_residual = summary.freedom - rank
    freedom, share = df_residual or np.nan, np.float64(unexplained if summary.tss else np.nan)
    with np.errstate(divide="ignore"):
        f_statistic = float((1 - share) / (rank or np.nan) / share * freedom)
    return {
        "rss": float(unexplained * summary.tss),
        "rse": float(summary.norm[-1] * np.sqrt(unexplained / freedom)),
        "df_residual": df_residual,
        "r2": float(1 - share),
        "adj_r2": float(1 - share * summary.freedom / freedom),
        "f_statistic": f_statistic,
        "f_pvalue": float(fdtrc(rank, freedom, f_statistic)),
    }
