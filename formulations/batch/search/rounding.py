"""Rounding small tasks to a grid, so that the profile of the load has few steps."""

import numpy as np

from wattbound.core.schema import Flags, Ints
from wattbound.formulations.batch.search.tasks import Tasks

# A rounded task keeps its area, so each unit of the resources is cut into so many parts.
PARTS = 256


def nearest(ticks: Ints, stride: int) -> Ints:
    return (ticks + stride // 2) // stride * stride


def rounded_tasks(tasks: Tasks, is_small: Flags, stride: int) -> Tasks:
    """The small tasks start and end on multiples of `stride`, and keep their areas. Demands are in `PARTS`."""
    modes = tasks.modes.copy()
    chosen = np.flatnonzero(np.repeat(is_small, np.diff(tasks.first)) & (modes["earliest"] <= modes["latest"]))
    exact = modes[chosen]
    ticks = np.maximum(nearest(exact["ticks"], stride), stride)
    earliest = nearest(exact["earliest"], stride)
    modes["ticks"][chosen] = ticks
    modes["earliest"][chosen] = earliest
    for name in ("due", "latest"):
        modes[name][chosen] = np.maximum(nearest(exact[name] + exact["ticks"] - ticks, stride), earliest)
    thinner = tasks.modes["ticks"] / modes["ticks"]
    modes["watts"] *= thinner
    return tasks._replace(modes=modes, demand=np.rint(PARTS * thinner[:, None] * tasks.demand).astype(np.int64))
