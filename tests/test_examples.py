"""Runs the examples, and the Python in the manual."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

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


def test_ames_proves_its_model():
    names = runpy.run_path(ROOT / "examples/ames.py")
    assert names["best"].optimal_
    assert names["repeated"].frequency["Overall.Qual"] == 1


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_manuals_code_runs(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # errors then give the page's line
        exec(compile(padding + block[1], page, "exec"), namespace)
