"""The pass over the rows: the summary of them all, and those of each fold."""

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from pyfastsub._data.observations import Observations
from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.splits import Split, make_splits, number_groups
from pyfastsub._design import Rows
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.threads import thread_map
from pyfastsub._runtime.types import Floats, Ints

_CACHED_VALUES = 2**16  # a block of narrow rows fits the second-level cache
_MOST_VALUES = 2**20
_BLOCKS_PER_TASK = 8
_MOST_PARTS_PER_MERGE = 12
_FEW_ROWS = 4096

Blocks = Iterable[tuple[Floats, Floats | None]]
Sum = TypeVar("Sum", float, Floats)


class Sample:
    """The training rows, seen as summaries. Nothing else reads the rows.

    To cross-validate, call `split` before using `whole`: disjoint folds of tall data are then read
    once, and every other summary is a merge of theirs. No summary is made by subtraction, so
    held-out rows cannot touch a training summary even through rounding.

    `given` is the user's (X, y, groups), for a splitter to look at.
    """

    def __init__(
        self, rows: Rows, centred: bool, n_threads: int, given: tuple[Any, Any, Any]
    ) -> None:
        self.rows = rows
        self.centred = centred
        self.n_threads = n_threads
        self.splits: list[Split] = []
        self._given = given
        # Disjoint summaries that cover the rows, the test sets first, in groups; and for each group
        # the merges of the others, which keep leave-one-out from taking quadratic time.
        self._groups: list[list[QRSummary]] = []
        self._outside: list[list[QRSummary]] = []
        self._lacking: set[int] = set()  # the folds whose training rows lack a level

    @property
    def is_wide(self) -> bool:
        return self.rows.n_rows <= self.rows.n_columns

    @cached_property
    def whole(self) -> QRSummary:
        """The summary of all the rows."""
        if self._groups:
            return QRSummary.merge(self._groups[0] + self._outside[0])
        return self._read(self.rows, None)

    def split(self, cv: Any, random_state: Any) -> None:
        """Divide the rows into the folds that `cv` describes."""
        rows = self.rows
        self.splits = make_splits(cv, random_state, rows.n_given, rows.kept, self._given)
        self._summarise_parts()

    def _summarise_parts(self) -> None:
        """Where the folds' summaries can be merges, read the parts that they are merged from."""
        rows = self.rows
        can_merge = rows.target.family.is_gaussian and not (self.is_wide or rows.has_transforms)
        if not can_merge or any(s.train is not None for s in self.splits):
            return
        tests = [split.test for split in self.splits]
        times_tested = np.bincount(np.concatenate(tests), minlength=rows.n_rows)
        if times_tested.max() > 1:
            return
        if not times_tested.all():
            tests.append(np.flatnonzero(times_tested == 0))
        self._lacking = _holding_a_whole_level(rows, tests)
        parts = list(thread_map(lambda index: self._read(rows, index), tests, self.n_threads))
        if len(parts) <= _MOST_PARTS_PER_MERGE:
            self._groups, self._outside = [parts], [[]]
            return
        size = math.isqrt(len(parts))
        self._groups = [parts[start : start + size] for start in range(0, len(parts), size)]
        merged = [QRSummary.merge(group) for group in self._groups]
        self._outside = [
            [QRSummary.merge(merged[:i] + merged[i + 1 :])] for i in range(len(merged))
        ]

    def fold(self, number: int) -> tuple[QRSummary, QRSummary]:
        """The training and test summaries of one of `splits`."""
        if self._groups and number not in self._lacking:
            group, place = divmod(number, len(self._groups[0]))
            parts = self._groups[group] + self._outside[group]
            test = parts.pop(place)
            return QRSummary.merge(parts), test
        split = self.splits[number]
        train = split.training_rows(self.rows.n_rows)
        rows = self.rows.relearn(train)
        return self._read(rows, train), self._read(rows, split.test)

    def total(self, add_up: Callable[[Blocks], Sum]) -> Sum:
        """A sum that no summary holds. `add_up` gets blocks of [X y], each with its weights."""
        total: Sum = add_blocks(add_up, self.rows)
        return total

    def clusters(self) -> Ints:
        """The number of each row's group, in the order of the blocks of `total`."""
        if self._given[2] is None:
            raise ValueError("covariance='cluster' needs groups, with a label for each row of X.")
        return number_groups(self._given[2], self.rows.n_given, self.rows.kept)

    def _read(self, rows: Rows, index: Ints | None) -> QRSummary:
        summary = summarise(rows, index, self.centred, self.n_threads)
        return summary if rows.target.family.is_gaussian else Observations.of(summary, rows, index)


class WorkingSample(Sample):
    """The least-squares problem that a logistic or Poisson fit solves once it has converged."""

    def __init__(self, sample: Sample, observations: Observations, predictor: Floats) -> None:
        super().__init__(sample.rows, sample.centred, sample.n_threads, sample._given)
        self.block, self.weights = observations.working(predictor)

    def total(self, add_up: Callable[[Blocks], Sum]) -> Sum:
        return add_up([(self.block.copy(), self.weights)])

    def _read(self, rows: Rows, index: Ints | None) -> QRSummary:
        return QRSummary.from_rows(self.block.copy(), self.weights, self.centred)


def summarise(rows: Rows, index: Ints | None, centred: bool, n_threads: int = 1) -> QRSummary:
    """The summary of these of the rows, or of all."""

    def read(indices: list[slice | Ints]) -> QRSummary:
        try:
            return QRSummary.merge(
                [QRSummary.from_rows(*_block(rows, i), centred) for i in indices]
            )
        except FloatingPointError:
            rows.explain_non_finite()

    indices = _block_indices(rows, index)
    if len(indices) <= _BLOCKS_PER_TASK:
        return read(indices)
    starts = range(0, len(indices), _BLOCKS_PER_TASK)
    tasks = [indices[start : start + _BLOCKS_PER_TASK] for start in starts]
    return QRSummary.merge(list(thread_map(read, tasks, n_threads)))


def add_blocks(add_up: Callable[[Blocks], Any], rows: Rows) -> Any:
    return add_up(blocks_of(rows)) if rows.n_rows else 0.0


def blocks_of(rows: Rows) -> Blocks:
    return (_block(rows, index) for index in _block_indices(rows, None))


def _block_indices(rows: Rows, index: Ints | None) -> list[slice | Ints]:
    """Blocks tall enough to dwarf their triangles. Wide data is one block."""
    width = rows.n_columns + 1
    height = max(_CACHED_VALUES // width, min(64 * width, _MOST_VALUES // width), 4 * width)
    n_rows = rows.n_rows if index is None else len(index)
    height = math.ceil(n_rows / math.ceil(n_rows / height))
    spans = [slice(start, min(start + height, n_rows)) for start in range(0, n_rows, height)]
    return [span if index is None else index[span] for span in spans]


def _holding_a_whole_level(rows: Rows, parts: list[Ints]) -> set[int]:
    """Which of the disjoint parts that cover the rows have all the rows of some level."""
    if all(rows.level_weights(part[:_FEW_ROWS]).all() for part in parts[:2]):  # most often so
        return set()
    is_in_one = sum(rows.level_weights(part) > 0 for part in parts) == 1
    return {i for i, part in enumerate(parts) if rows.level_weights(part)[is_in_one].any()}


def _block(rows: Rows, index: slice | Ints) -> tuple[Floats, Floats | None]:
    height = index.stop - index.start if isinstance(index, slice) else len(index)
    block = np.empty((height, rows.n_columns + 1))
    if isinstance(index, slice) or block.size <= _MOST_VALUES // 4:
        rows.block(index, out=block)
    else:  # scattered rows pass through a temporary copy, which pieces keep small
        for piece, out in zip(np.array_split(index, 4), np.array_split(block, 4), strict=True):
            rows.block(piece, out=out)
    return block, None if rows.weights is None else rows.weights[index]
