"""Parses a formula into a response, offsets and terms, each term a product of variables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from pyfastsub._design.expressions import Expression
from pyfastsub._design.limits import MOST_PAIRS, MOST_TERMS
from pyfastsub._design.syntax import NAME, QUOTED, find_column, is_row_wise, learns, translate

Variable = int | Expression  # a column of X by position, or something computed from columns
# An ordered set of terms, each with its variables in the order in which they were first written.
_Terms = dict[frozenset[Variable], tuple[Variable, ...]]
_INTERCEPT: _Terms = {frozenset(): ()}
_PRODUCTS = ("[*/]", "%in%", ":")
_BRACKET = rf"{QUOTED}|([(\[{{])|([)\]}}])"


@dataclass(frozen=True)
class Formula:
    terms: tuple[tuple[Variable, ...], ...]
    has_intercept: bool
    response: Variable | None = None
    offsets: tuple[Expression, ...] = ()

    @property
    def outside_terms(self) -> list[Variable]:
        return [*self.offsets, *([] if self.response is None else [self.response])]

    @property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))


def inputs_of(variables: Sequence[Variable]) -> tuple[int, ...]:
    """The columns of X that these variables are made from."""
    return tuple(sorted({i for v in variables for i in ((v,) if isinstance(v, int) else v.inputs)}))


def name_of(variable: Variable, names: Sequence[str]) -> str:
    return names[variable] if isinstance(variable, int) else variable.text


def parse_formula(text: Any, names: tuple[str, ...], fit_intercept: bool) -> Formula:
    if not isinstance(text, str):
        raise TypeError(f"formula must be a string such as 'a + b + a:b', not {text!r}.")
    formula = _parse(text, names)
    if fit_intercept and not formula.has_intercept:
        raise ValueError(f"formula {text!r} removes the intercept, so pass fit_intercept=False.")
    return replace(formula, has_intercept=fit_intercept)


def split_sides(text: Any) -> tuple[str, str]:
    """What stands before and after the tilde. Within brackets a tilde is Python's "not"."""
    depth = 0
    for token in re.finditer(rf"{_BRACKET}|~", text) if isinstance(text, str) else ():
        depth += bool(token[1]) - bool(token[2])
        if token[0] == "~" and not depth:
            return text[: token.start()].strip(), text[token.end() :].strip()
    return "", text


def parse_response(text: str, names: tuple[str, ...]) -> Variable | None:
    """The left side. It is arithmetic, as in R, so it needs no I()."""
    if not (left := split_sides(text)[0]):
        return None
    if left in names or re.fullmatch(r"`[^`]*`|[\w.]+", left):
        return find_column(left if left in names else left.strip("`"), names)
    try:
        return _fixed_expression(left, names, "the left side")
    except SyntaxError as error:
        raise ValueError(f"formula: the left side {left!r} cannot be read: {error.msg}.") from error


def _fixed_expression(text: str, names: tuple[str, ...], role: str) -> Expression:
    expression = _expression(text, names)
    if learns(expression.code):
        raise ValueError(
            f"formula: {role} {text!r} learns from the rows, so held-out rows would shape it, or "
            "each fold would have its own. Use fixed numbers, as in (a - 50) / 10."
        )
    return expression


def _expression(text: str, names: tuple[str, ...]) -> Expression:
    text, code, inputs = translate(text, names)
    if not inputs:
        raise ValueError(f"formula: {text!r} uses no column of X.")
    return Expression(text, code, inputs, is_row_wise(code))


@lru_cache(maxsize=8)  # resampling and tuning fit one formula many times
def _parse(text: str, names: tuple[str, ...]) -> Formula:
    try:
        parser = _Parser(re.sub(r"\b(?:splines|stats)::(?=\w+\()", "", text), names)
        found = parser.read()
    except (SyntaxError, RecursionError) as error:
        reason = getattr(error, "msg", "it is nested too deeply")
        if re.search(r"\d:\d", text):
            reason += ". Write a range such as 1:3 as c(1, 2, 3)"
        raise ValueError(f"formula {text!r} cannot be read: {reason}.") from error
    terms = tuple(sorted(filter(None, found.values()), key=len))
    if not terms:
        raise ValueError(f"formula {text!r} has no terms.")
    if sum(min(2 ** len(term), len(terms)) for term in terms if len(term) > 1) > MOST_PAIRS:
        raise _too_large(text)
    formula = Formula(terms, len(terms) < len(found), parser.response, (*parser.offsets.values(),))
    if parser.on_left and parser.on_left <= {*inputs_of([*formula.variables, *formula.offsets])}:
        raise ValueError(
            f"formula {text!r} explains the response by itself: the right side reads every column "
            "that the left side does. Take the response out of the right side."
        )
    return formula


class _Parser:
    """R's grammar. From the loosest to the tightest: + and -; * and /; %in%; colon; ** or ^."""

    def __init__(self, text: str, names: tuple[str, ...]) -> None:
        self._text, self._names = text, names
        self._rest = split_sides(text)[1].strip()
        self.response = parse_response(text, names)
        self.on_left = set(() if self.response is None else inputs_of([self.response]))
        self.offsets: dict[str, Expression] = {}
        self._expressions: dict[str, Expression] = {}  # by code, so each has one spelling

    def read(self) -> _Terms:
        terms = self._sum(dict(_INTERCEPT))
        if self._rest:
            raise self._unexpected()
        for offset in self.offsets.values():
            if not terms.pop(frozenset([offset]), None) or any(offset in key for key in terms):
                raise ValueError(
                    f"formula: {offset.text!r} is not a term, so it can only be added, as in "
                    "'a * b + offset(w)'. Put any sign or product inside its brackets."
                )
        return terms

    def _sum(self, terms: _Terms) -> _Terms:
        signs = self._take(r"[-+\s]+") or "+"
        while signs:
            is_zero = bool(self._take(r"0(?![\w.])"))
            operand = _INTERCEPT if is_zero else self._product()
            for key, term in operand.items():  # "+ 0" is "- 1"
                if (signs.count("-") + is_zero) % 2:
                    terms.pop(key, None)
                else:
                    terms.setdefault(key, term)
            signs = self._take(r"[-+\s]+")
        return terms

    def _product(self, level: int = 0) -> _Terms:
        """Operands joined by the operators of this level, or of tighter ones."""
        if level == len(_PRODUCTS):
            return self._power()
        left = self._product(level + 1)
        while operator := self._take(_PRODUCTS[level]):
            right = self._product(level + 1)
            crossed = self._multiply(
                _as_one_term(left) if operator == "/" else left,
                _as_one_term(right) if operator == "%in%" else right,
            )
            kept = {"*": left | right | left, "/": left}.get(operator, {})
            left = kept | crossed | kept  # a term keeps its first place and its first spelling
        return left

    def _power(self) -> _Terms:
        base = self._atom()
        if not self._take(r"\*\*|\^"):
            return base
        if not (power := self._take(r"[1-9]\d*(?![\w.])")):
            raise SyntaxError("a power of terms must be a positive whole number. Use I(a**0.5)")
        terms, newest = dict(base), base
        for _ in range(min(int(power), len(base)) - 1):
            newest = {k: t for k, t in self._multiply(newest, base).items() if k not in terms}
            terms |= newest
            if len(terms) > MOST_TERMS:
                raise _too_large(self._text)
        return terms

    def _atom(self) -> _Terms:
        if self._take(r"\("):
            terms = self._sum({})
            if not self._take(r"\)"):
                raise self._unexpected()
            return terms
        if self._take(r"1(?![\w.])"):
            return dict(_INTERCEPT)
        if self._take(r"\.(?![\w.])"):
            return {frozenset([i]): (i,) for i in range(len(self._names)) if i not in self.on_left}
        variable: Variable
        if self._rest.startswith("{"):
            variable = self._expression(self._brackets()[1:-1])
        elif quoted := self._take("`[^`]*`"):
            variable = find_column(quoted[1:-1], self._names)
        elif self._take(r"offset(?=\s*\()"):
            inner = _fixed_expression(self._brackets()[1:-1], self._names, "the offset")
            offset = replace(inner, text=f"offset({inner.text})")
            variable = self.offsets.setdefault(inner.code, offset)
        elif code := self._take(r"[\w.]+(?=\s*[(\[])"):
            while self._rest.startswith(("(", "[")):
                code += self._brackets() + self._take(rf"\.{NAME}")
            variable = self._expression(code)
        elif name := self._take(r"[\w.]+"):
            variable = find_column(name, self._names)
        else:
            raise self._unexpected()
        return {frozenset([variable]): (variable,)}

    def _expression(self, text: str) -> Expression:
        expression = _expression(text, self._names)
        return self._expressions.setdefault(expression.code, expression)

    def _multiply(self, left: _Terms, right: _Terms) -> _Terms:
        if len(left) * len(right) > MOST_PAIRS:
            raise _too_large(self._text)
        terms: _Terms = {}
        for key, term in left.items():
            for other_key, other in right.items():
                if (joined := key | other_key) not in terms:
                    terms[joined] = term + tuple([v for v in other if v not in key])
            if len(terms) > MOST_TERMS:
                raise _too_large(self._text)
        return terms

    def _brackets(self) -> str:
        """Takes an opening bracket, its partner and all between them."""
        depth = 0
        for token in re.finditer(_BRACKET, self._rest):
            depth += bool(token[1]) - bool(token[2])
            if not depth:
                taken, self._rest = self._rest[: token.end()], self._rest[token.end() :].lstrip()
                return taken
        raise SyntaxError("a bracket is not closed")

    def _take(self, pattern: str) -> str:
        """What comes next if it matches, or else nothing."""
        if not (found := re.match(pattern, self._rest)):
            return ""
        self._rest = self._rest[found.end() :].lstrip()
        return found[0]

    def _unexpected(self) -> Exception:
        return SyntaxError(f"{self._rest!r} is unexpected" if self._rest else "it ends too soon")


def _as_one_term(terms: _Terms) -> _Terms:
    variables = tuple(dict.fromkeys(variable for term in terms.values() for variable in term))
    return {frozenset(variables): variables}


def _too_large(text: str) -> ValueError:
    return ValueError(
        f"formula {text!r} is too large: it expands to over {MOST_TERMS:,} terms, each of a column "
        f"or more, or to over {MOST_PAIRS:,} pairs of terms. Use fewer columns or a lower order."
    )
