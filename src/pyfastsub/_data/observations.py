"""The rows of a logistic or Poisson model, which no summary can stand in for."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._design import Family, Rows
from pyfastsub._runtime.types import Floats, Ints


@dataclass(eq=False, kw_only=True)
class Observations(QRSummary):
    """A summary, which still gives the ranks of sets of columns, with the rows behind it.

    A model is given as its coefficients on the data's own scale, and then its intercept.
    """

    family: Family
    X: Floats = field(repr=False)
    y: Floats
    weights: Floats
    offset: Floats

    @classmethod
    def of(cls, summary: QRSummary, rows: Rows, index: Ints | None) -> Self:
        """From the summary of these of the rows."""
        at = slice(None) if index is None else index
        y = rows.y(at)
        return cls(
            **_summary_fields(summary),
            family=rows.target.family,
            X=np.ascontiguousarray(rows.block(at)[:, :-1]),
            y=y,
            weights=np.ones(len(y)) if rows.weights is None else rows.weights[at],
            offset=rows.offset(at),
        )

    def with_columns(self, summary: QRSummary, X: Floats) -> Self:
        """The same rows, with these columns and their summary."""
        return replace(self, **_summary_fields(summary), X=X)

    def without_rows(self) -> QRSummary:
        return QRSummary(**_summary_fields(self))

    def predictors(self, models: Floats) -> Floats:
        """Each model's linear predictor in each row."""
        predictors: Floats = models[..., :-1] @ self.X.T + models[..., -1:] + self.offset
        return predictors

    def working(self, predictor: Floats, least_share: float = 0) -> tuple[Floats, Floats]:
        """[X z] and weights, whose least-squares fit is a step of Newton's method from here.

        No row's variance is taken to be under `least_share` of the mean.
        """
        variance = self.family.variance(predictor)
        variance = np.maximum(variance, least_share * variance.mean() + 1e-100)
        z = predictor - self.offset + (self.y - self.family.mean(predictor)) / variance
        return np.column_stack([self.X, z]), self.weights * variance

    def unscale(self, scaled: Floats) -> tuple[Floats, Floats]:
        return np.ascontiguousarray(scaled[:, :-1]), scaled[:, -1].copy()

    def held_out_mse(self, scaled: Floats, test: Self) -> Floats:
        """The weighted mean deviance."""
        each = [
            test.family.held_out_deviance(test.y, test.predictors(model)) @ test.weights
            for model in scaled
        ]
        return np.array(each) / test.total_weight


def _summary_fields(summary: QRSummary) -> dict[str, Any]:
    return {each.name: getattr(summary, each.name) for each in fields(QRSummary)}
