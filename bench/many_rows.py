"""Fit rows that are generated lazily and never held together, and report time and peak memory.

python bench/many_rows.py [--rows 100000000] [--columns 30] [--threads 2]
"""

import argparse
import resource
import sys
import time

import dask
import dask.array as da
import numpy as np

import pyfastsub

PARTITION_ROWS = 250_000


def generate(n_rows: int, coef: np.ndarray, seed: int) -> tuple[da.Array, da.Array]:
    rng = da.random.default_rng(seed)
    X = rng.standard_normal((n_rows, len(coef)), chunks=(PARTITION_ROWS, -1))
    signal = X.map_blocks(np.dot, coef, drop_axis=1, dtype=np.float64)
    return X, signal + rng.standard_normal(n_rows, chunks=PARTITION_ROWS)


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--columns", type=int, default=30)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--estimator", default="BestSubset", help="Lasso cross-validates")
    options = parser.parse_args()
    coef = (np.arange(options.columns) % 3 == 0) * 1.0

    print(f"{'rows':>13} {'seconds':>8} {'ns a row':>9} {'peak MB':>8} {'coef error':>11}")
    # Threads share this process, so its peak memory is that of the whole job.
    with dask.config.set(scheduler="threads", num_workers=options.threads):
        for n_rows in (options.rows // 100, options.rows // 10, options.rows):
            X, y = generate(n_rows, coef, options.seed)
            start = time.perf_counter()
            model = getattr(pyfastsub, options.estimator)().fit(X, y)
            seconds = time.perf_counter() - start
            print(
                f"{n_rows:13,} {seconds:8.2f} {seconds / n_rows * 1e9:9.0f} "
                f"{peak_megabytes():8.0f} {np.abs(model.coef_ - coef).max():11.1e}"
            )


if __name__ == "__main__":
    main()
