import pickle
import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from pyfastsub import Lasso, Ridge, compare, stability
from pyfastsub._estimators import lasso


@pytest.fixture(autouse=True)
def never_dense(monkeypatch):
    monkeypatch.setattr(lasso, "_FEW_VALUES", 0)
    monkeypatch.setattr(lasso, "_NARROW", 0)


def draw(n, p, density=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n, p), density=density, format="csr", random_state=rng)
    X.data = np.ceil(X.data * 9)
    signal = X[:, :10] @ np.resize([2, -1, 1.5], min(p, 10))
    return X, signal + signal.std() * rng.standard_normal(n) / 2


def assert_equals_dense(model, X, y, weights=None):
    ours, dense = (clone(model).fit(each, y, weights) for each in (X, X.toarray()))
    assert_allclose(ours.path_, dense.path_, rtol=1e-6, atol=1e-9)
    assert_allclose(ours.coef_path_, dense.coef_path_, rtol=1e-6, atol=1e-8)
    assert_allclose(ours.predict(X), dense.predict(X.toarray()), rtol=1e-6, atol=1e-7)
    return ours


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"alpha": 0.3},
        {"alpha": [5, 1, 1e-2, 1e-3]},
        {"l1_ratio": [0, 0.4], "standardize": False},
        {"fit_intercept": False},
        {"positive": True, "include": [1, 2]},
        {"penalty_factor": {0: 0, 1: np.inf, 2: 3, 15: 0}, "l1_ratio": 0.8},
        {"relax": True, "include": [20]},
        {"alpha": 0.8, "relax": True, "gamma": 0, "positive": True},
        {"formula": "x7 + x2 + x1"},
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [(150, 30), (60, 120)])
def test_it_equals_the_dense_fit(shape, settings, instruction_set):
    X, y = draw(*shape)
    model = Lasso(cv=3, **({} if "alpha" in settings else {"n_alphas": 12}), **settings)
    assert_equals_dense(model, X, y, np.arange(len(y)) % 7 / 3)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_it_is_optimal_where_sweeps_alone_find_the_fit(l1_ratio, instruction_set):
    X, y = draw(3000, 1500, 0.005)
    model = Lasso(np.geomspace(0.1, 1e-3, 5), l1_ratio, cv=0.2).fit(X, y)
    sd = np.sqrt(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2)
    for alpha, coef, b in zip(
        model.path_.alpha, model.coef_path_, model.intercept_path_, strict=True
    ):
        pull = (y - X @ coef - b) @ X / len(y) - alpha * (1 - l1_ratio) * sd**2 * coef
        l1 = alpha * l1_ratio * sd
        assert np.where(coef, abs(pull - l1 * np.sign(coef)), abs(pull) - l1).max() < 1e-11
    assert model.path_["size"].max() > 1000


def test_full_sets_of_nested_dummies_converge_in_few_rounds():
    rng = np.random.default_rng(0)
    pupil = rng.integers(6000, size=20_000)
    codes = np.c_[pupil, 6000 + pupil // 500, 6012 + rng.integers(40, size=len(pupil))]
    X = sparse.csr_array((np.ones(codes.size), codes.ravel(), 3 * np.arange(len(pupil) + 1)))
    y = X @ rng.standard_normal(X.shape[1]) + rng.standard_normal(len(pupil))
    model = Lasso(1e-4, max_iter=200).fit(X, y)
    pull = np.abs((y - model.predict(X)) @ X) / len(y)
    l1 = 1e-4 * np.sqrt(X.mean(axis=0) * (1 - X.mean(axis=0)))
    assert (pull <= l1 * (1 + 1e-6)).all()
    assert_allclose(pull[model.coef_ != 0], l1[model.coef_ != 0], rtol=1e-6)


def untidy(X, kind):
    """With every entry split in two, explicit zeros, and the entries out of order."""
    X = kind(X)
    owners = np.repeat(np.arange(len(X.indptr) - 1), np.diff(X.indptr))
    order = np.lexsort((np.random.default_rng(0).random(3 * X.nnz), np.tile(owners, 3)))
    data = np.r_[X.data - 1, np.ones(X.nnz), np.zeros(X.nnz)][order]
    indices = np.r_[X.indices, X.indices, np.zeros(X.nnz, int)][order]
    return kind((data, indices, 3 * X.indptr), X.shape)


@pytest.mark.parametrize(
    "convert",
    [
        *(sparse.csr_matrix, sparse.csc_matrix, sparse.csc_array, sparse.coo_array),
        *(sparse.coo_matrix, sparse.lil_array, sparse.dok_array, sparse.bsr_array),
        *(lambda X, kind=kind: X.astype(kind) for kind in (np.float32, np.int64, np.uint8, bool)),
        lambda X: untidy(X, sparse.csr_array),
        lambda X: untidy(X, sparse.csc_matrix),
        lambda X: untidy(X, sparse.csc_array).tocoo(),
    ],
)
def test_every_form_is_read_alike_and_left_unchanged(convert):
    X, y = draw(80, 20)
    X = convert(X)

    def contents():
        names = ("data", "indices", "indptr", "row", "col")
        return pickle.dumps([X.toarray(), *(getattr(X, name, None) for name in names)])

    before = contents()
    model = assert_equals_dense(Lasso(n_alphas=5, cv=3), X, y)
    assert_array_equal(model.transform(X).toarray(), X.toarray()[:, model.get_support()])
    assert contents() == before


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_awkward_columns(fit_intercept):
    X, y = draw(100, 20)
    X, weights = X.toarray(), np.r_[np.full(3, 1e6), np.ones(97)]
    X[:, 12], X[:, 13], X[:, 14] = 0, 0.1, np.arange(100) == 50
    X[:, 2] *= 1e200
    X[:, 3] *= 1e-200
    if fit_intercept:
        X[:, 0] += 1e7
        X[:, 15] = np.r_[np.full(3, 5.0), np.zeros(97)]  # mostly filled, by weight
        X[:, 16] = np.where(y > 0, 0.3, 0.1 + 0.2)  # constant but for rounding
    for each in (None, weights):
        model = Lasso([1, 0.1, 0.01], cv=3, fit_intercept=fit_intercept)
        model = assert_equals_dense(model, sparse.csc_array(X), y + 1e6 * fit_intercept, each)
        assert not model.coef_path_[:, [12, 13, 16] if fit_intercept else 12].any()


def test_nothing_to_fit_gives_the_mean():
    X, y = draw(40, 10)
    assert_allclose(Lasso(relax=True).fit(sparse.csr_array(X.shape), y).predict(X), y.mean())
    y[:30] = 2.5
    model = Lasso(cv=[(np.arange(30), np.arange(30, 40))]).fit(X, y)
    assert_allclose(model.path_["cv_mse"], np.mean((y[30:] - 2.5) ** 2))


@pytest.mark.parametrize(
    "cv", ["loo", [(np.r_[0:20, 0:9], np.arange(20, 30))]], ids=["loo", "twice"]
)
def test_other_folds(cv):
    assert_equals_dense(Lasso([1, 0.1], cv=cv), *draw(30, 8, 0.5))


def test_missing_values_are_named_dropped_or_of_no_weight():
    X, y = draw(60, 15)
    X = X.tolil()
    X[4, 2] = X[9, 0] = np.nan
    with pytest.raises(ValueError, match=r"NaN\) in 'x0' \(1 of 60 rows\), 'x2'"):
        Lasso(0.1).fit(X, y)
    model = assert_equals_dense(Lasso(0.1, missing="drop"), X, y)
    assert model.n_dropped_ == 2
    weights = ~np.isin(np.arange(60), [4, 9])
    assert_allclose(Lasso(0.1).fit(X, y, weights).coef_, model.coef_)
    X[5, 3] = np.inf
    with pytest.raises(ValueError, match="infinity in 'x3'"):
        Lasso(0.1, missing="drop").fit(X, y)


def test_held_out_rows_do_not_reach_the_fit():
    X, y = draw(90, 20)
    X = sparse.diags_array(np.r_[np.ones(60), np.full(30, 1e9)]) @ X
    train, test = np.arange(50), np.arange(50, 60)
    model = Lasso(0.2, cv=[(train, test)]).fit(X, y)
    errors = Lasso(0.2).fit(X[train], y[train]).predict(X[test]) - y[test]
    assert_allclose(model.path_["cv_mse"], np.mean(errors**2), rtol=1e-12)


def test_compare_and_stability_equal_the_dense_ones():
    X, y = draw(80, 20)
    model = Lasso(n_alphas=5, cv=3)
    assert_allclose(*(compare([model, Ridge(1)], each, y, 3) for each in (X, X.toarray())))
    choices = (
        stability(model, each, y, 4, scheme="bootstrap").choices for each in (X, X.toarray())
    )
    assert_array_equal(*choices)


def test_it_warns_when_rounds_run_out():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        Lasso(0.01, max_iter=1).fit(*draw(50, 40))


@pytest.mark.parametrize("settings", [{}, {"relax": True}, {"cv": 0.3}], ids=str)
def test_a_large_grid_ends_early_with_the_same_choice(settings, monkeypatch):
    X, y = draw(600, 400, 0.05)
    model = Lasso(n_alphas=48, **{"cv": 4} | settings)
    whole = clone(model).fit(X, y)
    monkeypatch.setattr(lasso, "_LARGE", 100)
    assert len(model.fit(X, y).path_) < len(whole.path_)
    assert_allclose(model.path_, whole.path_[: len(model.path_)], rtol=1e-5, atol=1e-9)
    assert model.chosen_row_ == whole.chosen_row_


def test_what_would_take_gigabytes_if_dense_takes_megabytes():
    X, y = draw(30_000, 20_000, 5e-4)
    X.data[0] = np.nan
    tracemalloc.start()
    model = Lasso(cv=2, n_alphas=30, missing="drop").fit(X, y)
    assert np.isnan(model.predict(X)).sum() <= 1
    compare([Lasso(model.alpha_, missing="drop")], X, y, 2)
    model.plot_diagnostics(X, y, ax=Figure().subplots(2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert {f"x{j}" for j in range(10)} <= {*model.selected_}


@pytest.mark.parametrize("model", [Ridge(), Lasso(0), Lasso(whole_terms=True, terms={"a": [0, 1]})])
def test_what_needs_dense_columns_points_to_the_lasso(model):
    with pytest.raises(ValueError, match="Only Lasso keeps them sparse"):
        model.fit(sparse.csr_array((100_000, 50_000)), np.arange(100_000))
