"""Terms, the units that enter or leave a model: finding them by name, and grouping them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from pyfastsub._design.wording import suggestion

Direction = tuple[str, tuple[int, ...]]  # a name, and the design columns whose sum it is


@dataclass(frozen=True)
class Term:
    name: str
    columns: tuple[int, ...]  # positions among the design columns
    needs: tuple[int, ...]  # positions of the terms that hierarchy puts before it
    grouped: bool  # made by the user with terms=
    inputs: tuple[int, ...]  # positions of the columns of X that it is made from
    # What else it spans when it stands alone, but has no columns for since an earlier term does.
    borrowed: tuple[Direction, ...] = ()


def find_terms(terms: Sequence[Term], wanted: Any, parameter: str) -> tuple[int, ...]:
    """The sorted positions of the wanted terms: None, or one or several names or positions."""
    if wanted is None:
        return ()
    return _find_among({term.name: i for i, term in enumerate(terms)}, wanted, parameter)


def _find_among(positions: dict[str, int], wanted: Any, parameter: str) -> tuple[int, ...]:
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        wanted = [] if wanted is None else [wanted]
    return tuple(sorted({_find_term(positions, item, parameter) for item in wanted}))


def group_terms(terms: Sequence[Term], groups: Any) -> tuple[Term, ...]:
    """The terms after the members of each of the user's groups have been joined into one."""
    group_of = _assign_groups(terms, groups)
    members: dict[str, list[Term]] = {}
    for i, term in enumerate(terms):
        members.setdefault(group_of.get(i, term.name), []).append(term)
    position = {name: i for i, name in enumerate(members)}
    joined = [position[group_of.get(i, term.name)] for i, term in enumerate(terms)]
    needs = [{joined[j] for term in group for j in term.needs} for group in members.values()]
    return tuple(
        Term(
            str(name),
            tuple(column for term in group for column in term.columns),
            _all_needs(i, name, needs),
            name in groups,
            tuple(sorted({column for term in group for column in term.inputs})),
            borrowed_from_outside(group),
        )
        for i, (name, group) in enumerate(members.items())
    )


def borrowed_from_outside(group: list[Term], beside: Sequence[Term] = ()) -> tuple[Direction, ...]:
    inside = {column for term in (*group, *beside) for column in term.columns}
    borrowed = dict.fromkeys(direction for term in group for direction in term.borrowed)
    return tuple((name, columns) for name, columns in borrowed if inside.isdisjoint(columns))


def _find_term(positions: dict[str, int], item: Any, parameter: str) -> int:
    if isinstance(item, str):
        if item in positions:
            return positions[item]
        alike = [i for name, i in positions.items() if _spelling(name) == _spelling(item)]
        if len(alike) == 1:
            return alike[0]
        raise ValueError(f"{parameter}: there is no term {item!r}. {suggestion(item, positions)}")
    if isinstance(item, bool) or not isinstance(item, Integral):
        raise ValueError(f"{parameter} takes names or positions of terms, not {item!r}.")
    if not 0 <= int(item) < len(positions):
        raise ValueError(
            f"{parameter}: there is no term at position {item}. Positions run from 0 to "
            f"{len(positions) - 1}."
        )
    return int(item)


def _spelling(name: str) -> list[str]:
    """The same for "b:a" as for "a:b", and for "poly(d,3)" as for "poly(d, 3)"."""
    return sorted(name.replace(" ", "").replace("^", "**").split(":"))


def _assign_groups(terms: Sequence[Term], groups: Any) -> dict[int, str]:
    if not isinstance(groups, Mapping) or not all(isinstance(name, str) for name in groups):
        raise ValueError(f"terms must be a dict such as {{'name': ['a', 'b']}}, not {groups!r}.")
    group_of: dict[int, str] = {}
    positions = {term.name: i for i, term in enumerate(terms)}
    for name, wanted in groups.items():
        members = _find_among(positions, wanted, f"terms[{name!r}]")
        if not members:
            raise ValueError(f"terms[{name!r}] is empty. List its columns, or remove it.")
        for i in members:
            if group_of.setdefault(i, name) != name:
                raise ValueError(
                    f"terms: {terms[i].name!r} is in both {group_of[i]!r} and {name!r}. A column "
                    "can be in only one."
                )
    for i, term in enumerate(terms):
        if term.name in groups and i not in group_of:
            raise ValueError(f"terms: the name {term.name!r} is taken by a column. Choose another.")
    return group_of


def _all_needs(term: int, name: str, direct: list[set[int]]) -> tuple[int, ...]:
    """What a term needs, and what those need in turn."""
    found = direct[term] - {term}
    while further := {j for i in found for j in direct[i]} - found:
        if term in further:
            raise ValueError(
                f"terms: {name!r} and another term each hold a product that needs the other. "
                "Put them in one group."
            )
        found |= further
    return tuple(sorted(found))
