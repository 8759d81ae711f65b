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
from pyfastsub.design.terms import Direction, Term

Levels = Mapping[Variable, tuple[Any, ...]]
# The product of some variables, the factors among them without their baselines. A term spans one
# piece for each subset of its factors, and gets columns for those that no earlier term spans.
Piece = frozenset[Variable]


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
    spanned: dict[Piece, list[Direction]] = {}
    if formula is None or formula.has_intercept:
        spanned[frozenset()] = []
    all_variables = [(i,) for i in range(len(names))] if formula is None else formula.terms
    position = {} if formula is None else {frozenset(v): i for i, v in enumerate(all_variables)}
    for variables in all_variables:
        start, first = len(coef_names), variables[0]
        if len(variables) == 1 and isinstance(first, int) and first not in levels:
            copied_from.append(first)
            copied_to.append(start)
            coef_names.append(names[first] + suffixes.get(first, ("",))[0])
            spanned[frozenset(variables)] = [(coef_names[-1], (start,))]
            terms.append(Term(names[first], (start,), (), False, (first,)))
            continue
        numeric = frozenset(v for v in variables if v not in levels)
        subsets = _subsets([v for v in variables if v in levels])
        borrowed = tuple(d for subset in subsets for d in spanned.get(numeric.union(subset), ()))
        for first_levels in _code_factors([s for s in subsets if numeric.union(s) not in spanned]):
            parts = tuple(
                _factor_part(v, levels[v], first_levels[v])
                if v in levels
                else Part(v, suffixes.get(v, ("",)))
                for v in variables
                if v in first_levels or v not in levels
            )
            products.append(Product(parts, len(coef_names)))
            spanned.update(_pieces_of(products[-1], levels, names))
            labelled = [[name_of(p.variable, names) + s for s in p.suffixes] for p in parts]
            coef_names.extend(map(":".join, itertools.product(*labelled)))
        contained = (position.get(frozenset(subset)) for subset in _subsets(variables)[:-1])
        needs = tuple(sorted(i for i in contained if i is not None))
        name = ":".join(name_of(variable, names) for variable in variables)
        columns = tuple(range(start, len(coef_names)))
        terms.append(Term(name, columns, needs, False, inputs_of(variables), borrowed))
    copied = np.array([copied_from, copied_to], np.intp)
    return Coding(tuple(coef_names), tuple(terms), levels, copied[0], copied[1], tuple(products))


def _factor_part(variable: Variable, levels: tuple[Any, ...], first_level: int) -> Part:
    # A factor of one level keeps a column, all zeros, so that every term has one.
    shown = levels[first_level:] or levels
    return Part(variable, tuple(f"[{level_name(level)}]" for level in shown), first_level)


def _pieces_of(
    product: Product, levels: Levels, names: Sequence[str]
) -> Iterator[tuple[Piece, list[Direction]]]:
    """The pieces that a product spans. A factor that keeps its baseline can be summed away."""
    parts = product.parts
    for summed in _subsets([part.variable for part in parts if part.first_level == 0]):
        directions: list[Direction] = [("", (0,))]
        for part in parts:
            width, name = len(part.suffixes), name_of(part.variable, names)
            if part.variable in summed:
                choices = [("", range(width))]
            else:
                shown = range(width)
                if part.first_level is not None:
                    shown = range(
                        1 - part.first_level, len(levels[part.variable]) - part.first_level
                    )
                choices = [(f":{name}{part.suffixes[i]}", range(i, i + 1)) for i in shown]
            directions = [
                (label + more, tuple(column * width + i for column in columns for i in chosen))
                for label, columns in directions
                for more, chosen in choices
            ]
        yield (
            frozenset(part.variable for part in parts).difference(summed),
            [
                (label[1:] or "(Intercept)", tuple(product.start + column for column in columns))
                for label, columns in directions
            ],
        )


def _code_factors(subsets: list[tuple[Variable, ...]]) -> Iterator[dict[Variable, int]]:
    """The products that span the pieces with these factors, each as its factors' first levels.

    Two pieces that differ by one factor make one product, in which that factor keeps its baseline.
    """
    pieces: list[dict[Variable, int]] = []
    for subset in subsets:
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
