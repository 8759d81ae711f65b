import datasets
import numpy as np
import pandas as pd
import pytest
from datasets import correlated
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

from pyfastsub import OLS, PLS, BestSubset, Lasso, Ridge, compare


def test_equals_nested_cross_validation_by_scikit_learn():
    X, y = datasets.credit()
    spline = Ridge(formula="cr(Income, df=4) + Limit + Student", cv=3)
    estimators = [BestSubset(), Lasso(), PLS(cv=KFold(4)), spline]
    table = compare(estimators, X, y, cv=4)
    folds = KFold(4, shuffle=True, random_state=0)
    errors = -np.array(
        [cross_val_score(e, X, y, cv=folds, scoring="neg_mean_squared_error") for e in estimators]
    )
    excess = errors - errors[errors.mean(axis=1).argmin()]
    assert list(table.index) == ["BestSubset", "Lasso", "PLS", "Ridge"]
    assert_allclose(table[["cv_mse", "excess"]].T, [errors.mean(axis=1), excess.mean(axis=1)])
    assert_allclose(table[["cv_se", "excess_se"]].T, np.std([errors, excess], axis=2, ddof=1) / 2)
    assert not hasattr(estimators[0], "coef_")


def test_weights_and_groups_reach_the_inner_fits():
    X, y = correlated(60, 6)
    weights, groups = np.arange(60) % 4 * (1 + np.arange(60) % 9), np.arange(60) % 9
    ridge = Ridge(cv=GroupKFold(3))
    estimators = {"ridge": ridge, "ours": OLS(), "theirs": LinearRegression()}
    table = compare(estimators, X, y, GroupKFold(3), sample_weight=weights, groups=groups)
    errors, totals = [], []
    for train, test in GroupKFold(3).split(X, y, groups):
        train = train[weights[train] > 0]
        model = clone(ridge).fit(X[train], y[train], weights[train], groups[train])
        errors.append(np.average((model.predict(X[test]) - y[test]) ** 2, weights=weights[test]))
        totals.append(weights[test].sum())
    assert_allclose(table.loc["ridge", ["cv_mse", "cv_se"]], datasets.over_folds(errors, totals))
    assert_allclose(table.loc["ours"], table.loc["theirs"], atol=1e-12)


@pytest.mark.parametrize("cv", [None, 5])
def test_groups_keep_a_subjects_rows_out_of_its_own_tuning(cv):
    rng, subject = np.random.default_rng(0), np.arange(30).repeat(5)
    X = rng.normal(size=(30, 40))[subject] + 0.01 * rng.normal(size=(150, 40))
    y = rng.normal(size=30)[subject]
    table = compare([Lasso(n_alphas=20)], X, y, cv, groups=subject)
    assert table.cv_mse.iloc[0] > y.var() / 2
    assert table["size"].iloc[0] < 15


def test_a_level_that_one_row_has_is_no_error():
    X, y = correlated(50, 5)
    table = pd.DataFrame(X).add_prefix("x").assign(kind=["a"] + ["b", "c"] * 24 + ["d"])
    assert np.isfinite(compare([OLS(), BestSubset(), Lasso()], table, y, cv=3)).all(axis=None)


def test_a_row_that_one_estimator_drops_is_dropped_for_all():
    X, y = correlated(50, 5)
    X[0, 4] = np.nan
    estimators = [OLS(missing="drop"), OLS(formula="x0 + x1"), KNeighborsRegressor()]
    table = compare(estimators, X, y)
    assert list(table.index[:2]) == ["OLS(missing='drop')", "OLS(formula='x0 + x1')"]
    assert_allclose(table, compare(estimators, X[1:], y[1:]))
    assert_allclose(table["size"], [5, 2, np.nan])


@pytest.mark.parametrize("estimators", [[], Ridge(), [Ridge], "ridge", None])
def test_says_what_estimators_must_be(estimators):
    with pytest.raises(ValueError, match="estimators must be a list"):
        compare(estimators, *correlated(30, 5))
