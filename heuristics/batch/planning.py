"""The planner's compiled loop. It reads a job's true length only once the job has ended."""

from typing import NamedTuple

import numpy as np

from wattbound.core.cells import cell_of
from wattbound.core.kernel import fields, inner, leaf
from wattbound.core.schema import Floats, Ints, Records
from wattbound.heuristics.batch.engine import advance, next_event
from wattbound.heuristics.batch.forecast import Tariffs
from wattbound.heuristics.batch.gates import launch_open
from wattbound.heuristics.batch.lengths import SAMPLES, Lengths, learn, sampled_share
from wattbound.heuristics.batch.outlook import Outlook, expect_tariff, price_scarcity, sum_over
from wattbound.heuristics.batch.queues import Queue
from wattbound.heuristics.batch.state import ENDED, NONE, WAITING, State
from wattbound.problems.batch.tables import NEVER

# When prices were last set, the jobs that have been seen and that have not ended, and whether any waits for a review.
PROGRESS = fields("priced", "seen", "active", is_holding=bool)
# For a job: its modes, the end of its options, and the mode and the ticks with which it counts in the work at hand.
CHOICE = fields("first_mode", "stop_mode", "stop_option", "mode", ticks=float)
# For a row of the resource table: its mean capacity in the coming day; the work at hand, in unit-ticks and in
# watt-ticks; and the unit-ticks that have arrived lately.
ROW = fields(capacity=float, work=float, energy=float, arrived=float)
# For a partition: its time-outs; its most loaded row, and the load and the watts of a unit with which it was priced.
SITE = fields("patient_timeout", "hurried_timeout", "row", load=float, unit_watts=float)
# A partition is priced afresh when its load has moved by this share of a day.
_LOAD_STEP = 0.02


class Tuning(NamedTuple):
    """The planner's constants. They were chosen on other weeks than those of the published figures.

    Attributes:
        haste: What a day's delay must save, as a share of the job's cost.
        eagerness: What any delay must save besides.
        head_start: A large job's start matters most, and takes longest to make room for. So a job queues as if it were
            due earlier by so many times the ticks for which it would fill its partition.
        most_days_ahead: The limit of that, so that no job starves.
        at_hand, to_come: The load of the coming day counts this share of the work that is waiting or running, as some
            of it can be put off further, and this share of a usual day's arrivals.
        steepness: How fast scarcity rises with each day of load beyond the first, as a share of the highest tariff.
        fading_days: How long a departure from the expected tariff lasts.
        memory_days: How long arrivals and tariffs are remembered.
        patient_timeout, hurried_timeout: As shares of the break-even time, if slack hides a boot, and if not.
    """

    haste: float = 0.02
    eagerness: float = 0.002
    head_start: float = 4.0
    most_days_ahead: float = 0.25
    at_hand: float = 0.5
    to_come: float = 0.3
    steepness: float = 1.0
    fading_days: float = 0.3
    memory_days: float = 5.0
    patient_timeout: float = 0.05
    hurried_timeout: float = 2.0


class Demands(NamedTuple):
    """By mode, its `watts` above off, and its `row` and `demand` as in `Modes`. The others are as in `Resources`."""

    watts: Floats
    row: Ints
    demand: Ints
    partition: Ints
    ticks: Ints
    capacity: Ints


class Books(NamedTuple):
    """Records of PROGRESS, CHOICE, GATE, ROW and SITE; the `active` jobs; and room for the cost of each start."""

    progress: Records
    choices: Records
    gates: Records
    rows: Records
    sites: Records
    active: Ints
    costs: Floats


class Planning(NamedTuple):
    tuning: Tuning
    demands: Demands
    tariffs: Tariffs
    outlook: Outlook
    lengths: Lengths
    books: Books


@leaf
def plan_events(state: State, queue: Queue, planning: Planning, events: int, most_switches: int) -> bool:
    """Handle up to so many events, while the log of switches has room. Returns whether more are to come."""
    clock = state.nodes.clock[0]
    books = planning.books
    slot = planning.outlook.slot
    progress = books.progress[0]
    for _ in range(events):
        first = progress["active"]
        for job in range(progress["seen"], clock["arrived"]):
            _receive(state, planning, job)
        if progress["priced"] // slot < clock["now"] // slot:
            _take_stock(state, planning)
            first = 0
        changed = books.active[first : progress["active"]]
        for job in changed:
            if state.jobs[job]["phase"] == WAITING:
                _review(state, planning, job)
        launch_open(state, queue, books.gates, changed)
        tick = min(next_event(state), (clock["now"] // slot + 1) * slot if progress["is_holding"] else NEVER)
        if not clock["unplaced"] or tick == NEVER:
            return False
        advance(state, tick)
        if clock["switches"] > most_switches:
            break
    return True


@inner
def _receive(state: State, planning: Planning, job: int) -> None:
    books = planning.books
    demands = planning.demands
    tuning = planning.tuning
    record = state.jobs[job]
    choice = books.choices[job]
    progress = books.progress[0]
    books.active[progress["active"]] = job
    progress["active"] += 1
    progress["seen"] += 1
    mode = state.options[record["first_option"]]
    partition = state.modes[mode]["partition"]
    ticks = _ticks_left(state, planning.lengths, job, mode, NEVER)
    _count(planning, job, mode, min(ticks, planning.tariffs.day))
    for term in range(demands.row.shape[1] if record["release"] else 0):
        books.rows[demands.row[mode, term]]["arrived"] += choice["ticks"] * demands.demand[mode, term]
    pool = state.nodes.pools[partition]
    fills = ticks * record["nodes"] / pool["size"]
    record["turn"] -= int(min(tuning.head_start * fills, tuning.most_days_ahead * planning.tariffs.day))
    if record["phase"] == WAITING:
        hides_a_boot = record["due"] - record["release"] >= pool["boot_ticks"]
        site = books.sites[partition]
        pool["timeout"] = site["patient_timeout"] if hides_a_boot else site["hurried_timeout"]


@inner
def _take_stock(state: State, planning: Planning) -> None:
    """Learn from the jobs that have ended, count the work at hand afresh, and set the prices."""
    books = planning.books
    tuning = planning.tuning
    day = planning.tariffs.day
    progress = books.progress[0]
    now = state.nodes.clock[0]["now"]
    passed = now - progress["priced"]
    for index in range(len(books.rows)):
        row = books.rows[index]
        row["capacity"] = _mean_capacity(planning.demands, index, now, day)
        row["work"] = row["energy"] = 0.0
        row["arrived"] /= 1 + max(min(passed, now - tuning.memory_days * day), 0) / (tuning.memory_days * day)
    kept = 0
    for job in books.active[: progress["active"]]:
        record, choice = state.jobs[job], books.choices[job]
        mode = choice["mode"] if record["mode"] == NONE else record["mode"]
        if record["phase"] == ENDED:
            learn(planning.lengths, job, (record["end"] - record["start"]) / state.modes[mode]["estimate"])
            continue
        choice["ticks"] = 0.0
        _count(planning, job, mode, _ticks_left(state, planning.lengths, job, mode, day))
        books.active[kept] = job
        kept += 1
    novelty = min(passed / min(now + day, tuning.memory_days * day), 1.0) if progress["priced"] >= 0 else 1.0
    progress["active"] = kept
    progress["priced"] = now
    progress["is_holding"] = False
    for partition in range(len(books.sites)):
        expect_tariff(planning.outlook, planning.tariffs, partition, now, novelty, tuning.fading_days)
        books.sites[partition]["load"] = -1.0


@inner
def _mean_capacity(demands: Demands, row: int, now: int, day: int) -> float:
    total = 0.0
    for step in range(cell_of(demands.ticks, now), cell_of(demands.ticks, now + day) + 1):
        end = min(demands.ticks[step + 1], now + day) if step + 1 < len(demands.ticks) else now + day
        total += float(demands.capacity[row, step]) * (end - max(demands.ticks[step], now))
    return max(total / day, 1.0)


@inner
def _ticks_left(state: State, lengths: Lengths, job: int, mode: int, most: int) -> float:
    """The mean of the job's sampled lengths that it has not outlived, each cut off at `most`."""
    record = state.jobs[job]
    estimate = state.modes[mode]["estimate"]
    ran = 0 if record["phase"] == WAITING else max(state.nodes.clock[0]["now"] - record["start"], 0)
    total = 0.0
    count = 0
    for sample in range(SAMPLES):
        left = sampled_share(lengths, job, sample) * estimate - ran
        if left > 0:
            total += min(left, most)
            count += 1
    return total / count if count else float(min(max(estimate - ran, 1), most))


@inner
def _count(planning: Planning, job: int, mode: int, ticks: float) -> None:
    """From now on, the job counts in the work at hand with this mode and these ticks."""
    choice = planning.books.choices[job]
    demands = planning.demands
    for counted, change in ((choice["mode"], -choice["ticks"]), (mode, float(ticks))):
        for term in range(demands.row.shape[1]):
            if demands.demand[counted, term]:
                row = planning.books.rows[demands.row[counted, term]]
                row["work"] += change * demands.demand[counted, term]
                row["energy"] += change * demands.watts[counted]
    choice["mode"] = mode
    choice["ticks"] = ticks


@inner
def _reprice(planning: Planning, partition: int) -> None:
    """Scarcity is charged on the partition's most loaded resource, which may be the power cap."""
    books = planning.books
    tuning = planning.tuning
    day = planning.tariffs.day
    days_seen = min(max(books.progress[0]["priced"] / day, 1.0), tuning.memory_days)
    scarcest, highest = 0, -1.0
    for index in range(len(books.rows)):
        row = books.rows[index]
        work = tuning.at_hand * max(row["work"], 0.0) + tuning.to_come * row["arrived"] / days_seen
        load = work / (row["capacity"] * day)
        if planning.demands.partition[index] in (partition, NONE) and load > highest:
            scarcest, highest = index, load
    site, row = books.sites[partition], books.rows[scarcest]
    site["row"] = scarcest
    site["unit_watts"] = row["energy"] / row["work"] if row["work"] >= 1 else 0.0
    if abs(highest - site["load"]) > _LOAD_STEP:
        site["load"] = highest
        price_scarcity(planning.outlook, partition, highest, tuning.steepness)


@inner
def _review(state: State, planning: Planning, job: int) -> None:
    """Choose the job's mode, and open its gate unless a later start within its slack is cheaper.

    Once no later start is left, it takes one of its usual options if the chosen mode has no room.
    """
    books = planning.books
    record, choice = state.jobs[job], books.choices[job]
    now = state.nodes.clock[0]["now"]
    fastest = state.modes[choice["first_mode"]]["estimate"]
    has_a_choice = choice["stop_mode"] - choice["first_mode"] > 1
    best_now = best_later = choice["first_mode"]
    least_now = least_later = np.inf
    for mode in range(choice["first_mode"], choice["stop_mode"] if has_a_choice or record["due"] > now else 0):
        slower_by = state.modes[mode]["estimate"] - fastest
        last_start = record["due"] - slower_by - state.nodes.pools[state.modes[mode]["partition"]]["boot_ticks"]
        if last_start >= now or slower_by <= 0:
            cost_now, cost_later = _costs(state, planning, job, mode, max(last_start, now))
            if cost_now < least_now:
                best_now, least_now = mode, cost_now
            if cost_later < least_later:
                best_later, least_later = mode, cost_later
    is_open = least_now <= least_later * (1 + planning.tuning.eagerness)
    can_wait = least_later < np.inf
    books.gates[job]["is_open"] = is_open
    books.progress[0]["is_holding"] |= not is_open or (has_a_choice and can_wait)
    mode = best_now if is_open else best_later
    state.options[record["first_option"]] = mode
    record["stop_option"] = choice["stop_option"] if has_a_choice and not can_wait else record["first_option"] + 1
    _count(planning, job, mode, _ticks_left(state, planning.lengths, job, mode, planning.tariffs.day))


@inner
def _costs(state: State, planning: Planning, job: int, mode: int, last_start: int) -> tuple[float, float]:
    """The expected cost of starting now, and the least of starting in a later slot of the coming day, with haste."""
    outlook = planning.outlook
    demands = planning.demands
    books = planning.books
    partition = state.modes[mode]["partition"]
    priced = books.progress[0]["priced"]
    daily = outlook.daily
    _reprice(planning, partition)
    scarce_watts = 0.0
    for term in range(demands.row.shape[1]):
        if demands.row[mode, term] == books.sites[partition]["row"]:
            scarce_watts += demands.demand[mode, term] * books.sites[partition]["unit_watts"]
    tariff = outlook.tariff[partition]
    scarcity = outlook.scarcity[partition]
    present = (state.nodes.clock[0]["now"] - priced) / outlook.slot
    starts = min((last_start - priced) // outlook.slot + 1, daily)
    for ahead in range(starts):
        books.costs[ahead] = 0.0
    for sample in range(SAMPLES):
        length = sampled_share(planning.lengths, job, sample) * state.modes[mode]["estimate"] / outlook.slot
        for ahead in range(starts):
            start = max(ahead, present)
            books.costs[ahead] += demands.watts[mode] * sum_over(tariff, daily, start, length)
            books.costs[ahead] += scarce_watts * sum_over(scarcity, daily, start, length)
    later = np.inf
    for ahead in range(1, starts):
        later = min(later, books.costs[ahead] * (1 + planning.tuning.haste * ahead / daily))
    return books.costs[0], later
