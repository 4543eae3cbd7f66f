"""Tiny `two-stage` instances, and a search through every assignment and every spread of VMs."""

import math
from itertools import product

import numpy as np

from wattbound.bench.tiny import dispatch, placement
from wattbound.bench.tiny.bans import NO_BAN, Ban
from wattbound.problems import two_stage


def draw(rng: np.random.Generator) -> tuple[two_stage.Instance, float]:
    fields = dispatch.fields(rng)
    for center in fields["centers"]:
        center["servers"] = placement.servers(rng, 2)
    for job in fields["jobs"]:
        job["vms"] = rng.integers(0, 4)
    return two_stage.Instance.parse(fields | {"power_weight": rng.choice([0, 5, 20])}, "tiny"), 0


def optimum(instance: two_stage.Instance, limit: float, ban: Ban = NO_BAN) -> float:
    least: dict[tuple[int, int], float] = {}
    for k, center in enumerate(instance.centers):
        for counts in product(*(range(server.slots + 1) for server in center.servers)):
            power = instance.power_weight * sum(map(placement.watts, center.servers, counts))
            least[k, sum(counts)] = min(power, least.get((k, sum(counts)), math.inf))

    def total(choice: tuple[int, ...]) -> float:
        vms = [sum(j.vms for j, c in zip(instance.jobs, choice, strict=True) if c == k) for k in centers]
        return dispatch.cost(instance, choice) + sum(least.get(key, math.inf) for key in enumerate(vms))

    centers = range(len(instance.centers))
    return min(map(total, dispatch.choices(instance, ban)), default=math.inf)
