"""What a search may use, and how much of it is left."""

import math
import time
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pyfastsub._runtime.executors import AnyJob, Parts, Turn, run_in_step, run_on_executor
from pyfastsub._runtime.parameters import is_number, requiring
from pyfastsub._runtime.progress import Progress
from pyfastsub._runtime.threads import check_abandoned, resolve_n_jobs

TimeLimit = float | Literal["auto"] | None

# The core counts work in subsets scored by its fastest kernel, and everything else as it compares.
_WORK_PER_SECOND = 5e9
_AUTOMATIC_WORK = 30 * _WORK_PER_SECOND
# However short the time limit, the greedy start may take this long, so that there are models.
_SECONDS_TO_START = 0.25

check_time_limit = requiring(
    lambda limit: limit >= 0 if is_number(limit) else limit is None or str(limit) == "auto",
    "'auto', None or a number of seconds",
)


@dataclass
class Allowance:
    """Threads or an executor, until a `deadline` on the monotonic clock or for some `work`."""

    bar: Progress
    n_jobs: int | None = None
    executor: Any = None
    deadline: float = math.inf
    work: float = math.inf
    n_searches: int = 1  # that have shared out the limit
    spent: float = field(default=0.0, init=False)
    _rate: float = field(default=_WORK_PER_SECOND, init=False)

    @classmethod
    def of(
        cls, limit: TimeLimit, bar: Progress, n_jobs: int | None, executor: Any, n_searches: int = 1
    ) -> Self:
        """One search's part of an estimator's `time_limit`, from now on."""
        if limit == "auto":
            return cls(bar, n_jobs, executor, math.inf, _AUTOMATIC_WORK / n_searches, n_searches)
        seconds = math.inf if limit is None else limit / n_searches
        return cls(bar, n_jobs, executor, time.monotonic() + seconds, math.inf, n_searches)

    @property
    def is_unlimited(self) -> bool:
        return self.deadline == self.work == math.inf

    @property
    def is_repeatable(self) -> bool:
        """Whether it runs out at the same point on every run."""
        return self.work < math.inf

    @property
    def reach(self) -> float:
        """How many times more work than one machine's is worth attempting."""
        return 1 if self.executor is None else 1024

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    @property
    def work_left(self) -> float:
        """Before a deadline, an estimate."""
        return min(self.work - self.spent, self.seconds_left * self._rate)

    def for_start(self) -> tuple[float, float]:
        """The work and the seconds that the greedy start may take."""
        return self.work / 4, max(self.seconds_left / 2, _SECONDS_TO_START / self.n_searches)

    def set_aside(self, share: float, most_work: float = math.inf) -> Self:
        """A share of what is left. Its work counts as spent here, used or not."""
        if self.is_unlimited:
            return self
        work = min(share * (self.work - self.spent), most_work)
        self.spent += work if work < math.inf else 0
        deadline = time.monotonic() + share * self.seconds_left
        return type(self)(self.bar, self.n_jobs, self.executor, deadline, work, self.n_searches)

    def run(
        self, job: AnyJob, parts: Parts, work: float = math.inf, *, repeatably: bool = False
    ) -> tuple[AnyJob, Parts]:
        """Returns the job with its findings, and the parts that are left after this much work."""

        def listener(share_left: float) -> None:
            check_abandoned()
            self.bar.report(1 - share_left)

        work, started = min(work, self.work - self.spent), time.monotonic()
        if repeatably:
            job, parts, done = run_in_step(job, parts, self.executor, self.n_jobs, work)
            listener(self.work_left / self.work)
        elif self.executor is not None:
            where = self.executor, self.n_jobs, lambda: self.seconds_left
            job, parts, done = run_on_executor(job, parts, *where, work, listener)
        else:
            turn = Turn(resolve_n_jobs(self.n_jobs), self.seconds_left, work)
            parts, findings, done = job.work(parts, turn, listener)
            job = job.including(findings)
        self.spent += done
        self._rate = (done + 1e-3 * self._rate) / (time.monotonic() - started + 1e-3)
        return job, parts
