"""Draws the time for the best subset of every size against the number of columns."""

import argparse
import subprocess
from functools import partial

from harness import LMSUBSETS, Bench
from matplotlib.figure import Figure
from problems import FAMILIES, make
from subsets import CYTHON, LEAPS

from pyfastsub import BestSubset

COLUMNS = range(20, 121, 5)
COLOURS = ["#D55E00", "#0072B2", "#009E73", "#666666"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=FAMILIES, default="ar")
    parser.add_argument("--columns", type=int, nargs="+", default=COLUMNS)
    parser.add_argument("--output", default="docs/images/growth.png")
    bench, options = Bench.from_command_line(parser)
    problems = {p: make(options.family, p, options.seed) for p in options.columns}
    model = BestSubset(all_sizes=True, time_limit=None, n_jobs=1)
    ours = {p: bench.time(partial(model.fit, *data))[0] for p, data in problems.items()}
    times = {"pyfastsub": ours}
    for peer in LMSUBSETS, LEAPS, CYTHON:
        for p, (X, y) in problems.items():
            try:
                result = bench.run(peer, "every_size", {"X": X, "y": y})
            except subprocess.TimeoutExpired:
                break
            if result is not None:
                times.setdefault(peer.name, {})[p] = result[0]

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    ax = figure.subplots()
    for (name, curve), colour, marker in zip(times.items(), COLOURS, "os^D", strict=False):
        print(name, {p: float(f"{seconds:.3g}") for p, seconds in curve.items()})
        ax.plot(list(curve), list(curve.values()), marker=marker, ms=4, color=colour, label=name)
    ax.set(xlabel="Columns", ylabel="Seconds on one thread", yscale="log")
    ax.set_title(f"The best subset of every size, family {options.family!r}", loc="left")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="lower right")
    figure.savefig(options.output, dpi=100)
    bench.finish({})


if __name__ == "__main__":
    main()
