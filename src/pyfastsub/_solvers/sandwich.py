"""Covariances that do not assume errors of equal variance, or independent ones within a group."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import fdtrc

from pyfastsub._data.sample import Blocks
from pyfastsub._runtime.parameters import one_of
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._solvers.inference import FULL_LEVERAGE, Inference

check_covariance = one_of("classical", "hc0", "hc1", "hc2", "hc3", "cluster")

# A matrix of sums is singular if an eigenvalue is under this share of the largest.
_SINGULAR = 1e-12

Total = Callable[[Callable[[Blocks], Any]], Any]  # adds a function of blocks up over all the rows


def with_sandwich(
    inference: Inference, kind: str, n_rows: int, total: Total, groups: Ints | None
) -> Inference:
    """The same fit under another covariance. `groups` numbers the rows' clusters from 0."""
    statistics, blind = inference.statistics, None
    if kind == "classical" or not statistics["rse"] > 0:  # or no residuals to learn from
        return inference
    freedom = statistics["df_residual"]
    if groups is None:
        meat, full = total(partial(_add_rows, inference, {"hc2": 0.5, "hc3": 1}.get(kind, 0)))
        meat, blind = meat * (n_rows / freedom if kind == "hc1" else 1), _root(full, 0.5)
    else:
        sums = total(partial(_add_by_group, inference, groups))
        meat = sums.T @ sums * (len(sums) / (len(sums) - 1) * (n_rows - 1) / freedom)
    robust = replace(inference, meat=_root(meat), blind=blind)
    f_statistic = _wald(robust, meat[1:, 1:])
    p_value = float(fdtrc(len(meat) - 1, freedom, f_statistic))
    return replace(
        robust, statistics=statistics | {"f_statistic": f_statistic, "f_pvalue": p_value}
    )


def _whiten(inference: Inference, rows: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The weighted rows in orthonormal coordinates, and their residuals in units of the RSE."""
    roots = np.ones(len(rows)) if weights is None else np.sqrt(weights)
    whitened = inference.whiten(rows) * roots[:, None]
    return whitened, roots * (rows @ np.append(-inference.coef, 1)) / inference.statistics["rse"]


def _add_rows(inference: Inference, power: float, blocks: Blocks) -> Floats:
    """The cross-products of the scores, and those of the rows whose score is 0 / 0."""
    sums = np.zeros((2, *[inference.whitening.shape[1] + 1] * 2))
    for block in blocks:
        whitened, residuals = _whiten(inference, *block)
        if power:
            leverage = np.einsum("ij,ij->i", whitened, whitened)
            is_full = leverage > FULL_LEVERAGE
            sums[1] += whitened[is_full].T @ whitened[is_full]
            residuals /= np.where(is_full, np.inf, 1 - leverage) ** power
        whitened *= residuals[:, None]
        sums[0] += whitened.T @ whitened
    return sums


def _add_by_group(inference: Inference, groups: Ints, blocks: Blocks) -> Floats:
    """The sum of each group's scores. The blocks must come in the order of the rows."""
    sums, start = np.zeros((groups.max() + 1, inference.whitening.shape[1] + 1)), 0
    for block in blocks:
        whitened, residuals = _whiten(inference, *block)
        np.add.at(sums, groups[start : start + len(whitened)], whitened * residuals[:, None])
        start += len(whitened)
    return sums


def _root(products: Floats, floor: float = 0) -> Floats:
    """A matrix whose product with its transpose is this, but for eigenvalues up to `floor`."""
    values, vectors = np.linalg.eigh(products)
    return np.asarray(vectors[:, values > floor] * np.sqrt(values[values > floor]))


def _wald(inference: Inference, meat: Floats) -> float:
    """F for the test that all the slopes are 0. NaN if their covariance is singular or unknown."""
    kept = ~inference.is_aliased
    values, vectors = np.linalg.eigh(meat)
    if (
        not len(meat)
        or values[0] < _SINGULAR * values[-1]
        or np.isnan(inference.stderr[kept]).any()
    ):
        return np.nan
    effects = solve_triangular(inference.whitening[kept], inference.coef[kept])
    return float(np.mean((effects / inference.statistics["rse"] @ vectors) ** 2 / values))
