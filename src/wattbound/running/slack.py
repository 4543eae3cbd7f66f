"""What more slack could save on a `batch` instance, as an interval that the oracle proves."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from wattbound.core.problem import Problem
from wattbound.core.settings import Settings
from wattbound.problems import batch
from wattbound.running.bounding import find_bound
from wattbound.running.matching import Target
from wattbound.running.methods import find_method, run_method

Batch = Problem[batch.Instance, batch.Solution]
BASELINE = "easy+timeout"
# The slacks of a front, as shares of a day, or of a horizon that is shorter.
_LADDER, _DAY_S = (0, 1 / 24, 1 / 8, 1 / 4, 1 / 2, 1), 86_400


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
    problem: Batch, instances: Sequence[batch.Instance], baseline: batch.Solution, settings: Settings
) -> list[Saving]:
    """The instances differ only in their slacks, which never fall from one to the next. The baseline is late in none.

    So a schedule for one serves all that follow, and a bound on one holds for all before it.
    """
    cost, found, known = batch.evaluate(instances[0], baseline).objective, [], baseline
    assert cost is not None
    for instance in instances:
        result = find_bound(problem, instance, Target(instance, 0, known), settings)
        if result.interrupted:
            raise KeyboardInterrupt
        assert result.solution is not None and result.objective is not None and result.lower_bound is not None
        found.append(Saving(cost, result.objective, result.lower_bound, known := result.solution))
    bounds = list(accumulate((one.lower_bound for one in reversed(found)), max))
    return [one._replace(lower_bound=bound) for one, bound in zip(found, reversed(bounds), strict=True)]


def slack_front(problem: Batch, instance: batch.Instance, settings: Settings) -> list[dict[str, object]]:
    """The saving over `BASELINE` if all jobs had the same slack, and none could end later than it or that allows."""
    baseline = run_method(problem, instance, find_method(problem, BASELINE), seed=0).solution
    assert baseline is not None
    slacks = _slacks(instance, int(batch.schedule_of(instance, baseline).end.max(initial=0)))
    instances = [batch.match(_with_slack(instance, slack), baseline) for slack in slacks]
    found = savings(problem, instances, baseline, replace(settings, seconds=settings.seconds / len(slacks)))
    return [
        {"against": BASELINE, "unit": instance.unit, "slack_s": slack * instance.tick_s, **saving.figures()}
        for slack, saving in zip(slacks, found, strict=True)
    ]


def _slacks(instance: batch.Instance, last_end: int) -> list[int]:
    """The instance's own, and those of the ladder in which no job could shelter under the tariff's last value."""
    own, tariff = max((job.slack for job in instance.jobs), default=0), instance.tariff
    ladder = {round(share * min(_DAY_S / instance.tick_s, instance.horizon)) for share in _LADDER}
    room = max(own, tariff.ticks[-1] - last_end) if tariff and len(tariff.ticks) > 1 else max(ladder)
    return sorted({own, *(slack for slack in ladder if slack <= room)})


def _with_slack(instance: batch.Instance, slack: int) -> batch.Instance:
    """Jobs that were running at tick 0 still have none."""
    return instance.replace(
        jobs=[job if job.recorded_start == job.slack == 0 else dict(job) | {"slack": slack} for job in instance.jobs]
    )
