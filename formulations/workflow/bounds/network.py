"""The network energy that no solution avoids; see docs/bounds/workflow.md."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wattbound.core.rounding import margin
from wattbound.core.schema import Floats, Ints
from wattbound.core.ticks import union
from wattbound.problems import workflow
from wattbound.problems.workflow.fat_tree import KINDS, Network
from wattbound.problems.workflow.graph import Graph, graph, hosts_needed, longest_before
from wattbound.problems.workflow.windows import Windows

# The wave bound is tried for at most so many lengths of transfer.
_LENGTHS = 8
# The roundings that each task adds to a path: a product and a sum for itself, and for its transfer.
_PATH_ROUNDINGS = 4
# A knapsack takes so many roundings beyond those of its sum, on numbers of up to so many times all that is fed.
_KNAPSACK_ROUNDINGS, _KNAPSACK_MAGNITUDES = 8, 4
# The roundings that each kind of switch adds to the wave bound, and those of its watts.
_KIND_ROUNDINGS, _WATTS_ROUNDINGS = 2, 4


class Charge(NamedTuple):
    """What the network draws, at least, between two ticks."""

    begin: float
    end: float
    watt_ticks: float


def heaviest_apart(charges: Iterable[Charge]) -> float:
    """The largest sum of charges that share no tick."""
    ends = [0.0]
    totals = [0.0]
    for charge in sorted(charges, key=lambda one: one.end):
        totals.append(max(totals[-1], charge.watt_ticks + totals[bisect_right(ends, charge.begin) - 1]))
        ends.append(charge.end)
    return totals[-1]


def subtree_watts(network: Network, hosts: int) -> float:
    """The least that joins so many hosts."""
    return sum(network.watts(kind) for kind, _ in network.subtree(range(hosts)))


def least_network(instance: workflow.Instance, spans: Windows) -> float:
    """Watt-ticks. A task that needs n hosts holds at least the subtree of the first n, in its transfers and if chatty.

    Along one path these never overlap in time, nor do those of workflows whose windows are apart, so they add up.
    """
    g = graph(instance)
    need = hosts_needed(instance)
    network = instance.network
    by_need = {n: subtree_watts(network, n) for n in set(need.tolist())}
    watts = np.array([by_need[n] for n in need.tolist()], float)
    chatter = watts * g.ticks * g.chatty
    path = chatter + longest_before(g, chatter, g.transfer * np.maximum(watts[g.parent], watts[g.child]))
    heaviest, finish = np.zeros((2, len(instance.workflows)))
    np.maximum.at(heaviest, g.flow, path)
    np.maximum.at(finish, g.flow, spans.latest + g.ticks)
    total = heaviest_apart(map(Charge, (flow.release for flow in instance.workflows), finish, heaviest))
    depth = _PATH_ROUNDINGS * len(g.ticks) + len(instance.workflows) + network.hosts
    return total - margin(depth, total)


def wave_bound(instance: workflow.Instance, spans: Windows) -> float:
    """Watt-ticks. Children that do not fit beside their parent receive data, and a switch serves few of them at once.

    Tasks of at least D ticks that start within D ticks of each other all run together. So those that a switch is
    feeding in any one tick fit on the hosts beneath it.
    """
    g = graph(instance)
    network = instance.network
    best = 0.0
    by_length = np.lexsort((g.transfer, g.child))
    longest = by_length[g.into[1:][np.diff(g.into) > 0] - 1]
    lengths = union(np.minimum(g.transfer, g.ticks[g.child])[longest])
    for length in lengths[:: -max(math.ceil(len(lengths) / _LENGTHS), 1)].tolist():
        edges = longest[g.ticks[g.child[longest]] >= length]
        total = 0.0
        fed = np.minimum(g.transfer[edges], length) * (g.instances * g.cores.astype(float))[g.child[edges]]
        for kind in KINDS:
            cores, beside = (instance.host.cores * network.group_size(tier) for tier in (kind.tier, kind.across))
            away = _beyond(g, spans, edges, fed, beside) - margin(
                len(edges) + _KNAPSACK_ROUNDINGS, _KNAPSACK_MAGNITUDES * float(fed.sum())
            )
            total += network.watts(kind) * max(away, 0) / cores
        best = max(best, total - margin(_KIND_ROUNDINGS * len(KINDS) + _WATTS_ROUNDINGS, total))
    return best


def _beyond(g: Graph, spans: Windows, edges: Ints, fed: Floats, cores: int) -> float:
    """The least sum of `fed` over the edges whose children are not on the `cores` that their parent is among.

    For each parent it is a fractional knapsack, of the core-ticks within its children's windows.
    """
    children = g.child[edges]
    closes = spans.latest + g.ticks
    total = 0.0
    work = (g.ticks * g.instances * g.cores.astype(float))[children]
    order = np.lexsort((-fed / work, g.parent[edges]))
    families = np.split(order, np.flatnonzero(np.diff(g.parent[edges][order])) + 1)
    for family in (one for one in families if len(one) > 1):
        span = closes[children[family]].max() - spans.earliest[children[family]].min()
        # Any price of a core-tick gives a bound, and that of the first child which does not fit gives the best.
        if (first := np.searchsorted(np.cumsum(work[family]), room := float(cores) * float(span), "right")) < len(
            family
        ):
            price = fed[family[first]] / work[family[first]]
            total += float(np.minimum(fed[family], price * work[family]).sum() - price * room)
    return total
