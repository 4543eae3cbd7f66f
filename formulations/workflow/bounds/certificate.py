"""Certificates: the prices of the bound on host time, and the decomposition that they were found for."""

import math
from itertools import pairwise

import numpy as np

from wattbound.core.errors import InvalidAnswer
from wattbound.core.results import Bound, certified
from wattbound.core.schema import Fields, Floats, Ints
from wattbound.formulations.workflow.bounds import host_time
from wattbound.formulations.workflow.bounds.cases import Decomposition, cases_of
from wattbound.formulations.workflow.bounds.network import least_network
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph, numbered
from wattbound.problems.workflow.windows import Windows, windows

# A check lists a task once for each case in which it may run.
_MAX_CHECKED_ENTRIES = 50_000_000


def joules(instance: workflow.Instance, host_ticks: float, network: float) -> float:
    """The objective, given bounds on the ticks for which hosts are awake and on the network's watt-ticks."""
    if host_ticks == math.inf:
        return math.inf
    return instance.tick_s * (
        workflow.work_watt_ticks(instance) + instance.host.idle_watts * max(host_ticks, 0) + network
    )


def certified_bound(
    instance: workflow.Instance, parts: Decomposition, prices: Floats, limit: float, proved: float
) -> Bound:
    """`proved` must be the value of these numbers, in joules."""

    def numbers() -> Fields:
        place = _places_in_the_file(instance)
        lists = {
            name: [place[tasks].tolist() for tasks in getattr(parts, name)] for name in ("leads", "paths", "chains")
        }
        return {"prices": prices[np.argsort(place)], "cuts": parts.cuts.tolist(), **lists}

    return certified(workflow.Certificate, instance, proved, limit, numbers)


def value(instance: workflow.Instance, certificate: workflow.Certificate) -> float:
    place = _places_in_the_file(instance)
    spans = windows(instance, math.floor(certificate.service_limit))
    listed = [*certificate.leads, *certificate.paths, *certificate.chains]
    if len(certificate.prices) != len(place) or any(task >= len(place) for tasks in listed for task in tasks):
        raise InvalidAnswer(f"the instance has {len(place):,} tasks, which its prices or its lists do not fit")
    if not spans.possible or not len(place):
        return 0.0 if spans.possible else math.inf
    number = np.argsort(place)
    leads = [number[list(tasks)] for tasks in certificate.leads]
    paths, chains = (
        [number[list(tasks)].tolist() for tasks in lists if tasks] for lists in (certificate.paths, certificate.chains)
    )
    parts = Decomposition(np.array(certificate.cuts, np.int64), leads, paths, chains)
    _require_sound(instance, spans, parts)
    awake = host_time.value(instance, cases_of(instance, spans, parts), np.array(certificate.prices)[place]).host_ticks
    return joules(instance, awake, least_network(instance, spans))


def _places_in_the_file(instance: workflow.Instance) -> Ints:
    tasks = ((index, task.id) for index, flow in enumerate(instance.workflows) for task in flow.tasks)
    place = {key: position for position, key in enumerate(tasks)}
    return np.array([place[index, task.id] for index, task in numbered(instance)], np.int64)


def _require_sound(instance: workflow.Instance, spans: Windows, parts: Decomposition) -> None:
    g = graph(instance)
    cuts = parts.cuts
    edges = set(zip(g.parent.tolist(), g.child.tolist(), strict=True))
    width = g.instances * g.cores
    closes = spans.latest + g.ticks
    if len(cuts) < 2 or (np.diff(cuts) <= 0).any() or cuts[0] > spans.earliest.min() or cuts[-1] < closes.max():
        raise InvalidAnswer("cuts must rise, and span every task's window")
    if not all(edges.issuperset(pairwise(tasks)) for tasks in [*parts.paths, *parts.chains]):
        raise InvalidAnswer("each task of a path or a chain must be a parent of the next")
    chained = [task for chain in parts.chains for task in chain]
    if len(set(chained)) < len(chained) or any(np.ptp(width[chain]) for chain in parts.chains):
        raise InvalidAnswer("chains must share no task, and each must hold equally wide tasks")
    path_of = {task: index for index, path in enumerate(parts.paths) for task in path}
    on_one_path = all(
        len({path_of.get(task) for task in tasks.tolist()} - {path_of.get(tasks[0], -1)}) == 0
        for tasks in parts.leads
        if len(tasks)
    )
    if (
        len({g.flow[path[0]] for path in parts.paths}) < len(parts.paths)
        or len(parts.leads) != len(cuts) - 1
        or not on_one_path
    ):
        raise InvalidAnswer(
            "a workflow may have one path, and each interval needs a list of leads that lie on one path"
        )
    if (
        len(width) * (len(cuts) + sum(map(len, parts.leads))) > 100 * _MAX_CHECKED_ENTRIES
        or _entries(spans, closes, parts) > _MAX_CHECKED_ENTRIES
    ):
        raise InvalidAnswer("so many cuts and leads would take too long to check")


def _entries(spans: Windows, closes: Ints, parts: Decomposition) -> int:
    opened = np.searchsorted(np.sort(spans.earliest), parts.cuts[1:])
    closed = np.searchsorted(np.sort(closes), parts.cuts[:-1], side="right")
    return int((opened - closed) @ [len(tasks) + 1 for tasks in parts.leads])
