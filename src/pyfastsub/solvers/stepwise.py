"""Forward and backward stepwise selection."""

from pyfastsub import _core
from pyfastsub.parallel import keep_alive
from pyfastsub.solvers.subsets import SubsetProblem, Subsets


def stepwise_path(
    problem: SubsetProblem, max_size: int | None, *, forward: bool, swaps: bool
) -> Subsets:
    """One model per step, smallest first. No forward step saturates the model."""
    largest = problem.largest_size(max_size)
    if forward:
        largest = max(min(largest, problem.saturated_size - 1), problem.min_size)
    included = problem.candidates.included
    return problem.fit(
        _core.stepwise_path(problem.core, included, forward, swaps, largest, keep_alive)
    )
