"""The core's directories include each other only in the order that the manual gives."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_directory_includes_only_earlier_ones():
    manual = (ROOT / "docs/architecture.md").read_text("utf-8").partition("## The core")[2]
    rows = re.findall(r"(?m)^\| (`\w+/`[^|]*)\|", manual)
    order = {name: place for place, row in enumerate(rows) for name in re.findall(r"\w+", row)}
    files = list(ROOT.glob("src/cpp/*/*.[ch]pp"))
    assert {file.parent.name for file in files} == order.keys()
    for file in files:
        own = file.parent.name
        for other in set(re.findall(r'#include "(\w+)/', file.read_text("utf-8"))) - {own}:
            assert order[other] < order[own], file
