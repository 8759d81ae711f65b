"""What an exact search sets out to prove, how far it has got, and what it has proven."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyfastsub import _core
from pyfastsub._runtime.executors import Parts, Turn
from pyfastsub._runtime.types import Bools, Floats, Ints, Listener
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.subsets import Models, SubsetProblem, Subsets

_TIE = 2.0**-38  # the core ranks models that are this close by their terms


@dataclass(frozen=True)
class Goal:
    """The `n_best` models of each size up to `max_size`, or without `all_sizes` by `scoring`."""

    max_size: int
    n_best: int = 1
    scoring: Scoring | None = None
    all_sizes: bool = True
    exhaustive: bool = False
    tolerance: float = 0.0

    @property
    def target(self) -> tuple[Floats, Floats] | None:
        """The criterion to which the search is confined, as the core takes it."""
        return None if self.all_sizes or self.scoring is None else self.scoring.arrays

    @property
    def largest_wanted(self) -> int:
        target = self.target
        return self.max_size if target is None else int(np.flatnonzero(target[1] < np.inf)[-1])

    def incumbents(self, ceiling: Floats, models: Models) -> _core.Incumbents:
        return _core.Incumbents(self.n_best, ceiling, self.target, models)


@dataclass(frozen=True, eq=False)
class Search:
    """The best `models` so far. Of each size, only those at or under its limit can still matter."""

    problem: SubsetProblem
    goal: Goal
    limits: Floats
    models: Models

    @classmethod
    def starting_from(cls, problem: SubsetProblem, goal: Goal, models: Models) -> Self:
        # The tolerance is measured from the start, so no answer depends on the order of finding.
        limits = goal.incumbents(np.full(goal.max_size + 1, np.inf), models).limits()
        return cls(problem, goal, limits / (1 + goal.tolerance), models)

    @property
    def figures(self) -> tuple[Ints, Floats]:
        """The size and the loss of each model."""
        return np.array([m.size for m in self.models]), np.array([m.loss for m in self.models])

    def work(self, parts: Parts, turn: Turn, listener: Listener) -> tuple[Parts, Models, float]:
        incumbents = self.goal.incumbents(self.limits, self.models)
        left, work = self.problem.search(self.goal.exhaustive, incumbents, parts, turn, listener)
        return left, self.within_limits(incumbents.models()), work

    def including(self, findings: Models) -> Self:
        incumbents = self.goal.incumbents(self.limits, self.models + findings)
        return type(self)(self.problem, self.goal, incumbents.limits(), incumbents.models())

    def within_limits(self, models: Models) -> Models:
        limits = self.limits.tolist()
        return [model for model in models if model.loss <= limits[model.size]]

    def floor(self, left: Parts) -> Floats:
        """By size, a lower bound on any model that matters and is unseen, while these are left."""
        floor = np.maximum(self.limits, 0)
        for lower in (part.lower for part in left):
            floor[: len(lower)] = np.minimum(floor[: len(lower)], lower)
        return floor

    def finished(self) -> tuple[Self, Floats]:
        """With the floor. Which of the models that share a span was found depends on rounding and
        on timing, so each gives way to the first, and the floor rises by that rounding."""
        floor, problem = self.floor([]), self.problem
        if self.goal.n_best > 1 or not problem.has_shared_spans:
            return self, floor
        models = [problem.first_of_span(m) if m.loss <= floor[m.size] else m for m in self.models]
        pairs = zip(models, self.models, strict=True)
        rise = max((new.loss / old.loss for new, old in pairs if old.loss), default=1)
        return type(self)(self.problem, self.goal, self.limits, models), floor * max(rise, 1)

    def winner(self, scoring: Scoring) -> tuple[list[int], float]:
        """The terms and the score of the best model so far."""
        scores = scoring.scores(*self.figures)
        return self.models[scores.argmin()].terms, float(scores.min())


@dataclass(frozen=True, eq=False)
class Proof(Subsets):
    """Subsets, and for each size a `floor`: any model of that size that is not listed, if it
    would rank among them, leaves at least this share of the total unexplained."""

    floor: Floats
    is_complete: bool
    has_all_sizes: bool

    @classmethod
    def of(cls, search: Search, floor: Floats, *, is_complete: bool) -> Self:
        problem = search.problem
        terms, (sizes, unexplained) = [model.terms for model in search.models], search.figures
        # The search's own figures do not depend on which other models were found.
        subsets = sizes, problem.fit(terms).scaled, unexplained, terms
        is_independent = problem.is_independent
        floor = np.maximum(floor, problem.least_loss * (1 - 1e-9) if is_independent else 0)
        floor[: problem.min_size + 1] = np.inf  # There is one model of this size, and none smaller.
        if is_independent and sizes[-1] == problem.largest_size(None):
            floor[sizes[-1]] = np.inf
        return cls(*subsets, floor, is_complete, search.goal.target is None)

    @property
    def bounds(self) -> Floats:
        """A lower bound on what the true model of each row's size and rank leaves unexplained."""
        return np.minimum(self.unexplained, self.floor[self.sizes])

    @property
    def optimal(self) -> Bools:
        """The rows that no unseen model could beat, or tie with and then come before."""
        return self.unexplained * (1 + _TIE) < self.floor[self.sizes]
