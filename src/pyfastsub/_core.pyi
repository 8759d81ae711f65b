from collections.abc import Callable

from pyfastsub._types import Floats

def supported_instruction_sets() -> list[str]: ...

# rows/rows.hpp
def normalise_rows(
    rows: Floats, weights: Floats | None, total_weight: float, centred: bool
) -> Floats | None: ...
def pool_moments(moments: list[Floats], weights: list[float]) -> tuple[Floats, Floats, Floats]: ...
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
    poll: Callable[[], None],
    coefficients: Floats,
    /,
) -> int: ...
def pls_components(
    rows: Floats, scale: Floats, count: int, rank_tolerance: float, poll: Callable[[], None], /
) -> tuple[int, Floats, Floats, Floats]: ...
