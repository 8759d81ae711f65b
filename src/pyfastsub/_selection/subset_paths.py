"""The path of a subset method, and what has been proven of the choice on it."""

from collections.abc import Sequence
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
        "rss": subsets.unexplained * problem.summary.tss,
        "r2": 1 - subsets.unexplained,
    }
    if isinstance(subsets, Proof):
        columns |= {"optimal": subsets.optimal, "rss_bound": subsets.bounds * problem.summary.tss}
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


def verdict_on_row(path: Path) -> tuple[bool, float]:
    """Whether the chosen row is proven for its size and rank, and by how much its RSS may miss."""
    if "optimal" not in path.columns:
        return False, np.nan
    rss, bound, is_optimal = (path.columns[c][path.row] for c in ("rss", "rss_bound", "optimal"))
    return bool(is_optimal), float(rss - bound)


def verdict(path: Path, searches: Sequence[Subsets], scoring: Scoring | None) -> tuple[bool, float]:
    """Whether the choice is proven, and its gap. `searches` are on all rows, then the folds."""
    proofs = [search for search in searches if isinstance(search, Proof)]
    if proofs and scoring is not None:
        return proofs[0].verdict(scoring, path.row)
    is_optimal, gap = verdict_on_row(path)
    return is_optimal and all(proof.optimal[proof.ranks == 1].all() for proof in proofs), gap
