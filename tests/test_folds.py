import numpy as np
import pytest
from datasets import correlated
from numpy.testing import assert_allclose
from sklearn.model_selection import LeaveOneGroupOut

from pyfastsub import Ridge
from pyfastsub._data.splits import make_splits


def held_out(cv, groups, seed=0):
    splits = make_splits(cv, seed, len(groups), None, (None, None, groups))
    return [split.test.tolist() for split in splits]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("cv", [2, 7, 0.25])
def test_folds_hold_whole_groups_and_are_balanced(cv, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 30, 60)
    groups = rng.permutation(np.arange(60).repeat(sizes))
    tests = held_out(cv, [f"g{group}" for group in groups], seed)
    for test in tests:
        assert len(test) == np.isin(groups, groups[test]).sum()
        assert abs(len(test) - len(groups) * min(cv, 1 / cv)) <= sizes.max() / 2
    if cv > 1:
        assert sorted(np.concatenate(tests)) == list(range(len(groups)))
    assert tests == held_out(cv, groups, seed) != held_out(cv, groups, seed + 1)


@pytest.mark.parametrize(("cv", "n_groups"), [("loo", 14), (None, 4), (4, 4)])
def test_one_fold_a_group(cv, n_groups):
    X, y = correlated(60, 5)
    groups = np.arange(60) % n_groups
    expected = Ridge(cv=LeaveOneGroupOut()).fit(X, y, groups=groups).path_
    assert_allclose(Ridge(cv=cv).fit(X, y, groups=groups).path_, expected)


def test_rows_that_do_not_count_need_no_group():
    X, y = correlated(60, 5)
    groups, weights = np.r_[np.nan, 99, np.arange(58) % 12], np.r_[0, 0, np.ones(58)]
    expected = Ridge().fit(X[2:], y[2:], groups=groups[2:]).path_
    assert_allclose(Ridge().fit(X, y, weights, groups).path_, expected)


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (10, np.arange(30) % 4, "Too few groups"),
        (None, np.zeros(30), "Too few groups"),
        (0.5, np.zeros(30), "Too few groups"),
        (None, np.arange(29), "each of the 30 rows"),
        (None, "subject", "each of the 30 rows"),
        (None, [None, *range(29)], "each of the 30 rows"),
    ],
)
def test_unusable_groups_are_explained(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        Ridge(cv=cv).fit(*correlated(30, 5), groups=groups)
