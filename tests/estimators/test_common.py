"""What must hold for every estimator."""

import gc
import pickle
import weakref
from dataclasses import replace

import datasets
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from pyfastsub import (
    OLS,
    PCR,
    PLS,
    BackwardStepwise,
    BestSubset,
    ForwardStepwise,
    Lasso,
    ModelAverage,
    Ridge,
    compare,
    stability,
)
from pyfastsub._runtime import threads

# Estimators that cross-validate, each with the column of `path_` that is also the parameter which
# fixes a candidate.
VALIDATED = [
    (BestSubset("cv"), "size"),
    (ForwardStepwise("cv"), "size"),
    (BackwardStepwise("cv", swaps=True), "size"),
    (BestSubset("cv", alpha=5), "size"),
    (Ridge(n_alphas=6), "alpha"),
    (Lasso(n_alphas=6), "alpha"),
    (PCR(), "n_components"),
    (PLS(), "n_components"),
]
ESTIMATORS = [
    BestSubset(),
    BestSubset(alpha=0.5),
    ForwardStepwise(),
    BackwardStepwise(),
    ModelAverage(),
    OLS(),
    Ridge(),
    Lasso(),
    PCR(),
    PLS(),
]
PATH_MODELS = [estimator for estimator in ESTIMATORS if hasattr(estimator, "at")]
TRANSFORMERS = [estimator for estimator in ESTIMATORS if hasattr(estimator, "transform")]

every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
every_validated = pytest.mark.parametrize(("estimator", "knob"), VALIDATED, ids=repr)


def draw(n=60, p=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) * rng.uniform(0.5, 20, p) + rng.uniform(-9, 9, p)
    return X, X[:, :3] @ (1 / X[:, :3].std(axis=0)) + rng.standard_normal(n)


def with_parameters(estimator, **parameters):
    return clone(estimator).set_params(**parameters)


def fit_candidate(model, knob, value, *data):
    fixed = clone(model.at(**{knob: value}))
    if knob != "size":
        return fixed.fit(*data)
    # With terms of several columns, a stepwise path may skip a size on some rows.
    fitted = fixed.set_params(size=None, criterion="aic").fit(*data)
    return fitted.at(size=max(size for size in fitted.path_["size"] if size <= value))


def assert_equals_refitting(model, knob, X, y, splits, weights=None):
    """Compare `path_` with a plain loop that fits each candidate on each training set."""
    weights = np.ones(len(y)) if weights is None else weights
    take = X.take if isinstance(X, pd.DataFrame) else X.__getitem__
    path = model.path_.dropna(subset="cv_mse")
    errors = np.empty((len(splits), len(path)))
    for fold, (train, test) in enumerate(splits):
        for row, value in enumerate(path[knob].tolist()):
            fixed = fit_candidate(model, knob, value, take(train), y[train], weights[train])
            squares = (fixed.predict(take(test)) - y[test]) ** 2
            errors[fold, row] = np.average(squares, weights=weights[test])
    assert len(path) > 1
    mse, se = datasets.over_folds(errors, [weights[test].sum() for _, test in splits])
    assert_allclose(path["cv_mse"], mse, rtol=1e-7)
    assert_allclose(path["cv_se"], se, rtol=1e-6)


def expected_failures(estimator):
    reasons = {}
    if hasattr(estimator, "transform"):
        reasons["check_estimators_nan_inf"] = (
            "On this noise it uses no column, and a column that is not used may hold anything."
        )
    if isinstance(estimator, BackwardStepwise | ModelAverage):
        for kind in ("dense", "sparse"):
            reasons[f"check_sample_weight_equivalence_on_{kind}_data"] = (
                "Weights are precisions, not counts: repeating a row changes the number of rows."
            )
    return reasons


@pytest.mark.filterwarnings("ignore::pyfastsub.OutsideSpanWarning")  # some train on wide data
@parametrize_with_checks(
    # Some checks have 30 columns and 15 rows.
    [
        clone(e).set_params(max_size=5) if isinstance(e, BestSubset | ModelAverage) else e
        for e in ESTIMATORS
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@every_validated
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("splitter", [KFold(4, shuffle=True, random_state=1), TimeSeriesSplit(3)])
def test_cross_validation_equals_refitting(estimator, knob, splitter, fit_intercept):
    X, y = draw()
    weights = np.arange(len(y)) % 5 / 2
    model = with_parameters(estimator, cv=splitter, fit_intercept=fit_intercept).fit(X, y, weights)
    assert_equals_refitting(model, knob, X, y, list(splitter.split(X)), weights)


@pytest.mark.parametrize(("estimator", "knob"), VALIDATED[4:], ids=repr)
def test_folds_are_not_standardised_unless_the_model_is(estimator, knob):
    X, y = draw()
    model = with_parameters(estimator, cv=KFold(3), standardize=False).fit(X, y)
    assert_equals_refitting(model, knob, X, y, list(KFold(3).split(X)))


def test_a_choice_by_folds_is_proven_only_if_their_searches_are():
    class StoppedInFolds(BestSubset):
        def _search(self, *arguments, is_fold):
            proof = super()._search(*arguments, is_fold=is_fold)
            return replace(proof, floor=np.zeros_like(proof.floor)) if is_fold else proof

    assert BestSubset("cv").fit(*draw()).optimal_
    assert not StoppedInFolds("cv").fit(*draw()).optimal_


@pytest.mark.parametrize("estimator", ESTIMATORS[:4], ids=repr)
def test_folds_leave_the_criteria_of_weighted_rows_alone(estimator):
    X, y = draw()
    weights = 1 + np.arange(len(y)) % 3
    plain, validated = (
        with_parameters(estimator, criterion="aic", cv=cv).fit(X, y, weights) for cv in (None, 4)
    )
    assert_allclose(validated.path_["aic"], plain.path_["aic"])


@every_validated
def test_groups_reach_the_splitter(estimator, knob):
    X, y = draw()
    groups = np.arange(len(y)) % 7
    model = with_parameters(estimator, cv=GroupKFold(3), include=[4]).fit(X, y, groups=groups)
    assert_equals_refitting(model, knob, X, y, list(GroupKFold(3).split(X, y, groups)))


@every_validated
def test_transforms_are_learned_within_each_fold(estimator, knob):
    X, y = draw(p=3)
    table = pd.DataFrame(X, columns=list("abc"))
    formula = "cr(a, df=3, constraints='center') + poly(b, 2) + c"
    model = with_parameters(estimator, cv=KFold(3), formula=formula).fit(table, y)
    assert_equals_refitting(model, knob, table, y, list(KFold(3).split(X)))


@every_validated
def test_a_held_out_outlier_leaves_the_fit_unchanged(estimator, knob):
    X, y = draw()
    X[-1], y[-1] = 1e4, -1e4
    splits = [(np.arange(40), np.arange(40, 60))]
    model = with_parameters(estimator, cv=splits).fit(X, y)
    assert_equals_refitting(model, knob, X, y, splits)


@every_validated
def test_a_level_may_be_absent_from_a_training_fold(estimator, knob):
    X, y = draw()
    table = pd.DataFrame(X).add_prefix("x")
    table["kind"] = ["a"] + ["b", "c"] * 29 + ["d"]
    table["single"] = np.eye(60)[7]
    model = with_parameters(estimator, cv=5).fit(table, y)
    assert np.isfinite(model.path_["cv_mse"].iloc[:6]).all()
    assert np.isfinite(model.predict(table)).all()


@every_estimator
def test_predicts_from_its_coefficients(estimator):
    X, y = datasets.credit()
    model = clone(estimator).fit(X, y)
    design = pd.get_dummies(X, drop_first=True, prefix_sep="[", dtype=float)
    design = design[[name.rstrip("]") for name in model.coef_names_]]
    assert_allclose(model.predict(X[X.columns[::-1]]), design @ model.coef_ + model.intercept_)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("estimator", PATH_MODELS, ids=repr)
def test_path_describes_its_models(estimator):
    X, y = draw()
    weights = 1 + np.arange(len(y)) % 3
    model = clone(estimator).fit(X, y, weights)
    residuals = X @ model.coef_path_.T + model.intercept_path_ - y[:, None]
    assert_allclose(model.path_["rss"], weights @ residuals**2)
    assert_array_equal(model.coef_, model.coef_path_[model.chosen_row_])


@every_validated
def test_at_gives_another_row_and_leaves_the_model_alone(estimator, knob):
    X, y = draw()
    model = clone(estimator).fit(X, y)
    before = model.predict(X)
    other = model.at(**{knob: model.path_[knob].tolist()[1]})
    assert_allclose(other.predict(X), X @ model.coef_path_[1] + model.intercept_path_[1])
    assert_allclose(clone(other).fit(X, y).predict(X), other.predict(X))
    assert_array_equal(model.predict(X), before)


@every_estimator
def test_rows_of_weight_zero_do_not_exist(estimator):
    X, y = draw()
    weights = (np.arange(len(y)) % 4).astype(float)
    kept = weights > 0
    model = clone(estimator).fit(X, np.where(kept, y, 1e9), weights)
    assert_allclose(model.coef_, clone(estimator).fit(X[kept], y[kept], weights[kept]).coef_)


@every_estimator
def test_units_do_not_matter(estimator):
    X, y = draw()
    scales = np.logspace(-120, 120, X.shape[1])
    model = clone(estimator).fit(X, y)
    rescaled = clone(estimator).fit((X + 1e4) * scales, 40 * y)
    assert_allclose(rescaled.coef_ * scales, 40 * model.coef_, rtol=1e-7)


@every_estimator
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("scale", [1e-170, 1e160])
def test_a_y_whose_squares_are_out_of_range_is_refused(estimator, scale):
    X, y = draw()
    with pytest.raises(ValueError, match="Rescale y"):
        clone(estimator).fit(X, y * scale)


def test_labels_pair_the_rows_everywhere():
    X, y = draw()
    X = pd.DataFrame(X, index=[f"row {i}" for i in range(len(y))]).add_prefix("v")
    aligned = pd.DataFrame({"y": y, "w": 1 + np.arange(60) % 3, "g": np.arange(60) // 7}, X.index)

    def results(rest):
        options = {"sample_weight": rest.w, "groups": rest.g}
        model, ols = Ridge(cv=GroupKFold(3)).fit(X, rest.y, **options), OLS().fit(X, rest.y)
        return [
            *model.path_.cv_mse,
            model.score(X, rest.y, rest.w),
            ols.press(X, rest.y),
            *ols.predict_interval(X, sample_weight=rest.w).upper,
            *compare([OLS(), LinearRegression()], X, rest.y, GroupKFold(3), **options).cv_mse,
            *stability(BestSubset(), X, rest.y, 9, **options).frequency,
        ]

    assert results(aligned.sample(frac=1, random_state=0)) == results(aligned)


@every_estimator
def test_a_constant_column_changes_no_prediction(estimator):
    X, y = draw()
    padded = np.insert(X, 2, 0.7, axis=1)
    model = clone(estimator).fit(padded, y)
    assert model.coef_[2] == 0
    assert_allclose(model.predict(padded), clone(estimator).fit(X, y).predict(X))


@every_estimator
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [60, 30_000])
def test_a_column_that_is_constant_up_to_rounding_changes_nothing(estimator, dtype, n):
    X, y = draw(n)
    X, parts = X.astype(dtype), np.abs(X).astype(dtype)
    total = (100 * parts / parts.sum(axis=1, keepdims=True)).sum(axis=1)
    assert np.ptp(total) > 0
    model = clone(estimator).fit(np.c_[X, total], y)
    assert model.coef_[-1] == 0
    assert_allclose(model.predict(np.c_[X, total]), clone(estimator).fit(X, y).predict(X))
    with pytest.raises(ValueError, match="y is constant"):
        clone(estimator).fit(X, total)


@every_validated
def test_a_column_may_vary_by_rounding_alone_in_one_fold(estimator, knob):
    X, y = draw()
    level = np.r_[2, np.ones(59)]
    noisy = level + np.arange(60) % 3 * 2.0**-52
    paths = [clone(estimator).fit(np.c_[X, last], y).path_.cv_mse for last in (level, noisy)]
    assert_allclose(*paths)


@pytest.mark.parametrize("estimator", [e for e in PATH_MODELS if type(e) is not Ridge], ids=repr)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_null_model_explains_exactly_nothing(estimator, fit_intercept):
    for seed in range(12):
        model = with_parameters(estimator, fit_intercept=fit_intercept).fit(*draw(seed=seed))
        assert model.path_.r2[0] == 0
        assert not model.coef_path_[0].any()
        if hasattr(model, "ols"):
            assert model.at(size=0).ols().r2_ == model.at(size=0).ols().adj_r2_ == 0


@every_estimator
def test_threads_do_not_change_the_answer(estimator, monkeypatch):
    pools, map_in_pool = [], threads._map_in_pool

    def spy(function, items, n_threads):
        pools.append(n_threads)
        return map_in_pool(function, items, n_threads)

    monkeypatch.setattr(threads, "_map_in_pool", spy)
    monkeypatch.setattr(threads, "_SECONDS_WORTH_A_THREAD", 0)
    X, y = draw(n=240_000)  # enough rows for several tasks
    one, three = (with_parameters(estimator, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert set(pools) == {3}
    assert_array_equal(one.coef_, three.coef_)
    if hasattr(one, "path_"):
        pd.testing.assert_frame_equal(one.path_, three.path_, check_exact=True)


@every_estimator
def test_leaves_its_input_alone_and_lets_go_of_it(estimator):
    X, y = draw(n=5000)
    X.flags.writeable = y.flags.writeable = False
    model = clone(estimator).fit(X, y)
    references = weakref.ref(X), weakref.ref(y)
    size = X.nbytes
    del X, y
    gc.collect(1)
    assert [reference() for reference in references] == [None, None]
    assert len(pickle.dumps(model)) < size / 4


@every_estimator
def test_works_in_a_pipeline_under_grid_search(estimator):
    X, y = draw()
    pipeline = make_pipeline(StandardScaler(), clone(estimator))
    parameter = f"{pipeline.steps[-1][0]}__fit_intercept"
    search = GridSearchCV(pipeline, {parameter: [False, True]}, cv=3).fit(X, y + 50)
    assert search.best_params_ == {parameter: True}


@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=repr)
def test_set_output_gives_a_named_table(estimator):
    X, y = draw()
    model = clone(estimator).set_output(transform="pandas").fit(X, y)
    assert list(model.transform(X).columns) == list(model.get_feature_names_out())


@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=repr)
def test_names_other_than_the_training_ones_are_refused(estimator):
    X, y = draw()
    model = clone(estimator).fit(pd.DataFrame(X, columns=list("abcdef")), y)
    with pytest.raises(ValueError, match="feature_names_in_"):
        model.get_feature_names_out(list("fedcba"))


@every_estimator
def test_reports_dropped_rows(estimator):
    X, y = draw()
    X[[3, 9], 1] = np.nan
    with pytest.raises(ValueError, match="x1"):
        clone(estimator).fit(X, y)
    model = with_parameters(estimator, missing="drop").fit(X, y)
    assert (model.n_rows_, model.n_dropped_) == (58, 2)
    assert "2 incomplete rows dropped" in str(model.summary())


@every_estimator
def test_a_failed_fit_leaves_no_model(estimator):
    X, y = draw()
    model = clone(estimator).fit(X, y)
    X[5, 2] = np.inf
    with pytest.raises(ValueError, match="x2"):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.summary()


@every_estimator
def test_a_bad_value_names_its_parameter(estimator):
    X, y = draw()
    for name in estimator.get_params():
        with pytest.raises((ValueError, TypeError), match=name):
            with_parameters(estimator, **{name: -1.5}).fit(X, y)
