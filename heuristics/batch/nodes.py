"""The states of a partition's free nodes.

A job is given nodes whatever their state, and starts once the last of them is on. It takes idle nodes first, the last
to fall idle before the others; then those that are booting; then those that are off; and last those that are still
shutting down.
"""

from wattbound.core.kernel import inner, leaf
from wattbound.heuristics.batch.state import BOOTING, IDLE, STOPPING, Nodes
from wattbound.problems.batch.tables import NEVER


@inner
def ready_at(nodes: Nodes, partition: int, count: int) -> int:
    """When a job that took so many free nodes now would start."""
    pool = nodes.pools[partition]
    now = ready = nodes.clock[0]["now"]
    booting = nodes.held[BOOTING, partition]
    left = count - nodes.held[IDLE, partition]
    if left > 0 and booting:
        ready = _peek(nodes, BOOTING, partition, min(left, booting) - 1)
    left -= booting
    if left > pool["off"]:
        return _peek(nodes, STOPPING, partition, left - pool["off"] - 1) + pool["boot_ticks"]
    return now + pool["boot_ticks"] if left > 0 else ready


@inner
def longest_wait(nodes: Nodes, partition: int) -> int:
    """The most that a job which is given nodes at some later time could wait for them to be on."""
    pool = nodes.pools[partition]
    stay_on = pool["timeout"] == NEVER and nodes.held[IDLE, partition] == pool["free"]
    return 0 if stay_on else pool["shutdown_ticks"] + pool["boot_ticks"]


@inner
def take(nodes: Nodes, partition: int, count: int) -> None:
    """Give so many free nodes to a job, and boot those that need it."""
    pool = nodes.pools[partition]
    pool["free"] -= count
    idle = min(count, nodes.held[IDLE, partition])
    nodes.held[IDLE, partition] -= idle
    left = count - idle
    while left and nodes.held[BOOTING, partition]:
        _pop(nodes, BOOTING, partition)
        left -= 1
    off = min(left, pool["off"])
    pool["off"] -= off
    _log(nodes, partition, nodes.clock[0]["now"], off, False)
    for _ in range(left - off):
        _log(nodes, partition, _pop(nodes, STOPPING, partition), 1, False)


@inner
def give_back(nodes: Nodes, partition: int, count: int) -> None:
    nodes.pools[partition]["free"] += count
    for _ in range(count):
        _push(nodes, IDLE, partition, nodes.clock[0]["now"])


@leaf
def switch(nodes: Nodes, partition: int, count: int) -> None:
    """Boot so many nodes that are off or, if it is negative, shut down those that have idled longest."""
    pool = nodes.pools[partition]
    now = nodes.clock[0]["now"]
    for _ in range(min(count, pool["off"])):
        pool["off"] -= 1
        _push(nodes, BOOTING, partition, now + pool["boot_ticks"])
        _log(nodes, partition, now, 1, False)
    for _ in range(min(-count, nodes.held[IDLE, partition])):
        _shut_down(nodes, partition, now)


@inner
def settle(nodes: Nodes, partition: int) -> None:
    """What the free nodes did since the last decision. A time-out that ends now is left, as a job may come."""
    held, clock = nodes.held, nodes.clock[0]
    timeout = nodes.pools[partition]["timeout"]
    while held[BOOTING, partition] and _peek(nodes, BOOTING, partition, 0) <= clock["now"]:
        _push(nodes, IDLE, partition, _pop(nodes, BOOTING, partition))
    while held[IDLE, partition] and _peek(nodes, IDLE, partition, 0) + timeout < clock["now"]:
        _shut_down(nodes, partition, max(_peek(nodes, IDLE, partition, 0) + timeout, clock["decided"]))
    while held[STOPPING, partition] and _peek(nodes, STOPPING, partition, 0) <= clock["now"]:
        _pop(nodes, STOPPING, partition)
        nodes.pools[partition]["off"] += 1


@inner
def _shut_down(nodes: Nodes, partition: int, tick: int) -> None:
    _pop(nodes, IDLE, partition)
    _push(nodes, STOPPING, partition, tick + nodes.pools[partition]["shutdown_ticks"])
    _log(nodes, partition, tick, 1, True)


@inner
def _log(nodes: Nodes, partition: int, tick: int, count: int, is_shutdown: bool) -> None:
    rows, clock = nodes.switches, nodes.clock[0]
    last = clock["switches"] - 1
    if count and not (last >= 0 and rows[last, 0] == partition and rows[last, 1] == tick):
        last += 1
        clock["switches"] += 1
        rows[last, 0], rows[last, 1] = partition, tick
        rows[last, 2] = rows[last, 3] = 0
    if count:
        rows[last, 3 if is_shutdown else 2] += count


@inner
def _place(nodes: Nodes, ring: int, partition: int, rank: int) -> int:
    pool = nodes.pools[partition]
    place = nodes.head[ring, partition] + rank
    return pool["offset"] + (place - pool["size"] if place >= pool["size"] else place)


@inner
def _peek(nodes: Nodes, ring: int, partition: int, rank: int) -> int:
    return nodes.rings[ring, _place(nodes, ring, partition, rank)]


@inner
def _push(nodes: Nodes, ring: int, partition: int, tick: int) -> None:
    nodes.rings[ring, _place(nodes, ring, partition, nodes.held[ring, partition])] = tick
    nodes.held[ring, partition] += 1


@inner
def _pop(nodes: Nodes, ring: int, partition: int) -> int:
    """The earliest entry."""
    tick = _peek(nodes, ring, partition, 0)
    nodes.head[ring, partition] = _place(nodes, ring, partition, 1) - nodes.pools[partition]["offset"]
    nodes.held[ring, partition] -= 1
    return tick
