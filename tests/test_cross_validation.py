import datasets
import numpy as np
import pytest
from datasets import correlated
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedKFold, ShuffleSplit

from pyfastsub import PCR, PLS, Lasso, Ridge
from pyfastsub._design import Rows
from pyfastsub._selection.validation import FoldErrors

CASES = datasets.reference_cases("cv")


def refitted_errors(X, y, splits, alphas):
    def error(alpha, train, test):
        return np.mean((Ridge(alpha).fit(X[train], y[train]).predict(X[test]) - y[test]) ** 2)

    splits = list(splits)
    errors = [[error(alpha, *split) for alpha in alphas] for split in splits]
    return np.average(errors, 0, [len(test) for _, test in splits])


@pytest.mark.parametrize("estimator", [Ridge, Lasso, PCR, PLS])
@pytest.mark.parametrize(("rule", "answer"), [("min", "best"), ("1se", "best_1se")])
def test_reproduces_r(estimator, rule, answer):
    case = CASES[f"hitters_{estimator.__name__.lower()}"]
    X, y = datasets.hitters()
    model = estimator(case["grid"], cv=datasets.reference_folds(len(y)), rule=rule).fit(X, y)
    assert_allclose(model.path_["cv_mse"], case["pooled_mse"], rtol=1e-9)
    assert_allclose(model.path_["cv_se"], case["se"], rtol=1e-9)
    assert case["grid"][model.chosen_row_] == case[answer]


def test_weighted_folds_give_glmnets_cvm_and_cvsd():
    X, y = datasets.hitters()
    model = Lasso([100, 30, 10], cv=datasets.reference_folds(len(y)))
    path = model.fit(X, y, 0.5 + np.arange(len(y)) % 5 / 2).path_
    assert_allclose(path["cv_mse"], [137071.616682, 115477.88577, 115605.148682], rtol=1e-8)
    assert_allclose(path["cv_se"], [24552.9197007, 22685.4007362, 22364.3220544], rtol=1e-8)


@pytest.mark.parametrize("shape", [(41, 6), (65, 45), (14, 30)])
@pytest.mark.parametrize(
    ("cv", "splitter"),
    [
        (7, KFold(7, shuffle=True, random_state=0)),
        (13, KFold(13, shuffle=True, random_state=0)),
        ("loo", LeaveOneOut()),
        (0.3, ShuffleSplit(1, test_size=0.3, random_state=0)),
        (RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),) * 2,
    ],
)
def test_each_kind_of_cv_equals_scikit_learns_splits(cv, splitter, shape):
    X, y = correlated(*shape)
    model = Ridge([30, 1], cv=cv).fit(X, y)
    assert_allclose(model.path_["cv_mse"], refitted_errors(X, y, splitter.split(X), [30, 1]))


def test_splits_speak_of_the_users_rows_and_may_be_masks_or_repeat_rows():
    X, y = correlated(30, 5)
    rows = np.arange(30)
    splits = [(rows < 20, rows >= 20), (rows[20:].repeat(2), rows[:10])]
    expected = refitted_errors(X, y, [(rows[1:20], rows[20:]), (splits[1][0], rows[1:10])], [3, 1])
    X[0, 0] = np.nan
    assert_allclose(Ridge([3, 1], cv=splits, missing="drop").fit(X, y).path_["cv_mse"], expected)


def test_tall_rows_are_read_once(monkeypatch):
    heights, read = [], Rows.block

    def counting_read(*arguments, **keywords):
        block = read(*arguments, **keywords)
        heights.append(len(block))
        return block

    monkeypatch.setattr(Rows, "block", counting_read)
    Lasso().fit(*correlated(500, 8))
    assert sum(heights) == 500


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"cv": 40}, "Too few rows for cv=40"),
        ({"cv": 0.999}, "Too few rows"),
        ({"cv": 1}, "cv must be"),
        ({"cv": "LOO"}, "'loo'"),
        ({"cv": []}, "no split"),
        ({"cv": [([0, 1], [99])]}, "positions among the 30 rows"),
        ({"cv": [1, 2, 3]}, "pair"),
        ({"cv": [([], [1])]}, "to train on"),
        ({"cv": 0.3, "rule": "1se"}, "one validation set"),
    ],
)
def test_unusable_folds_are_explained(parameters, message):
    with pytest.raises(ValueError, match=message):
        Ridge(**parameters).fit(*correlated(30, 5))


def test_a_candidate_missing_from_a_fold_is_not_chosen():
    errors = FoldErrors(np.array([[np.nan, 5.0, 3.0, 0.0], [0.0, 5.0, 3.0, np.nan]]), np.ones(2))
    assert errors.choose("min") == errors.choose("1se") == 2
