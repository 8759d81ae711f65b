"""Lays out the design columns: their names, their terms, and how each is computed."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np

from pyfastsub._design.formula import Formula, Variable, inputs_of, name_of
from pyfastsub._design.labels import built_in, level_names
from pyfastsub._design.limits import MOST_FACTORS, check_size
from pyfastsub._design.syntax import INPUT, powers_of
from pyfastsub._design.terms import Direction, Term
from pyfastsub._runtime.types import Floats, Ints

Levels = dict[Variable, tuple[Any, ...]]
# The product of some variables, the factors among them without their baselines. A term spans one
# piece for each subset of its factors, and gets columns for those that no earlier term spans.
Piece = frozenset[Variable]
Item = TypeVar("Item")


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


@dataclass(frozen=True, eq=False)
class Coding:
    coef_names: tuple[str, ...]
    terms: tuple[Term, ...]  # before the user's grouping
    levels: Levels  # each in its `built_in` form
    # Most design columns are a column of X as it stands, and these are copied together.
    copied_from: Ints
    copied_to: Ints
    products: tuple[Product, ...]
    # Each level's share of the training weight. They stand in for a level that has none.
    # Where they are not known, an unseen level is an error.
    shares: dict[Variable, tuple[float, ...]] | None
    # With missing="fill": the training means of each numeric variable's columns, and the variables
    # that had gaps in training, whose last column is an indicator of them.
    means: dict[Variable, tuple[float, ...]] = field(default_factory=dict)
    indicated: tuple[Variable, ...] = ()

    def filled_with(self, means: Floats) -> "Coding":
        """The same columns, for training rows with these means of `Rows.observed`."""
        rest = iter(means.tolist())
        learned = {v: tuple(itertools.islice(rest, len(self.means[v]))) for v in self.indicated}
        return replace(self, means=self.means | learned)

    def trained_on(self, level_weights: Floats) -> "Coding":
        """The same columns, for training rows with these `Rows.level_weights`."""
        rest, shares = iter(level_weights.tolist()), {}
        for factor, levels in self.levels.items():
            total = sum(weights := list(itertools.islice(rest, len(levels)))) or 1
            shares[factor] = tuple(weight / total for weight in weights)
        return replace(self, shares=shares)


def find_coding(
    names: tuple[str, ...],
    formula: Formula | None,
    levels: Levels,
    suffixes: Mapping[Variable, tuple[str, ...]],
    shape: tuple[int, int] | None,
) -> Coding:
    """Factors have `levels`. The rest are numbers, with `suffixes` if their columns need any.

    `shape` has the number of rows and that of X's dense columns, if the size is to be checked.
    """
    spelling = repr(list(levels.values()))  # True equals 1, but names another column
    return _lay_out(names, formula, tuple(levels.items()), tuple(suffixes.items()), shape, spelling)


@lru_cache(maxsize=8)  # laying out thousands of terms takes longer than some fits
def _lay_out(
    names: tuple[str, ...], formula: Formula | None, levels: Any, suffixes: Any, shape: Any, _: str
) -> Coding:
    levels, suffixes = dict(levels), dict(suffixes)
    all_variables = [(i,) for i in range(len(names))] if formula is None else formula.terms
    owners: dict[Piece, Product | None] = {}  # the intercept has no columns
    if formula is None or formula.has_intercept:
        owners[frozenset()] = None
    if shape:
        _check_size(names, all_variables, set(owners), levels, suffixes, shape)

    @cache
    def directions(piece: Piece) -> list[Direction]:
        owner = owners[piece]
        return _directions(piece, owner, levels, names) if owner else []

    coef_names: list[str] = []
    terms, products, copies = [], [], []
    needs = [()] * len(names) if formula is None else _find_needs(all_variables)
    for variables, needed in zip(all_variables, needs, strict=True):
        start, first = len(coef_names), variables[0]
        is_one_column = len(variables) == len(suffixes.get(first, " ")) == 1
        if is_one_column and isinstance(first, int) and first not in levels:
            copies.append((first, start))
            coef_names.append(names[first] + suffixes.get(first, ("",))[0])
            if formula is not None:
                owners[frozenset(variables)] = Product((Part(first, ("",)),), start)
            terms.append(Term(names[first], (start,), (), False, (first,)))
            continue
        pieces = _pieces(variables, levels)
        borrowed = tuple(d for p in pieces.values() if p in owners for d in directions(p))
        for first_levels in _code_factors([s for s, p in pieces.items() if p not in owners]):
            parts = tuple(
                _factor_part(v, levels[v], first_levels[v])
                if v in levels
                else Part(v, suffixes.get(v, ("",)))
                for v in variables
                if v in first_levels or v not in levels
            )
            products.append(Product(parts, len(coef_names)))
            # A factor that keeps its baseline sums to 1, so the product spans pieces without it.
            for summed in _subsets([v for v, level in first_levels.items() if level == 0]):
                owners[pieces[()].union(first_levels).difference(summed)] = products[-1]
            labelled = [[name_of(p.variable, names) + s for s in p.suffixes] for p in parts]
            coef_names.extend(map(":".join, itertools.product(*labelled)))
        name, columns = _term_name(variables, names), tuple(range(start, len(coef_names)))
        terms.append(Term(name, columns, needed, False, inputs_of(variables), borrowed))
    copied = np.array(copies, np.intp).reshape(-1, 2).T.copy()
    copied.flags.writeable = False  # models share it
    stored = {factor: tuple(map(built_in, held)) for factor, held in levels.items()}
    return Coding(
        tuple(coef_names), tuple(terms), stored, copied[0], copied[1], tuple(products), {}
    )


def _pieces(term: Sequence[Variable], levels: Levels) -> dict[tuple[Variable, ...], Piece]:
    """The pieces that a term spans, by their factors."""
    numeric = frozenset(v for v in term if v not in levels)
    return {subset: numeric.union(subset) for subset in _subsets([v for v in term if v in levels])}


def _check_size(
    names: Sequence[str],
    terms: Sequence[tuple[Variable, ...]],
    seen: set[Piece],
    levels: Levels,
    suffixes: Mapping[Variable, tuple[str, ...]],
    shape: tuple[int, int],
) -> None:
    """Refuses a design that is too large, by counting its columns before any is named."""
    widths = {}
    for term in terms:
        width = math.prod(len(suffixes.get(v, " ")) for v in term)
        if len(sizes := [len(levels[v]) for v in term if v in levels]) > MOST_FACTORS:
            raise ValueError(
                f"The term {_term_name(term, names)!r} is too large: it crosses {len(sizes)} "
                f"factors into {width * math.prod(sizes):,} columns, and the limit is "
                f"{MOST_FACTORS} factors."
            )
        new = {s: piece for s, piece in _pieces(term, levels).items() if piece not in seen}
        seen.update(new.values())
        widths[term] = width * sum(math.prod(len(levels[v]) - 1 for v in s) for s in new)
    widest = max(widths, key=widths.__getitem__)
    cause = f"its widest term, {_term_name(widest, names)!r}, has {widths[widest]:,} columns"
    n_columns, (n_rows, n_dense) = sum(widths.values()), shape
    if n_columns > 2 * n_dense:  # one about as large as X itself is no surprise
        check_size(n_rows, n_columns, cause)


def _term_name(variables: Sequence[Variable], names: Sequence[str]) -> str:
    return ":".join(name_of(variable, names) for variable in variables)


def _find_needs(terms: Sequence[tuple[Variable, ...]]) -> list[tuple[int, ...]]:
    """For each term, those that divide it and are of lower degree. So there can be no cycle."""
    powers = {
        v: Counter([f"{INPUT}{v}"]) if isinstance(v, int) else powers_of(v.code)
        for v in {variable for term in terms for variable in term}
    }
    # With x²z as {(x, 0), (x, 1), (z, 0)}, a divisor is a subset.
    totals = (Counter(base for v in term for base in powers[v].elements()) for term in terms)
    products = [frozenset((b, i) for b, n in total.items() for i in range(n)) for total in totals]
    positions: dict[frozenset[tuple[str, int]], list[int]] = {}
    for i, product in enumerate(products):
        positions.setdefault(product, []).append(i)

    def needs(product: frozenset[tuple[str, int]]) -> tuple[int, ...]:
        is_small = 2 ** len(product) < len(positions)
        tried = map(frozenset, _subsets(list(product))) if is_small else positions
        return tuple(sorted(i for p in tried if p < product for i in positions.get(p, ())))

    return list(map(needs, products))


def _factor_part(variable: Variable, levels: tuple[Any, ...], first_level: int) -> Part:
    # A factor of one level keeps a column, all zeros, so that every term has one.
    suffixes = tuple(f"[{name}]" for name in level_names(levels))
    return Part(variable, suffixes[first_level:] or suffixes, first_level)


def _directions(
    piece: Piece, owner: Product, levels: Levels, names: Sequence[str]
) -> list[Direction]:
    """A basis of the piece, as sums of the columns of the product that spans it."""
    sums: list[Direction] = [("", (0,))]
    for part in owner.parts:
        width, name = len(part.suffixes), name_of(part.variable, names)
        shown = range(width)
        if part.first_level is not None:
            shown = range(1 - part.first_level, len(levels[part.variable]) - part.first_level)
        choices = [(f":{name}{part.suffixes[i]}", range(i, i + 1)) for i in shown]
        sums = [
            (label + more, tuple(column * width + i for column in columns for i in chosen))
            for label, columns in sums
            for more, chosen in (choices if part.variable in piece else [("", range(width))])
        ]
    return [
        (label[1:] or "(Intercept)", tuple(owner.start + column for column in columns))
        for label, columns in sums
    ]


def _code_factors(subsets: list[tuple[Variable, ...]]) -> Iterator[dict[Variable, int]]:
    """The products that span the pieces with these factors, each as its factors' first levels.

    Two pieces that differ by one factor make one product, in which that factor keeps its baseline.
    """
    products: dict[tuple[tuple[Variable, int], ...], dict[Variable, int]] = {}
    for subset in subsets:
        product = dict.fromkeys(subset, 1)
        for factor in subset:
            without = tuple(item for item in product.items() if item[0] != factor)
            if products.pop(without, None) is not None:
                product[factor] = 0
        products[tuple(product.items())] = product
    yield from products.values()


def _subsets(variables: Sequence[Item]) -> list[tuple[Item, ...]]:
    """Smallest first."""
    sizes = range(len(variables) + 1)
    return [subset for size in sizes for subset in itertools.combinations(variables, size)]
