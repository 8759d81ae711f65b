"""Cross-validation of any solver, and the choice that follows from it."""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sample import Sample
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.progress import Progress, ProgressOption
from pyfastsub._runtime.threads import thread_map
from pyfastsub._runtime.types import Floats

# From a training summary to coefficients on its unit-norm scale, one row per candidate, simplest
# first. A row of NaN is a candidate that does not exist on those rows; it is never chosen.
Solver = Callable[[QRSummary], Floats]


@dataclass(frozen=True, eq=False)
class FoldErrors:
    """Held-out mean squared errors or deviances, with a row per fold and a column per candidate.

    A fold counts by its entry in `weights`, the total weight of its test rows.
    """

    errors: Floats
    weights: Floats

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The candidates of them all, which were tested on the same folds."""
        if len(parts) == 1:
            return parts[0]
        return cls(np.hstack([part.errors for part in parts]), parts[0].weights)

    @cached_property
    def mse(self) -> Floats:
        mse: Floats = (self.errors * self._shares).sum(axis=0)
        return mse

    @cached_property
    def se(self) -> Floats:
        """The standard error of `mse`, as glmnet's: NaN with a single validation set."""
        n_folds = len(self.errors)
        if n_folds == 1:
            return np.full_like(self.mse, np.nan)
        spread: Floats = np.hypot.reduce((self.errors - self.mse) * np.sqrt(self._shares), axis=0)
        return spread / math.sqrt(n_folds - 1)

    @cached_property
    def _shares(self) -> Floats:
        shares: Floats = self.weights[:, None] / self.weights.sum()
        return shares

    def columns(self, are_deviances: bool) -> dict[str, Floats]:
        """What `path_` gains."""
        return {"cv_deviance" if are_deviances else "cv_mse": self.mse, "cv_se": self.se}

    def choose(self, rule: str | None) -> int:
        return row_by_rule(self.mse, self.se, rule)


def held_out(columns: Container[str]) -> str:
    """Which of a table's columns has the held-out errors."""
    return "cv_deviance" if "cv_deviance" in columns else "cv_mse"


def row_by_rule(mse: Floats, se: Floats, rule: str | None, series: Floats | None = None) -> int:
    """The simplest candidate with the least error, or within one standard error of that.

    Where simplicity ranks only the candidates of one `series`, the choice is within the best one's.
    """
    best = int(np.where(np.isnan(mse), np.inf, mse).argmin())
    if np.isnan(mse[best]):
        raise ValueError("No candidate can be fitted on every training set. Use more folds.")
    if rule != "1se":
        return best
    if np.isnan(se[best]):
        raise ValueError(
            "rule='1se' needs a standard error, which one validation set does not give. "
            "Use rule='min' or several folds."
        )
    rivals = mse if series is None else np.where(series == series[best], mse, np.inf)
    return within_one_se(rivals, se, best)


def within_one_se(mse: Floats, se: Floats, best: int) -> int:
    """The first candidate whose error is within one standard error of that of `best`."""
    return int(np.argmax(mse <= mse[best] + se[best]))


def cross_validate(
    sample: Sample, solve: Solver, progress: ProgressOption = False
) -> FoldErrors | None:
    """Run `solve` on each training set, if the sample has been split, and test its candidates.

    A solver with threads of its own asks `resolve_n_jobs` for their number on each call.
    """

    def fold_error(number: int) -> tuple[Floats, float]:
        train, test = sample.fold(number)
        return train.held_out_mse(solve(train), test), test.total_weight

    if not (n_folds := len(sample.splits)):
        return None
    # A fold of wide data is nearly a copy of it, so only one is held at a time.
    n_threads = 1 if sample.is_wide else sample.n_threads
    results = thread_map(fold_error, range(n_folds), n_threads)
    collected = Progress(progress, "Cross-validating").collect(results, n_folds)
    return FoldErrors(*map(np.array, zip(*collected, strict=True)))
