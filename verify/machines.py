"""Machines that boot, shut down and run at several levels, as in docs/dvfs.md, batch.md and provisioning.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from .exact import divide_up
from .schema import Count, Length, NonNegative, Tick


@dataclass(frozen=True)
class Transition:
    """A boot or a shutdown."""

    ticks: Tick
    watts: NonNegative


@dataclass(frozen=True)
class Level:
    """A frequency, and what a busy machine draws at it."""

    mhz: Count
    watts: NonNegative


Levels = Annotated[Sequence[Level], Length(1, 100)]


def top_mhz(levels: Levels) -> int:
    """The highest frequency. Levels may be in any order."""
    return max(level.mhz for level in levels)


def run_ticks(work: int, level: Level, top: int) -> int:
    """The ticks that work takes at a level, if the highest frequency is `top`."""
    return divide_up(work * top, level.mhz)


class Stop(NamedTuple):
    """A tick at which a spell may begin or end, and what each of those costs there."""

    tick: int
    begin: int
    end: int


def cheapest_warm_life(stops: Sequence[Stop], opening: int, first_begin: int) -> int:
    """The least cost of a machine whose first spell begins at the first stop, at the cost `opening`.

    Further spells may begin from the tick `first_begin` on, and every spell must end. The stops are in order.
    """
    on, off = opening, opening + stops[0].end
    for stop in stops:
        if stop.tick >= first_begin:
            on = min(on, off + stop.begin)
        off = min(off, on + stop.end)
    return off


def cheapest_cold_life(stops: Sequence[Stop], first_begin: int) -> int:
    """The same for a machine that starts off, and may stay so at no cost."""
    on, off = None, 0
    for stop in stops:
        if stop.tick >= first_begin:
            on = off + stop.begin if on is None else min(on, off + stop.begin)
            off = min(off, on + stop.end)
    return off
