"""Reads the training rows once, for all that the design depends on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from pyfastsub._design.coding import Coding, find_coding
from pyfastsub._design.expressions import Expression, State
from pyfastsub._design.families import GAUSSIAN, Family
from pyfastsub._design.filling import Observed, as_columns, observe
from pyfastsub._design.formula import Formula, Variable, inputs_of, name_of
from pyfastsub._design.labels import GAP, Labels, ValueCounts
from pyfastsub._design.levels import are_numbers, find_levels
from pyfastsub._design.missing import MissingCounts, NonFiniteError
from pyfastsub._design.numbers import read_rows
from pyfastsub._design.response import (
    check_one_response,
    find_response_in,
    left_side,
    read_offset,
    read_response,
    read_weights,
)
from pyfastsub._design.rows import Rows, Target
from pyfastsub._design.tables import Table
from pyfastsub._design.variables import VariableReader
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.threads import thread_map
from pyfastsub._runtime.types import Floats


@dataclass
class Profile:
    """What was found in the training rows. The profiles of the parts of a table add up."""

    n_given: int
    sizes: tuple[int, ...]  # of each part, in rows that count
    n_dropped: int = 0
    y_range: tuple[float, float] = (np.inf, -np.inf)
    dropped: MissingCounts | None = None  # the gaps that made rows be dropped
    copies_of_y: list[str] = field(default_factory=list)
    value_counts: dict[Variable, ValueCounts] = field(default_factory=dict)
    suffixes: dict[Variable, tuple[str, ...]] = field(default_factory=dict)
    states: dict[Expression, State] = field(default_factory=dict)
    observed: dict[Variable, Observed] = field(default_factory=dict)  # numbers, if gaps are filled

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    def __add__(self, other: "Profile") -> "Profile":
        copies = [set(part.copies_of_y) for part in (self, other) if part.n_rows] or [set()]
        return Profile(
            self.n_given + other.n_given,
            self.sizes + other.sizes,
            self.n_dropped + other.n_dropped,
            (min(self.y_range[0], other.y_range[0]), max(self.y_range[1], other.y_range[1])),
            self.dropped + other.dropped if self.dropped and other.dropped else None,
            sorted(set.intersection(*copies)),
            _added(self.value_counts, other.value_counts),
            self.suffixes | other.suffixes,
            self.states | other.states,
            _added(self.observed, other.observed),
        )

    def checked(
        self, fit_intercept: bool, formula: Formula | None, family: Family = GAUSSIAN
    ) -> "Profile":
        if self.n_rows < 2:
            raise ValueError(self._too_few_rows())
        low, high = self.y_range
        is_rate = family.name == "poisson" and low > 0 and formula and formula.offsets
        if low == high and (fit_intercept or low == 0) and not is_rate:
            what = "y minus the offset" if formula and formula.offsets else "y"
            value = "one class" if family.name == "binomial" and not low % 1 else f"{low:g}"
            raise ValueError(
                f"{what if family.is_gaussian else 'y'} is constant: it is {value} in all "
                f"{self.n_rows} rows that count, so there is nothing to explain. "
                "Check that it is the right column."
            )
        if self.copies_of_y:
            raise ValueError(
                f"Column {self.copies_of_y[0]!r} of X is the response y itself, so it would "
                "explain y perfectly. Drop it from X."
            )
        return self

    def coding(self, table: Table, formula: Formula | None) -> Coding:
        names, counts, observed = table.names, self.value_counts, self.observed
        if formula is None and not (counts or observed or table.booleans):
            return find_coding(names, None, {}, {}, None)
        found = {v: find_levels(name_of(v, names), counts[v]) for v in counts if v not in observed}
        levels = {variable: levels for variable, levels in found.items() if levels is not None}
        suffixes = dict(self.suffixes)
        if formula is None:  # each is its own dummy
            suffixes = {i: ("[True]",) for i in table.booleans if i not in levels}
        # Numbers have value counts only from a partition in which they are all missing.
        indicated = tuple(v for v in observed if observed[v].has_gaps[0] or v in counts)
        suffixes |= {v: (*suffixes.get(v, [""]), f"[{GAP}]") for v in indicated}
        n_dense = 0 if sparse.issparse(table.data) else len(names)
        coding = find_coding(names, formula, levels, suffixes, (self.n_rows, n_dense))
        if observed:
            means = {variable: tuple(each.mean.tolist()) for variable, each in observed.items()}
            coding = replace(coding, means=means, indicated=indicated)
        return coding.trained_on(
            np.array([counts[v].weights[k] for v in levels for k in levels[v]])
        )

    def _too_few_rows(self) -> str:
        if self.dropped and self.dropped.missing:
            return (
                f"Dropping the incomplete ones leaves {self.n_rows} of {self.n_given} rows, "
                "because of the missing values in "
                f"{self.dropped.by_column(self.dropped.missing)}. Drop or fill in the columns "
                "that lack the most."
            )
        if self.n_rows < self.n_given:
            return (
                f"sample_weight is zero in all but {self.n_rows} sample(s), and a fit needs at "
                "least 2 rows of positive weight."
            )
        return f"X has {self.n_rows} sample(s), and a fit needs at least 2 rows."


def _added(ours: dict[Variable, Any], theirs: dict[Variable, Any]) -> dict[Variable, Any]:
    return ours | theirs | {v: ours[v] + theirs[v] for v in ours.keys() & theirs.keys()}


class TrainingTable:
    """X, y and the weights, or one partition of them, with the rows that count picked out."""

    def __init__(
        self,
        reader: VariableReader,
        y: Any,
        sample_weight: Any,
        formula: Formula | None,
        missing: str,
        family: Family = GAUSSIAN,
    ) -> None:
        self.reader, self._formula, table = reader, formula, reader.table
        self._inputs: Sequence[int] = (
            range(len(reader.names)) if formula is None else inputs_of(formula.variables)
        )
        self._outside_terms = () if formula is None else inputs_of(formula.outside_terms)
        check_one_response(y, formula.response if formula else None, reader.names)
        self._given_y, reader.fills = y, missing == "fill"
        self._vectors, self._family = {}, family
        if y is not None:
            self._vectors["y"], self._family = read_response(y, table, "y", family)
        self._weights: Floats | None = None
        self._dropped: MissingCounts | None = None
        self._n_dropped = 0
        if sample_weight is not None:
            self._weights = self._vectors["sample_weight"] = read_weights(sample_weight, table)
            if not self._weights.all():
                reader.rows = np.flatnonzero(self._weights)
        if missing != "raise":
            n_rows, needed = (
                reader.n_rows,
                self._outside_terms if reader.fills else self._all_inputs,
            )
            self._dropped = reader.keep_complete(needed, self._vectors)
            self._n_dropped = n_rows - reader.n_rows
        if self._weights is not None and reader.rows is not None:
            self._weights = self._weights[reader.rows]

    @cached_property
    def target(self) -> Target:
        """A formula computes it only in the rows that count."""
        reader, formula = self.reader, self._formula
        if formula is None or not self._outside_terms:
            return Target(self._given_y, self._vectors["y"], None, self._family)
        try:
            for variable in formula.outside_terms:
                if isinstance(variable, Expression):
                    self._compute(variable)
        except NonFiniteError:  # it counts the gaps of one expression only
            raise self.count_missing().error(is_training=True) from None
        offset = read_offset(reader, formula.offsets)
        if formula.response is None:
            return Target(self._given_y, self._vectors["y"], offset, self._family)
        given, name = left_side(reader, formula.response), name_of(formula.response, reader.names)
        y, family = read_response(given, reader.table, name, self._family)
        return Target(given, y, offset, family)

    def profile(self, n_threads: int = 1) -> Profile:
        reader = self.reader
        y = self.target.less_offset(reader.index)
        profile = Profile(reader.table.n_rows, (len(y),), self._n_dropped, dropped=self._dropped)
        if not len(y):
            return profile
        profile.y_range = low, high = float(y.min()), float(y.max())
        weights_are_finite = self._weights is None or np.isfinite(self._weights).all()
        if not (weights_are_finite and -np.inf < low <= high < np.inf):
            raise self.count_missing().error(is_training=True)
        variables = self._formula.variables if self._formula else sorted(reader.table.non_numeric)
        if n_threads > 1 and not self._formula:  # Hashing long text columns is the slow part.
            list(thread_map(reader.labels, variables, n_threads))
        if reader.fills:
            variables = self._profile_measurements(profile)
        for variable in variables:
            self._profile_variable(variable, profile)
        profile.states = reader.states
        if self._weights is None and self.target.family.name == "binomial" and (y % 1 > 0).any():
            raise ValueError(
                "Unknown label type: y is continuous. If it holds proportions, give the number of "
                "trials behind each as sample_weight."
            )
        # Not for arrays: scikit-learn's own checks of an estimator fit y = X[:, 0].
        if reader.table.has_header:
            name = getattr(self._given_y, "name", None)
            profile.copies_of_y = find_response_in(reader, self._inputs, self.target.y, name)
        return profile

    def rows(self, coding: Coding) -> Rows:
        return Rows(coding, self.reader, self.target, self._weights, self._n_dropped)

    def count_missing(self) -> MissingCounts:
        """Those in the rows that count."""
        return self.reader.count_missing(self._all_inputs, self._vectors)

    @property
    def _all_inputs(self) -> list[int]:
        return sorted({*self._inputs, *self._outside_terms})

    def _profile_measurements(self, profile: Profile) -> list[Variable]:
        """Reads the plain numeric columns together, and returns the other variables."""
        reader = self.reader
        variables = self._formula.variables if self._formula else self._inputs
        plain = [v for v in variables if isinstance(v, int) and reader.is_measurement(v)]
        found = observe(reader.table, np.array(plain, np.intp), reader.rows, self._weights)
        profile.observed = {v: each for v, each in zip(plain, found, strict=True) if each.weight[0]}
        return [v for v in variables if v not in profile.observed]

    def _profile_variable(self, variable: Variable, profile: Profile) -> None:
        reader = self.reader
        if isinstance(variable, Expression) and not isinstance(
            v := self._compute(variable), Labels
        ):
            numbered = tuple(f"[{i + 1}]" for i in range(v[0].size))
            profile.suffixes[variable] = numbered if v.ndim == 2 else ("",)
        elif (
            isinstance(variable, Expression) or reader.fills or not reader.is_measurement(variable)
        ):
            found = reader.labels(variable).value_counts(reader.rows, self._weights)
            if found.counts[None] and not reader.fills:
                raise self.count_missing().error(is_training=True)
            if not (reader.fills and are_numbers(found)):
                profile.value_counts[variable] = found
        if reader.fills and variable not in profile.value_counts:
            values = read_rows(reader.numbers(variable), reader.index)
            profile.observed[variable] = Observed.of(as_columns(values), self._weights)

    def _compute(self, expression: Expression) -> Any:
        reader = self.reader
        try:
            return reader.computed(expression)
        except ValueError:
            for i in expression.inputs:  # numbers read as text are the likelier cause
                if not reader.is_numeric(i):
                    find_levels(reader.names[i], reader.labels(i).value_counts(reader.rows))
            raise
