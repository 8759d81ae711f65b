"""Ridge regression: RSS + alpha * sum(b^2), for every alpha from one decomposition."""

import numpy as np

from pyfastsub._runtime.types import Floats
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.spectrum import Spectrum


def ridge_path(problem: Penalised, alphas: Floats) -> tuple[Floats, Floats]:
    """The coefficients on the unit-norm scale, and the trace of the hat matrix, for each alpha.

    On dependent columns, alpha = 0 gives the limit: least squares of the smallest norm.
    """
    with np.errstate(over="ignore"):
        ridges = alphas / problem.unit / problem.unit
    spectrum = Spectrum(problem, ridge=float(ridges.min()))
    inverse = 1 / (spectrum.eigenvalues + ridges[:, None])
    freedom = inverse @ spectrum.eigenvalues + problem.n_unpenalised
    return problem.complete(spectrum.solve(inverse)), freedom


def ridge_range(problem: Penalised) -> tuple[float, float]:
    """Penalties that leave almost nothing of the fit, and that take almost nothing from it."""
    if not problem.max_rank:
        return 1.0, 1e-4
    squares = np.clip(problem.column_norms[problem.scale > 0], 1e-140, 1e140) ** 2
    # The nonzero eigenvalues of wide data each gather many columns.
    smallest = np.sort(squares)[: len(squares) // problem.max_rank].sum()
    return 1e2 * float(squares.sum()), 1e-6 * float(smallest)
