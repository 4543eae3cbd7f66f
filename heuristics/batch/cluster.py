"""One simulated cluster: the engine's state for an instance, and the solution that it leaves."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

import numpy as np

from wattbound.core.errors import InputError, Stuck, some
from wattbound.core.interpreting import call_without_compiling
from wattbound.core.schema import Ints, Records, column
from wattbound.heuristics.batch import engine
from wattbound.heuristics.batch import state as records
from wattbound.heuristics.batch.hosts import new_hosts
from wattbound.heuristics.batch.nodes import switch
from wattbound.heuristics.batch.state import IDLE, NONE, Nodes, State
from wattbound.problems import batch
from wattbound.problems.batch.modes import allowed_modes, idle_milliwatts, slowed
from wattbound.problems.batch.rules import over_the_cap
from wattbound.problems.batch.tables import cap_steps, offer_tables

T = TypeVar("T")
Placer = Literal["first", "best", "spread"]
_PLACERS = {"first": records.FIRST_FIT, "best": records.BEST_FIT, "spread": records.SPREAD}
# At one tick, each node can time out, boot, shut down and boot again.
_SWITCHES_PER_NODE = 4
_SPARE_SWITCHES = 2**16
_BILLION = 10**9
# Between calls of a compiled loop, Ctrl-C is heard.
_MOST_EVENTS_PER_CALL = 20_000
# Compiling the simulator takes longer than to run so many jobs in plain Python.
FEW_JOBS = 300


def call_kernel(instance: batch.Instance, kernel: Callable[..., T], *arguments: Any) -> T:
    return call_without_compiling(kernel, *arguments) if len(instance.jobs) <= FEW_JOBS else kernel(*arguments)


class Cluster:
    """Jobs are numbered in order of `release`, and `order` gives their places in the instance.

    The state's modes are `allowed_modes`. A job's options are the fastest of them in each partition, or those at the
    given `level`. Jobs go to their `recorded_hosts` if they have started, or if the cluster is to `replay` a log.
    """

    def __init__(
        self,
        instance: batch.Instance,
        release: Ints,
        *,
        place: Placer = "first",
        replay: bool = False,
        level: Ints | None = None,
    ) -> None:
        require_room_under_the_cap(instance)
        self.instance = instance
        self.modes = allowed_modes(instance)
        goes_first = _were_running(instance)
        is_pinned = np.array([job.started and job.recorded_hosts is not None for job in instance.jobs], bool)
        self.order = np.lexsort((~is_pinned, ~goes_first, release))
        jobs, options = self._jobs(release, goes_first, self._wanted_modes(level, replay))
        nodes = _nodes(instance)
        hosts, room, slots = new_hosts(instance, self.order, jobs, nodes.pools, replay)
        most_running = len(jobs) if len(hosts) else min(len(jobs), nodes.rings.shape[1])
        by_end, by_expected_end = np.zeros((2, max(most_running, 1)), np.int64)
        modes, needs = self._modes()
        jobs["shape"] = self._shapes(jobs, needs)
        caps = np.column_stack(cap_steps(instance))
        self.state = State(nodes, jobs, modes, hosts, options, needs, room, slots, by_end, by_expected_end, caps)
        self.clock["unplaced"] = len(jobs)
        self.clock["placer"] = _PLACERS[place]
        self.switches: list[Ints] = []
        # Rows of (job, begin, end) for the stints that ended in a pause.
        self.stints: list[tuple[int, int, int]] = []
        self.call(engine.advance, 0)

    @property
    def clock(self) -> Records:
        return self.state.nodes.clock[0]

    @property
    def now(self) -> int:
        return int(self.clock["now"])

    def call(self, kernel: Callable[..., T], *arguments: Any) -> T:
        """A kernel that takes the state first."""
        return call_kernel(self.instance, kernel, self.state, *arguments)

    def run(self, loop: Callable[..., bool], *arguments: Any) -> None:
        """To the end, with a kernel that handles some events, such as `queues.run_events`."""
        events = 1
        while self.call(loop, *arguments, events, _SPARE_SWITCHES):
            self.drain()
            events = min(2 * events, _MOST_EVENTS_PER_CALL)
        self.run_out()

    def next_event(self) -> int:
        return int(self.call(engine.next_event))

    def switch(self, partition: int, count: int) -> None:
        call_kernel(self.instance, switch, self.state.nodes, partition, count)

    def set_timeout(self, ticks: int | None) -> None:
        """With None, every node boots now, and stays on."""
        for index, partition in enumerate(self.instance.partitions) if ticks is None else ():
            self.switch(index, partition.nodes)
        self.state.nodes.pools["timeout"] = batch.NEVER if ticks is None else ticks

    def advance(self, tick: int) -> None:
        if self.clock["switches"] > _SPARE_SWITCHES:
            self.drain()
        self.call(engine.advance, tick)

    def pause(self, job: int) -> None:
        self.stints.append((job, int(self.state.jobs["start"][job]), self.now))
        self.call(engine.pause, job)

    def drain(self) -> None:
        """Make room in the engine's log of switches."""
        self.switches.append(self.state.nodes.switches[: self.clock["switches"]].copy())
        self.clock["switches"] = 0

    def run_out(self) -> None:
        """Once every job is launched, let the time-outs run on until the horizon."""
        if self.clock["unplaced"]:
            left = self.order[np.isin(self.state.jobs["phase"], (records.WAITING, records.PAUSED))]
            names = some([self.instance.jobs[index].id for index in left])
            raise Stuck(f"{names} would wait for ever, as by its request it fits neither its hosts nor the power cap.")
        while self.now < self.instance.horizon:
            self.advance(min(self.next_event(), self.instance.horizon))

    def schedule(self) -> batch.Schedule:
        """Of the jobs that have been launched."""
        jobs = self.state.jobs[np.argsort(self.order)]
        launched = np.flatnonzero(jobs["mode"] != NONE)
        running = launched[jobs["phase"][launched] != records.PAUSED]
        paused, since, until = np.array(self.stints, np.int64).reshape(-1, 3).T
        job = np.append(self.order[paused], running)
        in_order = np.argsort(job, kind="stable")
        begin = np.append(since, jobs["start"][running])
        end = np.append(until, jobs["end"][running])
        host_job = np.repeat(launched, (jobs["shares"] * jobs["nodes"])[launched])
        slot = jobs["first_slot"][host_job] + np.arange(len(host_job)) - np.searchsorted(host_job, host_job)
        labels = self.state.hosts["label"][self.state.slots[slot]]
        partition = self.modes.partition[jobs["mode"]]
        level = self.modes.level[jobs["mode"]]
        return batch.Schedule(partition, level, job[in_order], begin[in_order], end[in_order], host_job, labels)

    def solution(self) -> batch.Solution:
        schedule = self.schedule()
        jobs = batch.job_table(self.instance)
        for index in np.flatnonzero(jobs.started & (schedule.start != jobs.submit))[:1]:
            raise Stuck(f'job "{self.instance.jobs[index].id}" is marked as started, but found no room at its submit.')
        for fault in over_the_cap(self.instance, schedule) if self.instance.power_caps else ():
            raise Stuck(f"a job that outran its request broke the cap: {fault}. Raise the requests.")
        self.drain()
        return batch.assemble(self.instance, schedule, np.concatenate(self.switches))

    def _wanted_modes(self, level: Ints | None, replay: bool) -> Ints:
        """In a replay, a job stays in its recorded partition if it has a mode there."""
        modes = self.modes
        is_wanted = np.ones(len(modes.job), bool) if level is None else modes.level == level[modes.partition]
        if replay:
            number_of: dict[str | None, int] = {one.name: index for index, one in enumerate(self.instance.partitions)}
            home = np.array([number_of.get(job.recorded_partition, NONE) for job in self.instance.jobs], np.int64)
            is_at_home = is_wanted & (modes.partition == home[modes.job])
            is_wanted &= is_at_home | ~np.isin(modes.job, modes.job[is_at_home])
        return np.flatnonzero(is_wanted)

    def _jobs(self, release: Ints, goes_first: Ints, wanted: Ints) -> tuple[Records, Ints]:
        table, modes = batch.job_table(self.instance), self.modes
        jobs = np.zeros(len(release), records.JOB)
        jobs["release"] = release
        jobs["due"] = jobs["turn"] = table.submit + column(self.instance.jobs, "slack")
        for name in ("nodes", "requested", "restart", "shares"):
            jobs[name] = getattr(table, name)
        jobs["goes_first"] = goes_first
        jobs["mode"] = NONE
        slots = table.nodes * table.shares
        jobs["first_slot"] = np.cumsum(slots) - slots
        places = modes.job * len(self.instance.partitions) + modes.partition
        options = wanted[np.unique(places[wanted], return_index=True)[1]]
        jobs["first_option"] = np.searchsorted(modes.job[options], np.arange(len(jobs)))
        jobs["stop_option"] = np.searchsorted(modes.job[options], np.arange(len(jobs)), side="right")
        return jobs[self.order], options

    def _shapes(self, jobs: Records, needs: Ints) -> Ints:
        """Only jobs that share nodes and have one mode get one."""
        mode = self.modes.first[self.order]
        asked = [jobs["nodes"], self.modes.partition[mode], self.modes.milliwatts[mode], *needs[mode].T]
        in_order = np.lexsort(asked)
        shapes = np.zeros(len(jobs), np.int64)
        shapes[in_order[1:]] = np.cumsum(np.diff(np.array(asked)[:, in_order]).any(axis=0))
        return np.where((jobs["shares"] > 0) & (np.diff(self.modes.first)[self.order] == 1), shapes, NONE)

    def _modes(self) -> tuple[Records, Ints]:
        table = batch.job_table(self.instance)
        partitions = self.instance.partitions
        modes = np.zeros(len(self.modes.job), records.MODE)
        for name in ("partition", "level", "milliwatts", "ticks"):
            modes[name] = getattr(self.modes, name)
        needs = np.zeros((len(modes), max(len(partition.resources) for partition in partitions)), np.int64)
        for index, (partition, offers) in enumerate(zip(partitions, offer_tables(self.instance), strict=True)):
            for level in range(len(partition.levels)):
                here = np.flatnonzero((self.modes.partition == index) & (self.modes.level == level))
                job = self.modes.job[here]
                modes["estimate"][here] = slowed(partition, level, table.requested[job], table.sensitivity[job])
                needs[here, : len(partition.resources)] = taken = offers.needs[np.searchsorted(offers.job, job)]
                weights = [_BILLION * resource.share / resource.count for resource in partition.resources]
                modes["fullness"][here] = taken @ np.rint(weights).astype(np.int64)
        return modes, needs


def _nodes(instance: batch.Instance) -> Nodes:
    partitions = instance.partitions
    pools = np.zeros(len(partitions), records.POOL)
    pools["size"] = pools["free"] = column(partitions, "nodes")
    pools["off"] = pools["size"] - column(partitions, "initially_on")
    pools["offset"] = np.cumsum(pools["size"]) - pools["size"]
    pools["boot_ticks"] = [partition.boot.ticks for partition in partitions]
    pools["shutdown_ticks"] = [partition.shutdown.ticks for partition in partitions]
    pools["timeout"] = batch.NEVER
    pools["idle_milliwatts"] = idle_milliwatts(instance) * instance.has_cap
    size = int(pools["size"].sum())
    head, held = np.zeros((2, 3, len(pools)), np.int64)
    held[IDLE] = pools["size"] - pools["off"]
    switches = np.empty((2 * _SWITCHES_PER_NODE * size + _SPARE_SWITCHES, 4), np.int64)
    return Nodes(np.zeros(1, records.CLOCK), pools, np.zeros((3, size), np.int64), head, held, switches)


def _were_running(instance: batch.Instance) -> Ints:
    """Those that are marked so, and those that the log shows as running at tick 0."""
    return np.array([job.started or job.recorded_start == job.slack == job.submit == 0 for job in instance.jobs], bool)


def require_room_under_the_cap(instance: batch.Instance) -> None:
    for index in np.flatnonzero(np.diff(batch.mode_table(instance).first) == 0)[:1].tolist():
        raise InputError(
            f'jobs[{index}] ("{instance.jobs[index].id}"): alone, and at its lowest level, it draws more than the '
            "power cap. So no schedule exists. Raise the cap, or remove the job."
        )
