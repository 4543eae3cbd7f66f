"""The partitions of a `batch` instance, their tariffs, and the power cap."""

import math
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from wattbound.core import schema
from wattbound.core.schema import Amount, Id, Length, Machines, Record, Whole, added
from wattbound.problems.hardware import Speed, Transition

# These limits keep every sum of milliwatts, and of a resource's units, exact in 64 bits.
MAX_WATTS = 10**6
MAX_CAP_WATTS = 10**12
MAX_UNITS = 10**6
MAX_RESOURCES = 8
FULLY_SENSITIVE = 100
# Shares that are meant to sum to 1 may pass it by this much, as doubles.
_SHARE_ROUNDING = 1e-12

Share = Annotated[Amount, Field(le=1)]
Units = Annotated[Length, Field(le=MAX_UNITS)]
CapWatts = Annotated[Amount, Field(le=MAX_CAP_WATTS)]


class Level(Record):
    """A frequency or a power limit. Its own `shares` stand in for those of the partition's resources."""

    mhz: Speed | None = added()
    watts: Amount
    speed: Speed | None = added()
    name: Id | None = added()
    shares: tuple[Share, ...] | None = added()

    @model_validator(mode="after")
    def _has_one_speed(self) -> Self:
        if (self.mhz is None) == (self.speed is None):
            raise ValueError("a level has either mhz or speed. Give one of them.")
        return self

    @property
    def pace(self) -> int:
        """Its `mhz` or its `speed`. Only ratios of these matter."""
        return self.mhz or self.speed or 0


class Resource(Record):
    """What one node has `count` of. Using all of it draws this `share` of the watts above idle."""

    name: Id
    count: Units
    share: Share


class Tariff(Record):
    """Each value, in `unit` per kWh, holds from its tick until the next. The last holds for ever.

    Online methods see the `forecast` in place of future values. `billed` has the true prices where some are negative,
    and so count as 0 in `values`.
    """

    unit: Id
    ticks: schema.Wholes
    values: schema.Reals
    forecast: schema.RealRow | None = added(repr=False)
    billed: schema.RealRow | None = added(repr=False)

    @model_validator(mode="after")
    def _is_a_step_function(self) -> Self:
        for name in ("values", "forecast", "billed"):
            if (values := getattr(self, name)) is not None:
                _require_steps(self.ticks, len(values), name)
        if min(self.values + (self.forecast or ())) < 0:
            raise ValueError("a value is negative. Add a surcharge, or write 0 and give the true prices as billed.")
        if self.billed and tuple(max(price, 0) for price in self.billed) != self.values:
            raise ValueError("billed may differ from values only where it is negative, and the value 0.")
        return self


class PowerCaps(Record):
    """Each cap holds from its tick until the next, and the last for ever. None stands for no cap."""

    ticks: schema.Wholes
    watts: tuple[CapWatts | None, ...] = Field(repr=False)

    @model_validator(mode="after")
    def _is_a_step_function(self) -> Self:
        _require_steps(self.ticks, len(self.watts), "watts")
        return self


def _require_steps(ticks: tuple[int, ...], count: int, name: str) -> None:
    if len(ticks) != count:
        raise ValueError(f"there are {len(ticks):,} ticks but {count:,} {name}. Give one for each.")
    if ticks[:1] != (0,) or any(later <= earlier for earlier, later in pairwise(ticks)):
        raise ValueError("ticks must start at 0, and rise.")


class Partition(Record):
    name: Id
    nodes: Machines
    initially_on: Whole
    levels: Annotated[tuple[Level, ...], Field(min_length=1, max_length=100)]
    idle_watts: Amount
    off_watts: Amount
    boot: Transition
    shutdown: Transition
    resources: tuple[Resource, ...] = added((), max_length=MAX_RESOURCES)
    tariff: Tariff | None = added(repr=False)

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
        if len({level.mhz is None for level in self.levels}) > 1:
            raise ValueError("levels: some have mhz, and some speed. Give the same for all.")
        schema.require_unique("resources", (resource.name for resource in self.resources))
        for shares in map(self.shares, range(len(self.levels))):
            if len(shares) != len(self.resources):
                raise ValueError("levels: a level's shares must have one entry for each of the partition's resources.")
            if math.fsum(shares) > 1 + _SHARE_ROUNDING:
                raise ValueError("the shares of the resources sum to more than 1. They divide the watts above idle.")
        return self

    @property
    def top_pace(self) -> int:
        return max(level.pace for level in self.levels)

    def shares(self, level: int) -> tuple[float, ...]:
        stated = self.levels[level].shares
        return tuple(resource.share for resource in self.resources) if stated is None else stated

    def duration(self, work: int, level: int, sensitivity: int = FULLY_SENSITIVE) -> int:
        """The ticks that `work` takes at a level, if so many percent of it slow down."""
        pace = self.levels[level].pace
        return work - (-work * sensitivity * (self.top_pace - pace) // (FULLY_SENSITIVE * pace))

    def holds(self, nodes: int, needs: dict[str, int] | None) -> bool:
        """Whether a job of so many nodes, with these needs on each, fits."""
        if not needs:
            return nodes <= self.nodes
        counts = {resource.name: resource.count for resource in self.resources}
        return nodes <= self.nodes and all(need <= counts.get(name, 0) for name, need in needs.items())
