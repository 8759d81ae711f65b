"""Phrases that the error messages share."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 10


def listing(items: Iterable[str]) -> str:
    """The items joined by commas, cut short when there are many."""
    items = list(items)
    hidden = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {hidden} more" if hidden > 0 else "")


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or else lists the choices."""
    choices = list(choices)
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(wrong.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"The choices are {listing(map(repr, choices))}."
