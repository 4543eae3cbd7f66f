"""The cases that a tick of a schedule can fall into, which the bound on host time prices one by one.

Time is cut into intervals. Within an interval, ticks are told apart by which of its leads is running, if any. The
leads lie on one dependency path, so no two run at once, and only tasks that are unrelated to a lead can run beside it.
Any decomposition gives a valid bound. See docs/bounds/workflow.md.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.core.ticks import union
from wattbound.core.timing import spend
from wattbound.formulations.workflow.parameters import DEFAULTS
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import Graph, graph, hosts_needed, longest_after
from wattbound.problems.workflow.windows import Windows

# The leads may add so many times the most pairs of a task and an interval.
_LEAD_ENTRIES = 4
# Seconds of work to list the cases: for each, and for each entry.
_CASE_S, _ENTRY_S = 5e-5, 2e-7


class Decomposition(NamedTuple):
    """`cuts` are rising ticks that span every window, and `leads` has a list of tasks for each interval between them.

    `paths` holds at most one dependency path of each workflow, and an interval's leads are all on one of them.
    `chains` are disjoint dependency paths of equally wide tasks.
    """

    cuts: Ints
    leads: list[Ints]
    paths: list[list[int]]
    chains: list[list[int]]


class Cases(NamedTuple):
    """Cases `first_case[i]` to `first_case[i + 1]` belong to interval i, and entries `first_entry[u]` on to task u.

    An entry says that the task may run in a case, or must. Entries with one `slot` are of one chain in one case, and so
    exclude one another.
    """

    length: Ints
    first_case: Ints
    least_hosts: Ints
    first_entry: Ints
    case: Ints
    forced: Ints
    slot: Ints


def decompose(instance: workflow.Instance, spans: Windows, most_entries: int = DEFAULTS.entries) -> Decomposition:
    """Cuts at the ends of the tasks' windows, and leads from the critical path of the workflow with most work there."""
    g = graph(instance)
    paths, chains = _paths_and_chains(g)
    on_path = np.isin(np.arange(len(g.ticks)), np.concatenate(paths))
    opens, closes = spans.earliest, spans.latest + g.ticks
    cuts = union(opens, closes, spans.latest, opens + g.ticks)
    # Fewer cuts only relax the problem.
    while len(cuts) > 2 and np.sum(np.searchsorted(cuts, closes) - np.searchsorted(cuts, opens)) > most_entries:
        cuts = np.append(cuts[:-1:2], cuts[-1])
    leads = []
    for begin, end in pairwise(cuts.tolist()):
        may = np.flatnonzero((opens < end) & (closes > begin))
        flow = np.argmax(np.bincount(g.flow[may], g.ticks[may] / (closes - opens)[may], 1))
        candidates = may[(g.flow[may] == flow) & on_path[may]]
        most = _LEAD_ENTRIES * most_entries // (len(cuts) * max(len(may), 1)) + 1
        leads.append(candidates[np.argsort(-g.ticks[candidates])[:most]])
    return Decomposition(cuts, leads, paths, chains)


def cases_of(instance: workflow.Instance, spans: Windows, parts: Decomposition) -> Cases:
    g = graph(instance)
    need = hosts_needed(instance)
    count = len(g.ticks)
    opens = spans.earliest
    closes = spans.latest + g.ticks
    place, low, high = _places(g, parts.paths)
    chain = np.arange(count)
    for tasks in parts.chains:
        chain[tasks] = tasks[0]
    entries = [np.zeros((3, 0), np.int64)]
    first_case = [0]
    least_hosts: list[int] = []
    for (begin, end), leads in zip(pairwise(parts.cuts.tolist()), parts.leads, strict=True):
        may = np.flatnonzero((opens < end) & (closes > begin))
        must = (spans.latest[may] <= begin) & (opens[may] + g.ticks[may] >= end)
        others = ~np.isin(may, leads)
        options = [(others, must)]
        for lead in may[~others].tolist():
            related = (g.flow[may] == g.flow[lead]) & ((low[may] > place[lead]) | (high[may] < place[lead]))
            options.append(((others & ~related) | (may == lead), must | (may == lead)))
        for allowed, forced in options:
            if not (forced & ~allowed).any():
                entries.append(np.array([may[allowed], np.full(allowed.sum(), len(least_hosts)), forced[allowed]]))
                least_hosts.append(need[may[forced]].max(initial=0))
        first_case.append(len(least_hosts))
    task, case, forced = np.concatenate(entries, axis=1)
    order = np.argsort(task, kind="stable")
    slot = np.unique((case * count + chain[task])[order], return_inverse=True)[1]
    first_entry = np.searchsorted(task[order], np.arange(count + 1))
    spend(_CASE_S * len(least_hosts) + _ENTRY_S * len(task))
    return Cases(
        np.diff(parts.cuts),
        np.array(first_case),
        np.array(least_hosts, np.int64),
        first_entry,
        case[order],
        forced[order],
        slot,
    )


def _paths_and_chains(g: Graph) -> tuple[list[list[int]], list[list[int]]]:
    """Each workflow's critical path; and a greedy cover of the tasks by long paths of equal width."""
    count = len(g.ticks)
    width = (g.instances * g.cores).tolist()
    rank = (g.ticks + longest_after(g, g.ticks, 0 * g.transfer)).tolist()
    children = [g.child[g.by_parent[g.out_of[u] : g.out_of[u + 1]]].tolist() for u in range(count)]
    paths: dict[int, list[int]] = {}
    chains = []
    chained = set[int]()
    for head in sorted(range(count), key=lambda u: -rank[u]):
        if g.flow[head] not in paths:
            path = paths[g.flow[head]] = [head]
            while children[path[-1]]:
                path.append(max(children[path[-1]], key=rank.__getitem__))
        if head not in chained:
            chain = [head]
            while free := [c for c in children[chain[-1]] if c not in chained and width[c] == width[head]]:
                chain.append(max(free, key=rank.__getitem__))
            chained.update(chain)
            chains.append(chain)
    return list(paths.values()), [chain for chain in chains if len(chain) > 1]


def _places(g: Graph, paths: list[list[int]]) -> tuple[Ints, Ints, Ints]:
    """Each task's place on its workflow's path, or -1; and the first and last place that is unrelated to it."""
    place = np.full(len(g.ticks), -1)
    for path in paths:
        place[path] = np.arange(len(path))
    low = np.where(place >= 0, place + 1, 0).tolist()
    high = np.where(place >= 0, place - 1, len(place)).tolist()
    edges = list(zip(g.parent.tolist(), g.child.tolist(), strict=True))
    for parent, child in edges:
        low[child] = max(low[child], low[parent])
    for parent, child in reversed(edges):
        high[parent] = min(high[parent], high[child])
    return place, np.array(low), np.array(high)
