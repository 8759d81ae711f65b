"""Runs a job's parts as tasks: as fast as an executor's workers take them, or in step."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from pyfastsub._core import Subproblem
from pyfastsub._runtime.parameters import reject
from pyfastsub._runtime.threads import keep_alive, resolve_n_jobs, thread_map
from pyfastsub._runtime.types import Listener

Parts = list[Subproblem]

# What one task costs a cluster's scheduler, which handles them one at a time.
_SECONDS_PER_TASK = 0.006
# Several times what a task spends on factorisations before it can search.
_SECONDS_PER_CUBED_SIZE = 1e-8
_SHORTEST_TASK = 0.03
_USUAL_TASK = 0.4
_LONGEST_TASK = 15  # Ctrl-C waits for the tasks in flight
_POLL_SECONDS = 0.05

# In step, neither the number of tasks nor their work may depend on the number of workers.
_TASKS_PER_STEP = 16
_LEAST_WORK_PER_TASK = 5e7
_MOST_WORK_PER_TASK = 2e9


class Turn(NamedTuple):
    """A spell of work, which ends at whichever limit comes first."""

    n_threads: int
    seconds: float
    work: float


class Job(Protocol):
    """A picklable, unchanging description of the work, with what has been found so far."""

    def work(self, parts: Parts, turn: Turn, listener: Listener) -> tuple[Parts, Any, float]:
        """Returns the parts that are left, the findings, and the work that was done."""

    def including(self, findings: Any) -> Self: ...


AnyJob = TypeVar("AnyJob", bound=Job)


def check_executor(name: str, executor: Any) -> None:
    if not (isinstance(executor, Executor) or _is_dask_client(executor)):
        reject(name, executor, "None, a concurrent.futures.Executor or a Dask client")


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
        hands = _deal(self.waiting, 2 * self._n_workers - n_running)
        if hands:
            self.waiting = []
        n_busy = n_running + len(hands)
        seconds = max(_SHORTEST_TASK, _SECONDS_PER_TASK * n_busy)  # what the scheduler can serve
        # While workers are idle, short tasks split the tree sooner. Otherwise long ones waste less.
        if n_busy >= 2 * self._n_workers:
            seconds = min(max(4 * seconds, _USUAL_TASK), _LONGEST_TASK)
        return hands, max(seconds, self._worth_setting_up)


def run_on_executor(
    job: AnyJob,
    parts: Parts,
    executor: Any,
    n_jobs: int | None,
    seconds_left: Callable[[], float],
    work: float,
    listener: Listener,
) -> tuple[AnyJob, Parts, float]:
    """Findings count only once a task has returned, so a lost or repeated task does no harm."""
    n_workers = resolve_n_jobs(n_jobs)
    if _is_dask_client(executor):
        n_workers = max(sum(executor.nthreads().values()), n_workers)
    elif n_jobs is None:
        n_workers = getattr(executor, "_max_workers", n_workers)
    executor = _standard(executor)
    dealer, longest, done = Dealer(parts, n_workers), 0.0, 0.0
    running: dict[Future[tuple[Parts, Any, float]], Parts] = {}

    def collect(finished: set[Future[tuple[Parts, Any, float]]]) -> None:
        nonlocal job, done
        for task in finished:
            left, findings, spent = task.result()
            job, done = job.including(findings), done + spent
            dealer.waiting += left
            del running[task]

    def unfinished() -> Parts:
        return dealer.waiting + [part for hand in running.values() for part in hand]

    try:
        while (running or dealer.waiting) and seconds_left() > 0 and done < work:
            hands, seconds = dealer.deal(len(running))
            longest = max(longest, seconds)
            for hand in hands:
                turn = Turn(1, min(seconds, seconds_left()), work - done)
                running[executor.submit(_task, (job, hand, turn))] = hand
            collect(wait(running, _POLL_SECONDS, FIRST_COMPLETED).done)
            listener(sum(part.share for part in unfinished()))
    finally:
        # A started task cannot be stopped from here, but soon stops itself.
        finished, stuck = wait(running, timeout=1 + 3 * longest)
        for task in stuck:
            task.cancel()
    collect(finished)
    return job, unfinished(), done


def run_in_step(
    job: AnyJob, parts: Parts, executor: Any, n_jobs: int | None, work: float
) -> tuple[AnyJob, Parts, float]:
    """Do about this much work, and end in the same state whoever does it.

    Each step deals the parts into tasks that run on one thread for a set amount of work and do not
    hear from each other. Their findings are merged, in order, before the next step.
    """
    done = 0.0
    while parts and done < work:
        hands = _deal(parts, _TASKS_PER_STEP)
        each = min(done / 8, (work - done) / len(hands), _MOST_WORK_PER_TASK)
        turn = Turn(1, float("inf"), max(each, _LEAST_WORK_PER_TASK))
        tasks = [(job, hand, turn) for hand in hands]
        parts = []
        for left, findings, spent in map_tasks(_task, tasks, executor, n_jobs):
            job, done = job.including(findings), done + spent
            parts += left
    return job, parts, done


def map_tasks(
    function: Callable[[Any], Any], tasks: Sequence[Any], executor: Any, n_jobs: int | None
) -> Iterator[Any]:
    """The results in order, from the executor if there is one and else from threads."""
    if executor is None:
        return thread_map(function, tasks, resolve_n_jobs(n_jobs), at_once=True)
    results: Iterator[Any] = _standard(executor).map(function, tasks)
    return results


def _deal(parts: Parts, n_hands: int) -> list[Parts]:
    # A task works from the end of its list. Small parts first keeps the lists short.
    parts = sorted(parts, key=lambda part: -part.share)
    return [parts[first::n_hands] for first in range(min(n_hands, len(parts)))]


def _is_dask_client(executor: Any) -> bool:
    return hasattr(executor, "get_executor") and hasattr(executor, "nthreads")


def _standard(executor: Any) -> Any:
    return executor.get_executor(pure=False) if _is_dask_client(executor) else executor


def _task(task: tuple[Job, Parts, Turn]) -> tuple[Parts, Any, float]:
    job, parts, turn = task
    return job.work(parts, turn, keep_alive)
