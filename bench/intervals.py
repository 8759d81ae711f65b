"""Intervals after selection: their coverage by simulation, and the time for PoSI's constant."""

import argparse
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import Bench, Peer
from problems import make
from sklearn.base import clone

from pyfastsub import OLS, BestSubset, ForwardStepwise, Lasso, valid_intervals

# Each side's Monte Carlo error is about 0.4%.
POSI = Peer("PoSI", "posi.R", rtol=0.03)
N_ROWS, N_COLUMNS = 100, 10
SIGNALS = {"none": 0.0, "weak": 0.15, "strong": 1.0}
SELECTORS = {
    "BestSubset()": BestSubset(),
    "ForwardStepwise('aic')": ForwardStepwise("aic"),
    "Lasso(0.1)": Lasso(0.1),
}


def covers(limits: pd.DataFrame, X: pd.DataFrame, mean: Any) -> Any:
    """Whether each interval holds its coefficient in the mean's projection on those columns."""
    columns = np.column_stack([np.ones(len(X)), X[limits.index]])
    targets = np.linalg.lstsq(columns, mean)[0][1:]
    return (limits["lower"].to_numpy() <= targets) & (targets <= limits["upper"].to_numpy())


def one_run(selector: Any, X: pd.DataFrame, mean: Any, rng: Any) -> list[dict[str, Any]]:
    y, selector = mean + rng.standard_normal(len(X)), clone(selector).set_params(n_jobs=1)
    posi = valid_intervals(selector, X, y, random_state=rng)
    split = valid_intervals(selector, X, y, "split", random_state=rng)
    classical = OLS().fit(X[posi.index], y).conf_int()[1:] if len(posi) else posi
    found = {"classical": classical, "posi": posi, "split": split}
    rows = []
    for method, limits in found.items():
        used = limits.attrs.get("test_rows", slice(None))
        is_covered = covers(limits, X.iloc[used], mean[used])
        width = np.sum(limits["upper"].to_numpy() - limits["lower"].to_numpy())
        counts = {"shown": len(limits), "covered": is_covered.sum(), "all": is_covered.all()}
        rows.append({"method": method, "width": width, **counts})
    return rows


def coverage(n_runs: int, seed: int) -> None:
    """PoSI promises 95% for "all", and splitting promises it for "each"."""
    print(
        f"95% intervals, {n_runs} runs, {N_ROWS} rows, {N_COLUMNS} columns of correlation 0.5^lag"
    )
    print("all: runs in which every interval covers; each: intervals that cover; mean width")
    print(f"A share of the runs near 95% has a standard error of {(0.0475 / n_runs) ** 0.5:.1%}.")
    rng, lags = np.random.default_rng(seed), np.arange(N_COLUMNS)
    correlation = 0.5 ** np.abs(lags - lags[:, None])
    values = rng.standard_normal((N_ROWS, N_COLUMNS)) @ np.linalg.cholesky(correlation).T
    X = pd.DataFrame(values).add_prefix("x")
    for name, selector in SELECTORS.items():
        for signal, slope in SIGNALS.items():
            mean = slope * values[:, ::3].sum(axis=1)
            runs = [row for _ in range(n_runs) for row in one_run(selector, X, mean, rng)]
            cells = [
                f"{method} {sums['all'] / n_runs:6.1%} {sums.covered / sums.shown:6.1%} "
                f"{sums.width / sums.shown:.2f}"
                for method, sums in pd.DataFrame(runs).groupby("method").sum().iterrows()
            ]
            print(f"{name:<24}{signal:<8}" + "   ".join(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="for coverage; 0 skips it")
    parser.add_argument("--columns", type=int, nargs="*", default=[15, 20, 25])
    bench, options = Bench.from_command_line(parser)
    if options.runs:
        coverage(options.runs, options.seed)
    ratios = []
    for p in options.columns:
        X, y = make("ar", p, options.seed)
        ours = partial(valid_intervals, BestSubset(n_jobs=1), X, y)
        peers = [POSI] if p <= 15 else []
        label = f"1,000 draws, {p} columns"
        found = bench.race(
            label, ours, peers, "constant", {"X": X}, lambda t: [t.attrs["constant"]]
        )
        ratios += found.values()
    bench.finish({"Against PoSI": ratios})


if __name__ == "__main__":
    main()
