"""The tasks of all workflows by number, with their windows; see "Windows" in docs/bounds/workflow.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from .exact import divide_up
from .guards import require
from .workflow import Instance, Task


@dataclass
class Node:
    """A task, need(u), first(u) and last(u). `parents` gives the ticks of the transfer from each parent."""

    task: Task
    workflow: int
    need: int
    first: int
    last: int
    parents: dict[int, int] = field(default_factory=dict)

    @property
    def last_end(self) -> int:
        """The latest tick at which the task can end."""
        return self.last + self.task.ticks


class Graph(NamedTuple):
    """The nodes in the instance's order, and their numbers in an order in which parents come first."""

    nodes: Sequence[Node]
    order: Sequence[int]


def windows(instance: Instance, limit: int) -> Optional[Graph]:
    """The graph of an instance that has tasks. None means that a task has no window, or does not fit."""
    network, cores = instance.network, instance.host.cores
    workflows = [workflow for workflow in instance.workflows if workflow.tasks]
    horizon = max(workflow.release for workflow in workflows)  # T
    horizon += sum(task.ticks for workflow in workflows for task in workflow.tasks)
    horizon += sum(network.transfer_ticks(edge) for workflow in workflows for edge in workflow.edges)

    nodes: list[Node] = []
    order = []
    for index, workflow in enumerate(instance.workflows):
        numbers = {task.id: number for number, task in enumerate(workflow.tasks, start=len(nodes))}
        order += [numbers[name] for name in workflow.parents_first()]
        end = min(workflow.deadline + limit, horizon)
        for task in workflow.tasks:
            if task.cores > cores:
                return None
            need = divide_up(task.instances, cores // task.cores)
            nodes.append(Node(task, index, need, first=workflow.release, last=end - task.ticks))
        for edge in workflow.edges:
            nodes[numbers[edge.child]].parents[numbers[edge.parent]] = network.transfer_ticks(edge)

    def least_lag(parent: int, child: Node) -> int:
        certain = nodes[parent].need > 1 or child.need > 1
        return nodes[parent].task.ticks + (child.parents[parent] if certain else 0)

    for child in (nodes[u] for u in order):
        for parent in child.parents:
            child.first = max(child.first, nodes[parent].first + least_lag(parent, child))
    for child in (nodes[u] for u in reversed(order)):
        for parent in child.parents:
            nodes[parent].last = min(nodes[parent].last, child.last - least_lag(parent, child))
    if any(node.first > node.last or node.need > network.hosts for node in nodes):
        return None
    return Graph(nodes, order)


def require_paths(graph: Graph, paths: Sequence[Sequence[int]], name: str) -> None:
    """Reject lists of tasks unless each is a dependency path, and no two share a task."""
    tasks = [u for path in paths for u in path]
    require(all(u < len(graph.nodes) for u in tasks), f"{name}: there is no such task")
    require(len(set(tasks)) == len(tasks), f"{name}: a task appears twice")
    for path in paths:
        linked = all(parent in graph.nodes[child].parents for parent, child in zip(path, path[1:]))
        require(linked, f"{name}: a task is not a parent of the next")


class Kinship:
    """Which tasks are related to those on the certificate's paths.

    A task descends from all of its workflow's path up to some place, and leads to all of it from some later place.
    """

    def __init__(self, graph: Graph, paths: Sequence[Sequence[int]]) -> None:
        require_paths(graph, paths, "paths")
        self._nodes = nodes = graph.nodes
        workflows = [nodes[path[0]].workflow for path in paths if path]
        require(len(set(workflows)) == len(workflows), "paths: a workflow has more than one")
        self._place = {u: place for path in paths for place, u in enumerate(path)}
        self._last_ancestor = [self._place.get(u, -1) for u in range(len(nodes))]
        self._first_descendant = [self._place.get(u, len(nodes)) for u in range(len(nodes))]
        for child in graph.order:
            for parent in nodes[child].parents:
                self._last_ancestor[child] = max(self._last_ancestor[child], self._last_ancestor[parent])
        for child in reversed(graph.order):
            for parent in nodes[child].parents:
                self._first_descendant[parent] = min(self._first_descendant[parent], self._first_descendant[child])

    def on_one_path(self, tasks: Sequence[int]) -> bool:
        """Whether the tasks all lie on the same path."""
        return all(u in self._place for u in tasks) and len({self._nodes[u].workflow for u in tasks}) <= 1

    def unrelated(self, lead: int, tasks: Sequence[int]) -> list[int]:
        """Those of the tasks that are neither the lead, nor its ancestors, nor its descendants."""
        place = self._place[lead]
        workflow = self._nodes[lead].workflow
        return [
            u
            for u in tasks
            if self._nodes[u].workflow != workflow or self._last_ancestor[u] < place < self._first_descendant[u]
        ]
