"""The elastic net: RSS / 2n + alpha * (l1_ratio * sum|b| + (1 - l1_ratio) / 2 * sum(b^2)).

With weights, n is their sum. The algorithm is in src/cpp/lasso.
"""

import numpy as np

from pyfastsub import _core
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._runtime.types import Floats
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.ridge import ridge_path

# Near ridge no penalty zeroes every coefficient, so the grid starts as it would for this ratio.
_SMALLEST_GRID_RATIO = 1e-3


def lasso_path(
    problem: Penalised, alphas: Floats, l1_ratio: float, tolerance: float, max_iterations: int
) -> tuple[Floats, int]:
    """The coefficients on the unit-norm scale for falling `alphas`, and the most iterations.

    Those are `max_iterations + 1` if some fit did not converge.
    """
    total_weight, y_norm = problem.summary.total_weight, problem.summary.norm[-1]
    if l1_ratio == 0:
        return ridge_path(problem, alphas * total_weight)[0], 1
    coef = np.zeros((len(alphas), len(problem.columns)))
    iterations = 1
    if problem.max_rank and y_norm:
        scale = np.where(problem.scale > 0, problem.scale, problem.unit)
        l1 = l1_ratio * total_weight / y_norm / scale
        l2 = (1 - l1_ratio) * total_weight / scale / scale
        matrix = problem.root if problem.is_wide else problem.gram
        positive = alphas if alphas[-1] else alphas[:-1]
        iterations = _core.lasso_path(
            matrix,
            l1,
            l2,
            positive,
            tolerance,
            min(max_iterations, 2**30),
            keep_alive,
            coef,
        )
    scaled = problem.complete(coef)
    if not alphas[-1]:
        scaled[-1:] = ridge_path(problem, alphas[-1:])[0]
    return scaled, iterations


def lasso_range(problem: Penalised, l1_ratio: float) -> tuple[float, float]:
    """The smallest penalty that leaves no column in the model, and a small share of it."""
    summary, root = problem.summary, problem.root
    pull = np.abs(root[:, -1] @ root[:, :-1] * problem.scale).max(initial=0)
    top = pull / summary.total_weight * summary.norm[-1] / max(l1_ratio, _SMALLEST_GRID_RATIO)
    top = float(top) or 1.0
    return top, top * (1e-2 if problem.is_wide else 1e-4)
