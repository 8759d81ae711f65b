"""A hard search on one and on two Dask workers, and a projection to many.

The projection runs the library's own dealer on a simulated clock. Each task really runs, and its
recorded time is charged to a simulated worker; the scheduler takes 6 ms a task, one at a time. To
stand for an hour-long search, a shorter one is run with every duration shrunk in proportion, which
overstates the cost of starting a task. The local search, which runs in the client for a fraction of
a second, is not charged.
"""

import argparse
import heapq
import itertools
import sys
import time
from collections import deque
from concurrent.futures import Executor
from typing import Any
from unittest.mock import patch

from distributed import Client, LocalCluster
from problems import FAMILIES, Problem, make

from pyfastsub import BestSubset
from pyfastsub._runtime.executors import Dealer, Job, Parts, Turn

SCHEDULER_SECONDS = 0.006
HOUR = 3600
SHORTEST_PROJECTED = 1  # seconds: in a shorter search the shrunk tasks would do nothing but start


def fit(problem: Problem, **options: Any) -> tuple[float, list[tuple[str, ...]]]:
    start = time.perf_counter()
    path = BestSubset(all_sizes=True, time_limit=None, n_jobs=1, **options).fit(*problem).path_
    return time.perf_counter() - start, list(path.terms)


class SimulatedCluster(Executor):
    """One second here stands for `stretch` seconds."""

    def __init__(self, n_workers: int, stretch: float) -> None:
        self.n_workers, self.stretch, self.now = n_workers, stretch, 0.0

    def run(self, job: Job, parts: Parts, *arguments: Any) -> tuple[Job, Parts, float]:
        """Stands in for `run_on_executor`."""
        *_, work, listener = arguments
        work, done = work / self.stretch, 0.0
        dealer, tie_breaker = Dealer(parts, self.n_workers), itertools.count()
        queued: deque[tuple[float, Job, Parts, float]] = deque()
        running: list[tuple[float, int, Parts, Any, float]] = []
        scheduler_free = 0.0
        while queued or running or (dealer.waiting and done < work):
            hands, seconds = dealer.deal(len(queued) + len(running)) if done < work else ([], 0)
            for hand in hands:
                scheduler_free = max(scheduler_free, self.now) + SCHEDULER_SECONDS
                queued.append((scheduler_free, job, hand, seconds))
            while queued and len(running) < self.n_workers:
                ready, snapshot, hand, seconds = queued.popleft()
                start = time.perf_counter()
                result = snapshot.work(hand, Turn(1, seconds / self.stretch, work), listener)
                end = max(ready, self.now) + (time.perf_counter() - start) * self.stretch
                heapq.heappush(running, (end, next(tie_breaker), *result))
            self.now, _, left, findings, spent = heapq.heappop(running)
            job, done = job.including(findings), done + spent
            dealer.waiting += left
        return job, dealer.waiting, done


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=FAMILIES, default="short")
    parser.add_argument("--columns", type=int, default=120)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, nargs="*", default=[1, 2], help="real, in Dask")
    parser.add_argument("--projected", type=int, nargs="*", default=[64, 1024])
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    problem = make(options.family, options.columns, options.seed)

    alone, answer = fit(problem)
    print(f"one thread, no executor: {alone:.1f} s")
    seconds = {}
    for n_workers in options.workers:
        cluster = LocalCluster(
            n_workers=n_workers, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        )
        with cluster, Client(cluster) as client:
            fit(make("half", 40), executor=client)  # The workers import the library.
            seconds[n_workers], found = fit(problem, executor=client)
        verdict = "agrees" if found == answer else "DISAGREES"
        speedup = seconds[options.workers[0]] / seconds[n_workers]
        print(f"{n_workers} Dask workers: {seconds[n_workers]:.1f} s, {speedup:.2f}x, {verdict}")

    if options.projected and alone < SHORTEST_PROJECTED:
        sys.exit("This search is too short to project from. Raise --columns.")
    for n_workers in options.projected:
        simulated = SimulatedCluster(n_workers, HOUR / alone)
        with patch("pyfastsub._runtime.allowance.run_on_executor", simulated.run):
            verdict = "agrees" if fit(problem, executor=simulated)[1] == answer else "DISAGREES"
        efficiency = HOUR / (n_workers * simulated.now)
        print(
            f"projection, an hour of work on {n_workers} workers: {simulated.now:.0f} s, "
            f"efficiency {efficiency:.0%}, {verdict}"
        )


if __name__ == "__main__":
    main()
