"""Solutions as bars for a timeline. Bars of work are drawn over idle ones."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from wattbound.core.problem import Bar
from wattbound.core.schema import Ints, in_order
from wattbound.problems import batch, dispatch, dvfs, placement, priority, provisioning, two_stage, workflow
from wattbound.problems.batch.rules import censuses

Bars = Iterator[Bar]
_LANES = 40


def of_dvfs(instance: dvfs.Instance, solution: dvfs.Solution) -> Bars:
    for spell in solution.power:
        ready = 0 if spell.boot is None else spell.boot + instance.boot.ticks
        yield Bar(spell.server, spell.boot or 0, ready, "boot")
        yield Bar(spell.server, ready, spell.shutdown, "idle")
        yield Bar(spell.server, spell.shutdown, spell.shutdown + instance.shutdown.ticks, "shutdown")
    for task, run in zip(instance.tasks, in_order(instance.tasks, solution.tasks), strict=True):
        yield Bar(
            run.server,
            run.start,
            run.start + instance.duration(task.work, run.level),
            f"{instance.levels[run.level].mhz} MHz",
        )


def of_provisioning(instance: provisioning.Instance, solution: provisioning.Solution) -> Bars:
    """The first 2,000 ticks, with the servers stacked by state in at most 40 lanes."""
    booted, stopped = (np.cumsum(counts[:2000]) for counts in (solution.boot, solution.shutdown))
    on = instance.initially_on + provisioning.delayed(booted, instance.boot.ticks) - stopped
    tops = [np.minimum(on, provisioning.needed(instance)[: len(on)]), on, instance.initially_on + booted - stopped]
    tops.append(tops[-1] + stopped - provisioning.delayed(stopped, instance.shutdown.ticks))
    yield from _stacked(np.arange(len(on) + 1), tops, instance.servers, "serving")


def of_batch(instance: batch.Instance, solution: batch.Solution) -> Bars:
    """Each partition's nodes, stacked by state in at most 40 lanes. A solution does not tell nodes apart."""
    first = 0
    for partition, count in zip(
        instance.partitions, censuses(instance, solution, batch.schedule_of(instance, solution)), strict=True
    ):
        states = np.array([count.idle, count.boot, count.shutdown])
        tops = np.cumsum([partition.nodes - count.off - states.sum(axis=0), *states], axis=0)[:, :-1]
        yield from (
            bar._replace(machine=first + bar.machine) for bar in _stacked(count.ticks, tops, partition.nodes, "busy")
        )
        first += partition.nodes


def _stacked(ticks: Ints, tops: Sequence[Ints] | Ints, machines: int, work: str) -> Bars:
    """From each tick to the next, `tops` are the running totals of machines at work, idle, booting and stopping."""
    step = -(-machines // _LANES)
    for machine in range(0, machines, step):
        size = min(step, machines - machine)
        state = np.sum(np.asarray(tops) <= machine + size // 2, axis=0)
        changes = np.flatnonzero(np.diff(state, prepend=-1, append=-1)).tolist()
        for begin, end in pairwise(changes):
            if state[begin] < len(tops):
                name = (work, "idle", "boot", "shutdown")[state[begin]]
                yield Bar(machine, int(ticks[begin]), int(ticks[end]), name, size)


def of_dispatch(instance: dispatch.Fields, solution: dispatch.Solution | two_stage.Solution) -> Bars:
    """A lane for each job, as long as its delay in seconds."""
    center = dispatch.centers_of(instance, solution.jobs)
    delays = np.bincount(center)[center] * dispatch.alone(instance).seconds[np.arange(len(center)), center]
    for job, (k, delay) in enumerate(zip(center.tolist(), delays.tolist(), strict=True)):
        yield Bar(job, 0, delay, f"centre {k}")


def of_placement(instance: placement.Instance, solution: placement.Solution) -> Bars:
    """A lane for each server, coloured by its load."""
    start, end = placement.lives(instance)
    server = placement.servers_of(instance, solution)
    for index in np.unique(server[server >= 0]).tolist():
        is_here = server == index
        slots = instance.servers[index].slots
        ticks = np.union1d(start[is_here], end[is_here])
        vms = np.searchsorted(np.sort(start[is_here]), ticks, "right") - np.searchsorted(
            np.sort(end[is_here]), ticks, "right"
        )
        for (begin, until), count in zip(pairwise(ticks.tolist()), vms.tolist(), strict=False):
            if count:
                yield Bar(index, begin, until, f"up to {25 * -(-4 * count // slots)}% full")


def of_workflow(instance: workflow.Instance, solution: workflow.Solution) -> Bars:
    ticks = {(flow.id, task.id): task.ticks for flow in instance.workflows for task in flow.tasks}
    for run in solution.tasks:
        yield from (Bar(host, run.start, run.start + ticks[run.workflow, run.id], "awake") for host in set(run.hosts))


def of_priority(instance: priority.Instance, solution: priority.Solution) -> Bars:
    first = np.cumsum([0, *(processor.cores for processor in instance.processors)])
    for task, run in zip(instance.tasks, in_order(instance.tasks, solution.tasks), strict=True):
        end = run.start + instance.duration(task.length, run.processor)
        yield Bar(first[run.processor] + run.core, run.start, end, f"{task.priority} priority")
