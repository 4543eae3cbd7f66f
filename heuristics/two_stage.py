"""A dispatcher and a placer, one after the other."""

from collections.abc import Sequence

import numpy as np

from wattbound.core.errors import DoesNotApply
from wattbound.core.schema import Ints, column
from wattbound.heuristics.dispatch import Dispatcher
from wattbound.heuristics.placement import Placer, View
from wattbound.problems import placement, two_stage


def repaired(instance: two_stage.Instance, wish: Ints) -> Ints:
    """Keep an assignment that fits. Otherwise take the jobs from most VMs to fewest: each stays if its centre still has
    room, and else moves to the one with the most room. If even that fails, each takes the tightest centre that fits.
    """
    vms = column(instance.jobs, "vms")
    slots = np.array(two_stage.slots_per_center(instance))
    for tightest in (False, True):
        center, room = wish.copy(), slots.copy()
        for job in np.argsort(-vms, kind="stable"):
            if tightest:
                center[job] = np.argmin(np.where(room >= vms[job], room, np.inf))
            elif room[center[job]] < vms[job]:
                center[job] = np.argmax(room)
            room[center[job]] -= vms[job]
        if room.min() >= 0:
            return center
    raise DoesNotApply("The repair rule cannot fit the jobs' VMs into the centres. `bound` tells whether anything can.")


def solve(
    instance: two_stage.Instance, rng: np.random.Generator, *, dispatcher: Dispatcher, placer: Placer
) -> two_stage.Solution:
    center = repaired(instance, dispatcher(instance, rng))
    needed = two_stage.vms_per_center(instance, center)
    counts = [_place(site.servers, vms, placer, rng) for site, vms in zip(instance.centers, needed, strict=True)]
    return two_stage.assemble(instance, center, counts)


def _place(servers: Sequence[placement.Server], vms: int, placer: Placer, rng: np.random.Generator) -> list[int]:
    policy, view = placer(servers, rng), View(np.zeros(len(servers), np.int64), column(servers, "slots"))
    for _ in range(vms):
        view.vms[policy(view)] += 1
    return view.vms.tolist()
