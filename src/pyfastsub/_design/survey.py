"""What a design depends on in the training rows. Surveys of parts of a table add up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from pyfastsub._design.coding import Coding, find_coding, numeric_coding
from pyfastsub._design.expressions import Basis, Expression
from pyfastsub._design.formula import Formula, Variable, inputs_of, name_of
from pyfastsub._design.gaps import Gaps
from pyfastsub._design.labels import Census
from pyfastsub._design.levels import find_levels
from pyfastsub._design.response import find_response_in, read_response, read_weights
from pyfastsub._design.rows import Rows
from pyfastsub._design.source import Source
from pyfastsub._design.tables import Table
from pyfastsub._runtime.threads import thread_map
from pyfastsub._runtime.types import Floats

CURE_FOR_MISSING = 'Fill them in, or pass missing="drop" to leave out the incomplete rows.'


@dataclass
class Survey:
    n_given: int
    sizes: tuple[int, ...]  # of each part, in rows that count
    n_dropped: int = 0
    y_range: tuple[float, float] = (np.inf, -np.inf)
    dropped: Gaps | None = None  # the gaps that made rows be dropped
    copies_of_y: list[str] = field(default_factory=list)
    censuses: dict[Variable, Census] = field(default_factory=dict)
    suffixes: dict[Variable, tuple[str, ...]] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    def __add__(self, other: "Survey") -> "Survey":
        copies = [set(part.copies_of_y) for part in (self, other) if part.n_rows] or [set()]
        in_both = self.censuses.keys() & other.censuses.keys()
        added = {
            variable: self.censuses[variable] + other.censuses[variable] for variable in in_both
        }
        return Survey(
            self.n_given + other.n_given,
            self.sizes + other.sizes,
            self.n_dropped + other.n_dropped,
            (min(self.y_range[0], other.y_range[0]), max(self.y_range[1], other.y_range[1])),
            self.dropped + other.dropped if self.dropped and other.dropped else None,
            sorted(set.intersection(*copies)),
            self.censuses | other.censuses | added,
            self.suffixes | other.suffixes,
        )

    def check_rows(self, fit_intercept: bool) -> None:
        if self.n_rows < 2:
            raise ValueError(self._too_few_rows())
        low, high = self.y_range
        if low == high and (fit_intercept or low == 0):
            raise ValueError(
                f"y is constant: it is {low:g} in all {self.n_rows} rows that count, so there is "
                "nothing to explain. Check that it is the right column."
            )
        if self.copies_of_y:
            raise ValueError(
                f"Column {self.copies_of_y[0]!r} of X is the response y itself, so it would "
                "explain y perfectly. Drop it from X."
            )

    def coding(self, table: Table, formula: Formula | None) -> Coding:
        names, suffixes = table.names, self.suffixes
        if formula is None:
            if not self.censuses and not table.booleans:
                return numeric_coding(names)
            suffixes = dict.fromkeys(table.booleans, ("[True]",))  # each is its own dummy
        found = {v: find_levels(name_of(v, names), census) for v, census in self.censuses.items()}
        levels = {variable: levels for variable, levels in found.items() if levels is not None}
        n_dense = 0 if sparse.issparse(table.data) else len(names)
        coding = find_coding(names, formula, levels, suffixes, (self.n_rows, n_dense))
        weights = {
            variable: np.array([self.censuses[variable].weights.get(level, 0) for level in held])
            for variable, held in levels.items()
        }
        return coding.trained_on(weights)

    def _too_few_rows(self) -> str:
        if self.dropped and self.dropped.missing:
            return (
                f'missing="drop" leaves {self.n_rows} of {self.n_given} rows, because of the '
                f"missing values in {self.dropped.missing_by_column()}. Drop or fill in the "
                "columns that lack the most."
            )
        if self.n_rows < self.n_given:
            return (
                f"sample_weight is zero in all but {self.n_rows} sample(s), and a fit needs at "
                "least 2 rows of positive weight."
            )
        return f"X has {self.n_rows} sample(s), and a fit needs at least 2 rows."


class TrainingTable:
    """X, y and the weights, or one partition of them, with the rows that count picked out."""

    def __init__(
        self, table: Table, y: Any, sample_weight: Any, formula: Formula | None, missing: str
    ) -> None:
        self.source = source = Source(table, table.names)
        source.cure_for_missing = CURE_FOR_MISSING
        self._formula = formula
        self._inputs: Sequence[int] = (
            range(len(table.names)) if formula is None else inputs_of(formula.variables)
        )
        self._y, self._y_name = read_response(y, table), getattr(y, "name", None)
        self._vectors = {"y": self._y}
        self._weights: Floats | None = None
        self._dropped: Gaps | None = None
        self._n_dropped = 0
        if sample_weight is not None:
            self._weights = self._vectors["sample_weight"] = read_weights(sample_weight, table)
            if not self._weights.all():
                source.rows = np.flatnonzero(self._weights)
        if missing == "drop":
            self._drop_incomplete_rows()
        if self._weights is not None:
            self._weights = self._counting(self._weights)

    def survey(self, n_threads: int = 1) -> Survey:
        source, y = self.source, self._counting(self._y)
        survey = Survey(source.table.n_rows, (len(y),), self._n_dropped, dropped=self._dropped)
        if not len(y):
            return survey
        survey.y_range = low, high = float(y.min()), float(y.max())
        weights_are_finite = self._weights is None or np.isfinite(self._weights).all()
        if not (weights_are_finite and -np.inf < low <= high < np.inf):
            raise self._gap_error()
        variables = self._formula.variables if self._formula else sorted(source.table.non_numeric)
        if n_threads > 1 and not self._formula:  # Hashing long text columns is the slow part.
            list(thread_map(source.labels, variables, n_threads))
        for variable in variables:
            self._survey_variable(variable, survey)
        # Not for arrays: scikit-learn's own checks of an estimator fit y = X[:, 0].
        if source.table.has_header:
            survey.copies_of_y = find_response_in(source, self._inputs, self._y, self._y_name)
        return survey

    def rows(self, coding: Coding) -> Rows:
        return Rows(coding, self.source, self._y, self._weights, self._n_dropped)

    def gaps(self) -> Gaps:
        """Those in the rows that count."""
        return self.source.gaps(self._inputs, self._vectors)[0]

    def _survey_variable(self, variable: Variable, survey: Survey) -> None:
        source = self.source
        if isinstance(variable, Expression):
            result = self._compute(variable)
            if isinstance(result, Basis):
                survey.suffixes[variable] = result.suffixes
                return
        elif source.is_measurement(variable):
            return
        survey.censuses[variable] = census = source.labels(variable).census(
            source.rows, self._weights
        )
        if census.counts[None]:
            raise self._gap_error()

    def _compute(self, expression: Expression) -> Any:
        source = self.source
        try:
            return source.computed(expression)
        except ValueError:
            for i in expression.inputs:  # numbers read as text are the likelier cause
                if not source.is_numeric(i):
                    find_levels(source.names[i], source.labels(i).census(source.rows))
            raise

    def _drop_incomplete_rows(self) -> None:
        source = self.source
        self._dropped, incomplete = source.gaps(self._inputs, self._vectors)
        self._n_dropped = int(np.count_nonzero(incomplete))
        if self._n_dropped:
            complete = np.flatnonzero(~incomplete)
            source.rows = complete if source.rows is None else source.rows[complete]

    def _counting(self, values: Floats) -> Floats:
        return values if self.source.rows is None else values[self.source.rows]

    def _gap_error(self) -> ValueError:
        return self.gaps().error(CURE_FOR_MISSING)
