"""Tells beforehand whether an exact search is quick, or can never finish."""

import math

from pyfastsub._runtime.warning import warn
from pyfastsub._solvers.proof import Goal
from pyfastsub._solvers.subsets import SubsetProblem

_HOPELESS_WORK = 3e13
_COMFORTABLE_WORK = 1e11
_QUICK_WORK = 1e10
_QUICK_COLUMNS = 60
_QUICK_GLM_TERMS = 30
_NO_DEPENDENCIES = "factors in place of full sets of dummies, and no redundant columns"


def is_quick(problem: SubsetProblem, goal: Goal) -> bool:
    """Whether every size can be proven in about a second, or in the time of the choice alone."""
    if problem.has_costly_nodes and not goal.exhaustive:
        n_free = len(problem.widths) - len(problem.candidates.included)
        if n_free <= _QUICK_GLM_TERMS and problem.least_loss > 0:  # so that there are bounds
            return True
        return problem.least_work(True, goal.max_size) <= _QUICK_WORK
    if goal.exhaustive or problem.n_columns - problem.min_size <= _QUICK_COLUMNS:
        most = _HOPELESS_WORK if goal.exhaustive else _QUICK_WORK
        return problem.least_work(goal.exhaustive, goal.max_size) <= most
    # A few wide terms take a factorisation for each set of them.
    n_wide = sum(width > 1 for width in problem.widths)
    if len(problem.widths) <= _QUICK_COLUMNS // 2 and n_wide + math.log2(
        problem.n_columns**3 / 20
    ) <= math.log2(_QUICK_WORK):
        return True
    return problem.least_work(True, goal.max_size) <= _QUICK_WORK


def refuse_if_hopeless(problem: SubsetProblem, goal: Goal, reach: float) -> None:
    """For a search without a limit. `reach` is how many machines' work is worth trying."""
    largest = goal.largest_wanted
    work, most_work = problem.least_work(goal.exhaustive, largest), _HOPELESS_WORK * reach
    if work <= _COMFORTABLE_WORK:
        return
    full = problem.core.basis
    dependencies = f"each of {len(full.dependencies)} linear dependencies multiplies the work"
    if work <= most_work:
        if full.dependencies and not (full.is_wide or goal.exhaustive):
            message = f"This search will be slow: {dependencies}. Use {_NO_DEPENDENCIES}."
            warn(message, UserWarning)
        return
    feasible = problem.min_size
    while problem.least_work(goal.exhaustive, feasible + 1) <= _COMFORTABLE_WORK:
        feasible += 1
    cures = [f"max_size={feasible}", "a time_limit, which returns the best found"]
    if problem.least_work(False, largest) <= most_work:
        cures.insert(0, "method='bound'")
        cause = "method='exhaustive' would score every one of them"
    elif not full.is_wide:
        cures.insert(0, _NO_DEPENDENCIES)
        cause = dependencies
    else:
        cures.append("ForwardStepwise or Lasso")
        cause = f"with only {problem.summary.n_rows} rows, no bound can rule many of them out"
    raise ValueError(
        f"This search cannot finish: there are too many models of up to {largest} of "
        f"{problem.n_columns} columns, and {cause}. Use {'; or '.join(cures)}."
    )
