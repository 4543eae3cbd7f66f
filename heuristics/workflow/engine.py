"""The compiled dispatcher. At each release or finish it takes ready tasks in order, until one does not fit.

A task holds its cores from the moment it is placed, and starts once its data has arrived. The data sets out only then,
since nobody knew before where it should go.
"""

import heapq
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import inner, kernel
from wattbound.core.schema import Floats, Ints
from wattbound.problems.workflow.graph import Graph

J_OPT, HEROS, ENREAL, RANDOM, EARLIEST = range(5)
_LAST = 2**40


class Cluster(NamedTuple):
    """`score` is a host's desirability by the cores in use. A task may wait its `patience` for an awake host.

    With `hindsight`, which only offline schedules have, data sets out as soon as the task that made it ends.
    """

    rule: int
    alpha: float
    cores: int
    rack: Ints
    pod: Ints
    score: Floats
    patience: Ints
    hindsight: bool
    random_ties: bool


class _State(NamedTuple):
    """`near` counts the hosts that send data by host, rack, pod and (at [3, 0]) in all. `group` ranks groups."""

    used: Ints
    near: Ints
    group: Ints
    start: Ints
    hosts: Ints
    first: Ints


@kernel
def dispatch(g: Graph, cluster: Cluster, priority: Ints, first: Ints, seed: int) -> tuple[Ints, Ints]:
    """Each task's start, and its instances' hosts from `first[task]` on. Lower `priority` goes first."""
    np.random.seed(seed)
    count = len(g.ticks)
    hosts = len(cluster.rack)
    tables = np.zeros((7, hosts), np.int64)
    state = _State(tables[0], tables[1:5], tables[5:], np.zeros(count, np.int64), np.zeros(first[-1], np.int64), first)
    waiting = g.into[1:] - g.into[:-1]
    ready_at = np.zeros(count, np.int64)
    # An event is a tick, and a task that finishes then, is released (−1 − task), or runs out of patience (count).
    # No comprehension here: with one, numba takes the writes through `state` for dead code and removes them.
    events, ready = [(0, 0)][:0], [(0, 0)][:0]
    for task in range(count):
        if waiting[task] == 0:
            heapq.heappush(events, (g.release[task], -1 - task))
    while events:
        now = events[0][0]
        while events and events[0][0] == now:
            task = heapq.heappop(events)[1]
            if task < 0:
                heapq.heappush(ready, (priority[-1 - task], -1 - task))
                ready_at[-1 - task] = now
            elif task < count:
                for host in state.hosts[first[task] : first[task + 1]]:
                    state.used[host] -= g.cores[task]
                for edge in g.by_parent[g.out_of[task] : g.out_of[task + 1]]:
                    waiting[g.child[edge]] -= 1
                    if waiting[g.child[edge]] == 0:
                        heapq.heappush(events, (now, -1 - g.child[edge]))
        while ready:
            task = ready[0][1]
            awake, asleep = _room(cluster, state, g.cores[task])
            if awake + asleep < g.instances[task]:
                break
            few = len(ready) * g.instances[task] * g.cores[task] < cluster.cores
            if few and awake < g.instances[task] and asleep < hosts * (cluster.cores // g.cores[task]):
                patient_until = ready_at[task] + cluster.patience[task]
                if now < patient_until:
                    heapq.heappush(events, (patient_until, count))
                    break
            heapq.heappop(ready)
            _place(g, cluster, state, task, now)
            heapq.heappush(events, (state.start[task] + g.ticks[task], task))
    return state.start, state.hosts


@inner
def _room(cluster: Cluster, state: _State, cores: int) -> tuple[int, int]:
    """How many instances fit on the hosts in use, and on the others."""
    awake = asleep = 0
    for used in state.used:
        if used:
            awake += (cluster.cores - used) // cores
        else:
            asleep += 1
    return awake, asleep * (cluster.cores // cores)


@inner
def _place(g: Graph, cluster: Cluster, state: _State, task: int, now: int) -> None:
    state.near[:], state.group[:] = 0, _LAST
    latest, sender = now, -1
    for edge in range(g.into[task], g.into[task + 1]):
        parent = g.parent[edge]
        if g.transfer[edge]:
            for host in state.hosts[state.first[parent] : state.first[parent + 1]]:
                _add_near(cluster, state, host)
                # Algorithm 2 lists each near host's rack, then the rest of each one's pod, then all other hosts.
                for row, group in ((0, cluster.rack[host]), (1, cluster.pod[host])):
                    state.group[row, group] = min(state.group[row, group], row * len(state.used) + state.near[3, 0])
            if state.start[parent] + g.ticks[parent] + g.transfer[edge] > latest:
                latest = state.start[parent] + g.ticks[parent] + g.transfer[edge]
                sender = state.hosts[state.first[parent]]

    place = state.first[task]
    while place < state.first[task + 1]:
        host = _choose(cluster, state, g.cores[task], sender)
        while place < state.first[task + 1] and state.used[host] + g.cores[task] <= cluster.cores:
            state.hosts[place] = host
            state.used[host] += g.cores[task]
            place += 1
        if cluster.rule == J_OPT:
            _add_near(cluster, state, host)

    home = _only_host(state, task)
    state.start[task] = now
    for edge in range(g.into[task], g.into[task + 1]):
        parent = g.parent[edge]
        if home < 0 or _only_host(state, parent) != home:
            sent = state.start[parent] + g.ticks[parent] if cluster.hindsight else now
            state.start[task] = max(state.start[task], sent + g.transfer[edge])


@inner
def _only_host(state: _State, task: int) -> int:
    host = state.hosts[state.first[task]]
    return host if host == state.hosts[state.first[task + 1] - 1] else -1


@inner
def _add_near(cluster: Cluster, state: _State, host: int) -> None:
    if state.near[0, host] == 0:
        for tier, group in enumerate((host, cluster.rack[host], cluster.pod[host], 0)):
            state.near[tier, group] += 1


@inner
def _hops(cluster: Cluster, state: _State, host: int) -> int:
    """The summed links to the near hosts: 2 within a rack, 4 within a pod, and 6 beyond."""
    near = state.near
    return 2 * (3 * near[3, 0] - near[2, cluster.pod[host]] - near[1, cluster.rack[host]] - near[0, host])


@inner
def _choose(cluster: Cluster, state: _State, cores: int, sender: int) -> int:
    """The best host with room, by the cluster's rule. Unless they are random, ties go to the lowest index."""
    if cluster.rule == J_OPT:
        return _most_desirable(cluster, state, cores)
    best = -1
    best_key = (-np.inf, 0.0)
    tied = 0
    for host, used in enumerate(state.used):
        if used + cores <= cluster.cores:
            if cluster.rule == HEROS:
                key = (cluster.score[used], -float(_hops(cluster, state, host)))
            elif cluster.rule == ENREAL:
                key = (float(used), 0.0)
            elif cluster.rule == RANDOM:
                key = (np.random.random(), 0.0)
            else:
                key = (np.inf if host == sender else float(used), -float(_hops(cluster, state, host)))
            if key > best_key:
                best = host
                best_key = key
                tied = 1
            elif cluster.random_ties and key == best_key:
                tied += 1
                best = host if np.random.randint(tied) == 0 else best
    return best


@inner
def _most_desirable(cluster: Cluster, state: _State, cores: int) -> int:
    """Equation 10, within the first group of hosts that has room. Each of its two terms is scaled to [0, 1] there."""
    group = _LAST + 1
    low = 0.0
    high = 0.0
    least = 0.0
    most = 0.0
    best, best_value = -1, -1.0
    for choosing in range(2):
        for host, used in enumerate(state.used):
            rank = min(state.group[0, cluster.rack[host]], state.group[1, cluster.pod[host]])
            if used + cores > cluster.cores or rank > group:
                continue
            score = cluster.score[used]
            closeness = 1 / (_hops(cluster, state, host) + 1e-9)
            if choosing:
                value = cluster.alpha * (score - low) / max(high - low, 1e-300)
                value += (1 - cluster.alpha) * (closeness - least) / max(most - least, 1e-300)
                if value > best_value:
                    best, best_value = host, value
            elif rank < group:
                group = rank
                low = score
                high = score
                least = closeness
                most = closeness
            else:
                low = min(low, score)
                high = max(high, score)
                least = min(least, closeness)
                most = max(most, closeness)
    return best
