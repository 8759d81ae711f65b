"""What the subset solvers share: a summary and a set of terms, posed for the core."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Protocol

import numpy as np

from pyfastsub import _core
from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.executors import Parts, Turn
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._runtime.types import Floats, Ints, Listener
from pyfastsub._solvers.candidates import Candidates, Columns

Models = list[_core.Model]
Scores = tuple[Floats, Floats]  # a `Scoring`, as the core takes it


class LocalSearch(Protocol):
    """Finds good models of every size, within an amount of work and of seconds."""

    def start(self, work: float, seconds: float, listener: Listener, /) -> Models: ...

    def improve(
        self, work: float, seconds: float, all_sizes: bool, listener: Listener, /
    ) -> Models: ...


@dataclass(frozen=True, eq=False)
class Subsets:
    """Fitted subsets, by size and then rank. `unexplained` is the loss as a share of the total."""

    sizes: Ints
    scaled: Floats
    unexplained: Floats
    terms: Sequence[Sequence[int]]

    @property
    def ranks(self) -> Ints:
        return np.arange(1, len(self.sizes) + 1) - self.sizes.searchsorted(self.sizes)


@dataclass(frozen=True, eq=False)
class SubsetProblem:
    """A choice among terms on one set of rows, by least squares.

    A subclass brings another loss by overriding what stands under "The loss". The rules, the ranks,
    the search's budget and the proof stay as they are.

    The core gives each term columns of its own, so every borrowed sum is a further column there.
    """

    summary: QRSummary
    candidates: Candidates

    loss: ClassVar[str] = "rss"  # as `path_` calls it
    # Whether each node of the search reads the rows, so that an allowance buys few of them.
    has_costly_nodes: ClassVar[bool] = False

    @cached_property
    def core(self) -> _core.Problem:
        summary, terms = self._extended, self.candidates
        further = iter(range(self.summary.n_columns, summary.n_columns))
        columns = terms.columns
        if self._sums:
            pairs = zip(columns, terms.borrowed, strict=True)
            columns = [(*own, *(next(further) for _ in sums)) for own, sums in pairs]
        rules = terms.needs, terms.included, terms.conflicts
        return _core.Problem(summary.root, summary.freedom, columns, *rules, keep_alive)

    @cached_property
    def core_as_in_lm(self) -> _core.Problem:
        """The same models, for sums in which the later of aliased columns must be the one to go."""
        has_aliases = self.core.given_basis.is_wide or self.core.given_basis.dependencies
        return (has_aliases and _core.with_earlier_columns(self.core, keep_alive)) or self.core

    @cached_property
    def widths(self) -> list[int]:
        """What each term adds to the included terms and to those that it needs."""
        return self.core.widths

    @property
    def n_columns(self) -> int:
        """The sum of those, in which what several terms borrow counts once."""
        return min(sum(self.widths), self.summary.n_columns) if self._sums else sum(self.widths)

    @cached_property
    def min_size(self) -> int:
        return sum(self.widths[term] for term in self.candidates.included)

    def largest_size(self, max_size: int | None) -> int:
        rank = self.core.basis.rank
        return rank if max_size is None else max(min(rank, max_size), self.min_size)

    def whole(self, max_size: int) -> list[_core.Subproblem]:
        """All of the work, as a list of parts."""
        return [self.core.whole(max_size)]

    # The loss

    @property
    def total(self) -> float:
        """That of the model with no columns. The core measures every loss as a share of it."""
        return self.summary.tss

    @property
    def least_loss(self) -> float:
        """That of the model with all the columns, as such a share."""
        return self.core.basis.rss

    @property
    def is_unbounded(self) -> bool:
        """Whether there are so many columns that no bound rules subsets out."""
        return self.core.basis.is_wide

    @property
    def has_shared_spans(self) -> bool:
        """Whether known dependencies let different sets of terms be the same model."""
        return bool(self.core.basis.dependencies)

    @property
    def is_independent(self) -> bool:
        return not (self.core.basis.is_wide or self.has_shared_spans)

    @property
    def largest_step(self) -> int:
        """The size at which forward selection stops."""
        return self.summary.freedom - 1

    def akaike(self, sizes: Floats) -> Scores:
        return np.exp(sizes * (2 / self.summary.n_rows)), np.zeros(len(sizes))

    def fit(self, models: Sequence[Sequence[int]]) -> Subsets:
        """Fit each list of terms."""
        sizes, scaled, unexplained = self.core.fit(models, keep_alive)
        return Subsets(sizes, self.on_design(scaled), unexplained, models)

    def measures(self, subsets: Subsets) -> dict[str, Any]:
        """The columns of a table that say how well these fit."""
        return {"rss": subsets.unexplained * self.total, "r2": 1 - subsets.unexplained}

    def steps(self, scores: Scores, forward: bool, swaps: bool, max_size: int) -> list[list[int]]:
        return _core.stepwise_path(self.core, scores, forward, swaps, max_size, keep_alive)

    def local_search(self, max_size: int, target: Scores | None) -> LocalSearch:
        return _core.LocalSearch(self.core, max_size, target)

    def polish(self, terms: Sequence[int], scores: Scores) -> _core.Model:
        """The model that no added, dropped or swapped term improves, reached from this one."""
        return _core.polish(self.core, terms, scores, keep_alive)

    def first_of_span(self, model: _core.Model) -> _core.Model:
        return _core.first_of_span(self.core, model)

    def search(
        self, exhaustive: bool, best: _core.Incumbents, parts: Parts, turn: Turn, listener: Listener
    ) -> tuple[Parts, float]:
        """Offers models to `best`, and returns the parts that are left and the work done."""
        return _core.search(self.core, exhaustive, best, parts, *turn, listener)

    def least_work(self, exhaustive: bool, max_size: int) -> float:
        """An estimate of the work that the search cannot avoid."""
        return _core.least_work(self.core, exhaustive, max_size)

    # The core's columns

    def on_design(self, scaled: Floats) -> Floats:
        """From coefficients on the core's columns to those on the design's, in the last axis."""
        if not self._sums:
            return scaled
        own, further = np.split(scaled, [self.summary.n_columns], axis=-1)
        further = further * self._extended.inverse_norm[self.summary.n_columns :]
        for place, columns in enumerate(map(list, self._sums)):
            own[..., columns] += further[..., place, None] * self.summary.norm[columns]
        return np.ascontiguousarray(own)

    def loadings(self) -> tuple[Floats, list[list[tuple[int, float]]]]:
        """What a unit coefficient on each of the core's columns adds to the intercept, in units of
        y's norm; and, for the borrowed ones, to the coefficients of the design's columns."""
        summary, norm = self._extended, self.summary.norm
        inverse_norms = summary.inverse_norm[self.summary.n_columns :]
        borrowed = [
            [(column, norm[column] * inverse) for column in columns]
            for columns, inverse in zip(self._sums, inverse_norms, strict=True)
        ]
        return -summary.mean[:-1] * summary.inverse_norm, borrowed

    @cached_property
    def _sums(self) -> list[Columns]:
        return [columns for sums in self.candidates.borrowed for columns in sums]

    @cached_property
    def _extended(self) -> QRSummary:
        return self.summary.with_sums(self._sums) if self._sums else self.summary

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}
