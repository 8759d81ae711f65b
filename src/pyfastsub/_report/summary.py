"""A report on a fitted model, for a terminal or a notebook."""

import html
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import pandas as pd

_LINE_WIDTH = 88
# Figures without units, by label. The others keep six digits.
_FORMATS = {
    **dict.fromkeys(("r2", "d2", "R²", "adjusted R²", "x_variance"), ".4f"),
    **dict.fromkeys(("inclusion", "vip"), ".3f"),
    **dict.fromkeys(("p", "p(F)"), ".3g"),
    "t": ".2f",
}
# These classes stop MathJax 2, 3 and 4 from reading dollar signs in names as mathematics.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
# Control characters, line separators, and the marks that change the direction of the text.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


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
    is_printed
        For each row, whether a long table's text shows it. `table` always has every row.
    unnamed
        Selected terms that no printed row names.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> summary = BestSubset(size=1).fit(X, y).summary()
    >>> summary.facts["proven optimal"], summary.table["coef"].round(1).to_dict()
    ('yes', {'(Intercept)': -117.8, 'bmi': 10.2})
    """

    title: str
    facts: Mapping[str, Any]
    names: Sequence[str]
    columns: Mapping[str, Any]
    notes: Sequence[str] = ()
    is_printed: Sequence[bool] | None = None
    unnamed: Sequence[str] = ()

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
        notes = [
            textwrap.fill(note, _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
            for note in self._notes()
        ]
        heading = [printable(self.title), *_pack(self._facts(), "   ")]
        lines = [*heading, "", *table, "", *_pack(self._unnamed(), " "), *notes]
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
            f'<div class="{_NO_MATH}"><p>{_element("strong", printable(self.title))}</p>'
            + _element("p", " · ".join(self._facts()))
            + f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
            + "".join(
                _element("p", note) for note in [" ".join(self._unnamed()), *self._notes()] if note
            )
            + "</div>"
        )

    def _facts(self) -> list[str]:
        return [f"{label}: {_format(value, label)}" for label, value in self.facts.items()]

    def _unnamed(self) -> list[str]:
        if not self.unnamed:
            return []
        *others, last = map(printable, self.unnamed)
        return ["The selected terms include", *(f"{name}," for name in others), f"{last}."]

    def _notes(self) -> list[str]:
        notes = list(map(printable, self.notes))
        if self.is_printed is not None and not all(self.is_printed):
            count = f"{sum(self.is_printed)} of {len(self.names)}"
            notes.append(f"{count} rows are shown. summary().table has them all.")
        return notes

    def _cells(self) -> list[list[str]]:
        headings = ["", *self.columns]
        rows = zip(map(str, self.names), *self.columns.values(), strict=True)
        printed = rows if self.is_printed is None else compress(rows, self.is_printed)
        return [headings, *(list(map(_format, row, headings)) for row in printed)]


def _format(value: Any, label: str) -> str:
    if isinstance(value, float):
        style = _FORMATS.get(label.removeprefix("uncentred "), ".6g")
        return "-" if math.isnan(value) else format(value + 0.0, style)
    return printable(str(value))


def printable(text: str) -> str:
    """With Python's escapes for the characters that would break a line or a column."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def _pack(items: Sequence[str], gap: str) -> list[str]:
    """Lines that break between items, never inside one."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1] + gap + item) <= _LINE_WIDTH:
            lines[-1] += gap + item
        else:
            lines.append(item)
    return lines


def _element(tag: str, text: str, attributes: str = "") -> str:
    # Some notebooks look for mathematics whatever the class, but never across elements.
    escaped = html.escape(text).replace("$", "<span>$</span>")
    return f"<{tag}{attributes}>{escaped}</{tag}>"
