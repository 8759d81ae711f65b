"""Error rates of the default criterion beside BIC's, by simulation on independent normal columns.

noise    the mean number of noise terms chosen; for ModelAverage, their summed inclusion
over 3   the share of data sets with more than three
lost     the share that lose an effect whose |t| in the true model is over 10: it is not chosen, or
         its inclusion is below a half
full     the share whose model leaves at most two degrees of freedom

With more columns than rows nothing can be proven, and the choice is the best found in --seconds.
"""

import argparse
import warnings
from typing import Any, NamedTuple

import numpy as np
from problems import Problem
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from pyfastsub import BestSubset, ModelAverage

STRONG = 10
MOST_AVERAGED = 20  # candidates: each one more doubles the time


class Case(NamedTuple):
    """The first columns are forced and have no effect. The next have effects with |t| about `t`."""

    n: int
    p: int
    effects: int = 0
    t: float = 12
    forced: int = 0
    first_times: float = 1

    def draw(self, seed: int) -> Problem:
        rng = np.random.default_rng(seed)
        X, coef = rng.standard_normal((self.n, self.p)), np.zeros(self.p)
        coef[self.active] = self.t / np.sqrt(self.n - self.active.stop - 1)
        coef[self.forced] *= self.first_times
        return X, X @ coef + rng.standard_normal(self.n)

    @property
    def active(self) -> slice:
        return slice(self.forced, self.forced + self.effects)

    def __str__(self) -> str:
        effects = f", {self.effects} of t {self.t:g}" if self.effects else ""
        return f"{self.n} x {self.p}{effects}" + (f", {self.forced} forced" if self.forced else "")


GROUPS = {
    "noise": [Case(50, 100), Case(40, 35), Case(22, 20)],
    "effects": [
        Case(50, 100, 3),
        Case(50, 100, 6),
        Case(40, 35, 5),
        Case(40, 35, 10),
        Case(24, 20, 4),
    ],
    "most_active": [Case(100, 30, 25), Case(60, 20, 16), Case(60, 20, 16, t=5)],
    "half_the_rows": [Case(40, 35, 19), Case(60, 40, 28), Case(24, 20, 11)],
    "thousandfold": [
        Case(50, 100, 4, first_times=1000),
        Case(40, 35, 10, first_times=1000),
        Case(24, 20, 5, first_times=1000),
    ],
    "forced": [Case(60, 50, forced=35), Case(60, 50, 3, forced=35), Case(100, 45, 3, forced=35)],
}


def t_values(X: Any, y: Any) -> Any:
    X, y = X - X.mean(axis=0), y - y.mean()
    inverse = np.linalg.inv(X.T @ X)
    coef = inverse @ X.T @ y
    variance = np.sum((y - X @ coef) ** 2) / (len(y) - X.shape[1] - 1)
    return coef / np.sqrt(variance * inverse.diagonal())


def errors(case: Case, model: BestSubset | ModelAverage, seed: int) -> list[float]:
    X, y = case.draw(seed)
    model.fit(X, y)
    inclusion = (
        model.get_support() if isinstance(model, BestSubset) else model.inclusion_.to_numpy()
    )
    is_strong = np.abs(t_values(X[:, : case.active.stop], y))[case.active] > STRONG
    noise = inclusion[case.active.stop :].sum()
    is_lost = np.any(inclusion[case.active][is_strong] < 0.5)
    return [noise, noise > 3, is_lost, case.n - 1 - inclusion.sum() <= 2]


def show(case: Case, estimator: Any, seeds: range, **settings: Any) -> None:
    cells, include = [], list(range(case.forced)) or None
    for criterion in "auto", "bic":
        model = estimator(criterion, include=include, n_jobs=1, **settings)
        noise, *shares = np.mean([errors(case, model, seed) for seed in seeds], axis=0)
        rates = "".join(f"{share:7.0%}" for share in shares)
        cells.append(f"{model.criterion_:>8}{noise:7.2f}{rates}")
    print(f"  {case!s:<32}{estimator.__name__:<12}{''.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tables", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=100, help="how many, from --seed on")
    parser.add_argument("--seconds", type=float, default=0.1, help="for a search of a wide table")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.seeds)
    warnings.simplefilter("ignore", ConvergenceWarning)
    titles = "".join(f"{title:>7}" for title in ("noise", "over 3", "lost", "full"))
    print(f"{f'{len(seeds)} data sets a row':<46}{'default':>8}{titles}{'':>8}{titles}")
    with threadpool_limits(1):
        for name in options.tables:
            print(name)
            for case in GROUPS[name]:
                limit = options.seconds if case.p >= case.n else None
                show(case, BestSubset, seeds, all_sizes=False, time_limit=limit)
                if case.p - case.forced <= MOST_AVERAGED:
                    show(case, ModelAverage, seeds)


if __name__ == "__main__":
    main()
