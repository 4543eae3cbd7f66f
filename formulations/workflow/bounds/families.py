"""The family bound, which couples hosts and network: either a long transfer is paid, or families stay on one host.

A family is a set of tasks that edges with long transfers connect. See docs/bounds/workflow.md.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wattbound.core.rounding import margin
from wattbound.core.schema import Flags, Floats, Ints
from wattbound.core.ticks import union
from wattbound.core.timing import Clock, spend
from wattbound.formulations.workflow.bounds.certificate import joules
from wattbound.formulations.workflow.bounds.exchanges import hosts_for
from wattbound.formulations.workflow.bounds.network import subtree_watts
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import Graph, graph, longest_before
from wattbound.problems.workflow.windows import Windows

# So many lengths are tried as the least of a long transfer, each with at most so many families, and so many heads.
_LENGTHS = 3
_FAMILIES = 12
_HEADS = 64
# The roundings of the host-ticks, beyond two for each task.
_ROUNDINGS = 4 + _FAMILIES
# Seconds of work for one set of families.
_SET_S = 3e-4


def family_bounds(
    instance: workflow.Instance, spans: Windows, host_ticks: float, network: float, clock: Clock
) -> Iterator[float]:
    """In joules, given bounds on the host-ticks and on the network's watt-ticks. The windows must be possible."""
    g = graph(instance)
    lengths = union([0], g.transfer)
    # A length that stands well above the next shorter one has the most to pay for the families that it makes.
    for length in lengths[1:][np.argsort(lengths[:-1] / lengths[1:], kind="stable")[:_LENGTHS]].tolist():
        transfer = length * subtree_watts(instance.network, 2)
        if transfer > network:
            at_home = _least_host_ticks(instance, spans, g.transfer >= length, host_ticks, clock)
            if at_home > host_ticks:
                yield min(joules(instance, host_ticks, transfer), joules(instance, at_home, network))


def _least_host_ticks(instance: workflow.Instance, spans: Windows, is_long: Flags, known: float, clock: Clock) -> float:
    """If each family stays on one host: the cheapest way to share hosts among them, or the `known` bound if more."""
    g = graph(instance)
    families = _largest_families(g, is_long)
    heads = longest_before(g, g.ticks, np.where(is_long, 0, -np.inf))

    def awake(tasks: Ints) -> float:
        return _awake_ticks(instance, tasks, heads) if hosts_for(instance, spans, tasks) == 1 else math.inf

    if sum(map(awake, families)) <= known:
        return known
    # By set of families, as bits: the ticks of one host that holds them all, and those of any number of hosts.
    together = np.full(1 << len(families), math.inf)
    least = np.zeros(len(together))
    together[0] = 0
    for chosen in range(1, len(together)):
        members = [place for place in range(len(families)) if chosen >> place & 1]
        if all(together[chosen ^ 1 << place] < math.inf for place in members):
            together[chosen] = awake(np.concatenate([families[place] for place in members]))
        parts = np.arange(1, chosen + 1)
        parts = parts[parts & chosen == parts]
        least[chosen] = (together[parts] + least[chosen ^ parts]).min()
        spend(_SET_S)
        if clock() >= 1:
            return known
    return max(known, float(least[-1]) * (1 - margin(2 * len(g.ticks) + _ROUNDINGS, 1.0)))


def _largest_families(g: Graph, is_long: Flags) -> list[Ints]:
    """By their work."""
    links = coo_array((np.ones(is_long.sum()), (g.parent[is_long], g.child[is_long])), shape=(len(g.ticks),) * 2)
    label = connected_components(links, directed=False)[1]
    work = np.bincount(label, g.ticks * g.instances * g.cores.astype(float))
    joined = np.flatnonzero(np.bincount(label) > 1)
    return [np.flatnonzero(label == one) for one in joined[np.argsort(-work[joined], kind="stable")[:_FAMILIES]]]


def _awake_ticks(instance: workflow.Instance, tasks: Ints, heads: Floats) -> float:
    """Of one host that runs these tasks, if it has been awake for each task's head before that task starts."""
    g = graph(instance)
    ticks = g.ticks[tasks]
    ends = heads[tasks] + ticks
    moments = np.unique(heads[tasks])[:_HEADS]
    core_ticks = np.clip(ends - moments[:, None], 0, ticks) @ (g.instances[tasks] * g.cores[tasks].astype(float))
    return float(max(ends.max(), (moments + core_ticks / instance.host.cores).max()))
