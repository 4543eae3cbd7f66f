"""The network energy that no solution avoids; see docs/bounds/workflow.md."""

from bisect import bisect_right

import numpy as np

from wattbound.core.rounding import margin
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph, hosts_needed, longest_before
from wattbound.problems.workflow.windows import Windows


def least_network(instance: workflow.Instance, spans: Windows) -> float:
    """Watt-ticks. A task that needs n hosts holds at least the subtree of the first n, in its transfers and if chatty.

    Along one path these never overlap in time, nor do those of workflows whose windows are apart, so they add up.
    """
    g, need, network = graph(instance), hosts_needed(instance), instance.network
    by_need = {n: sum(network.watts(kind) for kind, _ in network.subtree(range(n))) for n in set(need.tolist())}
    watts = np.array([by_need[n] for n in need.tolist()], float)
    own = watts * g.ticks * g.chatty
    path = own + longest_before(g, own, g.transfer * np.maximum(watts[g.parent], watts[g.child]))
    ends, totals = [0], [0.0]
    heaviest, finish = np.zeros((2, len(instance.workflows)))
    np.maximum.at(heaviest, g.flow, path)
    np.maximum.at(finish, g.flow, spans.latest + g.ticks)
    for flow in np.argsort(finish):
        totals.append(
            max(totals[-1], heaviest[flow] + totals[bisect_right(ends, instance.workflows[flow].release) - 1])
        )
        ends.append(finish[flow])
    return totals[-1] - margin(4 * len(g.ticks) + len(instance.workflows) + network.hosts, totals[-1])
