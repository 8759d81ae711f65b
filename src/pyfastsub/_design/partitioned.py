"""Training rows that lie in the partitions of a Dask collection."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

from pyfastsub._design.coding import Coding
from pyfastsub._design.formula import Formula
from pyfastsub._design.gaps import GapError, Gaps
from pyfastsub._design.lazy import known_lengths, partitions_beside, partitions_of
from pyfastsub._design.response import NO_RESPONSE
from pyfastsub._design.survey import CURE_FOR_MISSING, Survey, TrainingTable
from pyfastsub._design.tables import Table, as_table

Result = TypeVar("Result")

_MERGED_AT_ONCE = 8


class PartitionedRows:
    """The rows that count, left where they lie.

    Levels and the widths of expressions take a pass to find. Without any, the checks on the rows
    wait for the first `reduce` and share its pass.
    """

    learns_from_rows = False

    def __init__(
        self,
        data: tuple[Any, Any, Any],
        header: Table,
        formula: Formula | None,
        missing: str,
        fit_intercept: bool,
    ) -> None:
        """`data` is X, y and the weights."""
        X, y, weights = data
        self.X = X
        if y is None:
            raise ValueError(NO_RESPONSE)
        ys = partitions_beside(X, y, "y")
        ws = [None] * len(ys) if weights is None else partitions_beside(X, weights, "sample_weight")
        self._partitions = list(zip(partitions_of(X), ys, ws, strict=True))
        self._reader = _Reader(header.names, formula, missing)
        self._fit_intercept = fit_intercept
        self._survey: Survey | None = None
        self._sizes = known_lengths(X) if weights is None and missing == "raise" else None
        if formula is None:
            needs_pass = bool(header.non_numeric)
        else:
            special = header.non_numeric | header.booleans
            needs_pass = any(not isinstance(v, int) or v in special for v in formula.variables)
        self.coding = (self._surveyed() if needs_pass else Survey(0, ())).coding(header, formula)
        self.n_columns = len(self.coding.coef_names)

    @property
    def is_counted(self) -> bool:
        """Whether the numbers of rows are known without a pass."""
        return self._sizes is not None

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many rows count in each partition. Finding out may take a pass."""
        if self._sizes is None:
            self._sizes = self._surveyed().sizes
        return self._sizes

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def n_given(self) -> int:
        return self._surveyed().n_given

    @property
    def n_dropped(self) -> int:
        return self._surveyed().n_dropped if self._reader.missing == "drop" else 0

    def map(self, function: Callable[..., Any], *extras: Sequence[Any]) -> list[Any]:
        """A delayed `function(rows, number, *extra)` for each partition, empty ones included.

        Each of `extras` has an item for each partition.
        """
        return self._tasks(partial(_visit, self.coding, function), *extras)

    def reduce(
        self,
        function: Callable[..., Result],
        merge: Callable[[list[Result]], Result],
        *extras: Sequence[Any],
    ) -> Result:
        """Computes `map(function, *extras)` in one pass, merging neighbours in a tree."""
        result: Result
        if self._survey is not None:
            result = self._compute(self.map(function, *extras), merge)
        else:
            tasks = self._tasks(partial(_survey_and_visit, self.coding, function), *extras)
            survey, result = self._compute(tasks, partial(_merge_pairs, merge))
            self._accept(survey)
        return result

    def _surveyed(self) -> Survey:
        return self._survey or self._accept(self._compute(self._tasks(_survey), _add))

    def _accept(self, survey: Survey) -> Survey:
        survey.check_rows(self._fit_intercept)
        self._survey, self._sizes = survey, survey.sizes
        return survey

    def _tasks(self, function: Callable[..., Any], *extras: Sequence[Any]) -> list[Any]:
        from dask import delayed

        task = delayed(partial(self._reader.apply, function), name="read-rows", pure=False)
        arguments = zip(self._partitions, *extras, strict=True)
        return [task(*data, number, *extra) for number, (data, *extra) in enumerate(arguments)]

    def _compute(self, tasks: list[Any], merge: Callable[[list[Any]], Any]) -> Any:
        try:
            return _tree(tasks, merge).compute()
        except GapError:
            pass  # its counts are those of one partition
        raise _tree(self._tasks(_gaps), _add).compute().error(CURE_FOR_MISSING)


@dataclass(frozen=True)
class _Reader:
    """What a worker needs to read a partition."""

    names: tuple[str, ...]
    formula: Formula | None
    missing: str

    def apply(self, function: Callable[..., Any], X: Any, y: Any, weights: Any, *rest: Any) -> Any:
        table = as_table(X)
        if table.names != self.names:
            raise ValueError(
                f"A partition of X has the columns {table.names}, where Dask expects {self.names}."
            )
        return function(TrainingTable(table, y, weights, self.formula, self.missing), *rest)


def _survey(training: TrainingTable, number: int) -> Survey:
    try:
        return training.survey()
    finally:  # even after an error, which a small partition can cause in such a transform
        for expression in training.source.learners:
            raise ValueError(
                f"formula: {expression.text!r} learns from all the rows at once, which a Dask "
                "collection does not allow. Use fixed numbers, as in I((a - 50) / 10) or "
                "poly(a, 3, raw=True), or add the columns to X."
            )


def _gaps(training: TrainingTable, number: int) -> Gaps:
    return training.gaps()


def _visit(
    coding: Coding, function: Callable[..., Any], training: TrainingTable, *rest: Any
) -> Any:
    return function(training.rows(coding), *rest)


def _survey_and_visit(
    coding: Coding, function: Callable[..., Any], training: TrainingTable, *rest: Any
) -> tuple[Survey, Any]:
    return training.survey(), _visit(coding, function, training, *rest)


def _merge_pairs(merge: Callable[[list[Any]], Any], pairs: list[Any]) -> tuple[Survey, Any]:
    return _add([survey for survey, _ in pairs]), merge([result for _, result in pairs])


def _add(items: list[Any]) -> Any:
    return reduce(operator.add, items)


def _tree(tasks: list[Any], merge: Callable[[list[Any]], Any]) -> Any:
    from dask import delayed

    join = delayed(merge, name="merge", pure=False)
    while len(tasks) > 1:
        starts = range(0, len(tasks), _MERGED_AT_ONCE)
        tasks = [join(tasks[start : start + _MERGED_AT_ONCE]) for start in starts]
    return tasks[0]
