"""`min-turnaround`: each task takes the core on which it would end first. Higher priorities choose first."""

import numpy as np

import wattbound
from wattbound.priority import Action, Place, View


@wattbound.online
def earliest_end(view: View) -> Action:
    free, places = [np.maximum(cores, view.now) for cores in view.free_at], []
    for task in sorted(view.waiting, key=lambda task: ["high", "medium", "low"].index(task.priority)):
        ends = [cores.min() + view.cluster.duration(task.length, k) for k, cores in enumerate(free)]
        processor = int(np.argmin(ends))
        core = int(free[processor].argmin())
        free[processor][core] = ends[processor]
        places.append(Place(task, processor, core))
    return Action(places)
