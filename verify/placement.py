"""The files and rules of placement; see docs/dispatch.md. Its bounds are in `placement_bound`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, Optional

from .documents import Document, Proof, Score, paired, require_unique
from .guards import quote, require
from .schema import Count, Default, Index, Length, Name, NonNegative, Positive, Real, Share, Tick
from .usage import Usage


@dataclass(frozen=True)
class Server:
    slots: Count
    static_watts: NonNegative
    knee: Share
    alpha: NonNegative
    beta: NonNegative

    def watts(self, vms: int) -> Fraction:
        """What the server draws with so many VMs."""
        if vms == 0:
            return Fraction(0)
        load = Fraction(vms, self.slots)
        up_to_knee = min(load, self.knee)
        return self.static_watts + self.alpha * up_to_knee + self.beta * (load - up_to_knee) ** 2


Servers = Annotated[Sequence[Server], Length(1, 100_000)]


@dataclass(frozen=True)
class Vm:
    id: Name
    start: Tick
    end: Tick

    def __post_init__(self) -> None:
        require(self.start < self.end, "the end is not after the start")


@dataclass(frozen=True)
class Instance(Document):
    tick_s: Positive
    servers: Servers
    vms: Sequence[Vm]

    def __post_init__(self) -> None:
        require_unique((vm.id for vm in self.vms), "vms")


@dataclass(frozen=True)
class Place:
    id: Name
    server: Optional[Index]


@dataclass(frozen=True)
class Solution(Document):
    vms: Sequence[Place]


@dataclass(frozen=True)
class Certificate(Proof):
    rejection_price: NonNegative
    start_prices: Annotated[Sequence[Real], Default(())]
    end_prices: Annotated[Sequence[Real], Default(())]


def score(instance: Instance, solution: Solution) -> Score:
    """The joules of a solution, and the VMs that it rejects."""
    hosted: dict[int, Usage] = defaultdict(Usage)
    for vm, place in paired(instance.vms, solution.vms, "vms"):
        if place.server is not None:
            require(place.server < len(instance.servers), f"VM {quote(vm.id)} has no such server")
            hosted[place.server].hold(vm.start, vm.end)
    watt_ticks = Fraction(0)
    for index, usage in hosted.items():
        server = instance.servers[index]
        require(usage.peak() <= server.slots, f"server {index} has more VMs than slots")
        watt_ticks += sum((each.end - each.begin) * server.watts(each.amount) for each in usage.stretches())
    return Score(instance.tick_s * watt_ticks, sum(place.server is None for place in solution.vms))


def matched(instance: Instance, solution: Solution) -> Instance:
    """The instance with only the VMs that the solution accepts."""
    pairs = paired(instance.vms, solution.vms, "vms")
    return replace(instance, vms=[vm for vm, place in pairs if place.server is not None])
