"""Ruin and recreate (Schrimpf et al., 2000): take some jobs out, and put each back where it costs least.

Most moves first force their leading job into a new place, and eject the jobs that are in its way.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import inner, leaf
from wattbound.core.schema import Floats, Ints, Records
from wattbound.formulations.batch.search.profile import Profile, add, best_start, lacking_row, running_cost, step_at

# A move ejects at most so many jobs, and takes out up to so many more that could use the room.
_MAX_EJECTED, _MAX_NEIGHBOURS = 60, 6
# The share of moves that force their leader, and the most places that such a move looks at for it.
_FORCED_SHARE, _TARGETS = 0.7, 3
# Jobs go back by size in half of the moves, by size for their slack in a quarter, and else by width.
_BY_SIZE, _BY_URGENCY = 0.5, 0.75
# The end of a job that is not in the profile.
OUT = -1
# A job that a move has taken out, the place that it had, and how soon it is to go back.
_TAKEN = np.dtype([("job", np.int64), ("mode", np.int64), ("start", np.int64), ("key", np.float64)], align=True)
_TALLY = np.dtype([("taken", np.int64), ("late", np.int64), ("change", np.float64)], align=True)


class Movable(NamedTuple):
    """The jobs that may move.

    Attributes:
        first_mode, stop_mode: A job has the modes from the one to just before the other.
        odds: The running sum of their chances to lead a move.
        least: What each costs at the least.
        taken: Room for the jobs that a move takes out, and `near` for those that it looks at.
        tally: One record: how many are taken, the lateness of all that are in, and the move's change in cost so far.
    """

    first_mode: Ints
    stop_mode: Ints
    mode: Ints
    start: Ints
    end: Ints
    odds: Floats
    least: Floats
    taken: Records
    near: Ints
    tally: Records

    @classmethod
    def of(cls, first_mode: Ints, stop_mode: Ints, mode: Ints, start: Ints, end: Ints) -> "Movable":
        odds, least = np.zeros((2, len(mode)))
        taken = np.zeros(_MAX_EJECTED + _MAX_NEIGHBOURS, _TAKEN)
        return cls(
            first_mode, stop_mode, mode, start, end, odds, least, taken, np.zeros_like(mode), np.zeros(1, _TALLY)
        )


class Terms(NamedTuple):
    """The annealing's temperature, the price of a tick of lateness, and the most lateness that is allowed."""

    temperature: float
    late_price: float
    most_late: int


@leaf
def improve(profile: Profile, jobs: Movable, terms: Terms, moves: int, seed: int) -> None:
    np.random.seed(seed)
    for _ in range(moves):
        jobs.tally[0]["taken"] = 0
        jobs.tally[0]["change"] = 0
        if not _move(profile, jobs, terms):
            _undo(profile, jobs, terms)


@leaf
def admit(profile: Profile, jobs: Movable, terms: Terms, newcomers: Ints) -> bool:
    """Put in jobs that are out, and say whether all found room."""
    for job in newcomers:
        mode, start = _cheapest_place(profile, jobs, terms, job, np.inf)
        if mode < 0:
            return False
        _put(profile, jobs, terms, job, mode, start)
    return True


@inner
def _below(count: int) -> int:
    """A random whole number from 0 to just under `count`. It compiles much faster than NumPy's."""
    return int(np.random.random() * count)


@inner
def _move(profile: Profile, jobs: Movable, terms: Terms) -> bool:
    """Whether the move is accepted."""
    allowed = -terms.temperature * np.log(np.random.random())
    drawn = np.random.random() * jobs.odds[-1]
    leader, high = 0, len(jobs.odds) - 1
    while leader < high:
        middle = (leader + high) // 2
        leader, high = (leader, middle) if drawn < jobs.odds[middle] else (middle + 1, high)
    if jobs.end[leader] == OUT:
        return True
    _take(profile, jobs, terms, leader)
    is_forced = np.random.random() < _FORCED_SHARE
    if is_forced:
        mode, start = _target(profile, jobs, terms, leader)
        if mode < 0 or not _make_room(profile, jobs, terms, mode, start):
            return False
        _put(profile, jobs, terms, leader, mode, start)
    _take_neighbours(profile, jobs, terms)
    return _recreate(profile, jobs, terms, int(is_forced), allowed)


@inner
def _lateness(profile: Profile, mode: int, start: int) -> int:
    return max(start - profile.modes[mode]["due"], 0)


@inner
def _put(profile: Profile, jobs: Movable, terms: Terms, job: int, mode: int, start: int) -> None:
    jobs.mode[job] = mode
    jobs.start[job] = start
    jobs.end[job] = start + profile.modes[mode]["ticks"]
    _count(profile, jobs, terms, job, 1)


@inner
def _count(profile: Profile, jobs: Movable, terms: Terms, job: int, sign: int) -> None:
    late = sign * _lateness(profile, jobs.mode[job], jobs.start[job])
    jobs.tally[0]["late"] += late
    jobs.tally[0]["change"] += add(profile, jobs.mode[job], jobs.start[job], sign) + terms.late_price * late


@inner
def _take(profile: Profile, jobs: Movable, terms: Terms, job: int) -> None:
    entry = jobs.taken[jobs.tally[0]["taken"]]
    entry["job"] = job
    entry["mode"] = jobs.mode[job]
    entry["start"] = jobs.start[job]
    jobs.tally[0]["taken"] += 1
    _count(profile, jobs, terms, job, -1)
    jobs.end[job] = OUT


@inner
def _overlapping(jobs: Movable, begin: int, end: int) -> int:
    """List them in `near`, and return how many they are."""
    count = 0
    for job in range(len(jobs.near)):
        jobs.near[count] = job
        count += (jobs.start[job] < end) & (jobs.end[job] > max(begin, 0))
    return count


@inner
def _target(profile: Profile, jobs: Movable, terms: Terms, job: int) -> tuple[int, int]:
    """The cheapest of a few random modes and starts, whether or not the job fits there. The mode is −1 if none."""
    best_mode = best = -1
    least = np.inf
    for _ in range(1 + _below(_TARGETS)):
        mode = jobs.first_mode[job] + _below(jobs.stop_mode[job] - jobs.first_mode[job])
        record = profile.modes[mode]
        earliest, ticks = record["earliest"], record["ticks"]
        affordable = record["due"] + terms.most_late - jobs.tally[0]["late"]
        latest = min(record["latest"], affordable, max(jobs.start[job], record["due"]) + ticks)
        if latest < earliest:
            continue
        start = earliest + _below(latest - earliest + 1)
        if np.random.random() < 0.5:
            start = jobs.start[job] + int((start - jobs.start[job]) * np.random.random() ** 2)
        # Its start or its end goes onto a step of the load.
        offset = ticks * _below(2)
        start = min(max(profile.steps[step_at(profile, start + offset)]["tick"] - offset, earliest), latest)
        cost = running_cost(profile, mode, start) + terms.late_price * _lateness(profile, mode, start)
        if cost < least:
            best_mode = mode
            best, least = start, cost
    return best_mode, best


@inner
def _make_room(profile: Profile, jobs: Movable, terms: Terms, mode: int, start: int) -> bool:
    end = start + profile.modes[mode]["ticks"]
    rivals = _overlapping(jobs, start, end)
    step, tick = step_at(profile, start), start
    while tick < end:
        row = lacking_row(profile, mode, step)
        if row < 0:
            step = profile.steps[step]["next"]
            tick = profile.steps[step]["tick"]
            continue
        victim = _victim(profile, jobs, terms, rivals, row, profile.modes[mode]["nodes"], tick, end)
        if victim < 0 or jobs.tally[0]["taken"] >= _MAX_EJECTED:
            return False
        _take(profile, jobs, terms, victim)
        step = step_at(profile, tick)
    return True


@inner
def _victim(
    profile: Profile, jobs: Movable, terms: Terms, rivals: int, row: int, nodes: float, tick: int, end: int
) -> int:
    """One of the `rivals` in `near` that uses the row at this tick, and could run elsewhere.

    Those that free most room for a job of so many `nodes` that runs until `end`, and little else, are likeliest.
    """
    victim, best = -1, 0.0
    spare_lateness = terms.most_late - jobs.tally[0]["late"]
    for place in range(rivals):
        other = jobs.near[place]
        if not jobs.start[other] <= tick < jobs.end[other]:
            continue
        mode = jobs.mode[other]
        record = profile.modes[mode]
        uses_the_row = False
        for term in range(profile.row.shape[1]):
            uses_the_row |= profile.row[mode, term] == row and profile.demand[mode, term] > 0
        can_wait = min(max(record["due"], jobs.start[other]) + spare_lateness, record["latest"]) > tick
        can_go_before = record["earliest"] + record["ticks"] <= tick
        has_modes = jobs.stop_mode[other] > jobs.first_mode[other] + 1
        if uses_the_row and (can_wait or can_go_before or has_modes):
            overlap = min(end, jobs.end[other]) - tick
            freed = np.sqrt(min(record["nodes"], nodes) * overlap)
            score = np.random.random() * freed * overlap / record["ticks"]
            if score > best:
                victim, best = other, score
    return victim


@inner
def _area(profile: Profile, mode: int) -> float:
    return profile.modes[mode]["nodes"] * profile.modes[mode]["ticks"]


@inner
def _take_neighbours(profile: Profile, jobs: Movable, terms: Terms) -> None:
    """Some jobs near the leader's old place, and seldom much smaller than it."""
    leader, tally = jobs.taken[0], jobs.tally[0]
    record = profile.modes[leader["mode"]]
    start = leader["start"]
    wanted = tally["taken"] + _below(_MAX_NEIGHBOURS + 1)
    window = max(record["due"], start) - record["earliest"] + record["ticks"]
    reach = int(window * np.random.random() ** 2) + 1
    others = _overlapping(jobs, start - reach, start + record["ticks"] + reach)
    for _ in range(4 * others):
        if tally["taken"] >= wanted:
            return
        other = jobs.near[_below(others)]
        is_large = _area(profile, jobs.mode[other]) >= _area(profile, leader["mode"]) * np.random.random() ** 3
        if other != leader["job"] and jobs.end[other] != OUT and is_large:
            _take(profile, jobs, terms, other)


@inner
def _cheapest_place(profile: Profile, jobs: Movable, terms: Terms, job: int, beat: float) -> tuple[int, int]:
    best_mode = start = -1
    for mode in range(jobs.first_mode[job], jobs.stop_mode[job]):
        found, beat = best_start(profile, mode, terms.most_late - jobs.tally[0]["late"], terms.late_price, beat)
        if found >= 0:
            best_mode, start = mode, found
    return best_mode, start


@inner
def _recreate(profile: Profile, jobs: Movable, terms: Terms, first: int, allowed: float) -> bool:
    """Put back the taken jobs from `first` on. It gives up once even their least costs would exceed what is allowed."""
    taken, tally = jobs.taken, jobs.tally[0]
    style = np.random.random()
    still_to_pay = 0.0
    for place in range(first, tally["taken"]):
        record = profile.modes[taken[place]["mode"]]
        size = record["nodes"] * record["ticks"] if style < _BY_URGENCY else record["nodes"]
        if _BY_SIZE <= style < _BY_URGENCY:
            size /= 1 + max(record["due"] - record["earliest"], 0)
        taken[place]["key"] = size * np.random.random()
        still_to_pay += jobs.least[taken[place]["job"]]
    for _ in range(first, tally["taken"]):
        soonest = first
        for place in range(first, tally["taken"]):
            if taken[place]["key"] > taken[soonest]["key"]:
                soonest = place
        taken[soonest]["key"] = -1
        job = taken[soonest]["job"]
        still_to_pay -= jobs.least[job]
        mode, start = _cheapest_place(profile, jobs, terms, job, allowed - tally["change"] - still_to_pay)
        if mode < 0:
            return False
        _put(profile, jobs, terms, job, mode, start)
    return tally["change"] <= allowed


@inner
def _undo(profile: Profile, jobs: Movable, terms: Terms) -> None:
    for place in range(jobs.tally[0]["taken"]):
        entry = jobs.taken[place]
        job = entry["job"]
        if jobs.end[job] != OUT and (jobs.mode[job] != entry["mode"] or jobs.start[job] != entry["start"]):
            _count(profile, jobs, terms, job, -1)
            jobs.end[job] = OUT
    for place in range(jobs.tally[0]["taken"]):
        entry = jobs.taken[place]
        if jobs.end[entry["job"]] == OUT:
            _put(profile, jobs, terms, entry["job"], entry["mode"], entry["start"])
