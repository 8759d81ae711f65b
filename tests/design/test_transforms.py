import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.linalg import matrix_rank
from numpy.testing import assert_allclose

from pyfastsub import OLS, Ridge
from pyfastsub._design import read_training_data


@pytest.mark.parametrize(
    "formula",
    [
        "poly(a, 5)",
        "scale(a) + center(b) + standardize(b)",
        "scale(b, center=False) + scale(a, center=2, scale=3)",
        "scale(poly(a, 2))",
        "bs(a, df=6, extrapolation='extend')",
        "bs(a, knots=[0, 0, 1], degree=2, extrapolation='clip')",
        "bs(a, df=3, degree=0, extrapolation='zero')",
        "cr(a, df=4, constraints='center')",
        "cr(a, knots=[0, 1], constraints=None)",
        "cc(a, df=4, constraints='center')",
    ],
)
def test_columns_are_formulaics_also_beyond_the_training_range(formula, frame, y, read):
    wider = frame.assign(a=2 * frame.a)
    theirs = formulaic.model_matrix(formula, frame).model_spec.get_model_matrix(wider)
    assert_allclose(
        read(frame, y, formula=formula)[0].matrix(wider), theirs.iloc[:, 1:], atol=1e-10
    )


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n_tied", [50, 100, 101, 140, 190])
@pytest.mark.parametrize("spline", ["bs(x, df=6)", "bs(x, df=4, degree=1)", "ns(x, 4)", "cr(x, 4)"])
def test_splines_go_on_smoothly_beyond_a_heap_of_ties(spline, n_tied, sign):
    rng = np.random.default_rng(n_tied)
    x = sign * np.r_[np.zeros(n_tied), np.linspace(0.01, 1, 200 - n_tied)]
    model = OLS(formula=spline).fit(pd.DataFrame({"x": x}), 5 + x + 0.02 * rng.normal(size=200))
    beyond = sign * np.array([-0.1, -1e-9, 0, 1, 1 + 1e-9, 1.1])
    assert_allclose(model.predict(pd.DataFrame({"x": beyond})), 5 + beyond, atol=0.3)


def test_a_heap_of_ties_inside_does_not_break_the_curve(read):
    x = np.r_[np.linspace(-1, 1, 30), np.zeros(170)]
    design, _ = read(pd.DataFrame({"x": x}), np.arange(200), formula="bs(x, df=9)")
    assert_allclose(*design.matrix(pd.DataFrame({"x": [-1e-9, 1e-9]})), atol=1e-7)


@pytest.mark.parametrize("values", [[0.3], [0.3, 0.1 + 0.2], [0.1, 0.7], [2019, 2020, 2022]])
@pytest.mark.parametrize(
    "formula", ["poly(x, 4)", "scale(x)", "center(x)", "bs(x, 5)", "ns(x, 4)", "cr(x, 4)"]
)
def test_a_fold_loses_the_columns_that_it_cannot_support(formula, values):
    X = pd.DataFrame({"x": np.r_[np.resize(values, 30), values[-1] + np.arange(1, 7)]})
    y = np.random.default_rng(0).normal(size=36)
    _, rows = read_training_data(X, y, formula=formula)
    block = rows.relearn(np.arange(30)).block(slice(None))[:, :-1]
    supported = min(len(np.unique(np.round(values, 9))) - 1, block.shape[1])
    assert np.isfinite(block).all()
    assert matrix_rank(np.c_[np.ones(30), block[:30]]) == 1 + supported
    if formula[:2] != "bs" or not supported:  # a cubic needs its three columns
        assert np.count_nonzero(block.any(axis=0)) == supported
    model = Ridge(formula=formula, cv=[(np.arange(30), np.arange(30, 36))]).fit(X, y)
    assert np.isfinite(model.path_.cv_mse).all()


def test_a_sliver_at_the_end_of_a_spline_does_not_go_on_wildly():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 1, 200), rng.uniform(0.999, 1, 200)]
    model = OLS(formula="bs(x, df=7)").fit(pd.DataFrame({"x": x}), x + rng.normal(size=400) / 100)
    assert_allclose(model.predict(pd.DataFrame({"x": [1.01, 1.1]})), 1, atol=0.3)
