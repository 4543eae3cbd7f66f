"""The files of batch; see docs/batch.md. `batch_score` checks a solution, and `batch_bound` a certificate."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Optional

from .batch_hardware import PERCENT, CapWatts, Level, Partition, PowerCaps, Tariff, milliwatts
from .curves import require_cells
from .documents import Document, Proof, require_unique
from .guards import quote, require
from .schema import Added, Count, Default, Duration, Index, Length, Name, NonNegative, Positive, Range, Real, Tick

JOULES_PER_KWH = 3_600_000
NO_TARIFF = Tariff("J", ticks=[0], values=[Fraction(1)], forecast=None, billed=None)

FarTick = Annotated[int, Range(0, 2 * 10**15)]
Nodes = Annotated[int, Range(0, 10**6)]
Needs = Annotated[dict[str, Count], Length(1)]


@dataclass(frozen=True)
class Job:
    id: Name
    submit: Tick
    nodes: Count
    work: Annotated[dict[str, Duration], Length(1)]
    requested: Duration
    slack: Tick
    intensity: Annotated[Fraction, Range(0, 100), Default(1)]
    recorded_start: Annotated[Optional[Tick], Default(None)]
    needs: Annotated[Optional[Needs], Added(None)]
    recorded_hosts: Annotated[Optional[Sequence[Index]], Added(None)]
    sensitivity: Annotated[int, Range(0, PERCENT), Added(PERCENT)]
    started: Annotated[bool, Added(False)]
    restart: Annotated[Optional[Tick], Added(None)]
    recorded_partition: Annotated[Optional[str], Added(None)]

    def __post_init__(self) -> None:
        require(self.recorded_partition in (None, *self.work), "recorded_partition must be one that work names")
        if self.recorded_hosts is not None:
            require(self.has_a_label_for_each_node(self.recorded_hosts), "recorded_hosts must name each node once")

    @property
    def due(self) -> int:
        """The last tick at which the job can end and not be late."""
        return self.submit + min(self.work.values()) + self.slack

    def has_a_label_for_each_node(self, hosts: Sequence[int]) -> bool:
        """Whether the labels differ, and are as many as the job's nodes."""
        return len(hosts) == len(set(hosts)) == self.nodes

    def fits(self, partition: Partition) -> bool:
        """Whether the partition has enough nodes, and they have all that the job needs."""
        counts = {resource.name: resource.count for resource in partition.resources}
        has_enough = all(need <= counts.get(name, 0) for name, need in (self.needs or {}).items())
        return has_enough and self.nodes <= partition.nodes

    def takes(self, partition: Partition) -> list[int]:
        """Of each resource, on each of the job's nodes. A job with no needs takes all."""
        return [each.count if self.needs is None else self.needs.get(each.name, 0) for each in partition.resources]

    def extra_watts(self, partition: Partition, level: Level) -> Fraction:
        """What the whole job adds to the idle draw of its nodes."""
        watts = self.nodes * self.intensity * (level.watts - partition.idle_watts)
        if self.needs is None:
            return watts
        terms = zip(partition.shares(level), self.takes(partition), partition.resources)
        return watts * sum(share * need / resource.count for share, need, resource in terms)

    def milliwatts(self, partition: Partition, level: Level) -> int:
        """The job's draw, as the cap counts it. The idle draw of shared nodes counts apart."""
        whole_nodes = self.nodes if self.needs is None else 0
        return milliwatts(whole_nodes * partition.idle_watts + self.extra_watts(partition, level))


@dataclass(frozen=True)
class Instance(Document):
    tick_s: Positive
    horizon: Tick
    partitions: Annotated[Sequence[Partition], Length(1, 1000)]
    tariff: Annotated[Optional[Tariff], Default(None)]
    power_cap_watts: Annotated[Optional[CapWatts], Default(None)]
    jobs: Sequence[Job]
    power_caps: Annotated[Optional[PowerCaps], Added(None)]

    def __post_init__(self) -> None:
        require_unique((partition.name for partition in self.partitions), "partitions")
        require_unique((job.id for job in self.jobs), "jobs")
        require(self.power_cap_watts is None or self.power_caps is None, "it has both power_cap_watts and power_caps")
        units = {None if tariff is NO_TARIFF else tariff.unit for tariff in map(self.tariff_of, self.partitions)}
        require(len(units) == 1, "every partition needs a tariff in the same unit")
        named = {partition.name: partition for partition in self.partitions}
        for job in self.jobs:
            require(job.work.keys() <= named.keys(), f"the work of job {quote(job.id)} names an unknown partition")
            require(any(job.fits(named[name]) for name in job.work), f"job {quote(job.id)} fits no partition")

    @property
    def caps(self) -> dict[int, Optional[int]]:
        """By rising tick, the cap's milliwatts from then on, or None for no cap. It is empty if there never is one."""
        if self.power_caps is None:
            return {} if self.power_cap_watts is None else {0: milliwatts(self.power_cap_watts)}
        steps = zip(self.power_caps.ticks, self.power_caps.watts)
        return {tick: None if watts is None else milliwatts(watts) for tick, watts in steps}

    def tariff_of(self, partition: Partition) -> Tariff:
        """The tariff in force there, which is 1 throughout if none is given."""
        return partition.tariff or self.tariff or NO_TARIFF

    @property
    def cost_unit(self) -> Fraction:
        """The objective of one watt for one tick, at a tariff of 1."""
        return self.tick_s if self.tariff_of(self.partitions[0]) is NO_TARIFF else self.tick_s / JOULES_PER_KWH


@dataclass(frozen=True)
class Run:
    id: Name
    partition: Index
    start: FarTick
    level: Index
    hosts: Annotated[Optional[Sequence[Index]], Added(None)]
    pauses: Annotated[Sequence[Annotated[Sequence[FarTick], Length(2, 2)]], Added(())]


@dataclass(frozen=True)
class Switch:
    partition: Index
    tick: FarTick
    boot: Nodes
    shutdown: Nodes


@dataclass(frozen=True)
class Solution(Document):
    jobs: Sequence[Run]
    power: Sequence[Switch]


@dataclass(frozen=True)
class Certificate(Proof):
    ticks: Annotated[Sequence[FarTick], Length(1)]
    prices: Sequence[Sequence[Real]]
    service_price: NonNegative

    def __post_init__(self) -> None:
        require_cells(self.ticks, self.prices, "prices")
