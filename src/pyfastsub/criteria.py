"""The criteria that compare least-squares models of different sizes."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from pyfastsub._types import Floats, Ints

LIKELIHOOD_CRITERIA = ("aic", "bic", "aicc", "ebic")
CRITERIA = (*LIKELIHOOD_CRITERIA, "cp", "adj_r2", "cp_isl", "aic_isl", "bic_isl")

# With fewer rows per column than this, BIC is drawn to the nearly saturated models.
_ROWS_PER_COLUMN_FOR_BIC = 5
_LARGEST_EXPONENT = 300


@dataclass(frozen=True)
class Criteria:
    """The criteria for one data set. An RSS is given as `unexplained`, its share of the TSS.

    `full_rank` and `full_unexplained` describe the model with all `n_candidates` columns.
    """

    n_rows: int
    centred: bool
    tss: float
    log_weight: float
    n_candidates: int
    full_rank: int
    full_unexplained: float

    def automatic(self) -> tuple[str, float]:
        """What "auto" means here: a criterion, and the largest size that it may choose."""
        n = self.n_rows
        if n >= _ROWS_PER_COLUMN_FOR_BIC * self.n_candidates:
            return "bic", math.inf
        return "ebic", n / math.log(max(n, 2))

    def table(self, sizes: Ints, unexplained: Floats) -> dict[str, Floats]:
        """Every criterion for each model, NaN where it is undefined."""
        n, tss, noise = self.n_rows, self.tss, self._noise
        with np.errstate(divide="ignore"):
            log_rss = np.log(unexplained) + np.log(tss)
        deviance = n * (log_rss + math.log(2 * math.pi / n) + 1) - self.log_weight
        freedom = self._freedom(sizes)
        isl_cp = (unexplained + 2 * noise * sizes) / n
        return {
            **{
                name: deviance + self._penalty(name, sizes, freedom) for name in LIKELIHOOD_CRITERIA
            },
            "cp": unexplained / noise - n + 2 * (sizes + self.centred),
            "adj_r2": 1 - unexplained * (n - self.centred) / freedom,
            "cp_isl": isl_cp * tss,
            "aic_isl": isl_cp / noise,
            "bic_isl": (unexplained + math.log(n) * noise * sizes) * (tss / n),
        }

    def penalty(self, name: str, sizes: Ints) -> Floats:
        """What a likelihood criterion adds to the deviance."""
        return self._penalty(name, sizes, self._freedom(sizes))

    def linear_form(self, name: str, sizes: Ints) -> tuple[Floats, Floats]:
        """(slope, offset) such that slope * unexplained + offset ranks models as `name` does."""
        n = self.n_rows
        if name in LIKELIHOOD_CRITERIA:
            exponent = np.minimum(self.penalty(name, sizes) / n, _LARGEST_EXPONENT)
            return np.exp(exponent), np.zeros(len(sizes))
        if name == "adj_r2":
            return n / self._freedom(sizes), np.zeros(len(sizes))
        per_column = math.log(n) if name == "bic_isl" else 2
        return np.ones(len(sizes)), sizes.astype(np.float64) * (per_column * self._noise)

    def why_undefined(self, name: str) -> str:
        if name in (*LIKELIHOOD_CRITERIA, "adj_r2"):
            return (
                f"criterion={name!r} is undefined: {self.n_rows} rows are too few for even "
                "the smallest model. Use more rows, include fewer terms, or give size=."
            )
        return (
            f"criterion={name!r} is undefined: it needs the error variance of the full model, and "
            f"its {self.full_rank} columns fit the {self.n_rows} rows perfectly. Use 'ebic' "
            "or 'cv'."
        )

    def _penalty(self, name: str, sizes: Ints, freedom: Floats) -> Floats:
        n = self.n_rows
        n_parameters = n - freedom + 1  # the error variance is one
        if name == "aic":
            return 2 * n_parameters
        if name == "aicc":
            return 2 * n * n_parameters / np.where(freedom > 2, freedom - 2, np.nan)
        bic = math.log(n) * n_parameters
        if name == "bic":
            return bic
        p = self.n_candidates
        ebic: Floats = bic + 2 * (gammaln(p + 1) - gammaln(sizes + 1) - gammaln(p - sizes + 1))
        return ebic

    @property
    def _noise(self) -> float:
        """The full model's error variance, as a share of the TSS."""
        freedom = self.n_rows - self.centred - self.full_rank
        return self.full_unexplained / freedom if freedom and self.full_unexplained else math.nan

    def _freedom(self, sizes: Ints) -> Floats:
        freedom = self.n_rows - self.centred - sizes
        return np.where(freedom > 0, freedom, np.nan)
