"""Tiny `priority` instances, and a search through every order of the tasks and every choice of cores."""

import math
from itertools import permutations, product

import numpy as np

from wattbound.bench.tiny.bans import NO_BAN, Ban
from wattbound.problems import priority


def draw(rng: np.random.Generator) -> tuple[priority.Instance, float]:
    processors = [
        {
            "cores": 1 + (rng.random() < 0.3),
            "speed": rng.choice([11, 22, 30]),
            "busy_watts": rng.choice([95, 95, 0, 1e6]),
            "idle_watts": rng.choice([48, 48, 0, 0.001]),
            "price_per_s": rng.choice([0, 1, 3, 5]),
            "site": rng.integers(2),
        }
        for _ in range(rng.integers(1, 3))
    ]
    tasks = [
        {"id": f"t{k}", "arrival": rng.integers(7), "length": rng.integers(1, 90), "priority": str(level)}
        for k, level in enumerate(rng.choice(list(priority.WEIGHTS), rng.integers(0, 5)))
    ]
    fields = {"tick_s": rng.choice([1, 0.5]), "objective": str(rng.choice(["energy", "cost"]))}
    instance = priority.Instance.parse(fields | {"processors": processors, "tasks": tasks}, "tiny")
    return instance, float(rng.choice([math.inf, *(len(tasks) * np.array([5, 8, 12, 20]))]))


def optimum(instance: priority.Instance, limit: float, ban: Ban = NO_BAN) -> float:
    cores = [processor for processor in instance.processors for _ in range(processor.cores)]
    best = math.inf
    for order, homes in product(permutations(instance.tasks), product(range(len(cores)), repeat=len(instance.tasks))):
        free = [0] * len(cores)
        busy = [0] * len(cores)
        service = 0
        for task, c in zip(order, homes, strict=True):
            ticks = math.ceil(task.length / cores[c].speed)
            start = max(free[c], task.arrival)
            if ban.forbids(instance.tasks.index(task), start):
                start = ban.ticks.stop
            free[c], busy[c] = start + ticks, busy[c] + ticks
            service += {"high": 3, "medium": 2, "low": 1}[task.priority] * (free[c] - task.arrival)
        if service <= limit:
            used = list(zip(cores, busy, strict=True))
            energy = sum(p.busy_watts * ticks + p.idle_watts * (max(free) - ticks) for p, ticks in used)
            best = min(
                best, energy if instance.objective == "energy" else sum(p.price_per_s * ticks for p, ticks in used)
            )
    return instance.tick_s * best
