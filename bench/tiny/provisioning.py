"""Tiny `provisioning` instances, and a search through every sequence of boots and shutdowns."""

import math
from functools import cache
from itertools import product

import numpy as np

from wattbound.bench.tiny.bans import NO_BAN, Ban
from wattbound.problems import provisioning


def draw(rng: np.random.Generator) -> tuple[provisioning.Instance, float]:
    servers = int(rng.integers(1, 4))
    idle, peak = [(100, 160), (100, 160), (100, 100), (0, 160), (0, 0), (0.001, 1e6)][rng.integers(6)]
    load = rng.integers(0, 10 * servers + 3, ticks := rng.integers(0, 9)) * (rng.random(ticks) < 0.6)
    fields = {
        "tick_s": rng.choice([5, 0.5]),
        "servers": servers,
        "initially_on": min(int(rng.integers(2 * servers + 1)), servers),
        "capacity": 10,
        "idle_watts": idle,
        "peak_watts": peak,
        "off_watts": rng.choice([0, 7, 7, 120]),
        "boot": {"ticks": rng.integers(0, 3), "watts": rng.choice([150, 150, 20, 0])},
        "shutdown": {"ticks": rng.integers(0, 3), "watts": rng.choice([150, 150, 20, 0])},
        "load": load,
    }
    return provisioning.Instance.parse(fields, "tiny"), int(rng.choice([0, 0, 3, 12, 40]))


def optimum(instance: provisioning.Instance, limit: float, ban: Ban = NO_BAN) -> float:
    @cache
    def rest(t: int, on: int, booting: tuple[int, ...], shutting: tuple[int, ...], may_drop: float) -> float:
        """`booting` and `shutting` list the orders of the last ticks that are still under way, oldest first."""
        if may_drop < 0 or t == len(instance.load):
            return math.inf if may_drop < 0 else 0.0
        best = math.inf
        for boot, shutdown in product(range(instance.servers + 1), repeat=2):
            if (boot and t in ban.boots) or (shutdown and t in ban.shutdowns):
                continue
            ready, *now_booting = (*booting, boot)
            _, *now_shutting = (*shutting, shutdown)
            now_on = on + ready - shutdown
            off = instance.servers - now_on - sum(now_booting) - sum(now_shutting)
            if now_on >= 0 and off >= 0:
                served = min(instance.load[t], now_on * instance.capacity)
                watts = now_on * instance.idle_watts + off * instance.off_watts
                watts += sum(now_booting) * instance.boot.watts + sum(now_shutting) * instance.shutdown.watts
                watts += (instance.peak_watts - instance.idle_watts) * served / instance.capacity
                left = may_drop - (instance.load[t] - served)
                best = min(best, watts + rest(t + 1, now_on, tuple(now_booting), tuple(now_shutting), left))
        return best

    return instance.tick_s * rest(
        0, instance.initially_on, (0,) * instance.boot.ticks, (0,) * instance.shutdown.ticks, limit
    )
