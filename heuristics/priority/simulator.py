"""The simulator as an online policy meets it: a view of the present, and an action in reply."""

import heapq
from collections import OrderedDict, deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wattbound.core.actions import Patience, WrongAction, listed, whole_number
from wattbound.core.backlog import Backlog
from wattbound.core.schema import Ints, read_only
from wattbound.problems import priority


class Place(NamedTuple):
    """Put a waiting task at the end of a core's queue. It starts as soon as the core is free."""

    task: priority.Task
    processor: int
    core: int = 0


class Action(NamedTuple):
    """The tasks to `place`. The policy is asked again at the tick `wake`, unless a task arrives or ends before it."""

    place: Sequence[Place] = ()
    wake: int | None = None


class View(NamedTuple):
    """The present, as a policy sees it.

    Attributes:
        now: The tick.
        cluster: The instance, without its tasks.
        waiting: The tasks that have no core yet, in order of arrival.
        free_at: For each processor, when each of its cores is done with its queue.
    """

    now: int
    cluster: priority.Instance
    waiting: Sequence[priority.Task]
    free_at: Sequence[Ints]


class Simulator:
    """One run. The policy is asked at tick 0, whenever a task arrives or ends, and when it asked to be woken."""

    def __init__(self, instance: priority.Instance) -> None:
        self._coming = deque(sorted(instance.tasks, key=lambda task: task.arrival))
        self._waiting: OrderedDict[str, priority.Task] = OrderedDict()
        self._runs: dict[str, priority.Run | None] = dict.fromkeys(task.id for task in instance.tasks)
        self._free = [np.zeros(processor.cores, np.int64) for processor in instance.processors]
        self._ends: list[int] = []
        bare = instance.replace(tasks=(), meta=None)
        self._patience = Patience()
        self._view = View(0, bare, Backlog(self._waiting), tuple(map(read_only, self._free)))
        self._advance(0)

    def view(self) -> View | None:
        return self._view if self._coming or self._waiting else None

    def step(self, action: Action) -> None:
        if not isinstance(action, Action):
            raise WrongAction("a wattbound.priority.Action", action)
        for place in listed(action.place, "place", Place):
            self._place(place)
        if self._coming or self._waiting:
            events = [*self._ends[:1], *([self._coming[0].arrival] if self._coming else [])]
            self._advance(self._patience.next_decision(self._view.now, events, action.wake, self._waiting))

    def solution(self) -> priority.Solution:
        return priority.Solution.model_validate({"tasks": list(self._runs.values())})

    def _place(self, place: Place) -> None:
        if not isinstance(place.task, priority.Task) or (task := self._waiting.pop(place.task.id, None)) is None:
            raise WrongAction("each task in place to be one of view.waiting, and listed once", place.task)
        processor = whole_number(place.processor, "processor", 0, len(self._free) - 1)
        core = whole_number(place.core, "core", 0, len(self._free[processor]) - 1)
        start = max(self._view.now, int(self._free[processor][core]))
        self._free[processor][core] = end = start + self._view.cluster.duration(task.length, processor)
        heapq.heappush(self._ends, end)
        self._runs[task.id] = priority.Run(id=task.id, processor=processor, core=core, start=start)

    def _advance(self, now: int) -> None:
        self._view = self._view._replace(now=now)
        while self._ends and self._ends[0] <= now:
            heapq.heappop(self._ends)
        while self._coming and self._coming[0].arrival <= now:
            task = self._coming.popleft()
            self._waiting[task.id] = task
