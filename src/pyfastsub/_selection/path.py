"""The candidate models that a solver offers, and the choice of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.types import Floats
from pyfastsub._selection.criteria import Criteria
from pyfastsub._selection.validation import FoldErrors, held_out, row_by_rule

_LOSSES = ("objective", "deviance", "rss")
# The columns that a path may have besides the one that it runs along.
FURTHER_AXES = ("l1_ratio", "gamma")


@dataclass(frozen=True, eq=False)
class Path:
    """Candidate models on the data's scale, one per row, simplest first.

    Attributes
    ----------
    spread
        The standard deviation of each design column, to put coefficients on one scale.
    columns
        Those of `path_`, each an array or a list. The first orders the models.
    criteria
        Makes further columns, which would take much of a small fit's time and may never be read.
    row
        The chosen model.
    """

    coef: Floats
    intercept: Floats
    spread: Floats
    columns: dict[str, Any]
    criteria: Criteria | None = None
    row: int = 0

    @classmethod
    def from_scaled(cls, summary: QRSummary, scaled: Floats, labels: Mapping[str, Any]) -> Self:
        """From coefficients on the unit-norm scale, which it overwrites. Adds rss and r2."""
        rss, tss = summary.rss(scaled), summary.tss
        rss[~scaled.any(axis=1)] = tss  # so that a null model's r2 is exactly 0
        r2 = 1 - rss / tss if tss > 0 else np.full(len(rss), np.nan)
        return cls(*summary.unscale(scaled), summary.spread, {**labels, "rss": rss, "r2": r2})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The rows of several paths on the same data, none of which has criteria."""
        if len(parts) == 1:
            return parts[0]
        coef = np.concatenate([part.coef for part in parts])
        intercept = np.concatenate([part.intercept for part in parts])
        columns = {
            name: np.concatenate([part.columns[name] for part in parts])
            for name in parts[0].columns
        }
        return cls(coef, intercept, parts[0].spread, columns)

    @cached_property
    def all_columns(self) -> dict[str, Any]:
        if self.criteria is None:
            return self.columns
        sizes, df = self.columns["size"], self.columns.get("df")
        return self.columns | self.criteria.table(sizes, self.unexplained, df)

    @property
    def loss(self) -> str:
        """The column that the solver minimised."""
        return next(name for name in _LOSSES if name in self.columns)

    @property
    def unexplained(self) -> Floats:
        """On a path with criteria, each loss, less any penalty, as a share of the empty model's."""
        total = self.criteria.tss if self.criteria else np.nan
        shares: Floats = self.columns.get("rss", self.columns[self.loss]) / (total or np.inf)
        return shares

    def row_by(self, rule: str) -> int:
        """The row that this rule takes from the held-out errors."""
        if "cv_se" not in self.columns:
            raise ValueError("This model was not cross-validated. Fit it with cv=10.")
        return row_by_rule(
            self.columns[held_out(self.columns)],
            self.columns["cv_se"],
            rule,
            self.columns.get("l1_ratio"),
        )

    @property
    def along(self) -> str:
        return next(iter(self.columns))

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.all_columns)

    def best_rows(self) -> pd.DataFrame:
        """The table without the runners-up of each size."""
        return self.table().drop_duplicates([self.along, *self.chosen(*FURTHER_AXES)])

    def curve(self) -> "Path":
        """The rows that differ from the chosen one only in the first column."""
        is_on = np.ones(len(self.coef), bool)
        for name, value in self.chosen(*FURTHER_AXES).items():
            is_on &= self.columns[name] == value
        columns = {name: np.compress(is_on, values) for name, values in self.columns.items()}
        row = int(is_on[: self.row].sum())
        return Path(self.coef[is_on], self.intercept[is_on], self.spread, columns, row=row)

    def chosen(self, *names: str) -> dict[str, Any]:
        """The chosen row's entries in those of these columns that there are."""
        columns = self.all_columns
        return {name: columns[name][self.row] for name in names if name in columns}


def choose(path: Path, row: int | None, errors: FoldErrors | None, rule: str | None) -> Path:
    """The path with any held-out errors, by which `rule` chooses unless `row` is settled."""
    if errors is None:
        return Path(path.coef, path.intercept, path.spread, path.columns, path.criteria, row or 0)
    if row is None:
        row = row_by_rule(errors.mse, errors.se, rule, path.columns.get("l1_ratio"))
    return replace(path, columns=path.columns | errors.columns(path.loss == "deviance"), row=row)
