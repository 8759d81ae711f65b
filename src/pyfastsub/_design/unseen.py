"""Reports the levels in new rows that training did not see."""

import warnings
from collections.abc import Mapping

from pyfastsub._design.coding import Coding
from pyfastsub._design.formula import Variable, name_of
from pyfastsub._design.labels import Codes, plain_spelling
from pyfastsub._design.source import Source
from pyfastsub._design.wording import listing, suggestion


class UnseenLevelWarning(UserWarning):
    """Some rows hold a level that training did not see, and were given the training mean."""


def check_levels(
    coding: Coding, source: Source, codes: Mapping[Variable, Codes], warn: bool
) -> None:
    """One warning for all the factors, or an error for a level that looks misspelt."""
    rows = slice(None) if source.rows is None else source.rows
    found = []
    for variable, positions in codes.items():
        levels, name = coding.levels[variable], name_of(variable, source.names)
        shares = [1] * len(levels) if coding.shares is None else coding.shares[variable]
        if all(shares) and positions[rows].max() < len(levels):
            continue
        seen = dict.fromkeys(level for level, share in zip(levels, shares, strict=True) if share)
        counts = source.labels(variable).census(source.rows).counts
        unseen = {value: n for value, n in counts.items() if n and value not in seen}
        spellings = {plain_spelling(level): level for level in seen}
        for value in unseen:
            if plain_spelling(value) in spellings:
                cure = f"Did you mean {spellings[plain_spelling(value)]!r}?"
            elif coding.shares is None:
                cure = suggestion(str(value), map(str, levels))
            else:
                continue
            raise ValueError(
                f"Column {name!r} holds {value!r}, which it did not hold at fit, so the model has "
                f"no coefficient for it. Correct or drop those rows. {cure}"
            )
        if unseen:
            found.append(
                f"{name!r} holds {listing(map(repr, unseen))} in {sum(unseen.values())} of "
                f"{len(positions)} rows"
            )
    if found and warn:
        message = f"Levels not seen at fit are taken at the training mean: {'; '.join(found)}."
        warnings.warn(message, UnseenLevelWarning, stacklevel=4)
