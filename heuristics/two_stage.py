"""The online simulator for `two-stage`, and a dispatcher and a placer one after the other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wattbound.core.actions import WrongAction, whole_number, whole_numbers
from wattbound.core.errors import DoesNotApply, Stuck
from wattbound.core.schema import Ints, column, read_only
from wattbound.heuristics.dispatch import Dispatcher
from wattbound.heuristics.placement import Placer
from wattbound.heuristics.placement import View as Servers
from wattbound.problems import placement, two_stage


class View(NamedTuple):
    """The present, when a job arrives.

    Attributes:
        job: The job, with its count of `vms`.
        jobs: How many jobs each centre has so far.
        centers: Each centre's servers, as a `placement` policy sees them.
        cluster: The instance, without its jobs.
    """

    job: two_stage.Job
    jobs: Ints
    centers: Sequence[Servers]
    cluster: two_stage.Instance


class Action(NamedTuple):
    """The job's centre, and a server there for each of its VMs."""

    center: int
    servers: Sequence[int]


class Simulator:
    """Jobs arrive one by one, in the instance's order, and neither they nor their VMs ever move."""

    def __init__(self, instance: two_stage.Instance) -> None:
        self._instance = instance
        self._bare = instance.replace(jobs=(), meta=None)
        self._jobs = np.zeros(len(instance.centers), np.int64)
        self._center: list[int] = []
        self._sites = [Servers.empty(site.servers) for site in instance.centers]
        self._shown = tuple(one._replace(vms=read_only(one.vms), slots=read_only(one.slots)) for one in self._sites)

    def view(self) -> View | None:
        jobs = self._instance.jobs
        done = len(self._center)
        return View(jobs[done], read_only(self._jobs), self._shown, self._bare) if done < len(jobs) else None

    def step(self, action: Action) -> None:
        if not isinstance(action, Action):
            raise WrongAction("a wattbound.two_stage.Action", action)
        center = whole_number(action.center, "center", 0, len(self._sites) - 1)
        site = self._sites[center]
        job = self._instance.jobs[len(self._center)]
        servers = whole_numbers(action.servers, "servers", len(site.slots) - 1)
        np.add.at(site.vms, servers, 1)
        if len(servers) != job.vms or (site.vms > site.slots).any():
            raise WrongAction(f'a server with room for each of the {job.vms} VMs of job "{job.id}"', servers)
        self._center.append(center)
        self._jobs[center] += 1

    def solution(self) -> two_stage.Solution:
        counts = [site.vms.tolist() for site in self._sites]
        return two_stage.assemble(self._instance, np.array(self._center, np.int64), counts)


def repaired(instance: two_stage.Instance, wish: Ints) -> Ints:
    """Keep an assignment that fits. Otherwise take the jobs from most VMs to fewest: each stays if its centre still has
    room, and else moves to the one with the most room. If even that fails, each takes the tightest centre that fits.
    """
    vms = column(instance.jobs, "vms")
    slots = np.array(two_stage.slots_per_center(instance))
    for tightest in (False, True):
        center = wish.copy()
        room = slots.copy()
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
    center = wish.copy()
    room = np.array(two_stage.slots_per_center(instance))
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
    return two_stage.assemble(
        instance, center, [_place(site.servers, vms, placer, stream) for site, vms, stream in needed]
    )


def _place(servers: Sequence[placement.Server], vms: int, placer: Placer, rng: np.random.Generator) -> list[int]:
    policy = placer(servers, rng)
    view = Servers.empty(servers)
    for _ in range(vms):
        view.vms[policy(view)] += 1
    return view.vms.tolist()
