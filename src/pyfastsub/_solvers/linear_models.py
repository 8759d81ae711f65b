"""Least-squares models, posed for an average."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyfastsub import _core
from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.executors import Parts
from pyfastsub._runtime.progress import Progress
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._solvers.averaging import Average
from pyfastsub._solvers.best_subset import best_subsets
from pyfastsub._solvers.proof import Goal
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.subsets import SubsetProblem

# For the search that precedes a sample.
_SEARCH_WORK, _SEARCH_SECONDS = 5e9, 1
_SHARE_OF_TIME_FOR_SEARCH = 0.1


@dataclass(frozen=True, eq=False)
class LinearModels:
    """A model's log weight is -criterion / 2 plus the prior `log_odds` of its candidates, but for
    a constant. Estimates are on the unit-norm scale, and the intercept's starts from y's mean."""

    problem: SubsetProblem
    scoring: Scoring
    by_size: Floats
    log_odds: Floats

    @classmethod
    def of(cls, problem: SubsetProblem, scoring: Scoring, log_odds: Floats) -> Self:
        """Up to the largest size at which the criterion is defined."""
        slope = scoring.slope[scoring.offset < np.inf]
        return cls(problem, scoring, -scoring.unit / 2 * np.log(slope), log_odds)

    @property
    def work_per_flip(self) -> float:
        return 1000

    def core(self) -> _core.Averaging:
        summary, (on_intercept, borrowed) = self.problem.summary, self.problem.loadings()
        weighting = -self.scoring.unit / 2, self.by_size, self.log_odds
        estimands = on_intercept, summary.centred / summary.total_weight, borrowed
        return _core.Averaging(self.problem.core_as_in_lm, *weighting, *estimands)

    def whole(self) -> Parts:
        return self.problem.whole(0)

    def blank(self, n_top: int) -> _core.Totals:
        return _core.Totals(len(self.log_odds), self.problem.summary.n_columns + 1, n_top)

    def log_fit(self, sizes: Ints, unexplained: Floats) -> Floats:
        """The log weights without the prior."""
        log_rss = np.log(np.maximum(unexplained, _core.PERFECT_FIT))
        return self.by_size[sizes] - self.scoring.unit / 2 * log_rss

    def unscale(self, average: Average) -> tuple[Floats, float, Floats]:
        """On the data's scale: the coefficients, the intercept, and a row each of standard errors,
        conditional coefficients and their standard errors, which end with the intercept's."""
        summary = self.problem.summary
        (coef,), (intercept,) = summary.unscale(average.full[:1, :-1].copy())
        estimates = np.concatenate([average.full[1:], average.conditional]) * summary.norm[-1]
        estimates[:, :-1] *= summary.inverse_norm
        estimates[1, -1] = intercept
        return coef, float(intercept), estimates

    def separated_share(self, average: Average) -> float:
        return 0

    def good_models(self, n_top: int, allowance: Allowance) -> list[tuple[float, list[int]]]:
        search = Allowance(Progress(False, ""), allowance.n_jobs, work=_SEARCH_WORK)
        if allowance.seconds_left < np.inf:
            seconds = min(_SHARE_OF_TIME_FOR_SEARCH * allowance.seconds_left, _SEARCH_SECONDS)
            search = Allowance.of(seconds, search.bar, allowance.n_jobs, None)
        goal = Goal(len(self.scoring.slope) - 1, n_top, self.scoring, all_sizes=False)
        found = best_subsets(self.problem, goal, search)
        rows = zip(found.sizes, found.unexplained, map(list, found.terms), strict=True)
        scored = [
            (float(self.log_fit(size, unexplained) + self.log_odds[terms].sum()), terms)
            for size, unexplained, terms in rows
            if size < len(self.by_size)
        ]
        return sorted(scored, reverse=True)
