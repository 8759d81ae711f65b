"""missing="fill", against columns filled by hand and against refits on each fold's own rows."""

import pickle
from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from datasets import ames
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

import pyfastsub as fs
from pyfastsub._analysis.refitting import make_refitter

KINDS = [fs.OLS, fs.BestSubset, fs.ForwardStepwise, fs.BackwardStepwise, fs.ModelAverage]
KINDS += [fs.Ridge, fs.Lasso, fs.PCR, fs.PLS]
N = 90
FOLDS = list(KFold(3).split(range(N)))
WEIGHTS = 1.0 + np.arange(N) % 4


def gappy():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "a": rng.uniform(1, 9, N) + np.arange(N) / 9,  # so the folds' means differ
            "b": rng.normal(size=N),
            "town": rng.choice(["Bern", "None", "missing"], N),
            "owner": (rng.random(N) < 0.5).astype(object),
            "whole": rng.integers(0, 50, N),
        }
    )
    y = X.a + X.b + (X.town == "Bern") + rng.normal(size=N)
    for name in ("a", "b", "town", "owner"):
        X.loc[rng.random(N) < 0.2, name] = None
    return X, y


X, y = gappy()


def by_hand(values, weights=WEIGHTS):
    values = np.asarray(values, float)
    is_gap = np.isnan(values)
    mean = np.average(values[~is_gap], weights=weights[~is_gap])
    return np.c_[np.where(is_gap, mean, values), is_gap]


def dummies(column, *levels):
    return np.column_stack([*(column.isin([level]) for level in levels), column.isna()])


BY_HAND = np.c_[
    by_hand(X.a), by_hand(X.b), dummies(X.town, "None", "missing"), dummies(X.owner, True), X.whole
]
CONVERTERS = {
    "pandas": lambda table: table,
    "nullable": pd.DataFrame.convert_dtypes,
    "arrow": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda table: table.astype(object),
    "array": lambda table: table.to_numpy(object),
    "decimal": lambda table: table.assign(a=table.a.map(Decimal)),
    "categorical": lambda table: table.astype({"town": "category"}),
    "polars": pl.from_pandas,
    "pyarrow": lambda table: pa.Table.from_pandas(table, preserve_index=False),
}


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_the_columns_are_those_made_by_hand(convert):
    model = fs.Ridge(20, missing="fill").fit(convert(X), y, WEIGHTS)
    expected = fs.Ridge(20).fit(BY_HAND, y, WEIGHTS)
    assert_allclose(model.coef_, expected.coef_)
    assert_allclose(model.predict(convert(X)), expected.predict(BY_HAND))


def test_names_and_terms():
    groups = {"both": ["b", "owner"]}
    model = fs.BestSubset(size=4, terms=groups, include=["both"], missing="fill").fit(X, y)
    assert model.selected_ == ["both"]
    assert " ".join(model.coef_names_) == (
        "a a[missing] b b[missing] town[None] town[missing] town[(missing)] owner[True] "
        "owner[missing] whole"
    )
    assert_array_equal(np.flatnonzero(model.coef_), [2, 3, 7, 8])


@pytest.mark.parametrize("kind", KINDS)
def test_every_estimator(kind):
    model = pickle.loads(pickle.dumps(kind(missing="fill").fit(X, y)))
    assert get_tags(model).input_tags.allow_nan
    assert (model.n_rows_, model.n_dropped_) == (N, 0)
    assert model.score(X, y) > 0.5
    whole = X.dropna()
    same = (kind(missing=how).fit(whole, y[whole.index]).coef_ for how in ("fill", "raise"))
    assert_array_equal(*same)


def test_an_expression_is_computed_before_it_is_filled():
    formula = "log(a) * b + I(a > 8) + poly(b, 2, raw=True)"
    design = fs.OLS(formula=formula, missing="fill").fit(X, y, WEIGHTS)._fit.design
    a, b = by_hand(np.log(X.a)), by_hand(X.b)
    power = np.c_[b[:, 0], by_hand(X.b**2)]
    expected = np.c_[a, b, X.a > 8, X.a.isna(), power, a[:, :1] * b, a[:, 1:] * b]
    assert_allclose(design.matrix(X), expected)


FORMULAS = [
    None,
    "a * town + b:owner + whole + rare + once + flat",
    "bs(a, df=4) + scale(b) * owner + ns(rare, df=2) + C(town) + I(once > 0)",
]


def with_awkward_columns():
    """Columns whose gaps, or whose values, or whose only variation, are in the first fold."""
    first, noise = np.arange(N) < 30, np.random.default_rng(1).normal(size=N)
    return X.assign(
        rare=np.where(first, noise, np.nan),
        once=np.where(np.arange(N) == 3, np.nan, noise[::-1]),
        flat=np.where(first, noise**2, np.where(np.arange(N) % 5, 0.1, np.nan)),
        empty=np.nan,
    )


@pytest.mark.filterwarnings("ignore::pyfastsub.UnseenLevelWarning")
@pytest.mark.filterwarnings("ignore::pyfastsub.OutsideSpanWarning")
@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("fixed", [fs.Ridge(30), fs.Lasso(0.2), fs.PLS(2), fs.BestSubset(size=2)])
def test_each_fold_learns_for_itself(fixed, formula):
    table, model = with_awkward_columns(), clone(fixed).set_params(formula=formula, missing="fill")
    errors = np.empty(N)
    for train, test in FOLDS:
        refit = clone(model).fit(table.iloc[train], y[train], WEIGHTS[train])
        errors[test] = refit.predict(table.iloc[test]) - y[test]
    expected = np.average(errors**2, weights=WEIGHTS)
    assert_allclose(fs.compare([model], table, y, FOLDS, sample_weight=WEIGHTS).cv_mse, expected)
    model.set_params(cv=FOLDS).fit(table, y, WEIGHTS)
    assert_allclose(model.path_.cv_mse[model.chosen_row_], expected)


def test_resamples_learn_for_themselves():
    model, rows = fs.Lasso(cv=3, n_alphas=10, missing="fill"), np.arange(10, 70)
    counts = 1 + rows % 3
    refit = make_refitter(model, X, y, WEIGHTS, None).fit(rows, counts)
    expected = clone(model).fit(X.iloc[rows], y[rows], WEIGHTS[rows] * counts)
    assert_allclose(refit.path_.cv_mse, expected.path_.cv_mse)
    assert_allclose(refit.intercept_, expected.intercept_)
    piped = make_pipeline(FunctionTransformer(), model)
    assert_allclose(*fs.compare([model, piped], X, y, FOLDS).cv_mse)
    assert fs.stability(fs.BestSubset(missing="fill"), X, y, 5).frequency["a"] == 1


@pytest.mark.parametrize("formula", [None, "a * whole + bs(b, df=4) + I(town.str.lower())"])
def test_gaps_that_training_lacked(formula):
    train = X.dropna().drop(columns="owner")
    model = fs.OLS(formula=formula, missing="fill").fit(train, y[train.index])
    if formula is None:
        expected = model.predict(train[:3].assign(a=train.a.mean()))
        for gap in (np.nan, None, pd.NA):
            assert_allclose(model.predict(train[:3].assign(a=gap)), expected)
    row = train.iloc[[0] * len(train)]
    expected = model.predict(row.assign(b=train.b.to_numpy())).mean()
    assert_allclose(model.predict(row[:1].assign(b=np.nan)), expected)
    expected = model.predict(row.assign(town=train.town.to_numpy())).mean()
    with pytest.warns(fs.UnseenLevelWarning, match="holds a gap in 1 of 1"):
        assert_allclose(model.predict(row[:1].assign(town=np.nan)), expected)


@pytest.mark.parametrize("formula", [None, ". + poly(empty, 2) - empty"])
def test_an_empty_column_changes_nothing(formula):
    model = fs.OLS(formula=formula, missing="fill").fit(X.assign(empty=np.nan), y)
    expected = fs.OLS(missing="fill").fit(X, y).predict(X)
    for value in (np.nan, 3.0):
        assert_allclose(model.predict(X.assign(empty=value)), expected)


def test_the_indicator_of_a_constant_gets_the_coefficient():
    model = fs.OLS(missing="fill").fit(X[["a"]] * 0 + 0.1, y, WEIGHTS / 7)
    assert model.aliased_ == ["a"]


def test_rows_without_y_a_weight_or_an_offset_are_dropped():
    table, weights = X.assign(y=y, shift=0.5), WEIGHTS.copy()
    table.loc[0, "y"] = table.loc[1, "shift"] = weights[2] = np.nan
    model = fs.Ridge(5, formula="y ~ . - shift + offset(shift)", missing="fill")
    expected = fs.Ridge(5, missing="fill").fit(X[3:], y[3:], WEIGHTS[3:])
    assert model.fit(table, sample_weight=weights).n_dropped_ == 3
    assert_allclose(model.coef_, expected.coef_)
    assert_array_equal(np.flatnonzero(np.isnan(model.predict(table))), [1])
    assert_allclose(model.score(table, None, weights), expected.score(X[3:], y[3:], WEIGHTS[3:]))
    with pytest.warns(fs.DroppedRowsWarning, match="never filled"):
        fs.Ridge(5, missing="fill").fit(X, y.where(y.index < 40))


@pytest.mark.parametrize("formula", [None, "a + log(whole + 1)", "scale(a) + whole"])
@pytest.mark.parametrize("column", ["a", "whole"])
def test_infinity_is_not_filled(column, formula):
    table = X.assign(**{column: X[column].mask(X.index == 5, np.inf)})
    model = fs.OLS(formula=formula, missing="fill").fit(X, y)
    for call in (model.predict, lambda table: model.fit(table, y)):
        with pytest.raises(ValueError, match=rf"^There is infinity in '{column}' \(1 of"):
            call(table)


@pytest.mark.parametrize(
    "convert", [np.array, np.ma.masked_invalid, sparse.csr_array, lambda a: da.from_array(a, 20)]
)
def test_arrays(convert):
    numbers = X[["a", "b", "whole"]].to_numpy()
    given = convert(numbers)
    model = fs.Ridge(20, missing="fill").fit(given, y.to_numpy(), WEIGHTS)
    columns = BY_HAND[:, [0, 1, 2, 3, -1]]
    expected = fs.Ridge(20).fit(columns, y, WEIGHTS).predict(columns)
    assert_allclose(np.asarray(model.predict(given)), expected)
    assert_array_equal(numbers, X[["a", "b", "whole"]])
    assert np.isnan(numbers).any()


@pytest.mark.parametrize(
    "formula", ["y ~ .", "y ~ poly(rare, 2, raw=True) + C(rare // 9) + a:town"]
)
def test_dask_equals_memory(formula):
    table = with_awkward_columns().assign(y=y.mask(y.index == 7), w=WEIGHTS).drop(columns="owner")
    lazy = dd.from_pandas(table, npartitions=4)
    model = fs.Ridge([3, 30], cv=FOLDS, formula=formula, missing="fill")
    expected = clone(model).fit(table, sample_weight=table.w)
    assert model.fit(lazy, sample_weight=lazy.w).n_dropped_ == 1
    assert model.coef_names_ == expected.coef_names_
    assert_allclose(model.path_.cv_mse, expected.path_.cv_mse)
    assert_allclose(model.predict(lazy).compute(), expected.predict(table))


def test_raw_ames():
    houses, price = ames()
    model = fs.ForwardStepwise(max_size=40, formula="log(price) ~ .", missing="fill")
    assert model.fit(houses.assign(price=price)).n_rows_ == 2930
    assert {"Lot.Frontage[missing]", "Alley[missing]"} <= set(model.coef_names_)
    assert model.score(houses.assign(price=price)) > 0.85
