"""Runs a search over sub-problems, on this machine's threads or on an executor's workers."""

import math
import time
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

from pyfastsub._core import Subproblem
from pyfastsub._types import Listener
from pyfastsub.parallel import check_abandoned, resolve_n_jobs
from pyfastsub.parameters import reject
from pyfastsub.progress import Progress, ProgressOption

Parts = list[Subproblem]

# What one task costs a cluster's scheduler, which handles them one at a time.
_SECONDS_PER_TASK = 0.006
# Several times what a task spends on factorisations before it can search.
_SECONDS_PER_CUBED_SIZE = 1e-8
_SHORTEST_TASK = 0.03
_USUAL_TASK = 0.4
_LONGEST_TASK = 15  # Ctrl-C waits for the tasks in flight
_POLL_SECONDS = 0.05


class Job(Protocol):
    """A picklable, unchanging description of the work, with what has been found so far."""

    def work(
        self, parts: Parts, n_threads: int, seconds: float, listener: Listener
    ) -> tuple[Parts, Any]:
        """Work for about this long. Returns the parts that are left, and the findings."""

    def including(self, findings: Any) -> Self: ...


AnyJob = TypeVar("AnyJob", bound=Job)


@dataclass(frozen=True)
class Resources:
    """Where a job runs, and until when on the monotonic clock."""

    n_jobs: int | None = None
    executor: Any = None
    deadline: float = math.inf
    progress: ProgressOption = False
    n_searches: int = 1  # that have shared out the time limit

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    @property
    def reach(self) -> float:
        """How many times more work than one machine's is worth attempting."""
        return 1 if self.executor is None else 1024


def check_executor(executor: Any) -> None:
    if not (executor is None or isinstance(executor, Executor) or _is_dask_client(executor)):
        reject("executor", executor, "None, a concurrent.futures.Executor or a Dask client")


def run(job: AnyJob, parts: Parts, resources: Resources, label: str) -> tuple[AnyJob, Parts]:
    """Returns the job with all its findings, and the parts that there was no time for."""
    with Progress(resources.progress, label) as bar:

        def listener(share_left: float) -> None:
            check_abandoned()
            bar.report(1 - share_left)

        if resources.executor is not None:
            return _run_on_executor(job, parts, resources, listener)
        n_threads = resolve_n_jobs(resources.n_jobs)
        parts, findings = job.work(parts, n_threads, resources.seconds_left, listener)
        return job.including(findings), parts


class Dealer:
    """Deals parts into tasks. Subtrees differ in cost by orders of magnitude, so a task runs for a
    bounded time and returns what it has left."""

    def __init__(self, parts: Parts, n_workers: int) -> None:
        self.waiting = parts
        self._n_workers = n_workers
        self._worth_setting_up = _SECONDS_PER_CUBED_SIZE * len(parts[0].lower) ** 3

    def deal(self, n_running: int) -> tuple[list[Parts], float]:
        """The parts of each task to start now, and how many seconds each may run."""
        # Each worker has a second task queued, so that it never waits for a message.
        n_tasks = min(2 * self._n_workers - n_running, len(self.waiting))
        # A task works from the end of its list. Small parts first keeps the lists short.
        self.waiting.sort(key=lambda part: -part.share)
        hands = [self.waiting[first::n_tasks] for first in range(n_tasks)]
        if hands:
            self.waiting = []
        n_busy = n_running + n_tasks
        seconds = max(_SHORTEST_TASK, _SECONDS_PER_TASK * n_busy)  # what the scheduler can serve
        # While workers are idle, short tasks split the tree sooner. Otherwise long ones waste less.
        if n_busy >= 2 * self._n_workers:
            seconds = min(max(4 * seconds, _USUAL_TASK), _LONGEST_TASK)
        return hands, max(seconds, self._worth_setting_up)


def _is_dask_client(executor: Any) -> bool:
    return hasattr(executor, "get_executor") and hasattr(executor, "nthreads")


def _task(job: Job, parts: Parts, seconds: float) -> tuple[Parts, Any]:
    return job.work(parts, 1, seconds, lambda _share_left: None)


def _run_on_executor(
    job: AnyJob, parts: Parts, resources: Resources, listener: Listener
) -> tuple[AnyJob, Parts]:
    """Findings count only once a task has returned, so a lost or repeated task does no harm."""
    executor, n_workers = resources.executor, resolve_n_jobs(resources.n_jobs)
    if _is_dask_client(executor):
        n_workers = max(sum(executor.nthreads().values()), n_workers)
        executor = executor.get_executor(pure=False)
    elif resources.n_jobs is None:
        n_workers = getattr(executor, "_max_workers", n_workers)

    dealer, longest = Dealer(parts, n_workers), 0.0
    running: dict[Future[tuple[Parts, Any]], Parts] = {}

    def collect(finished: set[Future[tuple[Parts, Any]]]) -> None:
        nonlocal job
        for task in finished:
            left, findings = task.result()
            job = job.including(findings)
            dealer.waiting += left
            del running[task]

    def unfinished() -> Parts:
        return dealer.waiting + [part for hand in running.values() for part in hand]

    try:
        while (running or dealer.waiting) and resources.seconds_left > 0:
            hands, seconds = dealer.deal(len(running))
            longest = max(longest, seconds)
            for hand in hands:
                task = executor.submit(_task, job, hand, min(seconds, resources.seconds_left))
                running[task] = hand
            collect(wait(running, _POLL_SECONDS, FIRST_COMPLETED).done)
            listener(sum(part.share for part in unfinished()))
    finally:
        # A started task cannot be stopped from here, but soon stops itself.
        finished, stuck = wait(running, timeout=1 + 3 * longest)
        for task in stuck:
            task.cancel()
    collect(finished)
    return job, unfinished()
