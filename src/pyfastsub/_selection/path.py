"""The candidate models that a solver offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.types import Floats


@dataclass(frozen=True, eq=False)
class Path:
    """Candidate models on the data's scale, one per row, simplest first.

    Attributes
    ----------
    coef, intercept, rss
        The models and their weighted residual sums of squares.
    spread
        The standard deviation of each design column, to put coefficients on one scale.
    columns
        The columns of `path_` in order, each an array or a list.
    deferred
        Makes further columns, which would take much of a small fit's time and may never be read.
    """

    coef: Floats
    intercept: Floats
    rss: Floats
    spread: Floats
    columns: dict[str, Any]
    deferred: Callable[[], Mapping[str, Any]] = dict

    @classmethod
    def from_scaled(
        cls,
        summary: QRSummary,
        scaled: Floats,
        labels: Mapping[str, Any],
        rss: Floats | None = None,
    ) -> Self:
        """From coefficients on the unit-norm scale, which it overwrites. Adds rss and r2."""
        rss = summary.rss(scaled) if rss is None else rss
        rss[~scaled.any(axis=1)] = summary.tss  # so that a null model's r2 is exactly 0
        r2 = 1 - rss / summary.tss if summary.tss > 0 else np.full(len(rss), np.nan)
        return cls(*summary.unscale(scaled), rss, summary.spread, {**labels, "rss": rss, "r2": r2})

    def with_columns(self, columns: Mapping[str, Any]) -> Self:
        return replace(self, columns={**self.columns, **columns})

    @cached_property
    def all_columns(self) -> dict[str, Any]:
        return {**self.columns, **self.deferred()}

    @cached_property
    def table(self) -> pd.DataFrame:
        """Made on first use, because a DataFrame takes longer than a small fit."""
        return pd.DataFrame(self.all_columns)

    def __len__(self) -> int:
        return len(self.rss)

    def __getstate__(self) -> dict[str, Any]:
        """Plain values only: a DataFrame's pickle would tie a model to one version of pandas."""
        arrays = {name: getattr(self, name) for name in ("coef", "intercept", "rss", "spread")}
        return {**arrays, "columns": self.all_columns}
