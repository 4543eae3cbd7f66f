"""The queue disciplines, compiled. Each goes through the waiting jobs in order, and launches those that it may.

A job that cannot be launched may get a reservation: the earliest time at which it fits, if every job ends when its
request does. Later jobs are launched only if they leave every reservation in place. A job holds its nodes while they
boot, so that time counts too. EASY backfilling (Lifka, 1995) reserves for the first job. Conservative backfilling
(Mu'alem and Feitelson, 2001) reserves for every job, and moves a reservation only forward.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import fields, inner, leaf
from wattbound.core.schema import Ints, Records
from wattbound.heuristics.batch.engine import advance, next_event
from wattbound.heuristics.batch.reservations import NODES_FROM, new_profile, reserve, try_launch
from wattbound.heuristics.batch.state import NONE, WAITING, State
from wattbound.problems.batch.tables import NEVER

# Who gets a reservation.
NOBODY, FIRST_JOB, EVERY_JOB = range(3)
# The order of the queue.
AS_THEY_COME, SHORTEST_FIRST, BY_TURN = range(3)
# The first and the last place in use, and how many of the jobs that have arrived have been seen.
# A `round` lasts while the cluster stays as it is.
_ENDS = fields("first", "stop", "seen", "round")
# For each shape of job: the last round in which one could not be launched, and the shortest request that could not.
_REFUSAL = fields("round", "requested")


class Discipline(NamedTuple):
    """It looks at up to `depth` jobs, so with a depth of 1 no job overtakes."""

    depth: int
    reserves: int = NOBODY
    order: int = AS_THEY_COME


class Queue(NamedTuple):
    """`waiting` has the jobs from place `first` to `stop` of the one record in `ends`."""

    waiting: Ints
    ends: Records
    profile: Ints
    refusals: Records


def new_queue(state: State, rule: Discipline) -> Queue:
    rows = len(state.by_end) + len(state.caps) + 2 * rule.depth + 2
    profile = np.empty((rows, NODES_FROM + len(state.nodes.pools)), np.int64)
    refusals = np.zeros(state.jobs["shape"].max(initial=0) + 1, _REFUSAL)
    return Queue(np.empty(2 * len(state.jobs) + 1, np.int64), np.zeros(1, _ENDS), profile, refusals)


@leaf
def run_events(state: State, queue: Queue, rule: Discipline, events: int, most_switches: int) -> bool:
    """Handle up to so many events, while the log of switches has room. Returns whether more are to come."""
    clock = state.nodes.clock[0]
    for _ in range(events):
        launch_what_fits(state, queue, rule)
        if not clock["unplaced"] or next_event(state) == NEVER:
            return False
        advance(state, next_event(state))
        if clock["switches"] > most_switches:
            break
    return True


@leaf
def launch_what_fits(state: State, queue: Queue, rule: Discipline) -> None:
    """Queue the jobs that have arrived, and launch those that the discipline allows now."""
    ends = queue.ends[0]
    for job in range(ends["seen"], state.nodes.clock[0]["arrived"]):
        if state.jobs[job]["phase"] == WAITING:
            enqueue(state, queue, job, rule.order)
    ends["seen"] = state.nodes.clock[0]["arrived"]
    launch_queued(state, queue, rule)


@inner
def enqueue(state: State, queue: Queue, job: int, order: int) -> None:
    waiting, ends = queue.waiting, queue.ends[0]
    if ends["stop"] == len(waiting):
        for place in range(ends["first"], ends["stop"]):
            waiting[place - ends["first"]] = waiting[place]
        ends["stop"] -= ends["first"]
        ends["first"] = 0
    place = ends["stop"]
    ends["stop"] += 1
    # Shortest first is a heap, as its queue can grow without end. The other orders are nearly those of arrival.
    while order == SHORTEST_FIRST and place and _is_shorter(state, job, waiting[(place - 1) // 2]):
        waiting[place] = waiting[(place - 1) // 2]
        place = (place - 1) // 2
    turn = state.jobs[job]["turn"]
    while order == BY_TURN and place > ends["first"] and state.jobs[waiting[place - 1]]["turn"] > turn:
        waiting[place] = waiting[place - 1]
        place -= 1
    waiting[place] = job


@inner
def launch_queued(state: State, queue: Queue, rule: Discipline) -> None:
    """EASY's reservation is made only once a job could overtake, as most events launch nothing."""
    waiting, ends = queue.waiting, queue.ends[0]
    rows = new_profile(state, queue.profile) if rule.reserves == EVERY_JOB and ends["first"] < ends["stop"] else 0
    most_free = _most_free(state)
    place = ends["first"]
    launched_behind = False
    ends["round"] += 1
    while place < min(ends["stop"], ends["first"] + rule.depth):
        job = waiting[place]
        is_first = place == ends["first"]
        now_rows = NONE
        record = state.jobs[job]
        could_fit = record["shares"] or record["nodes"] <= most_free
        if record["shape"] != NONE and not record["pinned"]:
            # A search of the hosts is slow. If it failed for a job, it would for a longer one of the same shape.
            refusal = queue.refusals[record["shape"]]
            could_fit = refusal["round"] < ends["round"] or record["requested"] < refusal["requested"]
            if could_fit:
                refusal["round"] = ends["round"]
                refusal["requested"] = record["requested"]
        if could_fit:
            if rule.reserves == FIRST_JOB and not is_first and not rows:
                rows = reserve(state, queue.profile, new_profile(state, queue.profile), waiting[ends["first"]])
            now_rows = try_launch(state, queue.profile, rows, job)
        if now_rows == NONE:
            if rule.reserves == EVERY_JOB:
                rows = reserve(state, queue.profile, rows, job)
            elif not most_free and not len(state.hosts):
                break
            place += 1
            continue
        rows = now_rows
        ends["round"] += 1
        most_free = _most_free(state)
        if rule.order == SHORTEST_FIRST:
            _pop_the_shortest(state, queue)
            continue
        waiting[place] = NONE
        launched_behind |= not is_first
        ends["first"] += is_first
        place += 1
    if launched_behind:
        close_ranks(queue, place)
    if rule.reserves == EVERY_JOB:
        _sort_by_promise(state, queue, place)


@inner
def close_ranks(queue: Queue, stop: int) -> None:
    """Drop the places before `stop` that are marked NONE."""
    ends = queue.ends[0]
    for place in range(stop - 1, ends["first"] - 1, -1):
        if queue.waiting[place] != NONE:
            stop -= 1
            queue.waiting[stop] = queue.waiting[place]
    ends["first"] = stop


@inner
def _sort_by_promise(state: State, queue: Queue, stop: int) -> None:
    """Jobs are booked afresh in this order. Those before a job then only move forward, so that it can too."""
    waiting, first = queue.waiting, queue.ends[0]["first"]
    for unsorted in range(first + 1, stop):
        job = waiting[unsorted]
        place = unsorted
        while place > first and state.jobs[waiting[place - 1]]["promised"] > state.jobs[job]["promised"]:
            waiting[place] = waiting[place - 1]
            place -= 1
        waiting[place] = job


@inner
def _most_free(state: State) -> int:
    most = 0
    for pool in state.nodes.pools:
        most = max(most, pool["free"])
    return most


@inner
def _is_shorter(state: State, job: int, other: int) -> bool:
    return (state.jobs[job]["requested"], job) < (state.jobs[other]["requested"], other)


@inner
def _pop_the_shortest(state: State, queue: Queue) -> None:
    heap = queue.waiting
    queue.ends[0]["stop"] -= 1
    size = queue.ends[0]["stop"]
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _is_shorter(state, heap[child + 1], heap[child]):
            child += 1
        if _is_shorter(state, heap[size], heap[child]):
            break
        heap[place] = heap[child]
        place = child
    heap[place] = heap[size]
