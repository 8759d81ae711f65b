"""The best logistic and Poisson subsets: beside BranchGLM, and where it cannot follow.

Times are CPU seconds on one thread.
"""

import argparse
import warnings
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
from harness import Bench, Peer
from problems import FAMILIES, make_glm
from sklearn.exceptions import ConvergenceWarning

from pyfastsub import BestSubset, SeparationWarning

BRANCHGLM = Peer("BranchGLM", "branchglm.R", 1e-5)
RESPONSES = ("binomial", "poisson")


def fit(response: str, X: Any, y: Any, **options: Any) -> BestSubset:
    return BestSubset("bic", family=response, n_jobs=1, progress=False, **options).fit(X, y)


def least_bic(model: BestSubset) -> list[float]:
    return [model.path_.bic[model.chosen_row_]]


def report(bench: Bench, label: str, response: str, X: Any, y: Any, **options: Any) -> bool:
    """Returns whether all that was asked for is proven."""
    seconds, model = bench.time(partial(fit, response, X, y, **options))
    n_open = (~model.path_.optimal).sum() if options.get("all_sizes") else 0
    verdict = f"{n_open} sizes are not proven" if n_open else "proven"
    verdict = verdict if model.optimal_ else f"not proven: gap {model.gap_:.3g}"
    print(f"{label:<36}{seconds:10.5f} s  {len(model.selected_):3} terms, {verdict}")
    return verdict == "proven"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables = ["race", "reach", "every_size", "rows"]
    parser.add_argument("--tables", nargs="*", choices=tables, default=tables)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--time-limit", type=float, default=30, help="for each of our searches")
    parser.add_argument("--spam", metavar="CSV", help="kernlab's spam, from write.csv in R")
    bench, options = Bench.from_command_line(parser)
    for category in ConvergenceWarning, SeparationWarning:
        warnings.simplefilter("ignore", category)
    ratios, limit = [], {"time_limit": options.time_limit}
    for response, family in product(RESPONSES, options.families):
        draw, label = partial(make_glm, family, response, seed=options.seed), f"{response} {family}"
        if "race" in options.tables:
            X, y = draw(40)
            if report(bench, f"{label} 40", response, X, y, **limit):
                ours, inputs = partial(fit, response, X, y, **limit), {"X": X, "y": y}
                ratios += bench.race(
                    "  again", ours, [BRANCHGLM], response, inputs, least_bic
                ).values()
        if "reach" in options.tables and family != "short":
            report(bench, f"{label} 60", response, *draw(60), **limit)
        if "every_size" in options.tables:
            report(bench, f"{label} 30, every size", response, *draw(30), all_sizes=True, **limit)
        if "rows" in options.tables and family == "factor":
            for n in 10_000, 100_000:
                report(bench, f"{label} 40, {n:,} rows", response, *draw(40, n=n), **limit)
    if options.spam:
        spam = pd.read_csv(options.spam).drop(columns="Unnamed: 0", errors="ignore")
        report(bench, "spam", "binomial", spam.drop(columns="type"), spam["type"])
    bench.finish({"BranchGLM, where we have a proof": ratios})


if __name__ == "__main__":
    main()
