"""What a service limit leaves of each task's time."""

import math

import numpy as np

from wattbound.core.schema import Ints
from wattbound.problems import priority


def least_service(instance: priority.Instance) -> int:
    tasks = priority.task_arrays(instance)
    return int(tasks.weight @ tasks.ticks.min(axis=1))


def horizon(instance: priority.Instance) -> int:
    """No core need stand idle after the last arrival."""
    tasks = priority.task_arrays(instance)
    return int(tasks.arrival.max(initial=0) + tasks.ticks.max(axis=1).sum())


def binds(instance: priority.Instance, service_limit: float) -> bool:
    """Whether a schedule that ends within the horizon could pass the limit."""
    return service_limit < 3 * len(instance.tasks) * horizon(instance)


def latest_ends(instance: priority.Instance, service_limit: float) -> Ints:
    """A task can use at most the service that the others leave when they all run at once, at top speed."""
    tasks = priority.task_arrays(instance)
    spare = math.floor(min(service_limit, 2**61)) - least_service(instance)
    return np.minimum(tasks.arrival + tasks.ticks.min(axis=1) + spare // tasks.weight, horizon(instance))
