"""What the subset solvers share: a factor and a set of terms, posed for the core."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pyfastsub import _core
from pyfastsub._caching import cached_property
from pyfastsub._types import Floats, Ints
from pyfastsub.criteria import Criteria
from pyfastsub.design import Design
from pyfastsub.factor import RANK_TOLERANCE, Factor
from pyfastsub.parallel import keep_alive


@dataclass(frozen=True)
class Candidates:
    """The terms that a search chooses among, numbered from 0 in the design's order."""

    names: list[str]
    columns: list[tuple[int, ...]]
    needs: list[tuple[int, ...]]
    is_coded: list[bool]  # made of dummies or by a formula, not grouped by the user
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
        names, columns = [term.name for term in terms], [term.columns for term in terms]
        is_coded = [not term.grouped for term in terms]
        return cls(names, columns, needs, is_coded, sorted(included)).without(excluded)

    def without(self, gone: set[int]) -> Self:
        """Less these terms and, unless they are included, the terms that need them."""
        if not gone:
            return self
        kept = [
            term
            for term, needs in enumerate(self.needs)
            if term not in gone and (term in self.included or gone.isdisjoint(needs))
        ]
        number = {term: i for i, term in enumerate(kept)}
        return type(self)(
            [self.names[term] for term in kept],
            [self.columns[term] for term in kept],
            [tuple(number[n] for n in self.needs[term] if n in number) for term in kept],
            [self.is_coded[term] for term in kept],
            [number[term] for term in self.included if term in number],
        )

    def by_design_term(self, design: Design, values: Floats) -> Floats:
        """A value per candidate, spread over all the design's terms, with 0 for the others."""
        spread = np.zeros(len(design.terms))
        spread[list(design.find_terms(self.names, "terms"))] = values
        return spread


@dataclass(frozen=True, eq=False)
class Subsets:
    """Fitted subsets, by size and then rank. `unexplained` is the RSS as a share of the TSS."""

    sizes: Ints
    scaled: Floats
    unexplained: Floats
    terms: list[list[int]]

    @property
    def ranks(self) -> Ints:
        return np.arange(1, len(self.sizes) + 1) - self.sizes.searchsorted(self.sizes)

    def best_within(self, sizes: Ints) -> Floats:
        """The coefficients of the first model of each size, or of the nearest size below it."""
        nearest = self.sizes[np.maximum(self.sizes.searchsorted(sizes, side="right") - 1, 0)]
        return self.scaled[self.sizes.searchsorted(nearest)]


@dataclass(frozen=True, eq=False)
class SubsetProblem:
    """A choice among terms on one set of rows."""

    factor: Factor
    candidates: Candidates

    def trimmed(self) -> Self:
        """Without the columns that no model could use on these rows.

        Those are constants, dummies of levels or cells that no row has, and included columns that
        repeat earlier ones. A column that depends on optional terms stays: it may be the best.
        """
        if self.core.full_rank:
            return self
        factor, candidates = self.factor, self.candidates
        independent, columns = self.core.independent_columns, list(candidates.columns)

        def trim(term: int, others: Sequence[int]) -> None:
            kept = set(independent([j for other in (*others, term) for j in columns[other]]))
            columns[term] = tuple(j for j in columns[term] if j in kept)

        is_constant = (factor.norm == 0).tolist()
        for term, own in enumerate(columns):
            if len(own) > 1 and candidates.is_coded[term]:
                trim(term, candidates.needs[term])
            elif len(own) == 1 and is_constant[own[0]]:
                columns[term] = ()
        usable = set(independent([j for term in candidates.included for j in columns[term]]))
        for term in candidates.included:
            columns[term] = tuple(j for j in columns[term] if j in usable)
        if columns == candidates.columns:
            return self
        empty = {term for term, own in enumerate(columns) if not own}
        return type(self)(factor, replace(candidates, columns=columns).without(empty))

    @cached_property
    def core(self) -> _core.Problem:
        factor, terms = self.factor, self.candidates
        return _core.Problem(
            factor.root,
            terms.columns,
            terms.needs,
            factor.n_rows,
            factor.centred,
            RANK_TOLERANCE,
            keep_alive,
        )

    @cached_property
    def n_columns(self) -> int:
        return sum(map(len, self.candidates.columns))

    @cached_property
    def min_size(self) -> int:
        return sum(len(self.candidates.columns[term]) for term in self.candidates.included)

    @property
    def saturated_size(self) -> int:
        """The size at which a model fits any y."""
        return self.factor.n_rows - self.factor.centred

    def largest_size(self, max_size: int | None) -> int:
        largest = min(self.n_columns, self.saturated_size)
        return largest if max_size is None else min(largest, max_size)

    @cached_property
    def criteria(self) -> Criteria:
        factor, full = self.factor, (len(self.core.basis), self.core.basis_rss)
        data = factor.n_rows, factor.centred, factor.tss, factor.log_weight
        return Criteria(*data, self.n_columns, *full)

    def whole(self, max_size: int) -> list[_core.Subproblem]:
        """All of the work, as a list of parts."""
        return [_core.Subproblem(self.core, self.candidates.included, max_size)]

    def fit(self, models: Sequence[Sequence[int]]) -> Subsets:
        """Fit each list of columns by QR."""
        sizes = np.fromiter(map(len, models), np.intp, len(models))
        scaled, unexplained, terms = self.core.fit(models, keep_alive)
        if len(models) and not sizes[0] and self.factor.norm[-1]:
            unexplained[0] = 1  # exactly, so that the null model's r2 is 0
        return Subsets(sizes, scaled, unexplained, terms)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached."""
        return {"factor": self.factor, "candidates": self.candidates}
