import numpy as np
import pytest
from datasets import correlated, hitters
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pyfastsub import BestSubset, Lasso, Ridge, stability
from pyfastsub._analysis.resampling import _drawer


@pytest.mark.parametrize("scheme", ["subsample", "bootstrap"])
@pytest.mark.parametrize("model", [BestSubset("aic"), Lasso(cv=3)], ids=repr)
def test_matches_a_plain_loop_for_any_n_jobs(model, scheme):
    X, y = correlated(80, 10, noise=4)
    weights = np.linspace(1, 3, 80)
    draw = _drawer(80, 40 if scheme == "subsample" else 80, scheme == "bootstrap", 0)
    expected = [model.fit(X, y, weights * draw(k)).get_support() for k in range(8)]
    for n_jobs in (1, 2):
        result = stability(model, X, y, 8, scheme=scheme, sample_weight=weights, n_jobs=n_jobs)
        np.testing.assert_array_equal(result.choices, expected)
    assert result.models["frequency"].sum() == 1


def test_takes_rare_levels_gaps_and_formulas():
    X, y = hitters()
    X.loc[0, "League"], X.loc[1, "Hits"] = "rare", np.nan
    model = BestSubset(formula="League + Hits + poly(Years, 2)", missing="drop")
    result = stability(model, X, y, 10)
    assert result.frequency["Hits"] == 1
    assert "131 from 262 rows" in str(result)


def test_names_the_columns_of_a_pipeline_and_draws_groups():
    X, y = hitters()
    model = make_pipeline(StandardScaler(), SelectKBest(f_regression, k=1), Ridge(1))
    result = stability(model, X[["Errors", "CRBI"]], y, 5, groups=np.arange(263) % 20)
    assert result.frequency.to_dict() == {"Errors": 0, "CRBI": 1}
    assert "10 from 20 groups" in str(result)


def test_auto_stays_bic_on_fewer_rows():
    X, y = correlated(60, 10, noise=4)
    model = BestSubset()
    assert stability(model, X, y, 20).choices.equals(stability(BestSubset("bic"), X, y, 20).choices)
    assert model.criterion == "auto"


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [(Ridge(), {}, "a selector"), (Lasso(), {"fraction": 1}, "leave some out")],
)
def test_refuses(model, options, message):
    with pytest.raises(ValueError, match=message):
        stability(model, *correlated(30, 5), **options)
