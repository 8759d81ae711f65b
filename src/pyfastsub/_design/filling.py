"""What `missing="fill"` learns from columns of numbers, and how it fills their gaps."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from pyfastsub._design.numbers import Index, NumberCopier, read_blocks
from pyfastsub._design.tables import Table
from pyfastsub._runtime.types import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Observed:
    """For each of some columns, the weight and the mean of its values. Those of parts add up.

    The mean of equal values is exact. Were it off by a rounding, the filled column would be a
    tiny multiple of its indicator, and would get a huge coefficient in that one's place.
    """

    weight: Floats
    mean: Floats  # 0 where there is no value
    has_gaps: Bools

    @classmethod
    def of(cls, block: Floats, weights: Floats | None) -> "Observed":
        is_known = ~np.isnan(block)
        weights = np.ones(len(block)) if weights is None else weights
        origin = block[is_known.argmax(axis=0), np.arange(block.shape[1])]
        weight = weights @ is_known
        with np.errstate(all="ignore"):  # infinity is reported when the rows are read
            mean = origin + weights @ np.where(is_known, block - origin, 0) / weight
        return cls(weight, np.where(weight > 0, mean, 0), np.asarray(~is_known.all(axis=0)))

    @classmethod
    def side_by_side(cls, parts: Iterable["Observed"]) -> "Observed":
        fields = [(part.weight, part.mean, part.has_gaps) for part in parts]
        return cls(*map(np.concatenate, zip(_NO_COLUMNS, *fields, strict=True)))

    def __add__(self, other: "Observed") -> "Observed":
        weight = self.weight + other.weight
        share = other.weight / np.where(weight > 0, weight, 1)
        with np.errstate(all="ignore"):
            mean = self.mean + share * (other.mean - self.mean)
        return Observed(weight, mean, self.has_gaps | other.has_gaps)


_NO_COLUMNS = np.empty(0), np.empty(0), np.empty(0, bool)


def observe(
    table: Table, columns: Ints, rows: Ints | None, weights: Floats | None
) -> list[Observed]:
    """One for each of these numeric columns of the table, which are read together."""
    if not len(columns):
        return []
    copier = NumberCopier(table, columns, np.arange(len(columns)))
    parts = (
        Observed.of(block, None if weights is None else weights[start : start + len(block)])
        for start, block in read_blocks(copier.write, table, rows, len(columns))
    )
    found = reduce(operator.add, parts)
    fields = (field[:, None] for field in (found.weight, found.mean, found.has_gaps))
    return list(map(Observed, *fields))


class GapCopier:
    """Writes many numeric columns of a table at once, each filled and followed by its indicator."""

    def __init__(self, table: Table, columns: Ints, targets: Ints, means: Floats) -> None:
        self._copier = NumberCopier(table, columns, np.arange(len(columns)))
        self._order, self._targets, self._means = table.order, targets, means

    def write(self, rows: Index, out: Floats) -> None:
        values = np.empty((len(out), len(self._targets)), order=self._order)
        self._copier.write(rows, values)
        is_gap = np.isnan(values)
        out[:, self._targets] = np.where(is_gap, self._means, values)
        out[:, self._targets + 1] = is_gap


def as_columns(values: Floats) -> Floats:
    return np.asarray(values[:, None] if values.ndim == 1 else values, np.float64)


def filled(values: Floats, means: tuple[float, ...], with_indicator: bool) -> Floats:
    """A variable's columns with the means in their gaps, and then perhaps 1 for each gap."""
    values = as_columns(values)
    is_gap = np.isnan(values[:, :1])
    values = np.where(is_gap, means, values)
    return np.hstack([values, is_gap]) if with_indicator else values
