"""The path of a subset method, and what has been proven of the choice on it."""

from typing import Any

import numpy as np

from pyfastsub._design import Design
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._selection.criteria import Criteria
from pyfastsub._selection.path import Path
from pyfastsub._solvers.proof import Proof
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.subsets import SubsetProblem, Subsets


def subset_columns(design: Design, problem: SubsetProblem, subsets: Subsets) -> dict[str, Any]:
    """The columns that describe subsets in a table."""
    names, members = [term.name for term in design.terms], problem.candidates.members
    sets = subsets.terms
    if len(members) < len(names):  # else the candidates are the terms
        sets = list(map(problem.candidates.design_terms, sets))
    columns = {
        "size": subsets.sizes,
        "rank": subsets.ranks,
        "terms": [tuple(map(names.__getitem__, terms)) for terms in sets],
        **problem.measures(subsets),
    }
    if isinstance(subsets, Proof):
        columns["optimal"] = subsets.optimal
        columns[f"{problem.loss}_bound"] = subsets.bounds * problem.total
    return columns


def subset_path(design: Design, problem: SubsetProblem, found: Subsets, criteria: Criteria) -> Path:
    summary, columns = problem.summary, subset_columns(design, problem, found)
    return Path(*summary.unscale(found.scaled), summary.spread, columns, criteria)


def dependencies_in(design: Design, problem: SubsetProblem) -> dict[str, list[str]]:
    names, found = design.coef_names, problem.core.given_basis.dependencies
    # Those that come after are sums that a term borrows.
    return {names[d.column]: [names[j] for j in d.on] for d in found if d.column < len(names)}


def in_place_of(found: Subsets, on_fold: Subsets) -> Floats:
    """For each row, a fold's best model of that size or the nearest below. NaN for runners-up."""
    sizes = on_fold.sizes
    nearest = sizes[np.maximum(sizes.searchsorted(found.sizes, side="right") - 1, 0)]
    return np.where(found.ranks[:, None] > 1, np.nan, on_fold.scaled[sizes.searchsorted(nearest)])


def find_row(sizes: Ints, size: int, rank: int, why_no_size: str) -> int:
    rows = np.flatnonzero(sizes == size)
    if not len(rows):
        nearest = sizes[np.abs(sizes - size).argmin()]
        raise ValueError(
            f"The path has no model of size={size}; the nearest has {nearest}. {why_no_size}"
        )
    if rank > len(rows):
        raise ValueError(
            f"rank={rank} is not on the path, which has {len(rows)} of size {size}. "
            "BestSubset(n_best=...) keeps more."
        )
    return int(rows[rank - 1])


def scoring_on(path: Path, name: str, floor: Floats | None) -> tuple[str, Scoring]:
    """What a criterion's name means on this path, and its scoring of the sizes searched."""
    if path.criteria is None:
        raise ValueError("This model was stored by 0.1.0. Fit it again to choose by a criterion.")
    name = path.criteria.resolve(name)
    largest = path.columns["size"][-1] if floor is None else len(floor) - 1
    return name, path.criteria.scoring(name, int(largest))


def row_by_criterion(path: Path, name: str) -> int:
    """Under a penalty, where no `Scoring` applies: the best of the sizes' best models."""
    values = path.all_columns[name] * (-1 if name == "adj_r2" else 1)
    return int(np.where(np.isnan(values) | (path.columns["rank"] > 1), np.inf, values).argmin())


def verdict_on_row(path: Path) -> tuple[bool, float]:
    """Whether the chosen row is proven for its size and rank, and by how much its loss may miss."""
    if "optimal" not in path.columns:
        return False, np.nan
    names = path.loss, f"{path.loss}_bound", "optimal"
    loss, bound, is_optimal = (path.columns[name][path.row] for name in names)
    return bool(is_optimal), float(loss - bound)


def verdict(
    path: Path, scoring: Scoring | None, floor: Floats | None, are_folds_proven: bool
) -> tuple[bool, float]:
    """Whether the choice by `scoring`, or else by cross-validation, is proven; and its gap.

    `floor` is that of the search's `Proof`.
    """
    is_optimal, gap = verdict_on_row(path)
    if scoring is None:
        return is_optimal and are_folds_proven, gap
    if floor is None:
        return False, np.nan
    size = path.columns["size"][path.row]
    score = float(scoring.scores(size, path.unexplained[path.row]))
    gap = scoring.gap(score, floor)
    smaller = (scoring.slope * floor + scoring.offset)[:size]  # would win a tie
    return is_optimal and not gap and not (smaller <= score).any(), gap


def is_proven(search: Subsets) -> bool:
    """Whether the best of every size is."""
    return isinstance(search, Proof) and bool(search.optimal[search.ranks == 1].all())
