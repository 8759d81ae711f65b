"""The criteria that compare models of different sizes."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from pyfastsub._core import PERFECT_FIT
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._solvers.glm import GlmProblem
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.subsets import SubsetProblem

LIKELIHOOD_CRITERIA = ("aic", "bic", "aicc", "ebic", "ebicc")
CRITERIA = (*LIKELIHOOD_CRITERIA, "cp", "adj_r2", "cp_isl", "aic_isl", "bic_isl")

# With fewer rows per column than this, BIC is drawn to the nearly saturated models.
_ROWS_PER_COLUMN_FOR_BIC = 5
_LARGEST_EXPONENT = 300


@dataclass(frozen=True)
class Criteria:
    """The criteria for one data set. An RSS is given as `unexplained`, its share of the TSS.

    Every model has the `n_included` columns, and some of `n_candidates` more. `full_rank` and
    `full_unexplained` describe the model with them all.
    """

    n_rows: int
    centred: bool
    tss: float
    log_weight: float
    n_included: int
    n_candidates: int
    full_rank: int
    full_unexplained: float

    @staticmethod
    def of(problem: SubsetProblem) -> "Criteria":
        summary, kind, gain = problem.summary, Criteria, problem.summary.log_weight
        if isinstance(problem, GlmProblem):
            rows = problem.summary
            kind, gain = DevianceCriteria, 2 * rows.family.saturated_loglik(rows.y, rows.weights)
        columns = problem.min_size, problem.n_columns - problem.min_size
        full = problem.core.basis.rank, problem.least_loss
        return kind(summary.n_rows, summary.centred, problem.total, gain, *columns, *full)

    def resolve(self, name: str) -> str:
        """The criterion that `name` means here."""
        if name != "auto":
            return name
        has_rows = self.n_rows - self.n_included >= _ROWS_PER_COLUMN_FOR_BIC * self.n_candidates
        return "bic" if has_rows else "ebicc"

    def table(
        self, sizes: Ints, unexplained: Floats, df: Floats | None = None
    ) -> dict[str, Floats]:
        """Every criterion for each model, NaN where it is undefined.

        Under a penalty, the effective degrees of freedom `df` count in place of the size.
        """
        n, tss, noise = self.n_rows, self.tss, self._noise
        used = sizes if df is None else df
        isl_cp = (unexplained + 2 * noise * used) / n
        return {
            **{name: self.likelihood(name, sizes, unexplained, df) for name in LIKELIHOOD_CRITERIA},
            "cp": unexplained / noise - n + 2 * (used + self.centred),
            "adj_r2": 1 - unexplained * (n - self.centred) / self._freedom(used),
            "cp_isl": isl_cp * tss,
            "aic_isl": isl_cp / noise,
            "bic_isl": (unexplained + math.log(n) * noise * used) * (tss / n),
        }

    def likelihood(
        self, name: str, sizes: Ints, unexplained: Floats, df: Floats | None = None
    ) -> Floats:
        """One of the likelihood criteria for each model."""
        n = self.n_rows
        with np.errstate(divide="ignore"):
            log_rss = np.log(unexplained + PERFECT_FIT * (name == "ebicc")) + np.log(self.tss)
        deviance: Floats = n * (log_rss + math.log(2 * math.pi / n) + 1) - self.log_weight
        return deviance + self.penalty(name, sizes, df)

    def n_parameters(self, sizes: Ints | Floats) -> Floats:
        """The error variance is one. NaN for a saturated model, which has none."""
        return self.n_rows - self._freedom(sizes) + 1

    def penalty(self, name: str, sizes: Ints, df: Floats | None = None) -> Floats:
        """What a likelihood criterion adds to the deviance. The search is charged by the size."""
        used = sizes if df is None else df
        n, n_parameters = self.n_rows, self.n_parameters(used)
        if name == "aic":
            return 2 * n_parameters
        if name == "aicc":
            return (
                2 * n * n_parameters / np.where(n_parameters < n - 1, n - 1 - n_parameters, np.nan)
            )
        if name == "bic":
            return math.log(n) * n_parameters
        p = self.n_candidates
        chosen = np.maximum(sizes - self.n_included, 0)
        if name == "ebic":
            return math.log(n) * n_parameters + 2 * _log_choose(p, np.minimum(chosen, p))
        # What noise can gain grows as the freedom shrinks, and so must what it has to pay. Included
        # columns use up rows, as if there were fewer.
        rows = max(n - self.n_included, 1)
        search = 2 * _log_choose(p, np.minimum(chosen, p // 2)) + chosen**2 / rows
        extra = chosen * math.log(n) * (n / rows - 1) + search * n / self._freedom(used)
        penalty: Floats = math.log(n) * n_parameters + extra
        return penalty

    def scoring(self, name: str, max_size: int) -> Scoring:
        """`name` over the sizes up to this one, of which the smallest possible must be defined."""
        if name in LIKELIHOOD_CRITERIA:
            shape = self.n_rows, self.centred, self.n_included, self.n_candidates
            return _scoring_by_shape(name, max_size, *shape)
        return self._scoring(name, max_size)

    def _scoring(self, name: str, max_size: int) -> Scoring:
        n, sizes = self.n_rows, np.arange(max_size + 1)
        slope: Floats = np.ones(len(sizes))
        offset, unit = 0 * slope, float(n)
        if name in LIKELIHOOD_CRITERIA:
            slope = np.exp(np.minimum(self.penalty(name, sizes) / n, _LARGEST_EXPONENT))
            # Among many columns, some nearly saturated model fits to rounding by chance alone.
            offset += slope * PERFECT_FIT * (name == "ebicc")
        elif name == "adj_r2":
            slope, unit = (n - self.centred) / self._freedom(sizes), 1
        else:
            offset += sizes * ((math.log(n) if name == "bic_isl" else 2) * self._noise)
            units = {"cp": 1 / self._noise, "aic_isl": 1 / self._noise / n}
            unit = units.get(name, self.tss / n)
        is_defined = ~np.isnan(slope + offset)
        if not is_defined[self.n_included]:
            raise ValueError(self._why_undefined(name))
        slope, offset = np.where(is_defined, slope, 1), np.where(is_defined, offset, np.inf)
        return Scoring(slope, offset, unit, name in LIKELIHOOD_CRITERIA)

    def _why_undefined(self, name: str) -> str:
        if name in (*LIKELIHOOD_CRITERIA, "adj_r2"):
            return (
                f"criterion={name!r} is undefined: {self.n_rows} rows are too few for even "
                "the smallest model. Use more rows, include fewer terms, or give size=."
            )
        return (
            f"criterion={name!r} is undefined: it needs the error variance of the full model, and "
            f"its {self.full_rank} columns fit the {self.n_rows} rows perfectly. Use 'ebicc' "
            "or 'cv'."
        )

    @property
    def _noise(self) -> float:
        """The full model's error variance, as a share of the TSS."""
        freedom = self.n_rows - self.centred - self.full_rank
        return self.full_unexplained / freedom if freedom and self.full_unexplained else math.nan

    def _freedom(self, sizes: Ints | Floats) -> Floats:
        freedom = self.n_rows - self.centred - sizes
        return np.where(freedom > 0, freedom, np.nan)


@dataclass(frozen=True)
class DevianceCriteria(Criteria):
    """Those of a logistic or Poisson model, which estimates no variance.

    `tss` is the null deviance, and `log_weight` twice the log-likelihood at a deviance of 0.
    """

    def penalty(self, name: str, sizes: Ints, df: Floats | None = None) -> Floats:
        """With the variance known, `ebicc` need only keep its charge from falling again."""
        if name != "ebicc":
            return super().penalty(name, sizes)
        counted = np.clip(sizes - self.n_included, 0, self.n_candidates // 2)
        return super().penalty("bic", sizes) + 2 * _log_choose(self.n_candidates, counted)

    def table(
        self, sizes: Ints, unexplained: Floats, df: Floats | None = None
    ) -> dict[str, Floats]:
        return {name: self.likelihood(name, sizes, unexplained) for name in LIKELIHOOD_CRITERIA}

    def likelihood(
        self, name: str, sizes: Ints, unexplained: Floats, df: Floats | None = None
    ) -> Floats:
        return unexplained * self.tss - self.log_weight + self.penalty(name, sizes)

    def n_parameters(self, sizes: Ints | Floats) -> Floats:
        return np.add(sizes, self.centred, dtype=np.float64)

    def scoring(self, name: str, max_size: int) -> Scoring:
        if name not in LIKELIHOOD_CRITERIA:
            raise ValueError(
                f"criterion={name!r} is for least squares, not for a binomial or poisson family. "
                f"Use {', '.join(map(repr, LIKELIHOOD_CRITERIA))} or 'cv'."
            )
        offset = np.nan_to_num(
            self.penalty(name, np.arange(max_size + 1)) / self.tss, nan=np.inf, posinf=np.inf
        )
        if offset[self.n_included] == np.inf:
            raise ValueError(self._why_undefined(name))
        return Scoring(np.ones(max_size + 1), offset, self.tss)


@lru_cache(maxsize=32)
def _scoring_by_shape(
    name: str, max_size: int, n_rows: int, centred: bool, *columns: int
) -> Scoring:
    """A likelihood criterion needs no more than this, and resamples ask for the same again."""
    n_included, n_candidates = columns
    return Criteria(n_rows, centred, 0, 0, n_included, n_candidates, 0, 0)._scoring(name, max_size)


def _log_choose(n: int, k: Ints) -> Floats:
    logarithm: Floats = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return logarithm
