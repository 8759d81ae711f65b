"""Best subset on the public tables of real_problems.py, and on full sets of dummies."""

import argparse
import time
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from statistics import median_low
from typing import Any

import numpy as np
from harness import ABESS, LMSUBSETS, RELEASE, Bench, Peer
from peers.serve import penalised_rss
from problems import Problem, full_dummies
from real_problems import TABLES, draw, whole
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from pyfastsub import BestSubset

# By seed, a number of columns on which 0.1.0 needs 1 to 10 s. Other seeds get the median.
COLUMNS = {
    "boston": {5: 84, 6: 84, 7: 83},
    "hitters": {5: 70, 6: 72, 7: 68},
    "castle": {5: 100, 6: 104, 7: 102},
    "ames": {5: 165, 6: 165, 7: 170},
    "meats": {5: 52, 6: 54, 7: 50},
}
# The spectra of Kalivas (1997), 60 x 401, are in the R package pls and in no Python package.
GASOLINE = Peer("pls", "pls.R")


class Tables:
    """Each method is one table. `leads` collects the ratios."""

    def __init__(self, bench: Bench, options: argparse.Namespace) -> None:
        self.bench, self.options = bench, options
        self.seeds = range(options.seed, options.seed + options.seeds)
        self.leads: dict[str, list[float]] = defaultdict(list)

    def proof(self) -> None:
        """CPU seconds to prove the BIC optimum of random columns, on one thread."""
        model = BestSubset("bic", all_sizes=False, time_limit=None, n_jobs=1)
        for name in self._chosen(COLUMNS):
            for seed in self.seeds:
                X, y = draw(name, self._columns(name, seed), seed)
                # 0.1.0 can miss the optimum among dependent columns, and lmSelect needs full rank.
                is_dependent = np.linalg.matrix_rank(X - X.mean(axis=0)) < X.shape[1]
                peers = [replace(RELEASE, may_be_worse=is_dependent)]
                if self.options.lmselect and not is_dependent:
                    peers.append(LMSUBSETS)
                label = f"{name} {X.shape[1]}, seed {seed}" + ", dependent" * int(is_dependent)
                ours, answer = partial(model.fit, X, y), partial(penalised_rss, n_rows=len(y))
                ratios = self.bench.race(label, ours, peers, "bic", {"X": X, "y": y}, answer)
                for peer, ratio in ratios.items():
                    for group in "all tables", name:
                        self.leads[f"{group} against {peer}"].append(ratio)

    def reach(self) -> None:
        """The most columns whose BIC optimum is proven within a time_limit, by default 10 s."""
        limit, seed = self._time_limit(10), self.seeds[0]
        for name in self._chosen(COLUMNS):
            start, most, reached = self._columns(name, seed), whole(name)[0].shape[1], None
            step = self.options.step or max(most // 16, 1)
            for p in *range(start, most, step), most:
                problem = draw(name, p, seed)
                seconds, model = self._fit(problem, "bic", all_sizes=False, time_limit=limit)
                print(f"  {name + ' ' + str(p):<20}{seconds:8.2f} s  {_verdict(model)}")
                if not model.optimal_:
                    break
                reached = p
            print(f"{name}, seed {seed}: {reached or f'fewer than {start}'} of {most} columns")

    def whole(self) -> None:
        """Each whole table, by default under the default budget, in wall-clock seconds."""
        print(f"{'table':<14}{'shape':>12}{'seconds':>9}{'size':>6}{'criterion':>17}")
        for name in self._chosen(TABLES):
            X, _ = problem = whole(name)
            limit = self._time_limit("auto")
            seconds, model = self._fit(problem, self.options.criterion, time_limit=limit)
            chosen, shape = model.path_.iloc[model.chosen_row_], f"{len(X)} x {X.shape[1]}"
            print(
                f"{name:<14}{shape:>12}{seconds:9.1f}{chosen['size']:6}{model.criterion_:>7}"
                f"{chosen[model.criterion_]:10.2f}  {_verdict(model)}"
            )

    def incumbents(self) -> None:
        """Every size's RSS after a time_limit on one thread, by default 2 s, beside abess's."""
        model = BestSubset(all_sizes=True, time_limit=self._time_limit(2), n_jobs=1)
        print(
            f"{'table':<14}{'our s':>7}{'its s':>7}{'sizes':>7}{'it wins':>9}{'it loses':>10}"
            f"{'ours over its, at worst':>25}"
        )
        for name in self._chosen([*TABLES, "gasoline"]):
            if (problem := self._gasoline() if name == "gasoline" else whole(name)) is None:
                continue
            with threadpool_limits(1):
                seconds, path = _timed(model, problem), model.path_
            sizes = np.arange(1, path["size"].max() + 1, self.options.step or 1)
            inputs = dict(zip("Xy", problem, strict=True), sizes=sizes)
            if (found := self.bench.run(ABESS, "every_size", inputs)) is None:
                continue
            # Perfect fits differ by rounding alone.
            ours = np.array([path.rss[path["size"] <= size].min() for size in sizes])
            ours, theirs = np.maximum([ours, found[1]], 1e-12 * path.rss[0])
            ratios = ours / theirs
            print(
                f"{name:<14}{seconds:7.1f}{found[0]:7.1f}{len(sizes):7}"
                f"{np.sum(ratios > 1 + 1e-6):9}{np.sum(ratios < 1 - 1e-6):10}"
                f"{ratios.max():13.6f} at size {sizes[ratios.argmax()]}"
            )

    def dummies(self) -> None:
        """CPU seconds by BIC for ten full sets of dummies in 60 columns, and without baselines."""
        print(f"{'':<42}{'full':>9}{'reduced':>9}{'ratio':>8}")
        for all_sizes in False, "auto":
            model = BestSubset("bic", all_sizes=all_sizes, time_limit=self._time_limit(2), n_jobs=1)
            for n_active in 0, 5, 10:
                for seed in self.seeds:
                    with_baselines, without = full_dummies(n_active, seed)
                    reduced = self.bench.time(partial(model.fit, *without))[0]
                    full = self.bench.time(partial(model.fit, *with_baselines))[0]
                    label = f"all_sizes={all_sizes}, {n_active} sets active, seed {seed}"
                    times = f"{full:9.4f}{reduced:9.4f}{full / reduced:7.1f}x"
                    print(f"{label:<42}{times}  {_verdict(model)}")

    def _chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.options.problems]

    def _columns(self, name: str, seed: int) -> int:
        return self.options.columns or COLUMNS[name].get(seed, median_low(COLUMNS[name].values()))

    def _time_limit(self, default: float | str) -> float | str | None:
        return getattr(self.options, "time_limit", default)

    def _fit(self, problem: Problem, criterion: str, **settings: Any) -> tuple[float, BestSubset]:
        model = BestSubset(criterion, n_jobs=self.options.n_jobs, **settings)
        with threadpool_limits(self.options.n_jobs):
            return _timed(model, problem), model

    def _gasoline(self) -> Problem | None:
        if (found := self.bench.run(GASOLINE, "gasoline", {})) is None:
            return None
        table = found[1].reshape(60, -1)
        return table[:, :-1], table[:, -1]


def _timed(model: BestSubset, problem: Problem) -> float:
    start = time.perf_counter()
    model.fit(*problem)
    return time.perf_counter() - start


def _verdict(model: BestSubset) -> str:
    return "proven" if model.optimal_ else f"not proven, gap {model.gap_:.1f}"


def time_limit(text: str) -> float | str | None:
    return {"auto": "auto", "none": None}[text] if text in ("auto", "none") else float(text)


def main() -> None:
    tables, problems = (
        [name for name in vars(Tables) if not name.startswith("_")],
        [*TABLES, "gasoline"],
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--problems", nargs="+", choices=problems, default=problems)
    parser.add_argument("--seeds", type=int, default=3, help="proof, dummies: how many")
    parser.add_argument("--columns", type=int, help="proof: how many; reach: the first rung")
    parser.add_argument("--step", type=int, help="reach: between rungs; incumbents: between sizes")
    parser.add_argument("--n-jobs", type=int, default=1, help="reach, whole")
    parser.add_argument("--criterion", default="auto", help="whole")
    parser.add_argument("--lmselect", action="store_true", help="proof: race it too")
    parser.add_argument(
        "--time-limit",
        type=time_limit,
        default=argparse.SUPPRESS,
        help="all but proof: seconds, auto or none, in place of the table's own",
    )
    parser.set_defaults(seed=5)
    bench, options = Bench.from_command_line(parser)
    warnings.simplefilter("ignore", ConvergenceWarning)  # The tables say what is proven.
    runner = Tables(bench, options)
    for name in options.tables:
        table = getattr(runner, name)
        print(f"\n{name}: {table.__doc__}")
        table()
    bench.finish(runner.leads)


if __name__ == "__main__":
    main()
