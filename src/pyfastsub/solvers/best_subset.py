"""The proven best subsets: poses the search, runs it, and says what has been proven."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyfastsub import _core
from pyfastsub._types import Bools, Floats, Listener
from pyfastsub.jobs import Parts, Resources, run
from pyfastsub.parallel import keep_alive
from pyfastsub.solvers.subsets import SubsetProblem, Subsets

Models = list[tuple[list[int], float]]

# Work is counted in subsets scored by the fastest kernel, at about 5e9 a second on one core.
_HOPELESS_WORK = 3e13
_COMFORTABLE_WORK = 1e11
_QUICK_WORK = 1e10
_QUICK_COLUMNS = 60
_NO_DEPENDENCIES = "factors in place of full sets of dummies, and no redundant columns"
# However short the time limit, the greedy start may take this long, so that there are models.
_SECONDS_TO_START = 0.25


@dataclass(frozen=True)
class Goal:
    """What to prove: the `n_best` models of each size up to `max_size`.

    With `scoring`, a (slope, offset) for each size, only the `n_best` models with the lowest
    slope * unexplained + offset. NaN there marks a size that may not be chosen.
    """

    max_size: int
    n_best: int = 1
    scoring: tuple[Floats, Floats] | None = None
    exhaustive: bool = False
    tolerance: float = 0.0

    @property
    def wanted(self) -> Bools:
        if self.scoring is None:
            return np.ones(self.max_size + 1, dtype=bool)
        return ~np.isnan(self.scoring[0] + self.scoring[1])

    def incumbents(self, ceiling: list[float], models: Models) -> _core.Incumbents:
        slope, offset = [], []
        if self.scoring is not None:
            slope, offset = (np.where(self.wanted, part, 1).tolist() for part in self.scoring)
        return _core.Incumbents(self.n_best, ceiling, slope, offset, models)


@dataclass(frozen=True, eq=False)
class Proof:
    """Subsets, and for each size a `floor`: any model of that size that is not listed, if it
    would rank among them, leaves at least this share of the TSS unexplained."""

    subsets: Subsets
    floor: Floats
    is_complete: bool

    @property
    def bounds(self) -> Floats:
        """A lower bound on what the true model of each row's size and rank leaves unexplained."""
        return np.minimum(self.subsets.unexplained, self.floor[self.subsets.sizes])

    @property
    def optimal(self) -> Bools:
        return self.subsets.unexplained <= self.floor[self.subsets.sizes]


@dataclass(frozen=True, eq=False)
class _Search:
    problem: SubsetProblem
    goal: Goal
    limits: list[float]
    models: Models

    def work(
        self, parts: Parts, n_threads: int, seconds: float, listener: Listener
    ) -> tuple[Parts, Models]:
        incumbents = self.goal.incumbents(self.limits, self.models)
        task = self.problem.core, self.problem.candidates.included, self.goal.exhaustive
        left = _core.search(*task, incumbents, parts, n_threads, seconds, listener)
        return left, [model for model in incumbents.models() if model[1] <= self.limit(model)]

    def including(self, findings: Models) -> Self:
        incumbents = self.goal.incumbents(self.limits, self.models + findings)
        return replace(self, limits=incumbents.limits(), models=incumbents.models())

    def limit(self, model: tuple[list[int], float]) -> float:
        return self.limits[len(model[0])]


def is_quick(problem: SubsetProblem, goal: Goal) -> bool:
    """Whether every size can be proven in about a second, or in the time of the choice alone."""
    if goal.exhaustive or problem.n_columns - problem.min_size <= _QUICK_COLUMNS:
        most = _HOPELESS_WORK if goal.exhaustive else _QUICK_WORK
        return _least_work(problem, goal.exhaustive, goal.max_size) <= most
    return _least_work(problem, True, goal.max_size) <= _QUICK_WORK


def _least_work(problem: SubsetProblem, exhaustive: bool, max_size: int) -> float:
    return _core.least_work(problem.core, exhaustive, problem.candidates.included, max_size)


def best_subsets(problem: SubsetProblem, goal: Goal, resources: Resources) -> Proof:
    """Search until the goal is proven or the deadline has passed."""
    if resources.deadline == math.inf:
        _check_work(problem, goal, _HOPELESS_WORK * resources.reach)
    start = goal.incumbents(np.where(goal.wanted, np.inf, -1).tolist(), [])
    seconds = max(resources.seconds_left, _SECONDS_TO_START / resources.n_searches)
    _core.start_search(problem.core, problem.candidates.included, seconds, start, keep_alive)

    # The tolerance is measured from the start, so that no answer depends on the order of finding.
    limits = [limit / (1 + goal.tolerance) for limit in start.limits()]
    first_models = start.models()
    search = _Search(problem, goal, limits, first_models)
    search, left = run(search, problem.whole(goal.max_size), resources, "Searching")

    # For the same reason, what the search came across but did not prove is forgotten.
    proven = [model for model in search.models if left or model[1] <= search.limit(model)]
    models = goal.incumbents(limits, first_models + proven).models()
    subsets = problem.fit([columns for columns, _ in models])

    floor = np.array(search.limits)
    for lower in (part.lower for part in left):
        floor[: len(lower)] = np.minimum(floor[: len(lower)], lower)
    floor = np.maximum(floor, problem.core.basis_rss if problem.core.full_rank else 0)
    floor[: problem.min_size + 1] = np.inf  # There is one model of this size, and none smaller.
    return Proof(subsets, floor, is_complete=not left)


def _dependencies(problem: SubsetProblem) -> str:
    return f"each of {len(problem.core.dependencies)} linear dependencies multiplies the work"


def _check_work(problem: SubsetProblem, goal: Goal, most_work: float) -> None:
    largest = int(np.flatnonzero(goal.wanted)[-1])
    work = _least_work(problem, goal.exhaustive, largest)
    is_wide = problem.n_columns > problem.saturated_size
    if work <= most_work:
        if work > _COMFORTABLE_WORK and not (is_wide or goal.exhaustive):
            message = f"This search will be slow: {_dependencies(problem)}. Use {_NO_DEPENDENCIES}."
            warnings.warn(message, stacklevel=2)
        return
    feasible = problem.min_size
    while _least_work(problem, goal.exhaustive, feasible + 1) <= _COMFORTABLE_WORK:
        feasible += 1
    cures = [f"max_size={feasible}", "a time_limit, which returns the best found"]
    if _least_work(problem, False, largest) <= most_work:
        cures.insert(0, "method='bound'")
        cause = "method='exhaustive' would score every one of them"
    elif not is_wide:
        cures.insert(0, _NO_DEPENDENCIES)
        cause = _dependencies(problem)
    else:
        cures.append("ForwardStepwise or Lasso")
        cause = f"with only {problem.factor.n_rows} rows, no bound can rule many of them out"
    raise ValueError(
        f"This search cannot finish: there are too many models of up to {largest} of "
        f"{problem.n_columns} columns, and {cause}. Use {'; or '.join(cures)}."
    )
