"""Solutions as bars for a timeline. Bars of work are drawn over idle ones."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from wattbound.core.problem import Bar
from wattbound.core.schema import in_order
from wattbound.problems import dvfs, priority, provisioning, workflow

Bars = Iterator[Bar]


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
    """The first 2,000 ticks, and at most 40 evenly spaced servers, stacked by state."""
    booted, stopped = (np.cumsum(counts[:2000]) for counts in (solution.boot, solution.shutdown))
    on = instance.initially_on + provisioning.delayed(booted, instance.boot.ticks) - stopped
    tops = [np.minimum(on, provisioning.needed(instance)[: len(on)]), on, instance.initially_on + booted - stopped]
    tops.append(tops[-1] + stopped - provisioning.delayed(stopped, instance.shutdown.ticks))
    for lane, server in enumerate(range(0, instance.servers, -(-instance.servers // 40))):
        tick = 0
        for state, ticks in groupby(np.sum([top <= server for top in tops], axis=0).tolist()):
            begin, tick = tick, tick + len(list(ticks))
            if state < 4:
                yield Bar(lane, begin, tick, ("serving", "idle", "boot", "shutdown")[state])


def of_workflow(instance: workflow.Instance, solution: workflow.Solution) -> Bars:
    ticks = {(flow.id, task.id): task.ticks for flow in instance.workflows for task in flow.tasks}
    for run in solution.tasks:
        yield from (Bar(host, run.start, run.start + ticks[run.workflow, run.id], "awake") for host in set(run.hosts))


def of_priority(instance: priority.Instance, solution: priority.Solution) -> Bars:
    first = np.cumsum([0, *(processor.cores for processor in instance.processors)])
    for task, run in zip(instance.tasks, in_order(instance.tasks, solution.tasks), strict=True):
        end = run.start + instance.duration(task.length, run.processor)
        yield Bar(first[run.processor] + run.core, run.start, end, f"{task.priority} priority")
