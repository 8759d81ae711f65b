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
from pyfastsub._design.syntax import INPUT, is_row_wise, translate
from pyfastsub._design.transforms import LEARNERS
from pyfastsub._design.wording import suggestion
from pyfastsub._runtime.types import Floats

# What each transform in one expression has learned, by the code of its call, and the order of each
# categorical input, by its name in the code.
State = dict[str, Any]


@dataclass(frozen=True)
class Basis:
    """Numeric columns that an expression made, and what each adds to its name."""

    values: Floats
    suffixes: tuple[str, ...]


@dataclass(frozen=True)
class Expression:
    text: str
    code: str  # Python, with column i of X written `_input_i`
    inputs: tuple[int, ...]

    @classmethod
    def parse(cls, text: str, names: Sequence[str]) -> "Expression":
        expression = cls(*translate(text, names))
        if not expression.inputs:
            raise ValueError(f"formula: {text!r} uses no column of X.")
        return expression

    def learn(self, columns: Sequence[Any], state: State, is_fold: bool = False) -> Basis | Any:
        """Like `evaluate`, for training rows. An empty `state` is filled in.

        Refuses code such as `a - a.mean()`, which would mean something else for other rows.
        """
        for i, column in zip(self.inputs, columns, strict=True):
            if isinstance(column.dtype, pd.CategoricalDtype):
                state[f"{INPUT}{i}"] = column.cat.categories.tolist()
        together = self._run(columns, state, is_training=not is_fold)
        if not (is_fold or _compile(self.code)[1]):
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
        return _as_column(together)

    def evaluate(self, columns: Sequence[Any], state: State) -> Basis | Any:
        """Numbers as a `Basis`, or else a pandas array. `columns` has a Series for each input.

        Code that is not known to work row by row is shown one row at a time, so it has to.
        """
        run = self._run if _compile(self.code)[1] else self._run_alone
        return _as_column(run(columns, state))

    def _run_alone(self, columns: Sequence[Any], state: State) -> Any:
        if not len(columns[0]):
            return self._run(columns, state)
        codes = np.column_stack([pd.factorize(column)[0] for column in columns])
        _, firsts, inverse = np.unique(codes, axis=0, return_index=True, return_inverse=True)
        results = [
            self._run([column.iloc[i : i + 1].reset_index(drop=True) for column in columns], state)
            for i in firsts
        ]
        if results[0].ndim == 2:
            return np.concatenate(results)[inverse.ravel()]
        return pd.Series([result.iloc[0] for result in results]).take(inverse.ravel())

    def _run(self, columns: Sequence[Any], state: State, is_training: bool = False) -> Any:
        """A Series or a matrix."""
        scope = functions(is_training) | {"_learner": partial(_learner, state)}
        for i, column in zip(self.inputs, columns, strict=True):
            scope[f"{INPUT}{i}"] = _in_order(column, state.get(f"{INPUT}{i}"))
        try:
            with np.errstate(all="ignore"):  # the caller reports results that are not finite
                result = eval(_compile(self.code)[0], scope)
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
def _compile(code: str) -> tuple[CodeType, bool]:
    """The code with each transform bound to its state, and whether it is known to be row-wise."""
    tree = ast.parse(code, mode="eval")
    for node in list(ast.walk(tree)):  # outermost first, so that no key holds a rewritten call
        if isinstance(node, ast.Call) and (name := getattr(node.func, "id", "")) in LEARNERS:
            node.args[:0] = [ast.Constant(name), ast.Constant(ast.unparse(node))]
            node.func = ast.Name("_learner", ast.Load())
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval"), is_row_wise(code)


def _learner(state: State, name: str, key: str, /, *args: Any, **options: Any) -> Any:
    return LEARNERS[name](state.setdefault(key, {}), *args, **options)


def _in_order(column: Any, order: list[Any] | None) -> Any:
    """A categorical with the order that it had at fit, whichever levels these rows hold."""
    if order is None:
        return column
    levels = list(dict.fromkeys([*order, *column.unique().tolist()]))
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


def _as_column(result: Any) -> Basis | Any:
    if result.ndim == 2:
        return Basis(result, tuple(f"[{i + 1}]" for i in range(result.shape[1])))
    if result.dtype.kind in "iuf":
        return Basis(result.to_numpy(np.float64)[:, None], ("",))
    return result.array
