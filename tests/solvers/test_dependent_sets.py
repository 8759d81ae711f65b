"""Branch and bound takes full sets of dummies, copies and totals as they are, and loses nothing."""

import numpy as np
import pytest
from cases import METHODS
from numpy.testing import assert_allclose

from pyfastsub import BestSubset, _core
from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._solvers.candidates import Candidates
from pyfastsub._solvers.subsets import SubsetProblem, keep_alive


def dependent_columns(rng, p, n):
    """Sets that share a common factor, and now and then a column."""
    common, columns = rng.normal(size=n) * rng.choice([0, 1, 3]), []
    while len(columns) < p:
        kind, k = rng.choice(["dummies", "total", "copy", "alone"]), rng.integers(2, 7)
        fresh = rng.normal(size=(k, n)) + common
        if kind == "dummies":
            codes = np.argmax(fresh + np.outer(rng.normal(size=k), common + 1) / 2, axis=0)
            columns += [1.0 * (codes == level) for level in np.unique(codes)]
        elif kind == "total":
            columns += [*fresh, rng.choice([-3, 0.05, 1, 2], k) @ fresh]
        elif kind == "copy" and columns:
            columns.append(-2 * columns[rng.integers(len(columns))])
        else:
            columns.append(fresh[0])
    X = np.column_stack(columns[:p])[:, rng.permutation(p)]
    X = X[:, X.std(axis=0) > 0]
    effects = rng.normal(size=X.shape[1]) * (rng.random(X.shape[1]) < rng.random())
    return X, X / X.std(axis=0) @ effects + rng.choice([0.1, 1, 5]) * rng.normal(size=n)


def best_losses(X, y, exhaustive, n_best):
    """By the core alone, with no good models to start from that could hide a loss."""
    terms = [(j,) for j in range(X.shape[1])]
    none = [()] * len(terms)
    candidates = Candidates(list(zip(range(len(terms)))), terms, none, none, [], [])
    problem = SubsetProblem(QRSummary.from_rows(np.c_[X, y]), candidates)
    largest = problem.largest_size(None)
    incumbents = _core.Incumbents(n_best, np.full(largest + 1, np.inf), None, [])
    whole = problem.whole(largest)
    _core.search(problem.core, exhaustive, incumbents, whole, 1, np.inf, np.inf, keep_alive)
    return [(model.size, model.loss) for model in incumbents.models()]


@pytest.mark.parametrize("seed", range(40))
def test_the_kernel_finds_what_the_walk_does(seed, instruction_set):
    rng = np.random.default_rng(seed)
    X, y = dependent_columns(rng, rng.integers(8, 21), rng.choice([30, 60, 400]))
    n_best = rng.choice([1, 1, 4])
    assert_allclose(best_losses(X, y, False, n_best), best_losses(X, y, True, n_best), rtol=1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_ties_fall_alike_under_both_methods(seed):
    rng = np.random.default_rng([1, seed])
    X, y = dependent_columns(rng, rng.integers(12, 23), 100)
    options = [{}, {"include": [0, 1]}, {"terms": {"pair": [2, 3]}}][seed % 3]
    bound, exhaustive = (BestSubset(method=m, **options).fit(X, y).path_ for m in METHODS)
    assert bound.optimal.all()
    assert bound.terms.equals(exhaustive.terms)


def test_ten_full_sets_of_dummies_are_proven_at_every_size():
    rng = np.random.default_rng(0)
    X = np.c_[np.eye(4)[rng.integers(0, 4, (500, 10))].reshape(500, 40), rng.normal(size=(500, 20))]
    y = X @ (rng.normal(size=60) * (rng.random(60) < 0.3)) + rng.normal(size=500)
    path = BestSubset().fit(X, y).path_
    without_baselines = BestSubset(exclude=range(0, 40, 4)).fit(X, y).path_
    assert path.optimal.all()
    assert (path.rss <= without_baselines.rss * (1 + 1e-10)).all()
    assert path.rss.iloc[-1] == pytest.approx(without_baselines.rss.iloc[-1])


@pytest.mark.parametrize("seed", range(60))
def test_the_first_of_a_span_wins_though_rounding_favours_another(seed):
    rng = np.random.default_rng(seed)
    X = np.eye(4)[rng.integers(0, 4, (100, 3))].reshape(100, 12)
    y = X @ rng.normal(size=12) + 1e-5 * rng.normal(size=100)
    for method in METHODS:
        model = BestSubset(method=method, all_sizes=bool(seed % 2)).fit(X, y)
        assert model.optimal_
        assert model.get_support().tolist() == [True, True, True, False] * 3
