"""Our online method for `batch`: it plans the waiting jobs afresh at each event, against the bound's prices.

Every half hour it takes some steps on the dual of the bound, for the jobs that wait and for those that it expects,
which are the last days' arrivals over again. That prices the nodes in each coming slot. At each event it gives each
waiting job in turn the cheapest slot that has room and is within its slack, and launches those whose slot is now.
"""

import math
import os
from collections import defaultdict, deque
from itertools import islice

import numpy as np

from wattbound.core.methods import play
from wattbound.core.schema import Floats
from wattbound.heuristics.batch import planning
from wattbound.heuristics.batch.forecast import day_ticks
from wattbound.heuristics.batch.planning import DUE, JOB, LENGTH, PARTITION, RELEASE, WEIGHT
from wattbound.heuristics.batch.simulator import Action, Job, Simulator, Start, View
from wattbound.problems import batch

P = lambda n, d: float(os.environ.get(n, d))

_SLOTS_A_DAY, _DAYS_AHEAD, _DAYS_REMEMBERED = 96, 2, int(P("DR", 2))
_SLOTS_PER_PRICING, _STEPS, _PACE, _SOFTNESS = 2, int(P("STEPS", 10)), P("PACE", 0.03), P("SOFT", 0.03)
# As shares of the mean tariff: what a day's delay must save, and what starting now may lose.
_HASTE, _EAGERNESS = P("HASTE", 0.05), P("EAGER", 0.01)
# A job aims to start within this share of its slack, and sooner by this share again if it needs the whole partition.
_SLACK_SHARE, _WIDTH_SHARE = P("SS", 0.9), P("WS", 0.3)
# A job gives way to the others as if its slack were longer by this many times the time for which it fills the cluster.
_GIVING_WAY = P("GW", 5)
_TO, _CAP, _PW, _RL, _PESS, _BK, _RES = 0.15, 1, 1, 0.6, 0.0, 0.0, 1000
_GL = 0
_CL = 1
_SM = 0
_DEPTH, _MOST_EXPECTED = 500, 2000


def planner(instance: batch.Instance, rng: np.random.Generator) -> batch.Solution:
    return play(Simulator(instance), Planner())


class Planner:
    def __init__(self) -> None:
        self._rows: dict[str, Floats] = {}
        self._lengths: dict[str, float] = {}
        self._arrivals: deque[Floats] = deque(maxlen=_MOST_EXPECTED)
        # By the size class of a request: the node-ticks that were asked for, and those that were used.
        self._asked, self._used = defaultdict[int, float](float), defaultdict[int, float](float)
        self._priced_at, self._scarcity = -batch.NEVER, np.zeros((0, 0))

    def __call__(self, view: View) -> Action:
        cluster, now = view.cluster, view.now
        slot = math.ceil(day_ticks(cluster) / _SLOTS_A_DAY)
        slots = _DAYS_AHEAD * math.ceil(day_ticks(cluster) / slot)
        for run in view.ended:
            self._asked[run.job.requested.bit_length()] += run.job.nodes * run.job.requested
            self._used[run.job.requested.bit_length()] += run.job.nodes * (now - run.start)
        for job in reversed(view.waiting):
            if job.id in self._rows:
                break
            self._rows[job.id] = self._demands(job, cluster)
            if job.submit:
                self._arrivals.append(self._rows[job.id][0])
        timeouts = [self._timeout(partition) for partition in cluster.partitions]
        if not view.waiting:
            return Action(timeout=timeouts)
        waiting = list(islice(view.waiting, _DEPTH))
        rows = [self._rows[job.id] for job in waiting]
        demands = np.concatenate(rows)
        demands[:, JOB] = np.repeat(np.arange(len(rows)), [len(own) for own in rows])
        sizes = np.array([partition.nodes for partition in cluster.partitions], float)
        demands[:, RELEASE], demands[:, DUE], demands[:, LENGTH] = (
            0,
            (demands[:, DUE] - now) / slot,
            demands[:, LENGTH] / slot,
        )
        demands[:, planning.LONGEST] /= slot
        backlog = (
            float((demands[:, LENGTH] * demands[:, planning.NODES]) @ demands[:, WEIGHT]) / sizes.sum() / _SLOTS_A_DAY
        )
        outlook = self._outlook(view, demands, sizes, slot, slots)
        demands[:, DUE] -= _SM * backlog * _SLOTS_A_DAY
        turn = (
            np.maximum(demands[:, DUE], _CL * demands[:, DUE])
            + _GIVING_WAY * demands[:, LENGTH] * demands[:, planning.NODES] / sizes.sum()
            + _GL * demands[:, LENGTH]
        )
        demands = demands[np.argsort(turn[np.searchsorted(demands[:, JOB], demands[:, JOB])], kind="stable")]
        free = np.array([*view.free, view.spare_watts], float)
        chosen = demands[
            planning.plan(outlook, demands, free, (_HASTE + _BK * backlog**2) / _SLOTS_A_DAY, _EAGERNESS, int(_RES))
        ]
        starts = [Start(waiting[job], partition) for job, partition in chosen[:, [JOB, PARTITION]].astype(int).tolist()]
        for start in starts:
            self._lengths[start.job.id] = self._rows.pop(start.job.id)[0, LENGTH]
        return Action(starts, timeout=timeouts, wake=(now // slot + 1) * slot)

    def _length(self, job: Job) -> float:
        """Its request, times the share of like requests that was used."""
        size = job.requested.bit_length()
        return (
            job.requested
            * (self._used[size] + 0.7 * job.nodes * job.requested)
            / (self._asked[size] + job.nodes * job.requested)
        )

    def _demands(self, job: Job, cluster: batch.Instance) -> Floats:
        """Here the times are still in ticks."""
        rows, typical = [], max(level.watts for level in cluster.partitions[0].levels) or 1
        for index, watts in zip(job.partitions, job.watts, strict=True):
            own = cluster.partitions[index]
            due = job.submit + job.slack * _SLACK_SHARE * (1 - _WIDTH_SHARE * job.nodes / own.nodes) - own.boot.ticks
            draw = (watts / job.nodes - own.off_watts) / typical
            rows.append(
                (
                    0,
                    index,
                    job.nodes,
                    round(watts, 3) + 1e-3,
                    draw,
                    self._length(job),
                    job.submit,
                    due,
                    self._length(job) + _PESS * (job.requested - self._length(job)),
                    1 / len(job.partitions),
                )
            )
        return np.array(rows, float)

    def _timeout(self, partition: batch.Partition) -> float:
        saved = partition.idle_watts - partition.off_watts
        switching = sum(
            change.ticks * (change.watts - partition.off_watts) for change in (partition.boot, partition.shutdown)
        )
        patient = not self._arrivals or self._arrivals[-1][DUE] >= self._arrivals[-1][RELEASE]
        return (_TO if patient else 2) * switching / saved if saved else math.inf

    def _outlook(self, view: View, demands: Floats, sizes: Floats, slot: int, slots: int) -> planning.Outlook:
        now, day = view.now, day_ticks(view.cluster)
        steps = np.append(view.tariff_ticks - now, day)
        sums = np.interp(
            np.arange(slots // _DAYS_AHEAD + 1) * slot,
            steps,
            np.append(0, np.cumsum(view.tariff_values * np.diff(steps))),
        )
        tariff = np.tile(np.diff(sums) / (sums[-1] or 1) * (len(sums) - 1), _DAYS_AHEAD)
        running = np.zeros((len(view.running), WEIGHT + 1))
        facts = [
            (
                run.partition,
                run.job.nodes,
                run.job.watts[run.job.partitions.index(run.partition)],
                run.start + self._lengths.get(run.job.id, run.job.requested),
                run.expected_end,
            )
            for run in view.running
        ]
        facts = np.array(facts, float).reshape(-1, 5)
        running[:, [PARTITION, planning.NODES, planning.WATTS]] = facts[:, :3]
        running[:, LENGTH] = np.maximum(np.maximum(facts[:, 3] - now, _RL * (facts[:, 4] - now)) / slot, 0.5)
        cap = view.cluster.power_cap_watts
        room = planning.room_left(np.append(sizes, np.inf if cap is None else cap + 1e-3), running, slots)
        passed = min((now - self._priced_at) // slot, slots)
        scarcity = np.zeros((len(sizes), slots))
        if passed < slots:
            scarcity[:, : slots - passed] = self._scarcity[:, passed:]
        outlook = planning.Outlook(tariff, room, scarcity)
        if passed >= _SLOTS_PER_PRICING:
            planning.ascend(
                outlook._replace(room=room * _CAP),
                np.concatenate([demands, self._expected(now, day, slot, slots)]),
                sizes,
                _HASTE / _SLOTS_A_DAY,
                _STEPS,
                _PACE,
                _SOFTNESS,
            )
            self._priced_at, self._scarcity = now, scarcity
        return outlook

    def _expected(self, now: int, day: int, slot: int, slots: int) -> Floats:
        """The arrivals of the last days, at the same time of the coming day."""
        past = np.array(self._arrivals).reshape(-1, WEIGHT + 1)
        past = past[past[:, RELEASE] > now - _DAYS_REMEMBERED * day]
        ahead = (past[:, RELEASE] - now) % day
        past[:, DUE], past[:, LENGTH] = (ahead + past[:, DUE] - past[:, RELEASE]) / slot, past[:, LENGTH] / slot
        past[:, WEIGHT] = _PW / np.clip((now + ahead) // day, 1, _DAYS_REMEMBERED)
        past[:, RELEASE] = ahead / slot
        return past
