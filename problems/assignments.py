"""Many assignments of jobs to centres at once: their costs, the cheapest of all, and those that none beats."""

from collections.abc import Callable

import numpy as np

from wattbound.core.errors import DoesNotApply
from wattbound.core.schema import Floats, Ints
from wattbound.problems import dispatch

MAX_ASSIGNMENTS = 20_000_000
_CHUNK = 4096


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


def count(instance: dispatch.Fields) -> float:
    return float(len(instance.centers)) ** min(len(instance.jobs), 64)


def cheapest(instance: dispatch.Fields, cost: Callable[[Ints], Floats]) -> Ints:
    """Try every assignment, a few thousand at a time."""
    jobs = len(instance.jobs)
    centers = len(instance.centers)
    if count(instance) > MAX_ASSIGNMENTS:
        raise DoesNotApply(
            f"{centers}^{jobs} assignments are more than the {MAX_ASSIGNMENTS:,} that can be enumerated."
        )
    if centers == 1:
        return np.zeros(jobs, np.int64)
    inner = min(jobs, int(np.log(_CHUNK) / np.log(centers)))
    # Column-major, so that each reduction over jobs runs along whole columns.
    choices = np.zeros((centers**inner, jobs), np.int16, order="F")
    choices[:, :inner] = list(np.ndindex((centers,) * inner))
    best = choices[0].copy()
    least = np.inf
    for outer in np.ndindex((centers,) * (jobs - inner)):
        choices[:, inner:] = outer
        values = cost(choices)
        if values.min() < least:
            best = choices[values.argmin()].copy()
            least = values.min()
    return best.astype(np.int64)


def non_dominated(points: Floats) -> Ints:
    """The rows of (delay, energy) that no other row matches or beats in both, by rising delay."""
    order = np.lexsort((points[:, 1], points[:, 0]))
    energy = points[order, 1]
    return order[np.append(True, energy[1:] < np.minimum.accumulate(energy)[:-1] * (1 - 1e-12))]
