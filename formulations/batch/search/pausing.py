"""Choosing a job's pauses among the steps that have room for it.

For a price θ that a tick of work earns, a shortest path over the steps finds the stints that gain most, each less the
work of a restart. Bisection finds the least θ at which they do all the work, and their dearest ends are then cut off.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Rows, fields, inner, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.core.timing import Clock, spend
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.layout import Layout
from wattbound.formulations.batch.search.profile import Profile, add_stint, lacking_row, rate_in, step_at
from wattbound.formulations.batch.search.tasks import kinds_of
from wattbound.problems import batch

# A job that must do so many `ticks` of work by `last_end`, and now has so many `stints`.
_JOB = fields("mode", "restart", "last_end", "stints", is_started=np.bool_)
_STINT = fields("begin", "end", "first_step", "last_step")
# A stretch with one rate, which is infinite where there is no room. On the best path that is running at its end, or
# paused there, the job `began` or `ended` a stint at its tick.
_STEP = fields("tick", rate=np.float64, switching=np.float64, began=np.bool_, ended=np.bool_)
_MOST_STINTS, _BISECTIONS = 48, 14
# θ is at most so many times the highest rate. A job pauses only if it is so many times as long as its restart.
_HIGHEST_WORTH, _RESTARTS_IN_A_RUN = 4, 2
# The seconds of work to set up for each stint, and for each step that a job sees. So many jobs go between two looks.
_STINT_S = 2e-6
_STEP_S = 1e-7
_JOBS_AT_ONCE = 100


class _Work(NamedTuple):
    """`stints` is by job and number. `found` has room for a job's new stints, and `steps` for what it sees."""

    jobs: Rows
    stints: Rows
    found: Rows
    steps: Rows


def with_new_pauses(
    landscape: Landscape, schedule: batch.Schedule, guidance: Floats, rng: np.random.Generator, clock: Clock
) -> batch.Schedule:
    """A sweep for each share of the scarcity in `guidance`, over the jobs that may pause and have their nodes alone."""
    instance = landscape.instance
    layout = Layout(instance, schedule)
    table = batch.job_table(instance)
    alone = kinds_of(instance).alone
    schedule = layout.schedule
    counts = np.bincount(schedule.job)
    is_long = alone.modes["ticks"][layout.mode] > _RESTARTS_IN_A_RUN * table.restart
    is_chosen = layout.is_alone & (table.restart >= 0) & is_long & (counts <= _MOST_STINTS)
    chosen = np.flatnonzero(is_chosen)
    jobs = np.zeros(len(chosen), _JOB)
    jobs["mode"] = layout.mode[chosen]
    jobs["restart"] = table.restart[chosen]
    jobs["last_end"] = np.maximum(table.deadline, schedule.finish)[chosen]
    jobs["stints"] = counts[chosen]
    jobs["is_started"] = table.started[chosen]
    stints = np.zeros((len(chosen), _MOST_STINTS), _STINT)
    is_theirs = is_chosen[schedule.job]
    for name, ticks in (("begin", schedule.begin), ("end", schedule.end)):
        stints[name][_in_use(jobs)] = ticks[is_theirs]
    profile, _ = layout.profile(landscape, _MOST_STINTS * len(chosen))
    profile = profile._replace(modes=alone.modes, row=alone.row, demand=alone.demand)
    work = _Work(jobs, stints, np.zeros(_MOST_STINTS, _STINT), np.zeros(len(profile.steps) + 2, _STEP))
    spend(_STINT_S * len(schedule.job))
    for share in guidance:
        guided = profile._replace(curves=landscape.curves(share))
        order = rng.permutation(len(chosen))
        for first in range(0, len(order), _JOBS_AT_ONCE):
            if clock() < 1:
                spend(_STEP_S * _sweep(guided, work, order[first : first + _JOBS_AT_ONCE]))
    job = np.append(schedule.job[~is_theirs], np.repeat(chosen, jobs["stints"]))
    begin = np.append(schedule.begin[~is_theirs], stints["begin"][_in_use(jobs)])
    end = np.append(schedule.end[~is_theirs], stints["end"][_in_use(jobs)])
    by_job = np.argsort(job, kind="stable")
    return schedule._replace(job=job[by_job], begin=begin[by_job], end=end[by_job])


def _in_use(jobs: Rows) -> np.ndarray:
    return np.arange(_MOST_STINTS) < jobs["stints"][:, None]


@leaf
def _sweep(profile: Profile, work: _Work, order: Ints) -> int:
    """Each of these jobs takes new stints, if those are cheaper. Returns the steps that were seen."""
    seen = 0
    for job in order:
        record, old = work.jobs[job], work.stints[job]
        change = _add(profile, record["mode"], old, record["stints"], -1)
        steps, highest = _look(profile, work, job)
        count = _cheapest_stints(work, job, steps, profile.modes[record["mode"]]["ticks"], _HIGHEST_WORTH * highest)
        change += _add(profile, record["mode"], work.found, count, 1)
        if count and change < 0:
            record["stints"] = count
            for number in range(count):
                old[number] = work.found[number]
        else:
            _add(profile, record["mode"], work.found, count, -1)
            _add(profile, record["mode"], old, record["stints"], 1)
        seen += steps
    return seen


@inner
def _add(profile: Profile, mode: int, stints: Rows, count: int, sign: int) -> float:
    cost = 0.0
    for number in range(count):
        cost += add_stint(profile, mode, stints[number]["begin"], stints[number]["end"], sign)
    return cost


@inner
def _look(profile: Profile, work: _Work, job: int) -> tuple[int, float]:
    """Fill `steps` for the job's window. Returns how many they are, and the highest finite rate."""
    mode = work.jobs[job]["mode"]
    end = work.jobs[job]["last_end"]
    begin = profile.modes[mode]["earliest"]
    step = step_at(profile, begin)
    count, highest = 0, 0.0
    while profile.steps[step]["tick"] < end:
        cell = profile.steps[step]["cell"]
        rate = rate_in(profile, mode, cell)
        highest = max(highest, rate)
        rate = rate if lacking_row(profile, mode, step) < 0 else np.inf
        if count == 0 or rate != work.steps[count - 1]["rate"]:
            work.steps[count]["tick"] = max(profile.steps[step]["tick"], begin)
            work.steps[count]["rate"] = rate
            work.steps[count]["switching"] = profile.demand[mode, 0] * profile.switching[profile.row[mode, 0], cell]
            count += 1
        step = profile.steps[step]["next"]
    work.steps[count]["tick"] = end
    return count, highest


@inner
def _cheapest_stints(work: _Work, job: int, steps: int, ticks: int, highest_worth: float) -> int:
    """Leave them in `found`, and return how many they are; or 0, if none do the work."""
    restart = work.jobs[job]["restart"]
    low, high = 0.0, highest_worth
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if _best_path(work, job, steps, middle)[1] >= ticks:
            high = middle
        else:
            low = middle
    count, done = _best_path(work, job, steps, high)
    if done < ticks:
        return 0
    surplus = done - ticks
    found = work.found
    while surplus:
        number, is_head = _dearest_end(work, count, work.jobs[job]["is_started"])
        stint = found[number]
        if is_head:
            cut = min(surplus, min(work.steps[stint["first_step"] + 1]["tick"], stint["end"]) - stint["begin"])
            stint["begin"] += cut
            stint["first_step"] += 1
        else:
            cut = min(surplus, stint["end"] - max(work.steps[stint["last_step"]]["tick"], stint["begin"]))
            stint["end"] -= cut
            stint["last_step"] -= 1
        surplus -= cut
        if stint["begin"] == stint["end"]:
            if number == 0 and work.jobs[job]["is_started"]:
                return 0
            count -= 1
            surplus += restart
            for later in range(number, count):
                found[later] = found[later + 1]
    return count


@inner
def _dearest_end(work: _Work, count: int, is_started: bool) -> tuple[int, bool]:
    """The stint, and whether it is its head. A job that has started keeps its first tick."""
    number = 0
    is_head = False
    dearest = -1.0
    for other in range(count):
        tail = work.steps[work.found[other]["last_step"]]["rate"]
        head = -1.0 if is_started and other == 0 else work.steps[work.found[other]["first_step"]]["rate"]
        if max(head, tail) >= dearest:
            number = other
            is_head = head > tail
            dearest = max(head, tail)
    return number, is_head


@inner
def _best_path(work: _Work, job: int, steps: int, worth: float) -> tuple[int, int]:
    """Leave in `found` the stints that gain most if a tick of work earns `worth`. Returns how many, and their work."""
    restart = work.jobs[job]["restart"]
    is_started = work.jobs[job]["is_started"]
    running, paused = np.inf, 0.0
    for place in range(steps):
        step = work.steps[place]
        beginning = paused + step["switching"] + worth * restart
        ending = running + step["switching"]
        step["began"] = beginning < running
        step["ended"] = ending < paused
        paused = np.inf if is_started and place == 0 else min(paused, ending)
        running = min(running, beginning) + (step["rate"] - worth) * (work.steps[place + 1]["tick"] - step["tick"])
    if min(running, paused) == np.inf:
        return 0, 0
    is_running = running + work.steps[steps - 1]["switching"] < paused
    count = 0
    done = restart
    last = steps - 1
    for place in range(steps - 1, -1, -1):
        if is_running and work.steps[place]["began"]:
            if count == _MOST_STINTS:
                return 0, 0
            count += 1
            stint = work.found[_MOST_STINTS - count]
            stint["first_step"] = place
            stint["last_step"] = last
            stint["begin"] = work.steps[place]["tick"]
            stint["end"] = work.steps[last + 1]["tick"]
            done += stint["end"] - stint["begin"] - restart
            is_running = False
        elif not is_running and work.steps[place]["ended"]:
            is_running = True
            last = place - 1
    for number in range(count):
        work.found[number] = work.found[_MOST_STINTS - count + number]
    return count, done if count else 0
