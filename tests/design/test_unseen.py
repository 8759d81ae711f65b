"""New rows that hold a level that training did not see, or that lack a value."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut

import pyfastsub as fs
from pyfastsub._data.sample import Sample
from pyfastsub._design import UnseenLevelWarning, read_training_data


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "formula",
    [None, "town * a + sex", "town:sex", "C(town, levels=['Rome', 'Oslo', 'Bern']) + town:b"],
)
def test_an_unseen_level_gets_the_weighted_mean_of_the_levels(
    formula, fit_intercept, frame, y, convert
):
    weights = np.arange(60.0)
    model = fs.OLS(formula=formula, fit_intercept=fit_intercept).fit(convert(frame), y, weights)
    shares = pd.Series(weights).groupby(frame.town).sum() / weights.sum()
    mean = sum(share * model.predict(frame.assign(town=town)) for town, share in shares.items())
    new = frame.assign(town=["Paris", "Lima", "Paris", *frame.town[3:]])
    with pytest.warns(UnseenLevelWarning, match="'town' holds .*'Lima'.* in 3 of 60 rows") as got:
        prediction = model.predict(convert(new))
    assert [warning.filename for warning in got] == [__file__]
    assert_allclose(prediction, np.r_[mean[:3], model.predict(frame)[3:]])


def test_one_warning_names_every_column(frame, y, read):
    X = frame.assign(b=frame.b % 3, owner=True)
    design, block = read(X, y, formula="sex + C(b) + owner")
    with pytest.warns(UnseenLevelWarning, match=r"'sex' holds 'x'.*'C\(b\)' holds 7.*False") as got:
        row = design.matrix(X[:1].assign(sex="x", b=7, owner=False))
    assert len(got) == 1
    assert_allclose(row[0], block[:, :-1].mean(axis=0))


@pytest.mark.parametrize("spelling", ["ROME", "Ro me"])
def test_a_misspelt_level_is_an_error(spelling, frame, y):
    with pytest.raises(ValueError, match=f"holds '{spelling}'.*Did you mean 'Rome'"):
        fs.OLS().fit(frame, y).predict(frame[:2].assign(town=["Paris", spelling]))


def test_without_stored_shares_an_unseen_level_is_an_error(frame, y, read):
    design, _ = read(frame, y)
    design = replace(design, coding=replace(design.coding, shares=None))
    with pytest.raises(ValueError, match="'town' holds 'Paris'"):
        design.matrix(frame.assign(town="Paris"))


def errors_of_a_loop(model, X, y, splitter):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnseenLevelWarning)
        return [
            np.mean(
                (y[test] - clone(model).fit(X.iloc[train], y[train]).predict(X.iloc[test])) ** 2
            )
            for train, test in splitter.split(X)
        ]


@pytest.mark.parametrize("rare", ["Aachen", "Zug"], ids=["baseline", "last"])
@pytest.mark.parametrize("splitter", [KFold(4), LeaveOneOut()], ids=["k-fold", "loo"])
@pytest.mark.parametrize("formula", [None, "town * a", "town + poly(a, 2)", "0 + town + sex"])
def test_cross_validation_equals_a_plain_loop(formula, splitter, rare, frame, y):
    frame.loc[0, "town"], y[0] = rare, 9
    options = {"formula": formula, "fit_intercept": formula != "0 + town + sex"}
    path = fs.Ridge(cv=splitter, n_alphas=3, **options).fit(frame, y).path_
    fixed = fs.Ridge(alpha=path.alpha[1], **options)
    expected = np.mean(errors_of_a_loop(fixed, frame, y, splitter))
    assert path.cv_mse[1] == pytest.approx(expected)
    if isinstance(splitter, KFold):
        assert fs.compare([fixed], frame, y, cv=splitter).cv_mse.iloc[0] == pytest.approx(expected)


def test_only_the_folds_that_lack_a_level_are_read_again(frame, y):
    frame.loc[20, "town"] = "Zug"
    sample = Sample(read_training_data(frame, y)[1], True, 1, (frame, y, None))
    sample.split(KFold(4), None)
    assert sample._groups
    assert sample._lacking == {1}


@pytest.mark.parametrize("formula", [None, "I(a > 0) + C(town) + poly(b, 2)"])
def test_with_drop_an_incomplete_row_is_predicted_as_nan(formula, frame, y, convert):
    model = fs.OLS(formula=formula, missing="drop").fit(frame, y)
    expected = np.r_[np.nan, np.nan, model.predict(frame)[2:]]
    frame.loc[0, "a"], frame.loc[1, "town"], frame["unused"] = np.nan, None, np.nan
    assert_allclose(model.predict(convert(frame)), expected)
    assert_allclose(model.predict(convert(frame[:2])), expected[:2])
    assert (
        np.isnan(model._fit.design.matrix(frame)).all(axis=1).tolist() == [True] * 2 + [False] * 58
    )
    with pytest.raises(ValueError, match="infinity in 'a'"):
        model.predict(frame.assign(a=np.inf))


def test_a_gap_in_an_unused_term_does_not_count(frame, y, read):
    design, _ = read(frame[["a", "b"]], y, missing="drop")
    assert_allclose(design.predict(frame.assign(a=np.nan), np.array([0, 2.0]), 0), 2 * frame.b)
