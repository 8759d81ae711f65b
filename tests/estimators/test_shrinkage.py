import _thread
import threading
import tracemalloc

import datasets
import numpy as np
import pytest
from datasets import correlated
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from pyfastsub import OLS, PCR, PLS, Lasso, Ridge

CASES = datasets.reference_cases("shrinkage")


def assert_optimal(model, X, y, weights=None, atol=1e-9):
    """Check the conditions that define the elastic net's solution, at every penalty."""
    weights = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    centred = X - model.fit_intercept * (weights @ X)
    sd = np.sqrt(weights @ centred**2)
    scale = sd if model.standardize else np.ones_like(sd)
    free = np.isin(np.arange(X.shape[1]), model.include or [])
    for alpha, coef, intercept in zip(
        model.path_["alpha"], model.coef_path_, model.intercept_path_, strict=True
    ):
        residual = y - X @ coef - intercept
        l1 = np.where(free, 0, alpha * model.l1_ratio * scale)
        l2 = np.where(free, 0, alpha * (1 - model.l1_ratio) * scale**2)
        pull = (weights * residual) @ centred - l2 * coef
        violation = np.where(coef == 0, np.abs(pull) - l1, np.abs(pull - l1 * np.sign(coef)))
        assert (violation <= atol * sd * y.std()).all()
        assert model.fit_intercept * abs(weights @ residual) <= atol * y.std()


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_reproduces_r(case):
    X, y = datasets.case_data(case)
    settings = case["settings"]
    for fit in case["fits"]:
        if settings["method"] == "ridge":
            model = Ridge(fit["lambda"], standardize=settings["standardize"]).fit(X, y)
            assert_allclose(model.path_[["df", "rss"]], [[fit["df"], fit["rss"]]], 1e-9, 1e-20)
        else:
            model = Lasso(fit["lambda"], settings["l1_ratio"]).fit(X, y)
            assert model.path_["size"].item() == fit["n_nonzero"]
        assert_allclose(model.coef_, fit["coef"], rtol=1e-8)
        assert_allclose(model.intercept_, fit["intercept"], rtol=1e-8)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("correlation", [0, 0.999999])
@pytest.mark.parametrize("shape", [(80, 6), (300, 60), (25, 70)])
def test_ridge_equals_least_squares_on_augmented_rows(shape, correlation, standardize):
    X, y = correlated(*shape, correlation)
    weights = np.linspace(0.2, 3, len(y))
    sd = np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
    penalised = (sd if standardize else np.ones_like(sd)) * (np.arange(len(sd)) != 2)
    rows = np.c_[X, np.ones(len(y))] * np.sqrt(weights)[:, None]
    for alpha in (1e-5, 30):
        augmented = np.r_[rows, np.diag(np.sqrt(alpha) * np.append(penalised, 0))]
        target = np.r_[y * np.sqrt(weights), np.zeros(len(sd) + 1)]
        expected = np.linalg.lstsq(augmented, target, rcond=None)[0]
        model = Ridge(alpha, standardize=standardize, include=[2]).fit(X, y, weights)
        actual = np.append(model.coef_, model.intercept_)
        assert_allclose(actual, expected, atol=1e-8 * np.abs(expected).max())


@pytest.mark.parametrize("estimator", [Ridge, Lasso])
def test_no_penalty_is_least_squares_whatever_the_scales(estimator):
    X, y = correlated(50, 7)
    X *= np.logspace(-40, 40, 7)
    model = estimator(0, standardize=False).fit(X, y)
    assert_allclose(model.coef_, OLS().fit(X, y).coef_, rtol=1e-9)


@pytest.mark.parametrize("shape", [(40, 5), (10, 30)])
def test_ridge_without_penalty_has_the_smallest_norm(shape):
    X, y = correlated(*shape)
    X[:, 1] = X[:, 0] + X[:, 2]
    X[-1] = X[0]
    expected = np.linalg.pinv((X - X.mean(axis=0)) / X.std(axis=0), 1e-10) @ (y - y.mean())
    assert_allclose(Ridge(0).fit(X, y).coef_ * X.std(axis=0), expected, atol=1e-10)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.02, 0])
@pytest.mark.parametrize("correlation", [0, 0.999])
@pytest.mark.parametrize("shape", [(100, 45), (21, 20), (23, 300)])
def test_lasso_is_optimal_along_its_path(shape, correlation, l1_ratio, instruction_set):
    X, y = correlated(*shape, correlation)
    assert_optimal(Lasso(None, l1_ratio, cv=2, n_alphas=30).fit(X, y), X, y)


@pytest.mark.parametrize("seed", range(60))
def test_lasso_is_optimal_under_every_option_on_degenerate_data(seed):
    rng = np.random.default_rng(seed)
    X, y = correlated(rng.integers(8, 50), rng.integers(6, 70), rng.choice([0, 0.99]), seed=seed)
    if seed % 3 == 0:
        X = np.round(X / 4)
    X[:, 1], X[:, 3], X[:, 4] = X[:, 0], X[:, 0] - X[:, -1], 2
    weights = rng.uniform(0.1, 5, len(y))
    model = Lasso(
        np.logspace(1, -7, 12),
        rng.choice([1, 1, 0.7]),
        cv=2,
        standardize=rng.random() < 0.5,
        fit_intercept=rng.random() < 0.7,
        include=[2] if rng.random() < 0.3 else None,
    )
    assert_optimal(model.fit(X, y, weights), X, y, weights)


def test_lasso_equals_scikit_learn_with_weights():
    X, y = correlated(70, 12, 0.5)
    weights = np.linspace(0.2, 3, 70)
    expected = linear_model.ElasticNet(0.2, l1_ratio=0.8, tol=1e-14).fit(X, y, weights)
    model = Lasso(0.2, 0.8, standardize=False).fit(X, y, weights)
    assert_allclose(model.coef_, expected.coef_, atol=1e-10)


@pytest.mark.parametrize("noise", [0.1, 0.01, 0])
@pytest.mark.parametrize("span", [(1, 5), (10, 20)])
def test_lasso_converges_on_raw_powers(span, noise):
    rng = np.random.default_rng(0)
    x = rng.uniform(*span, 100)
    X, y = x[:, None] ** np.arange(1, 9), np.sin(x) + noise * rng.standard_normal(100)
    assert_optimal(Lasso().fit(X, y), X, y)


def test_lasso_warns_when_rounds_run_out():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        Lasso(0.01, max_iter=1).fit(*correlated(50, 20))


def test_lasso_warns_when_rounding_hides_the_optimum():
    X, y = correlated(50, 5)
    X[:, 1] = X[:, 0] + 1e-9 * y
    with pytest.warns(ConvergenceWarning, match="nearly dependent"):
        Lasso(1e-13).fit(X, y)


def test_lasso_grid_starts_where_the_first_column_enters():
    path = Lasso().fit(*datasets.hitters()).path_
    assert_allclose(path["alpha"][0], CASES["hitters_lasso"]["lambda_max"])
    assert path["size"][0] == 0 < path["size"][1]


def test_lasso_selects_the_columns_of_its_terms():
    X, y = datasets.credit()
    model = Lasso(30).fit(X, y)
    assert model.selected_ == ["Income", "Limit", "Rating", "Student"]
    assert_array_equal(model.get_support(), X.columns.isin(model.selected_))
    assert model.transform(X).equals(X[model.selected_])


def test_ctrl_c_stops_the_lasso_and_its_threads():
    X, y = correlated(700, 500, 0.99999)
    endless = Lasso(np.logspace(-3, -9, 3000), 0.5, n_jobs=2)
    threads = threading.active_count()
    timer = threading.Timer(0.2, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        endless.fit(X, y)
    timer.join()
    assert threading.active_count() == threads


@pytest.mark.parametrize("estimator", [Ridge, Lasso])
def test_grid_grows_when_the_best_value_is_at_its_edge(estimator):
    model = estimator().fit(*correlated(60, 8, noise=1e-4))
    assert len(model.path_) > 100
    assert model.path_["alpha"].is_monotonic_decreasing
    assert model.alpha_ < model.path_["alpha"][99]
    assert model.path_["cv_mse"].min() < 2e-8


@pytest.mark.parametrize("estimator", [Ridge(), Lasso(), Lasso(None, 0.5), PCR(), PLS()], ids=repr)
def test_a_constant_design_or_training_response_gives_the_mean(estimator):
    X, y = correlated(30, 6)
    assert_allclose(clone(estimator).fit(np.ones_like(X), y).predict(X), y.mean())
    y[:20] = 2.5
    model = clone(estimator).set_params(cv=[(np.arange(20), np.arange(20, 30))]).fit(X, y)
    assert_allclose(model.path_["cv_mse"], np.mean((y[20:] - 2.5) ** 2))


@pytest.mark.parametrize("estimator", [Ridge, Lasso, PCR, PLS])
def test_including_every_term_is_least_squares(estimator):
    X, y = correlated(30, 6)
    assert_allclose(estimator(include=range(6)).fit(X, y).coef_, OLS().fit(X, y).coef_)


@pytest.mark.parametrize("estimator", [Ridge, Lasso, PCR, PLS])
def test_wide_data_takes_under_three_times_its_own_memory(estimator):
    X, y = correlated(200, 5000)
    tracemalloc.start()
    estimator().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes


def test_at_names_the_nearest_penalty():
    model = Ridge([1, 10]).fit(*correlated(30, 6))
    with pytest.raises(ValueError, match="nearest value is 10"):
        model.at(alpha=9)
