"""Frequency scaling and server on/off, with deadlines."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from wattbound.core import schema
from wattbound.core.problem import Score
from wattbound.core.schema import Amount, Floats, Id, Ints, Length, Machines, Positive, Record, Tick, Transition, Whole

MAX_TOTAL_TICKS = 10**15


class Level(Record):
    mhz: Annotated[Length, Field(le=10**6)]
    watts: Amount


class Task(Record):
    id: Id
    arrival: Tick
    work: Length
    deadline: Tick

    @model_validator(mode="after")
    def _deadline_follows_arrival(self) -> Self:
        if self.deadline < self.arrival:
            raise ValueError(
                f"deadline {self.deadline} is before arrival {self.arrival}. "
                "Deadlines are absolute ticks, not durations."
            )
        return self


class Instance(schema.Document):
    problem: Literal["dvfs"] = "dvfs"
    tick_s: Positive
    horizon: Tick
    period: Length
    servers: Machines
    initially_on: Whole
    levels: Annotated[tuple[Level, ...], Field(min_length=1, max_length=100)]
    idle_watts: Amount
    off_watts: Amount
    boot: Transition
    shutdown: Transition
    tasks: tuple[Task, ...] = Field(repr=False)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        schema.require_unique("tasks", (task.id for task in self.tasks))
        if self.initially_on > self.servers:
            raise ValueError(f"initially_on: {self.initially_on} is more than the {self.servers} servers. Lower it.")
        slowdown = self.top_mhz / min(level.mhz for level in self.levels)
        if slowdown * sum(task.work for task in self.tasks) > MAX_TOTAL_TICKS:
            raise ValueError("tasks: at the lowest level they take over 10^15 ticks in all. Use a longer tick.")
        return self

    @property
    def top_mhz(self) -> int:
        return max(level.mhz for level in self.levels)

    def duration(self, work: int, level: int) -> int:
        """The ticks that `work` takes at a level."""
        return -(-work * self.top_mhz // self.levels[level].mhz)


class Run(Record):
    id: Id
    server: Whole
    start: Whole
    level: Whole


class Spell(Record):
    server: Whole
    boot: Whole | None
    shutdown: Whole


class Solution(schema.Answer):
    problem: Literal["dvfs"] = "dvfs"
    tasks: tuple[Run, ...] = Field(repr=False)
    power: tuple[Spell, ...] = Field(repr=False)


class SpellPrices(Record):
    """A price for each task, and the grade of search that proves it. `idle_share` of the idle power is counted."""

    idle_share: Annotated[Amount, Field(le=1)]
    prices: schema.Reals
    grades: schema.Wholes


class Certificate(schema.Certificate):
    """A potential in watt-ticks: linear between `ticks`, and constant outside them."""

    problem: Literal["dvfs"] = "dvfs"
    ticks: Annotated[tuple[Annotated[Whole, Field(le=MAX_TOTAL_TICKS)], ...], Field(min_length=1, repr=False)]
    potential: schema.Reals
    spells: SpellPrices | None = None


class Tasks(NamedTuple):
    """The tasks as arrays. `ticks` and `watt_ticks` have a column per level."""

    arrival: Ints
    deadline: Ints
    ticks: Ints
    watt_ticks: Floats


@schema.derived
def task_arrays(instance: Instance) -> Tasks:
    arrival, work, deadline = (schema.column(instance.tasks, name) for name in ("arrival", "work", "deadline"))
    ticks = -(-work[:, None] * instance.top_mhz // schema.column(instance.levels, "mhz"))
    return Tasks(arrival, deadline, ticks, ticks * schema.column(instance.levels, "watts", float))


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
    late = sum(run.start + ticks[run.id] > tasks[run.id].deadline for run in solution.tasks)
    boots = sum(spell.boot is not None for spell in solution.power)
    return Score.of(_energy_joules(instance, solution, ticks, boots), late, boots=boots)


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
    excused = np.argsort(late - on_time)[: int(min(late_limit, len(late)))]
    costs = on_time.copy()
    costs[excused] = np.minimum(on_time, late)[excused]
    return math.fsum(costs)


def assemble(instance: Instance, server: Ints, start: Ints, level: Ints, spells: Ints) -> Solution:
    """A solution from arrays in task order, and rows of (server, boot, shutdown) in which boot -1 means none."""
    runs = zip(instance.tasks, server.tolist(), start.tolist(), level.tolist(), strict=True)
    return Solution.model_validate(
        {
            "tasks": [{"id": task.id, "server": s, "start": t, "level": k} for task, s, t, k in runs],
            "power": [{"server": s, "boot": None if b < 0 else b, "shutdown": e} for s, b, e in spells.tolist()],
        }
    )
