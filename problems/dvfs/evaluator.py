"""The rules and the objective of `dvfs`, its floor, and what it means to serve no task worse."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattbound.core import schema
from wattbound.core.results import Score, lateness_details
from wattbound.core.rounding import margin
from wattbound.core.schema import Floats, Ints
from wattbound.problems.dvfs.model import Instance, Solution, Spell, task_arrays


class _Runs(NamedTuple):
    """A solution's runs, in the order of the instance's tasks."""

    server: Ints
    start: Ints
    level: Ints
    end: Ints


def evaluate(instance: Instance, solution: Solution) -> Score:
    violations = schema.mismatches("task", (t.id for t in instance.tasks), (r.id for r in solution.tasks))
    violations = violations or list(_out_of_range(instance, solution))
    if violations:
        return Score(violations=violations)
    tasks = task_arrays(instance)
    listed = schema.in_order(instance.tasks, solution.tasks)
    server, start, level = (schema.column(listed, field) for field in ("server", "start", "level"))
    runs = _Runs(server, start, level, start + tasks.ticks[np.arange(len(listed)), level])
    for task in np.flatnonzero(start < tasks.arrival):
        name, arrival = listed[task].id, tasks.arrival[task]
        violations.append(f'task "{name}" starts at {start[task]}, before its arrival at {arrival}')
    violations += _broken_servers(instance, solution, runs)
    if violations:
        return Score(violations=violations)
    late = (runs.end - tasks.deadline)[runs.end > tasks.deadline].tolist()
    boots = sum(spell.boot is not None for spell in solution.power)
    joules = _energy_joules(instance, solution, runs, boots)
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


def _broken_servers(instance: Instance, solution: Solution, runs: _Runs) -> Iterator[str]:
    spells: dict[int, list[Spell]] = defaultdict(list)
    for spell in solution.power:
        spells[spell.server].append(spell)
    order = np.lexsort((runs.start, runs.server))
    used, firsts = np.unique(runs.server[order], return_index=True)
    hosted = dict(zip(used.tolist(), np.split(order, firsts[1:]), strict=False))
    for server in sorted({*spells, *hosted, *range(instance.initially_on)}):
        in_time = sorted(spells[server], key=lambda s: (-1 if s.boot is None else s.boot, s.shutdown))
        yield from _broken_spells(instance, server, in_time)
        if server in hosted:
            yield from _broken_runs(instance, in_time, runs, hosted[server])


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


def _broken_runs(instance: Instance, spells: list[Spell], runs: _Runs, tasks: Ints) -> Iterator[str]:
    """`tasks` are those of one server, in order of start."""
    server = runs.server[tasks[0]]
    start = runs.start[tasks]
    end = runs.end[tasks]
    for place in np.flatnonzero(start[1:] < end[:-1]):
        earlier, later = (instance.tasks[task].id for task in tasks[place : place + 2])
        yield f'tasks "{earlier}" and "{later}" overlap on server {server} at tick {start[place + 1]}'
    # A task belongs to the first spell that ends after its start. An empty spell follows the last.
    on_from, shutdown = np.array([*((_on_from(instance, s), s.shutdown) for s in spells), (0, 0)]).T
    spell = np.searchsorted(np.maximum.accumulate(shutdown[:-1]), start, side="right")
    for place in np.flatnonzero((start < on_from[spell]) | (end > shutdown[spell])):
        name = instance.tasks[tasks[place]].id
        yield f'task "{name}" runs during [{start[place]}, {end[place]}), when server {server} is not on throughout'


def _energy_joules(instance: Instance, solution: Solution, runs: _Runs, boots: int) -> dict[str, float]:
    ticks = runs.end - runs.start
    watts = schema.float_column(instance.levels, "watts")
    on_ticks = sum(spell.shutdown - _on_from(instance, spell) for spell in solution.power)
    powered_ticks = sum(
        min(spell.shutdown + instance.shutdown.ticks, instance.horizon) - min(spell.boot or 0, instance.horizon)
        for spell in solution.power
    )
    watt_ticks = {
        "work": math.fsum((ticks * watts[runs.level]).tolist()),
        "idle": (on_ticks - sum(ticks.tolist())) * instance.idle_watts,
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


# Taking a task's saving, and multiplying it by the late tasks.
_REFUND_ROUNDINGS = 2


def least_total(on_time: Floats, late: Floats, late_limit: float) -> float:
    """The least sum of the tasks' costs, when at most `late_limit` of them pay their `late` cost instead."""
    allowed = int(min(late_limit, len(late)))
    saving = on_time - late
    order = np.argsort(-saving)
    costs = on_time.copy()
    costs[order[:allowed]] = np.minimum(on_time, late)[order[:allowed]]
    # Savings that round to one value may be in the wrong order, which matters only where the allowance ends.
    marginal = float(saving[order[allowed]]) if 0 < allowed < len(late) else 0.0
    return math.fsum(costs) - (margin(_REFUND_ROUNDINGS, allowed * marginal) if 0 < marginal < math.inf else 0)


def match(instance: Instance, solution: Solution) -> Instance:
    """Each task's deadline becomes the later of its own and its end in this solution."""
    tasks = []
    for task, run in zip(instance.tasks, schema.in_order(instance.tasks, solution.tasks), strict=True):
        end = run.start + instance.duration(task.work, run.level)
        tasks.append(task if end <= task.deadline else dict(task) | {"deadline": end})
    return instance.replace(tasks=tasks)
