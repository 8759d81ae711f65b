"""The pictures of scores and loadings show the model's own numbers."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from datasets import correlated
from numpy.testing import assert_allclose

from pyfastsub import PCR, PLS

X, y = correlated(40, 6, 0.5)
TABLE = pd.DataFrame(X, [f"${i}^$" for i in range(40)], [f"${c}^$" for c in "abcdef"]).assign(y=y)


@pytest.fixture(autouse=True)
def _figures():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("kind", [PCR, PLS])
def test_scores(kind):
    model = kind(3).fit(X, y)
    scores = model.transform(X)[:, [2, 0]]
    ax = model.at(n_components=1).plot_scores(X, y, components=(3, 1), max_labels=1)
    assert_allclose(ax.collections[0].get_offsets(), scores)
    assert_allclose(ax.collections[0].get_array(), y)
    assert ax.texts[0].get_text() == str(((scores / scores.std(axis=0)) ** 2).sum(axis=1).argmax())
    assert ax.get_xlabel().startswith(f"Component 3 ({model.explained_variance_ratio_[2]:.1%}")


def test_a_left_side_colours_the_complete_rows():
    table = TABLE.copy()
    table.iloc[0, 0] = np.nan
    model = PLS(2, formula="y ~ .", missing="drop").fit(table)
    ax = model.plot_scores(table)
    ax.figure.canvas.draw()
    assert_allclose(ax.collections[0].get_array(), y[1:])
    assert {text.get_text() for text in ax.texts} < set(table.index)
    assert model.plot_scores(table.drop(columns="y")).collections[0].get_array() is None


def test_loadings_are_bars_or_curves():
    model = PCR(3, formula="y ~ .").fit(TABLE)
    bars, curves = model.plot_loadings(), model.plot_loadings(3, max_terms=5)
    assert_allclose([bar.get_width() for bar in bars.patches], model.loadings_.T[:2].ravel())
    assert_allclose(curves.lines[-1].get_ydata(), model.loadings_[:, 2])
    for labels in (bars.get_yticklabels(), curves.get_xticklabels()):
        assert [label.get_text() for label in labels] == model.coef_names_
        labels[0].figure.canvas.draw()
    assert len(PLS(1).fit(X, y).plot_loadings().patches) == 6


@pytest.mark.parametrize("components", [(0, 1), (1, 3), (1, 2, 1), 1, "a", None])
def test_components_must_be_two_of_the_path(components):
    with pytest.raises(ValueError, match="components must be"):
        PLS(2).fit(X, y).plot_scores(X, components=components)
