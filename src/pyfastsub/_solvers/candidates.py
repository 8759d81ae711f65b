"""The terms that a search chooses among, and the rules among them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pyfastsub._design import Design
from pyfastsub._runtime.parameters import reject
from pyfastsub._runtime.types import Floats

Columns = tuple[int, ...]
Terms = tuple[int, ...]


@dataclass(frozen=True)
class Candidates:
    """What enters or leaves a model, numbered from 0.

    Attributes
    ----------
    members
        The design's terms in each: one, unless several require each other.
    columns, borrowed
        Its design columns, and the sums of other terms' columns that it spans too.
    needs, included
        The candidates that each enters only with, and those that are in every model.
    conflicts
        Groups of which at most one enters.
    """

    members: list[Terms]
    columns: list[Columns]
    borrowed: list[tuple[Columns, ...]]
    needs: list[Terms]
    included: list[int]
    conflicts: list[Terms]

    @classmethod
    def of(
        cls,
        design: Design,
        include: Any,
        exclude: Any,
        hierarchy: bool,
        requires: Any = None,
        conflicts: Any = None,
    ) -> Self:
        """Raises an error that names any rules that contradict each other."""
        terms = design.terms
        rules = _Rules(design, hierarchy, requires, conflicts)
        included, barred = rules.settle(include, exclude)
        needs = rules.needs
        members: list[Terms] = [(i,) for i in range(len(terms))]
        columns = [term.columns for term in terms]
        for i in sorted({term for required in rules.required.values() for term in required}):
            if i not in barred and (mutual := [j for j in needs[i] if i in needs[j]]):
                members[i] = (i, *mutual)
                columns[i] = tuple(column for j in members[i] for column in terms[j].columns)
                barred.update(mutual)
        borrowed = [
            tuple(columns for _, columns in design.borrowed_by(members[i], beside=needs[i]))
            if term.borrowed or len(members[i]) > 1
            else ()
            for i, term in enumerate(terms)
        ]
        every = cls(members, columns, borrowed, needs, sorted(included), rules.conflicts)
        return every._only([i for i in range(len(terms)) if i not in barred]) if barred else every

    def without(self, gone: set[int]) -> Self:
        """Less these candidates, and those that need them."""
        return self._only([i for i, needs in enumerate(self.needs) if gone.isdisjoint((i, *needs))])

    def design_terms(self, chosen: Iterable[int]) -> list[int]:
        return sorted(term for candidate in chosen for term in self.members[candidate])

    def by_design_term(self, design: Design, values: Floats) -> Floats:
        """A value per candidate, spread over all the design's terms, with 0 for the others."""
        spread = np.zeros(len(design.terms))
        terms = [term for members in self.members for term in members]
        spread[terms] = np.repeat(values, list(map(len, self.members)))
        return spread

    def _only(self, kept: list[int]) -> Self:
        """A candidate that goes is replaced, in the rules, by a kept one that has its terms."""
        holder = {term: new for new, old in enumerate(kept) for term in self.members[old]}
        number = {old: holder[own[0]] for old, own in enumerate(self.members) if own[0] in holder}

        def renumbered(group: Iterable[int], but: int = -1) -> Terms:
            return tuple(sorted({number[old] for old in group if old in number} - {but}))

        return type(self)(
            [self.members[old] for old in kept],
            [self.columns[old] for old in kept],
            [self.borrowed[old] for old in kept],
            [self.needs[old] and renumbered(self.needs[old], new) for new, old in enumerate(kept)],
            list(renumbered(self.included)),
            [group for group in map(renumbered, self.conflicts) if len(group) > 1],
        )


class _Rules:
    """The user's rules, among the design's terms."""

    def __init__(self, design: Design, hierarchy: bool, requires: Any, conflicts: Any) -> None:
        self._design = design
        self.required: dict[int, Terms] = {}
        for name, wanted in (requires or {}).items():
            for term in design.find_terms([name], "requires"):
                more = design.find_terms(wanted, f"requires[{name!r}]")
                self.required[term] = self.required.get(term, ()) + more
        self.conflicts = [design.find_terms(group, "conflicts") for group in conflicts or ()]
        if any(len(group) < 2 for group in self.conflicts):
            reject("conflicts", conflicts, "lists that each name at least two different terms")
        self._parts = [term.needs if hierarchy else () for term in design.terms]
        self.needs = self._parts
        if self.required:
            self.needs = [tuple(sorted(self._needed_by(i))) for i in range(len(self._parts))]

    def settle(self, include: Any, exclude: Any) -> tuple[set[int], set[int]]:
        """The terms that are in every model, and those that are in none."""
        wanted = self._design.find_terms(include, "include")
        included = {other: term for term in wanted for other in self.needs[term]}
        included |= {term: term for term in wanted}
        barred = set(self._design.find_terms(exclude, "exclude"))
        if clash := barred.intersection(included):
            term = min(clash)
            how = self._why(included[term], term, "is in include")
            also = " and also" if term in wanted else f", but {self._name(term)} is"
            raise ValueError(f"{how}{also} in exclude. Choose one.")
        for group in self.conflicts:
            inside = [term for term in group if term in included]
            if len(inside) > 1:
                how = " and ".join(self._why(included[t], t, "is in include") for t in inside[:2])
                raise ValueError(f"{how}, but {self._never_both(inside)}. Drop one of these rules.")
            barred.update(term for term in group if inside and term not in included)
        if barred:
            barred.update(i for i, needs in enumerate(self.needs) if not barred.isdisjoint(needs))
        if self.conflicts:
            unsettled = [i for i, needs in enumerate(self.needs) if needs and i not in barred]
            barred.update(filter(self._clashes, unsettled))
        return set(included), barred

    def _clashes(self, term: int) -> bool:
        """An interaction of two terms that conflict just never enters. Anything else is a slip."""
        together = {term, *self.needs[term]}
        for group in self.conflicts:
            if len(inside := [member for member in group if member in together]) < 2:
                continue
            if term in inside or term in self.required:
                how = " and ".join(self._why(term, t) for t in inside[:2] if t != term)
                raise ValueError(
                    f"{self._name(term)} could never enter: {how}, but {self._never_both(inside)}. "
                    "Drop one of these rules, or exclude it."
                )
            return True
        return False

    def _needed_by(self, term: int) -> dict[int, int]:
        """All that a term needs, each with a term that needs it directly."""
        found, waiting = {term: term}, [term]
        for other in waiting:
            for needed in (*self._parts[other], *self.required.get(other, ())):
                if needed not in found:
                    found[needed] = other
                    waiting.append(needed)
        del found[term]
        return found

    def _why(self, term: int, needed: int, said_of_term: str = "") -> str:
        """In words, how one term comes to need another."""
        found = self._needed_by(term)
        steps: list[str] = []
        while needed != term:
            is_required = needed in self.required.get(found[needed], ())
            verb = "requires" if is_required else "by hierarchy needs"
            steps.insert(0, f"{verb} {self._name(needed)}")
            needed = found[needed]
        said = [said_of_term] * bool(said_of_term) + [", which ".join(steps)] * bool(steps)
        return f"{self._name(term)} {' and '.join(said)}"

    def _never_both(self, terms: Sequence[int]) -> str:
        return f"conflicts allows only one of {self._name(terms[0])} and {self._name(terms[1])}"

    def _name(self, term: int) -> str:
        return repr(self._design.terms[term].name)


def check_requires(name: str, requires: Any) -> None:
    if not isinstance(requires, Mapping):
        reject(name, requires, "a dict such as {'a': ['b', 'c']}")


def check_conflicts(name: str, conflicts: Any) -> None:
    def is_list(value: Any) -> bool:
        return isinstance(value, Iterable) and not isinstance(value, str | Mapping)

    if not (isinstance(conflicts, list | tuple) and all(map(is_list, conflicts))):
        reject(name, conflicts, "a list of lists, such as [['a', 'b'], ['c', 'd', 'e']]")
