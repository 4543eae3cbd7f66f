"""Tiny `batch` instances, with odd hardware too, and a search that shares nothing with the oracles."""

import math
from functools import cache
from itertools import product

import numpy as np

from wattbound.bench.tiny.bans import NO_BAN, Ban
from wattbound.problems import batch


def draw(rng: np.random.Generator) -> tuple[batch.Instance, float]:
    def partition(name: str) -> dict[str, object]:
        nodes, off = int(rng.integers(1, 4)), float(rng.choice([0, 0, 10]))
        idle = float(rng.choice([100, 100, 10, 30.5]))
        levels = rng.permutation([(1000, 60), (2000, 110), (3000, 300)])[: rng.integers(1, 3)]
        return {
            "name": name,
            "nodes": nodes,
            "initially_on": rng.integers(0, nodes + 1),
            "levels": [{"mhz": mhz, "watts": idle + rng.choice([above, above, 0])} for mhz, above in levels],
            "idle_watts": idle,
            "off_watts": off,
            "boot": {"ticks": rng.integers(0, 3), "watts": rng.choice([250, 120, 10])},
            "shutdown": {"ticks": rng.integers(0, 3), "watts": rng.choice([120, 10])},
        }

    partitions = [partition(name) for name in ("cpu", "gpu")[: rng.integers(1, 3)]]
    jobs = []
    for index in range(rng.integers(0, 4)):
        named = [partitions[k] for k in rng.permutation(range(len(partitions)))[: rng.integers(1, 3)]]
        jobs.append(
            {
                "id": f"j{index}",
                "submit": rng.integers(0, 6),
                "nodes": rng.integers(1, int(str(named[0]["nodes"])) + 1),
                "work": {own["name"]: rng.integers(1, 3) for own in named},
                "requested": rng.integers(1, 5),
                "slack": rng.integers(0, 5),
                "intensity": rng.choice([1, 1, 0.5, 0, 1.3]),
            }
        )
    steps = sorted({0, *rng.integers(0, 10, rng.integers(0, 4)).tolist()})
    tariff = {"unit": "gCO2", "ticks": steps, "values": rng.choice([0, 40, 100, 400, 0.003], len(steps)).astype(float)}
    fields = {
        "tick_s": rng.choice([1, 0.5, 600]),
        "horizon": rng.integers(0, 9),
        "partitions": partitions,
        "tariff": tariff if rng.random() < 0.7 else None,
        "power_cap_watts": rng.choice([420, 800]) if rng.random() < 0.3 else None,
        "jobs": jobs,
    }
    return batch.Instance.parse(fields, "tiny"), int(rng.choice([0, 0, 1, 3]))


def optimum(instance: batch.Instance, limit: float, ban: Ban = NO_BAN) -> float:
    """Every partition, level and start of every job, and for each load every way to switch the nodes."""
    tariff, horizon = instance.tariff, instance.horizon
    steps = list(zip(tariff.ticks, tariff.values, strict=True)) if tariff else [(0, 1.0)]
    settled = max([horizon, ban.last_tick, steps[-1][0], *(job.submit for job in instance.jobs)])
    slowest = sum(
        max(p.duration(job.work.get(p.name, 0), k) for p in instance.partitions for k in range(len(p.levels)))
        for job in instance.jobs
    )
    end = settled + slowest + max(p.boot.ticks + p.shutdown.ticks for p in instance.partitions) + 1
    price = [next(value for tick, value in reversed(steps) if tick <= now) for now in range(end)]
    nodes = [
        cache(lambda load, own=own: _cheapest_switching(own, load, price, horizon, ban)) for own in instance.partitions
    ]
    cap, best = instance.power_cap_watts, math.inf

    def place(index: int, load: list[list[int]], watts: list[float], late: int, cost: float) -> None:
        nonlocal best
        if index == len(instance.jobs):
            best = min(best, cost + sum(cheapest(tuple(own)) for cheapest, own in zip(nodes, load, strict=True)))
            return
        job = instance.jobs[index]
        for p, own in enumerate(instance.partitions):
            for level, start in product(range(len(own.levels)) if own.name in job.work else (), range(job.submit, end)):
                ticks = range(start, start + own.duration(job.work[own.name], level))
                drawn = job.nodes * (own.idle_watts + job.intensity * (own.levels[level].watts - own.idle_watts))
                now_late = late + max(ticks.stop - job.submit - min(job.work.values()) - job.slack, 0)
                if (
                    ticks.stop > end
                    or ban.forbids(index, start, level)
                    or now_late > limit
                    or (added := drawn * sum(price[t] for t in ticks)) + cost >= best
                ):
                    continue
                if all(
                    load[p][t] + job.nodes <= own.nodes and (cap is None or watts[t] + drawn <= cap + 1e-6)
                    for t in ticks
                ):
                    more = [
                        [n + job.nodes * (q == p and t in ticks) for t, n in enumerate(row)]
                        for q, row in enumerate(load)
                    ]
                    place(
                        index + 1, more, [w + drawn * (t in ticks) for t, w in enumerate(watts)], now_late, cost + added
                    )

    place(0, [[0] * end for _ in instance.partitions], [0.0] * end, 0, 0.0)
    return best * instance.tick_s / (3.6e6 if tariff else 1)


def _cheapest_switching(
    own: batch.Partition, load: tuple[int, ...], price: list[float], horizon: int, ban: Ban
) -> float:
    """A state is the nodes that are on, and those that began to boot and to shut down in each recent tick."""
    states = {(own.initially_on, (0,) * own.boot.ticks, (0,) * own.shutdown.ticks): 0.0}
    for now, busy in enumerate(load):
        following: dict[tuple[int, tuple[int, ...], tuple[int, ...]], float] = {}
        for ((was_on, was_booting, was_stopping), cost), boots, shutdowns in product(
            states.items(), range(own.nodes + 1), range(own.nodes + 1)
        ):
            if (boots and now in ban.boots) or (shutdowns and now in ban.shutdowns):
                continue
            ready, *booting = *was_booting, boots
            _, *stopping = *was_stopping, shutdowns
            on = was_on + ready - shutdowns
            if on >= busy and (off := own.nodes - on - sum(booting) - sum(stopping)) >= 0:
                watts = (
                    (on - busy) * own.idle_watts
                    + off * own.off_watts
                    + sum(booting) * own.boot.watts
                    + sum(stopping) * own.shutdown.watts
                )
                state = on, tuple(booting), tuple(stopping)
                following[state] = min(following.get(state, math.inf), cost + watts * price[now] * (now < horizon))
        states = following
    return min(states.values(), default=math.inf)
