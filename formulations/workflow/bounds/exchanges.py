"""The exchange bound on the network: tasks that data joins, and that cannot all run on one host, hold a subtree.

The hosts that they need follow from energetic reasoning (Erschler and Lopez, 1990). See docs/bounds/workflow.md.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wattbound.core.rounding import margin
from wattbound.core.schema import Ints
from wattbound.core.ticks import union
from wattbound.core.timing import spend
from wattbound.formulations.workflow.bounds.network import Charge, heaviest_apart, subtree_watts
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import Graph, graph, longest_before
from wattbound.problems.workflow.windows import Windows

# At most so many lengths of transfer are tried, so many exchanges for each, and so many ends of intervals for each.
_LENGTHS = 8
_EXCHANGES = 200
_ENDS = 24
# The work within an interval takes a product for each task beyond its sum, and so many roundings to become hosts.
_HOSTS_ROUNDINGS = 4
# The roundings of a subtree's watts, for each host.
_SUBTREE_ROUNDINGS = 6
# Seconds of work for each task in each interval.
_OVERLAP_S = 1e-8


def exchange_bound(instance: workflow.Instance, spans: Windows) -> float:
    """Watt-ticks. The windows must be possible."""
    g = graph(instance)
    depth = longest_before(g, np.ones(len(g.ticks)), np.zeros(len(g.parent))).astype(np.int64)
    opens = np.maximum(spans.earliest[g.child] - g.transfer, (spans.earliest + g.ticks)[g.parent])
    charges = []
    for length in _spread(g.transfer[g.transfer > 0], _LENGTHS).tolist():
        for edges in _exchanges(g, depth, np.flatnonzero(g.transfer >= length)):
            hosts = hosts_for(instance, spans, union(g.parent[edges], g.child[edges]))
            watt_ticks = g.transfer[edges].min() * subtree_watts(instance.network, hosts)
            charges.append(Charge(opens[edges].min(), spans.latest[g.child[edges]].max(), watt_ticks))
    total = heaviest_apart(charges)
    return total - margin(len(charges) + _SUBTREE_ROUNDINGS * instance.network.hosts, total)


def _spread(values: Ints, most: int) -> Ints:
    """Some of the distinct values, with the least and the largest."""
    distinct = union(values)
    return distinct[np.linspace(0, len(distinct) - 1, min(most, len(distinct))).round().astype(np.int64)]


def _exchanges(g: Graph, depth: Ints, edges: Ints) -> Iterator[Ints]:
    """The largest connected sets of these edges whose children are equally deep."""
    layer = len(g.ticks) * depth[g.child[edges]]
    nodes, ends = np.unique([layer + g.parent[edges], layer + g.child[edges]], return_inverse=True)
    source, target = ends.reshape(2, -1)
    links = coo_array((np.ones(len(edges)), (source, target)), shape=(len(nodes), len(nodes)))
    label = connected_components(links, directed=False)[1][source]
    for largest in np.argsort(-np.bincount(label), kind="stable")[:_EXCHANGES]:
        yield edges[label == largest]


def hosts_for(instance: workflow.Instance, spans: Windows, tasks: Ints) -> int:
    """The fewest that they need, as in any interval a task must do the work that fits neither before nor after."""
    g = graph(instance)
    width = g.instances[tasks] * g.cores[tasks].astype(float)
    if width.sum() <= instance.host.cores:
        return 1
    ticks = g.ticks[tasks]
    first_end = spans.earliest[tasks] + ticks
    last_start = spans.latest[tasks]
    begins = union(_spread(spans.earliest[tasks], _ENDS // 2), _spread(last_start, _ENDS // 2))
    ends = union(_spread(first_end, _ENDS // 2), _spread(last_start + ticks, _ENDS // 2))
    cores = 0.0
    for begin in begins[begins < ends[-1]]:
        later = ends[ends > begin, None]
        inside = np.minimum(np.minimum(first_end - begin, ticks), np.minimum(later - last_start, later - begin))
        cores = max(cores, float((inside.clip(min=0) @ width / (later[:, 0] - begin)).max()))
    spend(_OVERLAP_S * len(begins) * len(ends) * len(tasks))
    hosts = cores / instance.host.cores
    return min(math.ceil(hosts - margin(len(tasks) + _HOSTS_ROUNDINGS, hosts)), instance.network.hosts)
