"""Decides whether a column of labels is numbers or a factor, and refuses what is neither."""

import datetime
import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from pyfastsub.design.labels import (
    Census,
    is_number,
    nested_values_error,
    oddness,
    refuse_as_number,
)

MOST_LEVELS = 100  # of a column that is not declared categorical
_FEW_LEVELS = 5  # up to here a column is no identifier, however few the rows
_MOST_LEVELS_WITH_UNIT = 12  # "36 months" and "60 months" are levels; forty such are a measurement

_SYMBOL = r"(?:[-+\u2212(<>~'=%\s]|[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|JPY)"
_DIGITS = r"[.,]?\d[\d.,'\u2019_ ]*(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"{_SYMBOL}*{_DIGITS}(?:{_SYMBOL}|\))*")
_NUMBER_WITH_UNIT = re.compile(rf"{_SYMBOL}*{_DIGITS}([^\d.,]+\d?)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{1,4}}([-/.])\d{{1,2}}\1\d{{2,4}}(?:[ T].*)?|\d{{1,2}}:\d\d.*"
    rf"|\d{{1,2}}[-/ ]{_MONTH}[-/, ]+\d{{2,4}}.*|{_MONTH} \d{{1,2}}, ?\d{{4}}.*",
    re.IGNORECASE,
)
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, pd.Period)
_IF_A_FACTOR = "If it really is a factor, make it categorical, in pandas with astype('category')."


def find_levels(name: str, census: Census) -> tuple[Any, ...] | None:
    """The levels of a factor with the baseline first, or None for a column of numbers."""
    counts = {value: n for value, n in census.counts.items() if n and value is not None}
    if all(isinstance(value, bool | np.bool_) for value in counts) and not census.declared:
        return (False, True)
    if census.declared:
        if MOST_LEVELS < len(counts) == sum(counts.values()):
            raise ValueError(_identifier_message(name, counts))
    elif all(map(is_number, counts)):
        return None
    else:
        _refuse_other_types(name, counts)
        _refuse_numbers_as_text(name, counts)
        _refuse_identifier(name, counts)
        _refuse_near_duplicates(name, counts)
    if census.ordered:
        return tuple(counts)
    return tuple(sorted(counts, key=None if all(map(is_number, counts)) else str))


def level_name(level: Any) -> str:
    """Whole numbers lose their ".0", which a gap in the column would have given them."""
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def _refuse_other_types(name: str, counts: dict[Any, int]) -> None:
    dates = [
        value
        for value in counts
        if isinstance(value, _TIME_TYPES) or (isinstance(value, str) and _DATE.fullmatch(value))
    ]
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
    numbers = dict.fromkeys(v for v in counts if is_number(v) or _NUMBER.fullmatch(str(v)))
    if _are_most(list(numbers), counts):
        others = [value for value in counts if value not in numbers]
        texts = [value for value in numbers if not is_number(value)]
        example = (others or [max(texts, key=oddness)])[0]
    elif len(counts) > _MOST_LEVELS_WITH_UNIT and (measured := _sharing_a_unit(counts)):
        example = measured[0]
    else:
        return
    raise ValueError(
        f"Column {name!r} looks like numbers that were read as text: it holds {example!r}. "
        "Convert it, for instance with pandas.to_numeric, or read the file again with the right "
        f"decimal=, thousands= and na_values=. {_IF_A_FACTOR}"
    )


def _sharing_a_unit(counts: dict[Any, int]) -> list[Any]:
    """Values such as "12 kg", if most of the column is a number and one same unit."""
    units = {v: match[1] for v in counts if (match := _NUMBER_WITH_UNIT.fullmatch(str(v)))}
    commonest = [unit for unit, _ in Counter(units.values()).most_common(1)]
    measured = [value for value, unit in units.items() if unit in commonest]
    return measured if 2 * len(measured) > len(counts) else []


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
        plain = unicodedata.normalize("NFKC", str(value)).casefold().replace(" ", "").rstrip(".")
        other = first_spelling.setdefault(plain, value)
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
