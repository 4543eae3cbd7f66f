"""The simulator as an online policy meets it: a view of the present, and an action in reply.

As in the built-in dispatcher, a task holds its cores from the moment it is placed, and its data sets out only then.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wattbound.core.actions import Patience, WrongAction, listed, whole_numbers
from wattbound.core.schema import Ints, read_only
from wattbound.heuristics.workflow.graph import dispatch_order, upward_rank
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import Plan, assemble, graph, numbered
from wattbound.problems.workflow.model import Task, Workflow


class Input(NamedTuple):
    """A parent's `hosts`, and the `ticks` that its data takes unless both tasks are wholly on one host."""

    hosts: tuple[int, ...]
    ticks: int


class Ready(NamedTuple):
    """A task whose parents have all ended. `rank` is the longest path from its start to its workflow's end."""

    task: Task
    workflow: Workflow
    rank: float
    inputs: tuple[Input, ...]


class Place(NamedTuple):
    """A ready task, and a host for each of its instances."""

    ready: Ready
    hosts: Sequence[int]


class Action(NamedTuple):
    """The tasks to `place`. The policy is asked again at the tick `wake`, unless a release or an end comes first."""

    place: Sequence[Place] = ()
    wake: int | None = None


class View(NamedTuple):
    """The present, as a policy sees it.

    Attributes:
        now: The tick.
        cluster: The instance, without its workflows.
        ready: The tasks that can be placed: first come, first served by workflow, and by falling rank within one.
        used: The cores in use on each host.
    """

    now: int
    cluster: workflow.Instance
    ready: Sequence[Ready]
    used: Ints


class Simulator:
    """One run. The policy is asked at tick 0, at each release and end, and when it asked to be woken."""

    def __init__(self, instance: workflow.Instance) -> None:
        self._instance = instance
        self._graph = g = graph(instance)
        self._bare = instance.replace(workflows=(), meta=None)
        self._turn = np.argsort(dispatch_order(instance))
        self._rank = upward_rank(instance)
        self._number = {(instance.workflows[k].id, task.id): u for u, (k, task) in enumerate(numbered(instance))}
        self._used = np.zeros(instance.network.hosts, np.int64)
        self._start = np.zeros(len(g.ticks), np.int64)
        self._parents_left = np.diff(g.into)
        self._patience = Patience()
        self._hosts: dict[int, tuple[int, ...]] = {}
        self._ready: dict[int, Ready] = {}
        # An event is a tick, and a task that is released then or, once it has hosts, ends.
        self._events = sorted((int(g.release[u]), u) for u in np.flatnonzero(self._parents_left == 0).tolist())
        self._advance(0)

    def view(self) -> View | None:
        if len(self._hosts) == len(self._start):
            return None
        ready = [self._ready[task] for task in sorted(self._ready, key=self._turn.__getitem__)]
        return View(self._now, self._bare, ready, read_only(self._used))

    def step(self, action: Action) -> None:
        if not isinstance(action, Action):
            raise WrongAction("a wattbound.workflow.Action", action)
        for place in listed(action.place, "place", Place):
            self._place(place)
        waiting = (f"{ready.workflow.id}/{ready.task.id}" for ready in self._ready.values())
        self._advance(
            self._patience.next_decision(self._now, [tick for tick, _ in self._events[:1]], action.wake, waiting)
        )

    def solution(self) -> workflow.Solution:
        hosts = [host for task in range(len(self._start)) for host in self._hosts[task]]
        return assemble(self._instance, Plan(self._start, np.array(hosts, np.int64)))

    def _place(self, place: Place) -> None:
        named = (place.ready.workflow.id, place.ready.task.id) if isinstance(place.ready, Ready) else ("", "")
        if (ready := self._ready.pop(number := self._number.get(named, -1), None)) is None:
            raise WrongAction("each task in place to be one of view.ready, and listed once", place.ready)
        task = ready.task
        hosts = whole_numbers(place.hosts, "hosts", len(self._used) - 1)
        np.add.at(self._used, hosts, task.cores)
        if len(hosts) != task.instances or (self._used[hosts] > self._bare.host.cores).any():
            raise WrongAction(f'a host with room for each of the {task.instances} instances of "{task.id}"', hosts)
        transfers = [one.ticks for one in ready.inputs if len({*one.hosts, *hosts}) > 1]
        self._hosts[number] = tuple(hosts)
        self._start[number] = self._now + max(transfers, default=0)
        heapq.heappush(self._events, (int(self._start[number]) + task.ticks, number))

    def _advance(self, now: int) -> None:
        g, self._now = self._graph, now
        while self._events and self._events[0][0] <= now:
            task = heapq.heappop(self._events)[1]
            if task not in self._hosts:
                self._make_ready(task)
                continue
            np.subtract.at(self._used, list(self._hosts[task]), g.cores[task])
            for child in g.child[g.by_parent[g.out_of[task] : g.out_of[task + 1]]].tolist():
                self._parents_left[child] -= 1
                if not self._parents_left[child]:
                    self._make_ready(child)

    def _make_ready(self, number: int) -> None:
        g = self._graph
        flow, task = numbered(self._instance)[number]
        edges = range(g.into[number], g.into[number + 1])
        inputs = tuple(Input(self._hosts[g.parent[edge]], int(g.transfer[edge])) for edge in edges)
        self._ready[number] = Ready(task, self._instance.workflows[flow], float(self._rank[number]), inputs)
