"""The table of a model's coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pyfastsub._report.summary import Summary
from pyfastsub._runtime.types import Floats

INTERCEPT = "(Intercept)"

_MOST_PRINTED_ROWS = 60
_MOST_DEPENDENCIES = 5


def coefficient_summary(
    heading: Summary,
    terms: Mapping[str, Sequence[int]],
    names: Sequence[str],
    columns: Mapping[str, Floats],
    intercept: float | None,
    *,
    names_terms: bool,
) -> Summary:
    """Complete `heading` with the nonzero `columns["coef"]` of a model with these terms.

    With `names_terms`, the text names every term, however long the table is. A column that has
    one more value than there are coefficients ends with the intercept's.
    """
    coef, notes = columns["coef"], list(heading.notes)
    # A term's rows are its nonzero coefficients or, if it has none, its zeros.
    rows_of = [[j for j in own if coef[j]] or own for own in terms.values()]
    borrowed = set(np.flatnonzero(coef).tolist()).difference(*rows_of)
    listed = sorted(borrowed.union(*rows_of))
    # Every term gets a printed row before any gets a second.
    by_turns = sorted(pair for rows in [*rows_of, sorted(borrowed)] for pair in enumerate(rows))
    printed = {j for _, j in by_turns[:_MOST_PRINTED_ROWS]}
    unnamed = [
        term
        for term, own in terms.items()
        if names_terms and not any(j in printed and term in names[j] for j in own)
    ]
    if n_zero := len(coef) - len(listed):
        notes.append(f"Zero coefficients are not listed: {n_zero} of {len(coef)}.")
    first = int(intercept is not None)

    def at_intercept(values: Floats) -> float:
        return float(values[-1]) if len(values) > len(coef) else np.nan

    return replace(
        heading,
        names=[INTERCEPT] * first + [names[j] for j in listed],
        columns={
            title: [intercept if title == "coef" else at_intercept(values)] * first
            + values[listed].tolist()
            for title, values in columns.items()
        },
        notes=notes,
        is_printed=[True] * first + [j in printed for j in listed],
        unnamed=unnamed,
    )


def dependency_notes(dependencies: Mapping[str, Sequence[str]]) -> list[str]:
    notes = [
        f"{column} is a linear combination of {', '.join(on)}." if on else f"{column} is constant."
        for column, on in dependencies.items()
    ]
    if len(notes) > _MOST_DEPENDENCIES:
        notes[_MOST_DEPENDENCIES:] = [f"dependencies_ lists all {len(notes)}."]
    return notes
