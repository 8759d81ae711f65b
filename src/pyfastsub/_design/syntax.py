"""Turns the code inside a formula into plain Python, and tells what can be seen from its form."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastsub._design.functions import ONLY_TREATMENT, functions
from pyfastsub._design.transforms import LEARNERS
from pyfastsub._design.wording import suggestion

NAME = r"[^\W\d][\w.]*"
QUOTED = r"""`[^`]*`|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
INPUT = "_input_"  # followed by the position of a column of X

_TOKEN = re.compile(
    rf"(?<![\w.])Q\(\s*(?P<quoted>{QUOTED})\s*\)|(?:\br(?=['\"]))?(?:{QUOTED})"
    rf"|(?<![\w.])(?P<name>{NAME})(?=\s*(?P<next>\(|=(?!=))?)|%in%|%%|%/%|&&?|\|\|?|\^|!(?!=)"
)
# R binds & and | more loosely than a comparison, as Python does `and` and `or`.
_OPERATORS = {"&": " and ", "&&": " and ", "|": " or ", "||": " or ", "!": " not "}
_OPERATORS |= {"^": "**", "%in%": " in ", "%%": "%", "%/%": "//"}
_CONSTANTS = {"TRUE": "True", "FALSE": "False", "T": "True", "F": "False", "NULL": "None"}
_CONSTANTS |= {"Inf": "np.inf", "pi": "np.pi"}
_WORDS = {"True", "False", "None", "and", "or", "not", "in", "is", "if", "else"}
_WORDS |= {"int", "float", "str", "bool"}
_INSTEAD = {
    "Boundary.knots": "lower_bound= and upper_bound=",
    "Treatment": "levels=[...] with the baseline first",
    "as.character": "C()",
    "as.integer": "np.trunc(as.numeric(a))",
    "as.logical": "I(a != 0)",
    "cbind": "one response, such as a proportion with its trials as sample_weight",
    "interaction": "a:b",
    "is.na": 'missing="fill", which adds a column that marks the gaps, or missing="drop"',
    "offset": "its argument, or add it on its own, as in a + offset(w)",
    "ordered": "C(a, levels=[...])",
    "s": "a spline of fixed size, such as cr(a, df=4)",
}

# Code made of these and of operators is known to work row by row. In the first set any argument
# may be a column, and in the second only the first one, or what the method is called on.
_OF_COLUMNS = {"I", "_number", "as_numeric", "as_double", "exp10", "ifelse", "log", "pmax", "pmin"}
_OF_COLUMNS |= {"np.where", "np.clip", ".clip", ".where", ".mask", ".between", ".abs"}
_OF_ONE_COLUMN = {*LEARNERS, "C", "factor", "as_factor", "relevel", "cut", "round", "_isin"}
_OF_ONE_COLUMN |= {"np.round", "np.isin", "np.digitize", "np.interp", "pd.cut", ".round", ".isin"}
_OF_ONE_COLUMN |= {".astype", ".map", ".lower", ".upper", ".contains"}
_OF_ONE_COLUMN |= {".startswith", ".endswith", ".len", ".day_name", ".month_name"}

_HIGHEST_POWER = 64


def find_column(name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise ValueError(f"formula: X has no column {name!r}. {suggestion(name, names)}")
    return names.index(name)


def translate(text: str, names: Sequence[str]) -> tuple[str, str, tuple[int, ...]]:
    """The text evenly spaced, the Python code for it, and the columns that it uses.

    Columns get safe names before Python sees them, so a name can hold anything and hides nothing.
    """
    written: dict[int, str] = {}

    def column(name: str, spelling: str) -> str:
        position = find_column(name, names)
        written.setdefault(position, spelling)
        return f"{INPUT}{position}"

    def rename(token: re.Match[str]) -> str:
        name = token["name"]
        if token["quoted"]:
            quoted = ast.literal_eval(token["quoted"])
            return column(quoted, f"Q({quoted!r})")
        if not name:
            return column(token[0][1:-1], token[0]) if token[0][0] == "`" else token[0]
        if token["next"] and name in _INSTEAD:
            raise ValueError(f"formula: in {text!r}, replace {name} by {_INSTEAD[name]}.")
        if name.startswith("contr.") and name not in names:
            raise ValueError(f"formula: {text!r} cannot be computed: {ONLY_TREATMENT}")
        # Dots join the words of a name in R's style, such as Lot.Area, or lead to an attribute.
        words = name.split(".")
        for n_words in range(len(words) - bool(token["next"]), 0, -1):
            if (start := ".".join(words[:n_words])) in names:
                return column(start, start) + name[len(start) :]
        is_known = words[0] in functions(True) and name != "c"
        if is_known or name in _WORDS or name in _CONSTANTS or token["next"] == "=":
            return name
        return name if token["next"] and words[0] in (name, "as") else column(name, name)

    def to_python(token: re.Match[str]) -> str:
        name = token["name"] or ""
        if token["next"] == "=" or name.startswith("as."):
            return name.replace(".", "_")
        return _CONSTANTS.get(name) or _OPERATORS.get(token[0], token[0])

    renamed = _TOKEN.sub(rename, text).strip()
    code = ast.unparse(_Arithmetic().visit(_tree(_TOKEN.sub(to_python, renamed).strip())))
    if not re.search(r"[\^!](?!=)|%(in|/)?%|&&|\|\||\bas\.|\.\w+\s*=(?!=)", renamed):  # R's only
        text = re.sub(rf"{INPUT}(\d+)", lambda m: written[int(m[1])], ast.unparse(_tree(renamed)))
    return text.strip(), code, tuple(sorted(written))


def is_row_wise(code: str) -> bool:
    """Whether the code's form shows that each row's value comes from that row alone."""
    return _is_row_wise(_tree(code))


def learns(code: str) -> bool:
    """Whether the code calls a transform that learns from the rows."""
    calls = (node.func for node in ast.walk(_tree(code)) if isinstance(node, ast.Call))
    return any(getattr(function, "id", "") in LEARNERS for function in calls)


def powers_of(code: str) -> Counter[str]:
    """The code as a product of powers, whatever their origin and unit: (a - 1)**2 / 9 is a²."""
    return _powers(_tree(code))


def _tree(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def _call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(_tree(function), list(arguments), [])


def _is_constant(node: ast.AST) -> bool:
    return not any(isinstance(n, ast.Name) and n.id.startswith(INPUT) for n in ast.walk(node))


def _is_ufunc(function: ast.expr) -> bool:
    name = ast.unparse(function)
    found = getattr(np, name[3:], None) if name.startswith("np.") else functions(True).get(name)
    return isinstance(found, np.ufunc) and found.signature is None


class _Arithmetic(ast.NodeTransformer):
    """Makes booleans 0 and 1 in arithmetic, and `and`, `or`, `not` and `in` work on columns."""

    def visit(self, node: ast.AST) -> Any:
        match self.generic_visit(node):
            case ast.BinOp(left, op, right):
                return ast.BinOp(self._number(left), op, self._number(right))
            case ast.UnaryOp(ast.Not(), operand):
                return _call("np.logical_not", operand)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return ast.UnaryOp(sign, self._number(operand))
            case ast.BoolOp(logic, [result, *others]):
                for other in others:
                    result = _call(f"np.logical_{type(logic).__name__.lower()}", result, other)
                return result
            case ast.Compare(left, [ast.In()], [right]):
                return _call("_isin", left, right)
            case ast.Compare(left, [ast.NotIn()], [right]):
                return _call("np.logical_not", _call("_isin", left, right))
            case ast.Call(function, arguments, options) if _is_ufunc(function):
                if not re.search("bitwise|invert", ast.unparse(function)):
                    return ast.Call(function, list(map(self._number, arguments)), options)
        return node

    @staticmethod
    def _number(node: ast.expr) -> ast.expr:
        return node if _is_constant(node) or isinstance(node, ast.BinOp) else _call("_number", node)


def _is_row_wise(node: ast.expr) -> bool:
    match node:
        case (
            ast.Constant() | ast.Name() | ast.Attribute(ast.Name("np"), "pi" | "e" | "inf" | "nan")
        ):
            return True
        case ast.BinOp(left, op, right) if not isinstance(op, ast.MatMult):
            return _is_row_wise(left) and _is_row_wise(right)
        case ast.Compare(left, [_], [right]):
            return _is_row_wise(left) and _is_row_wise(right)
        case ast.UnaryOp(_, inner) | ast.Attribute(inner, "dt" | "str"):
            return _is_row_wise(inner)
        case ast.Attribute(ast.Attribute(inner, "dt")) | ast.Subscript(ast.Attribute(inner, "str")):
            return _is_row_wise(inner)
        case ast.Call(function, arguments, options):
            name, values = ast.unparse(function), [*arguments, *(o.value for o in options)]
            if isinstance(function, ast.Attribute) and not _is_constant(function):
                name, values = f".{function.attr}", [function.value, *values]
            if name in _OF_COLUMNS or _is_ufunc(function):
                return all(map(_is_row_wise, values))
            if name == "pd.cut" and not any(isinstance(edges, ast.List) for edges in values[1:2]):
                return False
            if name in _OF_ONE_COLUMN and values:
                return _is_row_wise(values[0]) and all(map(_is_constant, values[1:]))
    return False


def _powers(node: ast.expr) -> Counter[str]:
    if _is_constant(node):
        return Counter()
    match node:
        case ast.Call(ast.Name("I" | "_number" | "center" | "scale" | "standardize"), [inner, *_]):
            return _powers(inner)
        case ast.UnaryOp(ast.USub() | ast.UAdd(), inner):
            return _powers(inner)
        case ast.BinOp(a, ast.Mult(), b) | ast.Call(ast.Attribute(_, "multiply"), [a, b]):
            return _powers(a) + _powers(b)
        case ast.BinOp(a, ast.Add() | ast.Sub() | ast.Div(), b) if _is_constant(b):
            return _powers(a)
        case ast.BinOp(a, ast.Add() | ast.Sub(), b) if _is_constant(a):
            return _powers(b)
        case ast.Call(ast.Attribute(_, "square"), [base]):
            return _powers(base) + _powers(base)
        case (
            ast.BinOp(base, ast.Pow(), ast.Constant(int(k) | float(k)))
            | ast.Call(ast.Name("pow"), [base, ast.Constant(int(k) | float(k))])
            | ast.Call(ast.Attribute(_, "power" | "pow"), [base, ast.Constant(int(k) | float(k))])
            | ast.Call(ast.Attribute(base, "pow"), [ast.Constant(int(k) | float(k))])
        ) if k >= 1 and k % 1 == 0:
            return Counter({b: min(n * int(k), _HIGHEST_POWER) for b, n in _powers(base).items()})
    # np.log(a) is log(a).
    return Counter([re.sub(r"_number\((\w+)\)", r"\1", ast.unparse(node)).replace("np.", "")])
