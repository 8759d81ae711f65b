"""Whether the rows of a Dask collection can be paired with others by their positions.

Dask promises which partition a shuffle sends a row to, but not its place there. Within one
computation a task runs once, so collections that come from the same shuffle tasks agree.
"""

import re
from itertools import pairwise
from typing import Any

from pyfastsub._design.tables import is_lazy

# Dask's names for the tasks that deal out a DataFrame's rows. Those of arrays keep their order.
_SHUFFLE = re.compile(r"(disk|p2p|simple|task)shuffle|hashjoinp2p|broadcastjoin")

SHUFFLED = "comes from a Dask merge, shuffle or sort, whose rows can change order each time it runs"
PERSIST_THE_TABLE = "fix the order first with table = table.persist()"


def is_lazy_frame(data: Any) -> bool:
    return is_lazy(data) and not hasattr(type(data), "chunks")


def check_pairing(X: Any, values: Any, name: str) -> None:
    """Refuses y, weights or groups whose rows may not be X's, even when computed along with it."""
    shuffles, persisted = zip(*((_shuffles(c), _persisted(c)) for c in (X, values)), strict=True)
    if shuffles[0] != shuffles[1]:
        which = "X" if shuffles[0] - shuffles[1] else name
        cause = f"{which} {SHUFFLED}, and the two do not share one run of it"
    elif all(persisted) and persisted[0].isdisjoint(persisted[1]):
        cause = "they were persisted apart, which after a merge or shuffle may order each anew"
    else:
        return
    suspects = zip((X, values), shuffles, persisted, strict=True)
    if not all(_index_rises(data) for data, *causes in suspects if any(causes)):
        raise ValueError(
            f"The rows of {name} cannot be paired with those of X: {cause}. Take both as columns "
            f"of one Dask DataFrame. To persist, compute or convert them, {PERSIST_THE_TABLE}, "
            "and take them from that."
        )


def keeps_its_order(X: Any) -> bool:
    """Whether a position means the same row in every computation. Finding out may take a pass."""
    return not _shuffles(X) or _index_rises(X)


def _shuffles(data: Any) -> set[str]:
    """The names of the shuffles that are still to run. A persisted result may keep such a name."""
    if not is_lazy(data):
        return set()
    names = {
        key[0]
        for key, task in data.__dask_graph__().items()
        if isinstance(key, tuple)
        and callable(task[0] if isinstance(task, tuple) else getattr(task, "func", None))
    }
    return set(filter(_SHUFFLE.search, names))


def _persisted(data: Any) -> set[str]:
    """The names of the persisted DataFrames that this one is made from. Their past is lost."""
    steps = data.expr.walk() if is_lazy_frame(data) else ()
    return {step._name for step in steps if type(step).__name__ == "FromGraph"}


def _index_rises(data: Any) -> bool:
    """Whether the index fixes the order. That of a merge restarts in each partition, so cannot."""
    import dask

    if not is_lazy_frame(data):
        return False
    parts = data.to_delayed(optimize_graph=False)
    ends = [pair for pair in dask.compute(*map(dask.delayed(_ends), parts)) if pair != ()]
    if None in ends or not (len(ends) > 1 or data.known_divisions):
        return False
    return all(before[1] < after[0] for before, after in pairwise(ends))


def _ends(partition: Any) -> tuple[Any, ...] | None:
    """The first and last labels, if the labels rise."""
    index = partition.index
    if not (index.is_monotonic_increasing and index.is_unique):
        return None
    return (index[0], index[-1]) if len(index) else ()
