import datasets
import numpy as np
import pytest
from cases import correlated
from numpy.testing import assert_allclose
from scipy.special import comb

from pyfastsub import BestSubset, ModelAverage
from pyfastsub._selection.criteria import CRITERIA


@pytest.mark.parametrize("name", ["hitters_6", "hitters_6_weights"])
def test_aic_and_bic_are_those_of_r(name):
    case = datasets.reference_cases("ols")[name]
    X, y = datasets.hitters()
    weights = case["settings"]["weights"] and 0.5 + np.arange(len(y)) % 5 / 2
    six = ["AtBat", "Hits", "Walks", "CRBI", "Division", "PutOuts"]
    row = BestSubset(include=six).fit(X, y, weights).path_.iloc[0]
    assert_allclose([row.aic, row.bic], [case["aic_lm"], case["bic_lm"]], rtol=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
def test_definitions(intercept):
    n, p = 40, 7
    X, y = correlated(np.random.default_rng(0), n, p)
    path = BestSubset(fit_intercept=intercept).fit(X, y).path_
    rss, d = path.rss, path["size"]
    s2, k = rss[p] / (n - p - intercept), d + intercept + 1
    deviance = n * np.log(2 * np.pi * rss / n) + n
    expected = {
        "aic": deviance + 2 * k,
        "bic": deviance + np.log(n) * k,
        "aicc": deviance + 2 * k + 2 * k * (k + 1) / (n - k - 1),
        "ebic": deviance + np.log(n) * k + 2 * np.log(comb(p, d)),
        "ebicc": deviance
        + np.log(n) * k
        + (2 * n * np.log(comb(p, d.clip(0, 3))) + d**2) / (n - d - intercept),
        "cp": rss / s2 - n + 2 * (d + intercept),
        "adj_r2": 1 - rss / (n - d - intercept) / (rss[0] / (n - intercept)),
        "cp_isl": (rss + 2 * d * s2) / n,
        "aic_isl": (rss + 2 * d * s2) / n / s2,
        "bic_isl": (rss + d * s2 * np.log(n)) / n,
    }
    assert list(expected) == list(CRITERIA)
    for name, values in expected.items():
        assert_allclose(path[name], values, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_choice_is_the_best_in_its_column(criterion):
    model = BestSubset(criterion).fit(*datasets.hitters())
    column = model.path_[criterion]
    assert model.chosen_row_ == (column.idxmax() if criterion == "adj_r2" else column.idxmin())


def test_an_undefined_criterion_is_nan_and_cannot_choose():
    X, y = correlated(np.random.default_rng(0), 8, 10)
    path = BestSubset().fit(X, y).path_
    assert path.cp.isna().all()
    assert list(path.bic.isna()) == [False] * 7 + [True]
    with pytest.raises(ValueError, match="criterion='cp' is undefined"):
        BestSubset("cp").fit(X, y)


def test_ebicc_is_its_formula():
    n, p = 30, 12
    X, y = datasets.correlated(n, p)
    path = BestSubset().fit(X, y).path_
    d = path["size"].to_numpy()
    log_count = np.log([comb(p, min(size, p // 2)) for size in d])
    np.testing.assert_allclose(path.ebicc, path.bic + (2 * n * log_count + d**2) / (n - d - 1))


@pytest.mark.parametrize("estimator", [BestSubset, ModelAverage])
def test_the_default_is_bic_from_five_rows_a_candidate(estimator):
    X, y = datasets.correlated(50, 13)
    assert estimator().fit(X[:, :10], y).criterion_ == "bic"
    assert estimator().fit(X[:49, :10], y[:49]).criterion_ == "ebicc"
    assert estimator(include=[0, 1, 2, 3]).fit(X, y).criterion_ == "bic"


@pytest.mark.parametrize(("n_effects", "largest"), [(0, 0), (5, 1), (5, 1000), (19, 1)])
def test_the_default_keeps_strong_effects_and_little_noise(n_effects, largest):
    n_noisy = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, coef = rng.normal(size=(40, 35)), np.full(n_effects, 6.0)
        coef[:1] *= largest
        model = BestSubset().fit(X, X[:, :n_effects] @ coef + rng.normal(size=40))
        assert model.get_support()[:n_effects].all()
        n_noisy += model.get_support()[n_effects:].sum() > 3
    assert n_noisy <= 2


def test_an_average_is_unsure_of_noise_when_columns_nearly_match_rows():
    rng = np.random.default_rng(0)
    model = ModelAverage().fit(rng.normal(size=(18, 16)), rng.normal(size=18))
    assert model.inclusion_.sum() < 2
