"""EASY backfilling as a plain Python event loop: the yardstick for the compiled simulator, and a check on it."""

import heapq
import math
from collections import deque

from wattbound.problems import batch


def simulate(instance: batch.Instance, timeout: float) -> tuple[dict[str, int], int]:
    """Each job's start, and the boots, on one partition that is on at first and has no cap."""
    [partition] = instance.partitions
    boot = partition.boot.ticks
    shutdown = partition.shutdown.ticks
    coming = deque(sorted(instance.jobs, key=lambda job: job.submit))
    waiting = list[batch.Job]()
    # When each idle node fell idle, and when each other free node is or will be off.
    idle, off = deque([0] * partition.nodes), deque[int]()
    running: list[tuple[int, int, int]] = []
    starts, boots = dict[str, int](), 0

    def ready(job: batch.Job) -> int:
        return now if job.nodes <= len(idle) else max(off[job.nodes - len(idle) - 1], now) + boot

    while coming or waiting:
        now = int(min(coming[0].submit if coming else math.inf, running[0][0] if running else math.inf))
        while idle and idle[0] + timeout < now:
            off.append(int(idle.popleft() + timeout) + shutdown)
        while running and running[0][0] <= now:
            idle.extend([now] * heapq.heappop(running)[2])
        while coming and coming[0].submit <= now:
            waiting.append(coming.popleft())
        shadow, extra = None, 0
        for job in waiting:
            fits = job.nodes <= len(idle) + len(off)
            if fits and (shadow is None or ready(job) + job.requested <= shadow or job.nodes <= extra):
                starts[job.id] = start = ready(job)
                extra -= job.nodes if shadow is not None and start + job.requested > shadow else 0
                heapq.heappush(running, (start + job.work[partition.name], start + job.requested, job.nodes))
                for _ in range(job.nodes):
                    boots += not idle
                    _ = idle.pop() if idle else off.popleft()
            elif shadow is None:
                shadow, extra = _reservation(job, len(idle) + len(off), running, now)
        waiting = [job for job in waiting if job.id not in starts]
    return starts, boots


def _reservation(job: batch.Job, free: int, running: list[tuple[int, int, int]], now: int) -> tuple[int, int]:
    """When the job fits if all end as requested, and the nodes that are left over then."""
    shadow = now
    for expected, nodes in sorted((max(expected, now + 1), nodes) for _, expected, nodes in running):
        if free >= job.nodes and expected > shadow:
            break
        shadow, free = expected, free + nodes
    return shadow, free - job.nodes
