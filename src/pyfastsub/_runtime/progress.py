"""A progress bar that costs nothing until a job has run for a while."""

import sys
import time
import warnings
from collections.abc import Generator
from contextlib import closing
from typing import Any, Literal, Self, TypeVar

Result = TypeVar("Result")
ProgressOption = bool | Literal["auto"]

_QUIET_SECONDS = 1.0


class Progress:
    """A context manager whose `report` takes the share of the work that is done.

    `option` is an estimator's `progress`: "auto" shows the bar after a second, on a terminal or in
    a notebook; True shows it at once, anywhere; False never does.
    """

    def __init__(self, option: ProgressOption, description: str) -> None:
        self._option = option
        self._description = description
        self._start = time.monotonic()
        self._bar: Any = None
        self._note = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def report(self, share_done: float) -> None:
        if self._bar is not None:
            self._bar.update(min(share_done, 1.0) - self._bar.n)
        elif self._is_due():
            self._bar = self._open(min(share_done, 1.0))

    def note(self, text: str) -> None:
        """Show this beside the bar."""
        self._note = text
        if self._bar is not None:
            self._bar.set_postfix_str(text)

    def collect(self, results: Generator[Result, None, None], count: int) -> list[Result]:
        """List `count` results, reporting as they come."""
        collected = []
        with self, closing(results):
            for result in results:
                collected.append(result)
                self.report(len(collected) / count)
        return collected

    def _is_due(self) -> bool:
        if self._option != "auto":
            return bool(self._option)
        return time.monotonic() - self._start > _QUIET_SECONDS and (
            "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        )

    def _open(self, share_done: float) -> Any:
        # Without ipywidgets, tqdm warns in a notebook and then draws a text bar, which is fine.
        with warnings.catch_warnings(action="ignore"):
            from tqdm.auto import tqdm

        # tqdm's monitor thread would outlive the fit.
        bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
        return bar(
            desc=self._description,
            total=1.0,
            initial=share_done,
            miniters=0,
            leave=False,
            postfix=self._note,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}",
        )
