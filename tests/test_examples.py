"""Runs the examples, and the Python in the manual."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    monkeypatch.setattr(plt, "show", lambda: None)
    yield
    plt.close("all")


def test_the_readme_shows_the_quickstart_and_its_output(capsys):
    runpy.run_path(ROOT / "examples/quickstart.py")
    assert f"```text\n{capsys.readouterr().out}```" in (ROOT / "README.md").read_text("utf-8")


def test_hitters_finds_the_books_model():
    best = runpy.run_path(ROOT / "examples/hitters.py")["best"]
    assert best.selected_ == ["AtBat", "Hits", "Walks", "CRBI", "Division", "PutOuts"]


def test_penguins_reports_intervals_for_a_model_that_keeps_to_the_rules():
    names = runpy.run_path(ROOT / "examples/penguins.py")
    best, intervals = names["best"], names["intervals"]
    assert (best.n_rows_, best.optimal_) == (342, True)
    assert (
        intervals.attrs["selected"] == best.selected_ == list(names["average"].top_models_.terms[0])
    )
    assert not any({"species", "island"} <= set(terms) for terms in best.path_.terms)
    classical = best.ols().conf_int().loc[intervals.index]
    assert ((intervals.lower < classical.lower) & (classical.upper < intervals.upper)).all()


def span_of(columns):
    """An orthonormal basis, for columns that had norm 1 before any projection."""
    left, singular, _ = np.linalg.svd(columns, full_matrices=False)
    return left[:, singular > 1e-9]


def test_ames_finds_a_model_that_no_single_move_improves():
    with pytest.warns(ConvergenceWarning, match="gap_"):
        names = runpy.run_path(ROOT / "examples/ames.py")
    X, best = names["ames"].drop(columns="price"), names["best"]
    y = log_price = np.log(names["ames"].price.to_numpy())
    n, chosen, facts = len(y), set(best.selected_), best.summary().facts
    assert X.shape == (2930, 79)
    assert 0 < facts["gap"] == best.gap_ < np.inf
    assert names["repeated"].frequency["Overall.Qual"] == 1

    def bic(residuals, rank):
        return n * np.log(2 * np.pi * (residuals @ residuals) / n) + n + (rank + 2) * np.log(n)

    # A dummy for every level, so that no baseline is involved.
    blocks = [pd.get_dummies(X[[term]]).fillna(0).to_numpy(float) for term in X]
    blocks = [
        np.c_[b, gaps] if (gaps := X[t].isna()).any() else b for t, b in zip(X, blocks, strict=True)
    ]
    term_of = np.repeat(X.columns, [block.shape[1] for block in blocks])
    design, y = np.hstack(blocks), y - y.mean()
    design -= design.mean(axis=0)
    design /= np.linalg.norm(design, axis=0)

    basis = span_of(design[:, term_of.isin(chosen)])
    residuals = y - basis @ (basis.T @ y)
    assert facts["size"] == basis.shape[1]
    assert facts["bic"] == pytest.approx(bic(residuals, basis.shape[1]), abs=1e-6)
    assert_allclose(log_price - best.predict(X), residuals, atol=1e-8)

    # The triangle has the cross-products of all the rows, in a tenth as many.
    triangle, rivals = np.linalg.qr(np.column_stack([design, y]), mode="r"), []
    for dropped in [None, *chosen]:
        basis = span_of(triangle[:, :-1][:, term_of.isin(chosen - {dropped})])
        rest = triangle - basis @ (basis.T @ triangle)
        columns, left, rank = rest[:, :-1], rest[:, -1], basis.shape[1]
        rivals.append(bic(left, rank))
        for added in set(X) - chosen:
            more = span_of(columns[:, term_of == added])
            rivals.append(bic(left - more @ (more.T @ left), rank + more.shape[1]))
    assert min(rivals) == pytest.approx(facts["bic"], abs=1e-6)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_manuals_code_runs(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # errors then give the page's line
        exec(compile(padding + block[1], page, "exec"), namespace)
