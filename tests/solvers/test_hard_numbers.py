"""The search stays exact on singular, ill-conditioned, tied and all but perfectly fitted data."""

import json
from pathlib import Path

import numpy as np
import pytest
from cases import METHODS, assert_path_is_best, correlated, random_terms, row_columns, with_products
from numpy.testing import assert_allclose
from oracles import drop_search, exact_rss, qr_rss

from pyfastsub import BestSubset

HARD = Path(__file__).parents[1] / "hard"
ANSWERS = json.loads((HARD / "answers.json").read_text())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ANSWERS)
def test_hard_case(name, method, instruction_set):
    case, data = ANSWERS[name], np.loadtxt(HARD / f"{name}.csv", delimiter=",", skiprows=1)
    header = (HARD / f"{name}.csv").read_text().partition("\n")[0].split(",")
    X = data[:, [column.startswith("x") for column in header]]
    weights = data[:, header.index("w")] if case["weights"] else None
    model = BestSubset(method=method).fit(X, data[:, header.index("y")], weights)
    assert list(model.path_["size"]) == list(range(case["max_size"] + 1))
    assert model.path_.optimal.all()
    for expected in case["sizes"]:
        assert list(row_columns(model)[expected["size"]]) == min(expected["subsets"])
        rss = model.path_.rss[expected["size"]]
        assert abs(rss - expected["rss"]) <= case["rtol"] * expected["rss"] + case["atol"]


def spoil(rng, X, y, flaw):
    """Plant a flaw among the columns, and make y depend on it. Returns y and an RSS tolerance."""
    a, b, c, d = rng.permutation(X.shape[1])[:4]
    hidden = rng.standard_normal(len(y))
    if flaw == "duplicate":
        X[:, b] = X[:, a]
    elif flaw == "sum":
        X[:, [a, b]] = X[:, [a, b]].round()
        X[:, c] = X[:, a] + 3 * X[:, b]
        y = y + X[:, c]
    elif flaw == "near-perfect":
        return X[:, [a, b, c]].sum(axis=1) + 1e-9 * (hidden + 0.3 * X[:, d]), 1e-4
    else:
        X[:, b] = X[:, a] + X[:, a].std() / flaw * hidden
        return y + y.std() * hidden, max(1e-9, 3e-14 * flaw)
    return y, 1e-9


FLAWS = ["duplicate", "sum", "near-perfect", 1e1, 1e3, 1e5, 1e6, 1e7, 1e9, 1e11]


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("seed", range(2))
def test_equals_exact_arithmetic(seed, flaw):
    rng = np.random.default_rng([seed, FLAWS.index(flaw)])
    X, y = correlated(rng, 25, 7)
    y, rtol = spoil(rng, X, y, flaw)
    rss = exact_rss(X, y)
    for method in METHODS:
        assert_path_is_best(BestSubset(method=method, n_best=2).fit(X, y), rss, 2, rtol)


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("seed", range(3))
def test_equals_qr_where_the_fast_kernels_run(seed, flaw):
    """With fewer columns than this, the planner finds it cheaper to list every subset."""
    rng = np.random.default_rng([seed, FLAWS.index(flaw), 1])
    X, y = correlated(rng, 40, 16)
    y, rtol = spoil(rng, X, y, flaw)
    options, rules = random_terms(rng, 16) if seed else ({}, None)
    rss = qr_rss(X, y)
    if rules and not rules.filter(rss):
        options["include"] = rules.include = ()
    for method in METHODS:
        model = BestSubset(method=method, n_best=3, **options).fit(X, y)
        assert_path_is_best(model, rules.filter(rss) if rules else rss, 3, rtol)


@pytest.mark.parametrize("flaw", FLAWS)
def test_flaw_among_many_ordinary_columns(flaw):
    rng = np.random.default_rng([FLAWS.index(flaw), 2])
    p = int(rng.integers(24, 31))
    X = rng.standard_normal((100, p))
    y, rtol = spoil(rng, X, X @ 0.8 ** np.arange(p) + 0.05 * rng.standard_normal(100), flaw)
    bound, exhaustive = (BestSubset(method=method).fit(X, y).path_ for method in METHODS)
    assert bound.equals(exhaustive)
    assert_allclose(bound.rss, drop_search(X, y), rtol=rtol)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gap", [1e-3, 1e-7])
def test_hierarchy_with_nearly_equal_variables(gap, method):
    rng = np.random.default_rng(3)
    table, formula, design, rules = with_products(rng, 50, 5)
    table["v3"] = table["v1"] + gap * rng.standard_normal(50)
    values = table.to_numpy()
    design[:, 3] = values[:, 3]
    for column, (i, j) in rules.needs:
        design[:, column] = values[:, i] * values[:, j]
    y = design[:, 7] + rng.standard_normal(50)
    model = BestSubset(formula=formula, method=method, n_best=2).fit(table, y)
    assert_path_is_best(model, rules.filter(qr_rss(design, y)), 2, rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_perfect_fit_takes_the_earliest_columns_without_listing_the_ties(method):
    X = np.random.default_rng(4).standard_normal((200, 50 if method == "bound" else 27))
    model = BestSubset(method=method).fit(X, X[:, [6, 17, 25]].sum(axis=1))
    assert model.selected_ == ["x6", "x17", "x25"]
    assert model.at(size=6).selected_ == ["x0", "x1", "x2", "x6", "x17", "x25"]
    assert (model.path_.rss[3:] == 0).all()
    assert model.path_.optimal.all()


@pytest.mark.parametrize("copies", [1, 3])
def test_saturated_models_tie_and_take_the_earliest_columns(copies):
    X, y = correlated(np.random.default_rng(7), 7, 24)
    X[:, 2] = X[:, 0]
    model = BestSubset(n_best=2).fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert row_columns(model)[-2:] == [(0, 1, 3, 4, 5, 6), (0, 1, 3, 4, 5, 7)]
    assert model.path_.optimal.all()


def test_many_copies_and_full_sets_of_dummies():
    rng = np.random.default_rng(5)
    numbers, levels = rng.standard_normal((300, 8)), rng.integers(0, 3, (300, 3))
    X = np.column_stack([numbers, numbers[:, :4], *(np.eye(3)[codes] for codes in levels.T)])
    y = X[:, [0, 5, 13, 18]].sum(axis=1) + rng.standard_normal(300)
    bound, exhaustive = (BestSubset(method=method).fit(X, y) for method in METHODS)
    assert bound.path_.equals(exhaustive.path_)
    assert bound.path_["size"].max() == 14
    assert bound.dependencies_["x9"] == ["x1"]
    assert bound.dependencies_["x14"] == ["x12", "x13"]
    assert not {"x8", "x9", "x10", "x11"} & {name for row in bound.path_.terms for name in row}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_order_shift_and_scale_change_nothing(seed, method):
    rng = np.random.default_rng([seed, 6])
    X, y = correlated(rng, 60, 18)
    X = (X * 1024).round() / 1024  # so that shifting is exact
    plain = BestSubset(method=method).fit(X, y)
    rows, order = rng.permutation(60), rng.permutation(18)
    moved = (X + rng.integers(-(10**9), 10**9, 18)) * 2.0 ** rng.integers(-400, 400, 18)
    other = BestSubset(method=method).fit(moved[rows][:, order], y[rows] * 1e-30)
    assert [tuple(sorted(order[list(row)])) for row in row_columns(other)] == row_columns(plain)
    assert_allclose(other.path_.rss, plain.path_.rss * 1e-60, rtol=1e-9)
    assert other.chosen_row_ == plain.chosen_row_


@pytest.mark.parametrize("method", METHODS)
def test_runners_up_of_a_nearly_perfect_fit(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 12))
    y = X[:, :3].sum(axis=1) + 1e-6 * rng.normal(size=60)
    path = BestSubset(method=method, n_best=5).fit(X, y).path_
    rss = qr_rss(X, y)
    for size, rows in path.groupby("size"):
        expected = sorted(value for columns, value in rss.items() if len(columns) == size)[:5]
        np.testing.assert_allclose(rows.rss, expected, rtol=1e-6)


@pytest.mark.parametrize("all_sizes", [True, False])
def test_a_perfect_row_that_is_flagged_optimal_has_the_earliest_terms(all_sizes):
    X = np.random.default_rng(0).normal(size=(30, 9))
    path = BestSubset(all_sizes=all_sizes).fit(X, X[:, 6] - X[:, 8]).path_
    perfect = path[path.optimal & (path["size"] >= 2)]
    assert len(perfect) >= (8 if all_sizes else 1)
    for size, terms in zip(perfect["size"], perfect.terms, strict=True):
        earliest = [j for j in range(9) if j not in (6, 8)][: size - 2]
        assert terms == tuple(f"x{j}" for j in sorted([6, 8, *earliest]))
