"""A report on a fitted model, for a terminal or a notebook."""

import html
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

_LINE_WIDTH = 88
# Figures without units, by label. The others keep six digits.
_FORMATS = {
    **dict.fromkeys(("r2", "R²", "adjusted R²", "x_variance"), ".4f"),
    **dict.fromkeys(("inclusion", "vip"), ".3f"),
    **dict.fromkeys(("p", "p(F)"), ".3g"),
    "t": ".2f",
}
# These classes stop MathJax 2, 3 and 4 from reading dollar signs in names as mathematics.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """What `summary()` returns. Print it, or leave it last in a notebook's cell.

    Attributes
    ----------
    title
        One line that says what was fitted.
    facts
        Single figures, by label.
    names, columns
        The table's row names, and its columns by heading. `table` has them as a DataFrame.
    notes
        Sentences that follow the table.
    """

    title: str
    facts: Mapping[str, Any]
    names: Sequence[str]
    columns: Mapping[str, Any]
    notes: Sequence[str] = ()

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(dict(self.columns), index=list(self.names))

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        table = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, values, widths[1:])]).rstrip()
            for name, *values in cells
        ]
        facts = [""]
        for fact in self._facts():
            if facts[-1] and len(facts[-1]) + len(fact) > _LINE_WIDTH:
                facts.append("")
            facts[-1] += fact + "   "
        notes = [textwrap.fill(note, _LINE_WIDTH, break_long_words=False) for note in self.notes]
        lines = [self.title, *map(str.rstrip, facts), "", *table, "", *notes]
        return "\n".join(lines).rstrip()

    def _repr_html_(self) -> str:
        headings, *rows = self._cells()
        head = "".join(_element("th", heading) for heading in headings)
        body = "".join(
            "<tr>"
            + _element("th", name, ' style="text-align: left; white-space: pre"')
            + "".join(_element("td", value) for value in values)
            + "</tr>"
            for name, *values in rows
        )
        return (
            f'<div class="{_NO_MATH}"><p>{_element("strong", self.title)}</p>'
            + _element("p", " · ".join(self._facts()))
            + f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
            + "".join(_element("p", note) for note in self.notes)
            + "</div>"
        )

    def _facts(self) -> list[str]:
        return [f"{label}: {_format(value, label)}" for label, value in self.facts.items()]

    def _cells(self) -> list[list[str]]:
        columns = [
            [_format(value, heading) for value in values]
            for heading, values in self.columns.items()
        ]
        rows = zip(map(str, self.names), *columns, strict=True)
        return [["", *self.columns], *map(list, rows)]


def _format(value: Any, label: str) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else format(value + 0.0, _FORMATS.get(label, ".6g"))
    return str(value)


def _element(tag: str, text: str, attributes: str = "") -> str:
    # Some notebooks look for mathematics whatever the class, but never across elements.
    escaped = html.escape(text).replace("$", "<span>$</span>")
    return f"<{tag}{attributes}>{escaped}</{tag}>"
