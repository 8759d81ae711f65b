"""Partial least squares. The algorithm is in src/cpp/pls."""

from pyfastsub import _core
from pyfastsub._data.qr_summary import RANK_TOLERANCE
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._solvers.components import Components
from pyfastsub._solvers.penalised import Penalised


def pls_components(problem: Penalised, count: int) -> Components:
    """The first `count` components, or as many as it takes to reach the least-squares fit.

    Any root of the cross-products has the same components as the rows, so tall data costs no more
    than its triangle.
    """
    count = min(count, problem.max_rank)
    found, weights, rotations, gains = _core.pls_components(
        problem.root, problem.relative_scale, count, RANK_TOLERANCE, keep_alive
    )
    return Components(weights[:found], rotations[:found], gains[:found])
