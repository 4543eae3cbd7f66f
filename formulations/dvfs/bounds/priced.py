"""A bound on the energy plus a price for every second of lateness: the potential bound, with late arcs."""

import math

import numpy as np

from wattbound.core.schema import MAX_TICK
from wattbound.core.timing import within
from wattbound.formulations.dvfs.bounds.potential import Overrun
from wattbound.formulations.dvfs.bounds.refinement import refine
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs
from wattbound.problems.dvfs.demand import earliest_starts

# Arcs go on until lateness has cost a switch and a task's whole energy, but for at most so many usual windows.
_MOST_WINDOWS = 30


def total_bound(instance: dvfs.Instance, lateness_price: float, seconds: float) -> float:
    """In watt-ticks, a tick of lateness costs just `lateness_price`. Past its arcs, a task counts as late at will."""
    if not instance.tasks:
        return 0.0
    tasks = dvfs.task_arrays(instance)
    pays_for_itself = (costs(instance).switch + tasks.watt_ticks.max(axis=1)) / max(lateness_price, 1e-100)
    reach = np.minimum(pays_for_itself, _MOST_WINDOWS * np.median(tasks.deadline - tasks.arrival + 1)).astype(np.int64)
    last_end = np.maximum(tasks.deadline, earliest_starts(instance) + tasks.ticks.min(axis=1)) + reach
    listed = zip(instance.tasks, last_end.clip(max=MAX_TICK).tolist(), strict=True)
    wider = instance.replace(tasks=[dict(task) | {"deadline": end} for task, end in listed])
    stages = refine(wider, math.inf, seconds, within(seconds), overrun=Overrun(tasks.deadline, lateness_price))
    return max((stage.value for stage in stages), default=0.0)
