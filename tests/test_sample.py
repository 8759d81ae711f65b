import tracemalloc

import numpy as np
import pytest
from datasets import correlated
from numpy.testing import assert_allclose

from pyfastsub import OLS, Ridge
from pyfastsub._design import read_training_data


@pytest.mark.parametrize("correlation", [0.5, 0.99999])
@pytest.mark.parametrize("shape", [(100_000, 6), (12_000, 90)])
def test_many_blocks_give_the_least_squares_fit(shape, correlation):
    X, y = correlated(*shape, correlation)
    weights = 1.0 + np.arange(len(y)) % 3
    rows = np.c_[X, np.ones(len(y)), y] * np.sqrt(weights)[:, None]
    expected, rss, *_ = np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=None)
    model = OLS().fit(X, y, weights)
    assert_allclose(model.coef_, expected[:-1], atol=1e-10 * np.abs(expected).max())
    assert_allclose(model.rss_, rss[0], rtol=1e-12)
    through_folds = Ridge([1, 0], cv=2).fit(X, y, weights).at(alpha=0)
    assert_allclose(through_folds.coef_, model.coef_, atol=1e-9 * np.abs(expected).max())


def test_taken_rows_keep_their_counts_when_they_are_coded_anew():
    X = np.array([["a"], ["a"], ["b"], ["c"], ["b"]])
    rows = read_training_data(X, np.arange(5), [0, 1, 2, 1, 1])[1]
    taken = rows.take(np.array([2, 0, 1]), np.array([1, 2, 3])).relearn(np.array([1, 2]))
    assert (taken.n_given, taken.kept, taken.weights.tolist()) == (3, None, [1, 2, 6])
    assert_allclose(taken.block(slice(None)), [[0.75, 0, 3], [0, 0, 1], [1, 0, 2]])


def test_tall_rows_are_never_copied_whole():
    X, y = correlated(200_000, 20)
    X = X.astype(np.float32)
    tracemalloc.start()
    OLS(n_jobs=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
