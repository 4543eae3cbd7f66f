"""Our online method for `batch`: it holds each job until now is its cheapest start, and then backfills as EASY does.

A start's cost is the expected tariff plus a price of scarcity (`outlook`), over the lengths that like jobs have had
(`lengths`). Each job is reviewed when it arrives and every half hour, in all its partitions and at all its levels.
"""

import numpy as np

from wattbound.core.schema import MAX_TICK, Records
from wattbound.heuristics.batch import planning
from wattbound.heuristics.batch.cluster import Cluster, Placer
from wattbound.heuristics.batch.forecast import tariffs_of
from wattbound.heuristics.batch.gates import GATE, RULE
from wattbound.heuristics.batch.lengths import new_lengths
from wattbound.heuristics.batch.outlook import new_outlook
from wattbound.heuristics.batch.planning import Books, Demands, Planning, Tuning
from wattbound.heuristics.batch.queues import new_queue
from wattbound.heuristics.batch.state import State
from wattbound.problems import batch


def planner(instance: batch.Instance, rng: np.random.Generator, *, place: Placer = "best") -> batch.Solution:
    """Each job takes the start, the partition and the level that it expects to be cheapest within its slack."""
    return plan(instance, Tuning(), place).solution()


def plan(instance: batch.Instance, tuning: Tuning, place: Placer = "best") -> Cluster:
    cluster = Cluster(instance, batch.job_table(instance).submit, place=place)
    state = cluster.state = _with_a_chosen_option(cluster.state)
    tariffs = tariffs_of(instance)
    outlook = new_outlook(tariffs)
    books = _books(cluster, tuning, outlook.daily)
    state.nodes.pools["timeout"] = books.sites["patient_timeout"]
    known = Planning(tuning, _demands(cluster), tariffs, outlook, new_lengths(state.jobs), books)
    cluster.run(planning.plan_events, new_queue(state, RULE), known)
    return cluster


def _with_a_chosen_option(state: State) -> State:
    """Each job gets one more option before its usual ones, for the mode that is chosen for it."""
    first = state.jobs["first_option"]
    options = np.insert(state.options, first, state.options[first])
    added_before = np.argsort(np.argsort(first))
    state.jobs["first_option"] += added_before
    state.jobs["stop_option"] += added_before + 1
    return state._replace(options=options)


def _demands(cluster: Cluster) -> Demands:
    modes = cluster.modes
    resources = batch.resource_table(cluster.instance)
    above_off = np.array([partition.idle_watts - partition.off_watts for partition in cluster.instance.partitions])
    watts = modes.extra_watts + modes.held_nodes * above_off[modes.partition]
    capacity = np.ascontiguousarray(resources.capacity)
    return Demands(watts, modes.row, modes.demand, resources.partition, resources.ticks, capacity)


def _books(cluster: Cluster, tuning: Tuning, daily: int) -> Books:
    jobs = cluster.state.jobs
    progress = np.zeros(1, planning.PROGRESS)
    progress["priced"] = -1
    choices = np.zeros(len(jobs), planning.CHOICE)
    choices["first_mode"] = cluster.modes.first[cluster.order]
    choices["stop_mode"] = cluster.modes.first[cluster.order + 1]
    choices["stop_option"] = jobs["stop_option"]
    rows = np.zeros(len(batch.resource_table(cluster.instance).names), planning.ROW)
    sites = _sites(cluster.instance, tuning)
    active = np.zeros(len(jobs), np.int64)
    return Books(progress, choices, np.zeros(len(jobs), GATE), rows, sites, active, np.zeros(daily))


def _sites(instance: batch.Instance, tuning: Tuning) -> Records:
    break_even = np.array([_break_even_ticks(partition) for partition in instance.partitions])
    sites = np.zeros(len(break_even), planning.SITE)
    for name in ("patient_timeout", "hurried_timeout"):
        ticks = np.ceil(getattr(tuning, name) * break_even)
        sites[name] = np.where(ticks < MAX_TICK, ticks, batch.NEVER)
    return sites


def _break_even_ticks(partition: batch.Partition) -> float:
    """The idle time that costs as much as a shutdown and a boot."""
    saved = partition.idle_watts - partition.off_watts
    changes = partition.boot, partition.shutdown
    switching = sum(change.ticks * (change.watts - partition.off_watts) for change in changes)
    return switching / saved if saved else np.inf
