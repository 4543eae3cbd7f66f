"""The kinds of moment that a schedule can contain, which the host bound prices one by one.

Time is cut into intervals at the ends of the tasks' windows. Within an interval, a moment is told apart by which task
of one long dependency chain, the spine, is running, if any: only tasks unrelated to it can run beside it.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.formulations.workflow.windows import Windows
from wattbound.heuristics.workflow.graph import Graph, graph, hosts_needed, longest_after
from wattbound.problems import workflow

_MAX_ENTRIES = 400_000


class Moments(NamedTuple):
    """Kinds `first_kind[i]` to `first_kind[i + 1]` belong to interval i, and entries `first_entry[u]` on to task u.

    An entry says that the task may run in a kind of moment, or must. Entries with one `slot` exclude one another.
    """

    length: Ints
    first_kind: Ints
    least_hosts: Ints
    first_entry: Ints
    kind: Ints
    forced: Ints
    slot: Ints


def moments(instance: workflow.Instance, spans: Windows, *, intervals: bool = True, spines: bool = True) -> Moments:
    """Without `intervals`, this is the chain bound alone; without `spines`, the interval bound alone."""
    g, need = graph(instance), hosts_needed(instance)
    chain, spine, low, high = _chains(g)
    opens, closes = spans.earliest, spans.latest + g.ticks
    cuts = np.unique([opens, closes, spans.latest, opens + g.ticks])
    # Fewer cuts only relax the problem.
    while len(cuts) > 2 and (
        not intervals or np.sum(np.searchsorted(cuts, closes) - np.searchsorted(cuts, opens)) > _MAX_ENTRIES
    ):
        cuts = np.append(cuts[:-1:2], cuts[-1])
    entries, first_kind, least_hosts = [], [0], list[int]()
    for begin, end in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
        may = np.flatnonzero((opens < end) & (closes > begin))
        must = (spans.latest[may] <= begin) & (opens[may] + g.ticks[may] >= end)
        flow = np.argmax(np.bincount(g.flow[may], g.ticks[may] / (closes - opens)[may], 1))
        leads = may[(g.flow[may] == flow) & (spine[may] >= 0) & spines]
        leads = leads[np.argsort(-g.ticks[leads])[: 4 * _MAX_ENTRIES // (len(cuts) * max(len(may), 1)) + 1]]
        others = ~np.isin(may, leads)
        for lead in [-1, *leads.tolist()]:
            related = (g.flow[may] == flow) & ((low[may] > spine[lead]) | (high[may] < spine[lead])) & (lead >= 0)
            allowed, forced = (others & ~related) | (may == lead), must | (may == lead)
            if not (forced & ~allowed).any():
                entries.append([may[allowed], np.full(allowed.sum(), len(least_hosts)), forced[allowed]])
                least_hosts.append(need[may[forced]].max(initial=0))
        first_kind.append(len(least_hosts))
    task, kind, forced = np.concatenate(entries, axis=1)
    order = np.argsort(task, kind="stable")
    slot = np.unique((kind * len(chain) + chain[task])[order], return_inverse=True)[1]
    first_entry = np.searchsorted(task[order], np.arange(len(chain) + 1))
    return Moments(
        np.diff(cuts), np.array(first_kind), np.array(least_hosts), first_entry, kind[order], forced[order], slot
    )


def _chains(g: Graph) -> tuple[Ints, Ints, Ints, Ints]:
    """Each task's chain of equally wide tasks; its place on the spine, or -1; and the range of unrelated places."""
    count, width = len(g.ticks), (g.instances * g.cores).tolist()
    rank = (g.ticks + longest_after(g, g.ticks, 0 * g.transfer)).tolist()
    children = [g.child[g.by_parent[g.out_of[u] : g.out_of[u + 1]]].tolist() for u in range(count)]
    chain, spine, spined = np.full(count, -1), np.full(count, -1), set()
    for head in sorted(range(count), key=lambda u: -rank[u]):
        task, place = -1 if g.flow[head] in spined else head, 0
        spined.add(g.flow[head])
        while task >= 0:
            spine[task], task, place = place, max(children[task], key=rank.__getitem__, default=-1), place + 1
        task = head if chain[head] < 0 else -1
        while task >= 0:
            chain[task] = head
            task = max(
                (c for c in children[task] if chain[c] < 0 and width[c] == width[head]),
                key=rank.__getitem__,
                default=-1,
            )
    low, high = np.where(spine >= 0, spine + 1, 0).tolist(), np.where(spine >= 0, spine - 1, count).tolist()
    edges = list(zip(g.parent.tolist(), g.child.tolist(), strict=True))
    for parent, child in edges:
        low[child] = max(low[child], low[parent])
    for parent, child in reversed(edges):
        high[parent] = min(high[parent], high[child])
    return chain, spine, np.array(low), np.array(high)
