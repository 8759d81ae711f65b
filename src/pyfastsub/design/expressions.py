"""The Python code inside a formula, such as `log(a)` or `poly(d, 3)`."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from pyfastsub._types import Floats
from pyfastsub.design.wording import suggestion

State = dict[str, Any]  # what the transforms in one expression have learned


@dataclass(frozen=True)
class Basis:
    """Numeric columns that an expression made, and what each adds to its name."""

    values: Floats
    suffixes: tuple[str, ...]


@dataclass(frozen=True)
class Expression:
    text: str
    code: str  # the text, with column i of X written `_input_i`
    inputs: tuple[int, ...]

    @classmethod
    def parse(cls, text: str, names: Sequence[str]) -> "Expression":
        quoted = re.sub(r"`([^`]*)`", lambda match: f"Q({match[1]!r})", text)
        renamer = _Renamer(names)
        code = ast.unparse(renamer.visit(ast.parse(quoted, mode="eval")))
        if not renamer.inputs:
            raise ValueError(f"formula: {text!r} uses no column of X.")
        return cls(text, code, tuple(sorted(renamer.inputs)))

    def evaluate(self, columns: Sequence[Any], state: State) -> Basis | Any:
        """Numbers as a `Basis`, or else a pandas array. An empty `state` is filled in.

        `columns` holds a Series for each of the inputs.
        """
        from formulaic.utils.stateful_transforms import stateful_eval

        inputs = {f"_input_{i}": column for i, column in zip(self.inputs, columns, strict=True)}
        try:
            with np.errstate(all="ignore"):  # the caller reports results that are not finite
                result = stateful_eval(self.code, _functions() | inputs, None, state, None)
            return _as_column(getattr(result, "__wrapped__", result), len(columns[0]))
        except Exception as error:  # the user's code can raise anything
            raise ValueError(f"formula: {self.text!r} cannot be computed: {error}") from error


def find_column(name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise ValueError(f"formula: X has no column {name!r}. {suggestion(name, names)}")
    return names.index(name)


class _Renamer(ast.NodeTransformer):
    """Gives the columns safe names, so that one called `C` or `scale` hides no function."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.inputs: set[int] = set()

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return self._column(name)
            case ast.Call(ast.Name() as function):
                node.args = [self.visit(argument) for argument in node.args]
                node.keywords = [self.visit(keyword) for keyword in node.keywords]
                return ast.Call(function, node.args, node.keywords)
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        dotted = ast.unparse(node)  # a name in R's style, such as Lot.Area
        return self._column(dotted) if dotted in self.names else self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        known = node.id in _functions() or node.id in ("int", "float", "str", "bool")
        return node if known and node.id not in self.names else self._column(node.id)

    def _column(self, name: str) -> ast.Name:
        position = find_column(name, self.names)
        self.inputs.add(position)
        return ast.Name(f"_input_{position}", ast.Load())


@cache
def _functions() -> dict[str, Any]:
    """formulaic's transforms, with the defaults that selection and cross-validation need."""
    from formulaic.transforms import TRANSFORMS, stateful_transform

    def with_defaults(name: str, **defaults: Any) -> Any:
        def transform(x: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
            return TRANSFORMS[name](x, *args, _state=_state, **defaults | options)

        return stateful_transform(transform)

    return {
        **TRANSFORMS,
        # Held-out rows often lie beyond the range of the training rows.
        "bs": with_defaults("bs", extrapolation="extend"),
        # Unless centred, these bases sum to 1: beside an intercept the term could never enter.
        **{name: with_defaults(name, constraints="center") for name in ("cr", "cs", "cc")},
        "C": _as_factor,
        "exp10": lambda x: 10.0**x,
        "sqrt": np.sqrt,
        "pd": pd,
    }


def _as_factor(values: Any, *contrasts: Any, levels: Any = None, **options: Any) -> Any:
    if contrasts or options:
        raise ValueError(
            "factors always get treatment coding. Choose the baseline by putting it first in "
            "C(column, levels=[...])."
        )
    factor = pd.Categorical(values)
    return factor if levels is None else factor.set_categories(levels)


def _as_column(result: Any, n_rows: int) -> Basis | Any:
    if isinstance(result, dict):
        result = np.column_stack(list(result.values()))
    if np.ndim(result) not in (1, 2) or len(result) != n_rows:
        raise ValueError("it must give one value for each row.")
    if np.ndim(result) == 2:
        values = np.asarray(result, dtype=np.float64)
        return Basis(values, tuple(f"[{i + 1}]" for i in range(values.shape[1])))
    series = pd.Series(result)
    if series.dtype.kind in "iuf":
        return Basis(series.to_numpy(np.float64)[:, None], ("",))
    return series.array
