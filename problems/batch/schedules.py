"""Solutions as arrays, and back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wattbound.core.garbage import collector_paused
from wattbound.core.schema import Flags, Ints, column, derived, in_order
from wattbound.core.steps import merged
from wattbound.problems.batch.model import Instance, Run, Solution
from wattbound.problems.batch.modes import Modes, every_mode, find_modes, mode_table
from wattbound.problems.batch.tables import job_ids, job_table


class Schedule(NamedTuple):
    """Where and when the jobs run.

    Attributes:
        partition, level: By job.
        job, begin, end: By stint, which is a stretch of running between pauses. They are in order of job and time.
        host_job, host: One entry for each node of each job that shares nodes, in order of job: the job and the label.
    """

    partition: Ints
    level: Ints
    job: Ints
    begin: Ints
    end: Ints
    host_job: Ints = np.zeros(0, np.int64)
    host: Ints = np.zeros(0, np.int64)

    @property
    def start(self) -> Ints:
        """By job."""
        return self.begin[np.searchsorted(self.job, np.arange(len(self.level)))]

    @property
    def finish(self) -> Ints:
        """By job."""
        return self.end[np.searchsorted(self.job, np.arange(len(self.level)), side="right") - 1]

    def tenancies(self) -> tuple[Ints, Ints]:
        """Each pair of a stint and a label that it runs on: their numbers among the stints and among the hosts."""
        first = np.searchsorted(self.job, self.host_job)
        stop = np.searchsorted(self.job, self.host_job, side="right")
        entry = np.repeat(np.arange(len(first)), stop - first)
        return first[entry] + np.arange(len(entry)) - np.searchsorted(entry, entry), entry


class Holds(NamedTuple):
    """Stretches in which so many `nodes` of one partition are held."""

    begin: Ints
    end: Ints
    nodes: Ints


class Plan(NamedTuple):
    """Each job's mode in `mode_table`, and its start. It has no pauses, and no hosts."""

    mode: Ints
    start: Ints

    def schedule(self, modes: Modes) -> Schedule:
        end = self.start + modes.ticks[self.mode]
        return Schedule(modes.partition[self.mode], modes.level[self.mode], np.arange(len(end)), self.start, end)


class Runs(NamedTuple):
    """A solution's entries for the jobs.

    Attributes:
        ids, partition, level, start: By entry.
        pauses: Rows of an entry's number, and the ticks at which one of its pauses begins and ends.
        hosts: Rows of an entry's number, and one of its labels.
        has_hosts: By entry, whether it has a list of them.
    """

    ids: tuple[str, ...]
    partition: Ints
    level: Ints
    start: Ints
    pauses: Ints
    hosts: Ints
    has_hosts: Flags

    @classmethod
    def of(cls, runs: Sequence[Run]) -> "Runs":
        pauses = [(index, *pause) for index, run in enumerate(runs) for pause in run.pauses]
        hosts = [(index, host) for index, run in enumerate(runs) for host in run.hosts or ()]
        return cls(
            ids=tuple(run.id for run in runs),
            partition=column(runs, "partition"),
            level=column(runs, "level"),
            start=column(runs, "start"),
            pauses=np.array(pauses, np.int64).reshape(-1, 3),
            hosts=np.array(hosts, np.int64).reshape(-1, 2),
            has_hosts=np.array([run.hosts is not None for run in runs], bool),
        )


@derived
def runs_as_listed(solution: Solution) -> Runs:
    return Runs.of(solution.jobs)


def runs_by_job(instance: Instance, solution: Solution) -> Runs:
    """In the order of the instance's jobs, each of which must have one entry."""
    runs = runs_as_listed(solution)
    return runs if runs.ids == job_ids(instance) else Runs.of(in_order(instance.jobs, solution.jobs))


@derived
def switches_of(solution: Solution) -> Ints:
    """The rows are the partitions, ticks, boots and shutdowns of the solution's `power`."""
    return np.array([column(solution.power, name) for name in ("partition", "tick", "boot", "shutdown")])


def held_nodes(instance: Instance, schedule: Schedule, partition: int) -> Holds:
    whole = whole_holds(instance, schedule, partition)
    shared = shared_holds(schedule, partition)
    return Holds(*map(np.append, whole, shared))


def whole_holds(instance: Instance, schedule: Schedule, partition: int) -> Holds:
    """Those of the jobs that take whole nodes."""
    jobs = job_table(instance)
    wanted = ((schedule.partition == partition) & ~jobs.shares)[schedule.job]
    return Holds(schedule.begin[wanted], schedule.end[wanted], jobs.nodes[schedule.job[wanted]])


def shared_holds(schedule: Schedule, partition: int) -> Holds:
    """A label holds one node while any of its jobs runs."""
    stint, entry = schedule.tenancies()
    wanted = schedule.partition[schedule.job[stint]] == partition
    stint, entry = stint[wanted], entry[wanted]
    begin, end, _ = merged(schedule.begin[stint], schedule.end[stint], schedule.host[entry])
    return Holds(begin, end, np.ones_like(begin))


def schedule_of(instance: Instance, solution: Solution) -> Schedule:
    """Each job must be in a partition that it fits, at one of its levels."""
    runs = runs_by_job(instance, solution)
    modes = every_mode(instance)
    paused, since, until = runs.pauses.T
    finish = runs.start + modes.ticks[find_modes(modes, runs.partition, runs.level)]
    np.add.at(finish, paused, until - since + job_table(instance).restart[paused])
    jobs = np.arange(len(runs.ids))
    by_begin = np.argsort(np.append(jobs, paused), kind="stable")
    by_end = np.argsort(np.append(paused, jobs), kind="stable")
    stints = np.append(jobs, paused)[by_begin], np.append(runs.start, until)[by_begin], np.append(since, finish)[by_end]
    return Schedule(runs.partition.copy(), runs.level.copy(), *stints, *runs.hosts.T.copy())


@collector_paused()
def assemble(instance: Instance, schedule: Schedule, switches: Ints) -> Solution:
    """`switches` has rows of (partition, tick, boots, shutdowns), which may repeat a tick."""
    columns = schedule.partition.tolist(), schedule.start.tolist(), schedule.level.tolist()
    runs = [
        {"id": job.id, "partition": partition, "start": start, "level": level}
        for job, partition, start, level in zip(instance.jobs, *columns, strict=True)
    ]
    for job, host in zip(schedule.host_job.tolist(), schedule.host.tolist(), strict=True):
        runs[job].setdefault("hosts", []).append(host)
    for stint in np.flatnonzero(np.diff(schedule.job) == 0).tolist():
        pause = int(schedule.end[stint]), int(schedule.begin[stint + 1])
        runs[schedule.job[stint]].setdefault("pauses", []).append(pause)
    switches = switches[np.lexsort((switches[:, 0], switches[:, 1]))]
    firsts = np.flatnonzero(np.diff(switches[:, :2], axis=0, prepend=-1).any(axis=1))
    summed = np.column_stack([switches[firsts, :2], np.add.reduceat(switches[:, 2:], firsts)])
    power = [
        {"partition": partition, "tick": tick, "boot": boots, "shutdown": shutdowns}
        for partition, tick, boots, shutdowns in summed.tolist()
        if boots or shutdowns
    ]
    return Solution.model_validate({"jobs": runs, "power": power})


def plan_of(instance: Instance, schedule: Schedule) -> Plan:
    """A valid schedule's starts, each with the slowest useful mode in its partition that is as fast as its own."""
    useful, modes = mode_table(instance), every_mode(instance)
    ticks = modes.ticks[find_modes(modes, schedule.partition, schedule.level)]
    serves = np.flatnonzero((useful.partition == schedule.partition[useful.job]) & (useful.ticks <= ticks[useful.job]))
    mode = np.zeros(len(ticks), np.int64)
    np.maximum.at(mode, useful.job[serves], serves)
    return Plan(mode, schedule.start)
