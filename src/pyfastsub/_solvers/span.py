"""Notices predictions that the training rows do not determine."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._design import Design
from pyfastsub._design.lazy import map_rows
from pyfastsub._design.tables import is_lazy
from pyfastsub._design.wording import listing
from pyfastsub._runtime.types import Floats, Ints

# A row may miss a dependency by these shares of its columns' standard deviations and means.
_SHARE_OF_SPREAD = 1e-6
_SHARE_OF_MEAN = 1e-12
_SMALLEST_SLACK = 1e-100  # for a column of zeros


class OutsideSpanWarning(UserWarning):
    """A row breaks a dependency among the training columns, so its prediction is arbitrary."""


@dataclass(frozen=True, eq=False)
class Span:
    """The dependencies among a model's columns, mixed into one linear function of a row.

    `probe @ row[columns] + shift` is 0 within the span of the training rows, and passes 1 outside.
    """

    columns: Ints
    aliased: Ints
    probe: Floats
    shift: float

    @classmethod
    def of(cls, summary: QRSummary, independent: Ints) -> Self | None:
        """From a summary and its independent columns. None if those are all."""
        columns = np.arange(summary.n_columns)
        if len(independent) == len(columns):
            return None
        aliased = np.delete(np.arange(len(columns)), independent)
        basis, triangle = np.linalg.qr(summary.root[:, independent])
        slopes = basis.T @ summary.root[:, aliased]
        if len(independent):
            slopes = solve_triangular(triangle, slopes, check_finite=False)
        # Each aliased column less its fit on the others, in units of what it may be off by.
        norm, mean, inverse_norm = summary.norm[:-1], summary.mean[:-1], summary.inverse_norm
        rounding = ((summary.exact or summary).norm[:-1] - norm) / np.sqrt(summary.total_weight)
        slack = _SHARE_OF_SPREAD * summary.spread + _SHARE_OF_MEAN * np.abs(mean)
        slack += rounding * (10 + np.sqrt(summary.n_rows))
        inherited = (slack * inverse_norm)[independent] @ np.abs(slopes) * norm[aliased]
        slack = np.where(norm > 0, slack, np.maximum(slack, _SMALLEST_SLACK))[aliased] + inherited
        # Unrelated multipliers keep one row's departures from cancelling each other.
        multipliers = np.exp(np.sin(np.arange(len(aliased))) / 2) / np.sqrt(len(aliased))
        probe = np.empty(len(columns))
        probe[aliased] = multipliers / slack
        probe[independent] = -slopes @ (probe[aliased] * norm[aliased]) * inverse_norm[independent]
        return cls(columns, columns[aliased], probe, -float(probe @ mean))

    def predict(self, design: Design, coef: Floats, intercept: float, X: Any) -> Floats:
        """`design.predict`, with a warning if any row is outside."""
        probe = np.zeros(len(coef))
        probe[self.columns] = self.probe
        departure = design.predict(X, probe, self.shift, guess=False)  # unseen levels warn below
        if is_lazy(X):  # that checked the header; each partition will check its rows
            lazy: Floats = map_rows(partial(self.predict, design, coef, intercept), X)
            return lazy
        prediction = design.predict(X, coef, intercept)
        if n_outside := np.count_nonzero((np.abs(departure) > 1) & ~np.isnan(prediction)):
            names = listing(repr(design.coef_names[j]) for j in self.aliased)
            message = (
                f"{n_outside} of {len(departure)} rows are outside the span of the training rows, "
                f"where these columns were constant or followed from others: {names}. The data do "
                "not determine those predictions. Train on such rows, or drop the columns."
            )
            warnings.warn(message, OutsideSpanWarning, stacklevel=3)
        return prediction
