"""Lays out the design columns: their names, their terms, and how each is computed."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pyfastsub._types import Ints
from pyfastsub.design.formula import Formula, Variable, inputs_of, name_of
from pyfastsub.design.levels import level_name
from pyfastsub.design.terms import Term

Levels = Mapping[Variable, tuple[Any, ...]]


@dataclass(frozen=True)
class Part:
    """One variable's columns within a product."""

    variable: Variable
    suffixes: tuple[str, ...]  # what each column adds to the variable's name
    first_level: int | None = None  # of a factor: 1 leaves out the baseline, 0 keeps it


@dataclass(frozen=True)
class Product:
    """Design columns that multiply one column of each part, the last part varying fastest."""

    parts: tuple[Part, ...]
    start: int

    @property
    def width(self) -> int:
        return math.prod(len(part.suffixes) for part in self.parts)


@dataclass(frozen=True, eq=False)
class Coding:
    coef_names: tuple[str, ...]
    terms: tuple[Term, ...]  # before the user's grouping
    levels: Levels
    # Most design columns are a column of X as it stands, and these are copied together.
    copied_from: Ints
    copied_to: Ints
    products: tuple[Product, ...]


@lru_cache(maxsize=8)  # laying out thousands of terms takes longer than some fits
def numeric_coding(names: tuple[str, ...]) -> Coding:
    return lay_out(names, None, {}, {})


def lay_out(
    names: Sequence[str],
    formula: Formula | None,
    levels: Levels,
    suffixes: Mapping[Variable, tuple[str, ...]],
) -> Coding:
    """Factors have `levels`. The rest are numbers, with `suffixes` if their columns need any."""
    coef_names: list[str] = []
    terms, products, copied_from, copied_to = [], [], [], []
    spanned: set[frozenset[Variable]] = set()
    if formula is None or formula.has_intercept:
        spanned.add(frozenset())
    all_variables = [(i,) for i in range(len(names))] if formula is None else formula.terms
    position = {} if formula is None else {frozenset(v): i for i, v in enumerate(all_variables)}
    for variables in all_variables:
        start, first = len(coef_names), variables[0]
        if len(variables) == 1 and isinstance(first, int) and first not in levels:
            copied_from.append(first)
            copied_to.append(start)
            coef_names.append(names[first] + suffixes.get(first, ("",))[0])
            spanned.add(frozenset(variables))
            terms.append(Term(names[first], (start,), (), False, (first,)))
            continue
        for first_levels in _code_factors(variables, levels, spanned):
            parts = tuple(
                _factor_part(v, levels[v], first_levels[v])
                if v in levels
                else Part(v, suffixes.get(v, ("",)))
                for v in variables
                if v in first_levels or v not in levels
            )
            products.append(Product(parts, len(coef_names)))
            labelled = [[name_of(p.variable, names) + s for s in p.suffixes] for p in parts]
            coef_names.extend(map(":".join, itertools.product(*labelled)))
        contained = (position.get(frozenset(subset)) for subset in _subsets(variables)[:-1])
        needs = tuple(sorted(i for i in contained if i is not None))
        name = ":".join(name_of(variable, names) for variable in variables)
        columns = tuple(range(start, len(coef_names)))
        terms.append(Term(name, columns, needs, False, inputs_of(variables)))
    copied = np.array([copied_from, copied_to], np.intp)
    return Coding(tuple(coef_names), tuple(terms), levels, copied[0], copied[1], tuple(products))


def _factor_part(variable: Variable, levels: tuple[Any, ...], first_level: int) -> Part:
    # A factor of one level keeps a column, all zeros, so that every term has one.
    shown = levels[first_level:] or levels
    return Part(variable, tuple(f"[{level_name(level)}]" for level in shown), first_level)


def _code_factors(
    variables: tuple[Variable, ...], levels: Levels, spanned: set[frozenset[Variable]]
) -> Iterator[dict[Variable, int]]:
    """The products that make up a term, each as the first level of the factors in it.

    A term spans one piece for each subset of its factors, taken without their baselines. It gets
    the pieces that no earlier term spans, so it is never redundant by construction. Two pieces
    that differ by one factor make one product, in which that factor keeps its baseline.
    """
    numeric = frozenset(v for v in variables if v not in levels)
    pieces: list[dict[Variable, int]] = []
    for subset in _subsets([v for v in variables if v in levels]):
        if numeric.union(subset) in spanned:
            continue
        spanned.add(numeric.union(subset))
        piece = dict.fromkeys(subset, 1)
        for factor in subset:
            without = {v: first for v, first in piece.items() if v != factor}
            if without in pieces:
                pieces.remove(without)
                piece[factor] = 0
        pieces.append(piece)
    yield from pieces


def _subsets(variables: Sequence[Variable]) -> list[tuple[Variable, ...]]:
    """Smallest first."""
    sizes = range(len(variables) + 1)
    return [subset for size in sizes for subset in itertools.combinations(variables, size)]
