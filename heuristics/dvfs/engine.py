"""The compiled core of the simulator: one period of switching and allocation, over arrays.

A task is bound to a server, a start and a level in the period in which it is first seen, and never moves.
"""

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.schema import Floats, Ints

ETA, FF, BFD = range(3)
NEVER = 2**62

# Rows of `servers`. A server is POWERED from the order to boot until the order to shut down. FREE is the first tick
# at which it can start a task if powered, and otherwise the first at which it can boot.
POWERED, BOOT, FREE, LAST_END, GAP_SUM, GAPS, STOPPED = range(7)
# Entries of `clock`.
NOW, SEEN, SPELLS, DONE, LATE = range(5)
# Entries of `setup`.
ALLOCATOR, PERIOD, HORIZON, BOOT_TICKS, SHUTDOWN_TICKS = range(5)
# Columns of `tasks`, whose rows are in the order of allocation. Ticks per level follow, from optimal to top.
VISIBLE, DEADLINE, SERVER, START, LEVEL, TICKS = range(6)


@leaf
def step(
    clock: Ints,
    setup: Ints,
    servers: Ints,
    tasks: Ints,
    spells: Ints,
    watts: Floats,
    timeout: Floats,
    switch: int,
    skip: bool,
) -> None:
    """Apply one decision, move to the next period (with `skip`, the next eventful one) and allocate its arrivals.

    `switch` servers boot or, if it is negative, shut down; so does every server that has idled for its `timeout`.
    """
    now, period = clock[NOW], setup[PERIOD]
    closing = now >= setup[HORIZON]
    for _ in range(0 if closing else switch):
        server = _earliest(servers, 0, now)
        if server < 0 or servers[FREE, server] > now:
            break
        _boot(servers, setup, server, now)
    for _ in range(-switch):
        server = _earliest(servers, 1, 0)
        if server < 0 or servers[FREE, server] > now:
            break
        _shut_down(clock, setup, servers, spells, server)

    wake = tasks[clock[SEEN], VISIBLE] if clock[SEEN] < len(tasks) else NEVER
    for server in range(servers.shape[1]):
        if servers[POWERED, server]:
            free = servers[FREE, server]
            due = min(free + int(np.ceil(min(timeout[server], 1e18))), max(free, setup[HORIZON]))
            if due <= now:
                _shut_down(clock, setup, servers, spells, server)
            else:
                wake = min(wake, due)
    if not skip and not closing:
        wake = now + 1
    if wake == NEVER:
        clock[DONE] = 1
        return
    clock[NOW] = -(-wake // period) * period
    allocate(clock, setup, servers, tasks, watts)


@leaf
def allocate(clock: Ints, setup: Ints, servers: Ints, tasks: Ints, watts: Floats) -> None:
    """Bind every task that has become visible. `watts` lists the levels, and then the energy of one boot."""
    now = clock[NOW]
    while clock[SEEN] < len(tasks) and tasks[clock[SEEN], VISIBLE] <= now:
        task = tasks[clock[SEEN]]
        server = _choose(setup, servers, task, watts, now)
        if not servers[POWERED, server]:
            _boot(servers, setup, server, now)
        start = max(now, servers[FREE, server])
        level = _level(task, start)
        if 0 <= servers[LAST_END, server] < now:
            servers[GAP_SUM, server] += now - servers[LAST_END, server]
            servers[GAPS, server] += 1
        task[SERVER], task[START], task[LEVEL] = server, start, level
        servers[FREE, server] = servers[LAST_END, server] = start + task[TICKS + level]
        clock[LATE] += servers[FREE, server] > task[DEADLINE]
        clock[SEEN] += 1


@leaf
def _choose(setup: Ints, servers: Ints, task: Ints, watts: Floats, now: int) -> int:
    allocator = setup[ALLOCATOR]
    latest_start = task[DEADLINE] - task[-1]
    fits_until = task[DEADLINE] - task[TICKS] if allocator == ETA else latest_start
    chosen, chosen_start = -1, -1
    for server in range(servers.shape[1]):
        start = max(now, servers[FREE, server])
        if servers[POWERED, server] and chosen_start < start <= fits_until:
            if allocator == FF:
                return server
            chosen, chosen_start = server, start
    if chosen >= 0:
        return chosen

    warm, cold = _earliest(servers, 1, now), _earliest(servers, 0, now)
    if warm < 0 or cold < 0:
        return max(warm, cold)
    warm_start = max(now, servers[FREE, warm])
    cold_start = max(now, servers[FREE, cold]) + setup[BOOT_TICKS]
    if allocator != ETA:
        return warm if warm_start <= cold_start else cold
    if (warm_start <= latest_start) != (cold_start <= latest_start):
        return warm if warm_start <= latest_start else cold
    warm_level, cold_level = _level(task, warm_start), _level(task, cold_start)
    warm_energy = task[TICKS + warm_level] * watts[warm_level]
    return warm if warm_energy < task[TICKS + cold_level] * watts[cold_level] + watts[-1] else cold


@leaf
def _level(task: Ints, start: int) -> int:
    """The slowest level from the optimal one up that meets the deadline, or else the top one."""
    level = 0
    while TICKS + level + 1 < len(task) and start + task[TICKS + level] > task[DEADLINE]:
        level += 1
    return level


@leaf
def _earliest(servers: Ints, powered: int, now: int) -> int:
    """Among the powered servers, or the others, the first to be free from `now` on; -1 if there is none."""
    best, best_free = -1, NEVER
    for server in range(servers.shape[1]):
        free = max(now, servers[FREE, server])
        if servers[POWERED, server] == powered and free < best_free:
            best, best_free = server, free
    return best


@leaf
def _boot(servers: Ints, setup: Ints, server: int, now: int) -> None:
    servers[POWERED, server] = 1
    servers[BOOT, server] = max(now, servers[FREE, server])
    servers[FREE, server] = servers[BOOT, server] + setup[BOOT_TICKS]


@leaf
def _shut_down(clock: Ints, setup: Ints, servers: Ints, spells: Ints, server: int) -> None:
    spell = spells[clock[SPELLS]]
    spell[0], spell[1], spell[2] = server, servers[BOOT, server], clock[NOW]
    clock[SPELLS] += 1
    servers[POWERED, server], servers[STOPPED, server] = 0, clock[NOW]
    servers[FREE, server] = clock[NOW] + setup[SHUTDOWN_TICKS]
