"""Our estimators inside scikit-learn's, and theirs inside our functions."""

import time

import numpy as np
import pandas as pd
import pytest
from datasets import correlated
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, f_regression
from sklearn.linear_model import LinearRegression
from sklearn.linear_model import Ridge as TheirRidge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from pyfastsub import OLS, BestSubset, Lasso, Ridge, compare, stability
from pyfastsub._runtime.threads import thread_map

X, y = correlated(60, 6)
TABLE = pd.DataFrame(X, columns=list("abcdef"))
WEIGHTS, GROUPS = 1 + np.arange(60) % 4 * 3.0, np.arange(60) // 5


@pytest.fixture(params=[False, True], ids=["unrouted", "routed"])
def either_routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (Lasso(0.1, formula="a + poly(b, 2)"), TABLE[["a", "b", "c"]]),
        (OLS(formula="a + a:b"), TABLE[["a", "b"]]),
        (BestSubset(), TABLE.assign(a=list("pqr") * 20)),
    ],
)
def test_select_from_model_refuses_coefficients_of_other_columns(model, table):
    with pytest.raises(ValueError, match="one coefficient per column"):
        SelectFromModel(model).fit(table, y).get_support()


def test_rfe_refuses_them_too():
    with pytest.raises(ValueError, match="one coefficient per column"):
        RFE(OLS(formula="x0 + I(x0**2)"), n_features_to_select=1).fit(X[:, :2], y)


def test_selectors_work_with_a_coefficient_a_column():
    table = TABLE.assign(d=["p", "q"] * 30)
    selector = SelectFromModel(Lasso(0.3)).fit(table, y)
    assert_array_equal(selector.get_support(), selector.estimator_.get_support())
    assert_array_equal(RFE(OLS()).fit(X, y).ranking_, RFE(LinearRegression()).fit(X, y).ranking_)


def test_threads_keep_the_configuration():
    def read(_):
        time.sleep(0.002)
        return get_config()["transform_output"]

    with config_context(transform_output="pandas"):
        assert list(thread_map(read, range(5), 2)) == ["pandas"] * 5


@pytest.mark.usefixtures("either_routing")
def test_weights_reach_every_step_of_a_pipeline():
    nested = make_pipeline(make_pipeline(StandardScaler(), "passthrough"), TheirRidge(90))
    wrapped = make_pipeline(FunctionTransformer(), TransformedTargetRegressor(Ridge(90)))
    table = compare([Ridge(90), nested, wrapped], X, y, sample_weight=WEIGHTS)
    assert_allclose(table.cv_mse, table.cv_mse.iloc[0])


@pytest.mark.usefixtures("routing")
def test_requests_are_honoured():
    scaler = StandardScaler().set_fit_request(sample_weight=False)
    pipeline = make_pipeline(scaler, TheirRidge(90).set_fit_request(sample_weight=True))
    train, test = np.arange(40), np.arange(40, 60)
    fitted = clone(pipeline).fit(X[train], y[train], sample_weight=WEIGHTS[train])
    expected = np.average((fitted.predict(X[test]) - y[test]) ** 2, weights=WEIGHTS[test])
    table = compare([pipeline], X, y, [(train, test)], sample_weight=WEIGHTS)
    assert_allclose(table.cv_mse, expected)


@pytest.mark.usefixtures("either_routing")
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_groups_reach_our_estimator_in_a_pipeline(weights):
    options = {"groups": GROUPS, "sample_weight": weights}
    pipeline = make_pipeline(FunctionTransformer(), Lasso(n_alphas=20))
    table = compare([pipeline[-1], pipeline, make_pipeline(OLS())], X, y, 3, **options)
    assert_allclose(table.cv_mse.iloc[0], table.cv_mse.iloc[1])
    alone, piped = (
        stability(model, X, y, 6, scheme="bootstrap", **options).choices
        for model in (pipeline[-1], make_pipeline(pipeline[-1], LinearRegression()))
    )
    assert alone.equals(piped)


def test_weights_that_would_be_lost_are_refused():
    with pytest.raises(ValueError, match=r"Regressor\.fit takes no sample_weight"):
        compare(
            [make_pipeline(StandardScaler(), KNeighborsRegressor())], X, y, sample_weight=WEIGHTS
        )
    with pytest.raises(ValueError, match=r"SelectKBest\.fit takes no sample_weight"):
        stability(make_pipeline(SelectKBest(f_regression, k=2), OLS()), X, y, scheme="bootstrap")


def test_compare_refuses_groups_that_nothing_would_use():
    with pytest.raises(ValueError, match="groups would not be used"):
        compare([OLS(), make_pipeline(Ridge(1))], X, y, KFold(3), groups=GROUPS)


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize(
    ("model", "gets_groups"),
    [
        (Ridge(), True),
        (BestSubset(cv=3), True),
        (Ridge(cv=KFold(3)), False),
        (BestSubset(), False),
        (OLS(), False),
    ],
)
def test_routed_groups_reach_the_folds_that_use_them(model, gets_groups):
    cv = GroupKFold(3)
    result = cross_validate(model, X, y, cv=cv, params={"groups": GROUPS}, return_estimator=True)
    train, _ = next(cv.split(X, y, GROUPS))
    expected = clone(model).fit(X[train], y[train], groups=GROUPS[train] if gets_groups else None)
    assert str(result["estimator"][0].summary()) == str(expected.summary())


@pytest.mark.usefixtures("routing")
def test_groups_may_be_declined():
    routing = Ridge().set_fit_request(groups=False).get_metadata_routing()
    assert not routing.consumes("fit", ["groups"])


@pytest.mark.usefixtures("routing")
def test_a_grouped_search_may_fix_the_penalty():
    search = GridSearchCV(Ridge(), {"alpha": [1, 1e5]}, cv=GroupKFold(3), error_score="raise")
    assert search.fit(X, y, groups=GROUPS).best_params_ == {"alpha": 1}


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("kind", [BestSubset, Lasso])
def test_a_clone_keeps_requests_and_output_settings(kind):
    model = clone(kind().set_fit_request(sample_weight=True).set_output(transform="pandas"))
    assert model.get_metadata_routing().consumes("fit", ["sample_weight"])
    assert isinstance(model.fit_transform(X, y), pd.DataFrame)


def test_score_leaves_out_incomplete_rows():
    model = OLS(missing="drop").fit(X, y)
    gappy = pd.Series([pd.NA, *y[1:]], dtype="Float64")
    expected = r2_score(y[1:], model.predict(X[1:]), sample_weight=WEIGHTS[1:])
    assert_allclose(model.score(X, gappy, WEIGHTS), expected)
    with pytest.raises(ValueError, match="No row is complete"):
        model.score(X, y * np.nan)
