"""Rebuilds a design that 0.1.0 stored, from inert objects that hold only their attributes."""

import ast
from functools import cache
from typing import Any

import numpy as np

from pyfastsub._design import Design, Term
from pyfastsub._design.coding import Coding, Part, Product
from pyfastsub._design.expressions import Expression, State
from pyfastsub._design.formula import Variable
from pyfastsub._design.labels import built_in

# Functions of formulaic's that formulas no longer offer.
_INLINED = {
    "lag": "lambda x, offset=1: pd.Series(x).shift(offset)",
    "hashed": "lambda x, levels, *_, **__: np.array([int(__import__('hashlib').md5(text.encode())"
    ".hexdigest(), 16) % levels for text in np.array(x).astype(str)])",
}
# De Boor's recurrence, one degree up. With tied knots it gives other columns than `bs` does now.
_STEP = (
    "(lambda B, a: a[:, :-1] * B[:, :-1] + (1 - a[:, 1:]) * B[:, 1:])"
    "({basis}, np.where(t[{d}:] != t[:-{d}], (x - t[:-{d}]) / (t[{d}:] - t[:-{d}]), 0))"
)


def design_from_0_1_0(old: Any, missing: str) -> Design:
    """The same columns. The levels' shares are not known, so an unseen level stays an error."""
    learned = {expression.code: state for expression, state in old.states.items()}
    states: dict[Expression, State] = {}

    @cache
    def variable(was: Any) -> Variable:
        if isinstance(was, int):
            return was
        translator = _Translator(learned.get(was.code, {}))
        code = ast.unparse(translator.visit(_tree(was.code)))
        expression = Expression(was.text, code, was.inputs, at_once=True)
        states[expression] = translator.state
        return expression

    def product(was: Any) -> Product:
        parts = (Part(variable(p.variable), p.suffixes, p.first_level) for p in was.parts)
        return Product(tuple(parts), was.start)

    def terms(were: Any) -> tuple[Term, ...]:
        return tuple(Term(str(t.name), t.columns, t.needs, t.grouped, t.inputs) for t in were)

    coding = Coding(
        old.coding.coef_names,
        terms(old.coding.terms),
        {variable(v): tuple(map(built_in, levels)) for v, levels in old.coding.levels.items()},
        np.array(old.coding.copied_from, np.intp),
        np.array(old.coding.copied_to, np.intp),
        tuple(map(product, old.coding.products)),
        shares=None,
    )
    names, grouped = old.input_names, terms(old.terms)
    return Design(names, old._has_header, old.named, coding, grouped, states, missing)


class _Translator(ast.NodeTransformer):
    """Turns code that formulaic ran into ours, and gathers what its transforms had learned."""

    def __init__(self, learned: dict[str, Any]) -> None:
        self._learned = learned
        self.state: State = {}

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        """A spline was a dict of columns."""
        if getattr(getattr(node.value, "func", None), "id", "") not in ("bs", "cr", "cs", "cc"):
            return self.generic_visit(node)
        first = 1 - bool(_option(node.value, 4, "include_intercept", False)) * (
            ast.unparse(node.value).startswith("bs")
        )
        return _tree(
            f"{ast.unparse(self.visit(node.value))}[:, {ast.unparse(node.slice)} - {first}]"
        )

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name, state = getattr(node.func, "id", ""), _plain(self._learned.get(ast.unparse(node)))
        self.generic_visit(node)
        if name in _INLINED:
            node.func = _tree(_INLINED[name])
        if not state:
            return node
        if name in ("scale", "center", "standardize"):
            by_column = "center" not in state  # as it was for the columns of a spline
            columns = list(state.values()) if by_column else [state]
            state = {}
            for key, neutral in ("center", 0.0), ("scale", 1.0):
                values = [neutral if each[key] is None else each[key] for each in columns]
                state[key] = values if by_column else values[0]
            # The place keeps apart calls that differed only in their options.
            call = f"scale({ast.unparse(node.args[0])}, ddof={len(self.state)})"
            self.state[ast.unparse(_tree(call))] = state
            return _tree(f"np.asarray({call})")
        if name == "bs":
            degree = _option(node, 3, "degree", 3)
            if (np.diff(state["knots"][degree : len(state["knots"]) - degree]) <= 0).any():
                return _tree(_tied_spline(node, state["knots"], degree))
        self.state[ast.unparse(node)] = state
        return node


def _tied_spline(call: ast.Call, knots: list[float], degree: int) -> str:
    mode = _option(call, 7, "extrapolation", "extend")
    low, high = knots[0], knots[-1]
    starts, ends = knots[:-1], knots[1:]
    ends[-degree - 1] = float(np.nextafter(ends[-degree - 1], np.inf))
    if mode == "extend":
        starts[degree], ends[-degree - 1] = -np.inf, np.inf
    basis = f"1.0 * ((x >= {starts}) & (x < {ends}))".replace("inf", "np.inf")
    for d in range(1, degree + 1):
        basis = _STEP.format(basis=basis, d=d)
    if mode in ("raise", "na"):
        basis = f"np.where((x < {low}) | (x > {high}), np.nan, {basis})"
    x = f"np.asarray({ast.unparse(call.args[0])}, float)[:, None]"
    x += f".clip({low}, {high})" if mode == "clip" else ""
    first = 0 if _option(call, 4, "include_intercept", False) else 1
    return f"(lambda x, t: {basis})({x}, np.array({knots}))[:, {first}:]"


def _option(call: Any, position: int, name: str, default: Any) -> Any:
    given = [
        *call.args[position : position + 1],
        *(k.value for k in call.keywords if k.arg == name),
    ]
    return eval(ast.unparse(given[0]), {"np": np}) if given else default


def _plain(value: Any) -> Any:
    """With NumPy's and pandas' values as built-in ones."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return np.asarray(value).tolist()


def _tree(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body
