"""The rules and the objective of `dvfs`, its floor, and what it means to serve no task worse."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from wattbound.core import schema
from wattbound.core.results import Score, lateness_details
from wattbound.core.rounding import margin
from wattbound.core.schema import Floats
from wattbound.problems.dvfs.model import Instance, Run, Solution, Spell, task_arrays


def evaluate(instance: Instance, solution: Solution) -> Score:
    violations = schema.mismatches("task", (t.id for t in instance.tasks), (r.id for r in solution.tasks))
    violations = violations or list(_out_of_range(instance, solution))
    if violations:
        return Score(violations=violations)
    tasks = {task.id: task for task in instance.tasks}
    ticks = {run.id: instance.duration(tasks[run.id].work, run.level) for run in solution.tasks}
    spells: dict[int, list[Spell]] = defaultdict(list)
    runs: dict[int, list[Run]] = defaultdict(list)
    for spell in sorted(solution.power, key=lambda s: (-1 if s.boot is None else s.boot, s.shutdown)):
        spells[spell.server].append(spell)
    for run in sorted(solution.tasks, key=lambda r: r.start):
        runs[run.server].append(run)
        if run.start < tasks[run.id].arrival:
            violations.append(f'task "{run.id}" starts at {run.start}, before its arrival at {tasks[run.id].arrival}')
    for server in sorted({*spells, *runs, *range(instance.initially_on)}):
        violations += _broken_spells(instance, server, spells[server])
        violations += _broken_runs(instance, spells[server], runs[server], ticks)
    if violations:
        return Score(violations=violations)
    overruns = (run.start + ticks[run.id] - tasks[run.id].deadline for run in solution.tasks)
    late = [overrun for overrun in overruns if overrun > 0]
    boots = sum(spell.boot is not None for spell in solution.power)
    joules = _energy_joules(instance, solution, ticks, boots)
    return Score.of(joules, len(late), **lateness_details(late, instance.tick_s), boots=boots)


def _on_from(instance: Instance, spell: Spell) -> int:
    return 0 if spell.boot is None else spell.boot + instance.boot.ticks


def _out_of_range(instance: Instance, solution: Solution) -> Iterator[str]:
    for run in solution.tasks:
        if run.server >= instance.servers:
            yield f'task "{run.id}" is on server {run.server}, but the last server is {instance.servers - 1}'
        if run.level >= len(instance.levels):
            yield f'task "{run.id}" has level {run.level}, but the last level is {len(instance.levels) - 1}'
    for spell in solution.power:
        if spell.server >= instance.servers:
            yield f"server {spell.server} has a spell, but the last server is {instance.servers - 1}"


def _broken_spells(instance: Instance, server: int, spells: list[Spell]) -> Iterator[str]:
    without_boot = sum(spell.boot is None for spell in spells)
    if server < instance.initially_on and without_boot != 1:
        yield f'server {server} is on at tick 0, so exactly one of its spells must have "boot": null'
    if server >= instance.initially_on and without_boot:
        yield f'server {server} is off at tick 0, so none of its spells may have "boot": null'
    for spell in spells:
        if spell.shutdown < _on_from(instance, spell):
            yield f"server {server} shuts down at {spell.shutdown}, before its boot ends at {_on_from(instance, spell)}"
    for earlier, later in pairwise(spells):
        off_from = earlier.shutdown + instance.shutdown.ticks
        if later.boot is not None and later.boot < off_from:
            yield f"server {server} boots at {later.boot}, but is not off until {off_from}"


def _broken_runs(instance: Instance, spells: list[Spell], runs: list[Run], ticks: dict[str, int]) -> Iterator[str]:
    for earlier, later in pairwise(runs):
        if later.start < earlier.start + ticks[earlier.id]:
            yield f'tasks "{earlier.id}" and "{later.id}" overlap on server {later.server} at tick {later.start}'
    remaining = iter(spells)
    spell = next(remaining, None)
    for run in runs:
        while spell is not None and spell.shutdown <= run.start:
            spell = next(remaining, None)
        end = run.start + ticks[run.id]
        if spell is None or run.start < _on_from(instance, spell) or end > spell.shutdown:
            yield f'task "{run.id}" runs during [{run.start}, {end}), when server {run.server} is not on throughout'


def _energy_joules(instance: Instance, solution: Solution, ticks: dict[str, int], boots: int) -> dict[str, float]:
    on_ticks = sum(spell.shutdown - _on_from(instance, spell) for spell in solution.power)
    powered_ticks = sum(
        min(spell.shutdown + instance.shutdown.ticks, instance.horizon) - min(spell.boot or 0, instance.horizon)
        for spell in solution.power
    )
    watt_ticks = {
        "work": math.fsum(ticks[run.id] * instance.levels[run.level].watts for run in solution.tasks),
        "idle": (on_ticks - sum(ticks.values())) * instance.idle_watts,
        "boot": boots * instance.boot.watt_ticks,
        "shutdown": len(solution.power) * instance.shutdown.watt_ticks,
        "off": (instance.servers * instance.horizon - powered_ticks) * instance.off_watts,
    }
    return {part: value * instance.tick_s for part, value in watt_ticks.items()}


def floor(instance: Instance, late_limit: float) -> float:
    """Each task's cheapest on-time run, less the most that the permitted late tasks could save."""
    tasks = task_arrays(instance)
    fits = tasks.ticks <= (tasks.deadline - tasks.arrival)[:, None]
    on_time = np.where(fits, tasks.watt_ticks, np.inf).min(axis=1)
    return instance.tick_s * least_total(on_time, tasks.watt_ticks.min(axis=1), late_limit)


def least_total(on_time: Floats, late: Floats, late_limit: float) -> float:
    """The least sum of the tasks' costs, when at most `late_limit` of them pay their `late` cost instead."""
    allowed, saving = int(min(late_limit, len(late))), on_time - late
    order = np.argsort(-saving)
    costs = on_time.copy()
    costs[order[:allowed]] = np.minimum(on_time, late)[order[:allowed]]
    # Savings that round to one value may be in the wrong order, which matters only where the allowance ends.
    marginal = float(saving[order[allowed]]) if 0 < allowed < len(late) else 0.0
    return math.fsum(costs) - (margin(2, allowed * marginal) if 0 < marginal < math.inf else 0)


def match(instance: Instance, solution: Solution) -> Instance:
    """Each task's deadline becomes the later of its own and its end in this solution."""
    tasks = []
    for task, run in zip(instance.tasks, schema.in_order(instance.tasks, solution.tasks), strict=True):
        end = run.start + instance.duration(task.work, run.level)
        tasks.append(task if end <= task.deadline else dict(task) | {"deadline": end})
    return instance.replace(tasks=tasks)
