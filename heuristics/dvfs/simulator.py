"""The online simulator: an allocator places each period's arrivals, and then a policy switches servers."""

import operator
from typing import Literal, NamedTuple

import numpy as np

from wattbound.core.schema import Flags, Floats, Ints, read_only
from wattbound.heuristics.dvfs import engine
from wattbound.problems import dvfs

Allocator = Literal["eta", "ff", "bfd"]
ALLOCATORS = {"eta": engine.ETA, "ff": engine.FF, "bfd": engine.BFD}


class Action(NamedTuple):
    """One decision of a policy.

    `switch` off servers boot or, if it is negative, the longest-idle servers shut down. Any server that has idled for
    `timeout` ticks (one figure, or one per server) shuts down too. With `skip`, the policy is next asked when a task
    arrives or a time-out ends, and otherwise in the next period.
    """

    switch: int = 0
    timeout: float | Floats = np.inf
    skip: bool = False


class View:
    """The present, as a policy sees it. Arrays have one entry per server."""

    def __init__(self, instance: dvfs.Instance, clock: Ints, servers: Ints) -> None:
        self.cluster = instance.replace(tasks=(), meta=None)
        self._clock, self._servers = read_only(clock), read_only(servers)

    @property
    def now(self) -> int:
        return int(self._clock[engine.NOW])

    @property
    def arrived(self) -> int:
        """How many tasks have arrived so far."""
        return int(self._clock[engine.SEEN])

    @property
    def late(self) -> int:
        """How many of those will end late."""
        return int(self._clock[engine.LATE])

    @property
    def idle(self) -> Flags:
        """On, with nothing to run."""
        return self.powered & (self.free_at <= self.now)

    @property
    def powered(self) -> Flags:
        """On, booting, or ordered to boot."""
        return self._servers[engine.POWERED] == 1

    @property
    def free_at(self) -> Ints:
        """When a powered server's boot and queue end or ended; when any other is off."""
        return self._servers[engine.FREE]

    @property
    def gaps(self) -> Ints:
        """How many times the server has waited between tasks, whether on or off."""
        return self._servers[engine.GAPS]

    @property
    def gap_ticks(self) -> Ints:
        """The total length of those waits."""
        return self._servers[engine.GAP_SUM]


class Simulator:
    """One run. From the horizon on, idle servers shut down at once, whatever the policy says."""

    def __init__(self, instance: dvfs.Instance, *, allocator: Allocator = "eta") -> None:
        self._instance = instance
        self._levels = usable_levels(instance)
        self._order, self._tasks = _task_table(instance, self._levels, allocator)
        self._watts = np.array([*(instance.levels[k].watts for k in self._levels), instance.boot.watt_ticks])
        self._setup = np.array(
            [ALLOCATORS[allocator], instance.period, instance.horizon, instance.boot.ticks, instance.shutdown.ticks]
        )
        self._clock = np.zeros(5, np.int64)
        self._servers = np.zeros((7, instance.servers), np.int64)
        self._servers[engine.POWERED, : instance.initially_on] = 1
        self._servers[[engine.BOOT, engine.LAST_END]] = -1
        self._servers[engine.STOPPED] = -engine.NEVER
        self._spells = np.empty((4 * instance.servers, 3), np.int64)
        self._timeout = np.empty(instance.servers)
        self.present = View(instance, self._clock, self._servers)
        engine.allocate(self._clock, self._setup, self._servers, self._tasks, self._watts)

    def view(self) -> View | None:
        return None if self._clock[engine.DONE] else self.present

    def step(self, action: Action | int) -> None:
        """A plain number stands for `Action(switch=number)`."""
        if not isinstance(action, Action):
            action = Action(operator.index(action))
        if self._clock[engine.SPELLS] + len(self._timeout) > len(self._spells):
            self._spells = np.concatenate([self._spells, self._spells])
        np.fmax(action.timeout, 0, out=self._timeout)
        engine.step(
            self._clock,
            self._setup,
            self._servers,
            self._tasks,
            self._spells,
            self._watts,
            self._timeout,
            operator.index(action.switch),
            bool(action.skip),
        )

    @property
    def arrays(self) -> tuple[Ints, Ints, Ints, Ints, Floats]:
        """The engine's clock, set-up, servers, tasks and watts, for whatever keeps the books. Never for a policy."""
        return self._clock, self._setup, self._servers, self._tasks, self._watts

    def solution(self) -> dvfs.Solution:
        tasks = self._tasks[np.argsort(self._order)]
        server, start, level = tasks[:, [engine.SERVER, engine.START, engine.LEVEL]].T
        spells = self._spells[: self._clock[engine.SPELLS]]
        return dvfs.assemble(self._instance, server, start, self._levels[level], spells)


def usable_levels(instance: dvfs.Instance) -> Ints:
    """The level with the least energy per unit of work, and the faster ones, in rising order."""
    optimal = min(instance.levels, key=lambda level: (level.watts / level.mhz, -level.mhz))
    by_speed = sorted(enumerate(instance.levels), key=lambda pair: (pair[1].mhz, pair[1].watts))
    cheapest = {level.mhz: index for index, level in reversed(by_speed) if level.mhz >= optimal.mhz}
    return np.array([cheapest[mhz] for mhz in sorted(cheapest)])


def _task_table(instance: dvfs.Instance, levels: Ints, allocator: str) -> tuple[Ints, Ints]:
    tasks = dvfs.task_arrays(instance)
    ticks = tasks.ticks[:, levels]
    visible = -(-tasks.arrival // instance.period) * instance.period
    urgency = tasks.arrival if allocator == "ff" else tasks.deadline - ticks[:, -1]
    order = np.lexsort((urgency, visible))
    table = np.column_stack([visible, tasks.deadline, np.zeros((len(order), 3), np.int64), ticks])
    return order, np.ascontiguousarray(table[order])
