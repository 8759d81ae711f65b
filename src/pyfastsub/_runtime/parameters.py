"""Checks of parameters, whose errors name the parameter and what it may be."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

Check = Callable[[str, Any], None]  # takes a parameter's name and its value


def reject(name: str, value: Any, allowed: str) -> NoReturn:
    raise ValueError(f"{name} must be {allowed}, not {value!r}.")


def is_integer(value: Any) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def is_number(value: Any) -> bool:
    return type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))


def requiring(is_valid: Callable[[Any], bool], allowed: str) -> Check:
    def check(name: str, value: Any) -> None:
        if not is_valid(value):
            reject(name, value, allowed)

    return check


def one_of(*options: str | bool | None) -> Check:
    return requiring(
        lambda value: isinstance(value, str | bool | np.bool_ | None) and value in options,
        f"{', '.join(map(repr, options[:-1]))} or {options[-1]!r}",
    )


def integer(minimum: int, maximum: float = math.inf) -> Check:
    return requiring(
        lambda value: is_integer(value) and minimum <= value <= maximum,
        f"an integer {_between(minimum, maximum)}",
    )


def number(minimum: float, maximum: float = math.inf) -> Check:
    return requiring(
        lambda value: is_number(value) and minimum <= value <= maximum,
        f"a number {_between(minimum, maximum)}",
    )


def one_or_several(is_valid: Callable[[Any], bool], allowed: str, optional: bool = True) -> Check:
    def are_valid(value: Any) -> bool:
        values = np.array(value, dtype=object, ndmin=1).tolist()
        return bool(values) and all(map(is_valid, values))

    return requiring(are_valid, f"{'None, ' * optional}{allowed}, or a list of those")


def _between(minimum: float, maximum: float) -> str:
    return f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum:,}"


check_flag = one_of(True, False)
check_progress = one_of("auto", True, False)
check_count = integer(1, 100_000)  # of models or bins, all of which are held in memory
check_n_jobs = requiring(
    lambda value: value is None or (is_integer(value) and value != 0),
    "None, a number of threads, or -1 for all, -2 for all but one",
)
check_seed = requiring(
    lambda value: (
        isinstance(value, np.random.RandomState | np.random.Generator | None)
        or (is_integer(value) and 0 <= value < 2**32)
    ),
    "None, a seed from 0 to 2**32 - 1 or a generator",
)
