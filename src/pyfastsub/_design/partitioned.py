"""Training rows that lie in the partitions of a Dask collection."""

import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any, TypeVar

from pyfastsub._design.coding import Coding
from pyfastsub._design.formula import Formula, inputs_of
from pyfastsub._design.lazy import known_lengths, partitions_beside, partitions_of
from pyfastsub._design.missing import NonFiniteError
from pyfastsub._design.response import check_one_response
from pyfastsub._design.tables import Table, as_table
from pyfastsub._design.training_table import Profile, TrainingTable
from pyfastsub._design.variables import VariableReader

Result = TypeVar("Result")
Merge = Callable[[list[Any]], Any]

_MERGED_AT_ONCE = 8


class PartitionedRows:
    """The rows that count, left where they lie.

    Levels, means for gaps and expressions take a pass to find. Without any, the checks on the rows
    wait for the first `reduce` and share its pass.
    """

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
        check_one_response(y, formula.response if formula else None, header.names)
        parts = partitions_of(X)
        ys, ws = (
            [None] * len(parts) if values is None else partitions_beside(X, values, name)
            for name, values in (("y", y), ("sample_weight", weights))
        )
        self._partitions = list(zip(parts, ys, ws, strict=True))
        self._open = partial(_open_partition, header.names, formula, missing)
        self._missing, self._fit_intercept, self._formula = missing, fit_intercept, formula
        self._profile: Profile | None = None
        self._sizes = known_lengths(X) if weights is None and missing == "raise" else None
        if formula is None:
            needs_pass = bool(header.non_numeric)
        else:
            special = header.non_numeric | header.booleans
            needs_pass = any(not isinstance(v, int) or v in special for v in formula.variables)
            needs_pass |= not special.isdisjoint(inputs_of(formula.outside_terms))
        profile = self._profiled() if needs_pass or missing == "fill" else Profile(0, ())
        self.coding, self.states = profile.coding(header, formula), profile.states
        self.n_columns = len(self.coding.coef_names)

    @property
    def is_counted(self) -> bool:
        """Whether the numbers of rows are known without a pass."""
        return self._sizes is not None

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many rows count in each partition. Finding out may take a pass."""
        return self._profiled().sizes if self._sizes is None else self._sizes

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def n_given(self) -> int:
        return self._profiled().n_given

    @property
    def n_dropped(self) -> int:
        return self._profiled().n_dropped if self._missing != "raise" else 0

    def lazy_reduce(
        self, function: Callable[..., Any], merge: Merge, *extras: Sequence[Any]
    ) -> Any:
        """`reduce` as a Dask task, which a pass that needs its result can take as an extra."""
        return self._graph(partial(_visit, self.coding, function), merge, *extras)

    def reduce(
        self,
        function: Callable[..., Result],
        merge: Callable[[list[Result]], Result],
        *extras: Sequence[Any],
    ) -> Result:
        """Computes `function(rows, *extra)` for every partition, merging neighbours in a tree.

        Each of `extras` has an item for each partition, empty ones included.
        """
        result: Result
        if self._profile is not None:
            result = self._compute(self.lazy_reduce(function, merge, *extras))
        else:
            visit = partial(_profile_and_visit, self.coding, function)
            profile, result = self._compute(
                self._graph(visit, partial(_merge_pairs, merge), *extras)
            )
            self._accept(profile)
        return result

    def _profiled(self) -> Profile:
        return self._profile or self._accept(self._compute(self._graph(_profile, _add)))

    def _accept(self, profile: Profile) -> Profile:
        self._profile, self._sizes = (
            profile.checked(self._fit_intercept, self._formula),
            profile.sizes,
        )
        return profile

    def _graph(self, function: Callable[..., Any], merge: Merge, *extras: Sequence[Any]) -> Any:
        from dask import delayed

        read = delayed(partial(self._open, function), name="read-rows", pure=False)
        join = delayed(merge, name="merge", pure=False)
        tasks = [
            read(*data, *extra) for data, *extra in zip(self._partitions, *extras, strict=True)
        ]
        while len(tasks) > 1:
            starts = range(0, len(tasks), _MERGED_AT_ONCE)
            tasks = [join(tasks[start : start + _MERGED_AT_ONCE]) for start in starts]
        return tasks[0]

    def _compute(self, graph: Any) -> Any:
        with suppress(NonFiniteError):  # its counts are those of one partition
            return graph.compute()
        raise self._graph(TrainingTable.count_missing, _add).compute().error(is_training=True)


def _open_partition(
    names: tuple[str, ...], formula: Formula | None, missing: str, function: Any, *data: Any
) -> Any:
    X, y, weights, *extra = data
    if (table := as_table(X)).names != names:
        raise ValueError(
            f"A partition of X has the columns {table.names}, where Dask expects {names}."
        )
    return function(
        TrainingTable(VariableReader(table, names), y, weights, formula, missing), *extra
    )


def _profile(training: TrainingTable) -> Profile:
    try:
        return training.profile()
    finally:  # even after an error, which a small partition can cause in such a transform
        for expression in training.reader.learners:
            raise ValueError(
                f"formula: {expression.text!r} learns from all the rows at once, which a Dask "
                "collection does not allow. Use fixed numbers, as in I((a - 50) / 10) or "
                "poly(a, 3, raw=True), or add the columns to X."
            )


def _visit(coding: Coding, function: Any, training: TrainingTable, *extra: Any) -> Any:
    return function(training.rows(coding), *extra)


def _profile_and_visit(coding: Coding, function: Any, training: TrainingTable, *extra: Any) -> Any:
    return training.profile(), function(training.rows(coding), *extra)


def _merge_pairs(merge: Merge, pairs: list[Any]) -> tuple[Profile, Any]:
    return _add([profile for profile, _ in pairs]), merge([result for _, result in pairs])


_add = partial(reduce, operator.add)
