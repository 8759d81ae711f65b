"""Slow, plain answers that share no code with the library."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from math import factorial

import numpy as np

RANK_TOLERANCE = Fraction(1, 10**12)


def _exact_cross_products(X, y, weights, fit_intercept):
    data = np.vectorize(Fraction, otypes=[object])(np.column_stack([X, y]))
    w = np.array([Fraction(v) for v in (np.ones(len(y)) if weights is None else weights)])
    if fit_intercept:
        data = data - (w @ data) / w.sum()
    return (data.T * w) @ data


def exact_rss(X, y, weights=None, fit_intercept=True):
    """{columns: RSS} of every subset that passes the rank rule, in rational arithmetic."""
    gram = _exact_cross_products(X, y, weights, fit_intercept)
    found = {}

    def visit(columns, swept):
        found[columns] = float(swept[-1, -1])
        for j in range(columns[-1] + 1 if columns else 0, len(gram) - 1):
            pivot = swept[j, j]
            if pivot == 0:
                continue
            child = swept - np.outer(swept[j], swept[j] / pivot)
            child[j, :] = child[:, j] = swept[j] / pivot
            child[j, j] = -1 / pivot
            # A swept column's diagonal entry is -1 over its squared distance from the others.
            if all(-child[i, i] * gram[i, i] * RANK_TOLERANCE**2 < 1 for i in (*columns, j)):
                visit((*columns, j), child)

    visit((), gram)
    return found


def centred(X, y, weights=None, fit_intercept=True):
    """The weighted and centred [X y]."""
    data = np.column_stack([X, y]).astype(float)
    w = np.ones(len(data)) if weights is None else np.asarray(weights, dtype=float)
    for _ in range(2 * fit_intercept):
        data = data - w @ data / w.sum()
    return data * np.sqrt(w)[:, None]


def qr_rss(X, y, weights=None, fit_intercept=True, max_size=None):
    """{columns: RSS} of every subset that passes the rank rule, each by a QR of its own."""
    data = centred(X, y, weights, fit_intercept)
    p, norms = data.shape[1] - 1, np.linalg.norm(data, axis=0)
    n_free_rows = (len(y) if weights is None else np.count_nonzero(weights)) - fit_intercept
    root = np.linalg.qr(data / np.where(norms > 0, norms, 1), mode="r")
    root = np.vstack([root, np.zeros(p + 1)])
    found = {(): norms[-1] ** 2}
    for size in range(1, min(p, n_free_rows, p if max_size is None else max_size) + 1):
        subsets = np.array(list(combinations(range(p), size)))
        chosen = np.column_stack([subsets, np.full(len(subsets), p)])
        r = np.linalg.qr(root.T[chosen].transpose(0, 2, 1), mode="r")
        ok = np.abs(np.diagonal(r, axis1=1, axis2=2)[:, :-1]).min(axis=1) > 1e-12
        ok[ok] = np.linalg.norm(np.linalg.inv(r[ok, :-1, :-1]), axis=2).max(axis=1) < 1e12
        rss = (r[ok, -1, -1] * norms[-1]) ** 2
        found.update(zip(map(tuple, subsets[ok].tolist()), rss.tolist(), strict=True))
    return found


def drop_search(X, y):
    """The least RSS of each size by leaps and bounds, with a fresh QR at every node."""
    data = centred(X, y)
    norms = np.linalg.norm(data, axis=0)
    root, p = np.linalg.qr(data / norms, mode="r"), X.shape[1]
    best = np.full(p + 1, np.inf)

    def visit(columns, n_fixed):
        r = np.linalg.qr(root[:, [*columns, p]], mode="r")
        tails = np.cumsum(r[::-1, -1] ** 2)[::-1]  # the RSS of each leading set of columns
        independent = np.cumprod([1, *(np.abs(r.diagonal()[:-1]) > 1e-12)]).astype(bool)
        sizes = np.flatnonzero(independent)
        best[sizes] = np.minimum(best[sizes], tails[sizes])
        for position in reversed(range(n_fixed, len(columns) - 1)):
            if independent[position] and tails[-1] < best[position + 1 : len(columns)].max():
                visit(columns[:position] + columns[position + 1 :], position)

    # Forward selection's order, because the strongest columns first make the bound bite.
    order, residuals = [], root.copy()
    for _ in range(p):
        squares = np.maximum((residuals[:, :p] ** 2).sum(axis=0), 1e-20)
        gains = (residuals[:, p] @ residuals[:, :p]) ** 2 / squares
        gains[order] = -1
        order.append(int(gains.argmax()))
        pivot = residuals[:, order[-1]]
        residuals = residuals - np.outer(pivot, pivot @ residuals) / squares[order[-1]]
    visit(order, 0)
    return best[np.isfinite(best)] * norms[-1] ** 2


@dataclass
class Rules:
    """Which sets of columns are models."""

    groups: tuple = ()
    needs: tuple = ()  # (column, the columns that it needs)
    include: tuple = ()
    exclude: tuple = ()

    def allow(self, columns):
        chosen = set(columns)
        return (
            chosen.issuperset(self.include)
            and chosen.isdisjoint(self.exclude)
            and all(chosen.issuperset(group) or chosen.isdisjoint(group) for group in self.groups)
            and all(chosen.issuperset(needed) for column, needed in self.needs if column in chosen)
        )

    def filter(self, rss):
        return {columns: value for columns, value in rss.items() if self.allow(columns)}


def ranked(rss, n_best=1):
    """[(size, rank, RSS)] for the best of each size."""
    by_size = {}
    for columns, value in rss.items():
        by_size.setdefault(len(columns), []).append(value)
    return [
        (size, rank, value)
        for size in sorted(by_size)
        for rank, value in enumerate(sorted(by_size[size])[:n_best], start=1)
    ]


def refit(X, y, columns, weights=None, fit_intercept=True):
    """(coefficients on all of X's columns, intercept) by plain least squares on these."""
    X, columns = np.asarray(X, dtype=float), list(columns)
    data, coef = centred(X, y, weights, fit_intercept), np.zeros(X.shape[1])
    if columns:
        coef[columns] = np.linalg.lstsq(data[:, columns], data[:, -1], rcond=None)[0]
    return coef, np.average(y - X @ coef, weights=weights) if fit_intercept else 0.0


def residual_ss(X, y, columns):
    coef, intercept = refit(X, y, columns)
    return float(((y - X @ coef - intercept) ** 2).sum())


def shapley(value, players, always=()):
    """Each player's mean gain in value(set of players) over all orders."""
    n = len(players)
    return [
        sum(
            factorial(k)
            * factorial(n - k - 1)
            / factorial(n)
            * (value((*always, *before, player)) - value((*always, *before)))
            for k in range(n)
            for before in combinations([other for other in players if other != player], k)
        )
        for player in players
    ]
