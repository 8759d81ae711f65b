"""Forward and backward stepwise selection."""

import numpy as np

from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.subsets import Scores, SubsetProblem, Subsets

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
    summary, largest = problem.summary, problem.largest_size(max_size)
    if forward:
        largest = reach = max(min(largest, problem.largest_step), problem.min_size)
    elif problem.n_columns > summary.freedom and not problem.core.basis.rss:
        raise ValueError(
            f"BackwardStepwise starts from the model with all {problem.n_columns} columns, and "
            f"{summary.n_rows} rows, in X or in a training fold, cannot fit it: that takes more "
            "rows than columns. Use ForwardStepwise."
        )
    else:
        reach = problem.largest_size(None)
    scores = _scores(problem, scoring, reach)
    return problem.fit(problem.steps(scores, forward, swaps, largest))


def _scores(problem: SubsetProblem, scoring: Scoring | None, reach: int) -> Scores:
    """A slope and an offset for every size up to `reach`."""
    if scoring is not None and len(scoring.offset) > reach and scoring.offset.max() < np.inf:
        return scoring.arrays
    slope, offset = problem.akaike(np.arange(reach + 1.0))
    if scoring is not None:
        defined = np.flatnonzero(scoring.offset[: reach + 1] < np.inf)
        slope *= _BEYOND_ANY_SCORE
        slope[defined], offset[defined] = scoring.slope[defined], scoring.offset[defined]
    return slope, offset
