"""The files of `batch`: instances, solutions and certificates."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from wattbound.core import schema
from wattbound.core.schema import Amount, Id, Index, Length, Machines, Positive, Record, Tick, Whole, added
from wattbound.problems.batch.hardware import FULLY_SENSITIVE, CapWatts, Partition, PowerCaps, Tariff, Units
from wattbound.problems.hardware import JOULES_PER_KWH, MAX_TOTAL_TICKS

MAX_INTENSITY = 100
MAX_MODES = 20_000_000

FarTick = Annotated[Whole, Field(le=2 * MAX_TOTAL_TICKS)]


class Job(Record):
    id: Id
    submit: Tick
    nodes: Machines
    work: Annotated[dict[str, Length], Field(min_length=1)]
    requested: Length
    slack: Tick
    intensity: Annotated[Amount, Field(le=MAX_INTENSITY)] = 1.0
    recorded_start: Tick | None = None
    needs: Annotated[dict[str, Units], Field(min_length=1)] | None = added()
    recorded_hosts: tuple[Whole, ...] | None = added()
    sensitivity: Annotated[Whole, Field(le=FULLY_SENSITIVE)] = added(FULLY_SENSITIVE)
    started: StrictBool = added(False)
    restart: Tick | None = added()
    recorded_partition: str | None = added()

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
    power_cap_watts: CapWatts | None = None
    jobs: tuple[Job, ...] = Field(repr=False)
    power_caps: PowerCaps | None = added(repr=False)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        schema.require_unique("partitions", (partition.name for partition in self.partitions))
        schema.require_unique("jobs", (job.id for job in self.jobs))
        if sum(partition.nodes for partition in self.partitions) > schema.MAX_MACHINES:
            raise ValueError(f"partitions: there are more nodes than the limit of {schema.MAX_MACHINES:,}.")
        if self.power_cap_watts is not None and self.power_caps is not None:
            raise ValueError("power_caps stands in place of power_cap_watts. Keep one of them.")
        if len({tariff and tariff.unit for tariff in self.tariffs}) > 1:
            raise ValueError("partitions: every partition needs a tariff in the same unit: its own, or the instance's.")
        by_name = {partition.name: partition for partition in self.partitions}
        longest = choices = 0
        for index, job in enumerate(self.jobs):
            if fault := _fault_of(job, by_name):
                raise ValueError(f'jobs[{index}] ("{job.id}"): {fault}')
            longest += max(job.work.values())
            choices += len(job.work)
        slowest = max(one.top_pace / min(level.pace for level in one.levels) for one in self.partitions)
        if longest * slowest > MAX_TOTAL_TICKS:
            raise ValueError("jobs: at the lowest level they take over 10^15 ticks in all. Use a longer tick.")
        if choices * max(len(partition.levels) for partition in self.partitions) > MAX_MODES:
            raise ValueError(f"jobs: jobs times partitions times levels is over the limit of {MAX_MODES:,}. Use fewer.")
        return self

    @property
    def tariffs(self) -> list[Tariff | None]:
        """The one in force in each partition."""
        return [partition.tariff or self.tariff for partition in self.partitions]

    @property
    def has_cap(self) -> bool:
        return self.power_cap_watts is not None or self.power_caps is not None

    @property
    def unit(self) -> str:
        """What the objective is, for a table's header."""
        if (first := self.tariffs[0]) is None:
            return "energy (J)"
        is_clipped = any(tariff and tariff.billed for tariff in self.tariffs)
        return f"cost with negative prices as 0 ({first.unit})" if is_clipped else f"cost ({first.unit})"

    @property
    def scale(self) -> float:
        """The objective of one watt for one tick, at a tariff of 1."""
        return self.tick_s if self.tariffs[0] is None else self.tick_s / JOULES_PER_KWH


def _fault_of(job: Job, partitions: dict[str, Partition]) -> str | None:
    if not partitions.keys() >= job.work.keys():
        return f'work names no partition "{min(job.work.keys() - partitions.keys())}". Correct it.'
    if not any(partitions[name].holds(job.nodes, job.needs) for name in job.work):
        if any(partitions[name].holds(job.nodes, None) for name in job.work):
            return f"no node in the partitions that its work names meets its needs, {job.needs}. Lower them."
        return f"its {job.nodes:,} nodes fit in none of the partitions that its work names. Remove it, or add nodes."
    if job.recorded_partition not in (None, *job.work):
        return f'recorded_partition is "{job.recorded_partition}", which its work does not name. Correct it.'
    hosts = job.recorded_hosts
    if hosts is not None and not len(hosts) == len(set(hosts)) == job.nodes:
        return f"recorded_hosts must have a different label for each of its {job.nodes:,} nodes."
    return None


class Run(Record):
    id: Id
    partition: Index
    start: FarTick
    level: Index
    hosts: tuple[Whole, ...] | None = added()
    pauses: tuple[tuple[FarTick, FarTick], ...] = added(())


class Switch(Record):
    partition: Index
    tick: FarTick
    boot: Annotated[Whole, Field(le=schema.MAX_MACHINES)]
    shutdown: Annotated[Whole, Field(le=schema.MAX_MACHINES)]


class Solution(schema.Answer):
    problem: Literal["batch"] = "batch"
    jobs: tuple[Run, ...] = Field(repr=False)
    power: tuple[Switch, ...] = Field(repr=False)


class Certificate(schema.Certificate):
    """Prices in each cell between `ticks`: of a unit of each resource, in the order of `resource_table`.

    They are in watts times the tariff; see docs/bounds/batch.md.
    """

    problem: Literal["batch"] = "batch"
    ticks: Annotated[tuple[FarTick, ...], Field(min_length=1, repr=False)]
    prices: tuple[schema.RealRow, ...] = Field(repr=False)
    service_price: Amount
