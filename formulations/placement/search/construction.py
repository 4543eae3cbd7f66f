"""A first placement."""

import numpy as np

from wattbound.core.schema import Flags
from wattbound.heuristics import placement as placers
from wattbound.problems import placement


def first_placement(instance: placement.Instance, unavoidable: Flags, limit: float) -> placement.Solution:
    """Reject the VMs that must be, and then the longest that may be, and place the rest by `ferpts`."""
    start, end = placement.lives(instance)
    kept = np.lexsort((start - end, ~unavoidable))[int(min(limit, len(start))) :]
    rest = instance.replace(vms=[instance.vms[index] for index in kept])
    return placement.carry(instance, placers.solve(rest, np.random.default_rng(0), placer=placers.ferpts))
