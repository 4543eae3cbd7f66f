"""Tiny `dvfs` instances, with odd hardware too, and a search that shares nothing with the oracles."""

import math
from functools import cache
from itertools import product

import numpy as np

from wattbound.bench.tiny.bans import NO_BAN, Ban
from wattbound.problems import dvfs


def draw(rng: np.random.Generator) -> tuple[dvfs.Instance, float]:
    def watts(usual: float) -> float:
        return float(rng.choice([usual, usual, usual, 0, 0.001, 30, 400]))

    servers = int(rng.integers(1, 4))
    arrivals = rng.integers(0, 10, rng.integers(0, 5)).tolist()
    levels = rng.permutation([(1000, 60), (2000, 88.9), (3000, 174.1)])[: rng.integers(1, 4)]
    fields = {
        "tick_s": rng.choice([1, 0.5, 5]),
        "horizon": rng.integers(0, 20),
        "period": rng.integers(1, 4),
        "servers": servers,
        "initially_on": rng.integers(0, servers + 1),
        "levels": [{"mhz": mhz, "watts": watts(usual)} for mhz, usual in levels],
        "idle_watts": watts(53),
        "off_watts": rng.choice([0, 0, 0, 7, 70]),
        "boot": {"ticks": rng.integers(0, 4), "watts": watts(110)},
        "shutdown": {"ticks": rng.integers(0, 3), "watts": watts(90)},
        "tasks": [
            {"id": f"t{k}", "arrival": a, "work": rng.integers(1, 4), "deadline": a + rng.integers(1, 9)}
            for k, a in enumerate(arrivals)
        ],
    }
    return dvfs.Instance.parse(fields, "tiny"), int(rng.choice([0, 0, 1, 2]))


def optimum(instance: dvfs.Instance, limit: float, ban: Ban = NO_BAN) -> float:
    """Every split of the tasks among the servers, and every life of each server."""
    tasks = instance.tasks
    boot = instance.boot
    shutdown = instance.shutdown
    slowest = sum(max(instance.duration(t.work, k) for k in range(len(instance.levels))) for t in tasks)
    end = (
        max([instance.horizon, ban.last_tick, *(t.deadline for t in tasks)])
        + slowest
        + 3 * (boot.ticks + shutdown.ticks)
        + 2
    )

    @cache
    def life(now: int, on: bool, todo: frozenset[int], late: int, may_switch: bool = True) -> float:
        if now >= end:
            return math.inf if on or todo else 0.0
        waiting = instance.idle_watts if on else instance.off_watts * (now < instance.horizon)
        options = [waiting + life(now + 1, on, todo, late)]
        change = shutdown if on else boot
        if may_switch and now not in (ban.shutdowns if on else ban.boots):
            options.append(
                change.watt_ticks + life(now + change.ticks, not on, todo, late, boot.ticks + shutdown.ticks > 0)
            )
        for j, level in product(todo if on else (), range(len(instance.levels))):
            ticks = instance.duration(tasks[j].work, level)
            left = late - (now + ticks > tasks[j].deadline)
            if now >= tasks[j].arrival and left >= 0 and not ban.forbids(j, now, level):
                options.append(ticks * instance.levels[level].watts + life(now + ticks, True, todo - {j}, left))
        return min(options)

    servers = range(instance.servers)
    allowances = [a for a in product(range(int(min(limit, len(tasks))) + 1), repeat=len(servers)) if sum(a) <= limit]
    return instance.tick_s * min(
        sum(
            life(0, s < instance.initially_on, frozenset(j for j, home in enumerate(homes) if home == s), allowance[s])
            for s in servers
        )
        for homes in product(servers, repeat=len(tasks))
        for allowance in allowances
    )
