import datasets
import numpy as np
import pytest
import statsmodels.api as sm
from datasets import correlated
from numpy.testing import assert_allclose

from pyfastsub import OLS, BestSubset
from pyfastsub._estimators.base import DroppedRowsWarning

CASES = datasets.reference_cases("ols")
CHOSEN = ["AtBat", "Hits", "Walks", "CRBI", "Division", "PutOuts"]


def fit_as_selected(X, y, weights):
    return BestSubset(include=CHOSEN, size=6).fit(X, y, weights).ols()


@pytest.mark.parametrize("selected", [False, True])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_reproduces_r(case, selected):
    X, y = datasets.hitters()
    weights = case["settings"]["weights"] and 0.5 + np.arange(len(y)) % 5 / 2
    model = fit_as_selected(X, y, weights) if selected else OLS().fit(X[CHOSEN], y, weights)
    summary = model.summary()
    assert list(summary.table.index) == case["names"]
    assert_allclose(summary.table.T, [case[key] for key in ("estimate", "se", "t", "p")], 1e-9)
    assert_allclose(model.conf_int(), case["confint"], rtol=1e-9)
    assert_allclose(
        [model.rss_, model.rse_, model.r2_, model.adj_r2_, model.f_statistic_, model.df_residual_],
        [case[key] for key in ("rss", "rse", "rsq", "adjr2", "f_statistic", "df_residual")],
    )
    assert_allclose(model.press(X, y, weights) if selected else model.press_, case["press"])
    assert ("fixed beforehand" in " ".join(summary.notes)) == selected
    new = case["predictions"]
    rows = X.iloc[new["rows"]]
    assert_allclose(model.predict(rows), new["fit"])
    for kind in ("confidence", "prediction"):
        assert_allclose(model.predict_interval(rows, kind, sample_weight=new["weights"]), new[kind])


def test_longley_has_nists_certified_digits():
    data = sm.datasets.longley.load_pandas()
    model = OLS().fit(data.exog, data.endog)
    assert_allclose(model.intercept_, -3482258.63459582, rtol=1e-13)
    assert_allclose(model.coef_[[0, 5]], [15.0618722713733, 1829.15146461355], rtol=1e-12)
    assert_allclose(model.stderr_[0], 84.9149257747669, rtol=1e-12)


def test_equals_statsmodels_without_an_intercept():
    X, y = correlated(40, 5)
    model, expected = OLS(fit_intercept=False).fit(X, y), sm.OLS(y, X).fit()
    assert_allclose(model.conf_int(0.8), expected.conf_int(0.2))
    assert_allclose([model.adj_r2_, model.f_pvalue_], [expected.rsquared_adj, expected.f_pvalue])
    assert_allclose(model.press_, expected.get_influence().ess_press)


def test_a_dependent_column_is_named_and_changes_nothing():
    X, y = correlated(40, 5)
    padded = np.insert(X, 2, X[:, 0] - 3 * X[:, 1], axis=1)
    model, plain = OLS().fit(padded, y), OLS().fit(X, y)
    assert model.aliased_ == ["x2"]
    assert_allclose(model.stderr_, np.insert(plain.stderr_, 2, np.nan))
    assert_allclose(model.predict_interval(padded), plain.predict_interval(X))
    assert "x2" in model.summary().notes[0]


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(6, 20), (7, 7)])
def test_a_saturated_fit_interpolates_and_claims_no_precision(shape, fit_intercept):
    X, y = correlated(*shape)
    model = OLS(fit_intercept=fit_intercept).fit(X, y)
    assert_allclose(model.predict(X), y)
    assert np.isnan([model.rse_, model.press_, *model.conf_int()["lower"]]).all()
    assert "No degrees of freedom" in str(model.summary())


def test_constant_columns_leave_the_mean():
    y = correlated(20, 5)[1]
    model = OLS().fit(np.ones((20, 2)), y)
    assert_allclose([model.intercept_, model.intercept_stderr_], [y.mean(), y.std() / 19**0.5])


def test_warns_when_most_rows_are_dropped():
    X, y = correlated(40, 5)
    X[:25, 0] = np.nan
    with pytest.warns(DroppedRowsWarning, match="25 of 40"):
        OLS(missing="drop").fit(X, y)


@pytest.mark.parametrize("argument", [{"kind": "mean"}, {"level": 95}, {"sample_weight": [1, 2]}])
def test_a_bad_interval_argument_is_named(argument):
    X, y = correlated(20, 5)
    with pytest.raises(ValueError, match=next(iter(argument))):
        OLS().fit(X, y).predict_interval(X, **argument)


def test_press_leaves_out_the_rows_that_fit_dropped():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((30, 3)), rng.standard_normal(30)
    X[4, 1] = y[9] = np.nan
    complete = OLS().fit(np.delete(X, [4, 9], axis=0), np.delete(y, [4, 9]))
    assert OLS(missing="drop").fit(X, y).press(X, y) == pytest.approx(complete.press_)
