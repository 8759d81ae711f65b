"""el0ps, which puts a price on each column."""

from functools import partial
from typing import Any

from peers.serve import require
from peers.unit_ridge import serve_sparse_ridge

pybnb = require("pybnb")
pybnb.Solver = partial(pybnb.Solver, comm=None)  # its serial mode, which needs no MPI
compiled = require("el0ps.compilation").compiled_clone
datafit, penalties, solver = (require(f"el0ps.{name}") for name in ("datafit", "penalty", "solver"))


def solve(X: Any, y: Any, penalty: float, size: int, price: float, largest: float) -> Any:
    loss, ridge = datafit.Leastsquares(y), penalties.BigmL2norm(largest, penalty / 2)
    # With simultaneous pruning, 0.0.4 misses the optimum of some small problems.
    search = solver.BnbSolver(relative_gap=1e-4, simpruning=False)
    return search.solve(compiled(loss), compiled(ridge), X, price / 2).x


serve_sparse_ridge(solve)
