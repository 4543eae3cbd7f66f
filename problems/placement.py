"""Virtual machines across unequal servers, with no migration."""

import heapq
import math
from collections import Counter, defaultdict
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from wattbound.core import schema
from wattbound.core.results import Score
from wattbound.core.schema import Amount, Flags, Floats, Id, Index, Ints, Machines, Positive, Record, Tick
from wattbound.core.ticks import union

CountT = TypeVar("CountT", float, Floats)


class Server(Record):
    slots: Machines
    static_watts: Amount
    knee: Annotated[Amount, Field(le=1)]
    alpha: Amount
    beta: Amount

    def watts(self, vms: CountT) -> CountT:
        """The power with this many VMs, or with each count in an array."""
        load = vms / self.slots
        dynamic = self.alpha * np.minimum(load, self.knee) + self.beta * np.maximum(load - self.knee, 0) ** 2
        return self.static_watts * (vms > 0) + dynamic


class Vm(Record):
    id: Id
    start: Tick
    end: Tick

    @model_validator(mode="after")
    def _lives(self) -> Self:
        if self.end <= self.start:
            raise ValueError(f"end {self.end} is not after start {self.start}. Ends are absolute ticks, not durations.")
        return self


Servers = Annotated[tuple[Server, ...], Field(min_length=1, max_length=10**5, repr=False)]


class Instance(schema.Solvable["Solution"]):
    problem: Literal["placement"] = "placement"
    tick_s: Positive
    servers: Servers
    vms: tuple[Vm, ...] = Field(repr=False)

    @model_validator(mode="after")
    def _ids_are_unique(self) -> Self:
        schema.require_unique("vms", (vm.id for vm in self.vms))
        return self


class Place(Record):
    id: Id
    server: Index | None


class Solution(schema.Answer):
    problem: Literal["placement"] = "placement"
    vms: tuple[Place, ...] = Field(repr=False)


class Certificate(schema.Certificate):
    """The prices of a rejection, and of a start and an end at each cut, in watt-ticks; see docs/bounds/placement.md."""

    problem: Literal["placement"] = "placement"
    rejection_price: Amount
    start_prices: schema.Reals = ()
    end_prices: schema.Reals = ()


@schema.derived
def lives(instance: Instance) -> tuple[Ints, Ints]:
    return schema.column(instance.vms, "start"), schema.column(instance.vms, "end")


def curve(server: Server, most: int) -> Floats:
    """The server's watts with 0, 1, ... VMs, up to its slots or `most`."""
    return server.watts(np.arange(min(server.slots, most) + 1.0))


def evaluate(instance: Instance, solution: Solution) -> Score:
    last = len(instance.servers) - 1
    violations = schema.mismatches("VM", (vm.id for vm in instance.vms), (p.id for p in solution.vms)) or [
        f'VM "{p.id}" is on server {p.server}, but the last server is {last}'
        for p in solution.vms
        if (p.server or 0) > last
    ]
    if violations:
        return Score(violations=violations)
    changes: dict[int, Counter[int]] = defaultdict(Counter)
    for vm, place in zip(instance.vms, schema.in_order(instance.vms, solution.vms), strict=True):
        if place.server is not None:
            changes[place.server][vm.start] += 1
            changes[place.server][vm.end] -= 1
    static, dynamic = [], []
    for index, change in sorted(changes.items()):
        server, count = instance.servers[index], 0
        for tick, until in pairwise(sorted(change)):
            count += change[tick]
            if count > server.slots:
                violations.append(f"server {index} holds {count} VMs at tick {tick}, but has {server.slots} slots")
                break
            if count:
                static.append((until - tick) * server.static_watts)
                dynamic.append((until - tick) * (server.watts(count) - server.static_watts))
    if violations:
        return Score(violations=violations)
    parts = {"static": instance.tick_s * math.fsum(static), "dynamic": instance.tick_s * math.fsum(dynamic)}
    return Score.of(parts, sum(place.server is None for place in solution.vms))


def floor(instance: Instance, rejection_limit: float) -> float:
    """All lifetimes but the longest that may be rejected, at the least watts per VM of any server and count."""
    start, end = lives(instance)
    kept = np.sort(end - start)[: len(start) - int(min(rejection_limit, len(start)))]
    per_vm = min(np.min(curve(s, s.slots)[1:] / np.arange(1, s.slots + 1)) for s in set(instance.servers))
    return instance.tick_s * float(kept.sum()) * float(per_vm)


def match(instance: Instance, solution: Solution) -> Instance:
    """Only the VMs that this solution accepts. Accepting more could only add power."""
    accepted = {place.id for place in solution.vms if place.server is not None}
    return instance.replace(vms=[vm for vm in instance.vms if vm.id in accepted])


def carry(instance: Instance, solution: Solution) -> Solution:
    """The same places for this instance's VMs. Those that the solution does not name are rejected."""
    server = {place.id: place.server for place in solution.vms}
    return Solution.model_validate({"vms": [{"id": vm.id, "server": server.get(vm.id)} for vm in instance.vms]})


def assemble(instance: Instance, server: Ints) -> Solution:
    """A solution from each VM's server, where -1 rejects it."""
    places = zip(instance.vms, server.tolist(), strict=True)
    return Solution.model_validate({"vms": [{"id": vm.id, "server": None if s < 0 else s} for vm, s in places]})


class Segments(NamedTuple):
    """Time, cut at every start and end: each segment's length and live VMs, and
    each VM's first segment and the one after its last."""

    ticks: Ints
    live: Ints
    first: Ints
    stop: Ints


@schema.derived
def segments(instance: Instance) -> Segments:
    start, end = lives(instance)
    cuts = union(start, end)
    first = np.searchsorted(cuts, start)
    stop = np.searchsorted(cuts, end)
    live = np.cumsum(np.bincount(first, minlength=len(cuts)) - np.bincount(stop, minlength=len(cuts)))
    return Segments(np.diff(cuts), live[:-1], first, stop)


def unavoidable_rejections(instance: Instance) -> Flags:
    """The fewest VMs to reject: whenever the slots overflow, the live one that ends last. The rest all fit."""
    start, end = (part.tolist() for part in lives(instance))
    slots = sum(server.slots for server in instance.servers)
    rejected = np.zeros(len(start), bool)
    ending: list[tuple[int, int]] = []
    longest: list[tuple[int, int]] = []
    live = 0
    for vm in np.argsort(start, kind="stable").tolist():
        while ending and ending[0][0] <= start[vm]:
            live -= not rejected[heapq.heappop(ending)[1]]
        heapq.heappush(ending, (end[vm], vm))
        heapq.heappush(longest, (-end[vm], vm))
        live += 1
        if live > slots:
            rejected[heapq.heappop(longest)[1]] = True
            live -= 1
    return rejected


def servers_of(instance: Instance, solution: Solution) -> Ints:
    """Each VM's server, or -1 if it is rejected."""
    places = schema.in_order(instance.vms, solution.vms)
    return np.array([-1 if place.server is None else place.server for place in places], np.int64)
