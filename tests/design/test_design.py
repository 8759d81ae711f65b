import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyfastsub._design import Term

COEF = np.arange(1.0, 7.0)


@pytest.fixture
def design(frame, y, read):
    return read(frame, y)[0]


def test_predict_matches_columns_by_name(design, frame, dummies, convert):
    X = convert(frame.assign(extra="x").iloc[:, ::-1])
    assert_allclose(design.predict(X, COEF, 0.5), dummies @ COEF + 0.5)
    assert_allclose(design.predict(X[:1], COEF, 0.5), dummies[:1] @ COEF + 0.5)
    assert design.predict(X[:0], COEF, 0.5).shape == (0,)


def test_predict_over_several_blocks(design, frame, dummies):
    X = pd.concat([frame] * 500)
    assert_allclose(design.predict(X, COEF, 0), np.tile(dummies @ COEF, 500))


def test_without_names_columns_match_by_position(design, frame, dummies):
    assert_array_equal(design.matrix(frame.to_numpy()), dummies)
    with pytest.raises(ValueError, match=r"X has 4 features, but \w+ is expecting 5"):
        design.matrix(frame.to_numpy()[:, 1:])


def test_unused_terms_may_hold_anything_or_be_absent(design, frame, dummies):
    coef = COEF * [0, 0, 0, 1, 0, 1]
    X = frame.assign(a=np.nan, town="Paris").drop(columns="owner")
    assert_allclose(design.predict(X, coef, 0), dummies @ coef)
    assert_array_equal(design.matrix(X, [4, 2]), dummies[:, [3, 5]])
    assert_array_equal(design.predict(X, coef * 0, 2), np.full(60, 2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"town": "oslo"}, "'town' holds 'oslo'.*Did you mean 'Oslo'"),
        ({"town": None}, "NaN.*'town'"),
        ({"a": np.nan}, "NaN.*'a'"),
        ({"a": np.inf}, "infinity in 'a'"),
        ({"a": "1,5"}, "'a' must hold numbers.*'1,5'"),
    ],
)
def test_used_terms_are_checked(change, message, design, frame, convert):
    with pytest.raises(ValueError, match=message):
        design.predict(convert(frame.assign(**change)), COEF, 0)


def test_an_absent_column_is_named(design, frame):
    with pytest.raises(ValueError, match=r"lacks.*'town'.*Did you mean 'Town'"):
        design.predict(frame.rename(columns={"town": "Town"}), COEF, 0)


def test_select_inputs_keeps_the_container(design, frame, convert):
    X = convert(frame.iloc[:, ::-1])
    selected = design.select_inputs(X, [0, 1])
    assert type(selected) is type(X)
    assert selected.equals(convert(frame[["a", "town"]]))


def test_a_design_holds_no_rows(design, frame, y, read):
    longer, _ = read(pd.concat([frame] * 50), np.tile(y, 50))
    assert len(pickle.dumps(longer)) == pytest.approx(len(pickle.dumps(design)), abs=50)


def test_find_terms(frame, y, read):
    design, _ = read(frame, y, formula="a * town + poly(b, 2)")
    assert design.find_terms(None, "include") == ()
    assert design.find_terms("town", "include") == design.find_terms(np.int64(1), "include") == (1,)
    assert design.find_terms(["town:a", "poly(b,2)", 0, "a"], "include") == (0, 2, 3)


@pytest.mark.parametrize(
    ("wanted", "message"),
    [("twon", "Did you mean 'town'"), ([5], "from 0 to 4"), ([-1], "-1"), ([True], "not True")],
)
def test_terms_that_do_not_exist(wanted, message, design):
    with pytest.raises(ValueError, match=f"exclude.*{message}"):
        design.find_terms(wanted, "exclude")


def test_grouping(frame, dummies, y, read):
    design, _ = read(frame, y, terms={"person": ["sex", "a"]})
    assert design.terms[0] == Term("person", (0, 5), (), True, (0, 4))
    assert [term.name for term in design.terms] == ["person", "town", "b", "owner"]
    assert_array_equal(design.matrix(frame, [0, 2]), dummies[:, [0, 3, 5]])


def test_grouping_carries_the_hierarchy_over(frame, y, read):
    design, _ = read(frame, y, formula="a * b + sex + a:sex", terms={"ab": ["a", "b", "a:b"]})
    assert {term.name: term.needs for term in design.terms} == {
        "ab": (),
        "sex": (),
        "a:sex": (0, 1),
    }


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["a", "b"], "must be a dict"),
        ({"g": []}, "is empty"),
        ({"g": ["a", "c"]}, "no term 'c'"),
        ({"g": ["a", "b"], "h": ["b"]}, "'b' is in both"),
        ({"sex": ["a", "b"]}, "'sex' is taken"),
        ({"g": ["a", "b:sex"], "h": ["b", "a:sex"]}, "needs the other"),
    ],
)
def test_refused_groups(groups, message, frame, y, read):
    with pytest.raises(ValueError, match=message):
        read(frame, y, formula="(a + b) * sex", terms=groups)


def test_a_group_needs_what_its_needs_do(read):
    X = pd.DataFrame(np.random.default_rng(0).standard_normal((20, 4)), columns=list("abcd"))
    groups = {"first": ["a:b", "c"], "second": ["c:d"]}
    design, _ = read(X, X.a**2, formula="a * b + c * d", terms=groups)
    needs = {term.name: {design.terms[i].name for i in term.needs} for term in design.terms}
    assert needs["second"] == {"a", "b", "first", "d"}
