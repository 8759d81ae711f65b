"""Subsets under a ridge penalty, posed for whichever search suits their number of columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from pyfastsub import _core
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.executors import Parts, Turn
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._runtime.types import Floats, Ints, Listener
from pyfastsub._solvers.candidates import Columns
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.subsets import LocalSearch, Scores, SubsetProblem, Subsets

# Up to these many optional columns, least squares on stacked rows has the better search: whatever
# the rows, for every size and for one size; and with more rows than columns.
_MOST_STACKED = 40
_MOST_STACKED_FOR_ONE_SIZE = 120
_MOST_STACKED_IF_TALL = 500
_MOST_ENUMERATED = 2000
# Above this, the objectives of too many models agree to eleven digits for any bound to part them.
_LARGEST_PENALTY = 1e8


@dataclass(frozen=True, eq=False)
class RidgeSubsets(SubsetProblem):
    """A choice among terms by RSS + alpha * sum(b^2), on standardised columns.

    The included terms are not penalised, and count by their rank. Every other column that varies
    beside them counts, since even a copy shares its original's penalty. A model is its own columns
    here, not their span, so it borrows none. `core` is without the penalty: search `posed()`.
    """

    alpha: float
    exhaustive: bool
    n_best: int

    loss: ClassVar[str] = "objective"

    @property
    def penalty(self) -> float:
        """On the unit-norm scale."""
        return max(self.alpha / self.summary.total_weight, 1e-300)

    @cached_property
    def penalised(self) -> Penalised:
        columns = self.candidates.columns
        included = sorted(j for term in self.candidates.included for j in columns[term])
        return Penalised(self.summary, np.array(included, np.intp), standardize=True)

    @cached_property
    def places(self) -> list[Columns]:
        """Each candidate's columns that count, as positions among the penalised ones."""
        columns, varies = self.penalised.columns, self.penalised.scale > 0
        if len(columns) == self.summary.n_columns and varies.all():
            return self.candidates.columns
        place = dict(zip(columns[varies].tolist(), np.flatnonzero(varies).tolist(), strict=True))
        return [tuple(place[j] for j in own if j in place) for own in self.candidates.columns]

    @cached_property
    def min_size(self) -> int:
        return self.penalised.n_unpenalised

    @cached_property
    def n_optional(self) -> int:
        return sum(map(len, self.places))

    @property
    def n_columns(self) -> int:
        return self.min_size + self.n_optional

    def largest_size(self, max_size: int | None) -> int:
        return self.n_columns if max_size is None else min(self.n_columns, max_size)

    @property
    def is_stacked(self) -> bool:
        """Whether every size is searched by least squares, with the penalty as further rows."""
        most = _MOST_STACKED_IF_TALL if self.n_columns <= self.summary.freedom else _MOST_STACKED
        return self.n_optional <= most or self.exhaustive or not self.alpha

    def posed(self, size: int | None = None) -> SubsetProblem:
        """For a search whose losses are the objective. Most of its effort will go to `size`."""
        if not self.alpha:
            return self._unpenalised
        if self.exhaustive and self.n_optional > _MOST_ENUMERATED:
            raise ValueError(
                f"method='exhaustive' takes at most {_MOST_ENUMERATED} columns with alpha. Use "
                "method='bound'."
            )
        if self.is_stacked or (size is not None and self.n_optional <= _MOST_STACKED_FOR_ONE_SIZE):
            return self._stacked
        if self.penalty > _LARGEST_PENALTY:
            raise ValueError(
                f"alpha={self.alpha:g} shrinks every coefficient to almost 0, so the models cannot "
                f"be told apart. Use at most {_LARGEST_PENALTY * self.summary.total_weight:.0e}."
            )
        return _WideProblem(self.summary, self.candidates, self, size)

    @cached_property
    def _unpenalised(self) -> SubsetProblem:
        return SubsetProblem(self.summary, self.candidates)

    @cached_property
    def wide_core(self) -> _core.RidgeProblem:
        root, terms = np.ascontiguousarray(self.penalised.root), self.candidates
        rules = terms.needs, terms.included, terms.conflicts
        return _core.RidgeProblem(
            root, self.penalty, self.places, *rules, self.min_size, self.n_best == 1, keep_alive
        )

    @cached_property
    def _stacked(self) -> SubsetProblem:
        """Least squares, with a further row for each penalised column."""
        used = np.array(sorted(j for own in self.candidates.columns for j in own), np.intp)
        summary = self.summary if len(used) == self.summary.n_columns else self.summary.take(used)
        place = dict(zip(used.tolist(), range(len(used)), strict=True))
        columns = [tuple(map(place.__getitem__, own)) for own in self.candidates.columns]
        terms = replace(self.candidates, columns=columns, borrowed=[()] * len(columns))
        counted = used.searchsorted(self.penalised.columns[[j for own in self.places for j in own]])
        shrink, further = np.ones(len(used) + 1), np.zeros((len(counted), len(used) + 1))
        shrink[counted] = 1 / math.sqrt(1 + self.penalty)
        further[np.arange(len(counted)), counted] = math.sqrt(self.penalty)
        root = np.vstack([summary.root, further]) * shrink
        stacked = replace(summary, root=root, n_rows=summary.n_rows + len(counted), exact=None)
        triangle = stacked.take(range(len(used)))
        return _StackedProblem(triangle, terms, used, shrink[:-1], self.summary.n_columns)

    def measures(self, subsets: Subsets) -> dict[str, Any]:
        """The columns of a table that say how well these fit."""
        root, tss, used = self.summary.root, self.summary.tss, subsets.scaled.any(axis=0)
        residuals = subsets.scaled[:, used] @ root[:, :-1][:, used].T - root[:, -1]
        # So that it is exactly the objective where nothing is penalised.
        unexplained = np.where(
            (subsets.sizes > self.min_size) & (self.alpha > 0),
            np.minimum(np.einsum("ij,ij->i", residuals, residuals), subsets.unexplained),
            subsets.unexplained,
        )
        return {
            "alpha": np.full(len(unexplained), self.alpha),
            "df": self._freedom(subsets) if self.alpha else subsets.sizes.astype(float),
            "objective": subsets.unexplained * tss,
            "rss": unexplained * tss,
            "r2": 1 - unexplained,
        }

    def _freedom(self, subsets: Subsets) -> Floats:
        """The trace of each model's hat matrix, without the intercept."""
        models = [[j for term in terms for j in self.places[term]] for terms in subsets.terms]
        used = np.array(sorted(set().union(*models)), np.intp)
        columns = self.penalised.root[:, used]
        gram, freedom = columns.T @ columns, np.full(len(models), float(self.min_size))
        for row, model in enumerate(map(used.searchsorted, models)):
            values = np.linalg.eigvalsh(gram[model][:, model])
            values = values[values > 1e-15 * len(model) * values.max(initial=0)]
            freedom[row] += np.sum(values / (values + self.penalty))
        return freedom


@dataclass(frozen=True, eq=False)
class _StackedProblem(SubsetProblem):
    """Its summary has the columns `used` of the `n_given`, each with its norm cut by `shrink`."""

    used: Ints
    shrink: Floats
    n_given: int

    def on_design(self, scaled: Floats) -> Floats:
        spread = np.zeros((len(scaled), self.n_given))
        spread[:, self.used] = scaled * self.shrink
        return spread


@dataclass(frozen=True, eq=False)
class _WideProblem(SubsetProblem):
    """For the search that needs no p-by-p matrix, and takes one size at a time."""

    ridge: RidgeSubsets
    size: int | None

    @cached_property
    def widths(self) -> list[int]:
        return list(map(len, self.ridge.places))

    @cached_property
    def min_size(self) -> int:
        return self.ridge.min_size

    def largest_size(self, max_size: int | None) -> int:
        return self.ridge.largest_size(max_size)

    def whole(self, max_size: int) -> Parts:
        return [self.ridge.wide_core.whole(max_size if self.size is None else self.size)]

    @cached_property
    def least_loss(self) -> float:
        """The bound at the root, for the size in hand."""
        ceiling = np.ones(1 + (self.size or 0))
        best = _core.Incumbents(1, ceiling, None, [])
        left, _ = self.search(False, best, self.whole(0), Turn(1, math.inf, 0), keep_alive)
        return min((part.lower[-1] for part in left), default=0)

    @property
    def is_unbounded(self) -> bool:
        return False

    @property
    def has_shared_spans(self) -> bool:
        return False

    @property
    def is_independent(self) -> bool:
        return False

    def fit(self, models: Sequence[Sequence[int]]) -> Subsets:
        penalised = self.ridge.penalised
        scaled = np.zeros((len(models), len(penalised.columns)))
        fits = self.ridge.wide_core.fit(models, scaled, keep_alive)
        sizes, losses = np.array([m.size for m in fits]), np.array([m.loss for m in fits])
        return Subsets(sizes, penalised.complete(scaled), losses, models)

    def local_search(self, max_size: int, target: Scores | None) -> LocalSearch:
        return _core.RidgeLocalSearch(self.ridge.wide_core, max_size, self.size or 0)

    def polish(self, terms: Sequence[int], scores: Scores) -> _core.Model:
        size = self.min_size + sum(self.widths[term] for term in terms)
        return _core.RidgeLocalSearch(self.ridge.wide_core, size, size).polish(terms, keep_alive)

    def search(
        self, exhaustive: bool, best: _core.Incumbents, parts: Parts, turn: Turn, listener: Listener
    ) -> tuple[Parts, float]:
        return self.ridge.wide_core.search(best, parts, *turn, listener)

    def least_work(self, exhaustive: bool, max_size: int) -> float:
        return 0
