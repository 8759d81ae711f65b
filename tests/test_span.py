"""Warnings are errors in these tests, so a plain call asserts that there is none."""

import pickle

import dask.array
import numpy as np
import pandas as pd
import pytest
from datasets import correlated
from numpy.testing import assert_allclose

from pyfastsub import OLS, PCR, PLS, BestSubset, Lasso, ModelAverage, OutsideSpanWarning, Ridge
from pyfastsub._design import UnseenLevelWarning


def with_total(n=40):
    X, y = correlated(n, 5)
    return np.c_[X, X[:, 0] + X[:, 1]], y


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("seed", range(25))
def test_warns_for_the_rows_that_would_raise_the_rank(seed, fit_intercept):
    rng = np.random.default_rng(seed)
    n, rank, p = rng.choice([6, 30, 400]), rng.integers(1, 9), rng.choice([10, 40, 300])
    mixture = rng.integers(-2, 3, (rank, p)) * (rng.random(p) < 0.8)
    X = rng.normal(size=(n, rank)) @ mixture + fit_intercept * 1e4 * rng.normal(size=p)
    shares = rng.normal(size=(20, n)) / n**0.5
    inside = (shares + (1 - shares.sum(axis=1, keepdims=True)) / n) @ X
    outside = X[:5] + np.eye(p)[:5]
    is_outside = [np.linalg.matrix_rank(np.r_[mixture, [step]]) > rank for step in np.eye(p)[:5]]
    assert all(is_outside)
    units = 10.0 ** rng.integers(-20, 20, p)
    model = OLS(fit_intercept=fit_intercept).fit(X * units, rng.normal(size=n), rng.random(n))
    model.predict(np.r_[X, inside] * units)
    with pytest.warns(OutsideSpanWarning, match="^5 of 25 rows"):
        model.predict(np.r_[inside, outside] * units)


@pytest.mark.parametrize(
    "model", [Ridge(), Lasso(1e-3, 0.1), PCR(3), PLS(2), ModelAverage()], ids=repr
)
def test_every_model_that_leans_on_a_dependency_warns(model):
    X, y = with_total()
    model.fit(X, y).predict(X)
    X[0, 5] += 0.01
    with pytest.warns(OutsideSpanWarning, match="1 of 40 rows.*'x5'"):
        model.predict(X)


def test_another_row_of_a_path_warns_unless_it_is_the_null_model():
    X, y = with_total()
    null = PCR(3).fit(X, y).at(n_components=0)
    null.predict(X + 1)
    with pytest.warns(OutsideSpanWarning):
        null.at(n_components=2).predict(X + 1)


def test_shrinkage_on_wide_data_does_not_warn():
    X, y = correlated(30, 40)
    assert np.isfinite(Ridge().fit(X[:20], y[:20]).predict(X[20:])).all()


def test_intervals_warn_once_and_name_the_column():
    X, y = with_total()
    model = pickle.loads(pickle.dumps(OLS().fit(X, y)))
    X[0, 5] += 0.01
    with pytest.warns(OutsideSpanWarning, match="1 of 40 rows.*'x5'") as caught:
        model.predict_interval(X)
    assert len(caught) == 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_was_constant_up_to_rounding_may_stay_so(dtype):
    parts = np.random.default_rng(0).random((5000, 7)).astype(dtype)
    X = np.c_[parts[:, 0], (parts / parts.sum(axis=1, keepdims=True)).sum(axis=1)]
    model = OLS().fit(X[:100], parts[:100, 1])
    model.predict(X)
    with pytest.warns(OutsideSpanWarning, match="'x1'"):
        model.predict([[0.5, 1.001]])


def test_an_empty_cell_warns_in_a_selected_model_and_its_table():
    X = pd.DataFrame({"f": list("aab") * 20, "g": list("uvu") * 20, "h": list("pqr") * 20})
    X.loc[::7, ["f", "g"]] = "c", "u"
    X.loc[::14, "g"] = "v"
    y = pd.factorize(X.f + X.g)[0] ** 2 + np.sin(np.arange(60)) / 9
    model = BestSubset(formula="f * g").fit(X, y)
    assert "f:g" in model.selected_
    empty = pd.DataFrame({"f": ["b"], "g": ["v"], "h": ["p"]})
    for fitted in (model, model.ols()):
        fitted.predict(X)
        with pytest.warns(OutsideSpanWarning):
            fitted.predict(empty)
    model.at(size=2).predict(empty)


def test_a_selected_model_ignores_dependencies_among_other_terms():
    X, y = with_total()
    model = BestSubset(exclude=[5]).fit(X, y)
    X[:, 5] = np.nan
    assert_allclose(model.predict(X), model.ols().predict(X))


def test_an_unseen_level_warns_once_and_an_incomplete_row_never():
    town = np.arange(60) % 6
    X = pd.DataFrame({"region": [f"r{t // 3}" for t in town], "town": [f"t{t}" for t in town]})
    X["x"] = np.sin(np.arange(60))
    y = town + np.cos(np.arange(60))
    model = OLS(missing="drop").fit(X, y)
    new = pd.DataFrame({"region": ["r0", "r1"], "town": ["t9", "t0"], "x": [0, np.nan]})
    with pytest.warns(UnseenLevelWarning) as caught:
        limits = model.predict_interval(new)
    assert len(caught) == 1
    assert limits.lower.isna().tolist() == [False, True]
    assert model.score(X.assign(x=X.x.where(town > 0)), y) == model.score(X[town > 0], y[town > 0])


def test_a_dask_collection_warns_when_it_is_computed():
    X, y = with_total()
    model = OLS().fit(X, y)
    expected = model.predict(X)
    X[0, 5] += 1
    lazy = model.predict(dask.array.from_array(X, chunks=(10, 3)))
    with pytest.warns(OutsideSpanWarning, match="1 of 10"):
        assert_allclose(lazy.compute(scheduler="sync"), expected)
