"""The room that a schedule leaves over time, as a linked list of steps, and kernels that put runs in and out.

A run costs what its nodes draw under perfect switching, plus half a boot and a shutdown for each node by which it
raises or lowers a step of the load. That overcharges gaps that are too short to switch off in, so it favours tight
packing. The evaluator has the last word.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.cells import cell_of
from wattbound.core.kernel import inner, leaf
from wattbound.core.schema import Floats, Ints, Records
from wattbound.formulations.batch.bounds.arcs import Curves

# A step lasts from its tick until that of the next. It lies in one cell of the curves' grid, and so many runs start or
# end at its tick.
STEP = np.dtype([("tick", np.int64), *((name, np.int32) for name in ("next", "previous", "cell", "users"))], align=True)
MODE = np.dtype(
    [
        ("ticks", np.int64),
        ("earliest", np.int64),
        ("due", np.int64),  # the last start that is not late
        ("latest", np.int64),  # the last start, however much lateness is allowed
        ("tariff", np.int64),  # the curve that its watts pay
        ("watts", np.float64),  # above idle
        ("nodes", np.float64),  # the nodes that it fills
    ],
    align=True,
)


class Profile(NamedTuple):
    """Step k is the grid's node k, and the one after the last of those never comes. The others are made as needed.

    Attributes:
        steps: STEP records.
        room: By step and row of the resources, the units that are free. It is negative where the row is overfull.
        spare: A stack of unused steps, with its height first.
        curves: The price of a unit of each row, and then the tariffs.
        switching: By row and cell, what it costs if the load changes by a unit. Only a mode's first row counts.
        modes: MODE records.
        row, demand: By mode and term, a row and the units of it that the mode takes.
    """

    steps: Records
    room: Ints
    spare: Ints
    curves: Curves
    switching: Floats
    modes: Records
    row: Ints
    demand: Ints


@inner
def step_at(profile: Profile, tick: int) -> int:
    """The step that holds this tick."""
    steps = profile.steps
    step = cell_of(profile.curves.ticks, tick)
    while steps[steps[step]["next"]]["tick"] <= tick:
        step = steps[step]["next"]
    return step


@inner
def paid_by(profile: Profile, mode: int, cell: int, tick: int) -> float:
    """What the mode would pay for running from tick 0 until this one, which lies in this cell."""
    curves = profile.curves
    tariff = profile.modes[mode]["tariff"]
    into = tick - curves.ticks[cell]
    paid = profile.modes[mode]["watts"] * (curves.sums[tariff, cell] + curves.rates[tariff, cell] * into)
    for term in range(profile.row.shape[1]):
        row = profile.row[mode, term]
        paid += profile.demand[mode, term] * (curves.sums[row, cell] + curves.rates[row, cell] * into)
    return paid


@inner
def running_cost(profile: Profile, mode: int, start: int) -> float:
    nodes = profile.curves.ticks
    end = start + profile.modes[mode]["ticks"]
    return paid_by(profile, mode, cell_of(nodes, end), end) - paid_by(profile, mode, cell_of(nodes, start), start)


@inner
def edge_cost(profile: Profile, row: int, step: int, tick: int, change: int) -> float:
    """What switching it adds if the row's load changes by so much more at this tick, which lies in this step."""
    record, jump = profile.steps[step], 0
    if record["tick"] == tick:
        jump = (profile.room[record["previous"], row] if step else 0) - profile.room[step, row]
    return profile.switching[row, record["cell"]] * (abs(jump + change) - abs(jump))


@inner
def lacking_row(profile: Profile, mode: int, step: int) -> int:
    """A row of which this step has too little for the mode, or −1."""
    for term in range(profile.row.shape[1]):
        if profile.demand[mode, term] > max(profile.room[step, profile.row[mode, term]], 0):
            return profile.row[mode, term]
    return -1


@inner
def add(profile: Profile, mode: int, start: int, sign: int) -> float:
    """Put a run in or, if `sign` is −1, take it out. Returns the change in cost."""
    return add_stint(profile, mode, start, start + profile.modes[mode]["ticks"], sign)


@inner
def add_stint(profile: Profile, mode: int, start: int, end: int, sign: int) -> float:
    first = _split(profile, step_at(profile, start), start)
    last = _split(profile, step_at(profile, end), end)
    cost = add_between(profile, mode, first, last, sign)
    _use(profile, first, sign)
    _use(profile, last, sign)
    return cost


@inner
def add_between(profile: Profile, mode: int, first: int, last: int, sign: int) -> float:
    """As `add`, from the tick of one step to that of another. Other runs must keep those steps in being."""
    steps = profile.steps
    start, end = steps[first]["tick"], steps[last]["tick"]
    cost = paid_by(profile, mode, steps[last]["cell"], end) - paid_by(profile, mode, steps[first]["cell"], start)
    lead = profile.row[mode, 0]
    change = sign * profile.demand[mode, 0]
    cost = sign * cost + edge_cost(profile, lead, first, start, change) + edge_cost(profile, lead, last, end, -change)
    for term in range(profile.row.shape[1]):
        row = profile.row[mode, term]
        taken = sign * profile.demand[mode, term]
        step = first if taken else last
        while step != last:
            profile.room[step, row] -= taken
            step = steps[step]["next"]
    return cost


@inner
def rate_in(profile: Profile, mode: int, cell: int) -> float:
    """What the mode pays for a tick in this cell."""
    rates = profile.curves.rates
    rate = profile.modes[mode]["watts"] * rates[profile.modes[mode]["tariff"], cell]
    for term in range(profile.row.shape[1]):
        rate += profile.demand[mode, term] * rates[profile.row[mode, term], cell]
    return rate


@inner
def meets_an_excess(profile: Profile, mode: int, start: int, end: int) -> bool:
    """Whether a row that the mode uses is overfull between these ticks."""
    step = step_at(profile, start)
    while profile.steps[step]["tick"] < end:
        for term in range(profile.row.shape[1]):
            if profile.room[step, profile.row[mode, term]] < 0 < profile.demand[mode, term]:
                return True
        step = profile.steps[step]["next"]
    return False


@leaf
def add_all(profile: Profile, mode: Ints, start: Ints, sign: int) -> float:
    cost = 0.0
    for job in range(len(mode)):
        cost += add(profile, mode[job], start[job], sign)
    return cost


def is_overfull(profile: Profile) -> bool:
    is_in_use = profile.steps["users"] > 0
    is_in_use[: len(profile.curves.ticks)] = True
    return bool((profile.room[is_in_use] < 0).any())


@inner
def best_start(profile: Profile, mode: int, most_late: int, late_price: float, beat: float) -> tuple[int, float]:
    """The cheapest start at which the mode fits, and its cost; or −1, if none costs less than `beat`."""
    steps, record = profile.steps, profile.modes[mode]
    length, due = record["ticks"], record["due"]
    lead = profile.row[mode, 0]
    width = profile.demand[mode, 0]
    latest = min(due + most_late, record["latest"])
    never = len(profile.curves.ticks)
    best = -1
    start = record["earliest"]
    # Every step from the one that holds the start to just before `unseen` has room.
    at_start = unseen = step_at(profile, start)
    while start <= latest:
        while steps[unseen]["tick"] < start + length and start <= latest:
            if lacking_row(profile, mode, unseen) >= 0:
                at_start = steps[unseen]["next"]
                start = steps[at_start]["tick"]
            unseen = steps[unseen]["next"]
        cost = late_price * max(start - due, 0)
        if start > latest or cost >= beat:
            break
        end = start + length
        at_end = unseen if steps[unseen]["tick"] == end else steps[unseen]["previous"]
        first_cell = steps[at_start]["cell"]
        last_cell = steps[at_end]["cell"]
        cost += paid_by(profile, mode, last_cell, end) - paid_by(profile, mode, first_cell, start)
        most_saved = width * (profile.switching[lead, first_cell] + profile.switching[lead, last_cell])
        if cost - most_saved < beat:
            cost += edge_cost(profile, lead, at_start, start, width) + edge_cost(profile, lead, at_end, end, -width)
            if cost < beat:
                best, beat = start, cost
        following = steps[at_start]["next"]
        if start == latest or following == never:
            break
        start = min(due if start < due else latest, latest, steps[following]["tick"])
        start = min(start, steps[steps[at_end]["next"]]["tick"] - length)
        if start == steps[following]["tick"]:
            at_start = following
    return best, beat


@inner
def _split(profile: Profile, step: int, tick: int) -> int:
    steps, spare = profile.steps, profile.spare
    if steps[step]["tick"] == tick:
        return step
    new = spare[spare[0]]
    spare[0] -= 1
    for row in range(profile.room.shape[1]):
        profile.room[new, row] = profile.room[step, row]
    steps[new]["tick"] = tick
    steps[new]["cell"] = steps[step]["cell"]
    steps[new]["users"] = 0
    steps[new]["previous"] = step
    steps[new]["next"] = steps[step]["next"]
    steps[steps[step]["next"]]["previous"] = new
    steps[step]["next"] = new
    return new


@inner
def _use(profile: Profile, step: int, change: int) -> None:
    steps, spare = profile.steps, profile.spare
    record = steps[step]
    record["users"] += change
    if record["users"] == 0 and step > len(profile.curves.ticks):
        steps[record["previous"]]["next"] = record["next"]
        steps[record["next"]]["previous"] = record["previous"]
        spare[0] += 1
        spare[spare[0]] = step
