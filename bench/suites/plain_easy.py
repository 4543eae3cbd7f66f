"""EASY backfilling as a plain Python event loop: the yardstick for the compiled simulator, and a check on it."""

import heapq
import math
from bisect import bisect
from collections import deque
from typing import NamedTuple

from wattbound.problems import batch


class Events(NamedTuple):
    """Each job's start, and the tick of each single boot and shutdown."""

    starts: dict[str, int]
    boots: list[int]
    shutdowns: list[int]

    def solution(self) -> batch.Solution:
        jobs = [{"id": name, "partition": 0, "start": start, "level": 0} for name, start in self.starts.items()]
        power = [{"partition": 0, "tick": tick, "boot": 1, "shutdown": 0} for tick in self.boots]
        power += [{"partition": 0, "tick": tick, "boot": 0, "shutdown": 1} for tick in self.shutdowns]
        return batch.Solution.parse({"jobs": jobs, "power": power}, "the plain loop")


def simulate(instance: batch.Instance, timeout: float, *, takes_stopping_nodes: bool = True) -> Events:
    """On one partition that is on at first and has no cap.

    A job may be given nodes that are still shutting down. If it may not, it waits until enough are off.
    """
    [partition] = instance.partitions
    boot = partition.boot.ticks
    shutdown = partition.shutdown.ticks
    coming = deque(sorted(instance.jobs, key=lambda job: job.submit))
    waiting = list[batch.Job]()
    # When each idle node fell idle, and when each other free node is or will be off.
    idle, off = deque([0] * partition.nodes), deque[int]()
    running: list[tuple[int, int, int]] = []
    starts: dict[str, int] = {}
    boots: list[int] = []
    shutdowns: list[int] = []
    now = 0

    def ready(job: batch.Job) -> int:
        return now if job.nodes <= len(idle) else max(off[job.nodes - len(idle) - 1], now) + boot

    def shut_down_before(tick: float) -> None:
        while idle and idle[0] + timeout < tick:
            shutdowns.append(int(idle.popleft() + timeout))
            off.append(shutdowns[-1] + shutdown)

    def next_off() -> float:
        return next((tick for tick in off if tick > now), idle[0] + timeout + max(shutdown, 1) if idle else math.inf)

    while coming or waiting or running:
        wake = next_off() if waiting and not takes_stopping_nodes else math.inf
        now = int(min(coming[0].submit if coming else math.inf, running[0][0] if running else math.inf, wake))
        shut_down_before(now)
        while running and running[0][0] <= now:
            idle.extend([now] * heapq.heappop(running)[2])
        while coming and coming[0].submit <= now:
            waiting.append(coming.popleft())
        shadow, extra = None, 0
        for job in waiting:
            fits = job.nodes <= len(idle) + (len(off) if takes_stopping_nodes else bisect(off, now))
            if fits and (shadow is None or ready(job) + job.requested <= shadow or job.nodes <= extra):
                starts[job.id] = start = ready(job)
                extra -= job.nodes if shadow is not None and start + job.requested > shadow else 0
                heapq.heappush(running, (start + job.work[partition.name], start + job.requested, job.nodes))
                for _ in range(job.nodes):
                    if idle:
                        idle.pop()
                    else:
                        boots.append(max(off.popleft(), now))
            elif shadow is None:
                shadow, extra = _reservation(job, len(idle) + len(off), running, now)
        waiting = [job for job in waiting if job.id not in starts]
    shut_down_before(math.inf)
    return Events(starts, boots, shutdowns)


def _reservation(job: batch.Job, free: int, running: list[tuple[int, int, int]], now: int) -> tuple[int, int]:
    """When the job fits if all end as requested, and the nodes that are left over then."""
    shadow = now
    for expected, nodes in sorted((max(expected, now + 1), nodes) for _, expected, nodes in running):
        if free >= job.nodes and expected > shadow:
            break
        shadow, free = expected, free + nodes
    return shadow, free - job.nodes
