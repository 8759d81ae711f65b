"""abess, a heuristic, asked for each size in turn."""

from typing import Any

from peers.serve import require, serve

abess = require("abess")


def every_size(X: Any, y: Any, sizes: Any) -> list[float]:
    X = X[:, X.min(axis=0) < X.max(axis=0)]  # abess refuses a constant column
    fits = (abess.LinearRegression(support_size=int(size)).fit(X, y) for size in sizes)
    return [float(((y - fit.predict(X)) ** 2).sum()) for fit in fits]


serve(every_size)
