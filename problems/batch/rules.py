"""The rules that a solution of `batch` must keep. Each function yields the ways in which one is broken."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from wattbound.core.errors import some
from wattbound.core.schema import Ints, column, in_order
from wattbound.core.steps import load_at, running_total
from wattbound.core.ticks import union
from wattbound.problems.batch.hardware import Partition
from wattbound.problems.batch.model import Instance, Job, Run, Solution
from wattbound.problems.batch.modes import every_mode, find_modes, idle_milliwatts
from wattbound.problems.batch.schedules import Holds, Schedule, held_nodes, runs_by_job, shared_holds, switches_of
from wattbound.problems.batch.tables import cap_at, cap_steps, job_table, offer_tables


class Census(NamedTuple):
    """One partition's `holds`, and its nodes that run no job, from each of `ticks` until the next."""

    holds: Holds
    ticks: Ints
    idle: Ints
    boot: Ints
    shutdown: Ints
    off: Ints


def censuses(instance: Instance, solution: Solution, schedule: Schedule) -> list[Census]:
    place, tick, boots, shutdowns = switches_of(solution)
    found = []
    for index, partition in enumerate(instance.partitions):
        holds = held_nodes(instance, schedule, index)
        here = place == index
        ready = tick[here] + partition.boot.ticks
        stopped = tick[here] + partition.shutdown.ticks
        ticks = union([0, instance.horizon], holds.begin, holds.end, tick[here], ready, stopped)
        began, booted = (running_total(ticks, when, boots[here]) for when in (tick[here], ready))
        left, down = (running_total(ticks, when, shutdowns[here]) for when in (tick[here], stopped))
        idle = partition.initially_on + booted - left - load_at(ticks, *holds)
        off = partition.nodes - partition.initially_on - began + down
        found.append(Census(holds, ticks, idle, began - booted, left - down, off))
    return found


def broken_entries(instance: Instance, solution: Solution) -> Iterator[str]:
    """What one entry shows by itself."""
    last = len(instance.partitions) - 1
    jobs = job_table(instance)
    runs = runs_by_job(instance, solution)
    has_no_mode = find_modes(every_mode(instance), runs.partition, runs.level) < 0
    # Most entries are plain, and need no look of their own.
    is_doubtful = has_no_mode | (runs.start < jobs.submit) | jobs.started | jobs.shares | runs.has_hosts
    is_doubtful[runs.pauses[:, 0]] = True
    doubtful = np.flatnonzero(is_doubtful)
    chosen = [instance.jobs[index] for index in doubtful.tolist()]
    entries = in_order(chosen, solution.jobs) if chosen else []
    for job, run, is_misplaced in zip(chosen, entries, has_no_mode[doubtful].tolist(), strict=True):
        if run.partition > last:
            fault: str | None = f"is in partition {run.partition}, but the last partition is {last}"
        elif is_misplaced:
            fault = _wrong_place(job, run, instance.partitions[run.partition])
        else:
            fault = _wrong_time(job, run, instance.partitions[run.partition]) or _wrong_hosts(job, run)
        if fault:
            yield f'job "{job.id}" {fault}'
    switched = switches_of(solution)[0]
    for partition in switched[switched > last]:
        yield f"power has an entry for partition {partition}, but the last partition is {last}"


def _wrong_place(job: Job, run: Run, partition: Partition) -> str:
    if partition.name not in job.work:
        return f'is in partition "{partition.name}", which its work does not name'
    if not partition.holds(job.nodes, job.needs):
        return f'is in partition "{partition.name}", which has too few nodes for it, or none that meets its needs'
    return f"has level {run.level}, but the last level is {len(partition.levels) - 1}"


def _wrong_time(job: Job, run: Run, partition: Partition) -> str | None:
    if run.start < job.submit:
        return f"starts at {run.start}, before it is submitted at {job.submit}"
    if job.started and run.start > job.submit:
        return f"starts at {run.start}, but it is marked as started at {job.submit}"
    if not run.pauses:
        return None
    if job.restart is None:
        return "has pauses, but no restart that would allow them"
    if any(later <= earlier for earlier, later in pairwise(chain([run.start], *run.pauses))):
        return "has pauses that are empty, out of order, or without a tick of running before each"
    to_run = partition.duration(job.work[partition.name], run.level, job.sensitivity) + job.restart * len(run.pauses)
    if run.pauses[-1][1] - run.start - sum(until - since for since, until in run.pauses) >= to_run:
        return "has a pause after which nothing is left to run"
    return None


def _wrong_hosts(job: Job, run: Run) -> str | None:
    if job.needs is None:
        return None if run.hosts is None else "has hosts, but it takes whole nodes, which are only counted"
    if run.hosts is None or not len(run.hosts) == len(set(run.hosts)) == job.nodes:
        return f"shares nodes, so it needs hosts: a different label for each of its {job.nodes:,}"
    if job.started and job.recorded_hosts is not None and set(run.hosts) != set(job.recorded_hosts):
        return "is marked as started, so it must keep its recorded_hosts"
    return None


def overfull_hosts(instance: Instance, schedule: Schedule) -> Iterator[str]:
    all_stints, all_entries = schedule.tenancies()
    for index, (partition, offers) in enumerate(zip(instance.partitions, offer_tables(instance), strict=True)):
        here = schedule.partition[schedule.job[all_stints]] == index
        stint = np.tile(all_stints[here], 2)
        host = np.tile(schedule.host[all_entries[here]], 2)
        sign = np.repeat([-1, 1], here.sum())
        tick = np.where(sign < 0, schedule.end[stint], schedule.begin[stint])
        order = np.lexsort((sign, tick, host))
        needs = offers.needs[np.searchsorted(offers.job, schedule.job[stint[order]])]
        used = np.cumsum(sign[order, None] * needs, axis=0)
        for event, place in np.argwhere(used > column(partition.resources, "count"))[:1]:
            at, resource = order[event], partition.resources[place]
            yield (
                f'at tick {tick[at]}, job "{instance.jobs[schedule.job[stint[at]]].id}" overfills host {host[at]} of '
                f'partition "{partition.name}": its jobs need {used[event, place]} {resource.name}, of {resource.count}'
            )


def shortages(instance: Instance, counts: list[Census]) -> Iterator[str]:
    for partition, census in zip(instance.partitions, counts, strict=True):
        for k in np.flatnonzero(census.idle < 0)[:1]:
            yield (
                f'at tick {census.ticks[k]}, partition "{partition.name}" has too few nodes on: its jobs and shutdowns '
                f"need {-census.idle[k]} more, while {census.boot[k]} are booting and {census.off[k]} are off"
            )
        for k in np.flatnonzero(census.off < 0)[:1]:
            yield (
                f'at tick {census.ticks[k]}, partition "{partition.name}" boots {-census.off[k]} more nodes '
                "than are off"
            )


def over_the_cap(instance: Instance, schedule: Schedule) -> Iterator[str]:
    if not instance.has_cap:
        return
    modes = every_mode(instance)
    milliwatts = modes.milliwatts[find_modes(modes, schedule.partition, schedule.level)][schedule.job]
    ticks = union(schedule.begin, cap_steps(instance)[0])
    drawn = load_at(ticks, schedule.begin, schedule.end, milliwatts)
    for index, each in enumerate(idle_milliwatts(instance)):
        drawn += each * load_at(ticks, *shared_holds(schedule, index))
    cap = cap_at(instance, ticks)
    for k in np.flatnonzero(drawn > cap)[:1]:
        running = np.flatnonzero((schedule.begin <= ticks[k]) & (ticks[k] < schedule.end))
        largest_first = [instance.jobs[job].id for job in schedule.job[running[np.argsort(-milliwatts[running])]]]
        yield (
            f"at tick {ticks[k]}, jobs draw {drawn[k] / 1000:,} W, over the cap of {cap[k] / 1000:,} W; they are "
            f"{some(largest_first)}"
        )
