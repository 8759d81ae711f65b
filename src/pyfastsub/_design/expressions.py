"""The code inside a formula, such as `log(a)` or `poly(d, 3)`."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from pyfastsub._design.functions import functions
from pyfastsub._design.labels import built_in
from pyfastsub._design.syntax import INPUT
from pyfastsub._design.transforms import LEARNERS
from pyfastsub._design.wording import suggestion

# What each transform in one expression has learned, by the code of its call, and the order of each
# categorical input, by its name in the code.
State = dict[str, Any]


@dataclass(frozen=True)
class Expression:
    text: str
    code: str  # Python, with column i of X written `_input_i`
    inputs: tuple[int, ...]
    at_once: bool  # safe to run on whole columns. Other code is shown one row at a time

    def learn(self, columns: Sequence[Any], state: State, is_fold: bool = False) -> Any:
        """Like `evaluate`, for training rows. An empty `state` is filled in.

        Refuses code such as `a - a.mean()`, which would mean something else for other rows.
        """
        for i, column in zip(self.inputs, columns, strict=True):
            if isinstance(column.dtype, pd.CategoricalDtype):
                state[f"{INPUT}{i}"] = list(map(built_in, column.cat.categories))
        together = self._run(columns, state, may_learn=True, is_strict=not is_fold)
        if not (is_fold or self.at_once):
            # A few rows first, since that is enough to refuse most such code at once.
            for rows in (slice(None, None, max(1, len(together) // 16)), slice(None)):
                try:
                    alone = self._run_alone([column.iloc[rows] for column in columns], state)
                except ValueError:
                    alone = None
                if alone is None or not _are_same(alone, together[rows]):
                    raise ValueError(
                        f"formula: the value of {self.text!r} in one row depends on the other "
                        "rows, so it cannot be repeated on new data. Use center(), scale() or "
                        "fixed numbers, or add it to X as a column."
                    )
        return together

    def evaluate(self, columns: Sequence[Any], state: State) -> Any:
        """A Series or a matrix. `columns` has a Series for each input. Nothing is learned."""
        return (self._run if self.at_once or not len(columns[0]) else self._run_alone)(
            columns, state
        )

    def _run_alone(self, columns: Sequence[Any], state: State) -> Any:
        codes = np.column_stack([pd.factorize(column)[0] for column in columns])
        _, firsts, inverse = np.unique(codes, axis=0, return_index=True, return_inverse=True)
        results = [
            self._run([column.iloc[i : i + 1].reset_index(drop=True) for column in columns], state)
            for i in firsts
        ]
        if results[0].ndim == 2:
            return np.concatenate(results)[inverse.ravel()]
        return pd.Series([result.iloc[0] for result in results]).take(inverse.ravel())

    def _run(
        self, columns: Sequence[Any], state: State, may_learn: bool = False, is_strict: bool = False
    ) -> Any:
        scope = functions(is_strict) | {"_learner": partial(_learner, state, may_learn)}
        for i, column in zip(self.inputs, columns, strict=True):
            scope[f"{INPUT}{i}"] = _in_order(column, state.get(f"{INPUT}{i}"))
        try:
            with np.errstate(all="ignore"):  # the caller reports results that are not finite
                result = eval(_compile(self.code), scope)
            if np.ndim(result) not in (1, 2) or len(result) != len(columns[0]):
                raise ValueError("it must give one value for each row.")
            if np.ndim(result) == 2:
                return np.asarray(result, np.float64)
            return pd.Series(result).reset_index(drop=True)
        except Exception as error:  # the user's code can raise anything
            hint = ""
            if isinstance(error, NameError):
                known = [name for name in (*LEARNERS, *functions(True)) if name[0] != "_"]
                hint = f". {suggestion(str(error.name), known)} NumPy's are written np.name()."
            raise ValueError(f"formula: {self.text!r} cannot be computed: {error}{hint}") from error


def has_learned(state: State) -> bool:
    """Whether other training rows would give other values."""
    return any(learned for key, learned in state.items() if not key.startswith(INPUT))


@lru_cache(maxsize=256)
def _compile(code: str) -> CodeType:
    """The code with each transform bound to its state."""
    tree = ast.parse(code, mode="eval")
    for node in list(ast.walk(tree)):  # outermost first, so that no key holds a rewritten call
        if isinstance(node, ast.Call) and (name := getattr(node.func, "id", "")) in LEARNERS:
            node.args[:0] = [ast.Constant(name), ast.Constant(ast.unparse(node))]
            node.func = ast.Name("_learner", ast.Load())
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


def _learner(
    state: State, may_learn: bool, name: str, key: str, /, *args: Any, **options: Any
) -> Any:
    learned = state.setdefault(key, {}) if may_learn else dict(state.get(key, {}))
    result = LEARNERS[name](learned, *args, **options)
    if len(learned) > len(state.get(key, {})):
        raise ValueError(f"what {name} learned at fit is missing from the model. Fit it again.")
    return result


def _in_order(column: Any, order: list[Any] | None) -> Any:
    """A categorical with the order that it had at fit, whichever levels these rows hold."""
    if order is None:
        return column
    held = {built_in(value): value for value in column.unique().tolist()}
    levels = [held.get(level, level) for level in dict.fromkeys([*order, *held])]
    if isinstance(some := next(iter(held.values()), None), pd.Timestamp):  # for `.dt`, one type
        levels = [
            level if isinstance(level, pd.Timestamp) else pd.Timestamp(level, tz=some.tz)
            for level in levels
        ]
    return column.astype(pd.CategoricalDtype(levels, ordered=True))


def _are_same(alone: Any, together: Any) -> bool:
    if alone.shape != together.shape:
        return False
    if alone.dtype.kind == together.dtype.kind == "f":
        a, b = np.asarray(alone, np.float64), np.asarray(together, np.float64)
        spread = np.ptp(b[np.isfinite(b)]) if np.isfinite(b).any() else 0
        return np.allclose(a, b, rtol=1e-14, atol=1e-12 * spread, equal_nan=True)
    a, b = (values.astype(object).where(values.notna(), None) for values in (alone, together))
    return bool(a.tolist() == b.tolist())
