"""Stepwise paths equal a plain loop over refits."""

import numpy as np
import pytest
from cases import correlated, random_terms, row_columns, with_products
from numpy.testing import assert_allclose
from oracles import qr_rss

from pyfastsub import BackwardStepwise, ForwardStepwise

BOTH = pytest.mark.parametrize("selector", [ForwardStepwise, BackwardStepwise])


def greedy_path(rss, terms, n, forward, per_column=2):
    """Each step toggles the term that leaves the lowest score. `rss` has the models that exist."""
    path = [(min if forward else max)(rss, key=len)]
    while True:
        current = set(path[-1])
        steps = [current ^ set(term) for term in terms if current.isdisjoint(term) == forward]
        steps = [step for step in (tuple(sorted(step)) for step in steps) if step in rss]
        if not steps:
            return path if forward else path[::-1]
        path.append(min(steps, key=lambda step: n * np.log(rss[step]) + per_column * len(step)))


def term_columns(model):
    return [term.columns for term in model._fit.design.terms]


@BOTH
@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize(("criterion", "price"), [("aic", 2), ("bic", np.log(30)), ("cv", 2)])
def test_equals_a_loop_over_refits(selector, seed, criterion, price):
    rng = np.random.default_rng(seed)
    X, y = correlated(rng, 30, 11)
    options, rules = random_terms(rng, 11)
    weights = rng.uniform(0.2, 2, 30)
    rss = rules.filter(qr_rss(X, y, weights))
    model = selector(criterion, **options).fit(X, y, weights)
    expected = greedy_path(rss, term_columns(model), 30, selector is ForwardStepwise, price)
    assert row_columns(model) == expected
    assert_allclose(model.path_.rss, [rss[row] for row in expected], rtol=1e-10)


@BOTH
def test_keeps_to_the_hierarchy(selector):
    rng = np.random.default_rng(0)
    table, formula, design, rules = with_products(rng, 40, 4)
    y = 3 * design[:, 8] + rng.standard_normal(40)
    model = selector(formula=formula).fit(table, y)
    rss = rules.filter(qr_rss(design, y))
    assert row_columns(model) == greedy_path(
        rss, term_columns(model), 40, selector is ForwardStepwise
    )


@BOTH
@pytest.mark.parametrize("seed", range(10))
def test_swaps_leave_no_exchange_that_helps(selector, seed):
    rng = np.random.default_rng([seed, 1])
    X, y = correlated(rng, 16, 12)
    X[:, 7] = X[:, 2] + [1e-7, 0.1][seed % 2] * rng.standard_normal(16)
    options, rules = random_terms(rng, 12)
    rss = rules.filter(qr_rss(X, y))
    model = selector(swaps=True, **options).fit(X, y)
    terms = list(map(set, term_columns(model)))
    for row in row_columns(model):
        swaps = [
            tuple(sorted(set(row) - leaving | entering))
            for leaving in terms
            for entering in terms
            if leaving <= set(row) and len(entering - set(row)) == len(leaving)
        ]
        assert all(rss[swap] >= rss[row] * (1 - 1e-6) for swap in swaps if swap in rss)


@BOTH
def test_dependent_columns_never_meet(selector):
    X, y = correlated(np.random.default_rng(2), 30, 8)
    X[:, 4], X[:, 6], X[:, 7] = X[:, 1], X[:, 0] + X[:, 2], 3.0
    rss, model = qr_rss(X, y), selector(swaps=True).fit(X, y)
    assert list(model.path_["size"]) == list(range(6))
    assert_allclose(model.path_.rss, [rss[row] for row in row_columns(model)])


def test_wide_data():
    X, y = correlated(np.random.default_rng(3), 6, 8)
    model = ForwardStepwise().fit(X, y)
    assert row_columns(model) == greedy_path(qr_rss(X, y, max_size=4), term_columns(model), 6, True)
    assert model.ols().df_residual_ == 5 - len(model.selected_)
    with pytest.raises(ValueError, match=r"more rows than columns\. Use ForwardStepwise"):
        BackwardStepwise().fit(X, y)
