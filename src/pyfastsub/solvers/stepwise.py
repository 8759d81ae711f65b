"""Forward and backward stepwise selection."""

import numpy as np

from pyfastsub import _core
from pyfastsub.parallel import keep_alive
from pyfastsub.solvers.scoring import Scoring
from pyfastsub.solvers.subsets import SubsetProblem, Subsets

_BEYOND_ANY_SCORE = 1e140


def stepwise_path(
    problem: SubsetProblem,
    scoring: Scoring | None,
    max_size: int | None,
    *,
    forward: bool,
    swaps: bool,
) -> Subsets:
    """One model per step, smallest first. No forward step saturates the model.

    Each step leaves the lowest score. Without one, or among sizes that have none, the lowest AIC.
    """
    factor, largest = problem.factor, problem.largest_size(max_size)
    if forward:
        largest = reach = max(min(largest, factor.freedom - 1), problem.min_size)
    elif problem.n_columns > factor.freedom and not problem.core.basis.rss:
        raise ValueError(
            f"BackwardStepwise starts from the model with all {problem.n_columns} columns, and "
            f"{factor.n_rows} rows, in X or in a training fold, cannot fit it: that takes more "
            "rows than columns. Use ForwardStepwise."
        )
    else:
        reach = problem.largest_size(None)
    slope, offset = np.exp(np.arange(reach + 1) * (2 / factor.n_rows)), np.zeros(reach + 1)
    if scoring is not None:
        defined = np.flatnonzero(scoring.offset[: reach + 1] < np.inf)
        slope *= _BEYOND_ANY_SCORE
        slope[defined], offset[defined] = scoring.slope[defined], scoring.offset[defined]
    steps = _core.stepwise_path(problem.core, (slope, offset), forward, swaps, largest, keep_alive)
    return problem.fit(steps)
