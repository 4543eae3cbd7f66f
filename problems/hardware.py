"""What the machines of several problems have in common."""

from typing import Annotated, Protocol

from pydantic import Field

from wattbound.core.schema import Amount, Length, Record, Tick

# All of an instance's work takes at most so many ticks, which keeps every sum of ticks exact in 64 bits.
MAX_TOTAL_TICKS = 10**15
JOULES_PER_KWH = 3_600_000

Speed = Annotated[Length, Field(le=10**6)]


class Level(Record):
    mhz: Speed
    watts: Amount


class Transition(Record):
    """A boot or a shutdown."""

    ticks: Tick
    watts: Amount

    @property
    def watt_ticks(self) -> float:
        return self.ticks * self.watts


class Change(Protocol):
    """A boot or a shutdown, on any clock."""

    @property
    def ticks(self) -> float: ...
    @property
    def watts(self) -> float: ...


class Switchable(Protocol):
    """A machine that can be switched off."""

    @property
    def idle_watts(self) -> float: ...
    @property
    def off_watts(self) -> float: ...
    @property
    def boot(self) -> Change: ...
    @property
    def shutdown(self) -> Change: ...
