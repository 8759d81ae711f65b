"""Best subset and stepwise selection against their peers, on one thread, through `fit`.

The answer compared is the RSS at each size, or exp(BIC / n) of the model which BIC chooses.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from harness import ABESS, LMSUBSETS, RELEASE, Bench, Peer
from models import SHAPES
from peers.serve import penalised_rss
from problems import FAMILIES, Problem, diabetes, make

from pyfastsub import BackwardStepwise, BestSubset, ForwardStepwise

LEAPS = Peer("leaps", "leaps.R", 1e-8)
CYTHON = Peer("Cython loop", "cython_loop.py")


class Races:
    """Each method is one table. `leads` collects the ratios."""

    def __init__(self, bench: Bench, options: argparse.Namespace) -> None:
        self.bench, self.seeds = bench, range(options.seed, options.seed + options.seeds)
        self.columns, self.families, self.shapes = options.columns, options.families, options.shapes
        self.leads: dict[str, list[float]] = defaultdict(list)

    def small(self) -> None:
        """Sizes that every peer can finish."""
        for name, problem in self._problems(FAMILIES, [30]):
            rss = self._race(name, BestSubset(all_sizes=True), problem, [LMSUBSETS, LEAPS, RELEASE])
            inputs = dict(zip("Xy", problem, strict=True), sizes=np.arange(len(rss)) + 1)
            if found := self.bench.run(ABESS, "every_size", inputs):
                misses = np.count_nonzero(found[1] > rss * (1 + 1e-6))
                print(f"  {'abess':<34}{found[0]:10.5f} s  misses {misses} of {len(rss)} sizes")

    def every_size(self) -> None:
        for name, problem in self._problems(FAMILIES, [50, 60]):
            self._race(name, BestSubset(all_sizes=True), problem, [LMSUBSETS, RELEASE])

    def collinear(self) -> None:
        for p in self.columns or [50]:
            self._race(
                (f"diabetes {p}",), BestSubset(all_sizes=True), diabetes(p), [LMSUBSETS, RELEASE]
            )

    def bic(self) -> None:
        """The choice alone. In the family "half" it is clear-cut."""
        for name, problem in self._problems(["half", "noise", "ar"], [80]):
            model = BestSubset("bic", all_sizes=False)
            label, answer = (
                (f"BIC, {name[0]}", *name[1:]),
                partial(penalised_rss, n_rows=len(problem[1])),
            )
            self._race(label, model, problem, [LMSUBSETS, RELEASE], "bic", answer)

    def enumeration(self) -> None:
        for name, problem in self._problems(["ar"], [24]):
            model = BestSubset(method="exhaustive")
            peers = [CYTHON, replace(RELEASE, task="enumeration")]
            self._race((f"all subsets, {name[0]}", *name[1:]), model, problem, peers)

    def wide(self) -> None:
        problem = make("ar", 1000, self.seeds[0], n=100)
        peers = [LEAPS, replace(RELEASE, task="small_sizes")]
        self._race(("100 x 1000, up to size 3",), BestSubset(max_size=3), problem, peers, largest=3)

    def stepwise(self) -> None:
        peers = [LEAPS, RELEASE]
        for n, p in map(SHAPES.get, self.shapes):
            problem = make("ar", p, self.seeds[0], n)
            for task, model in {
                "forward": ForwardStepwise(),
                "backward": BackwardStepwise(),
            }.items():
                if p < n:
                    self._race((task, f"{n} x {p}"), model, problem, peers, task)
                elif task == "forward":
                    model.max_size = n // 2  # Beyond, the RSS is lost in rounding error.
                    self._race((task, f"{n} x {p}"), model, problem, peers, task, largest=n // 2)

    def _problems(
        self, families: Sequence[str], columns: list[int]
    ) -> Iterator[tuple[tuple[str, ...], Problem]]:
        for p in self.columns or columns:
            for seed in self.seeds:
                for family in self.families or families:
                    yield (f"p = {p}", family, f"seed {seed}"), make(family, p, seed)

    def _race(
        self,
        name: tuple[str, ...],
        model: Any,
        problem: Problem,
        peers: list[Peer],
        task: str = "every_size",
        answer: Callable[[Any], Any] = lambda model: model.path_.rss.to_numpy()[1:],
        **inputs: Any,
    ) -> Any:
        """The first one and the first two parts of `name` each collect a mean."""
        model.set_params(n_jobs=1)
        if isinstance(model, BestSubset):
            model.set_params(time_limit=None)
        inputs |= dict(zip("Xy", problem, strict=True))
        ratios = self.bench.race(
            ", ".join(name), lambda: model.fit(*problem), peers, task, inputs, answer
        )
        for peer, ratio in ratios.items():
            for group in dict.fromkeys([name[:1], name[:2]]):
                self.leads[f"{', '.join(group)} against {peer}"].append(ratio)
        return answer(model)


def main() -> None:
    tables = [name for name in vars(Races) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--seeds", type=int, default=1, help="how many, from --seed on")
    parser.add_argument("--columns", type=int, nargs="+", help="in place of each table's own")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, help="likewise")
    parser.add_argument(
        "--shapes", nargs="+", choices=SHAPES, default=list(SHAPES), help="for stepwise"
    )
    bench, options = Bench.from_command_line(parser)
    races = Races(bench, options)
    for table in options.tables:
        getattr(races, table)()
    bench.finish(races.leads)


if __name__ == "__main__":
    main()
