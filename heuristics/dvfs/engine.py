"""The compiled core of the simulator: one period of switching and allocation, over arrays.

An allocator binds a task to a server, a start and a level in the period in which it is first seen. It never moves.
"""

import numpy as np

from wattbound.core.kernel import inner, kernel, leaf
from wattbound.core.schema import Floats, Ints

# With POLICY, the engine only counts the arrivals, and a policy binds them.
ETA, FF, BFD, POLICY = range(4)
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
    boots: int,
    again: bool,
) -> None:
    """Apply one decision, move to the next eventful period (with `again`, the very next) and allocate its arrivals.

    So many servers boot, and every server that has idled for its `timeout` shuts down.
    """
    now, period = clock[NOW], setup[PERIOD]
    for server in range(servers.shape[1] if boots > 0 and now < setup[HORIZON] else 0):
        if boots and not servers[POWERED, server] and servers[FREE, server] <= now:
            boot(servers, setup, server, now)
            boots -= 1
    wake = tasks[clock[SEEN], VISIBLE] if clock[SEEN] < len(tasks) else NEVER
    for server in range(servers.shape[1]):
        if servers[POWERED, server]:
            free = servers[FREE, server]
            due = min(free + int(np.ceil(min(timeout[server], 1e18))), max(free, setup[HORIZON]))
            if due <= now:
                shut_down(clock, setup, servers, spells, server)
            else:
                wake = min(wake, due)
    if again:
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
        if setup[ALLOCATOR] != POLICY:
            server = _choose(setup, servers, task, watts, now)
            if not servers[POWERED, server]:
                boot(servers, setup, server, now)
            start = max(now, servers[FREE, server])
            bind(clock, servers, task, server, start, _level(task, start))
        clock[SEEN] += 1


@leaf
def bind(clock: Ints, servers: Ints, task: Ints, server: int, start: int, level: int) -> None:
    """The server must be powered, and free by the start."""
    if 0 <= servers[LAST_END, server] < clock[NOW]:
        servers[GAP_SUM, server] += clock[NOW] - servers[LAST_END, server]
        servers[GAPS, server] += 1
    task[SERVER] = server
    task[START] = start
    task[LEVEL] = level
    servers[FREE, server] = servers[LAST_END, server] = start + task[TICKS + level]
    clock[LATE] += servers[FREE, server] > task[DEADLINE]


@kernel
def shut_down_idle(clock: Ints, setup: Ints, servers: Ints, spells: Ints, count: int) -> None:
    """Those that have idled longest go first."""
    idle = np.flatnonzero((servers[POWERED] == 1) & (servers[FREE] <= clock[NOW]))
    for server in idle[np.argsort(servers[FREE][idle], kind="mergesort")][:count]:
        shut_down(clock, setup, servers, spells, server)


@inner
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

    warm = _earliest(servers, 1, now)
    cold = _earliest(servers, 0, now)
    if warm < 0 or cold < 0:
        return max(warm, cold)
    warm_start = max(now, servers[FREE, warm])
    cold_start = max(now, servers[FREE, cold]) + setup[BOOT_TICKS]
    if allocator != ETA:
        return warm if warm_start <= cold_start else cold
    if (warm_start <= latest_start) != (cold_start <= latest_start):
        return warm if warm_start <= latest_start else cold
    warm_level = _level(task, warm_start)
    cold_level = _level(task, cold_start)
    warm_energy = task[TICKS + warm_level] * watts[warm_level]
    return warm if warm_energy < task[TICKS + cold_level] * watts[cold_level] + watts[-1] else cold


@inner
def _level(task: Ints, start: int) -> int:
    """The slowest level from the optimal one up that meets the deadline, or else the top one."""
    level = 0
    while TICKS + level + 1 < len(task) and start + task[TICKS + level] > task[DEADLINE]:
        level += 1
    return level


@inner
def _earliest(servers: Ints, powered: int, now: int) -> int:
    """Among the powered servers, or the others, the first to be free from `now` on; -1 if there is none."""
    best, best_free = -1, NEVER
    for server in range(servers.shape[1]):
        free = max(now, servers[FREE, server])
        if servers[POWERED, server] == powered and free < best_free:
            best, best_free = server, free
    return best


@leaf
def boot(servers: Ints, setup: Ints, server: int, now: int) -> None:
    servers[POWERED, server] = 1
    servers[BOOT, server] = max(now, servers[FREE, server])
    servers[FREE, server] = servers[BOOT, server] + setup[BOOT_TICKS]


@leaf
def shut_down(clock: Ints, setup: Ints, servers: Ints, spells: Ints, server: int) -> None:
    """Now or, if the server is busy, as soon as it is free."""
    spell = spells[clock[SPELLS]]
    tick = max(clock[NOW], servers[FREE, server])
    spell[0] = server
    spell[1] = servers[BOOT, server]
    spell[2] = tick
    clock[SPELLS] += 1
    servers[POWERED, server] = 0
    servers[STOPPED, server] = tick
    servers[FREE, server] = tick + setup[SHUTDOWN_TICKS]
