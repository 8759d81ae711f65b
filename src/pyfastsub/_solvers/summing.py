"""The exact average of all the models, if the allowance reaches to it. For any loss."""

import math
import time
from dataclasses import dataclass, replace
from typing import Self

from pyfastsub import _core
from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.executors import Parts, Turn, run_in_step
from pyfastsub._runtime.types import Listener
from pyfastsub._solvers.averaging import Average, Models

# In units of work: for the exact sum by default, and on one machine with no limit.
_EXACT_WORK = 8e10
_HOPELESS_WORK = 1.7e13
_FIRST_SPELL, _LATER_SPELL = 1e9, 6e9
# Rules, and parts of no weight, cannot bring more models than this within reach.
_HOPELESS_COUNT = 1e18
_SHARE_OF_TIME_FOR_SUM = 0.8


@dataclass(frozen=True, eq=False)
class _Sum:
    models: Models
    totals: _core.Totals

    def work(
        self, parts: Parts, turn: Turn, listener: Listener
    ) -> tuple[Parts, _core.Totals, float]:
        return self.models.core().sum_models(self.totals, parts, *turn, listener)

    def including(self, findings: _core.Totals) -> Self:
        return type(self)(self.models, self.totals.merged(findings))


def sum_models(models: Models, n_top: int, allowance: Allowance) -> Average | None:
    """Sum in spells, and give up once the pace so far says that the allowance will not do."""
    if models.core().count_models() > _HOPELESS_COUNT:
        return None
    job, parts, spent, spell = _Sum(models, models.blank(n_top)), models.whole(), 0.0, _FIRST_SPELL
    most_work = _EXACT_WORK if allowance.is_repeatable else _HOPELESS_WORK * allowance.reach
    start, seconds = time.monotonic(), _SHARE_OF_TIME_FOR_SUM * allowance.seconds_left
    while True:
        if allowance.is_repeatable:
            job, parts, done = run_in_step(job, parts, allowance.executor, allowance.n_jobs, spell)
        else:
            turn = replace(allowance, deadline=min(time.monotonic() + seconds / 8, start + seconds))
            job, parts = turn.run(job, parts, spell)
            done = turn.spent
        if not parts:
            totals, estimates = job.totals, job.totals.estimates
            inclusion, log_total = totals.terms[0], totals.log_weight
            return Average.of(totals, log_total, inclusion, None, estimates, estimates[1:])
        spent += done
        spell = _LATER_SPELL if allowance.is_repeatable else max(_LATER_SPELL, 4 * spent)
        share_done = 1 - math.fsum(part.share for part in parts)
        allowance.bar.report(share_done)
        # The first spell has the costs of starting, and the parts that are hardest to skip.
        doubt = 3 if spent == done else 1.2
        elapsed = time.monotonic() - start
        reach = share_done * doubt
        if spent > most_work * reach or elapsed > seconds * min(reach, 1):
            return None
