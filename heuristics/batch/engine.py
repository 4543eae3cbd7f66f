"""The compiled core of the simulator: the clock, the nodes' states, and the jobs that hold them.

As in Slurm, a job is given nodes whatever their state, and starts once the last of them is on. It takes idle nodes
first, the last to fall idle before the others; then those that are booting; then those that are off; and last those
that are still shutting down.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.schema import Ints
from wattbound.problems.batch.tables import NEVER

# Entries of `State.clock`: the tick, and that of the last decision; counts of jobs; rows of `switches`; the milliwatts
# that are left under the cap.
NOW, DECIDED, ARRIVED, RUNNING, LAUNCHED, SWITCHES, SPARE_MILLIWATTS = range(7)
# Columns of `State.pools`. FREE nodes are those that no job holds, and OFFSET is the partition's place in the rings.
SIZE, OFFSET, BOOT_TICKS, SHUTDOWN_TICKS, TIMEOUT, FREE, OFF = range(7)
# The rings hold, in rising order, when each free node fell idle, will be on, or will be off.
IDLE, BOOTING, STOPPING = range(3)
# Columns of `State.jobs`. A job is seen at its RELEASE. The last six are set when it is launched.
RELEASE, NODES, REQUESTED, PARTITION, LEVEL, MILLIWATTS, START, END, EXPECTED_END = range(9)
JOB_COLUMNS = 9


class State(NamedTuple):
    """`jobs` is in order of release. `by_end` and `by_expected_end` list the running ones, the latest first."""

    clock: Ints
    pools: Ints
    rings: Ints
    head: Ints
    held: Ints
    jobs: Ints
    by_end: Ints
    by_expected_end: Ints
    switches: Ints


class Launch(NamedTuple):
    """A job, and how it will run. `ticks` is its real length, and `estimate` its requested one at that level."""

    job: int
    partition: int
    level: int
    milliwatts: int
    ticks: int
    estimate: int


def new_state(pools: Ints, initially_on: Ints, jobs: Ints, cap_milliwatts: int) -> State:
    nodes, clock = int(pools[:, SIZE].sum()), np.zeros(7, np.int64)
    clock[SPARE_MILLIWATTS] = cap_milliwatts
    pools[:, OFFSET], pools[:, FREE] = np.cumsum(pools[:, SIZE]) - pools[:, SIZE], pools[:, SIZE]
    pools[:, OFF], pools[:, TIMEOUT] = pools[:, SIZE] - initially_on, NEVER
    head, held = np.zeros((2, 3, len(pools)), np.int64)
    held[IDLE] = initially_on
    by_end, by_expected_end = np.zeros((2, min(nodes, len(jobs))), np.int64)
    switches = np.empty((2 * room_for_an_event(nodes) + 2**16, 4), np.int64)
    return State(clock, pools, np.zeros((3, nodes), np.int64), head, held, jobs, by_end, by_expected_end, switches)


def room_for_an_event(nodes: int) -> int:
    """At one tick, each node can time out, boot, shut down and boot again."""
    return 4 * nodes


@leaf
def next_event(state: State) -> int:
    """The tick of the next release or end."""
    clock, tick = state.clock, NEVER
    if clock[ARRIVED] < len(state.jobs):
        tick = state.jobs[clock[ARRIVED], RELEASE]
    if clock[RUNNING]:
        tick = min(tick, state.jobs[state.by_end[clock[RUNNING] - 1], END])
    return tick


@leaf
def advance(state: State, now: int) -> None:
    """Move the clock to a tick that is not past the next event."""
    clock, jobs = state.clock, state.jobs
    clock[DECIDED], clock[NOW] = clock[NOW], now
    for partition in range(len(state.pools)):
        _settle(state, partition)
    while clock[RUNNING] and jobs[state.by_end[clock[RUNNING] - 1], END] <= now:
        _finish(state, state.by_end[clock[RUNNING] - 1])
    while clock[ARRIVED] < len(jobs) and jobs[clock[ARRIVED], RELEASE] <= now:
        clock[ARRIVED] += 1


@leaf
def ready_at(state: State, partition: int, nodes: int) -> int:
    """When a job that took so many free nodes now would start."""
    pool, held, ready = state.pools[partition], state.held, state.clock[NOW]
    left = nodes - held[IDLE, partition]
    if left > 0 and held[BOOTING, partition]:
        ready = _peek(state, BOOTING, partition, min(left, held[BOOTING, partition]) - 1)
    left -= held[BOOTING, partition]
    if left > pool[OFF]:
        return _peek(state, STOPPING, partition, left - pool[OFF] - 1) + pool[BOOT_TICKS]
    return state.clock[NOW] + pool[BOOT_TICKS] if left > 0 else ready


@leaf
def longest_wait(state: State, partition: int) -> int:
    """The most that a job which is given nodes at some later time could wait for them to be on."""
    pool = state.pools[partition]
    stay_on = pool[TIMEOUT] == NEVER and state.held[IDLE, partition] == pool[FREE]
    return 0 if stay_on else pool[SHUTDOWN_TICKS] + pool[BOOT_TICKS]


@leaf
def launch(state: State, run: Launch) -> None:
    """The job must fit the free nodes and the cap. It counts against the cap from now on."""
    clock, job, partition = state.clock, state.jobs[run.job], run.partition
    start, left = ready_at(state, partition, job[NODES]), job[NODES]
    taken = min(left, state.held[IDLE, partition])
    state.held[IDLE, partition] -= taken
    left -= taken
    while left and state.held[BOOTING, partition]:
        _pop(state, BOOTING, partition)
        left -= 1
    taken = min(left, state.pools[partition, OFF])
    state.pools[partition, OFF] -= taken
    _record(state, partition, clock[NOW], taken, 0)
    for _ in range(left - taken):
        _record(state, partition, _pop(state, STOPPING, partition), 1, 0)
    state.pools[partition, FREE] -= job[NODES]
    job[PARTITION], job[LEVEL], job[MILLIWATTS] = partition, run.level, run.milliwatts
    job[START], job[END], job[EXPECTED_END] = start, start + run.ticks, start + run.estimate
    _insert(state, state.by_end, END, run.job)
    _insert(state, state.by_expected_end, EXPECTED_END, run.job)
    clock[SPARE_MILLIWATTS] -= run.milliwatts
    clock[RUNNING] += 1
    clock[LAUNCHED] += 1


@leaf
def switch(state: State, partition: int, nodes: int) -> None:
    """Boot so many nodes that are off or, if it is negative, shut down those that have idled longest."""
    pool, now = state.pools[partition], state.clock[NOW]
    for _ in range(min(nodes, pool[OFF])):
        pool[OFF] -= 1
        _push(state, BOOTING, partition, now + pool[BOOT_TICKS])
        _record(state, partition, now, 1, 0)
    for _ in range(min(-nodes, state.held[IDLE, partition])):
        _shut_down(state, partition, now)


@leaf
def _settle(state: State, partition: int) -> None:
    """What the free nodes did since the last decision. A time-out that ends now is left, as a job may come."""
    held, now, timeout = state.held, state.clock[NOW], state.pools[partition, TIMEOUT]
    while held[BOOTING, partition] and _peek(state, BOOTING, partition, 0) <= now:
        _push(state, IDLE, partition, _pop(state, BOOTING, partition))
    while held[IDLE, partition] and _peek(state, IDLE, partition, 0) + timeout < now:
        _shut_down(state, partition, max(_peek(state, IDLE, partition, 0) + timeout, state.clock[DECIDED]))
    while held[STOPPING, partition] and _peek(state, STOPPING, partition, 0) <= now:
        _pop(state, STOPPING, partition)
        state.pools[partition, OFF] += 1


@leaf
def _shut_down(state: State, partition: int, tick: int) -> None:
    _pop(state, IDLE, partition)
    _push(state, STOPPING, partition, tick + state.pools[partition, SHUTDOWN_TICKS])
    _record(state, partition, tick, 0, 1)


@leaf
def _finish(state: State, index: int) -> None:
    clock, job, listed = state.clock, state.jobs[index], state.by_expected_end
    clock[RUNNING] -= 1
    clock[SPARE_MILLIWATTS] += job[MILLIWATTS]
    place = clock[RUNNING]
    while listed[place] != index:
        place -= 1
    for later in range(place, clock[RUNNING]):
        listed[later] = listed[later + 1]
    state.pools[job[PARTITION], FREE] += job[NODES]
    for _ in range(job[NODES]):
        _push(state, IDLE, job[PARTITION], clock[NOW])


@leaf
def _insert(state: State, listed: Ints, field: int, job: int) -> None:
    place = state.clock[RUNNING]
    while place and state.jobs[listed[place - 1], field] < state.jobs[job, field]:
        listed[place] = listed[place - 1]
        place -= 1
    listed[place] = job


@leaf
def _record(state: State, partition: int, tick: int, boots: int, shutdowns: int) -> None:
    rows, last = state.switches, state.clock[SWITCHES] - 1
    if last >= 0 and rows[last, 0] == partition and rows[last, 1] == tick:
        rows[last, 2] += boots
        rows[last, 3] += shutdowns
    elif boots or shutdowns:
        rows[last + 1, 0], rows[last + 1, 1], rows[last + 1, 2], rows[last + 1, 3] = partition, tick, boots, shutdowns
        state.clock[SWITCHES] += 1


@leaf
def _slot(state: State, ring: int, partition: int, place: int) -> int:
    place, size = state.head[ring, partition] + place, state.pools[partition, SIZE]
    return state.pools[partition, OFFSET] + (place - size if place >= size else place)


@leaf
def _peek(state: State, ring: int, partition: int, place: int) -> int:
    return state.rings[ring, _slot(state, ring, partition, place)]


@leaf
def _push(state: State, ring: int, partition: int, tick: int) -> None:
    state.rings[ring, _slot(state, ring, partition, state.held[ring, partition])] = tick
    state.held[ring, partition] += 1


@leaf
def _pop(state: State, ring: int, partition: int) -> int:
    """The earliest entry."""
    tick = _peek(state, ring, partition, 0)
    state.head[ring, partition] = _slot(state, ring, partition, 1) - state.pools[partition, OFFSET]
    state.held[ring, partition] -= 1
    return tick
