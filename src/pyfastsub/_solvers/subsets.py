"""What the subset solvers share: a summary and a set of terms, posed for the core."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyfastsub import _core
from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._solvers.candidates import Candidates, Columns


@dataclass(frozen=True, eq=False)
class Subsets:
    """Fitted subsets, by size and then rank. `unexplained` is the RSS as a share of the TSS."""

    sizes: Ints
    scaled: Floats
    unexplained: Floats
    terms: Sequence[Sequence[int]]

    @property
    def ranks(self) -> Ints:
        return np.arange(1, len(self.sizes) + 1) - self.sizes.searchsorted(self.sizes)


@dataclass(frozen=True, eq=False)
class SubsetProblem:
    """A choice among terms on one set of rows.

    The core gives each term columns of its own, so every borrowed sum is a further column there.
    """

    summary: QRSummary
    candidates: Candidates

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

    def fit(self, models: Sequence[Sequence[int]]) -> Subsets:
        """Fit each list of terms by QR."""
        sizes, scaled, unexplained = self.core.fit(models, keep_alive)
        return Subsets(sizes, self.on_design(scaled), unexplained, models)

    def on_design(self, scaled: Floats) -> Floats:
        """From coefficients on the core's columns to those on the design's, in the last axis."""
        if not self._sums:
            return scaled
        own, further = np.split(scaled, [self.summary.n_columns], axis=-1)
        further = further * self._extended.inverse_norm[self.summary.n_columns :]
        for place, columns in enumerate(map(list, self._sums)):
            own[..., columns] += further[..., place, None] * self.summary.norm[columns]
        return np.ascontiguousarray(own)

    @cached_property
    def _sums(self) -> list[Columns]:
        return [columns for sums in self.candidates.borrowed for columns in sums]

    @cached_property
    def _extended(self) -> QRSummary:
        return self.summary.with_sums(self._sums) if self._sums else self.summary

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached."""
        return {"summary": self.summary, "candidates": self.candidates}
