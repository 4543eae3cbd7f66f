"""A schedule with pauses or shared nodes, as tasks that a board can move.

A job that has its nodes to itself is one task or, if it pauses, one for each stint. Where jobs share a node, the node's
hold is a task that cannot move, and so is what each of them adds to it.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Flags, Ints, derived
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.profile import Profile, add_all
from wattbound.formulations.batch.search.tasks import Tasks, joined, kinds_of
from wattbound.problems import batch
from wattbound.problems.batch.modes import last_ends
from wattbound.problems.batch.schedules import plan_of


class _Holds(NamedTuple):
    """A tenancy is a stint on a label, and a hold is a chain of tenancies that overlap. All three are by tenancy."""

    stint: Ints
    entry: Ints
    hold: Ints


class Layout:
    """The schedule's jobs must be in modes of `mode_table`. Those that are `tenants` never count as being alone.

    Attributes:
        mode: By job, its mode in `mode_table`.
        is_alone: By job, whether it has its nodes to itself.
        schedule: The same, with a new label wherever nothing ties a hold to its old one.
        tasks, plan: First the unbroken jobs that are alone, then the stints of the others that are, and then the rest.
        fixed_lateness: That of the jobs which are not alone.
    """

    def __init__(self, instance: batch.Instance, schedule: batch.Schedule, tenants: Flags | None = None) -> None:
        self._instance = instance
        self.mode = plan_of(instance, schedule).mode
        jobs = batch.job_table(instance)
        kinds = kinds_of(instance)
        holds = _holds(schedule)
        self.is_alone = ~keeps_its_hosts(instance) if tenants is None else ~(keeps_its_hosts(instance) | tenants)
        self.is_alone[schedule.job[holds.stint[np.bincount(holds.hold)[holds.hold] > 1]]] = False
        is_paused = np.bincount(schedule.job) > 1
        is_anchored = ~self.is_alone & (is_paused | (jobs.nodes > 1) | keeps_its_hosts(instance))
        self.schedule = _relabelled(schedule, holds, self.is_alone, is_anchored)

        self._unbroken = np.flatnonzero(self.is_alone & ~is_paused)
        first = kinds.alone.first[self._unbroken]
        unbroken, self._table_mode = kinds.alone.only(first, kinds.alone.first[self._unbroken + 1])
        self._stints = np.flatnonzero((self.is_alone & is_paused)[schedule.job])
        shared = np.flatnonzero(~self.is_alone[schedule.job])
        extras = kinds.extra.fixed(self.mode[schedule.job[shared]], schedule.begin[shared], schedule.end[shared])
        nodes = self._held_nodes(holds)
        self.tasks = joined(unbroken, self._stint_tasks(), nodes, extras)
        mode = self.tasks.first[:-1].copy()
        mode[: len(first)] += self.mode[self._unbroken] - first
        starts = (
            schedule.start[self._unbroken],
            schedule.begin[self._stints],
            nodes.modes["due"],
            schedule.begin[shared],
        )
        self.plan = batch.Plan(mode, np.concatenate(starts))
        self.fixed_lateness = int((schedule.finish - jobs.deadline).clip(0)[~self.is_alone].sum())

    def with_plan(self, plan: batch.Plan) -> batch.Schedule:
        table = batch.mode_table(self._instance)
        old = self.schedule
        count = len(self._unbroken)
        mode = self.mode.copy()
        mode[self._unbroken] = self._table_mode[plan.mode[:count]]
        moved = np.append(np.searchsorted(old.job, self._unbroken), self._stints)
        begin, end = old.begin.copy(), old.end.copy()
        begin[moved] = plan.start[: len(moved)]
        end[moved] = self.tasks.ends(plan)[: len(moved)]
        return old._replace(partition=table.partition[mode], level=table.level[mode], begin=begin, end=end)

    def profile(self, landscape: Landscape, more_runs: int = 0) -> tuple[Profile, float]:
        """A profile that holds all the tasks and has room for so many more, and their cost."""
        profile = landscape.empty_profile(self.tasks, runs=len(self.plan.mode) + more_runs)
        return profile, add_all(profile, *self.plan, 1)

    def _stint_tasks(self) -> Tasks:
        """Two stints may each use half of the pause between them, but must leave a tick."""
        instance = self._instance
        schedule = self.schedule
        stints = self._stints
        job = schedule.job[stints]
        begin = schedule.begin[stints]
        end = schedule.end[stints]
        jobs = batch.job_table(instance)
        alone = kinds_of(instance).alone
        tasks = alone.fixed(self.mode[job], begin, end)
        is_first = np.diff(job, prepend=-1) > 0
        is_last = np.roll(is_first, -1)
        leeway = (np.roll(begin, -1) - end - 1) // 2
        modes = tasks.modes
        modes["earliest"] = np.where(is_first, alone.modes["earliest"][self.mode[job]], begin - np.roll(leeway, 1))
        latest = np.where(is_last, last_ends(instance, np.inf)[job] - modes["ticks"], begin + leeway)
        modes["latest"] = np.where(is_first & jobs.started[job], begin, latest)
        modes["due"] = np.where(is_last, jobs.deadline[job] - modes["ticks"], modes["latest"])
        return tasks

    def _held_nodes(self, holds: _Holds) -> Tasks:
        schedule = self.schedule
        is_shared = ~self.is_alone[schedule.job[holds.stint]]
        stint = holds.stint[is_shared]
        firsts = np.flatnonzero(np.diff(holds.hold[is_shared], prepend=-1))
        end = np.maximum.reduceat(schedule.end[stint], firsts)
        return kinds_of(self._instance).node.fixed(
            self.mode[schedule.job[stint[firsts]]], schedule.begin[stint[firsts]], end
        )


@derived
def keeps_its_hosts(instance: batch.Instance) -> Flags:
    return np.array([bool(job.started and job.needs and job.recorded_hosts) for job in instance.jobs])


def _holds(schedule: batch.Schedule) -> _Holds:
    """In order of hold and time."""
    stint, entry = schedule.tenancies()
    _, label = np.unique(schedule.host, return_inverse=True)
    line = (label * (schedule.partition.max() + 1) + schedule.partition[schedule.host_job])[entry]
    # Ranks stand in for ticks, so that each line can have a range of numbers to itself.
    ticks, rank = np.unique([schedule.begin[stint], schedule.end[stint]], return_inverse=True)
    begin, end = rank.reshape(2, -1) + line * len(ticks)
    order = np.argsort(begin, kind="stable")
    held_until = np.append(-1, np.maximum.accumulate(end[order]))[:-1]
    return _Holds(stint[order], entry[order], np.cumsum(begin[order] >= held_until) - 1)


def _relabelled(schedule: batch.Schedule, holds: _Holds, is_alone: Flags, is_anchored: Flags) -> batch.Schedule:
    """A hold keeps its label if one of its jobs `is_anchored`. So tasks can move without meeting on a label."""
    job = schedule.host_job[holds.entry]
    is_kept = np.isin(holds.hold, holds.hold[is_anchored[job]])
    first_free = schedule.host[holds.entry[is_kept]].max(initial=-1) + 1
    _, fresh = np.unique(np.where(is_alone[job], holds.entry, -1 - holds.hold), return_inverse=True)
    host = schedule.host.copy()
    host[holds.entry[~is_kept]] = first_free + fresh[~is_kept]
    return schedule._replace(host=host)
