"""A dispatcher and a placer, one after the other."""

from collections.abc import Sequence

import numpy as np

from wattbound.core.errors import DoesNotApply, Stuck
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


def in_turn(instance: two_stage.Instance, wish: Ints) -> Ints:
    """Each job in turn stays if its centre has room, and else moves to the one with the most. None moves again."""
    center, room = wish.copy(), np.array(two_stage.slots_per_center(instance))
    for index, job in enumerate(instance.jobs):
        if room[center[index]] < job.vms:
            center[index] = np.argmax(room)
        if room[center[index]] < job.vms:
            raise Stuck(
                f'No centre has room left for the {job.vms} VMs of job "{job.id}", and no earlier job may move.'
            )
        room[center[index]] -= job.vms
    return center


def solve(
    instance: two_stage.Instance, rng: np.random.Generator, *, dispatcher: Dispatcher, placer: Placer, online: bool
) -> two_stage.Solution:
    # Each centre draws from a stream of its own, so that no choice depends on how many jobs are still to come.
    streams = rng.spawn(len(instance.centers))
    center = (in_turn if online else repaired)(instance, dispatcher(instance, rng))
    needed = zip(instance.centers, two_stage.vms_per_center(instance, center), streams, strict=True)
    return two_stage.assemble(instance, center, [_place(site.servers, vms, placer, own) for site, vms, own in needed])


def _place(servers: Sequence[placement.Server], vms: int, placer: Placer, rng: np.random.Generator) -> list[int]:
    policy, view = placer(servers, rng), View(np.zeros(len(servers), np.int64), column(servers, "slots"))
    for _ in range(vms):
        view.vms[policy(view)] += 1
    return view.vms.tolist()
