from collections.abc import Callable, Sequence
from typing import Any

from pyfastsub._runtime.types import Floats, Ints, Listener

def supported_instruction_sets() -> list[str]: ...

# rows/rows.hpp
def normalise_rows(
    rows: Floats, weights: Floats | None, total_weight: float, centred: bool
) -> Floats | None: ...
def pool_moments(moments: list[Floats], weights: list[float]) -> tuple[Floats, Floats, Floats]: ...
def stack_roots(roots: list[Floats], ratios: Floats, shifts: Floats, /) -> Floats: ...
def unscale(moments: Floats, models: Floats) -> Floats: ...
def held_out_rows(train: Floats, test: Floats, weight: float, root: Floats, /) -> Floats: ...
def add_scaled_gram(gram: Floats, ratio: Floats, total: Floats) -> None: ...
def triangulate(rows: Floats) -> Floats: ...

# rows/sparse.hpp, lasso/lasso.hpp and pls/pls.hpp
_Compressed = tuple[Floats, Any, Any]  # values, and int32 rows and starts

def normalise_sparse(
    X: _Compressed, y: Floats, weights: Floats, centred: bool, /
) -> tuple[_Compressed, Floats, Floats] | None: ...
def lasso_path(
    matrix: Floats,
    sparse: _Compressed | None,
    height: int,
    l1: Floats,
    l2: Floats,
    groups: Ints,
    positive: bool,
    tolerance: float,
    max_iterations: int,
    listener: Callable[[float], None],
    alphas: Floats | None,
    coefficients: Floats,
    /,
) -> int: ...
def row_kernel_products(rows: Floats, squares: Floats, vectors: Floats) -> Floats: ...
def pls_components(
    rows: Floats,
    scale: Floats,
    count: int,
    rank_tolerance: float,
    listener: Callable[[float], None],
    /,
) -> tuple[int, Floats, Floats, Floats]: ...

# The subset methods

_Scoring = tuple[Floats, Floats]
_Work = tuple[list[Subproblem], tuple[Any, ...]]

PERFECT_FIT: float
RANK_TOLERANCE: float

# linear/basis.hpp
class Dependency:
    column: int
    on: list[int]

class Basis:
    rank: int
    columns: list[int]
    rss: float
    dependencies: list[Dependency]
    is_wide: bool
    def __init__(self, root: Floats, freedom: float, listener: Listener, /) -> None: ...

# tree/model.hpp
class Model:
    terms: list[int]
    size: int
    loss: float

# tree/subproblem.hpp
class Subproblem:
    lower: list[float]
    share: float

# posi/posi.hpp
def kept_columns(problem: Problem) -> list[list[int]]: ...
def count_models(problem: Problem, widths: Sequence[int], largest: int) -> list[float]: ...
def largest_cosines(
    problem: Problem,
    columns: Sequence[Sequence[int]],
    fewest: Sequence[int],
    is_target: Sequence[bool],
    sizes: tuple[int, int],
    vectors: Floats,
    draws: Floats,
    n_threads: int,
    most_updates: float,
    listener: Listener,
) -> tuple[list[float], float]: ...

# linear/problem.hpp and linear/term_fit.hpp
class Problem:
    given_basis: Basis
    basis: Basis
    widths: list[int]
    def __init__(
        self,
        root: Floats,
        freedom: float,
        terms: Sequence[Sequence[int]],
        needs: Sequence[Sequence[int]],
        included: Sequence[int],
        conflicts: Sequence[Sequence[int]],
        listener: Listener,
        /,
    ) -> None: ...
    def whole(self, max_size: int, /) -> Subproblem: ...
    def fit(
        self, models: Sequence[Sequence[int]], listener: Listener, /
    ) -> tuple[Ints, Floats, Floats]: ...

# stepwise/stepwise.hpp
def stepwise_path(
    problem: Problem,
    scoring: _Scoring,
    forward: bool,
    swaps: bool,
    max_size: int,
    listener: Listener,
    /,
) -> list[list[int]]: ...

# stepwise/local_search.hpp
class LocalSearch:
    def __init__(self, problem: Problem, max_size: int, scoring: _Scoring | None, /) -> None: ...
    def start(self, work: float, seconds: float, listener: Listener, /) -> list[Model]: ...
    def improve(
        self, work: float, seconds: float, all_sizes: bool, listener: Listener, /
    ) -> list[Model]: ...

def first_of_span(problem: Problem, model: Model, /) -> Model: ...
def polish(
    problem: Problem, terms: Sequence[int], scoring: _Scoring, listener: Listener, /
) -> Model: ...

# tree/incumbents.hpp
class Incumbents:
    def __init__(
        self, n_best: int, ceiling: Floats, scoring: _Scoring | None, models: list[Model], /
    ) -> None: ...
    def models(self) -> list[Model]: ...
    def limits(self) -> Floats: ...

# search/best_subset.hpp and search/costs.hpp
def search(
    problem: Problem,
    exhaustive: bool,
    incumbents: Incumbents,
    parts: list[Subproblem],
    n_threads: int,
    seconds: float,
    work: float,
    listener: Listener,
    /,
) -> tuple[list[Subproblem], float]: ...
def least_work(problem: Problem, exhaustive: bool, max_size: int, /) -> float: ...

# glm/
class Estimate:
    model: Model
    coefficients: Floats
    has_idle_term: bool
    is_separated: bool
    pearson: float

class GlmProblem:
    null_deviance: float
    least_loss: float
    def __init__(
        self,
        linear: Problem,
        is_binomial: bool,
        has_intercept: bool,
        observations: tuple[Floats, Floats, Floats, Floats, Floats, Floats],
        listener: Listener,
        /,
    ) -> None: ...
    def fit(self, models: Sequence[Sequence[int]], listener: Listener, /) -> list[Estimate]: ...
    def steps(
        self, scoring: _Scoring, forward: bool, swaps: bool, max_size: int, listener: Listener, /
    ) -> list[list[int]]: ...
    def polish(
        self, terms: Sequence[int], scoring: _Scoring, swaps: bool, listener: Listener, /
    ) -> list[int]: ...
    def search(
        self,
        exhaustive: bool,
        incumbents: Incumbents,
        parts: list[Subproblem],
        n_threads: int,
        seconds: float,
        work: float,
        listener: Listener,
        /,
    ) -> tuple[list[Subproblem], float]: ...

# sparse_ridge/
class RidgeProblem:
    def __init__(
        self,
        root: Floats,
        penalty: float,
        terms: Sequence[Sequence[int]],
        needs: Sequence[Sequence[int]],
        included: Sequence[int],
        conflicts: Sequence[Sequence[int]],
        base_size: int,
        orders_twins: bool,
        listener: Listener,
        /,
    ) -> None: ...
    def whole(self, size: int, /) -> Subproblem: ...
    def fit(
        self, models: Sequence[Sequence[int]], scaled: Floats, listener: Listener, /
    ) -> list[Model]: ...
    def search(
        self,
        incumbents: Incumbents,
        parts: list[Subproblem],
        n_threads: int,
        seconds: float,
        work: float,
        listener: Listener,
        /,
    ) -> tuple[list[Subproblem], float]: ...

class RidgeLocalSearch:
    def __init__(self, problem: RidgeProblem, max_size: int, focus: int, /) -> None: ...
    def start(self, work: float, seconds: float, listener: Listener, /) -> list[Model]: ...
    def improve(
        self, work: float, seconds: float, all_sizes: bool, listener: Listener, /
    ) -> list[Model]: ...
    def polish(self, terms: Sequence[int], listener: Listener, /) -> Model: ...

# averaging/totals.hpp. The arrays have three rows: a share of the weight, a mean and a variance.
class Totals:
    log_weight: float
    terms: Floats
    estimates: Floats
    leaders: list[tuple[float, list[int]]]
    def __init__(self, n_terms: int, n_estimates: int, n_leaders: int, /) -> None: ...
    def blank(self) -> Totals: ...
    def with_leaders(self, more: Sequence[tuple[float, Sequence[int]]], /) -> Totals: ...
    def merged(self, other: Totals, /) -> Totals: ...

# search/model_average.hpp and averaging/sampler.hpp
def with_earlier_columns(problem: Problem, listener: Listener, /) -> Problem | None: ...

class Averaging:
    def __init__(
        self,
        problem: Problem,
        exponent: float,
        by_size: Floats,
        log_odds: Floats,
        on_intercept: Floats,
        intercept_variance: float,
        borrowed: Sequence[Sequence[tuple[int, float]]],
        /,
    ) -> None: ...
    def count_models(self) -> float: ...
    def sum_models(
        self,
        known: Totals,
        parts: list[Subproblem],
        n_threads: int,
        seconds: float,
        work: float,
        listener: Listener,
        /,
    ) -> tuple[list[Subproblem], Totals, float]: ...
    def survey(
        self, density: float, seed: int, work: float, listener: Listener, /
    ) -> tuple[list[tuple[float, list[int]]], list[list[int]], float]: ...
    def sample(
        self,
        swaps: Sequence[Sequence[int]],
        jumps: Sequence[Sequence[int]],
        landmark: Sequence[int],
        n_sweeps: int,
        blank: Totals,
        start: Sequence[int],
        seed: int,
        listener: Listener,
        /,
    ) -> tuple[list[int], Floats, Floats, Totals, Totals, float, float]: ...

# It has the same methods.
class GlmAveraging(Averaging):
    def __init__(
        self,
        problem: GlmProblem,
        by_size: Floats,
        log_odds: Floats,
        estimands: Sequence[Sequence[tuple[int, float]]],
        /,
    ) -> None: ...

# search/all_subsets.hpp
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
