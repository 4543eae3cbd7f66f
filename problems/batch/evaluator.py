"""The rules and the objective of `batch`, and what it means to serve no job worse."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wattbound.core import schema
from wattbound.core.results import Score, lateness_details
from wattbound.core.schema import Floats, Ints, column
from wattbound.core.ticks import union
from wattbound.problems.batch.model import JOULES_PER_KWH, Instance, Solution
from wattbound.problems.batch.tables import cap_milliwatts, draws, job_table, prices

# A job shorter than this counts as this long in its bounded slowdown, as is usual (Feitelson and Rudolph, 1998).
_SLOWDOWN_S = 10


class Runs(NamedTuple):
    """A solution's jobs in the instance's order. `watts` is the draw of all of a job's nodes."""

    partition: Ints
    start: Ints
    end: Ints
    watts: Floats
    milliwatts: Ints


class Census(NamedTuple):
    """One partition's nodes that run no job, from each of `ticks` until the next."""

    ticks: Ints
    idle: Ints
    boot: Ints
    shutdown: Ints
    off: Ints


class Draw(NamedTuple):
    """Stretches of ticks, and the watts that are drawn in each."""

    begin: Ints
    end: Ints
    watts: Floats


def evaluate(instance: Instance, solution: Solution) -> Score:
    violations = schema.mismatches("job", (job.id for job in instance.jobs), (run.id for run in solution.jobs))
    if violations := violations or list(_broken_runs(instance, solution)):
        return Score(violations=violations)
    runs, jobs = runs_of(instance, solution), job_table(instance)
    counts = censuses(instance, solution, runs)
    if violations := [*_shortages(instance, counts), *_over_the_cap(instance, runs)]:
        return Score(violations=violations)
    parts = draws_by_state(instance, runs, counts)
    costs = {name: math.fsum(part.watts * prices(instance).over(part.begin, part.end)) for name, part in parts.items()}
    watt_ticks = math.fsum(float(part.watts @ (part.end - part.begin)) for part in parts.values())
    late = (runs.end - jobs.deadline).clip(0).tolist()
    details = {
        **lateness_details(late, instance.tick_s),
        **_waiting(instance, runs),
        "kwh": watt_ticks * instance.tick_s / JOULES_PER_KWH,
        "boots": sum(switch.boot for switch in solution.power),
    }
    return Score.of({name: cost * instance.scale for name, cost in costs.items()}, sum(late), **details)


def _broken_runs(instance: Instance, solution: Solution) -> Iterator[str]:
    last = len(instance.partitions) - 1
    for job, run in zip(instance.jobs, schema.in_order(instance.jobs, solution.jobs), strict=True):
        if run.partition > last:
            yield f'job "{job.id}" is in partition {run.partition}, but the last partition is {last}'
        elif (partition := instance.partitions[run.partition]).name not in job.work:
            yield f'job "{job.id}" is in partition "{partition.name}", which its work does not name'
        elif run.level >= len(partition.levels):
            yield f'job "{job.id}" has level {run.level}, but the last level is {len(partition.levels) - 1}'
        if run.start < job.submit:
            yield f'job "{job.id}" starts at {run.start}, before it is submitted at {job.submit}'
    for switch in solution.power:
        if switch.partition > last:
            yield f"power has an entry for partition {switch.partition}, but the last partition is {last}"


def runs_of(instance: Instance, solution: Solution) -> Runs:
    runs, partitions = schema.in_order(instance.jobs, solution.jobs), instance.partitions
    partition, start, level = (column(runs, name) for name in ("partition", "start", "level"))
    work = np.array(
        [job.work[partitions[p].name] for job, p in zip(instance.jobs, partition.tolist(), strict=True)], np.int64
    )
    levels = [level for own in partitions for level in own.levels]
    chosen = np.cumsum([0, *(len(own.levels) for own in partitions)])[partition] + level
    ticks = -(-work * column(partitions, "top_mhz")[partition] // column(levels, "mhz")[chosen])
    idle, busy = schema.float_column(partitions, "idle_watts")[partition], schema.float_column(levels, "watts")[chosen]
    watts, milliwatts = draws(instance, np.arange(len(runs)), idle, busy)
    return Runs(partition, start, start + ticks, watts * job_table(instance).nodes, milliwatts)


def running_total(ticks: Ints, at: Ints, change: Ints) -> Ints:
    """The sum of the changes that have come by each of these ticks."""
    order = np.argsort(at, kind="stable")
    return np.append(0, np.cumsum(change[order]))[np.searchsorted(at[order], ticks, side="right")]


def censuses(instance: Instance, solution: Solution, runs: Runs) -> list[Census]:
    place, tick, boots, shutdowns = (column(solution.power, name) for name in ("partition", "tick", "boot", "shutdown"))
    found = []
    for index, partition in enumerate(instance.partitions):
        own, switches = runs.partition == index, place == index
        start, end, width, at = runs.start[own], runs.end[own], job_table(instance).nodes[own], tick[switches]
        ready, stopped = at + partition.boot.ticks, at + partition.shutdown.ticks
        ticks = union([0, instance.horizon], start, end, at, ready, stopped)
        began, booted = (running_total(ticks, when, boots[switches]) for when in (at, ready))
        left, down = (running_total(ticks, when, shutdowns[switches]) for when in (at, stopped))
        busy = running_total(ticks, start, width) - running_total(ticks, end, width)
        idle, off = (
            partition.initially_on + booted - left - busy,
            partition.nodes - partition.initially_on - began + down,
        )
        found.append(Census(ticks, idle, began - booted, left - down, off))
    return found


def _shortages(instance: Instance, counts: list[Census]) -> Iterator[str]:
    for partition, census in zip(instance.partitions, counts, strict=True):
        for k in np.flatnonzero(census.idle < 0)[:1]:
            yield (
                f'at tick {census.ticks[k]}, partition "{partition.name}" runs jobs on, or shuts down, '
                f"{-census.idle[k]} more nodes than are on"
            )
        for k in np.flatnonzero(census.off < 0)[:1]:
            yield (
                f'at tick {census.ticks[k]}, partition "{partition.name}" boots {-census.off[k]} more nodes '
                "than are off"
            )


def _over_the_cap(instance: Instance, runs: Runs) -> Iterator[str]:
    if instance.power_cap_watts is not None:
        ticks = np.unique(runs.start)
        drawn = running_total(ticks, runs.start, runs.milliwatts) - running_total(ticks, runs.end, runs.milliwatts)
        for k in np.flatnonzero(drawn > cap_milliwatts(instance))[:1]:
            yield f"at tick {ticks[k]}, jobs draw {drawn[k] / 1000:,} W, over the cap of {instance.power_cap_watts:,} W"


def draws_by_state(instance: Instance, runs: Runs, counts: list[Census]) -> dict[str, Draw]:
    """All that counts in the objective."""
    found: dict[str, list[Draw]] = {"idle": [], "boot": [], "shutdown": [], "off": []}
    for partition, census in zip(instance.partitions, counts, strict=True):
        inside = int(np.searchsorted(census.ticks, instance.horizon))
        watts = partition.idle_watts, partition.boot.watts, partition.shutdown.watts, partition.off_watts
        for name, each in zip(found, watts, strict=True):
            found[name].append(
                Draw(census.ticks[:inside], census.ticks[1 : inside + 1], getattr(census, name)[:inside] * each)
            )
    joined = {name: Draw(*map(np.concatenate, zip(*parts, strict=True))) for name, parts in found.items()}
    return {"work": Draw(runs.start, runs.end, runs.watts), **joined}


def power_curve(instance: Instance, solution: Solution) -> tuple[Ints, Floats]:
    """The ticks at which the power that counts changes, and its watts from each to the next."""
    runs = runs_of(instance, solution)
    parts = draws_by_state(instance, runs, censuses(instance, solution, runs)).values()
    begin, end, watts = (np.concatenate(part) for part in zip(*parts, strict=True))
    ticks, place = np.unique(np.concatenate([[0], begin, end]), return_inverse=True)
    return ticks, np.cumsum(np.bincount(place, np.concatenate([[0], watts, -watts])))[:-1].clip(0)


def _waiting(instance: Instance, runs: Runs) -> dict[str, float]:
    if not instance.jobs:
        return {}
    jobs, ticks = job_table(instance), (runs.end - runs.start).astype(float)
    wait, seconds = (runs.start - jobs.submit) * instance.tick_s, ticks * instance.tick_s
    past = (runs.end - np.maximum(runs.start, instance.horizon)).clip(0).astype(float)
    return {
        "mean_wait_s": float(wait.mean()),
        "p95_wait_s": float(np.quantile(wait, 0.95)),
        "max_wait_s": float(wait.max()),
        "mean_bounded_slowdown": float(np.maximum((wait + seconds) / np.maximum(seconds, _SLOWDOWN_S), 1).mean()),
        "share_past_horizon": float(past @ jobs.nodes / (ticks @ jobs.nodes)),
    }


def match(instance: Instance, solution: Solution) -> Instance:
    """Each job's slack is raised until its end in this solution is not late."""
    late = (runs_of(instance, solution).end - job_table(instance).deadline).tolist()
    jobs = zip(instance.jobs, late, strict=True)
    return instance.replace(
        jobs=[dict(job) | {"slack": job.slack + ticks} if ticks > 0 else job for job, ticks in jobs]
    )
