"""The best subsets: a proof if the allowance reaches to one, and else the narrowest gap."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from pyfastsub import _core
from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.executors import Parts
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._runtime.types import Floats
from pyfastsub._solvers.feasibility import refuse_if_hopeless
from pyfastsub._solvers.proof import Goal, Proof, Search
from pyfastsub._solvers.subsets import LocalSearch, Models, SubsetProblem

# Of the allowance: for a straight attempt at the proof, and of the rest for the local search.
_SHARE_FOR_ATTEMPT, _SHARE_FOR_COSTLY_ATTEMPT = 0.2, 0.7
_SHARE_FOR_LOCAL_SEARCH = 0.75
# In units of work. The attempt pauses after each of these for a quarter as much local search.
_PAUSES = (5e8, 5e9)
_FEW_TERMS = 16  # among which the tree finds the best sooner than a local search would
_MOST_LOCAL_SEARCH = 2e10
_LEAST_RUNG = 2e8
_GROWTH_PER_RUNG = 5
# The default budget is not spent on a proof that looks to need this many times more.
_OUT_OF_REACH = 1e5
_FAR = 20  # prices of a column, each of which about doubles the work


def best_subsets(problem: SubsetProblem, goal: Goal, allowance: Allowance) -> Proof:
    """Search until the goal is proven or the allowance is spent."""
    if allowance.is_unlimited:
        refuse_if_hopeless(problem, goal, allowance.reach)
    local = problem.local_search(goal.max_size, goal.target)
    start = Search.starting_from(problem, goal, local.start(*allowance.for_start(), keep_alive))
    with allowance.bar:
        search, left, guesses = _attempt(start, local, allowance)
        floor = search.floor(left)
        if left:
            # What threads come across depends on their timing, and a budget of work must not.
            is_by_chance = allowance.is_repeatable and not problem.has_costly_nodes
            known = start.including(guesses) if is_by_chance else search
            search = _polish(_explore(known, local, allowance))
            search, narrowed = _narrow(search, allowance)
            floor = np.maximum(floor, narrowed)
    if left and (floor < search.limits).any():
        return Proof.of(_polish(search), floor, is_complete=False)
    # For the same reason, what was found but not proven is forgotten.
    proven = (
        search
        if goal.target is None and not goal.tolerance
        else start.including(search.within_limits(search.models))
    )
    return Proof.of(*proven.finished(), is_complete=True)


def _attempt(
    search: Search, local: LocalSearch, allowance: Allowance
) -> tuple[Search, Parts, Models]:
    """Go straight for the proof. Also returns the parts left, and the local search's models."""
    left, guesses = search.problem.whole(search.goal.max_size), search.models
    if _is_beyond(search, allowance):
        return search, left, guesses
    # Costly nodes are not worth visiting twice, so they are searched in step, and nothing is lost.
    is_costly = search.problem.has_costly_nodes
    attempt = allowance.set_aside(_SHARE_FOR_COSTLY_ATTEMPT if is_costly else _SHARE_FOR_ATTEMPT)
    run = partial(attempt.run, repeatably=is_costly and attempt.is_repeatable)
    needs_no_help = search.goal.exhaustive or len(search.problem.widths) <= _FEW_TERMS
    for pause in _PAUSES:
        if pause >= attempt.work / 2 or needs_no_help:
            break
        search, left = run(search, left, pause)
        if not left:
            return search, left, guesses
        guesses = local.improve(pause / 4, attempt.seconds_left, False, keep_alive)
        search = search.including(guesses)
        _show_gap(search, search.floor(left), allowance)
    search, left = run(search, left)
    return search, left, guesses


def _explore(search: Search, local: LocalSearch, allowance: Allowance) -> Search:
    """Local search for the choice and then for all sizes, in turns, until it finds nothing more."""
    stops_early = allowance.is_repeatable and _is_beyond(search, allowance)
    share = allowance.set_aside(_SHARE_FOR_LOCAL_SEARCH, _MOST_LOCAL_SEARCH / (1 + 4 * stops_early))
    for all_sizes in (False, True)[search.goal.target is None :]:
        turn, n_idle = _PAUSES[0] * (2 if all_sizes else 0.25), 0
        most = share.work_left / (1 if all_sizes else 4)
        while n_idle < 2 and most > 0 and share.seconds_left:
            before = (search.figures[1] if all_sizes else search.limits).tolist()
            models = local.improve(min(turn, most), share.seconds_left, all_sizes, keep_alive)
            search = search.including(models)
            n_idle = (n_idle + 1) * (
                before == ((search.figures[1] if all_sizes else search.limits).tolist())
            )
            share.spent, most, turn = share.spent + min(turn, most), most - turn, 2 * turn
    return search


def _polish(search: Search) -> Search:
    """Leave the winner with no added, dropped or swapped term that would improve it."""
    if (scoring := search.goal.scoring) is None:
        return search
    terms, _ = search.winner(scoring)
    return search.including([search.problem.polish(terms, scoring.arrays)])


def _narrow(search: Search, allowance: Allowance) -> tuple[Search, Floats]:
    """Climb towards the proof by rungs, and return the floor that was reached.

    A rung proves that no model beats the limits by over a factor exp(slack). It visits only the
    nodes whose bounds are lower than that, in no more memory than any depth-first search. Each is
    sized to take several times the work of the last, so that the earlier ones add little.
    """
    problem, floor = search.problem, np.zeros(len(search.limits))
    least_loss, highest = problem.least_loss, min(search.limits.max(), 1)
    if _is_beyond(search, allowance) and not least_loss:
        return search, floor
    slack = math.log(highest / least_loss) if 0 < least_loss < highest else 0
    slack, step, last_work = slack * 1.1, slack / 10, _LEAST_RUNG / _GROWTH_PER_RUNG
    price = math.log(problem.summary.n_rows) / problem.summary.n_rows  # of a column, by BIC
    while (floor < search.limits).any() and allowance.work_left > last_work:
        # Rungs cost nothing while the root's bound settles them, and say nothing of the next.
        step = min(step, max(slack / 4, 2 * price))
        target = slack - step if slack > 1.5 * step else 0
        limits = np.minimum(search.limits, 1) / math.exp(target) if target else search.limits
        rung = replace(search, limits=np.where(floor < limits, limits, -1))
        most = 3 * _GROWTH_PER_RUNG * last_work if target else math.inf
        spent, whole = allowance.spent, problem.whole(search.goal.max_size)
        rung, left = allowance.run(rung, whole, most, repeatably=allowance.is_repeatable)
        search, floor = search.including(rung.models), np.maximum(floor, rung.floor(left))
        _show_gap(search, floor, allowance)
        if left:  # Try a shorter step, with more work.
            step, last_work = step / 3, max(last_work, (allowance.spent - spent) / _GROWTH_PER_RUNG)
            if not target or (last_work > allowance.work / 100 and slack > _FAR * price):
                break
            continue
        work = max(allowance.spent - spent, _LEAST_RUNG / _GROWTH_PER_RUNG)
        growth = min(_GROWTH_PER_RUNG, allowance.work_left / work / 1.3)
        if growth < 1.2:
            break
        step *= min(math.log(growth) / math.log(max(work / last_work, 1.1)), 1.3)
        slack, last_work = target, work
        log_needed = math.log(work) + slack / (step or 1) * math.log(growth)
        if work > allowance.work / 50 and log_needed > math.log(_OUT_OF_REACH * allowance.work):
            break
    return search, floor


def _is_beyond(search: Search, allowance: Allowance) -> bool:
    """Whether a table with more columns than rows has far too many subsets for the allowance."""
    problem, goal = search.problem, search.goal
    if allowance.is_unlimited or not problem.is_unbounded:
        return False
    # A perfect fit rules out the larger sizes.
    largest = int(np.flatnonzero(search.limits > 1e4 * _core.PERFECT_FIT).max(initial=0)) + 1
    work = problem.least_work(goal.exhaustive, min(largest, goal.largest_wanted))
    return work > 10 * allowance.work_left


def _show_gap(search: Search, floor: Floats, allowance: Allowance) -> None:
    if (scoring := search.goal.scoring) is not None:
        allowance.bar.note(f"gap {scoring.gap(search.winner(scoring)[1], floor):.3g}")
