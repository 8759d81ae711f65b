import datasets
import numpy as np
import pytest
from datasets import correlated
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA

from pyfastsub import OLS, PCR, PLS

CASES = datasets.reference_cases("projection")
SHAPES = [(60, 9), (300, 60), (30, 100)]
both = pytest.mark.parametrize("estimator", [PCR, PLS])


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_reproduces_r(case):
    estimator = {"pcr": PCR, "pls": PLS}[case["settings"]["method"]]
    model = estimator(len(case["r2"]), standardize=case["settings"]["standardize"])
    model.fit(*datasets.case_data(case))
    assert_allclose(model.explained_variance_ratio_, case["x_variance_ratio"], rtol=1e-9)
    assert_allclose(model.path_["x_variance"][1:], np.cumsum(case["x_variance_ratio"]), rtol=1e-9)
    assert_allclose(model.path_["r2"][1:], case["r2"], rtol=1e-9)
    for fit in case["fits"]:
        fewer = model.at(n_components=fit["n_components"])
        assert_allclose(fewer.coef_, fit["coef"], rtol=1e-8)
        assert_allclose(fewer.intercept_, fit["intercept"], rtol=1e-9)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_pcr_equals_least_squares_on_scikit_learns_components(shape, standardize):
    X, y = correlated(*shape, 0.7)
    model = PCR(4, standardize=standardize).fit(X, y)
    pca = PCA(4, svd_solver="full")
    scores = pca.fit_transform(standardised(X) if standardize else X)
    signs = np.sign(y @ scores)
    assert_allclose(model.transform(X), scores * signs, atol=1e-9)
    assert_allclose(model.loadings_, pca.components_.T * signs, atol=1e-9)
    assert_allclose(model.predict(X), y.mean() + scores @ np.linalg.lstsq(scores, y, rcond=None)[0])


@pytest.mark.parametrize("shape", SHAPES)
def test_pls_equals_scikit_learn(shape, instruction_set):
    X, y = correlated(*shape, 0.7)
    model = PLS(6).fit(X, y)
    expected = PLSRegression(6, scale=False).fit(standardised(X), y)
    signs = np.sign(y @ expected.x_scores_)
    assert_allclose(model.predict(X), expected.predict(standardised(X)))
    assert_allclose(model.transform(X), expected.x_scores_ * signs, atol=1e-9)
    assert_allclose(model.weights_, expected.x_weights_ * signs, atol=1e-9)
    assert_allclose(model.loadings_, expected.x_loadings_ * signs, atol=1e-9)
    explained = expected.y_loadings_[0] ** 2 * (expected.x_scores_**2).sum(axis=0)
    vip = np.sqrt(X.shape[1] * expected.x_weights_**2 @ explained / explained.sum())
    assert_allclose(model.vip_, vip)


@both
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(("shape", "rank"), [((50, 8), 6), ((400, 60), 58), ((12, 40), 10)])
def test_components_stop_at_the_rank_with_the_smallest_solution(
    estimator, shape, rank, standardize
):
    X, y = correlated(*shape)
    X[-1] = X[0]
    X[:, 1], X[:, 2] = X[:, 0], X[:, 3] - 2 * X[:, 4]
    model = estimator(99, standardize=standardize).fit(X, y)
    assert model.n_components_ == rank == len(model.path_) - 1
    scale = X.std(axis=0) if standardize else 1
    expected = np.linalg.pinv((X - X.mean(axis=0)) / scale, 1e-10) @ y / scale
    assert_allclose(model.coef_, expected, atol=1e-10)


@both
def test_all_components_of_ill_conditioned_data_give_least_squares(estimator):
    x = np.linspace(3, 9, 80)
    X, y = x[:, None] ** np.arange(1, 9), np.sin(2 * x)
    assert_allclose(estimator(8).fit(X, y).predict(X), OLS().fit(X, y).predict(X), atol=1e-6)


@both
def test_included_terms_are_regressed_out_first(estimator):
    X, y = correlated(60, 8, 0.6)
    model = estimator(2, include=[0]).fit(X, y)
    scores = model.transform(X)
    assert_allclose(standardised(X)[:, 0] @ scores, 0, atol=1e-10)
    columns = np.c_[X[:, 0], scores]
    assert_allclose(model.predict(X), OLS().fit(columns, y).predict(columns))


@both
def test_a_list_is_the_grid(estimator):
    X, y = correlated(60, 8)
    listed, full = estimator([5, 1, 3]).fit(X, y), estimator().fit(X, y)
    assert_allclose(listed.path_, full.path_.iloc[[1, 3, 5]])
    with pytest.raises(ValueError, match="n_components"):
        listed.at(n_components=2)
    with pytest.raises(ValueError, match="max_components=2"):
        estimator(3, max_components=2).fit(X, y)


def test_the_path_of_wide_data_grows_as_far_as_it_needs():
    rng = np.random.default_rng(0)
    latent = rng.standard_normal((100, 25))
    X = latent @ rng.standard_normal((25, 5000)) + rng.standard_normal((100, 5000))
    model = PCR(cv=3, rule="1se").fit(X, latent.sum(axis=1))
    assert model.n_components_ == 25
