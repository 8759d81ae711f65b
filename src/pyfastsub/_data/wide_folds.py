"""The folds of wide data as masks and scales on the summary of all the rows, with no copy each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyfastsub._data.sample import Sample, blocks_of
from pyfastsub._data.splits import Split
from pyfastsub._design import Rows
from pyfastsub._runtime.types import Bools, Floats

# A training set's variance is found by subtraction. With less than this share of the whole's, it
# would lose more than four digits.
_LEAST_SHARE = 1e-4
_PANEL_VALUES = 2**16


@dataclass(frozen=True, eq=False)
class WideFolds:
    """Several folds on the rows of `sample.whole.root`, each array with a row per fold.

    Attributes
    ----------
    is_train
        Which rows it trains on. It tests on the others.
    constant
        The intercept's column, with norm 1 in the training rows. Zeros if there is none.
    squares
        The squared norm in those rows of each column of X, once `constant` is taken out.
    """

    is_train: Bools
    constant: Floats
    squares: Floats

    @classmethod
    def of(cls, sample: Sample, splits: Sequence[Split]) -> Self | None:
        """None unless this gives the summaries of `sample.fold`, but for a little rounding."""
        rows, whole, root = sample.rows, sample.whole, sample.whole.root
        if not isinstance(sample.rows, Rows) or rows.has_transforms:
            return None
        if whole.exact or any(split.train is not None for split in splits):
            return None
        is_train = np.ones((len(splits), rows.n_rows), bool)
        for mask, split in zip(is_train, splits, strict=True):
            mask[split.test] = False
        if not all(rows.level_weights(np.flatnonzero(mask)).all() for mask in is_train):
            return None
        weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
        constant = np.sqrt(weights / (is_train @ weights)[:, None]) * whole.centred
        step, masks = max(_PANEL_VALUES // len(root), 16), is_train.astype(np.float64)
        panels = (root[:, start : start + step] for start in range(0, root.shape[1], step))
        squares = np.hstack([masks @ a**2 - (masks * constant @ a) ** 2 for a in panels])
        is_flat = squares < _LEAST_SHARE
        if len(suspects := np.flatnonzero(is_flat.any(axis=0) & (whole.norm > 0))):
            values = np.vstack([block[:, suspects] for block, _ in blocks_of(rows)])
            for mask, flat in zip(is_train, is_flat[:, suspects], strict=True):
                held = values[:, flat][mask]
                if (held != held[0] * whole.centred).any():
                    return None
        if is_flat[:, -1].any():
            return None
        return cls(is_train, constant, np.where(is_flat, 0, squares)[:, :-1])
