from collections.abc import Callable, Sequence
from typing import Any

from pyfastsub._types import Floats, Listener

def supported_instruction_sets() -> list[str]: ...

# rows/rows.hpp
def normalise_rows(
    rows: Floats, weights: Floats | None, total_weight: float, centred: bool
) -> Floats | None: ...
def pool_moments(moments: list[Floats], weights: list[float]) -> tuple[Floats, Floats, Floats]: ...
def stack_roots(roots: list[Floats], ratios: Floats, shifts: Floats, /) -> Floats: ...
def held_out_rows(train: Floats, test: Floats, weight: float, root: Floats, /) -> Floats: ...
def add_scaled_gram(gram: Floats, ratio: Floats, total: Floats) -> None: ...
def triangulate(rows: Floats) -> Floats: ...

# lasso/lasso.hpp and pls/pls.hpp
def lasso_path(
    matrix: Floats,
    l1: Floats,
    l2: Floats,
    alphas: Floats,
    tolerance: float,
    max_iterations: int,
    listener: Callable[[float], None],
    coefficients: Floats,
    /,
) -> int: ...
def pls_components(
    rows: Floats,
    scale: Floats,
    count: int,
    rank_tolerance: float,
    listener: Callable[[float], None],
    /,
) -> tuple[int, Floats, Floats, Floats]: ...

# The subset methods

_Models = list[tuple[list[int], float]]
_Work = tuple[list[Subproblem], tuple[Any, ...]]

PERFECT_FIT: float

# base/problem.hpp
class Dependency:
    column: int
    on: list[int]

class Problem:
    basis: list[int]
    basis_rss: float
    dependencies: list[Dependency]
    full_rank: bool
    def __init__(
        self,
        root: Floats,
        terms: Sequence[Sequence[int]],
        needs: Sequence[Sequence[int]],
        n_observations: float,
        centred: bool,
        rank_tolerance: float,
        listener: Listener,
    ) -> None: ...
    def independent_columns(self, columns: Sequence[int]) -> list[int]: ...
    def fit(
        self, models: Sequence[Sequence[int]], listener: Listener
    ) -> tuple[Floats, Floats, list[list[int]]]: ...

# stepwise/stepwise.hpp
def stepwise_path(
    problem: Problem,
    included: Sequence[int],
    forward: bool,
    swaps: bool,
    max_size: int,
    listener: Listener,
) -> list[list[int]]: ...

# search/subproblem.hpp
class Subproblem:
    lower: list[float]
    share: float
    def __init__(self, problem: Problem, included: Sequence[int], max_size: int) -> None: ...

# search/incumbents.hpp
class Incumbents:
    def __init__(
        self,
        n_best: int,
        ceiling: Sequence[float],
        slope: Sequence[float],
        offset: Sequence[float],
        models: _Models,
    ) -> None: ...
    def models(self) -> _Models: ...
    def limits(self) -> list[float]: ...

# search/best_subset.hpp
def start_search(
    problem: Problem,
    included: Sequence[int],
    seconds: float,
    incumbents: Incumbents,
    listener: Listener,
) -> None: ...
def search(
    problem: Problem,
    included: Sequence[int],
    exhaustive: bool,
    incumbents: Incumbents,
    parts: list[Subproblem],
    n_threads: int,
    seconds: float,
    listener: Listener,
) -> list[Subproblem]: ...
def least_work(
    problem: Problem, exhaustive: bool, included: Sequence[int], max_size: int
) -> float: ...

# search/all_subsets.hpp
def sum_weighted_models(
    problem: Problem,
    exponent: float,
    log_weights: Sequence[float],
    parts: list[Subproblem],
    n_threads: int,
    seconds: float,
    listener: Listener,
) -> _Work: ...
def sum_r_squared(
    problem: Problem,
    factors: Sequence[float],
    parts: list[Subproblem],
    n_threads: int,
    seconds: float,
    listener: Listener,
) -> _Work: ...
def count_by_rss(
    problem: Problem,
    floor: float,
    n_bins: int,
    parts: list[Subproblem],
    n_threads: int,
    seconds: float,
    listener: Listener,
) -> _Work: ...
