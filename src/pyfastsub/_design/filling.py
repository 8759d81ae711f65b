"""What `missing="fill"` learns from columns of numbers, and how it fills their gaps."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pyfastsub._runtime.types import Bools, Floats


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

    def column(self, j: int) -> "Observed":
        return Observed(self.weight[j : j + 1], self.mean[j : j + 1], self.has_gaps[j : j + 1])


_NO_COLUMNS = np.empty(0), np.empty(0), np.empty(0, bool)


def as_columns(values: Floats) -> Floats:
    return np.asarray(values[:, None] if values.ndim == 1 else values, np.float64)


def filled(values: Floats, means: tuple[float, ...], with_indicator: bool) -> Floats:
    """A variable's columns with the means in their gaps, and then perhaps 1 for each gap."""
    values = as_columns(values)
    is_gap = np.isnan(values[:, :1])
    values = np.where(is_gap, means, values)
    return np.hstack([values, is_gap]) if with_indicator else values
