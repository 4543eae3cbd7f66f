"""What the methods read off the graph of tasks: their names, and the order in which they are dispatched."""

import numpy as np

from wattbound.core.schema import Floats, Ints
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph, longest_after, numbered


def names(instance: workflow.Instance) -> list[tuple[str, str]]:
    """The workflow id and the task id of each task number."""
    return [(instance.workflows[index].id, task.id) for index, task in numbered(instance)]


def upward_rank(instance: workflow.Instance) -> Floats:
    """The paper's equations 4 to 6."""
    g = graph(instance)
    return g.ticks + longest_after(g, g.ticks, g.transfer)


def dispatch_order(instance: workflow.Instance) -> Ints:
    """First come, first served by workflow, and by upward rank within one."""
    g = graph(instance)
    return np.lexsort((-upward_rank(instance), g.flow, g.release))
