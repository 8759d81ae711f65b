"""A column that is not plainly numeric, held as its distinct values and a code for each row."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyfastsub._runtime.types import Bools, Floats, Ints

Codes = NDArray[np.unsignedinteger[Any]]

_SAMPLE = 1024


@dataclass(frozen=True)
class Census:
    """How many rows hold each value. None stands for the missing ones."""

    counts: dict[Any, int]
    declared: bool  # the column's type is categorical
    ordered: bool  # the type also fixes the order of the levels, which `counts` keeps
    weights: dict[Any, float]  # the total weight of each value's rows

    def __add__(self, other: "Census") -> "Census":
        counts, weights = _added(self.counts, other.counts), _added(self.weights, other.weights)
        same_order = self.ordered and other.ordered and list(self.counts) == list(other.counts)
        return Census(counts, self.declared and other.declared, same_order, weights)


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
        try:
            codes, values = _factorize(array)
        except (TypeError, NotImplementedError) as error:
            raise nested_values_error(name) from error
        return cls(codes, pd.Index(values).tolist(), declared=False, ordered=False)

    def census(self, rows: Ints | None, weights: Floats | None = None) -> Census:
        """`weights` has an entry for each of `rows`."""

        def by_value(totals: Any) -> dict[Any, Any]:
            merged = dict.fromkeys(self.values, 0)
            for value, total in zip(self.values, totals.tolist(), strict=True):
                merged[value] += total
            return merged

        counts = by_value(self._counts(rows))
        totals = counts if weights is None else by_value(self._counts(rows, weights))
        return Census(counts, self.declared, self.ordered, totals)

    def missing(self) -> Bools:
        return np.array([value is None for value in self.values]).take(self.codes)

    def as_numbers(self, name: str, rows: Ints | None) -> Floats:
        """One number per row, NaN where it is missing. Anything else is an error."""
        numeric = [is_number(value) for value in self.values]
        if strays := [value for value in self._strays(numeric, rows) if value is not None]:
            refuse_as_number(name, max(strays, key=oddness))
        return self.floats()

    def floats(self) -> Floats:
        """One number per row, NaN where it holds anything else."""
        return np.array([float(v) if is_number(v) else np.nan for v in self.values]).take(
            self.codes
        )

    def as_levels(self, levels: Sequence[Any], rows: Ints | None) -> Codes | None:
        """Each row's position in `levels`, one past the end if it has none. None for any gap."""
        if None in self._strays([value is not None for value in self.values], rows):
            return None
        position = {level: i for i, level in enumerate(levels)}
        lookup = [position.get(value, len(levels)) for value in self.values]
        return np.array(lookup, np.min_scalar_type(len(levels))).take(self.codes)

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

    def _counts(self, rows: Ints | None, weights: Floats | None = None) -> Any:
        codes = self.codes if rows is None else self.codes[rows]
        return np.bincount(codes, weights, minlength=len(self.values))

    def _strays(self, expected: list[bool], rows: Ints | None) -> list[Any]:
        """The values that are not expected and that some row holds."""
        codes = self.codes if rows is None else self.codes[rows]
        if all(expected[1:]) and codes.all():  # far quicker than counting
            return []
        held = np.flatnonzero(self._counts(rows))
        return [self.values[code] for code in held if not expected[code]]


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal | np.bool_)


def level_name(level: Any) -> str:
    """Whole numbers lose their ".0", which a gap in the column would have given them."""
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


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


def _added(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return first | {value: first.get(value, 0) + total for value, total in second.items()}


def _tidy(value: Any) -> Any:
    """Text without stray spaces, in one Unicode form; None for blank text and for NaN."""
    if isinstance(value, str):
        words = value.replace("\u200b", "").replace("\ufeff", "").split()  # zero-width spaces
        return unicodedata.normalize("NFC", " ".join(words)) or None
    return None if pd.isna(value) is True else value


def _factorize(array: Any) -> tuple[Ints, Any]:
    if isinstance(array, pd.arrays.NumpyExtensionArray):  # so is text that Python stores
        array = np.asarray(array)
    if array.dtype == object and len(array) > _SAMPLE:
        # File readers share one object among equal strings, and addresses hash far faster.
        array = np.asarray(array)
        if len(set(map(id, array[:_SAMPLE]))) < _SAMPLE // 4:
            codes, addresses = pd.factorize(
                np.frombuffer(array.tobytes(), np.intp), size_hint=_SAMPLE
            )
            example = np.empty(len(addresses), np.intp)
            example[codes] = np.arange(len(codes))
            merged, values = pd.factorize(array[example])
            return merged.take(codes), values
    codes, values = pd.factorize(array, size_hint=_SAMPLE)
    return codes, values
