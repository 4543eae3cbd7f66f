"""The online simulator: an allocator or the policy places each period's arrivals, and the policy switches servers."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from wattbound.core.actions import WrongAction, listed, whole_number, whole_numbers
from wattbound.core.backlog import Backlog
from wattbound.core.errors import InputError, Stuck
from wattbound.core.schema import MAX_TICK, Flags, Floats, Ints, read_only
from wattbound.heuristics.dvfs import engine
from wattbound.problems import dvfs

Allocator = Literal["eta", "ff", "bfd"]
ALLOCATORS = {"eta": engine.ETA, "ff": engine.FF, "bfd": engine.BFD, "own": engine.POLICY}
# A policy is stuck if a task waits for so many periods after all deadlines, the horizon and all work are past.
_PATIENCE_PERIODS = 10_000


class Place(NamedTuple):
    """Put a waiting task at the end of a server's queue, at an index into `cluster.levels`.

    A server that is not powered boots for it at once, even if `start` is far off. By default it starts when it can.
    """

    task: dvfs.Task
    server: int
    level: int
    start: int | None = None


class Action(NamedTuple):
    """One decision of a policy.

    Attributes:
        switch: So many servers that are off boot or, if it is negative, those that have idled longest shut down.
        timeout: At the start of a period, any server that has idled for so many ticks shuts down. It is one figure, or
            one for each server.
        skip: Ask again only when a task arrives or a time-out ends, unless a task waits. By default, every period.
        place: The waiting tasks to place. This comes first, then `shutdown`, then `boot`, and then the rest.
        shutdown: These servers shut down as soon as their queues are done.
        boot: These servers boot as soon as they are off. From the horizon on, only a `Place` boots a server.
    """

    switch: int = 0
    timeout: float | Floats = np.inf
    skip: bool = False
    place: Sequence[Place] = ()
    shutdown: Sequence[int] = ()
    boot: Sequence[int] = ()


class View:
    """The present, as a policy sees it. Arrays have one entry per server.

    `cluster` is the instance without its tasks.
    """

    def __init__(
        self, instance: dvfs.Instance, clock: Ints, servers: Ints, waiting: Sequence[dvfs.Task] | None
    ) -> None:
        self.cluster = instance.replace(tasks=(), meta=None)
        self._waiting = waiting
        self._clock, self._servers = clock, servers

    @property
    def waiting(self) -> Sequence[dvfs.Task]:
        """The tasks that the policy has yet to place, by arrival."""
        if self._waiting is None:
            raise InputError(
                "it reads view.waiting, but an allocator places the tasks. To place them yourself, mark the "
                'policy @wattbound.online(allocator="own").'
            )
        return self._waiting

    @property
    def now(self) -> int:
        return int(self._clock[engine.NOW])

    @property
    def arrived(self) -> int:
        """How many tasks have arrived so far."""
        return int(self._clock[engine.SEEN])

    @property
    def late(self) -> int:
        """How many of those that are placed will end late."""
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
        return read_only(self._servers[engine.FREE])

    @property
    def gaps(self) -> Ints:
        """How many times the server has waited between tasks, whether on or off."""
        return read_only(self._servers[engine.GAPS])

    @property
    def gap_ticks(self) -> Ints:
        """The total length of those waits."""
        return read_only(self._servers[engine.GAP_SUM])


class Simulator:
    """One run. From the horizon on, idle servers shut down at once, whatever the policy says."""

    def __init__(self, instance: dvfs.Instance, *, allocator: Literal[Allocator, "own"] = "eta") -> None:
        self._instance = instance
        self._policy_places = allocator == "own"
        self._levels = np.arange(len(instance.levels)) if self._policy_places else usable_levels(instance)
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
        self._waiting: OrderedDict[str, dvfs.Task] = OrderedDict()
        self._row: dict[str, int] = {}
        self._settled = max(instance.horizon, int(self._tasks[:, engine.DEADLINE].max(initial=0)))
        self.present = View(
            instance, self._clock, self._servers, Backlog(self._waiting) if self._policy_places else None
        )
        engine.allocate(self._clock, self._setup, self._servers, self._tasks, self._watts)
        self._receive()

    def view(self) -> View | None:
        return None if self._clock[engine.DONE] else self.present

    def step(self, action: Action | int) -> None:
        """A plain number stands for `Action(switch=number)`."""
        if not isinstance(action, Action):
            if not isinstance(action, int | np.number | np.ndarray):
                raise WrongAction("a wattbound.dvfs.Action, or a whole number of servers to switch", action)
            action = Action(action)
        switch = action.switch
        if not isinstance(switch, int) or abs(switch) > MAX_TICK:
            switch = whole_number(switch, "switch", -MAX_TICK, MAX_TICK)
        if self._clock[engine.SPELLS] + 2 * len(self._timeout) > len(self._spells):
            self._spells = np.concatenate([self._spells, self._spells])
        try:
            np.fmax(action.timeout, 0, out=self._timeout)
        except (TypeError, ValueError):
            raise WrongAction("timeout to be ticks: one figure, or one for each server", action.timeout) from None
        self._follow_orders(action)
        if switch < 0:
            engine.shut_down_idle(self._clock, self._setup, self._servers, self._spells, -switch)
        again = bool(self._waiting) or (not action.skip and self.present.now < self._instance.horizon)
        arrays = self._clock, self._setup, self._servers, self._tasks, self._spells, self._watts, self._timeout
        engine.step(*arrays, int(switch), again)
        self._receive()

    def _follow_orders(self, action: Action) -> None:
        """Those that name a task or a server."""
        if all(isinstance(orders, tuple) and not orders for orders in (action.place, action.shutdown, action.boot)):
            return
        servers, last = self._servers, self._instance.servers - 1
        for place in listed(action.place, "place", Place):
            self._place(place)
        for server in whole_numbers(action.shutdown, "shutdown", last):
            if servers[engine.POWERED, server]:
                engine.shut_down(self._clock, self._setup, servers, self._spells, server)
        for server in whole_numbers(action.boot, "boot", last):
            if not servers[engine.POWERED, server] and self.present.now < self._instance.horizon:
                engine.boot(servers, self._setup, server, self.present.now)

    def _place(self, place: Place) -> None:
        if not self._policy_places:
            raise WrongAction('no place, unless the policy is marked @wattbound.online(allocator="own")', place)
        if not isinstance(place.task, dvfs.Task) or self._waiting.pop(place.task.id, None) is None:
            raise WrongAction("each task in place to be one of view.waiting, and listed once", place.task)
        server = whole_number(place.server, "server", 0, self._instance.servers - 1)
        level = whole_number(place.level, "level", 0, len(self._levels) - 1)
        if not self._servers[engine.POWERED, server]:
            engine.boot(self._servers, self._setup, server, self.present.now)
        start = max(self.present.now, int(self._servers[engine.FREE, server]))
        if place.start is not None:
            start = whole_number(place.start, f'the start of task "{place.task.id}"', start, 10 * MAX_TICK)
        row = self._tasks[self._row[place.task.id]]
        engine.bind(self._clock, self._servers, row, server, start, level)
        self._settled = max(self._settled, int(self._servers[engine.FREE, server]))

    def _receive(self) -> None:
        if not self._policy_places:
            return
        for row in range(len(self._row), self.present.arrived):
            task = self._instance.tasks[self._order[row]]
            self._row[task.id], self._waiting[task.id] = row, task
        if self._waiting and self.present.now > self._settled + _PATIENCE_PERIODS * self._instance.period:
            raise Stuck(f'task "{next(iter(self._waiting))}" was left to wait for ever. Place it.')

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
    urgency = tasks.arrival if allocator in ("ff", "own") else tasks.deadline - ticks[:, -1]
    order = np.lexsort((urgency, visible))
    table = np.column_stack([visible, tasks.deadline, np.zeros((len(order), 3), np.int64), ticks])
    return order, np.ascontiguousarray(table[order])
