"""From the plans that bracket the price of a drop to a solution that uses up the limit."""

from bisect import bisect_left

import numpy as np
from scipy.ndimage import grey_closing

from wattbound.core.schema import Ints
from wattbound.formulations.provisioning.bounds.levels import Costs, drops
from wattbound.problems import provisioning


def blend(costs: Costs, lean: Ints, full: Ints, allowed: int) -> Ints:
    """Two plans that are both best at one price, mixed by server and then by time to use up the permitted drops."""
    lean, full = np.sort([lean, full], axis=0)
    level = bisect_left(
        range(int(full.max(initial=0))), True, key=lambda k: drops(costs, np.clip(k, lean, full)).sum() <= allowed
    )
    enough = np.clip(level, lean, full)
    too_few = np.clip(level - 1, lean, full)
    room = allowed - drops(costs, enough).sum()
    return np.where(np.cumsum(drops(costs, too_few) - drops(costs, enough)) <= room, too_few, enough)


def switched(instance: provisioning.Instance, on: Ints) -> provisioning.Solution:
    """The solution with these servers on, and more where a gap is too short for the servers that there are."""
    solution = _transitions(instance, on)
    if not provisioning.evaluate(instance, solution).feasible:
        size = min(instance.boot.ticks + instance.shutdown.ticks, len(on) + 1)
        padded = np.concatenate([np.full(size, instance.initially_on), on, np.zeros(size, np.int64)])
        solution = _transitions(instance, grey_closing(padded, size)[size:-size])
    return solution


def _transitions(instance: provisioning.Instance, on: Ints) -> provisioning.Solution:
    change = np.diff(on, prepend=instance.initially_on)
    boot = provisioning.delayed(change.clip(0)[::-1], instance.boot.ticks)[::-1]
    return provisioning.Solution.model_validate({"boot": boot, "shutdown": (-change).clip(0)})
