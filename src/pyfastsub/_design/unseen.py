"""Reports the levels in new rows that training did not see."""

from pyfastsub._design.columns import Columns
from pyfastsub._design.formula import name_of
from pyfastsub._design.labels import built_in, plain_spelling
from pyfastsub._design.wording import listing, suggestion
from pyfastsub._runtime.warning import warn


class UnseenLevelWarning(UserWarning):
    """Some rows hold a level that training did not see, and were given the training mean.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("error", UnseenLevelWarning)  # refuse to predict such rows
    """


def check_levels(columns: Columns, warns: bool) -> None:
    """One warning for all the factors, or an error for a level that looks misspelt."""
    coding, reader = columns.coding, columns.reader
    rows = slice(None) if reader.rows is None else reader.rows
    found = []
    for variable, positions in columns.codes.items():
        levels, name = coding.levels[variable], name_of(variable, reader.names)
        shares = [1] * len(levels) if coding.shares is None else coding.shares[variable]
        if all(shares) and positions[rows].max() < len(levels):
            continue
        seen = dict.fromkeys(level for level, share in zip(levels, shares, strict=True) if share)
        counts = reader.labels(variable).value_counts(reader.rows).counts
        unseen = {value: n for value, n in counts.items() if n and built_in(value) not in seen}
        spellings = {plain_spelling(level): level for level in seen if level is not None}
        for value in (value for value in unseen if value is not None):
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
            shown = listing("a gap" if value is None else repr(value) for value in unseen)
            found.append(
                f"{name!r} holds {shown} in {sum(unseen.values())} of {len(positions)} rows"
            )
    if found and warns:
        message = f"Levels not seen at fit are taken at the training mean: {'; '.join(found)}."
        warn(message, UnseenLevelWarning)
