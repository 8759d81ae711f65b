"""An average from independent Markov chains, whose disagreement gives its error. For any loss."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri, logsumexp

from pyfastsub import _core
from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.executors import map_tasks
from pyfastsub._runtime.threads import check_abandoned, keep_alive
from pyfastsub._runtime.types import Floats
from pyfastsub._solvers.averaging import Average, Models

Terms = tuple[int, ...]
Peak = tuple[float, Terms]  # with its log weight

_N_CHAINS = 32
# The chains stop at this error: by default, and where they are given seconds.
_USUAL_ERROR, _LEAST_ERROR = 0.003, 0.001
_WORK, _WORK_PER_SECOND = 8e10, 5e9
_SHARE_FOR_SURVEY = 0.15
# However short the time, a survey and each round get this much, or the error could not be trusted.
_LEAST_WORK_PER_SURVEY = 1.5e7
_FEWEST_SWEEPS, _FEWEST_FLIPS = 4, 2000
_MOST_SWEEPS = 2**24
# Chains start from the peaks within this log weight of the highest, and jump among this many.
_START_WITHIN = 12
_ENOUGH_WITNESSES = 3
_MOST_PEAKS = 48
_NEIGHBOURS = 3
# A chain whose halves agree this much better than chance is held in a region of its own.
_STUCK_CORRELATION = 0.7
# No chain may have met a region that they would all be in for this many sweeps, on average.
_UNSEEN_SWEEPS = 30
# A column's conditional moments are those of its visits if there are this many.
_ENOUGH_VISITS = 200


class _Stretch(NamedTuple):
    """What averaging/sampler.hpp gives for some sweeps of one chain."""

    last: list[int]
    inclusion: Floats
    n_looks: Floats
    visited: _core.Totals
    nearby: _core.Totals
    log_landmark_share: float
    work: float


@dataclass(frozen=True, eq=False)
class _Round:
    """The same number of sweeps of every chain. The arrays have a row for each."""

    n_sweeps: int
    inclusion: Floats
    n_looks: Floats
    log_landmark_share: float


class _Chains:
    """Runs tasks for all the chains, and knows how much of the limit is left."""

    def __init__(self, models: Models, allowance: Allowance, seed: int) -> None:
        self._models, self._allowance = models, allowance
        self._random = np.random.default_rng(seed)
        self._start, self.seconds = time.monotonic(), allowance.seconds_left
        self.work = _WORK if self.seconds == math.inf else math.inf
        self._spent = 0.0

    def seeds(self) -> list[int]:
        return list(self._random.integers(2**63, size=_N_CHAINS).tolist())

    @property
    def share_used(self) -> float:
        return max(
            self._spent / self.work, (time.monotonic() - self._start) / (self.seconds or 1e-9)
        )

    def run(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
        """Each result ends with the work that it took."""
        allowance, tasks = self._allowance, [(self._models, method, own) for own in arguments]
        for result in map_tasks(_call, tasks, allowance.executor, allowance.n_jobs):
            check_abandoned()
            self._spent += result[-1]
            allowance.bar.report(self.share_used)
            yield result


def _call(task: tuple[Models, str, tuple[Any, ...]]) -> Any:
    models, method, arguments = task
    return getattr(models.core(), method)(*arguments, keep_alive)


def sample_models(models: Models, n_top: int, allowance: Allowance, seed: int) -> Average:
    """Sample until the largest error is small, or the allowance is spent."""
    chains, blank = _Chains(models, allowance, seed), models.blank(n_top)
    found = models.good_models(n_top, allowance)
    peaks, summits, swaps = _survey(chains, found[:1])
    highest, landmark = peaks[0]
    states: list[Sequence[int]]
    if sum(height >= highest - _START_WITHIN for height, _ in summits) >= _ENOUGH_WITNESSES:
        starts = [terms for height, terms in peaks if height >= highest - _START_WITHIN]
        states = [starts[chain % len(starts)] for chain in range(_N_CHAINS)]
        jumps = _jumps([terms for _, terms in peaks[:_MOST_PEAKS]])
    else:
        # A peak that few climbs reach may well have higher ones that none did. Leading every chain
        # to it would hide that, so each is left where it got, to agree with the others if it can.
        states, jumps = [landmark, *(terms for _, terms in summits[1:])], []
    shortcuts = swaps, jumps, landmark
    leaders = blank.with_leaders([*found, *peaks])

    rounds: list[_Round] = []
    visited: list[_core.Totals] = []
    target = _USUAL_ERROR if chains.seconds == math.inf else _LEAST_ERROR
    # Where each flip is a long fit, a wide error is better than an hour's wait.
    n_flips = min(_FEWEST_FLIPS, int(_WORK / (16 * _N_CHAINS * models.work_per_flip)))
    fewest = max(_FEWEST_SWEEPS, n_flips // blank.terms.shape[1])
    nearby, n_sweeps, n_burnt = blank, fewest, 0
    while True:
        used, task = chains.share_used, (*shortcuts, n_sweeps, leaders.blank())
        tasks = [(*task, *own) for own in zip(states, chains.seeds(), strict=True)]
        runs = [_Stretch(*result) for result in chains.run("sample", tasks)]
        states = [run.last for run in runs]
        visited.append(reduce(_core.Totals.merged, [run.visited for run in runs]))
        nearby = reduce(_core.Totals.merged, [run.nearby for run in runs], nearby)
        leaders = leaders.with_leaders(visited[-1].leaders)
        share = logsumexp([run.log_landmark_share for run in runs]) - math.log(_N_CHAINS)
        inclusions = np.array([run.inclusion for run in runs])
        rounds.append(_Round(n_sweeps, inclusions, runs[0].n_looks, share))

        # The first rounds remember the start. They are dropped while they are under a tenth.
        total = n_burnt + sum(each.n_sweeps for each in rounds)
        while len(rounds) > 2 and (not n_burnt or 10 * (n_burnt + rounds[0].n_sweeps) <= total):
            n_burnt += rounds.pop(0).n_sweeps
            visited.pop(0)
        cost = max(chains.share_used - used, 1e-12) / n_sweeps
        affordable = (1 - chains.share_used) / cost
        wanted = float(total)
        if n_burnt:
            inclusion, error = _inclusion(rounds)
            allowance.bar.note(f"error {error.max():.2g}")
            if error.max() <= target or affordable < max(total / 20, fewest):
                break
            wanted = total * min(max((error.max() / target) ** 2 - 1, 0.3), 1)
        # The length of a round is set beforehand: stopping by its cost would favour small models.
        n_sweeps = int(max(min(wanted, affordable, _MOST_SWEEPS), fewest))

    lengths = np.array([each.n_sweeps for each in rounds])
    shares = [each.log_landmark_share for each in rounds]
    log_share = logsumexp(shares, b=lengths / lengths.sum())
    log_total = logsumexp([log_weight for log_weight, _ in leaders.leaders])
    if log_share > -math.inf:
        log_total = max(log_total, highest - log_share)
    estimates = reduce(_core.Totals.merged, visited).estimates
    conditional = _conditional(estimates, nearby.estimates, lengths.sum())
    return Average.of(leaders, log_total, inclusion, error, estimates, conditional)


def _survey(
    chains: _Chains, known: list[tuple[float, list[int]]]
) -> tuple[list[Peak], list[Peak], list[Terms]]:
    """All the peaks, highest first; each survey's highest; and the swaps."""
    work = min(_WORK, chains.seconds * _WORK_PER_SECOND) * _SHARE_FOR_SURVEY / _N_CHAINS
    work = max(work, _LEAST_WORK_PER_SURVEY)
    densities = np.clip(np.linspace(-0.05, 1.1, _N_CHAINS), 0, 1)
    tasks = [(density, seed, work) for density, seed in zip(densities, chains.seeds(), strict=True)]
    heights, swaps = {tuple(terms): height for height, terms in known}, set[Terms]()
    summits = []
    for peaks, pairs, _ in chains.run("survey", tasks):
        heights |= {tuple(terms): height for height, terms in peaks}
        summits.append(max((height, tuple(terms)) for height, terms in peaks))
        swaps.update(map(tuple, pairs))
    return (
        sorted(((height, terms) for terms, height in heights.items()), reverse=True),
        summits,
        sorted(swaps),
    )


def _jumps(peaks: list[Terms]) -> list[Terms]:
    """The terms in which each peak differs from the highest, and from its nearest."""
    sets, jumps = list(map(frozenset, peaks)), set()
    for own in sets:
        differences = [own ^ other for other in sets]
        jumps.update([differences[0], *sorted(differences, key=len)[1 : 1 + _NEIGHBOURS]])
    return sorted(tuple(sorted(jump)) for jump in jumps if len(jump) > 1)


def _inclusion(rounds: list[_Round]) -> tuple[Floats, Floats]:
    """The probabilities, and how far off each may be."""

    def by_chain(some: list[_Round]) -> Floats:
        means = np.average([r.inclusion for r in some], axis=0, weights=[r.n_sweeps for r in some])
        return np.asarray(means)

    means, lengths = by_chain(rounds), np.cumsum([each.n_sweeps for each in rounds])
    inclusion = means.mean(axis=0)
    # The spread is itself an estimate, so it is taken at the top of its 95% range.
    spread = np.sqrt(((means - inclusion) ** 2).sum(axis=0) / chdtri(_N_CHAINS - 1, 0.95))
    error = 3 * spread / math.sqrt(_N_CHAINS)

    # Chains that stay apart are spread by where they began, not by weight, and more would not help.
    middle = 1 + int(np.abs(lengths[:-1] - lengths[-1] / 2).argmin())
    early, late = (h - h.mean(axis=0) for h in map(by_chain, (rounds[:middle], rounds[middle:])))
    scale = np.sqrt((early**2).sum(axis=0) * (late**2).sum(axis=0))
    is_stuck = (early * late).sum(axis=0) > _STUCK_CORRELATION * scale
    error = np.where(is_stuck, np.maximum(np.abs(means - inclusion).max(axis=0), error), error)

    n_looks = _N_CHAINS * np.sum([each.n_looks for each in rounds], axis=0)
    error = np.hypot(error, _UNSEEN_SWEEPS / np.maximum(n_looks, 1))
    return inclusion, np.where(n_looks > 0, np.minimum(error, 1), 0)


def _conditional(visited: Floats, nearby: Floats, n_sweeps: int) -> Floats:
    """Full averages must be means over whole models, or the errors of two similar columns would not
    cancel in a prediction. Conditional ones, for a column seldom visited, come from `nearby`."""
    is_rare = (visited[0] * n_sweeps * _N_CHAINS < _ENOUGH_VISITS) & ~np.isnan(nearby[1])
    return np.where(is_rare, nearby[1:], visited[1:])
