import tracemalloc

import numpy as np
import pytest
from datasets import correlated
from numpy.testing import assert_allclose

from pyfastsub import OLS, Ridge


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


def test_tall_rows_are_never_copied_whole():
    X, y = correlated(200_000, 20)
    X = X.astype(np.float32)
    tracemalloc.start()
    OLS(n_jobs=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
