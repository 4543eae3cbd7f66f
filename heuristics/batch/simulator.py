"""The simulator as an online policy meets it: a view of the present, and an action in reply."""

import math
from collections import OrderedDict
from collections.abc import Iterable
from numbers import Real

import numpy as np

from wattbound.core.actions import Patience, WrongAction, listed, whole_number
from wattbound.core.backlog import Backlog
from wattbound.core.schema import MAX_TICK
from wattbound.heuristics.batch import engine
from wattbound.heuristics.batch.cluster import Cluster, Placer
from wattbound.heuristics.batch.forecast import tariffs_of
from wattbound.heuristics.batch.policy import Action, Host, Job, Run, Start, View
from wattbound.heuristics.batch.state import WAITING
from wattbound.problems import batch


class Simulator:
    """One run. The policy is asked at tick 0, when a job arrives or ends, when the cap changes, and when it asked."""

    def __init__(self, instance: batch.Instance, *, place: Placer = "first") -> None:
        self.cluster = Cluster(instance, batch.job_table(instance).submit, place=place)
        self._instance = instance
        self._state = self.cluster.state
        partitions = [partition.replace(tariff=None) for partition in instance.partitions]
        self._bare = instance.replace(jobs=(), tariff=None, partitions=partitions, meta=None)
        self._can_pause = bool((batch.job_table(instance).restart >= 0).any())
        self._patience = Patience()
        self._number: dict[str, int] = {}
        self._waiting: OrderedDict[str, Job] = OrderedDict()
        self._paused: dict[str, Run] = {}
        self._running: dict[int, Run] = {}
        self._ended: list[Run] = []
        self._arrived: list[Job] = []
        self._over = False
        self._receive()

    def view(self) -> View | None:
        if self._over:
            return None
        state, clock = self._state, self.cluster.clock
        idle, booting, stopping = state.nodes.held.tolist()
        cap = int(state.caps[clock["cap_step"], engine.CAP_MILLIWATTS])
        ticks, tariffs = tariffs_of(self._instance).visible(self.cluster.now)
        return View(
            now=self.cluster.now,
            cluster=self._bare,
            arrived=self._arrived,
            waiting=Backlog(self._waiting),
            running=[self._running[job] for job in state.by_expected_end[: clock["running"]][::-1].tolist()],
            ended=self._ended,
            free=state.nodes.pools["free"].tolist(),
            idle=idle,
            booting=booting,
            stopping=stopping,
            off=state.nodes.pools["off"].tolist(),
            spare_watts=math.inf if cap == batch.NEVER else (cap - int(clock["milliwatts"])) / 1000,
            tariff_ticks=ticks,
            tariff_values=tariffs[0],
            site_tariffs=tariffs,
            hosts=self._held_hosts() if len(state.hosts) else [],
            paused=Backlog(self._paused),
        )

    def step(self, action: Action) -> None:
        if not isinstance(action, Action):
            raise WrongAction("a wattbound.batch.Action", action)
        if isinstance(action.start, Job | Start | str) or not isinstance(action.start, Iterable):
            raise WrongAction("start to be a list of jobs", action.start)
        starts = [start if isinstance(start, Start) else Start(start) for start in action.start]
        for job in listed(action.pause, "pause", Job):
            self._pause(job)
        for start in starts:
            self._launch(start)
        now = self.cluster.now
        for partition, count in enumerate(self._each(action.switch, "switch")):
            self.cluster.switch(partition, whole_number(count, "switch", -MAX_TICK, MAX_TICK))
        for partition, ticks in enumerate(self._each(action.timeout, "timeout")):
            if not isinstance(ticks, Real) or not float(ticks) >= 0:
                raise WrongAction("timeout to be 0 ticks or more", ticks)
            self._state.nodes.pools["timeout"][partition] = math.ceil(min(float(ticks), batch.NEVER))
        wake = batch.NEVER if action.wake is None else whole_number(action.wake, "wake", now + 1, 10 * MAX_TICK)
        event = self.cluster.next_event()
        if self._waiting or self._paused:
            # Before the horizon, a policy may well wake at every tick to wait for a cheaper one.
            eventful = event != batch.NEVER or (wake != batch.NEVER and now < self._instance.horizon)
            self._patience.wait(
                now, eventful=eventful, woken=wake != batch.NEVER, waiting=self._waiting or self._paused
            )
        self._advance(min(wake, event))

    def solution(self) -> batch.Solution:
        self.cluster.run_out()
        return self.cluster.solution()

    def _each(self, given: object, name: str) -> list[object]:
        count = len(self._bare.partitions)
        values = list(given) if isinstance(given, Iterable) else [given] * count
        if len(values) != count:
            raise WrongAction(f"{name} to be one number, or one for each of the {count} partitions", given)
        return values

    def _advance(self, tick: int) -> None:
        clock = self.cluster.clock
        may_decide = clock["unplaced"] or (self._can_pause and clock["running"])
        if not may_decide and tick >= self._instance.horizon:
            self._over = True
            return
        running = self._state.by_end[: clock["running"]]
        self._ended = [self._running.pop(job) for job in running[self._state.jobs["end"][running] <= tick].tolist()]
        self.cluster.advance(tick)
        self._receive()

    def _receive(self) -> None:
        self._arrived = []
        for number in range(len(self._number), self.cluster.clock["arrived"]):
            given = self._instance.jobs[self.cluster.order[number]]
            record = self._state.jobs[number]
            modes = self._state.options[record["first_option"] : record["stop_option"]]
            partitions = tuple(self.cluster.modes.partition[modes].tolist())
            watts = tuple(self._watts(given, mode) for mode in modes.tolist())
            facts = given.id, given.submit, given.nodes, given.requested, given.slack
            job = Job(*facts, partitions, watts, given.needs and dict(given.needs), given.sensitivity, given.restart)
            self._number[job.id] = number
            self._arrived.append(job)
            if record["phase"] == WAITING:
                self._waiting[job.id] = job
            else:
                self._note_run(job)

    def _watts(self, job: batch.Job, mode: int) -> float:
        """Under a cap, it is just what counts against it."""
        modes = self.cluster.modes
        if self._bare.has_cap:
            return int(modes.milliwatts[mode]) / 1000
        idle_watts = 0 if job.needs else job.nodes * self._bare.partitions[modes.partition[mode]].idle_watts
        return idle_watts + float(modes.extra_watts[mode])

    def _held_hosts(self) -> list[Host]:
        hosts, held = self._state.hosts, []
        for index, (partition, pool) in enumerate(zip(self._bare.partitions, self._state.nodes.pools, strict=True)):
            slots = pool["first_host"] + np.flatnonzero(hosts["tenants"][pool["first_host"] : pool["stop_host"]])
            names = [resource.name for resource in partition.resources]
            for label, left in zip(hosts["label"][slots].tolist(), self._state.room[slots].tolist(), strict=True):
                held.append(Host(index, label, dict(zip(names, left, strict=False))))
        return held

    def _pause(self, job: Job) -> None:
        run = self._running.get(self._number.get(job.id, -1))
        if run is None or run.job.restart is None or run.start >= self.cluster.now:
            raise WrongAction("each job in pause to be running, to have run for a tick, and to have a restart", job)
        self.cluster.pause(self._number[job.id])
        self._paused[job.id] = self._running.pop(self._number[job.id])

    def _launch(self, start: Start) -> None:
        if not isinstance(start.job, Job) or not (start.job.id in self._waiting or start.job.id in self._paused):
            raise WrongAction("each job in start to be one of view.waiting or view.paused, and listed once", start.job)
        job = self._waiting.get(start.job.id) or self._paused[start.job.id].job
        number = self._number[start.job.id]
        record = self._state.jobs[number]
        if job.id in self._paused and (start[1:] != (None, None, None) or record["end"] == self.cluster.now):
            raise WrongAction("a paused job to resume in a later tick, with no partition, level or hosts", start)
        if start.partition is not None and start.partition not in job.partitions:
            raise WrongAction(f'the partition of job "{job.id}" to be one of {job.partitions}', start.partition)
        for usual in self._state.options[record["first_option"] : record["stop_option"]].tolist():
            partition = int(self.cluster.modes.partition[usual])
            if start.partition not in (None, partition):
                continue
            if start.hosts is not None:
                self._pin(job, partition, start.hosts)
            for mode in [usual] if start.level is None else self._at_level(number, partition, start.level):
                if self.cluster.call(engine.start_if_launched, number, mode, 0) < batch.NEVER:
                    self.cluster.call(engine.launch, number, mode)
                    self._waiting.pop(job.id, None)
                    self._paused.pop(job.id, None)
                    self._note_run(job)
                    return
        raise WrongAction("only jobs that fit the free nodes, their hosts and the power cap", job)

    def _at_level(self, number: int, partition: int, level: object) -> list[int]:
        """The job's mode there, if the cap allows it."""
        level = whole_number(level, "level", 0, len(self._bare.partitions[partition].levels) - 1)
        modes = self.cluster.modes
        index = self.cluster.order[number]
        choices = range(modes.first[index], modes.first[index + 1])
        return [mode for mode in choices if (modes.partition[mode], modes.level[mode]) == (partition, level)]

    def _pin(self, job: Job, partition: int, labels: object) -> None:
        pool = self._state.nodes.pools[partition]
        record = self._state.jobs[self._number[job.id]]
        known = self._state.hosts["label"][pool["first_host"] : pool["stop_host"]]
        slots = np.flatnonzero(np.isin(known, list(labels) if isinstance(labels, Iterable) else []))
        if job.needs is None or len(slots) != job.nodes:
            raise WrongAction(f'hosts only for a job with needs, and a label for each node of job "{job.id}"', labels)
        self._state.slots[record["first_slot"] : record["first_slot"] + job.nodes] = pool["first_host"] + slots
        record["pinned"] = 1

    def _note_run(self, job: Job) -> None:
        record = self._state.jobs[self._number[job.id]]
        slots = self._state.slots[record["first_slot"] : record["first_slot"] + job.nodes * record["shares"]]
        partition = int(self.cluster.modes.partition[record["mode"]])
        hosts = tuple(self._state.hosts["label"][slots].tolist())
        self._running[self._number[job.id]] = Run(
            job, partition, int(record["start"]), int(record["expected_end"]), hosts
        )
