"""An orthonormal basis for each term, on which the group lasso knows nothing of its coding."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from pyfastsub._data.qr_summary import RANK_TOLERANCE, QRSummary
from pyfastsub._runtime.types import Floats

# With a smaller eigenvalue, cross-products would give a basis that is not orthonormal to 1e-12.
_SMALLEST_TRUSTED = 1e-4

Columns = tuple[int, ...]


class TermLayout:
    """The terms' columns, in batches of one shape that NumPy can decompose together.

    An interaction with a factor has columns that depend on the baseline. What they add to the sums
    of columns that the term borrows from its parts does not, so that is what its basis spans.

    Attributes
    ----------
    sums
        All that is borrowed. They count as further columns, after the design's.
    batches
        For each: how many sums its terms borrow, and a row per term with those and its own columns.
    """

    def __init__(self, terms: Sequence[tuple[Columns, Sequence[Columns]]]) -> None:
        """`terms` has each term's own columns, and the sums that it borrows."""
        self.sums = list(dict.fromkeys(columns for _, borrowed in terms for columns in borrowed))
        n_columns = sum(len(own) for own, _ in terms)
        place = {columns: n_columns + i for i, columns in enumerate(self.sums)}
        shapes: dict[tuple[int, int], list[list[int]]] = {}
        for own, borrowed in terms:
            inputs = [*(place[columns] for columns in borrowed), *own]
            shapes.setdefault((len(borrowed), len(own)), []).append(inputs)
        self.batches = [(shape[0], np.array(inputs)) for shape, inputs in shapes.items()]


class TermBasis:
    """The bases on some rows.

    Attributes
    ----------
    summary
        That of the bases' columns and y.
    origin
        For each of those columns, the last design column of its term.
    """

    def __init__(self, summary: QRSummary, layout: TermLayout) -> None:
        self._sums = layout.sums
        self._extended = summary.with_sums(layout.sums) if layout.sums else summary
        vectors, bases, weights, inputs_of = self._extended.root.T, [], [], []
        for n_borrowed, inputs in layout.batches:
            block = vectors[inputs]
            maps = _beyond(block, n_borrowed) if n_borrowed else _whitening(block)
            is_kept = np.asarray(maps.any(axis=2))
            bases.append((maps @ block)[is_kept])
            weights.append(maps[is_kept])
            inputs_of.append(inputs[is_kept.nonzero()[0]])
        self.origin = np.concatenate([inputs[:, -1] for inputs in inputs_of])
        widths = np.concatenate([np.full(*inputs.shape) for inputs in inputs_of])
        entries = np.concatenate(weights, axis=None), np.concatenate(inputs_of, axis=None)
        shape = len(widths), self._extended.n_columns
        self._map = sparse.csr_array((*entries, np.append(0, widths.cumsum())), shape)
        root = np.empty((len(summary.root), len(widths) + 1))
        np.concatenate([*bases, vectors[-1:]], out=root.T)
        moments = np.column_stack([np.ones((3, len(widths))), summary.moments[:, -1]])
        counts = summary.n_rows, summary.total_weight, summary.centred
        self.summary = QRSummary(*counts, moments, root, summary.log_weight)

    def on_design(self, coef: Floats) -> Floats:
        """The same models on the design's columns. Both are on the unit-norm scale."""
        extended = self._extended
        n_columns = extended.n_columns - len(self._sums)
        scaled = coef @ self._map
        for place, columns in enumerate(map(list, self._sums), start=n_columns):
            shares = extended.norm[columns] * extended.inverse_norm[place]
            scaled[:, columns] += scaled[:, [place]] * shares
        return np.ascontiguousarray(scaled[:, :n_columns])


def _whitening(blocks: Floats) -> Floats:
    """For each block, the combinations of its rows that are orthonormal, and then rows of zeros."""
    values, vectors = np.linalg.eigh(blocks @ blocks.swapaxes(1, 2))
    is_doubtful = values[:, 0] < _SMALLEST_TRUSTED
    lengths = np.sqrt(np.abs(values))
    if is_doubtful.any():
        left, singular, _ = np.linalg.svd(blocks[is_doubtful], full_matrices=False)
        count = singular.shape[1]
        lengths[is_doubtful] = 0
        vectors[is_doubtful, :, :count], lengths[is_doubtful, :count] = left, singular
    lengths[lengths <= RANK_TOLERANCE] = np.inf
    maps: Floats = vectors.swapaxes(1, 2) / lengths[:, :, None]
    return maps


def _beyond(blocks: Floats, n_first: int) -> Floats:
    """The same for what the later rows add to the first few."""
    first, rest = blocks[:, :n_first], blocks[:, n_first:]
    to_basis = _whitening(first)
    slopes = rest @ (to_basis @ first).swapaxes(1, 2) @ to_basis
    identity = np.tile(np.eye(rest.shape[1]), (len(blocks), 1, 1))
    to_residuals = np.concatenate([-slopes, identity], axis=2)
    return _whitening(to_residuals @ blocks) @ to_residuals
