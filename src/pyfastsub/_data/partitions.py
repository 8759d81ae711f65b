"""The pass over the rows of a Dask collection: each partition is summarised where it lies."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sample import Blocks, Sample, Sum, add_blocks, summarise
from pyfastsub._data.splits import Split, make_splits
from pyfastsub._design import PartitionedRows, Rows, pair_with_rows
from pyfastsub._design.filling import Observed
from pyfastsub._design.lazy import partitions_beside, partitions_of
from pyfastsub._design.row_order import (
    PERSIST_THE_TABLE,
    SHUFFLED,
    check_pairing,
    is_lazy_frame,
    keeps_its_order,
)
from pyfastsub._design.tables import is_lazy
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.parameters import is_number
from pyfastsub._runtime.types import Floats, Ints

# Shuffling more rows would take gigabytes in the calling process.
_LONGEST_SHUFFLE = 10_000_000
_MOST_CELLS = 1000
_ROWS_CHANGED = (
    "A partition of X held other rows when it was computed again. Take X, y and the rest from one "
    f"table, and {PERSIST_THE_TABLE}."
)


class _Pass(NamedTuple):
    """What one pass finds.

    A cell is a set of rows that no split divides, so every training or test set is a union of
    cells. For k-fold cross-validation the cells are the folds.
    """

    # By cell; and by (split, side) for the splits that lack a level or have gaps, coded anew.
    summaries: dict[int | tuple[int, int], QRSummary]
    level_weights: dict[int, Floats]  # by cell
    observed: dict[int, Observed]  # by cell, if the rows are split


# The splits that lack a level or have gaps: each one's cells, and training level weights and means.
_Lacking = dict[int, tuple[list[int], list[int], list[float], list[float]]]


class PartitionedSample(Sample):
    """A sample whose rows stay with Dask. Its `splits` list cells, not rows.

    A partition may give its rows in another order in each pass. So all the cells are summarised in
    one pass, which puts every row in exactly one, and rows with lazy groups find theirs by group.
    """

    rows: PartitionedRows  # type: ignore[assignment]

    def __init__(self, rows: PartitionedRows, centred: bool, n_threads: int, groups: Any) -> None:
        super().__init__(rows, centred, n_threads, (None, None, groups))  # type: ignore[arg-type]
        self._row_groups = groups
        self._pass: _Pass | None = None
        if not rows.is_counted:  # a fit asks for the count first, and one pass can give both
            _ = self.whole

    @cached_property
    def whole(self) -> QRSummary:
        """The summary of all the rows."""
        found = self._pass or self.rows.reduce(partial(_read_cells, self.centred), _merge_passes)
        return QRSummary.merge([found.summaries[cell] for cell in found.level_weights])

    def split(self, cv: Any, random_state: Any) -> None:
        """Divide the rows into the folds that `cv` describes, whatever the partitioning."""
        from dask import delayed

        if isinstance(cv, str):
            raise ValueError(f"cv={cv!r} is not offered for a Dask collection. Use cv=10.")
        ends = np.cumsum(self.rows.sizes).tolist()
        cells: list[Any]
        groups: list[Any] = [None] * len(ends)
        if is_lazy(self._row_groups):
            parts = partitions_beside(self.rows.X, self._row_groups, "groups")
            groups = list(map(delayed(_read_groups), partitions_of(self.rows.X), parts))
        if ends[-1] > _LONGEST_SHUFFLE and is_number(cv) and self._row_groups is None:
            seed = int(np.random.default_rng(random_state).integers(2**63))
            cells = [partial(_draw_cells, cv, seed, start) for start in [0, *ends[:-1]]]
            self.splits = [Split(None, np.array([i])) for i in range(int(cv) if cv > 1 else 1)]
        else:
            splits, hashes = self._split_rows(cv, random_state, groups)
            cell_of_row, self.splits = _find_cells(splits, ends[-1])
            cells = np.split(cell_of_row, ends[:-1])
            if hashes is not None:
                cells = list(map(_CellsByGroup, cells, np.split(hashes, ends[:-1])))
        read = partial(_read_cells, self.centred), _merge_passes, cells, groups
        found = self.rows.reduce(*read)
        if lacking := _find_lacking(self.splits, found):
            found = self.rows.reduce(*read, [delayed(lacking, traverse=False)] * len(ends))
            if _find_lacking(self.splits, found) != lacking:
                # The rows came in another order. One graph sees one order, but holds them all.
                lazy = delayed(partial(_find_lacking, self.splits))(self.rows.lazy_reduce(*read))
                found = self.rows.reduce(*read, [lazy] * len(ends))
        self._pass = found

    def fold(self, number: int) -> tuple[QRSummary, QRSummary]:
        """The training and test summaries of one of `splits`."""
        assert self._pass is not None
        summaries, n_cells = self._pass.summaries, len(self._pass.level_weights)
        if (number, 0) in summaries:
            return summaries[number, 0], summaries[number, 1]
        sides = self.splits[number].training_rows(n_cells), self.splits[number].test
        train, test = (QRSummary.merge([summaries[cell] for cell in s.tolist()]) for s in sides)
        return train, test

    def total(self, add_up: Callable[[Blocks], Sum]) -> Sum:
        """One further pass, since partitions computed apart could repeat or miss rows."""
        add: Callable[[list[Any]], Any] = sum
        total: Sum = self.rows.reduce(partial(add_blocks, add_up), add)
        return total

    def clusters(self) -> Ints:
        raise ValueError(
            "covariance='cluster' is not offered for a Dask collection. Call X.compute(), or use "
            "'hc0' to 'hc3'."
        )

    def _split_rows(self, cv: Any, random_state: Any, parts: list[Any]) -> tuple[list[Split], Any]:
        """The very splits that these rows would get in memory.

        If the groups are lazy, `parts` has those of each partition, and the second result has
        their hashes in the rows that count.
        """
        X, groups = self.rows.X, self._row_groups
        if not (groups is None or is_lazy(groups)):
            check_pairing(X, groups, "groups")
        lists_rows = isinstance(cv, PredefinedSplit) or not (is_number(cv) or hasattr(cv, "split"))
        if lists_rows and not keeps_its_order(X):
            raise ValueError(
                f"cv lists rows by position, but X {SHUFFLED}. Pass a column of fold numbers as "
                f"groups, with cv=LeaveOneGroupOut(), or {PERSIST_THE_TABLE}."
            )
        n_given, kept, hashes = self.rows.n_rows, None, None
        if groups is not None or not is_number(cv):  # these number all the rows, counting or not
            listed = self.rows.reduce(_list_rows, pd.concat, partitions_of(X), parts)
            n_given, kept = len(listed), np.flatnonzero(listed["counts"])
            if is_lazy(groups):
                groups, hashes = listed["group"].to_numpy(), listed["hash"].to_numpy()[kept]
            elif groups is not None:
                groups = _read_groups(listed if is_lazy_frame(X) else listed["counts"], groups)
        given = (np.empty((n_given, 0)), None, groups)
        return make_splits(cv, random_state, n_given, kept, given), hashes


class _CellsByGroup:
    """The cells of one partition's rows, in whatever order those come.

    The k-th row of a group gets the cell that the k-th row of that group had before.
    """

    def __init__(self, cells: Ints, hashes: Any) -> None:
        self._cells, self._checksum = cells[hashes.argsort(kind="stable")], hashes.sum()

    def of(self, groups: Any) -> Ints:
        hashes = pd.util.hash_array(groups)
        if hashes.sum() != self._checksum:
            raise ValueError(_ROWS_CHANGED)
        cells: Ints = self._cells[hashes.argsort(kind="stable").argsort()]
        return cells


def _find_cells(splits: list[Split], n_rows: int) -> tuple[Any, list[Split]]:
    """The cell of each row, and the splits in terms of cells."""
    cells = np.zeros(n_rows, np.intp)
    for split in splits:
        for rows in split:
            if rows is not None:
                # By how often a row is listed, since a bootstrap sample repeats rows.
                times = np.bincount(rows, minlength=n_rows)
                cells, _ = pd.factorize(cells * (times.max() + 1) + times)
        if cells.max() >= _MOST_CELLS:
            raise ValueError(
                f"cv cuts the rows into over {_MOST_CELLS} pieces, too many for a Dask collection. "
                "Use fewer splits, or ones whose test sets do not overlap."
            )
    sizes = np.bincount(cells)

    def in_cells(rows: Ints) -> Ints:
        return np.arange(len(sizes)).repeat(np.bincount(cells[rows], minlength=len(sizes)) // sizes)

    splits = [
        Split(None if s.train is None else in_cells(s.train), in_cells(s.test)) for s in splits
    ]
    return cells.astype(np.min_scalar_type(len(sizes))), splits


def _draw_cells(cv: float, seed: int, start: int, n_rows: int) -> Ints:
    """Each row draws its fold, from the place in one random stream that its position gives."""
    draws = np.random.Generator(np.random.PCG64(seed).advance(start)).random(n_rows)
    return (draws * cv if cv > 1 else draws >= cv).astype(np.intp)


def _read_cells(
    centred: bool,
    rows: Rows,
    cells: Any = None,
    groups: Any = None,
    lacking: _Lacking | None = None,
) -> _Pass:
    """`cells` has the cell of each row, or finds them from the groups or the number of rows."""
    if isinstance(cells, _CellsByGroup):
        cells = cells.of(groups if rows.kept is None else groups[rows.kept])
    cells = cells(rows.n_rows) if callable(cells) else cells
    if cells is None:
        return (
            _Pass({0: summarise(rows, None, centred)}, {0: np.empty(0)}, {})
            if rows.n_rows
            else _Pass({}, {}, {})
        )
    if len(cells) != rows.n_rows:
        raise ValueError(_ROWS_CHANGED)
    found, members = _Pass({}, {}, {}), {}
    for cell in np.flatnonzero(np.bincount(cells)).tolist():
        members[cell] = index = np.flatnonzero(cells == cell)
        found.summaries[cell] = summarise(rows, index, centred)
        found.level_weights[cell] = rows.level_weights(index)
        found.observed[cell] = rows.observed(index)
    for number, (train, test, *learned) in (lacking or {}).items():
        coded = rows.trained_on(*map(np.array, learned))
        for side, wanted in enumerate((train, test)):
            if held := [members[cell] for cell in wanted if cell in members]:
                found.summaries[number, side] = summarise(coded, np.concatenate(held), centred)
    return found


def _merge_passes(parts: list[_Pass]) -> _Pass:
    def merged(merge: Any, dicts: Any) -> dict[Any, Any]:
        keys = dict.fromkeys(key for each in dicts for key in each)
        return {key: merge([each[key] for each in dicts if key in each]) for key in keys}

    summaries, level_weights, observed = zip(*parts, strict=True)
    return _Pass(
        merged(QRSummary.merge, summaries),
        dict(sorted(merged(sum, level_weights).items())),
        merged(_add, observed),
    )


def _add(parts: list[Observed]) -> Observed:
    return sum(parts[1:], parts[0])


def _find_lacking(splits: list[Split], found: _Pass) -> _Lacking:
    weights, lacking = np.array(list(found.level_weights.values())), {}
    for number, split in enumerate(splits):
        train = split.training_rows(len(weights))
        means = _add([found.observed[cell] for cell in train.tolist()]).mean
        if not (totals := weights[train].sum(axis=0)).all() or len(means):
            lacking[number] = train.tolist(), split.test.tolist(), totals.tolist(), means.tolist()
    return lacking


def _list_rows(rows: Rows, X: Any, groups: Any) -> pd.DataFrame:
    """For each row given, under its label in X: whether it counts, and any lazy group."""
    counts = np.zeros(rows.n_given, bool)
    counts[slice(None) if rows.kept is None else rows.kept] = True
    columns = {} if groups is None else {"group": groups, "hash": pd.util.hash_array(groups)}
    return pd.DataFrame({"counts": counts, **columns}, index=getattr(X, "index", None))


def _read_groups(X: Any, groups: Any) -> Any:
    labels = np.asarray(pair_with_rows(X, None, None, groups)[2])
    if labels.shape != X.shape[:1]:
        raise ValueError(
            f"groups must have one label for each row, but has shape {labels.shape} beside "
            f"{X.shape[0]} rows of X. Take both from the same table."
        )
    return labels
