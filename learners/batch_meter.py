"""What a simulated `batch` cluster costs as it runs, so that an episode's rewards add up to the evaluator's figures."""

from collections import defaultdict

import numpy as np

from wattbound.core.schema import Ints
from wattbound.heuristics.batch.cluster import Cluster
from wattbound.heuristics.batch.state import NONE
from wattbound.problems import batch
from wattbound.problems.batch.schedules import shared_holds


class Meter:
    """For each partition, it keeps the watts that count now, and their changes that are known and still to come."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._instance = cluster.instance
        self._deadline = batch.job_table(cluster.instance).deadline[cluster.order]
        self._counted = np.zeros(len(cluster.order), bool)
        self._late = self._logs = 0
        self._shared_cost = 0.0
        self._changes = [defaultdict[int, float](float) for _ in cluster.instance.partitions]
        for index, partition in enumerate(cluster.instance.partitions):
            cold = partition.nodes - partition.initially_on
            self._until_the_horizon(
                index, 0, partition.initially_on * partition.idle_watts + cold * partition.off_watts
            )

    def read(self) -> tuple[float, int]:
        """The objective and the ticks of lateness since the last reading."""
        now, jobs = self._cluster.now, self._cluster.state.jobs
        is_launched = jobs["mode"] != NONE
        self._cluster.drain()
        for log in self._cluster.switches[self._logs :]:
            self._note_switches(log)
        self._logs = len(self._cluster.switches)
        for number in np.flatnonzero(is_launched & ~self._counted).tolist():
            self._note_run(number)
        cost = self._shared_nodes_past_the_horizon(now)
        for changes, tariff in zip(self._changes, batch.resource_table(self._instance).tariffs, strict=True):
            ticks = [tick for tick in changes if tick < now]
            watts = np.array([changes.pop(tick) for tick in ticks])
            cost += float(watts @ tariff.over(np.array(ticks, np.int64), np.full(len(ticks), now)))
            changes[now] += float(watts.sum())
        late_before = self._late
        self._late = int((np.where(is_launched, np.minimum(jobs["end"], now), now) - self._deadline).clip(0).sum())
        return cost * self._instance.scale, self._late - late_before

    def _shared_nodes_past_the_horizon(self, now: int) -> float:
        """What their idle draw has cost since the last reading."""
        horizon = self._instance.horizon
        cost_before = self._shared_cost
        if now > horizon and len(self._cluster.state.hosts):
            schedule = self._cluster.schedule()
            self._shared_cost = 0.0
            for index, tariff in enumerate(batch.resource_table(self._instance).tariffs):
                begin, end, _ = shared_holds(schedule, index)
                price = tariff.over(begin.clip(horizon, now), end.clip(horizon, now)).sum()
                self._shared_cost += self._instance.partitions[index].idle_watts * float(price)
        return self._shared_cost - cost_before

    def _until_the_horizon(self, partition: int, tick: int, watts: float) -> None:
        if tick < self._instance.horizon:
            self._changes[partition][tick] += watts
            self._changes[partition][self._instance.horizon] -= watts

    def _note_switches(self, log: Ints) -> None:
        for index, tick, boots, shutdowns in log.tolist():
            partition = self._instance.partitions[index]
            for count, before, change, after in (
                (boots, partition.off_watts, partition.boot, partition.idle_watts),
                (shutdowns, partition.idle_watts, partition.shutdown, partition.off_watts),
            ):
                if count:
                    self._until_the_horizon(index, tick, count * (change.watts - before))
                    self._until_the_horizon(index, tick + change.ticks, count * (after - change.watts))

    def _note_run(self, number: int) -> None:
        job = self._cluster.state.jobs[number]
        modes = self._cluster.modes
        self._counted[number] = True
        index = int(modes.partition[job["mode"]])
        idle_watts = 0 if job["shares"] else int(job["nodes"]) * self._instance.partitions[index].idle_watts
        for tick, sign in ((int(job["start"]), 1), (int(job["end"]), -1)):
            self._changes[index][tick] += sign * (idle_watts + float(modes.extra_watts[job["mode"]]))
            self._until_the_horizon(index, tick, -sign * idle_watts)
