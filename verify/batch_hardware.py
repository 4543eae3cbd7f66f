"""The partitions of a batch instance, their tariffs, and the power cap; see docs/batch.md."""

import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Optional

from .documents import require_rising, require_unique
from .exact import divide_up
from .guards import require, require_length
from .machines import Transition
from .schema import Added, Count, Index, Length, Name, NonNegative, Range, Real, Share, Tick

MILLIWATTS_PER_WATT = 1000
PERCENT = 100
# Shares that are meant to sum to 1 may pass it by a rounding. No proof rests on their sum.
MOST_SHARES = 1 + 1e-12

CapWatts = Annotated[Fraction, Range(0, 10**12)]


@dataclass(frozen=True)
class Level:
    mhz: Annotated[Optional[Count], Added(None)]
    watts: NonNegative
    speed: Annotated[Optional[Count], Added(None)]
    name: Annotated[Optional[Name], Added(None)]
    shares: Annotated[Optional[Sequence[Share]], Added(None)]

    def __post_init__(self) -> None:
        require((self.mhz is None) != (self.speed is None), "it needs either mhz or speed")

    @property
    def pace(self) -> int:
        """Its `mhz` or its `speed`."""
        return self.mhz or self.speed or 0


@dataclass(frozen=True)
class Resource:
    name: Name
    count: Count
    share: Share


@dataclass(frozen=True)
class Tariff:
    unit: Name
    ticks: Annotated[Sequence[Tick], Length(1)]
    values: Sequence[NonNegative]
    forecast: Annotated[Optional[Sequence[NonNegative]], Added(None)]
    billed: Annotated[Optional[Sequence[Real]], Added(None)]

    def __post_init__(self) -> None:
        _require_steps(self.ticks, self.values, "values")
        if self.forecast is not None:
            require_length(self.forecast, len(self.ticks), "forecast")
        if self.billed is not None:
            clipped = [max(price, 0) for price in self.billed]
            require(clipped == list(self.values), "values must be billed, with 0 for each negative price")


@dataclass(frozen=True)
class PowerCaps:
    ticks: Annotated[Sequence[Tick], Length(1)]
    watts: Sequence[Optional[CapWatts]]

    def __post_init__(self) -> None:
        _require_steps(self.ticks, self.watts, "watts")


@dataclass(frozen=True)
class Partition:
    name: Name
    nodes: Count
    initially_on: Index
    levels: Annotated[Sequence[Level], Length(1, 100)]
    idle_watts: NonNegative
    off_watts: NonNegative
    boot: Transition
    shutdown: Transition
    resources: Annotated[Sequence[Resource], Length(0, 8), Added(())]
    tariff: Annotated[Optional[Tariff], Added(None)]

    def __post_init__(self) -> None:
        require(self.initially_on <= self.nodes, "initially_on is more than the nodes")
        others = [self.idle_watts, *(change.watts for change in (self.boot, self.shutdown) if change.ticks)]
        require(self.off_watts <= min(others), "off must be the cheapest state")
        require(len({level.mhz is None for level in self.levels}) == 1, "some levels have mhz, and some speed")
        require_unique((resource.name for resource in self.resources), "resources")
        for level in self.levels:
            require(level.watts >= self.idle_watts, "a level draws less than idle")
            require_length(self.shares(level), len(self.resources), "a level's shares")
            require(float(sum(self.shares(level))) <= MOST_SHARES, "the shares sum to more than 1")

    def shares(self, level: Level) -> Sequence[Fraction]:
        """How the watts above idle are divided among the resources."""
        return [resource.share for resource in self.resources] if level.shares is None else level.shares

    def run_ticks(self, work: int, level: Level, sensitivity: int) -> int:
        """The ticks that work takes at a level, if so many percent of it slow down."""
        top = max(each.pace for each in self.levels)
        return work + divide_up(work * sensitivity * (top - level.pace), PERCENT * level.pace)


def milliwatts(watts: Fraction) -> int:
    """The nearest whole number of them, with halves rounded up."""
    return math.floor(watts * MILLIWATTS_PER_WATT + Fraction(1, 2))


def _require_steps(ticks: Sequence[int], values: Sized, name: str) -> None:
    require(ticks[0] == 0, "ticks must start at 0")
    require_rising(ticks, "ticks")
    require_length(values, len(ticks), name)
