"""abess, a heuristic, asked for each size in turn."""

from typing import Any

from peers.serve import require, serve

abess = require("abess")


def every_size(X: Any, y: Any) -> list[float]:
    fits = (abess.LinearRegression(support_size=k).fit(X, y) for k in range(1, X.shape[1] + 1))
    return [float(((y - fit.predict(X)) ** 2).sum()) for fit in fits]


serve(every_size)
