"""The search finds what brute force finds, by either method and on any hardware."""

import numpy as np
import pytest
from cases import METHODS, assert_path_is_best, correlated, random_terms, row_columns, with_products
from numpy.testing import assert_allclose, assert_array_equal
from oracles import qr_rss, refit

from pyfastsub import BestSubset, _core
from pyfastsub._selection.criteria import CRITERIA


@pytest.mark.parametrize("seed", range(40))
def test_equals_brute_force_under_random_options(seed, instruction_set):
    rng = np.random.default_rng(seed)
    p = int(rng.integers(1, 15))
    X, y = correlated(rng, int(rng.integers(p + 3, 5 * p + 10)), p)
    options, rules = random_terms(rng, p)
    weights = rng.uniform(0.1, 3, len(y)) if rng.random() < 0.5 else None
    fit_intercept, n_best = bool(rng.random() < 0.7), int(rng.choice([1, 1, 2, 5]))
    max_size = int(rng.integers(len(rules.include), p + 1)) if rng.random() < 0.3 else None
    rss = rules.filter(qr_rss(X, y, weights, fit_intercept, max_size))
    for method in METHODS:
        model = BestSubset(
            method=method, n_best=n_best, max_size=max_size, fit_intercept=fit_intercept, **options
        ).fit(X, y, weights)
        assert_path_is_best(model, rss, n_best)
        for row, columns in enumerate(row_columns(model)):
            coef, intercept = refit(X, y, columns, weights, fit_intercept)
            assert_allclose(model.coef_path_[row], coef, rtol=1e-7, atol=1e-9)
            assert model.intercept_path_[row] == pytest.approx(intercept, abs=1e-8)


@pytest.mark.parametrize("seed", range(30))
def test_pruning_loses_nothing_that_enumeration_finds(seed, instruction_set):
    """Several models per size, so that the greedy start cannot hide a bound that is too high."""
    rng = np.random.default_rng([1, seed])
    p = int(rng.integers(18, 25))
    X, y = correlated(rng, int(rng.integers(p + 2, 6 * p)), p)
    options = random_terms(rng, p)[0] if seed % 2 else {}
    bound, exhaustive = (BestSubset(method=m, n_best=4, **options).fit(X, y) for m in METHODS)
    assert bound.path_.equals(exhaustive.path_)


def test_methods_agree_at_thirty_columns():
    X, y = correlated(np.random.default_rng(2), 70, 30)
    bound, exhaustive = (BestSubset(method=m, n_best=2).fit(X, y) for m in METHODS)
    assert bound.path_.equals(exhaustive.path_)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_hierarchy_equals_brute_force(seed, method):
    rng = np.random.default_rng(seed)
    table, formula, design, rules = with_products(rng, 40, 5)
    y = design[:, [6, 12]].sum(axis=1) + rng.standard_normal(40)
    max_size = [None, 4][seed % 2]
    rss = qr_rss(design, y, max_size=max_size)
    model = BestSubset(formula=formula, method=method, n_best=3, max_size=max_size)
    assert_path_is_best(model.fit(table, y), rules.filter(rss), 3)
    assert_path_is_best(model.set_params(hierarchy=False).fit(table, y), rss, 3)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_choice_alone_is_the_choice_among_all_sizes(criterion):
    for seed in range(6):
        X, y = correlated(np.random.default_rng([3, seed]), 60, 28)
        every = BestSubset(criterion, all_sizes=True).fit(X, y)
        alone = BestSubset(criterion, all_sizes=False).fit(X, y)
        assert alone.selected_ == every.selected_
        assert alone.optimal_
        assert (alone.path_.rss_bound <= every.path_.rss * (1 + 1e-12)).all()
        proven = alone.path_.optimal
        assert_array_equal(alone.path_.rss[proven], every.path_.rss[proven])


def test_one_size_alone():
    X, y = correlated(np.random.default_rng(4), 45, 30)
    every = BestSubset().fit(X, y)
    for size in (0, 7, 19, 30):
        alone = BestSubset(size=size, all_sizes=False).fit(X, y)
        assert (alone.selected_, alone.optimal_) == (every.at(size=size).selected_, True)


def test_no_limit_at_128_columns():
    rng = np.random.default_rng(5)
    X = rng.standard_normal((3000, 140))
    X[:, 139] = X[:, 130] + 0.05 * X[:, 139]
    y = X[:, [3, 70]].sum(axis=1) + 20 * (X[:, 139] - X[:, 130]) + 0.1 * rng.standard_normal(3000)
    model = BestSubset("ebic").fit(X, y)
    assert (model.selected_, model.optimal_) == (["x3", "x70", "x130", "x139"], True)


@pytest.mark.parametrize("options", [{}, {"all_sizes": False}, {"tolerance": 0.01}, {"n_best": 3}])
@pytest.mark.parametrize("shape", [(70, 46), (3000, 35)])
def test_answer_is_the_same_on_any_threads_and_instruction_set(shape, options, monkeypatch):
    X, y = correlated(np.random.default_rng(6), *shape)
    X[:, 20] = X[:, 4]
    paths = []
    for name in _core.supported_instruction_sets():
        monkeypatch.setenv("PYFASTSUB_SIMD", name)
        paths += [BestSubset(n_jobs=n, **options).fit(X, y).path_ for n in (1, 2, 5)]
    for path in paths[1:]:
        assert path.equals(paths[0])  # to the last bit, so that no tie can fall differently


def test_unknown_instruction_set_is_named(monkeypatch):
    monkeypatch.setenv("PYFASTSUB_SIMD", "mmx")
    with pytest.raises(ValueError, match="PYFASTSUB_SIMD is 'mmx'"):
        BestSubset().fit(*correlated(np.random.default_rng(0), 20, 4))


@pytest.mark.parametrize("tolerance", [0.001, 0.05])
@pytest.mark.parametrize("seed", range(5))
def test_tolerance_holds_and_is_not_called_optimal(seed, tolerance):
    X, y = correlated(np.random.default_rng([7, seed]), 42, 36)
    exact, loose = BestSubset().fit(X, y).path_, BestSubset(tolerance=tolerance).fit(X, y).path_
    assert (loose.rss <= exact.rss * (1 + tolerance + 1e-9)).all()
    assert (loose.rss_bound <= exact.rss * (1 + 1e-12)).all()
    assert (loose.rss_bound * (1 + tolerance + 1e-9) >= loose.rss).all()
    assert_array_equal(loose.rss[loose.optimal], exact.rss[loose.optimal])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(12, 70, 3), (25, 300, 2), (7, 15, None), (30, 40, 1)])
def test_wide_data_equals_brute_force(shape, method, instruction_set):
    n, p, max_size = shape
    rng = np.random.default_rng(shape[:2])
    X, y = correlated(rng, n, p)
    X[:, 5], X[:, 9] = X[:, 2], X[:, 0] - X[:, 1]
    options, rules = random_terms(rng, p)
    rules.include = options["include"] = ()
    rss = rules.filter(qr_rss(X, y, max_size=max_size))
    model = BestSubset(method=method, max_size=max_size, n_best=2, **options).fit(X, y)
    assert_path_is_best(model, rss, 2, rtol=1e-7, atol=1e-18 * rss[()])


@pytest.mark.parametrize("shape", [(30, 150, 4), (15, 400, 3), (20, 2500, 2)])
def test_wide_data_shared_among_many_threads(shape):
    n, p, max_size = shape
    for seed in range(3):
        X, y = correlated(np.random.default_rng(seed), n, p)
        one, many = (BestSubset(max_size=max_size, n_best=20, n_jobs=n).fit(X, y) for n in (1, 8))
        assert one.path_.equals(many.path_)


def test_pairs_among_thousands_of_columns():
    rng = np.random.default_rng(8)
    X = rng.standard_normal((30, 5000))
    X[:, 4990] = X[:, 4321] + 0.01 * X[:, 4990]
    y = 100 * (X[:, 4990] - X[:, 4321]) + 0.01 * rng.standard_normal(30)
    assert BestSubset(max_size=2).fit(X, y).selected_ == ["x4321", "x4990"]
