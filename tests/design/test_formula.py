import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.linalg import matrix_rank
from numpy.testing import assert_allclose, assert_array_equal

from pyfastsub._design import read_training_data


def test_names_values_and_needs(frame, y, read, convert):
    design, block = read(convert(frame), y, formula="sex * a + log(b)")
    assert design.coef_names == ("sex[m]", "a", "log(b)", "sex[m]:a")
    assert [term.needs for term in design.terms] == [(), (), (), (0, 1)]
    assert [term.inputs for term in design.terms] == [(4,), (0,), (2,), (0, 4)]
    male = frame["sex"] == "m"
    assert_allclose(block.T, [male, frame["a"], np.log(frame["b"]), male * frame["a"], y])


@pytest.mark.parametrize(
    "formula",
    [
        ".",
        "(a + b + town + sex)**2",
        "town * sex * a",
        "town:sex",
        "town:a",
        "town / sex",
        "town:sex:a + a",
        "town:sex + sex:C(owner)",
        "poly(a, 3) * town + bs(b, df=4)",
        "C(b > 20) + I(a**2) + scale(b):a",
        "0 + town + sex",
    ],
)
def test_columns_span_what_formulaic_spans_without_redundancy(formula, frame, y, read):
    intercept = not formula.startswith("0")
    ours = read(frame, y, formula=formula, fit_intercept=intercept)[1][:, :-1]
    ours = np.column_stack([np.ones(60), ours]) if intercept else ours
    theirs = formulaic.model_matrix(formula, frame).to_numpy(float)
    assert ours.shape[1] == matrix_rank(ours) == matrix_rank(theirs)
    assert matrix_rank(np.hstack([ours, theirs])) == ours.shape[1]


def test_needs_lists_every_contained_term_that_is_present(frame, y, read):
    design, _ = read(frame, y, formula="a + b + a:b + a:b:sex")
    assert [term.needs for term in design.terms] == [(), (), (0, 1), (0, 1, 2)]


def test_cubic_splines_are_independent_of_the_intercept(frame, y, read):
    _, block = read(frame, y, formula="cr(a, df=4)")
    assert matrix_rank(np.column_stack([np.ones(60), block[:, :-1]])) == 5


def test_only_the_formulas_columns_are_checked(frame, y, read):
    X = frame.assign(name=[f"n{i}" for i in range(60)], empty=np.nan)
    assert read(X, y, formula="a + b", missing="drop")[1].shape == (60, 3)


def test_awkward_column_names(frame, y, read):
    X = frame[["a", "b", "sex"]].set_axis(["lot area", "C", "class"], axis=1)
    _, block = read(X, y, formula="I(`lot area` * C) + C(Q('class')) + `lot area`")
    assert_allclose(block.T[:3], [frame["a"] * frame["b"], frame["sex"] == "m", frame["a"]])


def test_dotted_names_need_no_quotes(frame, y, read):
    _, block = read(frame.rename(columns={"b": "Lot.Area"}), y, formula="np.log(Lot.Area)")
    assert_allclose(block[:, 0], np.log(frame["b"]))


def test_small_integers_do_not_wrap(y, read):
    _, block = read(np.full((60, 2), 100, np.int8), y, formula="x0:x1 + I(x0**2)")
    assert_array_equal(block[:, :2], 10_000)


def test_factors_from_numbers_dates_and_chosen_levels(frame, y, read):
    X = frame.assign(b=frame["b"] % 3, day=pd.date_range("2020-01-01", periods=60))
    formula = "C(b) + C(town, levels=['Rome', 'Oslo', 'Bern']) + C(day.dt.month)"
    design, block = read(X, y, formula=formula)
    suffixes = [name.rpartition(")")[2] for name in design.coef_names]
    assert suffixes == ["[1]", "[2]", "[Oslo]", "[Bern]", "[2]"]
    assert_array_equal(block[:, 4], np.arange(60) >= 31)


def test_transforms_are_replayed_not_relearned(frame, y, read):
    design, block = read(frame, y, formula="poly(a, 2) * town + scale(b) + C(b > 9)")
    assert_allclose(pickle.loads(pickle.dumps(design)).matrix(frame[:1]), block[:1, :-1])


def test_relearning_equals_reading_the_training_rows_alone(frame, y):
    formula = "bs(a, df=5) + center(b):sex + log(b)"
    weights = (np.arange(60) >= 5) * 1.0
    _, rows = read_training_data(frame, y, weights, formula=formula)
    before = rows.block(slice(None))
    train = np.argsort(frame["a"].to_numpy()[5:])[5:-5]
    alone, _ = read_training_data(frame[5:].iloc[train], y[5:][train], formula=formula)
    assert rows.has_transforms
    assert_allclose(rows.relearn(train).block(slice(None))[:, :-1], alone.matrix(frame[5:]))
    assert_array_equal(rows.block(slice(None)), before)
    plain = read_training_data(frame, y, formula="log(b) * a")[1]
    assert plain.relearn(train) is plain


def test_a_gap_is_not_hidden_by_a_comparison(frame, y, read):
    design, _ = read(frame, y, formula="I(a > 0)")
    frame.loc[0, "a"] = np.nan
    for attempt in [lambda: read(frame, y, formula="I(a > 0)"), lambda: design.matrix(frame)]:
        with pytest.raises(ValueError, match=r"NaN.*'a'"):
            attempt()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("b ~ a", "Leave out y, or the left side"),
        ("a +* b", "cannot be read"),
        ("1", "no terms"),
        ("a - 1", "fit_intercept=False"),
        ("a + twon", "no column 'twon'. Did you mean 'town'"),
        ("log(Town)", "no column 'Town'. Did you mean 'town'"),
        ("log(a)", r"'log\(a\)' is NaN or infinity in \d+ of 60"),
        ("lg(a)", "cannot be computed"),
        ("I(a.sum())", "one value for each row"),
        ("I(a - a.mean())", "depends on the other rows"),
        ("pd.qcut(a, 3)", "depends on the other rows"),
        ("C(town, contr.sum)", "treatment coding"),
        ("C(town, levels=['Rome', 'Bern'])", "levels lacks 'Oslo'"),
        ("relevel(town, 'Rom')", "'Rom' is not among the levels"),
        ("cut(a, 3)", "List their edges"),
        ("s(a)", r"replace s by .*cr\("),
        ("log(offset(a)) + b", "add it on its own"),
        ("is.na(a)", 'missing="drop"'),
        ("ns(a, 3, Boundary.knots=c(0, 1))", "lower_bound= and upper_bound="),
        ("as.numeric(factor(town))", "give each level its number"),
        ("poly(a, b)", "degree must be a whole number"),
        ("poly(a, 1000000000)", "from 1 to 1000"),
        ("bs(a, df=2)", "df must be a whole number from 3"),
        ("log(a", "bracket is not closed"),
        ("(a + b", "ends too soon"),
        ("a**0.5", "positive whole number"),
        ("a | b", "cannot be read"),
        ("I(a +)", "cannot be read"),
        pytest.param("(" * 5000 + "a" + ")" * 5000, "nested too deeply", id="deep"),
    ],
)
def test_refused_formulas(formula, message, frame, y, read):
    with pytest.raises(ValueError, match=message):
        read(frame, y, formula=formula)


@pytest.mark.parametrize(
    "formula",
    [
        "(a + b + town + sex)**3",
        "(a + b) * (town + sex) - a:town",
        "town / sex / a",
        "(town + sex) / a",
        ". - a + -b",
        ".^2",
        "~ b:a + a + a:b",
        "{a**2} + I(a*b) + np.log( b ):C(town, levels=[\"Rome\", 'Oslo', 'Bern'])",
    ],
)
def test_terms_are_those_that_formulaic_finds(formula, frame, y, read):
    theirs = formulaic.model_matrix(formula, frame).model_spec.terms[1:]
    ours = read(frame, y, formula=formula)[0].terms
    assert [term.name for term in ours] == [":".join(f.expr for f in t.factors) for t in theirs]


@pytest.mark.parametrize(
    ("first", "second"),
    [("tax $", "tax %"), ("lot area total", "lot area"), ("a b", "a_b"), ("it's", "a^b | ~(c")],
)
def test_quoted_names_are_kept_apart(first, second, frame, y, read):
    X = frame[["a", "b"]].set_axis([first, second], axis=1)
    design, block = read(X, y, formula=f"I(`{first}` / `{second}`) + `{second}`")
    assert design.coef_names == (f"I(`{first}` / `{second}`)", second)
    assert_allclose(block[:, :2].T, [frame.a / frame.b, frame.b])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("I(p + q)", lambda p, q, a: p + q),
        ("I(p - q)", lambda p, q, a: p - q),
        ("I(-p)", lambda p, q, a: -p),
        ("np.add(p, q)", lambda p, q, a: p + q),
        ("exp(p)", lambda p, q, a: np.exp(p)),
        ("I((a > 0) + (a > 1))", lambda p, q, a: np.digitize(a, [0, 1])),
        ("I(~p + q)", lambda p, q, a: 1 - p + q),
        ("I(p & ~q)", lambda p, q, a: p * (1 - q)),
        ("I(!p | q)", lambda p, q, a: np.maximum(1 - p, q)),
        ("I(a > 0 & a < 1)", lambda p, q, a: (a > 0) & (a < 1)),
        ("np.where(p, a, 2)", lambda p, q, a: p * a + 2 * (1 - p)),
        ("I(a^2 + 2*a^3)", lambda p, q, a: a**2 + 2 * a**3),
        ("I(scale(a) + scale(a)**2)", lambda p, q, a: (z := (a - a.mean()) / a.std()) + z**2),
    ],
)
def test_arithmetic_and_logic(formula, expected, frame, y, read, convert):
    X = pd.DataFrame({"p": frame.owner, "q": frame.sex == "m", "a": frame.a})
    assert_allclose(read(convert(X), y, formula=formula)[1][:, 0], expected(X.p * 1, X.q * 1, X.a))


@pytest.mark.parametrize(
    ("formula", "needs"),
    [
        ("I(a**3) + I(a^2) + a", [(1, 2), (2,), ()]),
        ("a + {a**2} + np.square(b) + np.power(b, 3) + b", [(), (0,), (4,), (2, 4), ()]),
        ("a + b + I(a * b) + I(a * a * b / 10)", [(), (), (0, 1), (0, 1, 2)]),
        ("a + sex + I(a**2) + I(a**2):sex + a:sex", [(), (), (0,), (0, 1, 2, 4), (0, 1)]),
        ("a + log(b) + I(np.log(b)**2) + I((a - 5)**2)", [(), (), (1,), (0,)]),
        ("a + b + I(a + b) + I(a / b) + I(b**0.5) + I(2 * a)", [()] * 6),
    ],
)
def test_a_power_needs_the_lower_ones(formula, needs, frame, y, read):
    assert [term.needs for term in read(frame, y, formula=formula)[0].terms] == needs
