"""`ff+reactive`: each task takes the first server that meets its deadline, and idle servers shut down at once."""

import numpy as np

import wattbound
from wattbound.dvfs import Action, Place, View


@wattbound.online(allocator="own")
def first_fit(view: View) -> Action:
    cluster, powered, places = view.cluster, view.powered.copy(), []
    # When each server could start a task. One that is not powered must boot first.
    ready = np.maximum(view.free_at, view.now) + np.where(powered, 0, cluster.boot.ticks)
    # The paper's levels are in rising order. None below the thriftiest is of use.
    thriftiest = np.argmin([level.watts / level.mhz for level in cluster.levels])
    levels = range(thriftiest, len(cluster.levels))
    for task in view.waiting:
        ticks = {level: cluster.duration(task.work, level) for level in levels}
        in_time = powered & (ready + ticks[levels[-1]] <= task.deadline)
        server = in_time.argmax() if in_time.any() else np.lexsort((~powered, ready))[0]
        level = next((k for k in levels if ready[server] + ticks[k] <= task.deadline), levels[-1])
        places.append(Place(task, server, level))
        powered[server] = True
        ready[server] += ticks[level]
    return Action(place=places, timeout=0)
