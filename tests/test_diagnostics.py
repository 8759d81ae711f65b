"""What plot_diagnostics draws, against R's lm and against hat matrices found by nudging y."""

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import correlated, formula_cases
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.base import clone

import pyfastsub as fs

CARS, WEIGHTS, CASES = formula_cases()


@pytest.fixture(autouse=True)
def _figures():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


def points(ax):
    return np.ma.filled(ax.collections[0].get_offsets(), np.nan).T


def named(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("case", CASES[1::2] + CASES[-2:-1], ids=lambda case: case["formula"])
def test_equals_r(case):
    weights = WEIGHTS if case["weighted"] else None
    model = fs.OLS(formula=case["formula"], fit_intercept="~ 0" not in case["formula"])
    axes = model.fit(CARS, None, weights).plot_diagnostics(CARS, None, weights)
    assert_allclose(points(axes[0])[0], case["fitted"], atol=1e-10)
    assert_allclose(np.sum(points(axes[0])[1] ** 2), case["rss"])
    assert_allclose(points(axes[2]), [case["hat"], case["rstandard"]], atol=1e-12)
    quantiles, standardised = points(axes[1])
    assert_allclose(
        quantiles[standardised.argsort(kind="stable")], norm.ppf((np.arange(32) + 0.5) / 32)
    )
    assert named(axes[1]) == list(map(str, np.argsort(-np.abs(case["rstandard"]))[:3]))
    assert named(axes[2]) == list(map(str, np.argsort(case["cook"])[::-1][:3]))
    for line in axes[2].lines[1:]:
        (h, r), level = line.get_xydata()[0], float(line.get_label().split()[-1])
        assert_allclose(r**2 * h / (1 - h) / sum(case["hat"]), level, rtol=0.05)


@pytest.mark.parametrize(
    ("model", "p"),
    [
        (fs.Ridge(9), 5),
        (fs.Ridge(9, include=["x1"], standardize=False), 20),
        (fs.Ridge(9, fit_intercept=False), 20),
        (fs.PCR(2, include=["x0"]), 5),
        (fs.PCR(3, standardize=False), 20),
        (fs.PCR(0), 5),
        (fs.ForwardStepwise(size=0), 5),
        (fs.BestSubset(size=2, include=["x1", "x4"]), 20),
    ],
)
def test_leverage_is_the_pull_of_a_row_on_its_own_fit(model, p):
    (X, y), w = correlated(12, p), WEIGHTS[:12]
    fitted = model.fit(X, y, w).predict(X)
    pulls = [clone(model).fit(X, y + e, w).predict(X) @ e for e in np.eye(12)] - fitted
    assert_allclose(points(model.plot_diagnostics(X, y, w)[2])[0], pulls)


@pytest.mark.parametrize("kind", [fs.Lasso, fs.PLS, fs.ModelAverage])
def test_fits_that_are_not_linear_in_y_have_no_leverage(kind):
    X, y = correlated(40, 5)
    model = kind().fit(X, y)
    first, second = model.plot_diagnostics(X, y)
    residuals = y - model.predict(X)
    assert_allclose(points(first), [model.predict(X), residuals])
    assert_allclose(points(second)[1], residuals / np.sqrt(np.mean(residuals**2)))


def test_the_rows_are_those_of_the_fit_and_keep_their_names():
    table = CARS.assign(hp=CARS.hp.mask(CARS.index == 0), cyl=CARS.cyl.mask(CARS.index == 5, "c5"))
    table.loc[9, "mpg"], weights = 60, np.r_[1, 0, np.ones(30)]
    table.index = [f"${i}^$" for i in range(32)]
    model = fs.BestSubset(formula="mpg ~ .", exclude=["hp"], include=["cyl"], missing="drop")
    model.fit(table, sample_weight=weights)
    for each in (model, model.ols()):
        axes = each.plot_diagnostics(table.iloc[:, ::-1], sample_weight=weights, max_labels=1)
        assert [named(ax) for ax in axes] == [["$9^$"]] * 3
    axes[0].figure.canvas.draw()
    assert points(axes[0]).shape == (2, 30)
    assert "1 of leverage 1" in axes[2].get_xlabel()
    _, own = plt.subplots(3)
    model.plot_diagnostics(pl.from_pandas(table), sample_weight=weights, ax=own)
    assert named(own[0])[0] == "9"


def test_what_is_refused():
    model = fs.OLS(formula="mpg ~ wt").fit(CARS, sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match="32 rows that count, not 9"):
        model.plot_diagnostics(CARS[:9])
    with pytest.raises(ValueError, match=r"sample_weight .* sum of squares was"):
        model.plot_diagnostics(CARS)
    with pytest.raises(ValueError, match=r"missing values \(NaN\) in 'y'"):
        model.plot_diagnostics(CARS.assign(mpg=np.nan))
    with pytest.raises(TypeError, match="3 matplotlib Axes"):
        model.plot_diagnostics(CARS, None, WEIGHTS, ax=plt.subplots()[1])
    with pytest.raises(TypeError, match="no Dask collection"):
        model.plot_diagnostics(dd.from_pandas(CARS, npartitions=2))
    exact = pd.DataFrame({"a": [1.0, 2, 4, 7], "y": [0.1, 0.2, 0.4, 0.7]})
    with pytest.raises(ValueError, match="fits these rows exactly"):
        fs.OLS(formula="y ~ a").fit(exact).plot_diagnostics(exact)
