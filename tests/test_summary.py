from xml.etree import ElementTree

import pandas as pd
import pytest
from datasets import correlated

from pyfastsub import OLS, PLS, Lasso, Ridge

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
    assert len(str(Ridge(1).fit(*correlated(20, 500)).summary()).splitlines()) < 70
