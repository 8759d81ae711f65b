"""A hard search on one and on two Dask workers, and a projection to many.

The projection runs the library's own dealer on a simulated clock. Each task really runs, and its
recorded time is charged to a simulated worker; the scheduler takes 6 ms a task, one at a time. To
stand for an hour-long search, a shorter one is run with every duration shrunk in proportion, which
overstates the cost of starting a task.
"""

import argparse
import heapq
import itertools
import time
from collections import deque
from typing import Any
from unittest.mock import patch

from distributed import Client, LocalCluster
from problems import FAMILIES, Problem, make

from pyfastsub import BestSubset, jobs

SCHEDULER_SECONDS = 0.006
HOUR = 3600


def fit(problem: Problem, **options: Any) -> tuple[float, list[tuple[str, ...]]]:
    start = time.perf_counter()
    path = BestSubset(all_sizes=True, n_jobs=1, **options).fit(*problem).path_
    return time.perf_counter() - start, list(path.terms)


class SimulatedCluster:
    """One second here stands for `stretch` seconds."""

    def __init__(self, n_workers: int, stretch: float) -> None:
        self.n_workers, self.stretch, self.now = n_workers, stretch, 0.0

    def run(self, job: Any, parts: jobs.Parts, *_: Any) -> tuple[Any, jobs.Parts]:
        dealer, tie_breaker = jobs.Dealer(parts, self.n_workers), itertools.count()
        queued: deque[tuple[float, Any, jobs.Parts, float]] = deque()
        running: list[tuple[float, int, jobs.Parts, Any]] = []
        scheduler_free = 0.0
        while dealer.waiting or queued or running:
            hands, seconds = dealer.deal(len(queued) + len(running))
            for hand in hands:
                scheduler_free = max(scheduler_free, self.now) + SCHEDULER_SECONDS
                queued.append((scheduler_free, job, hand, seconds))
            while queued and len(running) < self.n_workers:
                ready, snapshot, hand, seconds = queued.popleft()
                start = time.perf_counter()
                left, findings = snapshot.work(hand, 1, seconds / self.stretch, lambda _: None)
                end = max(ready, self.now) + (time.perf_counter() - start) * self.stretch
                heapq.heappush(running, (end, next(tie_breaker), left, findings))
            self.now, _, left, findings = heapq.heappop(running)
            job = job.including(findings)
            dealer.waiting += left
        return job, []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=FAMILIES, default="short")
    parser.add_argument("--columns", type=int, default=120)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, nargs="*", default=[1, 2], help="real, in Dask")
    parser.add_argument("--projected", type=int, nargs="*", default=[64, 1024])
    options = parser.parse_args()
    problem = make(options.family, options.columns, options.seed)

    alone, answer = fit(problem)
    print(f"one thread, no executor: {alone:.1f} s", flush=True)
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

    for n_workers in options.projected:
        simulated = SimulatedCluster(n_workers, HOUR / alone)
        with patch("pyfastsub.solvers.best_subset.run", simulated.run):
            verdict = "agrees" if fit(problem)[1] == answer else "DISAGREES"
        efficiency = HOUR / (n_workers * simulated.now)
        print(
            f"projection, an hour of work on {n_workers} workers: {simulated.now:.0f} s, "
            f"efficiency {efficiency:.0%}, {verdict}"
        )


if __name__ == "__main__":
    main()
