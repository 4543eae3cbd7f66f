"""The dispatchers that Lin et al. (2020) compare. Each returns the centre of every job."""

from collections.abc import Callable

import numpy as np

from wattbound.core.schema import Ints
from wattbound.problems import assignments, dispatch

Dispatcher = Callable[..., Ints]


def random(instance: dispatch.Fields, rng: np.random.Generator) -> Ints:
    return rng.integers(len(instance.centers), size=len(instance.jobs))


def round_robin(instance: dispatch.Fields, rng: np.random.Generator) -> Ints:
    return np.arange(len(instance.jobs)) % len(instance.centers)


def enumerate_all(instance: dispatch.Fields, rng: np.random.Generator) -> Ints:
    """The paper's "Greedy", which is exact."""
    return assignments.cheapest(instance, lambda choices: assignments.costs(instance, choices))


def solve(instance: dispatch.Instance, rng: np.random.Generator, *, dispatcher: Dispatcher) -> dispatch.Solution:
    return dispatch.assemble(instance, dispatcher(instance, rng))
