"""Tiny `placement` instances, and a search through every placement."""

import math
from itertools import product
from typing import Any

import numpy as np

from wattbound.bench.tiny.bans import NO_BAN, Ban
from wattbound.problems import placement


def servers(rng: np.random.Generator, most: int) -> list[dict[str, Any]]:
    return [
        {
            "slots": rng.integers(1, 6),
            "static_watts": rng.choice([0, 0.001, 0.2, 0.5]),
            "knee": rng.choice([0, 0.4, 0.6, 1]),
            "alpha": rng.choice([0, 0.5, 0.85]),
            "beta": rng.choice([0, 9, 14, 14, 1e6]),
        }
        for _ in range(rng.integers(1, most + 1))
    ]


def draw(rng: np.random.Generator) -> tuple[placement.Instance, float]:
    spread = rng.choice([1, 5, 5])
    starts = rng.integers(0, spread, rng.integers(0, 7))
    vms = [{"id": f"v{k}", "start": a, "end": a + 1 + rng.integers(spread)} for k, a in enumerate(starts)]
    fields = {"tick_s": rng.choice([1, 60]), "servers": servers(rng, 3), "vms": vms}
    return placement.Instance.parse(fields, "tiny"), int(rng.choice([0, 0, 1, 2]))


def watts(server: placement.Server, vms: int) -> float:
    load = vms / server.slots
    if load == 0 or load > 1:
        return math.inf if load else 0.0
    return server.static_watts + server.alpha * min(load, server.knee) + server.beta * max(0, load - server.knee) ** 2


def optimum(instance: placement.Instance, limit: float, ban: Ban = NO_BAN) -> float:
    ticks = range(max((vm.end for vm in instance.vms), default=0))
    live = [[k for k, vm in enumerate(instance.vms) if vm.start <= tick < vm.end] for tick in ticks]
    totals = (
        sum(watts(server, sum(homes[k] == s for k in vms)) for vms in live for s, server in enumerate(instance.servers))
        for homes in product(range(-1, len(instance.servers)), repeat=len(instance.vms))
        if homes.count(-1) <= limit
        and not any(ban.forbids(vm, choice=home) for vm, home in enumerate(homes) if home >= 0)
    )
    return instance.tick_s * min(totals, default=math.inf)
