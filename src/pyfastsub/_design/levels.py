"""Decides whether a column of labels is numbers or a factor, and refuses what is neither."""

import datetime
import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from pyfastsub._design.labels import (
    ValueCounts,
    is_number,
    nested_values_error,
    oddness,
    plain_spelling,
    refuse_as_number,
)

MOST_LEVELS = 100  # of a column that is not declared categorical
_FEW_LEVELS = 5  # up to here a column is no identifier, however few the rows
_MOST_CODES = 12  # "36 months" and "60 months" are levels; forty such are a measurement

_NUMBER = r"[-+.,]?\d[\d.,'\u2019 ]*(?:[eE][-+]?\d+)?"
# One number with signs before it and a unit after it, but not a band such as "<5" or "(0,5]".
_QUANTITY = re.compile(rf"[^\w<>≤≥\[]*{_NUMBER}(?P<unit>[^\d\]]*\d?)")
_BLANK = re.compile(r"\W+|#\D.*|n\W?a\W?|nan|null|missing", re.IGNORECASE)
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, pd.Period)
_IF_A_FACTOR = "If it really is a factor, make it categorical, in pandas with astype('category')."


def find_levels(name: str, found: ValueCounts) -> tuple[Any, ...] | None:
    """The levels of a factor with the baseline first, or None for a column of numbers.

    Gaps are the last level, None. A column of nothing else counts as a factor.
    """
    counts = {value: n for value, n in found.counts.items() if n and value is not None}
    gaps = (None,) if found.counts[None] else ()
    if gaps and not counts:
        return gaps
    if all(isinstance(value, bool | np.bool_) for value in counts) and not found.declared:
        return (False, True, *gaps)
    if found.declared:
        if MOST_LEVELS < len(counts) == sum(counts.values()):
            raise ValueError(_identifier_message(name, counts))
    elif are_numbers(found):
        return None
    else:
        _refuse_other_types(name, counts)
        _refuse_numbers_as_text(name, counts)
        _refuse_identifier(name, counts)
        _refuse_near_duplicates(name, counts)
    if found.ordered:
        return (*counts, *gaps)
    return (*sorted(counts, key=None if all(map(is_number, counts)) else str), *gaps)


def are_numbers(found: ValueCounts) -> bool:
    """Whether these are numbers held as objects, such as Decimal, and are no factor."""
    values = [value for value, n in found.counts.items() if n and value is not None]
    are_booleans = all(isinstance(value, bool | np.bool_) for value in values)
    return not (found.declared or are_booleans) and all(map(is_number, values))


def _refuse_other_types(name: str, counts: dict[Any, int]) -> None:
    dates = [value for value in counts if isinstance(value, _TIME_TYPES)]
    if _are_most(dates, counts):
        raise ValueError(
            f"Column {name!r} holds dates or times, such as {str(dates[0])!r}. Replace it by the "
            "number or factor that matters, such as days since a start or the month, or drop it."
        )
    for value in counts:
        if isinstance(value, complex):
            refuse_as_number(name, value)
        if isinstance(value, tuple):
            raise nested_values_error(name)


def _refuse_numbers_as_text(name: str, counts: dict[Any, int]) -> None:
    """Text that holds numbers is a factor, unless they are many or are only spoilt."""
    units = {v: match["unit"] for v in counts if (match := _QUANTITY.fullmatch(str(v)))}
    if not units:
        return
    commonest = Counter(units.values()).most_common(1)[0][0]
    numbers = [value for value, unit in units.items() if unit == commonest]
    others = [value for value in counts if units.get(value) != commonest]
    n_rows = sum(counts.values())
    are_many = len(numbers) > min(_MOST_CODES, n_rows // 2 or 1) and _are_most(numbers, counts)
    are_spoilt = (
        not commonest
        and 2 * sum(counts[value] for value in numbers) > n_rows
        and all(_BLANK.fullmatch(str(value)) for value in others)
        and (others or any(re.fullmatch(r"-?[\d. ]+,\d+", str(value)) for value in numbers))
    )
    if are_many or are_spoilt:
        example = (
            others[0] if others else max(numbers, key=lambda v: (not is_number(v), oddness(v)))
        )
        raise ValueError(
            f"Column {name!r} looks like numbers that were read as text: it holds {example!r}. "
            "Convert it, for instance with pandas.to_numeric, or read the file again with the "
            f"right decimal=, thousands= and na_values=. {_IF_A_FACTOR}"
        )


def _refuse_identifier(name: str, counts: dict[Any, int]) -> None:
    if len(counts) > min(MOST_LEVELS, max(_FEW_LEVELS, sum(counts.values()) // 2)):
        raise ValueError(f"{_identifier_message(name, counts)} {_IF_A_FACTOR}")


def _identifier_message(name: str, counts: dict[Any, int]) -> str:
    return (
        f"Column {name!r} has {len(counts)} different values in {sum(counts.values())} rows, such "
        f"as {next(iter(counts))!r}, so it looks like an ID or a name. Drop it from X."
    )


def _refuse_near_duplicates(name: str, counts: dict[Any, int]) -> None:
    # Not merged, since case can carry meaning, as in the genotypes "AA", "Aa" and "aa".
    first_spelling: dict[str, Any] = {}
    for value in counts:
        other = first_spelling.setdefault(plain_spelling(value), value)
        if other is not value:
            raise ValueError(
                f"Column {name!r} holds both {other!r} and {value!r}, which differ only in letter "
                "case, spacing or a full stop. Spell them one way, in pandas with str.lower() or "
                "replace(), or keep them apart with astype('category')."
            )


def _are_most(values: list[Any], counts: dict[Any, int]) -> bool:
    """Whether these are most of the distinct values, or fill most of the rows."""
    rows = sum(counts[value] for value in values)
    return 2 * len(values) > len(counts) or 2 * rows > sum(counts.values())
