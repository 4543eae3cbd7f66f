"""The queue disciplines, compiled. Each goes through the waiting jobs in order, and launches those that it may.

A job that cannot be launched may get a reservation: the earliest time at which it fits, if every job ends when its
request does. Later jobs are launched only if they leave every reservation in place. A job holds its nodes while they
boot, so that time counts too. EASY backfilling (Lifka, 1995) reserves for the first job. Conservative backfilling
(Mu'alem and Feitelson, 2001) reserves for every job, and moves a reservation only forward.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.schema import Ints
from wattbound.heuristics.batch.engine import (
    ARRIVED,
    EXPECTED_END,
    FREE,
    LAUNCHED,
    MILLIWATTS,
    NODES,
    NOW,
    PARTITION,
    REQUESTED,
    RUNNING,
    SPARE_MILLIWATTS,
    START,
    SWITCHES,
    Launch,
    State,
    advance,
    launch,
    longest_wait,
    next_event,
    ready_at,
)
from wattbound.problems.batch.tables import NEVER

# Entries of `Queue.ends`: the first and the last place in use, and how many jobs have been queued.
FIRST, STOP, QUEUED = range(3)
# The first two columns of `Queue.profile`. A column of free nodes for each partition follows.
TICK, SPARE, NODES_FROM = range(3)
NONE, FIRST_JOB, ALL = range(3)


class Choices(NamedTuple):
    """The ways in which the queues may run job j are `first[j]` to `first[j + 1]`: one for each partition that fits."""

    first: Ints
    partition: Ints
    level: Ints
    milliwatts: Ints
    ticks: Ints
    estimate: Ints


class Discipline(NamedTuple):
    """It looks at up to `depth` jobs, and `reserves` for NONE, the FIRST_JOB or ALL. If `strict`, no job overtakes."""

    depth: int
    reserves: int
    strict: bool
    shortest_first: bool


class Queue(NamedTuple):
    """`waiting` is in order of release, or of `promised` ticks, or a heap by request.

    `profile` is what will be free, from each tick on.
    """

    waiting: Ints
    promised: Ints
    ends: Ints
    profile: Ints


def new_queue(state: State, rule: Discipline) -> Queue:
    profile = np.empty((len(state.by_end) + 2 * rule.depth + 2, NODES_FROM + len(state.pools)), np.int64)
    return Queue(
        np.empty(len(state.jobs) + 1, np.int64), np.zeros(len(state.jobs), np.int64), np.zeros(3, np.int64), profile
    )


@leaf
def run_events(state: State, queue: Queue, choices: Choices, rule: Discipline, events: int, most_switches: int) -> bool:
    """Handle up to so many events, while the log of switches has room. Returns whether every job has been launched."""
    clock = state.clock
    for _ in range(events):
        launch_what_fits(state, queue, choices, rule)
        if clock[LAUNCHED] == len(state.jobs):
            return True
        advance(state, next_event(state))
        if clock[SWITCHES] > most_switches:
            break
    return False


@leaf
def launch_what_fits(state: State, queue: Queue, choices: Choices, rule: Discipline) -> None:
    """Queue the jobs that have arrived, and launch those that the discipline allows now."""
    for job in range(queue.ends[QUEUED], state.clock[ARRIVED]):
        if state.jobs[job, START] < 0:
            _enqueue(state, queue, job, rule.shortest_first)
    queue.ends[QUEUED] = state.clock[ARRIVED]
    if rule.shortest_first:
        _launch_the_shortest(state, queue, choices)
    elif rule.reserves == ALL:
        _launch_as_promised(state, queue, choices, rule.depth)
    else:
        _launch_in_order(state, queue, choices, rule)


@leaf
def _is_shorter(state: State, job: int, other: int) -> bool:
    return (state.jobs[job, REQUESTED], job) < (state.jobs[other, REQUESTED], other)


@leaf
def _enqueue(state: State, queue: Queue, job: int, as_heap: bool) -> None:
    waiting, place = queue.waiting, queue.ends[STOP]
    while as_heap and place and _is_shorter(state, job, waiting[(place - 1) // 2]):
        waiting[place] = waiting[(place - 1) // 2]
        place = (place - 1) // 2
    waiting[place] = job
    queue.ends[STOP] += 1


@leaf
def _launch_the_shortest(state: State, queue: Queue, choices: Choices) -> None:
    heap = queue.waiting
    while queue.ends[STOP] and _try(state, queue, choices, heap[0], 0) >= 0:
        queue.ends[STOP] -= 1
        size, place = queue.ends[STOP], 0
        while 2 * place + 1 < size:
            child = 2 * place + 1
            if child + 1 < size and _is_shorter(state, heap[child + 1], heap[child]):
                child += 1
            if _is_shorter(state, heap[size], heap[child]):
                break
            heap[place], place = heap[child], child
        heap[place] = heap[size]


@leaf
def _launch_in_order(state: State, queue: Queue, choices: Choices, rule: Discipline) -> None:
    """Reservations are made only once a job could overtake, as most events launch nothing."""
    waiting, ends = queue.waiting, queue.ends
    while ends[FIRST] < ends[STOP] and _try(state, queue, choices, waiting[ends[FIRST]], 0) >= 0:
        ends[FIRST] += 1
    if rule.strict:
        return
    stop = min(ends[STOP], ends[FIRST] + rule.depth)
    most_free = _most_free(state.pools)
    rows = launched = 0
    for place in range(ends[FIRST] + 1, stop):
        job = waiting[place]
        if most_free == 0:
            break
        if state.jobs[job, NODES] > most_free:
            continue
        if rule.reserves == FIRST_JOB and not rows:
            rows = _reserve(state, queue, choices, waiting[ends[FIRST]], _new_profile(state, queue))
        now_rows = _try(state, queue, choices, job, rows)
        if now_rows >= 0:
            rows = now_rows
            waiting[place] = -1
            launched += 1
            most_free = _most_free(state.pools)
    if launched:
        _close_ranks(queue, stop)


@leaf
def _launch_as_promised(state: State, queue: Queue, choices: Choices, depth: int) -> None:
    """Jobs are booked afresh in the order of their promises. Those before a job then only move forward, so it can."""
    waiting, ends, promised = queue.waiting, queue.ends, queue.promised
    stop = min(ends[STOP], ends[FIRST] + depth)
    rows = _new_profile(state, queue)
    for place in range(ends[FIRST], stop):
        job = waiting[place]
        now_rows = _try(state, queue, choices, job, rows)
        if now_rows >= 0:
            rows = now_rows
            waiting[place] = -1
        else:
            rows = _reserve(state, queue, choices, job, rows)
    _close_ranks(queue, stop)
    for unsorted in range(ends[FIRST] + 1, stop):
        job = waiting[unsorted]
        place = unsorted
        while place > ends[FIRST] and promised[waiting[place - 1]] > promised[job]:
            waiting[place] = waiting[place - 1]
            place -= 1
        waiting[place] = job


@leaf
def _close_ranks(queue: Queue, stop: int) -> None:
    """Drop the launched jobs, which are marked −1, from the places before `stop`."""
    for place in range(stop - 1, queue.ends[FIRST] - 1, -1):
        if queue.waiting[place] >= 0:
            stop -= 1
            queue.waiting[stop] = queue.waiting[place]
    queue.ends[FIRST] = stop


@leaf
def _most_free(pools: Ints) -> int:
    most = 0
    for partition in range(len(pools)):
        most = max(most, pools[partition, FREE])
    return most


@leaf
def _has_room(state: State, choices: Choices, job: int, k: int) -> bool:
    enough_nodes = state.jobs[job, NODES] <= state.pools[choices.partition[k], FREE]
    return enough_nodes and choices.milliwatts[k] <= state.clock[SPARE_MILLIWATTS]


@leaf
def _try(state: State, queue: Queue, choices: Choices, job: int, rows: int) -> int:
    """Launch the job in the first partition in which it fits now.

    Returns the profile's rows, or -1 if there is none.
    """
    nodes = state.jobs[job, NODES]
    for k in range(choices.first[job], choices.first[job + 1]):
        if _has_room(state, choices, job, k):
            ticks = ready_at(state, choices.partition[k], nodes) - state.clock[NOW] + choices.estimate[k]
            if not rows or _first_fit(queue, choices, k, nodes, ticks, rows, 1) == 0:
                how = choices.partition[k], choices.level[k], choices.milliwatts[k], choices.ticks[k]
                launch(state, Launch(job, *how, choices.estimate[k]))
                return _book(queue, choices, k, nodes, ticks, 0, rows) if rows else 0
    return -1


@leaf
def _new_profile(state: State, queue: Queue) -> int:
    """A job that has outrun its request is expected to end in the next tick. Returns the rows."""
    profile, now, row = queue.profile, state.clock[NOW], 0
    profile[0, TICK], profile[0, SPARE] = now, state.clock[SPARE_MILLIWATTS]
    for partition in range(len(state.pools)):
        profile[0, NODES_FROM + partition] = state.pools[partition, FREE]
    for place in range(state.clock[RUNNING] - 1, -1, -1):
        job = state.jobs[state.by_expected_end[place]]
        if max(job[EXPECTED_END], now + 1) > profile[row, TICK]:
            row += 1
            _copy_row(profile, row - 1, row)
            profile[row, TICK] = max(job[EXPECTED_END], now + 1)
        profile[row, SPARE] += job[MILLIWATTS]
        profile[row, NODES_FROM + job[PARTITION]] += job[NODES]
    return row + 1


@leaf
def _first_fit(queue: Queue, choices: Choices, k: int, nodes: int, ticks: int, rows: int, before: int) -> int:
    """The first row from which the job fits for so many ticks; or `before`, if no earlier row is one."""
    profile, column, first = queue.profile, NODES_FROM + choices.partition[k], 0
    for row in range(rows):
        if first >= before or profile[row, TICK] >= profile[first, TICK] + ticks:
            break
        if profile[row, column] < nodes or profile[row, SPARE] < choices.milliwatts[k]:
            first = row + 1
    return min(first, before)


@leaf
def _reserve(state: State, queue: Queue, choices: Choices, job: int, rows: int) -> int:
    """Promise the job its earliest tick. Nobody knows whether its nodes will be on then, so it allows for a boot."""
    nodes = state.jobs[job, NODES]
    earliest = NEVER
    best = best_ticks = 0
    for k in range(choices.first[job], choices.first[job + 1]):
        ticks = longest_wait(state, choices.partition[k]) + choices.estimate[k]
        row = _first_fit(queue, choices, k, nodes, ticks, rows, earliest)
        if row < earliest:
            earliest = row
            best, best_ticks = k, ticks
    queue.promised[job] = queue.profile[earliest, TICK]
    return _book(queue, choices, best, nodes, best_ticks, earliest, rows)


@leaf
def _book(queue: Queue, choices: Choices, k: int, nodes: int, ticks: int, first: int, rows: int) -> int:
    profile, stop = queue.profile, first
    end = profile[first, TICK] + ticks
    while stop < rows and profile[stop, TICK] < end:
        stop += 1
    if stop == rows or profile[stop, TICK] > end:
        for row in range(rows, stop - 1, -1):
            _copy_row(profile, row - 1, row)
        profile[stop, TICK], rows = end, rows + 1
    for row in range(first, stop):
        profile[row, SPARE] -= choices.milliwatts[k]
        profile[row, NODES_FROM + choices.partition[k]] -= nodes
    return rows


@leaf
def _copy_row(profile: Ints, source: int, target: int) -> None:
    for column in range(profile.shape[1]):
        profile[target, column] = profile[source, column]
