"""What can hold the network, and the network energy that no solution avoids."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from wattbound.formulations.workflow.windows import Windows
from wattbound.heuristics.workflow.graph import graph, hosts_needed, longest_before
from wattbound.problems import workflow


class Talk(NamedTuple):
    """It joins the hosts of two tasks, for `ticks` from `offset` after the start of `task`."""

    other: int
    task: int
    offset: int
    ticks: int


def talks(instance: workflow.Instance) -> list[Talk]:
    g = graph(instance)
    edges = zip(g.parent.tolist(), g.child.tolist(), g.transfer.tolist(), strict=True)
    chatty = np.flatnonzero(g.chatty & (g.instances > 1)).tolist()
    return [Talk(p, c, -q, q) for p, c, q in edges if q] + [Talk(u, u, 0, int(g.ticks[u])) for u in chatty]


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
    return float(totals[-1])
