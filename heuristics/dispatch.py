"""The online simulator for `dispatch`, and the dispatchers that Lin et al. (2020) compare.

A dispatcher returns the centre of every job.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wattbound.core.actions import whole_number
from wattbound.core.schema import Ints, read_only
from wattbound.problems import assignments, dispatch

Dispatcher = Callable[..., Ints]
# The centre for the job.
Action = int


class View(NamedTuple):
    """The `job` that has arrived, how many `jobs` each centre has so far, and the instance without its jobs."""

    job: dispatch.Job
    jobs: Ints
    cluster: dispatch.Instance


class Simulator:
    """Jobs arrive one by one, in the instance's order, and none ever moves."""

    def __init__(self, instance: dispatch.Instance) -> None:
        self._instance = instance
        self._bare = instance.replace(jobs=(), meta=None)
        self._jobs = np.zeros(len(instance.centers), np.int64)
        self._center: list[int] = []

    def view(self) -> View | None:
        jobs = self._instance.jobs
        done = len(self._center)
        return View(jobs[done], read_only(self._jobs), self._bare) if done < len(jobs) else None

    def step(self, center: Action) -> None:
        self._center.append(whole_number(center, "the centre", 0, len(self._jobs) - 1))
        self._jobs[self._center[-1]] += 1

    def solution(self) -> dispatch.Solution:
        return dispatch.assemble(self._instance, np.array(self._center, np.int64))


def random(instance: dispatch.Fields, rng: np.random.Generator) -> Ints:
    return rng.integers(len(instance.centers), size=len(instance.jobs))


def round_robin(instance: dispatch.Fields, rng: np.random.Generator) -> Ints:
    return np.arange(len(instance.jobs)) % len(instance.centers)


def enumerate_all(instance: dispatch.Fields, rng: np.random.Generator) -> Ints:
    """The paper's "Greedy", which is exact."""
    return assignments.cheapest(instance, lambda choices: assignments.costs(instance, choices))


def solve(instance: dispatch.Instance, rng: np.random.Generator, *, dispatcher: Dispatcher) -> dispatch.Solution:
    return dispatch.assemble(instance, dispatcher(instance, rng))
