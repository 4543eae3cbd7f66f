"""The labelling search for spells of negative reduced cost; see "The search" in docs/bounds/dvfs.md."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from .dvfs_costs import Demand
from .guards import STEPS_TO_STORE, Budget

OTHER_NEIGHBOURS = 7
STEPS_TO_MAKE_A_LABEL = 4
STEPS_TO_RANK_A_NEIGHBOUR = 5
NUMBERS_IN_A_LABEL = 8


@dataclass
class Label:
    """A spell so far. It can end at any tick from `earliest` to `latest` at its `cost`, and later by idling."""

    cost: int
    earliest: int
    latest: int
    memory: frozenset[int]
    live: bool = True


class Search:
    """The search of one group, whose tasks all have an on-time arc and are in order of their earliest starts.

    `switch` is C, `idle` is σ × I, and `tolerance` is τ.
    """

    def __init__(
        self, tasks: Sequence[Demand], prices: Sequence[int], switch: int, idle: int, tolerance: int, budget: Budget
    ) -> None:
        self.tasks = tasks
        self.prices = prices
        self.budget = budget
        self.switch = switch
        self.idle = idle
        self.tolerance = tolerance
        self.shortest = [min(mode.ticks for mode in task.modes) for task in tasks]
        self.last_start = [task.deadline - ticks for task, ticks in zip(tasks, self.shortest)]
        budget.spend(len(tasks) ** 2)
        self.neighbours = [self._neighbours(j) for j in range(len(tasks))]
        self.labels: list[list[Label]] = [[] for _ in tasks]
        self.least = [0] * len(tasks)
        self.queue: list[tuple[int, int, Label]] = []
        self.order = count()

    def negative_reduced_costs(self) -> list[int]:
        """For each task j, min(0, r(j))."""
        for j, task in enumerate(self.tasks):
            self._extend(Label(self.switch, task.earliest, task.deadline, frozenset()), j, self.switch)
        startable = list(range(len(self.tasks)))
        while self.queue:
            now, _, label = heapq.heappop(self.queue)
            if not label.live:
                continue
            expired = set()
            for j in startable:
                self.budget.spend(1)
                cost = label.cost + self.idle * max(self.tasks[j].earliest - label.latest, 0)
                if cost >= self.switch:
                    break  # A new spell is no dearer, for this task and for all that arrive after it.
                if self.last_start[j] < now:
                    expired.add(j)
                elif j not in label.memory:
                    self._extend(label, j, cost)
            if expired:
                # Labels leave the queue in order of time, so no later one can reach these tasks either.
                startable = [j for j in startable if j not in expired]
        return self.least

    def _extend(self, label: Label, j: int, cost: int) -> None:
        """Follow the label by task j at each level. `cost` is that of the label and of the wait for the task."""
        task = self.tasks[j]
        self.budget.spend(STEPS_TO_MAKE_A_LABEL * len(task.modes))
        first_start = max(label.earliest, task.earliest)
        last_free_start = max(label.latest, task.earliest)
        remembered = [j, *(label.memory & self.neighbours[j])]
        for mode in task.modes:
            earliest = first_start + mode.ticks
            if earliest <= task.deadline:
                latest = min(last_free_start + mode.ticks, task.deadline)
                memory = frozenset([i for i in remembered if earliest <= self.last_start[i]])
                self._offer(Label(cost + mode.energy - self.prices[j], earliest, latest, memory), j)

    def _offer(self, new: Label, j: int) -> None:
        rivals = self.labels[j]
        for compared, old in enumerate(rivals, start=1):
            if self._dominates(old, new, self.tolerance):
                self.budget.spend(compared)
                return
        self.budget.spend(2 * len(rivals) + STEPS_TO_STORE * NUMBERS_IN_A_LABEL)
        for old in rivals:
            old.live = not self._dominates(new, old, 0)
        self.labels[j] = [old for old in rivals if old.live] + [new]
        self.least[j] = min(self.least[j], new.cost)
        heapq.heappush(self.queue, (new.earliest, next(self.order), new))

    def _dominates(self, one: Label, other: Label, tolerance: int) -> bool:
        return (
            one.earliest <= other.earliest
            and one.memory <= other.memory
            and one.cost + self.idle * max(other.latest - one.latest, 0) <= other.cost + tolerance
        )

    def _neighbours(self, j: int) -> frozenset[int]:
        """The tasks that a label of task j goes on remembering. Any choice is valid, but this is the documented one."""
        task, ratios = self.tasks[j], {}
        for i, other in enumerate(self.tasks):
            overlap = min(task.deadline, other.deadline) - max(task.earliest, other.earliest)
            if i != j and overlap > 0 and self._can_surround(i, j):
                ratios[i] = overlap / (max(task.deadline, other.deadline) - min(task.earliest, other.earliest))
        self.budget.spend(STEPS_TO_RANK_A_NEIGHBOUR * len(ratios))
        return frozenset(heapq.nlargest(OTHER_NEIGHBOURS, ratios, key=ratios.__getitem__))

    def _can_surround(self, i: int, j: int) -> bool:
        """Whether task i, task j and task i again can run on time, one after the other."""
        start = max(self.tasks[i].earliest + self.shortest[i], self.tasks[j].earliest)
        return start <= self.last_start[j] and start + self.shortest[j] <= self.last_start[i]
