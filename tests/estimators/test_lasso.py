"""Penalty factors, bounds, relaxation and lists of mixtures."""

import json
import pickle
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from datasets import correlated
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from pyfastsub import OLS, Lasso, Ridge, compare, stability

R = json.loads((Path(__file__).parents[1] / "reference" / "lasso.json").read_text())


def table(name):
    columns = {key: np.array(values, float) for key, values in R["tables"][name].items()}
    return *(columns[key] for key in ("x", "y", "w", "factors")), PredefinedSplit(columns["fold"])


def label(case):
    return "-".join([case["table"], *(name for name, value in case.items() if value is True)])


@pytest.mark.parametrize("case", R["cases"], ids=label)
def test_equals_glmnet(case):
    X, y, weights, factors, folds = table(case["table"])
    model = Lasso(
        R["grid"],
        0.6 if case["mixed"] else 1,
        penalty_factor=factors if case["factors"] else None,
        gamma=[0.5, 1] if case["relax"] else None,
        fit_intercept=case["intercept"],
        cv=folds,
        **{name: case[name] for name in ("positive", "relax", "standardize")},
    ).fit(X, y, weights if case["weighted"] else None)
    assert_allclose(np.c_[model.intercept_path_, model.coef_path_], case["coef"], atol=1e-7)
    assert_allclose(model.path_["cv_mse"], case["cvm"], rtol=1e-7)


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize("name", R["tables"])
def test_the_relaxed_lasso_is_tuned_as_by_glmnet(name, rule):
    (X, y, weights, _, folds), expected = table(name), R["validated"][name]
    model = Lasso(expected["lambda"], relax=True, cv=folds, rule=rule).fit(X, y, weights)
    # glmnet takes a gamma of 0 as 1e-5.
    assert_allclose(model.path_["cv_mse"], expected["cvm"], rtol=1e-4)
    assert_allclose(model.path_["cv_se"], expected["cvsd"], rtol=1e-3)
    alpha, gamma = expected[rule]
    assert model.gamma_ == gamma
    assert model.alpha_ == pytest.approx(alpha) or gamma == 0  # where equal refits tie
    assert_allclose(model.coef_, model.at(alpha=alpha).coef_)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("name", R["tables"])
def test_the_grid_starts_where_a_penalised_column_enters(name, positive):
    X, y, _, factors, _ = table(name)
    model = Lasso(penalty_factor=factors, positive=positive).fit(X, y)
    assert not model.coef_path_[0, factors > 0].any()
    assert model.coef_path_[1, factors > 0].any()
    assert positive or model.path_["alpha"][0] == pytest.approx(R["tops"][name])


def test_factors_go_by_term_and_are_scaled_over_the_columns():
    X, y = datasets.credit()
    by_name = {"Ethnicity": 0.1, "Income": np.inf, "Age": 0}
    model = Lasso(3, penalty_factor=by_name).fit(X, y)
    for same in (pd.Series(by_name), [7 * by_name.get(name, 1) for name in X]):
        other = Lasso(3, penalty_factor=same).fit(X, y)
        assert other.selected_ == model.selected_
    dummies = pd.get_dummies(X, drop_first=True, dtype=float)
    by_column = [by_name.get(name.partition("_")[0], 1) for name in dummies]
    expected = Lasso(3, penalty_factor=by_column).fit(dummies, y)
    assert_allclose(model.predict(X), expected.predict(dummies))
    assert {"Ethnicity", "Age"} <= {*model.selected_}
    assert "Income" not in model.selected_


def test_included_terms_take_no_part_in_the_scaling():
    X, y = correlated(40, 5)
    expected = Lasso(0.2, include=[1]).fit(X, y).coef_
    for factors in ([1] * 5, [3, 9, 3, 3, 3]):
        assert_allclose(Lasso(0.2, include=[1], penalty_factor=factors).fit(X, y).coef_, expected)


@pytest.mark.parametrize("shape", [(40, 5), (12, 30)])
def test_factors_weight_the_ridge_penalty(shape):
    X, y = correlated(*shape)
    factors = np.linspace(0.5, 1.5, shape[1])
    model = Lasso(0.3, 0, penalty_factor=factors).fit(X, y)
    scaled = X / X.std(axis=0) / np.sqrt(factors)
    expected = Ridge(0.3 * len(y), standardize=False).fit(scaled, y)
    assert_allclose(model.predict(X), expected.predict(scaled))


@pytest.mark.parametrize("alpha", [0, 0.3])
@pytest.mark.parametrize("shape", [(60, 12), (40, 45)])
def test_positive_without_l1_is_nonnegative_least_squares(shape, alpha, instruction_set):
    X, y = correlated(*shape, 0.5)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    rows = np.r_[scaled, np.sqrt(alpha * len(y)) * np.eye(shape[1])]
    expected = nnls(rows, np.r_[y - y.mean(), np.zeros(shape[1])])[0] / X.std(axis=0)
    model = Lasso(alpha, 0 if alpha else 1, positive=True).fit(X, y)
    assert_allclose(model.coef_, expected, atol=1e-9)


def test_positive_bounds_included_terms_too():
    X, y = correlated(40, 5)
    assert Lasso(0.1, positive=True, include=[0]).fit(X, y - 50 * X[:, 0]).coef_[0] == 0


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_a_gamma_of_zero_is_least_squares_on_the_chosen_columns(l1_ratio, instruction_set):
    X, y = correlated(50, 12, 0.9)
    X[:, 5] = X[:, 0]
    model = Lasso(0.3, l1_ratio, relax=True, gamma=0, include=[7]).fit(X, y)
    used = Lasso(0.3, l1_ratio, include=[7]).fit(X, y).get_support()
    assert_array_equal(model.get_support(), used)
    assert_allclose(model.predict(X), OLS().fit(X[:, used], y).predict(X[:, used]))
    assert "cv_mse" not in model.path_
    if l1_ratio < 1:  # the copies share their effect
        assert_allclose(model.coef_[5], model.coef_[0], rtol=1e-3)


def test_a_grid_that_grew_has_the_errors_of_the_whole_grid():
    X, y = correlated(16, 40, noise=0, seed=1)
    grown = Lasso(None, 0.9, relax=True, gamma=[0.5, 1], n_alphas=12, cv=8).fit(X, y)
    assert len(grown.path_) > 24
    given = clone(grown).set_params(alpha=grown.path_["alpha"].unique(), n_alphas=100).fit(X, y)
    assert_allclose(grown.path_, given.path_, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize("relax", [False, True])
def test_a_list_of_ratios_is_the_best_of_the_separate_fits(relax, rule):
    X, y = correlated(50, 30, 0.8, noise=3)
    settings = {"relax": relax, "rule": rule, "n_alphas": 15}
    model = Lasso(None, [0.1, 1, 0.5], **settings).fit(X, y)
    apart = [Lasso(None, ratio, **settings).fit(X, y) for ratio in (1, 0.5, 0.1)]
    best = min(apart, key=lambda each: each.path_["cv_mse"].min())
    assert (model.l1_ratio_, model.alpha_, model.gamma_) == (
        best.l1_ratio,
        best.alpha_,
        best.gamma_,
    )
    assert_allclose(model.path_.drop(columns="l1_ratio"), pd.concat(each.path_ for each in apart))
    assert_allclose(model.coef_, best.coef_)


@pytest.fixture(scope="module")
def tuned():
    X, y = datasets.hitters()
    return Lasso(None, [1, 0.9], relax=True, gamma=[0, 0.5, 1], n_alphas=12).fit(X, y), X, y


def test_at_reaches_every_row_and_a_clone_fits_it(tuned):
    model, X, y = tuned
    for row, values in model.path_[["alpha", "l1_ratio", "gamma"]][::7].iterrows():
        other = model.at(**values)
        assert other.chosen_row_ == row
        assert [other.alpha_, other.l1_ratio_, other.gamma_] == values.tolist()
        assert_allclose(clone(other).fit(X, y).coef_, other.coef_, atol=1e-8)


def test_at_keeps_what_is_left_out_or_chooses_it_again(tuned):
    model, X, y = tuned
    refit = model.at(gamma=0)
    assert (refit.alpha_, refit.l1_ratio_) == (model.alpha_, model.l1_ratio_)
    ratio = 1.9 - model.l1_ratio_
    rows = model.path_[
        np.isclose(model.path_.l1_ratio, ratio) & (model.path_.gamma == model.gamma_)
    ]
    assert model.at(l1_ratio=ratio).chosen_row_ == rows["cv_mse"].idxmin()
    simpler = model.at(rule="1se")
    assert simpler.chosen_row_ == clone(model).set_params(rule="1se").fit(X, y).chosen_row_
    assert_allclose(clone(simpler).fit(X, y).coef_, simpler.coef_, atol=1e-8)
    with pytest.raises(ValueError, match=r"gamma=0.4 is not on the path; the nearest value is 0.5"):
        model.at(gamma=0.4)
    with pytest.raises(ValueError, match="at takes"):
        model.at(gamma=0, rule="min")


def test_reports_follow_the_further_axes(tuned):
    model = pickle.loads(pickle.dumps(tuned[0]))
    assert f"gamma: {model.gamma_:g}" in str(model.summary())
    assert f"l1_ratio: {model.l1_ratio_:g}" in str(model.summary())
    rows = model.path_.query(f"gamma == {model.gamma_} and l1_ratio == {model.l1_ratio_}")
    drawn = model.plot_path(standardize=False, max_labels=1, ax=Figure().subplots()).lines[-1]
    assert_array_equal(drawn.get_xdata(), rows["alpha"])
    assert_array_equal(
        drawn.get_ydata(), model.coef_path_[rows.index, np.abs(model.coef_).argmax()]
    )
    lines = model.plot_cv(ax=Figure().subplots()).lines
    for _, curve in model.path_.groupby(["l1_ratio", "gamma"]):
        assert any(np.array_equal(line.get_ydata(), curve["cv_mse"]) for line in lines)


def test_compare_and_stability_repeat_the_tuning():
    X, y = correlated(60, 6)
    model = Lasso(None, [1, 0.5], relax=True, n_alphas=5, cv=3)
    train, test = np.arange(40), np.arange(40, 60)
    expected = np.mean((clone(model).fit(X[train], y[train]).predict(X[test]) - y[test]) ** 2)
    assert_allclose(compare([model], X, y, [(train, test)])["cv_mse"], expected)
    assert stability(model, X, y, 3).selected == model.fit(X, y).selected_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalty_factor": [1, 2]}, "2 values, but there are 3 terms"),
        ({"penalty_factor": 2}, "a list with a number for each term"),
        ({"penalty_factor": [1, -1, 1]}, "from 0 to infinity, not -1"),
        ({"penalty_factor": {"x0": np.nan}}, "from 0 to infinity, not nan"),
        ({"penalty_factor": {"x9": 1}}, "there is no term 'x9'"),
        ({"penalty_factor": {"x0": np.inf}, "include": "x0"}, "'x0' is in include"),
        ({"l1_ratio": [0.5, 2]}, "l1_ratio must be a number from 0 to 1, or a list"),
        ({"l1_ratio": None}, "l1_ratio must be a number"),
        ({"relax": 0.5}, "relax must be True or False"),
        ({"gamma": np.array([0, 1])}, "without relax=True"),
        ({"alpha": 1, "relax": True, "gamma": 0, "rule": "1se"}, "no effect"),
        ({"whole_terms": True, "positive": True}, "positive=True has no meaning"),
        ({"whole_terms": True, "standardize": False}, "standardize=False has no effect"),
        ({"terms": {"pair": [0, 1]}}, "no effect with whole_terms=False"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Lasso(**settings).fit(*correlated(30, 3))
