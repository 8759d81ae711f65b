"""Logistic and Poisson models, posed for an average."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyfastsub import _core
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._solvers.averaging import Average
from pyfastsub._solvers.glm import GlmProblem
from pyfastsub._solvers.linear_models import LinearModels
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.subsets import SubsetProblem


@dataclass(frozen=True, eq=False)
class GlmModels(LinearModels):
    """Estimates are on the data's scale. After the intercept comes one that only separated models
    give, which thus has their share of the weight."""

    problem: GlmProblem

    @classmethod
    def of(cls, problem: SubsetProblem, scoring: Scoring, log_odds: Floats) -> Self:
        assert isinstance(problem, GlmProblem)
        offset = scoring.offset[scoring.offset < np.inf]
        return cls(problem, scoring, -scoring.unit / 2 * offset, log_odds)

    @property
    def work_per_flip(self) -> float:
        return 150.0 * self.problem.summary.n_rows

    def core(self) -> _core.Averaging:
        estimands = self.problem.estimands()
        return _core.GlmAveraging(self.problem.glm, self.by_size, self.log_odds, estimands)

    def blank(self, n_top: int) -> _core.Totals:
        return _core.Totals(len(self.log_odds), self.problem.summary.n_columns + 2, n_top)

    def log_fit(self, sizes: Ints, unexplained: Floats) -> Floats:
        return self.by_size[sizes] - self.scoring.unit / 2 * unexplained

    def unscale(self, average: Average) -> tuple[Floats, float, Floats]:
        estimates = np.concatenate([average.full[1:], average.conditional])[:, :-1]
        return average.full[0, :-2].copy(), float(average.full[0, -2]), estimates

    def separated_share(self, average: Average) -> float:
        return float(average.full[0, -1])
