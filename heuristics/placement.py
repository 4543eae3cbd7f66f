"""The online simulator for `placement`, and the placers that Lin et al. (2020) compare.

A placer is made from the servers and a generator, and then maps each view to a server. VMs come in order of start.
"""

import heapq
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wattbound.core.actions import whole_number
from wattbound.core.methods import play
from wattbound.core.schema import Flags, Floats, Ints, column, read_only
from wattbound.problems import placement


class View(NamedTuple):
    """When a VM arrives: each server's VMs and slots, the servers' figures, and the tick. Its lifetime is not known."""

    vms: Ints
    slots: Ints
    servers: Sequence[placement.Server]
    now: int = 0

    @classmethod
    def empty(cls, servers: Sequence[placement.Server]) -> "View":
        return cls(np.zeros(len(servers), np.int64), column(servers, "slots"), servers)

    @property
    def load(self) -> Floats:
        return self.vms / self.slots

    @property
    def has_room(self) -> Flags:
        return self.vms < self.slots


# The server for the VM. None rejects it.
Action = int | None
Policy = Callable[[View], int]
Placer = Callable[..., Policy]


class Simulator:
    """A VM that is sent to a full server is rejected."""

    def __init__(self, instance: placement.Instance) -> None:
        self._instance = instance
        self._waiting = np.argsort(placement.lives(instance)[0], kind="stable").tolist()[::-1]
        self._leaving: list[tuple[int, int]] = []
        self._server = np.full(len(instance.vms), -1)
        self._vms = np.zeros(len(instance.servers), np.int64)
        self._slots = column(instance.servers, "slots")

    @property
    def present(self) -> View:
        return View(read_only(self._vms), read_only(self._slots), self._instance.servers)

    def view(self) -> View | None:
        return self.present._replace(now=self._instance.vms[self._waiting[-1]].start) if self._waiting else None

    def step(self, server: Action) -> None:
        vms = self._vms
        index = self._waiting.pop()
        if server is not None and (type(server) is not int or not 0 <= server < len(vms)):
            server = whole_number(server, "the server", 0, len(vms) - 1)
        if server is not None and vms[server] < self._slots[server]:
            self._server[index] = server
            vms[server] += 1
            heapq.heappush(self._leaving, (self._instance.vms[index].end, server))
        while self._waiting and self._leaving and self._leaving[0][0] <= self._instance.vms[self._waiting[-1]].start:
            vms[heapq.heappop(self._leaving)[1]] -= 1

    def solution(self) -> placement.Solution:
        return placement.assemble(self._instance, self._server)


def random(servers: Sequence[placement.Server], rng: np.random.Generator) -> Policy:
    """Any server with room."""
    return lambda view: int(np.argmax(view.has_room * (1 + rng.random(len(servers)))))


def round_robin(servers: Sequence[placement.Server], rng: np.random.Generator) -> Policy:
    """The next server in turn that has room."""
    last = -1

    def choose(view: View) -> int:
        nonlocal last
        last = (last + 1 + int(np.argmax(np.roll(view.has_room, -last - 1)))) % len(servers)
        return last

    return choose


def mlf(servers: Sequence[placement.Server], rng: np.random.Generator) -> Policy:
    """Minimum load first."""
    return lambda view: int(np.argmin(view.load))


def ferpts(servers: Sequence[placement.Server], rng: np.random.Generator) -> Policy:
    """Provision, then schedule. The paper only sketches FERPTS, so this reading is ours.

    A server is provisioned only when all those in use have reached their knees, the one with the least watts per VM at
    its knee first. The VM then goes to the provisioned server whose power rises least.
    """
    knees = np.array([max(int(server.knee * server.slots), 1) for server in servers])
    thrift = np.array([server.watts(knee) / knee for server, knee in zip(servers, knees, strict=True)])
    curves = {server: np.append(np.diff(placement.curve(server, server.slots)), np.inf) for server in set(servers)}
    rises = np.concatenate(list(curves.values()))
    begins = dict(zip(curves, np.cumsum([0, *map(len, curves.values())]), strict=False))
    offset = np.array([begins[server] for server in servers])

    def choose(view: View) -> int:
        in_use = view.vms > 0
        if not in_use.all() and (view.vms >= knees)[in_use].all():
            return int(np.argmin(np.where(in_use, np.inf, thrift)))
        return int(np.argmin(np.where(in_use, rises[offset + view.vms], np.inf)))

    return choose


def solve(instance: placement.Instance, rng: np.random.Generator, *, placer: Placer) -> placement.Solution:
    return play(Simulator(instance), placer(instance.servers, rng))
