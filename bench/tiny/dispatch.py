"""Tiny `dispatch` instances, and a search through every assignment."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from wattbound.bench.tiny.bans import NO_BAN, Ban
from wattbound.problems import dispatch


def fields(rng: np.random.Generator) -> dict[str, Any]:
    sizes = rng.integers(1, 9, rng.integers(0, 6)) * 10**8
    proportional = rng.random() < 0.5
    return {
        "delay_weight": rng.choice([0, 0.1, 0.5, 1, 1]),
        "energy_weight": rng.choice([0, 0.001, 0.5, 0.9]),
        "centers": [
            {
                "cycles_per_s": rng.choice([1.5e15, 2.5e15, 1e11]),
                "run_watts": rng.choice([0, 0.001, 1e5, 1e6]),
                "bits_per_s": rng.choice([250e6, 550e6, 750e6]),
                "link_watts": rng.choice([0, 0.2, 0.75]),
            }
            for _ in range(rng.integers(1, 4))
        ],
        "jobs": [
            {"id": f"j{k}", "bytes": size, "cycles": size * (330 if proportional else rng.integers(1, 900))}
            for k, size in enumerate(sizes)
        ],
    }


def draw(rng: np.random.Generator) -> tuple[dispatch.Instance, float]:
    return dispatch.Instance.parse(fields(rng), "tiny"), 0


def cost(instance: dispatch.Fields, choice: tuple[int, ...]) -> float:
    delay, energy = 0.0, 0.0
    for job, k in zip(instance.jobs, choice, strict=True):
        center = instance.centers[k]
        send = 8 * job.bytes * choice.count(k) / center.bits_per_s
        run = job.cycles * choice.count(k) / center.cycles_per_s
        delay = max(delay, send + run)
        energy = energy + send * center.link_watts + run * center.run_watts
    return instance.delay_weight * delay + instance.energy_weight * energy


def optimum(instance: dispatch.Instance, limit: float, ban: Ban = NO_BAN) -> float:
    return min((cost(instance, choice) for choice in choices(instance, ban)), default=math.inf)


def choices(instance: dispatch.Fields, ban: Ban) -> Iterator[tuple[int, ...]]:
    """Every way to give each job a centre."""
    for choice in product(range(len(instance.centers)), repeat=len(instance.jobs)):
        if not any(ban.forbids(job, choice=center) for job, center in enumerate(choice)):
            yield choice
