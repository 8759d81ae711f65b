"""The Python side of a peer's process. It needs NumPy alone."""

import importlib
import importlib.util
import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

ABSENT = 3  # the exit status of a peer that is not installed


def require(module: str) -> Any:
    if importlib.util.find_spec(module.partition(".")[0]) is None:
        sys.exit(ABSENT)
    return importlib.import_module(module)


def best_time(
    work: Callable[[], Any], clock: Callable[[], float] = time.process_time, budget: float = 1.0
) -> tuple[float, Any]:
    """The least time of as many runs as start within the budget, and the answer."""
    times: list[float] = []
    while not times or sum(times) < budget:
        start = clock()
        answer = work()
        times.append(clock() - start)
    return min(times), answer


def serve(*tasks: Callable[..., Any]) -> None:
    """Runs the task that the command line names, and prints its seconds and its answer.

    A task may return a function that gives the answer, which is then not timed.
    """
    name, folder, budget = sys.argv[1:]
    task = next(task for task in tasks if task.__name__ == name)
    inputs = {path.name: _read(path) for path in Path(folder).iterdir()}
    seconds, answer = best_time(lambda: task(**inputs), budget=float(budget))
    answer = answer() if callable(answer) else answer
    print(json.dumps([seconds, *np.ravel(answer).tolist()]))


def penalised_rss(model: Any, n_rows: int) -> Any:
    """exp(BIC / n) of a fitted BestSubset's choice, up to a factor that all models share."""
    chosen = model.path_.iloc[model.chosen_row_]
    return np.array([chosen["rss"] * n_rows ** (chosen["size"] / n_rows)])


def cross_validate(predict: Callable[[Any, Any, Any], Any], X: Any, y: Any, folds: Any) -> Any:
    """The mean error of each column of `predict(X_train, y_train, X_test)`, after a fit to all."""
    predict(*next(_standardised(X, y, [np.arange(len(y)) >= 0]))[:2], X[:1])
    masks = [folds != fold for fold in np.unique(folds)]
    errors = [
        np.sum((predict(X_train, y_train, X_test) - y_test[:, None]) ** 2, axis=0)
        for X_train, y_train, X_test, y_test in _standardised(X, y, masks)
    ]
    return np.sum(errors, axis=0) / len(y)


def _standardised(X: Any, y: Any, masks: list[Any]) -> Iterator[tuple[Any, Any, Any, Any]]:
    for train in masks:
        X_train, y_mean = X[train], y[train].mean()
        mean = X_train.mean(axis=0)
        X_train -= mean
        sd = np.sqrt(np.einsum("ij,ij->j", X_train, X_train) / len(X_train))
        X_train /= sd
        yield X_train, y[train] - y_mean, (X[~train] - mean) / sd, y[~train] - y_mean


def _read(path: Path) -> Any:
    """A file holds doubles: the number of axes, their lengths, and the values row by row."""
    values = np.fromfile(path)
    start = 1 + int(values[0])
    return values[start:].reshape(values[1:start].astype(int)).copy()
