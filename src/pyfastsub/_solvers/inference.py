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
_FULL_LEVERAGE = 1 - 1e-10
# With a reciprocal condition number above this, no column can be aliased.
_CLEARLY_INDEPENDENT = 1e-8


def independent_columns(summary: QRSummary) -> Ints:
    """Each column in turn that passes the rank rule together with those taken before it."""
    is_tall = summary.is_triangular and 0 < summary.n_columns <= summary.freedom
    if is_tall and lapack.dtrcon(summary.root[:-1, :-1])[0] > _CLEARLY_INDEPENDENT:
        return np.arange(summary.n_columns)
    return np.array(_core.Basis(summary.root, summary.freedom, keep_alive).columns, np.intp)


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
    """

    coef: Floats
    intercept: float
    statistics: dict[str, float]
    centre: Floats
    whitening: Floats
    mean_variance: float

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
    def stderr(self) -> Floats:
        spread = np.hypot.reduce(self.whitening, axis=1, initial=0)
        return np.where(self.is_aliased, np.nan, self.statistics["rse"] * spread)

    @property
    def intercept_stderr(self) -> float:
        at_zero = self.variance(np.zeros((1, len(self.coef))))
        return self.statistics["rse"] * float(np.sqrt(at_zero[0]))

    def variance(self, rows: Floats) -> Floats:
        """That of the fitted value at each row of X or [X y], which is left centred."""
        for part in self.centre:
            rows -= part[: rows.shape[1]]
        whitened = rows[:, : len(self.coef)] @ self.whitening
        variance: Floats = np.einsum("ij,ij->i", whitened, whitened)
        return variance + self.mean_variance

    def press(self, blocks: Iterable[tuple[Floats, Floats | None]]) -> float:
        """The sum of squared leave-one-out errors over blocks of [X y], which it overwrites."""
        total = 0.0
        for rows, given_weights in blocks:
            weights = 1.0 if given_weights is None else given_weights
            leverage = weights * self.variance(rows)
            if leverage.max() > _FULL_LEVERAGE:
                return np.nan
            total += np.sum(weights * (rows @ np.append(-self.coef, 1) / (1 - leverage)) ** 2)
        return float(total)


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
