"""The best of two plans, part by part (partition crossover: Whitley, Hains and Howe, 2009)."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wattbound.core.schema import Floats, Ints
from wattbound.core.steps import peak_overlap
from wattbound.formulations.dvfs.search.routes import Plan, plan
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs


def best_of(instance: dvfs.Instance, one: Plan, other: Plan, late_limit: float) -> Plan:
    """A part is a set of tasks that fills whole spells in both plans, so either plan's spells can serve it."""
    better, worse = sorted((one, other), key=lambda parent: (max(parent.late, late_limit), parent.cost))
    count = len(one.start)
    tasks = dvfs.task_arrays(instance)
    part = _parts(one, other, count + instance.initially_on)
    dearer = _by_part(instance, worse, part) - _by_part(instance, better, part)
    later = np.bincount(part[:count], 1.0 * (worse.end > tasks.deadline) - (better.end > tasks.deadline), len(dearer))
    if not (taken := ((dearer < 0) & (later <= 0))[part[:count]]).any():
        return better
    start = np.where(taken, worse.start, better.start)
    end = np.where(taken, worse.end, better.end)
    if peak_overlap(start, end) > instance.servers:
        return better
    mixed = plan(instance, start, np.where(taken, worse.level, better.level))
    return mixed if mixed.cost < better.cost else better


def _parts(one: Plan, other: Plan, entries: int) -> Ints:
    """The part of each task, and of each server that starts on. Those servers are all in one."""
    warm = np.arange(len(one.start), entries)
    pairs = [
        (parent.order[:-1][parent.begins[1:] == 0], parent.order[1:][parent.begins[1:] == 0]) for parent in (one, other)
    ]
    before, after = np.concatenate([*pairs, (warm[:-1], warm[1:])], axis=1)
    links = coo_array((np.ones(len(before)), (before, after)), (entries, entries))
    return np.asarray(connected_components(links, directed=False)[1])


def _by_part(instance: dvfs.Instance, parent: Plan, part: Ints) -> Floats:
    net = costs(instance)
    count = len(parent.start)
    parts = int(part.max()) + 1
    running = dvfs.task_arrays(instance).watt_ticks[np.arange(count), parent.level] - instance.idle_watts * (
        parent.end - parent.start
    )
    spells = net.switch + net.idle_watts * (parent.spell_end - parent.spell_start)
    totals = np.zeros(parts)
    np.add.at(totals, np.append(part[:count], part[parent.order[parent.begins == 1]]), np.append(running, spells))
    return totals
