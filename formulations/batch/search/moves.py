"""Ruin and recreate (Schrimpf et al., 2000): take some jobs out, and put each back where it costs least.

Most moves first force their leading job into a new place, and eject the jobs that are in its way.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.batch.search.profile import (
    DUE,
    EARLIEST,
    LOAD,
    NEXT,
    NODES,
    PARTITION,
    TICK,
    TICKS,
    Profile,
    add,
    best_start,
    overflows,
    running_cost,
    step_at,
)

# A move ejects at most so many jobs, and takes out up to so many more that could use the room.
_MAX_EJECTED, _MAX_NEIGHBOURS = 60, 6
# The share of moves that force their leader, and the most places that such a move looks at for it.
_FORCED_SHARE, _TARGETS = 0.7, 3
# Jobs go back by size in half of the moves, by size for their slack in a quarter, and else by width.
_BY_SIZE, _BY_URGENCY = 0.5, 0.75
# Columns of `_Work.taken`.
JOB, OLD_MODE, OLD_START = range(3)
# The end of a job that is not in the profile.
OUT = -1


class Schedule(NamedTuple):
    """The jobs that may move. Job j has the modes from `first_mode[j]` to just before `stop_mode[j]`.

    `odds` is the running sum of their chances to lead a move, `least` what each costs at the least, and `late[0]`
    their lateness.
    """

    first_mode: Ints
    stop_mode: Ints
    mode: Ints
    start: Ints
    end: Ints
    odds: Floats
    least: Floats
    late: Ints


class Terms(NamedTuple):
    """The annealing's temperature, the price of a tick of lateness, and the most lateness that is allowed."""

    temperature: float
    late_price: float
    most_late: int


class _Work(NamedTuple):
    """The jobs that a move has taken out, their `tally[0]`, the `change[0]` in cost so far, and room for scratch."""

    taken: Ints
    tally: Ints
    change: Floats
    near: Ints
    keys: Floats


@kernel
def improve(profile: Profile, jobs: Schedule, terms: Terms, moves: int, seed: int) -> None:
    np.random.seed(seed)
    most = _MAX_EJECTED + _MAX_NEIGHBOURS
    work = _Work(
        np.empty((most, 3), np.int64),
        np.zeros(1, np.int64),
        np.zeros(1),
        np.empty(len(jobs.mode), np.int64),
        np.empty(most),
    )
    for _ in range(moves):
        work.tally[0], work.change[0] = 0, 0
        if not _move(profile, jobs, terms, work):
            _undo(profile, jobs, terms, work)


@leaf
def admit(profile: Profile, jobs: Schedule, terms: Terms, newcomers: Ints) -> None:
    """Put in jobs that are out. The terms must allow them any lateness."""
    for job in newcomers:
        mode, start = _cheapest_place(profile, jobs, terms, job, np.inf)
        _put(profile, jobs, terms, job, mode, start)


@leaf
def _move(profile: Profile, jobs: Schedule, terms: Terms, work: _Work) -> bool:
    """Whether the move is accepted."""
    allowed = -terms.temperature * np.log(np.random.random())
    leader = np.searchsorted(jobs.odds, np.random.random() * jobs.odds[-1], side="right")
    if leader == len(jobs.odds) or jobs.end[leader] == OUT:
        return True
    _take(profile, jobs, terms, work, leader)
    forced = np.random.random() < _FORCED_SHARE
    if forced:
        mode, start = _target(profile, jobs, terms, leader)
        if mode < 0 or not _make_room(profile, jobs, terms, work, mode, start):
            return False
        work.change[0] += _put(profile, jobs, terms, leader, mode, start)
    _take_neighbours(profile, jobs, terms, work)
    return _recreate(profile, jobs, terms, work, int(forced), allowed)


@leaf
def _lateness(profile: Profile, mode: int, start: int) -> int:
    return max(start - profile.modes[mode, DUE], 0)


@leaf
def _put(profile: Profile, jobs: Schedule, terms: Terms, job: int, mode: int, start: int) -> float:
    jobs.mode[job], jobs.start[job], jobs.end[job] = mode, start, start + profile.modes[mode, TICKS]
    jobs.late[0] += _lateness(profile, mode, start)
    return add(profile, mode, start, 1) + terms.late_price * _lateness(profile, mode, start)


@leaf
def _lift(profile: Profile, jobs: Schedule, terms: Terms, job: int) -> float:
    mode, start = jobs.mode[job], jobs.start[job]
    jobs.end[job] = OUT
    jobs.late[0] -= _lateness(profile, mode, start)
    return add(profile, mode, start, -1) - terms.late_price * _lateness(profile, mode, start)


@leaf
def _take(profile: Profile, jobs: Schedule, terms: Terms, work: _Work, job: int) -> None:
    row = work.taken[work.tally[0]]
    row[JOB], row[OLD_MODE], row[OLD_START] = job, jobs.mode[job], jobs.start[job]
    work.tally[0] += 1
    work.change[0] += _lift(profile, jobs, terms, job)


@leaf
def _overlapping(jobs: Schedule, begin: int, end: int, near: Ints) -> int:
    count = 0
    for job in range(len(near)):
        near[count] = job
        count += (jobs.start[job] < end) & (jobs.end[job] > max(begin, 0))
    return count


@leaf
def _target(profile: Profile, jobs: Schedule, terms: Terms, job: int) -> tuple[int, int]:
    """The cheapest of a few random modes and starts, whether or not the job fits there. The mode is −1 if none."""
    modes, best_mode, best, least = profile.modes, -1, -1, np.inf
    for _ in range(np.random.randint(1, _TARGETS + 1)):
        mode = np.random.randint(jobs.first_mode[job], jobs.stop_mode[job])
        earliest, due, ticks = modes[mode, EARLIEST], modes[mode, DUE], modes[mode, TICKS]
        latest = min(due + terms.most_late - jobs.late[0], max(jobs.start[job], due) + ticks)
        if latest < earliest:
            continue
        start = earliest + int(np.random.random() * (latest - earliest + 1))
        if np.random.random() < 0.5:
            start = jobs.start[job] + int((start - jobs.start[job]) * np.random.random() ** 2)
        # Its start or its end goes onto a step of the load.
        offset = ticks * np.random.randint(2)
        start = min(max(profile.steps[step_at(profile, start + offset), TICK] - offset, earliest), latest)
        cost = running_cost(profile, mode, start) + terms.late_price * _lateness(profile, mode, start)
        if cost < least:
            best_mode, best, least = mode, start, cost
    return best_mode, best


@leaf
def _make_room(profile: Profile, jobs: Schedule, terms: Terms, work: _Work, mode: int, start: int) -> bool:
    steps, end = profile.steps, start + profile.modes[mode, TICKS]
    rivals, step, tick = _overlapping(jobs, start, end, work.near), step_at(profile, start), start
    while tick < end:
        if overflows(profile, mode, step):
            victim = _victim(profile, jobs, terms, work.near[:rivals], mode, step, tick, end)
            if victim < 0 or work.tally[0] >= _MAX_EJECTED:
                return False
            _take(profile, jobs, terms, work, victim)
            step = step_at(profile, tick)
        else:
            step = steps[step, NEXT]
            tick = steps[step, TICK]
    return True


@leaf
def _victim(
    profile: Profile, jobs: Schedule, terms: Terms, rivals: Ints, mode: int, step: int, tick: int, end: int
) -> int:
    """A job that runs at this tick and could run elsewhere.

    Those that free most room, and little else, are likeliest.
    """
    modes, victim, best = profile.modes, -1, 0.0
    partition, nodes = modes[mode, PARTITION], modes[mode, NODES]
    short_of_nodes = profile.steps[step, LOAD + partition] + nodes > profile.limits[partition]
    for other in rivals:
        own = jobs.mode[other]
        if not jobs.start[other] <= tick < jobs.end[other] or (short_of_nodes and modes[own, PARTITION] != partition):
            continue
        can_wait = modes[own, DUE] + terms.most_late - jobs.late[0] + _lateness(profile, own, jobs.start[other]) > tick
        if (
            can_wait
            or modes[own, EARLIEST] + modes[own, TICKS] <= tick
            or jobs.stop_mode[other] > jobs.first_mode[other] + 1
        ):
            overlap = min(end, jobs.end[other]) - tick
            score = (
                np.random.random()
                * np.sqrt(min(modes[own, NODES], nodes) * float(overlap))
                * overlap
                / modes[own, TICKS]
            )
            if score > best:
                victim, best = other, score
    return victim


@leaf
def _area(profile: Profile, mode: int) -> float:
    return profile.modes[mode, NODES] * float(profile.modes[mode, TICKS])


@leaf
def _take_neighbours(profile: Profile, jobs: Schedule, terms: Terms, work: _Work) -> None:
    """Some jobs near the leader's old place, and seldom much smaller than it."""
    leader, mode, start = work.taken[0, JOB], work.taken[0, OLD_MODE], work.taken[0, OLD_START]
    ticks, wanted = profile.modes[mode, TICKS], work.tally[0] + np.random.randint(_MAX_NEIGHBOURS + 1)
    window = max(profile.modes[mode, DUE], start) - profile.modes[mode, EARLIEST] + ticks
    reach = int(window * np.random.random() ** 2) + 1
    others = _overlapping(jobs, start - reach, start + ticks + reach, work.near)
    for _ in range(4 * others):
        if work.tally[0] >= wanted:
            return
        other = work.near[np.random.randint(others)]
        large_enough = _area(profile, jobs.mode[other]) >= _area(profile, mode) * np.random.random() ** 3
        if other != leader and jobs.end[other] != OUT and large_enough:
            _take(profile, jobs, terms, work, other)


@leaf
def _cheapest_place(profile: Profile, jobs: Schedule, terms: Terms, job: int, beat: float) -> tuple[int, int]:
    best_mode, start = -1, -1
    for mode in range(jobs.first_mode[job], jobs.stop_mode[job]):
        found, beat = best_start(profile, mode, terms.most_late - jobs.late[0], terms.late_price, beat)
        if found >= 0:
            best_mode, start = mode, found
    return best_mode, start


@leaf
def _recreate(profile: Profile, jobs: Schedule, terms: Terms, work: _Work, first: int, allowed: float) -> bool:
    """Put back the taken jobs from `first` on. It gives up once even their least costs would exceed what is allowed."""
    taken, keys, count, style, still = work.taken, work.keys, work.tally[0], np.random.random(), 0.0
    for k in range(first, count):
        mode = taken[k, OLD_MODE]
        size = _area(profile, mode) if style < _BY_URGENCY else profile.modes[mode, NODES]
        if _BY_SIZE <= style < _BY_URGENCY:
            size /= 1 + max(profile.modes[mode, DUE] - profile.modes[mode, EARLIEST], 0)
        keys[k], still = size * np.random.random(), still + jobs.least[taken[k, JOB]]
    for _ in range(first, count):
        k = first + int(np.argmax(keys[first:count]))
        keys[k], job = -1, taken[k, JOB]
        still -= jobs.least[job]
        mode, start = _cheapest_place(profile, jobs, terms, job, allowed - work.change[0] - still)
        if mode < 0:
            return False
        work.change[0] += _put(profile, jobs, terms, job, mode, start)
    return work.change[0] <= allowed


@leaf
def _undo(profile: Profile, jobs: Schedule, terms: Terms, work: _Work) -> None:
    for row in work.taken[: work.tally[0]]:
        moved = jobs.mode[row[JOB]] != row[OLD_MODE] or jobs.start[row[JOB]] != row[OLD_START]
        if jobs.end[row[JOB]] != OUT and moved:
            _lift(profile, jobs, terms, row[JOB])
    for row in work.taken[: work.tally[0]]:
        if jobs.end[row[JOB]] == OUT:
            _put(profile, jobs, terms, row[JOB], row[OLD_MODE], row[OLD_START])
