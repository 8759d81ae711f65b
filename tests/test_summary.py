from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from datasets import correlated

from pyfastsub import OLS, PLS, BestSubset, ForwardStepwise, Lasso, ModelAverage, Ridge, stability

NAMES = ["<b>x</b>", "$a_1$ cost", "a & b", "d", "e"]


@pytest.mark.parametrize("estimator", [OLS(), PLS(2)], ids=repr)
def test_names_appear_as_typed(estimator):
    X, y = correlated(30, 5)
    summary = estimator.fit(pd.DataFrame(X, columns=NAMES), y).summary()
    page = ElementTree.fromstring(summary._repr_html_())
    assert ["".join(cell.itertext()) for cell in page.findall(".//tbody/tr/th")][1:] == NAMES
    assert all(text.count("$") < 2 for text in page.itertext())
    assert all(f"\n{name} " in str(summary) for name in NAMES)


def test_lists_only_what_is_in_the_model_and_no_p_values():
    model = Lasso(0.5).fit(*correlated(60, 20))
    summary = model.summary()
    assert list(summary.table.index) == ["(Intercept)", *model.selected_]
    assert list(summary.table.columns) == ["coef"]


def test_stays_short_with_many_columns():
    summary = Ridge(1).fit(*correlated(20, 500)).summary()
    assert len(str(summary).splitlines()) < 70
    assert len(summary.table) == 501


def test_a_wide_factor_hides_no_other_term():
    X, y = correlated(400, 5)
    table = pd.DataFrame({"shop": [f"s{k % 80}" for k in range(400)], "price": X[:, 0]})
    summary = BestSubset(include=["shop", "price"]).fit(table, y).summary()
    assert len(summary.table) == 81
    assert "\nprice " in str(summary)
    assert "61 of 81 rows" in str(summary)


def test_every_selected_term_is_named():
    X, y = correlated(200, 100)
    X = pd.DataFrame(X).add_prefix("a long-winded name ").add_suffix("!")
    model = ForwardStepwise(size=100, terms={"pair": [0, 1]}).fit(X, y)
    for summary in (model.summary(), model.ols().summary()):
        assert len(summary.table) == 101
        for text in (str(summary), summary._repr_html_()):
            assert all(name in text for name in model.selected_)
    result = stability(Lasso(1e-3), X, y, 3)
    assert len(result.summary().table) == 100
    assert all(f"\n{name} " in str(result) for name in result.selected)


def test_a_selected_term_is_listed_with_a_zero_coefficient():
    model = BestSubset(size=1).fit(*correlated(30, 5))
    model.coef_[:] = 0
    assert list(model.summary().table.index) == ["(Intercept)", *model.selected_]


@pytest.mark.parametrize("model", [OLS(), Ridge(), Lasso(), PLS(), BestSubset("adj_r2")], ids=repr)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_r2_without_an_intercept_is_labelled_uncentred(model, fit_intercept):
    facts = model.set_params(fit_intercept=fit_intercept).fit(*correlated(30, 5)).summary().facts
    labels = [label for label in facts if label.endswith(("r2", "R²"))]
    assert {label.startswith("uncentred") for label in labels} == {not fit_intercept}


@pytest.mark.parametrize("character", "\n\r\t\0\x1b\x85\u2028\u202e")
def test_a_control_character_shows_as_its_escape(character):
    X, y = correlated(30, 5)

    def reports(mark):
        table = pd.DataFrame(np.c_[X, X[:, 0]]).add_prefix(f"a{mark}b")
        summaries = [OLS().fit(table, y).summary(), BestSubset().fit(table, y).summary()]
        summaries.append(stability(BestSubset(), table, y, 3).summary())
        assert summaries[0].table.index[1] == f"a{mark}b0"
        return [(str(summary), summary._repr_html_()) for summary in summaries]

    assert reports(character) == reports(ascii(character)[1:-1])


def test_each_column_of_a_factor_shows_its_inclusion():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.standard_normal(30), "kind": list("pqr") * 10})
    model = ModelAverage().fit(X, rng.standard_normal(30))
    shown = model.summary().table["inclusion"]
    assert shown["kind[q]"] == shown["kind[r]"] == model.inclusion_["kind"] > 0


def test_it_explains_coefficients_of_a_term_that_was_not_chosen():
    X = pd.DataFrame({"h": list("xyz") * 20, "g": list("pq") * 30})
    y = 3 + 5 * (X.g == "p") + np.sin(np.arange(60)) / 9
    model = BestSubset(fit_intercept=False).fit(X, y)
    assert model.selected_ == ["g"]
    assert "also span '(Intercept)'" in str(model.summary())
