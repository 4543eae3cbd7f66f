"""`eta+soft-reactive` as a plain Python event loop: the yardstick for the compiled simulator, and a check on it."""

import math
from collections import defaultdict

from wattbound.problems import dvfs


def simulate(instance: dvfs.Instance) -> dict[str, tuple[int, int, int]]:
    """Each task's server, start and level, for a cold cluster whose levels are in rising order."""
    period = instance.period
    boot = instance.boot
    top = len(instance.levels) - 1
    optimal = min(range(top + 1), key=lambda k: instance.levels[k].watts / instance.levels[k].mhz)
    timeout = math.ceil(boot.ticks * instance.levels[top].watts / instance.idle_watts)
    arriving = defaultdict(list)
    for task in instance.tasks:
        arriving[-(-task.arrival // period) * period].append(task)
    on: dict[int, int] = {}
    off = dict.fromkeys(range(instance.servers), 0)
    runs = {}

    def offer(task: dvfs.Task, server: int, start: int, extra: float) -> tuple[bool, float, int, int, int]:
        level = next((k for k in range(optimal, top) if start + instance.duration(task.work, k) <= task.deadline), top)
        ticks = instance.duration(task.work, level)
        return start + ticks > task.deadline, ticks * instance.levels[level].watts + extra, server, start, level

    for now in sorted(arriving):
        for server, free in list(on.items()):
            if (stop := -(-min(free + timeout, max(free, instance.horizon)) // period) * period) < now:
                off[server] = stop + instance.shutdown.ticks
                del on[server]
        for task in sorted(arriving[now], key=lambda task: task.deadline - task.work):
            starts = [(max(free, now), s) for s, free in on.items()]
            latest = task.deadline - instance.duration(task.work, optimal)
            if fitting := [(-start, s) for start, s in starts if start <= latest]:
                offers = [offer(task, min(fitting)[1], -min(fitting)[0], 0)]
            else:
                colds = [(max(free, now) + boot.ticks, s) for s, free in off.items()]
                offers = [
                    offer(task, *min(found)[::-1], extra)
                    for found, extra in ((colds, boot.watt_ticks), (starts, 0))
                    if found
                ]
            *_, server, start, level = min(offers, key=lambda found: found[:2])
            off.pop(server, None)
            on[server] = start + instance.duration(task.work, level)
            runs[task.id] = (server, start, level)
    return runs
