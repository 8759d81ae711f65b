"""The constant of the simultaneous intervals of Berk, Brown, Buja, Zhang and Zhao (2013).

Every t of every model is the product of a unit vector with one spherical Gaussian vector, over the
full model's estimate of the error. So the largest |t| is the largest cosine with that vector's
direction times the root of an independent F variable, and only the direction need be simulated.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats
from scipy.linalg import qr
from scipy.optimize import brentq

from pyfastsub import _core
from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.progress import Progress
from pyfastsub._runtime.threads import check_abandoned
from pyfastsub._runtime.types import Floats
from pyfastsub._solvers.candidates import Candidates
from pyfastsub._solvers.inference import Inference
from pyfastsub._solvers.subsets import SubsetProblem

# An update of one direction costs its number of coordinates, and this much for the draws.
_WORK_OF_DRAWS = 100
# Enough for all the models of 26 columns.
_MOST_WORK = 1.2e11
# The estimate of the work is rough, so a walk may go on to this multiple of the limit.
_OVERRUN = 3
_DRAWS_AT_ONCE = 2048


class Constant(NamedTuple):
    value: float
    error: float  # the Monte Carlo standard error
    is_bound: bool


class ModelSpace:
    """The models that the rules allow, with sizes from `smallest` to `largest`.

    Attributes
    ----------
    columns
        Each candidate's design columns, less those that are aliased in every model.
    rank, freedom, rse
        Of the model with all the candidates.
    """

    def __init__(
        self, summary: QRSummary, candidates: Candidates, smallest: int, largest: int | None
    ) -> None:
        self._summary, self._candidates = summary, candidates
        own = replace(candidates, borrowed=[()] * len(candidates.columns))
        self._core = SubsetProblem(summary, own).core
        self.columns = _core.kept_columns(self._core)
        self._sums = list(dict.fromkeys(each for sums in candidates.borrowed for each in sums))
        extended = summary.with_sums(self._sums) if self._sums else summary
        self._used = sorted(j for columns in self.columns for j in columns)
        self._used += range(summary.n_columns, extended.n_columns)
        self._full = extended.take(self._used)
        full = Inference.of(self._full)
        self._basis, self.rse = np.flatnonzero(~full.is_aliased), full.statistics["rse"]
        self.rank, self.freedom = len(self._basis), full.statistics["df_residual"]
        self._sizes = smallest, self.rank if largest is None else min(largest, self.rank)

    def constant(
        self, level: float, n_draws: int, generator: Any, n_threads: int, progress: Progress
    ) -> Constant:
        if self._log_pairs == -np.inf:  # there is no coefficient, so any constant holds
            return Constant(float(special.stdtrit(self.freedom, (1 + level) / 2)), 0.0, False)
        cosines = self._simulate(n_draws, generator, n_threads, progress)
        if cosines is None:
            return Constant(self._quantile(level, *self._caps()), 0.0, True)
        value = self._quantile(level, cosines, np.full(n_draws, 1 / n_draws))
        ratios = (value / cosines) ** 2 / self.rank
        f = stats.f(self.rank, self.freedom)
        density = np.mean(f.pdf(ratios) * 2 * ratios / value)
        return Constant(value, float(stats.sem(f.sf(ratios)) / density), False)

    @cached_property
    def vectors(self) -> Floats:
        """A row for each column and then each borrowed sum, in `rank` orthonormal coordinates."""
        axes, triangle = qr(self._full.root[:, self._basis], mode="economic")
        vectors = np.zeros((self._summary.n_columns + len(self._sums), self.rank))
        # With these signs, a draw means the same however the rows were summarised.
        vectors[self._used] = self._full.root[:, :-1].T @ (axes * np.sign(triangle.diagonal()))
        return vectors

    def largest_cosines(self, draws: Floats, n_threads: int, listener: Any) -> Floats | None:
        """For each row of norm 1. None if that takes more work than it may."""
        largest, budget = np.zeros(len(draws)), _OVERRUN * self._most_updates
        fewest = [0] * len(self.columns) if self._sums else self._n_independent
        for columns, is_target in self._walks():
            posed = self._core, columns, fewest, is_target, self._sizes, self.vectors, draws
            found, n_updates = _core.largest_cosines(*posed, n_threads, budget, listener)
            largest, budget = np.maximum(largest, found), budget - n_updates
            if budget < 0:
                return None
        return np.sqrt(largest)

    def _simulate(
        self, n_draws: int, generator: Any, n_threads: int, progress: Progress
    ) -> Floats | None:
        if self._log_updates > math.log(self._most_updates):
            return None
        cosines = np.empty(n_draws)
        shares_per_budget = _OVERRUN * self._most_updates / math.exp(self._log_updates)

        def listener(budget_left: float) -> None:
            check_abandoned()
            share = min((1 - budget_left) * shares_per_budget, 1)
            progress.report((start + share * len(draws)) / n_draws)

        for start in range(0, n_draws, _DRAWS_AT_ONCE):
            draws = generator.standard_normal((min(_DRAWS_AT_ONCE, n_draws - start), self.rank))
            draws /= np.linalg.norm(draws, axis=1, keepdims=True)
            if (found := self.largest_cosines(draws, n_threads, listener)) is None:
                return None
            cosines[start : start + len(draws)] = found
        return np.clip(cosines, 1e-9, 1)

    def _walks(self) -> Iterator[tuple[list[list[int]], list[bool]]]:
        """The columns of each candidate, and whether its coefficients count in this walk.

        A model holds a borrowed sum once, and only without the term that owns it. So a term that
        lends or borrows has a walk of its own, in which no other term holds what it does.
        """
        candidates = self._candidates
        number = {each: self._summary.n_columns + i for i, each in enumerate(self._sums)}
        held = [
            frozenset(s for s in self._sums if s in sums or not set(own).isdisjoint(s))
            for own, sums in zip(candidates.columns, candidates.borrowed, strict=True)
        ]
        kinds = [(term, sums) if sums else (-1, sums) for term, sums in enumerate(held)]
        for kind in dict.fromkeys(kinds):
            columns = [
                own + [number[s] for s in sums if term == kind[0] or s not in kind[1]]
                for term, (own, sums) in enumerate(
                    zip(self.columns, candidates.borrowed, strict=True)
                )
            ]
            yield columns, [other == kind for other in kinds]

    @cached_property
    def _n_independent(self) -> list[int]:
        """How many of each candidate's columns have no part in any dependency."""
        involved = {j for each in self._core.basis.dependencies for j in (each.column, *each.on)}
        return [len(set(columns) - involved) for columns in self.columns]

    @cached_property
    def _log_pairs(self) -> float:
        """At least the logarithm of the number of directions that coefficients have."""
        candidates, (smallest, largest) = self._candidates, self._sizes
        # A term that adds nothing to a model gives no new direction, unless a rule keeps it there.
        stays = set(candidates.included).union(*candidates.needs)
        widths = [
            max(width, term not in stays and not candidates.borrowed[term])
            for term, width in enumerate(self._n_independent)
        ]
        slack = len(self._sums) + sum(
            max(len(columns) - width, 0)
            for columns, width in zip(self.columns, widths, strict=True)
        )
        counts = np.array(_core.count_models(self._core, widths, largest))
        sizes = np.minimum(np.arange(largest + 1) + slack, largest)
        counted = (sizes >= max(smallest, 1)) & (counts > -np.inf)
        return float(np.logaddexp.reduce(counts[counted] + np.log(sizes[counted]), initial=-np.inf))

    @cached_property
    def _log_updates(self) -> float:
        """An estimate, from the number of coefficients and what each costs."""
        smallest, largest = self._sizes
        widths = np.array([len(c) for c in self.columns if 0 < len(c) <= largest] or [1])
        cost = widths @ widths / widths.sum()  # a term's columns are taken out of each other
        cost *= (widths.sum() + 1) / max(widths.sum() - smallest + 1, 1)  # smaller sizes on the way
        cost *= 2 if self._sums else 1  # separate walks repeat some steps
        # The steps down to the first model outgrow the caches, and soon the memory.
        depth = max(len(self._candidates.included), min(smallest, len(widths)), 1)
        return float(np.logaddexp(self._log_pairs + math.log(cost), math.log(16 * depth**3)))

    @property
    def _most_updates(self) -> float:
        return _MOST_WORK / (self.rank + _WORK_OF_DRAWS)

    def _caps(self) -> tuple[Floats, Floats]:
        """Values and probabilities of a cosine that is at least the largest, in distribution.

        The chance that any direction's exceeds c is at most their number times the area of two
        spherical caps. The quantile from this is below Scheffé's, and to four digits Bonferroni's.
        """
        cosines, half = np.geomspace(1e-3, 1, 50_000)[:-1], max(self.rank - 1, 1e-9) / 2
        areas = special.betainc(half, 0.5, 1 - cosines**2)
        # Where that underflows, this is a little more.
        above = half * np.log1p(-(cosines**2)) - np.log(cosines * half) - special.betaln(half, 0.5)
        log_areas = np.log(areas, out=above, where=areas > 1e-300)
        exceeds = np.exp(np.minimum(self._log_pairs + log_areas, 0))
        masses = -np.diff(np.minimum.accumulate(exceeds), prepend=1, append=0)
        return np.append(cosines, 1)[masses > 0], masses[masses > 0]

    def _quantile(self, level: float, cosines: Floats, masses: Floats) -> float:
        """That of the largest |t|, where the largest cosine has this distribution."""
        rank, freedom = self.rank, self.freedom
        scheffe = math.sqrt(rank * special.fdtri(rank, freedom, level))

        def excess(value: float) -> float:
            return float(masses @ special.fdtrc(rank, freedom, (value / cosines) ** 2 / rank))

        return min(float(brentq(lambda k: excess(k) - (1 - level), 0, 2 * scheffe)), scheffe)
