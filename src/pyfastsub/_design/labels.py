"""A column that is not plainly numeric, held as its distinct values and a code for each row."""

import datetime
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyfastsub._runtime.types import Floats, Ints

Codes = NDArray[np.unsignedinteger[Any]]

GAP = "missing"  # in the names of design columns
_FEW_VALUES = 1024  # or pandas would make a hash table as long as the column


@dataclass(frozen=True)
class ValueCounts:
    """How many rows hold each value. None stands for the missing ones."""

    counts: Counter[Any]
    declared: bool  # the column's type is categorical
    ordered: bool  # the type also fixes the order of the levels, which `counts` keeps
    weights: Counter[Any]  # the total weight of each value's rows

    def __add__(self, other: "ValueCounts") -> "ValueCounts":
        counts, weights = _added(self.counts, other.counts), _added(self.weights, other.weights)
        if len(self.counts) == 1 or len(other.counts) == 1:  # gaps alone tell nothing of the type
            typed = max(self, other, key=lambda part: len(part.counts))
            return replace(typed, counts=counts, weights=weights)
        same_order = self.ordered and other.ordered and list(self.counts) == list(other.counts)
        return ValueCounts(counts, self.declared and other.declared, same_order, weights)


class Labels:
    """Row i holds `values[codes[i]]`. Methods look only at `rows`, or at all rows if None."""

    def __init__(
        self, codes: NDArray[Any], values: Iterable[Any], *, declared: bool, ordered: bool
    ) -> None:
        """The given codes are positions in `values`, with -1 for a missing value."""
        self.values: list[Any] = [None, *map(_tidy, values)]
        self.codes: Codes = codes.astype(np.min_scalar_type(len(self.values)))
        self.codes += 1  # -1 wraps round to 0
        self.declared = declared
        self.ordered = ordered

    @classmethod
    def of(cls, array: Any, name: str) -> "Labels":
        """From a NumPy or pandas array."""
        if hasattr(getattr(array.dtype, "pyarrow_dtype", None), "index_type"):  # a dictionary
            array = array.__arrow_array__().to_pandas().array
        if isinstance(array, pd.Categorical):
            return cls(array.codes, array.categories.tolist(), declared=True, ordered=True)
        if isinstance(array, pd.arrays.NumpyExtensionArray):  # so is text that Python stores
            array = np.asarray(array)
        try:
            codes, values = pd.factorize(array, size_hint=_FEW_VALUES)
        except (TypeError, NotImplementedError) as error:
            raise nested_values_error(name) from error
        return cls(codes, pd.Index(values).tolist(), declared=False, ordered=False)

    def value_counts(self, rows: Ints | None, weights: Floats | None = None) -> ValueCounts:
        """`weights` has an entry for each of `rows`."""
        codes = self.codes if rows is None else self.codes[rows]

        def totals(weights: Floats | None) -> Counter[Any]:
            merged: Counter[Any] = Counter()
            for value, total in zip(
                self.values, np.bincount(codes, weights, len(self.values)).tolist(), strict=True
            ):
                merged[value] += total
            return merged

        counts = totals(None)
        return ValueCounts(
            counts, self.declared, self.ordered, counts if weights is None else totals(weights)
        )

    def as_numbers(self, name: str, rows: Ints | None) -> Floats:
        """One number per row, NaN where it is missing. Anything else is an error."""
        if not all(map(is_number, self.values[1:])):
            counts = self.value_counts(rows).counts
            if strays := [v for v, n in counts.items() if n and not (v is None or is_number(v))]:
                refuse_as_number(name, max(strays, key=oddness))
        return self.floats(np.nan)

    def is_whole_text(self) -> bool:
        """Whether every row holds text, so that none can be missing or infinite."""
        return all(type(value) is str for value in self.values[1:]) and bool(self.codes.all())

    def floats(self, other: float) -> Floats:
        """One number per row: NaN where it is missing, and `other` where it holds no number."""
        values = [np.nan if v is None else v if is_number(v) else other for v in self.values]
        return np.array(values, np.float64).take(self.codes)

    def as_levels(self, levels: Sequence[Any], rows: Ints | None, fills: bool) -> Codes | None:
        """Each row's position in `levels`, one past the end if it has none.

        With `fills`, a gap is the level None. Otherwise the result is None if there is any.
        """
        gap = len(levels) + 1
        position = {level: i for i, level in enumerate(levels)} | ({} if fills else {None: gap})
        lookup = [position.get(built_in(value), len(levels)) for value in self.values]
        codes = np.array(lookup, np.min_scalar_type(gap)).take(self.codes)
        return None if (codes if rows is None else codes[rows]).max(initial=0) == gap else codes

    def as_column(self) -> Any:
        """An array of every row's value, gaps included. It is categorical if it has an order."""
        distinct = pd.Series(self.values, dtype=object)
        if self.ordered:
            return pd.Categorical(distinct, distinct.dropna().unique()).take(self.codes)
        return distinct.take(self.codes).infer_objects().to_numpy()

    def as_series(self, rows: Ints | None) -> Any:
        """The values themselves, for the Python code in a formula."""
        distinct = pd.Series(self.values, dtype=object).iloc[1:]
        codes = (self.codes if rows is None else self.codes[rows]).astype(np.intp) - 1
        series = distinct.take(codes).reset_index(drop=True)
        if self.ordered:
            return series.astype(pd.CategoricalDtype(distinct.dropna().unique(), ordered=True))
        series = series.infer_objects()
        decimals = series.dtype == object and all(map(is_number, series))
        return series.astype(np.float64) if decimals else series


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal | np.bool_)


def built_in(level: Any) -> Any:
    """The level as a value of a built-in type, by which it is stored and matched."""
    if level is None or type(level) in (str, bool, int, float, bytes):
        return level
    if is_number(level):
        is_whole = abs(level) < np.inf and level == int(level)
        return (
            bool(level) if isinstance(level, np.bool_) else int(level) if is_whole else float(level)
        )
    if isinstance(level, datetime.date):
        moment = pd.Timestamp(level)
        return str(moment.tz_convert("UTC") if moment.tz else moment).removesuffix(" 00:00:00")
    if isinstance(level, pd.Interval):
        return re.sub(r"\.0\b", "", str(level))
    if isinstance(level, tuple):
        return tuple(map(built_in, level))
    return str(pd.Timedelta(level) if isinstance(level, datetime.timedelta) else level)


def level_name(level: Any) -> str:
    """Whole numbers lose their ".0", which a gap in the column would have given them."""
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def level_names(levels: Sequence[Any]) -> list[str]:
    """The level None, which gaps have, takes brackets until it differs from every other."""
    names, gap = [None if level is None else level_name(level) for level in levels], GAP
    while gap in names:
        gap = f"({gap})"
    return [gap if name is None else name for name in names]


def plain_spelling(level: Any) -> str:
    """The same for levels that differ only in letter case, spacing or a final full stop."""
    return unicodedata.normalize("NFKC", level_name(level)).casefold().replace(" ", "").rstrip(".")


def oddness(value: Any) -> int:
    """How unlike a plain number a value is written. The oddest is what a message should show."""
    return len(re.sub(r"[-0-9.]", "", str(value)))


def refuse_as_number(name: str, value: Any) -> NoReturn:
    if isinstance(value, complex):
        raise ValueError(f"Complex data not supported: {name!r} holds {value!r}.")
    raise ValueError(
        f"Column {name!r} must hold numbers, but it holds the {type(value).__name__} {value!r}. "
        "Convert it, for instance with pandas.to_numeric, or read the file again with the right "
        "decimal=, thousands= and na_values=."
    )


def nested_values_error(name: str) -> TypeError:
    return TypeError(
        f"Column {name!r} holds lists or other containers, but each value of this argument must "
        "be a string or a number. Spread it over several columns, or drop it."
    )


def _added(first: Counter[Any], second: Counter[Any]) -> Counter[Any]:
    """Unlike `+`, this keeps the values that no row holds, and so the order of the levels."""
    return Counter({value: first[value] + second[value] for value in (*first, *second)})


def _tidy(value: Any) -> Any:
    """Text without stray spaces, in one Unicode form; None for blank text and for NaN."""
    if isinstance(value, str):
        words = value.replace("\u200b", "").replace("\ufeff", "").split()  # zero-width spaces
        return unicodedata.normalize("NFC", " ".join(words)) or None
    return None if pd.isna(value) is True else value
