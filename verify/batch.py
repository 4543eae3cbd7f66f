"""The files of batch; see docs/batch.md. `batch_score` checks a solution, and `batch_bound` a certificate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Optional

from .curves import require_cells
from .documents import Document, Proof, require_rising, require_unique
from .guards import quote, require, require_length
from .machines import Level, Levels, Transition
from .schema import Count, Default, Duration, Index, Length, Name, NonNegative, Positive, Range, Real, Tick

JOULES_PER_KWH = 3_600_000
MILLIWATTS_PER_WATT = 1000

FarTick = Annotated[int, Range(0, 2 * 10**15)]
Nodes = Annotated[int, Range(0, 10**6)]


@dataclass(frozen=True)
class Partition:
    name: Name
    nodes: Count
    initially_on: Index
    levels: Levels
    idle_watts: NonNegative
    off_watts: NonNegative
    boot: Transition
    shutdown: Transition

    def __post_init__(self) -> None:
        require(self.initially_on <= self.nodes, "initially_on is more than the nodes")
        others = [self.idle_watts, *(change.watts for change in (self.boot, self.shutdown) if change.ticks)]
        require(self.off_watts <= min(others), "off must be the cheapest state")
        require(all(level.watts >= self.idle_watts for level in self.levels), "a level draws less than idle")


@dataclass(frozen=True)
class Tariff:
    unit: Name
    ticks: Annotated[Sequence[Tick], Length(1)]
    values: Sequence[NonNegative]

    def __post_init__(self) -> None:
        require(self.ticks[0] == 0, "ticks must start at 0")
        require_rising(self.ticks, "ticks")
        require_length(self.values, len(self.ticks), "values")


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

    @property
    def due(self) -> int:
        """The last tick at which the job can end and not be late."""
        return self.submit + min(self.work.values()) + self.slack

    def extra_watts(self, partition: Partition, level: Level) -> Fraction:
        """What each of the job's nodes draws above idle."""
        return self.intensity * (level.watts - partition.idle_watts)

    def milliwatts(self, partition: Partition, level: Level) -> int:
        """The job's whole draw, as the cap counts it."""
        return _milliwatts(self.nodes * (partition.idle_watts + self.extra_watts(partition, level)))


@dataclass(frozen=True)
class Instance(Document):
    tick_s: Positive
    horizon: Tick
    partitions: Annotated[Sequence[Partition], Length(1, 1000)]
    tariff: Annotated[Optional[Tariff], Default(None)]
    power_cap_watts: Annotated[Optional[Annotated[Fraction, Range(0, 10**12)]], Default(None)]
    jobs: Sequence[Job]

    def __post_init__(self) -> None:
        require_unique((partition.name for partition in self.partitions), "partitions")
        require_unique((job.id for job in self.jobs), "jobs")
        nodes = {partition.name: partition.nodes for partition in self.partitions}
        for job in self.jobs:
            require(job.work.keys() <= nodes.keys(), f"the work of job {quote(job.id)} names an unknown partition")
            require(any(job.nodes <= nodes[name] for name in job.work), f"job {quote(job.id)} fits no partition")

    @property
    def cap_milliwatts(self) -> Optional[int]:
        """The power cap, if there is one."""
        return None if self.power_cap_watts is None else _milliwatts(self.power_cap_watts)

    @property
    def tariff_in_force(self) -> Tariff:
        """The tariff, which is 1 throughout if none is given."""
        return self.tariff or Tariff("J", ticks=[0], values=[Fraction(1)])

    @property
    def cost_unit(self) -> Fraction:
        """The objective of one watt for one tick, at a tariff of 1."""
        return self.tick_s if self.tariff is None else self.tick_s / JOULES_PER_KWH


@dataclass(frozen=True)
class Run:
    id: Name
    partition: Index
    start: FarTick
    level: Index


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


def _milliwatts(watts: Fraction) -> int:
    return math.floor(watts * MILLIWATTS_PER_WATT + Fraction(1, 2))
