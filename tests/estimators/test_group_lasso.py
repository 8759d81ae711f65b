import datasets
import numpy as np
import pandas as pd
import pytest
from datasets import correlated
from numpy.testing import assert_allclose
from scipy.linalg import orth
from sklearn.base import clone
from sklearn.model_selection import KFold

from pyfastsub import OLS, Lasso

pytestmark = pytest.mark.filterwarnings("ignore::pyfastsub.UnseenLevelWarning")


def assert_optimal(model, X, y, groups, weights=None, factors=None, atol=1e-8):
    """Check the conditions that define the solution, at every penalty, on bases of our own."""
    root = np.sqrt(np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum())
    centred = (X - model.fit_intercept * (root**2 @ X)) * root[:, None]
    centred[:, np.linalg.norm(centred, axis=0) < 1e-12] = 0
    unit = centred / (np.linalg.norm(centred, axis=0) + 1e-300)
    bases = [orth(unit[:, group], 1e-10) for group in groups]
    factors = np.ones(len(groups)) if factors is None else factors
    fits = zip(model.path_["alpha"], model.coef_path_, model.intercept_path_, strict=True)
    for alpha, coef, intercept in fits:
        residual = (y - X @ coef - intercept) * root
        assert model.fit_intercept * abs(residual @ root) <= atol * y.std()
        for group, basis, factor in zip(groups, bases, factors, strict=True):
            if np.isinf(factor):
                assert not coef[group].any()
                continue
            weight = alpha * factor * np.sqrt(basis.shape[1])
            own = basis.T @ (centred[:, group] @ coef[group])
            pull = basis.T @ residual - weight * (1 - model.l1_ratio) * own
            if own.any():
                violation = np.linalg.norm(
                    pull - weight * model.l1_ratio * own / np.linalg.norm(own)
                )
            else:
                violation = np.linalg.norm(pull) - weight * model.l1_ratio
            assert violation <= atol * y.std()


def by_terms(groups, **settings):
    terms = {f"g{i}": group.tolist() for i, group in enumerate(groups)}
    return Lasso(whole_terms=True, terms=terms, **settings)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("correlation", [0, 0.999])
@pytest.mark.parametrize("shape", [(100, 45), (21, 20), (23, 200)])
def test_it_is_optimal_along_its_path(shape, correlation, l1_ratio, instruction_set):
    X, y = correlated(*shape, correlation)
    groups = np.array_split(np.arange(shape[1]), shape[1] * 2 // 7)
    model = by_terms(groups, l1_ratio=l1_ratio, cv=2, n_alphas=20).fit(X, y)
    assert_optimal(model, X, y, groups)


@pytest.mark.parametrize("seed", range(60))
def test_it_is_optimal_under_every_option_on_degenerate_data(seed):
    rng = np.random.default_rng(seed)
    X, y = correlated(rng.integers(8, 50), rng.integers(8, 70), rng.choice([0, 0.99]), seed=seed)
    if seed % 3 == 0:
        X = np.round(X / 4)
    X[:, 1], X[:, 3], X[:, 4] = X[:, 0], X[:, 0] - X[:, -1], 2
    labels = rng.integers(rng.integers(4, X.shape[1]), size=X.shape[1])
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    factors = rng.choice([0, 0.5, 1, 3, np.inf], len(groups), p=[0.05, 0.3, 0.3, 0.3, 0.05])
    factors[0], weights = 1, rng.uniform(0.1, 5, len(y))
    model = by_terms(
        groups,
        alpha=np.logspace(1, -5, 12),
        l1_ratio=rng.choice([1, 1, 0.7]),
        penalty_factor={f"g{i}": factor for i, factor in enumerate(factors)},
        fit_intercept=rng.random() < 0.7,
        cv=2,
    )
    factors /= np.average(np.nan_to_num(factors, posinf=1), weights=list(map(len, groups)))
    assert_optimal(model.fit(X, y, weights), X, y, groups, weights, factors)


def test_it_is_optimal_on_ames():
    X, y = datasets.ames()
    X = X.dropna(axis=1)
    model = Lasso(whole_terms=True, n_alphas=20, cv=2).fit(X, y)
    design = model._fit.design
    groups = [list(term.columns) for term in design.terms]
    assert_optimal(model, design.matrix(X), y.to_numpy(), groups)


def factor_table(n=120, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((n, 2)) + 3, columns=["a", "b"])
    for name, count in {"g": 4, "h": 2, "k": 6}.items():
        X[name] = pd.Categorical(rng.choice(list("pqrstu"[:count]), n))
    signal = X["a"] * (1 + (X["g"] == "q")) + (X["h"] == "p") * (X["g"] == "r") * 2
    return X, signal.to_numpy() + rng.standard_normal(n)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"l1_ratio": [0, 0.5], "penalty_factor": {"k": 0.2}},
        {"relax": True, "include": ["h"]},
        {"fit_intercept": False},
        {"terms": {"both": ["k", "a"]}},
        {"formula": "a * g + g * h + a:b + b:h + poly(b, 2)"},
        {"formula": "a * g * h", "include": ["a:g"], "relax": True},
    ],
    ids=str,
)
def test_a_factors_baseline_makes_no_difference(settings):
    X, y = factor_table()
    other = X.assign(**{f: X[f].cat.reorder_categories(X[f].cat.categories[::-1]) for f in "ghk"})
    ours, theirs = (Lasso(whole_terms=True, n_alphas=9, **settings).fit(t, y) for t in (X, other))
    assert ours.coef_names_ != theirs.coef_names_
    assert_allclose(ours.path_.drop(columns="size"), theirs.path_.drop(columns="size"), 1e-7, 1e-9)
    assert_allclose(ours.predict(X), theirs.predict(other), atol=1e-7)


def test_a_factor_enters_whole():
    X, y = factor_table()
    model = Lasso(whole_terms=True).fit(X, y)
    assert model.path_["size"][0] == 0 < model.path_["size"][1]
    for name in "gk":
        is_in = model.coef_path_[:, [c.startswith(name) for c in model.coef_names_]] != 0
        assert {*is_in.mean(axis=1)} == {0, 1}


@pytest.mark.parametrize("relax", [False, True])
def test_folds_that_lack_a_level_equal_refitting(relax):
    X, y = factor_table(60)
    X["k"] = X["k"].astype(str)
    X.loc[[0, 30], "k"] = ["a", "z"]  # the baseline, and another
    model = Lasso([0.3, 0.03], whole_terms=True, relax=relax, cv=KFold(3)).fit(X, y)
    for _, row in model.path_.iterrows():
        fixed = clone(model.at(**row.filter(["alpha", "gamma"])))
        errors = [
            fixed.fit(X.iloc[a], y[a]).predict(X.iloc[b]) - y[b] for a, b in KFold(3).split(X)
        ]
        assert_allclose(row["cv_mse"], np.mean(np.square(errors)))


def test_the_refit_is_least_squares_on_the_chosen_terms():
    X, y = factor_table()
    model = Lasso(0.2, whole_terms=True, relax=True, gamma=0).fit(X, y)
    assert "g" in model.selected_ != list(X)
    assert_allclose(model.predict(X), OLS().fit(X[model.selected_], y).predict(X))


def test_terms_of_one_column_make_the_plain_lasso():
    X, y = factor_table()
    X = X[["a", "b", "h"]].assign(one_level="same")
    assert_allclose(Lasso(whole_terms=True).fit(X, y).path_, Lasso().fit(X, y).path_)


def test_constant_terms_give_the_mean():
    _, y = correlated(30, 4)
    X = np.ones((30, 4))
    assert_allclose(by_terms([np.arange(2)], relax=True).fit(X, y).predict(X), y.mean())
