import sys
from functools import partial
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from datasets import correlated, hitters

import pyfastsub as fs

ODD = ["<b>x</b>", "$a_1$ cost", "_hidden", r"$\oops$"]


@pytest.fixture(autouse=True)
def _leaves_settings_alone():
    plt.switch_backend("Agg")
    before = dict(plt.rcParams)
    yield
    plt.close("all")
    assert dict(plt.rcParams) == before


def legend(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("p", [5, 60])
def test_names_are_as_typed_and_apart(p):
    X, y = correlated(400, p)
    names = ODD + [f"a rather long name for column number {j}" for j in range(4, p)]
    X = pd.DataFrame(X, columns=names)
    model = fs.ForwardStepwise().fit(X, y)
    path = model.plot_path(max_labels=p)
    for ax in (path, model.plot_subsets(), fs.stability(model, X, y, 3).plot()):
        ax.figure.canvas.draw()
        labels = ax.texts if ax is path else ax.get_yticklabels()
        assert {label.get_text() for label in labels} == set(names)
        boxes = [plt.Text.get_window_extent(label) for label in labels]
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_criteria_mark_the_books_choices():
    model = fs.BestSubset(n_best=2).fit(*hitters())
    assert legend(model.plot_criteria()) == ["bic chooses 6", "cp chooses 10", "adj_r2 chooses 11"]


def test_criteria_of_a_perfect_fit():
    model = fs.BestSubset().fit(*correlated(60, 8, noise=0))
    assert legend(model.plot_criteria())[0] == "bic chooses 5"
    with pytest.raises(ValueError, match="cp is undefined"):
        model.plot_criteria("cp")


def test_cv_marks_both_rules():
    models = [fs.Lasso(rule=rule).fit(*hitters()) for rule in ("min", "1se")]
    marks = [line.get_xdata()[0] for line in models[0].plot_cv().get_legend_handles_labels()[0]]
    assert marks == [model.alpha_ for model in models]


def test_a_path_of_one_row():
    X, y = correlated(50, 5)
    model = fs.Ridge(0).fit(X, y)
    ends = [label.xy[1] for label in model.plot_path().texts]
    np.testing.assert_allclose(ends, np.sort(model.coef_ * X.std(axis=0)))
    with pytest.raises(ValueError, match="cv=10"):
        model.plot_cv()


def test_summaries_of_all_subsets():
    X, y = correlated(50, 6)
    average, shares, spread = fs.ModelAverage().fit(X, y), fs.r2_shares(X, y), fs.rss_spread(X, y)
    for ax, drawn in (
        (average.plot_inclusion(), average.inclusion_),
        (fs.plot_shares(shares), shares),
    ):
        assert [bar.get_width() for bar in ax.patches] == sorted(drawn, reverse=True)
    cells = sum(len(group.get_paths()) for group in average.plot_subsets().collections)
    assert cells == average.top_models_["size"].sum()
    heaviest = average.plot_top_models().patches[0]
    assert heaviest.get_width() == average.top_models_.weight[0]
    np.testing.assert_array_equal(spread.plot().lines[0].get_ydata(), spread.table["lowest"])


def test_comparison_on_given_axes():
    table, ax = fs.compare([fs.OLS(), fs.Ridge(9)], *correlated(50, 5)), plt.subplot()
    assert fs.plot_comparison(table, ax=ax) is ax
    np.testing.assert_array_equal(ax.lines[-1].get_xdata(), table["cv_mse"])


def test_says_how_to_get_matplotlib(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib", None)
        with pytest.raises(ImportError, match="pip install matplotlib"):
            fs.plot_shares(pd.Series([0.5]))


AWKWARD = ["two\nlines", "a\ttab", "start " + "long " * 400 + "end", "plain", "x" * 59]
EVERY_CRITERION = ["aic", "bic", "aicc", "ebic", "cp", "adj_r2", "cp_isl", "aic_isl", "bic_isl"]


@pytest.fixture(scope="module")
def pictures():
    X, y = correlated(80, 5)
    X = pd.DataFrame(X, columns=AWKWARD)
    best, ridge = fs.BestSubset().fit(X, y), fs.Ridge().fit(X, 1e4 * y)
    comparison = fs.compare(dict(zip(AWKWARD, [fs.Ridge(a) for a in range(5)], strict=True)), X, y)
    return {
        "criteria": partial(best.plot_criteria, EVERY_CRITERION),
        "subsets": best.plot_subsets,
        "path": partial(ridge.plot_path, max_labels=4),
        "cv": ridge.plot_cv,
        "spread": fs.rss_spread(X, y).plot,
        "stability": fs.stability(best, X, y, 3).plot,
        "comparison": partial(fs.plot_comparison, comparison),
    }


def assert_inside(figure, *artists):
    figure.draw_without_rendering()
    for artist in artists:
        assert all(figure.bbox.contains(*xy) for xy in artist.get_window_extent().corners())


@pytest.mark.parametrize(
    "name", ["criteria", "subsets", "path", "cv", "spread", "stability", "comparison"]
)
def test_legends_are_not_clipped(name, pictures):
    ax = pictures[name]()
    named = name in ("subsets", "stability", "comparison")
    assert_inside(ax.figure, ax.get_legend(), *ax.texts, *(ax.get_yticklabels() if named else []))
    assert ax.get_legend().get_window_extent().y0 >= ax.bbox.y1
    for size, shape, layout in [
        ((2.5, 2), (1, 1), None),
        ((4, 3), (1, 1), "constrained"),
        ((8, 5), (2, 3), None),
    ]:
        figure, axes = plt.subplots(*shape, figsize=size, layout=layout, squeeze=False)
        legend = pictures[name](ax=axes[0, -1]).get_legend()
        assert_inside(figure, legend)
        figure.set_dpi(230)
        assert_inside(figure, legend)


def test_a_name_takes_one_short_line(pictures):
    labels = {label.get_text() for label in pictures["subsets"]().get_yticklabels()}
    shortened = "start long long long long long… long long long long long end"
    assert labels == {r"two\nlines", r"a\ttab", shortened, *AWKWARD[3:]}


def test_a_legend_can_be_moved_or_removed(pictures):
    ax = pictures["cv"]()
    ax.get_legend().set_bbox_to_anchor((0.5, 0.5))
    ax.figure.draw_without_rendering()
    assert ax.bbox.contains(*ax.get_legend().get_window_extent().p0)
    ax.get_legend().remove()
    assert ax.get_legend() is None
