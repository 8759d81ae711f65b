"""A setting is used or refused, never ignored."""

import warnings

import numpy as np
import pandas as pd
import pytest
from datasets import correlated
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, RepeatedKFold

import pyfastsub as fs

SUBSETS = [fs.BestSubset, fs.ForwardStepwise, fs.BackwardStepwise]
FIXED = [
    *(fs.Ridge(2.0), fs.Lasso(0.1), fs.Lasso(0.1, 0), fs.Lasso(0), fs.PCR(3), fs.PLS(3)),
    *(kind(size=3) for kind in SUBSETS),
    *(kind("bic") for kind in SUBSETS),
]
TUNED = [
    *(fs.Ridge(), fs.Lasso(), fs.PCR(), fs.PLS()),
    *(fs.Ridge([1, 30, 40]), fs.Lasso([0.01, 0.2, 0.3]), fs.PCR(range(9)), fs.PLS([1, 2, 3])),
    *(kind("cv") for kind in SUBSETS),
]
OTHERS = [fs.OLS(), fs.ModelAverage(), *(kind() for kind in SUBSETS)]

# For each parameter, a value that is not its default.
VALUES = {
    "covariance": "hc3",
    "all_sizes": False,
    "alpha": 0.7,
    "conflicts": [["x0", "x1", "x2"]],
    "criterion": "aic",
    "cv": 4,
    "exclude": ["x0"],
    "family": "binomial",
    "fit_intercept": False,
    "formula": "x0 + x1 + x2 + x3",
    "gamma": 0.5,
    "hierarchy": False,
    "include": ["x1"],
    "l1_ratio": 0.5,
    "max_components": 5,
    "max_iter": 1,
    "max_size": 4,
    "missing": "drop",
    "n_alphas": 7,
    "n_best": 2,
    "n_components": 2,
    "n_top": 3,
    "penalty_factor": {"x0": np.inf},
    "positive": True,
    "prior_inclusion": 0.2,
    "random_state": 1,
    "relax": True,
    "requires": {"x0": ["x5"]},
    "rule": "1se",
    "size": 2,
    "standardize": False,
    "swaps": True,
    "terms": {"pair": ["x0", "x1"]},
    "time_limit": 0,
    "tol": 0.9,
    "tolerance": 10,
    "whole_terms": True,
}
# These say how to reach the answer, and other tests hold them to that.
SAME_ANSWER = {"n_jobs", "progress", "executor", "method"}
# These tell only on a long search.
LONG_SEARCH = {"all_sizes", "time_limit", "tolerance"}


def outcome(model, X, y):
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.fit(X, y)
    except (ValueError, TimeoutError) as error:
        return str(error)
    tables = [getattr(model, name, pd.DataFrame()).to_csv() for name in ("path_", "top_models_")]
    tables.append(str(getattr(model, "stderr_", "")))
    return model.coef_.tolist(), tables, getattr(model, "n_iter_", 0), len(caught)


def settings():
    for model in [*FIXED, *TUNED, *OTHERS]:
        for name in sorted(model.get_params().keys() - SAME_ANSWER):
            # Meta-estimators set random_state blindly, and no penalty has no scale or mixture.
            may_idle = {"random_state"} if model not in TUNED else set()
            if getattr(model, "alpha", None) == 0:
                may_idle |= {"include", "l1_ratio", "standardize", "whole_terms"}
            if hasattr(model, "swaps") and model.size:  # it decides among terms of unequal width
                may_idle.add("criterion")
            if name not in may_idle:
                yield pytest.param(model, name, id=f"{model!r}-{name}")


@pytest.mark.parametrize(("model", "name"), list(settings()))
def test_every_parameter_changes_something_or_is_refused(model, name):
    model = clone(model)
    if name == "hierarchy":
        model.set_params(formula="x0 * x1 + x2 * x3")
    if name == "whole_terms":
        model.set_params(formula="poly(x0, 2) + x1 + x2")
    width = 20 + 3 * isinstance(model, fs.ModelAverage) if name in LONG_SEARCH else 12
    for seed in range(10):
        X, y = correlated(60, width, 0.8, noise=2, seed=seed)
        if name == "missing":
            X[0, 0] = np.nan
        plain = outcome(model, X, y)
        assert isinstance(plain, str) == (name == "missing")
        if outcome(clone(model).set_params(**{name: VALUES[name]}), X, y) != plain:
            return
    pytest.fail(f"{name} is ignored")


@pytest.mark.parametrize("kind", SUBSETS)
@pytest.mark.parametrize("setting", [{"cv": 10}, {"rule": "min"}, {"cv": 5, "rule": "1se"}])
def test_cv_or_rule_alone_asks_for_cross_validation(kind, setting):
    X, y = correlated(50, 6)
    model = kind(**setting).fit(X, y)
    assert model.criterion_ == "cv"
    assert model.path_.equals(kind("cv", **setting).fit(X, y).path_)


@pytest.mark.parametrize("model", FIXED, ids=repr)
def test_a_fixed_model_reports_its_errors_and_refuses_a_rule(model):
    X, y = correlated(60, 8, noise=3)
    validated = clone(model).set_params(cv=KFold(3)).fit(X, y)
    assert_allclose(validated.coef_, clone(model).fit(X, y).coef_, atol=1e-12)
    knob = validated.path_.columns[0]
    fixed = clone(validated.at(**{knob: validated.path_[knob].tolist()[validated.chosen_row_]}))
    errors = [fixed.fit(X[a], y[a]).predict(X[b]) - y[b] for a, b in KFold(3).split(X)]
    assert_allclose(validated.path_.cv_mse[validated.chosen_row_], np.mean(np.square(errors)))
    with pytest.raises(ValueError, match="rule='min' has no effect"):
        validated.set_params(rule="min").fit(X, y)


@pytest.mark.parametrize(
    ("model", "row"),
    [
        (fs.Ridge([3, 1]), {"alpha": 3}),
        (fs.Lasso([1, 0], tol=1e-9, max_iter=50), {"alpha": 0}),
        (fs.PLS(max_components=4), {"n_components": 2}),
        (fs.BestSubset("cv"), {"size": 2}),
        (fs.ForwardStepwise(), {"size": 2}),
    ],
    ids=repr,
)
def test_a_clone_of_another_row_fits_that_row(model, row):
    X, y = correlated(60, 6)
    model = clone(model).set_params(cv=GroupKFold(3), rule="1se")
    other = model.fit(X, y, groups=np.arange(60) % 7).at(**row)
    assert_allclose(clone(other).fit(X, y).coef_, other.coef_)


@pytest.mark.parametrize(
    "model",
    [
        *FIXED,
        *OTHERS,
        fs.Ridge(cv=KFold(3)),
        fs.Ridge(cv=RepeatedKFold()),
        fs.PLS(cv=PredefinedSplit(np.arange(30) % 3)),
        fs.Lasso(cv=[(np.arange(20), np.arange(20, 30))]),
    ],
    ids=lambda model: repr(model)[:40],
)
def test_groups_that_nothing_would_use_are_refused(model):
    with pytest.raises(ValueError, match="groups would not be used"):
        model.fit(*correlated(30, 5), groups=np.arange(30) % 5)


def test_groups_reach_a_splitter_of_the_users():
    class ByParity:
        def split(self, X, y, groups):
            yield groups % 2 == 0, groups % 2 == 1

    X, y = correlated(30, 5)
    groups = np.arange(30) // 4
    expected = fs.Ridge(cv=list(ByParity().split(X, y, groups))).fit(X, y)
    assert_array_equal(fs.Ridge(cv=ByParity()).fit(X, y, groups=groups).path_, expected.path_)
