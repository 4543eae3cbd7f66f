"""Task instances as the units of the compact model, and whether that model is small, known before it is built."""

import numpy as np

from wattbound.core.schema import Ints
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph
from wattbound.problems.workflow.windows import Windows

# The model has rows for every three units, and for every two in each tick in which both may run or communicate.
_MOST_UNITS = 42
_MOST_PAIR_TICKS = 40_000


def tasks_of_units(instance: workflow.Instance) -> Ints:
    """The task of each instance, by falling work."""
    g = graph(instance)
    order = np.argsort(-g.ticks * g.cores.astype(float), kind="stable")
    return np.repeat(order, g.instances[order])


def is_small(instance: workflow.Instance, spans: Windows) -> bool:
    g = graph(instance)
    if not spans.possible or not 0 < g.instances.sum() <= _MOST_UNITS:
        return False
    task = tasks_of_units(instance)
    begin = spans.earliest[task] - g.transfer.max(initial=0)
    end = (spans.latest + g.ticks)[task]
    shared = np.minimum(end, end[:, None]) - np.maximum(begin, begin[:, None])
    # A task's flag for one tick has a term for each start that covers it, and ten terms weigh about one pair.
    terms = (spans.latest - spans.earliest + 1.0) @ (g.ticks + g.transfer.max(initial=0))
    return bool(shared.clip(min=0).sum(dtype=float) + terms / 10 <= _MOST_PAIR_TICKS)
