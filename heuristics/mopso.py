"""Multi-objective particle swarm optimisation for `dispatch`.

Lin et al. (2020) give only the swarm's size. The rest is the usual design: an archive of non-dominated points,
leaders drawn from its sparser parts, and a mutation that fades.
"""

import numpy as np

from wattbound.core.schema import Floats, Ints
from wattbound.problems import dispatch
from wattbound.problems.assignments import delay_and_energy, non_dominated

PARTICLES = 50
_ITERATIONS = 100
_ARCHIVE = 100
_INERTIA, _PULL = 0.4, 1.5


def archive(instance: dispatch.Fields, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """The swarm's final assignments, and their (delay, energy). A coordinate's whole part is its job's centre."""
    top = np.nextafter(len(instance.centers), 0)
    shape = (PARTICLES, len(instance.jobs))

    def measure(position: Floats) -> Floats:
        return np.column_stack(delay_and_energy(dispatch.alone(instance), position.astype(np.int64)))

    position = rng.uniform(0, top, shape)
    velocity = np.zeros(shape)
    points = measure(position)
    personal_best = position.copy()
    personal_points = points.copy()
    kept, kept_points = _pruned(position, points)
    for iteration in range(_ITERATIONS):
        rivals = rng.integers(len(kept), size=(2, PARTICLES))
        room = _crowding(kept_points)
        leader = kept[np.where(room[rivals[0]] >= room[rivals[1]], *rivals)]
        velocity = _INERTIA * velocity + _PULL * (
            rng.random(shape) * (personal_best - position) + rng.random(shape) * (leader - position)
        )
        mutated = rng.random(shape) < (2 - 1.5 * iteration / _ITERATIONS) / max(shape[1], 4)
        position = np.where(mutated, rng.uniform(0, top, shape), (position + velocity).clip(0, top))
        points = measure(position)
        better = (points <= personal_points).all(axis=1)
        worse = (points >= personal_points).all(axis=1)
        moved = better | (~worse & (rng.random(PARTICLES) < 0.5))
        personal_best[moved] = position[moved]
        personal_points[moved] = points[moved]
        kept, kept_points = _pruned(np.vstack([kept, position]), np.vstack([kept_points, points]))
    return kept.astype(np.int64), kept_points


def mopso(instance: dispatch.Fields, rng: np.random.Generator) -> Ints:
    """The point of the archive that is best by the instance's weights."""
    choices, points = archive(instance, rng)
    return choices[np.argmin(points @ [instance.delay_weight, instance.energy_weight])]


def _pruned(position: Floats, points: Floats) -> tuple[Floats, Floats]:
    front = non_dominated(points)
    front = front[np.sort(np.argsort(-_crowding(points[front]), kind="stable")[:_ARCHIVE])]
    return position[front], points[front]


def _crowding(front: Floats) -> Floats:
    """The distance between each point's neighbours on the front; infinite at its ends."""
    room = np.full(len(front), np.inf)
    room[1:-1] = (np.abs(front[2:] - front[:-2]) / np.maximum(np.ptp(front, axis=0), 1e-300)).sum(axis=1)
    return room
