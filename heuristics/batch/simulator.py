"""The simulator as an online policy meets it: a view of the present, and an action in reply."""

import math
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from wattbound.core.actions import Patience, WrongAction, whole_number
from wattbound.core.backlog import Backlog
from wattbound.core.schema import MAX_TICK, Floats, Ints
from wattbound.heuristics.batch import engine
from wattbound.heuristics.batch.cluster import Cluster
from wattbound.heuristics.batch.forecast import day_ticks, visible
from wattbound.problems import batch
from wattbound.problems.batch.tables import draws


class Job(NamedTuple):
    """A job as it was submitted. `partitions` are those that it fits, and `watts` its whole draw in each, at the
    fastest level that the cap allows. It is late if it waits for longer than its `slack`.
    """

    id: str
    submit: int
    nodes: int
    requested: int
    slack: int
    partitions: tuple[int, ...]
    watts: tuple[float, ...]


class Run(NamedTuple):
    """A job that has been given its nodes. `start` is in the future while some of them boot."""

    job: Job
    partition: int
    start: int
    expected_end: int


class Start(NamedTuple):
    """Give a waiting job its nodes: by default in the first partition with room, and at the fastest level."""

    job: Job
    partition: int | None = None
    level: int | None = None


class Action(NamedTuple):
    """One decision. It is carried out in the order of these fields.

    Attributes:
        start: The jobs to launch. Nodes that they need are booted for them.
        switch: So many nodes that are off boot or, if it is negative, those that have idled longest shut down. It is
            one number for every partition, or one for each.
        timeout: Until the next decision, a node that has idled for so many ticks shuts down. Likewise one or several.
        wake: The policy is asked again at this tick, unless a job arrives or ends before it.
    """

    start: Sequence[Job | Start] = ()
    switch: int | Sequence[int] = 0
    timeout: float | Sequence[float] = math.inf
    wake: int | None = None


class View(NamedTuple):
    """The present, as a policy sees it. The counts of nodes have one entry for each partition.

    Attributes:
        now: The tick.
        cluster: The instance, without its jobs and its tariff.
        arrived: The jobs that were submitted in this tick.
        waiting: The jobs that have no nodes yet, in order of submission.
        running: The jobs that have them, by their expected end.
        ended: The jobs that ended in this tick.
        free: The nodes that no job holds, which are idle, booting, stopping or off.
        spare_watts: What is left under the power cap. It is infinite if there is none.
        tariff_ticks: When each of `tariff_values` begins. They cover the next 24 hours, and are 1 with no tariff.
    """

    now: int
    cluster: batch.Instance
    arrived: Sequence[Job]
    waiting: Sequence[Job]
    running: Sequence[Run]
    ended: Sequence[Run]
    free: list[int]
    idle: list[int]
    booting: list[int]
    stopping: list[int]
    off: list[int]
    spare_watts: float
    tariff_ticks: Ints
    tariff_values: Floats


class Simulator:
    """One run. The policy is asked at tick 0, whenever a job arrives or ends, and when it asked to be woken."""

    def __init__(self, instance: batch.Instance) -> None:
        self.cluster = Cluster(instance, batch.job_table(instance).submit)
        self._instance, self._state, self._day = instance, self.cluster.state, day_ticks(instance)
        self._bare, self._patience = instance.replace(jobs=(), tariff=None, meta=None), Patience()
        self._waiting: OrderedDict[str, Job] = OrderedDict()
        self._number: dict[str, int] = {}
        self._running: dict[int, Run] = {}
        self._ended: list[Run] = []
        self._arrived: list[Job] = []
        self._over = False
        self._receive()

    def view(self) -> View | None:
        if self._over:
            return None
        state, tariff, now = self._state, batch.prices(self._instance), int(self._state.clock[engine.NOW])
        running = [self._running[job] for job in state.by_expected_end[: state.clock[engine.RUNNING]][::-1].tolist()]
        free, off = state.pools[:, [engine.FREE, engine.OFF]].T.tolist()
        idle, booting, stopping = state.held.tolist()
        spare = math.inf if self._bare.power_cap_watts is None else int(state.clock[engine.SPARE_MILLIWATTS]) / 1000
        ticks, values = visible(tariff.ticks, tariff.values, now, self._day)
        waiting = Backlog(self._waiting)
        return View(
            now,
            self._bare,
            self._arrived,
            waiting,
            running,
            self._ended,
            free,
            idle,
            booting,
            stopping,
            off,
            spare,
            ticks,
            values,
        )

    def step(self, action: Action) -> None:
        if not isinstance(action, Action):
            raise WrongAction("a wattbound.batch.Action", action)
        state, now = self._state, int(self._state.clock[engine.NOW])
        if isinstance(action.start, Job | Start | str) or not isinstance(action.start, Iterable):
            raise WrongAction("start to be a list of jobs", action.start)
        for start in list(action.start):
            self._launch(start if isinstance(start, Start) else Start(start))
        for partition, nodes in enumerate(self._each(action.switch, "switch")):
            engine.switch(state, partition, whole_number(nodes, "switch", -MAX_TICK, MAX_TICK))
        for partition, ticks in enumerate(self._each(action.timeout, "timeout")):
            if not isinstance(ticks, Real) or not float(ticks) >= 0:
                raise WrongAction("timeout to be 0 ticks or more", ticks)
            state.pools[partition, engine.TIMEOUT] = math.ceil(min(float(ticks), batch.NEVER))
        wake = batch.NEVER if action.wake is None else whole_number(action.wake, "wake", now + 1, 10 * MAX_TICK)
        event = engine.next_event(state)
        if self._waiting:
            # Before the horizon, a policy may well wake at every tick to wait for a cheaper one.
            eventful = event != batch.NEVER or (wake != batch.NEVER and now < self._instance.horizon)
            self._patience.wait(now, eventful=eventful, woken=wake != batch.NEVER, waiting=self._waiting)
        self._advance(min(wake, event))

    def solution(self) -> batch.Solution:
        self.cluster.run_out()
        return self.cluster.solution()

    def _each(self, given: object, name: str) -> list[object]:
        values = list(given) if isinstance(given, Iterable) else [given] * len(self._bare.partitions)
        if len(values) != len(self._bare.partitions):
            raise WrongAction(
                f"{name} to be one number, or one for each of the {len(self._bare.partitions)} partitions", given
            )
        return values

    def _advance(self, tick: int) -> None:
        clock = self._state.clock
        if clock[engine.LAUNCHED] == len(self._state.jobs) and tick >= self._instance.horizon:
            self._over = True
            return
        if clock[engine.SWITCHES] > self.cluster.most_switches:
            self.cluster.drain()
        ending = self._state.by_end[: clock[engine.RUNNING]]
        self._ended = [self._running.pop(job) for job in ending[self._state.jobs[ending, engine.END] <= tick].tolist()]
        engine.advance(self._state, tick)
        self._receive()

    def _receive(self) -> None:
        choices, self._arrived = self.cluster.choices, []
        for number in range(len(self._number), self._state.clock[engine.ARRIVED]):
            given, own = self._instance.jobs[self.cluster.order[number]], slice(*choices.first[number : number + 2])
            partitions, levels, milliwatts = (
                part[own].tolist() for part in (choices.partition, choices.level, choices.milliwatts)
            )
            watts = [self._watts(given, *mode) for mode in zip(partitions, levels, milliwatts, strict=True)]
            job = Job(
                given.id, given.submit, given.nodes, given.requested, given.slack, tuple(partitions), tuple(watts)
            )
            self._number[job.id] = number
            self._arrived.append(job)
            if self._state.jobs[number, engine.START] < 0:
                self._waiting[job.id] = job
            else:
                self._note_run(job)

    def _watts(self, job: batch.Job, partition: int, level: int, milliwatts: int) -> float:
        """Under a cap, it is just what counts against it."""
        own = self._bare.partitions[partition]
        drawn = job.nodes * (own.idle_watts + job.intensity * (own.levels[level].watts - own.idle_watts))
        return drawn if self._bare.power_cap_watts is None else milliwatts / 1000

    def _launch(self, start: Start) -> None:
        if not isinstance(start.job, Job) or start.job.id not in self._waiting:
            raise WrongAction("each job in start to be one of view.waiting, and listed once", start.job)
        job, state = self._waiting[start.job.id], self._state
        if start.partition is not None and start.partition not in job.partitions:
            raise WrongAction(f'the partition of job "{job.id}" to be one of {job.partitions}', start.partition)
        for place, partition in enumerate(job.partitions):
            if start.partition in (None, partition) and job.nodes <= state.pools[partition, engine.FREE]:
                how = self._how(self._number[job.id], place, start.level)
                if how.milliwatts <= state.clock[engine.SPARE_MILLIWATTS]:
                    engine.launch(state, how)
                    self._note_run(self._waiting.pop(job.id))
                    return
        raise WrongAction("only jobs that fit the free nodes and the spare watts", job)

    def _how(self, number: int, place: int, level: int | None) -> engine.Launch:
        choices = self.cluster.choices
        usual = engine.Launch(number, *(int(part[choices.first[number] + place]) for part in choices[1:]))
        if level is None:
            return usual
        index, own = self.cluster.order[number : number + 1], self._bare.partitions[usual.partition]
        job, level = self._instance.jobs[index[0]], whole_number(level, "level", 0, len(own.levels) - 1)
        milliwatts = int(
            draws(self._instance, index, np.array([own.idle_watts]), np.array([own.levels[level].watts]))[1][0]
        )
        ticks, estimate = own.duration(job.work[own.name], level), own.duration(job.requested, level)
        return engine.Launch(number, usual.partition, level, milliwatts, ticks, estimate)

    def _note_run(self, job: Job) -> None:
        row = self._state.jobs[self._number[job.id]].tolist()
        self._running[self._number[job.id]] = Run(
            job, row[engine.PARTITION], row[engine.START], row[engine.EXPECTED_END]
        )
