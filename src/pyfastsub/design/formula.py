"""Parses a formula into terms, each a product of variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pyfastsub.design.expressions import Expression, find_column

Variable = int | Expression  # a column of X by position, or something computed from columns


@dataclass(frozen=True)
class Formula:
    terms: tuple[tuple[Variable, ...], ...]
    has_intercept: bool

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
    return Formula(formula.terms, fit_intercept)


@lru_cache(maxsize=8)  # resampling and tuning fit one formula many times
def _parse(text: str, names: tuple[str, ...]) -> Formula:
    import formulaic

    try:
        parsed = formulaic.Formula(text, _context={"__formulaic_variables_available__": names})
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"formula {text!r} cannot be read: {error}") from error
    if not isinstance(parsed, formulaic.SimpleFormula):
        raise ValueError(
            f"formula {text!r} must be a right-hand side alone, such as 'a + b + a:b'. "
            "The response is fit's y."
        )
    terms = tuple(
        tuple(_variable(factor, names) for factor in term.factors) for term in parsed if term != "1"
    )
    if not terms:
        raise ValueError(f"formula {text!r} has no terms.")
    return Formula(terms, has_intercept=len(terms) < len(parsed))


def _variable(factor: Any, names: Sequence[str]) -> Variable:
    if factor.eval_method.value == "lookup":
        return find_column(factor.expr, names)
    return Expression.parse(factor.expr, names)
