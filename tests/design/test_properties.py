"""What holds for any table and any formula."""

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pyfastsub import OLS
from pyfastsub._design import read_training_data

quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
VARIABLES = ["a", "b", "town", "sex", "owner", "I(a**2)", "poly(b, 2)"]
terms = st.lists(
    st.lists(st.sampled_from(VARIABLES), min_size=1, max_size=3).map(":".join),
    min_size=1,
    max_size=5,
)


@quick
@given(terms, st.sampled_from(["uint8", "int64", "float32"]), st.sampled_from([object, "category"]))
def test_every_container_and_dtype_gives_one_design(frame, y, read, convert, terms, number, text):
    typed = convert(frame.astype({"b": number, "town": text}))
    (ours, block), (theirs, expected) = (
        read(X, y, formula="+".join(terms)) for X in (typed, frame)
    )
    assert ours.coef_names == theirs.coef_names
    assert_allclose(block, expected, atol=1e-12)


@quick
@given(terms, st.lists(st.integers(0, 59), max_size=5))
def test_a_row_does_not_depend_on_the_others(frame, y, read, terms, rows):
    design, block = read(frame, y, formula="+".join(terms))
    assert_allclose(design.matrix(frame.iloc[rows]), block[rows, :-1], atol=1e-12)


@quick
@given(terms, st.permutations(["Rome", "Bern", "Oslo"]), st.permutations(range(5)), st.booleans())
def test_baselines_and_orders_change_no_fit(frame, y, terms, levels, columns, fit_intercept):
    other = frame.astype({"town": pd.CategoricalDtype(levels)}).iloc[:, columns]
    ours, theirs = (
        OLS(formula="+".join(listed), fit_intercept=fit_intercept).fit(X, y).predict(X)
        for X, listed in [(frame, terms), (other, terms[::-1])]
    )
    assert_allclose(ours, theirs, atol=1e-6)


@settings(quick, max_examples=60)
@given(terms)
def test_needs_are_transitive_and_acyclic(frame, terms):
    design, _ = read_training_data(frame, np.arange(60), formula="+".join(terms))
    for position, term in enumerate(design.terms):
        assert position not in term.needs
        assert all(set(design.terms[i].needs) < set(term.needs) for i in term.needs)
