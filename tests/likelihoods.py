"""Logistic and Poisson problems, and a brute force that shares no code with the core."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.optimize import linprog
from scipy.special import expit

KINDS = ("plain", "rare", "strong", "leverage", "collinear", "factors", "few rows")
THEIR_FAMILIES = {"binomial": sm.families.Binomial(), "poisson": sm.families.Poisson()}


def draw(family, kind, seed, p=6):
    """A table, y, weights and an offset."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    n = 3 * p if kind == "few rows" else int(rng.choice([10, 30]) * p)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1)) * rng.uniform(0, 1.5)
    if kind == "leverage":
        X = rng.standard_t(1.5, (n, p))
    if kind == "collinear":
        X[:, 1] = X[:, 0] + 10 ** rng.uniform(-5, -1) * X[:, 1]
        X[:, 4] = X[:, 2] + X[:, 3]
    signal = X.clip(-3, 3) @ (rng.standard_normal(p) * (rng.random(p) < 0.5) + 0.05)
    signal *= (6 if kind == "strong" else 1.5) / signal.std() / (1 + (family == "poisson"))
    table = pd.DataFrame(X).add_prefix("x")
    for name in ["x0", "x1", "x2"] * (kind == "factors"):
        levels = rng.choice(4, n, p=[0.5, 0.3, 0.15, 0.05])
        table[name] = np.array(list("abcd"))[rng.permutation(4)][levels]
        signal += rng.standard_normal(4)[levels]
    offset = rng.normal(0, 0.5, n) * (seed % 3 == 1)
    weights = rng.integers(1, 5, n) * 1.0 if seed % 3 == 2 else np.ones(n)
    predictor = signal + offset - 3.5 * (kind == "rare")
    if family == "binomial":
        y = rng.binomial(weights.astype(int), expit(predictor)) / weights
    else:
        y = rng.poisson(np.exp(predictor.clip(max=9))) * 1.0
    y[:2] = 0, 1
    return table, y, weights, offset


def separated_rows(family, X, y):
    """By a linear program, those that some direction fits ever better at no cost to the others."""
    side = np.where(y == 0, -1, (y == 1) * (family == "binomial"))
    (n, p), edge = X.shape, side != 0
    found = linprog(
        np.r_[np.zeros(p), -np.ones(edge.sum())],
        np.c_[-side[edge, None] * X[edge], np.eye(edge.sum())],
        np.zeros(edge.sum()),
        np.c_[X[~edge], np.zeros((n - edge.sum(), edge.sum()))],
        np.zeros(n - edge.sum()),
        [(None, None)] * p + [(0, 1)] * edge.sum(),
    )
    edge[edge] = found.x[p:] > 0.5
    return edge


def basis_of(X):
    vectors, values, _ = np.linalg.svd(X, full_matrices=False)
    return vectors[:, values > 1e-10 * values.max(initial=0)] * np.sqrt(len(X))


def least_deviance(family, X, y, weights, offset):
    """The rank, the infimum of the deviance, and whether it is only approached."""
    X = basis_of(X)
    kept = ~separated_rows(family, X, y)
    if not kept.any():
        return X.shape[1], 0.0, True
    given = {"offset": offset[kept], "var_weights": weights[kept]}
    with warnings.catch_warnings(action="ignore"):
        model = sm.GLM(y[kept], basis_of(X[kept]), THEIR_FAMILIES[family], **given)
        return X.shape[1], model.fit(tol=1e-11).deviance, not kept.all()


def columns_of(table, terms):
    blocks = [pd.get_dummies(table[[term]]).to_numpy(float) for term in terms]
    return np.hstack([np.ones((len(table), 1)), *blocks])


def all_models(family, table, *data):
    """By terms: size, deviance and separated. A set with a term that adds nothing is left out."""
    fits = {}
    for count in range(table.shape[1] + 1):
        for terms in combinations(table.columns, count):
            rank, *rest = least_deviance(family, columns_of(table, terms), *data)
            fits[terms] = rank - 1, *rest
    return {
        terms: fit
        for terms, fit in fits.items()
        if not terms
        or all(fits[fewer][0] < fit[0] for fewer in combinations(terms, len(terms) - 1))
    }
