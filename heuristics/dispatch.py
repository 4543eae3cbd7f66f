"""The dispatchers that Lin et al. (2020) compare. Each returns the centre of every job."""

from collections.abc import Callable

import numpy as np

from wattbound.core.errors import DoesNotApply
from wattbound.core.schema import Floats, Ints
from wattbound.problems import dispatch

MAX_SCHEMES = 20_000_000
_CHUNK = 4096

Dispatcher = Callable[..., Ints]


def delay_and_energy(alone: dispatch.Alone, choices: Ints) -> tuple[Floats, Floats]:
    """For each row of `choices`, the largest delay and the total energy. `alone` is for one instance, or one a row."""
    delay, energy = np.zeros((2, *choices.shape[:-1]))
    for center in range(alone.seconds.shape[-1]):
        here = choices == center
        sharing = here.sum(axis=-1)
        delay = np.maximum(delay, sharing * (here * alone.seconds[..., center]).max(axis=-1, initial=0))
        energy += sharing * (here * alone.joules[..., center]).sum(axis=-1)
    return delay, energy


def costs(instance: dispatch.Fields, choices: Ints, alone: dispatch.Alone | None = None) -> Floats:
    delay, energy = delay_and_energy(alone or dispatch.alone(instance), choices)
    return instance.delay_weight * delay + instance.energy_weight * energy


def random(instance: dispatch.Fields, rng: np.random.Generator) -> Ints:
    return rng.integers(len(instance.centers), size=len(instance.jobs))


def round_robin(instance: dispatch.Fields, rng: np.random.Generator) -> Ints:
    return np.arange(len(instance.jobs)) % len(instance.centers)


def schemes(instance: dispatch.Fields) -> float:
    return float(len(instance.centers)) ** min(len(instance.jobs), 64)


def cheapest_scheme(instance: dispatch.Fields, cost: Callable[[Ints], Floats]) -> tuple[Ints, float]:
    """Try every assignment, a few thousand at a time."""
    jobs, centers = len(instance.jobs), len(instance.centers)
    if schemes(instance) > MAX_SCHEMES:
        raise DoesNotApply(f"{centers}^{jobs} assignments are more than the {MAX_SCHEMES:,} that can be enumerated.")
    if centers == 1:
        only = np.zeros((1, jobs), np.int64)
        return only[0], float(cost(only)[0])
    inner = min(jobs, int(np.log(_CHUNK) / np.log(centers)))
    # Column-major, so that each reduction over jobs runs along whole columns.
    choices = np.zeros((centers**inner, jobs), np.int16, order="F")
    choices[:, :inner] = list(np.ndindex((centers,) * inner))
    best, least = choices[0].copy(), np.inf
    for outer in np.ndindex((centers,) * (jobs - inner)):
        choices[:, inner:] = outer
        values = cost(choices)
        if values.min() < least:
            best, least = choices[values.argmin()].copy(), values.min()
    return best.astype(np.int64), float(least)


def enumerate_all(instance: dispatch.Fields, rng: np.random.Generator) -> Ints:
    """The paper's "Greedy", which is exact."""
    return cheapest_scheme(instance, lambda choices: costs(instance, choices))[0]


def solve(instance: dispatch.Instance, rng: np.random.Generator, *, dispatcher: Dispatcher) -> dispatch.Solution:
    return dispatch.assemble(instance, dispatcher(instance, rng))
