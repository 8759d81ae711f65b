"""The folds of wide PLS, solved together, against a refit on each fold's rows."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from datasets import correlated
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

from pyfastsub import PLS, _core
from pyfastsub._estimators import projection

N, COUNTS = 39, [0, 1, 4, 38]
X, y = correlated(N, 603, 0.8)
WEIGHTS = 1.0 + np.arange(N) ** 2


def changed(rows, columns, value):
    other = X.copy()
    other[rows, columns] = value
    return other


FACTOR = pd.DataFrame(X).assign(town=["Bern"] + ["Oslo", "Rome"] * 19)
CASES = {  # X, y, settings, and whether the folds can be solved together
    "plain": (X, y, {}, True),
    "unscaled": (X, y, {"standardize": False}, True),
    "no intercept": (X, y, {"fit_intercept": False}, True),
    "constant in a fold": (changed(slice(1, None), slice(50), 0.1), y, {}, True),
    "constant": (changed(slice(None), slice(50), 0.1), y, {}, True),
    "outlier in X": (changed(0, 7, 1e9), y, {}, False),
    "outlier in y": (X, np.r_[1e9, y[1:]], {}, False),
    "equal rows": (changed(5, slice(None), X[20]), y, {}, False),
    "unequal scales": (X * np.r_[1e9, np.ones(602)], y, {"standardize": False}, False),
    "gaps": (changed(slice(9), 3, np.nan), y, {"missing": "fill"}, False),
    "rare level": (FACTOR, y, {}, False),
    "included": (X, y, {"include": [2]}, False),
}


@pytest.mark.filterwarnings("ignore::pyfastsub.UnseenLevelWarning")
@pytest.mark.parametrize(("X", "y", "settings", "is_shared"), CASES.values(), ids=CASES)
def test_equals_a_refit_on_each_fold(X, y, settings, is_shared, monkeypatch):
    results, solve = [], projection.cross_validate_pls
    monkeypatch.setattr(
        projection, "cross_validate_pls", lambda *a: results.append(solve(*a)) or results[-1]
    )
    cv = KFold(13 if is_shared else 3)
    model = PLS(COUNTS, cv=cv, **settings).fit(X, y, WEIGHTS)
    assert (results[0] is not None) == is_shared
    errors = np.empty((len(COUNTS), N))
    for train, test in cv.split(X):
        refit = PLS(COUNTS[-1], **settings).fit(X.take(train, axis=0), y[train], WEIGHTS[train])
        for row, count in zip(errors, COUNTS, strict=True):
            fewer = refit.at(n_components=min(count, refit.n_components_))
            row[test] = fewer.predict(X.take(test, axis=0)) - y[test]
    assert_allclose(model.path_.cv_mse, np.average(errors**2, 1, WEIGHTS), rtol=1e-9)


def test_dask_gives_the_same():
    lazy = PLS(COUNTS, cv=3).fit(da.from_array(X, (20, -1)), y)
    assert_allclose(lazy.path_, PLS(COUNTS, cv=3).fit(X, y).path_, atol=1e-9)


@pytest.mark.parametrize(("n", "p", "count"), [(1, 1, 1), (7, 533, 6), (8, 256, 10)])
def test_the_products(n, p, count, instruction_set):
    rng = np.random.default_rng(0)
    rows, squares, vectors = rng.random((n, p + 1)), rng.random((count, p)), rng.random((count, n))
    expected = (vectors @ rows[:, :-1] * squares) @ rows[:, :-1].T
    assert_allclose(_core.row_kernel_products(rows, squares, vectors), expected, rtol=1e-13)
