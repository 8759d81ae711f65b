"""Release 0.1.0 of pyfastsub, under `--python 0.1.0=PATH`, an interpreter that has it installed."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from peers.serve import penalised_rss, serve

import pyfastsub
from pyfastsub import PCR, PLS, BackwardStepwise, BestSubset, ForwardStepwise, Lasso, Ridge

# A checkout can shadow the release, and carry the same version number.
if "gap_" in dir(BestSubset) or not hasattr(pyfastsub, "jobs"):
    sys.exit(f"{pyfastsub.__file__} is not release 0.1.0. Check --python and PYTHONPATH.")

Answer = Callable[[], Any]


def _rss_by_size(model: Any, X: Any, y: Any) -> Answer:
    model.fit(X, y)
    return lambda: model.path_.rss.to_numpy()[1:]


def every_size(X: Any, y: Any) -> Answer:
    return _rss_by_size(BestSubset(all_sizes=True, n_jobs=1), X, y)


def small_sizes(X: Any, y: Any, largest: Any) -> Answer:
    return _rss_by_size(BestSubset(max_size=int(largest), n_jobs=1), X, y)


def enumeration(X: Any, y: Any) -> Answer:
    return _rss_by_size(BestSubset(method="exhaustive", n_jobs=1), X, y)


def bic(X: Any, y: Any) -> Answer:
    return partial(penalised_rss, BestSubset("bic", all_sizes=False, n_jobs=1).fit(X, y), len(y))


def forward(X: Any, y: Any, largest: Any = None) -> Answer:
    max_size = None if largest is None else int(largest)
    return _rss_by_size(ForwardStepwise(max_size=max_size, n_jobs=1), X, y)


def backward(X: Any, y: Any) -> Answer:
    return _rss_by_size(BackwardStepwise(n_jobs=1), X, y)


def _cross_validated_error(estimator: Any, grid: Any, X: Any, y: Any) -> Any:
    """The folds of the race are the estimator's default ones."""
    return estimator(grid, n_jobs=1).fit(X, y).path_["cv_mse"].to_numpy()


def lasso(X: Any, y: Any, folds: Any, grid: Any) -> Any:
    return _cross_validated_error(Lasso, grid, X, y)


def ridge(X: Any, y: Any, folds: Any, grid: Any) -> Any:
    return _cross_validated_error(Ridge, grid, X, y)


def pcr(X: Any, y: Any, folds: Any, grid: Any) -> Any:
    return _cross_validated_error(PCR, grid.astype(int), X, y)


def pls(X: Any, y: Any, folds: Any, grid: Any) -> Any:
    return _cross_validated_error(PLS, grid.astype(int), X, y)


serve(every_size, small_sizes, enumeration, bic, forward, backward, lasso, ridge, pcr, pls)
