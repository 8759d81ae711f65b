"""Checks of parameters, whose errors name the parameter and what it may be."""

import math
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np


def reject(name: str, value: Any, allowed: str) -> NoReturn:
    raise ValueError(f"{name} must be {allowed}, not {value!r}.")


def is_integer(value: Any) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def check_option(name: str, value: Any, options: tuple[str | bool | None, ...]) -> None:
    comparable = value is None or isinstance(value, str | bool | np.bool_)
    if not (comparable and value in options):
        reject(name, value, f"{', '.join(map(repr, options[:-1]))} or {options[-1]!r}")


def check_flag(name: str, value: Any) -> None:
    check_option(name, value, (True, False))


def check_integer(name: str, value: Any, minimum: int, *, optional: bool = False) -> None:
    if not ((optional and value is None) or (is_integer(value) and value >= minimum)):
        reject(name, value, f"{'None or ' * optional}an integer of at least {minimum}")


def check_count(name: str, value: Any) -> None:
    """For a number of models or bins, all of which are held in memory."""
    if not (is_integer(value) and 1 <= value <= 100_000):
        reject(name, value, "an integer from 1 to 100,000")


def check_number(
    name: str, value: Any, minimum: float, maximum: float = math.inf, *, optional: bool = False
) -> None:
    if not ((optional and value is None) or (is_number(value) and minimum <= value <= maximum)):
        span = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
        reject(name, value, f"{'None or ' * optional}a number {span}")


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and not (is_integer(n_jobs) and n_jobs != 0):
        reject("n_jobs", n_jobs, "None, a number of threads, or -1 for all, -2 for all but one")
