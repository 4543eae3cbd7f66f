"""Our online method for `batch`: it plans the waiting jobs afresh at each event, against the bound's prices.

Every half hour it takes some steps on the dual of the bound, for the jobs that wait and for those that it expects,
which are the last days' arrivals over again. That prices the nodes in each coming slot. At each event it gives each
waiting job in turn the cheapest slot that has room and is within its slack, and launches those whose slot is now.
"""

import math
from collections import defaultdict, deque

import numpy as np

from wattbound.core.methods import play
from wattbound.core.schema import Floats
from wattbound.heuristics.batch import planning
from wattbound.heuristics.batch.forecast import day_ticks
from wattbound.heuristics.batch.planning import BOOKED, DUE, JOB, LENGTH, NODES, PARTITION, RELEASE, WEIGHT
from wattbound.heuristics.batch.simulator import Action, Job, Simulator, Start, View
from wattbound.problems import batch

# All these constants were chosen on weeks in the first 55% of four logs.
_SLOTS_A_DAY, _DAYS_AHEAD, _DAYS_REMEMBERED, _SLOTS_PER_PRICING = 96, 2, 2, 2
# As shares of the mean tariff: what a day's delay must save; what it must save besides, times the square of the days of
# work that are waiting; and what starting now may lose.
_HASTE, _BACKLOG_HASTE, _EAGERNESS = 0.012, 1.7, 0.013
# A job aims to start within this share of its slack.
_SLACK_SHARE = 0.97
# A job gives way to the others as if its slack were longer by so many times the time for which it fills the cluster.
_GIVING_WAY = 2.8
# Before any like job has ended, a job is expected to use this share of its request. Room is booked for the expected
# length, and this share of the rest. A running job is expected to use at least this share of what it has left.
_FIRST_GUESS, _CAUTION, _LEAST_REMAINDER = 0.7, 0.4, 0.4
# Only so many jobs get room reserved, as the lengths are too uncertain for more; and only so many are looked at.
_RESERVATIONS, _DEPTH, _MOST_EXPECTED = 3, 500, 2000
# Idle nodes shut down after this share of the break-even time, if slack hides a boot, and else after the second.
_PATIENT_TIMEOUT, _HURRIED_TIMEOUT = 0.15, 2
# Watts are whole milliwatts. This much is added to what is free, so that a sum of them in floating point still fits.
_ROUNDING_WATTS = 1e-4


def planner(instance: batch.Instance, rng: np.random.Generator) -> batch.Solution:
    return play(Simulator(instance), Planner())


class Planner:
    """A policy like any other: it sees only its view."""

    def __init__(self) -> None:
        self._demands: dict[str, Floats] = {}
        self._running: dict[str, Floats] = {}
        self._arrivals: deque[Floats] = deque(maxlen=_MOST_EXPECTED)
        # By the size class of a request: the node-ticks that were asked for, and those that were used.
        self._asked, self._used = defaultdict[int, float](float), defaultdict[int, float](float)
        self._priced_at, self._scarcity = -batch.NEVER, np.zeros((0, 0))

    def __call__(self, view: View) -> Action:
        self._learn(view)
        timeouts = [self._timeout(partition) for partition in view.cluster.partitions]
        if not (waiting := view.waiting[:_DEPTH]):
            return Action(timeout=timeouts)
        slot, sizes = _slot_ticks(view.cluster), np.array([own.nodes for own in view.cluster.partitions], float)
        rows = [self._demands[job.id] for job in waiting]
        demands = np.concatenate(rows)
        demands[:, JOB], demands[:, RELEASE] = np.repeat(np.arange(len(rows)), [len(own) for own in rows]), view.now
        demands = _in_slots(demands, view.now, slot)
        fills = demands[:, LENGTH] * demands[:, NODES] / sizes.sum()
        haste = _HASTE + _BACKLOG_HASTE * float(fills @ demands[:, WEIGHT] / _SLOTS_A_DAY) ** 2
        turn = (demands[:, DUE].clip(0) + _GIVING_WAY * fills)[np.searchsorted(demands[:, JOB], demands[:, JOB])]
        outlook, demands = self._outlook(view, demands, sizes), demands[np.argsort(turn, kind="stable")]
        free = np.array([*view.free, view.spare_watts + _ROUNDING_WATTS], float)
        chosen = demands[planning.plan(outlook, demands, free, haste / _SLOTS_A_DAY, _EAGERNESS, _RESERVATIONS)]
        starts = [Start(waiting[job], partition) for job, partition in chosen[:, [JOB, PARTITION]].astype(int).tolist()]
        # While nodes or jobs are all taken, nothing can change before the next event.
        can_wait = len(starts) < len(waiting) and sum(view.free) > sum(start.job.nodes for start in starts)
        return Action(starts, timeout=timeouts, wake=(view.now // slot + 1) * slot if can_wait else None)

    def _learn(self, view: View) -> None:
        for run in view.ended:
            self._asked[run.job.requested.bit_length()] += run.job.nodes * run.job.requested
            self._used[run.job.requested.bit_length()] += run.job.nodes * (view.now - run.start)
            self._running.pop(run.job.id, None)
            self._demands.pop(run.job.id, None)
        for job in view.arrived:
            self._demands[job.id] = self._demands_of(job, view.cluster)
            if job.submit:
                self._arrivals.append(self._demands[job.id][0])

    def _demands_of(self, job: Job, cluster: batch.Instance) -> Floats:
        """Here the times are still in ticks."""
        size, asked = job.requested.bit_length(), job.nodes * job.requested
        length = job.requested * (self._used[size] + _FIRST_GUESS * asked) / (self._asked[size] + asked)
        rows, typical = [], max(level.watts for level in cluster.partitions[0].levels) or 1
        for index, watts in zip(job.partitions, job.watts, strict=True):
            own, booked = cluster.partitions[index], length + _CAUTION * (job.requested - length)
            due, draw = (
                job.submit + _SLACK_SHARE * job.slack - own.boot.ticks,
                (watts / job.nodes - own.off_watts) / typical,
            )
            rows.append((0, index, job.nodes, watts, draw, length, booked, job.submit, due, 1 / len(job.partitions)))
        return np.array(rows, float)

    def _timeout(self, partition: batch.Partition) -> float:
        saved = partition.idle_watts - partition.off_watts
        switching = sum(
            change.ticks * (change.watts - partition.off_watts) for change in (partition.boot, partition.shutdown)
        )
        patient = not self._arrivals or self._arrivals[-1][DUE] >= self._arrivals[-1][RELEASE]
        return (_PATIENT_TIMEOUT if patient else _HURRIED_TIMEOUT) * switching / saved if saved else math.inf

    def _outlook(self, view: View, demands: Floats, sizes: Floats) -> planning.Outlook:
        now, day, slot, cap = view.now, day_ticks(view.cluster), _slot_ticks(view.cluster), view.cluster.power_cap_watts
        steps, daily = np.append(view.tariff_ticks - now, day), math.ceil(day / slot)
        sums = np.interp(
            np.arange(daily + 1) * slot, steps, np.append(0, np.cumsum(view.tariff_values * np.diff(steps)))
        )
        tariff = np.tile(np.diff(sums) / (sums[-1] or 1) * daily, _DAYS_AHEAD)
        limits = np.append(sizes, np.inf if cap is None else cap + _ROUNDING_WATTS)
        room = planning.room_left(limits, self._remainders(view, slot), len(tariff))
        passed, scarcity = min((now - self._priced_at) // slot, len(tariff)), np.zeros((len(sizes), len(tariff)))
        if passed < len(tariff):
            scarcity[:, : len(tariff) - passed] = self._scarcity[:, passed:]
        outlook = planning.Outlook(tariff, room, scarcity)
        if passed >= _SLOTS_PER_PRICING:
            planning.ascend(
                outlook, np.concatenate([demands, self._expected(now, day, slot)]), sizes, _HASTE / _SLOTS_A_DAY
            )
            self._priced_at, self._scarcity = now, scarcity
        return outlook

    def _remainders(self, view: View, slot: int) -> Floats:
        """The running jobs, each with the slots that it is expected to go on for."""
        for run in view.running:
            if run.job.id not in self._running:
                row = self._demands[run.job.id][run.job.partitions.index(run.partition)].copy()
                row[LENGTH], row[DUE] = run.start + row[LENGTH], run.expected_end
                self._running[run.job.id] = row
        rows = np.array(list(self._running.values())).reshape(-1, WEIGHT + 1)
        left = np.maximum(rows[:, LENGTH] - view.now, _LEAST_REMAINDER * (rows[:, DUE] - view.now))
        rows[:, LENGTH] = np.maximum(left / slot, 0.5)
        return rows

    def _expected(self, now: int, day: int, slot: int) -> Floats:
        """The arrivals of the last days, at the same time of the coming day."""
        while self._arrivals and self._arrivals[0][RELEASE] <= now - _DAYS_REMEMBERED * day:
            self._arrivals.popleft()
        past = np.array(self._arrivals).reshape(-1, WEIGHT + 1)
        past[:, [RELEASE, DUE]] += (now + (past[:, RELEASE] - now) % day - past[:, RELEASE])[:, None]
        past[:, WEIGHT] = 1 / np.clip(past[:, RELEASE] // day, 1, _DAYS_REMEMBERED)
        return _in_slots(past, now, slot)


def _slot_ticks(cluster: batch.Instance) -> int:
    return math.ceil(day_ticks(cluster) / _SLOTS_A_DAY)


def _in_slots(demands: Floats, now: int, slot: int) -> Floats:
    demands[:, [RELEASE, DUE]] -= now
    demands[:, [RELEASE, DUE, LENGTH, BOOKED]] /= slot
    return demands
