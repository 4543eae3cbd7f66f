"""The files of `dvfs`: instances, solutions and certificates."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from wattbound.core import schema
from wattbound.core.schema import Amount, Floats, Id, Index, Ints, Length, Machines, Positive, Record, Tick, Whole
from wattbound.problems.hardware import MAX_TOTAL_TICKS, Level, Transition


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


class Instance(schema.Solvable["Solution"]):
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
    server: Index
    start: Whole
    level: Index


class Spell(Record):
    server: Index
    boot: Whole | None
    shutdown: Whole


class Solution(schema.Answer):
    problem: Literal["dvfs"] = "dvfs"
    tasks: tuple[Run, ...] = Field(repr=False)
    power: tuple[Spell, ...] = Field(repr=False)


class SpellPrices(Record):
    """A price for each task, and the dominance tolerance of its group's search; see docs/bounds/dvfs.md."""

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
    return Tasks(arrival, deadline, ticks, ticks * schema.float_column(instance.levels, "watts"))


def assemble(instance: Instance, server: Ints, start: Ints, level: Ints, spells: Ints) -> Solution:
    """A solution from arrays in task order, and rows of (server, boot, shutdown) in which boot -1 means none."""
    runs = zip(instance.tasks, server.tolist(), start.tolist(), level.tolist(), strict=True)
    return Solution.model_validate(
        {
            "tasks": [{"id": task.id, "server": s, "start": t, "level": k} for task, s, t, k in runs],
            "power": [{"server": s, "boot": None if b < 0 else b, "shutdown": e} for s, b, e in spells.tolist()],
        }
    )
