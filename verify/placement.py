"""The files, rules and bound of placement; see docs/dispatch.md and docs/bounds/placement.md."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from operator import add
from typing import Annotated, Optional

from .documents import Document, Proof, Score, paired, require_unique
from .exact import fine_scale, scaled
from .guards import Budget, quote, require
from .schema import Count, Index, Length, Name, NonNegative, Positive, Share, Tick
from .usage import Usage

# The table's inner loop runs inside `min`, and so is faster than a step.
SUMS_PER_STEP = 8
STEPS_PER_ENTRY = 3
STEPS_TO_FIND_WATTS = 30
CACHED_TABLES = 16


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


def bound(instance: Instance, certificate: Certificate, budget: Budget) -> Optional[Fraction]:
    """The bound in joules, as if VMs could migrate. None means that some segment's VMs cannot fit.

    The least watts and each VM's share of the price are rounded down, and the refund is exact.
    """
    allowed = min(certificate.limit, len(instance.vms))
    alive, starting, ending = Usage(), defaultdict(list), defaultdict(list)
    for vm in instance.vms:
        alive.hold(vm.start, vm.end)
    budget.spend(sum(1 + min(allowed, segment.amount) for segment in alive.stretches()))
    table = least_watts(instance.servers, alive.peak(), budget)
    scale = fine_scale(table)
    watts = [scaled(each, scale) for each in table]
    for vm in instance.vms:
        share = scaled(certificate.rejection_price / (vm.end - vm.start), scale)
        starting[vm.start].append(share)
        ending[vm.end].append(share)

    total = 0
    shares: list[int] = []  # Those of the live VMs, the longest-lived first.
    for segment in alive.stretches():
        for share in ending[segment.begin]:
            del shares[bisect_left(shares, share)]
        for share in starting[segment.begin]:
            insort(shares, share)
        rejections = enumerate(accumulate(shares[:allowed], initial=0))
        costs = [watts[len(shares) - r] + price for r, price in rejections if len(shares) - r < len(watts)]
        if not costs:
            return None
        total += (segment.end - segment.begin) * min(costs)
    return instance.tick_s * (Fraction(total, scale) - certificate.rejection_price * allowed)


def least_watts(servers: Servers, most_vms: int, budget: Budget) -> Sequence[Fraction]:
    """W(m), rounded down, for each m from 0 to the less of `most_vms` and the servers' slots."""
    for server, slots in zip(servers, accumulate(server.slots for server in servers)):
        entries, choices = min(slots, most_vms) + 1, min(server.slots, most_vms) + 1
        budget.spend(entries * (STEPS_PER_ENTRY + choices // SUMS_PER_STEP) + choices * STEPS_TO_FIND_WATTS)
    return _least_watts(tuple(servers), most_vms)


@lru_cache(maxsize=CACHED_TABLES)
def _least_watts(servers: tuple[Server, ...], most_vms: int) -> Sequence[Fraction]:
    curves = {server: [server.watts(vms) for vms in range(min(server.slots, most_vms) + 1)] for server in set(servers)}
    # A server's watts never fall as VMs are added, so its least that are above 0 set the precision.
    scale = fine_scale(next(filter(None, curve), Fraction(0)) for curve in curves.values())
    table = [0]
    for server in servers:
        fullest_first = [scaled(watts, scale) for watts in reversed(curves[server])]
        room = len(fullest_first) - 1
        # Entry m is the least of table[m − k] + f(k), over those k for which both exist.
        table = [
            min(map(add, table[max(vms - room, 0) : vms + 1], fullest_first[max(room - vms, 0) :]))
            for vms in range(min(len(table) - 1 + room, most_vms) + 1)
        ]
    return [Fraction(watts, scale) for watts in table]
