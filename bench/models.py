"""Ridge, lasso, PCR and PLS against their peers: a path, 10 folds, and the fit on all rows.

Everyone gets the same folds and grid, and standardises within each fold. The answer compared is
the cross-validated error along the path. Iterative peers keep their default tolerances, which are
far looser than ours.
"""

import argparse
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from harness import RELEASE, Bench, Peer
from problems import Problem, make
from sklearn.model_selection import KFold

from pyfastsub import PCR, PLS, Lasso, Ridge

SHAPES = {"small": (263, 19), "tall": (10_000, 200), "wide": (200, 5_000), "large": (100_000, 200)}
ITERATIVE = 0.1
GLMNET = Peer("glmnet", "glmnet.R", ITERATIVE)
R_PLS = Peer("pls", "pls.R")
SCIKIT_LEARN = Peer("scikit-learn", "scikit_learn.py")
METHODS = {
    "lasso": (
        Lasso,
        [
            Peer("scikit-learn", "scikit_learn.py", ITERATIVE),
            GLMNET,
            Peer("adelie", "adelie.py", ITERATIVE),
        ],
    ),
    "ridge": (Ridge, [SCIKIT_LEARN, GLMNET]),
    "pls": (PLS, [Peer("ikpls", "ikpls.py"), R_PLS, SCIKIT_LEARN]),
    "pcr": (PCR, [R_PLS, SCIKIT_LEARN]),
}


def grid_for(method: str, problem: Problem) -> Any:
    X, y = problem
    if method == "lasso":
        top = np.abs((y - y.mean()) @ X / X.std(axis=0)).max() / len(y)
        return top * np.logspace(0, -4 if len(X) > X.shape[1] else -2, 100)
    if method == "ridge":
        return max(X.shape) * np.logspace(3, -3, 100)
    return np.arange(1, min(20, X.shape[1]) + 1)


def cross_validated_error(estimator: Any, grid: Any, problem: Problem) -> Any:
    return estimator(grid, n_jobs=1).fit(*problem).path_["cv_mse"].to_numpy()


def default_folds(n_rows: int) -> Any:
    """The fold of each row under `cv=10`."""
    folds = np.empty(n_rows)
    for fold, (_, test) in enumerate(KFold(10, shuffle=True, random_state=0).split(folds)):
        folds[test] = fold
    return folds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--family", choices=["ar", "half", "factor", "noise"], default="ar")
    bench, options = Bench.from_command_line(parser)
    leads: dict[str, list[float]] = {}
    for method in options.methods:
        estimator, peers = METHODS[method]
        for shape in options.shapes:
            n, p = SHAPES[shape]
            X, y = problem = make(options.family, p, options.seed, n)
            grid = grid_for(method, problem)
            inputs = {"X": X, "y": y, "folds": default_folds(n), "grid": grid}
            ours = partial(cross_validated_error, estimator, grid, problem)
            # 0.1.0 gives folds of unequal sizes the same weight.
            release = replace(RELEASE, rtol=1e-2 if n % 10 else 1e-6)
            ratios = bench.race(f"{method}, {n} x {p}", ours, [*peers, release], method, inputs)
            if release.name in ratios:
                leads.setdefault(f"{method} against 0.1.0", []).append(ratios.pop(release.name))
            if ratios:
                leads.setdefault(f"{method} against the fastest", []).append(min(ratios.values()))
    bench.finish(leads)


if __name__ == "__main__":
    main()
