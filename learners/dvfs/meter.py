"""Kernels that read the simulator's arrays: the energy of one period, and the servers' states."""

from wattbound.core.kernel import inner, leaf
from wattbound.core.schema import Floats, Ints, Singles
from wattbound.heuristics.dvfs.engine import (
    BOOT,
    BOOT_TICKS,
    FREE,
    HORIZON,
    LEVEL,
    POWERED,
    SHUTDOWN_TICKS,
    START,
    STOPPED,
    TICKS,
)

OFF, SHUTTING_DOWN, BOOTING, ON = range(4)


@inner
def _overlap(begin: int, end: int, low: int, high: int) -> int:
    return max(min(end, high) - max(begin, low), 0)


@leaf
def base_energy(setup: Ints, servers: Ints, watts: Floats, low: int, high: int) -> float:
    """Watt-ticks in [low, high) if no task ran. `watts` are those of the four states."""
    total = 0.0
    for server in range(servers.shape[1]):
        stopped = servers[STOPPED, server]
        boot = servers[BOOT, server]
        total += watts[SHUTTING_DOWN] * _overlap(stopped, stopped + setup[SHUTDOWN_TICKS], low, high)
        off_until = setup[HORIZON]
        if servers[POWERED, server]:
            ready = boot + setup[BOOT_TICKS] if boot >= 0 else 0
            off_until = min(boot, off_until)
            total += watts[BOOTING] * _overlap(boot, ready, low, high) + watts[ON] * _overlap(ready, high, low, high)
        total += watts[OFF] * _overlap(stopped + setup[SHUTDOWN_TICKS], off_until, low, high)
    return total


@leaf
def work_energy(tasks: Ints, extra_watts: Floats, live: Ints, seen: int, low: int, high: int) -> float:
    """What tasks add to idle power in [low, high).

    `live` holds the number of unfinished tasks, how many tasks it has met, and then the unfinished ones.
    """
    for task in range(live[1], seen):
        live[2 + live[0]] = task
        live[0] += 1
    total, kept = 0.0, 0
    for task in live[2 : 2 + live[0]]:
        start, level = tasks[task, START], tasks[task, LEVEL]
        end = start + tasks[task, TICKS + level]
        total += extra_watts[level] * _overlap(start, end, low, high)
        if end > high:
            live[2 + kept] = task
            kept += 1
    live[0], live[1] = kept, seen
    return total


@leaf
def describe(setup: Ints, servers: Ints, now: int, scale: float, states: Singles) -> tuple[int, int]:
    """Write each server's state, its time in it and its wait for a new task, each in [0, 1].

    Returns how many servers can boot, and how many can shut down.
    """
    can_boot = can_stop = 0
    for server in range(servers.shape[1]):
        free, boot = servers[FREE, server], servers[BOOT, server]
        ready = boot + setup[BOOT_TICKS] if boot >= 0 else 0
        if not servers[POWERED, server]:
            state, since = (OFF, free) if free <= now else (SHUTTING_DOWN, servers[STOPPED, server])
            can_boot += free <= now
            free = max(free, now) + setup[BOOT_TICKS]
        elif boot > now:
            state, since = SHUTTING_DOWN, servers[STOPPED, server]
        else:
            state, since = (BOOTING, boot) if ready > now else (ON, ready)
            can_stop += free <= now
        span = now - since
        wait = max(free - now, 0)
        states[server, 0] = state / ON
        states[server, 1] = span / (span + scale)
        states[server, 2] = wait / (wait + scale)
    return can_boot, can_stop
