"""A term spans its numbers times the full indicators of its factors, whatever else is there."""

import itertools
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import matrix_rank
from numpy.testing import assert_allclose

from pyfastsub import OLS

N = 400


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    cells = list(itertools.product("pqr", "st", "uvw", [False, True]))
    X = pd.DataFrame((cells * N)[:N], columns=list("abcd"))
    return X.assign(x=rng.normal(size=N), z=rng.normal(size=N))


def full_span(X, name):
    def columns(variable):
        if variable.startswith("poly"):
            return np.column_stack([X.z, X.z**2])
        return X[["x"]].to_numpy() if variable == "x" else pd.get_dummies(X[variable]).to_numpy()

    def product(left, right):
        return (left[:, :, None] * right[:, None] * 1.0).reshape(N, -1)

    return reduce(product, map(columns, name.split(":")), np.ones((N, 1)))


VARIABLES = st.sampled_from(["a", "b", "c", "d", "x", "poly(z, 2, raw=True)"])
TERMS = st.lists(VARIABLES, min_size=1, max_size=3, unique=True)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(TERMS, min_size=2, max_size=6, unique_by=frozenset), st.booleans(), st.integers(0))
def test_own_and_borrowed_columns_are_a_basis_of_the_full_span(table, read, terms, intercept, pick):
    options = {"formula": " + ".join(map(":".join, terms)), "fit_intercept": intercept}
    constant = np.ones((N, int(options["fit_intercept"])))
    names = [term.name for term in read(table, np.arange(N), **options)[0].terms]
    members = names[(first := pick % (len(names) - 1)) : first + 2]
    for groups in [None, {"group": members}]:
        design, block = read(table, np.arange(N), terms=groups, **options)
        for term in design.terms:
            sums = [block[:, columns].sum(axis=1) for _, columns in term.borrowed]
            ours = np.column_stack([constant, block[:, term.columns], *sums])
            spans = [full_span(table, name) for name in (members if term.grouped else [term.name])]
            full = np.hstack([constant, *spans])
            assert ours.shape[1] == matrix_rank(ours) == matrix_rank(full)
            assert matrix_rank(np.hstack([ours, full])) == ours.shape[1]


def test_borrowed_directions_are_named_like_coefficients(table, read):
    def borrowed(formula, **options):
        return read(table, np.arange(N), formula=formula, **options)[0].terms[-1].borrowed

    assert borrowed("a * x") == (("x", (2,)),)
    assert [name for name, _ in borrowed("a:b + a:c")] == ["a[q]", "a[r]"]
    assert borrowed("0 + a + b", fit_intercept=False) == (("(Intercept)", (0, 1, 2)),)


@pytest.mark.parametrize("formula", [None, "x + d + a"])
def test_without_an_intercept_the_first_factor_has_every_level(formula, table):
    X, y = table[["x", "d", "a"]], table.z + 5
    model = OLS(fit_intercept=False, formula=formula).fit(X, y)
    assert model.coef_names_ == ["x", "d[False]", "d[True]", "a[q]", "a[r]"]
    assert_allclose(model.predict(X), OLS().fit(X, y).predict(X))
