"""The objective of `batch`, and what it means to serve no job worse."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattbound.core import schema
from wattbound.core.errors import InputError
from wattbound.core.garbage import collector_paused
from wattbound.core.results import Score, lateness_details
from wattbound.core.schema import Ints
from wattbound.core.steps import Steps
from wattbound.problems.batch import rules
from wattbound.problems.batch.model import Instance, Solution
from wattbound.problems.batch.modes import every_mode, find_modes, mode_table
from wattbound.problems.batch.schedules import Schedule, runs_as_listed, schedule_of, switches_of
from wattbound.problems.batch.tables import job_ids, job_table, offer_tables, resource_table, steps_of
from wattbound.problems.hardware import JOULES_PER_KWH

CARBON = "gCO2"
_STATES = ("work", "idle", "boot", "shutdown", "off")
# A job shorter than this counts as this long in its bounded slowdown, as is usual (Feitelson and Rudolph, 1998).
_SLOWDOWN_S = 10


class Draw(NamedTuple):
    """Stretches of ticks in which a partition's nodes in one state draw so many watts."""

    state: str
    partition: int
    begin: Ints
    end: Ints
    watts: NDArray[np.floating]


def evaluate(instance: Instance, solution: Solution) -> Score:
    wanted = job_ids(instance)
    given = runs_as_listed(solution).ids
    violations = [] if given == wanted else schema.mismatches("job", wanted, given)
    if violations := violations or list(rules.broken_entries(instance, solution)):
        return Score(violations=violations)
    schedule = schedule_of(instance, solution)
    counts = rules.censuses(instance, solution, schedule)
    violations = [
        *rules.overfull_hosts(instance, schedule),
        *rules.shortages(instance, counts),
        *rules.over_the_cap(instance, schedule),
    ]
    if violations:
        return Score(violations=violations)
    draws = list(_draws(instance, schedule, counts))
    tariffs = resource_table(instance).tariffs
    costs = {state: instance.scale * _cost([one for one in draws if one.state == state], tariffs) for state in _STATES}
    late = (schedule.finish - job_table(instance).deadline).clip(0).tolist()
    details = {
        **lateness_details(late, instance.tick_s),
        **_waiting(instance, schedule),
        "kwh": _cost(draws, [Steps.constant()] * len(tariffs)) * instance.tick_s / JOULES_PER_KWH,
        "boots": int(switches_of(solution)[2].sum()),
    }
    if instance.tariffs[0] and instance.tariffs[0].unit != CARBON:
        details["bill"] = instance.scale * _cost(draws, [steps_of(tariff, "billed") for tariff in instance.tariffs])
    if (job_table(instance).restart >= 0).any():
        details["pauses"] = len(schedule.job) - len(instance.jobs)
    return Score.of(costs, sum(late), **details)


def _draws(instance: Instance, schedule: Schedule, counts: list[rules.Census]) -> Iterator[Draw]:
    """All that counts in the objective."""
    modes = every_mode(instance)
    extra_watts = modes.extra_watts[find_modes(modes, schedule.partition, schedule.level)][schedule.job]
    for index, (partition, census) in enumerate(zip(instance.partitions, counts, strict=True)):
        here = schedule.partition[schedule.job] == index
        yield Draw("work", index, schedule.begin[here], schedule.end[here], extra_watts[here])
        yield Draw("work", index, census.holds.begin, census.holds.end, census.holds.nodes * partition.idle_watts)
        inside = int(np.searchsorted(census.ticks, instance.horizon))
        begin = census.ticks[:inside]
        end = census.ticks[1 : inside + 1]
        yield Draw("idle", index, begin, end, census.idle[:inside] * partition.idle_watts)
        yield Draw("boot", index, begin, end, census.boot[:inside] * partition.boot.watts)
        yield Draw("shutdown", index, begin, end, census.shutdown[:inside] * partition.shutdown.watts)
        yield Draw("off", index, begin, end, census.off[:inside] * partition.off_watts)


def _cost(draws: list[Draw], tariffs: list[Steps]) -> float:
    parts = []
    for draw in draws:
        drawing = np.flatnonzero(draw.watts)
        parts.append(draw.watts[drawing] * tariffs[draw.partition].over(draw.begin[drawing], draw.end[drawing]))
    return math.fsum(np.concatenate(parts).tolist())


def power_curve(instance: Instance, solution: Solution) -> Steps:
    """The watts that count in the objective, over time."""
    schedule = schedule_of(instance, solution)
    draws = _draws(instance, schedule, rules.censuses(instance, solution, schedule))
    _, _, *stretches = zip(*draws, strict=True)
    return Steps.of_stretches(*map(np.concatenate, stretches))


def _waiting(instance: Instance, schedule: Schedule) -> dict[str, float]:
    """A job waits from its submission to its end, whenever it is not running."""
    if not instance.jobs:
        return {}
    jobs, modes = job_table(instance), every_mode(instance)
    ticks = (schedule.end - schedule.begin).astype(float)
    running = np.bincount(schedule.job, ticks)
    running_s = running * instance.tick_s
    wait_s = (schedule.finish - jobs.submit - running) * instance.tick_s
    slowdown = (wait_s + running_s) / np.maximum(running_s, _SLOWDOWN_S)
    held = modes.held_nodes[find_modes(modes, schedule.partition, schedule.level)][schedule.job]
    width = held if held.any() else jobs.nodes[schedule.job]
    past = (schedule.end - np.maximum(schedule.begin, instance.horizon)).clip(0)
    return {
        "mean_wait_s": float(wait_s.mean()),
        "p95_wait_s": float(np.quantile(wait_s, 0.95)),
        "max_wait_s": float(wait_s.max()),
        "mean_bounded_slowdown": float(slowdown.clip(1).mean()),
        "share_past_horizon": float(past @ width / (ticks @ width)),
    }


def match(instance: Instance, solution: Solution) -> Instance:
    """Each job's slack is raised until its end in this solution is not late."""
    late = (schedule_of(instance, solution).finish - job_table(instance).deadline).clip(0)
    return with_slacks(instance, schema.column(instance.jobs, "slack") + late)


def with_slacks(instance: Instance, slacks: Ints) -> Instance:
    """Only the deadlines depend on the slacks, so the copy shares the other tables and needs no other check."""
    if len(slacks) and not 0 <= slacks.min() <= slacks.max() <= schema.MAX_TICK:
        raise InputError(f"A job's slack must be from 0 to {schema.MAX_TICK:,} ticks. Use a longer tick.")
    jobs = list(instance.jobs)
    rise = slacks - schema.column(jobs, "slack")
    with collector_paused():
        for index in np.flatnonzero(rise).tolist():
            jobs[index] = jobs[index].model_copy(update={"slack": int(slacks[index])})
    changed = instance.model_copy(update={"jobs": tuple(jobs)})
    table = job_table(instance)
    job_table.remember(changed, table._replace(deadline=table.deadline + rise))
    shared: list[schema.Derived[Instance, Any]] = [job_ids, offer_tables, resource_table, every_mode, mode_table]
    for compute in shared:
        compute.remember(changed, compute(instance))
    return changed
