"""Seeded regression problems, and what the subset tests share."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from oracles import Rules, ranked

METHODS = ("bound", "exhaustive")


def correlated(rng, n, p):
    """Columns with common factors of random strength, and some effects of random size."""
    X = rng.standard_normal((n, p))
    X += rng.uniform(0, 3) * rng.standard_normal((n, 2)) @ rng.standard_normal((2, p))
    coef = rng.standard_normal(p) * (rng.random(p) < rng.uniform(0.1, 1))
    return X, X @ coef + 10 ** rng.uniform(-1, 1) * rng.standard_normal(n)


def random_terms(rng, p):
    """(options for an estimator, the same as Rules): random groups, include and exclude."""
    shuffled, groups = rng.permutation(p).tolist(), []
    for _ in range(rng.integers(0, 4)):
        width = int(rng.integers(2, 4))
        if len(shuffled) > width:
            groups.append([shuffled.pop() for _ in range(width)])
    terms = {f"g{i}": group for i, group in enumerate(groups)} | {f"x{j}": [j] for j in shuffled}
    names = rng.permutation(list(terms)).tolist()
    include = [names.pop() for _ in range(rng.integers(0, 2))]
    exclude = [names.pop() for _ in range(rng.integers(0, 2)) if len(names) > 1]
    options = {
        "terms": {f"g{i}": [f"x{j}" for j in group] for i, group in enumerate(groups)} or None,
        "include": include,
        "exclude": exclude,
    }
    forced = ([j for name in chosen for j in terms[name]] for chosen in (include, exclude))
    return options, Rules(groups, (), *forced)


def with_products(rng, n, n_variables):
    """(table, formula, design matrix, Rules) for some variables and all their products."""
    table = pd.DataFrame(rng.standard_normal((n, n_variables)) + 0.5).add_prefix("v")
    pairs = [(i, j) for i in range(n_variables) for j in range(i + 1, n_variables)]
    values = table.to_numpy()
    design = np.column_stack([values, *(values[:, i] * values[:, j] for i, j in pairs)])
    formula = " + ".join([*table, *(f"v{i}:v{j}" for i, j in pairs)])
    return table, formula, design, Rules(needs=tuple(enumerate(pairs, start=n_variables)))


def row_columns(model):
    """The design columns in each row of the path, from its terms' names."""
    columns = {term.name: term.columns for term in model._fit.design.terms}
    return [tuple(sorted(j for name in row for j in columns[name])) for row in model.path_.terms]


def assert_path_is_best(model, rss, n_best=1, rtol=1e-9, atol=0.0):
    """The path has the oracle's best RSS at each size and rank, on models that really have it."""
    expected = ranked(rss, n_best)
    path = model.path_
    assert list(zip(path["size"], path["rank"], strict=True)) == [row[:2] for row in expected]
    assert_allclose(path.rss, [row[2] for row in expected], rtol=rtol, atol=atol)
    columns = row_columns(model)
    assert len(set(columns)) == len(columns)
    assert_allclose(path.rss, [rss[row] for row in columns], rtol=rtol, atol=atol)
    assert path.optimal.all()
