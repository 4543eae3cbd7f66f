"""Prioritised tasks on unequal multicore processors."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from wattbound.core import schema
from wattbound.core.results import Score
from wattbound.core.schema import Amount, Count, Floats, Id, Index, Ints, Machines, Positive, Record, Tick, Whole

WEIGHTS = {"high": 3, "medium": 2, "low": 1}


class Processor(Record):
    cores: Annotated[Machines, Field(le=10_000)]
    speed: Count
    busy_watts: Amount
    idle_watts: Amount
    price_per_s: Amount
    site: Whole = 0


class Task(Record):
    id: Id
    arrival: Tick
    length: Count
    priority: Literal["high", "medium", "low"]


class Instance(schema.Solvable["Solution"]):
    problem: Literal["priority"] = "priority"
    tick_s: Positive
    objective: Literal["energy", "cost"]
    processors: Annotated[tuple[Processor, ...], Field(min_length=1, max_length=1000, repr=False)]
    tasks: tuple[Task, ...] = Field(repr=False)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        schema.require_unique("tasks", (task.id for task in self.tasks))
        if sum(task.length for task in self.tasks) > 10**12 * min(p.speed for p in self.processors):
            raise ValueError("tasks: on the slowest processor they take over 10^12 ticks in all. Use a longer tick.")
        if len(self.tasks) * len(self.processors) > 5 * 10**7:
            raise ValueError("tasks: tasks times processors is over the limit of 50,000,000. Use fewer of either.")
        return self

    def duration(self, length: int, processor: int) -> int:
        return -(-length // self.processors[processor].speed)


class Run(Record):
    id: Id
    processor: Index
    core: Index
    start: Whole


class Solution(schema.Answer):
    problem: Literal["priority"] = "priority"
    tasks: tuple[Run, ...] = Field(repr=False)


class Certificate(schema.Certificate):
    """The duals of the last end, of service and of the cores; see docs/bounds/priority.md.

    `by_cut` has a row for each cut, and `core_prices` one for each kind of processor.
    """

    problem: Literal["priority"] = "priority"
    cuts: schema.Wholes
    by_cut: tuple[schema.RealRow, ...] = Field(repr=False)
    by_task: schema.Reals
    service_price: Amount
    ticks: Annotated[tuple[Annotated[Whole, Field(le=10**15)], ...], Field(min_length=1, repr=False)]
    core_prices: tuple[schema.RealRow, ...] = Field(repr=False)


class Tasks(NamedTuple):
    """`ticks` and `cost` have a column per processor. The objective is the chosen costs + `waiting` × the last end."""

    arrival: Ints
    weight: Ints
    ticks: Ints
    cost: Floats
    waiting: float


@schema.derived
def task_arrays(instance: Instance) -> Tasks:
    speed, cores = (schema.column(instance.processors, name) for name in ("speed", "cores"))
    busy, idle, price = (
        schema.float_column(instance.processors, n) for n in ("busy_watts", "idle_watts", "price_per_s")
    )
    ticks = -(-schema.column(instance.tasks, "length")[:, None] // speed)
    rate, waiting = (busy - idle, float(cores @ idle)) if instance.objective == "energy" else (price, 0.0)
    weight = np.array([WEIGHTS[task.priority] for task in instance.tasks], np.int64)
    return Tasks(
        schema.column(instance.tasks, "arrival"),
        weight,
        ticks,
        instance.tick_s * rate * ticks,
        instance.tick_s * waiting,
    )


def evaluate(instance: Instance, solution: Solution) -> Score:
    violations = schema.mismatches("task", (t.id for t in instance.tasks), (r.id for r in solution.tasks))
    violations = violations or list(_broken_runs(instance, solution))
    if violations:
        return Score(violations=violations)
    busy = [0] * len(instance.processors)
    completion = 0
    service = 0
    last_end = 0
    for task, run in zip(instance.tasks, schema.in_order(instance.tasks, solution.tasks), strict=True):
        end = run.start + instance.duration(task.length, run.processor)
        busy[run.processor] += end - run.start
        completion += end - task.arrival
        service += WEIGHTS[task.priority] * (end - task.arrival)
        last_end = max(last_end, end)
    used = list(zip(instance.processors, busy, strict=True))
    parts = {"price": math.fsum(p.price_per_s * ticks for p, ticks in used)}
    if instance.objective == "energy":
        idle = math.fsum(p.idle_watts * (p.cores * last_end - ticks) for p, ticks in used)
        parts = {"busy": math.fsum(p.busy_watts * ticks for p, ticks in used), "idle": idle}
    return Score.of(
        {k: v * instance.tick_s for k, v in parts.items()}, service, completion_ticks=completion, last_end=last_end
    )


def _broken_runs(instance: Instance, solution: Solution) -> Iterator[str]:
    spans = []
    for task, run in zip(instance.tasks, schema.in_order(instance.tasks, solution.tasks), strict=True):
        if run.processor >= len(instance.processors) or run.core >= instance.processors[run.processor].cores:
            yield f'task "{task.id}" is on core {run.core} of processor {run.processor}, which does not exist'
            continue
        if run.start < task.arrival:
            yield f'task "{task.id}" starts at {run.start}, before its arrival at {task.arrival}'
        end = run.start + instance.duration(task.length, run.processor)
        spans.append((run.processor, run.core, run.start, end, task.id))
    for (*place, _, end, first), (*next_place, start, _, second) in pairwise(sorted(spans)):
        if place == next_place and start < end:
            yield f'tasks "{first}" and "{second}" overlap on core {place[1]} of processor {place[0]} at tick {start}'


def floor(instance: Instance, service_limit: float) -> float:
    """Each task's least busy energy, or least price."""
    rate = schema.float_column(instance.processors, "busy_watts" if instance.objective == "energy" else "price_per_s")
    return instance.tick_s * math.fsum((task_arrays(instance).ticks * rate).min(axis=1))


def cores(instance: Instance) -> tuple[Ints, Ints]:
    """Each core's processor, and its index there. Cores past the number of tasks are of no use, and are left out."""
    counts = schema.column(instance.processors, "cores").clip(max=max(len(instance.tasks), 1))
    return np.repeat(np.arange(len(counts)), counts), np.concatenate([np.arange(count) for count in counts])


def assemble(instance: Instance, core: Ints, start: Ints) -> Solution:
    """A solution from each task's start, and its place in `cores`."""
    processor, index = (part[core].tolist() for part in cores(instance))
    runs = zip(instance.tasks, processor, index, start.tolist(), strict=True)
    return Solution.model_validate(
        {"tasks": [{"id": t.id, "processor": p, "core": c, "start": s} for t, p, c, s in runs]}
    )


def least_service(instance: Instance) -> int:
    tasks = task_arrays(instance)
    return int(tasks.weight @ tasks.ticks.min(axis=1))


def horizon(instance: Instance) -> int:
    """No core need stand idle after the last arrival."""
    tasks = task_arrays(instance)
    return int(tasks.arrival.max(initial=0) + tasks.ticks.max(axis=1).sum())


def binds(instance: Instance, service_limit: float) -> bool:
    """Whether a schedule that ends within the horizon could pass the limit."""
    return service_limit < 3 * len(instance.tasks) * horizon(instance)


def latest_ends(instance: Instance, service_limit: float, last_tick: int | None = None) -> Ints:
    """A task can use at most the service that the others leave when they all run at once, at top speed.

    None ends after `last_tick`, which is by default the horizon within which some optimum lies.
    """
    tasks = task_arrays(instance)
    spare = math.floor(min(service_limit, 2**61)) - least_service(instance)
    return np.minimum(
        tasks.arrival + tasks.ticks.min(axis=1) + spare // tasks.weight,
        horizon(instance) if last_tick is None else last_tick,
    )


def packed(instance: Instance, core: Ints, order: Ints) -> Solution:
    """Each core runs its tasks in this order, as early as it can."""
    tasks = task_arrays(instance)
    processor = cores(instance)[0]
    start = np.zeros_like(core)
    free = np.zeros_like(processor)
    for task in order:
        start[task] = max(free[core[task]], tasks.arrival[task])
        free[core[task]] = start[task] + tasks.ticks[task, processor[core[task]]]
    return assemble(instance, core, start)


def on_cores(instance: Instance, processor: Ints, start: Ints) -> Ints:
    """For each task, the core of its processor that has been free longest when it starts."""
    owner = cores(instance)[0]
    ticks = task_arrays(instance).ticks
    core = np.zeros_like(start)
    free = np.zeros_like(owner)
    for task in np.argsort(start):
        core[task] = np.argmin(np.where(owner == processor[task], free, 2**62))
        free[core[task]] = start[task] + ticks[task, processor[task]]
    return core
