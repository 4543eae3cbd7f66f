"""All of an instance's tasks as one graph in arrays, numbered so that parents come first."""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.schema import Flags, Floats, Ints, column, derived
from wattbound.problems import workflow


class Graph(NamedTuple):
    """Edges are sorted by child: those into task u are `into[u]` to `into[u + 1]`. `out_of` slices `by_parent`."""

    ticks: Ints
    instances: Ints
    cores: Ints
    chatty: Flags
    flow: Ints
    release: Ints
    deadline: Ints
    parent: Ints
    child: Ints
    transfer: Ints
    into: Ints
    by_parent: Ints
    out_of: Ints


class Plan(NamedTuple):
    """Each task's start, and the hosts of all the instances, task after task."""

    start: Ints
    hosts: Ints


@derived
def numbered(instance: workflow.Instance) -> list[tuple[int, workflow.Task]]:
    """Each task with the index of its workflow, in the order of the task numbers."""
    listed = []
    for index, flow in enumerate(instance.workflows):
        tasks = {task.id: task for task in flow.tasks}
        listed += [
            (index, tasks[name]) for name in workflow.parents_first(tasks, ((e.parent, e.child) for e in flow.edges))
        ]
    return listed


@derived
def graph(instance: workflow.Instance) -> Graph:
    number = {(index, task.id): u for u, (index, task) in enumerate(numbered(instance))}
    edges = sorted(
        (number[index, edge.child], number[index, edge.parent], instance.transfer_ticks(edge))
        for index, flow in enumerate(instance.workflows)
        for edge in flow.edges
    )
    child, parent, transfer = np.array(edges, np.int64).reshape(-1, 3).T.copy()
    tasks = [task for _, task in numbered(instance)]
    flow = np.array([k for k, _ in numbered(instance)], np.int64)
    by_parent = np.argsort(parent, kind="stable")
    bounds = np.arange(len(tasks) + 1)
    return Graph(
        ticks=column(tasks, "ticks"),
        instances=column(tasks, "instances"),
        cores=column(tasks, "cores"),
        chatty=column(tasks, "chatty") > 0,
        flow=flow,
        release=column(instance.workflows, "release")[flow],
        deadline=column(instance.workflows, "deadline")[flow],
        parent=parent,
        child=child,
        transfer=transfer,
        into=np.searchsorted(child, bounds),
        by_parent=by_parent,
        out_of=np.searchsorted(parent[by_parent], bounds),
    )


def hosts_needed(instance: workflow.Instance) -> Ints:
    """The fewest hosts for each task; more than there are, if one instance is wider than a host."""
    g = graph(instance)
    per_host = instance.host.cores // g.cores
    return np.where(per_host > 0, -(-g.instances // np.maximum(per_host, 1)), instance.network.hosts + 1)


def longest_before(g: Graph, weight: Floats | Ints, edge: Floats | Ints) -> Floats:
    """For each task, the heaviest path that leads to it, itself left out."""
    total = np.zeros(len(weight))
    _relax(g.parent, g.child, edge + weight[g.parent].astype(float), total)
    return total


def longest_after(g: Graph, weight: Floats | Ints, edge: Floats | Ints) -> Floats:
    """For each task, the heaviest path that leads from it, itself left out."""
    total = np.zeros(len(weight))
    _relax(g.child[::-1].copy(), g.parent[::-1].copy(), (edge + weight[g.child].astype(float))[::-1].copy(), total)
    return total


@leaf
def _relax(source: Ints, target: Ints, weight: Floats, total: Floats) -> None:
    """Raise each task's `total` along the edges, in their order. The other arrays are by edge."""
    for edge in range(len(source)):
        total[target[edge]] = max(total[target[edge]], total[source[edge]] + weight[edge])


def assemble(instance: workflow.Instance, plan: Plan) -> workflow.Solution:
    hosts = plan.hosts.tolist()
    ends = np.cumsum(graph(instance).instances).tolist()
    runs = zip(numbered(instance), plan.start.tolist(), [0, *ends], ends, strict=False)
    return workflow.Solution.model_validate(
        {
            "tasks": [
                {"workflow": instance.workflows[index].id, "id": task.id, "start": start, "hosts": hosts[a:b]}
                for (index, task), start, a, b in runs
            ]
        }
    )


def plan_of(instance: workflow.Instance, solution: workflow.Solution) -> Plan:
    by_name = {(run.workflow, run.id): run for run in solution.tasks}
    runs = [by_name[instance.workflows[index].id, task.id] for index, task in numbered(instance)]
    return Plan(column(runs, "start"), np.array([host for run in runs for host in sorted(run.hosts)], np.int64))


class Communication(NamedTuple):
    """A transfer, or a chatty task. It joins the hosts of two tasks, for `ticks` from `offset` after `task` starts."""

    other: int
    task: int
    offset: int
    ticks: int


def communications(instance: workflow.Instance) -> list[Communication]:
    g = graph(instance)
    edges = zip(g.parent.tolist(), g.child.tolist(), g.transfer.tolist(), strict=True)
    chatty = np.flatnonzero(g.chatty & (g.instances > 1)).tolist()
    return [Communication(p, c, -q, q) for p, c, q in edges if q] + [
        Communication(u, u, 0, int(g.ticks[u])) for u in chatty
    ]
