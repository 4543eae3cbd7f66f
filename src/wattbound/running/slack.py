"""What more slack could save on a `batch` instance, as an interval that the oracle proves."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from wattbound.core.ledger import Found, Ledger, scored
from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Problem
from wattbound.core.progress import progress
from wattbound.core.schema import Ints, column
from wattbound.core.settings import Settings
from wattbound.core.timing import counting_work, now
from wattbound.core.warm_starts import WarmStarts
from wattbound.problems import batch
from wattbound.running.compiling import prepare
from wattbound.running.methods import find_method, run_method
from wattbound.running.turns import search_in_turn

Batch = Problem[batch.Instance, batch.Solution]
BASELINE = "easy+timeout"
# The slacks of a front, as shares of a day, or of a horizon that is shorter.
_LADDER = (0, 1 / 24, 1 / 8, 1 / 4, 1 / 2, 1)
_DAY_S = 86_400
# A front has only as many points as leave each this many seconds for a job.
_LEAST_S_PER_JOB = 1e-4
# The search for a saving is unfinished while its interval is wider than this share of the baseline.
UNFINISHED_WIDTH = 0.03


class Saving(NamedTuple):
    """The objective of a baseline, of the best `solution` found, and the least that any can have."""

    baseline: float
    best: float
    lower_bound: float
    solution: batch.Solution

    def figures(self) -> dict[str, float]:
        least, most = ((self.baseline - value) / (abs(self.baseline) or 1) for value in (self.best, self.lower_bound))
        return {
            "baseline": self.baseline,
            "best": self.best,
            "lower_bound": self.lower_bound,
            "saving_min": least,
            "saving_max": most,
        }


def savings(
    problem: Batch,
    instances: Sequence[batch.Instance],
    baseline: batch.Solution,
    settings: Settings,
    known: Sequence[batch.Solution] = (),
) -> list[Saving]:
    """The instances differ only in their slacks, which never fall from one to the next. The baseline is late in none.

    So a schedule for one serves all that follow, and a bound on one holds for all before it. The search takes the
    settings' seconds for each instance. No result is worse than one of the `known` solutions that is in time.
    """
    prepare([(problem, instances[0])])
    with counting_work(settings.by_effort):
        end = now() + settings.seconds * len(instances)
        ledgers = [Ledger(problem, instance, [0]) for instance in instances]
        starts = [scored(problem, instances[0], solution) for solution in (baseline, *known)]
        for found in starts:
            _admit_where_in_time(ledgers, found)
        warm_starts = WarmStarts()
        if search_in_turn([OracleRun(ledger, settings, warm_starts) for ledger in ledgers], end - now()):
            raise KeyboardInterrupt
    bests = [best for ledger in ledgers if (best := ledger.best(0))]
    bests = [min(bests[: place + 1], key=lambda found: found.objective) for place in range(len(bests))]
    bounds = list(accumulate((ledger.lower(0) for ledger in reversed(ledgers)), max))
    return [
        Saving(starts[0].objective, best.objective, bound, best.solution)
        for best, bound in zip(bests, reversed(bounds), strict=True)
    ]


def _admit_where_in_time(ledgers: list[Ledger[batch.Instance, batch.Solution]], found: Found[batch.Solution]) -> None:
    """Slack does not change the objective."""
    finish = batch.schedule_of(ledgers[0].instance, found.solution).finish
    for ledger in ledgers:
        if (finish <= batch.job_table(ledger.instance).deadline).all():
            ledger.admit(replace(found, service=0))


@progress("Trying each slack")
def slack_front(
    problem: Batch,
    instance: batch.Instance,
    settings: Settings,
    known: Sequence[batch.Solution] = (),
    baseline: batch.Solution | None = None,
) -> list[dict[str, object]]:
    """The saving over `BASELINE` if all jobs had the same slack, and none could end later than it or that allows.

    `baseline` is that method's solution, if it has been run already.
    """
    prepare([(problem, instance)])
    began = now()
    baseline = baseline or run_method(problem, instance, find_method(problem, BASELINE), seed=0).solution
    assert baseline is not None
    finish = batch.schedule_of(instance, baseline).finish
    slacks = _slacks(instance, int(finish.max(initial=0)), settings.seconds)
    instances = [_with_slack(instance, slack, finish) for slack in slacks]
    seconds = settings.seconds if settings.by_effort else max(settings.seconds - (now() - began), 0)
    found = savings(problem, instances, baseline, replace(settings, seconds=seconds / len(slacks)), known)
    rows = []
    for slack, saving in zip(slacks, found, strict=True):
        figures = saving.figures()
        unfinished = figures["saving_max"] - figures["saving_min"] > UNFINISHED_WIDTH
        labels = {"against": BASELINE, "unit": instance.unit, "slack_s": slack * instance.tick_s}
        rows.append({**labels, **figures, "unfinished": unfinished})
    return rows


def _slacks(instance: batch.Instance, last_end: int, seconds: float) -> list[int]:
    """The instance's slack, and those of the ladder in which no job could shelter under a tariff's last value."""
    given = max((job.slack for job in instance.jobs), default=0)
    ladder = {round(share * min(_DAY_S / instance.tick_s, instance.horizon)) for share in _LADDER}
    last_changes = [tariff.ticks[-1] for tariff in instance.tariffs if tariff and len(tariff.ticks) > 1]
    room = max(given, min(last_changes) - last_end) if last_changes else max(ladder)
    others = sorted(slack for slack in ladder - {given} if slack <= room)
    affordable = int(seconds / (_LEAST_S_PER_JOB * len(instance.jobs) or 1e-9)) - 1
    chosen = np.linspace(0, len(others) - 1, min(max(affordable, 0), len(others))).round().astype(int)
    return sorted({given, *(others[place] for place in chosen)})


def _with_slack(instance: batch.Instance, slack: int, finish: Ints) -> batch.Instance:
    """No job is late if it ends by its `finish`. Jobs that were running at tick 0 get no other slack."""
    given = column(instance.jobs, "slack")
    needed = finish - batch.job_table(instance).deadline + given
    was_running = np.array([job.started or job.recorded_start == job.slack == 0 for job in instance.jobs], bool)
    slacks = np.maximum(np.where(was_running, given, slack), needed)
    return batch.with_slacks(instance, slacks)
