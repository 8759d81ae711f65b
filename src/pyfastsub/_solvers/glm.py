"""A choice among the terms of a logistic or Poisson model, posed for the core."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pyfastsub import _core
from pyfastsub._data.observations import Observations
from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.executors import Parts, Turn
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._runtime.types import Floats, Listener
from pyfastsub._solvers.candidates import Candidates
from pyfastsub._solvers.subsets import LocalSearch, Models, Scores, SubsetProblem, Subsets

_LEAST_WORKING_WEIGHT = 1e-3  # of the mean, so that separated rows still count for the ranks
_MOST_RESTARTS = 3
_SIZES_PAST_WINNER = 5


def pose(summary: QRSummary, candidates: Candidates) -> SubsetProblem:
    """The problem for the family that the summary is of."""
    if isinstance(summary, Observations):
        return GlmProblem(summary, candidates)
    return SubsetProblem(summary, candidates)


@dataclass(frozen=True, eq=False)
class GlmProblem(SubsetProblem):
    """The loss is the deviance, or its infimum where a model is separated."""

    summary: Observations

    loss: ClassVar[str] = "deviance"
    has_costly_nodes: ClassVar[bool] = True

    @cached_property
    def glm(self) -> _core.GlmProblem:
        data, extended = self.summary, self._extended
        X = data.X
        if self._sums:
            X = np.column_stack([X, *(X[:, list(columns)].sum(axis=1) for columns in self._sums)])
        arrays = X, extended.mean[:-1], self._scales, data.y, data.weights, data.offset
        is_binomial = data.family.name == "binomial"
        return _core.GlmProblem(self.core, is_binomial, data.centred, arrays, keep_alive)

    @property
    def total(self) -> float:
        return self.glm.null_deviance

    @property
    def least_loss(self) -> float:
        return self.glm.least_loss

    @property
    def largest_step(self) -> int:
        return self.summary.freedom

    def akaike(self, sizes: Floats) -> Scores:
        return np.ones(len(sizes)), sizes * (2 / self.total)

    def fit(self, models: Sequence[Sequence[int]]) -> Subsets:
        estimates = self._estimates(models)
        coefficients = self._on_data(np.array([estimate.coefficients for estimate in estimates]))
        sizes = np.array([estimate.model.size for estimate in estimates])
        return Subsets(sizes, coefficients, np.array([e.model.loss for e in estimates]), models)

    def estimands(self) -> list[list[tuple[int, float]]]:
        """Each coefficient on the data's scale, and the intercept, from those of the core."""
        scales, width = self._scales.tolist(), self.summary.n_columns
        slopes = [[(column, scales[column])] for column in range(width)]
        for place, columns in enumerate(self._sums, width):
            for column in columns:
                slopes[column].append((place, scales[place]))
        intercept = np.append(-self._scales * self._extended.mean[:-1], 1)
        return [*slopes, list(enumerate(intercept.tolist()))]

    def measures(self, subsets: Subsets) -> dict[str, Any]:
        estimates, data = self._estimates(subsets.terms), self.summary
        columns = {
            "deviance": subsets.unexplained * self.total,
            "d2": 1 - subsets.unexplained,
            "separated": np.array([estimate.is_separated for estimate in estimates]),
        }
        # A yes/no response can have no other variance than its mean implies.
        if data.family.name == "poisson" or (data.y % 1).any():
            freedom = np.where(subsets.sizes < data.freedom, data.freedom - subsets.sizes, np.nan)
            columns["dispersion"] = [estimate.pearson for estimate in estimates] / freedom
        return columns

    def to_blame(self, terms: Sequence[int]) -> list[int]:
        """Sets of a separated model's terms that each separate, and have no term to spare."""

        rest, blamed = list(terms), []
        while self.is_separated(rest) and rest:
            fewest = rest
            for term in reversed(rest):
                fewer = [other for other in fewest if other != term]
                fewest = fewer if self.is_separated(fewer) else fewest
            blamed += fewest
            rest = [term for term in rest if term not in fewest] if fewest else []
        return blamed

    def steps(self, scores: Scores, forward: bool, swaps: bool, max_size: int) -> list[list[int]]:
        return self.glm.steps(scores, forward, swaps, max_size, keep_alive)

    def local_search(self, max_size: int, target: Scores | None) -> LocalSearch:
        return _QuadraticSearch(self, max_size, target)

    def polish(self, terms: Sequence[int], scores: Scores, *, swaps: bool = True) -> _core.Model:
        return self.model(self.glm.polish(terms, scores, swaps, keep_alive))

    def first_of_span(self, model: _core.Model) -> _core.Model:
        return self.model(super().first_of_span(model).terms)

    def search(
        self, exhaustive: bool, best: _core.Incumbents, parts: Parts, turn: Turn, listener: Listener
    ) -> tuple[Parts, float]:
        return self.glm.search(exhaustive, best, parts, *turn, listener)

    def least_work(self, exhaustive: bool, max_size: int) -> float:
        """Where least squares would score a subset, this fits one."""
        if not (exhaustive or self.is_unbounded):
            return super().least_work(exhaustive, max_size)
        n_free = len(self.widths) - len(self.candidates.included)
        most = min(max_size - self.min_size, n_free, 60)
        n_models = min(sum(math.comb(n_free, k) for k in range(most + 1)), 10**100)
        return n_models * (self.summary.n_rows + 100) * 50.0

    def model(self, terms: Sequence[int]) -> _core.Model:
        return self._estimates([terms])[0].model

    def is_model(self, terms: Sequence[int]) -> bool:
        return not self._estimates([terms])[0].has_idle_term

    def predictor(self, terms: Sequence[int]) -> Floats:
        return self.summary.predictors(self.fit([terms]).scaled[0])

    def is_separated(self, terms: Sequence[int]) -> bool:
        return self._estimates([terms])[0].is_separated

    def quadratic_at(self, terms: Sequence[int]) -> SubsetProblem:
        """The least-squares problem of a step of Newton's method from this model."""
        data = self.summary
        rows, weights = data.working(self.predictor(terms), _LEAST_WORKING_WEIGHT)
        summary = QRSummary.from_rows(rows, weights, data.centred)
        return SubsetProblem(summary, self.candidates)

    def _on_data(self, coefficients: Floats) -> Floats:
        """From the core's coefficients, in rows, to those of `Observations`."""
        slopes, width = coefficients[:, :-1] * self._scales, self.summary.n_columns
        intercept = coefficients[:, -1] - slopes @ self._extended.mean[:-1]
        for place, columns in enumerate(self._sums, width):
            slopes[:, list(columns)] += slopes[:, place, None]
        return np.column_stack([slopes[:, :width], intercept])

    def _estimates(self, models: Sequence[Sequence[int]]) -> list[_core.Estimate]:
        keys = list(map(tuple, models))
        new = [key for key in keys if key not in self._known]
        self._known.update(zip(new, self.glm.fit(new, keep_alive), strict=True))
        return [self._known[key] for key in keys]

    @cached_property
    def _known(self) -> dict[tuple[int, ...], _core.Estimate]:
        return {}

    @cached_property
    def _scales(self) -> Floats:
        """By which the core's columns have a standard deviation of 1."""
        return self._extended.inverse_norm * math.sqrt(self.summary.total_weight)


class _QuadraticSearch:
    """Least squares' local search, on the quadratic that fits the deviance at the best model.

    What it finds is fitted afresh, so the quadratic need not be right.
    """

    def __init__(self, problem: GlmProblem, max_size: int, target: Scores | None) -> None:
        self._problem, self._max_size, self._target = problem, max_size, target
        sizes = np.arange(max_size + 1.0)
        self._offset = problem.akaike(2 * sizes)[1] if target is None else target[1]
        first = problem.model(problem.candidates.included)
        self._best, self._centre = {first.size: first}, first.terms
        self._local = self._search_at(self._centre)
        self._polished: list[int] | None = None

    def start(self, work: float, seconds: float, listener: Listener, /) -> Models:
        deadline = time.monotonic() + seconds
        self._note(self._local.start(work / 2, seconds / 2, listener), deadline)
        for _ in range(_MOST_RESTARTS):
            if self._winner.terms == self._centre or time.monotonic() > deadline:
                break
            self._centre = self._winner.terms
            self._local = self._search_at(self._centre)
            self._note(self._local.start(work / 6, seconds / 6, listener), deadline)
        return self._models

    def improve(
        self, work: float, seconds: float, all_sizes: bool, listener: Listener, /
    ) -> Models:
        deadline = time.monotonic() + seconds
        if self._winner.terms != self._centre:
            self.start(work, seconds / 2, listener)
        found = self._local.improve(work / 2, seconds / 2, all_sizes, listener)
        self._note(found, deadline, all_sizes=all_sizes)
        # Under heavy tails a term can matter far more than the quadratic says.
        problem, winner = self._problem, self._winner
        each_term = len(problem.widths) * problem.summary.n_rows * (0.25 * winner.size**2 + 50)
        if self._target and each_term < work and time.monotonic() < deadline:
            swaps = each_term * winner.size / 2 < work and winner.terms != self._polished
            model = problem.polish(winner.terms, self._target, swaps=swaps)
            self._note([model], math.inf, all_sizes=True)
            self._polished = model.terms if swaps else self._polished
        return self._models

    @property
    def _models(self) -> Models:
        return [self._best[size] for size in sorted(self._best)]

    @property
    def _winner(self) -> _core.Model:
        return min(self._models, key=lambda m: (m.loss + self._offset[m.size], m.loss))

    def _search_at(self, terms: Sequence[int]) -> LocalSearch:
        quadratic, target = self._problem.quadratic_at(terms), self._target
        if target is not None:
            target = target[0] * ((quadratic.total or 1) / self._problem.total), target[1]
        return quadratic.local_search(self._max_size, target)

    def _note(self, found: Models, deadline: float, *, all_sizes: bool = False) -> None:
        """Fits these, smallest first, for as long as they may matter."""
        for guess in found:
            winner = self._winner
            if self._offset[winner.size] < math.inf:
                is_far = guess.size > 1.25 * winner.size + _SIZES_PAST_WINNER
                if time.monotonic() > deadline or (is_far and self._target and not all_sizes):
                    return
            model = self._problem.model(guess.terms)
            if model.size <= self._max_size and self._problem.is_model(model.terms):
                known = self._best.setdefault(model.size, model)
                self._best[model.size] = min(known, model, key=lambda m: m.loss)
