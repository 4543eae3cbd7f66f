"""The files of `batch`: instances, solutions and certificates."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wattbound.core import schema
from wattbound.core.schema import Amount, Id, Length, Machines, Positive, Record, Tick, Transition, Whole
from wattbound.problems.dvfs.model import MAX_TOTAL_TICKS, Level

# These limits keep every sum of milliwatts exact in 64 bits.
MAX_WATTS, MAX_INTENSITY, MAX_CAP_WATTS = 10**6, 100, 10**12
MAX_MODES = 20_000_000
JOULES_PER_KWH = 3_600_000


class Partition(Record):
    name: Id
    nodes: Machines
    initially_on: Whole
    levels: Annotated[tuple[Level, ...], Field(min_length=1, max_length=100)]
    idle_watts: Amount
    off_watts: Amount
    boot: Transition
    shutdown: Transition

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.initially_on > self.nodes:
            raise ValueError(f"initially_on: {self.initially_on} is more than the {self.nodes} nodes. Lower it.")
        switching = [change.watts for change in (self.boot, self.shutdown) if change.ticks]
        busy = [level.watts for level in self.levels]
        if self.off_watts > min([self.idle_watts, *switching]):
            raise ValueError("off_watts is above the watts of an idle, booting or stopping node. Off must be cheapest.")
        if min(busy) < self.idle_watts:
            raise ValueError("a level draws less than idle_watts. Watts are a node's whole draw in that state.")
        if max(busy + switching) > MAX_WATTS:
            raise ValueError(f"a node draws more than the limit of {MAX_WATTS:,} W. Give watts, for one node.")
        return self

    @property
    def top_mhz(self) -> int:
        return max(level.mhz for level in self.levels)

    def duration(self, work: int, level: int) -> int:
        """The ticks that `work` takes at a level."""
        return -(-work * self.top_mhz // self.levels[level].mhz)


class Tariff(Record):
    """Each value, in `unit` per kWh, holds from its tick until the next. The last holds for ever."""

    unit: Id
    ticks: schema.Wholes
    values: schema.Reals

    @model_validator(mode="after")
    def _is_a_step_function(self) -> Self:
        if len(self.ticks) != len(self.values):
            raise ValueError(f"there are {len(self.ticks):,} ticks but {len(self.values):,} values. Give one for each.")
        if self.ticks[:1] != (0,) or any(later <= earlier for earlier, later in pairwise(self.ticks)):
            raise ValueError("ticks must start at 0, and rise.")
        if min(self.values) < 0:
            raise ValueError("a value is negative. Add a surcharge, or write 0.")
        return self


class Job(Record):
    id: Id
    submit: Tick
    nodes: Machines
    work: Annotated[dict[str, Length], Field(min_length=1)]
    requested: Length
    slack: Tick
    intensity: Annotated[Amount, Field(le=MAX_INTENSITY)] = 1.0
    recorded_start: Tick | None = None

    @property
    def deadline(self) -> int:
        """The last tick at which it can end without being late."""
        return self.submit + min(self.work.values()) + self.slack


class Instance(schema.Solvable["Solution"]):
    problem: Literal["batch"] = "batch"
    tick_s: Positive
    horizon: Tick
    partitions: Annotated[tuple[Partition, ...], Field(min_length=1, max_length=1000)]
    tariff: Tariff | None = None
    power_cap_watts: Annotated[Amount, Field(le=MAX_CAP_WATTS)] | None = None
    jobs: tuple[Job, ...] = Field(repr=False)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        schema.require_unique("partitions", (partition.name for partition in self.partitions))
        schema.require_unique("jobs", (job.id for job in self.jobs))
        size = {partition.name: partition.nodes for partition in self.partitions}
        if sum(size.values()) > schema.MAX_MACHINES:
            raise ValueError(f"partitions: there are more nodes than the limit of {schema.MAX_MACHINES:,}.")
        longest = choices = 0
        for index, job in enumerate(self.jobs):
            if not size.keys() >= job.work.keys():
                stranger = min(job.work.keys() - size.keys())
                raise ValueError(f'jobs[{index}] ("{job.id}"): work names no partition "{stranger}". Correct it.')
            if job.nodes > max(map(size.__getitem__, job.work)):
                raise ValueError(
                    f'jobs[{index}] ("{job.id}"): its {job.nodes:,} nodes fit in none of the partitions that its work '
                    "names. Remove it, or add nodes."
                )
            longest, choices = longest + max(job.work.values()), choices + len(job.work)
        if longest * max(p.top_mhz / min(level.mhz for level in p.levels) for p in self.partitions) > MAX_TOTAL_TICKS:
            raise ValueError("jobs: at the lowest level they take over 10^15 ticks in all. Use a longer tick.")
        if choices * max(len(partition.levels) for partition in self.partitions) > MAX_MODES:
            raise ValueError(f"jobs: jobs times partitions times levels is over the limit of {MAX_MODES:,}. Use fewer.")
        return self

    @property
    def unit(self) -> str:
        """What the objective is, for a table's header."""
        return "energy (J)" if self.tariff is None else f"cost ({self.tariff.unit})"

    @property
    def scale(self) -> float:
        """The objective of one watt for one tick, at a tariff of 1."""
        return self.tick_s if self.tariff is None else self.tick_s / JOULES_PER_KWH


class Run(Record):
    id: Id
    partition: Whole
    start: Annotated[Whole, Field(le=2 * MAX_TOTAL_TICKS)]
    level: Whole


class Switch(Record):
    partition: Whole
    tick: Annotated[Whole, Field(le=2 * MAX_TOTAL_TICKS)]
    boot: Annotated[Whole, Field(le=schema.MAX_MACHINES)]
    shutdown: Annotated[Whole, Field(le=schema.MAX_MACHINES)]


class Solution(schema.Answer):
    problem: Literal["batch"] = "batch"
    jobs: tuple[Run, ...] = Field(repr=False)
    power: tuple[Switch, ...] = Field(repr=False)


class Certificate(schema.Certificate):
    """Prices in each cell between `ticks`: of each partition's nodes, and then of a milliwatt if there is a cap.

    They are in watts times the tariff; see docs/bounds/batch.md.
    """

    problem: Literal["batch"] = "batch"
    ticks: Annotated[tuple[Annotated[Whole, Field(le=2 * MAX_TOTAL_TICKS)], ...], Field(min_length=1, repr=False)]
    prices: tuple[schema.RealRow, ...] = Field(repr=False)
    service_price: Amount
