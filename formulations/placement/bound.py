"""The bound for VMs that come and go: each segment is solved alone, as if VMs could migrate."""

import heapq

import numpy as np
from scipy.optimize import minimize_scalar

from wattbound.core.schema import Flags, Floats
from wattbound.formulations.placement.segments import segments
from wattbound.problems import placement

_MAX_TABLE = 20_000_000


def unavoidable_rejections(instance: placement.Instance) -> Flags:
    """The fewest VMs to reject: whenever the slots overflow, the live one that ends last. The rest all fit."""
    start, end = (part.tolist() for part in placement.lives(instance))
    slots, rejected = sum(server.slots for server in instance.servers), np.zeros(len(start), bool)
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


def migration_bound(instance: placement.Instance, least_watts: Floats, limit: int) -> float:
    """`least_watts` is by VM count. A rejection has a price, which is spread evenly over the VM's lifetime."""
    cuts = segments(instance)
    watts = np.append(least_watts, np.inf)
    most = min(limit, int(cuts.live.max()))
    if limit == 0 or len(cuts.ticks) * max(most, len(instance.vms) / 50) > _MAX_TABLE:
        return instance.tick_s * float(cuts.ticks @ watts[(cuts.live - most).clip(0, len(least_watts))])
    start, end = placement.lives(instance)
    order = np.argsort(start - end)
    first, stop, share = cuts.first[order], cuts.stop[order], 1 / (end - start)[order]
    shares = np.zeros((len(cuts.ticks), most + 1))
    for g, row in enumerate(shares):
        longest = share[(first <= g) & (g < stop)][:most]
        row[1 : len(longest) + 1] = np.cumsum(longest)
    kept = cuts.live[:, None] - np.arange(most + 1)
    power = np.where(kept >= 0, watts[kept.clip(0, len(least_watts))], np.inf)

    def bound(price: float) -> float:
        return float(cuts.ticks @ (power + price * shares).min(axis=1)) - price * limit * (1 + 1e-12)

    dearest = float(np.diff(least_watts).max(initial=0) * (end - start).max()) or 1.0
    best = minimize_scalar(lambda price: -bound(price), bounds=(0, dearest), options={"xatol": 1e-9 * dearest})
    return instance.tick_s * max(bound(0), bound(best.x))
