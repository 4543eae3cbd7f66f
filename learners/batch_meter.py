"""What a simulated `batch` cluster costs as it runs, so that an episode's rewards add up to the evaluator's figures."""

from collections import defaultdict

import numpy as np

from wattbound.core.schema import Ints
from wattbound.heuristics.batch import engine
from wattbound.heuristics.batch.cluster import Cluster
from wattbound.problems import batch


class Meter:
    """It keeps the watts that count now, and their changes that are known and still to come."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._instance = cluster, cluster.instance
        self._deadline = batch.job_table(cluster.instance).deadline[cluster.order]
        self._counted = np.zeros(len(cluster.order), bool)
        self._now = self._late = self._logs = 0
        self._watts, self._changes = 0.0, defaultdict[int, float](float)
        for own in cluster.instance.partitions:
            self._until_the_horizon(
                0, own.initially_on * own.idle_watts + (own.nodes - own.initially_on) * own.off_watts
            )

    def read(self) -> tuple[float, int]:
        """The objective and the ticks of lateness since the last reading."""
        state = self._cluster.state
        now, end = int(state.clock[engine.NOW]), state.jobs[:, engine.END]
        self._cluster.drain()
        for log in self._cluster.switches[self._logs :]:
            self._note_switches(log)
        for number in np.flatnonzero((end >= 0) & ~self._counted).tolist():
            self._note_run(number)
        past = [
            (self._now, self._watts),
            *((tick, self._changes.pop(tick)) for tick in list(self._changes) if tick < now),
        ]
        ticks, watts = (np.array(part) for part in zip(*past, strict=True))
        cost = float(watts @ batch.prices(self._instance).over(ticks, np.full(len(ticks), now))) * self._instance.scale
        late = int((np.where(end >= 0, np.minimum(end, now), now) - self._deadline).clip(0).sum())
        added, self._late, self._logs = late - self._late, late, len(self._cluster.switches)
        self._now, self._watts = now, float(watts.sum())
        return cost, added

    def _until_the_horizon(self, tick: int, watts: float) -> None:
        if tick < self._instance.horizon:
            self._changes[tick] += watts
            self._changes[self._instance.horizon] -= watts

    def _note_switches(self, log: Ints) -> None:
        for partition, tick, boots, shutdowns in log.tolist():
            own = self._instance.partitions[partition]
            for count, before, change, after in (
                (boots, own.off_watts, own.boot, own.idle_watts),
                (shutdowns, own.idle_watts, own.shutdown, own.off_watts),
            ):
                if count:
                    self._until_the_horizon(tick, count * (change.watts - before))
                    self._until_the_horizon(tick + change.ticks, count * (after - change.watts))

    def _note_run(self, number: int) -> None:
        row, job = self._cluster.state.jobs[number].tolist(), self._instance.jobs[self._cluster.order[number]]
        own, self._counted[number] = self._instance.partitions[row[engine.PARTITION]], True
        watts = own.idle_watts + job.intensity * (own.levels[row[engine.LEVEL]].watts - own.idle_watts)
        for tick, sign in ((row[engine.START], 1), (row[engine.END], -1)):
            self._changes[tick] += sign * job.nodes * watts
            self._until_the_horizon(tick, -sign * job.nodes * own.idle_watts)
