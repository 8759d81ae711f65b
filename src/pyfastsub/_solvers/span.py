"""Tells whether a row keeps to the linear dependencies among the training columns."""

import numpy as np
from scipy.linalg import solve_triangular

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._runtime.types import Floats, Ints

# A row may miss a dependency by these shares of its columns' standard deviations and means.
_SHARE_OF_SPREAD = 1e-6
_SHARE_OF_MEAN = 1e-12
_SMALLEST_SLACK = 1e-100  # for a column of zeros


def span_probe(summary: QRSummary, independent: Ints, aliased: Ints) -> tuple[Floats, float]:
    """The dependencies mixed into one linear function of a row, as slopes and a shift.

    It is 0 within the span of the training rows, and passes 1 in size outside.
    """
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
    probe = np.empty(summary.n_columns)
    probe[aliased] = multipliers / slack
    probe[independent] = -slopes @ (probe[aliased] * norm[aliased]) * inverse_norm[independent]
    return probe, -float(probe @ mean)
