"""What the subset solvers share: a summary and a set of terms, posed for the core."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pyfastsub import _core
from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._design import Design
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._runtime.types import Floats, Ints

Columns = tuple[int, ...]


@dataclass(frozen=True)
class Candidates:
    """The terms that a search chooses among and the rules among them, numbered from 0.

    Attributes
    ----------
    positions
        Where each is among the design's terms.
    columns, borrowed
        Its design columns, and the sums of other terms' columns that it spans too.
    needs, included
        The candidates that each enters only with, and those that are in every model.
    """

    positions: list[int]
    columns: list[Columns]
    borrowed: list[tuple[Columns, ...]]
    needs: list[tuple[int, ...]]
    included: list[int]

    @classmethod
    def of(cls, design: Design, include: Any, exclude: Any, hierarchy: bool) -> Self:
        terms = design.terms
        needs = [term.needs if hierarchy else () for term in terms]
        wanted = design.find_terms(include, "include")
        included = {other for term in wanted for other in (term, *needs[term])}
        excluded = set(design.find_terms(exclude, "exclude"))
        if clash := included & excluded:
            term = min(clash)
            how = "is in include" if term in wanted else "is part of an interaction in include"
            raise ValueError(f"{terms[term].name!r} {how} and also in exclude. Choose one.")
        borrowed = [
            tuple(columns for _, columns in design.borrowed_by([i], beside=needs[i]))
            if term.borrowed
            else ()
            for i, term in enumerate(terms)
        ]
        columns = [term.columns for term in terms]
        every = cls(list(range(len(terms))), columns, borrowed, needs, sorted(included))
        return every.without(excluded)

    def without(self, gone: set[int]) -> Self:
        """Less these terms, and the terms that need them."""
        if not gone:
            return self
        kept = [term for term, needs in enumerate(self.needs) if gone.isdisjoint((term, *needs))]
        number = {term: i for i, term in enumerate(kept)}
        return type(self)(
            [self.positions[term] for term in kept],
            [self.columns[term] for term in kept],
            [self.borrowed[term] for term in kept],
            [tuple(number[needed] for needed in self.needs[term]) for term in kept],
            [number[term] for term in self.included if term in number],
        )

    def by_design_term(self, design: Design, values: Floats) -> Floats:
        """A value per candidate, spread over all the design's terms, with 0 for the others."""
        spread = np.zeros(len(design.terms))
        spread[self.positions] = values
        return spread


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
        return _core.Problem(
            summary.root, summary.freedom, columns, terms.needs, terms.included, keep_alive
        )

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
